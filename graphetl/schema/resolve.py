"""The rules that span the sections of a schema, and the values that one section takes from another.

Nothing here changes its arguments. A `Mistake` raised here has a path from the top of the file.
"""

from graphetl.schema import relational
from graphetl.schema.base import Mistake, require_known
from graphetl.schema.forecast import TIME_COLUMN
from graphetl.schema.model import Key, Schema
from graphetl.schema.samples import Samples
from graphetl.schema.sampling import Hop, Propagation, Sampling
from graphetl.schema.tables import Edges, Reference
from graphetl.text import listed, quoted


def resolve(schema: Schema) -> Schema:
    """A copy of a validated schema, with what the file left unsaid filled in. It raises the first `Mistake` found.

    In the copy:
    - every column of node ids has its node type, every foreign key its edge types, and every node table its `id`;
    - a forecast's samples have a `time`;
    - the samples have `root`, `roots`, or `members` by node type;
    - link samples that are the rows of an edge table have that table's `time`, unless they name their own;
    - a graph with no edge types has no hops.
    """
    schema = schema.model_copy(update={"edges": _resolve_edges(schema)})
    schema = relational.with_references(schema)
    relational.check_inherited_times(schema)
    # The roots of a link may be the ends of an edge type, so the edges come first.
    schema = schema.model_copy(update={"samples": _resolve_samples(schema)})
    schema = schema.model_copy(update={"sampling": _resolve_sampling(schema)})
    schema = relational.with_row_numbers(schema)
    relational.check_forecast(schema)
    relational.check_ages(schema)
    _check_predicted_edge(schema)
    _check_hops(schema)
    _check_time(schema)
    _check_negatives(schema)
    _check_propagations(schema)
    return schema


def _resolve_edges(schema: Schema) -> dict[str, Edges]:
    resolved = {}
    taken_names = set(schema.edges)
    for name, edges in schema.edges.items():
        key = ("edges", name)
        source = _resolve_column(schema, edges.source, (*key, "source"))
        target = _resolve_column(schema, edges.target, (*key, "target"))
        if edges.reverse in taken_names:
            raise Mistake(f"there is already an edge type {quoted(edges.reverse)}", *key, "reverse")
        if edges.reverse:
            taken_names.add(edges.reverse)
        if edges.undirected and source.type != target.type:
            raise Mistake("joins two node types; use `reverse: <name>` instead", *key, "undirected")
        resolved[name] = edges.model_copy(update={"source": source, "target": target})
    return resolved


def _resolve_column(schema: Schema, reference: Reference, key: Key) -> Reference:
    """A reference that must name a column of its table, with its node type filled in."""
    node_type = _node_type_of(schema, reference, key)
    if reference.column is None:
        raise Mistake("needs `column`", *key)
    return reference.model_copy(update={"type": node_type})


def _node_type_of(schema: Schema, reference: Reference, key: Key) -> str:
    """The node type that a reference names, or else the only one."""
    node_types = list(schema.nodes)
    if reference.type is not None:
        require_known(reference.type, node_types, "node type", (*key, "type"))
        return reference.type
    if len(node_types) > 1:
        raise Mistake("with several node types, write {type: ..., column: ...}", *key)
    return node_types[0]


def _resolve_samples(schema: Schema) -> Samples:
    samples = schema.samples
    if samples.level == "link":
        return _resolve_link(schema)
    if samples.members is not None:
        return samples.model_copy(update={"members": _resolve_members(schema, samples.members)})
    return samples.model_copy(
        update={"root": _resolve_root(schema), "time": TIME_COLUMN if samples.forecast else samples.time}
    )


def _resolve_root(schema: Schema) -> Reference:
    key = ("samples", "root")
    root = schema.samples.root or Reference()
    if schema.samples.path is not None:
        return _resolve_column(schema, root, key)
    # The samples are the nodes of one type, so `root: user` may name that type rather than a column.
    if root.type is None and root.column in schema.nodes:
        return Reference(type=root.column)
    node_type = _node_type_of(schema, root, key)
    if root.column not in (None, schema.nodes[node_type].id) and not schema.samples.forecast:
        raise Mistake("names a column, so the samples need `path`", *key)
    return root.model_copy(update={"type": node_type})


def _resolve_members(schema: Schema, members: str | dict[str, str]) -> dict[str, str]:
    """By node type, the column that holds the graph's id. A single name stands for that column in every node table."""
    types_with_table = [node_type for node_type, nodes in schema.nodes.items() if nodes.path]
    columns = dict.fromkeys(types_with_table, members) if isinstance(members, str) else members
    for node_type in columns or [""]:  # naming no type is refused like naming an unknown one
        require_known(node_type, types_with_table, "node type with a table", ("samples", "members", node_type))
    return columns


