"""A block's cells to feature values, before any transform."""

import re

import numpy as np
import polars as pl
import pyarrow as pa

from graphetl.arrays.segments import offsets_of
from graphetl.arrays.types import I64, Array, Mask
from graphetl.arrays.values import Sparse, Texts, Values, take
from graphetl.errors import Rule, bad_file
from graphetl.expressions.numbers import DECIMAL_COMMA, Flag
from graphetl.schema.features import Feature
from graphetl.tables.block import Block
from graphetl.tables.feature_cells import FeatureCells, has_value, text_of
from graphetl.tables.numbers import NO_MARKS, parse_numbers, parse_plain
from graphetl.tables.series import as_text, to_series
from graphetl.tables.tokens import BRACKETS, Tokens, flatten, split_numbers, split_words
from graphetl.text import counted

WRONG_WIDTH = "wrong width"
_EMPTY = Rule("empty cell", "give it a value, or set `fill`")
_NO_LOG1P = Rule("log1p", "use another transform")
_NOT_A_PAIR = Rule("not a pair", f"write key:value; keys alone are `type: sparse_k`; {DECIMAL_COMMA}")
_KEY_OUTSIDE = Rule("key outside dim", "keys count from 0; correct the key, or raise `dim`")


def columns_of(name: str, feature: Feature) -> list[str]:
    """The columns, or patterns for columns, that hold the feature of this name."""
    return feature.columns or [feature.column or name]


def may_be_empty(feature: Feature) -> bool:
    """Whether a row without a value gets a fill, no keys, or the slot for missing text."""
    reads_text = feature.transform is not None and feature.transform.reads_text
    return feature.fill is not None or feature.type != "dense" or reads_text


def blank_values(feature: Feature, like: Values, count: int) -> Values:
    """The values of `count` rows of empty cells, with the type and width of `like`."""
    if isinstance(like, Sparse):
        no_rows = take(like, np.zeros(0, np.int64))
        return Sparse(np.zeros(count + 1, np.int64), no_rows.keys, no_rows.values, like.dim)
    if isinstance(like, Texts):
        return Texts.from_arrow(pa.repeat(_fill_text(feature), count * like.width), like.width)
    return np.full((count, like.shape[1]), feature.empty_value, like.dtype)


def _fill_text(feature: Feature) -> str:
    return "" if feature.fill is None else str(feature.fill)


