"""The two tables that map text ids to node numbers. Both hold a number plus one, so that 0 marks a free place.

An id that spells a small whole number, with no leading zero, has its own place in the table `direct`.

Every other id is in `slots`, a hash table with linear probing. Its key is a 64-bit head and a 32-bit tail:

    id                  head                 tail
    up to 11 bytes      its first 8 bytes    its other 3 bytes, then its length plus one
    longer              its hash             all ones

A slot is two words: the head, and then the tail above the number. So finding a short id reads nothing else, while a
long one is also compared with its stored text.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from graphetl.arrays.hashing import GOLDEN, hash_bytes, load_tail, mix_one
from graphetl.arrays.jit import helper, kernel
from graphetl.arrays.kernels import lower_bound
from graphetl.arrays.primitives import copy_bytes, prefetch
from graphetl.arrays.types import I32, I64, U8, U64, OutI32, OutI64, OutU8, OutU64

BATCH = 64  # how many ids wait for memory at the same time
# The columns of `keys`, which has a row for each id of a batch. The place is in `direct` or in `slots`.
_HEAD, _TAIL, _PLACE, KEY_WORDS = range(4)
_SHORT_BYTES = 11
_DIRECT_TAIL = np.uint64(0)  # no id in `slots` has this tail
_LONG_TAIL = np.uint64(0xFFFFFFFF)
_HALF_WORD = np.uint64(32)
_LOW_HALF = np.uint64(0xFFFFFFFF)
_ONE = np.uint64(1)


@helper
def _same_bytes(left: U8, left_start: int, right: U8, right_start: int, count: int) -> bool:
    for i in range(0, count, 8):
        if load_tail(left, left_start + i, count - i) != load_tail(right, right_start + i, count - i):
            return False
    return True


@helper
def _spelled_value(head: Any, length: int) -> int:
    """The whole number that the 1 to 8 bytes of a word spell, or -1. All digits are checked and summed at once."""
    unused_bits = np.uint64(64 - 8 * length)
    zero_characters = np.uint64(0x3030303030303030) >> unused_bits
    digits = (head ^ zero_characters) << unused_bits  # eight of them, padded with leading zeros
    above_nine = (digits | (digits + np.uint64(0x7676767676767676))) & np.uint64(0x8080808080808080)
    if above_nine:
        return -1
    if length > 1 and head & np.uint64(0xFF) == 0x30:  # "07" is another id than "7"
        return -1
    pairs = (digits * np.uint64(10) + (digits >> np.uint64(8))) & np.uint64(0x00FF00FF00FF00FF)
    fours = (pairs * np.uint64(100) + (pairs >> np.uint64(16))) & np.uint64(0x0000FFFF0000FFFF)
    value = (fours * np.uint64(10000) + (fours >> _HALF_WORD)) & _LOW_HALF
    return np.int64(value)  # type: ignore[return-value]


@helper
def _prepare_key(data: U8, start: int, length: int, slots: OutU64, direct: OutI32, keys: OutU64, row: int) -> None:
    """Write an id's key from keys[row], and start to load the place at which its search begins."""
    if length <= _SHORT_BYTES:
        head = load_tail(data, start, length)
        value = _spelled_value(head, length) if 0 < length <= 8 else -1
        if value >= 0 and value < len(direct):
            keys[row + _TAIL] = _DIRECT_TAIL
            keys[row + _PLACE] = value
            prefetch(direct, value)
            return
        tail = load_tail(data, start + 8, length - 8) | (np.uint64(length + 1) << np.uint64(24))
    else:
        head = hash_bytes(data, start, start + length)
        tail = _LONG_TAIL
    slot = mix_one(head + tail * GOLDEN) & _slot_mask(slots)
    keys[row + _HEAD] = head
    keys[row + _TAIL] = tail
    keys[row + _PLACE] = slot
    prefetch(slots, np.int64(slot))


@helper
def _slot_mask(slots: OutU64) -> Any:
    """What turns any uint64 into the first word of a slot. The table's length is a power of two."""
    return np.uint64(len(slots) - 2)


@helper
def _probe(
    slots: OutU64, slot: Any, head: Any, tail: Any, data: U8, start: int, length: int, known_offsets: I64, known: U8
) -> tuple[Any, Any]:
    """Search from `slot` for the id at data[start]. Returns its number and its slot, or else -1 and a free slot."""
    while True:
        tail_and_number = slots[slot + _ONE]
        number = np.int64(tail_and_number & _LOW_HALF) - 1
        if number < 0:
            break
        if slots[slot] == head and tail_and_number >> _HALF_WORD == tail:
            if length <= _SHORT_BYTES:
                break
            known_start = known_offsets[number]
            known_length = known_offsets[number + 1] - known_start
            if known_length == length and _same_bytes(data, start, known, known_start, length):
                break
        slot = (slot + np.uint64(2)) & _slot_mask(slots)
    return number, slot


@kernel
def find_ids(
    offsets: I64,
    data: U8,
    add: bool,
    slots: OutU64,
    direct: OutI32,
    known_offsets: OutI64,
    known: OutU8,
    count: int,
    keys: OutU64,
    numbers: OutI32,
) -> int:
    """Fill in the number of each id in `offsets` and `data`. An unknown one is added, or else gets -1.

    `known_offsets` and `known` hold the texts of the `count` ids so far. With `add`, they and `slots` must have room
    for all the ids. `keys` is working space, [BATCH * KEY_WORDS]. Returns the new count.
    """
    for first in range(0, len(numbers), BATCH):
        size = min(BATCH, len(numbers) - first)
        for i in range(size):  # start all of a batch's cache misses before waiting for any
            start = offsets[first + i]
            length = offsets[first + i + 1] - start
            _prepare_key(data, start, length, slots, direct, keys, i * KEY_WORDS)
        for i in range(size):
            start = offsets[first + i]
            length = offsets[first + i + 1] - start
            head = keys[i * KEY_WORDS + _HEAD]
            tail = keys[i * KEY_WORDS + _TAIL]
            place = keys[i * KEY_WORDS + _PLACE]
            if tail == _DIRECT_TAIL:
                number = np.int64(direct[place]) - 1
            else:
                number, place = _probe(slots, place, head, tail, data, start, length, known_offsets, known)
            if number < 0 and add:
                number = np.int64(count)
                count += 1
                if tail == _DIRECT_TAIL:
                    direct[place] = number + 1
                else:
                    slots[place] = head
                    slots[place + _ONE] = (tail << _HALF_WORD) | np.uint64(number + 1)
                copy_bytes(known, known_offsets[number], data, start, length)
                known_offsets[number + 1] = known_offsets[number] + length
            numbers[first + i] = number
    return count


@kernel
def find_sorted(
    offsets: I64, data: U8, hashes: U64, numbers: I32, known_offsets: I64, known: U8, found: OutI64
) -> None:
    """Fill in the number of each id in `offsets` and `data`, or -1. The rest are the arrays of a `SortedIds`."""
    for i in range(len(found)):
        start = offsets[i]
        length = offsets[i + 1] - start
        hashed = hash_bytes(data, start, start + length)
        found[i] = -1
        for place in range(lower_bound(hashes, 0, len(hashes), hashed), len(hashes)):
            if hashes[place] != hashed:
                break
            known_start = known_offsets[numbers[place]]
            known_length = known_offsets[numbers[place] + 1] - known_start
            if known_length == length and _same_bytes(data, start, known, known_start, length):
                found[i] = numbers[place]
