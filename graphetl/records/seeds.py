"""What samples start from. Seeds may come from a table or from a request, and the sampler cannot tell which."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from graphetl.arrays.types import I64, U64, Array, Mask
from graphetl.arrays.values import Sparse, Texts, take


class Roots(NamedTuple):
    """Some roots of every sample, all of one type. Sample i has nodes.keys[nodes.indptr[i]:nodes.indptr[i + 1]]."""

    type: str
    nodes: Sparse

    @staticmethod
    def one_each(node_type: str, nodes: Array) -> "Roots":
        """From [samples] node numbers."""
        return Roots(node_type, Sparse(np.arange(len(nodes) + 1), nodes.astype(np.int64), None, 0))

    def take(self, samples: I64) -> "Roots":
        """Those of the given samples."""
        return Roots(self.type, take(self.nodes, samples))


@dataclass(frozen=True, eq=False)
class AttributeValues:
    """A column that filters read, with one value per row."""

    values: Array | Texts
    valid: Mask | None = None  # false where a cell is empty; None if none is

    def take(self, rows: I64) -> Self:
        """The given rows."""
        valid = None if self.valid is None else self.valid[rows]
        return replace(self, values=take(self.values, rows), valid=valid)


@dataclass(frozen=True, eq=False)
class Seeds:
    """One seed for each sample to draw. Every array is [samples]."""

    keys: U64  # a sample's draws depend on its key, and not on its place among the seeds
    roots: list[Roots]  # for links, one entry for each end
    times: I64 | None  # each sample sees only what is earlier
    attributes: Mapping[str, AttributeValues]  # those that the plan's filters read
    is_training: Mask

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, samples: I64) -> "Seeds":
        """The given seeds."""
        return Seeds(
            keys=self.keys[samples],
            roots=[roots.take(samples) for roots in self.roots],
            times=None if self.times is None else self.times[samples],
            attributes={name: attribute.take(samples) for name, attribute in self.attributes.items()},
            is_training=self.is_training[samples],
        )
