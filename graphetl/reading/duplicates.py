"""`on_duplicate`: rows that repeat an id."""

from collections.abc import Sequence

import numpy as np

from graphetl.arrays.hashing import row_hashes
from graphetl.arrays.memory import Scratch
from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts, Values, take
from graphetl.errors import EXAMPLES, Problem, Rule
from graphetl.graph.ids import find_repeats
from graphetl.reading.table_data import TIME, TableData
from graphetl.schema.model import Schema
from graphetl.schema.tables import Edges, Table, TimeFrom
from graphetl.tables.report import Example
from graphetl.text import quoted

_DUPLICATE = Rule("duplicate id", "remove the repeats, or set `on_duplicate: first` or `last`")
_DUPLICATE_TIME = Rule(
    "duplicate id with another time",
    "keep one row for each id with `where`, or give the versions a node type of their own, which refers to this one",
)


def get_time_columns(schema: Schema, table: TableData, spec: Table) -> list[Values]:
    """Return the columns that decide the time of `table`'s rows, or none if the samples have no times."""
    time: object = spec.time
    if not (schema.samples.time and time):
        return []
    if not isinstance(time, TimeFrom):
        written = table.written_times[TIME]
        return [written.wholes[:, None], written.parts[:, None]]
    if isinstance(spec, Edges):
        return [table.nodes["source" if time.column == spec.source.column else "target"][:, None]]
    return [table.texts[time.column]]


def without_repeats(
    table: TableData, ids: Texts, column: str, policy: str, scratch: Scratch, time_columns: Sequence[Values] = ()
) -> TableData:
    """One row for each of `ids`. The others are reported as problems, or counted as dropped.

    Rows with one id must be equal in `time_columns`, whatever the policy. Otherwise a later row would decide what an
    earlier sample sees.
    """
    rows, groups = find_repeats(ids, scratch)
    if policy == "last":
        rows = rows[::-1]
        groups = groups[::-1]
    winners = np.zeros(len(rows), np.int64)
    winners[groups[::-1]] = rows[::-1]  # of several assignments, the last one stays
    is_loser = rows != winners[groups]
    losers = rows[is_loser]
    if not len(losers):
        return table

    source = table.source
    assert source
    pairs = np.column_stack([losers, winners[groups[is_loser]]])
    if policy == "error":
        _report_pairs(table, ids, column, _DUPLICATE, pairs, "is already on")
    else:
        source.report.drop(source.label, "duplicate id", len(losers))
        loser_times, winner_times = (
            row_hashes([take(values, indices) for values in time_columns], len(losers)) for indices in pairs.T.copy()
        )
        conflicts = pairs[loser_times != winner_times]
        _report_pairs(table, ids, column, _DUPLICATE_TIME, conflicts, "has another time on")
    is_kept = np.ones(table.count, bool)
    is_kept[losers] = False
    return table.select(np.flatnonzero(is_kept), scratch)


def _report_pairs(table: TableData, ids: Texts, column: str, rule: Rule, pairs: I64, relation: str) -> None:
    """Report the first row of each of `pairs`, and name the second after `relation`."""
    assert table.source
    if len(pairs):
        examples = [_example(table, column, ids.item(pair[0]), pair, relation) for pair in pairs[:EXAMPLES]]
        table.source.report.add(table.source.label, column, rule, len(pairs), examples)


def _example(table: TableData, column: str, repeated_id: str, row_and_earlier: I64, relation: str) -> Example:
    record, earlier_record = table.records_of(row_and_earlier).tolist()

    def describe() -> Problem:
        assert table.source
        file, line = table.source.place(record, column)
        earlier_file, earlier_line = table.source.place(earlier_record, column)
        place = f"line {earlier_line}" if earlier_file == file else f"{earlier_file}:{earlier_line}"
        return Problem(file, line, f"{quoted(repeated_id)} {relation} {place}", column, repeated_id)

    return Example(record, describe)
