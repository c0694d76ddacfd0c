"""Read one field of every message. A batch's messages lie in many buffers, so they are given by their addresses.

The field of message i is the memory from starts[i] to stops[i]; both are 0 if it is absent. No kernel reads outside a
span that `locate` has checked. Each returns -1, or else the number of the first message that is wrong.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from graphetl.arrays.jit import helper, kernel
from graphetl.arrays.kernels import prefetch_row
from graphetl.arrays.primitives import bytes_between, copy_bytes, high_bits, load_word, prefetch, trailing_zeros
from graphetl.arrays.types import I64, U8, OutI64, OutU8

# The columns of a field table, which has one row per field. A field's children are the rows FIRST to STOP.
TAG, KEY_START, KEY_LENGTH, FIRST, STOP, COLUMNS = range(6)
_KEY_TAG = 0x0A
_VALUE_TAG = 0x12
_CONTINUES = 0x80  # set in every byte of a varint but its last
_SMALL_MESSAGE = 1024  # bytes; all of one will be read, so it is fetched whole
_ONE = np.uint64(1)
_HIGH_BITS = np.uint64(0x8080808080808080)
_BLOCK = 64  # the bytes that `high_bits` reads


@helper
def _varint(data: U8, place: int, stop: int) -> tuple[int, int]:
    """A varint and the place after it. That place is past `stop` if the varint is cut off or too long."""
    value = np.uint64(0)
    shift = np.uint64(0)
    while place < stop and shift < 70:
        byte = data[place]
        place += 1
        value |= np.uint64(byte & 0x7F) << shift
        if byte < _CONTINUES:
            return np.int64(value), place
        shift += np.uint64(7)
    return 0, stop + 1


@helper
def _leading_varint(word: Any) -> int:
    """The value of the varint that a word starts with, and ends within. It has no branch, so it can be vectorised."""
    last_bytes = ~word & _HIGH_BITS
    word &= (last_bytes ^ (last_bytes - _ONE)) & ~_HIGH_BITS
    # Close the gaps: within pairs of bytes, then within pairs of those, and then between the halves.
    word = (word & np.uint64(0x007F007F007F007F)) | (word & np.uint64(0x7F007F007F007F00)) >> _ONE
    word = (word & np.uint64(0x00003FFF00003FFF)) | (word & np.uint64(0x3FFF00003FFF0000)) >> np.uint64(2)
    return np.int64((word & np.uint64(0x000000000FFFFFFF)) | (word & np.uint64(0x0FFFFFFF00000000)) >> np.uint64(4))


@helper
def _payload(data: U8, place: int, stop: int, tag: int) -> tuple[int, int]:
    """The span of the length-delimited field at `place`. It ends past `stop` if there is no such field."""
    if place >= stop or data[place] != tag:
        return stop, stop + 1
    length, place = _varint(data, place + 1, stop)
    if 0 <= length <= stop - place:
        return place, place + length
    return stop, stop + 1


@helper
def _prefetch_field(starts: I64, message: int, offset: int) -> None:
    start = starts[min(message, len(starts) - 1)]
    prefetch(bytes_between(start, start), offset)


@helper
def _has_key(table: I64, keys: U8, child: int, key: U8) -> bool:
    if table[child * COLUMNS + KEY_LENGTH] != len(key):
        return False
    start = table[child * COLUMNS + KEY_START]
    same = 0
    while same < len(key) and keys[start + same] == key[same]:
        same += 1
    return same == len(key)


@helper
def _find_child(table: I64, keys: U8, field: int, likely: int, tag: int, key: U8, by_key: bool) -> int:
    """The child of a field that has this tag and key, or -1. Fields come in order, so the search starts at `likely`."""
    first = table[field * COLUMNS + FIRST]
    stop = table[field * COLUMNS + STOP]
    child = likely
    for _ in range(stop - first):
        child = child if child < stop else first
        if table[child * COLUMNS + TAG] == tag and (not by_key or _has_key(table, keys, child, key)):
            return child
        child += 1
    return -1


@kernel
def locate(table: I64, keys: U8, count: int, starts: OutI64, stops: OutI64) -> int:
    """Fill the [fields, count] spans from their first row, the messages. A number's span holds its varint."""
    for field in range(len(table) // COLUMNS):
        if table[field * COLUMNS + FIRST] < 0:
            continue
        for i in range(count):
            later = field * count + min(i + 8, count - 1)
            later_bytes = bytes_between(starts[later], stops[later])
            is_small_message = field == 0 and len(later_bytes) <= _SMALL_MESSAGE
            prefetch_row(later_bytes, 0, len(later_bytes) if is_small_message else 1)
            address = starts[field * count + i]
            data = bytes_between(address, stops[field * count + i])
            child = table[field * COLUMNS + FIRST]
            place = 0
            while place < len(data):
                tag = np.int64(data[place])
                child = _find_child(table, keys, field, child, tag, data, False)
                if tag & 7:
                    start, place = _payload(data, place, len(data), tag)
                else:
                    start = place + 1
                    place = _varint(data, start, len(data))[1]
                if child < 0 or place > len(data):
                    return i
                if table[child * COLUMNS + KEY_LENGTH] >= 0:  # an entry of a map: its key, then its value
                    key_start, key_stop = _payload(data, start, place, _KEY_TAG)
                    start, value_stop = _payload(data, key_stop, place, _VALUE_TAG)
                    if value_stop != place:
                        return i
                    child = _find_child(table, keys, field, child, tag, data[key_start:key_stop], True)
                if child < 0 or stops[child * count + i]:
                    return i
                starts[child * count + i] = address + start
                stops[child * count + i] = address + place
    return -1


@kernel
def count_numbers(starts: I64, stops: I64, counts: OutI64) -> int:
    """How many packed varints each field holds."""
    for i in range(len(counts)):
        _prefetch_field(starts, i + 4, 64)
        data = bytes_between(starts[i], stops[i])
        count = np.int32(0)
        for j in range(len(data)):
            count = np.int32(count + (data[j] < _CONTINUES))  # 32 bits, so that twice as many fit a vector
        counts[i] = count
    return -1


@helper
def _read_bytes(data: U8, base: int, out: OutI64) -> tuple[bool, int, int]:
    """As `_read_varints`, where each has one byte. That is usual for small samples, and can be vectorised."""
    highest = 0
    for j in range(len(out)):
        out[j] = base + np.int64(data[j])
        highest = max(highest, np.int64(data[j]))
    return highest < _CONTINUES, 0, highest


@helper
def _cut_varints(data: U8, out: OutI64) -> tuple[int, int]:
    """Put the word that each varint starts with in `out`. Returns their count, and the place after the last.

    It stops short of the end of `data`, and before a block with a varint of more than eight bytes.
    """
    done = 0
    place = 0
    while place + _BLOCK + 8 <= len(data) and done < len(out):
        continuing = high_bits(data, place)
        runs = continuing & (continuing >> _ONE)  # marks the runs of two such bytes, then of four, then of eight
        runs &= runs >> np.uint64(2)
        if runs & (runs >> np.uint64(4)):
            break
        last_bytes = ~continuing
        block_start = place
        while last_bytes and done < len(out):
            out[np.uint64(done)] = np.int64(load_word(data, place))
            done += 1
            place = block_start + trailing_zeros(last_bytes) + 1
            last_bytes &= last_bytes - _ONE
    return done, place


@helper
def _read_varints(data: U8, base: int, out: OutI64) -> tuple[bool, int, int]:
    """Fill `out` with base + each varint. Returns whether that uses up `data`, and bounds on the varints."""
    lowest = 0
    highest = -1
    done, place = _cut_varints(data, out)
    for j in range(done):
        value = _leading_varint(np.uint64(out[j]))
        out[j] = base + value
        highest = max(highest, value)
    for j in range(done, len(out)):
        value, place = _varint(data, place, len(data))
        out[j] = base + value
        lowest = min(lowest, value)
        highest = max(highest, value)
    return place == len(data), lowest, highest


@kernel
def get_numbers(starts: I64, stops: I64, offsets: I64, bases: I64, bounds: I64, out: OutI64) -> int:
    """Message i must have offsets[i + 1] - offsets[i] varints. Each gets bases[i] added.

    With `bounds`, each result must also lie in bases[i]:bounds[i].
    """
    for i in range(len(starts)):
        data = bytes_between(starts[i], stops[i])
        numbers = out[offsets[i] : offsets[i + 1]]
        if 0 < len(data) == len(numbers):
            fits, lowest, highest = _read_bytes(data, bases[i], numbers)
        else:
            fits, lowest, highest = _read_varints(data, bases[i], numbers)
        if not fits or (len(bounds) and (lowest < 0 or highest >= bounds[i] - bases[i])):
            return i
    return -1


@kernel
def get_targets(ends: I64, target_offsets: I64, edge_offsets: I64, out: OutI64) -> int:
    """Each edge's target, from each target's last edge. `ends` must not fall, and must use up every sample's edges."""
    out[:] = 0
    for i in range(len(target_offsets) - 1):  # mark the edges at which the target changes
        reached = edge_offsets[i]
        for target in range(target_offsets[i], target_offsets[i + 1]):
            if not reached <= ends[target] <= edge_offsets[i + 1]:
                return i
            reached = ends[target]
            if reached < len(out):
                out[reached] = target + 1
        if reached != edge_offsets[i + 1]:
            return i
    current = 0
    for edge in range(len(out)):
        current = max(current, out[edge])
        out[edge] = current
    return -1


@kernel
def count_texts(starts: I64, stops: I64, tag: int, counts: OutI64) -> int:
    """How many strings each list holds."""
    for i in range(len(counts)):
        for line in range(0, 512, 64):
            _prefetch_field(starts, i + 2, line)
        data = bytes_between(starts[i], stops[i])
        place = 0
        count = 0
        while place < len(data):
            if place + 1 < len(data) and data[place] == tag and data[place + 1] < _CONTINUES:
                place += 2 + np.int64(data[place + 1])
            else:
                place = _payload(data, place, len(data), tag)[1]
            count += 1
        if place > len(data):
            return i
        counts[i] = count
    return -1


@kernel
def get_texts(starts: I64, stops: I64, tag: int, offsets: I64, bounds: OutI64, out: OutU8) -> int:
    """Message i must have offsets[i + 1] - offsets[i] strings. String j goes to out[bounds[j]:bounds[j + 1]]."""
    bounds[0] = 0
    for i in range(len(starts)):
        data = bytes_between(starts[i], stops[i])
        place = 0
        for j in range(offsets[i], offsets[i + 1]):
            start, place = _payload(data, place, len(data), tag)
            if place > len(data):
                return i
            copy_bytes(out, bounds[j], data, start, place - start)
            bounds[j + 1] = bounds[j] + place - start
        if place != len(data):
            return i
    return -1
