"""The graph that samples are drawn from. It holds arrays only, and never changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from graphetl.arrays.types import F64, I64, U64
from graphetl.graph.adjacency import Adjacency
from graphetl.graph.ages import Age
from graphetl.records.items import Store


@dataclass(frozen=True, eq=False)
class HopIndex:
    """The edges of one type that a hop may draw, arranged so that a draw costs about its fan-out.

    Each array is [slots]. With `times`, a node's slots are in order of time; else of weight or sort key.
    """

    adjacency: Adjacency
    times: I64 | None = None  # when both the edge and its source exist
    weights: F64 | None = None
    weight_sums: F64 | None = None  # of the node's earlier slots
    ranks: I64 | None = None  # for top-k where the slots are in another order: lower is better
    slots_by_rank: I64 | None = None  # likewise: each node's slots, the best first
    is_best_last: bool = False  # for top-k by time, the latest first


@dataclass(frozen=True, eq=False)
class NodeSet:
    """The nodes of one type, numbered from 0."""

    store: Store  # their ids and features
    keys: U64 | None  # [nodes]: the hashes of their ids, on which draws depend; None if no hop expands this type


@dataclass(frozen=True, eq=False)
class EdgeSet:
    """The edges of one type, numbered by their rows in its table."""

    source: str
    target: str
    store: Store  # their ids and features
    times: I64 | None  # [edges]: their own times, if a window applies to them
    indexes: Sequence[HopIndex]  # one for each hop rule that needs its own arrangement


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes and edges by type. Any number of threads may share one."""

    nodes: Mapping[str, NodeSet]
    edges: Mapping[str, EdgeSet]
    ages: Sequence[Age] = ()

    @property
    def stores(self) -> dict[tuple[str, ...], Store]:
        """Every type's ids and features, by "nodes" or "edges" and its name."""
        stores: dict[tuple[str, ...], Store] = {("nodes", name): nodes.store for name, nodes in self.nodes.items()}
        stores.update({("edges", name): edges.store for name, edges in self.edges.items()})
        return stores

    def with_stores(self, stores: Mapping[tuple[str, ...], Store]) -> "Graph":
        """The same structure, with other ids and features."""
        return Graph(
            {name: replace(nodes, store=stores["nodes", name]) for name, nodes in self.nodes.items()},
            {name: replace(edges, store=stores["edges", name]) for name, edges in self.edges.items()},
            self.ages,
        )
