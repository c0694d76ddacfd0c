"""AGL's launcher flags as a schema. Each function gives one section, in which a key set to None is left out."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any

from graphetl.agl.conditions import HopKeys, filter_condition, per_hop, sample_condition, sql_text
from graphetl.agl.spec import TRUTH, Spec, Untranslatable, look_up, read_spec
from graphetl.agl.tables import has_commas, preview_column, root_type, table_path
from graphetl.errors import SchemaError
from graphetl.inference.labels import split_by
from graphetl.records.layout import NodeShape
from graphetl.schema.load import parse_schema
from graphetl.schema.render import Noted, render
from graphetl.sql.expression import Expression
from graphetl.sql.tree import SqlError
from graphetl.storage.locations import Location

Section = dict[str, Any]

_ALGORITHMS = {
    "node_level": "node_level",
    "link_level": "link_level",
    "link_merge": "link_merge",
    "graph_level": "graph_level",
    "hegnn": "hegnn",
    "sgc": "sgc",
    "kcan": "link_merge",
    "pagnn": "link_merge",
}
_GRAPH_LEVELS = {"label_on_node": "group", "label_on_graph": "graph"}
_KEEPS_ONLY_ENDS = {"path": False, "two_end": True}
_LEAK_NOTE = (
    "as in AGL, but a leak: the model sees the edge it must predict, and held-out ones. Delete this line to hide them"
)
_COLUMNS_NOTE = "other columns stay text, as in AGL; for numbers add `columns: {label: {dim: 2, dtype: int64}}`"


@dataclass(frozen=True)
class AglJob:
    """The launcher's flags, under their own names."""

    input_node_table_name: str
    input_edge_table_name: str
    subgraph_spec: str
    input_label_table_name: str | None
    output_table_name_prefix: str | None
    algorithm: str
    neighbor_distance: int
    sample_condition: str
    filter_condition: str
    train_flag: str | None
    remove_edge_among_roots: str
    store_id_in_subgraph: str
    hegnn_mode: str
    label_level: str


def translate(job: AglJob) -> str:
    """The YAML of a schema that gives the same samples as the job. It is checked as any schema file is."""
    text = render(_schema(job), f"AGL's {job.algorithm} job. Paths start from this file's folder, or from --data.")
    try:
        parse_schema(text.encode(), Location.of("the translated schema"))
    except SchemaError as error:
        raise Untranslatable(f"cannot translate this job:\n{error}") from None
    return text


def _schema(job: AglJob) -> Section:
    spec = read_spec(job.subgraph_spec)
    algorithm = look_up(job.algorithm, _ALGORITHMS, "algorithm")
    hops, random_seed = _hops(job, spec)
    keeps_only_ends = look_up(job.hegnn_mode, _KEEPS_ONLY_ENDS, "hegnn_mode") and algorithm == "hegnn"
    output = _output(job)
    propagates = algorithm == "sgc"  # SGC uses its hops to average the features, and its samples are single nodes
    propagate = _propagate(spec, hops) if propagates and hops else None
    return {
        "nodes": _nodes(spec, table_path(job.input_node_table_name), propagate),
        "edges": _edges(spec, table_path(job.input_edge_table_name), hops),
        "samples": _samples(job, spec, algorithm),
        "sampling": {
            "random_seed": random_seed,
            "hops": [] if propagates else _shortest_form(hops),
            "keep": "ends" if keeps_only_ends else None,
        },
        "output": output or None,
    }


def _hops(job: AglJob, spec: Spec) -> tuple[list[HopKeys], int | None]:
    """The hops, and the least of their random seeds: a schema has only one."""
    conditions = per_hop(job.sample_condition, job.neighbor_distance, stand_in=-1)
    filters = per_hop(job.filter_condition, job.neighbor_distance, stand_in=0)
    hops = []
    random_seeds = []
    for number, (condition, agl_filter) in enumerate(zip(conditions, filters, strict=True), 1):
        hop, random_seed = sample_condition(condition)
        if agl_filter:
            hop["where"] = _where(agl_filter, number, spec)
        hops.append(hop)
        if random_seed is not None:
            random_seeds.append(random_seed)
    return hops, min(random_seeds, default=None)


def _where(agl_filter: str, hop: int, spec: Spec) -> str:
    sql = filter_condition(agl_filter, hop, spec)
    try:
        Expression(sql)
    except SqlError as error:
        raise Untranslatable(f"cannot translate the filter {agl_filter}: it {error}") from None
    return sql


def _shortest_form(hops: list[HopKeys]) -> list[HopKeys | int | str]:
    """A hop that has only a fanout is written as that fanout."""
    return [hop if len(hop) > 1 else hop["fanout"] for hop in hops]


