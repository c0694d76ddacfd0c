"""The links and nodes that one split's negatives may depend on."""

from collections.abc import Iterator, Mapping

import numpy as np

from graphetl.arrays.hashing import hash_texts
from graphetl.arrays.segments import slices
from graphetl.arrays.types import I64, Array
from graphetl.graph.pairs import PairKeys
from graphetl.reading.table_data import ALWAYS, TableData
from graphetl.schema.model import Schema
from graphetl.tasks.births import births
from graphetl.tasks.hidden_links import HiddenLinks
from graphetl.tasks.sample_set import SampleSet


class LinkScope:
    """The graph without the links that `split` may not know.

    A test split knows all links. Any other knows its own and the training split's. If its negatives avoided more, the
    pairs that never appear as negatives would be the held-out links.
    """

    def __init__(
        self,
        schema: Schema,
        nodes: Mapping[str, TableData],
        edges: Mapping[str, TableData],
        positives: SampleSet,
        split: int,
    ) -> None:
        self._schema = schema
        self._nodes = nodes
        self._edges = edges
        self._positives = positives
        is_test = split != positives.train and positives.split_names[split].casefold().startswith("test")
        self._is_known = positives.is_training | (positives.splits == split) | is_test
        hidden_links = HiddenLinks(schema, positives, ~self._is_known)
        self._matchers = {
            name: hidden_links.create_matcher(name, self._get_times(name)) for name in schema.joining_tables
        }

    def _get_times(self, table: str) -> I64 | None:
        return None if self._positives.times is None else self._edges[table].times

    def _select_rows(self, table: str, rows: slice) -> Array | slice:
        """Return those of `rows` of an edge table that are known."""
        is_hidden = self._matchers.get(table)
        if is_hidden is None:
            return rows
        ends = self._edges[table].nodes
        indices = np.arange(rows.start, rows.stop)
        return indices[~is_hidden(ends["source"][rows], ends["target"][rows], indices)]

    def list_links(self) -> Iterator[tuple[I64, I64 | None]]:
        """Yield what a negative must not be: pairs, each with its time, or with None if they are links at all times."""
        positives = self._positives
        times = positives.times
        yield positives.compute_pair_keys()[self._is_known], None if times is None else times[self._is_known]
        keys = PairKeys(*self._schema.root_types)
        for name in self._schema.predicted_tables:
            ends = self._edges[name].nodes
            times = self._get_times(name)
            for chunk in slices(self._edges[name].count):
                rows = self._select_rows(name, chunk)
                pairs = keys.of(ends["source"][rows], ends["target"][rows], self._schema.edge_types[name].source)
                yield pairs, None if times is None else times[rows]

    def list_candidates(self) -> tuple[I64, I64]:
        """Return the nodes of the second root's type, and for each positive how many of the first it may draw."""
        positives = self._positives
        node_type = positives.roots[1].type
        mentions = positives.list_mentions(node_type, self._is_known)
        creation_times = births(self._schema, self._nodes, self._edges, node_type, mentions, self._select_rows)
        order = np.argsort(hash_texts(self._nodes[node_type].id_texts))  # other rows may change a node's number
        order = order[np.argsort(creation_times[order], kind="stable")]
        times = np.full(len(positives), ALWAYS) if positives.times is None else positives.times
        return order, np.searchsorted(creation_times[order], times, "right")
