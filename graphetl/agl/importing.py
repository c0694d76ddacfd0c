"""Samples that AGL wrote, streamed into a dataset."""

import hashlib
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphetl.agl.columns import NumberColumn
from graphetl.agl.packing import unpack, unpacked_sizes
from graphetl.agl.spec import Spec, read_spec
from graphetl.arrays.machine import cores
from graphetl.arrays.segments import counts_of, offsets_of, slabs, slices
from graphetl.arrays.threads import ordered_map
from graphetl.arrays.values import Texts
from graphetl.errors import DatasetError, Rule, bad_file
from graphetl.records.layout import GRAPH_COLUMNS, ColumnShape, DatasetSchema, size_column
from graphetl.schema.base import is_folder_name
from graphetl.schema.tables import Table
from graphetl.shards.columns import SampleColumn
from graphetl.shards.commit import claimed
from graphetl.shards.manifest import Manifest
from graphetl.shards.result import BuildResult
from graphetl.shards.staging import LARGEST_SHARD, Staging
from graphetl.shards.tally import Tally
from graphetl.shards.writer import GROUP_ROWS, RowGroup
from graphetl.storage.locations import Location, PathLike
from graphetl.storage.patterns import matching_files
from graphetl.tables.block import Block
from graphetl.tables.csv_file import head_lines
from graphetl.tables.dialect import cells_of
from graphetl.tables.names import positions
from graphetl.tables.parts import TableFile
from graphetl.tables.report import Report
from graphetl.tables.source import Source
from graphetl.wire.decode import Decoder
from graphetl.wire.encode import Encoding
from graphetl.wire.messages import BadMessage
from graphetl.wire.normalise import UnexpectedIds

FilesBySplit = dict[str, list[Location]]

_SPLIT_NAMES = ("train", "val", "valid", "validation", "eval", "test")
_ID_COLUMNS = ("seed", "link", "sample_id", "node_id")  # the first that the files have is the samples' id
_NUMBERED_ID = "sample_id"  # made of row numbers, if they have none
_GROUP_BYTES = 16 << 20
_DAMAGED_SAMPLE = Rule("damaged sample", "check --spec, and the file")
_ROWS_PER_ROOT = Rule("rows per root", "check the separators of --multi-dense")


def import_samples(
    paths: Sequence[str],
    spec: str,
    out: PathLike,
    declared: Sequence[NumberColumn] = (),
    workers: int | None = None,
    overwrite: bool = False,
) -> BuildResult:
    """Write a dataset from AGL's CSV files of samples. Columns that are not `declared` stay text.

    A path may be SPLIT=PATH. Otherwise files called train.csv, val.csv or test.csv are those splits, and others `all`.
    """
    started = time.perf_counter()
    folder = Location.of(out).absolute()
    splits = _files_by_split(paths)
    subgraph_spec = read_spec(spec)
    first_file = next(iter(splits.values()))[0]
    columns = _FileColumns.of(first_file, declared)
    schema = _dataset_schema(subgraph_spec, columns)
    with claimed(folder, overwrite) as output:
        if output.old and not overwrite:
            raise DatasetError(f"{folder} already holds a dataset: pass --overwrite to replace it")
        staging = Staging(folder, uuid.uuid4().hex)  # an import is not resumed
        try:
            staged = _stage(staging, splits, columns, schema, workers or cores())
        except BaseException:
            staging.discard()
            raise
        manifest = output.publish(staging, staged, [])
    return BuildResult.of(manifest, Location.of(out), time.perf_counter() - started)


def _files_by_split(paths: Sequence[str]) -> FilesBySplit:
    splits: FilesBySplit = {}
    for path in paths:
        split, pattern = _split_and_pattern(path)
        files = matching_files(pattern)
        if not files:
            raise bad_file("missing file", str(Location.of(pattern)), None, "there is no such file")
        for file in files:
            splits.setdefault(split or _split_in_name(file), []).append(file)
    return splits


