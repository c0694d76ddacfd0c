"""From a plain graph and its order to `LayeredGraph`s. Each feature is copied once, straight to its final rows."""

from itertools import pairwise

import numpy as np

from graphetl.arrays.segments import counts_of
from graphetl.arrays.types import I64
from graphetl.records.hop_order import HopOrder
from graphetl.records.items import Items, Store
from graphetl.records.layered import LayeredEdges, LayeredGraph, LayeredNodes
from graphetl.records.subgraphs import Nodes, Subgraphs


def lay_out(graph: Subgraphs, bounds: I64, order: HopOrder, hops: int) -> list[LayeredGraph]:
    """What lies within `hops` of the roots, for the samples between each two bounds."""
    batches = [
        LayeredGraph({}, {}, {}, {name: counts[start:stop] for name, counts in graph.root_counts.items()})
        for start, stop in pairwise(bounds.tolist())
    ]
    sizes = counts_of(bounds)
    places_in_batch = np.arange(len(graph)) - bounds[:-1].repeat(sizes)  # of each sample

    for name, nodes in graph.nodes.items():
        node_bounds, kept = order.nodes_within(name, hops)
        stores = _stores(nodes, kept, node_bounds)
        samples = places_in_batch.repeat(nodes.counts).take(kept)
        for number, batch in enumerate(batches):
            own_samples = samples[node_bounds[number] : node_bounds[number + 1]]
            hop_ends = order.counts[name][:, number].tolist()
            batch.nodes[name] = LayeredNodes(
                stores[number], rows=None, sample_index=own_samples, sample_count=int(sizes[number]), hop_ends=hop_ends
            )
            batch.roots[name] = np.arange(hop_ends[0])

    for name, edges in graph.edges.items():
        ordered = order.edges_within(name, hops)
        stores = _stores(edges, ordered.positions, ordered.bounds)
        for batch, store, index, indptr in zip(batches, stores, ordered.indexes, ordered.indptrs, strict=True):
            targets = batch.nodes[edges.target]
            batch.edges[name] = LayeredEdges(store, None, index, indptr, edges.source, edges.target, targets)
    return batches


def _stores(items: Items, positions: I64, bounds: I64) -> list[Store]:
    """For each batch, a store of only its run of `positions`."""
    # `Nodes` copies the features of all its runs at once, and then cuts them. Here each run is a batch.
    own_features = {name: values.take(positions, axis=0) for name, values in items.own_features.items()}
    by_batch = Nodes(counts_of(bounds), items.store, items.store_rows(positions), own_features=own_features)
    return [by_batch.store_of_samples(number, number + 1) for number in range(len(bounds) - 1)]
