"""A dataset's rows, by number."""

import logging
import operator
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from graphetl.arrays.types import I64, Array
from graphetl.errors import DatasetError
from graphetl.live.rows import LiveRows
from graphetl.loading.decoding import SharedMessage, shared_features
from graphetl.loading.shared_epoch import SharedEpoch
from graphetl.records.layout import DatasetSchema
from graphetl.shards.columns import SampleColumn
from graphetl.shards.opening import open_files
from graphetl.shards.rows import ShardRows
from graphetl.shards.stored import rebuilt
from graphetl.storage.cache import cache_limit
from graphetl.storage.locations import Location, PathLike
from graphetl.text import byte_size, listed, nearest, printable, quoted

Row = dict[str, Any]

_CACHE_WARNING = "graphetl: %s of shards exceed the local cache, so shuffling will be slow: raise GRAPHETL_CACHE_GB"


class Dataset(Sequence[Row]):
    """One split of a dataset, several or all of its splits in turn, or a single shard. Opening it reads no messages.

    `data[i]` is a dict of the sample's columns and, under `graph_feature`, its message. `data[a:b]` and
    `data.subset(rows)` are datasets too.
    """

    def __init__(self, path: PathLike, split: str | Sequence[str] | None = None) -> None:
        self.location = Location.of(path).absolute()
        self.split = split if split is None or isinstance(split, str) else list(split)
        splits = [self.split] if isinstance(self.split, str) else self.split
        files = open_files(self.location, splits)
        self.manifest = files.manifest
        self.schema: DatasetSchema = files.manifest.schema
        self.schema.cache["features"] = files.features
        self.rows: ShardRows | LiveRows
        if files.manifest.live and files.features:
            self.rows = LiveRows(files.manifest, files.features, splits)
        else:
            self.rows = ShardRows(files.shards, self.schema)
        self._epoch = SharedEpoch()
        size = sum(shard.stored.size for shard in files.shards)
        if not self.location.is_local and size > cache_limit():
            logging.getLogger("graphetl").warning(_CACHE_WARNING, byte_size(size))

    def __len__(self) -> int:
        return int(self.rows.offsets[-1])

    @property
    def epoch(self) -> int:
        """The epoch whose samples a live dataset gives."""
        return self._epoch.read()

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch of the dataset, its subsets and its worker processes, for a loader other than `Loader`."""
        if operator.index(epoch) < 0:
            raise ValueError(f"an epoch cannot be negative, as {epoch} is")
        self._epoch.write(operator.index(epoch))

    def stored_rows(self, positions: I64) -> I64:
        """The numbers that `rows` has for the samples at these positions."""
        return positions

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> "Subset": ...
    def __getitem__(self, index: int | slice) -> "Row | Subset":
        if isinstance(index, slice):
            return Subset(self, np.arange(*index.indices(len(self))))
        if np.ndim(index):
            raise TypeError("data[i] takes one number or a slice; for several rows, use data.subset(rows)")
        position = range(len(self))[operator.index(index)]  # checks the bounds, and resolves a negative index
        rows = self.stored_rows(np.array([position]))
        epoch = self.epoch
        cells = {name: _only_cell(column) for name, column in self.rows.columns_at(rows, epoch).items()}
        for name in self.schema.graph_columns:
            message = self.rows.messages(rows, name, epoch)[0]
            if self.schema.storage == "shared":
                message = SharedMessage.of(message, self.schema.fingerprint)
            cells[name] = message
        return cells

    def subset(self, rows: ArrayLike) -> "Subset":
        """A dataset of some samples: those at the given positions, in that order, or those that a mask marks."""
        given = np.asarray(rows)
        count = len(self)
        if given.ndim != 1 or (len(given) and given.dtype.kind not in "iub"):
            raise TypeError("a subset takes a list of row numbers, or a mask with one True or False for each sample")
        if given.dtype == bool:
            if len(given) != count:
                raise IndexError(f"the mask has {len(given):,} values, but the dataset has {count:,} samples")
            return Subset(self, np.flatnonzero(given))
        if len(given) and (given.min() < -count or given.max() >= count):
            raise IndexError(f"the dataset has {count:,} samples")
        return Subset(self, given.astype(np.int64) % max(count, 1))  # a negative number counts from the end

    def __getitems__(self, indices: Sequence[int]) -> "Subset":
        """PyTorch's DataLoader calls this. `Collate` reads the result in place, with no object per sample."""
        return self.subset(indices)

    def ids(self, node_type: str | None = None) -> Array:
        """The ids of all nodes of a type, as Python strings in the order of `n_id`. A sole type need not be named."""
        shapes = self.schema.nodes
        if node_type is None and len(shapes) > 1:
            raise ValueError(f"name one of the node types: {listed(shapes)}")
        node_type = next(iter(shapes)) if node_type is None else node_type
        if node_type not in shapes:
            raise ValueError(f"there is no node type {quoted(str(node_type))}; {nearest(str(node_type), shapes)}")
        if self.schema.storage == "inline" and not self.manifest.live:
            raise DatasetError(
                f"{self.location} has inline features, so it has no list of all nodes and no `n_id`: build it with "
                "--features shared or --samples live, or read each batch's own ids from its nodes' `.ids`"
            )
        if not shapes[node_type].ids:
            raise DatasetError(f"{self.location} keeps no ids: build it without `output: {{ids: false}}`")
        return shared_features(self.schema).node_ids(node_type).to_numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        """A dataset is pickled as its path, and opened again by the process that gets it."""
        return _reopen, (self.location, self.split, self.manifest.fingerprint, self._epoch.get_pickle_state())

    def __repr__(self) -> str:
        split = "" if self.split is None else f", split={self.split!r}"
        name = f"{type(self).__name__}({str(self.location)!r}{split})"
        head = f"{name}: {len(self):,} samples, level {self.schema.level}"
        return "\n  ".join(map(printable, [head, *self.schema.describe()]))


