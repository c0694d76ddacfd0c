"""Ages: the features that differ from sample to sample, as they run from a row's time to the sample's."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from graphetl.arrays.types import F64, I64
from graphetl.records.scaling import Scaling
from graphetl.records.subgraphs import Subgraphs

_TIMELESS = np.iinfo(np.int64).min


@dataclass(frozen=True, eq=False)
class Age:
    """One feature of a node type or an edge type."""

    section: str  # "nodes" or "edges"
    owner: str
    name: str
    times: I64  # by row
    unit: int  # the ticks in a day, or in a step
    fill: float  # for a node that no table lists, and that therefore has no time
    scaling: Scaling

    def lengths(self, graphs: Subgraphs, sample_times: I64) -> F64:
        """[items]: its values before any transform. What does not exist yet has the age 0."""
        items = getattr(graphs, self.section)[self.owner]
        own_times = self.times.take(items.rows)
        until = sample_times.repeat(items.counts)
        ticks = (until - np.minimum(own_times, until)).view(np.uint64)  # exact, even past the range of int64
        return np.where(own_times == _TIMELESS, self.fill, ticks / self.unit)


def add_ages(ages: Iterable[Age], graphs: Subgraphs, sample_times: I64 | None) -> Subgraphs:
    """The subgraphs, whose nodes and edges have been given their ages."""
    for age in ages:
        assert sample_times is not None
        values = age.scaling.apply(age.lengths(graphs, sample_times)[:, None])
        getattr(graphs, age.section)[age.owner].own_features[age.name] = values.astype(age.scaling.dtype)
    return graphs
