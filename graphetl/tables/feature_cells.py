"""The cells of one feature that are being parsed, and the way back from one of them to its row and column."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from graphetl.arrays.types import I64, Mask
from graphetl.errors import Rule
from graphetl.expressions.numbers import Flag
from graphetl.tables.block import Block
from graphetl.tables.series import as_text
from graphetl.tables.tokens import Tokens


@dataclass(frozen=True)
class FeatureCells:
    """Some of a feature's cells in one block. A cell's position is `column * len(block) + row`."""

    block: Block
    name: str  # of the feature
    columns: list[str]
    values: pl.Series  # [cells]
    is_present: Mask  # [positions]: which of them have a cell in `values`

    def filter(self, keep: Mask) -> "FeatureCells":
        """The cells for which `keep` [cells] is true."""
        if keep.all():
            return self
        is_present = self.is_present.copy()
        is_present[self.is_present] = keep
        return replace(self, values=self.values.filter(keep), is_present=is_present)

    def flag(self, rule: Rule, wrong: Mask, complaint: str) -> None:
        """Report the cells for which `wrong` [cells] is true."""
        wrong_cells = np.flatnonzero(wrong)
        self._report(rule, wrong_cells, self.values.gather(wrong_cells), complaint)

    def flag_for(self, tokens: Tokens) -> Flag:
        """A function that reports wrong tokens of these cells, each in the row and column that it came from."""

        def flag(rule: Rule, wrong: Mask, complaint: str) -> None:
            wrong_tokens = np.flatnonzero(wrong)
            if len(wrong_tokens):
                cells = np.searchsorted(tokens.counts.cumsum(), wrong_tokens, "right")
                self._report(rule, cells, tokens.values.gather(wrong_tokens), complaint)

        return flag

    def locate(self, cells: I64) -> tuple[I64, I64]:
        """For some indexes into `values`: each cell's index in `columns`, and its record."""
        positions = np.flatnonzero(self.is_present)[cells]
        column_indexes, rows = np.divmod(positions, len(self.block))
        return column_indexes, self.block.records[rows]

    def _report(self, rule: Rule, cells: I64, shown: pl.Series, complaint: str) -> None:
        column_indexes, records = self.locate(cells)

        def describe(i: int) -> tuple[str, str, str]:
            return self.columns[column_indexes[i]], text_of(shown, i), complaint

        self.block.source.flag(rule, self.name, records, describe)


def text_of(values: pl.Series, index: int) -> str:
    """One value as a message shows it."""
    return as_text(values.slice(index, 1))[0]


def has_value(cells: pl.Series) -> Mask:
    """Which cells are not null, empty text or an empty list."""
    if isinstance(cells.dtype, pl.List):
        return (cells.list.len().fill_null(0) > 0).to_numpy()
    if cells.dtype == pl.String:
        return (cells.str.len_bytes().fill_null(0) > 0).to_numpy()
    return cells.is_not_null().to_numpy()