def _split_and_pattern(path: str) -> tuple[str | None, str]:
    """The two sides of SPLIT=PATH. A path that names a file as it stands has no split, even if it holds `=`."""
    split, _, pattern = path.partition("=")
    if pattern and is_folder_name(split) and not matching_files(path):
        return split, pattern
    return None, path


def _split_in_name(file: Location) -> str:
    """`train` for train.csv or ppi_train.csv.gz, and `all` if the name does not end in a split."""
    stem = file.name.partition(".")[0]
    last_word = stem.rpartition("_")[2]
    return last_word if last_word in _SPLIT_NAMES else "all"


@dataclass(frozen=True)
class _FileColumns:
    """The columns of AGL's files, by how they are read."""

    graphs: list[str]
    numbers: dict[str, NumberColumn]
    texts: list[str]

    @staticmethod
    def of(file: Location, declared: Sequence[NumberColumn]) -> "_FileColumns":
        """The columns in this file's header."""
        first_line = b"".join(head_lines(file)[:1])
        header = cells_of(first_line.decode("utf-8-sig", "replace"), ",", '"')
        graphs = list(positions(GRAPH_COLUMNS, header) or positions(["subgraph"], header) or GRAPH_COLUMNS[:1])
        numbers = {column.name: column for column in declared}
        others = _source([file], [*graphs, *numbers], Report()).others
        reserved = [size_column(name) for name in GRAPH_COLUMNS]
        return _FileColumns(graphs, numbers, [name for name in others if name not in reserved])

    @property
    def id(self) -> str | None:
        """The column of sample ids, if there is one."""
        return next((name for name in _ID_COLUMNS if name in self.texts), None)


def _source(files: Sequence[Location], columns: list[str], report: Report) -> Source:
    """The files as one table, which must have these columns."""
    parts = [TableFile(file, {}) for file in files]
    return Source(lambda *_: parts, ("samples",), Table(path=["samples"]), columns, report, everything=True)


def _dataset_schema(spec: Spec, columns: _FileColumns) -> DatasetSchema:
    """The schema of the new dataset. AGL's files state no level, so it is told from their columns."""
    id_column = columns.id or _NUMBERED_ID
    shapes = dict.fromkeys([id_column, *columns.texts], ColumnShape())
    shapes |= {name: column.shape for name, column in columns.numbers.items()}
    node_types = tuple(spec.nodes)
    is_link = "node1_id" in columns.texts and "node2_id" in columns.texts and len(node_types) <= 2
    if is_link:
        level = "link"
    elif any(shape.per_root or name.endswith("_list") for name, shape in shapes.items()):
        level = "group"
    else:
        level = "node"
    return DatasetSchema(
        level=level,
        nodes=spec.nodes,
        edges=spec.edges,
        columns=shapes,
        id_column=id_column,
        root_types=(node_types[0], node_types[-1]) if is_link else node_types,
        graph_columns=GRAPH_COLUMNS[: len(columns.graphs)],
    )


def _stage(
    staging: Staging, splits: FilesBySplit, columns: _FileColumns, schema: DatasetSchema, workers: int
) -> Manifest:
    """Write the shards. The spec does not say which types have ids, so start again whenever a message shows one."""
    while True:
        staging.discard()
        try:
            return _Attempt(columns, schema, workers).write(staging, splits)
        except UnexpectedIds as error:
            schema = _with_ids(schema, *error.type)


def _with_ids(schema: DatasetSchema, group: str, name: str) -> DatasetSchema:
    """The schema with ids for one more type. `group` is "nodes" or "edges"."""
    if group == "nodes":
        return replace(schema, nodes=schema.nodes | {name: replace(schema.nodes[name], ids=True)})
    return replace(schema, edges=schema.edges | {name: replace(schema.edges[name], ids=True)})


