"""A prepared job as the files and the description of a live dataset."""

from dataclasses import astuple, replace
from typing import Any, NamedTuple

import numpy as np

from graphetl.arrays.types import I64, Array
from graphetl.building.job import Job
from graphetl.building.sharding import pilot
from graphetl.live.packing import Packer
from graphetl.live.records import LiveGraph, LiveNegatives, LiveSamples
from graphetl.records.seeds import AttributeValues
from graphetl.shards.manifest import LIVE_FORMAT_VERSION
from graphetl.shards.stores import store_arrays
from graphetl.shards.tally import Tally, total

_FEWEST_DRAWN = 64  # for the sizes that the summary shows


class LiveFiles(NamedTuple):
    """The arrays to write, by path, and what the manifest says of them."""

    arrays: dict[str, Array]
    description: dict[str, Any]
    tally: Tally  # as a few samples suggest it


def live_files(job: Job) -> LiveFiles:
    """What a live build of this job writes."""
    assert job.serving
    requests, hiding, showing = job.serving
    order = np.argsort(job.samples.splits, kind="stable")
    packer = Packer(store_arrays(job.schema, job.graph.stores))
    drawn = 0
    message_bytes = 0
    tallies = []
    for chunk in pilot(job, _FEWEST_DRAWN):
        drawn += len(chunk.rows)
        message_bytes += int(chunk.sizes.sum())
        tallies.append(Tally.of(chunk.graphs))
    description = {
        "version": LIVE_FORMAT_VERSION,
        "splits": job.samples.counts,
        "message_bytes": message_bytes / drawn,
        "node_counts": requests.node_counts,
        "graph": packer.pack(LiveGraph(job.graph, job.plan, requests.root_ids)),
        "samples": packer.pack(_samples(job, order)),
        "negatives": packer.pack(_negatives(job, order)),
        "requests": packer.pack(requests),
        "hiding": packer.pack(hiding),
        "showing": packer.pack(showing),
    }
    tally = Tally(*(round(count * len(order) / drawn) for count in astuple(total(tallies))))
    return LiveFiles(packer.arrays, description, tally)


def _samples(job: Job, order: I64) -> LiveSamples:
    seeds = job.samples.seeds(order, sorted(job.plan.sample_attributes))
    columns = {name: column.take(order) for name, column in zip(job.schema.columns, job.columns, strict=True)}
    return LiveSamples(
        keys=seeds.keys,
        roots=seeds.roots,
        times=seeds.times,
        attributes={name: AttributeValues(own.values, own.valid) for name, own in seeds.attributes.items()},
        is_training=seeds.is_training,
        columns={name: column.values for name, column in columns.items()},
        root_offsets={name: column.offsets for name, column in columns.items() if column.offsets is not None},
    )


def _negatives(job: Job, order: I64) -> LiveNegatives | None:
    """A split's rows keep their order, so the negatives' still rise."""
    negatives = job.samples.training_negatives
    if negatives is None:
        return None
    return replace(negatives, rows=np.argsort(order)[negatives.rows])
