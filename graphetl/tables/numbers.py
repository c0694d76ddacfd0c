"""A table's cells to numbers, with no silent change.

`parse_numbers` casts with polars, and leaves other tokens to `expressions.numbers`. `parse_plain` is a shortcut that
splits and parses whole cells in one pass. It reports nothing: where it has any doubt, it declines the block.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from graphetl.arrays.memory import empty
from graphetl.arrays.types import I64, Array
from graphetl.arrays.values import Texts
from graphetl.expressions.numbers import Flag, check_float_range, parse_unusual
from graphetl.tables import kernels
from graphetl.tables.series import to_series

TYPES = {"float32": pl.Float32, "float64": pl.Float64, "int64": pl.Int64}
_KERNEL_DTYPES = {"int64": kernels.INT64, "float32": kernels.FLOAT32, "float64": kernels.FLOAT64}


class Marks(NamedTuple):
    """How a table writes its numbers."""

    decimal_comma: bool = False
    thousands: str | None = None

    @property
    def has_comma(self) -> bool:
        """Whether a comma is a part of a number, and so cannot stand between two."""
        return self.decimal_comma or self.thousands == ","

    def plain(self, texts: pl.Series) -> pl.Series:
        """Numbers with a decimal point and no groups. Text that does not follow the marks is no number afterwards."""
        if self.thousands:
            mark = r"[ \u00a0\u202f]" if self.thousands == " " else f"[{self.thousands}]"
            fraction = r",\d*" if self.decimal_comma else r"\.\d*"
            is_grouped = texts.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+({fraction})?$")
            texts = texts.str.replace_all(mark, "").zip_with(is_grouped, texts)
        # Beside decimal commas a point may group thousands, so it is made unreadable.
        return texts.str.replace_many([".", ","], ["?", "."]) if self.decimal_comma else texts

    def normalize_numbers(self, texts: pa.Array) -> pa.Array:
        """Apply `plain` to Arrow text."""
        return texts if self == NO_MARKS else self.plain(to_series(texts)).to_arrow()

    def normalize_times(self, texts: pa.Array) -> pa.Array:
        """Apply `plain` to Arrow text that holds times, in which a point that groups nothing is a decimal one."""
        if self == NO_MARKS:
            return texts
        return self.plain(to_series(texts).str.strip_chars()).str.replace("?", ".", literal=True).to_arrow()


NO_MARKS = Marks()


class PlainNumbers(NamedTuple):
    """The numbers in some cells, one cell's after another's."""

    counts: I64  # [cells]
    keys: I64  # [numbers] for key:value pairs, and else empty
    values: Array  # [numbers]


def parse_plain(cells: Texts, dtype: str, paired: bool) -> PlainNumbers | None:
    """The numbers or key:value pairs in cells, or None unless all are plain. It is several times faster than polars."""
    most_numbers = len(cells.data) // 2 + len(cells) + 1  # each takes a digit and, within a cell, a separator
    counts = np.empty(len(cells), np.int64)
    keys = empty(most_numbers if paired else 0)
    floats = empty(most_numbers, np.float64)
    integers = floats.view(np.int64)
    total = kernels.plain_numbers(
        cells.offsets, cells.data, _KERNEL_DTYPES[dtype], paired, kernels.POWERS, counts, keys, floats, integers
    )
    if total == kernels.NOT_PLAIN:
        return None
    values = integers if dtype == "int64" else floats
    return PlainNumbers(counts, keys[:total], values[:total].astype(dtype))


def parse_numbers(tokens: pl.Series, dtype: str, marks: Marks, flag: Flag, cast: pl.Series | None = None) -> Array:
    """One number for each token, which is text or a typed Parquet value. Those that `dtype` would change are flagged.

    `cast` is the tokens' plain cast to `dtype`, if the caller has made it.
    """
    tokens = _castable(tokens, dtype, marks)
    values = tokens.cast(TYPES[dtype], strict=False) if cast is None else cast
    numbers = parse_unusual(_convert_to_text(tokens), dtype, flag) if values.null_count() else values.to_numpy()
    check_float_range(numbers, lambda rows: _convert_to_text(tokens.gather(rows)), flag)
    return numbers


def _convert_to_text(tokens: pl.Series) -> pa.Array:
    return tokens.cast(pl.String).fill_null("").to_arrow()


def _castable(tokens: pl.Series, dtype: str, marks: Marks) -> pl.Series:
    """The tokens in a form whose cast to `dtype` fails where it would change them."""
    if tokens.dtype == pl.String:
        return marks.plain(tokens)
    is_float_to_float = tokens.dtype.is_float() and dtype != "int64"
    if tokens.dtype == TYPES[dtype] or is_float_to_float:
        return tokens
    return tokens.cast(pl.String)
