"""A batch's nodes in the order of their distance from a root, and its edges in the order of their targets.

This is the one search behind both `layers=k` and `graph.layers(k)`. It orders several batches of one plain graph in
one go, as a call for each would cost more than the work. A node's old number is the one that it has in that graph,
and its new number is its place in the order of its own batch.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from graphetl.arrays.memory import empty
from graphetl.arrays.segments import counts_of, expand, gather_runs, offsets_of, runs_of
from graphetl.arrays.types import I64
from graphetl.records import kernels


class SortedEdges(Protocol):
    """The edges of one type, sorted by target."""

    index: I64  # [2, edges]
    source: str  # a node type
    target: str


class BatchedNodes(NamedTuple):
    """The nodes of one type, of which each batch has one run."""

    bounds: I64  # [batches + 1]
    roots: I64  # old numbers, batch after batch
    root_bounds: I64  # [batches + 1]


class OrderedEdges(NamedTuple):
    """The edges of one type into the first nodes of each batch's order."""

    bounds: I64  # [batches + 1]
    positions: I64  # [edges], in the plain graph
    indexes: list[I64]  # for each batch, [2, edges] in new numbers
    indptrs: list[I64]  # for each batch, [targets + 1]: where each target's edges start


@dataclass(eq=False)  # not frozen, since Lightning assigns the fields when it casts a batch
class Layer:
    """The edges of one type that one GNN layer needs."""

    index: I64  # [2, edges], in the batch's node numbers
    positions: I64  # [edges], among the batch's edges of this type


class HopOrder:
    """The nodes within `hops` of the roots, found breadth first against the edges' direction.

    A batch's order starts with its roots as they are, so a root that is listed twice is there twice.
    counts[node_type][hop, batch] is how many of a batch's nodes of that type are at most so many hops from a root.
    """

    def __init__(self, nodes: Mapping[str, BatchedNodes], edges: Mapping[str, SortedEdges], hops: int) -> None:
        self._edges = edges
        self._offsets = {
            name: _offsets_by_target(typed, nodes[typed.target].bounds[-1]) for name, typed in edges.items()
        }
        self._order: dict[str, I64] = {}  # old numbers; each batch has room for all its nodes and repeated roots
        self._firsts: dict[str, I64] = {}  # [batches]: where each one's order starts
        self._new_numbers: dict[str, I64] = {}
        self.counts: dict[str, I64] = {}
        for node_type, typed_nodes in nodes.items():
            self._start_from(node_type, typed_nodes, hops)
        for hop in range(hops):
            self._take_hop(hop)

    def _start_from(self, node_type: str, nodes: BatchedNodes, hops: int) -> None:
        room = nodes.bounds + nodes.root_bounds
        firsts = self._firsts[node_type] = room[:-1]
        order = self._order[node_type] = empty(room[-1])
        new_numbers = self._new_numbers[node_type] = empty(nodes.bounds[-1])
        new_numbers.fill(kernels.UNREACHED)
        root_counts = counts_of(nodes.root_bounds)
        if len(nodes.roots):
            places = expand(firsts, root_counts)
            order[places] = nodes.roots
            new_numbers[nodes.roots] = places - firsts.repeat(root_counts)
        self.counts[node_type] = root_counts[None].repeat(hops + 1, axis=0)

    def _take_hop(self, hop: int) -> None:
        """Extend each type's order and new numbers by one hop, and fill in its counts[hop + 1]."""
        frontiers = {}
        for node_type, counts in self.counts.items():
            counts[hop + 1] = counts[hop]
            firsts = self._firsts[node_type]
            starts = firsts + counts[hop - 1] if hop else firsts
            frontiers[node_type] = (starts, firsts + counts[hop])
        for name, edges in self._edges.items():
            frontier_starts, frontier_stops = frontiers[edges.target]
            kernels.reach_sources(
                self._offsets[name],
                edges.index[0],
                self._order[edges.target],
                frontier_starts,
                frontier_stops,
                self._new_numbers[edges.source],
                self._order[edges.source],
                self._firsts[edges.source],
                self.counts[edges.source][hop + 1],
            )

    def nodes_within(self, node_type: str, hops: int) -> tuple[I64, I64]:
        """The nodes that are at most so many hops from a root: the batches' bounds, and the old numbers in order."""
        counts = self.counts[node_type]
        within = counts[hops] if hops >= 0 else np.zeros_like(counts[0])
        return gather_runs(self._order[node_type], self._firsts[node_type], within)

    def edges_within(self, edge_type: str, hops: int) -> OrderedEdges:
        """The edges that so many hops follow: those into the nodes that are nearer than that to a root."""
        edges = self._edges[edge_type]
        offsets = self._offsets[edge_type]
        target_bounds, targets = self.nodes_within(edges.target, hops - 1)
        _, degrees = runs_of(offsets, targets)
        indptr = offsets_of(degrees)
        bounds = indptr.take(target_bounds)  # where each batch's edges start
        positions = empty(bounds[-1])
        indexes = empty(2 * bounds[-1])  # batch after batch, its sources and then its targets
        new_numbers = self._new_numbers[edges.source]
        has_one_type = edges.source == edges.target
        kernels.list_edges(
            offsets, edges.index[0], targets, target_bounds, bounds, new_numbers, has_one_type, positions, indexes
        )
        return OrderedEdges(
            bounds,
            positions,
            [indexes[2 * start : 2 * stop].reshape(2, -1) for start, stop in pairwise(bounds.tolist())],
            [indptr[start : stop + 1] - indptr[start] for start, stop in pairwise(target_bounds.tolist())],
        )

    def neighbors_of(self, edge_type: str, targets: I64) -> tuple[I64, I64]:
        """The sources of these nodes' edges: the [targets + 1] offsets, and the sources. All numbers are old ones."""
        starts, degrees = runs_of(self._offsets[edge_type], targets)
        return gather_runs(self._edges[edge_type].index[0], starts, degrees)


