"""Cells as polars series."""

import polars as pl
import pyarrow as pa


def to_series(array: pa.Array | pa.ChunkedArray) -> pl.Series:
    """An Arrow array as a polars series with no name."""
    return pl.Series("", array)


def as_text(cells: pl.Series) -> pl.Series:
    """Typed Parquet cells as a CSV file would spell them."""
    if isinstance(cells.dtype, pl.List | pl.Array):
        cells = cells.cast(pl.List(pl.String)).list.join(" ")
    elif cells.dtype.is_float():
        cells = cells.cast(pl.String).str.strip_suffix(".0")  # pandas turns integers with gaps into floats
    return cells.cast(pl.String).fill_null("")
