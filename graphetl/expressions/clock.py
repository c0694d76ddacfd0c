"""What a time means. Every time in a table or a schema gets its one reading here.

A time is an instant or a step. Dates and Unix times are instants. Steps are numbers that only have an order, such as
rounds or years. Nothing converts one into the other, so whatever would compare the two is an error.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from typing import Any

import numpy as np

from graphetl.arrays.segments import slices
from graphetl.arrays.types import I64, Mask
from graphetl.errors import Rule
from graphetl.expressions import digit_dates
from graphetl.expressions.scalar_times import BadTime as BadTime
from graphetl.expressions.scalar_times import TimeConvention, read_instant, read_step
from graphetl.expressions.times import (
    BILLION,
    DAY,
    FAR,
    FAR_SECONDS,
    Form,
    WrittenTimes,
    add_days,
    instants,
    parse_time,
)
from graphetl.expressions.units import DURATION, NANOSECONDS, UNIX_BOUNDS


class Numbers(StrEnum):
    """What the bare numbers in a column of times stand for. All but DIGITS are values of `time_unit`."""

    STEPS = "step"
    SECONDS = "s"
    MILLISECONDS = "ms"
    MICROSECONDS = "us"
    NANOSECONDS = "ns"
    DIGITS = "digits"

    @property
    def described(self) -> str:
        """As messages and the manifest call them."""
        return {"step": "steps", "digits": "dates as digits"}.get(self, f"Unix times in {self}")


_BY_SIZE = list(Numbers)[:5]
_PROBED = 1000  # numbers in each slab that decide how a column is read; all of them must then fit
_LONGEST_SPAN = 30 * 365 * DAY
_LARGEST = np.iinfo(np.int64).max
_SETTLE = 'say what the numbers are: `time_unit: s` (or ms, us, ns), `time_unit: step`, or `time_format: "%Y%m%d"`'


@dataclass(frozen=True)
class Reading:
    """How one column of times is read."""

    numbers: Numbers | None = None  # None if it has none, or only zeros, which are the same in every unit
    has_dates: bool = False
    day_first: bool | None = None  # for 01/02/2024; None if no date in the column tells
    is_stated: bool = False  # by `time_unit`
    is_relative: bool = False  # only `time_unit` makes its numbers instants: they are too small to be Unix times
    rival_layout: str | None = None  # a date format that fits the numbers as well, so that they have two readings
    decimals: int = 0  # of steps
    largest: int = 0  # of steps, in size

    @property
    def is_step(self) -> bool:
        """Whether the times are steps. A column of dates is not, whatever small numbers it also has."""
        return self.numbers == Numbers.STEPS and not self.has_dates

    @property
    def is_instant(self) -> bool:
        """Whether the times are instants. An empty column is neither these nor steps."""
        return self.has_dates or self.numbers not in (None, Numbers.STEPS)

    @property
    def described(self) -> str:
        """How the times are written, as in "dates and Unix times in ms"."""
        spellings = ["dates"] if self.has_dates else []
        if self.numbers:
            spellings.append(self.numbers.described)
        return " and ".join(spellings) or "no times"


def choose_reading(times: WrittenTimes, time_unit: str | None) -> Reading:
    """The reading that fits most of a column. `misfits` then finds the cells that it does not fit."""
    slabs = [times[part] for part in slices(len(times))]
    forms = np.sum([np.bincount(slab.forms, minlength=len(Form)) for slab in slabs], axis=0)
    has_order = forms[Form.DAY_FIRST] or forms[Form.MONTH_FIRST]
    reading = Reading(
        has_dates=bool(forms[Form.DATE :].any()),
        day_first=bool(forms[Form.DAY_FIRST] >= forms[Form.MONTH_FIRST]) if has_order else None,
    )
    probe = np.concatenate([_probe(slab) for slab in slabs])
    if time_unit and forms[Form.NUMBER]:
        is_relative = not len(probe) or _usual_size(probe) != time_unit
        reading = replace(reading, numbers=Numbers(time_unit), is_stated=True, is_relative=is_relative)
    elif len(probe):
        reading = _with_numbers(reading, probe)
    if reading.is_step:
        largest = max(max(int(slab.wholes.max()), -int(slab.wholes.min())) for slab in slabs)
        reading = replace(reading, decimals=max(map(_decimals, slabs)), largest=largest + 1)
    return reading


def _is_nonzero_number(times: WrittenTimes) -> Mask:
    return (times.forms == Form.NUMBER) & ((times.wholes != 0) | (times.parts != 0))


def _probe(times: WrittenTimes) -> I64:
    rows = np.flatnonzero(_is_nonzero_number(times))
    return times.wholes[rows[:: len(rows) // _PROBED + 1]]


def _sizes(numbers: I64) -> I64:
    """Each number's place in `_BY_SIZE`."""
    return np.searchsorted(UNIX_BOUNDS, np.abs(numbers.clip(-_LARGEST)), "right")


