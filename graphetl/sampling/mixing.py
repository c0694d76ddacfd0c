"""Sample any seeds in any order. `sample` itself needs at least one, and all must take one walk."""

from collections.abc import Sequence

import numpy as np

from graphetl.arrays.segments import NOTHING, expand, offsets_of
from graphetl.arrays.types import I64
from graphetl.graph.ages import add_ages
from graphetl.graph.graph import Graph
from graphetl.records.seeds import Seeds
from graphetl.records.subgraphs import Edges, Nodes, Subgraphs
from graphetl.sampling.plan import Plan
from graphetl.sampling.sampler import sample


def sample_any(graph: Graph, plan: Plan, seeds: Seeds, epoch: int, most_edges: int) -> list[Subgraphs]:
    """As `sample`. Training and held-out seeds that see different edges are drawn apart, and put back in order."""
    if len(seeds) and plan.count_alike(seeds.is_training) == len(seeds):
        return sample(graph, plan, seeds, epoch, most_edges)
    groups = [rows for rows in map(np.flatnonzero, (seeds.is_training, ~seeds.is_training)) if len(rows)]
    drawn = [sample(graph, plan, seeds.take(rows), epoch, most_edges) for rows in groups]
    order = np.argsort(_joined(groups))
    graph_columns = range(1 if plan.merge else 2)
    joined = [_reordered(graph, [graphs[column] for graphs in drawn], order) for column in graph_columns]
    return [add_ages(graph.ages, graphs, seeds.times) for graphs in joined]


def _joined(arrays: Sequence[I64 | None]) -> I64:
    return np.concatenate([NOTHING, *(array for array in arrays if array is not None)])


def _reordered(graph: Graph, parts: Sequence[Subgraphs], order: I64) -> Subgraphs:
    """The parts' samples as one batch. `order` has each sample's place among all the parts' samples in turn."""

    def runs(counts_by_part: Sequence[I64]) -> tuple[I64, I64]:
        """The counts of some items by sample, in the new order, and the items' places among all the parts'."""
        counts = _joined(counts_by_part)
        return counts[order], expand(offsets_of(counts)[order], counts[order])

    def renumbered(node_type: str, numbers_by_part: Sequence[I64]) -> I64:
        firsts = offsets_of(np.array([len(part.nodes[node_type]) for part in parts], np.int64))
        old_numbers = _joined([numbers + first for numbers, first in zip(numbers_by_part, firsts, strict=False)])
        return new_numbers[node_type].take(old_numbers)

    result = Subgraphs({}, {}, {}, {})
    new_numbers = {}
    for name, node_set in graph.nodes.items():
        counts, places = runs([part.nodes[name].counts for part in parts])
        new_numbers[name] = np.argsort(places)
        result.nodes[name] = Nodes(counts, node_set.store, _joined([part.nodes[name].rows for part in parts])[places])
        result.root_counts[name], places = runs([part.root_counts[name] for part in parts])
        result.roots[name] = renumbered(name, [part.roots[name] for part in parts])[places]
    for name, edge_set in graph.edges.items():
        pieces = [part.edges[name] for part in parts]
        counts, places = runs([edges.counts for edges in pieces])
        sources = renumbered(edge_set.source, [edges.index[0] for edges in pieces])[places]
        targets = renumbered(edge_set.target, [edges.index[1] for edges in pieces])[places]
        rows = _joined([edges.rows for edges in pieces])[places]
        index = np.stack([sources, targets])
        result.edges[name] = Edges(counts, edge_set.store, rows, index, edge_set.source, edge_set.target)
    return result
