"""A job's tables, read again, with the indexes and hashes that samples are compared with."""

from collections.abc import Iterator

import numpy as np

from graphetl.arrays.hashing import row_hashes
from graphetl.arrays.machine import cores
from graphetl.arrays.memory import Scratch
from graphetl.arrays.resources import Resources
from graphetl.arrays.types import I64, U64, Array, Mask
from graphetl.arrays.values import Texts, Values
from graphetl.errors import DatasetError
from graphetl.expressions.times import DAY
from graphetl.graph.ids import IdIndex
from graphetl.graph.pairs import pair_keys
from graphetl.loading.dataset import Dataset
from graphetl.preparing.conditions import Condition, scopes_read_by
from graphetl.preparing.inputs import read_inputs
from graphetl.preparing.transforms import Transformer
from graphetl.reading.table_data import ALWAYS, TableData
from graphetl.records.layout import DatasetSchema
from graphetl.schema.features import Feature
from graphetl.schema.model import Key, Schema
from graphetl.sql.expression import Expression
from graphetl.sql.tree import SqlError
from graphetl.tables.report import Report
from graphetl.verification.label_cells import LabelCells
from graphetl.verification.truth import End, KeyIndex, TrueEdges, held_out_events

Filters = dict[str | None, Condition]  # by the type of the previous edge; under None if `where` does not read it


