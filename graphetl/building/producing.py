"""Put a job's dataset in its folder, unless it is there already. `build` and `sample` both end here."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from graphetl.arrays.memory import Scratch
from graphetl.arrays.resources import Resources
from graphetl.building.job import Job
from graphetl.building.live import live_files
from graphetl.building.writing import Runner, write_arrays, write_files
from graphetl.errors import DataError, DatasetError
from graphetl.shards.commit import Output
from graphetl.shards.manifest import Entry, Manifest
from graphetl.shards.opening import bad_files
from graphetl.shards.staging import Staging


class Recipe(NamedTuple):
    """How to make a dataset, before any table has been read."""

    fingerprint: str
    prepare: Callable[[Resources], tuple[Job, Manifest]]  # the job, and its manifest with no files yet
    shard_bytes: int | None


def produce(recipe: Recipe, output: Output, overwrite: bool, runner: Runner) -> Manifest:
    """The dataset's manifest, which is `output.old` if nothing had to be done."""
    if output.old and not overwrite:
        _require_up_to_date(output.old, recipe.fingerprint)
        return output.old

    staging = Staging(output.folder, recipe.fingerprint)
    job, description = recipe.prepare(Resources(Scratch(staging.local_folder), runner.threads))
    pa.default_memory_pool().release_unused()
    try:
        if job.serving:
            shards: list[Entry] = []
            live = live_files(job)
            description = replace(description, live=live.description, tally=live.tally)
            arrays = write_arrays(job, live.arrays, staging, output, runner.threads)
            runner.progress(len(job.samples), len(job.samples))
        else:
            shards, arrays = write_files(job, recipe.shard_bytes, staging, output, runner)
    except DataError:  # a sample is too large, so the same command would only fail again
        staging.discard()
        raise
    staged = replace(description, fingerprint=recipe.fingerprint, shards=shards, feature_files=list(arrays.values()))
    return output.publish(staging, staged, list(arrays))


def _require_up_to_date(old: Manifest, fingerprint: str) -> None:
    fix = "pass --overwrite to replace it"
    if old.fingerprint != fingerprint:
        raise DatasetError(f"the dataset in {old.folder} was built from other tables or another schema: {fix}")
    if faults := bad_files(old):
        raise DatasetError(f"the dataset in {old.folder} has missing or damaged files: {fix}\n{faults[0]}")
