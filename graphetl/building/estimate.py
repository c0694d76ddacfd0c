"""Predict the size and the time of a build from a few of its samples, without writing anything."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphetl.arrays.threads import ordered_map
from graphetl.arrays.types import I64
from graphetl.building.job import Chunk, Job
from graphetl.building.live import live_files
from graphetl.building.options import Storage, open_job, schema_with, thread_count
from graphetl.building.sharding import free_bytes, spread
from graphetl.records.layout import DatasetSchema
from graphetl.shards.pages import PREFIX_BYTES
from graphetl.shards.stores import store_arrays
from graphetl.storage.locations import Location, PathLike
from graphetl.wire.encode import Encoding

_FIRST_ROWS = 1024
_GROWTH = 4  # from one try's number of samples to the next one's
_FIRST_CHUNK = 64
_TOLERANCE = 0.03  # the standard error at which sampling stops
_WRITE_RATE = 1e9  # bytes per second; a dry run cannot measure the disk
_LARGEST_SHOWN = 3


@dataclass(frozen=True)
class LargeSample:
    """One of the largest samples that an estimate drew."""

    id: str
    nodes: int
    edges: int
    bytes: int


@dataclass(frozen=True)
class Estimate:
    """What a build would write, and how long it would take."""

    samples: dict[str, int]  # by split
    sampled: int  # how many were drawn to find out
    bytes: dict[str, int]  # for stored samples with inline and with shared features, and for live ones
    seconds: dict[str, float]  # likewise
    largest: list[LargeSample]  # of those that were drawn
    free_bytes: int | None  # on the output's disk, if it has one


class _Sizes(NamedTuple):
    """The measurements of some samples, each as [samples]."""

    nodes: I64
    edges: I64
    inline_bytes: I64
    shared_bytes: I64

    @staticmethod
    def join(pieces: "list[_Sizes]") -> "_Sizes":
        return _Sizes(*np.concatenate(pieces, axis=1))


def estimate(
    schema: PathLike,
    out: PathLike | None = None,
    *,
    data: PathLike | None = None,
    features: Storage | None = None,
    workers: int | None = None,
    fit_from: PathLike | None = None,
) -> Estimate:
    """Check the tables and sample a little, to predict what `build` would write."""
    started = time.perf_counter()
    threads = thread_count(workers)
    loaded = schema_with(schema, data, features, "live")  # such a job has all that the other forms need
    job = open_job(loaded, threads, fit_from)
    seconds_so_far = time.perf_counter() - started
    stored = estimate_job(job, threads, seconds_so_far)
    live_bytes = sum(array.nbytes for array in live_files(job).arrays.values())
    return replace(
        stored,
        bytes=stored.bytes | {"live": live_bytes},
        seconds=stored.seconds | {"live": seconds_so_far + live_bytes / _WRITE_RATE},
        free_bytes=free_bytes(Location.of(out or loaded.out)),
    )


def estimate_job(job: Job, workers: int, seconds_so_far: float = 0) -> Estimate:
    """The estimate for a prepared job. It draws more and more samples, until their mean size is steady."""
    samples = job.samples
    wanted = _FIRST_ROWS
    while True:
        rows = spread(samples, wanted)
        sizes, thread_seconds = _measure_on_threads(job, rows, workers)
        if _relative_error(sizes, len(samples)) <= _TOLERANCE and _hubs_are_seen(job, len(rows)):
            break
        wanted *= _GROWTH

    scale = len(samples) / len(rows)
    store_bytes = sum(array.nbytes for array in store_arrays(job.schema, job.graph.stores).values())
    total_bytes = {
        "inline": int(sizes.inline_bytes.sum() * scale),
        "shared": int(sizes.shared_bytes.sum() * scale) + store_bytes,
    }
    seconds_before_writing = seconds_so_far + thread_seconds * scale / workers
    return Estimate(
        samples=samples.counts,
        sampled=len(rows),
        bytes=total_bytes,
        seconds={storage: seconds_before_writing + size / _WRITE_RATE for storage, size in total_bytes.items()},
        largest=_largest(job, rows, sizes),
        free_bytes=None,
    )


def _largest(job: Job, rows: I64, sizes: _Sizes) -> list[LargeSample]:
    sample_bytes = sizes.inline_bytes if job.schema.storage == "inline" else sizes.shared_bytes
    return [
        LargeSample(job.samples.ids.item(rows[i]), int(sizes.nodes[i]), int(sizes.edges[i]), int(sample_bytes[i]))
        for i in np.argsort(-sample_bytes)[:_LARGEST_SHOWN]
    ]


def _relative_error(sizes: _Sizes, sample_count: int) -> float:
    """The standard error of the mean size, as a share of it. It is 0 once all the samples are drawn."""
    variation = max(values.std() / values.mean() for values in (sizes.inline_bytes, sizes.shared_bytes))
    return float(variation * np.sqrt(1 / len(sizes.nodes) - 1 / sample_count))


def _hubs_are_seen(job: Job, drawn: int) -> bool:
    """Whether so many samples are enough to meet the hubs.

    A few roots can hold most first-hop edges, and a small draw that misses them looks steady.
    """
    if drawn == len(job.samples) or not job.plan.training.hops:
        return True
    weights = 1 + _first_hop_edges(job)
    return bool(weights.std() / weights.mean() / np.sqrt(drawn) <= _TOLERANCE)


def _first_hop_edges(job: Job) -> I64:
    """How many edges each sample's first hop can draw at most, as [samples]."""
    counts = np.zeros(len(job.samples), np.int64)
    for step in job.plan.training.hops[0]:
        index = job.graph.edges[step.edge_type].indexes[step.index]
        degrees = np.minimum(np.diff(index.adjacency.indptr), step.rule.fanout)
        for node_type, roots in job.samples.roots:
            if node_type == step.target:
                running_total = np.append(0, degrees[roots.keys].cumsum())
                counts += np.diff(running_total[roots.indptr])
    return counts


def _measure_on_threads(job: Job, rows: I64, workers: int) -> tuple[_Sizes, float]:
    """The sizes of some samples, and the seconds that all the threads together took to draw them."""
    pieces = np.array_split(rows, min(workers, len(rows)))
    sizes, seconds = zip(*ordered_map(lambda piece: _measure(job, piece), pieces, workers), strict=True)
    return _Sizes.join(list(sizes)), sum(seconds)


def _measure(job: Job, rows: I64) -> tuple[_Sizes, float]:
    sizes = []
    seconds = 0.0
    started = time.thread_time()
    for chunk in job.chunks(rows, _FIRST_CHUNK):
        seconds += time.thread_time() - started  # a build would draw the chunk, but not measure it
        sizes.append(_chunk_sizes(chunk, job.schema))
        started = time.thread_time()
    return _Sizes.join(sizes), seconds


def _chunk_sizes(chunk: Chunk, schema: DatasetSchema) -> _Sizes:
    overhead = chunk.column_bytes // len(chunk.rows) + 2 * PREFIX_BYTES * len(chunk.graphs)
    none = np.zeros(len(chunk.rows), np.int64)

    def message_bytes(storage: str) -> I64:
        if storage == schema.storage:
            return chunk.sizes
        other_schema = replace(schema, storage=storage)
        return sum((Encoding(graph, other_schema).sizes for graph in chunk.graphs), none)

    return _Sizes(
        nodes=sum((nodes.counts for graph in chunk.graphs for nodes in graph.nodes.values()), none),
        edges=sum((edges.counts for graph in chunk.graphs for edges in graph.edges.values()), none),
        inline_bytes=message_bytes("inline") + overhead,
        shared_bytes=message_bytes("shared") + overhead,
    )
