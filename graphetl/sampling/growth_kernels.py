"""The loops around a draw: which slots an item may draw from, and how drawn edges join their samples.

Items stand sample after sample, and `offsets` is [samples + 1]. Each kernel does what would take many array
operations, whose fixed cost is most of the time of a single request.
"""

from __future__ import annotations

import numpy as np

from graphetl.arrays.hashing import GOLDEN, hash_bytes, mix_one
from graphetl.arrays.jit import kernel
from graphetl.arrays.kernels import lower_bound
from graphetl.arrays.primitives import prefetch
from graphetl.arrays.types import I32, I64, U8, U64, OutI64, OutU64

_AHEAD = 32  # how many items ahead memory is prefetched
_SEARCHES_AHEAD = 8


@kernel
def sum_hashes(text_offsets: I64, text: U8, offsets: I64, nodes: I64, sums: OutU64) -> None:
    """For each sample, a sum over the hashes of its nodes' ids, which are the strings of `text`."""
    for sample in range(len(sums)):
        total = np.uint64(0)
        for node in nodes[offsets[sample] : offsets[sample + 1]]:
            total += mix_one(hash_bytes(text, text_offsets[node], text_offsets[node + 1]))
        sums[sample] = total


@kernel
def mix_into(keys: OutU64, values: U64) -> None:
    """Make each key depend on one more value."""
    for i in range(len(keys)):
        keys[i] = mix_one(keys[i] * GOLDEN + values[i])


@kernel
def list_newer(earlier_offsets: I64, offsets: I64, members: I64, ranks: OutI64, nodes: OutI64) -> None:
    """The ranks and the nodes of the members that have come since the samples had `earlier_offsets`."""
    item = 0
    for sample in range(len(offsets) - 1):
        earlier_count = earlier_offsets[sample + 1] - earlier_offsets[sample]
        for rank in range(earlier_count, offsets[sample + 1] - offsets[sample]):
            ranks[item] = rank
            nodes[item] = members[offsets[sample] + rank]
            item += 1


@kernel
def find_slots(indptr: I64, nodes: I64, lo: OutI64, hi: OutI64) -> None:
    """For each item, where its node's slots start and stop."""
    for item in range(len(nodes)):
        prefetch(indptr, nodes[min(item + _AHEAD, len(nodes) - 1)])
        node = np.uint64(nodes[item])  # an unsigned index spares Numba's test for a negative one
        lo[item] = indptr[node]
        hi[item] = indptr[node + np.uint64(1)]


@kernel
def seed_draws(node_keys: U64, salt: np.uint64, offsets: I64, nodes: I64, keys: U64, seeds: OutU64) -> None:
    """For each item, the seed of its draw. `keys` go by sample."""
    for sample in range(len(keys)):
        for item in range(offsets[sample], offsets[sample + 1]):
            prefetch(node_keys, nodes[min(item + _AHEAD, len(nodes) - 1)])
            seeds[item] = mix_one(keys[sample] ^ (node_keys[nodes[item]] * GOLDEN + salt))


@kernel
def first_at_or_after(times: I64, offsets: I64, moments: I64, lo: I64, hi: I64, out: OutI64) -> None:
    """Each item's first slot whose time is not before its sample's moment, or hi[item]. `out` may be `lo` or `hi`."""
    for sample in range(len(moments)):
        for item in range(offsets[sample], offsets[sample + 1]):
            coming = min(item + _SEARCHES_AHEAD, len(out) - 1)
            prefetch(times, (lo[coming] + hi[coming]) >> 1)
            out[item] = lower_bound(times, lo[item], hi[item], moments[sample])


@kernel
def measure_draws(lo: I64, hi: I64, fanout: int) -> tuple[int, int]:
    """How many slots the items can draw in all, and the most that one of them has to choose from."""
    room = 0
    widest = 0
    for item in range(len(lo)):
        room += min(hi[item] - lo[item], fanout)
        widest = max(widest, hi[item] - lo[item])
    return room, widest


