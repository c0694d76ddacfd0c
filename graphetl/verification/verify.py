"""Checksums and structure, and on request the source tables."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from graphetl.arrays.machine import cores
from graphetl.arrays.threads import ordered_map
from graphetl.errors import EXAMPLES, DataError, DatasetError, Finding, Problem
from graphetl.loading.collate import Collate
from graphetl.loading.dataset import Dataset, Subset, scan
from graphetl.shards.manifest import DamagedManifest, Manifest, read_manifest
from graphetl.shards.opening import bad_files
from graphetl.storage.locations import Location, PathLike
from graphetl.wire.messages import BadMessage

if TYPE_CHECKING:
    from graphetl.verification.audit import Audit

_INLINE_BATCH_BYTES = 16 << 20
_SHARED_BATCH_BYTES = 256 << 10  # joining features makes a batch far larger


@dataclass(frozen=True)
class Verification:
    """What was checked. With the tables, `checked` and `not_checked` name the rules, in words."""

    files: int
    samples: int
    nodes: int
    edges: int
    against_tables: bool = False
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    static: list[str] = field(default_factory=list)  # the types that samples with times see whole
    not_compared: list[str] = field(default_factory=list)  # the propagated features
    times: dict[str, dict[str, str]] = field(default_factory=dict)  # how each column of times was read


def verify(dataset: PathLike, schema: PathLike | None = None, *, data: PathLike | None = None) -> Verification:
    """Check a dataset's checksums and decode every sample. With `schema`, also compare the samples with its tables.

    `data` is the folder of the tables, as in `build`. Raises `DatasetError` for a dataset that cannot be read, and
    `DataError` for one that breaks a rule.
    """
    folder = Location.of(dataset)
    if folder.is_file():
        raise DatasetError(f"{folder} is a file: verify takes the dataset's folder, whose manifest has the checksums")
    file_count = len(_intact_manifest(folder).entries)
    samples = Dataset(folder)
    if schema is None:
        return _check_samples(samples, file_count, None)

    if samples.manifest.sampled_from:
        raise DatasetError(f"{folder} was written by `sample`, so no sample table lists its rows: leave out --schema")

    # These import the build side, which is slow to load.
    from graphetl.schema.load import load_schema
    from graphetl.verification import coverage
    from graphetl.verification.audit import Audit

    job = load_schema(schema, data)
    audit = Audit(samples, job)
    result = _check_samples(samples, file_count, audit)
    audit.finish()
    return replace(
        result,
        against_tables=True,
        checked=list(coverage.checked_rules(job)),
        not_checked=list(coverage.unchecked_rules(job)),
        static=coverage.static_types(job),
        not_compared=coverage.propagated_features(job),
        times=audit.tables.inputs.timing.to_json(),
    )


def _intact_manifest(folder: Location) -> Manifest:
    """A dataset's manifest. Raises if it, or any file that it lists, is damaged."""
    try:
        manifest = read_manifest(folder)
        problems = [Problem(str(fault.file), None, fault.complaint) for fault in bad_files(manifest)]
    except DamagedManifest as error:
        problems = [Problem(str(error.file), None, error.complaint)]
    if problems:
        fix = "restore it, or build with --overwrite"
        raise DataError([Finding("damaged file", problems[:EXAMPLES], fix, len(problems))])
    return manifest


def _check_samples(samples: Dataset, file_count: int, audit: "Audit | None") -> Verification:
    """Decode and count every sample, and show each batch to the audit."""
    collate = Collate(samples.schema)

    def check_batch(subset: Subset) -> tuple[int, int]:
        batch = collate(subset)
        nodes = [nodes for graph in batch.graphs.values() for nodes in graph.nodes.values()]
        edges = [edges for graph in batch.graphs.values() for edges in graph.edges.values()]
        try:
            _ = [items.id_texts for items in (*nodes, *edges)]  # ids are decoded only when they are asked for
        except BadMessage as error:
            raise samples.rows.damaged(subset.numbers[error.index], error.reason) from None
        if audit:
            audit.check(subset.numbers, batch)
        return sum(map(len, nodes)), sum(map(len, edges))

    batch_bytes = _INLINE_BATCH_BYTES if samples.schema.storage == "inline" else _SHARED_BATCH_BYTES
    node_counts, edge_counts = zip(*ordered_map(check_batch, scan(samples, batch_bytes), cores()), strict=True)
    return Verification(file_count, len(samples), sum(node_counts), sum(edge_counts))
