"""Which rules `verify --schema` checks for a job, and what it has to take on trust."""

from collections.abc import Iterator

from graphetl.schema.model import Schema
from graphetl.schema.tables import Edges, Nodes
from graphetl.text import listed


def checked_rules(schema: Schema) -> Iterator[str]:
    """The rules that every sample is held against."""
    yield "ids, splits, columns, roots, nodes, edges and features are those of the tables"
    yield "no sample shows a cell that its own label is made of"
    if schema.sampling.keep != "ends":
        yield "every node is within the hops of a root"
    if schema.sampling.keep == "sampled":
        yield "no fan-out is exceeded"
    if schema.sampling.keep != "ends" and any(hop.where for hop in schema.sampling.hops):
        yield "every drawn edge passes its hop's `where`"
    if schema.samples.time:
        yield "every edge has a time or is `static`"
        yield "no root or reference of a root is later than its sample, and every other timed node and edge is earlier"
    if schema.samples.forecast:
        yield "every label is what its events give, and none of those events is in its sample"
    if schema.sampling.window is not None:
        yield "no edge is older than the window"

    hidden = [table for table in schema.joining_tables if table not in schema.kept_tables]
    timed = [table for table in hidden if schema.samples.time and schema.edges[table].time]
    untimed = [table for table in hidden if table not in timed]
    if untimed:
        yield f"no edge joins a sample's roots or a held-out pair: {listed(untimed)}"
    if timed:
        yield f"no training sample holds a held-out sample's edge: {listed(timed)}"


def unchecked_rules(schema: Schema) -> Iterator[str]:
    """What could be wrong, or leak, although every check passes."""
    tables: list[Nodes | Edges] = [*schema.nodes.values(), *schema.edges.values()]
    if not schema.samples.time and any(table.time for table in tables):
        yield "the future: the tables have times but the samples have none, so they see all of it"
    if kept := [table for table in schema.joining_tables if table in schema.kept_tables]:
        yield f"target and held-out edges, which `keep_target_edges` keeps: {listed(kept)}"
    if allowed := schema.samples.allow_label_inputs:
        yield f"the label's inputs that `allow_label_inputs` accepts: {listed(allowed)}"
    if schema.sampling.keep == "ends":
        yield "the way from the roots to the other nodes, of which `keep: ends` leaves no edge"
    if propagated := propagated_features(schema):
        yield f"the values of propagated features: {listed(propagated)}"
    features = [feature for table in tables for feature in table.features.values()]
    if any(feature.fills_with_mean or (feature.transform and feature.transform.fitted_kind) for feature in features):
        yield "which rows the transforms were fitted on: the dataset's own fits are applied"
    if schema.sampling.hops:
        yield "which of the visible edges each hop chose"
    yield "whether the tables' own values were computed from labels or from the future"


def static_types(schema: Schema) -> list[str]:
    """The types that no cut-off applies to, although the samples have times."""
    if not schema.samples.time:
        return []
    nodes = [f"nodes {name}" for name, table in schema.nodes.items() if table.path and not table.time]
    edges = [f"edges {name}" for name, table in schema.edges.items() if table.static]
    return edges + nodes


def propagated_features(schema: Schema) -> list[str]:
    """The propagated features, as <node type>.<feature>. Recomputing them would take the sampler."""
    return [
        f"{node_type}.{name}"
        for node_type, table in schema.nodes.items()
        for name, feature in table.features.items()
        if feature.propagate
    ]
