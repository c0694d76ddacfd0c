"""SQL's calendar: intervals, and the parts of a time. All times are in UTC."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl.expressions.times import BILLION, DAY
from graphetl.expressions.units import NANOSECONDS
from graphetl.sql import numbers
from graphetl.sql.conversions import convert
from graphetl.sql.values import Arrow, Type, Value, cannot, derive
from graphetl.text import nearest, quoted

_TERM = re.compile(r"\s*([-+]?\d{1,18}(?:\.\d{1,9})?)\s*([a-z]+),?\s*")
_WORDS = {
    "nanosecond": "ns",
    "microsecond": "us",
    "millisecond": "ms",
    "second": "s",
    "sec": "s",
    "minute": "m",
    "min": "m",
    "hour": "h",
    "day": "d",
    "week": "w",
}
_MONTHS = {"month": 1, "mon": 1, "quarter": 3, "year": 12}
_PARTS: dict[str, Callable[[Arrow], Arrow]] = {
    "year": pc.year,
    "isoyear": pc.iso_year,
    "quarter": pc.quarter,
    "month": pc.month,
    "week": pc.iso_week,
    "day": pc.day,
    "doy": pc.day_of_year,
    "dayofyear": pc.day_of_year,
    "dow": partial(pc.day_of_week, week_start=7),
    "dayofweek": partial(pc.day_of_week, week_start=7),
    "isodow": partial(pc.day_of_week, count_from_zero=False),
    "hour": pc.hour,
    "minute": pc.minute,
    "second": pc.second,
}


def _interval(written: Value) -> Value:
    """INTERVAL '1 day 2 hours'"""
    text = written.constant("an INTERVAL").lower()
    error = cannot(
        f"{quoted(text.strip())} is not an interval", "write INTERVAL '2 days' or INTERVAL '1 hour 30 minutes'"
    )
    if _TERM.sub("", text) or not text.strip():
        raise error
    nanoseconds = 0
    months = 0
    for count, word in _TERM.findall(text):
        unit = _WORDS.get(word.removesuffix("s"), word)
        if unit in NANOSECONDS:
            nanoseconds += int(Decimal(count) * NANOSECONDS[unit])
        elif word.removesuffix("s") in _MONTHS and "." not in count:
            months += int(count) * _MONTHS[word.removesuffix("s")]
        else:
            raise error
    return Value(Type.DURATION, numbers.number(nanoseconds), is_constant=True, months=months)


def months_later(instant: Value, months: int) -> Value:
    """The same day and time in another month, or that month's last day if it is shorter."""
    days = numbers.floor_divide(instant.data, DAY).fill_null(0).to_numpy().astype("datetime64[D]")
    month = days.astype("datetime64[M]")
    same_day = (month + np.timedelta64(months, "M")).astype("datetime64[D]") + (days - month)
    last_day = (month + np.timedelta64(months + 1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")
    days_later = pa.array((np.minimum(same_day, last_day) - days).astype(np.int64))
    return derive(Type.INSTANT, numbers.add(instant.data, numbers.multiply(days_later, numbers.number(DAY))), instant)


def start_of_day(value: Value) -> Value:
    """Midnight before each time."""
    instant = convert(value, Type.INSTANT)
    return derive(Type.INSTANT, numbers.multiply(numbers.floor_divide(instant.data, DAY), numbers.number(DAY)), instant)


def _timestamps(instant: Value) -> Arrow:
    return numbers.floor_divide(instant.data, BILLION).cast(pa.timestamp("s"))


def _date_part(part: Value, value: Value) -> Value:
    name = str(part.constant("the part of a date")).lower()
    if name == "epoch":
        time = value if value.type == Type.DURATION else convert(value, Type.INSTANT)
        return derive(Type.NUMBER, numbers.multiply(time.data, numbers.number(Decimal(1) / BILLION)), time)
    if name.removesuffix("s") not in _PARTS:
        raise cannot(f"{quoted(name)} is not a part of a date; {nearest(name, [*_PARTS, 'epoch'])}")
    instant = convert(value, Type.INSTANT)
    return derive(Type.NUMBER, _PARTS[name.removesuffix("s")](_timestamps(instant)), instant)


def _strftime(value: Value, layout: Value) -> Value:
    instant = convert(value, Type.INSTANT)
    texts = pc.strftime(_timestamps(instant), str(layout.constant("the format of STRFTIME")))
    return derive(Type.TEXT, texts.cast(pa.large_string()), instant)


DATE_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "INTERVAL": _interval,
    "DATE": start_of_day,
    "DATE_PART": _date_part,
    "STRFTIME": _strftime,
}
