"""Cut the samples into shard tasks, from the sizes of a few of them."""

import os
import shutil
from collections.abc import Iterator

import numpy as np

from graphetl.arrays.hashing import GOLDEN, mix
from graphetl.arrays.segments import offsets_of
from graphetl.arrays.types import I64
from graphetl.building.job import CHUNK_BYTES, Chunk, Job, Task
from graphetl.errors import DatasetError
from graphetl.shards.pages import PREFIX_BYTES
from graphetl.shards.staging import LARGEST_SHARD, SMALLEST_SHARD
from graphetl.shards.writer import GROUP_ROWS
from graphetl.storage.locations import Location
from graphetl.tasks.sample_set import SampleSet
from graphetl.text import byte_size

_PILOT_ROWS = 512  # how many samples are drawn for their sizes, at most
_PILOT_ONE_IN = 16
_PILOT_FIRST_CHUNK = 8
_SHARDS_WANTED = 16  # enough to keep the cores busy; the plan must not depend on their number


def spread(samples: SampleSet, wanted: int) -> I64:
    """The rows of `wanted` samples from all over the table, or of all if there are no more, ordered by split.

    The table is cut into equal runs, and each gives one row. A hash picks it, so that a periodic table cannot mislead.
    """
    run_count = min(wanted, len(samples))
    bounds = np.linspace(0, len(samples), run_count + 1).astype(np.int64)
    hashes = mix(np.arange(1, run_count + 1, dtype=np.uint64) * GOLDEN)
    jitter = (hashes >> np.uint64(1)).astype(np.int64)
    rows = bounds[:-1] + jitter % np.diff(bounds)
    return rows[np.argsort(samples.splits[rows], kind="stable")]


class Sharding:
    """How a job's samples are cut into tasks of about one shard each.

    `sample_bytes` and `bytes` are the expected sizes of one sample and of all. `shard_bytes` is the size aimed at.
    """

    def __init__(self, job: Job, shard_bytes: int | None) -> None:
        self._samples = job.samples
        self.sample_bytes = _mean_sample_bytes(job)
        self.bytes = int(self.sample_bytes * len(job.samples))
        self.shard_bytes = shard_bytes or min(max(self.bytes // _SHARDS_WANTED, SMALLEST_SHARD), LARGEST_SHARD)

        # A task starts with half a chunk, since its samples may be larger than the mean.
        samples_per_chunk = min(CHUNK_BYTES, self.shard_bytes) / self.sample_bytes
        self._first_chunk = min(max(1, int(samples_per_chunk / 2)), GROUP_ROWS // 8)

    def tasks(self) -> Iterator[Task]:
        """The tasks, split after split. Those of one split have equally many samples, give or take one."""
        samples = self._samples
        rows_by_split = np.argsort(samples.splits, kind="stable")
        offsets = offsets_of(np.bincount(samples.splits, minlength=len(samples.split_names)))
        for split_number, split in enumerate(samples.split_names):
            rows = rows_by_split[offsets[split_number] : offsets[split_number + 1]]
            if not len(rows):
                continue
            shard_count = int(np.ceil(len(rows) * self.sample_bytes / self.shard_bytes))
            for number, task_rows in enumerate(np.array_split(rows, min(len(rows), shard_count))):
                yield Task(f"{split_number}-{number}", split, task_rows, self._first_chunk, self.shard_bytes)


def pilot(job: Job, at_least: int = 1) -> Iterator[Chunk]:
    """A few samples from all over the table, which show how large samples are."""
    count = min(_PILOT_ROWS, max(at_least, len(job.samples) // _PILOT_ONE_IN))
    return job.chunks(spread(job.samples, count), _PILOT_FIRST_CHUNK)


def _mean_sample_bytes(job: Job) -> float:
    total_bytes, count = np.sum([(chunk.bytes, len(chunk.rows)) for chunk in pilot(job)], axis=0).tolist()
    return total_bytes / count + 2 * PREFIX_BYTES


def free_bytes(out: Location) -> int | None:
    """The room on the output's disk, if it has one."""
    if not out.is_local:
        return None
    folder = out.absolute()
    while not os.path.isdir(folder.path):
        folder = folder.parent
    return shutil.disk_usage(folder.path).free


def no_room(out: Location, needed: int, free: int, shared: int | None) -> DatasetError:
    """The error for a disk that is too full. `shared` is the size with shared features, if that would help."""
    advice = "free some space" if shared is None else f"`--features shared` would take about {byte_size(shared)}"
    return DatasetError(
        f"the dataset needs about {byte_size(needed)} more, and {out} has {byte_size(free)} free: {advice}"
    )
