"""Read and check all of a schema's tables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from graphetl.arrays.resources import Resources
from graphetl.expressions.clock import BadTime
from graphetl.reading.attributes import Attribute
from graphetl.reading.created_nodes import Mention, flag_created_twins, with_created_nodes
from graphetl.reading.graph_tables import GraphTables
from graphetl.reading.reader import TableReader
from graphetl.reading.references import Inheritance
from graphetl.reading.table_data import TableData
from graphetl.reading.timing import SAMPLES, Timing, settle_times
from graphetl.schema.model import Schema
from graphetl.schema.tables import Table
from graphetl.sql.aggregates import Aggregate
from graphetl.tables.report import Report
from graphetl.tasks.forecast import forecast_table, label_of
from graphetl.tasks.label_leaks import check_label_leaks
from graphetl.tasks.negatives import add_negatives
from graphetl.tasks.sample_set import SampleSet
from graphetl.tasks.sample_table import ROOT_NAMES, read_sample_table
from graphetl.tasks.samples import make_samples
from graphetl.tasks.schema_leaks import check_schema_leaks
from graphetl.text import listed

ReadSamples = Callable[[TableReader, GraphTables], TableData]


@dataclass(frozen=True)
class Inputs:
    """Everything in a schema's tables, once they have proved sound."""

    schema: Schema
    nodes: Mapping[str, TableData]
    edges: Mapping[str, TableData]  # by table, so a `reverse` type has no entry
    samples: SampleSet
    timing: Timing
    window: int | None  # in ticks
    sample_rows: TableData  # where the sample table's rows are in their files; it has no columns

    def node_attributes(self, node_type: str) -> dict[str, Attribute]:
        """What hops may read of a node type."""
        return self.nodes[node_type].hop_attributes(self.schema.nodes[node_type].time_column)

    def edge_attributes(self, table: str) -> dict[str, Attribute]:
        """What hops may read of an edge table."""
        return self.edges[table].hop_attributes(self.schema.edges[table].time_column)


class Tables(NamedTuple):
    """A schema's tables once they have proved sound, before the sample table's rows have become samples."""

    nodes: dict[str, TableData]
    edges: dict[str, TableData]
    samples: TableData
    timing: Timing
    window: int | None


def read_inputs(
    schema: Schema, report: Report, resources: Resources, most_bytes: int | None = None, *, checks_leaks: bool = True
) -> Inputs:
    """Raises one `DataError` with the problems of all tables. Dropped rows and notes go to `report`."""
    reader = TableReader(schema, report, resources, most_bytes, checks_leaks)
    aggregates = label_of(schema).aggregates if schema.samples.forecast else {}
    nodes, edges, table, timing, window = read_tables(reader, read_sample_table, aggregates)
    if schema.samples.forecast:
        table = forecast_table(reader, nodes, edges, timing.clock)
    _note_unreached(schema, report)
    samples, rows = make_samples(reader, table, nodes, timing.clock)
    if checks_leaks:
        check_label_leaks(schema, nodes, edges, samples, rows)
    if schema.samples.negatives:
        samples = add_negatives(schema, samples, rows, nodes, edges, report, resources.scratch)
    return Inputs(schema, nodes, edges, samples, timing, window, TableData(rows.count, rows.source, rows.records))


def _note_unreached(schema: Schema, report: Report) -> None:
    tables = [("nodes", name) for name, nodes in schema.nodes.items() if nodes.path]
    tables += [("edges", name) for name in schema.listed_edges]
    reached_tables = schema.reached_tables
    unreached = [".".join(table) for table in tables if table not in reached_tables]
    if unreached and schema.sampling.hops:
        report.note(f"the hops cannot reach {listed(unreached)}, so no sample holds any of that")


def read_tables(reader: TableReader, read_samples: ReadSamples, aggregates: Mapping[str, Aggregate]) -> Tables:
    """Raises one `DataError` with the problems of all tables. `aggregates` are those of a forecast's label."""
    schema = reader.schema
    if reader.checks_leaks:
        check_schema_leaks(schema)
    tables, timing = _read_all(GraphTables(reader, aggregates), reader, read_samples)
    reader.report.raise_problems()
    nodes = {name: tables["nodes", name] for name in schema.nodes}
    edges = {name: tables["edges", name] for name in schema.edges}
    Inheritance(schema, timing.clock, reader.resources.scratch).apply(nodes, edges)
    reader.report.raise_problems()
    return Tables(nodes, edges, tables[SAMPLES], timing, _window(schema, timing))


def _read_all(
    graph: GraphTables, reader: TableReader, read_samples: ReadSamples
) -> tuple[dict[tuple[str, ...], TableData], Timing]:
    """The tables that could be read, by their keys in the schema, with settled times and created nodes."""
    schema = reader.schema
    samples = TableData(0)
    with reader.report.catching():
        samples = read_samples(reader, graph)

    unsettled: dict[tuple[str, ...], tuple[TableData, Table]] = {
        **{("nodes", name): (table, schema.nodes[name]) for name, table in graph.nodes.items()},
        **{("edges", name): (table, schema.edges[name]) for name, table in graph.edges.items()},
        SAMPLES: (samples, schema.samples),
    }
    tables, timing = settle_times(unsettled, reader.resources.scratch)
    for node_type, index in graph.indexes.items():
        listed = tables["nodes", node_type]
        if not schema.nodes[node_type].id_spelling:
            mentions = [*graph.mentions(node_type), *_root_mentions(schema, samples, node_type)]
            flag_created_twins(node_type, index, listed.count, mentions)
        with reader.report.catching():
            tables["nodes", node_type] = with_created_nodes(
                schema, node_type, listed, index.ids, reader.resources.scratch
            )
    return tables, timing


def _root_mentions(schema: Schema, samples: TableData, node_type: str) -> list[Mention]:
    references = schema.samples.references if schema.samples.path else []
    named = zip(ROOT_NAMES, references, strict=False)
    return [Mention(samples, name, str(root.column)) for name, root in named if root.type == node_type]


def _window(schema: Schema, timing: Timing) -> int | None:
    written = schema.sampling.window
    try:
        return None if written is None else timing.clock.span(written)
    except BadTime as error:
        raise schema.error(("sampling", "window"), str(error), error.fix) from None
