"""Write new samples from a dataset's schema, fits and hops."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

from graphetl.arrays.resources import Resources
from graphetl.building.assembly import sample_column
from graphetl.building.fingerprint import TableDigest, fingerprint_of, graph_patterns
from graphetl.building.job import Job
from graphetl.building.options import Storage, check_storage, thread_count
from graphetl.building.producing import Recipe, produce
from graphetl.building.writing import Progress, Runner
from graphetl.errors import DatasetError
from graphetl.loading.dataset import Dataset
from graphetl.preparing.transforms import Transformer
from graphetl.reading.reader import TableReader
from graphetl.schema.model import Schema
from graphetl.scoring.new_samples import Wanted, new_samples
from graphetl.scoring.origins import LiveOrigin, Origin, TableOrigin
from graphetl.scoring.recorded import recorded_schema, unchanged_tables
from graphetl.scoring.unknown import unknown_shares
from graphetl.shards.commit import claimed
from graphetl.shards.manifest import Manifest
from graphetl.shards.result import BuildResult
from graphetl.storage.locations import Location, PathLike, shown
from graphetl.storage.urls import is_url
from graphetl.tables.report import Report
from graphetl.tasks.labels import LABEL
from graphetl.text import counted, listed


def sample(
    dataset: PathLike,
    out: PathLike,
    *,
    at: Any = None,
    roots: PathLike | None = None,
    type: str | None = None,
    data: PathLike | None = None,
    show_held_out: bool = False,
    features: Storage | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> BuildResult:
    """Write a stored dataset of new, unlabelled samples that are drawn the way those of `dataset` were.

    The arguments are those of `graphetl sample`. `progress` is called with the samples written and their total.
    """
    started = time.perf_counter()
    check_storage(features)
    runner = Runner(thread_count(workers), None, None, progress or (lambda done, total: None))
    wanted = Wanted(at, None if roots is None else _absolute(roots), type)
    scoring = _Scoring(Dataset(dataset), data, wanted, show_held_out, runner.threads)
    storage = features or scoring.dataset.schema.storage
    recipe = Recipe(scoring.fingerprint(storage), partial(scoring.prepare, storage), scoring.schema.output.shard_size)
    folder = Location.of(out)
    with claimed(folder.absolute(), overwrite) as output:
        if output.old and output.old.fingerprint == scoring.dataset.manifest.fingerprint:
            raise DatasetError(f"{folder} holds the dataset that is being sampled: choose another folder with --out")
        manifest = produce(recipe, output, overwrite, runner)
    return BuildResult.of(manifest, folder, time.perf_counter() - started, unchanged=manifest is output.old)


def _absolute(roots: PathLike) -> str:
    """A pattern that does not start from the tables' folder. A URL keeps its credentials."""
    return str(roots) if is_url(str(roots)) else Location.of(roots).absolute().path


class _Scoring:
    """One run of `sample`. A live dataset has its own graph; any other needs its tables."""

    def __init__(
        self, dataset: Dataset, data: PathLike | None, wanted: Wanted, show_held_out: bool, workers: int
    ) -> None:
        if dataset.location.is_file():
            raise DatasetError(f"{dataset.location} is a file: sample takes the dataset's folder")
        self.dataset = dataset
        self.schema: Schema = recorded_schema(dataset.manifest, data)
        self._wanted = wanted
        self._show_held_out = show_held_out
        self._has_new_tables = data is not None
        self._roots = TableDigest([wanted.roots] if wanted.roots else [], self.schema.data, workers)
        self._tables: TableDigest | None = None
        if self._has_new_tables:
            self._tables = TableDigest(list(graph_patterns(self.schema)), self.schema.data, workers)
        elif not dataset.manifest.live:
            self._tables = unchanged_tables(dataset.manifest, self.schema, workers)

    def fingerprint(self, storage: str) -> str:
        """Of all that decides the new dataset."""
        at, _, node_type = self._wanted
        files = [self._roots.value, self._tables and self._tables.value]
        return fingerprint_of(
            self.dataset.manifest.fingerprint, files, str(at), node_type, self._show_held_out, storage
        )

    def prepare(self, storage: str, resources: Resources) -> tuple[Job, Manifest]:
        """The job, and its manifest with no files yet."""
        earlier = self.dataset.manifest
        report = Report()
        reader = TableReader(self.schema, report, resources)
        try:
            origin = self._origin(reader)
            samples, spec = new_samples(reader, origin.requests, self._wanted)
        finally:  # a table that is being rewritten may also look broken, and then this is the cause to name
            for digest in filter(None, (self._roots, self._tables)):
                digest.confirm()
        transform = Transformer(self.schema, earlier.transforms, report, resources.scratch)
        graph, plan = origin.prepared(samples, transform, self._show_held_out)
        values = {
            name: transform(("samples", "columns", name), spec.columns.get(name), column, None)
            for name, column in samples.columns.items()
        }
        columns = {name: sample_column(samples, name, column) for name, column in values.items()}

        whole = earlier.schema.of_single_nodes(samples.roots[0].type) if spec.level == "node" else earlier.schema
        shapes = {name: column.shape for name, column in columns.items()}
        layout = replace(whole, columns=shapes, id_column=samples.id_column, storage=storage)
        most_bytes = self.schema.output.max_sample_size
        job = Job(
            layout, graph, plan, samples, list(columns.values()), most_bytes, shown(self._wanted.roots or "samples")
        )

        typed_values = {name: values[name] for name in values.keys() & spec.columns.keys()}
        notes = [*report.notes, *unknown_shares(graph, typed_values, earlier.transforms)]
        if origin.requests.hidden_link_count and not self._show_held_out:
            held_out = counted(origin.requests.hidden_link_count, "held-out link")
            notes.append(f"hidden from the new samples: {held_out}; --show-held-out shows them")
        if missing := self.schema.samples.columns.keys() - spec.columns.keys() - {LABEL}:
            notes.append(f"the new samples lack the typed columns {listed(sorted(missing))}: --roots can give them")
        description = Manifest(
            schema=layout,
            shards=[],
            job=earlier.job,
            dropped=report.dropped,
            transforms=earlier.transforms,
            times=earlier.times,
            notes=notes,
            sampled_from=earlier.fingerprint,
        )
        return job, description

    def _origin(self, reader: TableReader) -> Origin:
        if self._tables is None:
            return LiveOrigin(self.dataset)
        return TableOrigin(reader, self.dataset, are_its_own=not self._has_new_tables)
