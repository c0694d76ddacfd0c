"""The transforms of words: category, one_hot and hash."""

import numpy as np

from graphetl import limits
from graphetl.arrays.hashing import hash_texts
from graphetl.arrays.memory import Scratch
from graphetl.arrays.segments import counts_of
from graphetl.arrays.types import I64
from graphetl.arrays.values import Sparse, Texts, Values, collect, pieces_of, take
from graphetl.graph.ids import IdIndex
from graphetl.preparing.fits import Fit, Unfit
from graphetl.records.layout import SPARE_SLOTS
from graphetl.schema.features import Feature
from graphetl.tables.words import category_words


class WordEncoder:
    """Turns words into slots: the known ones, then one for unknown words and one for missing ones. Or hashes them.

    `unknown` collects the words that the fit lacks, and `unknown_cells` counts how often they came.
    """

    def __init__(self, feature: Feature, fit: Fit, scratch: Scratch) -> None:
        assert feature.transform
        self._transform = feature.transform
        self._dtype = feature.value_dtype
        self._scratch = scratch
        self.known = IdIndex(scratch)
        self.known.add(Texts.of(fit.get("categories", [])))
        self._slot_count = feature.transform.hash or self.known.count + SPARE_SLOTS
        self.unknown = IdIndex(scratch)
        self.unknown_cells = 0

    def encode(self, values: Texts | Sparse) -> Values:
        """The words' slots, as numbers, one-hot rows or a sparse feature's keys."""
        one_hot_width = 0
        if self._transform.kind == "one_hot":
            assert isinstance(values, Texts)
            one_hot_width = self._slot_count * values.width
        if one_hot_width > limits.DENSE_WIDTH:
            limit = limits.DENSE_WIDTH
            raise Unfit(f"would be {one_hot_width:,} wide, and the limit is {limit:,}; use category or hash")
        if excess := limits.made_values_excess(one_hot_width * len(values), len(values)):
            raise Unfit(excess, "`type: sparse_k` with `transform: category` gives the same `x`, and stores one value")
        return collect(map(self._encode_piece, pieces_of(values, row_bytes=8 * one_hot_width)), self._scratch)

    def _encode_piece(self, piece: Texts | Sparse) -> Values:
        slots = self._slots_of(category_words(piece))
        if isinstance(piece, Sparse):
            return Sparse(piece.indptr, slots, None, self._slot_count)
        if self._transform.kind != "one_hot":
            return slots.reshape(-1, piece.width)
        one_hot = np.zeros((len(slots), self._slot_count), self._dtype)
        one_hot[np.arange(len(slots)), slots] = 1
        return one_hot.reshape(-1, self._slot_count * piece.width)

    def _slots_of(self, words: Texts) -> I64:
        if self._transform.hash:
            return (hash_texts(words) % np.uint64(self._slot_count)).astype(np.int64)
        found = self.known.find(words).astype(np.int64)
        is_missing = counts_of(words.offsets) == 0
        unknown = np.flatnonzero((found < 0) & ~is_missing)
        self.unknown.add(take(words, unknown))
        self.unknown_cells += len(unknown)
        spare_slots = self.known.count + is_missing
        return np.where(found >= 0, found, spare_slots)
