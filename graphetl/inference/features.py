"""Guess the `features` of a table. Many columns may make one feature, and one column may hold several."""

import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import cast

import polars as pl

from graphetl.inference.cells import guess_feature, number_keys
from graphetl.inference.columns import Column, Kind
from graphetl.inference.remarks import Keys, guessed
from graphetl.inference.tables import Table
from graphetl.inference.words import unused_name
from graphetl.schema.render import Noted, plain
from graphetl.text import listed

_FEWEST_IN_RANGE = 8
_MOST_SINGLES = 64  # more columns of one kind than this are one vector, whatever their names
_MOST_CODES = 8
HASH_SLOTS = 1000


def guess_features(
    table: Table, columns: Sequence[Column], left_out: Sequence[str] = (), needs_fill: bool = False
) -> Keys | None:
    """The `features` that read these columns. A last comment names those that none reads, and those `left_out`.

    With `needs_fill`, there will be rows with empty cells that the table does not have.
    """
    features: Keys = {}
    singles = []
    taken = ChainMap[str, object](features, table.columns)  # type: ignore[arg-type]
    for run in _runs(columns):
        if len(run) >= _FEWEST_IN_RANGE:
            prefix = re.sub(r"[_\d]*$", "", run[0].name).replace("column", "x") or "x"
            features[unused_name(prefix, taken)] = _vector(f"{run[0].name}..{run[-1].name}", run)
        else:
            singles += run
    numbers = [column for column in singles if column.is_number]
    if len(numbers) > _MOST_SINGLES:
        features[unused_name("x", taken)] = _vector([column.name for column in numbers], numbers)
        singles = [column for column in singles if not column.is_number]
    codes = [column for column in singles if _holds_codes(column)]
    if len(codes) > _MOST_SINGLES:
        keys = {"columns": [column.name for column in codes], "transform": "category"}
        features[unused_name("codes", taken)] = _with_note(keys)
        singles = [column for column in singles if not _holds_codes(column)]

    unread = [*left_out, *table.unreadable]
    for column in singles:
        found = _column_features(table, column)
        features |= found
        if not found:
            unread.append(column.name)
    for name, keys in plain(features).items() if needs_fill else ():
        if not keys.keys() & {"transform", "type"}:
            features[name] = _with_note(keys | {"fill": 0})
    if unread:
        features[""] = Noted(None, f"not read, as they look like ids, labels, times or free text: {listed(unread, 30)}")
    return features or None


def _holds_codes(column: Column) -> bool:
    """Whether it has a few words, as a genotype has."""
    return column.kind == Kind.TEXT and len(column.values) <= _MOST_CODES


def _runs(columns: Sequence[Column]) -> Iterator[list[Column]]:
    """Neighbouring columns of numbers that are numbered in order, as f1, f2, f3 are. Any other is a run of one."""

    def numbering(position: int) -> tuple[str, int] | int:
        column = columns[position]
        match = re.fullmatch(r"(?P<prefix>(?:.*\D)?)(?P<number>\d{1,9})", column.name) if column.is_number else None
        return position if match is None else (match["prefix"], int(match["number"]) - position)

    for _, positions in groupby(range(len(columns)), numbering):
        yield [columns[position] for position in positions]


def _vector(names: str | list[str], columns: Sequence[Column]) -> Keys | Noted:
    return _with_note({"columns": names, **keys_of_numbers(columns)})


def keys_of_numbers(columns: Sequence[Column]) -> Keys:
    """The `dtype` and the `fill` of a feature that reads these columns of numbers."""
    largest = max(max(-column.low, column.high) for column in columns)
    keys = number_keys(largest, are_whole=all(column.kind == Kind.WHOLE for column in columns))
    return keys | ({"fill": 0} if any(column.empty_count for column in columns) else {})


def _column_features(table: Table, column: Column) -> Keys:
    """The features in one column, by name: none, one, or several where each cell packs them."""
    if column.is_number:
        return {column.name: _with_note(keys_of_numbers([column]))}
    if column.kind != Kind.TEXT:
        return {}
    if separator := _packing_separator(table, column):
        return _packed_features(column, separator)
    keys = guess_feature(column.cells, may_have_single_pairs=column.name.endswith("_feature"))
    return {} if keys is None else {column.name: _with_note(keys)}


def _packing_separator(table: Table, column: Column) -> str | None:
    """What separates the features in a cell, if it has several. graph-learn uses colons, and AGL tabs."""
    cells = column.cells
    is_graph_learn = column.stated_type == "string" and next(iter(table)).stated_type == "int64"
    if is_graph_learn and cells.str.count_matches(":").n_unique() == 1:
        return ":" if ":" in cells[0] else None
    return "\t" if "feature" in column.name and cells.str.contains("\t", literal=True).any() else None


def _packed_features(column: Column, separator: str) -> Keys:
    pieces_by_cell = column.cells.str.split(separator)
    most_pieces = cast(int, pieces_by_cell.list.len().max())
    features = {}
    for position in range(most_pieces):
        pieces = pieces_by_cell.list.get(position, null_on_oob=True).fill_null("")
        place = {"column": column.name, "part": position, "part_sep": ":" if separator == ":" else None}
        features[f"{column.name}_{position}"] = _with_note(place | _piece_keys(pieces, separator))
    return features


def _piece_keys(pieces: pl.Series, separator: str) -> Keys:
    """The keys of one packed feature. Free text is hashed here, not skipped."""
    keys = guess_feature(pieces, may_have_single_pairs=True)
    is_text = keys is None or "transform" in keys
    if separator == ":" and is_text and pieces.str.contains(",").any():
        return {"type": "sparse_k", "sep": ",", "transform": "category"}  # graph-learn's lists, such as red,blue
    return {"transform": {"hash": HASH_SLOTS}} if keys is None else keys


def _with_note(keys: Keys) -> Keys | Noted:
    if "fill" in keys:
        return guessed(keys, "0 for the empty cells, or else `fill: mean`")
    if "type" in keys and "dim" in keys:
        return guessed(keys, "dim is the largest key seen, plus one; raise it if there are more")
    if "transform" in keys:
        return guessed(keys, "the words are categories; if they are free text, remove this")
    return keys