def _resolve_link(schema: Schema) -> Samples:
    samples = schema.samples
    edge_types = list(schema.edge_types)
    if samples.edge is not None:
        # Without `path` the samples are the rows of an edge table, and a reverse type has none of its own.
        predictable = edge_types if samples.path else list(schema.edges)
        require_known(samples.edge, predictable, "edge type", ("samples", "edge"))
    if isinstance(samples.keep_target_edges, list):
        for name in samples.keep_target_edges:
            require_known(name, edge_types, "edge type", ("samples", "keep_target_edges"))
    if samples.roots is None:
        edges = schema.edges[str(samples.edge)]
        if edges.time and not (samples.time or edges.time_column):
            message = "inherits its time, which samples cannot: name a column as their `time`, or give them a `path`"
            raise Mistake(message, "samples", "edge")
        return samples.model_copy(update={"roots": [edges.source, edges.target], "time": samples.time or edges.time})
    roots = [_resolve_column(schema, root, ("samples", "roots", index)) for index, root in enumerate(samples.roots)]
    return samples.model_copy(update={"roots": roots})


def _resolve_sampling(schema: Schema) -> Sampling:
    sampling = schema.sampling
    if schema.edges or "hops" in sampling.model_fields_set:
        return sampling
    return sampling.model_copy(update={"hops": []})


def _check_predicted_edge(schema: Schema) -> None:
    """The predicted edge type joins the roots' node types, in either order."""
    if schema.samples.edge is None:
        return
    ends = schema.edge_types[schema.samples.edge].ends
    if sorted(ends) != sorted(schema.root_types):
        raise Mistake(f"joins {listed(ends)}, but the roots are {listed(schema.root_types)}", "samples", "edge")


def _check_hops(schema: Schema) -> None:
    """Every hop can follow some edge type from the node types that the hop before it reaches."""
    key = ("sampling", "hops")
    hops = schema.sampling.hops
    _check_edge_names(schema, hops, key)
    edge_types = schema.edge_types
    reached = set(schema.root_types)
    for index, followed in enumerate(schema.followed(hops, schema.root_types)):
        if not followed:
            message = (
                f"hop {index + 1} can match no edge: none of the edge types that it may follow has "
                f"{' or '.join(sorted(reached))} as its target. Sampling walks from a target to its sources; "
                "to walk the other way, add `reverse: <name>` to the edge type, or list fewer hops"
            )
            if possible := [name for name, edge_type in edge_types.items() if edge_type.target in reached]:
                start = " or ".join(sorted(reached))
                message = f"hop {index + 1} can match no edge: from {start}, it can follow only {listed(possible)}"
            raise Mistake(message, *key, index)
        reached = {edge_types[name].source for name in followed}


def _check_time(schema: Schema) -> None:
    """The keys that compare times have times to compare."""
    samples = schema.samples
    has_window = schema.sampling.window is not None
    if samples.time is None:
        if has_window:
            raise Mistake("needs `samples.time`", "sampling", "window")
        if samples.path is None and "on_unknown_node" in samples.model_fields_set:
            raise Mistake("`on_unknown_node` needs `path` or `time`", "samples", "on_unknown_node")
        for way in ("before", "chronological"):
            if getattr(samples.split, way, None):
                raise Mistake("needs `samples.time`", "samples", "split", way)
    graph_tables = (*schema.nodes.values(), *schema.edges.values())
    if has_window and not any(table.time for table in graph_tables):
        raise Mistake("needs an edge or node type with `time`", "sampling", "window")


def _check_negatives(schema: Schema) -> None:
    """A strategy that reads the predicted edges has some to read."""
    tables = [schema.edges[name] for name in schema.predicted_tables]
    for split, rule in schema.samples.negative_rules.items():
        key = ("samples", "negatives", *([split] if split else []), "from")
        if rule.strategy != "uniform" and not tables:
            raise Mistake(f"{rule.strategy} needs an edge type between the roots' node types", *key)
        if rule.strategy == "historical" and not (schema.samples.time and any(table.time for table in tables)):
            raise Mistake("historical needs `time`, for the samples and for the predicted edge type", *key)


def _check_propagations(schema: Schema) -> None:
    for node_type, nodes in schema.nodes.items():
        for name, feature in nodes.features.items():
            if feature.propagate is not None:
                key = ("nodes", node_type, "features", name, "propagate")
                _check_propagation(schema, feature.propagate, node_type, key)


def _check_propagation(schema: Schema, propagation: Propagation, node_type: str, key: Key) -> None:
    """A propagation stays within its node type, since other types lack the feature."""
    _check_edge_names(schema, propagation.hops, (*key, "hops"))
    loops = set(schema.loops_of(node_type))
    named = {name for hop in propagation.hops for name in hop.named_types or ()}
    if not loops or not named <= loops:
        raise Mistake(f"can only follow edge types from {node_type} to {node_type}", *key)


def _check_edge_names(schema: Schema, hops: list[Hop], key: Key) -> None:
    edge_types = list(schema.edge_types)
    for index, hop in enumerate(hops):
        for name in hop.edges or ():
            require_known(name, edge_types, "edge type", (*key, index, "edges"))
        for name in hop.fanout if isinstance(hop.fanout, dict) else ():
            require_known(name, edge_types, "edge type", (*key, index, "fanout", name))