class _Piece(NamedTuple):
    """The rows that become one row group."""

    block: Block
    samples_before: int  # in all splits


class _Attempt:
    """One pass over the files, which writes them under one schema."""

    def __init__(self, columns: _FileColumns, schema: DatasetSchema, workers: int) -> None:
        self._columns = columns
        self._schema = schema
        self._workers = workers
        self._decoder = Decoder(schema, {})
        self._samples_read = 0

    def write(self, staging: Staging, splits: FilesBySplit) -> Manifest:
        """Stage every split's shards, and raise at the end for all the problems that were found."""
        stored = [name for name in self._schema.columns if not self._is_numbered(name)]
        wanted = [*self._columns.graphs, *self._columns.numbers, *stored]
        report = Report()
        shards = []
        for number, (split, files) in enumerate(splits.items()):
            source = _source(files, wanted, report)
            groups = ordered_map(self._row_group, self._pieces(source), self._workers)
            drafts = staging.draft_shards(self._schema, split, filter(None, groups), LARGEST_SHARD)
            shards += staging.keep(str(number), drafts)
        report.raise_problems()
        if not shards:
            raise bad_file("no samples", source.name, None, "there are no samples")
        return Manifest(self._schema, shards, fingerprint=hashlib.sha256(repr(shards).encode()).hexdigest())

    def _is_numbered(self, column: str) -> bool:
        return column == _NUMBERED_ID and self._columns.id is None

    def _pieces(self, source: Source) -> Iterator[_Piece]:
        for first_record, width, cells in source.blocks(self._workers):
            block = Block(source, cells.table, first_record + np.arange(len(cells.table)))
            if cells.widths is not None:
                source.flag_ragged(block.records, cells.widths, width)
            for rows in self._bounded_runs(block):
                yield _Piece(Block(source, block.table[rows], block.records[rows]), self._samples_read)
                self._samples_read += rows.stop - rows.start

    def _bounded_runs(self, block: Block) -> Iterator[slice]:
        """Runs of the block's rows that fit a row group, both in number and in their unpacked bytes."""
        if not len(block):
            return
        sizes = np.sum([unpacked_sizes(block.texts(name)) for name in self._columns.graphs], axis=0)
        for slab in slabs(offsets_of(sizes), _GROUP_BYTES):
            for run in slices(slab.stop - slab.start, GROUP_ROWS):
                yield slice(slab.start + run.start, slab.start + run.stop)

    def _row_group(self, piece: _Piece) -> RowGroup | None:
        """The piece in graphetl's own form, or None if it holds a damaged sample, which is reported."""
        block = piece.block
        columns = {name: self._sample_column(piece, name) for name in self._schema.columns}
        graphs = []
        messages = []
        for name in self._columns.graphs:
            try:
                graph = self._decoder(unpack(block.texts(name)))
                graphs.append(graph)
                messages.append(Encoding(graph, self._schema).write())
            except UnexpectedIds:
                raise
            except BadMessage as error:
                is_damaged = np.arange(len(block)) == error.index
                block.flag(_DAMAGED_SAMPLE, name, is_damaged, f"is not a sample: {error.reason}")
                return None
        root_counts = sum(graphs[-1].root_counts.values())
        for name, column in columns.items():
            if column.offsets is not None:
                is_mismatched = counts_of(column.offsets) != root_counts
                block.flag(_ROWS_PER_ROOT, name, is_mismatched, "does not have one row for each root")
        return RowGroup(list(columns.values()), messages, Tally.of(graphs))

    def _sample_column(self, piece: _Piece, name: str) -> SampleColumn:
        if name in self._columns.numbers:
            return self._columns.numbers[name].read(piece.block)
        if self._is_numbered(name):
            numbers = piece.samples_before + np.arange(len(piece.block))
            return SampleColumn(ColumnShape(), Texts.of_numbers(numbers))
        return SampleColumn(ColumnShape(), piece.block.texts(name))