def _usual_size(numbers: I64) -> Numbers:
    counts = np.bincount(_sizes(numbers))
    return _BY_SIZE[np.flatnonzero(counts == counts.max())[-1]]


def _with_numbers(reading: Reading, probe: I64) -> Reading:
    is_date = digit_dates.likely_year_first(probe)
    if is_date.mean() >= 0.5:
        width = int(np.bincount(digit_dates.widths_of(probe[is_date])).argmax())
        rival = digit_dates.LAYOUTS[width] if width in digit_dates.ALSO_UNIX else None
        return replace(reading, numbers=Numbers.DIGITS, rival_layout=rival)
    rival = "%d%m%Y" if digit_dates.likely_year_last(probe).mean() >= 0.5 else None
    return replace(reading, numbers=_usual_size(probe), rival_layout=rival)


def _decimals(times: WrittenTimes) -> int:
    divisor = int(np.gcd.reduce(times.parts, initial=BILLION))
    return next(decimals for decimals in range(10) if divisor % 10 ** (9 - decimals) == 0)


def misfits(times: WrittenTimes, reading: Reading) -> Iterator[tuple[Rule, Mask, str]]:
    """The cells that a reading does not fit: for each rule, which cells break it, and the complaint about them."""
    order = Rule("ambiguous date", 'say which comes first, as in `time_format: "%d/%m/%Y"`')
    if reading.day_first is None:
        yield order, times.forms == Form.EITHER_FIRST, "could have the day or the month first"
    elif reading.day_first:
        yield order, times.forms == Form.MONTH_FIRST, "has the month first, but other dates have the day first"
    else:
        yield order, times.forms == Form.DAY_FIRST, "has the day first, but other dates have the month first"
    if reading.numbers:
        yield from _misfit_numbers(times, reading, reading.numbers)


