"""Split cells that hold several values. A token is one such value, before it is parsed."""

from typing import NamedTuple

import numpy as np
import polars as pl

from graphetl.arrays.types import I64
from graphetl.tables.numbers import TYPES, Marks

BRACKETS = "[](){} \t"  # what may stand around the numbers in a cell
_BADLY_SPLIT = r"^$|[\s,;\[\](){}]"


class Tokens(NamedTuple):
    """The tokens of some cells, one cell's after another's."""

    values: pl.Series  # [tokens], text or typed Parquet values
    counts: I64  # [cells]
    cast: pl.Series | None = None  # [tokens] as numbers, if the split has had to cast them anyway


def flatten(lists: pl.Series) -> tuple[pl.Series, I64]:
    """All the items of some lists, and each list's length."""
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    return items, lists.list.len().to_numpy().astype(np.int64)


def split_words(cells: pl.Series, separator: str | None) -> tuple[pl.Series, I64]:
    """The words of cells that are not empty, and each cell's count. By default, white space separates them."""
    if separator is None or separator == " ":
        return flatten(cells.str.extract_all(r"\S+"))
    words, counts = flatten(cells.str.split(separator))
    return words.str.strip_chars(), counts


def split_numbers(cells: pl.Series, dtype: str, number_marks: Marks, paired: bool) -> Tokens:
    """The numbers or key:value pairs of text cells, between white space, semicolons or commas outside a number."""
    marks = ";" if number_marks.has_comma else ",;"
    if not paired and not any(number_marks):
        tokens = _split_like_first_cell(cells, marks, dtype)
        if tokens is not None:
            return tokens
    tidy = cells.str.strip_chars(BRACKETS).str.replace_all(r"\s*:\s*", ":")
    separated = tidy.str.replace_all(rf"\s*[{marks}]\s*|\s+", "\0")
    return Tokens(*flatten(separated.str.split("\0")))


def _split_like_first_cell(cells: pl.Series, marks: str, dtype: str) -> Tokens | None:
    """The tokens, if all cells are written as the first is. Most are, and this is much faster than a pattern."""
    first_cell = cells[0] if len(cells) else ""
    if first_cell.startswith(tuple(BRACKETS)):
        cells = cells.str.strip_chars(BRACKETS)
    values, counts = flatten(cells.str.split(_separator_in(first_cell, marks)))
    cast = values.cast(TYPES[dtype], strict=False)
    if cast.null_count() and values.filter(cast.is_null()).str.contains(_BADLY_SPLIT).any():
        return None
    return Tokens(values, counts, cast)


def _separator_in(cell: str, marks: str) -> str:
    for mark in marks:
        if f"{mark} " in cell:
            return f"{mark} "
        if mark in cell:
            return mark
    return " "
