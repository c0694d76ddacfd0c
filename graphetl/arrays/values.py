"""The three forms of a column: a NumPy array, `Texts` and `Sparse`. Each has one entry per row."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa

from graphetl.arrays import kernels
from graphetl.arrays.memory import ArrayWriter, Scratch, empty, is_worth_streaming, raw
from graphetl.arrays.segments import counts_of, expand, gather_runs, offsets_of, runs_of, slices
from graphetl.arrays.types import I64, U8, Array

_PIECE_BYTES = 32 << 20


@dataclass(frozen=True, eq=False)
class Texts:
    """A column of UTF-8 strings, `width` to a row. String i is data[offsets[i]:offsets[i + 1]]."""

    offsets: I64  # [rows * width + 1]
    data: U8
    width: int = 1

    def __len__(self) -> int:
        return (len(self.offsets) - 1) // self.width

    @staticmethod
    def from_arrow(array: pa.Array | pa.ChunkedArray, width: int = 1) -> "Texts":
        """From flat Arrow strings or bytes, sharing their memory where it can. A null becomes an empty string."""
        if isinstance(array, pa.ChunkedArray):
            array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
        if array.type not in (pa.large_string(), pa.large_binary()):
            array = array.cast(pa.large_binary())
        if array.null_count:
            array = array.fill_null("")
        if not len(array):
            return Texts(np.zeros(1, np.int64), np.zeros(0, np.uint8), width)
        _, offsets_buffer, data_buffer = array.buffers()
        offsets = np.frombuffer(offsets_buffer, np.int64, count=len(array) + 1, offset=array.offset * 8)
        data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
        if offsets[0]:  # the array is a slice of a longer one
            offsets = offsets - offsets[0]
        return Texts(offsets, data, width)

    @staticmethod
    def of(strings: Iterable[str | bytes]) -> "Texts":
        """From Python strings, one to a row."""
        encoded = [string.encode() if isinstance(string, str) else string for string in strings]
        offsets = np.array([0, *accumulate(map(len, encoded))], np.int64)
        return Texts(offsets, np.frombuffer(b"".join(encoded), np.uint8))

    @staticmethod
    def of_numbers(numbers: I64) -> "Texts":
        """Whole numbers in decimal digits, one to a row."""
        return Texts.from_arrow(pa.array(numbers).cast(pa.large_string()))

    def to_arrow(self, arrow_type: pa.DataType | None = None) -> pa.Array:
        """A flat Arrow array in the same memory. Its type is large_string, unless large_binary is given."""
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(arrow_type or pa.large_string(), len(self.offsets) - 1, buffers)

    def to_numpy(self) -> Array:
        """Python strings, as [rows * width]."""
        return self.to_arrow().to_numpy(zero_copy_only=False)

    def item(self, index: int) -> str:
        """One string. Bytes that are not UTF-8 become U+FFFD."""
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes().decode(errors="replace")


@dataclass(frozen=True, eq=False)
class Sparse:
    """A column of sparse rows that are `dim` wide, in CSR form. Row i has the keys[indptr[i]:indptr[i + 1]]."""

    indptr: I64  # [rows + 1]
    keys: Any  # [entries]: whole numbers, or strings
    values: Array | None  # [entries]; None for a sparse_k feature
    dim: int

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and the columns of the matrix."""
        return len(self), self.dim

    def to_dense(self) -> Array:
        """The matrix, as [rows, dim]. Values of a repeated key add up; a key without a value counts 1."""
        values = np.ones(len(self.keys), np.float32) if self.values is None else self.values
        row_starts = np.arange(len(self)) * self.dim
        cells = row_starts.repeat(counts_of(self.indptr)) + self.keys
        dense = np.zeros(self.shape, values.dtype)
        np.add.at(dense.reshape(-1), cells, values)
        return dense


Values = Array | Texts | Sparse
Column = TypeVar("Column", bound=Values)  # any of the three, where the result has the same form


def take(values: Column, rows: I64 | None) -> Column:
    """A copy of the given rows, which must exist. If `rows` is None, it is the column itself."""
    if rows is None:
        return values
    if isinstance(values, Texts):
        return cast(Column, _take_texts(values, rows))
    if isinstance(values, Sparse):
        return cast(Column, _take_sparse(values, rows))
    return cast(Column, _take_dense(values, rows))


def _take_texts(texts: Texts, rows: I64) -> Texts:
    width = texts.width
    strings = expand(rows * width, np.full(len(rows), width)) if width > 1 else rows
    starts, lengths = runs_of(texts.offsets, strings)
    offsets, data = gather_runs(texts.data, starts, lengths)
    return Texts(offsets, data, width)


def _take_sparse(sparse: Sparse, rows: I64) -> Sparse:
    starts, counts = runs_of(sparse.indptr, rows)
    if isinstance(sparse.keys, Texts):
        return Sparse(offsets_of(counts), _take_texts(sparse.keys, expand(starts, counts)), None, sparse.dim)
    indptr, keys = gather_runs(sparse.keys, starts, counts)
    if sparse.values is None:
        return Sparse(indptr, keys, None, sparse.dim)
    _, values = gather_runs(sparse.values, starts, counts)
    return Sparse(indptr, keys, values, sparse.dim)


