"""What drawing negatives needs, as arrays. `PartnerDraw` does the drawing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from graphetl.arrays.hashing import GOLDEN, mix
from graphetl.arrays.memory import ArrayWriter, Scratch
from graphetl.arrays.segments import NOTHING, among
from graphetl.arrays.types import I64, U64, Array, Mask
from graphetl.graph.pairs import PairKeys


def timed_keys(pairs: I64, times: I64 | None) -> I64:
    """One number for a pair at a time. Two that collide, at odds of 2^-64, would only rule out one more partner."""
    return pairs if times is None else (mix(pairs.view(np.uint64)) + mix(times.view(np.uint64) + GOLDEN)).view(np.int64)


@dataclass(frozen=True, eq=False)
class Links:
    """The pairs that are no negatives, in some sorted arrays: of those that never are, and of their `timed_keys`."""

    lasting: Sequence[I64] = ()
    passing: Sequence[I64] = ()

    @staticmethod
    def from_pairs(links: Iterable[tuple[I64, I64 | None]], scratch: Scratch) -> "Links":
        """Collect `links`: pairs, each with its time, or with None if they are links at all times."""
        lasting = ArrayWriter(scratch)
        passing = ArrayWriter(scratch)
        for pairs, times in links:
            lasting.append(pairs if times is None else NOTHING)
            passing.append(NOTHING if times is None else timed_keys(pairs, times))
        return Links(_sorted(lasting), _sorted(passing))

    def hold(self, pairs: I64, times: I64 | None) -> Mask:
        """Which pairs are links at their times."""
        is_link = np.zeros(len(pairs), bool)
        for keys, arrays in ((pairs, self.lasting), (timed_keys(pairs, times), self.passing)):
            for ordered in arrays:
                is_link |= among(keys, ordered)
        return is_link


def _sorted(writer: ArrayWriter) -> list[I64]:
    """What was written, as one sorted array, or as none if it is empty."""
    keys = writer.finish()
    keys.sort()
    return [keys] if len(keys) else []


@dataclass(frozen=True, eq=False)
class Pool:
    """The nodes that positives take their partners from first. Positive i has sizes[i] of them, from starts[i] on."""

    nodes: Array
    starts: I64
    sizes: I64
    has_repeats: bool  # whether a node may be there many times, to be drawn that much more often


@dataclass(frozen=True, eq=False)
class PartnerRequest:
    """Some positives of one split that each want `count` partners. Arrays are [positives], but for `candidates`."""

    count: int
    keys: PairKeys
    links: Links
    firsts: I64  # their first roots
    times: I64 | None
    seeds: U64
    candidates: I64  # the nodes that a uniform draw chooses from,
    existing: I64  # of which so many of the first exist at a positive's time
    pool: Pool | None = None
    splits: I64 | None = None  # only in format 2, where node numbers decide the order of reused partners
