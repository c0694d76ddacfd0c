"""The kernel that matches cells against compiled strptime layouts. `layouts` compiles them.

A layout is a run of instructions that ends with END. Each instruction is INSTRUCTION_SIZE integers: an opcode, a field,
a minimum, a maximum and a width. Matching is greedy and never backtracks.
"""

from __future__ import annotations

import numpy as np

from graphetl.arrays.jit import helper, kernel
from graphetl.arrays.types import I64, U8, OutI32, OutI64, OutU8
from graphetl.expressions.text_kernels import (
    LOWER_CASE_BIT,
    MAX_SAFE_DIGITS,
    decode_character,
    is_digit,
    peek_byte,
    read_digits,
    skip_whitespace,
)

# The values of `times.Form`.
EMPTY, UNREADABLE, NUMBER, DATE, DAY_FIRST, MONTH_FIRST, EITHER_FIRST = range(7)

INSTRUCTION_SIZE = 5
END = 0
LITERAL = 1  # the byte `minimum`
DIGITS = 2  # up to `width` digits, with a value from `minimum` to `maximum`
WHITESPACE = 3  # any amount, also none
WHITESPACE_OR_T = 4
DATE_SEPARATOR = 5  # one of - / .
NAME = 6  # one of NAMES[minimum : maximum + 1], numbered from 1
FRACTION = 7  # exactly `width` decimals, or any number of them if `width` is 0
OPTIONAL_FRACTION = 8  # a point and a FRACTION, or nothing
ZONE_OFFSET = 9
ZONE_NAME = 10  # any word, which is ignored
OPTIONAL_UTC = 11

FIELD_COUNT = 22
NO_FIELD, YEAR, CENTURY, SHORT_YEAR, QUARTER, MONTH, DAY, DAY_OF_YEAR = range(8)
ISO_YEAR, SHORT_ISO_YEAR, ISO_WEEK, SUNDAY_WEEK, MONDAY_WEEK, WEEKDAY = range(8, 14)
HOUR, HOUR_12, MERIDIEM, MINUTE, SECOND, NANOSECOND, UTC_OFFSET, TIMESTAMP = range(14, FIELD_COUNT)

NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
    *("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"),
    *("am", "pm"),
    *("z", "utc", "gmt"),
)
_NAME_BYTES = np.array([list(name.encode().ljust(10, b"\0")) for name in NAMES], np.int64)
_FIRST_UTC_NAME = NAMES.index("z")
_LAST_UTC_NAME = NAMES.index("gmt")
_ABBREVIATION_LENGTH = 3

_MINUS, _PLUS, _POINT, _SLASH, _COLON, _T = b"-+./:T"
_UNICODE_MINUS = 0x2212
_NO_MATCH = -1
_UNSET = -(2**62)  # the value of a field that the layout lacks, and of a date that does not exist
_DAY_SECONDS = 86_400
_DAYS_BEFORE_1970 = 719_162  # since 1 January of the year 1
_DAYS_BEFORE_MONTH = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_PIVOT_YEAR = 70  # two-digit years are 1970 to 2069
_POWERS = 10 ** np.arange(10)


@kernel
def match_layouts(
    offsets: I64,
    text: U8,
    program: I64,
    layout_starts: I64,
    min_seconds: int,
    fields: OutI64,
    forms: OutU8,
    seconds: OutI64,
    nanoseconds: OutI64,
    day_shifts: OutI32,
) -> None:
    """Parse the cells whose form is UNREADABLE, and leave that form where no layout gives a time from `min_seconds` on.

    `layout_starts` are indices into `program`. Layouts that match the same text must agree, as their order varies.
    `fields` [FIELD_COUNT] is scratch memory. `day_shifts` gets the days from a day-first to a month-first reading.
    """
    layout = 0  # stays at the last match, since a column's cells are mostly alike
    for cell in range(len(forms)):
        if forms[cell] != UNREADABLE:
            continue
        stop = offsets[cell + 1]
        start = skip_whitespace(text, offsets[cell], stop)
        if start == stop:
            forms[cell] = EMPTY
            continue
        for _ in range(len(layout_starts)):
            is_match, has_either_order = _match_layout(text, start, stop, program, layout_starts[layout], fields)
            if is_match:
                form, second, day_shift = _resolve_fields(fields, has_either_order)
                if second >= min_seconds:
                    forms[cell] = form
                    seconds[cell] = second
                    nanoseconds[cell] = max(fields[NANOSECOND], 0)
                    day_shifts[cell] = day_shift
                    break
            layout = (layout + 1) % len(layout_starts)


