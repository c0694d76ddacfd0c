"""Subgraphs as trees of one shape, as graph-learn's models take them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from graphetl.arrays.segments import offsets_of
from graphetl.arrays.types import I64, Array, Mask
from graphetl.arrays.values import take
from graphetl.loading.matrices import join, matrices_of
from graphetl.records.hop_order import SortedEdges
from graphetl.records.items import Items
from graphetl.records.layered import AnyGraph
from graphetl.records.layout import DatasetSchema
from graphetl.text import listed

_PADDING = -1


@dataclass(eq=False)
class FixedHop:
    """One level of the trees. With fan-out k, row r of the level above has the rows r * k to r * k + k - 1 here.

    Padding has `mask` false, the row and position -1, and features of zero.
    """

    type: str
    rows: I64  # [n], in the batch's nodes of this type
    features: dict[str, Array]  # [n, dim]
    x_features: list[str]  # those that `x` joins
    edge_positions: I64 | None = None  # [n], in the batch's edges of the type that led here
    edge_features: dict[str, Array] = field(default_factory=dict)

    @property
    def mask(self) -> Mask:
        """[n]: true for a node, and false for padding."""
        return self.rows >= 0

    @cached_property
    def x(self) -> Array:
        """[n, d]: the chosen features in float32, or the mask if there are none."""
        if not self.x_features:
            return self.mask[:, None].astype(np.float32)
        return join(self.features, self.x_features, "x", self.type)


def fixed_fanout(
    graph: AnyGraph, schema: DatasetSchema, fanouts: Sequence[int], path: Sequence[str] | None
) -> list[FixedHop]:
    """The roots, then one level for each fanout. A node keeps its first edges, and is padded if it has too few.

    `path` names each hop's edge type. It may be left out where each hop has only one to follow.
    """
    has_positive_fanouts = all(fanout >= 1 for fanout in fanouts)
    has_valid_path = path is None or (len(path) == len(fanouts) and set(path) <= set(graph.edges))
    if not (has_positive_fanouts and has_valid_path):
        raise ValueError(f"give positive fanouts, and for each of them one edge type out of {listed(graph.edges)}")
    root_type = graph.edges[path[0]].target if path else _only_root_type(graph, schema)
    levels = [_level(graph, schema, root_type, graph.roots[root_type])]
    for hop, fanout in enumerate(fanouts, 1):
        above = levels[-1]
        edge_type = _edge_type_into(graph, above.type, path[hop - 1] if path else None, hop)
        edges = graph.edges[edge_type]
        positions = _first_edges(edges, above, len(graph.nodes[above.type]), fanout)
        sources = np.append(edges.index[0], _PADDING)  # so that the position -1 gives the row -1
        level = _level(graph, schema, edges.source, sources[positions])
        level.edge_positions = positions
        level.edge_features = _padded_features(edges, schema.edge_attr[edge_type], positions)
        levels.append(level)
    return levels


def _only_root_type(graph: AnyGraph, schema: DatasetSchema) -> str:
    present = [node_type for node_type in dict.fromkeys(schema.root_types) if len(graph.roots[node_type])]
    if len(present) > 1:
        raise ValueError(f"the roots are of the types {listed(present)}: choose one by passing `edges`")
    return present[0] if present else schema.root_types[0]


def _edge_type_into(graph: AnyGraph, node_type: str, chosen: str | None, hop: int) -> str:
    """The edge type that a hop follows from nodes of this type: the chosen one, or else the only one."""
    incoming = [name for name, edges in graph.edges.items() if edges.target == node_type]
    if chosen is None and len(incoming) == 1:
        return incoming[0]
    if chosen is not None and chosen in incoming:
        return chosen
    raise ValueError(f"hop {hop} needs one edge type into {node_type}: pass `edges`; there are: {listed(incoming)}")


def _first_edges(edges: SortedEdges, targets: FixedHop, node_count: int, fanout: int) -> I64:
    """[targets * fanout]: the positions of each target's first edges, padded. `node_count` is of the targets' type."""
    offsets = offsets_of(np.bincount(edges.index[1], minlength=node_count))
    starts = offsets[targets.rows, None]
    stops = offsets[targets.rows + 1, None]
    positions = starts + np.arange(fanout)  # [targets, fanout]
    is_edge = targets.mask[:, None] & (positions < stops)
    return np.where(is_edge, positions, _PADDING).ravel()


def _level(graph: AnyGraph, schema: DatasetSchema, node_type: str, rows: I64) -> FixedHop:
    x_features = schema.x[node_type]
    return FixedHop(node_type, rows, _padded_features(graph.nodes[node_type], x_features, rows), x_features)


def _padded_features(items: Items, chosen: list[str], rows: I64) -> dict[str, Array]:
    """The features of these rows, each [rows, dim], with zeros for padding."""
    features = {}
    for name, matrix in matrices_of(items, chosen).items():
        if len(matrix):
            features[name] = take(matrix, rows.clip(0))
            features[name][rows == _PADDING] = 0
        else:  # the batch has nothing of this type, so every row is padding
            features[name] = np.zeros((len(rows), matrix.shape[1]), matrix.dtype)
    return features
