"""Where arrays live: Arrow's pool for those that come and go, temporary files for the large ones that stay."""

import math
import mmap
import os
import tempfile
import threading
from contextlib import suppress
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from graphetl.arrays.recycling import allocate
from graphetl.arrays.types import U8, Array

_POOLED_FROM = 1 << 16  # bytes
_STREAMED_FROM = 8 << 20  # a larger copy would only push everything else out of the cache
_RESIDENT_BYTES = 384 << 20  # what one `Scratch` may keep in memory
_SPILL_FROM = 16 << 20  # what one `ArrayWriter` may


def empty(shape: int | tuple[int, ...], dtype: DTypeLike = np.int64) -> Array:
    """Like `np.empty`, but int64 by default, and a large array reuses pages that are already faulted in."""
    count = math.prod(shape) if isinstance(shape, tuple) else shape
    if count < _POOLED_FROM // 8:  # the usual case in a small batch, where this call's own time counts
        return np.empty(shape, dtype)
    size = int(count) * np.dtype(dtype).itemsize
    if size < _POOLED_FROM:
        return np.empty(shape, dtype)
    return allocate(size).view(dtype).reshape(shape)


def raw(array: Array) -> U8:
    """An array's bytes, flat. They are the array's own memory if it is contiguous, and otherwise a copy."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def is_worth_streaming(matrix: Array) -> bool:
    """Whether to fill a matrix past the cache. For that, each of its rows must start at a multiple of 16 bytes."""
    return matrix.nbytes >= _STREAMED_FROM and matrix.strides[0] % 16 == 0 and matrix.ctypes.data % 16 == 0


class Scratch:
    """Space for a graph's arrays. Past a fixed amount they are mapped from nameless files, which a kill cannot leak.

    The files are in `folder`, or else in the system's temporary folder. Threads may share a `Scratch`.
    """

    def __init__(self, folder: str | None = None) -> None:
        self._folder = folder
        self._bytes_left = _RESIDENT_BYTES
        self._lock = threading.Lock()

    def claim(self, size: int) -> bool:
        """Ask to keep `size` more bytes in memory. No claim gets more than half of what is left."""
        with self._lock:
            if size > self._bytes_left // 2:
                return False
            self._bytes_left -= size
            return True

    def file(self) -> IO[bytes]:
        """A new file with no name. Its space is freed once it is closed and no longer mapped."""
        return tempfile.TemporaryFile(dir=self._folder)

    def zeros(self, count: int, dtype: DTypeLike = np.int64) -> Array:
        """[count] zeros, in memory if there is room and otherwise in a file."""
        size = int(count) * np.dtype(dtype).itemsize
        if self.claim(size):
            return np.zeros(count, dtype)
        with self.file() as file:
            file.truncate(size)
            if hasattr(os, "posix_fallocate"):  # on a full disk, a write to a sparse mapping is a crash
                os.posix_fallocate(file.fileno(), 0, size)
            return _mapped(file, dtype)


def _mapped(file: IO[bytes], dtype: DTypeLike) -> Array:
    pages = mmap.mmap(file.fileno(), 0)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, dtype)


class ArrayWriter:
    """An array that is written from front to back, and moves to a file when it grows large.

    It needs at least one `append`, which may be empty.
    """

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._pieces: list[Array] = []  # until there is a file
        self._size = 0
        self._file: IO[bytes] | None = None

    def append(self, piece: Array) -> None:
        """Add rows. All pieces must have the same dtype and the same shape of a row."""
        self._dtype = piece.dtype
        self._row_shape = piece.shape[1:]
        self._size += piece.nbytes
        if self._file is None and not self._may_keep(piece):
            self._file = self._scratch.file()
            self._file.writelines(raw(earlier).data for earlier in self._pieces)
            self._pieces.clear()
        if self._file is not None:
            self._file.write(raw(piece).data)
        else:
            self._pieces.append(piece if piece.flags.owndata else piece.copy())  # a view would pin its block

    def _may_keep(self, piece: Array) -> bool:
        if self._size == 0:  # an empty file cannot be mapped
            return True
        return self._size <= _SPILL_FROM and self._scratch.claim(piece.nbytes)

    def finish(self) -> Array:
        """All the rows, as one array. Call it once."""
        if self._file is None:
            return np.concatenate(self._pieces)
        with self._file as file:
            file.flush()
            return _mapped(file, self._dtype).reshape(-1, *self._row_shape)
