"""Stream a table's files, block by block, into one `TableData`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphetl import limits
from graphetl.arrays.resources import Resources
from graphetl.arrays.segments import offsets_of, slices
from graphetl.arrays.threads import ordered_map
from graphetl.arrays.types import I64
from graphetl.arrays.values import Sparse
from graphetl.errors import DataError, bad_file
from graphetl.expressions.clock import Reading, choose_reading
from graphetl.reading.conversion import Converter, RawBlock, Request
from graphetl.reading.node_columns import FoundNodes, create_nodes
from graphetl.reading.row_expression import declared_types
from graphetl.reading.table_data import TableData, TableWriter
from graphetl.reading.table_sql import TableSql
from graphetl.schema.csv import Csv
from graphetl.schema.features import Feature
from graphetl.schema.model import Schema
from graphetl.schema.tables import Table
from graphetl.tables.csv_file import Cells
from graphetl.tables.features import WRONG_WIDTH, columns_of
from graphetl.tables.report import Report
from graphetl.tables.source import Source, find_files

_BLOCK_VALUES = 1 << 22


@dataclass
class _Progress:
    """How far a table has been read."""

    parsed_rows: int = 0
    parsed_bytes: int = 0
    converted_rows: int = 0  # before any was left out

    def expected_rows(self, kept_rows: int) -> int:
        """How many of the parsed rows will be kept, if the rest are like the converted ones."""
        return kept_rows * self.parsed_rows // max(self.converted_rows, 1)


@dataclass(frozen=True)
class TableReader:
    """Reads the tables that a schema names. Problems in their rows go to `report`."""

    schema: Schema
    report: Report
    resources: Resources
    most_bytes: int | None = None  # of each table; `init` checks only what it has looked at
    checks_leaks: bool = True  # `verify` finds leaks in the samples, by its own rules

    def read(self, request: Request) -> TableData:
        """Raises `SchemaError` or `DataError` for a problem that ends the table's reading."""
        return self._collect(self._converter(request))

    def _converter(self, request: Request) -> Converter:
        table = request.table
        declared = {**request.declared, **declared_types(table, dict(request.features))}
        sql = TableSql(self.schema, request.key, table, declared, request.aggregates)
        if request.with_other_columns:  # a column does not stop passing through because another is computed from it
            typed = {column for name, feature in request.features.items() for column in columns_of(name, feature)}
            passing = [name for name in (*table.computed, *sql.inputs) if name not in typed]
            request = replace(request, texts=[*request.texts, *passing])
        graph_offsets = self._read_graph_offsets(request)
        find = partial(find_files, self.schema)
        wanted = _wanted_columns(request, sql)
        try:
            source = Source(find, request.key, table, wanted, self.report, request.with_other_columns, sql.inputs)
        except DataError as error:
            raise DataError([sql.explained(finding) for finding in error.findings]) from None
        return Converter(request, source, sql, self._read_times(request, sql), graph_offsets)

    def _collect(self, converter: Converter) -> TableData:
        request = converter.request
        writer = TableWriter(self.resources.scratch)
        progress = _Progress()

        def convert(raw: RawBlock) -> tuple[int, TableData, FoundNodes]:
            return len(raw.cells.table), *converter.convert(raw)

        blocks = self._raw_blocks(converter, progress)
        for raw_rows, block, found in ordered_map(convert, blocks, self.resources.workers, 1):
            progress.converted_rows += raw_rows
            self._check_growth(converter, progress.expected_rows(writer.count + block.count), progress.parsed_bytes)
            numbers = found.numbers | create_nodes(request.nodes, found.ids_to_add)
            in_order = [(column.name, numbers[column.name]) for column in request.nodes]
            nodes = {name: values for name, values in in_order if not isinstance(values, Sparse)}
            node_lists = {name: values for name, values in in_order if isinstance(values, Sparse)}
            writer.append(replace(block, nodes=nodes, node_lists=node_lists))

        offsets = converter.graph_offsets
        if (
            request.within
            and offsets is not None
            and not converter.source.is_cut
            and progress.parsed_rows != offsets[-1]
        ):
            message = f"has {progress.parsed_rows:,} rows, but {request.within.sizes} adds up to {offsets[-1]:,}"
            raise bad_file("graph sizes", converter.source.name, None, message)
        return writer.finish()

    def _raw_blocks(self, converter: Converter, progress: _Progress) -> Iterator[RawBlock]:
        """Blocks that stay small when `fill` widens their empty cells."""
        most_rows = max(1, _BLOCK_VALUES // max(_dense_width(converter.request), 1))
        for first_record, file_width, block in converter.source.blocks(self.resources.workers, self.most_bytes):
            table = block.table
            widths = block.widths
            progress.parsed_rows += len(table)
            progress.parsed_bytes += table.nbytes
            for rows in slices(len(table), most_rows):
                cells = Cells(table[rows], None if widths is None else widths[rows])
                yield RawBlock(first_record + rows.start, file_width, cells)

    def _check_growth(self, converter: Converter, rows: int, parsed_bytes: int) -> None:
        """Stop before `dim` and `fill` make a huge array of a small table."""
        made = rows * _dense_width(converter.request) - parsed_bytes  # no cell gives a value in less than a byte
        if made > _BLOCK_VALUES and self.report.has_rule(converter.source.label, WRONG_WIDTH):
            raise bad_file("unread rows", converter.source.name, None, "was read no further, as its `dim` does not fit")
        if excess := limits.made_values_excess(made, rows):
            raise self.schema.error((*converter.request.key, "features"), excess, "check `dim`, or use a sparse type")

    def _read_times(self, request: Request, sql: TableSql) -> dict[str, Reading]:
        """How the columns of times that the SQL reads are read. That takes all their rows, and so a pass of its own."""
        columns = sql.time_columns
        if not columns:
            return {}
        only_times = {
            "where": None,
            "id": None,
            "time": None,
            "attributes": dict.fromkeys(columns, "time"),
            "computed": {name: request.table.computed[name] for name in sql.needed_for(columns)},
        }
        quiet = replace(self, report=Report())  # the second pass reports the cells that matter
        spec = request.table.model_copy(update=only_times)
        table = quiet.read(Request(request.key, spec, only=request.only))
        return {name: choose_reading(table.written_times[name], request.table.time_unit) for name in columns}

    def _read_graph_offsets(self, request: Request) -> I64 | None:
        if not (request.within and request.within.sizes):
            return None
        table = Table(path=[request.within.sizes], csv=Csv(names=["size"]))
        sizes = self.read(Request((*request.key, "within"), table, {"size": Feature(dtype="int64")})).features["size"]
        return offsets_of(np.asarray(sizes)[:, 0].clip(0))


def _dense_width(request: Request) -> int:
    return sum(feature.dim or 1 for feature in request.features.values() if feature.type == "dense")


def _wanted_columns(request: Request, sql: TableSql) -> list[str]:
    table = request.table
    names = [
        table.id,
        *(column.column for column in request.nodes),
        table.time_column,
        *table.attributes,
        *request.texts,
    ]
    names += [column for name, feature in request.features.items() for column in columns_of(name, feature)]
    names += sql.columns
    if request.within:
        names.append(request.within.column)
    made_column = request.within.column if request.within and request.within.sizes else None
    return [name for name in names if isinstance(name, str) and name != made_column]
