"""All of a live graph that is visible at one time, for training on full batches."""

from typing import NamedTuple

import numpy as np

from graphetl.arrays.segments import NOTHING, among, counts_of, owners
from graphetl.arrays.types import I64, Mask
from graphetl.errors import RequestError
from graphetl.graph.ages import add_ages
from graphetl.live.serving import LiveRequests, View
from graphetl.records.subgraphs import Edges, Nodes, Subgraphs
from graphetl.sampling.temporal import TemporalFilter


class WholeGraph(NamedTuple):
    """A view at one time. With no `time`, it is all that training may see, or with `is_complete` all there is."""

    view: View
    requests: LiveRequests
    time: int | None
    is_complete: bool

    def edges(self, edge_type: str) -> Edges:
        """The visible edges of one type, sorted by target, between nodes that are numbered by `n_id`."""
        edge_set = self.view.graph.edges[edge_type]
        if edge_type not in self.view.whole:
            raise RequestError(
                f"the samples have times, but the edge type {edge_type} has none, so it is not known what they may "
                "see of it: build the dataset with its `time`, or with `static: true`"
            )
        adjacency = edge_set.indexes[self.view.whole[edge_type]].adjacency
        targets = owners(counts_of(adjacency.indptr))
        slots = self._visible_slots(edge_type, targets)
        index = np.stack([adjacency.sources[slots], targets[slots]])
        rows = adjacency.rows_at(slots)
        return Edges(np.array([len(slots)]), edge_set.store, rows, index, edge_set.source, edge_set.target)

    def _visible_slots(self, edge_type: str, targets: I64) -> I64:
        edge_set = self.view.graph.edges[edge_type]
        index = edge_set.indexes[self.view.whole[edge_type]]
        slots = np.arange(len(targets))
        cutoff = self._get_cutoff()
        if cutoff is None:
            return slots
        is_training_view = self.time is None
        temporal_filter = TemporalFilter.from_times(
            np.array([cutoff]), None if is_training_view else self.view.plan.window
        )
        # The links that training predicts all count, also those at or after the last training sample's time.
        has_training_links = is_training_view and edge_type in self.requests.predicted_types
        is_visible = temporal_filter.is_edge_visible(edge_set, index, slots, 0, has_training_links)
        if (target_times := self.requests.node_times.get(edge_set.target)) is not None:
            is_visible &= temporal_filter.is_past(target_times[targets], 0, includes_cutoff=True)
        if is_training_view and edge_type in self.requests.late_training_links:
            is_visible |= among(index.adjacency.rows_at(slots), self.requests.late_training_links[edge_type])
        return slots[is_visible]

    def _get_cutoff(self) -> int | None:
        """Return `time`, or else that of the last training sample. It is None if no time is hidden."""
        period = self.requests.period
        if period is None or self.time is not None or self.is_complete:
            return self.time
        return period.last_training

    def mark_covered_samples(self, sample_times: I64 | None, sample_count: int) -> Mask:
        """Return which samples may see all of this graph, as their time is not before its cutoff."""
        cutoff = self._get_cutoff()
        if sample_times is None or cutoff is None:
            return np.full(sample_count, sample_times is None)
        return sample_times >= cutoff

    def subgraphs(self) -> Subgraphs:
        """One sample with no root, which has every node in the order of `n_id`, and the visible edges."""
        graph = self.view.graph
        counts = self.requests.node_counts
        whole = Subgraphs(
            nodes={
                name: Nodes(np.array([counts[name]]), nodes.store, np.arange(counts[name]))
                for name, nodes in graph.nodes.items()
            },
            edges={name: self.edges(name) for name in graph.edges},
            roots=dict.fromkeys(graph.nodes, NOTHING),
            root_counts=dict.fromkeys(graph.nodes, np.zeros(1, np.int64)),
        )
        whole.check_rows()
        period = self.requests.period
        if period is None:
            return whole
        usual_time = period.last if self.is_complete else period.last_training
        return add_ages(graph.ages, whole, np.array([usual_time if self.time is None else self.time]))
