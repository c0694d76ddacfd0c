"""Which edges are hidden from which samples. Sampling, propagation, fits and negatives all ask here.

The rules fail closed. What cannot be shown to be safe is hidden. `TemporalFilter` applies the cutoff itself.

- An untimed edge between a link sample's roots, or between a held-out pair, is hidden whatever its type.
- A timed edge that a held-out sample predicts is hidden from training samples.
- Requests see no held-out link unless they ask to, or the split is by time and the link is timed.
- Propagation serves all samples at once, so it sees no edge between the roots of any.

Drawn negatives of held-out splits hide nothing from other samples, as they depend on the held-out links.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Literal

import numpy as np

from graphetl.arrays.segments import NOTHING, among
from graphetl.arrays.types import I64, Mask
from graphetl.graph.pairs import PairKeys
from graphetl.reading.table_data import ALWAYS, NEVER, TableData
from graphetl.schema.model import Schema
from graphetl.tasks.births import births
from graphetl.tasks.hidden_links import Hidden, HiddenLinks, PairTimeline
from graphetl.tasks.pools import KnownLinks
from graphetl.tasks.sample_set import SampleSet


class Audience(Enum):
    """Who looks at the edges."""

    TRAINING = "training samples"
    HELD_OUT = "the samples of the other splits"
    REQUEST = "requests, which see no held-out link"
    SHOWN = "requests that ask for the held-out links"
    PROPAGATION = "the means that all samples share"


@dataclass(frozen=True, eq=False)
class EdgeRules:
    """What is visible of one edge type. An edge passes a cut-off once both it and its source exist."""

    edge_times: I64 | None  # by row, if there is a cut-off
    source_times: I64 | None  # by node, likewise
    hides_own_pair: bool  # whether a sample never sees the edges between its two roots
    hidden: dict[Audience, Hidden]  # the edges that a whole audience never sees
    referring_end: Literal["source", "target"] | None = None  # as in `Step`


def get_referring_end(schema: Schema, edge_type: str) -> Literal["source", "target"] | None:
    """Return the end of `edge_type` at which a root sees it at the root's own time, or None if no root does.

    A reference that could be the predicted link, or that leads to a forecast's event, stays behind the cutoff.
    """
    table, _, _, is_mirrored = schema.edge_types[edge_type]
    spec = schema.edges[table]
    if table in schema.listed_edges or not (schema.samples.time and spec.time):
        return None
    if spec.source.type not in schema.root_types or table in schema.joining_tables:
        return None
    if schema.samples.forecast and schema.events.table_key == ("nodes", spec.target.type):
        return None
    return "target" if is_mirrored else "source"


class Visibility:
    """The rules for a job's tables and samples."""

    def __init__(
        self, schema: Schema, nodes: Mapping[str, TableData], edges: Mapping[str, TableData], samples: SampleSet
    ) -> None:
        self._schema = schema
        self._nodes = nodes
        self._edges = edges
        self._samples = samples
        self._is_held_out = ~(samples.is_training | samples.is_negative)

    def rules_of(self, name: str) -> EdgeRules:
        """What is visible of this edge type."""
        edge_type = self._schema.edge_types[name]
        is_timed = self._samples.times is not None
        edge_times = self._edges[edge_type.table].times if is_timed else None
        source_times = self._nodes[edge_type.source].times if is_timed else None
        if edge_type.table not in self._schema.listed_edges and not edge_type.mirrored and edge_times is not None:
            source_times = None  # a reference has the time of its source already
        if edge_type.table not in set(self._schema.joining_tables) - self._schema.kept_tables:
            return EdgeRules(edge_times, source_times, False, {}, get_referring_end(self._schema, name))

        held_out = self._held_out_links.create_matcher(name, edge_times)
        matchers: dict[Audience, Hidden | None]
        if edge_times is None:
            matchers = dict.fromkeys([Audience.TRAINING, Audience.HELD_OUT, Audience.REQUEST], held_out)
            matchers[Audience.PROPAGATION] = self._all_links.create_matcher(name, None)
        else:  # the cutoff hides a sample's own link, and earlier ones between its roots stay
            matchers = {
                Audience.TRAINING: self._early_held_out_links.create_matcher(name, edge_times),
                Audience.REQUEST: None if self._samples.is_split_by_time else held_out,
            }
        hidden = {audience: matcher for audience, matcher in matchers.items() if matcher}
        return EdgeRules(edge_times, source_times, edge_times is None, hidden)

    @cached_property
    def _held_out_links(self) -> HiddenLinks:
        return HiddenLinks(self._schema, self._samples, self._is_held_out)

    @cached_property
    def _early_held_out_links(self) -> HiddenLinks:
        return HiddenLinks(self._schema, self._samples, self._is_held_out, before=self._samples.last_training_time)

    @cached_property
    def _all_links(self) -> HiddenLinks:
        return HiddenLinks(self._schema, self._samples, self._is_held_out | self._samples.is_training)

    def count_hidden_links(self) -> int:
        """Return the number of held-out samples whose links requests do not see."""
        is_hiding = any(Audience.REQUEST in self.rules_of(name).hidden for name in self._schema.predicted_tables)
        return int(self._is_held_out.sum()) if is_hiding else 0

    def is_dated(self, name: str) -> bool:
        """Whether it is known what a sample with a time may see of this edge type. A build checks those it follows."""
        table = self._schema.edges[self._schema.edge_types[name].table]
        return self._samples.times is None or bool(table.time or table.static)

    def mark_visible_rows(self, table: str, audience: Audience) -> Mask:
        """Return which rows of an edge table are not hidden from `audience`, whatever their time."""
        edges = self._edges[table]
        is_hidden = self.rules_of(table).hidden.get(audience)
        if is_hidden is None:
            return np.ones(edges.count, bool)
        return ~is_hidden(edges.nodes["source"], edges.nodes["target"], np.arange(edges.count))

    def find_late_training_links(self, table: str) -> I64:
        """Return the rows of a predicted edge table that training samples predict, but that follow the last of them.

        A sample table may ask before the link is made. The sample's link is then its pair's next edge, unless a split
        by time has begun the held-out period by then.
        """
        samples = self._samples
        edges = self._edges[table]
        if self._schema.samples.path is None or samples.times is None or edges.times is None or not len(samples):
            return NOTHING
        end = samples.first_held_out_time if samples.is_split_by_time else NEVER
        is_late = (edges.times > samples.last_training_time) & (edges.times < end)
        if not is_late.any():
            return NOTHING
        source_type = self._schema.edge_types[table].source
        pairs = PairKeys(*self._schema.root_types).of(edges.nodes["source"], edges.nodes["target"], source_type)
        training_pairs = np.sort(samples.compute_pair_keys()[samples.is_training & ~samples.is_negative])
        late_pairs = np.sort(pairs[is_late])
        rows = np.flatnonzero(among(pairs, late_pairs[among(late_pairs, training_pairs)]))  # usually few
        if not len(rows):
            return NOTHING

        times = edges.times[rows]
        timeline = PairTimeline(samples, np.flatnonzero(~samples.is_negative), self._is_held_out)
        sample_indices = timeline.find_latest_samples(pairs[rows], times)
        is_training = (sample_indices >= 0) & samples.is_training[sample_indices]
        link_times = np.full(len(samples), NEVER)
        np.minimum.at(link_times, sample_indices[is_training], times[is_training])
        return rows[is_training & is_late[rows] & (times == link_times[sample_indices])]

    def known_links(self, audience: Audience) -> KnownLinks:
        """The predicted edges that are not hidden from an audience. An undirected one is there both ways round."""
        first_type, _ = self._schema.root_types
        pieces = []
        for name in [self._schema.samples.edge] if self._schema.samples.edge else self._schema.predicted_tables:
            edge_type = self._schema.edge_types[name]
            edges = self._edges[edge_type.table]
            sources = edges.nodes["target" if edge_type.mirrored else "source"]
            targets = edges.nodes["source" if edge_type.mirrored else "target"]
            rows = np.arange(edges.count)
            times = np.full(edges.count, ALWAYS)
            dated = ((edges, rows), (self._nodes[edge_type.source], sources), (self._nodes[edge_type.target], targets))
            for table, own_rows in dated if self._samples.times is not None else ():
                if table.times is not None:
                    times = np.maximum(times, table.times[own_rows])
            rows = rows[self.mark_visible_rows(edge_type.table, audience)]
            if edge_type.source == first_type:
                pieces.append((sources[rows], targets[rows], times[rows]))
            if edge_type.source != first_type or self._schema.edges[edge_type.table].undirected:
                pieces.append((targets[rows], sources[rows], times[rows]))
        return KnownLinks(*map(np.concatenate, zip(*pieces, strict=True)))

    def births(self, node_type: str) -> I64:
        """As the function `births`, where a sample also makes its roots exist."""
        return births(self._schema, self._nodes, self._edges, node_type, self._samples.list_mentions(node_type))
