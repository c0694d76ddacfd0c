"""Which types meet, and how a value becomes the type that it meets."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl.arrays.types import I64, Mask
from graphetl.expressions.clock import BadTime, Clock, Reading, is_date
from graphetl.expressions.numbers import DECIMAL_COMMA, try_numbers
from graphetl.expressions.times import FAR, Form, nanoseconds_of, parse_times
from graphetl.sql import numbers
from graphetl.sql.values import Arrow, Type, Value, cannot, derive, mask_of

TEMPORAL = (Type.INSTANT, Type.DURATION)
# Of the types that meet, the first in this order is the one that all become.
_RANKED = (Type.INSTANT, Type.DURATION, Type.STEP, Type.NUMBER, Type.BOOL, Type.TEXT, Type.UNDECLARED, Type.NULL)
_DATES = (Reading(has_dates=True),)
_STORAGE = {Type.BOOL: pa.bool_(), Type.TEXT: pa.large_string(), Type.UNDECLARED: pa.large_string()}


def unify(values: Sequence[Value], ordering: bool = False) -> list[Value]:
    """Values that are compared or chosen between, in one type. `ordering` says that their order will count."""
    wanted = min((value.type for value in values), key=_RANKED.index)
    if wanted in (Type.TEXT, Type.UNDECLARED) and any(value.type == Type.UNDECLARED for value in values):
        wanted = _type_of_undeclared(values, ordering) or wanted
    clock = Clock(tuple(reading for value in values for reading in value.clock.readings))
    converted = [convert(value, wanted, clock) for value in values]
    if wanted in _STORAGE or wanted == Type.NULL:
        return converted
    arrays = numbers.alike(*(value.data for value in converted))
    return [replace(value, data=array) for value, array in zip(converted, arrays, strict=True)]


def _type_of_undeclared(values: Sequence[Value], ordering: bool) -> Type | None:
    """Beside text, an undeclared column holds dates if that text is one. Its order must not be in doubt."""
    texts = [value.constant("text") for value in values if value.type == Type.TEXT and value.is_constant]
    if texts and all(text and is_date(text) for text in texts):
        return Type.INSTANT
    meets_text = any(value.type == Type.TEXT for value in values)
    if ordering and (not meets_text or not try_numbers(pa.array(texts, pa.large_string()))[1].all()):
        names = list(dict.fromkeys(value.column or "a value" for value in values if value.type == Type.UNDECLARED))
        fix = declaring(names[0], "float64") + ", or int64, time or string"
        raise cannot(f"{' and '.join(names)} could be ordered as numbers or as text", fix)
    return None


def declaring(column: str, declared: str) -> str:
    """The fix for a column that needs a type."""
    name = column.rpartition(".")[2] or "column"
    return f"give it a type under the table's `attributes`, as in `attributes: {{{name}: {declared}}}`"


def convert(value: Value, wanted: Type, clock: Clock | None = None) -> Value:
    """A value in another type, where that has one reading. `clock` is that of the times that it meets."""
    if value.type == wanted:
        return value
    if value.type == Type.NULL:
        return replace(value, type=wanted, data=pa.nulls(len(value.data), _STORAGE.get(wanted, pa.int64())))
    if value.type == Type.UNDECLARED and wanted != Type.DURATION:
        return read_text(value, wanted)
    try:
        return _convert_typed(value, wanted, clock or value.clock)
    except BadTime as error:
        raise cannot(str(error), error.fix or "write a span as INTERVAL '30 days'") from None


def _convert_typed(value: Value, wanted: Type, clock: Clock) -> Value:
    match value.type, wanted:
        case (Type.NUMBER, Type.STEP) | (Type.STEP, Type.NUMBER):
            return replace(value, type=wanted)
        case Type.BOOL, Type.NUMBER:
            return derive(wanted, value.data.cast(pa.int64()), value)
        case Type.NUMBER | Type.UNDECLARED, Type.DURATION:
            count = convert(value, Type.NUMBER)
            is_zero = count.is_constant and numbers.is_zero(count.data).all()
            return derive(wanted, numbers.multiply(count.data, numbers.number(1 if is_zero else clock.unit())), count)
        case Type.INSTANT | Type.DURATION, Type.NUMBER if not value.months:
            return derive(wanted, _in_units(value.data, clock.unit()), value)
        case Type.TEXT | Type.NUMBER, Type.INSTANT if value.is_constant:
            written = value.constant("a time")
            text = f"{written:f}" if isinstance(written, Decimal) else str(written)
            moment = Clock(clock.readings or _DATES).moment(text)
            return derive(wanted, numbers.number(nanoseconds_of(moment)), value)
    raise cannot(f"{value.described} meets {wanted}", _fix_for(value, wanted))


def _fix_for(value: Value, wanted: Type) -> str:
    if Type.STEP in (value.type, wanted):
        return "steps meet only numbers; to read them as times, give their table `time_unit: s` or a `time_format`"
    if value.column and wanted == Type.INSTANT:
        return declaring(value.column, "time")
    return "write text in 'single quotes' and numbers without, or change the type with CAST or under `attributes`"


def _in_units(nanoseconds: Arrow, unit: int) -> Arrow:
    rest = numbers.remainder(nanoseconds, numbers.number(unit))
    if numbers.is_exact(nanoseconds) and (numbers.is_zero(rest) | mask_of(rest.is_null())).all():
        return numbers.quotient(nanoseconds, numbers.number(unit))
    return numbers.multiply(nanoseconds, numbers.number(Decimal(1) / unit))


def read_text(value: Value, wanted: Type) -> Value:
    """Text as another type, by the rules for a table's cells. Rows that do not spell one fail."""
    if wanted not in value.conversions:
        value.conversions[wanted] = _READERS[wanted](value)
    return value.conversions[wanted]


