"""The loops that copy, group and sort. `segments` and `values` hold the functions to call.

A run is some items in a row, anywhere in an array. Segments are runs that follow each other and cover the array.
"""

from __future__ import annotations

import numpy as np

from graphetl.arrays.jit import helper, kernel
from graphetl.arrays.primitives import copy_bytes, end_streaming, prefetch, stream_16
from graphetl.arrays.types import I32, I64, U8, U64, OutI32, OutI64, OutU8

ROWS_AHEAD = 16  # how far ahead of its copy a row is prefetched
_RUNS_AHEAD = 32
_CACHE_LINE = 64
_SORTED_BY_INSERTION = 16  # items at a time
_FREE = -1  # a slot of a hash table that holds nothing
_SLOT_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def copy_runs(source: U8, starts: I64, lengths: I64, width: int, out: OutU8, places: I64) -> None:
    """Copy run i, of lengths[i] items that are `width` bytes each, from item starts[i] to item places[i]."""
    last = len(starts) - 1
    for i in range(len(starts)):
        prefetch(source, starts[min(i + _RUNS_AHEAD, last)] * width)
        copy_bytes(out, places[i] * width, source, starts[i] * width, lengths[i] * width)


@kernel
def find_runs(offsets: I64, rows: I64, starts: OutI64, lengths: OutI64) -> None:
    """Fill in the start and the length of each of the segments that `rows` names."""
    last = len(rows) - 1
    for i in range(len(rows)):
        prefetch(offsets, rows[min(i + _RUNS_AHEAD, last)])
        start = offsets[rows[i]]
        stop = offsets[rows[i] + 1]
        starts[i] = start
        lengths[i] = stop - start


@helper
def prefetch_row(source: U8, start: int, width: int) -> None:
    """Start to load a row of `width` bytes. The processor follows a long one by itself, so that gets only its head."""
    for line in range(0, min(width + _CACHE_LINE - 1, 16 * _CACHE_LINE), _CACHE_LINE):
        prefetch(source, start + line)


@helper
def copy_row(out: OutU8, place: int, source: U8, start: int, width: int, streamed: bool) -> None:
    """Copy a row of `width` bytes, past the cache if `streamed`."""
    if streamed:
        for byte in range(0, width, 16):
            stream_16(out, place + byte, source, start + byte)
    else:
        copy_bytes(out, place, source, start, width)


@kernel
def copy_rows(source: U8, width: int, rows: I64, offsets: I64, streamed: bool, out: OutU8, places: I64) -> None:
    """Copy the rows that segment i of `rows` names, `width` bytes each, one after another from byte places[i].

    `streamed` is for an output that would not fit the cache, with every row at a multiple of 16 bytes.
    """
    last = len(rows) - 1
    for segment in range(len(places)):
        place = places[segment]
        for i in range(offsets[segment], offsets[segment + 1]):
            prefetch_row(source, rows[min(i + ROWS_AHEAD, last)] * width, width)
            copy_row(out, place, source, rows[i] * width, width, streamed)
            place += width
    end_streaming()


@kernel
def tally(keys: I32, shift: int, first: int, counts: OutI64) -> None:
    """The first pass of a counting sort: count the keys of each bin. A key's bin is (key >> shift) - first."""
    for key in keys:
        counts[(key >> shift) - first] += 1


@kernel
def scatter(keys: I32, shift: int, first: int, cursors: OutI64, values: I32, words: int, out: OutI32) -> None:
    """The second pass: copy each value to the cursor of its key's bin. A value is one or two 32-bit `words` long."""
    for i in range(len(keys)):
        bin_number = (keys[i] >> shift) - first
        place = cursors[bin_number]
        cursors[bin_number] = place + 1
        out[place * words] = values[i * words]
        if words == 2:
            out[place * 2 + 1] = values[i * 2 + 1]


@helper
def lower_bound(values: I32 | I64 | U64, lo: int, hi: int, value: int) -> int:
    """Where the sorted values[lo:hi] first reach `value`, or `hi`."""
    while lo < hi:
        middle = (lo + hi) >> 1
        is_below = values[middle] < value
        lo = middle + 1 if is_below else lo
        hi = hi if is_below else middle
    return lo


@helper
def insert_by_key(keys: I64, position: int, order: OutI64, start: int, stop: int) -> None:
    """Put a position among order[start:stop], which are sorted by their keys. What was in order[stop] is lost."""
    place = stop
    while place > start and keys[order[place - 1]] > keys[position]:
        order[place] = order[place - 1]
        place -= 1
    order[place] = position


