"""Rows of numbers that are read where they lie, so that each is copied at most once."""

from dataclasses import dataclass

import numpy as np

from graphetl.arrays import scattered_kernels as kernels
from graphetl.arrays.memory import empty, is_worth_streaming, raw
from graphetl.arrays.segments import counts_of
from graphetl.arrays.types import F32, I64, Array

_KERNEL_DTYPES = {"float32": kernels.FLOAT32, "float64": kernels.FLOAT64, "int64": kernels.INT64}


@dataclass(frozen=True, eq=False)
class ScatteredRows:
    """A [rows, dim] matrix whose rows lie in separate runs of memory, such as one run in each message."""

    starts: I64  # [runs]: addresses
    offsets: I64  # [runs + 1]: run i has the rows offsets[i]:offsets[i + 1]
    dim: int
    dtype: np.dtype
    owner: object  # keeps the memory alive

    @staticmethod
    def of(matrix: Array) -> "ScatteredRows":
        """An ordinary matrix, as one run."""
        matrix = np.ascontiguousarray(matrix)
        rows, dim = matrix.shape
        return ScatteredRows(np.array([matrix.ctypes.data]), np.array([0, rows]), dim, matrix.dtype, matrix)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    @property
    def _row_bytes(self) -> int:
        return self.dim * self.dtype.itemsize

    def _addresses(self, rows: I64) -> I64:
        origins = self.starts - self.offsets[:-1] * self._row_bytes  # of each run: where row 0 would be
        addresses = rows * self._row_bytes
        addresses += origins if len(origins) == 1 else origins.repeat(counts_of(self.offsets)).take(rows)
        return addresses

    def take(self, rows: I64 | None) -> Array:
        """A copy of the given rows, which must exist, or of all."""
        out = empty((len(self if rows is None else rows), self.dim), self.dtype)
        if rows is None:
            kernels.copy_spans(self.starts, self.starts + counts_of(self.offsets) * self._row_bytes, raw(out))
        else:
            kernels.copy_rows_at(self._addresses(rows), self._row_bytes, is_worth_streaming(out), raw(out))
        return out

    def sum_into(self, out: F32, first_column: int, rows: I64, offsets: I64, divisors: F32) -> None:
        """Write the sum of each segment of `rows`, over its divisor, to one row of `out`, from `first_column` on.

        `out` must be contiguous.
        """
        from_first_column = out.reshape(-1)[first_column:]
        dtype = _KERNEL_DTYPES[self.dtype.name]
        kernels.sum_rows_at(self._addresses(rows), offsets, divisors, self.dim, dtype, from_first_column, out.shape[1])
