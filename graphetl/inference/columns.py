"""The profile of a column: what kind of cells it has, and which values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from graphetl.arrays.segments import slices
from graphetl.arrays.values import Texts
from graphetl.expressions.scientific_ids import expand_scientific_ids
from graphetl.expressions.times import Form, parse_times
from graphetl.inference.words import ColumnName
from graphetl.tables.names import TYPED
from graphetl.tables.series import to_series

MOST = 0.9  # the share of a column's values that stands for all of them
_CELLS_AT_ONCE = 1 << 21
_COMPARED_VALUES = 20_000
_SPARSE_FROM = 50  # numbers that are this far apart, on average, do not meet by chance
_FEWEST_DISTINCTIVE = 3
_FEWEST_VARIED = 12
DATE_LIKE = r"^.{0,20}(\d{4}[-/.]\d|[-/., ]\d{4}\b).{0,40}$"


class Kind(Enum):
    """What all of a column's filled cells are."""

    EMPTY = "empty"
    WHOLE = "whole numbers"
    FRACTION = "numbers"
    DATE = "dates"
    TEXT = "text"


@dataclass(eq=False)
class Column:
    """One column of the rows that were read. An empty cell is "", never null."""

    name: str  # as a schema writes it
    written: str  # as the header has it, perhaps with a type
    texts: pa.ChunkedArray
    kind: Kind
    empty_count: int
    low: float  # of its numbers
    high: float

    @cached_property
    def said(self) -> ColumnName:
        """What its name says."""
        return ColumnName.of("" if self.is_unnamed else self.name)

    @property
    def is_unnamed(self) -> bool:
        """Whether its file has no header."""
        return self.name.startswith("column_") and self.name.removeprefix("column_").isdigit()

    @cached_property
    def stated_type(self) -> str:
        """What a typed header says of it, such as `start_id` or `float`, or else ""."""
        neptunes = {"~id": "id", "~from": "start_id", "~to": "end_id", "~label": "label"}
        match = TYPED.fullmatch(self.written)
        return match["type"].lower() if match else neptunes.get(self.written, "")

    @property
    def stated_space(self) -> str | None:
        """The group of ids that a Neo4j header names: User in `:START_ID(User)`."""
        match = TYPED.fullmatch(self.written)
        return match["space"] if match else None

    @property
    def is_id(self) -> bool:
        """Whether its header calls it an id."""
        return self.said.is_id or self.stated_type.endswith("id")

    @property
    def is_number(self) -> bool:
        """Whether each filled cell is one number."""
        return self.kind in (Kind.WHOLE, Kind.FRACTION)

    @property
    def can_be_id(self) -> bool:
        """Whether its cells could name nodes."""
        return self.kind in (Kind.WHOLE, Kind.TEXT)

    @cached_property
    def cells(self) -> pl.Series:
        """[rows]"""
        return to_series(self.texts)

    @cached_property
    def filled(self) -> pl.Series:
        """The cells that are not empty."""
        return self.cells.filter(self.cells != "") if self.empty_count else self.cells

    @cached_property
    def has_points(self) -> bool:
        """Whether it spells whole numbers as 1.0, as pandas does in a column with gaps."""
        return self.kind == Kind.WHOLE and self.filled.str.contains(".", literal=True).any()

    @cached_property
    def ids(self) -> pl.Series:
        """The filled cells as ids."""
        if not self.has_points:
            return self.filled
        expanded = expand_scientific_ids(Texts.from_arrow(self.filled.to_arrow()))
        return to_series(expanded.to_arrow()).str.replace(r"\.0*$", "")

    @cached_property
    def values(self) -> pl.Series:
        """The distinct `ids`."""
        return self.ids.unique(maintain_order=True)

    @property
    def is_unique(self) -> bool:
        """Whether the cells could be a key: none is empty and none repeats."""
        return self.can_be_id and not self.empty_count and len(self.values) == len(self.texts)

    @property
    def is_distinctive(self) -> bool:
        """Whether it is evidence that another column has its values. Numbers that count up from somewhere are none."""
        if self.kind != Kind.WHOLE:
            return True
        count = len(self.values)
        return count >= _FEWEST_DISTINCTIVE and self.high - self.low > _SPARSE_FROM * count

    @property
    def is_varied(self) -> bool:
        """Whether it has more values than a rating or a kind of payment would. A few rows cannot show that."""
        return len(self.values) >= min(_FEWEST_VARIED, len(self.filled) / _FEWEST_VARIED)

    def share_in(self, ids: pl.Series) -> float:
        """About which share of its values are among these distinct ids, from 0 to 1."""
        compared = self.values.gather_every(len(self.values) // _COMPARED_VALUES + 1)
        return float(ids.is_in(compared.implode()).sum()) / max(len(compared), 1)


def profile(texts: Mapping[str, pa.ChunkedArray], written: Mapping[str, str]) -> dict[str, Column]:
    """The columns of these cells, by name. `written` has each one's name in the header."""
    columns = {}
    for name, (kind, empty_count, low, high) in zip(texts, _number_facts(list(texts.values())), strict=True):
        column = columns[name] = Column(name, written.get(name, name), texts[name], kind, empty_count, low, high)
        if kind == Kind.TEXT and _are_dates(column.filled):
            column.kind = Kind.DATE
    return columns


def _number_facts(columns: list[pa.ChunkedArray]) -> Iterator[tuple[Any, ...]]:
    """Each column's kind, empty cells, and range. Many columns are parsed as one, as a table may have thousands."""
    row_count = len(columns[0]) if columns else 0
    for some in slices(len(columns), max(_CELLS_AT_ONCE // max(row_count, 1), 1)):
        chunks = [chunk for column in columns[some] for chunk in column.chunks]
        cells = to_series(pa.chunked_array(chunks, pa.large_string()).combine_chunks())
        shape = (some.stop - some.start, row_count)
        numbers = cells.cast(pl.Float64, strict=False).to_numpy().reshape(shape)
        is_empty = (cells == "").to_numpy().reshape(shape)
        is_number = np.isfinite(numbers)
        are_numbers = (is_empty | is_number).all(axis=1)
        are_whole = are_numbers & (is_empty | (numbers == np.floor(numbers))).all(axis=1)
        narrowness = are_numbers.astype(int) + are_whole + is_empty.all(axis=1)
        kinds = [(Kind.TEXT, Kind.FRACTION, Kind.WHOLE, Kind.EMPTY)[level] for level in narrowness]
        lows = numbers.min(axis=1, where=is_number, initial=np.inf)
        highs = numbers.max(axis=1, where=is_number, initial=-np.inf)
        yield from zip(kinds, is_empty.sum(axis=1).tolist(), lows.tolist(), highs.tolist(), strict=True)


def _are_dates(cells: pl.Series) -> bool:
    if not cells[:1].str.contains(DATE_LIKE).all():  # the parser is slow to give up
        return False
    return all((parse_times(some.to_arrow()).forms >= Form.DATE).all() for some in (cells[:1], cells))
