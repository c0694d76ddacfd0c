"""Guess the feature that reads some cells of text. An empty cell is "", never null."""

from typing import cast

import polars as pl

from graphetl import limits
from graphetl.inference.remarks import Keys

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_KEY_VALUE_PAIRS = rf"^\[?(\d+:{_NUMBER}[ ,;]*)+\]?$"  # such as 3:0.5 7:1
_BRACKETS = "[]() \r\n"
_MOST_CHARACTERS = 2_000_000  # about this much of a column is cut into tokens
_MOST_CATEGORIES = 1000
_MOST_ONE_HOT = 32
_FLOAT32_EXACT_BELOW = 1 << 24
_MOST_SPARSE_KEYS = 1 << 24


def guess_feature(cells: pl.Series, may_have_single_pairs: bool = False) -> Keys | None:
    """The keys of a feature that reads these cells, or None for free text or an empty column.

    Single numbers need no keys, so an empty mapping is a successful guess. A cell such as 1:26.5 is a time on a clock,
    unless another has several pairs, or `may_have_single_pairs`.
    """
    filled = cells.filter(cells != "")
    if filled.is_empty():
        return None
    fill = {"fill": 0} if len(filled) < len(cells) else {}
    if are_truths(filled):
        return fill
    if filled.str.contains(_KEY_VALUE_PAIRS).all():
        has_several = may_have_single_pairs or filled.str.contains(r"\d[ ,;]+\d+:").any()
        return _sparse_pairs(filled) if has_several else None

    first_cells = filled.filter(filled.str.len_bytes().cast(pl.Int64).cum_sum().shift(fill_value=0) < _MOST_CHARACTERS)
    tokens_by_cell = first_cells.str.strip_chars(_BRACKETS).str.extract_all(r"[^\s,;]+")
    numbers = tokens_by_cell.explode(empty_as_null=False).cast(pl.Float64, strict=False)
    if numbers.is_empty() or numbers.null_count() or not numbers.is_finite().all():
        return _categories(filled)

    widths = tokens_by_cell.list.len()
    if widths.n_unique() > 1:
        are_keys = filled.str.contains(r"^[\d\s,;\[\]]*$").all()
        return _sparse(filled.str.extract_all(r"\d+"), "sparse_k") if are_keys else None
    if widths[0] > limits.DENSE_WIDTH:
        return None
    return {"dim": widths[0] if widths[0] > 1 else None, **_keys_of(numbers), **fill}


def are_truths(cells: pl.Series) -> bool:
    """Whether all are true or false."""
    return (cells.str.len_bytes() <= len("false")).all() and cells.str.to_lowercase().is_in(["true", "false"]).all()


def number_keys(largest: float, are_whole: bool) -> Keys:
    """The keys that keep numbers of this size exact. There are none where the default, float32, will do."""
    if largest < _FLOAT32_EXACT_BELOW:
        return {}
    return {"dtype": "int64" if are_whole and largest < 2.0**63 else "float64"}


def _keys_of(numbers: pl.Series) -> Keys:
    return number_keys(cast(float, numbers.abs().max()), (numbers == numbers.round()).all())


def _sparse_pairs(cells: pl.Series) -> Keys | None:
    """The feature for cells such as `3:0.5 7:1`."""
    keys = _sparse(cells.str.replace_all(r":[^ ,;\]]+", "").str.extract_all(r"\d+"), "sparse_kv")
    values = cells.str.extract_all(r":[^ ,;\]]+").explode(empty_as_null=False).str.slice(1).cast(pl.Float64)
    return keys and keys | _keys_of(values)


def _sparse(keys_by_cell: pl.Series, feature_type: str) -> Keys | None:
    """Keys that are very large are ids or phone numbers."""
    largest = cast(float, keys_by_cell.explode(empty_as_null=False).cast(pl.Float64).max() or 0)
    return {"type": feature_type, "dim": int(largest) + 1} if largest < _MOST_SPARSE_KEYS else None


def _categories(cells: pl.Series) -> Keys | None:
    """The feature for text, or None if too few cells repeat for them to be categories."""
    distinct = cells.n_unique()
    if distinct > _MOST_CATEGORIES or distinct > max(2, len(cells) // 2):
        return None
    return {"transform": "category" if distinct > _MOST_ONE_HOT else "one_hot"}
