"""What all adapters put into their graphs."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from graphetl.arrays.types import I64, Array
from graphetl.loading.matrices import join, matrices_of
from graphetl.loading.tensors import converted
from graphetl.records.items import Items
from graphetl.records.layered import AnyGraph
from graphetl.records.layout import DatasetSchema

Columns = Mapping[str, Array]
NO_EDGES = np.zeros((2, 0), np.int64)
ATTACHED = ("root_index", "columns", "y", "edge_label_index")


def node_matrices(schema: DatasetSchema, graph: AnyGraph) -> dict[str, dict[str, Array]]:
    """By node type, `x` and then each feature. A type with no feature for `x` gets a column of ones."""
    matrices = {}
    for name, chosen in schema.x.items():
        nodes = graph.nodes[name]
        ones = {} if chosen else {"x": np.ones((len(nodes), 1), np.float32)}
        matrices[name] = ones | _matrices(nodes, chosen, "x", name)
    return matrices


def edge_matrices(schema: DatasetSchema, graph: AnyGraph) -> dict[str, dict[str, Array]]:
    """By edge type, `edge_attr` if it has a feature for that, and then each feature."""
    return {name: _matrices(graph.edges[name], chosen, "edge_attr", name) for name, chosen in schema.edge_attr.items()}


def _matrices(items: Items, chosen: list[str], joined_name: str, owner: str) -> dict[str, Array]:
    if items.store.is_empty and not items.own_features:
        return {}
    features = matrices_of(items, chosen)
    joined = {joined_name: join(features, chosen, joined_name, owner)} if chosen else {}
    return with_own_names(joined, "feature", features)


def with_own_names(ours: Columns, prefix: str, users: Columns) -> dict[str, Array]:
    """Our arrays, and then the user's. A name of theirs that we have taken gets the prefix."""
    return {**ours, **{f"{prefix}_{name}" if name in ours else name: values for name, values in users.items()}}


def triple_of(graph: AnyGraph, edge_type: str) -> tuple[str, str, str]:
    """What PyG and DGL call an edge type: its source type, its name and its target type."""
    edges = graph.edges[edge_type]
    return edges.source, edge_type, edges.target


def is_homogeneous(schema: DatasetSchema) -> bool:
    """Whether a framework's plain graph can hold it."""
    return len(schema.nodes) == 1 and len(schema.edges) <= 1


def root_pairs(schema: DatasetSchema, graph: AnyGraph) -> I64 | None:
    """[2, samples]: the two roots of links that are in one subgraph."""
    if schema.level != "link" or len(schema.graph_columns) > 1:
        return None
    first, second = schema.root_types
    roots_per_type = 2 if first == second else 1
    if any((graph.root_counts[node_type] != roots_per_type).any() for node_type in (first, second)):
        return None
    if first == second:
        return graph.roots[first].reshape(-1, 2).T.copy()
    return np.stack([graph.roots[first], graph.roots[second]])


def attach(
    graph: Any, columns: Columns, roots: dict[str, I64], pairs: I64 | None, convert: Callable[[Array], Any]
) -> Any:
    """Give a framework's graph the attributes in `ATTACHED`, as tensors."""
    root_tensors = converted(roots, convert)
    graph.root_index = next(iter(root_tensors.values())) if len(roots) == 1 else root_tensors
    graph.columns = converted(columns, convert)
    graph.y = graph.columns.get("label")
    graph.edge_label_index = None if pairs is None else convert(pairs)
    return graph
