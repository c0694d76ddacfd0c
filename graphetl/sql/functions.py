"""SQL's functions of numbers and of text."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl.sql import numbers
from graphetl.sql.casts import as_text
from graphetl.sql.conversions import convert
from graphetl.sql.values import Arrow, Type, Value, cannot, derive, rowwise
from graphetl.text import counted

_IN_FLOATS: dict[str, np.ufunc] = {
    "SQRT": np.sqrt,
    "CBRT": np.cbrt,
    "EXP": np.exp,
    "LN": np.log,
    "LOG2": np.log2,
    "LOG10": np.log10,
    "LOG1P": np.log1p,
    "POW": np.power,
    "POWER": np.power,
    "SIN": np.sin,
    "COS": np.cos,
    "TAN": np.tan,
    "ASIN": np.arcsin,
    "ACOS": np.arccos,
    "ATAN": np.arctan,
    "ATAN2": np.arctan2,
    "DEGREES": np.degrees,
    "RADIANS": np.radians,
}


def _in_floats(function: np.ufunc, first: Value, *others: Value) -> Value:
    if 1 + len(others) != function.nin:
        raise cannot(f"{function.__name__} takes {counted(function.nin, 'argument')}")
    operands = [convert(operand, Type.NUMBER) for operand in (first, *others)]
    floats = [numbers.as_float(operand.data) for operand in operands]
    return derive(Type.NUMBER, numbers.in_numpy(function, *floats), *operands)


def _absolute(value: Value) -> Value:
    number = value if value.type == Type.DURATION and not value.months else convert(value, Type.NUMBER)
    return derive(number.type, pc.abs_checked(number.data), number)


def _sign(value: Value) -> Value:
    number = convert(value, Type.NUMBER)
    signs = pc.sign(number.data)
    return derive(Type.NUMBER, pc.if_else(pc.is_nan(signs), 0, signs).cast(pa.int64()), number)


def _round(mode: str, value: Value, places: Value | None = None) -> Value:
    number = convert(value, Type.NUMBER)
    return derive(Type.NUMBER, numbers.rounded(number.data, _whole(places) if places else 0, mode), number)


def _bitwise(function: Callable[[Arrow, Arrow], Arrow], left: Value, right: Value) -> Value:
    operands = [convert(side, Type.NUMBER) for side in (left, right)]
    return derive(Type.NUMBER, rowwise(function, *(operand.data.cast(pa.int64()) for operand in operands)), *operands)


def _whole(argument: Value) -> int:
    value = argument.constant("a position or a count")
    if type(value) is not int or abs(value) >= 1 << 31:
        raise cannot(f"{value} is not a position or a count")
    return value


def _written(argument: Value) -> str:
    return convert(argument, Type.TEXT).constant("a pattern or a text to look for")


def _on_text(result: Type, function: Callable[..., Arrow], value: Value, *options: object) -> Value:
    text = convert(value, Type.TEXT)
    data = function(text.data, *options)
    return derive(result, data.cast(pa.int64()) if result == Type.NUMBER else data, text)


def _like(ignore_case: bool, value: Value, pattern: Value, escape: Value | None = None) -> Value:
    mark = re.escape(_written(escape)) if escape else "(?!)"
    pieces = re.findall(rf"{mark}(.)|(.)", _written(pattern), re.DOTALL)
    # To Arrow a backslash is the escape, and in SQL it is a character like any other.
    arrow_pattern = "".join(
        "\\" + (escaped or plain) if escaped or plain == "\\" else plain for escaped, plain in pieces
    )
    return _on_text(Type.BOOL, partial(pc.match_like, ignore_case=ignore_case), value, arrow_pattern)


def _has_text(function: Callable[..., Arrow], value: Value, part: Value) -> Value:
    return _on_text(Type.BOOL, function, value, _written(part))


def _trim(function: Callable[..., Arrow], value: Value, characters: Value | None = None) -> Value:
    return _on_text(Type.TEXT, function, value, _written(characters) if characters else " ")


def _substring(value: Value, start: Value, length: Value | None = None) -> Value:
    first = _whole(start) - 1
    if first < 0 or (length and _whole(length) < 0):
        raise cannot("SUBSTRING counts from 1, forwards", "for the end of a text, use RIGHT")
    return _on_text(Type.TEXT, pc.utf8_slice_codeunits, value, first, first + _whole(length) if length else None)


def _right(value: Value, count: Value) -> Value:
    return _on_text(Type.TEXT, pc.utf8_slice_codeunits, value, -_whole(count), None if _whole(count) else 0)


def _replace(value: Value, old: Value, new: Value) -> Value:
    if not _written(old):
        return convert(value, Type.TEXT)
    return _on_text(Type.TEXT, pc.replace_substring, value, _written(old), _written(new))


def _position(value: Value, part: Value) -> Value:
    def find(texts: Arrow, wanted: str) -> Arrow:
        before = pc.list_element(pc.split_pattern(texts, wanted, max_splits=1), 0)
        return pc.if_else(pc.match_substring(texts, wanted), pc.add(pc.utf8_length(before), 1), 0)

    return _on_text(Type.NUMBER, find, value, _written(part))


def _split_part(value: Value, separator: Value, place: Value) -> Value:
    def part(texts: Arrow, mark: str, number: int) -> Arrow:
        pieces = pc.list_slice(pc.split_pattern(texts, mark, max_splits=number), number - 1, number)
        return pc.binary_join(pieces, pa.scalar("", pa.large_string()))

    if _whole(place) < 1:
        raise cannot("SPLIT_PART counts from 1")
    return _on_text(Type.TEXT, part, value, _written(separator), _whole(place))


def _join(skips_nulls: bool, first: Value, *others: Value) -> Value:
    texts = [as_text(value) for value in (first, *others)]
    arrays = [text.data.fill_null("") if skips_nulls else text.data for text in texts]
    return derive(Type.TEXT, rowwise(pc.binary_join_element_wise, *arrays, pa.array([""], pa.large_string())), *texts)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: partial(_in_floats, function) for name, function in _IN_FLOATS.items()},
    "PI": lambda: Value(Type.NUMBER, numbers.number(np.pi), is_constant=True),
    "ABS": _absolute,
    "SIGN": _sign,
    "ROUND": partial(_round, "half_towards_infinity"),
    "TRUNC": partial(_round, "towards_zero"),
    "FLOOR": partial(_round, "down"),
    "CEIL": partial(_round, "up"),
    "CEILING": partial(_round, "up"),
    "&": partial(_bitwise, pc.bit_wise_and),
    "|": partial(_bitwise, pc.bit_wise_or),
    "||": partial(_join, False),
    "CONCAT": partial(_join, True),
    "LIKE": partial(_like, False),
    "ILIKE": partial(_like, True),
    "REGEXP_LIKE": partial(_has_text, pc.match_substring_regex),
    "CONTAINS": partial(_has_text, pc.match_substring),
    "STARTS_WITH": partial(_has_text, pc.starts_with),
    "ENDS_WITH": partial(_has_text, pc.ends_with),
    "LOWER": lambda value: _on_text(Type.TEXT, pc.utf8_lower, value),
    "UPPER": lambda value: _on_text(Type.TEXT, pc.utf8_upper, value),
    "REVERSE": lambda value: _on_text(Type.TEXT, pc.utf8_reverse, value),
    "LENGTH": lambda value: _on_text(Type.NUMBER, pc.utf8_length, value),
    "CHAR_LENGTH": lambda value: _on_text(Type.NUMBER, pc.utf8_length, value),
    "OCTET_LENGTH": lambda value: _on_text(Type.NUMBER, pc.binary_length, value),
    "TRIM": partial(_trim, pc.utf8_trim),
    "LTRIM": partial(_trim, pc.utf8_ltrim),
    "RTRIM": partial(_trim, pc.utf8_rtrim),
    "LEFT": lambda value, count: _on_text(Type.TEXT, pc.utf8_slice_codeunits, value, 0, _whole(count)),
    "RIGHT": _right,
    "SUBSTR": _substring,
    "SUBSTRING": _substring,
    "REPLACE": _replace,
    "STRPOS": _position,
    "SPLIT_PART": _split_part,
}
