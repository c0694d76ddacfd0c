"""Write a batch of protobuf messages column-wise: size each field for all messages, then copy it to its final place.

The messages are described together, by one tree of dicts that follows the .proto. A field's value there is:

    a dict            a message
    a list of dicts   a repeated message, such as the entries of a map
    an int or a str   the same in every message
    an array          one whole number for each message
    one of the records below
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.descriptor import Descriptor, FieldDescriptor

from graphetl.arrays.kernels import copy_rows, copy_runs
from graphetl.arrays.memory import empty, raw
from graphetl.arrays.segments import counts_of, offsets_of
from graphetl.arrays.types import I64, U8, Array, Mask
from graphetl.arrays.values import Texts
from graphetl.wire import write_kernels as kernels
from graphetl.wire.proto import tag_of

Tree = dict[str, Any]  # by field name, in the order in which the fields are written
_Step = Callable[[U8, I64], None]  # writes some bytes at each message's cursor, and moves the cursors past them


class Numbers(NamedTuple):
    """A packed list. Message i holds values[offsets[i]:offsets[i + 1]]; whole numbers are written less bases[i]."""

    offsets: I64
    values: Array
    bases: I64 | None = None


class FloatRows(NamedTuple):
    """A packed list of floats, which are copied straight from a matrix: matrix[rows[offsets[i]:offsets[i + 1]]]."""

    offsets: I64
    matrix: Array
    rows: I64


class Strings(NamedTuple):
    """A list of strings. Message i holds those from offsets[i] to offsets[i + 1]."""

    offsets: I64
    texts: Texts


class EmptyWhere(NamedTuple):
    """An inner message that is left empty in some messages."""

    is_empty: Mask
    fields: Tree


class _Piece(NamedTuple):
    """A run of bytes in every message: its size in each, and the steps that write it."""

    sizes: I64
    steps: list[_Step]


def map_entries(mapping: dict[str, Tree]) -> list[Tree]:
    """A map, as the repeated message that protobuf takes it for."""
    return [{"key": key, "value": value} for key, value in mapping.items()]


class MessageWriter:
    """`count` messages that are ready to write. `sizes` gives each one's bytes before `write` allocates any."""

    def __init__(self, message_type: Descriptor, fields: Tree, count: int) -> None:
        self._zeros = np.zeros(count, np.int64)
        self._discarded_bytes = 0  # room past the end of the output, for `_write_or_discard`
        self.sizes, self._steps = self._message(message_type, fields)

    def write(self) -> Texts:
        """The serialized messages, one after another."""
        offsets = offsets_of(self.sizes)
        out = empty(offsets[-1] + self._discarded_bytes, np.uint8)
        cursors = offsets[:-1].copy()
        for step in self._steps:
            step(out, cursors)
        return Texts(offsets, out[: offsets[-1]])

    def _message(self, message_type: Descriptor, fields: Tree) -> _Piece:
        pieces = []
        for name, value in fields.items():
            field = message_type.fields_by_name[name]
            repeats = value if isinstance(value, list) else [value]
            pieces += [self._field(field, repeat) for repeat in repeats]
        if not pieces:
            return _Piece(self._zeros, [])
        sizes = sum((piece.sizes for piece in pieces[1:]), start=pieces[0].sizes)
        return _Piece(sizes, [step for piece in pieces for step in piece.steps])

    def _field(self, field: FieldDescriptor, value: Any) -> _Piece:
        tag = tag_of(field)
        if isinstance(value, Strings):
            return _strings(value, tag)
        if isinstance(value, int | np.ndarray):
            return _with_header(tag, self._zeros + value, payload=_Piece(self._zeros, []))
        payload = self._payload(field, value)
        return _with_header(tag, payload.sizes, payload)

    def _payload(self, field: FieldDescriptor, value: Any) -> _Piece:
        """What follows a field's tag and length."""
        if isinstance(value, Numbers):
            return _floats(value) if value.values.dtype.kind == "f" else _varints(value, self._zeros)
        if isinstance(value, FloatRows):
            return _float_rows(value)
        if isinstance(value, str):
            return _constant(value.encode(), self._zeros)
        assert field.message_type is not None
        if isinstance(value, EmptyWhere):
            return self._emptied(self._message(field.message_type, value.fields), value.is_empty)
        return self._message(field.message_type, value)

    def _emptied(self, piece: _Piece, is_empty: Mask) -> _Piece:
        if not (is_empty.any() and piece.steps):
            return piece
        self._discarded_bytes = max(self._discarded_bytes, int(piece.sizes[is_empty].max()))
        return _Piece(np.where(is_empty, 0, piece.sizes), [partial(_write_or_discard, piece, is_empty)])


def _write_or_discard(piece: _Piece, is_empty: Mask, out: U8, cursors: I64) -> None:
    """A step cannot skip a message. So where the piece is to be empty, its few bytes go past the end of the output."""
    discard_place = len(out) - piece.sizes[is_empty].max()
    places = np.where(is_empty, discard_place, cursors)
    for step in piece.steps:
        step(out, places)
    np.copyto(cursors, places, where=~is_empty)


def _with_header(tag: int, values: I64, payload: _Piece) -> _Piece:
    """A tag, then one number for each message, and then the payload."""
    sizes = np.empty_like(values)
    kernels.header_sizes(values, payload.sizes, sizes)
    return _Piece(sizes, [partial(kernels.put_header, tag, values), *payload.steps])


def _varints(numbers: Numbers, zeros: I64) -> _Piece:
    bases = zeros if numbers.bases is None else numbers.bases
    sizes = np.empty_like(zeros)
    kernels.number_sizes(numbers.offsets, numbers.values, bases, sizes)
    return _Piece(sizes, [partial(kernels.put_numbers, numbers.offsets, numbers.values, bases)])


def _strings(strings: Strings, tag: int) -> _Piece:
    offsets, texts = strings
    sizes = np.empty(len(offsets) - 1, np.int64)
    kernels.text_sizes(offsets, texts.offsets, sizes)
    return _Piece(sizes, [partial(kernels.put_texts, offsets, texts.offsets, texts.data, tag)])


def _floats(numbers: Numbers) -> _Piece:
    byte_offsets = numbers.offsets * numbers.values.itemsize
    return _copied_bytes(raw(numbers.values), byte_offsets[:-1], counts_of(byte_offsets))


def _constant(content: bytes, zeros: I64) -> _Piece:
    return _copied_bytes(np.frombuffer(content, np.uint8), zeros, zeros + len(content))


def _copied_bytes(source: U8, starts: I64, sizes: I64) -> _Piece:
    def write(out: U8, cursors: I64) -> None:
        copy_runs(source, starts, sizes, 1, out, cursors)
        cursors += sizes

    return _Piece(sizes, [write])


def _float_rows(floats: FloatRows) -> _Piece:
    offsets, matrix, rows = floats
    source = raw(matrix)
    row_bytes = matrix.shape[1] * matrix.itemsize
    sizes = counts_of(offsets) * row_bytes

    def write(out: U8, cursors: I64) -> None:
        copy_rows(source, row_bytes, rows, offsets, False, out, cursors)
        cursors += sizes

    return _Piece(sizes, [write])
