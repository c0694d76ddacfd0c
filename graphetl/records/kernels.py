"""The loops behind `HopOrder`, which also says what old and new numbers are. Several batches are ordered at once."""

from __future__ import annotations

from graphetl.arrays.jit import kernel
from graphetl.arrays.types import I64, OutI64

UNREACHED = -1


@kernel
def find_offsets(targets: I64, offsets: OutI64) -> None:
    """Fill in where each node's edges start, from the edges' sorted targets. `offsets` must start as zeros."""
    for edge in range(len(targets)):
        offsets[targets[edge] + 1] = edge + 1
    for node in range(1, len(offsets)):
        offsets[node] = max(offsets[node], offsets[node - 1])  # a node with no edges was skipped above


@kernel
def reach_sources(
    offsets: I64,
    sources: I64,
    target_order: I64,
    frontier_starts: I64,
    frontier_stops: I64,
    new_numbers: OutI64,
    order: OutI64,
    firsts: I64,
    counts: OutI64,
) -> None:
    """Append to each batch's order the unreached sources of its frontier's edges.

    A batch's frontier is a run of `target_order`. Its order has counts[batch] nodes, from order[firsts[batch]] on.
    """
    for batch in range(len(counts)):
        count = counts[batch]
        first = firsts[batch]
        for target in target_order[frontier_starts[batch] : frontier_stops[batch]]:
            for edge in range(offsets[target], offsets[target + 1]):
                source = sources[edge]
                if new_numbers[source] == UNREACHED:
                    new_numbers[source] = count
                    order[first + count] = source
                    count += 1
        counts[batch] = count


@kernel
def list_edges(
    offsets: I64,
    sources: I64,
    targets: I64,
    target_bounds: I64,
    edge_bounds: I64,
    new_numbers: I64,
    has_one_type: bool,
    positions: OutI64,
    indexes: OutI64,
) -> None:
    """List the edges into each of `targets` in turn: their old positions, and each batch's [2, edges] new index."""
    for batch in range(len(target_bounds) - 1):
        start = edge_bounds[batch]
        stop = edge_bounds[batch + 1]
        own_positions = positions[start:stop]
        new_sources = indexes[2 * start : start + stop]
        new_targets = indexes[start + stop : 2 * stop]
        place = 0
        for new_target, target in enumerate(targets[target_bounds[batch] : target_bounds[batch + 1]]):
            for edge in range(offsets[target], offsets[target + 1]):
                source = sources[edge]
                is_loop = has_one_type and source == target  # it must stay a loop at each copy of a repeated root
                own_positions[place] = edge
                new_sources[place] = new_target if is_loop else new_numbers[source]
                new_targets[place] = new_target
                place += 1