def _take_dense(array: Array, rows: I64) -> Array:
    if array.ndim == 1 or array.shape[1] == 1:
        return array.take(rows, axis=0)
    out = empty((len(rows), array.shape[1]), array.dtype)
    row_bytes = array.shape[1] * array.itemsize
    one_segment = np.array([0, len(rows)])
    kernels.copy_rows(raw(array), row_bytes, rows, one_segment, is_worth_streaming(out), raw(out), one_segment[:1])
    return out


def cut(values: Column, start: int, stop: int) -> Column:
    """The rows from `start` to `stop`, in the same memory."""
    if isinstance(values, Texts):
        return cast(Column, _cut_texts(values, start, stop))
    if isinstance(values, Sparse):
        return cast(Column, _cut_sparse(values, start, stop))
    return cast(Column, values[start:stop])


def _cut_texts(texts: Texts, start: int, stop: int) -> Texts:
    offsets = texts.offsets[start * texts.width : stop * texts.width + 1]
    return Texts(offsets - offsets[0], texts.data[offsets[0] : offsets[-1]], texts.width)


def _cut_sparse(sparse: Sparse, start: int, stop: int) -> Sparse:
    entry_start = sparse.indptr[start]
    entry_stop = sparse.indptr[stop]
    indptr = sparse.indptr[start : stop + 1] - entry_start
    values = None if sparse.values is None else sparse.values[entry_start:entry_stop]
    return Sparse(indptr, cut(sparse.keys, entry_start, entry_stop), values, sparse.dim)


def parts(values: Values) -> dict[str, Array]:
    """The plain arrays that a column is made of, by name."""
    if isinstance(values, Texts):
        return {"offsets": values.offsets, "data": values.data}
    if not isinstance(values, Sparse):
        return {"values": values}
    keys = parts(values.keys) if isinstance(values.keys, Texts) else {"keys": values.keys}
    arrays = {"indptr": values.indptr, **keys}
    if values.values is not None:
        arrays["values"] = values.values
    return arrays


def from_parts(arrays: dict[str, Array], dim: int) -> Values:
    """The inverse of `parts`. `dim` is the width of `Texts` or of `Sparse`; an array knows its own."""
    if "indptr" in arrays:
        keys = arrays["keys"] if "keys" in arrays else Texts(arrays["offsets"], arrays["data"])
        return Sparse(arrays["indptr"], keys, arrays.get("values"), dim)
    if "offsets" in arrays:
        return Texts(arrays["offsets"], arrays["data"], dim)
    return arrays["values"]


def byte_count(values: Values, rows: I64 | None = None) -> int:
    """About how many bytes `take(values, rows)` would have."""
    all_bytes = sum(array.nbytes for array in parts(values).values())
    if rows is None or not len(values):
        return all_bytes
    if isinstance(values, np.ndarray):
        return all_bytes * len(rows) // len(values)
    # A row weighs one more than its length, since even an empty one has an offset.
    row_offsets = values.indptr if isinstance(values, Sparse) else values.offsets[:: values.width]
    taken_weight = int((row_offsets[rows + 1] - row_offsets[rows]).sum()) + len(rows)
    all_weight = int(row_offsets[-1]) + len(values)
    return all_bytes * taken_weight // all_weight


class ColumnWriter:
    """A column that is written from front to back. It needs at least one `append`, which may be empty."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._writers: dict[str, ArrayWriter] = {}  # one for each of the column's `parts`
        self._last_offsets: dict[str, int] = {}
        self._dim = 0

    def append(self, values: Values) -> None:
        """Add rows. All pieces must have the same form and width."""
        if isinstance(values, Sparse):
            self._dim = values.dim
        elif isinstance(values, Texts):
            self._dim = values.width
        for name, array in parts(values).items():
            if name not in self._writers:
                self._writers[name] = ArrayWriter(self._scratch)
            holds_offsets = name in ("offsets", "indptr")
            self._writers[name].append(self._continued(name, array) if holds_offsets else array)

    def _continued(self, name: str, offsets: I64) -> I64:
        """A piece's offsets, which start at 0, as they go on from those of the earlier pieces."""
        if name in self._last_offsets:
            offsets = offsets[1:] + self._last_offsets[name]
        if len(offsets):
            self._last_offsets[name] = int(offsets[-1])
        return offsets

    def finish(self) -> Any:
        """All the rows, in the form that the pieces had. Call it once."""
        return from_parts({name: writer.finish() for name, writer in self._writers.items()}, self._dim)


def collect(pieces: Iterable[Column], scratch: Scratch) -> Column:
    """One column from the rows of all the pieces, of which there must be at least one."""
    writer = ColumnWriter(scratch)
    for piece in pieces:
        writer.append(piece)
    return writer.finish()


def pieces_of(values: Column, rows: Array | None = None, row_bytes: int = 0) -> Iterable[Column]:
    """The given rows, or all, in pieces of a bounded size. `row_bytes` is what the caller will turn each row into."""
    mean_row_bytes = byte_count(values) // max(len(values), 1)
    piece_rows = max(1, _PIECE_BYTES // max(32, row_bytes, mean_row_bytes))
    for span in slices(len(values if rows is None else rows), piece_rows):
        if rows is None:
            yield take(values, np.arange(span.start, span.stop))
        else:
            yield take(values, rows[span].astype(np.int64, copy=False))
