"""A shuffling, prefetching, resumable loader that needs no framework."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from graphetl.arrays.recycling import Recycler
from graphetl.arrays.segments import expand, offsets_of
from graphetl.arrays.types import I64
from graphetl.loading.collate import Collate, Target
from graphetl.loading.dataset import Dataset, Subset
from graphetl.loading.distributed import check_sharding_arguments
from graphetl.loading.footprint import bytes_per_sample
from graphetl.loading.layering import Aggregate
from graphetl.loading.pacing import Pacing
from graphetl.loading.position import Position, Progress
from graphetl.records.layout import Choice
from graphetl.storage.checksums import crc32


class Loader:
    """Each pass is one epoch. Over all ranks it holds every row once, and every rank takes `len(loader)` steps.

    A pass that is left after its first batch changes nothing. `to`, `after`, `x`, `edge_attr`, `layers` and
    `aggregate` are `Collate`'s. By default, batches are made on threads that take turns with a model that needs all
    cores. `workers=n` makes them ahead on n threads, and 0 in the caller's.

    `rank` and `world_size` default to 0 and 1. Under `torch.distributed` with several ranks there is no default:
    pass both to shard the rows, or `world_size=1` to give every rank all rows.
    """

    batch_sampler = None  # Lightning reads this attribute of every evaluation loader that has a `sampler`

    def __init__(
        self,
        data: Dataset,
        batch_size: int = 512,
        shuffle: bool = False,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
        *,
        to: Target = "numpy",
        after: Callable[[Any], Any] | None = None,
        workers: int | None = None,
        x: Choice = None,
        edge_attr: Choice = None,
        layers: int | None = None,
        aggregate: Aggregate | None = None,
    ) -> None:
        if not isinstance(data, Dataset):
            given = f"{type(data).__module__}.{type(data).__name__}"
            raise TypeError(f"a Loader takes a graphetl.Dataset, not a {given}; for some rows, use data.subset(rows)")
        if not isinstance(batch_size, int | np.integer):
            raise TypeError(f"batch_size must be a whole number, not {batch_size!r}; len(data) gives a single batch")
        check_sharding_arguments(rank, world_size)
        self._sharding_arguments = (rank, world_size)
        rank = 0 if rank is None else rank
        world_size = 1 if world_size is None else world_size
        if batch_size < 1 or seed < 0 or not 0 <= rank < world_size or (workers or 0) < 0:
            raise ValueError("a Loader needs batch_size >= 1, seed >= 0, 0 <= rank < world_size and workers >= 0")
        self.data = data
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.seed = seed
        self.rank = rank
        self.world_size = world_size
        self.drop_last = drop_last
        self._collate = Collate(
            data.schema, to, after=after, x=x, edge_attr=edge_attr, layers=layers, aggregate=aggregate
        )
        sample_bytes = bytes_per_sample(data.manifest, data.schema.choosing(x, edge_attr), to)
        self._pacing = Pacing(
            workers,
            batch_size,
            batch_size * sample_bytes,
            type_count=len(data.schema.nodes) + len(data.schema.edges),
            is_layered=layers is not None,
            has_hook=after is not None,
        )
        self._recycler = Recycler()
        self._subset_checksum = crc32(data.numbers.tobytes()) if isinstance(data, Subset) else None
        self._progress = Progress(len(self), Position())

    def __len__(self) -> int:
        steps, rest = divmod(len(self.data), self.batch_size * self.world_size)
        return steps + 1 if rest and not self.drop_last else steps

    def __iter__(self) -> Iterator[Any]:
        check_sharding_arguments(*self._sharding_arguments)  # the process group may be newer than the loader
        progress = self._progress
        this_pass = progress.begin()
        epoch, first_step = this_pass.position
        try:
            with closing(self._batches(epoch, first_step)) as batches:
                for step, batch in enumerate(batches, first_step):
                    this_pass.position = Position(epoch, step + 1)
                    yield batch
                    if step == first_step:
                        progress.confirm(this_pass)
        finally:
            this_pass.is_open = False

    def _batches(self, epoch: int, first_step: int) -> Generator[Any, None, None]:
        order = self._order(epoch)
        bounds = self._bounds()

        @self._recycler.in_use()
        def make_group(steps: range) -> list[Any]:
            numbers = np.array(steps) * self.world_size + self.rank
            sizes = bounds[numbers + 1] - bounds[numbers]
            whole = self._collate.read(Subset(self.data, order[expand(bounds[numbers], sizes)]), epoch)
            return self._collate.finish(whole, offsets_of(sizes))

        for group in self._pacing.map(make_group, range(first_step, len(self))):
            yield from group

    def _order(self, epoch: int) -> I64:
        """The dataset's rows in the order of one epoch, for all ranks."""
        count = len(self.data)
        return np.random.default_rng([self.seed, epoch]).permutation(count) if self.shuffle else np.arange(count)

    def _bounds(self) -> I64:
        """The offsets of all ranks' batches, step after step. The last ones are evened out, so none is empty."""
        ranks = self.world_size
        sizes = np.full(len(self) * ranks, self.batch_size)
        spare = int(sizes.sum()) - len(self.data)
        if spare > 0:
            one_step_suffices = spare <= (self.batch_size - 1) * ranks
            last = sizes[-ranks:] if one_step_suffices else sizes[-2 * ranks :]
            each, extra = divmod(int(last.sum()) - spare, len(last))
            last[:] = each
            last[:extra] += 1
        return offsets_of(sizes)

    @property
    def epoch(self) -> int:
        """The epoch that the next batch belongs to."""
        return self._progress.position.epoch

    @property
    def sampler(self) -> "Loader":
        """The loader itself. Trainers such as Lightning choose each epoch with `loader.sampler.set_epoch`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's shuffle and live draws. A position that was just loaded for this epoch is kept."""
        start = self._progress.start
        self._progress = Progress(len(self), start if start.epoch == epoch else Position(epoch))

    def _settings(self) -> dict[str, Any]:
        return {
            "dataset": self.data.manifest.fingerprint,
            "split": self.data.split,
            "samples": len(self.data),
            "subset": self._subset_checksum,
            "batch_size": self.batch_size,
            "shuffle": self.shuffle,
            "world_size": self.world_size,
            "drop_last": self.drop_last,
        }

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed out. It is the same on every rank."""
        return {**self._progress.position._asdict(), "seed": self.seed, **self._settings()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make the next pass go on from a saved position."""
        for name, value in self._settings().items():
            if state.get(name, value) != value:  # earlier releases saved fewer settings
                raise ValueError(f"the state was saved with {name}={state[name]!r}, but this loader has {value!r}")
        self.seed = state["seed"]
        self._progress = Progress(len(self), Position(state["epoch"], state["step"]))
