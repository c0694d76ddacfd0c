"""`propagate`: replace a node feature, hop by hop, with means over each node's chosen neighbours."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphetl.arrays.segments import counts_of, distinct, offsets_of, owners, slabs, sort_within
from graphetl.arrays.threads import ordered_map
from graphetl.arrays.types import F64, I64, Array
from graphetl.arrays.values import Sparse, Values, byte_count, collect, take
from graphetl.graph.adjacency import Adjacency
from graphetl.graph.graph import Graph
from graphetl.preparing import kernels
from graphetl.preparing.planning import Planner
from graphetl.preparing.weights import Weigh
from graphetl.sampling.following import follow
from graphetl.sampling.frontier import Frontier
from graphetl.sampling.plan import ALL, Step
from graphetl.schema.model import Key
from graphetl.schema.sampling import Propagation
from graphetl.tasks.visibility import Audience

_SLAB_BYTES = 32 << 20
_BYTES_PER_EDGE = 64  # beside its source's values


class _WeightedStep(NamedTuple):
    step: Step
    adjacency: Adjacency
    weigh: Weigh


class _Terms(NamedTuple):
    """Weighted sums: sum `targets[i]` gets `weights[i]` times the values of the node `sources[i]`."""

    targets: I64
    sources: I64
    weights: F64


def propagate(planner: Planner, key: Key, node_type: str, spec: Propagation, values: Values) -> Values:
    """A feature of all nodes of one type, dense or sparse, after all hops of `spec`."""
    scratch, workers = planner.resources
    for number, hop in enumerate(spec.hops):
        edge_types = hop.named_types or planner.schema.loops_of(node_type)
        steps = [planner.step((*key, "hops", number), hop, name, Audience.PROPAGATION, {}, []) for name in edge_types]
        with planner.blaming(*key, "weight"):
            weighted = [_weighted(planner, step, spec) for step in steps]
        averager = _Averager(planner.graph(), weighted, spec.softmax, values)
        values = collect(ordered_map(averager.means, averager.runs_of_nodes(), workers), scratch)
    return values


def _weighted(planner: Planner, step: Step, spec: Propagation) -> _WeightedStep:
    indexer = planner.indexers[step.edge_type]
    adjacency = indexer.indexes[step.index].adjacency
    if spec.weight is None:
        return _WeightedStep(step, adjacency, lambda rows, sources: np.ones(len(rows)))
    return _WeightedStep(step, adjacency, indexer.weights(spec.weight, adjacency, may_be_negative=spec.softmax))


@dataclass(frozen=True)
class _Averager:
    """One hop of a propagation."""

    graph: Graph
    steps: list[_WeightedStep]
    softmax: bool
    values: Values

    def runs_of_nodes(self) -> list[slice]:
        """All nodes, in runs whose neighbours' values fit in a bounded amount of memory."""
        count = len(self.values)
        term_offsets = np.sum([step.adjacency.indptr for step in self.steps], axis=0) + np.arange(count + 1)
        term_bytes = _BYTES_PER_EDGE + byte_count(self.values) // max(count, 1)
        return list(slabs(term_offsets, max(1, _SLAB_BYTES // term_bytes)))

    def means(self, run: slice) -> Values:
        """The new values of a run of nodes."""
        nodes = np.arange(run.start, run.stop)
        terms = _as_shares(self._neighbours(nodes), nodes, self.softmax)
        if isinstance(self.values, Sparse):
            return _add_sparse(self.values, terms, len(nodes))
        return _add_dense(np.asarray(self.values), terms, len(nodes))

    def _neighbours(self, nodes: I64) -> _Terms:
        frontier = Frontier(np.array([0, len(nodes)]), nodes, keys=np.zeros(1, np.uint64))  # as one sample
        by_step = []
        for step, adjacency, weigh in self.steps:
            counts, slots, _ = follow(self.graph, step, frontier, ALL)
            sources = adjacency.sources.take(slots).astype(np.int64)
            by_step.append(_Terms(owners(counts), sources, weigh(adjacency.rows_at(slots), sources)))
        return _Terms(*map(np.concatenate, zip(*by_step, strict=True)))


def _as_shares(terms: _Terms, nodes: I64, softmax: bool) -> _Terms:
    """Terms whose weights add up to 1 for each node. One with no weight at all keeps its own values."""
    targets, sources, weights = terms
    if softmax:
        largest = np.full(len(nodes), -np.inf)
        np.maximum.at(largest, targets, weights)
        weights = np.exp(weights - largest[targets])
    totals = np.bincount(targets, weights, len(nodes))
    counted = np.flatnonzero(weights > 0)
    alone = np.flatnonzero(totals == 0)
    return _Terms(
        targets=np.append(targets[counted], alone),
        sources=np.append(sources[counted], nodes[alone]),
        weights=np.append(weights[counted] / totals[targets[counted]], np.ones(len(alone))),
    )


def _add_dense(values: Array, terms: _Terms, count: int) -> Array:
    sums = np.zeros((count, values.shape[1]))
    flat = values.reshape(-1)
    narrow = flat if flat.dtype == np.float32 else np.zeros(0, np.float32)
    wide = flat if flat.dtype == np.float64 else np.zeros(0)
    kernels.add_rows(*terms, narrow, wide, values.shape[1], sums.reshape(-1))
    return sums.astype(values.dtype)


def _add_sparse(values: Sparse, terms: _Terms, count: int) -> Sparse:
    by_target = np.argsort(terms.targets, kind="stable")
    rows = take(values, terms.sources[by_target])
    assert rows.values is not None
    products = rows.values * terms.weights[by_target].repeat(counts_of(rows.indptr))
    product_offsets = rows.indptr[offsets_of(np.bincount(terms.targets, minlength=count))]

    indptr, keys, key_ranks = distinct(product_offsets, rows.keys)
    sums = np.bincount(indptr[:-1].repeat(counts_of(product_offsets)) + key_ranks, products, len(keys))
    by_key = sort_within(indptr, keys)
    return Sparse(indptr, keys[by_key], sums[by_key].astype(rows.values.dtype), values.dim)
