"""Whether a given row of a node or edge table could be in a given sample, whatever the hops draw."""

from collections.abc import Mapping, Sequence

import numpy as np

from graphetl.arrays.segments import NOTHING
from graphetl.arrays.types import I64, Array, Mask
from graphetl.graph.pairs import PairKeys, pair_keys
from graphetl.reading.table_data import TableData
from graphetl.records.seeds import Roots
from graphetl.sampling.temporal import TemporalFilter
from graphetl.schema.model import Schema
from graphetl.tasks.visibility import get_referring_end


class RowVisibility:
    """For samples with these `roots` and `times`. Each method takes some rows, and the sample to test each for."""

    def __init__(
        self,
        schema: Schema,
        nodes: Mapping[str, TableData],
        edges: Mapping[str, TableData],
        roots: Sequence[Roots],
        times: I64 | None,
    ) -> None:
        self._schema = schema
        self._nodes = nodes
        self._edges = edges
        self._roots = roots
        node_times = {name: table.times for name, table in nodes.items() if table.times is not None}
        self._filter = None if times is None else TemporalFilter(times).with_roots(roots, node_times)

    def is_node_visible(self, node_type: str, rows: Array, sample_indices: I64) -> Mask:
        """Test which nodes pass the cutoff, are roots, or are referenced by a root at the cutoff."""
        times = self._nodes[node_type].times
        if self._filter is None or times is None:
            return np.ones(len(rows), bool)
        is_exempt = self._filter.is_simultaneous_root(node_type, rows, sample_indices)
        for table in self._edges:
            if self._schema.edge_types[table].target == node_type and get_referring_end(self._schema, table):
                is_exempt |= np.isin(pair_keys(sample_indices, rows), self._list_referenced_nodes(table))
        return self._filter.is_past(times[rows], sample_indices, is_exempt)

    def _list_referenced_nodes(self, table: str) -> I64:
        """Return pair_keys(sample, node) for the nodes that simultaneous roots refer to in the references `table`."""
        assert self._filter
        source_type = self._schema.edge_types[table].source
        ends = self._edges[table].nodes
        targets = np.full(self._nodes[source_type].count, -1)
        targets[ends["source"]] = ends["target"]
        sample_indices, roots = np.divmod(self._filter.simultaneous_roots.get(source_type, NOTHING), 1 << 32)
        return pair_keys(sample_indices, targets[roots])[targets[roots] >= 0]

    def is_edge_visible(self, table: str, rows: I64, sample_indices: I64) -> Mask:
        """Test which edges are hidden neither by time nor as their sample's target link."""
        schema = self._schema
        source_type, target_type = schema.edge_types[table].ends
        edges = self._edges[table]
        sources = edges.nodes["source"][rows]
        targets = edges.nodes["target"][rows]
        is_visible = self.is_node_visible(source_type, sources, sample_indices)
        is_visible &= self.is_node_visible(target_type, targets, sample_indices)
        if self._filter and edges.times is not None:
            is_root_reference: Mask | bool = False
            if get_referring_end(schema, table):
                is_root_reference = self._filter.is_simultaneous_root(source_type, sources, sample_indices)
            is_visible &= self._filter.is_past(edges.times[rows], sample_indices, is_root_reference)
        elif table in set(schema.joining_tables) - schema.kept_tables:
            keys = PairKeys(*schema.root_types)
            target_links = keys.of(*(roots.nodes.keys[sample_indices] for roots in self._roots))
            is_visible &= keys.of(sources, targets, source_type) != target_links
        return is_visible