class Subset(Dataset):
    """Some samples of another dataset, whose open files it shares. Making one reads nothing.

    `positions` are the samples' places in that dataset, and `numbers` are those that `rows` has for them.
    """

    def __init__(self, parent: Dataset, positions: I64) -> None:
        self.location = parent.location
        self.split = parent.split
        self.manifest = parent.manifest
        self.schema = parent.schema
        self.rows = parent.rows
        self._epoch = parent._epoch
        self.positions = positions
        self.numbers = parent.stored_rows(positions)
        self._parent = parent

    def __len__(self) -> int:
        return len(self.numbers)

    def stored_rows(self, positions: I64) -> I64:
        """As `Dataset.stored_rows`."""
        return self.numbers.take(positions)

    def __reduce__(self) -> tuple[Any, ...]:
        return Subset, (self._parent, self.positions)


def scan(data: Dataset, size: int = 16 << 20, split: str | None = None) -> Iterator[Subset]:
    """All rows of an opened dataset in order, or those of one split, in runs of about `size` bytes of messages."""
    return (Subset(data, rows) for rows in data.rows.runs(size, split))


def _only_cell(column: SampleColumn) -> Any:
    """The cell of a column that holds one sample: [roots, ...] if it is per root, else [dim] or a Python value."""
    values = column.to_numpy()
    if column.shape.per_root:
        return values
    return values[0] if values.ndim > 1 else values.item()


def _reopen(location: Location, split: str | list[str] | None, fingerprint: str, epoch: SharedEpoch | int) -> Dataset:
    """The dataset that was pickled. It raises if another build has taken its place."""
    dataset = Dataset(location, split)
    if dataset.manifest.fingerprint != fingerprint:
        raise rebuilt(location)
    if isinstance(epoch, SharedEpoch):
        dataset._epoch = epoch
    else:
        dataset.set_epoch(epoch)
    return dataset
