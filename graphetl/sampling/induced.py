"""`keep: induced`: every visible edge among a sample's nodes."""

from typing import NamedTuple

import numpy as np

from graphetl.arrays.memory import empty
from graphetl.arrays.segments import counts_of, hash_table, offsets_of, sort_within
from graphetl.arrays.types import I64, Mask
from graphetl.graph.adjacency import Adjacency
from graphetl.graph.graph import EdgeSet
from graphetl.sampling import kernels
from graphetl.sampling.draws import TooManyEdges
from graphetl.sampling.frontier import Frontier
from graphetl.sampling.members import DrawnEdges, Items, Members
from graphetl.sampling.plan import Step

_FIRST_ROOM_PER_TARGET = 8
_FIRST_SPARE_ROOM = 4096
_GROWTH = 4


class _Found(NamedTuple):
    """Edges among members, target after target."""

    degrees: I64  # [targets]
    slots: I64
    source_ranks: I64


def induced_edges(
    edges: EdgeSet, step: Step, sources: Members, targets: Members, frontier: Frontier, banned: I64, most_edges: int
) -> DrawnEdges:
    """The edges of one type between members. `frontier` and `banned` have one item for each of the `targets`."""
    adjacency = edges.indexes[step.index].adjacency
    degrees, slots, source_ranks = _edges_among(adjacency, sources, targets, most_edges)
    if (is_visible := _visible(edges, step, frontier, banned, degrees, slots)) is not None:
        degrees = counts_of(offsets_of(is_visible).take(offsets_of(degrees)))
        slots = slots[is_visible]
        source_ranks = source_ranks[is_visible]
    if step.sorts_by_source:  # the search's order depends on node numbers and degrees, which hidden rows change
        order = sort_within(offsets_of(degrees), source_ranks)
        slots = slots.take(order)
        source_ranks = source_ranks.take(order)
    edge_offsets = offsets_of(degrees).take(targets.offsets)
    all_targets, _ = targets.added_after(np.zeros_like(edge_offsets))
    return DrawnEdges(step, all_targets, degrees, Items(edge_offsets, source_ranks), adjacency.rows_at(slots))


def _edges_among(adjacency: Adjacency, sources: Members, targets: Members, most_edges: int) -> _Found:
    """Their number is not known beforehand, so the search starts again with more room whenever it runs out."""
    table = hash_table(4 * int(counts_of(sources.offsets).max()))
    members = (targets.offsets, targets.nodes, sources.offsets, sources.nodes, table)
    degrees = empty(len(targets.nodes))
    room = min(_FIRST_ROOM_PER_TARGET * len(targets.nodes) + _FIRST_SPARE_ROOM, most_edges)
    while True:
        slots = empty(room)
        ranks = empty(room)
        total = kernels.edges_among(adjacency.indptr, adjacency.sources, *members, degrees, slots, ranks)
        if total >= 0:
            return _Found(degrees, slots[:total], ranks[:total])
        if room == most_edges:
            raise TooManyEdges
        room = min(_GROWTH * room, most_edges)


def _visible(edges: EdgeSet, step: Step, frontier: Frontier, banned: I64, degrees: I64, slots: I64) -> Mask | None:
    """Which of the slots their samples may see, or None if that is all of them."""
    index = edges.indexes[step.index]
    if not len(banned) and index.times is None:
        return None
    is_visible = np.ones(len(slots), bool)
    if len(banned):
        is_visible &= index.adjacency.sources.take(slots) != banned.repeat(degrees)
    if index.times is not None and (temporal_filter := frontier.temporal_filter):
        sample_indices = frontier.samples.repeat(degrees)
        is_root_reference: Mask | bool = False
        if step.referring_type:
            is_source = step.referring_end == "source"
            rows = index.adjacency.sources.take(slots) if is_source else frontier.nodes.repeat(degrees)
            is_root_reference = temporal_filter.is_simultaneous_root(step.referring_type, rows, sample_indices)
        is_visible &= temporal_filter.is_edge_visible(edges, index, slots, sample_indices, is_root_reference)
    return is_visible
