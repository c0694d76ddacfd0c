"""Size or write one field of every message.

Message i holds the items from offsets[i] to offsets[i + 1]. `cursors[i]` is the place in `out` at which it goes on;
each kernel that writes moves it forward. A varint is a number in groups of 7 bits, lowest first, one to a byte.
"""

from __future__ import annotations

import numpy as np

from graphetl.arrays.jit import helper, kernel
from graphetl.arrays.primitives import copy_bytes
from graphetl.arrays.types import I64, U8, OutI64, OutU8

_CONTINUES = np.uint64(0x80)  # set in every byte of a varint but its last
_GROUP_BITS = np.uint64(7)


@helper
def _varint_size(value: int) -> int:
    size = 1
    rest = np.uint64(value) >> _GROUP_BITS
    while rest:
        size += 1
        rest >>= _GROUP_BITS
    return size


@helper
def _put_varint(out: OutU8, place: int, value: int) -> int:
    """Write a varint, and return the place after it."""
    rest = np.uint64(value)
    while rest >= _CONTINUES:
        out[place] = rest | _CONTINUES
        place += 1
        rest >>= _GROUP_BITS
    out[place] = rest
    return place + 1


@kernel
def header_sizes(values: I64, payload_sizes: I64, sizes: OutI64) -> None:
    """The bytes that `put_header` writes to each message, plus those of the payload that follows."""
    for i in range(len(sizes)):
        sizes[i] = 1 + _varint_size(values[i]) + payload_sizes[i]


@kernel
def put_header(tag: int, values: I64, out: OutU8, cursors: OutI64) -> None:
    """Write a tag, and then one number: a field's length or its value."""
    for i in range(len(cursors)):
        out[cursors[i]] = tag
        cursors[i] = _put_varint(out, cursors[i] + 1, values[i])


@kernel
def number_sizes(offsets: I64, values: I64, bases: I64, sizes: OutI64) -> None:
    """The bytes that `put_numbers` writes to each message."""
    for i in range(len(sizes)):
        numbers = values[offsets[i] : offsets[i + 1]]
        base = bases[i]
        size = 0
        bits_seen = 0
        for j in range(len(numbers)):  # no branches, so that this is vectorised
            value = numbers[j] - base
            size += 1 + (value >= 1 << 7) + (value >= 1 << 14) + (value >= 1 << 21)
            bits_seen |= value
        if bits_seen >> 28:  # a value is negative or needs more than four bytes, so count again
            size = 0
            for j in range(len(numbers)):
                size += _varint_size(numbers[j] - base)
        sizes[i] = size


@kernel
def put_numbers(offsets: I64, values: I64, bases: I64, out: OutU8, cursors: OutI64) -> None:
    """Write message i's values, less bases[i], as packed varints."""
    for i in range(len(cursors)):
        numbers = values[offsets[i] : offsets[i + 1]]
        base = bases[i]
        place = cursors[i]
        for j in range(len(numbers)):
            place = _put_varint(out, place, numbers[j] - base)
        cursors[i] = place


@kernel
def text_sizes(offsets: I64, text_offsets: I64, sizes: OutI64) -> None:
    """The bytes that `put_texts` writes to each message."""
    for i in range(len(sizes)):
        size = text_offsets[offsets[i + 1]] - text_offsets[offsets[i]]
        for j in range(offsets[i], offsets[i + 1]):
            size += 1 + _varint_size(text_offsets[j + 1] - text_offsets[j])
        sizes[i] = size


@kernel
def put_texts(offsets: I64, text_offsets: I64, data: U8, tag: int, out: OutU8, cursors: OutI64) -> None:
    """Write each message's strings, each after a tag and its length. String j starts at data[text_offsets[j]]."""
    for i in range(len(cursors)):
        place = cursors[i]
        for j in range(offsets[i], offsets[i + 1]):
            length = text_offsets[j + 1] - text_offsets[j]
            out[place] = tag
            place = _put_varint(out, place + 1, length)
            copy_bytes(out, place, data, text_offsets[j], length)
            place += length
        cursors[i] = place
