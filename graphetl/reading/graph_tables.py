"""Read a schema's node and edge tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from graphetl.arrays.values import Texts
from graphetl.graph.ids import IdIndex
from graphetl.reading.conversion import Request
from graphetl.reading.created_nodes import Mention
from graphetl.reading.duplicates import get_time_columns, without_repeats
from graphetl.reading.node_columns import NodeColumn
from graphetl.reading.reader import TableReader
from graphetl.reading.references import reference_edges
from graphetl.reading.table_data import TableData
from graphetl.schema.tables import Reference, Table
from graphetl.sql.aggregates import Aggregate


class GraphTables:
    """The node and edge tables as they are read, before times are settled. One that could not be read is missing.

    A node type has an index if some column names its nodes. That also takes the ids that edges, and later the samples,
    create. `aggregates` are those of a forecast's label.
    """

    def __init__(self, reader: TableReader, aggregates: Mapping[str, Aggregate]) -> None:
        self._reader = reader
        self._schema = reader.schema
        self._aggregates = {self._schema.events.table_key: aggregates} if aggregates else {}
        self.nodes: dict[str, TableData] = {}
        self.edges: dict[str, TableData] = {}
        self.indexes: dict[str, IdIndex] = {}
        for node_type in self._schema.nodes:
            with reader.report.catching():
                self._read_nodes(node_type)
        for name in self._schema.listed_edges:
            with reader.report.catching():
                self._read_edges(name)
        for node_type in list(self.nodes):
            self._follow_references(node_type)

    def _read_nodes(self, node_type: str) -> None:
        spec = self._schema.nodes[node_type]
        table = TableData(0)
        if spec.path:
            key = ("nodes", node_type)
            texts = [*self._member_columns(node_type), *spec.references]
            aggregates = self._aggregates.get(key, {})
            table = self._reader.read(
                Request(key, spec, spec.read_features, texts=texts, within=spec.within, aggregates=aggregates)
            )
        if not spec.path or node_type in self._schema.named_types:
            index = self.indexes[node_type] = IdIndex(self._reader.resources.scratch)
            index.add(table.id_texts if spec.path else Texts.of([]))
            if index.count == table.count:  # so no id repeats
                self.nodes[node_type] = table
                return
        table = self.nodes[node_type] = self._distinct(table, spec)
        if node_type in self.indexes:  # which rows stay decides their numbers
            self.indexes[node_type] = IdIndex(self._reader.resources.scratch)
            self.indexes[node_type].add(table.id_texts)

    def _member_columns(self, node_type: str) -> list[str]:
        members = self._schema.samples.members
        return [members[node_type]] if isinstance(members, dict) and node_type in members else []

    def _follow_references(self, node_type: str) -> None:
        """They are looked up once all node tables are read, as a table may refer to itself or to a later one."""
        spec = self._schema.nodes[node_type]
        table = self.nodes[node_type]
        for column, target in spec.references.items():
            targets = self.node_column("target", Reference(type=target, column=column), spec.on_unknown_node)
            targets = replace(targets, counted_as=f"edges.{node_type}_{column}")  # the rows themselves stay
            self.edges[f"{node_type}_{column}"] = reference_edges(table, spec, targets, self._reader.resources)
        self.nodes[node_type] = replace(
            table, texts={name: table.texts[name] for name in self._member_columns(node_type)}
        )

    def _read_edges(self, name: str) -> None:
        spec = self._schema.edges[name]
        ends = [
            self.node_column("source", spec.source, spec.on_unknown_node),
            self.node_column("target", spec.target, spec.on_unknown_node),
        ]
        request = Request(
            ("edges", name),
            spec,
            spec.read_features,
            ends,
            within=spec.within,
            aggregates=self._aggregates.get(("edges", name), {}),
        )
        self.edges[name] = self._distinct(self._reader.read(request), spec)

    def _distinct(self, table: TableData, spec: Table) -> TableData:
        if not isinstance(spec.id, str):
            return table
        scratch = self._reader.resources.scratch
        time_columns = get_time_columns(self._schema, table, spec)
        return without_repeats(table, table.id_texts, spec.id, spec.on_duplicate, scratch, time_columns)

    def node_column(self, name: str, reference: Reference, on_unknown: str) -> NodeColumn:
        """How to read a column that refers to nodes. A node type with no table always creates them."""
        node_type = str(reference.type)
        spelling = self._schema.nodes[node_type].id_spelling
        common = (name, str(reference.column), node_type, spelling, self.indexes.get(node_type))
        if node_type not in self.nodes:
            return NodeColumn(*common)
        source = self.nodes[node_type].source
        if source is None:
            return NodeColumn(*common, on_unknown="create")
        noun = "node" if node_type == "default" else node_type
        article = "an" if noun[0] in "aeio" else "a"
        passing = " that passes its `where`" if self._schema.nodes[node_type].where else ""
        return NodeColumn(*common, on_unknown=on_unknown, described=f"{article} {noun} in {source.name}{passing}")

    def mentions(self, node_type: str) -> Iterator[Mention]:
        """The edge tables' columns that name nodes of this type."""
        for name, table in self.edges.items():
            spec = self._schema.edges[name]
            for end, reference in (("source", spec.source), ("target", spec.target)):
                if reference.type == node_type:
                    yield Mention(table, end, str(reference.column))
