"""Text to numbers, with no silent change: what a number is, and what is wrong with a token that holds none.

Tokens are Arrow arrays of large_string without nulls.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl.arrays.types import I32, I64, U8, Array, Mask
from graphetl.arrays.values import Texts
from graphetl.errors import Rule
from graphetl.expressions.text_kernels import IS_FLOAT, IS_NUMBER, parse_decimals

Flag = Callable[[Rule, Mask, str], None]  # reports a rule, the tokens that break it, and the complaint about them
Normalizer = Callable[[pa.Array], pa.Array]  # rewrites a table's decimal commas and thousands separators

DECIMAL_COMMA = (
    'if the comma is a decimal mark, set `csv: {decimal_comma: true}`; if it groups thousands, `csv: {thousands: ","}`'
)
FLOAT32_INTEGERS = 1 << 24  # up to here, the type holds every integer
FLOAT64_INTEGERS = 1 << 53

_NOT_AN_INTEGER = Rule("not an integer", "correct the value, or use `dtype: float64`")
_NOT_FINITE = Rule("not finite", "replace it, or list it in `csv: {null_values: [...]}` and set `fill`")
_FLOAT32_OVERFLOW = Rule("float32 overflow", "use `dtype: float64`")
_FLOAT32_PRECISION = Rule("float32 precision", "use `dtype: int64` or `float64`, or a transform")

_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_NON_FINITE_WORDS = r"(?i)^[-+]?(inf|infinity|nan)$"


class Decimals(NamedTuple):
    """Exact numbers: `wholes` plus `parts` billionths. Each array is [tokens]."""

    flags: U8  # see `text_kernels`
    wholes: I64
    parts: I32


def read_decimals(tokens: Texts, allow_padding: bool = False) -> Decimals:
    """Parse decimal and scientific notation. With `allow_padding`, whitespace may surround a number."""
    count = len(tokens)
    decimals = Decimals(np.empty(count, np.uint8), np.empty(count, np.int64), np.empty(count, np.int32))
    parse_decimals(tokens.offsets, tokens.data, allow_padding, *decimals)
    return decimals


def try_numbers(cells: pa.Array, dtype: str | None = None) -> tuple[Array, Mask]:
    """The numbers in some text, and which cells hold none. By default they are int64, unless one has a fraction."""
    tokens = cells.cast(pa.large_string()).fill_null("0")
    decimals = read_decimals(Texts.from_arrow(tokens))
    is_wrong = np.zeros(len(tokens), bool)

    def mark_wrong(rule: Rule, wrong: Mask, complaint: str) -> None:
        is_wrong[wrong] = True

    def parse_as(dtype: str) -> Array:
        numbers, is_valid = _cast_tokens(tokens, dtype, decimals)
        if not is_valid.all():
            numbers = parse_unusual(tokens, dtype, mark_wrong)
        check_float_range(numbers, tokens.take, mark_wrong)
        return numbers

    if dtype or (decimals.flags == IS_NUMBER).all():
        return parse_as(dtype or "int64"), is_wrong

    floats = parse_as("float64")
    is_integer = decimals.flags & IS_FLOAT == 0
    unusual = np.flatnonzero(decimals.flags == 0)
    is_integer[unusual] = ~match_pattern(tokens.take(unusual), r"[.,]|\d[eE]")
    if (is_integer | is_wrong).all():
        return parse_as("int64"), is_wrong
    is_rounded = is_integer & (np.abs(floats) >= FLOAT64_INTEGERS)
    return floats, is_wrong | is_rounded


def match_pattern(tokens: pa.Array, pattern: str) -> Mask:
    """Return which tokens contain a match of the regular expression `pattern`."""
    return pc.match_substring_regex(tokens, pattern).to_numpy(zero_copy_only=False)


def _cast_tokens(tokens: pa.Array, dtype: str, decimals: Decimals | None = None) -> tuple[Array, Mask]:
    """Return the plain tokens as `dtype` with 0 for the others, and which are plain. Arrow's cast would raise."""
    flags, wholes, _ = decimals or read_decimals(Texts.from_arrow(tokens))
    if dtype == "int64":
        is_valid = flags == IS_NUMBER
        return np.where(is_valid, wholes, 0), is_valid
    is_valid = flags != 0
    if not is_valid.all():
        is_valid[~is_valid] = match_pattern(tokens.filter(~is_valid), _NON_FINITE_WORDS)
        tokens = pc.if_else(is_valid, tokens, "0")
    return tokens.cast(dtype).to_numpy(), is_valid


