"""Find the edges that are the links of some samples, so that other samples do not see them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from graphetl.arrays.segments import among
from graphetl.arrays.types import I64, Array, Mask
from graphetl.graph.pairs import PairKeys
from graphetl.reading.table_data import NEVER
from graphetl.schema.model import Schema
from graphetl.tasks.sample_set import SampleSet

Hidden = Callable[[Array, Array, I64], Mask]  # from some edges' sources, targets and rows to those that are hidden


class HiddenLinks:
    """The links of the samples that `is_hidden` marks. Samples at or after `before` are ignored for timed edges."""

    def __init__(self, schema: Schema, samples: SampleSet, is_hidden: Mask, before: int = NEVER) -> None:
        self._schema = schema
        self._samples = samples
        self._is_hidden = is_hidden
        self._before = before
        self._keys = PairKeys(*schema.root_types)

    def create_matcher(self, edge_type: str, edge_times: I64 | None) -> Hidden | None:
        """Return the test for the hidden edges of `edge_type`, or None if there can be none.

        An untimed edge is hidden if it joins a hidden sample's roots. A timed edge must also have that sample's time.
        A sample table may ask before the link is made, so the predicted edges that follow, up to the pair's next
        sample, are hidden too.
        """
        table, source_type, _, _ = self._schema.edge_types[edge_type]
        if edge_times is None:
            if not self._is_hidden.any():
                return None
            return lambda sources, targets, _: among(self._keys.of(sources, targets, source_type), self._hidden_pairs)

        assert self._samples.times is not None
        if not (self._is_hidden & (self._samples.times < self._before)).any():
            return None
        includes_later = self._schema.samples.path is not None and table in self._schema.predicted_tables

        def is_edge_hidden(sources: Array, targets: Array, rows: I64) -> Mask:
            times = edge_times.take(rows)
            samples = self._timeline.find_latest_samples(self._keys.of(sources, targets, source_type), times)
            assert self._samples.times is not None
            is_hidden = (samples >= 0) & self._is_hidden[samples]
            return is_hidden if includes_later else is_hidden & (self._samples.times[samples] == times)

        return is_edge_hidden

    @cached_property
    def _hidden_pairs(self) -> I64:
        return np.sort(self._samples.compute_pair_keys()[self._is_hidden])

    @cached_property
    def _timeline(self) -> "PairTimeline":
        samples = self._samples
        assert samples.times is not None
        is_included = (samples.times < self._before) & ~samples.is_negative
        is_included &= among(samples.compute_pair_keys(), self._hidden_pairs)
        return PairTimeline(samples, np.flatnonzero(is_included), self._is_hidden)


class PairTimeline:
    """The link samples at `indices`, sorted by pair and time. Of two at one time, the one with `priority` is last."""

    def __init__(self, samples: SampleSet, indices: I64, priority: Mask) -> None:
        assert samples.times is not None
        pairs = samples.compute_pair_keys()[indices]
        times = samples.times[indices]
        order = np.lexsort((priority[indices], times, pairs))
        self._indices = indices[order]
        self._pairs = pairs[order]
        self._sorted_times = np.sort(times)
        self._sort_keys = self._compute_sort_keys(self._pairs, times[order])

    def _compute_sort_keys(self, pairs: I64, times: I64) -> I64:
        """Return one number for each (pair, time) that sorts as the tuple does."""
        time_ranks = np.searchsorted(self._sorted_times, times, "right")
        return np.searchsorted(self._pairs, pairs) * (len(self._pairs) + 1) + time_ranks

    def find_latest_samples(self, pairs: I64, times: I64) -> I64:
        """Return the index of each pair's latest sample at or before its time, or -1."""
        latest = np.searchsorted(self._sort_keys, self._compute_sort_keys(pairs, times), "right") - 1
        return np.where((latest >= 0) & (self._pairs[latest] == pairs), self._indices[latest], -1)
