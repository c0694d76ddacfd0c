"""The loop of dense propagation."""

from __future__ import annotations

from graphetl.arrays.jit import helper, kernel
from graphetl.arrays.types import F32, F64, I64, OutF64


@helper
def _add_scaled(row: OutF64, weight: float, values: F32 | F64, dim: int) -> None:
    for column in range(dim):
        row[column] += weight * values[column]


@kernel
def add_rows(targets: I64, sources: I64, weights: F64, narrow: F32, wide: F64, dim: int, out: OutF64) -> None:
    """For each edge, out[target] += weight * values[source], over flat rows of `dim` numbers.

    A kernel has one signature, so the values are whichever of `narrow` and `wide` is not empty.
    """
    for edge in range(len(targets)):
        row = out[targets[edge] * dim : (targets[edge] + 1) * dim]
        start = sources[edge] * dim
        if len(narrow):
            _add_scaled(row, weights[edge], narrow[start : start + dim], dim)
        else:
            _add_scaled(row, weights[edge], wide[start : start + dim], dim)
