"""Edges grouped by target, and ways to filter and reorder them in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from graphetl.arrays.memory import ArrayWriter, Scratch
from graphetl.arrays.segments import counts_of, offsets_of, slabs
from graphetl.arrays.threads import cached_property, ordered_map
from graphetl.arrays.types import I32, I64, Array
from graphetl.arrays.values import collect

Result = TypeVar("Result")

_SLAB_EDGES = 1 << 18


@dataclass(frozen=True, eq=False)
class Adjacency:
    """The edges of one type, by target. An edge's place here is its slot: node t has indptr[t]:indptr[t + 1].

    `rows` is each slot's row in the edge table. If that table holds nothing but the ends, `rows` only tells parallel
    edges apart. None stands for the slots' own numbers, as also where the table is in this order already.
    """

    indptr: I64  # [targets + 1]
    sources: I32  # [slots]
    rows: I64 | None  # [slots]

    def rows_at(self, slots: I64) -> I64:
        """The table's rows for some slots."""
        return slots if self.rows is None else self.rows.take(slots)

    def map(self, work: Callable[["Slab"], Result], workers: int) -> Iterator[Result]:
        """The result of `work` for each slab, in order."""
        return ordered_map(lambda nodes: work(Slab(self, nodes)), slabs(self.indptr, _SLAB_EDGES), workers)

    def column(self, work: Callable[["Slab"], Array], scratch: Scratch, workers: int) -> Array:
        """[slots]: the values that `work` gives for each slab's slots."""
        return collect(self.map(work, workers), scratch)

    def rearrange(self, choose: Callable[["Slab"], I64], scratch: Scratch, workers: int) -> "Adjacency":
        """Keep the slots that `choose` gives for each slab, in that order. It must leave them grouped by target."""

        def chosen_edges(slab: Slab) -> tuple[Array, Array, Array]:
            chosen = choose(slab)
            degrees = np.bincount(slab.targets[chosen] - slab.nodes.start, minlength=len(slab.offsets) - 1)
            return degrees, slab.sources[chosen].astype(np.int32), slab.rows[chosen]

        writers = [ArrayWriter(scratch) for _ in range(3)]
        for arrays in self.map(chosen_edges, workers):
            for writer, array in zip(writers, arrays, strict=True):
                writer.append(array)
        degrees, sources, rows = (writer.finish() for writer in writers)
        return Adjacency(offsets_of(degrees), sources, rows)


class Slab:
    """The incoming edges of a run of nodes: few enough to work on in memory. Its arrays have one entry per slot."""

    def __init__(self, adjacency: Adjacency, nodes: slice) -> None:
        self._adjacency = adjacency
        self.nodes = nodes
        self.slots = slice(adjacency.indptr[nodes.start], adjacency.indptr[nodes.stop])
        self.offsets = adjacency.indptr[nodes.start : nodes.stop + 1] - self.slots.start  # [nodes + 1], from 0

    @cached_property
    def targets(self) -> I64:
        """Each edge's target node."""
        return np.arange(self.nodes.start, self.nodes.stop).repeat(counts_of(self.offsets))

    @cached_property
    def sources(self) -> I64:
        """Each edge's source node."""
        return self._adjacency.sources[self.slots].astype(np.int64)

    @cached_property
    def rows(self) -> I64:
        """Each edge's row in its table."""
        rows = self._adjacency.rows
        return np.arange(self.slots.start, self.slots.stop) if rows is None else rows[self.slots]
