"""The loops of the weighted draw. They keep to the words and the rules of `kernels`."""

from __future__ import annotations

import numpy as np

from graphetl.arrays.hashing import GOLDEN
from graphetl.arrays.jit import helper, kernel
from graphetl.arrays.primitives import prefetch
from graphetl.arrays.types import F64, I32, I64, U64, OutF64, OutI64, OutU8
from graphetl.sampling.kernels import ban_of, chance, clear_marks, is_allowed, is_marked, mark

_MOST_WEIGHTED_MISSES = 256  # useless draws in a row, after which even a hub sums its weights afresh
_LEAST_SHARE = 1e-6  # of a stored sum: a weight below it would lose too many digits when added to that sum
_HUB_DEGREE = 256  # above it, each probe of a search is a cache miss
_PARTS = 4  # into which a search cuts its range at each step. Their probes do not wait for each other


@kernel
def sum_before(offsets: I64, weights: F64, out: OutF64) -> None:
    """For each slot, the weight of the earlier slots of its node."""
    for node in range(len(offsets) - 1):
        total = 0.0
        for slot in range(offsets[node], offsets[node + 1]):
            out[slot] = total
            total += weights[slot]


@helper
def _narrow_by_guessing(sums: F64, lo: int, hi: int, value: float) -> tuple[int, int]:
    """A shorter range of a hub's sums that still holds `value`, found by supposing that they rise evenly."""
    while hi - lo > _HUB_DEGREE and sums[hi - 1] > sums[lo]:
        share = min((value - sums[lo]) / (sums[hi - 1] - sums[lo]), 1.0)
        guess: int = lo + np.int64(share * (hi - 1 - lo))
        margin: int = np.int64(np.sqrt(hi - lo))
        left = max(guess - margin, lo)
        right = min(guess + margin, hi - 1)
        is_inside = (sums[left] <= value) & (value < sums[right])
        if not is_inside:
            break
        lo, hi = left, right
    return lo, hi


@helper
def _last_at_or_below(sums: F64, lo: int, hi: int, value: float) -> int:
    """Where the rising sums[lo:hi] are last no more than `value`."""
    lo, hi = _narrow_by_guessing(sums, lo, hi, value)
    found = np.uint64(lo)  # unsigned, so that Numba does not test for a negative index
    last = np.uint64(hi - 1)
    stride = np.uint64(hi - lo)
    while stride > 1:
        stride = (stride + np.uint64(_PARTS - 1)) // np.uint64(_PARTS)
        parts_below = np.uint64(0)
        for part in range(1, _PARTS):
            parts_below += np.uint64(sums[min(found + np.uint64(part) * stride, last)] <= value)
        found = min(found + parts_below * stride, last)
    return np.int64(found)


@helper
def _prefetch_weights(weights: F64, sums: F64, start: int, stop: int) -> None:
    """Ask for the memory of an item's weights and sums, at about eight points at most."""
    if stop - start > 1:
        stride = max(8, (stop - start) >> 3)
        for slot in range(start, stop + stride - 1, stride):
            prefetch(sums, slot)
            prefetch(weights, slot)


@helper
def _sum_afresh(
    sources: I32, weights: F64, start: int, stop: int, ban: int, replace: bool, marks: OutU8, own_sums: OutF64
) -> float:
    """Fill `own_sums`, by place, as if slots that can no longer be drawn weighed nothing. Returns the whole weight."""
    mass = 0.0
    for slot in range(start, stop):
        own_sums[slot - start] = mass
        if is_allowed(sources, slot, ban):
            is_available = replace | (not is_marked(marks, slot - start))
            mass += weights[slot] * is_available
    return mass


@kernel
def draw_weighted(
    sources: I32,
    lo: I64,
    hi: I64,
    banned: I64,
    k: int,
    counts: OutI64,
    out: OutI64,
    seeds: U64,
    replace: bool,
    marks: OutU8,
    weights: F64,
    sums: F64,
    own_sums: OutF64,
) -> int:
    """A draw in proportion to the positive `weights`. With `replace`, a repeat counts as a draw but is listed once.

    Laid end to end, an item's weights cover the stretch from `floor` to `floor + mass`, and each slot's share starts
    at its entry in `sums` (see `sum_before`). A draw picks a point of the stretch and takes the slot there.

    A banned slot, or a repeat without `replace`, is a miss and is drawn again. After too many misses, or if rounding
    in `sums` would swamp the weights, the item goes on with `own_sums` of just the slots that are left.

    `own_sums` is scratch of [largest degree]. `marks` has a bit for each place, and starts and ends as zeros.
    """
    total = 0
    for item in range(len(counts)):
        coming = min(item + 4, len(counts) - 1)
        _prefetch_weights(weights, sums, lo[coming], hi[coming])
        start, stop = lo[item], hi[item]
        degree = stop - start
        if degree <= 0:
            counts[item] = 0
            continue

        first = total
        ban = ban_of(banned, item)
        state = seeds[item]
        floor = sums[start]
        mass = sums[stop - 1] - floor + weights[stop - 1]
        uses_own_sums = False
        draws = 0
        misses = 0
        while draws < k and total - first < degree:
            is_stalled = misses > min(2 + (stop - start) // 8, _MOST_WEIGHTED_MISSES)
            if is_stalled or mass <= floor * _LEAST_SHARE:
                uses_own_sums = True
                misses = 0
                floor = 0.0
                mass = _sum_afresh(sources, weights, start, stop, ban, replace, marks, own_sums)
                if mass == 0:
                    break

            state += GOLDEN
            point = floor + chance(state) * mass
            if uses_own_sums:
                place = _last_at_or_below(own_sums, 0, stop - start, point)
            else:
                place = _last_at_or_below(sums, start, stop, point) - start
            if not is_allowed(sources, start + place, ban):
                misses += 1
                continue

            # Repeats come at random, so they are counted by arithmetic and not by a branch.
            is_new = not is_marked(marks, place)
            is_hit = is_new | replace
            mark(marks, place)
            out[total] = start + place
            total += is_new
            draws += is_hit
            misses = (misses + 1) * (not is_hit)

            # Untimed edges are sorted by weight, so cutting drawn slots off the end avoids the likeliest repeats.
            while not (uses_own_sums or replace) and stop - start > 1 and is_marked(marks, stop - start - 1):
                stop -= 1
                mass = sums[stop] - floor
        clear_marks(marks, out, first, total, start)
        counts[item] = total - first
    return total
