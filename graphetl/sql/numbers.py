"""Arithmetic on Arrow arrays. Integers and decimals stay exact; beside a float they become that kind of float."""

from collections.abc import Callable
from decimal import Decimal
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl.sql.values import Arrow, mask_of, rowwise, with_nulls

_DIGITS = 37  # the product of two such decimals still fits Arrow's widest
_MOST_DECIMALS = 18  # with more, a decimal is computed as a float
COMPARISONS = {
    "=": pc.equal,
    "<>": pc.not_equal,
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    ">=": pc.greater_equal,
}


def number(value: int | Decimal | float) -> Arrow:
    """One number as an array."""
    if isinstance(value, int) and not -(1 << 63) <= value < 1 << 63:
        value = Decimal(value)
    return pa.array([value])


def is_exact(numbers: Arrow) -> bool:
    """Whether these are integers or decimals."""
    return not pa.types.is_floating(numbers.type) and _decimals(numbers) <= _MOST_DECIMALS


def _decimals(numbers: Arrow) -> int:
    return max(numbers.type.scale, 0) if pa.types.is_decimal(numbers.type) else 0


def as_float(numbers: Arrow, wanted: pa.DataType | None = None) -> Arrow:
    """The nearest floats, by default float64."""
    if pa.types.is_decimal(numbers.type):  # Arrow rounds text correctly, and decimals not always
        numbers = numbers.cast(pa.string())
    return numbers.cast(wanted or pa.float64(), safe=False)


def as_decimal(numbers: Arrow, decimals: int | None = None) -> Arrow:
    """Exact numbers as decimals, with their own number of decimal places or with more."""
    return numbers.cast(pa.decimal256(_DIGITS, _decimals(numbers) if decimals is None else decimals))


def alike(*arrays: Arrow) -> list[Arrow]:
    """The arrays in the one type that they are computed in."""
    types = {array.type for array in arrays}
    if len(types) == 1 and not pa.types.is_decimal(arrays[0].type):
        return list(arrays)
    if all(map(is_exact, arrays)):
        return [as_decimal(array, max(map(_decimals, arrays))) for array in arrays]
    is_narrow = pa.float32() in types and pa.float64() not in types
    return [as_float(array, pa.float32() if is_narrow else None) for array in arrays]


def compare(operator: str, left: Arrow, right: Arrow) -> Arrow:
    """Compare arrays of one type. As in databases, NaN equals itself and is above every other number."""
    function = COMPARISONS[operator]
    result = rowwise(function, left, right)
    if pa.types.is_floating(left.type):
        left_nan = pc.is_nan(left)
        right_nan = pc.is_nan(right)
        if left_nan.true_count or right_nan.true_count:
            has_nan = rowwise(pc.or_, left_nan, right_nan)
            return pc.if_else(has_nan, rowwise(function, left_nan, right_nan), result)
    return result


def _exactly(function: Callable[[Arrow, Arrow], Arrow], left: Arrow, right: Arrow) -> Arrow:
    try:
        return rowwise(function, *alike(left, right))
    except pa.ArrowInvalid:  # past int64
        return rowwise(function, as_decimal(left), as_decimal(right))


def add(left: Arrow, right: Arrow) -> Arrow:
    """left + right"""
    return _exactly(pc.add_checked, left, right)


def subtract(left: Arrow, right: Arrow) -> Arrow:
    """left - right"""
    return _exactly(pc.subtract_checked, left, right)


def multiply(left: Arrow, right: Arrow) -> Arrow:
    """left * right"""
    if is_exact(left) and is_exact(right) and (_decimals(left) or _decimals(right)):
        return rowwise(pc.multiply, as_decimal(left), as_decimal(right))  # `alike` would add needless places
    return _exactly(pc.multiply_checked, left, right)


def divide(left: Arrow, right: Arrow) -> Arrow:
    """left / right, in floats. Dividing by zero gives infinity or NaN."""
    if is_exact(left) and is_exact(right):
        left = as_float(left)
    return in_numpy(np.divide, *alike(left, right))


def quotient(left: Arrow, right: Arrow) -> Arrow:
    """left / right without its fraction, for exact numbers. It is NULL where `right` is zero."""
    nonzero = with_nulls(right, is_zero(right))
    whole = _exactly(pc.divide_checked, left, nonzero)
    return as_decimal(pc.trunc(whole), 0) if pa.types.is_decimal(whole.type) else whole


def remainder(left: Arrow, right: Arrow) -> Arrow:
    """left % right, with the sign of `left`."""
    if is_exact(left) and is_exact(right):
        return subtract(left, multiply(quotient(left, right), right))
    return in_numpy(np.fmod, *alike(left, right))


def floor_divide(left: Arrow, divisor: int) -> Arrow:
    """The whole number of times that a positive `divisor` fits, rounded down, as int64."""
    if not is_exact(left):
        return pc.floor(divide(left, number(divisor))).cast(pa.int64())
    is_short = compare("<", *alike(remainder(left, number(divisor)), number(0)))
    return subtract(quotient(left, number(divisor)), is_short.cast(pa.int64())).cast(pa.int64())


def is_zero(numbers: Arrow) -> np.ndarray:
    """Which rows are zero."""
    return mask_of(compare("=", *alike(numbers, number(0))))


def rounded(numbers: Arrow, places: int, mode: str) -> Arrow:
    """Round to so many decimal places, in one of Arrow's modes."""
    return pc.round(as_decimal(numbers) if is_exact(numbers) else numbers, places, mode)


def in_numpy(function: np.ufunc, *floats: Arrow) -> Arrow:
    """Call one of NumPy's functions, which give infinity or NaN where Arrow's would raise."""
    with np.errstate(all="ignore"):
        result = function(*(array.to_numpy(zero_copy_only=False) for array in floats))
    is_null = reduce(np.logical_or, (mask_of(array.is_null()) for array in floats))
    return pa.array(result, mask=is_null)
