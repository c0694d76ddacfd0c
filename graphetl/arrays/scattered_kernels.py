"""The loops that copy and add up rows at given addresses. `ScatteredRows` calls them, and owns the memory."""

from __future__ import annotations

import numpy as np

from graphetl.arrays.jit import helper, kernel
from graphetl.arrays.kernels import ROWS_AHEAD, copy_row, prefetch_row
from graphetl.arrays.primitives import bytes_between, copy_bytes, end_streaming
from graphetl.arrays.types import F32, I64, Array, OutF32, OutU8

FLOAT32, FLOAT64, INT64 = range(3)


@helper
def _prefetch_later_row(addresses: I64, i: int, width: int) -> None:
    later = addresses[min(i + ROWS_AHEAD, len(addresses) - 1)]
    prefetch_row(bytes_between(later, later), 0, width)


@kernel
def copy_spans(starts: I64, stops: I64, out: OutU8) -> None:
    """Copy the memory from each start to its stop, one span after another."""
    place = 0
    for i in range(len(starts)):
        _prefetch_later_row(starts, i, 1)
        span = bytes_between(starts[i], stops[i])
        copy_bytes(out, place, span, 0, len(span))
        place += len(span)


@kernel
def copy_rows_at(addresses: I64, width: int, streamed: bool, out: OutU8) -> None:
    """Copy the `width` bytes at each address, one row after another."""
    for i in range(len(addresses)):
        _prefetch_later_row(addresses, i, width)
        copy_row(out, i * width, bytes_between(addresses[i], addresses[i] + width), 0, width, streamed)
    end_streaming()


@helper
def _add(total: OutF32, row: Array) -> None:
    for column in range(len(total)):
        total[column] += np.float32(row[column])


@kernel
def sum_rows_at(addresses: I64, offsets: I64, divisors: F32, dim: int, dtype: int, out: OutF32, stride: int) -> None:
    """Add up the rows of `dim` numbers that segment i of `addresses` names. Their sum over divisors[i] goes
    to `out`, from i * stride on.
    """
    width = dim * (4 if dtype == FLOAT32 else 8)
    for segment in range(len(offsets) - 1):
        total = out[segment * stride : segment * stride + dim]
        for column in range(dim):
            total[column] = 0
        for i in range(offsets[segment], offsets[segment + 1]):
            _prefetch_later_row(addresses, i, width)
            row = bytes_between(addresses[i], addresses[i] + width)
            if dtype == FLOAT32:
                _add(total, row.view(np.float32))
            elif dtype == FLOAT64:
                _add(total, row.view(np.float64))
            else:
                _add(total, row.view(np.int64))
        divisor = divisors[segment]
        for column in range(dim):
            total[column] /= divisor
