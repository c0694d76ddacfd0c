"""Pairs of nodes as single numbers."""

from dataclasses import dataclass

import numpy as np

from graphetl.arrays.types import I64, Array


def pair_keys(left: Array, right: Array) -> I64:
    """One number for each ordered pair."""
    return left.astype(np.int64) << 32 | right


@dataclass(frozen=True)
class PairKeys:
    """For links whose first root has the type `first` and whose second has the type `second`."""

    first: str
    second: str

    def of(self, left: Array, right: Array, left_type: str | None = None) -> I64:
        """One number for each pair, whichever way round it is given. `left_type` matters where the types differ."""
        if self.first == self.second:
            left, right = np.minimum(left, right), np.maximum(left, right)
        elif left_type == self.second:
            left, right = right, left
        return pair_keys(left, right)
