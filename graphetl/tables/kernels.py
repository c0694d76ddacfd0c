"""Two loops over bytes: where a block of CSV text can be cut, and the numbers in plain cells.

Throughout, `i` is a position in `text`, and `stop` is the position after the last byte that may be read.
"""

from __future__ import annotations

import numpy as np

from graphetl.arrays.jit import helper, kernel
from graphetl.arrays.types import F64, I64, U8, OutF64, OutI64

_LF, _CR, _SPACE, _COMMA, _MINUS, _PLUS, _POINT, _ZERO, _COLON, _E, _OPEN, _CLOSE = b"\n\r ,-+.0:e[]"
_LOWER_CASE_BIT = 0x20

INT64, FLOAT32, FLOAT64 = range(3)
POWERS = np.array([float(f"1e{power}") for power in range(45)])
NOT_PLAIN = -1

_KEY_DIGITS = 18  # these always fit int64
_NUMBER_DIGITS = 19  # these fit, or wrap around to a negative number
_EXPONENT_DIGITS = 3
_BAD_EXPONENT = 999  # beyond POWERS
_DROPPED_BITS = (1 << 29) - 1  # those of a float64 that a float32 lacks
_HALFWAY = 1 << 28


@kernel
def last_row_end(text: U8, separator: int, quote: int, comment: U8) -> tuple[int, int]:
    """The end of the last whole row, and the position of a stray quote or else -1. `text` starts with a row.

    A quote is stray if it opens a cell and closes before the cell's end. The search stops there.
    """
    stop = len(text)
    row_end = 0
    is_cell_start = True  # the cell has had nothing but spaces so far
    i = 0
    while i < stop:
        if i == row_end and len(comment) and _starts_with(text, i, stop, comment):
            i = _line_end(text, i, stop)
            continue
        byte = text[i]
        i += 1
        if byte == quote and is_cell_start:
            opening_quote = i - 1
            i = _closing_quote(text, i, stop, quote) + 1
            if separator != _SPACE:
                i = _skip_spaces(text, i, stop)
            if i < stop and text[i] != separator and text[i] != _LF and text[i] != _CR:
                return row_end, opening_quote
        elif byte == _LF or (byte == _CR and i < stop and text[i] != _LF):
            row_end = i
            is_cell_start = True
        elif byte == separator or byte != _SPACE:
            is_cell_start = byte == separator
    return row_end, -1


@helper
def _starts_with(text: U8, i: int, stop: int, prefix: U8) -> bool:
    same = 0
    while same < len(prefix) and i + same < stop and text[i + same] == prefix[same]:
        same += 1
    return same == len(prefix)


@helper
def _line_end(text: U8, i: int, stop: int) -> int:
    while i < stop and text[i] != _LF and text[i] != _CR:
        i += 1
    return i


@helper
def _closing_quote(text: U8, i: int, stop: int, quote: int) -> int:
    """The position of the next quote that is not doubled, or `stop`."""
    while i < stop:
        if text[i] != quote:
            i += 1
        elif i + 1 < stop and text[i + 1] == quote:
            i += 2
        else:
            break
    return i


@helper
def _skip_spaces(text: U8, i: int, stop: int) -> int:
    while i < stop and text[i] == _SPACE:
        i += 1
    return i


