"""Batches for PGL. It numbers the nodes of all types together: here, one type after another."""

from typing import Any

import numpy as np

from graphetl.arrays.segments import offsets_of
from graphetl.arrays.types import I64, Array
from graphetl.errors import GraphETLError, needs
from graphetl.loading.adapters.common import (
    ATTACHED,
    NO_EDGES,
    Columns,
    attach,
    edge_matrices,
    is_homogeneous,
    node_matrices,
    root_pairs,
    with_own_names,
)
from graphetl.loading.tensors import converted, paddle_tensor
from graphetl.records.layered import BY_LAYER, AnyGraph, LayeredGraph
from graphetl.records.layout import DatasetSchema

pgl = needs("pgl", "paddlepaddle setuptools pgl")

_ATTRIBUTES = (*ATTACHED, *BY_LAYER)


class LabelledGraph(pgl.Graph):  # type: ignore[name-defined,misc]
    """A graph that has roots, columns and layers as attributes. PGL's own `numpy` and `tensor` trip over those."""

    def _apply_to_numpy(self, key: str, value: Any, inplace: bool = True) -> Any:
        if key in _ATTRIBUTES:
            return converted({key: value}, np.asarray)[key]
        return super()._apply_to_numpy(key, value, inplace)

    def _apply_to_tensor(self, key: str, value: Any, *arguments: Any, **options: Any) -> Any:
        if key in _ATTRIBUTES:
            return converted({key: value}, paddle_tensor)[key]
        return super()._apply_to_tensor(key, value, *arguments, **options)


class MixedGraph(LabelledGraph):
    """A graph of several node types, or by layer. A sample's nodes are not one run, as PGL's pooling would need."""

    @property
    def graph_node_id(self) -> Any:
        """Raises, so that no pooling can mix the samples."""
        raise GraphETLError(
            "PGL cannot pool nodes of several types by sample, nor a batch with `layers`: pool with "
            'paddle.index_add over node_feat["sample_index"], or each type by itself from to_paddle()'
        )


def convert(schema: DatasetSchema, columns: Columns, graph: AnyGraph) -> Any:
    """A batched `pgl.Graph` in tensors, or a `HeterGraph` of them."""
    sizes = np.array([len(nodes) for nodes in graph.nodes.values()])
    firsts = dict(zip(graph.nodes, offsets_of(sizes).tolist(), strict=False))
    node_features = converted(_node_features(schema, graph, firsts), paddle_tensor)

    def batched(pairs: I64, edge_offsets: I64, edge_features: dict[str, Array]) -> Any:
        graph_class = LabelledGraph if len(graph.nodes) == 1 and not isinstance(graph, LayeredGraph) else MixedGraph
        return graph_class(
            paddle_tensor(np.ascontiguousarray(pairs)),
            int(sizes.sum()),
            dict(node_features),
            converted(edge_features, paddle_tensor),
            _num_graph=paddle_tensor(np.array(len(graph))),
            _graph_node_index=paddle_tensor(
                offsets_of(np.sum([nodes.counts for nodes in graph.nodes.values()], axis=0))
            ),
            _graph_edge_index=paddle_tensor(edge_offsets),
        )

    by_type = {}
    for name, features in edge_matrices(schema, graph).items():
        edges = graph.edges[name]
        shift = np.array([firsts[edges.source], firsts[edges.target]])
        by_type[name] = batched(edges.index.T + shift, offsets_of(edges.counts), features)
    if not by_type:
        result = batched(NO_EDGES.T, np.zeros(len(graph) + 1, np.int64), {})
    elif is_homogeneous(schema):
        (result,) = by_type.values()
    else:
        result = pgl.HeterGraph(
            {name: typed.edges for name, typed in by_type.items()},
            num_nodes=int(sizes.sum()),
            node_types=np.array(list(graph.nodes), object).repeat(sizes),
            node_feat=node_features,
            edge_feat={name: typed.edge_feat for name, typed in by_type.items()},
            multi_graph=by_type,
        )

    if isinstance(graph, LayeredGraph):
        vars(result).update(converted(graph.by_layer(), paddle_tensor))
    roots = {name: rows + firsts[name] for name, rows in graph.roots.items()}
    if (pairs := root_pairs(schema, graph)) is not None:
        pairs += [[firsts[node_type]] for node_type in schema.root_types]
    return attach(result, columns, roots, pairs, paddle_tensor)


def _node_features(schema: DatasetSchema, graph: AnyGraph, firsts: dict[str, int]) -> dict[str, Array]:
    matrices = node_matrices(schema, graph)
    sample_index = np.concatenate([nodes.sample_index for nodes in graph.nodes.values()])
    features = dict(*matrices.values()) if len(matrices) == 1 else _side_by_side(matrices, firsts, len(sample_index))
    own = {"sample_index": sample_index}
    n_ids = [nodes.n_id for nodes in graph.nodes.values() if nodes.n_id is not None]
    if len(n_ids) == len(graph.nodes):
        own["n_id"] = np.concatenate(n_ids)
    return with_own_names(own, "feature", features)


def _side_by_side(matrices: dict[str, dict[str, Array]], firsts: dict[str, int], total: int) -> dict[str, Array]:
    """`x` for all nodes, padded to the widest type's, and every other matrix as <type>.<feature>, padded with zeros."""
    features = {"x": np.zeros((total, max(own["x"].shape[1] for own in matrices.values())), np.float32)}
    for node_type, own in matrices.items():
        for name, values in own.items():
            whole = features["x"] if name == "x" else np.zeros((total, values.shape[1]), values.dtype)
            whole[firsts[node_type] : firsts[node_type] + len(values), : values.shape[1]] = values
            features[name if name == "x" else f"{node_type}.{name}"] = whole
    return features
