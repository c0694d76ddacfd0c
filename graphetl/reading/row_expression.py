"""One SQL expression on the rows of a table, whose cells it reads in the types that they should have."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa

from graphetl.arrays.types import Mask
from graphetl.errors import Rule
from graphetl.expressions.clock import Clock, Reading, misfits, step_decimals_of, ticks_of
from graphetl.expressions.times import NOT_A_TIME, Form
from graphetl.schema.features import Feature
from graphetl.schema.model import Key, Schema
from graphetl.schema.tables import Table
from graphetl.sql.conversions import convert, read_numbers, time_value
from graphetl.sql.expression import Expression, parse_text
from graphetl.sql.tree import Column, SqlError
from graphetl.sql.values import Complaint, Type, Value
from graphetl.tables.block import Block
from graphetl.tables.names import positions

Readings = Mapping[str, Reading]  # by column of times

_ANY_NUMBER = "number"


def declared_types(table: Table, features: Mapping[str, Feature]) -> dict[str, str]:
    """The type that a table's schema gives to each of its columns, where it gives one."""
    types: dict[str, str] = {}
    for name, feature in features.items():
        is_one_value = feature.type == "dense" and feature.dim in (None, 1) and feature.part is None
        is_category = feature.transform and feature.transform.reads_text  # its cells may be words or numbers
        if (is_one_value or feature.columns) and not is_category:
            column_type = "string" if feature.read_dtype == "string" else _ANY_NUMBER
            types |= dict.fromkeys(feature.columns or [feature.column or name], column_type)
    types |= table.attributes
    if table.time_column:
        types.setdefault(table.time_column, "time")
    return types


class RowExpression:
    """A column has the type that the schema declares, or else its Parquet type, or else that of whatever it meets.

    Errors in the SQL point at `key` in the schema. `noun` is what a message about a row calls the expression.
    """

    def __init__(
        self,
        schema: Schema,
        key: Key,
        sql: str | Expression,
        declared: Mapping[str, str],
        time_format: str | None,
        noun: str,
    ) -> None:
        self._schema = schema
        self._key = key
        self.noun = noun
        self._time_format = time_format
        with self._blaming():
            kind = "condition" if key[-1] == "where" else "expression"
            self._expression = Expression(sql, parse_text(sql, kind)) if isinstance(sql, str) else sql
        self.columns = [str(column) for column in self._expression.columns]
        types = list(declared.values())
        self._types = {name: types[places[0]] for name, places in positions(self.columns, list(declared)).items()}

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except SqlError as error:
            raise self._schema.error(self._key, str(error), error.fix) from None

    @property
    def time_columns(self) -> list[str]:
        """The columns that it needs a reading of."""
        return [name for name, declared in self._types.items() if declared == "time"]

    def passing(self, block: Block, readings: Readings) -> Mask:
        """The rows for which it is true. A row that has no answer is reported as a problem."""
        with self._blaming():
            passed, failures = self._expression.passes(self._values(block, readings), len(block))
        self._flag(block, failures)
        return passed

    def evaluate(self, block: Block, readings: Readings, convert: Callable[[Value], Value]) -> Value:
        """Its value, as `convert` makes it. A row that has no answer is reported as a problem, and is NULL."""
        with self._blaming():
            value = convert(self._expression.evaluate(self._values(block, readings)))
        self._flag(block, value.failures)
        return value

    def _flag(self, block: Block, failures: Mapping[Complaint, Mask]) -> None:
        for complaint, rows in failures.items():
            rule = Rule(f"{self._key[-1]}: {complaint.text}", complaint.fix)
            if complaint.column:
                block.flag(rule, complaint.column, rows, f"{complaint.text}, so {self.noun} has no answer")
            else:
                block.flag(rule, self.columns[0], rows, f"is in a row where a value in {self.noun} {complaint.text}")

    def _values(self, block: Block, readings: Readings) -> dict[Column, Value]:
        return {column: self._value(block, str(column), readings) for column in self._expression.columns}

    def _value(self, block: Block, name: str, readings: Readings) -> Value:
        declared = self._types.get(name)
        if declared == "time":
            return self._times(block, name, readings[name], self._time_format)
        if block.is_typed(name) and declared in (None, _ANY_NUMBER) and (typed := self._typed(block, name)):
            return typed

        cells = block.strings(name)
        normalize = block.source.marks(name).normalize_numbers
        text = Value(Type.UNDECLARED, cells.set(cells == "", None).to_arrow(), name, normalize_numbers=normalize)
        if declared is None:
            return replace(text, type=Type.TEXT) if block.is_typed(name) else text
        if declared in ("string", "bool"):
            return convert(text, Type.TEXT if declared == "string" else Type.BOOL)
        return read_numbers(text, None if declared == _ANY_NUMBER else declared)

    def _typed(self, block: Block, name: str) -> Value | None:
        """A Parquet column in its own type, unless that is text."""
        cells = block.table[name].combine_chunks()
        cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
        if pa.types.is_null(cells.type) or not len(cells):
            return Value(Type.NULL, pa.nulls(len(cells)), name)
        if pa.types.is_boolean(cells.type):
            return Value(Type.BOOL, cells, name)
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return self._times(block, name, Reading(has_dates=True), None)
        if pa.types.is_integer(cells.type):
            return Value(Type.NUMBER, cells.cast(pa.decimal128(20) if cells.type == pa.uint64() else pa.int64()), name)
        if pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
            return Value(Type.NUMBER, cells.cast(pa.float32()) if cells.type == pa.float16() else cells, name)
        return None

    def _times(self, block: Block, name: str, reading: Reading, layout: str | None) -> Value:
        times = block.parse_times(name, layout)
        clock = Clock((reading,), step_decimals_of([reading]))
        ticks = ticks_of(times, reading, clock.step_decimals)
        value = time_value(ticks, times.forms != Form.EMPTY, clock, name)
        unreadable = (NOT_A_TIME, np.equal(times.forms, Form.UNREADABLE), "is not a time")
        for rule, wrong, complaint in (unreadable, *misfits(times, reading)):
            value = value.failing(wrong, complaint, rule.fix)
        return value