@helper
def _insertion_sort(keys: I64, order: OutI64, start: int, stop: int) -> None:
    for i in range(start + 1, stop):
        insert_by_key(keys, order[i], order, start, i)


@helper
def _merge(keys: I64, order: OutI64, start: int, width: int, stop: int, spare: OutI64) -> None:
    """Merge the two sorted runs of order[start:stop], of which the left one is `width` long."""
    for i in range(width):
        spare[i] = order[start + i]
    left = 0  # in `spare`
    right = start + width  # in `order`
    while left < width and right < stop:
        takes_right = keys[order[right]] < keys[spare[left]]
        order[left + right - width] = order[right] if takes_right else spare[left]
        right += takes_right  # a branch here would be mispredicted half of the time
        left += not takes_right
    for i in range(left, width):  # what remains of the right run is in its place already
        order[i + right - width] = spare[i]


@kernel
def is_sorted(offsets: I64, keys: I64) -> bool:
    """Whether no key is below the one before it in its segment."""
    falls = 0
    for segment in range(len(offsets) - 1):
        for i in range(offsets[segment] + 1, offsets[segment + 1]):
            falls += keys[i] < keys[i - 1]
    return falls == 0


@kernel
def sort_segments(offsets: I64, keys: I64, order: OutI64, spare: OutI64) -> None:
    """Stably sort the positions in each segment of `order` by their keys. `spare` must fit the longest segment."""
    for segment in range(len(offsets) - 1):
        start = offsets[segment]
        stop = offsets[segment + 1]
        width = _SORTED_BY_INSERTION
        for run_start in range(start, stop, width):
            _insertion_sort(keys, order, run_start, min(run_start + width, stop))
        while width < stop - start:
            for run_start in range(start, stop - width, 2 * width):
                _merge(keys, order, run_start, width, min(run_start + 2 * width, stop), spare)
            width *= 2


@helper
def find_slot(table: OutI32, mask: int, values: I64, base: int, value: int) -> int:
    """The slot of a hash table that holds the position of `value` in values[base:], or else the free slot for it."""
    hashed = (np.uint64(value) * _SLOT_MULTIPLIER) >> np.uint64(32)
    slot = hashed & np.uint64(mask)  # unsigned, so that Numba does not test for a negative index
    while table[slot] >= 0 and values[base + table[slot]] != value:
        slot = (slot + np.uint64(1)) & np.uint64(mask)
    return slot  # type: ignore[return-value]


@helper
def fill_table(table: OutI32, values: I64, base: int, count: int, room: int) -> int:
    """Start a hash table of the `count` distinct values from values[base], with space for `room` in all.

    Only as much of `table` is cleared and used as that needs. Returns the mask to give to `find_slot`.
    """
    size = 4
    while size < 8 * room and 2 * size <= len(table):
        size *= 2
    mask = size - 1
    for slot in range(size):
        table[slot] = _FREE
    for i in range(count):
        table[find_slot(table, mask, values, base, values[base + i])] = i
    return mask


@kernel
def longest_sum(left_offsets: I64, right_offsets: I64) -> int:
    """The largest sum of the lengths of a left segment and the right one with the same number."""
    longest = 0
    for i in range(len(left_offsets) - 1):
        longest = max(longest, left_offsets[i + 1] - left_offsets[i] + right_offsets[i + 1] - right_offsets[i])
    return longest


@kernel
def extend_distinct(
    known_offsets: I64,
    known: I64,
    offsets: I64,
    values: I64,
    table: OutI32,
    out_offsets: OutI64,
    out: OutI64,
    ranks: OutI64,
) -> int:
    """Fill in the three results of `segments.extend_distinct`. Returns how much of `out` was used."""
    base = 0  # where the segment starts in `out`
    out_offsets[0] = 0
    for segment in range(len(offsets) - 1):
        count = known_offsets[segment + 1] - known_offsets[segment]
        for i in range(count):
            out[base + i] = known[known_offsets[segment] + i]
        start = offsets[segment]
        stop = offsets[segment + 1]
        if start < stop:
            mask = fill_table(table, out, base, count, count + stop - start)
            for i in range(start, stop):
                slot = find_slot(table, mask, out, base, values[i])
                if table[slot] < 0:
                    table[slot] = count
                    out[base + count] = values[i]
                    count += 1
                ranks[i] = table[slot]
        base += count
        out_offsets[segment + 1] = base
    return base
