"""The training split's negatives in an epoch after the first."""

from dataclasses import dataclass, replace

import numpy as np

from graphetl.arrays.types import I64, U64
from graphetl.arrays.values import Texts, take
from graphetl.live.records import LiveGraph, LiveNegatives, LiveSamples
from graphetl.records.seeds import AttributeValues, Roots, Seeds
from graphetl.sampling.keys import keys_of
from graphetl.sampling.partners import NONE, PartnerDraw


@dataclass(frozen=True, eq=False)
class EpochNegatives:
    """Each sample's second root and key in one epoch. A negative's row, id and other columns stay as they were."""

    seconds: I64  # [samples]
    keys: U64  # [samples]
    column: str
    second_ids: Texts  # of all nodes of that type

    @staticmethod
    def draw(negatives: LiveNegatives, samples: LiveSamples, live: LiveGraph, epoch: int) -> "EpochNegatives":
        """All are drawn at once, so that they do not depend on the batches or on the ranks."""
        seeds = samples.seeds(negatives.rows)
        first, second = seeds.roots
        drawn = PartnerDraw(negatives.request, epoch).draw()[negatives.positives, negatives.ranks]
        # The number of rows cannot change, so a positive that finds too few partners this time keeps its first ones.
        keeps_old = np.isin(negatives.positives, negatives.positives[drawn == NONE])
        seconds = samples.roots[1].nodes.keys.copy()
        seconds[negatives.rows] = np.where(keeps_old, second.nodes.keys, drawn)

        keys = samples.keys
        if not negatives.is_keyed_by_id:
            roots = [first, Roots.one_each(second.type, seconds[negatives.rows])]
            keys = keys.copy()
            keys[negatives.rows] = keys_of(roots, seeds.times, live.root_ids)
        return EpochNegatives(seconds, keys, negatives.column, live.root_ids[second.type])

    def in_seeds(self, rows: I64, seeds: Seeds) -> Seeds:
        """The seeds of some rows, with this epoch's negatives in place of the first epoch's."""
        first, second = seeds.roots
        seconds = self.seconds.take(rows)
        keys = self.keys.take(rows)
        attributes = dict(seeds.attributes)
        if self.column in attributes:
            attributes[self.column] = AttributeValues(take(self.second_ids, seconds))
        return replace(seeds, keys=keys, roots=[first, Roots.one_each(second.type, seconds)], attributes=attributes)
