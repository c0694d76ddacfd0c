"""Turn the tables' times into ticks, once all tables are read, and check that those that meet are of one kind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphetl.arrays.memory import Scratch
from graphetl.arrays.segments import slices
from graphetl.arrays.types import I64, Mask
from graphetl.arrays.values import collect
from graphetl.errors import Rule
from graphetl.expressions.clock import Clock, Reading, choose_reading, misfits, step_decimals_of, ticks_of
from graphetl.expressions.times import FAR, Form, WrittenTimes
from graphetl.reading.attributes import Attribute
from graphetl.reading.table_data import TIME, TableData
from graphetl.schema.tables import Table

SAMPLES = ("samples",)  # the sample table's key

_MEETING = Rule(
    "ambiguous time",
    'if these are Unix times, set `time_unit: s`; if they are dates, a format such as `time_format: "%Y"`; '
    "if the other times are steps too, give their table `time_unit: step`",
)


@dataclass(frozen=True)
class Timing:
    """How a job's times were read."""

    clock: Clock  # of the samples' cut-off: every table's `time`
    sample_clock: Clock  # of the samples' own times, unless they show nothing of how times are written
    readings: dict[str, Reading]  # of every column of times, by "<table>.<column>"

    def to_json(self) -> dict[str, dict[str, str]]:
        """What the manifest records."""
        return {
            name: {"kind": "instant" if reading.is_instant else "step", "written": reading.described}
            for name, reading in self.readings.items()
        }


@dataclass(frozen=True)
class _TimeColumn:
    table_key: tuple[str, ...]
    table: TableData
    attribute: str  # or TIME
    column: str
    times: WrittenTimes
    reading: Reading

    @property
    def name(self) -> str:
        return f"{self.table.source.label if self.table.source else ''}.{self.column}"

    def flag(self, rule: Rule, wrong: Mask, complaint: str, first: int = 0) -> None:
        self.table.flag(rule, self.column, first + np.flatnonzero(wrong), self.times.text, complaint)


def settle_times(
    tables: Mapping[tuple[str, ...], tuple[TableData, Table]], scratch: Scratch
) -> tuple[dict[tuple[str, ...], TableData], Timing]:
    """The tables, by their keys, with attributes in place of their written times. Problems go to their report."""
    columns = [column for key, (table, spec) in tables.items() for column in _time_columns(key, table, spec)]
    step_decimals = step_decimals_of([column.reading for column in columns])
    settled = {}
    for key, (table, spec) in tables.items():
        own_columns = [column for column in columns if column.table_key == key]
        settled[key] = _with_ticks(table, spec, own_columns, step_decimals, scratch)

    cut_off = [column for column in columns if column.attribute == TIME]
    if tables[SAMPLES][1].time:
        _check_kinds(cut_off)
    if (sample_times := settled[SAMPLES].times) is not None:
        _check_sample_times(next(column for column in cut_off if column.table_key == SAMPLES), sample_times)
    clock = Clock(tuple(column.reading for column in cut_off), step_decimals)
    own = tuple(column.reading for column in cut_off if column.table_key == SAMPLES and column.reading != Reading())
    sample_clock = Clock(own or clock.readings, step_decimals)
    return settled, Timing(clock, sample_clock, {column.name: column.reading for column in columns})


def settle_new_samples(
    table: TableData, spec: Table, are_steps: bool, step_decimals: int, day_first: bool | None, scratch: Scratch
) -> TableData:
    """As `settle_times`, for a sample table that meets a graph whose times are settled already.

    `day_first` is the order of the dataset's own dates. It applies to a column in which no cell shows the order.
    """
    columns = [
        replace(column, reading=replace(column.reading, day_first=day_first))
        if column.reading.day_first is None
        else column
        for column in _time_columns(SAMPLES, table, spec)
    ]
    settled = _with_ticks(table, spec, columns, step_decimals, scratch)
    for column in columns:
        if column.attribute != TIME or settled.times is None:
            continue
        if column.reading.is_instant if are_steps else column.reading.is_step:
            complaint = f"is not a {'step' if are_steps else 'date or a Unix time'}, as the dataset's times are"
            rule = Rule("mixed times", "write the times as the dataset's own tables do")
            column.flag(rule, column.times.forms > Form.UNREADABLE, complaint)
        _check_sample_times(column, settled.times)
    return settled


def _with_ticks(
    table: TableData, spec: Table, columns: Sequence[_TimeColumn], step_decimals: int, scratch: Scratch
) -> TableData:
    times = {column.attribute: _settled(column, step_decimals, scratch) for column in columns}
    time = times.pop(TIME, None)
    attributes = {**table.attributes, **times}
    in_declared_order = {name: attributes[name] for name in (*spec.attributes, *attributes) if name in attributes}
    return replace(table, attributes=in_declared_order, time=time, written_times={})


def _time_columns(key: tuple[str, ...], table: TableData, spec: Table) -> Iterator[_TimeColumn]:
    for attribute, times in table.written_times.items():
        column = str(spec.time) if attribute == TIME else attribute
        yield _TimeColumn(key, table, attribute, column, times, choose_reading(times, spec.time_unit))


def _settled(column: _TimeColumn, step_decimals: int, scratch: Scratch) -> Attribute:
    ticks = collect(_checked_ticks(column, step_decimals), scratch)
    return Attribute(ticks, column.times.forms != Form.EMPTY, Clock((column.reading,), step_decimals)).simplified()


def _checked_ticks(column: _TimeColumn, step_decimals: int) -> Iterator[I64]:
    for part in slices(len(column.times)):
        times = column.times[part]
        for rule, wrong, complaint in misfits(times, column.reading):
            column.flag(rule, wrong, complaint, part.start)
        yield ticks_of(times, column.reading, step_decimals)


def _check_kinds(columns: Sequence[_TimeColumn]) -> None:
    instants = [column for column in columns if column.reading.is_instant]
    for column in columns:
        if instants and column.reading.is_step:
            complaint = f"is a plain number, but other times are {instants[0].reading.described} ({instants[0].name})"
            column.flag(_MEETING, column.times.forms == Form.NUMBER, complaint)


def _check_sample_times(column: _TimeColumn, ticks: I64) -> None:
    if column.reading.is_instant:
        fix = "leave such rows out with `where`, or correct `time_unit`; for steps, set `time_unit: step`"
        column.flag(Rule("not a time", fix), ticks >= FAR, "is after the year 2260, too late for a sample")
