"""Make the indexes that hops draw from. Whatever does not depend on the sample is done here, once."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np

from graphetl.arrays.hashing import hash_texts
from graphetl.arrays.resources import Resources
from graphetl.arrays.segments import is_sorted_within, sort_within
from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import I64, Array
from graphetl.graph.adjacency import Adjacency, Slab
from graphetl.graph.connecting import connect, connect_undirected
from graphetl.graph.graph import HopIndex
from graphetl.preparing.conditions import Attributes, Condition, require
from graphetl.preparing.inputs import Inputs
from graphetl.preparing.weights import Criterion, Weigh, checked_weights, sort_keys
from graphetl.sampling.draws import sums_before
from graphetl.schema.sampling import Hop
from graphetl.tasks.visibility import Audience, EdgeRules

PerSlot = Callable[[Slab], Array]  # one value for each of a slab's edges


class Indexer:
    """The indexes of one edge type. Hops that can share one do."""

    def __init__(self, inputs: Inputs, name: str, rules: EdgeRules, resources: Resources) -> None:
        schema = inputs.schema
        self.edge_type = schema.edge_types[name]
        self.rules = rules
        self.indexes: list[HopIndex] = []
        self.scopes: dict[str, tuple[str, Attributes]] = {
            "edge": (f"edge type {name}", inputs.edge_attributes(self.edge_type.table)),
            "neighbor": (f"node type {self.edge_type.source}", inputs.node_attributes(self.edge_type.source)),
        }
        self._edges = inputs.edges[self.edge_type.table]
        self._sources = inputs.nodes[self.edge_type.source]
        self._target_count = inputs.nodes[self.edge_type.target].count
        self._is_undirected = schema.edges[self.edge_type.table].undirected
        self._is_timed = rules.edge_times is not None or rules.source_times is not None
        self._scratch = resources.scratch
        self._workers = resources.workers
        self._numbers: dict[tuple[object, ...], int] = {}
        self._plain: dict[Hashable, HopIndex] = {}  # in the order of their table or of time, by their filters

    def for_hop(self, hop: Hop, condition: Condition | None, audience: Audience) -> int:
        """The number of a hop's index. `condition` is the hop's filter, if it reads only the edge and the neighbour."""
        _ = self.has_late_sources  # now, and not on each of the threads that will ask
        edges = (condition and hop.where, self.rules.hidden.get(audience))
        needs = (*edges, hop.method, hop.by, hop.descending)
        if needs not in self._numbers:
            self._numbers[needs] = self._add(self._arrange(hop, self._filters(condition, audience), edges))
        return self._numbers[needs]

    def by_source(self, audience: Audience) -> int:
        """The number of an index of the visible edges that is sorted by source."""
        needs = ("by source", self.rules.hidden.get(audience))
        if needs not in self._numbers:
            adjacency = self._rearranged(self._filters(None, audience), [lambda slab: slab.sources])
            self._numbers[needs] = self._add(HopIndex(adjacency, self._times_of(adjacency)))
        return self._numbers[needs]

    def _add(self, index: HopIndex) -> int:
        self.indexes.append(index)
        return len(self.indexes) - 1

    @cached_property
    def has_late_sources(self) -> bool:
        """Whether some edge is older than its source, so that an index's time for it is not its own."""
        own_times = self.rules.edge_times
        source_times = self.rules.source_times
        if own_times is None or source_times is None:
            return False
        is_late = self._all_edges.map(
            lambda slab: (source_times[slab.sources] > own_times[slab.rows]).any(), self._workers
        )
        return any(is_late)

    def weights(self, name: str, edges: Adjacency, may_be_negative: bool = False) -> Weigh:
        """The attribute of this name as weights, once it has proved usable for all of `edges`."""
        return checked_weights(self._criterion(name), edges, may_be_negative, self._workers)

    def _criterion(self, written: str) -> Criterion:
        scope, _, column = written.partition(".")
        if scope not in self.scopes or not column:
            scope = "edge"
            column = written
        owner, attributes = self.scopes[scope]
        table = self._edges if scope == "edge" else self._sources
        return Criterion(written, column, scope == "edge", require(attributes, scope, column, owner), table)

    def _filters(self, condition: Condition | None, audience: Audience) -> list[PerSlot]:
        filters: list[PerSlot] = []
        if is_hidden := self.rules.hidden.get(audience):
            filters.append(lambda slab: ~is_hidden(slab.sources, slab.targets, slab.rows))
        if condition:
            filters.append(lambda slab: condition.passes({"edge": slab.rows, "neighbor": slab.sources}, len(slab.rows)))
        return filters

    def _arrange(self, hop: Hop, filters: list[PerSlot], edges: Hashable) -> HopIndex:
        """`edges` is equal for equal filters."""
        if hop.method == "weighted":
            return self._for_weighted(str(hop.by), filters)
        if hop.by is not None and not self._is_slot_time(self._criterion(hop.by)):
            return self._for_topk(self._criterion(hop.by), hop.descending, filters)
        if edges not in self._plain:
            adjacency = self._rearranged(filters, [self._slot_times] if self._is_timed else [])
            self._plain[edges] = HopIndex(adjacency, self._times_of(adjacency))
        # The order that the cut-off needs is also the ranking by time, from one end or the other.
        return replace(self._plain[edges], is_best_last=hop.descending)

    def _for_weighted(self, name: str, filters: list[PerSlot]) -> HopIndex:
        weigh = self.weights(name, self._rearranged(filters, []))

        def weights_of(slab: Slab) -> Array:
            return weigh(slab.rows, slab.sources)

        def weight_keys(slab: Slab) -> I64:
            return weights_of(slab).view(np.int64)  # the bits of positive floats sort as they do

        order = self._slot_times if self._is_timed else weight_keys
        adjacency = self._rearranged([*filters, lambda slab: weights_of(slab) > 0], [order])
        weights = self._column(adjacency, weights_of)
        sums = self._column(adjacency, lambda slab: sums_before(slab.offsets, weights[slab.slots]))
        return HopIndex(adjacency, self._times_of(adjacency), weights, sums)

    def _for_topk(self, criterion: Criterion, descending: bool, filters: list[PerSlot]) -> HopIndex:
        keys = sort_keys(criterion, descending)
        if not self._is_timed:
            return HopIndex(self._rearranged(filters, [keys]))  # a stable sort leaves ties in their order

        def ties(slab: Slab) -> I64:
            return self._rank_sources(slab) if self._is_undirected else slab.rows

        adjacency = self._rearranged(filters, [self._slot_times])
        by_rank = self._column(
            adjacency, lambda slab: slab.slots.start + sort_within(slab.offsets, keys(slab), ties(slab))
        )
        ranks = self._column(adjacency, lambda slab: _inverse(by_rank[slab.slots] - slab.slots.start))
        return HopIndex(adjacency, self._times_of(adjacency), ranks=ranks, slots_by_rank=by_rank)

    def _is_slot_time(self, criterion: Criterion) -> bool:
        """Whether it is, for every edge, the time at which both the edge and its source exist."""
        attribute = criterion.attribute
        if criterion.is_of_edge:
            return attribute.values is self.rules.edge_times and not self.has_late_sources
        return self.rules.edge_times is None and attribute.values is self.rules.source_times and attribute.valid is None

    def _slot_times(self, slab: Slab) -> I64:
        """When both the edge and its source exist."""
        if self.rules.edge_times is not None and not self.has_late_sources:
            return self.rules.edge_times.take(slab.rows)
        ends = ((self.rules.edge_times, slab.rows), (self.rules.source_times, slab.sources))
        return np.maximum.reduce([times.take(rows) for times, rows in ends if times is not None])

    def _times_of(self, adjacency: Adjacency) -> I64 | None:
        if adjacency.rows is None and self.rules.edge_times is not None and not self.has_late_sources:
            return self.rules.edge_times
        return self._column(adjacency, self._slot_times) if self._is_timed else None

    def _column(self, adjacency: Adjacency, values: PerSlot) -> Array:
        return adjacency.column(values, self._scratch, self._workers)

    def _rearranged(self, filters: Sequence[PerSlot], order: Sequence[PerSlot]) -> Adjacency:
        """The edges that pass all filters, with each target's sorted by the keys in `order`."""
        if not filters and self._is_in_order(order):
            return self._all_edges

        def choose(slab: Slab) -> I64:
            slots = sort_within(slab.offsets, *(keys(slab) for keys in order))
            if not filters:
                return slots
            passes = np.all([edge_filter(slab) for edge_filter in filters], axis=0)
            return slots[passes[slots]]

        return self._all_edges.rearrange(choose, self._scratch, self._workers)

    def _is_in_order(self, order: Sequence[PerSlot]) -> bool:
        """Tables are often in order of time already."""
        if len(order) != 1:
            return not order
        return all(self._all_edges.map(lambda slab: is_sorted_within(slab.offsets, order[0](slab)), self._workers))

    def _rank_sources(self, slab: Slab) -> I64:
        """Return the order of undirected neighbours: listed nodes by row, then created nodes by a hash of their ids."""
        return self._source_ranks.take(slab.sources) if self._sources.created else slab.sources

    @cached_property
    def _source_ranks(self) -> I64:
        """A created node's number is that of its first mention, which may be in a hidden row."""
        listed_count = self._sources.count - self._sources.created
        ranks = np.arange(self._sources.count)
        ranks[listed_count:] = listed_count + _inverse(np.argsort(hash_texts(self._sources.id_texts)[listed_count:]))
        return ranks

    @cached_property
    def _all_edges(self) -> Adjacency:
        edges = self._edges
        sources = edges.nodes["target" if self.edge_type.mirrored else "source"]
        targets = edges.nodes["source" if self.edge_type.mirrored else "target"]
        if self._is_undirected:
            return connect_undirected(
                sources, targets, edges.times, self._target_count, self._scratch, self._workers, self._rank_sources
            )
        holds_more_than_ends = edges.ids is not None or bool(edges.features or edges.attributes or edges.time)
        return connect(sources, targets, self._target_count, holds_more_than_ends, self._scratch, self._workers)


def _inverse(permutation: I64) -> I64:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse
