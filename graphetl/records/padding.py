"""Padding nodes, which keep each matrix of a `LayeredGraph` valid for cuSPARSE.

cuSPARSE rejects a matrix with more entries than rows x columns, which repeated edges can produce in a small batch.
Merging those edges would change a mean, which divides by the row's entry count, and would misalign the edge features.
So the matrix gets more columns: copies of a source node that have no edges.
"""

from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from graphetl.arrays.segments import counts_of, offsets_of
from graphetl.arrays.types import I64
from graphetl.records.layered import LayeredEdges, LayeredGraph, LayeredNodes


class _PaddedNodes(NamedTuple):
    """The nodes of one type after padding, and the mapping between old and new indices."""

    nodes: LayeredNodes
    old_indices: I64  # [nodes after padding]: the node that each one copies
    new_indices: I64  # [nodes before padding]


def pad_graph(graph: LayeredGraph) -> LayeredGraph:
    """Return `graph` with the fewest padding nodes for which every matrix has nnz <= rows x columns."""
    if not _has_overfull_matrix(graph):
        return graph
    padded = {name: _pad_nodes(graph.nodes[name], counts) for name, counts in _compute_padding_counts(graph).items()}
    return replace(
        graph,
        nodes={name: padding.nodes for name, padding in padded.items()},
        edges={
            name: _reindex_edges(edges, padded[edges.source], padded[edges.target])
            for name, edges in graph.edges.items()
        },
        x_neighbors={
            name: values[padded[graph.edges[name].target].old_indices] for name, values in graph.x_neighbors.items()
        },
    )


def _has_overfull_matrix(graph: LayeredGraph) -> bool:
    """Check each matrix's size without building it, since this runs for every batch."""
    for edges in graph.edges.values():
        column_counts = graph.nodes[edges.source].hop_ends
        for hop, row_count in enumerate(edges.target_nodes.hop_ends[:-1], 1):
            if row_count and edges.indptr.item(row_count) > row_count * column_counts[hop]:
                return True
    return False


def _compute_padding_counts(graph: LayeredGraph) -> dict[str, list[int]]:
    """Return, by node type, the number of padding nodes to append to each hop."""
    counts = {name: [0] * len(nodes.hop_ends) for name, nodes in graph.nodes.items()}
    for hop in range(1, graph.layer_count + 1):  # in this order, since one hop's padding adds rows to the next matrix
        for edges in graph.edges.values():
            if entry_count := edges.hop_ends[hop]:
                row_count = edges.target_nodes.hop_ends[hop - 1] + sum(counts[edges.target][:hop])
                column_count = graph.nodes[edges.source].hop_ends[hop] + sum(counts[edges.source])
                min_column_count = -(-entry_count // row_count)
                counts[edges.source][hop] += max(min_column_count - column_count, 0)
    return counts


def _pad_nodes(nodes: LayeredNodes, padding_counts: list[int]) -> _PaddedNodes:
    """Repeat the last node of each hop. A copy of a real node has a valid id, `n_id` and categorical features."""
    repeats = np.ones(len(nodes), np.int64)
    for hop_end, padding_count in zip(nodes.hop_ends, padding_counts, strict=True):
        if padding_count:
            repeats[hop_end - 1] += padding_count
    old_indices = np.arange(len(nodes)).repeat(repeats)
    padded = replace(
        nodes,
        rows=nodes.store_rows(old_indices),
        sample_index=nodes.sample_index[old_indices],
        hop_ends=[end + shift for end, shift in zip(nodes.hop_ends, accumulate(padding_counts), strict=True)],
    )
    return _PaddedNodes(padded, old_indices, offsets_of(repeats)[:-1])


def _reindex_edges(edges: LayeredEdges, sources: _PaddedNodes, targets: _PaddedNodes) -> LayeredEdges:
    """Return the same edges in the same order, with the node indices after padding."""
    index = np.stack([sources.new_indices[edges.index[0]], targets.new_indices[edges.index[1]]])
    old_degrees = counts_of(edges.indptr)
    degrees = np.zeros(targets.nodes.hop_ends[-2], np.int64)
    degrees[targets.new_indices[: len(old_degrees)]] = old_degrees
    return replace(edges, index=index, indptr=offsets_of(degrees), target_nodes=targets.nodes)
