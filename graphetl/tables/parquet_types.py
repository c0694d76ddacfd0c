"""Parquet's many types as the few that cells can have: numbers, text, times, and lists of those."""

import numpy as np
import pyarrow as pa

_UUID_DIGITS = np.delete(np.arange(36), [8, 13, 18, 23])  # the places in its text that are no hyphens


class BadType(ValueError):
    """A column cannot be read. The message follows its name."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


def item_type(cells: pa.Array) -> pa.DataType:
    """The type of a list's items or of a dictionary's values, and else the column's own."""
    return getattr(cells.type, "value_type", cells.type)


def readable(cells: pa.Array) -> pa.Array:
    """A column in a type that polars takes and that a cell can have."""
    if cells.type == pa.uuid():
        return _uuid_texts(cells.storage)
    if isinstance(cells.type, pa.BaseExtensionType):  # such as JSON, which is text, or a tensor, which is a list
        return readable(cells.storage)
    items = item_type(cells)
    is_span = pa.types.is_duration(items) or pa.types.is_interval(items)
    if is_span or pa.types.is_nested(items) or isinstance(items, pa.BaseExtensionType):
        raise BadType(f"is of type {cells.type}", "give it numbers, text, times or lists of those")
    if pa.types.is_timestamp(cells.type) and (cells.type.tz or "").startswith(("+", "-")):
        return cells.cast(pa.timestamp(cells.type.unit, "UTC"))  # the same instants; polars knows zones by name
    if pa.types.is_decimal256(items):  # polars has none so wide
        complaint = "has numbers with over 18 decimals or 38 digits"
        return _cast(cells, pa.decimal128(38, min(items.scale, 18)), complaint, "save it as float64 or as text")
    if "binary" in str(items):
        return _cast(cells, pa.string(), "holds bytes that are not text", "save it as text, in hexadecimal if need be")
    return cells


def _cast(cells: pa.Array, new_item_type: pa.DataType, complaint: str, fix: str) -> pa.Array:
    try:
        return cells.cast(pa.large_list(new_item_type) if pa.types.is_nested(cells.type) else new_item_type)
    except pa.ArrowInvalid:
        raise BadType(complaint, fix) from None


def _uuid_texts(uuids: pa.Array) -> pa.Array:
    """As a database prints them: 9f000000-0000-4000-8000-000000000001."""
    count = len(uuids)
    packed = uuids.buffers()[1][16 * uuids.offset : 16 * (uuids.offset + count)]
    texts = np.full((count, 36), ord("-"), np.uint8)
    texts[:, _UUID_DIGITS] = np.frombuffer(packed.to_pybytes().hex().encode(), np.uint8).reshape(count, 32)
    all_texts = pa.Array.from_buffers(pa.binary(36), count, [None, pa.py_buffer(texts)]).cast(pa.string())
    return all_texts.take(pa.array(np.arange(count), mask=np.asarray(uuids.is_null())))
