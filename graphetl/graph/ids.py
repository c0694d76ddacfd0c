"""Text ids: number them, and find the ones that repeat."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from graphetl import limits
from graphetl.arrays.hashing import hash_texts
from graphetl.arrays.memory import Scratch, empty
from graphetl.arrays.segments import NOTHING, among, slices
from graphetl.arrays.types import I32, I64, U64, Array
from graphetl.arrays.values import Texts, take
from graphetl.errors import GraphETLError
from graphetl.graph import kernels

WHOLE_FLOAT = r"(^|:)(-?\d+)\.0+$"  # an id such as 1.0; one with `within` starts with its graph and a colon

_WORDS_PER_ID = 3  # at least; a slot is two words, so the table is at most two thirds full
_DIRECT_VALUES = 10**8  # those of up to eight digits


class IdIndex:
    """A set of text ids, numbered from 0 in order of first appearance. `count` says how many there are.

    `find` is safe from many threads while nobody calls `add`. `graph.kernels` describes the tables.
    """

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._slots = np.zeros(4, np.uint64)
        self._direct = np.zeros(0, np.int32)
        # The ids' texts by number, with room for more.
        self._offsets = np.zeros(1, np.int64)
        self._data = np.zeros(0, np.uint8)
        self.count = 0

    @property
    def ids(self) -> Texts:
        """The ids, by number."""
        return Texts(self._offsets[: self.count + 1], self._data[: self._offsets[self.count]])

    def find(self, ids: Texts) -> I32:
        """Each id's number, or -1 for an unknown one."""
        return self._look_up(ids, add=False)

    def add(self, ids: Texts) -> I32:
        """Each id's number. An unknown one is given the next number."""
        most_ids = self.count + len(ids)
        if most_ids > limits.NODES_PER_TYPE:
            raise GraphETLError(f"a node type can have {limits.NODES_PER_TYPE:,} nodes; this one has more")
        most_bytes = int(self._offsets[self.count]) + len(ids.data)
        self._offsets = self._grown(self._offsets, most_ids + 1)
        self._data = self._grown(self._data, most_bytes)
        if _WORDS_PER_ID * most_ids > len(self._slots):
            self._rebuild_tables(words=1 << (_WORDS_PER_ID * most_ids).bit_length())
        return self._look_up(ids, add=True)

    def _grown(self, array: Array, size: int) -> Array:
        if size <= len(array):
            return array
        larger = self._scratch.zeros(max(size, 2 * len(array)), array.dtype)
        larger[: len(array)] = array
        return larger

    def _rebuild_tables(self, words: int) -> None:
        known = self.ids
        self.count = 0
        self._slots = self._scratch.zeros(words, np.uint64)
        self._direct = self._scratch.zeros(min(words, _DIRECT_VALUES), np.int32)
        self._look_up(known, add=True)  # each id gets its old number, and its text is copied onto itself

    def _look_up(self, ids: Texts, add: bool) -> I32:
        numbers = empty(len(ids), np.int32)
        keys = np.empty(kernels.BATCH * kernels.KEY_WORDS, np.uint64)  # one for each call, as threads share the index
        self.count = kernels.find_ids(
            ids.offsets, ids.data, add, self._slots, self._direct, self._offsets, self._data, self.count, keys, numbers
        )
        return numbers


@dataclass(frozen=True, eq=False)
class SortedIds:
    """Distinct ids in the order of their hashes. It is smaller than an `IdIndex`, and can be used from mapped files."""

    ids: Texts  # by number
    hashes: U64  # [ids], rising
    numbers: I32  # [ids]: the number that belongs to each hash

    @staticmethod
    def of(ids: Texts, scratch: Scratch) -> "SortedIds":
        """The index of these ids."""
        hashes = hash_texts(ids, scratch.zeros(len(ids), np.uint64))
        numbers = scratch.zeros(len(ids), np.int32)
        numbers[:] = np.argsort(hashes)
        hashes.sort()
        return SortedIds(ids, hashes, numbers)

    def find(self, ids: Texts) -> I64:
        """Each id's number, or -1 for an unknown one."""
        found = empty(len(ids))
        kernels.find_sorted(ids.offsets, ids.data, self.hashes, self.numbers, self.ids.offsets, self.ids.data, found)
        return found


def unified_id(text: str) -> str:
    """The id with 1.0 as 1, and in Unicode's composed form."""
    return unicodedata.normalize("NFC", re.sub(WHOLE_FLOAT, r"\1\2", text))


def find_repeats(ids: Texts, scratch: Scratch) -> tuple[I64, I64]:
    """The rows whose id may occur more than once, in order, and for each a number that is equal where the ids are.

    The rows are chosen by their hashes, which takes less memory than an index of all the ids. So a row whose id only
    shares its hash with another is among them too, with a number of its own.
    """
    hashes = hash_texts(ids, scratch.zeros(len(ids), np.uint64))
    hashes.sort()
    repeated = _repeated_in(hashes)
    if not len(repeated):
        return NOTHING, NOTHING
    hash_texts(ids, out=hashes)  # back in the order of the rows
    rows = np.concatenate([span.start + np.flatnonzero(among(hashes[span], repeated)) for span in slices(len(ids))])
    numbers = IdIndex(scratch).add(take(ids, rows))
    return rows, numbers.astype(np.int64)


def _repeated_in(ordered: U64) -> U64:
    """The values of a sorted array that equal the one before."""
    earlier = ordered[:-1]
    later = ordered[1:]
    return np.concatenate([later[span][later[span] == earlier[span]] for span in slices(len(later))])
