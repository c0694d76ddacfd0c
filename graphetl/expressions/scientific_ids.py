"""Ids that are whole numbers in scientific notation, such as 1.000000000000000000e+00.

Such an id has a decimal point or a signed exponent. 1e5 and 12E3 have neither, and are as likely hexadecimal codes.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl.arrays.segments import NOTHING
from graphetl.arrays.types import I64, Mask
from graphetl.arrays.values import Texts
from graphetl.expressions.numbers import FLOAT64_INTEGERS, match_pattern, read_decimals
from graphetl.expressions.text_kernels import IS_ROUNDED, OVERFLOWS, contains_either_byte

_SCIENTIFIC_ID = r"(?:^|:)-?\d(?:\.\d+[eE]\+?|[eE]\+)\d{1,3}$"  # with `within`, an id starts with its graph and a colon
_MIN_ROUNDED_DIGITS = 3  # R writes the exact 100000 as 1e+05, and a spreadsheet rounds to 1.23E+11
_POWERS = 10 ** np.arange(19)


class _ScientificIds(NamedTuple):
    rows: I64
    scopes: pa.Array
    values: I64
    is_integer: Mask
    is_rounded: Mask


def find_rounded_ids(ids: Texts) -> I64:
    """Return the rows of the ids in scientific notation that may have lost their last digits."""
    parsed = _parse_ids(ids)
    return NOTHING if parsed is None else parsed.rows[parsed.is_rounded]


def expand_scientific_ids(ids: Texts) -> Texts:
    """Return the ids with 1.0e1 as 10, except those that may be rounded. If none changes, return the same object."""
    parsed = _parse_ids(ids)
    if parsed is None or not (is_exact := parsed.is_integer & ~parsed.is_rounded).any():
        return ids
    digits = Texts.of_numbers(parsed.values).to_arrow()
    expanded = pc.binary_join_element_wise(parsed.scopes, digits, pa.scalar("", digits.type))
    is_replaced = np.zeros(len(ids), bool)
    is_replaced[parsed.rows[is_exact]] = True
    return Texts.from_arrow(pc.replace_with_mask(ids.to_arrow(), is_replaced, expanded.filter(is_exact)))


def _parse_ids(ids: Texts) -> _ScientificIds | None:
    if not contains_either_byte(ids.data, ord("."), ord("+")):
        return None
    texts = ids.to_arrow()
    rows = np.flatnonzero(match_pattern(texts, _SCIENTIFIC_ID))
    if not len(rows):
        return None
    numbers = texts.take(rows)
    scopes = pa.repeat(pa.scalar("", texts.type), len(rows))
    if (ids.data == ord(":")).any():
        scopes, numbers = pc.extract_regex(numbers, r"(?s)^(?P<scope>(?:.*:)?)(?P<number>.*)$").flatten()
    flags, values, parts = read_decimals(Texts.from_arrow(numbers))
    is_integer = (flags & IS_ROUNDED == 0) & (parts == 0)
    is_large = (flags & OVERFLOWS != 0) | (values >= FLOAT64_INTEGERS) | (values <= -FLOAT64_INTEGERS)

    # printf and spreadsheets round to a fixed precision, and sign the exponent. Java's 1.2345E7 is exact.
    plus_indices = pc.find_substring(numbers, "+").to_numpy()
    mantissa_digits = plus_indices - len(".e") - (values < 0)
    integer_digits = np.searchsorted(_POWERS, np.abs(values), "right")
    is_truncated = (mantissa_digits >= _MIN_ROUNDED_DIGITS) & (mantissa_digits < integer_digits)
    return _ScientificIds(rows, scopes, values, is_integer, is_large | is_truncated)
