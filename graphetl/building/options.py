"""The arguments that building, validating and estimating share."""

from typing import Literal

from graphetl.arrays.machine import cores
from graphetl.arrays.memory import Scratch
from graphetl.arrays.resources import Resources
from graphetl.building.assembly import prepare
from graphetl.building.job import Job
from graphetl.building.reuse import check_same_recipes
from graphetl.preparing.inputs import read_inputs
from graphetl.schema.load import load_schema
from graphetl.schema.model import Schema
from graphetl.shards.manifest import Manifest, read_manifest
from graphetl.storage.locations import Location, PathLike
from graphetl.tables.report import Report

Storage = Literal["inline", "shared"]
SampleForm = Literal["stored", "live"]


def schema_with(
    file: PathLike, data: PathLike | None, features: Storage | None, samples: SampleForm | None = None
) -> Schema:
    """The schema in a file, with the options that replace its own."""
    check_storage(features)
    if samples not in (None, "stored", "live"):
        raise ValueError(f"samples must be 'stored' or 'live', not {samples!r}")
    schema = load_schema(file, data)
    given = {name: value for name, value in (("features", features), ("samples", samples)) if value}
    return schema.model_copy(update={"output": schema.output.model_copy(update=given)})


def check_storage(features: Storage | None) -> None:
    """Refuse a value that the option `features` does not have."""
    if features not in (None, "inline", "shared"):
        raise ValueError(f"features must be 'inline' or 'shared', not {features!r}")


def thread_count(workers: int | None) -> int:
    """What `workers` asks for: by default, one thread per core."""
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}")
    return workers or cores()


def fitted_dataset(schema: Schema, fit_from: PathLike | None) -> Manifest | None:
    """The dataset that `--fit-from` names, once its features have proved to be the schema's."""
    if fit_from is None:
        return None
    manifest = read_manifest(Location.of(fit_from))
    check_same_recipes(schema, manifest)
    return manifest


def open_job(schema: Schema, workers: int, fit_from: PathLike | None) -> Job:
    """Read and prepare the tables for a job that will write nothing."""
    fitted = fitted_dataset(schema, fit_from)
    report = Report()
    resources = Resources(Scratch(), workers)
    job, _ = prepare(read_inputs(schema, report, resources), fitted, report, resources)
    return job
