"""All the SQL that runs on one table's rows: its computed columns, its `where`, and the arguments of a label."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from graphetl.arrays.hashing import hash_texts
from graphetl.arrays.values import Texts
from graphetl.errors import Finding
from graphetl.reading.row_expression import Readings, RowExpression
from graphetl.records.seeds import AttributeValues
from graphetl.schema.model import Key, Schema
from graphetl.schema.tables import Table
from graphetl.sql import numbers
from graphetl.sql.aggregates import COUNT_DISTINCT, Aggregate
from graphetl.sql.conversions import convert
from graphetl.sql.expression import Expression
from graphetl.sql.values import Arrow, Type, Value, cannot, mask_of
from graphetl.tables.block import Block
from graphetl.tables.file_sequence import MISSING_COLUMN

LABEL_KEY = ("samples", "forecast", "label")


class TableSql:
    """A computed column reads the file's columns and the computed ones above it. All else reads any of either.

    `declared` has the types that the schema gives to columns. Threads may share one.
    """

    def __init__(
        self, schema: Schema, key: Key, table: Table, declared: Mapping[str, str], aggregates: Mapping[str, Aggregate]
    ) -> None:
        def bound(own_key: Key, sql: str | Expression, types: Mapping[str, str], noun: str) -> RowExpression:
            return RowExpression(schema, own_key, sql, types, table.time_format, noun)

        file_types = {name: declared_type for name, declared_type in declared.items() if name not in table.computed}
        self._computed = {
            name: bound((*key, "computed", name), text, file_types, f"the column {name}")
            for name, text in table.computed.items()
        }
        self._where = bound((*key, "where"), table.where, declared, "`where`") if table.where else None
        self._aggregates = aggregates
        self._arguments = {
            name: bound(LABEL_KEY, aggregate.argument, declared, "the label") for name, aggregate in aggregates.items()
        }
        self._readers = [*filter(None, [self._where]), *self._arguments.values()]
        self._before_where = self.needed_for(self._where.columns if self._where else [])

    @property
    def is_filtered(self) -> bool:
        """Whether the table has a `where`."""
        return self._where is not None

    @property
    def columns(self) -> list[str]:
        """Those that `where` and the label read."""
        return [name for expression in self._readers for name in expression.columns]

    @property
    def inputs(self) -> list[str]:
        """The file's columns that the computed ones read."""
        names = list(self._computed)
        by_place = enumerate(self._computed.values())
        return [column for place, computed in by_place for column in computed.columns if column not in names[:place]]

    @property
    def time_columns(self) -> list[str]:
        """The columns whose readings are needed."""
        expressions = [*self._computed.values(), *self._readers]
        return list(dict.fromkeys(name for expression in expressions for name in expression.time_columns))

    def explained(self, finding: Finding) -> Finding:
        """If a column is missing that the SQL reads, the finding with a fix that says where that is."""
        missing = finding.examples[0].column if finding.rule == MISSING_COLUMN else None
        if missing in self._computed:
            return replace(finding, fix=f"a computed column reads only those above it, so move {missing} up")
        for expression in (*self._computed.values(), *self._readers):
            if missing in expression.columns:
                return replace(finding, fix=f"{expression.noun} reads it; {finding.fix}")
        return finding

    def needed_for(self, columns: Iterable[str]) -> list[str]:
        """The computed columns that these are, or that they are computed from, in their order."""
        wanted = set(columns)
        needed = []
        for name, computed in reversed(self._computed.items()):
            if name in wanted:
                needed.append(name)
                wanted.update(computed.columns)
        return needed[::-1]

    def filtered(self, block: Block, readings: Readings) -> Block:
        """The rows that pass `where`."""
        if self._where is None:
            return block
        with_columns = self._computing(block, self._before_where, readings)
        return block.filter(self._where.passing(with_columns, readings))

    def completed(self, block: Block, readings: Readings) -> Block:
        """The block with all computed columns. Only the rows that are kept can fail here."""
        return self._computing(block, self._computed, readings)

    def _computing(self, block: Block, names: Iterable[str], readings: Readings) -> Block:
        for name in names:
            cells = self._computed[name].evaluate(block, readings, _as_column).data
            others = block.table.drop_columns([name]) if name in block.table.column_names else block.table
            block = replace(block, table=others.append_column(name, _for_all_rows(cells, len(block))))
        return block

    def arguments(self, block: Block, readings: Readings) -> dict[str, AttributeValues]:
        """What each of the label's aggregates takes from each row."""
        arguments = {}
        for name, expression in self._arguments.items():
            function = self._aggregates[name].function
            cells = expression.evaluate(block, readings, _ARGUMENT_TYPES.get(function, _as_number)).data
            cells = _for_all_rows(cells, len(block))
            valid = ~mask_of(cells.is_null())
            if function == "COUNT":
                arguments[name] = AttributeValues(valid)
            elif function == COUNT_DISTINCT:
                arguments[name] = AttributeValues(hash_texts(Texts.from_arrow(cells.cast(pa.large_string()))), valid)
            else:
                floats = cells.cast(pa.float64(), safe=False).fill_null(0)
                arguments[name] = AttributeValues(np.asarray(floats), valid)
        return arguments


def _for_all_rows(cells: Arrow, count: int) -> Arrow:
    """A constant has one entry."""
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return cells if len(cells) == count else pa.repeat(cells[0], count)


def _as_column(value: Value) -> Value:
    """With the Arrow type that a Parquet file would have for it."""
    if value.type == Type.DURATION:
        raise cannot("a duration has no unit as a column", "give it in seconds, with DATE_PART('epoch', ...)")
    if value.type == Type.INSTANT and pa.types.is_decimal(value.data.type):  # some lie past the year 2262
        return replace(value, data=numbers.floor_divide(value.data, 10**6).cast(pa.timestamp("ms")))
    if value.type == Type.INSTANT:
        return replace(value, data=value.data.cast(pa.int64()).cast(pa.timestamp("ns")))
    if value.type in (Type.TEXT, Type.UNDECLARED, Type.NULL):
        return replace(value, data=value.data.cast(pa.large_string()).fill_null(""))
    if pa.types.is_decimal(value.data.type) and value.data.type.scale:
        return replace(value, data=numbers.as_float(value.data))
    return value


def _as_number(value: Value) -> Value:
    if value.type in (Type.INSTANT, Type.DURATION):
        raise cannot(f"{value.described} is no number to aggregate", "take a part of it, with DATE_PART")
    return convert(value, Type.NUMBER)


def _as_truth(value: Value) -> Value:
    return convert(value, Type.BOOL)


def _as_it_is(value: Value) -> Value:
    return value


_ARGUMENT_TYPES = {"COUNT": _as_it_is, COUNT_DISTINCT: _as_it_is, "BOOL_OR": _as_truth, "BOOL_AND": _as_truth}
