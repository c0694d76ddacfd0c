"""Ranges of column names: `f0..f99` stands for f0, f1, ..., f99."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from graphetl import limits
from graphetl.schema.base import Mistake, Names

_RANGE = re.compile(r"(?P<prefix>.*?)(?P<first>\d{1,18})\.\.(?P=prefix)(?P<last>\d{1,18})")


class _Range(NamedTuple):
    prefix: str
    first: int
    last: int
    digits: int  # numbers are padded to the width of the first, as in f00..f99

    @property
    def length(self) -> int:
        return max(self.last - self.first + 1, 0)

    def names(self) -> list[str]:
        return [f"{self.prefix}{number:0{self.digits}}" for number in range(self.first, self.last + 1)]


def _parse_range(text: str) -> _Range | None:
    match = _RANGE.fullmatch(text) if ".." in text else None
    if match is None:
        return None
    return _Range(match["prefix"], int(match["first"]), int(match["last"]), digits=len(match["first"]))


def range_length(text: str) -> int:
    """How many columns a range can spell out to. For any other text, 0."""
    column_range = _parse_range(text)
    return min(column_range.length, limits.DENSE_WIDTH) if column_range else 0


def _first_bad_range(items: list[str]) -> str | None:
    """The first range that falls, or that takes the number of columns over the limit."""
    columns = 0
    for item in items:
        column_range = _parse_range(item)
        columns += column_range.length if column_range else 1
        if column_range and (column_range.length == 0 or columns > limits.DENSE_WIDTH):
            return item
    return None


def check_ranges(items: list[str], key: str) -> None:
    """Raise a `Mistake` at `key` for a range that cannot be spelled out."""
    if item := _first_bad_range(items):
        raise Mistake(f"the range {item} must rise, and there can be {limits.DENSE_WIDTH:,} columns in all", key)


def _spell_out(items: list[str]) -> list[str]:
    if _first_bad_range(items):
        return items
    names: list[str] = []
    for item in items:
        column_range = _parse_range(item)
        names += column_range.names() if column_range else [item]
    return names


ColumnNames = Annotated[Names, AfterValidator(_spell_out)]
"""Names with their ranges spelled out. A list with a bad range stays as written, for `check_ranges` to report."""
