"""CRC-32, and the record of what has been checked, so that nothing is checked twice."""

import mmap
import time
from collections.abc import Callable, Iterable

import numpy as np
from isal import isal_zlib

from graphetl.arrays.types import I64

crc32 = isal_zlib.crc32  # zlib's values, at five times its speed

_UNCHECKED, _CLAIMED, _CHECKED = range(3)
_PATIENCE_SECONDS = 5  # a claim may be that of a process that has died
_POLL_SECONDS = 0.0002


def crc32_of_parts(parts: Iterable[tuple[int, int]]) -> int:
    """The CRC-32 of some bytes, from the CRC-32 and the size of each of their parts."""
    whole = 0
    for checksum, size in parts:
        whole = isal_zlib.crc32_combine(whole, checksum, size)
    return whole


class Checklist:
    """Which of some numbered pieces have been checked. Threads and forked processes share it, and so share the work."""

    def __init__(self, count: int) -> None:
        self._states = np.frombuffer(mmap.mmap(-1, count + 1), np.uint8, count)

    @property
    def unchecked_count(self) -> int:
        """How many pieces are left."""
        return int(np.count_nonzero(self._states != _CHECKED))

    def tick(self, pieces: I64 | slice) -> None:
        """Record pieces that have been checked in another way."""
        self._states[pieces] = _CHECKED

    def require(self, pieces: I64, check: Callable[[int], None]) -> None:
        """Return once all these pieces have passed `check`, which raises for a bad one. They are taken in order."""
        is_waiting = self._states.take(pieces) != _CHECKED
        if not is_waiting.any():
            return
        waiting = np.unique(pieces[is_waiting]).tolist()
        for piece in waiting:
            if self._states[piece] == _UNCHECKED:
                self._run(check, piece)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for piece in waiting:
            while self._states[piece] == _CLAIMED and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            if self._states[piece] != _CHECKED:
                self._run(check, piece)

    def _run(self, check: Callable[[int], None], piece: int) -> None:
        self._states[piece] = _CLAIMED
        try:
            check(piece)
        except BaseException:
            self._states[piece] = _UNCHECKED
            raise
        self._states[piece] = _CHECKED