def _offsets_by_target(edges: SortedEdges, target_count: int) -> I64:
    offsets = empty(target_count + 1)
    offsets.fill(0)
    kernels.find_offsets(edges.index[1], offsets)
    return offsets


@dataclass
class _Copy:
    index: I64
    source: str
    target: str


def _checked_copy(edges: SortedEdges, positions: I64, sizes: Mapping[str, int]) -> SortedEdges:
    index = edges.index.take(positions, axis=1).astype(np.int64, copy=False)
    for numbers, node_type in zip(index, (edges.source, edges.target), strict=True):
        if len(numbers) and (numbers.min() < 0 or numbers.max() >= sizes[node_type]):
            raise IndexError(f"an edge names a node that the batch lacks: it has {sizes[node_type]:,} of {node_type}")
    return _Copy(index, edges.source, edges.target)


def layers_of(
    sizes: Mapping[str, int], roots: Mapping[str, I64], edges: Mapping[str, SortedEdges], count: int
) -> list[dict[str, Layer]]:
    """For each of `count` GNN layers, widest first, the edges that it needs, in the batch's own numbers and order.

    The arrays have been in a user's hands, who may have dropped, added or reordered edges, so none is trusted.
    """
    one_batch = {}
    for node_type, size in sizes.items():
        distinct_roots = np.flatnonzero(np.bincount(roots[node_type]))
        one_batch[node_type] = BatchedNodes(np.array([0, size]), distinct_roots, np.array([0, len(distinct_roots)]))
    sortings = {name: np.argsort(typed.index[1], kind="stable") for name, typed in edges.items()}
    by_target = {name: _checked_copy(typed, sortings[name], sizes) for name, typed in edges.items()}
    order = HopOrder(one_batch, by_target, max(count, 0))

    def layer(edge_type: str, hops: int) -> Layer:
        positions = np.sort(sortings[edge_type].take(order.edges_within(edge_type, hops).positions))
        return Layer(edges[edge_type].index.take(positions, axis=1), positions)

    return [{edge_type: layer(edge_type, hops) for edge_type in edges} for hops in range(count, 0, -1)]
