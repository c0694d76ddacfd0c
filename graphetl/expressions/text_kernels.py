"""Kernels that scan UTF-8 text: whitespace, digits and exact decimal numbers.

Throughout, `i` is an index into `text`, and `stop` is the index after the last byte that may be read.
"""

from __future__ import annotations

import numpy as np

from graphetl.arrays.jit import helper, kernel
from graphetl.arrays.types import I64, U8, OutI32, OutI64, OutU8

# The flags that `parse_decimals` gives a cell. A cell that is not a number has none.
IS_NUMBER = 1
IS_FLOAT = 2  # it has a decimal point or an exponent
OVERFLOWS = 4  # its integer part does not fit int64
IS_ROUNDED = 8  # it has more than nine significant decimals

LOWER_CASE_BIT = 0x20
MAX_SAFE_DIGITS = 18  # these always fit int64

_TAB, _CR, _SPACE, _MINUS, _PLUS, _POINT, _ZERO, _NINE, _E = b"\t\r -+.09e"
_BILLION = 10**9
_POWERS = 10 ** np.arange(9)
_INT64_MIN = -(2**63)
_INT64_MIN_TENTH = -(2**63 // 10)
_MAX_EXPONENT = 10**9  # beyond the length of any cell


@helper
def peek_byte(text: U8, i: int, stop: int) -> int:
    """Return the byte at `i`, or -1 at the end."""
    return np.int64(text[np.uint64(i)]) if i < stop else -1  # an unsigned index skips Numba's wraparound check


@helper
def is_digit(byte: int) -> bool:
    """Return whether `byte` is an ASCII digit."""
    return _ZERO <= byte <= _NINE


@helper
def decode_character(text: U8, i: int, stop: int) -> tuple[int, int]:
    """Return the code point at `i` and its end. A byte that starts no two- or three-byte sequence stands for itself."""
    first = peek_byte(text, i, stop)
    if first < 0xC0 or first >= 0xF0:
        return first, i + 1
    second = peek_byte(text, i + 1, stop) & 0x3F
    if first < 0xE0:
        return (first & 0x1F) << 6 | second, i + 2
    third = peek_byte(text, i + 2, stop) & 0x3F
    return (first & 0x0F) << 12 | second << 6 | third, i + 3


@helper
def skip_whitespace(text: U8, i: int, stop: int) -> int:
    """Return the index of the next character that is not Unicode whitespace."""
    while i < stop:
        code, end = decode_character(text, i, stop)
        if code < 0x80:
            is_whitespace = code == _SPACE or _TAB <= code <= _CR
        else:
            is_whitespace = 0x2000 <= code <= 0x200A or code in (
                0x85,
                0xA0,
                0x1680,
                0x2028,
                0x2029,
                0x202F,
                0x205F,
                0x3000,
            )
        if not is_whitespace:
            break
        i = end
    return min(i, stop)


@helper
def read_digits(text: U8, i: int, stop: int) -> tuple[int, int]:
    """Return the value of the digits from `i` on, and their end. It wraps around after MAX_SAFE_DIGITS digits."""
    value = 0
    while is_digit(peek_byte(text, i, stop)):
        value = value * 10 + (peek_byte(text, i, stop) - _ZERO)
        i += 1
    return value, i


@kernel
def parse_decimals(offsets: I64, text: U8, allow_padding: bool, flags: OutU8, wholes: OutI64, parts: OutI32) -> None:
    """Parse each cell as `wholes` plus `parts` billionths, with 0 <= parts < 10^9. Ties round to even.

    With `allow_padding`, whitespace may surround the number.
    """
    for cell in range(len(flags)):
        flags[cell], wholes[cell], parts[cell] = _parse_decimal(text, offsets[cell], offsets[cell + 1], allow_padding)


@helper
def _parse_decimal(text: U8, start: int, stop: int, allow_padding: bool) -> tuple[int, int, int]:
    if allow_padding:
        start = skip_whitespace(text, start, stop)
    sign, start = _read_sign(text, start, stop)
    integer, integer_end = read_digits(text, start, stop)
    integer_digits = integer_end - start
    has_point = peek_byte(text, integer_end, stop) == _POINT
    mantissa_end = read_digits(text, integer_end + 1, stop)[1] if has_point else integer_end
    exponent, end = _read_exponent(text, mantissa_end, stop)
    padded_end = skip_whitespace(text, end, stop) if allow_padding else end
    if padded_end < stop or mantissa_end - start == int(has_point):
        return 0, 0, 0

    flags = IS_NUMBER if end == integer_end else IS_NUMBER | IS_FLOAT
    if flags == IS_NUMBER and integer_digits <= MAX_SAFE_DIGITS:
        return flags, sign * integer, 0
    scale_flags, negated_whole, part = _scale_mantissa(text, start, mantissa_end, integer_digits + exponent)
    flags |= scale_flags
    if sign < 0 and part:
        negated_whole -= 1
        part = _BILLION - part
    elif sign > 0 and part == _BILLION:
        negated_whole -= 1
        part = 0
    if flags & OVERFLOWS or negated_whole > 0 or (sign > 0 and negated_whole == _INT64_MIN):
        return flags | OVERFLOWS, 0, 0
    return flags, -sign * negated_whole, part


@helper
def _read_sign(text: U8, i: int, stop: int) -> tuple[int, int]:
    byte = peek_byte(text, i, stop)
    if byte == _MINUS:
        return -1, i + 1
    return 1, i + int(byte == _PLUS)


@helper
def _read_exponent(text: U8, i: int, stop: int) -> tuple[int, int]:
    """Return the value and the end of an exponent such as `e-3`, or (0, i) if there is none."""
    if peek_byte(text, i, stop) | LOWER_CASE_BIT != _E:
        return 0, i
    sign, start = _read_sign(text, i + 1, stop)
    exponent, end = read_digits(text, start, stop)
    if end == start:
        return 0, i
    return sign * (_MAX_EXPONENT if end - start > MAX_SAFE_DIGITS else min(exponent, _MAX_EXPONENT)), end


@helper
def _scale_mantissa(text: U8, i: int, stop: int, integer_digits: int) -> tuple[int, int, int]:
    """Return flags, the negated integer part of `integer_digits` digits, and the rest as up to 10^9 billionths.

    The integer part is negated because int64 has one more negative value than positive ones.
    """
    negated_whole = 0
    part = 0
    rounding_digit = 0
    has_tail = False  # whether a nonzero digit follows the rounding digit
    decimal_index = -integer_digits
    while i < stop or (decimal_index < 0 and negated_whole != 0):
        byte = peek_byte(text, i, stop)
        i += 1
        if byte == _POINT:
            continue
        digit = max(byte - _ZERO, 0)  # the exponent appends zeros
        if decimal_index < 0:
            if negated_whole < _INT64_MIN_TENTH or (negated_whole == _INT64_MIN_TENTH and digit > 8):
                return OVERFLOWS, 0, 0
            negated_whole = negated_whole * 10 - digit
        elif decimal_index < 9:
            part += digit * _POWERS[8 - decimal_index]
        elif decimal_index == 9:
            rounding_digit = digit
        elif digit:
            has_tail = True
        decimal_index += 1
    if rounding_digit > 5 or (rounding_digit == 5 and (has_tail or part % 2 == 1)):
        part += 1
    return IS_ROUNDED if rounding_digit or has_tail else 0, negated_whole, part


@kernel
def contains_either_byte(text: U8, first: int, second: int) -> bool:
    """Return whether `text` has one of two bytes. It needs no temporary array, and the loop is vectorized."""
    is_found = False
    for index in range(len(text)):
        is_found |= (text[index] == np.uint8(first)) | (text[index] == np.uint8(second))
    return is_found
