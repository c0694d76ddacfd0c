"""Make batches on threads without fighting the model for the cores.

A model on the CPU spreads each operation over all cores and waits for the slowest. A loader thread that holds one of
them stalls the rest, so there it is faster to take turns. Beside a model on a GPU, it is faster to work ahead.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle, islice

from graphetl.arrays.machine import cores
from graphetl.arrays.threads import Item, Result, ordered_map

_BUSY_SHARE = 0.7  # of the cores: a caller that uses more leaves no room for a loader
_MEASURED_SECONDS = 0.05  # at least, since the system counts other threads' CPU time only every few milliseconds
_NO_WORK_SECONDS = 0.0005  # a caller that is done with a batch this soon runs no model
_STRETCH = 256  # items that are made ahead before the caller is measured again


class _CallersLoad:
    """Whether the caller keeps the cores busy. `is_busy` is None until that has been seen."""

    def __init__(self, batches_per_item: int) -> None:
        self.is_busy: bool | None = None
        self._no_work_seconds = _NO_WORK_SECONDS * batches_per_item
        self._seconds = 0.0
        self._cpu_seconds = 0.0
        self._busy_cores = _BUSY_SHARE * cores()

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """A time in which only the caller works, so that all the process's CPU time is its own."""
        started = time.perf_counter()
        cpu_before = time.process_time()
        yield
        seconds = time.perf_counter() - started
        self._seconds += seconds
        self._cpu_seconds += time.process_time() - cpu_before
        if seconds < self._no_work_seconds and self.is_busy is None:
            self.is_busy = False
        elif self._seconds >= _MEASURED_SECONDS:
            self.is_busy = self._cpu_seconds >= self._busy_cores * self._seconds
            self._seconds = self._cpu_seconds = 0.0


def map_in_turns(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int, turn_size: int, batches_per_item: int = 1
) -> Generator[Result, None, None]:
    """`map` that works only while the caller waits, unless the caller leaves cores idle. Then `workers` work ahead.

    In a turn, the threads make `turn_size` results. They are bound to their cores, so `work` must start no threads of
    its own. With a `turn_size` of 1, the caller's thread does the work instead.
    """
    remaining = iter(items)
    load = _CallersLoad(batches_per_item)
    pool = ThreadPoolExecutor(workers, "graphetl", _bind_to_next, (cycle(_allowed_cores()),))
    try:
        # Until the caller is known to be busy, a turn is one item. `is_busy` is None for the first few.
        while turn := list(islice(remaining, turn_size if load.is_busy else 1)):
            results = deque(pool.map(work, turn) if len(turn) > 1 else map(work, turn))
            with load.measuring():  # the caller runs inside each `yield`
                while results:
                    yield results.popleft()
            if load.is_busy is False:
                yield from ordered_map(work, islice(remaining, _STRETCH), workers, ahead=1)
                load = _CallersLoad(batches_per_item)  # what was seen so long ago no longer counts
    finally:
        pool.shutdown(cancel_futures=True)


def _allowed_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def _bind_to_next(core_numbers: Iterator[int]) -> None:
    """Give this thread a core of its own.

    Between its steps, a model's threads spin and so look busy. The system would put ours together on the caller's core.
    """
    with suppress(StopIteration, OSError):
        os.sched_setaffinity(0, [next(core_numbers)])
