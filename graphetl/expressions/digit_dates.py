"""Whole numbers that spell dates, such as 20240305."""

import numpy as np

from graphetl.arrays.types import I64, Mask
from graphetl.expressions.times import FAR_SECONDS, Form, instants, parse_time

LAYOUTS = {
    6: "%Y%m",
    8: "%Y%m%d",
    10: "%Y%m%d%H",
    12: "%Y%m%d%H%M",
    14: "%Y%m%d%H%M%S",
    17: "%Y%m%d%H%M%S%3f",
}
ALSO_UNIX = (10, 12)  # dates with this many digits are also likely Unix times
_LONGEST = max(LAYOUTS)
_POWERS = 10 ** np.arange(19)
_LIKELY_YEARS = range(1900, 2101)
_NEVER = 9999


def widths_of(numbers: I64) -> I64:
    """How many digits each positive number has."""
    return np.searchsorted(_POWERS, numbers, "right")


def read_digits(numbers: I64) -> tuple[Mask, I64]:
    """Which numbers spell a date with the year first, and those dates as instants."""
    widths = widths_of(numbers)
    padded = numbers * _POWERS[(_LONGEST - widths).clip(0)]

    def field(place: int) -> I64:
        return padded // 10**place % 100

    year = padded // 10**13
    month = field(11)
    day = np.where(widths == 6, 1, field(9))
    hour = field(7)
    minute = field(5)
    second = field(3)

    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    seconds = days.astype(np.int64) * 86_400 + hour * 3600 + minute * 60 + second
    spells = np.isin(widths, list(LAYOUTS)) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    spells &= (hour < 24) & (minute < 60) & (second < 60) & (seconds > -FAR_SECONDS)
    return spells, instants(seconds, padded % 1000 * 10**6)


def parse_digit_date(number: int, any_year: bool) -> int | None:
    """Return the instant that one number spells with the year first, or None.

    The year must be a likely one. `any_year` lifts that for the numbers that are no likely Unix times.
    """
    digits = str(number)
    if number < 0 or len(digits) not in LAYOUTS:
        return None
    year = int(digits[:4])
    if not (year in _LIKELY_YEARS or year == _NEVER or (any_year and len(digits) not in ALSO_UNIX)):
        return None
    time = parse_time(digits, LAYOUTS[len(digits)])
    return time.whole if time.form == Form.DATE else None


def likely_year_first(numbers: I64) -> Mask:
    """Which numbers spell a date, year first, that a table is likely to hold."""
    years = numbers // _POWERS[(widths_of(numbers) - 4).clip(0)]
    return read_digits(numbers)[0] & (np.isin(years, _LIKELY_YEARS) | (years == _NEVER))


def likely_year_last(numbers: I64) -> Mask:
    """The same for 31122023 and 12312023."""
    front, years = np.divmod(numbers, 10**4)
    first, second = np.divmod(front, 100)
    month_first = likely_year_first(years * 10**4 + front)
    day_first = likely_year_first(years * 10**4 + second * 100 + first)
    return (front < 10**4) & (numbers > 0) & (month_first | day_first)