def _misfit_numbers(times: WrittenTimes, reading: Reading, numbers: Numbers) -> Iterator[tuple[Rule, Mask, str]]:
    is_number = times.forms == Form.NUMBER
    if reading.rival_layout:
        fix = f'for dates, set a format such as `time_format: "{reading.rival_layout}"`; for numbers, set `time_unit`'
        yield Rule("ambiguous time", fix), is_number, "could be a date or a number"
    elif numbers == Numbers.DIGITS:
        is_date = digit_dates.read_digits(times.wholes)[0] & (times.parts == 0)
        is_date &= ~np.isin(digit_dates.widths_of(times.wholes), digit_dates.ALSO_UNIX)
        rule = Rule("mixed times", f"correct it, or {_SETTLE}")
        yield rule, is_number & ~is_date, "does not spell a date, as the column's other numbers do"
    elif numbers == Numbers.STEPS and reading.has_dates:
        yield Rule("ambiguous time", _SETTLE), is_number, "is a plain number, but other times are dates"
    elif not reading.is_stated:
        rule = Rule("mixed times", f"write all times one way, or {_SETTLE}")
        is_other = _is_nonzero_number(times) & (_sizes(times.wholes) != _BY_SIZE.index(numbers))
        yield rule, is_other, f"is of another size than the column's other numbers, which are {numbers.described}"
    if numbers in NANOSECONDS:
        too_early = is_number & (times.wholes // (BILLION // NANOSECONDS[numbers]) <= -FAR_SECONDS)
        yield Rule("not a time", "correct it, or `time_unit`"), too_early, "is before the year 1679"


def ticks_of(times: WrittenTimes, reading: Reading, step_decimals: int) -> I64:
    """The times as integers that compare as they do: instants, or steps times 10^step_decimals."""
    if reading.is_step:
        rounded_up = -(-times.parts // 10 ** (9 - step_decimals))  # so that a cut-off keeps all that is before it
        return times.wholes * 10**step_decimals + rounded_up
    ticks = times.wholes
    if reading.day_first is False:
        ticks = np.where(times.forms == Form.EITHER_FIRST, add_days(ticks, times.parts), ticks)
    if reading.numbers == Numbers.DIGITS:
        return np.where(times.forms == Form.NUMBER, digit_dates.read_digits(times.wholes)[1], ticks)
    if reading.numbers in NANOSECONDS:
        per_second = BILLION // NANOSECONDS[reading.numbers]
        seconds, rest = np.divmod(times.wholes, per_second)
        unix = instants(seconds, rest * NANOSECONDS[reading.numbers] + times.parts // per_second)
        return np.where(times.forms == Form.NUMBER, unix, ticks)
    return ticks


def step_decimals_of(readings: Sequence[Reading]) -> int:
    """The decimals that all these columns of steps need, as far as int64 has room for them."""
    largest = max((reading.largest for reading in readings), default=0)
    decimals = max((reading.decimals for reading in readings), default=0)
    while decimals and largest * 10**decimals >= FAR:
        decimals -= 1
    return decimals


@dataclass(frozen=True)
class Clock:
    """Columns of times that meet one another. It reads the times and spans that the schema sets beside them."""

    readings: tuple[Reading, ...] = ()
    step_decimals: int = 0

    @staticmethod
    def from_json(content: Mapping[str, Any]) -> "Clock":
        """From the plain values that `dataclasses.asdict` gives."""
        readings = [
            Reading(**reading | {"numbers": reading["numbers"] and Numbers(reading["numbers"])})
            for reading in content["readings"]
        ]
        return Clock(tuple(readings), content["step_decimals"])

    @property
    def is_step(self) -> bool:
        """Whether the times are steps. Columns that hold only zeros count as steps."""
        return not any(reading.is_instant for reading in self.readings)

    def unit(self) -> int:
        """The nanoseconds in one of the numbers that the instants are written in. Dates count seconds."""
        spellings = {reading.numbers for reading in self.readings if reading.numbers}
        spellings |= {Numbers.SECONDS for reading in self.readings if reading.has_dates}
        if len(spellings) != 1 or Numbers.DIGITS in spellings:
            raise BadTime(f"a bare number has no unit where the times are {self._described()}")
        return NANOSECONDS[spellings.pop()]

    def _described(self) -> str:
        return " and ".join(dict.fromkeys(reading.described for reading in self.readings if reading != Reading()))

    def span(self, written: float | str, key: str = "window") -> int:
        """A length of time or a shift, in ticks. `key` is what the schema calls it."""
        if isinstance(written, str) and (duration := DURATION.fullmatch(written)):
            if self.is_step:
                fix = f"write the {key} as a number of steps, or give the tables `time_unit: s` or a `time_format`"
                raise BadTime(f"{written} is a duration, but the times are steps", fix)
            return min(int(Decimal(duration[1]) * NANOSECONDS[duration[2]]), FAR)
        if self.is_step:
            return min(int(Decimal(str(written)) * 10**self.step_decimals), _LARGEST)
        fix = f"give it a unit, as in `{key}: {written}d` or `{key}: {written}s`"
        if any(reading.has_dates for reading in self.readings):
            raise BadTime(f"{written} is a plain number, but the times are dates", fix)
        try:
            return min(int(Decimal(str(written)) * self.unit()), FAR)
        except BadTime as error:
            raise BadTime(str(error), fix) from None

    def moment(self, written: float | str) -> int:
        """A time from the schema, in ticks. Between two ticks, it is the later one."""
        text = str(written)
        if self.is_step:
            return min(max(read_step(text, self.step_decimals), -_LARGEST), _LARGEST)
        is_relative = any(reading.is_relative for reading in self.readings)
        unit = self.unit() if is_relative and not is_date(text) else None
        return read_instant(text, TimeConvention(self._described(), unit=unit, is_relative=is_relative))

    def is_unix_time(self, number: str) -> bool:
        """Whether a number is too large to be a span of these times: 30 years or more, so a Unix time after 1999."""
        return abs(Decimal(number)) * self.unit() >= _LONGEST_SPAN


def is_date(text: str) -> bool:
    """Whether a text spells a date, and not as a bare number."""
    return parse_time(text).form >= Form.DATE
