"""Flat arrays cut into segments. `counts` is [segments]; `offsets` is [segments + 1] and starts at 0.

The segments [a, b], [] and [c] are the items [a, b, c] with the counts [2, 0, 1], or the offsets [0, 2, 2, 3].
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from graphetl.arrays import kernels
from graphetl.arrays.memory import Scratch, empty, raw
from graphetl.arrays.threads import ordered_map
from graphetl.arrays.types import I32, I64, Array, Mask

NOTHING: I64 = np.zeros(0, np.int64)
SLAB = 1 << 20  # how many items to work on at a time, so that temporary arrays stay small
_BUCKET_COUNT_BITS = 8  # `group_by` makes at most 2**8 buckets,
_BUCKET_WIDTH_BITS = 12  # of at least 2**12 keys each


def offsets_of(counts: Array) -> I64:
    """Where each segment starts, and then where the last one stops: [2, 0, 1] gives [0, 2, 2, 3]."""
    offsets = empty(len(counts) + 1)
    offsets[0] = 0
    np.add.accumulate(counts, out=offsets[1:], dtype=np.int64)
    return offsets


def counts_of(offsets: Array) -> I64:
    """The length of each segment. It is the inverse of `offsets_of`."""
    return offsets[1:] - offsets[:-1]


def owners(counts: I64) -> I64:
    """The segment of each item: [2, 0, 1] gives [0, 0, 2]."""
    return np.arange(len(counts)).repeat(counts)


def expand(starts: I64, counts: I64) -> I64:
    """The positions in some runs, joined: the starts [7, 3] and the counts [2, 3] give [7, 8, 3, 4, 5]."""
    offsets = offsets_of(counts)
    positions = (starts - offsets[:-1]).repeat(counts)
    positions += np.arange(offsets[-1])
    return positions


def among(values: Array, ordered: Array) -> Mask:
    """Whether each value occurs in a sorted array. Unlike `np.isin`, it does not copy that array."""
    if not len(ordered):
        return np.zeros(len(values), bool)
    return ordered.take(np.searchsorted(ordered, values), mode="clip") == values


def slices(total: int, size: int = SLAB) -> Iterator[slice]:
    """Slices of at most `size` items that cover `total` items. There is always at least one."""
    return (slice(start, min(start + size, total)) for start in range(0, max(total, 1), size))


def slabs(offsets: I64, size: int = SLAB) -> Iterator[slice]:
    """Slices that cover the segments. There is always at least one.

    Each has at most `size` segments and `size` items, except that a longer segment is a slice of its own.
    """
    segment_count = len(offsets) - 1
    start = 0
    while True:
        fitting_stop = int(np.searchsorted(offsets, offsets[start] + size, "right")) - 1
        stop = min(max(fitting_stop, start + 1), start + size, segment_count)
        yield slice(start, stop)
        if stop >= segment_count:
            return
        start = stop


def runs_of(offsets: I64, rows: I64) -> tuple[I64, I64]:
    """The starts and the lengths of the segments that `rows` names, which must exist. Both are [rows]."""
    starts = empty(len(rows))
    lengths = empty(len(rows))
    kernels.find_runs(offsets, rows, starts, lengths)
    return starts, lengths


def gather_runs(source: Array, starts: I64, counts: I64) -> tuple[I64, Array]:
    """The runs source[start:start + count] as the segments of a new array: its offsets, and its items."""
    offsets = offsets_of(counts)
    items = empty(offsets[-1], source.dtype)
    kernels.copy_runs(raw(source), starts, counts, source.itemsize, raw(items), offsets)
    return offsets, items


def sort_within(offsets: I64, *keys: I64) -> I64:
    """The positions, as [items], that sort each segment stably: by the first key, and then by the later ones."""
    order = np.arange(offsets[-1])
    spare = empty(int(counts_of(offsets).max(initial=0)))
    for key in reversed(keys):
        kernels.sort_segments(offsets, key.astype(np.int64, copy=False), order, spare)
    return order


def is_sorted_within(offsets: I64, keys: I64) -> bool:
    """Whether `sort_within` would move nothing."""
    return kernels.is_sorted(offsets, keys.astype(np.int64, copy=False))


def hash_table(largest: int) -> I32:
    """Room for `kernels.fill_table` to hold `largest` values: sparse while that is cheap, and at most half full."""
    sparse_size = min(16 * largest, 1 << 16)
    return empty(max(sparse_size, 4 * largest, 4), np.int32)


def extend_distinct(known_offsets: I64, known: I64, offsets: I64, values: I64) -> tuple[I64, I64, I64]:
    """Append to each segment of `known` the values of that segment that it lacks, in order of first appearance.

    Returns the new offsets, the new `known`, and each value's rank within its segment of that. In one segment, the
    known [5, 8] and the values [8, 3, 3] give [0, 3], [5, 8, 3] and [1, 2, 2]. No known segment may repeat a value.
    """
    new_offsets = empty(len(offsets))
    extended = empty(len(known) + len(values))
    ranks = empty(len(values))
    table = hash_table(kernels.longest_sum(known_offsets, offsets))
    total = kernels.extend_distinct(known_offsets, known, offsets, values, table, new_offsets, extended, ranks)
    return new_offsets, extended[:total], ranks


def distinct(offsets: I64, values: I64) -> tuple[I64, I64, I64]:
    """Each segment without its repeats: the offsets, the values, and the ranks, as from `extend_distinct`."""
    return extend_distinct(np.zeros_like(offsets), NOTHING, offsets, values)


def group_by(
    keys: I32, count: int, columns: Sequence[Array], scratch: Scratch, workers: int
) -> tuple[I64, list[Array]]:
    """Stably sort int32 or int64 columns by keys below `count`. Returns the [count + 1] offsets, and the columns.

    It sorts into a few buckets by the keys' high bits, and then within each bucket. So writes stay local, even when
    the arrays exceed memory.
    """
    shift = max(count.bit_length() - _BUCKET_COUNT_BITS, _BUCKET_WIDTH_BITS)
    bucket_count = (count >> shift) + 1
    bucket_offsets, bucketed = _into_buckets(keys, shift, bucket_count, [keys, *columns], scratch, workers)
    bucketed_keys, *grouped = bucketed
    offsets = scratch.zeros(count + 1)

    def sort_bucket(bucket: int) -> None:
        rows = slice(bucket_offsets[bucket], bucket_offsets[bucket + 1])
        first_key = bucket << shift
        key_count = min(1 << shift, count - first_key)
        offsets_in_bucket = offsets_of(_tally(bucketed_keys[rows], 0, first_key, key_count))
        offsets[first_key + 1 : first_key + 1 + key_count] = rows.start + offsets_in_bucket[1:]
        for column in grouped:
            _scatter(bucketed_keys[rows], 0, first_key, offsets_in_bucket, column[rows].copy(), column[rows])

    list(ordered_map(sort_bucket, range(bucket_count), workers))
    return offsets, grouped


def offsets_of_sorted(keys: I32, count: int, scratch: Scratch) -> I64 | None:
    """The offsets that `group_by` would give, if the keys are in order already. Else None."""
    if not all(
        (keys[part] <= keys[part.start + 1 : part.stop + 1]).all() for part in slices(len(keys) - 1) if len(keys)
    ):
        return None
    offsets = scratch.zeros(count + 1)
    kernels.tally(keys, 0, 0, offsets[1:])
    return np.cumsum(offsets, out=offsets)


def _into_buckets(
    keys: I32, shift: int, bucket_count: int, columns: Sequence[Array], scratch: Scratch, workers: int
) -> tuple[I64, list[Array]]:
    """Stably sort columns by key >> shift. Returns the buckets' offsets, and the columns."""
    shares = list(slices(len(keys), max(SLAB, math.ceil(len(keys) / workers))))  # the rows of each thread

    def tally_share(rows: slice) -> I64:
        return _tally(keys[rows], shift, 0, bucket_count)

    counts = np.stack(list(ordered_map(tally_share, shares, workers)))  # [shares, buckets]
    bucket_offsets = offsets_of(counts.sum(axis=0))
    in_earlier_shares = counts.cumsum(axis=0) - counts
    starts = bucket_offsets[:-1] + in_earlier_shares
    bucketed = [scratch.zeros(len(keys), column.dtype) for column in columns]

    def scatter_share(share: int) -> None:
        rows = shares[share]
        for column, out in zip(columns, bucketed, strict=True):
            _scatter(keys[rows], shift, 0, starts[share], column[rows], out)

    list(ordered_map(scatter_share, range(len(shares)), workers))
    return bucket_offsets, bucketed


def _tally(keys: I32, shift: int, first: int, bin_count: int) -> I64:
    """How many keys each bin has. A key's bin is (key >> shift) - first."""
    counts = np.zeros(bin_count, np.int64)
    kernels.tally(keys, shift, first, counts)
    return counts


def _scatter(keys: I32, shift: int, first: int, starts: I64, values: Array, out: Array) -> None:
    """Copy the values of each bin to `out`, from that bin's start."""
    words = values.itemsize // 4
    kernels.scatter(keys, shift, first, starts.copy(), values.view(np.int32), words, out.view(np.int32))
