"""The sample table that a forecast stands for: a row for each root and time, with a label from the root's events."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from graphetl import limits
from graphetl.arrays.resources import Resources
from graphetl.arrays.segments import counts_of, expand, group_by, owners
from graphetl.arrays.types import I64, Array, Mask
from graphetl.arrays.values import Texts, Values, take
from graphetl.expressions.clock import Clock
from graphetl.graph.connecting import connect_undirected
from graphetl.reading.attributes import Attribute
from graphetl.reading.reader import TableReader
from graphetl.reading.table_data import NEVER, TableData
from graphetl.reading.table_sql import LABEL_KEY
from graphetl.records.seeds import AttributeValues
from graphetl.sampling.temporal import compute_window_starts
from graphetl.schema.forecast import TIME_COLUMN
from graphetl.schema.model import Schema
from graphetl.schema.spans import amount_of
from graphetl.schema.tables import Edges, Nodes, TimeFrom
from graphetl.sql.aggregates import Aggregation
from graphetl.sql.tree import Column, SqlError
from graphetl.sql.values import Type, Value, mask_of
from graphetl.tables.report import Report
from graphetl.tasks.births import births
from graphetl.tasks.events import Events, aggregate
from graphetl.tasks.grid import KEY, Grid
from graphetl.tasks.labels import LABEL
from graphetl.tasks.sample_table import ROOT
from graphetl.text import counted


def label_of(schema: Schema) -> Aggregation:
    """A forecast's label, parsed."""
    assert schema.samples.forecast
    try:
        return Aggregation(schema.samples.forecast.label)
    except SqlError as error:
        raise schema.error(LABEL_KEY, str(error), error.fix) from None


def forecast_table(
    reader: TableReader, nodes: Mapping[str, TableData], edges: Mapping[str, TableData], clock: Clock
) -> TableData:
    """The rows, in order of root and then of time. Those whose label is NULL are counted as dropped."""
    schema = reader.schema
    links = edges[schema.events.edge_table]
    events = _group_events(schema, links, nodes[schema.root_types[0]].count, reader.resources)
    section, name = schema.events.table_key
    all_times = (nodes if section == "nodes" else edges)[name].time  # also of the events with no root
    assert all_times is not None
    grid = Grid.of(schema, clock, all_times, reader.report)
    roots, places = _candidates(schema, grid, events, _first_places(schema, grid, nodes, edges))
    times = grid.times.take(places)

    label = label_of(schema)
    arguments = {name: own.take(events.order) for name, own in event_arguments(schema, nodes, edges).items()}
    results = aggregate(label, arguments, *events.runs(roots, times, times + grid.horizon))
    labels, is_null = label_values(schema, label, results)
    reader.report.drop("samples", "the label is NULL", int(is_null.sum()))
    kept = np.flatnonzero(~is_null)
    time_texts = grid.texts()
    _note_range(reader.report, time_texts, labels[kept])
    _note_early_heirs(schema, reader.report)
    return TableData(
        count=len(kept),
        ids=Texts.of_numbers(np.arange(len(kept))),
        nodes={ROOT: roots[kept].astype(np.int32)},
        features={LABEL: _as_declared(schema, labels[kept])},
        texts={TIME_COLUMN: take(time_texts, places[kept])},
        time=Attribute(times[kept], None, clock),
    )


def _group_events(schema: Schema, links: TableData, root_count: int, resources: Resources) -> Events:
    """An undirected edge is an event of both its ends, and a row that only mirrors another is not a second event."""
    assert links.times is not None
    roots = links.nodes[schema.events.end]
    if schema.edges[schema.events.edge_table].undirected:
        others = links.nodes["target" if schema.events.end == "source" else "source"]
        adjacency = connect_undirected(others, roots, links.times, root_count, *resources)
        assert adjacency.rows is not None
        return Events(adjacency.indptr, links.times.take(adjacency.rows), adjacency.rows)
    offsets, (times, rows) = group_by(roots, root_count, [links.times, np.arange(links.count)], *resources)
    return Events(offsets, times, rows)


def _note_range(report: Report, times: Texts, labels: Array) -> None:
    """A mistyped date or a wrong horizon shows in these figures."""
    if len(labels):
        grid = f"{counted(len(times), 'time')} from {times.item(0)} to {times.item(len(times) - 1)}"
        report.note(f"forecast: {grid}; labels from {labels.min():g} to {labels.max():g}, mean {labels.mean():.3g}")


def _note_early_heirs(schema: Schema, report: Report) -> None:
    """The schema may mean it, as for a booking that precedes its trip. But it is more likely a leak."""
    tables: list[tuple[str, Nodes | Edges]] = [*schema.nodes.items(), *schema.listed_edges.items()]
    for name, table in tables:
        is_early = isinstance(table.time, TimeFrom) and (amount_of(table.time.offset or 0) or 0) < 0
        while is_early and isinstance(table.time, TimeFrom):
            parent = table.references[table.time.column]
            if ("nodes", parent) == schema.events.table_key:
                report.note(
                    f"warning: `offset` dates {name} before its {parent}, so samples can see their label coming"
                )
            table = schema.nodes[parent]


def event_arguments(
    schema: Schema, nodes: Mapping[str, TableData], edges: Mapping[str, TableData]
) -> Mapping[str, AttributeValues]:
    """What the label's aggregates take from each edge between an event and its root."""
    section, name = schema.events.table_key
    links = edges[schema.events.edge_table]
    if section == "edges":
        return links.arguments
    rows = links.nodes["source"].astype(np.int64)
    return {aggregate: own.take(rows) for aggregate, own in nodes[name].arguments.items()}


def _first_places(schema: Schema, grid: Grid, nodes: Mapping[str, TableData], edges: Mapping[str, TableData]) -> I64:
    """For each root, the first place on the grid at which it exists.

    A root that only edges name, or that is an event itself, needs to be earlier, or its sample would give that away.
    """
    (root_type,) = schema.root_types
    table = nodes[root_type]
    born = births(schema, nodes, edges, root_type)
    may_be_new = np.arange(table.count) < table.count - table.created
    may_be_new &= schema.events.table_key != ("nodes", root_type)
    return np.where(may_be_new, grid.times.searchsorted(born, "left"), grid.times.searchsorted(born, "right"))


def _candidates(schema: Schema, grid: Grid, events: Events, first_places: I64) -> tuple[I64, I64]:
    """The root of each sample, and its place on the grid."""
    roots = np.arange(len(first_places))
    starts = first_places
    stops = np.full(len(roots), len(grid.times))
    if grid.active is not None:  # each event keeps its root active at a run of places
        roots = owners(counts_of(events.offsets))
        stops = compute_window_starts(grid.times, grid.active).searchsorted(events.times, "right")
        starts = np.maximum(grid.times.searchsorted(events.times, "right"), first_places.take(roots))
        follows = np.flatnonzero(roots[1:] == roots[:-1])
        starts[follows + 1] = np.maximum(starts[follows + 1], stops[follows])  # so that no two runs overlap
    counts = np.maximum(stops - starts, 0)
    if (total := int(counts.sum())) > limits.FORECAST_SAMPLES:
        message = f"would make {total:,} samples, and the limit is {limits.FORECAST_SAMPLES:,}"
        raise schema.error((*KEY, "times"), message, "raise `every`, start later, or keep only `active` roots")
    runs = np.flatnonzero(counts)
    return roots[runs].repeat(counts[runs]), expand(starts[runs], counts[runs])


def label_values(schema: Schema, label: Aggregation, results: Mapping[str, Value]) -> tuple[Array, Mask]:
    """From the aggregates' results: the labels as int64 or float64, and which of them are NULL."""
    try:
        value = label.outer.evaluate({Column("", name): result for name, result in results.items()})
    except SqlError as error:
        raise schema.error(LABEL_KEY, str(error), error.fix) from None
    if value.type not in (Type.NUMBER, Type.BOOL):
        raise schema.error(LABEL_KEY, f"is {value.type}, and must be a number, or true or false", "number the classes")
    for complaint in value.failures:
        raise schema.error(LABEL_KEY, f"has a value that {complaint.text}", complaint.fix)
    is_whole = value.type == Type.BOOL or pa.types.is_integer(value.data.type)
    labels = np.asarray(value.data.cast(pa.int64() if is_whole else pa.float64(), safe=False).fill_null(0))
    if not np.isfinite(labels).all():
        raise schema.error(
            LABEL_KEY, "is infinite or no number for some samples", "make those NULL, as NULLIF(..., 0) does"
        )
    return labels, mask_of(value.data.is_null())


def _as_declared(schema: Schema, labels: Array) -> Values:
    """The labels as reading them from a column would give them."""
    declared = schema.samples.columns.get(LABEL)
    if declared is None:
        return labels[:, None]
    try:
        converted = pa.array(labels).cast(declared.read_dtype)
    except pa.ArrowInvalid:
        message = f"some labels are no numbers that {declared.read_dtype} can hold"
        raise schema.error(("samples", "columns", LABEL), message, "use `dtype: float64`, or ROUND them") from None
    return Texts.from_arrow(converted) if declared.read_dtype == "string" else np.asarray(converted)[:, None]


def reaches_later_split(times: I64, horizon: int, split_starts: I64) -> Mask:
    """Which samples have a horizon that ends after the next split has started. `split_starts` must rise."""
    next_starts = np.append(split_starts, NEVER).take(split_starts.searchsorted(times, "right"))
    return times + horizon > next_starts
