"""Draw the second roots of negatives: each positive's partners.

A partner exists at the positive's time, and is not linked to its first root then. Of the positives with one first root
and time, the first is the leader. Only leaders search all candidates, as the rest can reuse their leader's partners.
"""

import itertools

import numpy as np

from graphetl.arrays.hashing import GOLDEN, fraction, mix
from graphetl.arrays.segments import offsets_of
from graphetl.arrays.types import I64, Mask
from graphetl.graph.pairs import pair_keys
from graphetl.sampling.keys import epoch_keys
from graphetl.sampling.partner_request import PartnerRequest, Pool, timed_keys

NONE = -1  # in place of a partner
_ROUNDS = 24
_POOL_ROUNDS = 64  # where a pool has repeats; it may hold millions of entries and only a few nodes


class PartnerDraw:
    """One draw for the positives of a request.

    After `draw`, `pooled` is how many partners came from the pool. The others were drawn uniformly.
    """

    def __init__(self, request: PartnerRequest, epoch: int = 0) -> None:
        self._request = request
        self._keys = request.keys
        self._links = request.links
        self._firsts = request.firsts
        self._times = request.times
        self._seeds = epoch_keys(request.seeds, epoch)
        self._candidates = request.candidates
        self._existing = request.existing
        self.pooled = 0

    def draw(self) -> I64:
        """[positives, count] distinct partners, with NONE where too few exist."""
        self._partners = np.full((len(self._firsts), self._request.count), NONE)
        if self._request.pool:
            self._draw_from(self._request.pool)
            self.pooled = int((self._partners != NONE).sum())
        groups, self._leaders = self._groups()
        self._draw_by_chance(self._leaders)
        for row in self._lacking(self._leaders).tolist():
            self._search(row)

        followers = np.flatnonzero(self._leaders[groups] != np.arange(len(groups)))
        self._draw_by_chance(followers)
        self._reuse(self._lacking(followers), groups)
        return self._partners

    def _groups(self) -> tuple[I64, I64]:
        """Each positive's group, and each group's leader."""
        splits = self._request.splits
        keys = timed_keys(self._firsts if splits is None else pair_keys(self._firsts, splits), self._times)
        _, leaders, groups = np.unique(keys, return_index=True, return_inverse=True)
        return groups, leaders

    def _lacking(self, rows: I64) -> I64:
        return rows[(self._partners[rows] == NONE).any(axis=1)]

    def _unlinked(self, rows: I64, partners: I64) -> Mask:
        """Which partners can be those of these positives."""
        pairs = self._keys.of(self._firsts[rows], partners)
        times = None if self._times is None else self._times[rows]
        is_loop = (self._firsts[rows] == partners) & (self._keys.first == self._keys.second)
        return ~(is_loop | self._links.hold(pairs, times))

    def _draw_from(self, pool: Pool) -> None:
        """Fill the places from a walk through each positive's pool, in strides that meet every entry once."""
        sizes = pool.sizes.clip(1)
        origins = (fraction(mix(self._seeds)) * sizes).astype(np.int64)
        strides = 1 + (fraction(mix(self._seeds + GOLDEN + GOLDEN)) * (sizes - 1)).astype(np.int64)
        while (shares_factor := np.gcd(strides, sizes) > 1).any():
            strides += shares_factor

        steps_taken = np.zeros(len(sizes), np.int64)
        rows = np.arange(len(sizes))
        for _ in range(_POOL_ROUNDS) if pool.has_repeats else itertools.count():
            rows = self._lacking(rows[steps_taken[rows] < pool.sizes[rows]])
            if not len(rows):
                return
            partners = self._partners[rows]
            is_empty = partners == NONE
            steps = steps_taken[rows, None] + is_empty.cumsum(axis=1) - 1
            steps_taken[rows] += is_empty.sum(axis=1)
            places, ranks = np.nonzero(is_empty & (steps < pool.sizes[rows, None]))
            askers = rows[places]
            entries = (origins[askers] + strides[askers] * steps[places, ranks]) % sizes[askers]
            picks = pool.nodes[pool.starts[askers] + entries].astype(np.int64)
            fits = self._unlinked(askers, picks)
            partners[places[fits], ranks[fits]] = picks[fits]
            self._partners[rows] = _without_repeats(partners)

    def _draw_by_chance(self, rows: I64) -> None:
        """Draw a node for each empty place, and keep those that fit. A few rounds fill all but the crowded roots."""
        for attempt in range(_ROUNDS):
            rows = self._lacking(rows)
            partners = self._partners[rows]
            places, ranks = np.nonzero(partners == NONE)
            askers = rows[places]
            hashes = mix(self._seeds[askers] + (ranks * _ROUNDS + attempt).astype(np.uint64) * GOLDEN)
            picks = self._candidates[(fraction(hashes) * self._existing[askers]).astype(np.int64)]
            fits = self._unlinked(askers, picks)
            fits &= self._existing[askers] > 0
            partners[places[fits], ranks[fits]] = picks[fits]
            self._partners[rows] = _without_repeats(partners)

    def _search(self, row: int) -> None:
        """Fill a leader's empty places from all its candidates."""
        empty_ranks = np.flatnonzero(self._partners[row] == NONE)
        candidates = self._candidates[: self._existing[row]]
        is_free = self._unlinked(np.full(len(candidates), row), candidates) & ~np.isin(candidates, self._partners[row])
        indices = np.flatnonzero(is_free)
        indices = indices[np.argsort(mix(self._seeds[row] ^ mix(indices.astype(np.uint64))))[: len(empty_ranks)]]
        self._partners[row, empty_ranks[: len(indices)]] = candidates[indices]

    def _reuse(self, rows: I64, groups: I64) -> None:
        """Give the followers that chance did not serve a run of the partners that their group has drawn."""
        count = self._partners.shape[1]
        members = np.flatnonzero(np.isin(groups, groups[rows]))
        drawn = self._partners[members].ravel()
        pools, order = np.unique(pair_keys(groups[members].repeat(count), drawn)[drawn != NONE], return_index=True)
        if not len(pools):
            return
        if self._request.splits is not None:
            order = mix(pools.view(np.uint64) ^ self._seeds[self._leaders[pools >> 32]])
        pools = pools[np.lexsort((order, pools >> 32))]
        all_sizes = np.bincount(pools >> 32, minlength=len(self._leaders))
        starts = offsets_of(all_sizes)[groups[rows], None]
        sizes = all_sizes[groups[rows], None]
        ranks = np.arange(count)
        steps = (fraction(mix(self._seeds[rows, None])) * sizes).astype(np.int64) + ranks
        reused = pools.take(starts + steps % sizes.clip(1), mode="clip") & 0xFFFFFFFF
        self._partners[rows] = np.where(ranks < sizes, reused, NONE)


def _without_repeats(partners: I64) -> I64:
    """Empty the places whose partner stands earlier in the same row."""
    order = np.argsort(partners, axis=1, kind="stable")
    ordered = np.take_along_axis(partners, order, axis=1)
    rows, places = np.nonzero(ordered[:, 1:] == ordered[:, :-1])
    partners[rows, order[rows, places + 1]] = NONE
    return partners
