"""SQL's operators: logic, comparisons, arithmetic, and the choices between values."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl.sql import dates, numbers
from graphetl.sql.conversions import TEMPORAL, convert, declaring, read_text, unify
from graphetl.sql.values import Arrow, Type, Value, cannot, counting_only, derive, mask_of, rowwise


def _connect(function: Callable[[Arrow, Arrow], Arrow], *operands: Value) -> Value:
    """AND or OR. An operand that fails does no harm in a row that the others decide."""
    truths = [convert(operand, Type.BOOL) for operand in operands]
    result = reduce(partial(rowwise, function), (truth.data for truth in truths))
    if any(truth.failures for truth in truths):
        undecided = mask_of(result.is_null())
        truths = [counting_only(truth, undecided) for truth in truths]
    return derive(Type.BOOL, result, *truths)


_and = partial(_connect, pc.and_kleene)
_or = partial(_connect, pc.or_kleene)


def _not(operand: Value) -> Value:
    truth = convert(operand, Type.BOOL)
    return derive(Type.BOOL, pc.invert(truth.data), truth)


def _compare(operator: str, left: Value, right: Value) -> Value:
    if left.months or right.months:
        raise cannot("months and years have no fixed length", "add the INTERVAL to a time, and compare the times")
    first, second = unify([left, right], ordering=operator not in ("=", "<>"))
    if first.type == Type.NULL:
        return derive(Type.BOOL, pa.nulls(1, pa.bool_()), first, second)
    result = derive(Type.BOOL, numbers.compare(operator, first.data, second.data), first, second)
    return _unless_equal_numbers(result, left, right) if first.type == Type.UNDECLARED else result


def _unless_equal_numbers(result: Value, left: Value, right: Value) -> Value:
    """Two undeclared columns are compared as text. Cells such as 1 and 1.0 would be equal as numbers, so they fail."""
    as_numbers = numbers.compare("=", *numbers.alike(*(read_text(side, Type.NUMBER).data for side in (left, right))))
    has_two_readings = mask_of(as_numbers) & mask_of(rowwise(pc.not_equal, left.data, right.data))
    complaint = f"equals {right.column or 'the other side'} as a number, but not as text"
    fix = declaring(left.column, "float64") + ", or string"
    return replace(replace(result, column=left.column).failing(has_two_readings, complaint, fix), column="")


def _is(operand: Value, other: Value) -> Value:
    """IS NULL, IS TRUE or IS FALSE."""
    if other.type == Type.NULL:
        return derive(Type.BOOL, operand.data.is_null(), operand)
    return _not_distinct(operand, other)


def _not_distinct(left: Value, right: Value) -> Value:
    equal = _compare("=", left, right)
    both_null = rowwise(pc.and_, left.data.is_null(), right.data.is_null())
    return derive(Type.BOOL, rowwise(pc.coalesce, equal.data, both_null), equal)


def _between(operand: Value, low: Value, high: Value) -> Value:
    operand, low, high = unify([operand, low, high], ordering=True)
    return _and(_compare(">=", operand, low), _compare("<=", operand, high))


def _in(operand: Value, *choices: Value) -> Value:
    if not choices:
        raise cannot("IN needs a list of values")
    if operand.type == Type.UNDECLARED and not all(choice.is_constant for choice in choices):
        return _or(*(_compare("=", operand, choice) for choice in choices))
    operand, *alike = unify([operand, *choices])
    is_plain = all(choice.is_constant and not choice.data.null_count for choice in alike)
    if not is_plain or pa.types.is_floating(operand.data.type):  # a lookup would tell 0.0 from -0.0
        return _or(*(_compare("=", operand, choice) for choice in alike))
    found = pc.is_in(operand.data, pa.concat_arrays([choice.data for choice in alike]))
    return derive(Type.BOOL, pc.if_else(operand.data.is_valid(), found, None), operand)


def _add(left: Value, right: Value) -> Value:
    if right.type == Type.INSTANT:
        return _shift(right, 1, left)
    if left.type in TEMPORAL or right.type in TEMPORAL:
        return _shift(left, 1, right)
    return _arithmetic(numbers.add, left, right)


def _subtract(left: Value, right: Value) -> Value:
    if right.type == Type.INSTANT or (left.type == Type.INSTANT and _is_written_moment(right, left)):
        later, earlier = unify([left, right])
        return derive(Type.DURATION, numbers.subtract(later.data, earlier.data), later, earlier)
    if left.type in TEMPORAL or right.type in TEMPORAL:
        return _shift(left, -1, right)
    return _arithmetic(numbers.subtract, left, right)


def _is_written_moment(value: Value, instant: Value) -> bool:
    """Whether a constant that is taken from a time is itself one: a date, or a number that is a Unix time."""
    if value.type == Type.NUMBER and value.is_constant:
        return instant.clock.is_unix_time(f"{value.constant(''):f}")
    return value.type == Type.TEXT


def _shift(start: Value, sign: int, span: Value) -> Value:
    """A time or a duration, plus or minus a duration. Beside a time, a number is a duration in the time's unit."""
    is_instant = start.type in (Type.INSTANT, Type.TEXT, Type.UNDECLARED)
    start = convert(start, Type.INSTANT if is_instant else Type.DURATION, span.clock)
    span = convert(span, Type.DURATION, start.clock)
    if is_instant and span.months:
        start = dates.months_later(start, sign * span.months)
    function = numbers.add if sign > 0 else numbers.subtract
    result = derive(start.type, function(start.data, span.data), start, span)
    return result if is_instant else replace(result, months=start.months + sign * span.months)


