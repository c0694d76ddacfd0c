"""Sample columns to Arrow and back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from graphetl.arrays.segments import NOTHING, counts_of, expand, offsets_of
from graphetl.arrays.types import I64, Array
from graphetl.arrays.values import Texts, Values, take
from graphetl.records.layout import ColumnShape, DatasetSchema, size_column


def arrow_type(shape: ColumnShape) -> pa.DataType:
    """The type of a sample column in a shard: its dtype, in a list if `dim` is above 1, and in another if per root."""
    cell_type = pa.type_for_alias(shape.dtype)
    if shape.dim > 1:
        cell_type = pa.list_(cell_type)
    if shape.per_root:
        cell_type = pa.list_(cell_type)
    return cell_type


def arrow_schema(schema: DatasetSchema) -> pa.Schema:
    """The columns of a shard: the sample columns, and then each graph column with the sizes of its messages."""
    fields = [pa.field(name, arrow_type(shape)) for name, shape in schema.columns.items()]
    for name in schema.graph_columns:
        fields.append(pa.field(name, pa.binary(), nullable=False))
        fields.append(pa.field(size_column(name), pa.int32(), nullable=False))
    return pa.schema(fields)


class SampleColumn(NamedTuple):
    """A column such as the label or the id, for some samples. It has a row for each sample, or else for each root."""

    shape: ColumnShape
    values: Values  # [rows, dim]; `Texts` for strings, and never sparse
    offsets: I64 | None = None  # [samples + 1], if the rows are roots

    @staticmethod
    def from_arrow(name: str, shape: ColumnShape, array: pa.ChunkedArray) -> "SampleColumn":
        """From a column of an Arrow table. Raises `ValueError`, with the name, if it does not have the shape."""
        cells = array.cast(arrow_type(shape))
        offsets = None
        if shape.per_root:
            offsets = offsets_of(_list_lengths(cells))
            cells = _flattened(cells)
        if shape.dim > 1:
            if (_list_lengths(cells) != shape.dim).any():
                raise ValueError(f"the column {name} must have {shape.dim} values in every row")
            cells = _flattened(cells)
        if shape.dtype == "string":
            return SampleColumn(shape, Texts.from_arrow(cells.cast(pa.large_string()), shape.dim), offsets)
        if cells.null_count:
            raise ValueError(f"the column {name} has empty cells")
        return SampleColumn(shape, cells.to_numpy().reshape(-1, shape.dim), offsets)

    @staticmethod
    def joined(shape: ColumnShape, pieces: Sequence["SampleColumn"]) -> "SampleColumn":
        """One column with the samples of all the pieces, in turn. There may be none."""
        if len(pieces) == 1:
            return pieces[0]
        if not pieces:
            return SampleColumn.from_arrow("", shape, pa.chunked_array([], arrow_type(shape)))
        values = _concatenated([piece.values for piece in pieces], shape)
        root_counts = [counts_of(piece.offsets) for piece in pieces if piece.offsets is not None]
        offsets = offsets_of(np.concatenate(root_counts)) if root_counts else None
        return SampleColumn(shape, values, offsets)

    def take(self, samples: I64) -> "SampleColumn":
        """The column of the given samples, in their order."""
        if self.offsets is None:
            return SampleColumn(self.shape, take(self.values, samples))
        starts = self.offsets[samples]
        counts = self.offsets[samples + 1] - starts
        return SampleColumn(self.shape, take(self.values, expand(starts, counts)), offsets_of(counts))

    def to_arrow(self) -> pa.Array:
        """An array of the column's `arrow_type`, with one cell for each sample."""
        if isinstance(self.values, np.ndarray):
            cells = pa.array(self.values.reshape(-1))
        else:
            assert isinstance(self.values, Texts)
            cells = self.values.to_arrow().cast(pa.string())
        if self.shape.dim > 1:
            row_offsets = np.arange(0, len(cells) + 1, self.shape.dim, dtype=np.int32)
            cells = pa.ListArray.from_arrays(row_offsets, cells)
        if self.offsets is not None:
            cells = pa.ListArray.from_arrays(self.offsets.astype(np.int32), cells)
        return cells

    def to_numpy(self) -> Array:
        """The values as [rows], or as [rows, dim] if `dim` is above 1. Text becomes Python strings."""
        array = self.values.to_numpy() if isinstance(self.values, Texts) else self.values
        assert isinstance(array, np.ndarray)
        return array.reshape(-1, self.shape.dim) if self.shape.dim > 1 else array.reshape(-1)


def _list_lengths(lists: pa.ChunkedArray) -> I64:
    """The length of each list. A null counts as an empty one."""
    lengths = [chunk.value_lengths().fill_null(0).to_numpy() for chunk in lists.chunks]
    return np.concatenate([NOTHING, *lengths])


def _flattened(lists: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([chunk.flatten() for chunk in lists.chunks], lists.type.value_type)


def _concatenated(pieces: list[Any], shape: ColumnShape) -> Values:
    if shape.dtype == "string":
        return Texts.from_arrow(pa.concat_arrays([texts.to_arrow() for texts in pieces]), shape.dim)
    return np.concatenate(pieces)


def message_arrays(messages: Texts) -> list[pa.Array]:
    """The two arrays that a shard holds for a graph column: the messages, and their sizes."""
    buffers = [None, pa.py_buffer(messages.offsets.astype(np.int32)), pa.py_buffer(messages.data)]
    return [
        pa.Array.from_buffers(pa.binary(), len(messages), buffers),
        pa.array(counts_of(messages.offsets), pa.int32()),
    ]
