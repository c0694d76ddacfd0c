"""Draw from an index. Everything here works on items: an item is one node in one sample."""

from typing import NamedTuple

import numpy as np

from graphetl.arrays.memory import empty
from graphetl.arrays.segments import NOTHING, counts_of, expand, offsets_of, owners, sort_within
from graphetl.arrays.types import F64, I64, U8, U64
from graphetl.arrays.values import Sparse, take
from graphetl.graph.adjacency import Adjacency
from graphetl.graph.graph import HopIndex
from graphetl.sampling import growth_kernels, kernels, weighted_kernels
from graphetl.sampling.plan import ALL, DrawRule


class TooManyEdges(Exception):
    """Some samples together have more edges than they were allowed."""


class Slots(NamedTuple):
    """Some slots of an index, item after item."""

    counts: I64  # [items]
    slots: I64


class Choices(NamedTuple):
    """What each item may choose from: its node's slots from `starts` to `stops`. Each array is [items].

    The last positions of a range may stand for `appended_slots`, so a draw needs no copy of a hub's slots.
    """

    nodes: I64
    starts: I64
    stops: I64
    states: U64  # from which its random numbers follow; empty if the draw is not random
    banned: I64  # a source that it must skip, or -1; empty if no item has one
    appended_slots: Sparse | None = None  # by item; None if every position is its own slot

    def of(self, items: I64) -> "Choices":
        """Those of some items."""
        return Choices(
            nodes=self.nodes[items],
            starts=self.starts[items],
            stops=self.stops[items],
            states=self.states[items] if len(self.states) else self.states,
            banned=self.banned[items] if len(self.banned) else self.banned,
            appended_slots=None if self.appended_slots is None else take(self.appended_slots, items),
        )

    def append_slots(self, slots: Sparse) -> "Choices":
        """Return choices whose ranges also cover `slots`, which lie at or after each item's stop."""
        counts = counts_of(slots.indptr)
        is_contiguous = (slots.keys == expand(self.stops, counts)).all()
        return self._replace(stops=self.stops + counts, appended_slots=None if is_contiguous else slots)

    def resolve_slots(self, positions: Slots) -> I64:
        """Return the index's slot for each of `positions` in the items' ranges."""
        if self.appended_slots is None:
            return positions.slots
        items = owners(positions.counts)
        offsets = self.appended_slots.indptr
        entries = (offsets[1:] - self.stops).take(items) + positions.slots
        is_appended = entries >= offsets.take(items)
        slots = positions.slots.copy()
        slots[is_appended] = self.appended_slots.keys.take(entries[is_appended])
        return slots


def draw(index: HopIndex, rule: DrawRule, choices: Choices, most_edges: int) -> Slots:
    """Each item's draw, in the order of drawing. Raises `TooManyEdges` if they could come to more than `most_edges`."""
    room, widest = growth_kernels.measure_draws(choices.starts, choices.stops, rule.fanout)
    if room > most_edges:
        raise TooManyEdges
    counts = empty(len(choices.nodes))
    slots = empty(room + 1)  # a kernel writes each slot before it knows whether to keep it
    common = (index.adjacency.sources, choices.starts, choices.stops, choices.banned, rule.fanout, counts, slots)

    if index.is_best_last and index.times is not None:
        total = kernels.draw_latest(*common, index.times)
    elif rule.method == "topk" and index.ranks is None:
        total = kernels.draw_first(*common)
    elif index.ranks is not None and rule.fanout == ALL:
        total = kernels.draw_first(*common)
        slots[:total] = slots[sort_within(offsets_of(counts), index.ranks.take(slots[:total]))]
    elif index.ranks is not None:
        by_rank = NOTHING if index.slots_by_rank is None else index.slots_by_rank
        total = kernels.draw_best(*common, index.ranks, by_rank, index.adjacency.indptr.take(choices.nodes))
    elif index.weights is not None and index.weight_sums is not None:
        weighing = (_no_marks(widest), index.weights, index.weight_sums, np.empty(widest))
        total = weighted_kernels.draw_weighted(*common, choices.states, rule.replace, *weighing)
    elif rule.replace:
        total = kernels.draw_with_replacement(*common, choices.states, _no_marks(widest))
    else:
        total = kernels.draw_uniform(*common, choices.states, np.zeros(widest, np.int32))
    return Slots(counts, slots[:total])


def draw_among(index: HopIndex, rule: DrawRule, choices: Choices, allowed: Slots, most_edges: int) -> Slots:
    """As `draw`, where each item may choose only from its `allowed` positions."""
    offsets = offsets_of(allowed.counts)
    slots = choices.resolve_slots(allowed)
    weights = None if index.weights is None else index.weights.take(slots)
    narrowed = HopIndex(
        Adjacency(offsets, index.adjacency.sources.take(slots), None),
        times=index.times.take(slots) if index.is_best_last and index.times is not None else None,
        weights=weights,
        weight_sums=None if weights is None else sums_before(offsets, weights),
        ranks=None if index.ranks is None else index.ranks.take(slots),
        is_best_last=index.is_best_last,
    )
    items = np.arange(len(allowed.counts))
    drawn = draw(narrowed, rule, Choices(items, offsets[:-1], offsets[1:], choices.states, choices.banned), most_edges)
    return Slots(drawn.counts, allowed.slots.take(drawn.slots))


def sums_before(offsets: I64, weights: F64) -> F64:
    """For each slot, the weight of its node's earlier slots."""
    sums = np.empty(len(weights))
    weighted_kernels.sum_before(offsets, weights, sums)
    return sums


def _no_marks(count: int) -> U8:
    """One cleared bit for each of `count` slots."""
    return np.zeros(count // 8 + 1, np.uint8)
