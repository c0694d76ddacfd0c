"""What requests to a live dataset need, from its tables."""

from typing import TypeVar

import numpy as np

from graphetl.arrays.memory import Scratch
from graphetl.arrays.segments import NOTHING
from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts
from graphetl.expressions.clock import Clock, Numbers
from graphetl.expressions.units import NANOSECONDS
from graphetl.graph.ids import SortedIds
from graphetl.live.moments import RequestClock
from graphetl.live.serving import AttributeType, LiveRequests, Period, RootNodes
from graphetl.preparing.inputs import Inputs
from graphetl.reading.attributes import Attribute
from graphetl.reading.table_data import ALWAYS, NEVER
from graphetl.schema.model import Schema
from graphetl.tasks.visibility import Visibility

Item = TypeVar("Item")


def live_requests(inputs: Inputs, attribute_names: set[str], scratch: Scratch) -> LiveRequests:
    """`attribute_names` are those that the hops' filters read of a sample."""
    schema = inputs.schema
    spec = schema.samples
    samples = inputs.samples
    is_timed = samples.times is not None
    visibility = Visibility(schema, inputs.nodes, inputs.edges, samples)
    layout = _get_time_format(schema)

    def root_nodes(node_type: str) -> RootNodes:
        return RootNodes(
            lookup=SortedIds.of(inputs.nodes[node_type].id_texts, scratch),
            unifies_ids=schema.nodes[node_type].id_spelling == "unified",
            births=visibility.births(node_type) if is_timed else None,
        )

    members = spec.members if isinstance(spec.members, dict) else {}
    node_times = {name: table.times for name, table in inputs.nodes.items() if is_timed and table.times is not None}
    return LiveRequests(
        roots={node_type: root_nodes(node_type) for node_type in schema.root_types},
        node_counts={name: table.count for name, table in inputs.nodes.items()},
        node_times=node_times,
        graph_ids={node_type: inputs.nodes[node_type].texts[column] for node_type, column in members.items()},
        id_column=samples.id_column,
        is_keyed_by_id=isinstance(spec.id, str),
        root_columns=schema.root_columns,
        time_column=spec.time,
        attributes={name: _attribute_type(samples.attributes[name], layout) for name in sorted(attribute_names)},
        clock=_request_clock(inputs.timing.sample_clock, layout) if is_timed else None,
        step_decimals=inputs.timing.clock.step_decimals,
        period=_period(inputs),
        predicted_types=[name for name, edges in schema.edge_types.items() if edges.table in schema.predicted_tables],
        late_training_links=_find_late_training_links(schema, visibility),
        hidden_link_count=visibility.count_hidden_links(),
        root_sample_times=_get_root_sample_times(inputs),
    )


def _find_late_training_links(schema: Schema, visibility: Visibility) -> dict[str, I64]:
    rows_by_table = {table: visibility.find_late_training_links(table) for table in schema.predicted_tables}
    edge_types = schema.edge_types.items()
    return {name: rows for name, edges in edge_types if len(rows := rows_by_table.get(edges.table, NOTHING))}


def _get_root_sample_times(inputs: Inputs) -> I64 | None:
    """Return the sample time of each node of the root type, or None if it does not come from the root's row."""
    spec = inputs.schema.samples
    samples = inputs.samples
    if samples.times is None or spec.level != "node" or spec.forecast:
        return None
    root_type, roots = samples.roots[0]
    nodes = inputs.nodes[root_type]
    has_own_times = (
        spec.path is None and spec.time == inputs.schema.nodes[root_type].time and spec.time not in spec.computed
    )
    if nodes.times is not None and (
        has_own_times or (len(samples) and (nodes.times[roots.keys] == samples.times).all())
    ):
        return nodes.times  # also for the rows that are no samples
    if spec.path is not None:
        return None
    times = np.full(nodes.count, NEVER)
    times[roots.keys] = samples.times
    return times


def _get_time_format(schema: Schema) -> str | None:
    """Return the `time_format` of the sample table. A forecast has none, and takes that of the graph's tables."""
    if not schema.samples.forecast:
        return schema.sample_spelling.time_format
    return _get_unanimous({table.time_format for table in (*schema.nodes.values(), *schema.edges.values())} - {None})


def _period(inputs: Inputs) -> Period | None:
    samples = inputs.samples
    if samples.times is None:
        return None
    is_late = samples.is_training & (samples.times > samples.first_held_out_time)
    late_training_keys = np.sort(samples.keys[is_late & (inputs.schema.samples.level == "link")])
    return Period(samples.last_training_time, int(samples.times.max(initial=ALWAYS)), late_training_keys)


def _attribute_type(attribute: Attribute, layout: str | None) -> AttributeType:
    dtype = "string" if isinstance(attribute.values, Texts) else attribute.values.dtype.name
    return AttributeType(dtype, _request_clock(attribute.clock, layout) if attribute.clock else None)


def _request_clock(clock: Clock, layout: str | None) -> RequestClock:
    """`layout` is the table's `time_format`."""
    if clock.is_step:
        return RequestClock(clock.step_decimals, None, [])
    readings = clock.readings
    units = {reading: NANOSECONDS[reading.numbers] for reading in readings if reading.numbers in NANOSECONDS}
    return RequestClock(
        step_decimals=None,
        relative_unit=next((unit for reading, unit in units.items() if reading.is_relative), None),
        layouts=[layout] if layout else [],
        day_first=_get_unanimous({reading.day_first for reading in readings} - {None}),
        has_digit_dates=any(reading.numbers == Numbers.DIGITS for reading in readings),
        unix_unit=_get_unanimous(set(units.values())),
        is_unit_stated=len(set(units.values())) == 1 and any(reading.is_stated for reading in units),
    )


def _get_unanimous(values: set[Item]) -> Item | None:
    """Return the only value, or None if the columns disagree or have none."""
    return next(iter(values)) if len(values) == 1 else None