@kernel
def look_up_slots(sources: I32, table_rows: I64, slots: I64, places: I64, nodes: OutI64, rows: OutI64) -> None:
    """The source of slots[j] goes to nodes[places[j]], or without `places` to nodes[j].

    It also looks up their `rows`, so that both wait for memory together. Without `table_rows`, those are the slots.
    """
    for j in range(len(slots)):
        coming = slots[min(j + _AHEAD, len(slots) - 1)]
        prefetch(sources, coming)
        prefetch(table_rows, coming)
        slot = np.uint64(slots[j])
        rows[j] = table_rows[slot] if len(table_rows) else slots[j]
        nodes[np.uint64(places[j] if len(places) else j)] = sources[slot]


@kernel
def order_runs(counts: I64, slots: I64, places: OutI64) -> None:
    """Each slot's place: its own, but in order of the slots where an item has drawn a whole run of them."""
    first = 0
    for count in counts:
        lowest = slots[first] if count else 0
        highest = lowest
        for j in range(first, first + count):
            lowest = min(lowest, slots[j])
            highest = max(highest, slots[j])
        is_run = highest - lowest + 1 == count
        for j in range(first, first + count):
            places[j] = first + slots[j] - lowest if is_run else j
        first += count


@kernel
def sum_by_sample(offsets: I64, counts: I64, edge_offsets: OutI64) -> None:
    """Where each sample's edges start, from each item's number of edges."""
    total = 0
    edge_offsets[0] = 0
    for sample in range(len(offsets) - 1):
        for count in counts[offsets[sample] : offsets[sample + 1]]:
            total += count
        edge_offsets[sample + 1] = total


@kernel
def find_positions(member_offsets: I64, offsets: I64, ranks: I64, positions: OutI64) -> None:
    """Where each item is among the members of all samples."""
    for sample in range(len(offsets) - 1):
        first_member = member_offsets[sample]
        for item in range(np.uint64(offsets[sample]), np.uint64(offsets[sample + 1])):
            positions[item] = first_member + ranks[item]


@kernel
def repeat_rising(values: I64, counts: I64, out: OutI64) -> None:
    """As `np.repeat`, for values that rise from 0 or more. It loops over no count, as that is hard to predict."""
    for place in range(len(out)):
        out[place] = 0
    start = 0
    for item in range(len(values)):
        if start < len(out):
            out[np.uint64(start)] = values[item]  # if its count is 0, the next value takes its place
        start += counts[item]
    latest = 0
    for place in range(len(out)):
        latest = max(latest, out[place])
        out[place] = latest


@kernel
def add_degrees(member_offsets: I64, offsets: I64, ranks: I64, degrees: I64, totals: OutI64, counts: OutI64) -> None:
    """Add each item's number of edges to the total of its member, and to the count of its sample."""
    for sample in range(len(counts)):
        for item in range(offsets[sample], offsets[sample + 1]):
            totals[member_offsets[sample] + ranks[item]] += degrees[item]
            counts[sample] += degrees[item]


@kernel
def place_edges(
    source_offsets: I64,
    target_offsets: I64,
    offsets: I64,
    target_ranks: I64,
    degrees: I64,
    source_ranks: I64,
    rows: I64,
    cursors: OutI64,
    index: OutI64,
    placed_rows: OutI64,
) -> None:
    """Write one step's edges at the cursors of their targets, and advance those.

    The first two arrays are the offsets of the members. `index` has the sources' positions, and then the targets'.
    """
    edge = 0
    for sample in range(len(offsets) - 1):
        for item in range(offsets[sample], offsets[sample + 1]):
            target = target_offsets[sample] + target_ranks[item]
            for place in range(cursors[target], cursors[target] + degrees[item]):
                index[place] = source_offsets[sample] + source_ranks[edge]
                index[len(placed_rows) + place] = target
                placed_rows[place] = rows[edge]
                edge += 1
            cursors[target] += degrees[item]
