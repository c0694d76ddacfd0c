"""Batches for DGL: one batched graph, or with `layers` a list of blocks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from graphetl.arrays.segments import NOTHING
from graphetl.arrays.types import Array
from graphetl.loading.adapters.common import (
    Columns,
    attach,
    edge_matrices,
    is_homogeneous,
    node_matrices,
    root_pairs,
    triple_of,
    with_own_names,
)
from graphetl.loading.adapters.dgl_graphs import EdgeRows, NodeRows, Relation, dgl, make_block, make_graph
from graphetl.loading.tensors import torch_tensor
from graphetl.records.layered import AnyGraph, LayeredGraph
from graphetl.records.layout import DatasetSchema
from graphetl.records.subgraphs import Subgraphs

_NO_EDGES = EdgeRows(NOTHING, NOTHING, {})


def convert(schema: DatasetSchema, columns: Columns, graph: AnyGraph) -> Any:
    """A batched `DGLGraph`, or a list of blocks, widest first."""
    return _blocks(schema, columns, graph) if isinstance(graph, LayeredGraph) else _batched(schema, columns, graph)


def _stand_in_edges(graph: AnyGraph) -> dict[Relation, EdgeRows]:
    """DGL needs an edge type, even for a graph that has none."""
    node_type = next(iter(graph.nodes))
    return {(node_type, "_E", node_type): _NO_EDGES}


def _node_numbers(graph: AnyGraph, node_type: str) -> dict[str, Array]:
    """`n_id` under our name and under DGL's, if the nodes have it."""
    n_id = graph.nodes[node_type].n_id
    return {} if n_id is None else {"n_id": n_id, dgl.NID: n_id}


def convert_whole(schema: DatasetSchema, graph: Subgraphs, tasks: Mapping[str, Columns]) -> Any:
    """A graph that is no batch. `tasks` has more arrays for the nodes of some types."""
    nodes = {}
    for name, matrices in node_matrices(schema, graph).items():
        ours = {**_node_numbers(graph, name), **tasks.get(name, {})}
        nodes[name] = NodeRows(len(graph.nodes[name]), with_own_names(ours, "feature", matrices))
    edges = {}
    for name, matrices in edge_matrices(schema, graph).items():
        sources, targets = graph.edges[name].index
        edges[triple_of(graph, name)] = EdgeRows(sources, targets, matrices)
    return make_graph(nodes, edges or _stand_in_edges(graph))


def _batched(schema: DatasetSchema, columns: Columns, graph: Subgraphs) -> Any:
    counts = {triple_of(graph, name): edges.counts for name, edges in graph.edges.items()}
    counts = counts or dict.fromkeys(_stand_in_edges(graph), np.zeros(len(graph), np.int64))
    result = convert_whole(schema, graph, {})
    result.set_batch_num_nodes({name: torch_tensor(nodes.counts) for name, nodes in graph.nodes.items()})
    result.set_batch_num_edges({relation: torch_tensor(count) for relation, count in counts.items()})
    return attach(result, columns, graph.roots, root_pairs(schema, graph), torch_tensor)


def _blocks(schema: DatasetSchema, columns: Columns, graph: LayeredGraph) -> list[Any]:
    """The first block has the features, the last has the labels, and all have `n_id`.

    A batch whose only layer was aggregated has no edges left, so it gets one block without any, for its data.
    """
    numbers = {name: _node_numbers(graph, name) for name in graph.nodes}
    inputs = {
        name: with_own_names(numbers[name] | _aggregates(schema, graph, name), "feature", matrices)
        for name, matrices in node_matrices(schema, graph).items()
    }
    edge_data = edge_matrices(schema, graph)

    def within(hops: int, arrays: dict[str, dict[str, Array]]) -> dict[str, NodeRows]:
        return {name: NodeRows(nodes.hop_ends[hops], arrays[name]) for name, nodes in graph.nodes.items()}

    blocks = []
    for number, layer in enumerate(graph.adjs or [{}]):
        source_hops = graph.layer_count - number
        target_hops = max(source_hops - 1, 0)
        source_data = target_data = inputs if number == 0 else numbers
        if target_hops == 0:
            target_data = {
                name: _with_labels(arrays, _by_root(schema, columns, graph, name))
                for name, arrays in source_data.items()
            }
        edges = {triple_of(graph, name): _NO_EDGES for name in graph.edges} or _stand_in_edges(graph)
        for name, matrix in layer.items():
            edges[triple_of(graph, name)] = EdgeRows(matrix.sources, matrix.targets, edge_data[name], matrix.indptr)
        blocks.append(make_block(within(source_hops, source_data), within(target_hops, target_data), edges))
    attach(blocks[-1], columns, graph.roots, root_pairs(schema, graph), torch_tensor)
    return blocks


def _aggregates(schema: DatasetSchema, graph: LayeredGraph, node_type: str) -> dict[str, Array]:
    """`x_neighbors`, or with several types `x_neighbors.<edge type>` for each type of edge into these nodes."""
    return {
        "x_neighbors" if is_homogeneous(schema) else f"x_neighbors.{name}": values
        for name, values in graph.x_neighbors.items()
        if graph.edges[name].target == node_type
    }


def _by_root(schema: DatasetSchema, columns: Columns, graph: LayeredGraph, node_type: str) -> dict[str, Array]:
    """The columns of numbers, with a row for each root of a type. A root has its sample's values."""
    if node_type not in schema.root_types:
        return {}
    samples = graph.nodes[node_type].sample_index[: len(graph.roots[node_type])]
    by_root = {}
    for name, values in columns.items():
        is_per_root = name in schema.columns and schema.columns[name].per_root
        if values.dtype.kind not in "OUS":
            by_root[name] = values if is_per_root else values[samples]
    return by_root


def _with_labels(node_data: Columns, by_root: Columns) -> dict[str, Array]:
    """The roots' data in the last block: `y`, which no feature may displace, then the nodes' own, then the columns."""
    labels = {"y": by_root["label"]} if "label" in by_root else {}
    return with_own_names(with_own_names(labels, "feature", node_data), "column", by_root)
