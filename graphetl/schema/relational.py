"""What relational tables resolve into, and their rules. A `Mistake` raised here has a path from the top of the file."""

from graphlib import CycleError

from graphetl.schema.base import Mistake, require_known
from graphetl.schema.model import Schema
from graphetl.schema.tables import Edges, Nodes, Reference, ReferenceEdges, RowNumber, TimeFrom
from graphetl.text import listed, quoted


def with_references(schema: Schema) -> Schema:
    """The schema with an edge type and its reverse for each reference."""
    edges = dict(schema.edges)
    taken_names = {*edges, *(table.reverse for table in edges.values())}
    for node_type, nodes in schema.nodes.items():
        for column, target in nodes.references.items():
            key = ("nodes", node_type, "references", column)
            require_known(target, list(schema.nodes), "node type", key)
            name = f"{node_type}_{column}"
            for made in (name, f"rev_{name}"):
                if made in taken_names:
                    raise Mistake(f"would make the edge type {quoted(made)}, and there is one already", *key)
                taken_names.add(made)
            edges[name] = _edges_of(schema, node_type, column, reverse=f"rev_{name}")
    return schema.model_copy(update={"edges": edges})


def _edges_of(schema: Schema, node_type: str, column: str, reverse: str) -> Edges:
    """Rows with no time exist from the start, unless they refer to rows that do not."""
    nodes = schema.nodes[node_type]
    refers_to_timed = any(name in schema.nodes and schema.nodes[name].time for name in nodes.references.values())
    file_keys = ("path", "csv", "file_column", "attach", "computed")
    table_keys = (*file_keys, "time", "time_format", "time_unit", "on_unknown_node")
    return ReferenceEdges.model_construct(
        **{key: getattr(nodes, key) for key in table_keys},
        source=Reference(type=node_type, column=nodes.id if isinstance(nodes.id, str) else "node_id"),
        target=Reference(type=nodes.references[column], column=column),
        reverse=reverse,
        static=not nodes.time and (nodes.static or not refers_to_timed),
    )


def with_row_numbers(schema: Schema) -> Schema:
    """The schema with row numbers as the ids of the node tables that have none. No column may name such a row."""
    named = schema.named_types
    nodes = dict(schema.nodes)
    for node_type, table in schema.nodes.items():
        if table.path and table.id is None:
            if node_type in named:
                message = "a node table needs `id`: a column, or {row_number_from: 0}; other tables name its rows"
                raise Mistake(message, "nodes", node_type)
            nodes[node_type] = table.model_copy(update={"id": RowNumber(row_number_from=0)})
    return schema.model_copy(update={"nodes": nodes})


def check_inherited_times(schema: Schema) -> None:
    """Each inherited time leads, in the end, to a column."""
    tables: list[tuple[str, str, Nodes | Edges]] = [("nodes", *item) for item in schema.nodes.items()]
    tables += [("edges", *item) for item in schema.listed_edges.items()]
    for section, name, table in tables:
        if isinstance(table.time, TimeFrom):
            key = (section, name, "time", "from")
            require_known(table.time.column, list(table.references), "column that refers to a node", key)
            parent = table.references[table.time.column]
            if not schema.nodes[parent].time:
                raise Mistake(f"{table.time.column} refers to {parent}, which has no `time`", *key)
    try:
        schema.in_order_of_times()
    except CycleError as error:
        circle = error.args[1][::-1]
        message = f"the times form a circle, {' from '.join(circle)}: give one of them a column as its `time`"
        raise Mistake(message, "nodes", circle[0], "time") from None


def check_ages(schema: Schema) -> None:
    """An age runs from a row's time to a sample's."""
    for section, tables in (("nodes", schema.nodes), ("edges", schema.edges)):
        for name, table in tables.items():
            for feature in table.ages:
                key = (section, name, "features", feature, "type")
                if not table.time:
                    raise Mistake(f"an age needs the `time` of {name}", *key)
                if not schema.samples.time:
                    raise Mistake("an age needs `samples.time`, or a forecast", *key)


def check_forecast(schema: Schema) -> None:
    """The events have times, and one column of theirs names the root."""
    forecast = schema.samples.forecast
    if forecast is None:
        return
    key = ("samples", "forecast")
    require_known(forecast.events, [*schema.nodes, *schema.edge_types], "node or edge type", (*key, "events"))
    if forecast.events in schema.nodes and forecast.events in schema.edge_types:
        raise Mistake("is both a node type and an edge type: rename one of them", *key, "events")
    (root_type,) = schema.root_types
    columns = [events.column for events in schema.possible_events()]
    if not columns:
        raise Mistake(f"no column of {forecast.events} refers to the root type, {root_type}", *key, "events")
    is_undirected = all(schema.edges[events.edge_table].undirected for events in schema.possible_events())
    if forecast.via is None and len(columns) > 1 and not is_undirected:
        raise Mistake(f"{listed(columns)} all refer to {root_type}: name one with `via`", *key, "events")
    if forecast.via is not None:
        require_known(forecast.via, columns, f"column that refers to {root_type}", (*key, "via"))
    if not schema.edges[schema.events.edge_table].time:
        raise Mistake(f"{forecast.events} needs `time`", *key, "events")