@kernel
def plain_numbers(
    offsets: I64,
    text: U8,
    dtype: int,
    paired: bool,
    powers: F64,
    counts: OutI64,
    keys: OutI64,
    floats: OutF64,
    integers: OutI64,
) -> int:
    """Parse cells such as `0.5 -1e-3`, `[1, 2]` or, if `paired`, `3:0.5 7:1`, and return how many numbers they hold.

    `counts` [cells] gets each cell's share of them. They go to `integers` if `dtype` is INT64, and else to `floats`.
    Those two must be views of the same memory, so that a float's bits can be read.
    Returns NOT_PLAIN if a cell holds anything else, or a number that might be rounded wrongly.
    """
    total = 0
    for cell in range(len(counts)):
        i = offsets[cell]
        stop = offsets[cell + 1]
        if stop - i > 2 and text[i] == _OPEN and text[stop - 1] == _CLOSE:
            i += 1
            stop -= 1
        total_before = total
        while i < stop:
            if paired:
                keys[total], end = _read_digits(text, i, stop, 0)
                if not (0 < end - i <= _KEY_DIGITS and end + 1 < stop and text[end] == _COLON):
                    return NOT_PLAIN
                i = end + 1

            # The number is sign * digits * 10^exponent.
            sign, i = _read_sign(text, i)
            digits, digit_count, exponent, i = _read_decimal(text, i, stop)
            if i + 2 < stop and text[i] | _LOWER_CASE_BIT == _E:
                written_exponent, i = _read_exponent(text, i + 1, stop)
                exponent += written_exponent
            if not (0 < digit_count <= _NUMBER_DIGITS and digits >= 0 and abs(exponent) < len(powers)):
                return NOT_PLAIN

            if dtype == INT64:
                if exponent == -1 and digits % 10 == 0:  # as in 1.0
                    digits //= 10
                elif exponent:
                    return NOT_PLAIN
                integers[total] = sign * digits
            else:
                size = digits / powers[-exponent] if exponent <= 0 else digits * powers[exponent]
                floats[total] = size * sign
                if dtype == FLOAT64:
                    if _is_doubtful_float64(digits, exponent):
                        return NOT_PLAIN
                elif _is_doubtful_float32(size, integers[total]):
                    return NOT_PLAIN
            total += 1

            if i < stop:  # a comma or spaces must follow, and then another number
                number_end = i
                i = _skip_spaces(text, i + (text[i] == _COMMA), stop)
                if (i == number_end) | (i == stop):
                    return NOT_PLAIN
        counts[cell] = total - total_before
    return total


@helper
def _read_digits(text: U8, i: int, stop: int, value: int) -> tuple[int, int]:
    """`value` with the digits from `i` on appended to it, and their end."""
    while i < stop:
        digit = np.uint8(text[np.uint64(i)] - _ZERO)  # an unsigned index spares Numba's test for a negative one
        if digit > 9:
            break
        value = value * 10 + np.int64(digit)  # type: ignore[assignment]
        i += 1
    return value, i


@helper
def _read_sign(text: U8, i: int) -> tuple[int, int]:
    """1 or -1, and the position after any minus. Signs come in no order, so a branch would be mispredicted."""
    is_negative = text[i] == _MINUS
    return 1 - 2 * is_negative, i + is_negative


@helper
def _read_decimal(text: U8, i: int, stop: int) -> tuple[int, int, int, int]:
    """For 12.50: its digits (1250), how many they are (4), their exponent (-2), and its end."""
    whole, end = _read_digits(text, i, stop, 0)
    whole_count = end - i
    if not (end < stop and text[end] == _POINT):
        return whole, whole_count, 0, end
    fraction_start = end + 1
    digits, end = _read_digits(text, fraction_start, stop, whole)
    decimals = end - fraction_start
    has_leading_zero = whole == 0 and whole_count == 1 and decimals > 0  # the 0 of 0.5 takes no room in `digits`
    return digits, whole_count + decimals - has_leading_zero, -decimals, end


@helper
def _read_exponent(text: U8, i: int, stop: int) -> tuple[int, int]:
    """The number after an `e`, and its end."""
    has_plus = text[i] == _PLUS
    sign, start = _read_sign(text, i)
    start += has_plus
    exponent, end = _read_digits(text, start, stop, 0)
    if not 0 < end - start <= _EXPONENT_DIGITS:
        return _BAD_EXPONENT, end
    return sign * exponent, end


@helper
def _is_doubtful_float64(digits: int, exponent: int) -> bool:
    """One product or quotient is rounded correctly if both operands are exact: up to 2^53, and up to 10^22."""
    return digits >> 53 != 0 or abs(exponent) > 22


@helper
def _is_doubtful_float32(size: float, bits: int) -> bool:
    """Whether a float64, which may be a few bits off, could give the wrong float32 or one that needs a check."""
    may_be_changed_integer = size >= 2.0**24
    may_be_subnormal = 0 < size < 1e-37
    is_near_halfway = abs((bits & _DROPPED_BITS) - _HALFWAY) <= 4
    return may_be_changed_integer or may_be_subnormal or is_near_halfway
