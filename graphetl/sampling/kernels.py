"""The sampler's loops. An item is one node in one sample, and it may draw from the slots lo[item]:hi[item].

A slot is an edge's number in an index, and its place is its distance from the item's first slot.

Every `draw_` kernel writes up to `k` slots per item to `out` and their number to `counts`, and returns the total. It
skips slots whose source is `banned[item]`; an empty `banned` bans nothing. Slots come in the order of their drawing,
so a smaller `k` always gives the first of what a larger one gives.

To spare the processor a branch that it cannot predict, a loop may write a slot first and then keep it by
`total += condition`. So `out` needs room for one slot more than is drawn.
"""

from __future__ import annotations

import numpy as np

from graphetl.arrays.hashing import GOLDEN, mix_one
from graphetl.arrays.jit import helper, kernel
from graphetl.arrays.kernels import fill_table, find_slot, insert_by_key, lower_bound
from graphetl.arrays.primitives import prefetch
from graphetl.arrays.types import I32, I64, U64, OutI32, OutI64, OutU8

_MISSES_BEFORE_COUNTING = 64  # banned draws, after which an item counts the edges that it may have
_SOURCES_PER_LINE = 16  # of the cache
_SCAN_RATIO = 16  # edges per member, up to which reading all edges beats a search for each member


@helper
def chance(state: np.uint64) -> float:
    """The number in [0, 1) that a state stands for. Adding GOLDEN to a state gives the next one."""
    return np.int64(mix_one(state) >> np.uint64(11)) * 2.0**-53


@helper
def ban_of(banned: I64, item: int) -> int:
    """The source that an item must skip, or -1."""
    return banned[item] if len(banned) else -1


@helper
def is_allowed(sources: I32, slot: int, ban: int) -> bool:
    """Without a ban it does not read the source, which would be a cache miss."""
    return ban < 0 or sources[slot] != ban


@helper
def is_marked(marks: OutU8, place: int) -> bool:
    """Whether a place's bit is set, which says that it has been drawn."""
    return (marks[np.uint64(place >> 3)] >> (place & 7)) & 1 != 0


@helper
def mark(marks: OutU8, place: int) -> None:
    """Set a place's bit."""
    marks[place >> 3] |= 1 << (place & 7)


@helper
def clear_marks(marks: OutU8, out: OutI64, first: int, total: int, first_slot: int) -> None:
    """Clear an item's marks, which are those of the slots out[first:total]."""
    for position in range(first, total):
        marks[(out[position] - first_slot) >> 3] = 0


@kernel
def draw_uniform(
    sources: I32, lo: I64, hi: I64, banned: I64, k: int, counts: OutI64, out: OutI64, seeds: U64, swaps: OutI32
) -> int:
    """A uniform draw without replacement: the first steps of a Fisher-Yates shuffle of the item's places.

    In the shuffle a place holds itself plus swaps[place]. `swaps` is [largest degree], and starts and ends as zeros.
    """
    total = 0
    for item in range(len(counts)):
        first = total
        degree = hi[item] - lo[item]
        ban = ban_of(banned, item)
        state = seeds[item]
        step = 0
        while step < degree and total - first < k:
            state += GOLDEN
            place = step + np.int64(chance(state) * (degree - step))
            slot = lo[item] + place + swaps[place]
            swaps[place] = step + swaps[step] - place  # it now holds what `step` held
            out[total] = slot
            total += is_allowed(sources, slot, ban)
            step += 1
        # A place changes only once what it held at first has been drawn, so unless a banned slot was skipped,
        # `out` names every place to reset.
        if step == total - first:
            for position in range(first, total):
                swaps[out[position] - lo[item]] = 0
        else:
            for place in range(degree):
                swaps[place] = 0
        counts[item] = total - first
    return total


@kernel
def draw_with_replacement(
    sources: I32, lo: I64, hi: I64, banned: I64, k: int, counts: OutI64, out: OutI64, seeds: U64, marks: OutU8
) -> int:
    """The distinct slots among `k` uniform draws. `marks` has a bit for each place, and starts and ends as zeros."""
    total = 0
    for item in range(len(counts)):
        first = total
        degree = hi[item] - lo[item]
        ban = ban_of(banned, item)
        state = seeds[item]
        most_slots = degree
        draws = 0
        misses = 0
        while draws < k and total - first < most_slots:
            state += GOLDEN
            place = np.int64(chance(state) * degree)
            if not is_allowed(sources, lo[item] + place, ban):
                misses += 1
                if misses == _MISSES_BEFORE_COUNTING:  # if all edges are banned, the loop would never end
                    for slot in range(lo[item], hi[item]):
                        most_slots -= sources[slot] == ban
                continue
            out[total] = lo[item] + place
            total += not is_marked(marks, place)
            mark(marks, place)
            draws += 1
        clear_marks(marks, out, first, total, lo[item])
        counts[item] = total - first
    return total


