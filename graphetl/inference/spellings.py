"""Guess how a table spells its numbers and its missing values, from the columns that are numbers but for that."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from graphetl.expressions.times import Form, parse_times
from graphetl.inference.columns import DATE_LIKE, MOST, Column, Kind, profile
from graphetl.inference.remarks import Keys, guessed
from graphetl.inference.sql_text import sql_name
from graphetl.tables.numbers import Marks
from graphetl.text import counted, quoted

_CHECKED_COLUMNS = 64
_DATABASE_NULL = "\\N"
_NULL_MARKS = (_DATABASE_NULL, "NULL", "null", "None", "N/A", "n/a", "NA", "NaN", "nan", "<NA>", "NaT", "?", "-")
_VALUE_START = r"^[-+\[]?\.?\d"
# In the order of trying, each with what a cell such as 1,234 could also be.
_NUMBER_MARKS = {
    Marks(thousands=","): "commas group thousands; if they are decimal marks, write `decimal_comma: true` instead",
    Marks(decimal_comma=True): "commas are decimal marks; if they separate two values, remove this and set `dim: 2`",
    Marks(decimal_comma=True, thousands="."): "commas are decimal marks, and points group thousands",
    Marks(decimal_comma=True, thousands=" "): "commas are decimal marks, and spaces group thousands",
    Marks(thousands="'"): "apostrophes group thousands",
}


class Respelled(NamedTuple):
    """Columns as they read with some `csv` keys."""

    columns: dict[str, Column]
    keys: Keys
    doubts: list[str]


def respelled(columns: dict[str, Column], is_csv: bool) -> Respelled:
    """The columns without marks such as NULL, and with plain numbers."""
    keys: Keys = {}
    doubts = []
    if nulls := _null_marks(_texts_among(columns)):
        keys["null_values"] = nulls
        emptied = {column: column.cells.replace(nulls, [""] * len(nulls)) for column in _texts_among(columns)}
        columns = _with_cells(columns, emptied)

    has_points = any(column.kind == Kind.FRACTION for column in columns.values())
    marked = [column for column in _texts_among(columns) if _has_marks(column)] if is_csv else []
    fitting = {
        marks: [column for column in marked if _are_numbers(marks.plain(column.filled))]
        for marks in _NUMBER_MARKS
        if not (marks.decimal_comma and has_points)
    }
    marks = max(fitting, key=lambda candidate: len(fitting[candidate]))
    if fitting[marks]:
        chosen = {key: value for key, value in marks._asdict().items() if value}
        keys |= {key: guessed(value, _NUMBER_MARKS[marks]) for key, value in chosen.items()}
        doubts.append(_NUMBER_MARKS[marks])
        columns = _with_cells(columns, {column: marks.plain(column.cells) for column in fitting[marks]})
    return Respelled(columns, keys, doubts)


def stray_cells(columns: dict[str, Column]) -> Iterator[str]:
    """A line for each column that is not read as numbers or as times only because of a few cells."""
    for column in list(columns.values())[:_CHECKED_COLUMNS]:
        cells = column.cells
        is_dates_with_gaps = column.kind == Kind.DATE and column.empty_count > 0
        if column.is_id or not (column.kind == Kind.TEXT or is_dates_with_gaps):
            continue
        if cells.str.contains(DATE_LIKE).sum() >= MOST * len(cells):
            what = "dates"
            strays = cells.filter(parse_times(cells.to_arrow()).forms < Form.DATE)
        else:
            what = "numbers"
            strays = column.filled.filter(column.filled.cast(pl.Float64, strict=False).is_null())
        if 0 < len(strays) <= (1 - MOST) * len(column.filled):
            yield (
                f"{column.name} is not read as {what}, because of {counted(len(strays), 'cell')} such as "
                f"{quoted(strays[0])}; to have it read, correct those"
            )


def with_date(columns: dict[str, Column]) -> tuple[dict[str, Column], Keys]:
    """The columns with one date in place of a year, a month and a day, and the `computed` column that gives it."""
    by_name = {name.lower(): column for name, column in columns.items()}
    pieces = [by_name[name] for name in ("year", "month", "day") if name in by_name]
    if len(pieces) < 3 or "date" in by_name or any(own.kind != Kind.WHOLE or own.empty_count for own in pieces):
        return columns, {}
    year, month, day = (piece.cells for piece in pieces)
    date = profile({"date": _as_texts(year + "-" + month + "-" + day)}, {})
    if date["date"].kind != Kind.DATE:
        return columns, {}
    others = {name: column for name, column in columns.items() if column not in pieces}
    return others | date, {"date": " || '-' || ".join(f"CAST({sql_name(piece.name)} AS TEXT)" for piece in pieces)}


def _as_texts(cells: pl.Series) -> pa.ChunkedArray:
    return pa.chunked_array([cells.to_arrow(compat_level=pl.CompatLevel.oldest())])


def _texts_among(columns: dict[str, Column]) -> list[Column]:
    return [column for column in columns.values() if column.kind == Kind.TEXT]


def _null_marks(columns: Sequence[Column]) -> list[str]:
    """The marks that stand among numbers or dates. Among words, NA may well be a value."""
    found: set[str] = set()
    for column in columns:
        is_mark = column.filled.is_in(_NULL_MARKS)
        if not is_mark.any():
            continue
        marks = set(column.filled.filter(is_mark).unique())
        others = column.filled.filter(~is_mark)
        is_among_values = len(others) and others.str.contains(_VALUE_START).all()
        found |= marks if is_among_values else marks & {_DATABASE_NULL}
    return [mark for mark in _NULL_MARKS if mark in found]


def _has_marks(column: Column) -> bool:
    return not column.is_id and column.filled.str.contains(r"^[-+]?\d[\d.,'\s]{0,40}$").all()


def _are_numbers(cells: pl.Series) -> bool:
    return not cells.cast(pl.Float64, strict=False).null_count()


def _with_cells(columns: dict[str, Column], cells: dict[Column, pl.Series]) -> dict[str, Column]:
    texts = {column.name: _as_texts(series) for column, series in cells.items()}
    return columns | profile(texts, {column.name: column.written for column in cells})
