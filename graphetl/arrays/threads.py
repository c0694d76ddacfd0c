"""Ordinary threads over work that releases the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class cached_property(Generic[Result]):
    """A property that is computed on first use, with no lock.

    Before Python 3.12, the one in functools holds one lock for all instances, so threads would take turns.
    """

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Result:
        if instance is None:
            return self  # type: ignore[return-value]
        value = self._compute(instance)
        vars(instance)[self._compute.__name__] = value  # from now on, Python finds this first
        return value


class Latest(Generic[Item, Result]):
    """A costly function that remembers its last two results. Threads that want the same one wait for each other."""

    def __init__(self, compute: Callable[[Item], Result]) -> None:
        self._remembered = lru_cache(maxsize=2)(compute)
        self._locks: dict[int, threading.Lock] = {}  # by process, as a fork may copy one while it is held

    def __call__(self, argument: Item) -> Result:
        """The function's result."""
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            return self._remembered(argument)


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int, ahead: int = 2
) -> Generator[Result, None, None]:
    """`map` on threads. At most `workers + ahead` results exist at once, so memory stays bounded."""
    pool = ThreadPoolExecutor(workers, thread_name_prefix="graphetl")
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= workers + ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
