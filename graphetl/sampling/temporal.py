"""The time cutoff. Samplers, fits, leak checks and the full graph all apply it through `TemporalFilter`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from graphetl.arrays.memory import empty
from graphetl.arrays.segments import among, counts_of, owners
from graphetl.arrays.types import I64, Array, Mask
from graphetl.arrays.values import Sparse
from graphetl.graph.graph import EdgeSet, HopIndex
from graphetl.graph.pairs import pair_keys
from graphetl.records.seeds import Roots
from graphetl.sampling import growth_kernels, temporal_kernels
from graphetl.sampling.plan import Step

_MIN_TIME = np.iinfo(np.int64).min


def compute_window_starts(cutoffs: I64, window: int) -> I64:
    """Return the earliest visible time for each of `cutoffs`, without overflow."""
    return np.maximum(cutoffs, _MIN_TIME + window) - window


@dataclass(frozen=True, eq=False)
class TemporalFilter:
    """Decides which rows each of some samples may see.

    - A row is visible if its time is strictly before the sample's cutoff.
    - A root is also visible at the cutoff. Such a simultaneous root sees the references of its own row.
    - An edge must not be older than the window.

    In every method, `sample_indices` has the sample of each tested row, or is one index for all rows.
    """

    cutoffs: I64  # [samples]
    window_starts: I64 | None = None  # [samples]
    simultaneous_roots: Mapping[str, I64] = field(default_factory=dict)  # by type: sorted pair_keys(sample, node)

    @classmethod
    def from_times(cls, sample_times: I64, window: int | None = None) -> Self:
        """Create the filter of samples at `sample_times` that look back `window` ticks."""
        return cls(sample_times, None if window is None else compute_window_starts(sample_times, window))

    def with_roots(self, roots: Sequence[Roots], node_times: Mapping[str, I64]) -> Self:
        """Return a filter that knows which `roots` are simultaneous. Types that `node_times` lacks have none."""
        keys_by_type: dict[str, I64] = {}
        for node_type, nodes in roots:
            if node_type not in node_times:
                continue
            sample_indices = owners(counts_of(nodes.indptr))
            is_simultaneous = node_times[node_type].take(nodes.keys) == self.cutoffs.take(sample_indices)
            if is_simultaneous.any():
                keys = pair_keys(sample_indices, nodes.keys)[is_simultaneous]
                keys_by_type[node_type] = np.sort(np.concatenate([keys_by_type.get(node_type, keys[:0]), keys]))
        return replace(self, simultaneous_roots=keys_by_type)

    def is_past(self, times: I64, sample_indices: I64 | int, includes_cutoff: Mask | bool = False) -> Mask:
        """Test which rows pass the cutoff. Those that `includes_cutoff` marks, such as roots, may also be at it."""
        cutoffs = self.cutoffs.take(sample_indices)
        if includes_cutoff is False:
            return times < cutoffs
        return (times < cutoffs) | (includes_cutoff & (times == cutoffs))

    def is_simultaneous_root(self, node_type: str, nodes: Array, sample_indices: I64) -> Mask | bool:
        """Test which `nodes` are roots whose time equals their sample's."""
        keys = self.simultaneous_roots.get(node_type)
        return False if keys is None else among(pair_keys(sample_indices, nodes), keys)

    def is_in_window(self, edges: EdgeSet, index: HopIndex, slots: I64, sample_indices: I64 | int) -> Mask | bool:
        """Test which `slots` of `index` are not older than the window."""
        if self.window_starts is None or index.times is None:
            return True
        times = index.times.take(slots) if edges.times is None else edges.times.take(index.adjacency.rows_at(slots))
        return times >= self.window_starts.take(sample_indices)

    def is_edge_visible(
        self,
        edges: EdgeSet,
        index: HopIndex,
        slots: I64,
        sample_indices: I64 | int,
        includes_cutoff: Mask | bool = False,
    ) -> Mask:
        """Test which `slots` of `index` pass the cutoff and the window. `includes_cutoff` is as in `is_past`."""
        if index.times is None:
            return np.ones(len(slots), bool)
        is_past = self.is_past(index.times.take(slots), sample_indices, includes_cutoff)
        return is_past & self.is_in_window(edges, index, slots, sample_indices)

    def narrow_ranges(self, times: I64, offsets: I64, starts: I64, stops: I64) -> None:
        """Narrow each range [start, stop) of ascending `times` to its visible part, in place.

        `offsets` is [samples + 1], and partitions the ranges by sample.
        """
        growth_kernels.first_at_or_after(times, offsets, self.cutoffs, starts, stops, stops)
        if self.window_starts is not None:
            growth_kernels.first_at_or_after(times, offsets, self.window_starts, starts, stops, starts)

    def find_root_references(self, step: Step, index: HopIndex, offsets: I64, nodes: I64, stops: I64) -> Sparse | None:
        """Return, for each of `nodes`, the slots at the cutoff that are references of a simultaneous root.

        `stops` are the narrowed ends of the nodes' ranges. The result is None if `step` can have no such slot.
        """
        root_keys = self.simultaneous_roots.get(step.referring_type) if step.referring_type else None
        if root_keys is None or index.times is None:
            return None
        slot_offsets = empty(len(nodes) + 1)
        slots = empty(len(root_keys))  # a row has one reference of each type
        slot_count = temporal_kernels.find_root_references(
            index.adjacency.indptr,
            index.adjacency.sources,
            index.times,
            offsets,
            nodes,
            stops,
            self.cutoffs,
            root_keys,
            step.referring_end == "source",
            slot_offsets,
            slots,
        )
        return Sparse(slot_offsets, slots[:slot_count], None, 0)
