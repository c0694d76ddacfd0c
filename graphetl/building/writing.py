"""Run a job's tasks, on threads or on Ray, until all its files are staged."""

from collections.abc import Callable, Container, Generator, Mapping
from contextlib import closing
from functools import partial
from typing import NamedTuple

from graphetl.arrays.threads import ordered_map
from graphetl.arrays.types import Array
from graphetl.building.cluster import run_on_ray
from graphetl.building.estimate import estimate_job
from graphetl.building.job import Job
from graphetl.building.sharding import Sharding, free_bytes, no_room
from graphetl.shards.commit import Output
from graphetl.shards.manifest import Entry
from graphetl.shards.ownership import shard_path
from graphetl.shards.staging import Staging, remove_drafts
from graphetl.shards.stores import store_arrays
from graphetl.storage.locations import Location

Progress = Callable[[int, int], None]  # gets the samples written and their total
Draft = Callable[[], list[Entry]]  # writes the drafts of one task
Work = Mapping[str, Draft]  # by task


class Runner(NamedTuple):
    """Where tasks run, and who hears of it."""

    threads: int
    ray_address: str | None
    most_ray_tasks: int | None
    progress: Progress


def write_files(
    job: Job, shard_bytes: int | None, staging: Staging, output: Output, runner: Runner
) -> tuple[list[Entry], dict[str, Entry]]:
    """Stage what earlier runs have not. Returns the shards in order, and the array files by their final paths."""
    sharding = Sharding(job, shard_bytes)
    tasks = list(sharding.tasks())
    arrays = store_arrays(job.schema, job.graph.stores) if job.schema.storage == "shared" else {}
    output.refuse_foreign_files([*arrays, *(shard_path(split, 0) for split in job.samples.counts)])
    staging.discard_other_work()
    done = staging.finished_tasks(job.schema)
    rough_bytes = sharding.bytes + sum(array.nbytes for array in arrays.values())
    done_bytes = sum(entry.bytes for entries in done.values() for entry in entries)
    _check_room(job, output.folder, rough_bytes, done_bytes, runner.threads)

    pending = [task for task in tasks if task.name not in done]
    local_work = _array_work(arrays, staging, done)
    if not runner.ray_address:
        local_work |= {task.name: partial(job.draft, task, staging) for task in pending}
    runs = [_run_on_threads(local_work, staging, runner.threads)]
    if runner.ray_address:
        runs.append(run_on_ray(job, pending, staging, runner.ray_address, runner.most_ray_tasks))

    written = len(job.samples) - sum(len(task.rows) for task in pending)
    runner.progress(written, len(job.samples))
    for run in runs:
        with closing(run):  # after an interrupt, no task may go on writing
            for name, entries in run:
                done[name] = entries
                written += sum(entry.rows for entry in entries)
                runner.progress(written, len(job.samples))
    shards = [entry for task in tasks for entry in done[task.name]]
    return shards, _array_entries(arrays, done)


def write_arrays(
    job: Job, arrays: Mapping[str, Array], staging: Staging, output: Output, threads: int
) -> dict[str, Entry]:
    """Stage the array files of a live dataset that earlier runs have not. Returns all, by their final paths."""
    output.refuse_foreign_files(list(arrays))
    staging.discard_other_work()
    done = staging.finished_tasks(job.schema)
    needed = sum(array.nbytes for array in arrays.values()) - sum(entries[0].bytes for entries in done.values())
    free = free_bytes(output.folder)
    if free is not None and needed > free:
        raise no_room(output.folder, needed, free, None)
    done.update(_run_on_threads(_array_work(arrays, staging, done), staging, threads))
    return _array_entries(arrays, done)


def _array_work(arrays: Mapping[str, Array], staging: Staging, done: Container[str]) -> dict[str, Draft]:
    work = {f"array-{number}": partial(staging.draft_array, array) for number, array in enumerate(arrays.values())}
    return {name: draft for name, draft in work.items() if name not in done}


def _array_entries(arrays: Mapping[str, Array], done: Mapping[str, list[Entry]]) -> dict[str, Entry]:
    return {path: done[f"array-{number}"][0] for number, path in enumerate(arrays)}


def _check_room(job: Job, out: Location, rough_bytes: int, done_bytes: int, threads: int) -> None:
    """A careful estimate takes time, so it is made only if the rough one comes near to filling the disk."""
    free = free_bytes(out)
    if free is None or 2 * rough_bytes - done_bytes <= free:
        return
    sizes = estimate_job(job, threads).bytes
    needed = sizes[job.schema.storage] - done_bytes
    if needed > free:
        raise no_room(out, needed, free, sizes["shared"] if job.schema.storage == "inline" else None)


def _run_on_threads(work: Work, staging: Staging, threads: int) -> Generator[tuple[str, list[Entry]], None, None]:
    """Each task's name and files, in order. The calling thread waits for the disk while the others sample."""
    all_drafts: list[Entry] = []

    def draft(write: Callable[[], list[Entry]]) -> list[Entry]:
        drafts = write()
        all_drafts.extend(drafts)
        return drafts

    try:
        with closing(ordered_map(draft, work.values(), threads)) as results:
            for name, drafts in zip(work, results, strict=True):
                yield name, staging.keep(name, drafts)
    finally:
        remove_drafts(all_drafts)