def _arithmetic(function: Callable[[Arrow, Arrow], Arrow], left: Value, right: Value) -> Value:
    result = Type.STEP if Type.STEP in (left.type, right.type) else Type.NUMBER
    left, right = (convert(side, Type.NUMBER) for side in (left, right))
    return derive(result, function(left.data, right.data), left, right)


def _multiply(left: Value, right: Value) -> Value:
    for span, factor in ((left, right), (right, left)):
        if span.type == Type.DURATION and not span.clock.readings and not span.months:  # n * INTERVAL '1 day'
            factor = convert(factor, Type.NUMBER)
            return derive(Type.DURATION, numbers.multiply(span.data, factor.data), span, factor)
    return _arithmetic(numbers.multiply, left, right)


def _whole_division(function: Callable[[Arrow, Arrow], Arrow], left: Value, right: Value) -> Value:
    """% or DIV. Exact numbers have no infinity or NaN to give for a zero."""
    left, right = (convert(side, Type.NUMBER) for side in (left, right))
    if numbers.is_exact(left.data) and numbers.is_exact(right.data):
        right = right.failing(numbers.is_zero(right.data), "is zero, and is divided by", "guard it with `x <> 0 AND`")
    elif function is numbers.quotient:
        raise cannot("DIV needs whole numbers", "write TRUNC(a / b)")
    return _arithmetic(function, left, right)


def _negate(operand: Value) -> Value:
    number = convert(operand, Type.NUMBER)
    return derive(Type.NUMBER, numbers.multiply(number.data, numbers.number(-1)), number)


def _case(*parts: Value) -> Value:
    """Conditions and their results in turn, then the result where none holds. Only what a row reaches can fail it."""
    conditions = [convert(condition, Type.BOOL) for condition in parts[:-1:2]]
    *results, otherwise = unify([*parts[1::2], parts[-1] if len(parts) % 2 else _NULL])
    is_open = np.ones(1, bool)
    reached = []
    for condition, result in zip(conditions, results, strict=True):
        holds = mask_of(condition.data)
        reached += [counting_only(condition, is_open), counting_only(result, is_open & holds)]
        is_open = is_open & ~holds
    data = otherwise.data
    for condition, result in zip(reversed(conditions), reversed(results), strict=True):
        data = rowwise(pc.if_else, condition.data.fill_null(False), result.data, data)
    return derive(otherwise.type, data, *reached, counting_only(otherwise, is_open))


def _case_of(operand: Value, *parts: Value) -> Value:
    """CASE x WHEN 1 THEN ..."""
    is_match = [place % 2 == 0 and place < len(parts) - 1 for place in range(len(parts))]
    return _case(
        *(_compare("=", operand, part) if match else part for part, match in zip(parts, is_match, strict=True))
    )


def _coalesce(first: Value, *others: Value) -> Value:
    values = unify([first, *others])
    return derive(values[0].type, rowwise(pc.coalesce, *(value.data for value in values)), *values)


def _null_if(operand: Value, other: Value) -> Value:
    return _case(_compare("=", operand, other), _NULL, operand)


def _extreme(operator: str, first: Value, *others: Value) -> Value:
    """GREATEST or LEAST. Both pass over NULL."""
    best, *rest = unify([first, *others], ordering=True)
    for value in rest:
        best = _coalesce(_case(_compare(operator, value, best), value, best), value)
    return best


_NULL = Value(Type.NULL, pa.nulls(1), is_constant=True)

OPERATORS: dict[str, Callable[..., Value]] = {
    "AND": _and,
    "OR": _or,
    "NOT": _not,
    **{operator: partial(_compare, operator) for operator in numbers.COMPARISONS},
    "IS": _is,
    "IS NOT DISTINCT FROM": _not_distinct,
    "IS DISTINCT FROM": lambda left, right: _not(_not_distinct(left, right)),
    "BETWEEN": _between,
    "IN": _in,
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": partial(_arithmetic, numbers.divide),
    "%": partial(_whole_division, numbers.remainder),
    "MOD": partial(_whole_division, numbers.remainder),
    "DIV": partial(_whole_division, numbers.quotient),
    "NEGATE": _negate,
    "CASE": _case,
    "CASE OF": _case_of,
    "COALESCE": _coalesce,
    "IFNULL": _coalesce,
    "NULLIF": _null_if,
    "GREATEST": partial(_extreme, ">"),
    "LEAST": partial(_extreme, "<"),
}