@kernel
def draw_first(sources: I32, lo: I64, hi: I64, banned: I64, k: int, counts: OutI64, out: OutI64) -> int:
    """The first `k` slots."""
    total = 0
    for item in range(len(counts)):
        first = total
        ban = ban_of(banned, item)
        for slot in range(lo[item], hi[item]):
            if total - first == k:
                break
            out[total] = slot
            total += is_allowed(sources, slot, ban)
        counts[item] = total - first
    return total


@kernel
def draw_latest(sources: I32, lo: I64, hi: I64, banned: I64, k: int, counts: OutI64, out: OutI64, times: I64) -> int:
    """The `k` slots with the latest `times`, which rise from slot to slot. Those of one time come in their order."""
    total = 0
    for item in range(len(counts)):
        first = total
        ban = ban_of(banned, item)
        stop = hi[item]
        while stop > lo[item] and total - first < k:
            start = stop - 1
            if start > lo[item] and times[start - 1] == times[start]:
                start = lower_bound(times, lo[item], start, times[start])
            for slot in range(start, stop):
                if total - first == k:
                    break
                out[total] = slot
                total += is_allowed(sources, slot, ban)
            stop = start
        counts[item] = total - first
    return total


@kernel
def draw_best(
    sources: I32,
    lo: I64,
    hi: I64,
    banned: I64,
    k: int,
    counts: OutI64,
    out: OutI64,
    ranks: I64,
    ranked: I64,
    starts: I64,
) -> int:
    """The `k` slots of lowest rank, the lowest first.

    `ranked` lists all slots of the item's node by rank, from `starts[item]`, also those that the item cannot see. It
    is a short cut, and may be empty.
    """
    total = 0
    for item in range(len(counts)):
        first = total
        degree = hi[item] - lo[item]
        ban = ban_of(banned, item)
        if len(ranked) and degree > k:  # where most of a node's edges are visible, its best ones soon are
            for position in range(starts[item], starts[item] + degree):
                slot = ranked[position]
                is_visible = (lo[item] <= slot) & (slot < hi[item])
                out[total] = slot
                total += is_visible and is_allowed(sources, slot, ban)
                if total - first == k:
                    break
        if total - first < k:  # start again, and read every visible slot
            total = first
            for slot in range(lo[item], hi[item]):
                is_full = total - first == k
                if is_full and ranks[slot] > ranks[out[total - 1]]:
                    continue
                if is_allowed(sources, slot, ban):
                    total += not is_full
                    insert_by_key(ranks, slot, out, first, total - 1)
        counts[item] = total - first
    return total


@helper
def _prefetch_edges(indptr: I64, sources: I32, targets: I64, item: int) -> None:
    """Ask for the first sources of a coming target, and for where those of a later one lie."""
    last = len(targets) - 1
    prefetch(indptr, targets[min(item + 8, last)])
    coming = targets[min(item + 3, last)]
    start = indptr[coming]
    stop = min(indptr[coming + 1], start + 16 * _SOURCES_PER_LINE)
    for slot in range(start, stop + _SOURCES_PER_LINE - 1, _SOURCES_PER_LINE):
        prefetch(sources, slot)


@kernel
def edges_among(
    indptr: I64,
    sources: I32,
    target_offsets: I64,
    targets: I64,
    offsets: I64,
    members: I64,
    table: OutI32,
    counts: OutI64,
    slots: OutI64,
    ranks: OutI64,
) -> int:
    """Each target's edges from the `members` of its own sample. Each node's `sources` must be sorted.

    `target_offsets` and `offsets` are [samples + 1], into `targets` and `members`. `table` is scratch for a hash table.
    It writes `counts` [targets], and each edge's slot and its source's rank among the sample's members. It returns the
    number of edges, or -1 if `slots` is too short.
    """
    total = 0
    for sample in range(len(offsets) - 1):
        first_member = offsets[sample]
        member_count = offsets[sample + 1] - first_member
        mask = fill_table(table, members, first_member, member_count, 8 * member_count)
        for item in range(target_offsets[sample], target_offsets[sample + 1]):
            _prefetch_edges(indptr, sources, targets, item)
            first = total
            lo, hi = indptr[targets[item]], indptr[targets[item] + 1]
            if hi - lo <= _SCAN_RATIO * member_count:  # look up each edge among the members
                for slot in range(max(lo, 0), hi):  # `max` spares a test for a negative index in each round
                    rank = table[find_slot(table, mask, members, first_member, np.int64(sources[slot]))]
                    if rank >= 0:
                        if total == len(slots):
                            return -1
                        slots[total] = slot
                        ranks[total] = rank
                        total += 1
            else:  # look up each member among a hub's edges
                for member_rank in range(member_count):
                    member = members[first_member + member_rank]
                    slot = lower_bound(sources, lo, hi, member)
                    while slot < hi and sources[slot] == member:
                        if total == len(slots):
                            return -1
                        slots[total] = slot
                        ranks[total] = member_rank
                        total += 1
                        slot += 1
            counts[item] = total - first
    return total
