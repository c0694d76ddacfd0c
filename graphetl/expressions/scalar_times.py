"""One time to ticks: a value in the schema, or the time of a request.

A column's reading follows from all its cells. One value has only what its column recorded, and its own spelling.
"""

import re
from bisect import bisect_right
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from graphetl.expressions import digit_dates
from graphetl.expressions.times import DAY, FAR, Form, WrittenTime, compute_instant, nanoseconds_of, parse_time
from graphetl.expressions.units import BILLION, UNIX_BOUNDS
from graphetl.text import quoted

ISO_FIX = "write 2024-01-31 or 2024-01-31T09:30:00Z"

_ISO_SHAPE = re.compile(r"\d{4}[-W\d]{3,6}([Tt_ ].+)?")
_YEAR_1900 = -25_567 * DAY


class BadTime(ValueError):
    """A time or a span that has no single reading. The message follows the key's name."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.fix = fix


class TimeConvention(NamedTuple):
    """How a column writes its instants. The defaults assume nothing."""

    described: str = "dates"  # the column's times, for messages
    layout: str | None = None  # its `time_format`
    day_first: bool | None = None
    has_digit_dates: bool = False
    unit: int | None = None  # the nanoseconds in one of its numbers
    is_stated: bool = False  # whether `time_unit` gives the unit
    is_relative: bool = False  # whether its numbers are too small to be Unix times


def read_step(text: str, step_decimals: int) -> int:
    """Return a step in ticks. Between two ticks it is the later one, so a cut-off keeps all that is before it."""
    form, whole, part = _parse_or_raise(text, "write a number, since the times are steps")
    if form != Form.NUMBER:
        fix = "write a step, or give the tables `time_unit: s` or a `time_format`"
        raise BadTime(f"{text} is a date, but the times are steps", fix)
    return whole * 10**step_decimals - (-part // 10 ** (9 - step_decimals))


def read_instant(text: str, convention: TimeConvention) -> int:
    """Return the instant that `text` has in a column with this `convention`, or else the only one that it can have."""
    if convention.layout and (time := parse_time(text, convention.layout)).form == Form.DATE:
        if time.whole < _YEAR_1900 and text.isdecimal() and len(text) >= len(str(UNIX_BOUNDS[0])):
            raise BadTime(f"{text} could be a date before 1900 or a Unix time", ISO_FIX)
        return time.whole
    form, whole, part = _parse_or_raise(text, ISO_FIX)
    if form == Form.NUMBER:
        return _resolve_number(text, whole, part, convention)
    if form == Form.EITHER_FIRST and convention.day_first is None:
        raise BadTime(f"{text} could have the day or the month first", ISO_FIX)
    if form == Form.EITHER_FIRST:
        return whole if convention.day_first else compute_instant(nanoseconds_of(whole) + part * DAY)
    if form != Form.DATE and convention.day_first not in (None, form == Form.DAY_FIRST):
        first, expected = ("month", "day") if convention.day_first else ("day", "month")
        raise BadTime(f"{text} has the {first} first, but the table's dates have the {expected} first", ISO_FIX)
    return whole


def _parse_or_raise(text: str, fix: str) -> WrittenTime:
    time = parse_time(text)
    if time.form == Form.UNREADABLE:
        time = parse_time(_normalize_iso(text))
    if time.form <= Form.UNREADABLE:
        raise BadTime(f"{quoted(text)} is not a time", fix)
    return time


def _normalize_iso(text: str) -> str:
    """Rewrite the rarer ISO 8601 forms, such as 20240131T0930 and 2024-W05-3, in the usual one."""
    with suppress(ValueError, OverflowError):
        if _ISO_SHAPE.fullmatch(text):
            moment = datetime.fromisoformat(text)
            return str(moment.astimezone(UTC) if moment.tzinfo else moment)
    return text


def _resolve_number(text: str, whole: int, part: int, convention: TimeConvention) -> int:
    billionths = whole * BILLION + part
    unit = _choose_unit(whole, convention)
    if unit is None or unit != convention.unit:
        date = digit_dates.parse_digit_date(whole, any_year=convention.has_digit_dates)
        if date is not None and (part or len(str(whole)) in digit_dates.ALSO_UNIX):
            raise BadTime(f"{text} could be a date or a number", ISO_FIX)
        if date is not None:
            return date
    if unit is None and billionths:
        raise BadTime(f"{text} is a plain number, but the times are {convention.described}", "write 2024-01-31")
    nanoseconds = billionths * (unit or 1) // BILLION
    if nanoseconds < BILLION - FAR:
        raise BadTime(f"{text} is before the year 1679", ISO_FIX)
    return compute_instant(nanoseconds)


def _choose_unit(whole: int, convention: TimeConvention) -> int | None:
    """Return the unit of a number in nanoseconds, or None if it is too small to be a Unix time."""
    if convention.is_relative:
        return convention.unit
    size_index = bisect_right(UNIX_BOUNDS, abs(whole))
    unit = BILLION // 1000 ** (size_index - 1) if size_index else None
    is_unix_time = unit is not None and abs(whole) * unit < FAR
    # Seconds on a column of milliseconds are far more likely than a time in January 1970.
    return convention.unit if convention.is_stated and not is_unix_time else unit