def read_numbers(value: Value, dtype: str | None = None) -> Value:
    """Text as numbers of one dtype, or by default as integers if all are, and else as float64."""
    texts = value.normalize_numbers(value.data) if value.normalize_numbers else value.data
    parsed, wrong = try_numbers(texts, dtype)
    result = replace(value, type=Type.NUMBER, data=pa.array(parsed, mask=mask_of(value.data.is_null())))
    fix = f"correct the value, or compare with text, as in '1'; {DECIMAL_COMMA}"
    return result.failing(wrong, f"is not a number that {dtype} can hold" if dtype else "is not a number", fix)


def _read_truths(value: Value) -> Value:
    read = read_numbers(value)
    is_true = numbers.compare("=", *numbers.alike(read.data, numbers.number(1)))
    wrong = ~(mask_of(is_true) | numbers.is_zero(read.data) | mask_of(value.data.is_null()))
    result = replace(value, type=Type.BOOL, data=is_true)
    return result.failing(wrong, "is not true or false", "write true or false, or 1 or 0")


def _read_dates(value: Value) -> Value:
    times = parse_times(value.data)
    is_read = (times.forms == Form.DATE) | ((times.forms == Form.NUMBER) & (times.wholes == 0) & (times.parts == 0))
    result = replace(value, type=Type.INSTANT, data=exact_instants(times.wholes, is_read), clock=Clock(_DATES))
    fix = declaring(value.column, "time") + ", or string"
    return result.failing(~is_read & (times.forms != Form.EMPTY), "is not a date such as 2024-01-31", fix)


_READERS: dict[Type, Callable[[Value], Value]] = {
    Type.TEXT: lambda value: replace(value, type=Type.TEXT),
    Type.NUMBER: read_numbers,
    Type.STEP: lambda value: replace(read_numbers(value), type=Type.STEP),
    Type.BOOL: _read_truths,
    Type.INSTANT: _read_dates,
}


def exact_instants(instants: I64, valid: Mask | None) -> Arrow:
    """Instants as true nanoseconds since 1970: int64, or decimals if some lie too far ahead for that."""
    array = pa.array(instants, mask=None if valid is None else ~valid)
    if instants.max(initial=0) < FAR:
        return array
    near = pc.min_element_wise(array, FAR, skip_nulls=False)
    milliseconds = pa.array(np.maximum(instants, FAR) - FAR)
    return numbers.add(near, numbers.multiply(milliseconds, numbers.number(10**6)))


def time_value(ticks: I64, valid: Mask | None, clock: Clock, column: str) -> Value:
    """A column of settled times."""
    if not clock.is_step:
        return Value(Type.INSTANT, exact_instants(ticks, valid), column, clock=clock)
    is_null = None if valid is None else ~valid
    if clock.readings == (Reading(),):  # with no times but zeros, it is whatever it meets
        return Value(Type.UNDECLARED, pa.array(ticks, mask=is_null).cast(pa.large_string()), column)
    steps = ticks / 10**clock.step_decimals if clock.step_decimals else ticks
    return Value(Type.STEP, pa.array(steps, mask=is_null), column)
