"""Some thousands of a table's rows, on their way from text to arrays."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from graphetl.arrays.types import I64, Mask
from graphetl.arrays.values import Texts
from graphetl.errors import Rule
from graphetl.expressions.times import WrittenTimes, parse_times
from graphetl.tables.series import as_text, to_series
from graphetl.tables.source import Source


@dataclass(frozen=True)
class Block:
    """Some rows of a table, which know where they came from and so can report their wrong cells."""

    source: Source
    table: pa.Table
    records: I64  # each row's number in the whole table

    def __len__(self) -> int:
        return len(self.records)

    def filter(self, keep: Mask) -> "Block":
        """The rows for which `keep` [rows] is true."""
        if keep.all():
            return self
        return Block(self.source, self.table.filter(keep), self.records[keep])

    def is_typed(self, column: str) -> bool:
        """Whether these rows come from a file that gives the column a type, as Parquet does."""
        if column in self.source.computed:
            return self.table[column].type != pa.large_string()
        first_record = int(self.records[0]) if len(self) else None
        return self.source.is_typed(first_record, column)

    def cells(self, column: str) -> pl.Series:
        """A column as its file has it: text from CSV, and any type from Parquet."""
        return to_series(self.table[column])

    def strings(self, column: str) -> pl.Series:
        """A column as text, for polars. An empty cell is "", never null."""
        return as_text(self.cells(column))

    def texts(self, column: str) -> Texts:
        """A column as text, for kernels."""
        array = self.table[column]
        if array.type not in (pa.large_string(), pa.string()):
            array = self.strings(column).to_arrow()
        return Texts.from_arrow(array)

    def parse_times(self, column: str, layout: str | None) -> WrittenTimes:
        """Parse a column of times. `layout` is the table's `time_format`."""
        return parse_times(self.table[column], layout, self.source.marks(column).normalize_times)

    def flag(self, rule: Rule, column: str, wrong: Mask, complaint: str) -> None:
        """Report the cells of a column for which `wrong` [rows] is true. The complaint follows each one's value."""
        rows = np.flatnonzero(wrong)
        if len(rows):
            cells = self.texts(column)
            self.source.flag(rule, column, self.records[rows], lambda i: (column, cells.item(rows[i]), complaint))
