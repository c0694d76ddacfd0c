"""The nodes and edges that some samples have gathered so far."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphetl.arrays.memory import empty
from graphetl.arrays.segments import NOTHING, counts_of, distinct, extend_distinct, offsets_of
from graphetl.arrays.types import I64
from graphetl.graph.graph import EdgeSet
from graphetl.records.subgraphs import Edges
from graphetl.sampling import growth_kernels
from graphetl.sampling.plan import Step


class Items(NamedTuple):
    """Some members of one type, sample after sample. A member may come more than once."""

    offsets: I64  # [samples + 1]
    ranks: I64  # [items]


class Members:
    """Each sample's distinct nodes of one type. A member's rank is its order of arrival in its sample, for good.

    Its position is its place in `nodes`, which changes as earlier samples grow. `no_offsets` is [samples + 1] zeros.
    """

    def __init__(self, no_offsets: I64) -> None:
        self.offsets = no_offsets
        self.nodes = NOTHING

    def add(self, offsets: I64, nodes: I64) -> I64:
        """Let each sample have its segment of `nodes`. Returns their ranks, whether they are new or not."""
        self.offsets, self.nodes, ranks = extend_distinct(self.offsets, self.nodes, offsets, nodes)
        return ranks

    def positions(self, items: Items, out: I64 | None = None) -> I64:
        """Where the items are in `nodes` now."""
        positions = empty(len(items.ranks)) if out is None else out
        growth_kernels.find_positions(self.offsets, items.offsets, items.ranks, positions)
        return positions

    def added_after(self, earlier_offsets: I64) -> tuple[Items, I64]:
        """The members that have come since it had these offsets, and their nodes."""
        offsets = self.offsets - earlier_offsets
        count = offsets.item(-1)
        ranks = empty(count)
        nodes = empty(count)
        growth_kernels.list_newer(earlier_offsets, self.offsets, self.nodes, ranks, nodes)
        return Items(offsets, ranks), nodes

    def union(self, groups: Sequence[Items]) -> tuple[Items, I64]:
        """The members that are in any of these groups, each once and by rank, and their nodes."""
        is_wanted = np.zeros(len(self.nodes), bool)
        for items in groups:
            is_wanted[self.positions(items)] = True
        positions = np.flatnonzero(is_wanted)
        offsets = np.searchsorted(positions, self.offsets)
        ranks = positions - self.offsets[:-1].repeat(counts_of(offsets))
        return Items(offsets, ranks), self.nodes.take(positions)


class DrawnEdges(NamedTuple):
    """The edges that one step chose, target after target."""

    step: Step
    targets: Items
    degrees: I64  # [targets]
    sources: Items  # one per edge
    rows: I64  # [edges], in the edge type's table


def collect_edges(
    edge_set: EdgeSet, drawn: Sequence[DrawnEdges], sources: Members, targets: Members, may_repeat: bool
) -> Edges:
    """One type's edges from all steps, sorted by target, each once. `may_repeat` is whether two steps can share one.

    A target's edges from an earlier step come before those from a later one.
    """
    counts = np.zeros(len(targets.offsets) - 1, np.int64)
    if not drawn:
        return Edges(counts, edge_set.store, NOTHING, empty((2, 0)), edge_set.source, edge_set.target)
    if len(drawn) == 1:
        return _edges_of_one_step(edge_set, drawn[0], sources, targets)
    degrees = np.zeros(len(targets.nodes), np.int64)
    for edges in drawn:
        growth_kernels.add_degrees(targets.offsets, *edges.targets, edges.degrees, degrees, counts)
    cursors = offsets_of(degrees)
    rows = empty(cursors.item(-1))
    flat_index = empty(2 * len(rows))
    for edges in drawn:
        step = (*edges.targets, edges.degrees, edges.sources.ranks, edges.rows)
        growth_kernels.place_edges(sources.offsets, targets.offsets, *step, cursors, flat_index, rows)
    index = flat_index.reshape(2, -1)
    if may_repeat:
        offsets, rows, index = _without_repeats(degrees, rows, index)
        counts = counts_of(offsets.take(targets.offsets))
    return Edges(counts, edge_set.store, rows, index, edge_set.source, edge_set.target)


def _edges_of_one_step(edge_set: EdgeSet, drawn: DrawnEdges, sources: Members, targets: Members) -> Edges:
    """They are sorted by target already."""
    index = empty((2, len(drawn.rows)))
    sources.positions(drawn.sources, out=index[0])
    growth_kernels.repeat_rising(targets.positions(drawn.targets), drawn.degrees, index[1])
    counts = counts_of(drawn.sources.offsets)
    return Edges(counts, edge_set.store, drawn.rows, index, edge_set.source, edge_set.target)


def _without_repeats(degrees: I64, rows: I64, index: I64) -> tuple[I64, I64, I64]:
    """The offsets by target, the rows and the index of the distinct edges."""
    offsets, distinct_rows, ranks = distinct(offsets_of(degrees), rows)
    new_places = offsets[:-1].repeat(degrees) + ranks
    distinct_index = empty((2, len(distinct_rows)))
    for new_ends, ends in zip(distinct_index, index, strict=True):
        new_ends[new_places] = ends
    return offsets, distinct_rows, distinct_index
