"""Random access to the rows of many shards: the one read primitive. What it gives has been checked."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from graphetl.arrays.machine import memory_bytes
from graphetl.arrays.segments import offsets_of, slabs
from graphetl.arrays.types import I64
from graphetl.errors import DatasetError
from graphetl.records.layout import DatasetSchema
from graphetl.shards.columns import SampleColumn
from graphetl.shards.reader import MappedShard, Shard
from graphetl.storage.checksums import Checklist
from graphetl.storage.mapping import read_in_large_pieces, start_reading
from graphetl.wire.messages import Messages

Columns = dict[str, SampleColumn]

_MEMORY_SHARE = 0.5  # that the page cache can count on


@dataclass(frozen=True, eq=False)
class _Memory:
    """The shards that are mapped at one moment. A batch holds on to it, so its messages stay where they are."""

    shards: Sequence[MappedShard | None]
    addresses: I64  # [shards]; 0 for one that is not mapped

    @staticmethod
    def of(shards: Sequence[MappedShard | None]) -> "_Memory":
        return _Memory(shards, np.array([shard.content.address if shard else 0 for shard in shards], np.int64))


class ShardRows:
    """The rows of some shards, numbered in turn. A shard is read, and a page checked, when a row first needs it."""

    def __init__(self, shards: Sequence[Shard], schema: DatasetSchema) -> None:
        self.shards = shards
        self.offsets = offsets_of(np.array([shard.rows for shard in shards], np.int64))
        self.split_sizes = [(str(shard.stored.entry.split), shard.rows) for shard in shards]
        self._schema = schema
        count = int(self.offsets[-1])
        # For each graph column and row: where its message starts and stops, and the first row of its page.
        self._places = {column: np.zeros((3, count), np.int64) for column in schema.graph_columns}
        self._checked = {column: Checklist(count) for column in schema.graph_columns}  # by a page's first row
        self._memory = _Memory.of([None] * len(shards))
        self._columns_by_shard: dict[int, Columns] = {}
        self._all_columns: Columns | None = None
        self._lock = threading.RLock()
        self._fits_in_memory = sum(shard.stored.size for shard in shards) < _MEMORY_SHARE * memory_bytes()

    def _shards_of(self, rows: I64) -> I64:
        return self.offsets[1:].searchsorted(rows, "right")

    def place(self, row: int) -> str:
        """A row's file and its number there, for a message."""
        shard = int(self._shards_of(np.array(row)))
        return f"{self.shards[shard].file}: row {row - self.offsets[shard]}"

    def damaged(self, row: int, reason: str) -> DatasetError:
        """The error for a message that has its checksum, but does not fit the schema."""
        return DatasetError(f"{self.place(row)} is damaged: {reason}")

    def runs(self, size: int, split: str | None) -> Iterator[I64]:
        """All rows in order, or those of one split, in runs that hold about `size` bytes of messages."""
        for number, (own_split, count) in enumerate(self.split_sizes):
            if count and split in (None, own_split):
                for run in slabs(offsets_of(self._message_sizes(number)), size):
                    yield self.offsets[number] + np.arange(run.start, run.stop)

    def _message_sizes(self, shard: int) -> I64:
        """The bytes of each row's messages in one shard. It reads none of them."""
        self._map(np.array([shard]))
        rows = slice(self.offsets[shard], self.offsets[shard + 1])
        return np.sum([stops[rows] - starts[rows] for starts, stops, _ in self._places.values()], axis=0)

    def messages(self, rows: I64, column: str, epoch: int = 0) -> Messages:
        """The messages of one graph column, where they lie. Unlike live ones, they are the same in each epoch."""
        shards = self._shards_of(rows)
        memory = self._map(shards)
        starts, stops, pages = self._places[column].take(rows, axis=1)

        def check_page(first_row: int) -> None:
            number = int(self._shards_of(np.array(first_row)))
            shard = memory.shards[number]
            assert shard
            shard.check_page(column, int(first_row - self.offsets[number]))

        self._checked[column].require(pages, check_page)
        addresses = memory.addresses.take(shards)
        messages = Messages(addresses + starts, addresses + stops, memory)
        if not self._fits_in_memory:
            start_reading(messages.starts, messages.stops)
        return messages

    def _map(self, numbers: I64) -> _Memory:
        """A memory that has these shards."""
        memory = self._memory
        if memory.addresses.take(numbers).all():
            return memory
        with self._lock:
            wanted = set(numbers.tolist())
            mapped = [
                None if number not in wanted and _is_evicted(shard) else shard
                for number, shard in enumerate(self._memory.shards)
            ]
            for number in sorted(wanted):
                mapped[number] = mapped[number] or self._map_one(number)
            self._memory = _Memory.of(mapped)
            return self._memory

    def _map_one(self, number: int) -> MappedShard:
        first, stop = self.offsets[number : number + 2].tolist()
        shard = self.shards[number].map(list(self._checked.values()), first)
        for column, places in self._places.items():
            found = shard.locate_messages(column)
            if found.shape[1] != stop - first:
                raise DatasetError(f"{shard.file} has {found.shape[1]:,} messages, not {stop - first:,}")
            found[2] += first
            places[:, first:stop] = found
        if self._fits_in_memory:
            read_in_large_pieces(shard.content)
        return shard

    @property
    def columns(self) -> Columns:
        """The sample columns of all rows. It reads every shard."""
        with self._lock:
            if self._all_columns is None:
                parts = [self._columns_of(number) for number, shard in enumerate(self.shards) if shard.rows]
                self._all_columns = self._joined(parts)
                self._columns_by_shard = {}
            return self._all_columns

    def columns_at(self, rows: I64, epoch: int = 0) -> Columns:
        """The sample columns of some rows, in any epoch. It reads only their shards."""
        if self._all_columns is None:
            with self._lock:
                if self._all_columns is None and (columns := self._from_own_shards(rows)) is not None:
                    return columns
        return {name: column.take(rows) for name, column in (self._all_columns or self.columns).items()}

    def _from_own_shards(self, rows: I64) -> Columns | None:
        """As `columns_at`, or None once every shard has been read, when one table of all rows is faster."""
        shards = self._shards_of(rows)
        by_shard = {number: self._columns_of(number) for number in np.unique(shards).tolist()}
        if len(self._columns_by_shard) == len(self.shards):
            return None
        parts = []
        for number, columns in by_shard.items():
            own_rows = rows[shards == number] - self.offsets[number]
            parts.append({name: column.take(own_rows) for name, column in columns.items()})
        if len(parts) == 1:
            return parts[0]
        places = np.argsort(np.argsort(shards, kind="stable"))
        return {name: column.take(places) for name, column in self._joined(parts).items()}

    def _columns_of(self, number: int) -> Columns:
        if number not in self._columns_by_shard:
            shard = self._map(np.array([number])).shards[number]
            assert shard
            self._columns_by_shard[number] = shard.sample_columns(self._schema)
        return self._columns_by_shard[number]

    def _joined(self, parts: Sequence[Columns]) -> Columns:
        shapes = self._schema.columns
        return {name: SampleColumn.joined(shape, [part[name] for part in parts]) for name, shape in shapes.items()}


def _is_evicted(shard: MappedShard | None) -> bool:
    """A copy that the cache has evicted keeps its disk space until it is unmapped."""
    return shard is not None and shard.copy is not None and not shard.copy.file.is_file()
