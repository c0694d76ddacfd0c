"""Build a dataset, or only check its tables."""

import time
from dataclasses import dataclass
from functools import partial

from graphetl.arrays.machine import cores
from graphetl.arrays.memory import Scratch
from graphetl.arrays.resources import Resources
from graphetl.building.assembly import prepare
from graphetl.building.fingerprint import TableDigest, fingerprint_of, graph_patterns, job_of, sample_patterns
from graphetl.building.job import Job
from graphetl.building.options import SampleForm, Storage, fitted_dataset, schema_with, thread_count
from graphetl.building.producing import Recipe, produce
from graphetl.building.writing import Progress, Runner
from graphetl.errors import GraphETLError
from graphetl.preparing.inputs import read_inputs
from graphetl.schema.model import Schema
from graphetl.shards.commit import claimed
from graphetl.shards.manifest import Manifest
from graphetl.shards.result import BuildResult
from graphetl.storage.locations import Location, PathLike
from graphetl.tables.report import Report


@dataclass(frozen=True)
class Validation:
    """What valid tables hold: nodes and edges by type, samples by split, and rows that a policy drops."""

    nodes: dict[str, int]
    edges: dict[str, int]
    samples: dict[str, int]
    dropped: dict[str, dict[str, int]]
    notes: list[str]


def validate(schema: PathLike, *, data: PathLike | None = None, fit_from: PathLike | None = None) -> Validation:
    """Check the schema and its tables, and write nothing. Raises `SchemaError` or `DataError` with every problem."""
    loaded = schema_with(schema, data, None)
    return validated(loaded, fitted_dataset(loaded, fit_from), Report())


def validated(schema: Schema, fitted: Manifest | None, report: Report, most_bytes: int | None = None) -> Validation:
    """As `validate`, for a schema that is loaded. With `most_bytes`, it reads only about so much of each table."""
    resources = Resources(Scratch(), cores())
    inputs = read_inputs(schema, report, resources, most_bytes)
    prepare(inputs, fitted, report, resources)
    return Validation(
        nodes={name: table.count for name, table in inputs.nodes.items()},
        edges={name: table.count for name, table in inputs.edges.items()},
        samples=inputs.samples.counts,
        dropped=report.dropped,
        notes=report.notes,
    )


def build(
    schema: PathLike,
    out: PathLike | None = None,
    *,
    data: PathLike | None = None,
    features: Storage | None = None,
    samples: SampleForm | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    fit_from: PathLike | None = None,
    ray: str | None = None,
    progress: Progress | None = None,
) -> BuildResult:
    """Write the dataset that `schema` describes, or finish an interrupted one.

    The arguments are those of `graphetl build`. `progress` is called with the samples written and their total.
    """
    started = time.perf_counter()
    runner = Runner(thread_count(workers), ray, workers, progress or (lambda done, total: None))
    loaded = schema_with(schema, data, features, samples)
    if ray and loaded.output.samples == "live":
        raise GraphETLError("a live build draws no samples, so it has no work for Ray: leave out --ray")
    fitted = fitted_dataset(loaded, fit_from)
    folder = Location.of(out or loaded.out)
    with claimed(folder.absolute(), overwrite) as output:
        tables = TableDigest([*graph_patterns(loaded), *sample_patterns(loaded)], loaded.data, runner.threads)
        fingerprint = fingerprint_of(job_of(loaded), fitted.transforms if fitted else None, tables.value)
        recipe = Recipe(fingerprint, partial(_prepare_job, loaded, fitted, tables), loaded.output.shard_size)
        manifest = produce(recipe, output, overwrite, runner)
    return BuildResult.of(manifest, folder, time.perf_counter() - started, unchanged=manifest is output.old)


def _prepare_job(
    schema: Schema, fitted: Manifest | None, tables: TableDigest, resources: Resources
) -> tuple[Job, Manifest]:
    """The job, and its manifest with no files yet. What else the tables held is freed on return."""
    report = Report()
    try:
        inputs = read_inputs(schema, report, resources)
    finally:  # a table that is being rewritten may also look broken, and then this is the cause to name
        tables.confirm()
    job, fits = prepare(inputs, fitted, report, resources)
    description = Manifest(
        schema=job.schema,
        shards=[],
        job=job_of(schema),
        dropped=report.dropped,
        transforms=fits,
        times=inputs.timing.to_json(),
        notes=report.notes,
        tables={} if job.serving else {"folder": schema.data.absolute().spelling, "digest": tables.value},
    )
    return job, description