class FeatureParser:
    """Parses one feature of one block. A feature has one column with all its values, or one column for each."""

    def __init__(self, block: Block, name: str, feature: Feature) -> None:
        self._block = block
        self._name = name
        self._feature = feature
        self._columns = block.source.expand(columns_of(name, feature))
        self._marks = block.source.marks(self._columns[0])
        self._dtype = feature.read_dtype
        self._is_paired = feature.type == "sparse_kv"
        self._takes_log1p = feature.transform is not None and feature.transform.kind == "log1p"
        self._cell_width = 1 if feature.columns else feature.dim or 1  # values in each cell of a dense feature
        self._sparse_dim = feature.dim or 0
        if feature.columns and feature.dim not in (None, len(self._columns)):
            message = f"{name} has dim {feature.dim}, but its `columns` are {len(self._columns)} here"
            raise bad_file(WRONG_WIDTH, block.source.name, None, message, "remove `dim`, or correct `columns`")

    def parse(self) -> Values:
        """The feature's values: [rows, dim] numbers or texts, or a sparse matrix. Wrong cells go to the report."""
        array = self._all_cells()
        values = self._parse_plain(array)
        if values is not None:
            return values
        cells = self._cells_with_values(array)
        if self._feature.type == "dense":
            return self._parse_dense(cells)
        return self._parse_sparse(cells)

    def _all_cells(self) -> pa.Array | pa.ChunkedArray:
        """The feature's cells, one column's after another's."""
        arrays = self._block.table.select(self._columns).columns
        if len({array.type for array in arrays}) > 1:
            return pl.concat([as_text(to_series(array)) for array in arrays]).to_arrow()
        cells = pa.chunked_array([chunk for array in arrays for chunk in array.chunks], arrays[0].type)
        if self._feature.part is None:
            return cells
        pieces = as_text(to_series(cells)).str.split(self._feature.part_sep)
        own_pieces = pieces.list.get(self._feature.part, null_on_oob=True)
        return own_pieces.str.strip_chars(" ").fill_null("").to_arrow()

    def _parse_plain(self, array: pa.Array | pa.ChunkedArray) -> Values | None:
        """The shortcut for numbers in text, or None if anything in the block is unusual or wrong."""
        if array.type != pa.large_string() or self._dtype == "string" or any(self._marks):
            return None
        cells = Texts.from_arrow(array)
        if not _splits_plainly(cells, self._feature.sep):
            return None
        numbers = parse_plain(cells, self._dtype, self._is_paired)
        if numbers is None or (self._takes_log1p and _has_no_log1p(numbers.values).any()):
            return None

        if self._feature.type == "dense":
            is_present = numbers.counts == self._cell_width
            can_fill = self._feature.fill is not None
            if is_present.all() or (can_fill and not numbers.counts[~is_present].any()):
                return self._number_rows(numbers.values, is_present)
            return None
        keys = numbers.keys if self._is_paired else numbers.values
        values = numbers.values if self._is_paired else None
        if not _are_within(keys, self._sparse_dim):
            return None
        return Sparse(offsets_of(numbers.counts), keys, values, self._sparse_dim)

    def _cells_with_values(self, array: pa.Array | pa.ChunkedArray) -> FeatureCells:
        values = to_series(array)
        if isinstance(values.dtype, pl.Array):
            values = values.arr.to_list()
        cells = FeatureCells(self._block, self._name, self._columns, values, np.ones(len(values), bool))
        is_filled = has_value(values)
        if not is_filled.all() and not may_be_empty(self._feature):
            cells.flag(_EMPTY, ~is_filled, "is empty")
        return cells.filter(is_filled)

    def _split(self, cells: pl.Series) -> Tokens:
        if isinstance(cells.dtype, pl.List):
            return Tokens(*flatten(cells))
        texts = cells if cells.dtype == pl.String else as_text(cells)
        separator = self._feature.sep
        if self._dtype == "string":
            return Tokens(*split_words(texts, separator))
        if separator:
            return Tokens(*split_words(texts.str.strip_chars(BRACKETS), separator))
        return split_numbers(texts, self._dtype, self._marks, self._is_paired)

    def _numbers(self, tokens: pl.Series, flag: Flag, cast: pl.Series | None = None) -> Array:
        values = parse_numbers(tokens, self._dtype, self._marks, flag, cast)
        if self._takes_log1p:
            flag(_NO_LOG1P, _has_no_log1p(values), "has no log1p, which needs values above -1")
        return values

    def _parse_dense(self, cells: FeatureCells) -> Values:
        if self._cell_width > 1 or isinstance(cells.values.dtype, pl.List):
            tokens = self._split(cells.values)
        else:
            tokens = Tokens(cells.values, np.ones(len(cells.values), np.int64))
        fits = tokens.counts == self._cell_width

        if self._dtype == "string":
            texts = as_text(tokens.values)
            if not fits.all():
                self._flag_widths(cells, tokens.counts)
                texts = texts.filter(fits.repeat(tokens.counts))
            return self._text_rows(texts, cells.filter(fits).is_present)

        numbers = self._numbers(tokens.values, cells.flag_for(tokens), tokens.cast)
        if not fits.all():
            self._flag_widths(cells, tokens.counts)
            numbers = numbers[fits.repeat(tokens.counts)]
        return self._number_rows(numbers, cells.filter(fits).is_present)

    def _flag_widths(self, cells: FeatureCells, counts: I64) -> None:
        """Report the cells that have too few or too many values. There is at least one."""
        width = self._cell_width
        wrong_cells = np.flatnonzero(counts != width)
        first = int(wrong_cells[0])
        fix = f"give every row {width} values, or change `dim`"
        if not self._marks.has_comma and counts[first] > width and re.search(r"\d,\d+[ ;]", str(cells.values[first])):
            fix = DECIMAL_COMMA  # as in "0,5 1,5"

        column_numbers, records = cells.locate(wrong_cells)

        def describe(i: int) -> tuple[str, str, str]:
            cell = int(wrong_cells[i])
            complaint = f"has {counted(counts[cell], 'value')}, not {width}"
            return self._columns[column_numbers[i]], text_of(cells.values, cell), complaint

        self._block.source.flag(Rule(WRONG_WIDTH, fix), self._name, records, describe)

    def _number_rows(self, numbers: Array, is_present: Mask) -> Array:
        """[rows, dim], from the numbers of the cells that are present. The other cells get the fill."""
        if not is_present.all():
            filled = np.full((len(is_present), self._cell_width), self._feature.empty_value, numbers.dtype)
            filled[is_present] = numbers.reshape(-1, self._cell_width)
            numbers = filled
        if len(self._columns) == 1:
            return numbers.reshape(len(self._block), self._cell_width)
        by_column = numbers.reshape(len(self._columns), len(self._block))
        return np.ascontiguousarray(by_column.T)

    def _text_rows(self, texts: pl.Series, is_present: Mask) -> Texts:
        """The same for texts."""
        if not is_present.all():
            is_given = is_present.repeat(self._cell_width)
            with_fill = pl.concat([texts, pl.Series("", [_fill_text(self._feature)])])
            fill_index = len(texts)
            texts = with_fill.gather(np.where(is_given, is_given.cumsum() - 1, fill_index))
        if len(self._columns) > 1:
            by_column = np.arange(len(texts)).reshape(len(self._columns), len(self._block))
            texts = texts.gather(by_column.T.ravel())
        return Texts.from_arrow(texts.to_arrow(), self._cell_width * len(self._columns))

    def _parse_sparse(self, cells: FeatureCells) -> Sparse:
        dim = self._sparse_dim
        if cells.values.dtype == pl.String:  # "[]" is an empty cell too
            cells = cells.filter(has_value(cells.values.str.strip_chars(BRACKETS)))
        tokens = self._split(cells.values)
        row_lengths = np.zeros(len(cells.is_present), np.int64)
        row_lengths[cells.is_present] = tokens.counts
        indptr = offsets_of(row_lengths)
        if self._dtype == "string":
            return Sparse(indptr, Texts.from_arrow(as_text(tokens.values).to_arrow()), None, dim)

        flag = cells.flag_for(tokens)
        key_tokens = tokens.values
        values = None
        if self._is_paired:
            key_tokens, value_tokens = _split_pairs(tokens.values, flag)
            values = self._numbers(value_tokens, flag)
        keys = parse_numbers(key_tokens, "int64", NO_MARKS, flag, tokens.cast)
        if not _are_within(keys, dim):
            flag(_KEY_OUTSIDE, (keys < 0) | (keys >= dim), f"has a key outside 0 to {dim - 1}")
        return Sparse(indptr, keys, values, dim)


def _splits_plainly(cells: Texts, separator: str | None) -> bool:
    """Whether splitting at both spaces and commas, as `parse_plain` does, is the same as splitting at `separator`."""
    if separator == " ":
        return not (cells.data == ord(",")).any()
    if separator == ",":
        return not (cells.data == ord(" ")).any()
    return separator is None


def _split_pairs(tokens: pl.Series, flag: Flag) -> tuple[pl.Series, pl.Series]:
    """The keys and the values of key:value tokens. Any other token is flagged, and becomes 0:0."""
    keys, values = as_text(tokens).str.splitn(":", 2).struct.unnest()
    if not values.null_count():
        return keys, values
    flag(_NOT_A_PAIR, values.is_null().to_numpy(), "is not a key:value pair")
    return keys.set(values.is_null(), "0"), values.fill_null("0")


def _has_no_log1p(values: Array) -> Mask:
    return values <= -1


def _are_within(keys: I64, dim: int) -> bool:
    return bool(keys.min(initial=0) >= 0 and keys.max(initial=0) < dim)
