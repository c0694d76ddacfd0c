"""The schemas that would leak whatever their tables hold."""

from collections.abc import Iterator

from graphetl.errors import SchemaError
from graphetl.schema.model import Schema

_EDGE_TIME_FIX = (
    "give it `time: <column>`; if each edge is as old as one of its ends, `time: {from: <that end's column>}`; "
    "or, if its edges exist from the start and tell nothing of the future, `static: true`"
)
_REFERENCE_TIME_FIX = (
    "it refers to rows that have times: add `time: {from: <column>}`, or, if it exists from the start, `static: true`"
)


def check_schema_leaks(schema: Schema) -> None:
    """Raise a `SchemaError` for each untimed edge type and each propagation that would leak."""
    errors = [*_find_untimed_edges(schema), *_find_leaking_propagations(schema)]
    if errors:
        raise SchemaError([finding for error in errors for finding in error.findings])


def _find_untimed_edges(schema: Schema) -> Iterator[SchemaError]:
    """The times of an edge's ends do not date it: two old users may meet at any time."""
    reached_tables = schema.reached_tables
    for name, table in schema.edges.items() if schema.samples.time else ():
        if table.time or table.static or ("edges", name) not in reached_tables:
            continue
        message = (
            f"the samples have times, but the edge type {name} has none, "
            "so a sample would also see the edges of its future"
        )
        if name in schema.listed_edges:
            yield schema.error(("edges", name), message, _EDGE_TIME_FIX)
        else:
            yield schema.error(("nodes", str(table.source.type)), message, _REFERENCE_TIME_FIX)


def _find_leaking_propagations(schema: Schema) -> Iterator[SchemaError]:
    hidden = set(schema.predicted_tables) - schema.kept_tables
    for node_type, nodes in schema.nodes.items():
        for feature_name, feature in nodes.features.items():
            if not feature.propagate:
                continue
            key = ("nodes", node_type, "features", feature_name, "propagate")
            if schema.samples.time:
                yield schema.error(key, "cannot be combined with `samples.time`: the means would read the future")
            followed = [
                name for hop in feature.propagate.hops for name in hop.named_types or schema.loops_of(node_type)
            ]
            if name := next((name for name in followed if schema.edge_types[name].table in hidden), None):
                message = f"follows {name}, the links to predict, so a link's ends would hold each other's features"
                fix = f"follow other types with each hop's `edges`, or accept the leak: `keep_target_edges: [{name}]`"
                yield schema.error(key, message, fix)