class SourceTables:
    """What the tables say that a dataset should hold. Features are transformed with the dataset's own fits."""

    def __init__(self, schema: Schema, dataset: Dataset, report: Report) -> None:
        self.schema = schema
        self._layout = dataset.schema
        self._scratch = Scratch()
        self.inputs = read_inputs(schema, report, Resources(self._scratch, cores()), checks_leaks=False)
        self.samples = self.inputs.samples
        self._transform = Transformer(schema, dataset.manifest.transforms, report, self._scratch)
        self._require_comparable(dataset)

        self.node_indexes = {node_type: self.index(table.id_texts) for node_type, table in self.inputs.nodes.items()}
        self.node_content = {
            node_type: self._content(("nodes", node_type), table, schema.nodes[node_type].features, with_ids=False)
            for node_type, table in self.inputs.nodes.items()
        }
        self.edges = {edge_type: self._true_edges(edge_type) for edge_type in schema.edge_types}
        self.held_out_events = dict(self._held_out_events())
        self.held_out_pairs = self._held_out_pairs()
        self.filters = dict(self._filters())
        self.label_cells = LabelCells(self.inputs)

    def index(self, ids: Texts) -> IdIndex:
        """An index that finds the row of each of these ids."""
        index = IdIndex(self._scratch)
        index.add(ids)
        return index

    def sample_column(self, name: str) -> Values:
        """The final values of a sample column."""
        feature = self.schema.samples.columns.get(name)
        return self._transform(("samples", "columns", name), feature, self.samples.columns[name], None)

    def ages(self, key: Key, feature: Feature, row_times: I64, sample_times: I64) -> Array:
        """The final values of an age, for rows of these times in samples of those."""
        clock = self.inputs.timing.clock
        ticks = (sample_times - row_times).astype(np.uint64)
        lengths = np.where(row_times <= sample_times, ticks, 0) / (10**clock.step_decimals if clock.is_step else DAY)
        lengths[row_times == ALWAYS] = feature.empty_value
        return np.asarray(self._transform(key, feature, lengths[:, None], None), feature.value_dtype)

    def shows_root_references(self, table: str) -> bool:
        """Return whether `table` holds references that a root sees at its own time, as they cannot be its label."""
        schema = self.schema
        target_key = ("nodes", schema.edge_types[table].target)
        leads_to_events = schema.samples.forecast is not None and schema.events.table_key == target_key
        return not (table in schema.listed_edges or table in schema.joining_tables or leads_to_events)

    def find_reference_targets(self, table: str, rows: I64) -> I64:
        """Return the node that each of `rows` refers to in the references `table`, or -1."""
        ends = self.inputs.edges[table].nodes
        if not len(ends["source"]):
            return np.full(len(rows), -1)
        indices = np.searchsorted(ends["source"], rows.astype(np.int32)).clip(max=len(ends["source"]) - 1)
        return np.where(ends["source"][indices] == rows, ends["target"][indices], -1).astype(np.int64)

    def _require_comparable(self, dataset: Dataset) -> None:
        layout = self._layout
        if not (_has_same_types(self.schema, layout) and self._has_same_samples()):
            raise DatasetError(f"{dataset.location} has other types, features or columns than this schema")
        if not all(shape.ids or (layout.storage == "shared" and shape.has_store) for shape in layout.nodes.values()):
            raise DatasetError(f"{dataset.location} keeps no node ids, so its samples cannot be found in the tables")

    def _has_same_samples(self) -> bool:
        graph_count = 1 if self.schema.samples.merge else 2
        return (
            self._layout.level == self.schema.samples.level
            and len(self._layout.graph_columns) == graph_count
            and set(self._layout.columns) == set(self.samples.columns)
        )

    def _content(self, key: Key, table: TableData, features: dict[str, Feature], with_ids: bool) -> U64:
        """A hash of each row's final features, in the order of their names. Propagated ones are left out."""
        columns = [
            self._transform((*key, "features", name), features[name], table.features[name], None)
            for name in sorted(features)
            if not features[name].propagate and features[name].type != "age"
        ]
        if with_ids and table.ids is not None:
            columns.append(table.id_texts)
        return row_hashes(columns, table.count)

    def _true_edges(self, edge_type: str) -> TrueEdges:
        table_name = self.schema.edge_types[edge_type].table
        declared = self.schema.edges[table_name]
        table = self.inputs.edges[table_name]
        sources, targets = table.nodes["source"], table.nodes["target"]
        if self.schema.edge_types[edge_type].mirrored:
            sources, targets = targets, sources
        content = self._content(("edges", table_name), table, declared.features, self._layout.edges[edge_type].ids)
        return TrueEdges(sources, targets, content, table.times, declared.undirected)

    def _held_out_events(self) -> Iterator[tuple[str, Mask]]:
        """For each timed table that joins link samples' roots, the rows that training samples must not hold."""
        schema = self.schema
        if not schema.samples.time:
            return
        for name in schema.joining_tables:
            table = self.inputs.edges[name]
            if table.times is None or name in schema.kept_tables:
                continue
            sources = End(schema.edge_types[name].source, table.nodes["source"])
            targets = End(schema.edge_types[name].target, table.nodes["target"])
            counts_later = schema.samples.path is not None and name in schema.predicted_tables
            yield name, held_out_events(self.samples, [sources, targets], table.times, counts_later)

    def _held_out_pairs(self) -> list[KeyIndex]:
        """The keys of the held-out links: from their first root to their second, then the other way round."""
        if self.schema.samples.level != "link":
            return []
        is_held_out = ~(self.samples.is_training | self.samples.is_negative)
        first, second = (roots.nodes.keys[is_held_out] for roots in self.samples.roots)
        return [KeyIndex(pair_keys(first, second)), KeyIndex(pair_keys(second, first))]

    def _filters(self) -> Iterator[tuple[tuple[int, str], Filters]]:
        """The `where` of each hop that has one, by the hop's number and the edge type."""
        schema = self.schema
        followed = list(schema.followed(schema.sampling.hops, schema.root_types))
        for number, hop in enumerate(schema.sampling.hops):
            if not hop.where:
                continue
            previous_types = list(followed[number - 1]) if number else None
            try:
                for edge_type in followed[number]:
                    yield (number, edge_type), self._filters_of(edge_type, str(hop.where), previous_types)
            except SqlError as error:
                raise schema.error(("sampling", "hops", number, "where"), str(error), error.fix) from None

    def _filters_of(self, edge_type: str, where: str, previous_types: list[str] | None) -> Filters:
        edge_types = self.schema.edge_types
        followed = edge_types[edge_type]
        scopes = {
            "edge": (edge_type, self.inputs.edge_attributes(followed.table)),
            "neighbor": (followed.source, self.inputs.node_attributes(followed.source)),
            "sample": ("the sample table", self.samples.attributes),
        }
        expression = Expression(where)
        if previous_types is None or "previous" not in scopes_read_by(expression):
            return {None: Condition(expression, scopes)}

        filters: Filters = {}
        for previous_type in previous_types:
            previous = edge_types[previous_type]
            if previous.source == followed.target:
                previous_scope = (previous_type, self.inputs.edge_attributes(previous.table))
                filters[previous_type] = Condition(expression, scopes | {"previous": previous_scope})
        return filters


def _has_same_types(schema: Schema, layout: DatasetSchema) -> bool:
    """Whether both have the same node and edge types, with the same ends and the same names of features."""
    declared_nodes = {name: set(table.features) for name, table in schema.nodes.items()}
    stored_nodes = {name: set(shape.features) for name, shape in layout.nodes.items()}
    declared_edges = {
        name: (edge_type.source, edge_type.target, set(schema.edges[edge_type.table].features))
        for name, edge_type in schema.edge_types.items()
    }
    stored_edges = {name: (shape.source, shape.target, set(shape.features)) for name, shape in layout.edges.items()}
    return declared_nodes == stored_nodes and declared_edges == stored_edges
