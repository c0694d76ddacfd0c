"""A batch laid out for a GNN of k layers: nodes by their distance from a root, and edges by their target.

Each layer's targets are then the first of its sources, and its edges are the first of the batch's.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import F32, I64
from graphetl.records.hop_order import Layer, layers_of
from graphetl.records.items import Items, Store
from graphetl.records.subgraphs import Subgraphs, describe_graph

BY_LAYER = ("adjs", "num_sampled_nodes", "num_sampled_edges", "x_neighbors")  # what `Subgraphs` lacks


@dataclass(eq=False, repr=False)
class LayeredNodes(Items):
    """The nodes of one type: the roots, then those one hop away, and so on."""

    store: Store
    rows: I64 | None
    sample_index: I64  # [nodes]
    sample_count: int
    hop_ends: list[int]  # [layers + 1]: how many are at most 0, 1, ... hops from a root

    def __len__(self) -> int:
        return self.hop_ends[-1]

    @property
    def counts(self) -> I64:
        """[samples]: how many each has."""
        return np.bincount(self.sample_index, minlength=self.sample_count)


@dataclass(eq=False, repr=False)
class LayeredEdges(Items):
    """The edges of one type, sorted by target: those into the roots, then into the nodes one hop away, and so on."""

    store: Store
    rows: I64 | None
    index: I64  # [2, edges]
    indptr: I64  # [targets of the widest layer + 1]: where each one's edges start
    source: str  # a node type
    target: str
    target_nodes: LayeredNodes

    def __len__(self) -> int:
        return self.index.shape[1]

    @property
    def sample_index(self) -> I64:
        """[edges]: the sample that each belongs to."""
        return self.target_nodes.sample_index.take(self.index[1])

    @property
    def counts(self) -> I64:
        """[samples]: how many each has."""
        return np.bincount(self.sample_index, minlength=self.target_nodes.sample_count)

    @property
    def hop_ends(self) -> list[int]:
        """[layers + 1]: how many edges 0, 1, ... hops follow."""
        return [0, *self.indptr[self.target_nodes.hop_ends[:-1]].tolist()]


@dataclass(eq=False)  # not frozen, since Lightning assigns the fields when it casts a batch
class LayerMatrix:
    """The edges of one type in one layer, as a sparse [targets, sources] matrix. They are the batch's first edges."""

    indptr: I64  # [targets + 1]: where each target's edges start
    sources: I64  # [edges]
    targets: I64  # [edges], sorted
    shape: tuple[int, int]


@dataclass(eq=False, repr=False)
class LayeredGraph:
    """A batch of samples as one graph, with the names that `Subgraphs` has, but ordered by hop and not by sample.

    The roots are the first nodes of their type. A root that a sample lists twice is there twice, with equal edges.
    A hop may end with padding nodes: copies without edges, which keep nnz <= rows x columns in each matrix.
    """

    nodes: dict[str, LayeredNodes]
    edges: dict[str, LayeredEdges]
    roots: dict[str, I64]
    root_counts: dict[str, I64]
    # With `aggregate`, by edge type: [nodes of its target type, width of its source type's `x`].
    x_neighbors: dict[str, F32] = field(default_factory=dict)

    def __len__(self) -> int:
        return next(iter(self.nodes.values())).sample_count

    @property
    def layer_count(self) -> int:
        """How many layers it has edges for."""
        return len(next(iter(self.nodes.values())).hop_ends) - 1

    @cached_property
    def adjs(self) -> list[dict[str, LayerMatrix]]:
        """For each layer, widest first, the edges of each type."""
        all_hops = range(self.layer_count, 0, -1)
        return [{name: self._matrix(edges, hops) for name, edges in self.edges.items()} for hops in all_hops]

    def _matrix(self, edges: LayeredEdges, hops: int) -> LayerMatrix:
        target_count = self.nodes[edges.target].hop_ends[hops - 1]
        source_count = self.nodes[edges.source].hop_ends[hops]
        sources, targets = edges.index[:, : edges.indptr[target_count]]
        return LayerMatrix(edges.indptr[: target_count + 1], sources, targets, (target_count, source_count))

    @property
    def num_sampled_nodes(self) -> dict[str, list[int]]:
        """By node type, how many nodes are exactly 0, 1, ... hops from a root."""
        return {name: _differences([0, *nodes.hop_ends]) for name, nodes in self.nodes.items()}

    @property
    def num_sampled_edges(self) -> dict[str, list[int]]:
        """By edge type, how many edges the first hop follows, the second, and so on."""
        return {name: _differences(edges.hop_ends) for name, edges in self.edges.items()}

    def by_layer(self) -> dict[str, Any]:
        """What it has beyond `Subgraphs`, by name."""
        return {name: getattr(self, name) for name in BY_LAYER}

    def layers(self, count: int) -> list[dict[str, Layer]]:
        """As `Subgraphs.layers`."""
        return layers_of({name: len(nodes) for name, nodes in self.nodes.items()}, self.roots, self.edges, count)

    def __repr__(self) -> str:
        heading = f"LayeredGraph of {len(self):,} samples"
        return "\n  ".join([heading, *describe_graph(self.nodes, self.edges, self.roots)])


AnyGraph = Subgraphs | LayeredGraph


def _differences(ends: list[int]) -> list[int]:
    return [stop - start for start, stop in pairwise(ends)]
