"""The keys of `samples` that read a label, and that time and split the rows."""

from collections.abc import Iterable

import polars as pl

from graphetl.inference import words
from graphetl.inference.cells import are_truths, guess_feature, number_keys
from graphetl.inference.columns import Column, Kind
from graphetl.inference.remarks import Keys, Remarks, guessed
from graphetl.inference.sql_text import sql_name, sql_text
from graphetl.inference.tables import Table
from graphetl.schema.render import Noted

_SHARES = {"train": 0.8, "val": 0.1, "test": 0.1}
FRACTIONS = guessed({"fractions": _SHARES}, "the tables state no split; if a column does, write {column: ...}")
CHRONOLOGICAL = guessed({"chronological": _SHARES}, "the tables state no split; for dates, write {before: ...}")
_FEWEST_TO_SPLIT = 3  # fewer rows would often leave none for training
_MOST_CLASSES = 100
_UNLABELLED = ("unknown", "unlabeled", "unlabelled", "?")


def named_label(columns: Iterable[Column]) -> Column | None:
    """The column whose name is most like a label's. Gephi's `Label` is a name to show, and `y` may be a place."""
    columns = list(columns)
    has_x = any(column.name.lower() == "x" for column in columns)
    ranks = {}
    for column in columns:
        rank = words.label_rank(column.name)
        if rank is None or column.kind in (Kind.EMPTY, Kind.DATE) or column.stated_type == "label":
            continue
        is_place = (
            has_x and column.name.lower() == "y" and (column.kind == Kind.FRACTION or column.high > _MOST_CLASSES)
        )
        if not is_place and not _is_display_name(column):
            ranks[column] = rank
    return min(ranks, key=ranks.__getitem__, default=None)


def _is_display_name(column: Column) -> bool:
    are_distinct = column.kind == Kind.TEXT and len(column.values) == len(column.filled) > 2
    return are_distinct and guess_feature(column.filled) is None


def task_columns(table: Table) -> set[Column]:
    """Those that state a split or are surely a label, and so are no features."""
    masks = {column for column in table if words.MASK_COLUMN.fullmatch(column.name)}
    labels = {column for column in table if words.label_rank(column.name) == 0 and column.stated_type != "label"}
    return masks | labels | set(filter(None, [_split_column(table)]))


def sample_keys(table: Table, label: Column | None, is_timed: bool, remarks: Remarks) -> Keys:
    """`where`, `columns` and `split`, for samples that are the rows of this table."""
    split_column = _split_column(table)
    conditions = [f"{sql_name(own.name)} IS NOT NULL" for own in (label, split_column) if own and own.empty_count]
    unlabelled = [value for value in _UNLABELLED if label and label.kind == Kind.TEXT and value in label.values]
    where = None
    if label and unlabelled:
        conditions.append(f"{sql_name(label.name)} NOT IN ({', '.join(map(sql_text, unlabelled))})")
        reason = f"{unlabelled[0]} marks a row with no label; if it is a class, remove `where`"
        where = remarks.doubt(" AND ".join(conditions), f"{table.shown}: {label.name}", reason)
    elif conditions:
        where = guessed(" AND ".join(conditions), "the other rows are no samples; else give their cells a `fill`")
    return {
        "where": where,
        "columns": label and {"label": label_feature(table, label, remarks)},
        "split": _split(table, split_column, is_timed),
    }


def label_feature(table: Table, label: Column, remarks: Remarks) -> Keys | Noted:
    """The entry under `columns`. Classes count from 0, as losses want them."""
    keys: Keys = {"column": None if label.name == "label" else label.name}
    if label.kind == Kind.FRACTION or (label.kind == Kind.WHOLE and len(label.values) > _MOST_CLASSES):
        is_class = label.kind == Kind.WHOLE and label.low == 0 and label.high < 2 * len(label.values)
        return keys | ({"dtype": "int64"} if is_class else number_keys(max(label.high, -label.low), are_whole=False))
    if label.kind == Kind.TEXT:
        return keys | _text_label(label.filled)
    if label.low == 0 or (label.low == label.high == 1):
        return keys | {"dtype": "int64"}
    keys["transform"] = "category"
    if label.low == -1 and "0" in label.values:
        reason = f"-1 is a class, but may mean unlabelled; then add `where: {sql_name(label.name)} <> -1` to `samples`"
        return remarks.doubt(keys, f"{table.shown}: {label.name}", reason)
    return guessed(
        keys, "the numbers are classes, which count from 0 in the dataset; for a quantity, remove `transform`"
    )


def _text_label(cells: pl.Series) -> Keys:
    """A truth, a vector or the name of a class."""
    if are_truths(cells):
        return {"dtype": "int64"}
    keys = guess_feature(cells) or {}
    if not keys.get("dim") or "type" in keys:
        return {"transform": "category"}
    return keys if cells.str.contains(r"[.eE]").any() else keys | {"dtype": "int64"}


def _split_column(table: Table) -> Column | None:
    if table.fold:
        return table.columns[table.fold]
    named = (column for column in table if words.SPLIT_COLUMN.fullmatch(column.name))
    return next((column for column in named if 0 < len(column.values) <= _MOST_CLASSES), None)


def _split(table: Table, column: Column | None, is_timed: bool) -> Keys | Noted | None:
    if column:
        return split_by(column.name, None if table.fold else column.cells)
    masks = {match["split"]: own.name for own in table if (match := words.MASK_COLUMN.fullmatch(own.name))}
    if "train" in masks:
        return {"masks": masks}
    if len(table) < _FEWEST_TO_SPLIT:
        return None
    return CHRONOLOGICAL if is_timed else FRACTIONS


def split_by(column: str, cells: pl.Series | None) -> Keys:
    """A split by a column. A build needs a training split, so where none is called train, the largest is named."""
    if cells is None:
        return {"column": column}
    splits = cells.filter(cells != "")
    if splits.is_empty() or (splits.str.to_lowercase() == "train").any():
        return {"column": column}
    largest = splits.mode().sort()[0]
    return {"column": column, "train": guessed(largest, "it is the largest split; name another if that is wrong")}
