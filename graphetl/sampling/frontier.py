"""The nodes that a hop expands."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from graphetl.arrays.segments import counts_of, owners
from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import I64, U64
from graphetl.records.seeds import AttributeValues
from graphetl.sampling.temporal import TemporalFilter


class Arrivals(NamedTuple):
    """The edges of one type that the last hop drew, by the frontier's item that each reached."""

    offsets: I64  # [items + 1]
    rows: I64  # [edges]


@dataclass(eq=False)
class Frontier:
    """The nodes of one type that a hop expands. An item is one node in one sample, and they stand by sample."""

    offsets: I64  # [samples + 1]
    nodes: I64  # [items]
    keys: U64  # [samples], as are the attributes
    temporal_filter: TemporalFilter | None = None
    attributes: Mapping[str, AttributeValues] = field(default_factory=dict)
    arrivals: Mapping[str, Arrivals] = field(default_factory=dict)  # by edge type, if a filter reads them

    @cached_property
    def samples(self) -> I64:
        """[items]: the sample of each."""
        return owners(counts_of(self.offsets))