def parse_unusual(tokens: pa.Array, dtype: str, flag: Flag) -> Array:
    """Parse text that a plain cast does not take, such as `[1]`, `TRUE` or `1e3` as an integer. Wrong tokens give 0."""
    if dtype == "int64" and (integers := _read_small_integers(tokens)) is not None:
        return integers
    encoded = tokens.dictionary_encode()  # such columns mostly repeat a few words
    indices = encoded.indices.to_numpy()
    tidy = _tidy_tokens(encoded.dictionary)
    floats, is_readable = _cast_tokens(tidy, "float64")
    if not is_readable.all():
        fix = _fix_for(tidy[is_readable.argmin()].as_py())
        flag(Rule("not a number", fix), ~is_readable[indices], "is not a number")

    values, is_valid = _cast_tokens(tidy, dtype)
    if (is_readable & ~is_valid).any():
        values, is_valid = _whole_numbers(tidy, floats)
        flag(_NOT_AN_INTEGER, (is_readable & ~is_valid)[indices], "is not a whole number that int64 can hold")
    return values[indices]


def _read_small_integers(tokens: pa.Array) -> I64 | None:
    """Return the values if all tokens are integers below 2^53, such as ` 12` or pandas' `12.0`. It is a shortcut."""
    flags, wholes, parts = read_decimals(Texts.from_arrow(tokens), allow_padding=True)
    is_small = (wholes > -FLOAT64_INTEGERS) & (wholes < FLOAT64_INTEGERS)
    return wholes if (_is_exact_integer(flags, parts) & is_small).all() else None


def _is_exact_integer(flags: U8, parts: I32) -> Mask:
    return (flags | IS_FLOAT == IS_NUMBER | IS_FLOAT) & (parts == 0)


def _tidy_tokens(tokens: pa.Array) -> pa.Array:
    tidy = pc.utf8_lower(pc.utf8_trim(pc.utf8_trim_whitespace(tokens), "[] "))
    word_indices = pc.index_in(tidy, pa.array(list(_WORDS), tidy.type))
    tidy = pc.coalesce(pa.array(list(_WORDS.values()), tidy.type).take(word_indices), tidy)
    return pc.replace_substring(tidy, "\N{MINUS SIGN}", "-")


def _whole_numbers(tokens: pa.Array, floats: Array) -> tuple[I64, Mask]:
    """The int64 of tokens such as 12, 12.00 and 1.2e1, and which tokens are such. `floats` are their values."""
    flags, wholes, parts = read_decimals(Texts.from_arrow(tokens))
    has_exponent = pc.match_substring(tokens, "e").to_numpy(zero_copy_only=False)
    is_decimal = ~has_exponent & _is_exact_integer(flags, parts)
    is_scientific = has_exponent & (flags != 0) & (np.abs(floats) < FLOAT64_INTEGERS) & (floats == floats.round())
    values = np.where(is_decimal, wholes, np.where(is_scientific, floats, 0).astype(np.int64))
    return values, is_decimal | is_scientific


def _fix_for(token: str) -> str:
    if re.fullmatch(r"[-+]?[\d.]*\d,[\d,.]+(e[-+]?\d+)?", token):  # 1,5
        return f"{DECIMAL_COMMA}; for several values in a cell, set `dim`"
    if re.fullmatch(r"[-+]?[\d.]*\?[\d?.]+", token):  # 1.5, after `Marks.plain` has replaced its point
        return 'with `decimal_comma: true`, a point can only group thousands, and needs `csv: {thousands: "."}`'
    if re.match(r"[-+\d.e]+[\s,;]+[-+\d.]", token):  # 1 5
        return 'for several values in a cell, set `dim`; if spaces group thousands, set `csv: {thousands: " "}`'
    return "correct the value; list marks for no value in `csv.null_values`; for words, use `transform: category`"


def check_float_range(numbers: Array, get_tokens: Callable[[I64], pa.Array], flag: Flag) -> None:
    """Flag the floats that are not finite, and those that float32 has changed. `get_tokens` gives some rows' text."""
    if numbers.dtype == np.int64 or not len(numbers):
        return
    bound = FLOAT32_INTEGERS if numbers.dtype == np.float32 else np.inf
    if -bound < numbers.min() and numbers.max() < bound:  # NaN fails this too
        return
    large = np.flatnonzero(~(np.abs(numbers) < bound))  # NaN among them
    texts = pc.utf8_trim_whitespace(get_tokens(large))
    as_float64 = _cast_tokens(texts, "float64")[0]

    def flag_large(rule: Rule, is_wrong: Mask, complaint: str) -> None:
        among_all = np.zeros(len(numbers), bool)
        among_all[large[is_wrong]] = True
        flag(rule, among_all, complaint)

    is_finite = np.isfinite(as_float64)
    flag_large(_NOT_FINITE, ~is_finite, "is not a finite number")
    if numbers.dtype == np.float32:
        as_float32 = numbers[large]
        overflows = np.isinf(as_float32) & is_finite
        flag_large(_FLOAT32_OVERFLOW, overflows, "is too large for float32")
        is_changed = (as_float32 != as_float64) & ~overflows & (as_float64 == as_float64.round())
        is_changed[is_changed] = match_pattern(texts.filter(is_changed), r"^[-+]?\d+(\.0*)?$")
        flag_large(_FLOAT32_PRECISION, is_changed, "is an integer that float32 cannot hold")