def _propagate(spec: Spec, hops: list[HopKeys]) -> Section:
    if "weight" in spec.edge_attributes:
        return {"hops": _shortest_form(hops), "weight": "weight", "softmax": True}
    return {"hops": _shortest_form(hops)}


def _output(job: AglJob) -> Section:
    output: Section = {}
    if job.output_table_name_prefix is not None:
        output["path"] = job.output_table_name_prefix.removeprefix("file://")
    if not look_up(job.store_id_in_subgraph, TRUTH, "store_id_in_subgraph"):
        output["ids"] = False
    return output


def _nodes(spec: Spec, path: str, propagate: Section | None) -> Section:
    return {
        node_type: {
            "path": path,
            "where": _rows_of_type(node_type, spec.nodes),
            "id": "node_id",
            "features": _features(shape, path, "node_feature", propagate),
        }
        for node_type, shape in spec.nodes.items()
    }


def _edges(spec: Spec, path: str, hops: list[HopKeys]) -> Section:
    # A hop may weigh or rank edges by a column that the spec does not declare.
    weights = {str(hop["by"]): "float64" for hop in hops if "by" in hop}
    attributes = weights | spec.edge_attributes
    return {
        edge_type: {
            "path": path,
            "where": _rows_of_type(edge_type, spec.edges),
            "id": "edge_id",
            "source": _node_column(spec, shape.source, "node2_id"),
            "target": _node_column(spec, shape.target, "node1_id"),
            "attributes": attributes or None,
            "features": _features(shape, path, "edge_feature", propagate=None),
        }
        for edge_type, shape in spec.edges.items()
    }


def _rows_of_type(name: str, all_types: Sized) -> str | None:
    """The `where` that picks one type's rows. AGL keeps all node types in one table, and all edge types in another."""
    return f"type = {sql_text(name)}" if len(all_types) > 1 else None


def _node_column(spec: Spec, node_type: str, column: str) -> Section | str:
    """A column of node ids. Their type is stated only if there are several."""
    return column if len(spec.nodes) == 1 else {"type": node_type, "column": column}


def _features(shape: NodeShape, path: str, column: str, propagate: Section | None) -> Section | None:
    """The features of one type, which AGL keeps in one column with tabs between them."""
    features = {}
    for position, (name, feature) in enumerate(shape.features.items()):
        is_list_of_texts = feature.dtype == "string" and (feature.dim > 1 or feature.type != "dense")
        default_dtype = "int64" if feature.type == "sparse_k" else "float32"
        features[name] = {
            "column": column,
            "part": position if len(shape.features) > 1 else None,
            "type": None if feature.type == "dense" else feature.type,
            "dim": feature.dim,
            "dtype": None if feature.dtype == default_dtype else feature.dtype,
            "sep": "," if is_list_of_texts and has_commas(path, column, position) else None,
            "propagate": propagate,
        }
    return features or None


def _samples(job: AglJob, spec: Spec, algorithm: str) -> Section | None:
    """The section for the label table. SGC has none, since every node is a sample."""
    hides_root_edges = look_up(job.remove_edge_among_roots, TRUTH, "remove_edge_among_roots")
    graph_level = look_up(job.label_level, _GRAPH_LEVELS, "label_level")
    if algorithm == "sgc":
        if len(spec.nodes) > 1:
            raise Untranslatable("cannot translate sgc over several node types")
        return None
    if job.input_label_table_name is None:
        raise Untranslatable(f"{job.algorithm} needs --input_label_table_name")
    if hides_root_edges and algorithm == "graph_level":
        raise Untranslatable(
            "cannot translate remove_edge_among_roots for graph_level: only links hide edges between roots"
        )
    path = table_path(job.input_label_table_name)
    level = {"link_level": "link", "link_merge": "link", "graph_level": graph_level}.get(algorithm)
    is_link = level == "link"

    def root(column: str) -> Section | str:
        node_type = root_type(spec, table_path(job.input_node_table_name), path, column)
        return _node_column(spec, node_type, column)

    roots: Section = {"roots": [root("node1_id"), root("node2_id")]} if is_link else {"root": root("node_id")}
    return {
        "level": level,
        "path": path,
        "id": "seed",
        **roots,
        "merge": False if algorithm == "link_level" else None,
        "keep_target_edges": Noted(True, _LEAK_NOTE) if is_link and not hides_root_edges else None,
        "attributes": spec.seed_attributes or None,
        "columns": Noted(None, _COLUMNS_NOTE),
        "split": split_by(job.train_flag, preview_column(path, job.train_flag)) if job.train_flag else None,
    }