@helper
def _match_layout(text: U8, i: int, stop: int, program: I64, counter: int, fields: OutI64) -> tuple[bool, bool]:
    """Fill `fields`. Return whether the whole text matches, and whether DAY and MONTH could be swapped."""
    for field in range(FIELD_COUNT):
        fields[field] = _UNSET
    has_either_order = False
    while program[counter] != END:
        opcode = program[counter]
        field = program[counter + 1]
        value, i = _run_instruction(
            text, i, stop, opcode, program[counter + 2], program[counter + 3], program[counter + 4]
        )
        if i == _NO_MATCH:
            return False, False
        if field != NO_FIELD:
            if fields[field] != _UNSET and fields[field] != value:
                return False, False
            fields[field] = value
        has_either_order |= opcode == DATE_SEPARATOR
        counter += INSTRUCTION_SIZE
    return skip_whitespace(text, i, stop) == stop, has_either_order


@helper
def _run_instruction(
    text: U8, i: int, stop: int, opcode: int, minimum: int, maximum: int, width: int
) -> tuple[int, int]:
    """Return the value that an instruction reads at `i`, and its end or _NO_MATCH."""
    byte = peek_byte(text, i, stop)
    if opcode == LITERAL:
        return 0, i + 1 if byte == minimum else _NO_MATCH
    if opcode == DATE_SEPARATOR:
        return 0, i + 1 if byte in (_MINUS, _SLASH, _POINT) else _NO_MATCH
    if opcode == WHITESPACE_OR_T and byte | LOWER_CASE_BIT == _T | LOWER_CASE_BIT:
        return 0, i + 1
    if opcode == OPTIONAL_FRACTION and byte != _POINT:
        return 0, i
    if opcode in (FRACTION, OPTIONAL_FRACTION):
        return _read_fraction(text, i + int(opcode == OPTIONAL_FRACTION), stop, width)
    if opcode == ZONE_NAME:
        while i < stop and skip_whitespace(text, i, stop) == i:
            i += 1
        return 0, i

    if not is_digit(byte):
        i = skip_whitespace(text, i, stop)
    if opcode == DIGITS:
        if maximum >= 10**4 and width == 4 and peek_byte(text, i, stop) == _PLUS:  # an expanded year, as in +12024
            i += 1
            width = MAX_SAFE_DIGITS
        value, end = read_digits(text, i, min(i + width, stop))
        return value, end if end > i and minimum <= value <= maximum else _NO_MATCH
    if opcode == NAME:
        return _read_name(text, i, stop, minimum, maximum)
    if opcode in (ZONE_OFFSET, OPTIONAL_UTC):
        end = _read_name(text, i, stop, _FIRST_UTC_NAME, _LAST_UTC_NAME)[1]
        if end != _NO_MATCH:
            return 0, end
    if opcode == ZONE_OFFSET:
        return _read_utc_offset(text, i, stop)
    return 0, i


@helper
def _read_fraction(text: U8, i: int, stop: int, width: int) -> tuple[int, int]:
    """Return decimals as nanoseconds. Those after the ninth are dropped."""
    value, end = read_digits(text, i, min(i + (width or 9), stop))
    if end - i < max(width, 1):
        return 0, _NO_MATCH
    return value * _POWERS[9 - (end - i)], end if width else read_digits(text, end, stop)[1]


@helper
def _read_name(text: U8, i: int, stop: int, first: int, last: int) -> tuple[int, int]:
    """Match a name or its abbreviation, in any case."""
    for name in range(first, last + 1):
        length = 0
        while peek_byte(text, i + length, stop) | LOWER_CASE_BIT == _NAME_BYTES[name, length]:
            length += 1
        if _NAME_BYTES[name, length] == 0:
            return name - first + 1, i + length
        if length >= _ABBREVIATION_LENGTH:
            return name - first + 1, i + _ABBREVIATION_LENGTH
    return 0, _NO_MATCH


@helper
def _read_utc_offset(text: U8, i: int, stop: int) -> tuple[int, int]:
    """Return +01:30, +0130, or +01 at the end of the text, in seconds."""
    sign, start = decode_character(text, i, stop)
    hours, end = read_digits(text, start, min(start + 2, stop))
    if sign not in (_PLUS, _MINUS, _UNICODE_MINUS) or end - start != 2 or hours > 23:
        return 0, _NO_MATCH
    start = skip_whitespace(text, end, stop)
    while peek_byte(text, start, stop) == _COLON:
        start = skip_whitespace(text, start + 1, stop)
    minutes, end = read_digits(text, start, min(start + 2, stop))
    if end - start == 1 or minutes > 59:
        return 0, _NO_MATCH
    return (1 if sign == _PLUS else -1) * (hours * 3600 + minutes * 60), end


