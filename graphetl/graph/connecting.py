"""An edge table as an adjacency."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from graphetl.arrays.memory import Scratch
from graphetl.arrays.segments import group_by, offsets_of_sorted, slices, sort_within
from graphetl.arrays.types import I32, I64
from graphetl.arrays.values import collect
from graphetl.graph.adjacency import Adjacency, Slab


def connect(
    sources: I32, targets: I32, target_count: int, keeps_rows: bool, scratch: Scratch, workers: int
) -> Adjacency:
    """Directed edges. Each target's are in the order of their table. `keeps_rows` is whether anything reads by row."""
    if (indptr := offsets_of_sorted(targets, target_count, scratch)) is not None:  # as the reverse of a reference is
        return Adjacency(indptr, sources, None)
    columns = [sources]
    if keeps_rows:
        columns.append(collect((np.arange(rows.start, rows.stop) for rows in slices(len(sources))), scratch))
    indptr, grouped = group_by(targets, target_count, columns, scratch, workers)
    return Adjacency(indptr, grouped[0], grouped[1] if keeps_rows else None)


def connect_undirected(
    sources: I32,
    targets: I32,
    times: I64 | None,
    node_count: int,
    scratch: Scratch,
    workers: int,
    rank_sources: Callable[[Slab], I64] = lambda slab: slab.sources,
) -> Adjacency:
    """The listed edges, and the mirror of each where the table lacks one with the same time.

    Neighbours are sorted by `rank_sources`, so a table that lists each edge one way and one that lists both give the
    same draws.
    """
    listed_count = max(len(sources), 1)
    both_sources = _joined(sources, targets, scratch)
    both_targets = _joined(targets, sources, scratch)
    doubled = connect(both_sources, both_targets, node_count, True, scratch, workers)
    adjacency = doubled.rearrange(
        lambda slab: _without_spare_mirrors(slab, rank_sources(slab), times, listed_count), scratch, workers
    )
    assert adjacency.rows is not None
    np.remainder(adjacency.rows, listed_count, out=adjacency.rows)  # a mirror reads the row that it mirrors
    return adjacency


def _joined(first: I32, second: I32, scratch: Scratch) -> I32:
    pieces = ([nodes[rows] for rows in slices(len(nodes))] for nodes in (first, second))
    return collect(chain.from_iterable(pieces), scratch)


def _without_spare_mirrors(slab: Slab, source_ranks: I64, times: I64 | None, listed_count: int) -> I64:
    """The slots to keep, sorted by source and time. The added mirrors are those with rows past the table's."""
    keys = [source_ranks] if times is None else [source_ranks, times[slab.rows % listed_count]]
    order = sort_within(slab.offsets, *keys)

    starts_run = np.zeros(len(order), bool)  # of equal edges
    starts_run[:1] = True
    for key in (slab.targets, *(key[order] for key in keys)):
        starts_run[1:] |= key[1:] != key[:-1]
    run = starts_run.cumsum() - 1
    is_mirror = slab.rows[order] >= listed_count
    listed_in_run = np.bincount(run[~is_mirror], minlength=len(order))[run]

    # In a run of equal edges the listed ones come first, and each cancels one mirror.
    position_in_run = np.arange(len(order)) - np.flatnonzero(starts_run)[run]
    is_cancelled = is_mirror & (position_in_run < 2 * listed_in_run)
    return order[~is_cancelled]
