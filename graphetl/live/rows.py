"""The samples of a live dataset, by number and epoch. They answer what `ShardRows` does, but are drawn on demand."""

from collections.abc import Iterator, Sequence

import numpy as np

from graphetl.arrays.segments import offsets_of, slices
from graphetl.arrays.threads import Latest, cached_property
from graphetl.arrays.types import I64
from graphetl.arrays.values import take
from graphetl.errors import DatasetError
from graphetl.live.drawing import draw_batch
from graphetl.live.negatives import EpochNegatives
from graphetl.live.parts import LiveParts
from graphetl.records.seeds import Seeds
from graphetl.records.subgraphs import Subgraphs
from graphetl.shards.columns import SampleColumn
from graphetl.shards.manifest import Manifest
from graphetl.shards.stores import SharedFeatures
from graphetl.wire.encode import Encoding
from graphetl.wire.messages import Messages


class LiveRows:
    """The samples of some splits, numbered in turn. Each part of the dataset is checked when it is first needed."""

    def __init__(self, manifest: Manifest, features: SharedFeatures, splits: Sequence[str] | None) -> None:
        assert manifest.live
        self._manifest = manifest
        self._packed = manifest.live
        self.parts = LiveParts(manifest, features)
        self._negatives_of = Latest(self._draw_negatives)

        all_sizes = manifest.splits
        all_starts = dict(zip(all_sizes, offsets_of(np.array(list(all_sizes.values()))).tolist(), strict=False))
        self.split_sizes = [(split, all_sizes[split]) for split in splits or all_sizes]
        self.offsets = offsets_of(np.array([size for _, size in self.split_sizes]))
        self._shifts = np.array([all_starts[split] for split, _ in self.split_sizes]) - self.offsets[:-1]

    def _among_all(self, rows: I64) -> I64:
        """These rows' numbers among the samples of all splits."""
        return rows + self._shifts.take(self.offsets[1:].searchsorted(rows, "right"))

    def _draw_negatives(self, epoch: int) -> EpochNegatives:
        parts = self.parts
        assert parts.negatives
        return EpochNegatives.draw(parts.negatives, parts.samples, parts.graph, epoch)

    def _new_negatives(self, rows: I64, epoch: int) -> EpochNegatives | None:
        """This epoch's negatives, if these rows may have new ones. `rows` are among all samples."""
        if epoch and self.parts.samples.is_training[rows].any() and self.parts.negatives:
            return self._negatives_of(epoch)
        return None

    def _seeds(self, rows: I64, epoch: int) -> Seeds:
        seeds = self.parts.samples.seeds(rows)
        negatives = self._new_negatives(rows, epoch)
        return negatives.in_seeds(rows, seeds) if negatives else seeds

    def graphs(self, rows: I64, epoch: int) -> dict[str, Subgraphs]:
        """Some samples' subgraphs, by graph column."""
        seeds = self._seeds(self._among_all(rows), epoch)
        graphs = draw_batch(self.parts.graph.graph, self.parts.graph.plan, seeds, epoch)
        return dict(zip(self._manifest.schema.graph_columns, graphs, strict=True))

    def messages(self, rows: I64, column: str, epoch: int = 0) -> Messages:
        """The messages of one graph column, as a stored dataset would have them."""
        return Messages.of(Encoding(self.graphs(rows, epoch)[column], self._manifest.schema).write())

    def columns_at(self, rows: I64, epoch: int = 0) -> dict[str, SampleColumn]:
        """The sample columns of some rows."""
        rows = self._among_all(rows)
        samples = self.parts.samples
        columns = {
            name: SampleColumn(shape, samples.columns[name], samples.root_offsets.get(name)).take(rows)
            for name, shape in self._manifest.schema.columns.items()
        }
        if negatives := self._new_negatives(rows, epoch):
            ids = take(negatives.second_ids, negatives.seconds.take(rows))
            columns[negatives.column] = columns[negatives.column]._replace(values=ids)
        return columns

    @cached_property
    def columns(self) -> dict[str, SampleColumn]:
        """The sample columns of all rows, in epoch 0."""
        return self.columns_at(np.arange(self.offsets[-1]))

    def runs(self, size: int, split: str | None) -> Iterator[I64]:
        """All rows in order, or those of one split, in runs that hold about `size` bytes of messages."""
        run_length = max(1, int(size / self._packed["message_bytes"]))
        for (own_split, count), first_row in zip(self.split_sizes, self.offsets.tolist(), strict=False):
            for run in slices(count, run_length) if split in (None, own_split) else ():
                yield first_row + np.arange(run.start, run.stop)

    def place(self, row: int) -> str:
        """A row's split and its number there, for a message."""
        number = int(self.offsets[1:].searchsorted(row, "right"))
        return f"{self._manifest.folder}: {self.split_sizes[number][0]}, row {row - self.offsets[number]}"

    def damaged(self, row: int, reason: str) -> DatasetError:
        """The error for a sample that does not fit the schema."""
        return DatasetError(f"{self.place(row)} is damaged: {reason}")
