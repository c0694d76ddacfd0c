"""What a live dataset holds beside its features. Samples stand split after split, as in a stored dataset."""

from collections.abc import Mapping
from dataclasses import dataclass

from graphetl.arrays.types import I64, U64, Mask
from graphetl.arrays.values import Texts, Values
from graphetl.graph.graph import Graph
from graphetl.records.seeds import AttributeValues, Roots, Seeds
from graphetl.sampling.partner_request import PartnerRequest
from graphetl.sampling.plan import Plan


@dataclass(frozen=True, eq=False)
class LiveGraph:
    """The graph without its ids and features, and the plan that walks it."""

    graph: Graph
    plan: Plan
    root_ids: Mapping[str, Texts]  # of every node of the roots' types, even if the samples keep no ids


@dataclass(frozen=True, eq=False)
class LiveSamples:
    """The seeds and columns of epoch 0. Arrays are [samples], but a column with `root_offsets` has a row per root."""

    keys: U64
    roots: list[Roots]
    times: I64 | None
    attributes: Mapping[str, AttributeValues]  # those that the plan's filters read
    is_training: Mask
    columns: Mapping[str, Values]
    root_offsets: Mapping[str, I64]

    def seeds(self, rows: I64) -> Seeds:
        """Those of some samples."""
        return Seeds(self.keys, self.roots, self.times, self.attributes, self.is_training).take(rows)


@dataclass(frozen=True, eq=False)
class LiveNegatives:
    """What drawing the training split's negatives again needs. Arrays are [negatives]."""

    request: PartnerRequest  # its links include the negatives of the other splits
    rows: I64  # among all samples, rising
    positives: I64  # in the request
    ranks: I64  # among the positive's negatives, from 0
    column: str  # that has the second root's id
    is_keyed_by_id: bool  # if not, a negative's key follows from its roots
