"""The one record: a batch of disjoint subgraphs in flat arrays. Sampling emits it; `wire` encodes and decodes it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from graphetl.arrays.segments import offsets_of, owners
from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import I64, Array
from graphetl.arrays.values import Texts, cut
from graphetl.records.hop_order import Layer, SortedEdges, layers_of
from graphetl.records.items import Items, Store


@dataclass(eq=False, repr=False)
class Nodes(Items):
    """The nodes of one type in a batch, sample after sample."""

    counts: I64  # [samples]
    store: Store
    rows: I64 | None
    own_features: dict[str, Array] = field(default_factory=dict, kw_only=True)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def offsets(self) -> I64:
        """Where each sample's nodes start, as [samples + 1]."""
        return offsets_of(self.counts)

    @property
    def sample_index(self) -> I64:
        """The sample that each node belongs to, as [nodes]."""
        return owners(self.counts)

    def store_of_samples(self, start: int, stop: int) -> Store:
        """A store of only the nodes of some samples, in the memory of this batch's features."""
        if self.store.is_empty and not (self.own_features or self.store.is_whole_type):
            return self.store  # as for most edge types of a database, where their number makes this count
        node_start = self.offsets.item(start)
        node_stop = self.offsets.item(stop)
        features = {name: cut(values, node_start, node_stop) for name, values in self.feature_columns.items()}

        def cut_ids() -> Texts:
            assert self.id_texts is not None
            return cut(self.id_texts, node_start, node_stop)

        n_id = None if self.n_id is None else self.n_id[node_start:node_stop]
        return Store(features, None if self.store.ids is None else cut_ids, n_id=n_id)


@dataclass(eq=False, repr=False)
class Edges(Nodes):
    """The edges of one type in a batch, sample after sample. They have counts, ids and features as `Nodes` do."""

    index: I64  # [2, edges]: each one's source and target, in the batch's node numbers; sorted by target
    source: str  # a node type
    target: str


@dataclass(eq=False, repr=False)
class Subgraphs:
    """A batch of samples, as one graph in which no two samples share a node.

    The nodes of each type are numbered from 0 through the whole batch. Every type that the schema declares is
    present, even if no sample has any of it.
    """

    nodes: dict[str, Nodes]  # by node type
    edges: dict[str, Edges]  # by edge type
    roots: dict[str, I64]  # by node type: [roots] node numbers, sample after sample
    root_counts: dict[str, I64]  # by node type: [samples]

    def __len__(self) -> int:
        return len(next(iter(self.nodes.values())).counts)

    @cached_property
    def root_offsets(self) -> dict[str, I64]:
        """By node type, where each sample's roots start, as [samples + 1]."""
        return {name: offsets_of(counts) for name, counts in self.root_counts.items()}

    def parts(self, bounds: I64) -> list["Subgraphs"]:
        """The samples between each two bounds, as batches."""
        return [self.part(start, stop) for start, stop in pairwise(bounds.tolist())]

    def part(self, start: int, stop: int) -> "Subgraphs":
        """The samples from `start` to `stop`, as a batch whose nodes are numbered from 0. It shares the features."""
        first_nodes = {name: nodes.offsets[start] for name, nodes in self.nodes.items()}
        roots = {
            name: self.roots[name][offsets[start] : offsets[stop]] - first_nodes[name]
            for name, offsets in self.root_offsets.items()
        }
        return Subgraphs(
            nodes={name: _cut_nodes(nodes, start, stop) for name, nodes in self.nodes.items()},
            edges={name: _cut_edges(edges, start, stop, first_nodes) for name, edges in self.edges.items()},
            roots=roots,
            root_counts={name: counts[start:stop] for name, counts in self.root_counts.items()},
        )

    def check_rows(self) -> None:
        """Raise if the ids or features of any of its nodes and edges lie in a file, and are damaged there."""
        for items in (*self.nodes.values(), *self.edges.values()):
            if items.store.check_rows and items.rows is not None:
                items.store.check_rows(items.rows)

    def layers(self, count: int) -> list[dict[str, Layer]]:
        """For each of `count` GNN layers, widest first, the edges of each type that the roots' outputs depend on."""
        return layers_of({name: len(nodes) for name, nodes in self.nodes.items()}, self.roots, self.edges, count)

    def __repr__(self) -> str:
        heading = f"Subgraphs of {len(self):,} samples"
        return "\n  ".join([heading, *describe_graph(self.nodes, self.edges, self.roots)])


def describe_graph(
    nodes: Mapping[str, Items], edges: Mapping[str, SortedEdges], roots: Mapping[str, I64]
) -> Iterator[str]:
    """A line for each node type and edge type of a batch."""
    for name, typed_nodes in nodes.items():
        yield f"nodes[{name!r}]: {typed_nodes}, {len(roots[name]):,} roots"
    for name, typed_edges in edges.items():
        yield f"edges[{name!r}]: {typed_edges}, {typed_edges.source!r} -> {typed_edges.target!r}"


def _cut_nodes(nodes: Nodes, start: int, stop: int) -> Nodes:
    return Nodes(nodes.counts[start:stop], nodes.store_of_samples(start, stop), None)


def _cut_edges(edges: Edges, start: int, stop: int, first_nodes: dict[str, int]) -> Edges:
    index = edges.index[:, edges.offsets[start] : edges.offsets[stop]]
    if edges.source == edges.target:  # subtracting one number is quicker
        index = index - first_nodes[edges.source]
    else:
        index = index - np.array([[first_nodes[edges.source]], [first_nodes[edges.target]]])
    store = edges.store_of_samples(start, stop)
    return Edges(edges.counts[start:stop], store, None, index, edges.source, edges.target)
