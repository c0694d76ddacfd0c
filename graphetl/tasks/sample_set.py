"""The samples to build, as arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphetl.arrays.hashing import hash_texts
from graphetl.arrays.segments import counts_of, expand, offsets_of, owners
from graphetl.arrays.types import I64, U64, Mask
from graphetl.arrays.values import Texts, Values, take
from graphetl.graph.pairs import PairKeys
from graphetl.live.records import LiveNegatives
from graphetl.reading.attributes import Attribute
from graphetl.reading.table_data import ALWAYS, NEVER, TableData
from graphetl.records.seeds import Roots, Seeds
from graphetl.sampling.keys import keys_of
from graphetl.schema.model import Schema


@dataclass(frozen=True)
class SampleSet:
    """All samples of a job. Arrays are [samples], but the columns named in `per_root` have a row for each of roots[0].

    A link has two entries in `roots`, one for each end.
    """

    ids: Texts
    keys: U64  # what their draws depend on
    id_column: str
    roots: list[Roots]
    columns: dict[str, Values]
    per_root: frozenset[str]
    attributes: dict[str, Attribute]
    times: I64 | None
    split_names: list[str]
    splits: I64
    train: int | None  # the training split
    is_training: Mask  # whether it takes the training walk
    is_negative: Mask  # whether graphetl drew it
    training_negatives: LiveNegatives | None = None  # for a live dataset, which draws them again

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def counts(self) -> dict[str, int]:
        """Samples by split."""
        return {
            name: int(count) for name, count in zip(self.split_names, np.bincount(self.splits), strict=False) if count
        }

    @property
    def last_training_time(self) -> int:
        """The time of the latest training sample. The samples must have times."""
        assert self.times is not None
        return int(self.times.max(where=self.is_training, initial=ALWAYS))

    @property
    def first_held_out_time(self) -> int:
        """The time of the earliest held-out sample. The samples must have times."""
        assert self.times is not None
        return int(self.times.min(where=~self.is_training, initial=NEVER))

    @property
    def is_split_by_time(self) -> bool:
        """Whether every training sample is earlier than every held-out one, however the schema states the split."""
        return self.times is not None and self.last_training_time < self.first_held_out_time

    def compute_pair_keys(self) -> I64:
        """Return one number for the two roots of each link sample."""
        first, second = self.roots
        return PairKeys(first.type, second.type).of(first.nodes.keys, second.nodes.keys)

    def list_mentions(self, node_type: str, is_included: Mask | None = None) -> Iterator[tuple[I64, I64]]:
        """Yield the roots of `node_type` with their samples' times, for the samples that `is_included` marks."""
        times = np.full(len(self), ALWAYS) if self.times is None else self.times
        for nodes in (roots.nodes for roots in self.roots if roots.type == node_type):
            sample_indices = owners(counts_of(nodes.indptr))
            rows = slice(None) if is_included is None else is_included[sample_indices]
            yield nodes.keys[rows], times[sample_indices[rows]]

    def root_rows(self, samples: I64) -> tuple[I64, I64]:
        """The offsets and rows of these samples in the `per_root` columns."""
        indptr = self.roots[0].nodes.indptr
        counts = indptr[samples + 1] - indptr[samples]
        return offsets_of(counts), expand(indptr[samples], counts)

    def seeds(self, samples: I64, attribute_names: Iterable[str]) -> Seeds:
        """What the sampler needs of some samples."""
        return Seeds(
            keys=self.keys[samples],
            roots=[roots.take(samples) for roots in self.roots],
            times=None if self.times is None else self.times[samples],
            attributes={name: self.attributes[name].take(samples) for name in attribute_names},
            is_training=self.is_training[samples],
        )

    def take(self, samples: I64) -> "SampleSet":
        """The given samples, which may repeat."""
        _, root_rows = self.root_rows(samples)
        columns = {
            name: take(values, root_rows if name in self.per_root else samples) for name, values in self.columns.items()
        }
        return replace(
            self,
            ids=take(self.ids, samples),
            keys=self.keys[samples],
            roots=[roots.take(samples) for roots in self.roots],
            columns=columns,
            attributes={name: attribute.take(samples) for name, attribute in self.attributes.items()},
            times=None if self.times is None else self.times[samples],
            splits=self.splits[samples],
            is_training=self.is_training[samples],
            is_negative=self.is_negative[samples],
        )


def sample_keys(
    schema: Schema, ids: Texts, roots: Sequence[Roots], times: I64 | None, splits: I64, nodes: Mapping[str, TableData]
) -> U64:
    """A hash of each sample's id if a column holds it, and else of its roots and time. Row numbers never count."""
    if isinstance(schema.samples.id, str):
        return hash_texts(ids)
    return keys_of(roots, times, {some.type: nodes[some.type].id_texts for some in roots}, splits)
