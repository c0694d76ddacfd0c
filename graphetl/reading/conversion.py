"""One block of cells to typed columns. Nodes, edges and samples all come this way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from graphetl.arrays.segments import among, counts_of
from graphetl.arrays.types import I64, Mask
from graphetl.arrays.values import Texts
from graphetl.errors import Rule
from graphetl.expressions.clock import Reading
from graphetl.expressions.times import NOT_A_TIME, Form, WrittenTimes
from graphetl.reading.attributes import Attribute
from graphetl.reading.node_columns import EMPTY_ID, FoundNodes, NodeColumn, find_nodes, scoped
from graphetl.reading.spellings import read_node_ids
from graphetl.reading.table_data import TIME, TableData
from graphetl.reading.table_sql import TableSql
from graphetl.schema.features import Feature
from graphetl.schema.model import Key
from graphetl.schema.tables import Nodes, RowNumber, Table, Within
from graphetl.sql.aggregates import Aggregate
from graphetl.tables.block import Block
from graphetl.tables.csv_file import Cells
from graphetl.tables.features import FeatureParser
from graphetl.tables.numbers import parse_numbers
from graphetl.tables.source import Source

_NOT_A_TRUTH = Rule("not true or false", "write true or false, or 1 or 0")
_EMPTY_TIME = Rule("empty cell", "give every row a time")


@dataclass(frozen=True)
class Request:
    """What to read of a table: its id, time and attributes, and the other columns given here."""

    key: Key  # of the table in the schema
    table: Table
    features: Mapping[str, Feature] = field(default_factory=dict)
    nodes: Sequence[NodeColumn] = ()
    texts: Sequence[str] = ()
    with_other_columns: bool = False  # as texts
    within: Within | None = None
    only: TableData | None = None  # read just the rows that this earlier reading of the same files kept
    declared: Mapping[str, str] = field(default_factory=dict)  # the types that this earlier reading gave to columns
    aggregates: Mapping[str, Aggregate] = field(default_factory=dict)  # of a forecast's label, if the rows are events


class RawBlock(NamedTuple):
    """Cells as a file has them."""

    first_record: int
    file_width: int
    cells: Cells


@dataclass(frozen=True)
class Converter:
    """Converts the blocks of one request. Threads may share it."""

    request: Request
    source: Source
    sql: TableSql
    readings: dict[str, Reading]  # of the columns of times that the SQL reads
    graph_offsets: I64 | None  # from `within.sizes`: each graph's first record

    def convert(self, raw: RawBlock) -> tuple[TableData, FoundNodes]:
        """The block's rows that are kept: their nodes, and all their other columns."""
        request = self.request
        found = find_nodes(self._wanted_rows(raw), request.nodes, request.within)
        block = found.block
        may_drop = self.sql.is_filtered or request.only or any(column.on_unknown == "drop" for column in request.nodes)
        ids = None if request.table.id is None else self._ids(block, request.table.id)
        features = {name: FeatureParser(block, name, feature).parse() for name, feature in request.features.items()}
        attributes = {}
        written_times = {}
        for name, dtype in request.table.attributes.items():
            if dtype == "time":
                written_times[name] = self._times(block, name)
            else:
                attributes[name] = self._attribute(block, name, dtype)
        if time_column := request.table.time_column:
            written_times[TIME] = self._times(block, time_column)
            block.flag(_EMPTY_TIME, time_column, written_times[TIME].forms == Form.EMPTY, "is empty")
        table = TableData(
            count=len(block),
            source=self.source,
            records=block.records if may_drop else None,
            ids=ids,
            features=features,
            texts={name: block.texts(name) for name in (*request.texts, *self.source.others)},
            attributes=attributes,
            arguments=self.sql.arguments(block, self.readings),
            written_times=written_times,
        )
        return table, found

    def _wanted_rows(self, raw: RawBlock) -> Block:
        block = self._with_graphs(raw)
        earlier = self.request.only
        if earlier and earlier.records is not None:
            block = block.filter(among(block.records, earlier.records))
        block = self.sql.filtered(block, self.readings)
        if raw.cells.widths is not None and not earlier:
            widths = raw.cells.widths[block.records - raw.first_record]
            if self.sql.is_filtered:  # in a shared table, a type's rows may end after the last column that it uses
                has_all_needed = (widths >= self.source.last_needed()) & (widths < raw.file_width)
                widths = np.where(has_all_needed, raw.file_width, widths)
            self.source.flag_ragged(block.records, widths, raw.file_width)
        return self.sql.completed(block, self.readings)

    def _with_graphs(self, raw: RawBlock) -> Block:
        """The block, with the column that `within.sizes` fills."""
        cells = raw.cells.table
        records = np.arange(raw.first_record, raw.first_record + len(cells))
        if self.request.within and self.graph_offsets is not None:
            graphs = np.searchsorted(self.graph_offsets, records, "right") - 1
            cells = cells.append_column(self.request.within.column, Texts.of_numbers(graphs).to_arrow())
        return Block(self.source, cells, records)

    def _ids(self, block: Block, spec: str | RowNumber) -> Texts:
        table = self.request.table
        if isinstance(spec, RowNumber):
            numbers = block.records + spec.row_number_from
            if self.graph_offsets is not None:
                numbers -= self.graph_offsets[np.searchsorted(self.graph_offsets, block.records, "right") - 1]
            return scoped(block, Texts.of_numbers(numbers), self.request.within)
        if isinstance(table, Nodes):
            ids = read_node_ids(block, spec, str(self.request.key[1]), table.id_spelling)
        else:
            ids = block.texts(spec)
        block.flag(EMPTY_ID, spec, counts_of(ids.offsets) == 0, "is empty")
        return scoped(block, ids, self.request.within)

    def _times(self, block: Block, column: str) -> WrittenTimes:
        times = block.parse_times(column, self.request.table.time_format)
        block.flag(NOT_A_TIME, column, times.forms == Form.UNREADABLE, "is not a time after the year 1678")
        return times

    def _attribute(self, block: Block, column: str, dtype: str) -> Attribute:
        if dtype == "string":
            texts = block.texts(column)
            return Attribute(texts, counts_of(texts.offsets) > 0)

        def flag(rule: Rule, is_wrong: Mask, complaint: str) -> None:
            block.flag(rule, column, is_wrong, complaint)

        cells = block.cells(column)
        valid = (cells != "").fill_null(False) if cells.dtype == pl.String else cells.is_not_null()
        if not valid.all():
            cells = block.strings(column).set(~valid, "0")
        values = parse_numbers(cells, "int64" if dtype == "bool" else dtype, self.source.marks(column), flag)
        if dtype == "bool":
            flag(_NOT_A_TRUTH, values >> 1 != 0, "is not true or false")
            values = values.astype(bool)
        return Attribute(values, valid.to_numpy())
