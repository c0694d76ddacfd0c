"""Kernels trust their indexes, so even arrays that have their checksums must fit one another."""

from collections.abc import Iterable, Mapping

from graphetl.arrays.segments import slices
from graphetl.arrays.types import Array
from graphetl.arrays.values import Sparse, Texts, Values
from graphetl.graph.graph import EdgeSet, Graph, HopIndex
from graphetl.live.records import LiveNegatives, LiveSamples
from graphetl.live.serving import LiveRequests
from graphetl.records.items import Store


def check_graph(graph: Graph, node_counts: Mapping[str, int]) -> None:
    """Raise `ValueError` if an index of the graph leads outside it. The graph must have its stores."""
    for name, nodes in graph.nodes.items():
        _require_length([nodes.keys, *_columns_of(nodes.store)], node_counts[name])
    for edges in graph.edges.values():
        for index in edges.indexes:
            _check_index(index, edges, node_counts)


def check_ids(ids_by_type: Mapping[str, Texts], node_counts: Mapping[str, int]) -> None:
    """Raise `ValueError` unless there is one whole text for each node."""
    for name, ids in ids_by_type.items():
        _require_length([ids], node_counts[name])
        _require_whole(ids)


def check_requests(requests: LiveRequests, node_counts: Mapping[str, int]) -> None:
    """Raise `ValueError` if a request could find a node that does not exist."""
    _require(requests.node_counts == node_counts)
    check_ids(requests.graph_ids, node_counts)
    for name, (index, _, births) in requests.roots.items():
        check_ids({name: index.ids}, node_counts)
        _require_length([index.hashes, index.numbers, births], node_counts[name])
        _require_below(index.numbers, node_counts[name])


def check_samples(samples: LiveSamples, sample_count: int, node_counts: Mapping[str, int]) -> None:
    """Raise `ValueError` if the samples' arrays do not fit each other, or name nodes that do not exist."""
    attributes = [attribute.values for attribute in samples.attributes.values()]
    by_sample = [values for name, values in samples.columns.items() if name not in samples.root_offsets]
    roots = [some.nodes for some in samples.roots]
    _require_length([samples.keys, samples.times, samples.is_training, *roots, *attributes, *by_sample], sample_count)
    for values in (*roots, *attributes, *samples.columns.values()):
        _require_whole(values)
    for some in samples.roots:
        _require_below(some.nodes.keys, node_counts[some.type])
    for name, offsets in samples.root_offsets.items():
        _require_length([offsets], sample_count + 1)
        _require_offsets(offsets, len(samples.columns[name]))


def check_negatives(negatives: LiveNegatives, node_counts: Mapping[str, int]) -> None:
    """Raise `ValueError` if a node that does not exist could be drawn."""
    request = negatives.request
    _require_below(request.candidates, node_counts[request.keys.second])
    if request.pool:
        _require_below(request.pool.nodes, node_counts[request.keys.second])


def _check_index(index: HopIndex, edges: EdgeSet, node_counts: Mapping[str, int]) -> None:
    adjacency = index.adjacency
    slot_count = len(adjacency.sources)
    _require_length([adjacency.indptr], node_counts[edges.target] + 1)
    _require_offsets(adjacency.indptr, slot_count)
    _require_below(adjacency.sources, node_counts[edges.source])
    by_slot = [adjacency.rows, index.times, index.weights, index.weight_sums, index.ranks, index.slots_by_rank]
    _require_length(by_slot, slot_count)
    if index.slots_by_rank is not None:
        _require_below(index.slots_by_rank, slot_count)
    for column in _columns_of(edges.store)[:1]:  # all have one length
        if adjacency.rows is None:
            _require(slot_count <= len(column))
        else:
            _require_below(adjacency.rows, len(column))


def _columns_of(store: Store) -> list[Values]:
    return [*store.features.values(), *([store.ids] if isinstance(store.ids, Texts) else [])]


def _require_whole(values: Values) -> None:
    if isinstance(values, Texts):
        _require_offsets(values.offsets, len(values.data))
    elif isinstance(values, Sparse):
        _require_offsets(values.indptr, len(values.keys))


def _require_offsets(offsets: Array, total: int) -> None:
    _require(len(offsets) > 0 and offsets[0] == 0 and offsets[-1] <= total)
    for part in slices(len(offsets) - 1):
        _require((offsets[part] <= offsets[part.start + 1 : part.stop + 1]).all())


def _require_below(numbers: Array, limit: int) -> None:
    unsigned = numbers.view(f"u{numbers.itemsize}")  # a negative number is then a huge one, so one pass finds both
    _require(not len(numbers) or int(unsigned.max()) < limit)


def _require_length(columns: Iterable[Values | None], length: int) -> None:
    _require(all(column is None or len(column) == length for column in columns))


def _require(holds: object) -> None:
    if not holds:
        raise ValueError("its arrays do not fit one another")
