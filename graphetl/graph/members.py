"""The nodes of small graphs that share their tables, where a column names each node's graph."""

from collections.abc import Mapping

import numpy as np

from graphetl.arrays.memory import Scratch
from graphetl.arrays.segments import counts_of, offsets_of
from graphetl.arrays.values import Sparse, Texts, take
from graphetl.graph.ids import IdIndex
from graphetl.records.seeds import Roots


def all_graphs(graph_ids: Mapping[str, Texts]) -> IdIndex:
    """The graphs that some node names. `graph_ids` has, by type, the graph of each node."""
    index = IdIndex(Scratch())
    for named in graph_ids.values():
        index.add(take(named, np.flatnonzero(counts_of(named.offsets))))
    return index


def members_of(graphs: IdIndex, graph_ids: Mapping[str, Texts]) -> list[Roots]:
    """The nodes of each graph in the index, by type."""
    roots = []
    for node_type, named in graph_ids.items():
        numbers = graphs.find(named)
        found = np.flatnonzero(numbers >= 0)
        offsets = offsets_of(np.bincount(numbers[found], minlength=graphs.count))
        by_graph = found[np.argsort(numbers[found], kind="stable")]
        roots.append(Roots(node_type, Sparse(offsets, by_graph, None, 0)))
    return roots
