"""Local files as memory, and hints on how that memory will be read."""

import ctypes
import mmap
from typing import Any

import pyarrow as pa

from graphetl.arrays.types import I64

Buffer = Any  # a pyarrow.Buffer

_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def map_file(path: str) -> Buffer:
    """The file's bytes. The mapping outlives its descriptor, so many shards need no open files."""
    with pa.memory_map(path) as file:
        return file.read_buffer()


def read_in_large_pieces(content: Buffer) -> None:
    """For a mapped file that will stay in memory: what is missing of it is then read, and mapped, 2 MiB at a time."""
    if hasattr(mmap, "MADV_HUGEPAGE"):
        _madvise(content.address, content.size, mmap.MADV_HUGEPAGE)


def start_reading(starts: I64, stops: I64) -> None:
    """Ask the disk for all these spans of mapped addresses at once, and for nothing around them."""
    for start, stop in zip((starts - starts % mmap.PAGESIZE).tolist(), stops.tolist(), strict=True):
        _madvise(start, stop - start, mmap.MADV_WILLNEED)