@helper
def _resolve_fields(fields: OutI64, has_either_order: bool) -> tuple[int, int, int]:
    """Return the form, the seconds since 1970 or a value near _UNSET, and the day shift."""
    if fields[TIMESTAMP] != _UNSET:
        return DATE, fields[TIMESTAMP], 0
    form = DATE
    day_shift = 0
    days = _resolve_date(fields)
    if has_either_order:
        month_first = _count_days(fields[YEAR], fields[DAY], fields[MONTH])
        if days == _UNSET:
            form = MONTH_FIRST
            days = month_first
        elif month_first == _UNSET:
            form = DAY_FIRST
        elif month_first != days:
            form = EITHER_FIRST
            day_shift = month_first - days
    if days == _UNSET:
        return UNREADABLE, _UNSET, 0

    hour = max(fields[HOUR], 0)
    if fields[HOUR_12] != _UNSET:
        hour = fields[HOUR_12] % 12 + 12 * (fields[MERIDIEM] - 1)
    local_seconds = days * _DAY_SECONDS + hour * 3600 + max(fields[MINUTE], 0) * 60 + max(fields[SECOND], 0)
    return form, local_seconds - (0 if fields[UTC_OFFSET] == _UNSET else fields[UTC_OFFSET]), day_shift


@helper
def _resolve_date(fields: OutI64) -> int:
    """Return the days since 1970, or _UNSET if the date does not exist or its fields contradict one another."""
    year = _resolve_year(fields[YEAR], fields[CENTURY], fields[SHORT_YEAR])
    month = fields[MONTH]
    weekday = _UNSET if fields[WEEKDAY] == _UNSET else (fields[WEEKDAY] + 6) % 7  # from Monday
    iso_year = _resolve_year(fields[ISO_YEAR], _UNSET, fields[SHORT_ISO_YEAR])
    if year != _UNSET and month != _UNSET and fields[DAY] != _UNSET:
        days = _count_days(year, month, fields[DAY])
    elif iso_year != _UNSET and fields[ISO_WEEK] != _UNSET and weekday != _UNSET:
        days = _count_iso_week_days(iso_year, fields[ISO_WEEK], weekday)
    elif year != _UNSET:
        days = _resolve_day_of_year(fields, year, weekday)
    else:
        return _UNSET
    if weekday != _UNSET and weekday != _compute_weekday(days):
        return _UNSET
    if fields[QUARTER] != _UNSET and month != _UNSET and fields[QUARTER] != (month + 2) // 3:
        return _UNSET
    return days


@helper
def _resolve_year(year: int, century: int, short_year: int) -> int:
    if year != _UNSET or short_year == _UNSET:
        return year
    if century != _UNSET:
        return century * 100 + short_year
    return short_year + (2000 if short_year < _PIVOT_YEAR else 1900)


@helper
def _resolve_day_of_year(fields: OutI64, year: int, weekday: int) -> int:
    """Return the days since 1970 of a date that lacks its month or its day."""
    year_start = _count_year_days(year)
    if fields[DAY_OF_YEAR] != _UNSET:
        days = year_start + fields[DAY_OF_YEAR] - 1
    elif weekday != _UNSET and max(fields[MONDAY_WEEK], fields[SUNDAY_WEEK]) != _UNSET:
        starts_on_sunday = int(fields[SUNDAY_WEEK] != _UNSET)
        week = fields[SUNDAY_WEEK] if starts_on_sunday else fields[MONDAY_WEEK]
        first_week_start = year_start + (-starts_on_sunday - _compute_weekday(year_start)) % 7
        days = first_week_start + (week - 1) * 7 + (weekday + starts_on_sunday) % 7
    elif max(weekday, fields[QUARTER], fields[ISO_WEEK], fields[MONDAY_WEEK], fields[SUNDAY_WEEK]) == _UNSET:
        return _count_days(year, max(fields[MONTH], 1), max(fields[DAY], 1))
    else:
        return _UNSET
    return days if year_start <= days < _count_year_days(year + 1) else _UNSET


@helper
def _count_iso_week_days(year: int, week: int, weekday: int) -> int:
    """A week belongs to the year that has its Thursday."""
    january_4 = _count_year_days(year) + 3
    monday = january_4 - _compute_weekday(january_4) + (week - 1) * 7
    return monday + weekday if monday + 3 < _count_year_days(year + 1) else _UNSET


@helper
def _count_days(year: int, month: int, day: int) -> int:
    """Return the days from 1970 to a date, or _UNSET if the date does not exist."""
    if month > 12:
        return _UNSET
    is_leap_year = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    day_of_year = _DAYS_BEFORE_MONTH[month - 1] + int(is_leap_year and month > 2) + day
    if day_of_year > _DAYS_BEFORE_MONTH[month] + int(is_leap_year and month >= 2):
        return _UNSET
    return _count_year_days(year) + day_of_year - 1


@helper
def _count_year_days(year: int) -> int:
    """Return the days from 1970 to 1 January of `year`."""
    past_years = year - 1
    return past_years * 365 + past_years // 4 - past_years // 100 + past_years // 400 - _DAYS_BEFORE_1970


@helper
def _compute_weekday(days: int) -> int:
    """Monday is 0. 1 January 1970 was a Thursday."""
    return (days + 3) % 7
