"""Memory that passes from one batch to the next.

Arrow's pool gives idle memory back to the system while a model computes, and fresh pages cost as much as filling them.
"""

import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import pyarrow as pa

from graphetl.arrays.types import U8

# Of each size, so that a caller who has held a whole epoch gets its memory back: this many, or else this many bytes.
_MOST_SPARE = 6
_SPARE_BYTES = 256 << 20


class Recycler:
    """Buffers that come back once nothing refers to their arrays, and are freed with it. Threads may share one."""

    def __init__(self) -> None:
        self._spare: dict[int, deque[pa.Buffer]] = {}  # by size

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts empty."""
        return Recycler, ()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Let `allocate` take this thread's memory from here."""
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)

    def take(self, size: int) -> U8:
        """So many bytes, with any content."""
        capacity = 1 << (size - 1).bit_length()  # the pages that are never written cost nothing
        spare = self._spare.setdefault(capacity, deque(maxlen=max(_MOST_SPARE, _SPARE_BYTES // capacity)))
        try:
            buffer = spare.pop()
        except IndexError:
            buffer = pa.allocate_buffer(capacity)
        array = np.frombuffer(buffer, np.uint8, size)
        weakref.finalize(array, Recycler._give_back, weakref.ref(self), buffer)  # every view keeps `array` alive
        return array

    @staticmethod
    def _give_back(reference: "weakref.ref[Recycler]", buffer: pa.Buffer) -> None:
        if recycler := reference():
            recycler._spare[buffer.size].append(buffer)


_CURRENT: ContextVar[Recycler | None] = ContextVar("recycler", default=None)


def allocate(size: int) -> U8:
    """So many bytes, with any content: from the recycler that is in use, or else from Arrow's pool."""
    if recycler := _CURRENT.get():
        return recycler.take(size)
    return np.frombuffer(pa.allocate_buffer(size), np.uint8)
