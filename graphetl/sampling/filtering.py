"""Draws among edges that no index could choose beforehand, as a filter or the window depends on the sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphetl.arrays.memory import empty
from graphetl.arrays.segments import counts_of, expand, gather_runs, offsets_of, owners, runs_of, slabs, slices
from graphetl.arrays.types import I64, Mask
from graphetl.graph.graph import EdgeSet, HopIndex
from graphetl.sampling.draws import Choices, Slots, TooManyEdges, draw, draw_among
from graphetl.sampling.frontier import Arrivals, Frontier
from graphetl.sampling.plan import ALL, Candidates, DrawRule, EdgeFilter, Step

_CANDIDATES_AT_ONCE = 1 << 17
_GROWTH = 8  # of the part of a shuffle that has been tested, from one round to the next


class _Trial(NamedTuple):
    """Some slots of some of a frontier's items, which are to be tested."""

    items: I64
    offsets: I64  # [items + 1], into `slots`
    slots: I64


class _Kept(NamedTuple):
    """What some items gained in one round."""

    items: I64
    counts_before: I64  # [items]
    gained: Slots


@dataclass
class FilteredStep:
    """One step from one frontier. `choices` has the visible slots of the frontier's items."""

    edges: EdgeSet
    step: Step
    frontier: Frontier
    choices: Choices

    @property
    def _index(self) -> HopIndex:
        return self.edges.indexes[self.step.index]

    def draw(self, most_edges: int) -> Slots:
        """Each item's draw among the slots that pass. Raises `TooManyEdges` if they come to more than `most_edges`."""
        if self.step.rule.method == "uniform" and not self.step.rule.replace:
            return self._shuffle_then_test(most_edges)
        return self._test_then_draw(most_edges)

    def _test_then_draw(self, most_edges: int) -> Slots:
        """Test every visible slot, and draw among those that pass."""
        draws = []
        for slab in slabs(offsets_of(self.choices.stops - self.choices.starts), _CANDIDATES_AT_ONCE):
            items = np.arange(slab.start, slab.stop)
            choices = self.choices.of(items)
            degrees = choices.stops - choices.starts
            trial = _Trial(items, offsets_of(degrees), expand(choices.starts, degrees))
            drawn = draw_among(self._index, self.step.rule, choices, self._passing(trial), most_edges)
            most_edges -= len(drawn.slots)
            draws.append(drawn)
        return Slots(*map(np.concatenate, zip(*draws, strict=True)))

    def _shuffle_then_test(self, most_edges: int) -> Slots:
        """Keep the first slots of each item's shuffle that pass. That is a uniform draw, which tests few of a hub's.

        Each round tests a longer part of the shuffle, for the items that still lack some.
        """
        fanout = self.step.rule.fanout
        degrees = self.choices.stops - self.choices.starts
        counts = np.zeros(len(degrees), np.int64)
        all_kept = []
        tested = 0
        reach = min(fanout + fanout // 2, ALL)
        lacking = np.flatnonzero(degrees > 0)
        while len(lacking):
            for slab in slabs(offsets_of(np.minimum(degrees[lacking], reach)), _CANDIDATES_AT_ONCE):
                items = lacking[slab]
                passed = self._passing(self._shuffled(items, tested, reach))
                gained = _first_of(passed, fanout - counts[items])
                all_kept.append(_Kept(items, counts[items], gained))
                counts[items] += gained.counts
                most_edges -= len(gained.slots)
                if most_edges < 0:
                    raise TooManyEdges
            tested = reach
            reach = min(_GROWTH * reach, ALL)
            lacking = np.flatnonzero((counts < fanout) & (degrees > tested))
        return _by_item(all_kept, counts)

    def _shuffled(self, items: I64, start: int, stop: int) -> _Trial:
        """The slots from `start` to `stop` in the shuffles of some items."""
        counts, slots = draw(self._index, DrawRule(stop), self.choices.of(items), ALL)
        offsets = offsets_of(counts)
        if start:
            skipped = np.minimum(counts, start)
            offsets, slots = gather_runs(slots, offsets[:-1] + skipped, counts - skipped)
        return _Trial(items, offsets, slots)

    def _passing(self, trial: _Trial) -> Slots:
        """Those of the slots that pass a filter and lie in the window."""
        positions = trial.slots
        if self.choices.appended_slots is not None:
            slots = self.choices.of(trial.items).resolve_slots(Slots(counts_of(trial.offsets), positions))
            trial = trial._replace(slots=slots)
        passed = np.full(len(trial.slots), not self.step.filters)
        for previous_type, edge_filter in self.step.filters.items():
            if previous_type is None:
                self._test_once(edge_filter, trial, passed)
            else:
                self._test_for_each_arrival(edge_filter, self.frontier.arrivals[previous_type], trial, passed)

        if self.step.checks_own_times and (temporal_filter := self.frontier.temporal_filter):
            sample_indices = self.frontier.samples[trial.items].repeat(counts_of(trial.offsets))
            passed &= temporal_filter.is_in_window(self.edges, self._index, trial.slots, sample_indices)
        return Slots(counts_of(offsets_of(passed).take(trial.offsets)), positions.compress(passed))

    def _test_once(self, edge_filter: EdgeFilter, trial: _Trial, passed: Mask) -> None:
        """Mark the slots that pass a filter that reads the sample."""
        samples = self.frontier.samples[trial.items]
        for piece in _pieces(counts_of(trial.offsets)):
            candidates = Candidates(trial.slots[piece.span], samples[piece.runs].repeat(piece.counts), None)
            passed[piece.span] = edge_filter.passing(candidates, self.frontier.attributes)

    def _test_for_each_arrival(self, edge_filter: EdgeFilter, arrivals: Arrivals, trial: _Trial, passed: Mask) -> None:
        """Mark the slots that pass a filter for any of the edges that reached their item."""
        first_arrivals, arrival_counts = runs_of(arrivals.offsets, trial.items)
        all_reached = owners(arrival_counts)  # for each arrival, a position in the trial's items
        previous_rows = arrivals.rows.take(expand(first_arrivals, arrival_counts))
        item_samples = self.frontier.samples[trial.items]
        for piece in _pieces(counts_of(trial.offsets)[all_reached]):
            reached = all_reached[piece.runs]
            places = expand(trial.offsets[reached] + piece.skipped, piece.counts)
            samples = item_samples[reached].repeat(piece.counts) if edge_filter.sample_attributes else None
            candidates = Candidates(trial.slots.take(places), samples, previous_rows[piece.runs].repeat(piece.counts))
            passed[places[edge_filter.passing(candidates, self.frontier.attributes)]] = True


def _first_of(slots: Slots, most: I64) -> Slots:
    """Each item's first slots, up to its entry in `most`."""
    counts = np.minimum(slots.counts, most)
    _, first_slots = gather_runs(slots.slots, offsets_of(slots.counts)[:-1], counts)
    return Slots(counts, first_slots)


def _by_item(all_kept: list[_Kept], counts: I64) -> Slots:
    """The slots of all rounds, item after item. `counts` are the items' totals."""
    offsets = offsets_of(counts)
    slots = empty(offsets[-1])
    for items, counts_before, gained in all_kept:
        slots[expand(offsets[items] + counts_before, gained.counts)] = gained.slots
    return Slots(counts, slots)


class _Piece(NamedTuple):
    """A bounded stretch of some runs that are laid end to end. A long run, such as a hub's, spans several."""

    span: slice
    runs: slice  # those that it overlaps
    skipped: I64  # [runs]: how much of each came before it
    counts: I64  # [runs]: how much of each is in it


def _pieces(lengths: I64) -> Iterator[_Piece]:
    offsets = offsets_of(lengths)
    for span in slices(int(offsets[-1]), _CANDIDATES_AT_ONCE):
        first = np.searchsorted(offsets[1:], span.start, "right")
        stop = np.searchsorted(offsets[:-1], span.stop)
        if first < stop:
            bounds = offsets[first : stop + 1].clip(span.start, span.stop)
            yield _Piece(span, slice(first, stop), bounds[:-1] - offsets[first:stop], counts_of(bounds))
