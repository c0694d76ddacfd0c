"""Which split each row of the sample table is in."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from graphetl import limits
from graphetl.arrays.hashing import fraction, mix
from graphetl.arrays.memory import Scratch
from graphetl.arrays.types import I64, U64, Mask
from graphetl.errors import Rule
from graphetl.expressions.clock import BadTime, Clock
from graphetl.graph.ids import IdIndex
from graphetl.reading.conversion import Request
from graphetl.reading.reader import TableReader
from graphetl.reading.table_data import TableData
from graphetl.schema.base import is_folder_name
from graphetl.schema.csv import Csv
from graphetl.schema.model import Schema
from graphetl.schema.samples import Split
from graphetl.schema.tables import Table

NO_SPLIT = -1

_KEY = ("samples", "split")
_SEVERAL_MASKS = Rule("several splits", "set at most one mask in each row")
_LISTED_TWICE = Rule("several splits", "list each sample once")
_UNKNOWN_SAMPLE = Rule("unknown sample", "list sample ids, one to a line, with no header")
_EMPTY = Rule("empty split", "name a split, or leave such rows out with `where`")
_BAD_NAME = Rule("split name", "a split's name becomes a folder: use letters, digits, - and _")
_RESPELLED = Rule("split spelling", "spell each split one way")
_TOO_MANY = Rule("too many splits", "check that `split.column` names the right column")


class Splits(NamedTuple):
    """The splits' names, and for each row its split's place among them, or NO_SPLIT."""

    names: list[str]
    codes: I64

    def code_of(self, name: str) -> int | None:
        """The split that has this name in any case, if there is one."""
        folded = [own.casefold() for own in self.names]
        return folded.index(name.casefold()) if name.casefold() in folded else None


def check_split_cells(table: TableData, split: Split | None) -> None:
    """Flag the rows whose masks or split column do not name exactly one usable split."""
    if split and split.masks:
        set_masks = _masks(table, split.masks).sum(axis=0)
        first_column = next(iter(split.masks.values()))
        table.flag(_SEVERAL_MASKS, first_column, np.flatnonzero(set_masks > 1), set_masks, "masks are set")
    if split and split.column:
        _check_names(table, split.column)


def _check_names(table: TableData, column: str) -> None:
    splits = _by_column(table, column)

    def flag(rule: Rule, wrong_codes: Sequence[int] | I64, complaint: str) -> None:
        table.flag(rule, column, np.flatnonzero(np.isin(splits.codes, wrong_codes)), table.texts[column], complaint)

    named = list(enumerate(splits.names))
    flag(_EMPTY, [code for code, name in named if not name], "is empty")
    flag(_BAD_NAME, [code for code, name in named if name and not is_folder_name(name)], "cannot name a split")
    respelled = [code for code, name in named if splits.code_of(name) != code]
    flag(_RESPELLED, respelled, "differs from another split only in case")
    flag(_TOO_MANY, splits.codes[splits.codes >= limits.SPLITS], f"is past the limit of {limits.SPLITS:,} splits")


def stated_splits(reader: TableReader, table: TableData) -> Splits:
    """Each row's split, where the tables state it. Otherwise all rows are in one, called `all`."""
    split = reader.schema.samples.split
    if split and split.column:
        return _by_column(table, split.column)
    if split and split.masks:
        masks = _masks(table, split.masks)
        return Splits(list(split.masks), np.where(masks.any(axis=0), masks.argmax(axis=0), NO_SPLIT))
    if split and split.files:
        return _by_files(reader, table, split.files)
    return Splits(["all"], np.zeros(table.count, np.int64))


def _masks(table: TableData, columns: dict[str, str]) -> Mask:
    """[splits, rows]"""
    return np.stack([np.asarray(table.attributes[column].values) for column in columns.values()])


def _by_column(table: TableData, column: str) -> Splits:
    index = IdIndex(Scratch())
    codes = index.add(table.texts[column]).astype(np.int64)
    return Splits([index.ids.item(code) for code in range(min(index.count, limits.SPLITS))], codes)


def _by_files(reader: TableReader, table: TableData, files: dict[str, str]) -> Splits:
    index = IdIndex(reader.resources.scratch)
    sample_of_row = index.add(table.id_texts)
    codes = np.full(index.count, NO_SPLIT)
    for code, (name, path) in enumerate(files.items()):
        listing = reader.read(Request((*_KEY, "files", name), Table(path=[path], id="id", csv=Csv(names=["id"]))))
        samples = index.find(listing.id_texts)
        listing.flag(_UNKNOWN_SAMPLE, "id", np.flatnonzero(samples < 0), listing.id_texts, "is not a sample")
        known = np.flatnonzero(samples >= 0)
        listed_before = known[codes[samples[known]] != NO_SPLIT]
        listing.flag(_LISTED_TWICE, "id", listed_before, listing.id_texts, "is in an earlier split")
        codes[samples[known]] = code
    return Splits(list(files), codes[sample_of_row])


def by_fractions(fractions: dict[str, float], hashes: U64) -> Splits:
    """Splits of about these shares, which depend on nothing but each sample's hash."""
    bounds = np.cumsum(list(fractions.values()))[:-1]
    return Splits(list(fractions), np.searchsorted(bounds, fraction(mix(hashes)), "right"))


def chronological(fractions: dict[str, float], times: I64) -> Splits:
    """Splits of about these shares, one after another in time. Samples of one time go where their middle falls."""
    ordered = np.sort(times)
    middles = (np.searchsorted(ordered, times, "left") + np.searchsorted(ordered, times, "right")) / 2
    bounds = np.cumsum(list(fractions.values()))[:-1] * len(times)
    return Splits(list(fractions), np.searchsorted(bounds, middles, "left"))


def bounds_of(schema: Schema, before: dict[str, int | float | str], clock: Clock) -> I64:
    """The times of `before`, in ticks."""
    bounds = []
    for name, written in before.items():
        try:
            bounds.append(clock.moment(written))
        except BadTime as error:
            raise schema.error((*_KEY, "before", name), str(error), error.fix) from None
    # Two steps between the same ticks still rise.
    exact_bounds = [Decimal(str(bound)) for bound in (before.values() if clock.is_step else bounds)]
    if any(early >= late for early, late in pairwise(exact_bounds)):
        raise schema.error((*_KEY, "before"), "the times must rise")
    return np.array(bounds, np.int64)


def by_time(before: dict[str, int | float | str], bounds: I64, times: I64) -> Splits:
    """Each sample is in the first split whose bound it is before, or else in `test`."""
    names = list(dict.fromkeys([*before, "test"]))
    codes = np.array([names.index(name) for name in (*before, "test")])
    return Splits(names, codes[np.searchsorted(bounds, times, "right")])
