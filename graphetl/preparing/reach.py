"""What training samples may see: the rows that transforms can be fitted on without a leak."""

from dataclasses import dataclass

import numpy as np

from graphetl.arrays.segments import counts_of
from graphetl.arrays.types import I64, Mask
from graphetl.graph.adjacency import Slab
from graphetl.graph.graph import Graph
from graphetl.preparing.inputs import Inputs
from graphetl.sampling.plan import Step, Walk
from graphetl.sampling.temporal import TemporalFilter, compute_window_starts

_FIRST = np.iinfo(np.int64).min
_LAST = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Periods:
    """For each node of one type, the times that the training samples which reach it look at: [since, until)."""

    since: I64
    until: I64

    @staticmethod
    def none(count: int) -> "Periods":
        """For nodes that no sample has reached."""
        return Periods(np.full(count, _LAST), np.full(count, _FIRST))

    @property
    def rows(self) -> I64:
        """The nodes that some sample reaches."""
        return np.flatnonzero(self.until > _FIRST)

    def widen(self, nodes: I64, since: I64, until: I64) -> None:
        """Add more samples' times."""
        np.minimum.at(self.since, nodes, since)
        np.maximum.at(self.until, nodes, until)


def training_roots(inputs: Inputs, node_type: str) -> Periods:
    """The roots of the training samples that have this type."""
    samples = inputs.samples
    periods = Periods.none(inputs.nodes[node_type].count)
    for nodes in (roots.nodes for roots in samples.roots if roots.type == node_type):
        until = np.full(len(samples), _LAST) if samples.times is None else samples.times
        since = np.full(len(samples), _FIRST) if inputs.window is None else compute_window_starts(until, inputs.window)
        counts = counts_of(nodes.indptr)
        chosen = samples.is_training.repeat(counts)
        periods.widen(nodes.keys[chosen], since.repeat(counts)[chosen], until.repeat(counts)[chosen])
    return periods


class Reach:
    """The nodes and edges that training samples would hold if no fan-out or per-sample filter limited them."""

    def __init__(self, inputs: Inputs, graph: Graph, walk: Walk) -> None:
        self._graph = graph
        self._inputs = inputs
        self._edge_types = inputs.schema.edge_types
        self.edges: dict[str, Mask] = {name: np.zeros(rows.count, bool) for name, rows in inputs.edges.items()}
        self.nodes = {name: training_roots(inputs, name) for name in inputs.nodes}
        frontier = {name: training_roots(inputs, name) for name in inputs.nodes}
        for steps in walk.hops:
            reached = {node_type: Periods.none(rows.count) for node_type, rows in inputs.nodes.items()}
            for step in steps:
                self._follow(step, frontier[step.target], reached[step.source])
            for node_type, periods in reached.items():
                rows = periods.rows
                self.nodes[node_type].widen(rows, periods.since[rows], periods.until[rows])
            frontier = reached
        for step in walk.induced:
            self._follow(step, self.nodes[step.target], None)

    def _follow(self, step: Step, targets: Periods, reached: Periods | None) -> None:
        """Mark a step's edges. With no `reached`, only those whose source has been reached already."""
        edges = self._graph.edges[step.edge_type]
        index = edges.indexes[step.index]
        is_reached = self.edges[self._edge_types[step.edge_type].table]

        temporal_filter = TemporalFilter(targets.until, targets.since)  # each target node is one sample
        # A reference in the other direction leads only back to the root.
        is_simultaneous = self._mark_simultaneous_roots(step.target) if step.referring_end == "target" else None

        def mark(slab: Slab) -> None:
            since = targets.since[slab.targets]
            until = targets.until[slab.targets]
            slots = np.arange(slab.slots.start, slab.slots.stop)
            is_root_reference = False if is_simultaneous is None else is_simultaneous[slab.targets]
            seen = until > _FIRST
            seen &= temporal_filter.is_edge_visible(edges, index, slots, slab.targets, is_root_reference)
            if reached is None:
                source_filter = TemporalFilter(self.nodes[step.source].until)
                seen &= source_filter.cutoffs[slab.sources] > _FIRST
                seen &= source_filter.is_edge_visible(edges, index, slots, slab.sources)
            is_reached[slab.rows[seen]] = True
            if reached is not None:
                reached.widen(slab.sources[seen], since[seen], until[seen])

        list(index.adjacency.map(mark, 1))

    def _mark_simultaneous_roots(self, node_type: str) -> Mask:
        """Return which nodes are the root of a training sample that has the node's own time."""
        times = self._inputs.nodes[node_type].times
        assert times is not None
        return training_roots(self._inputs, node_type).until == times
