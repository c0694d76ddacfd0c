"""Time layouts and decimal numbers, against Python's datetime and decimal."""

import random
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from graphetl.expressions.times import Form, nanoseconds_of, parse_time, parse_times

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DATE_LAYOUTS = [
    *("%Y-%m-%d", "%Y%m%d", "%d/%m/%Y", "%m%d%Y", "%d %B %Y", "%a, %b %d %Y", "%Y年%m月%d日"),
    *("%Y-%j", "%G-W%V-%u", "%Y %U %w", "%Y %W %A", "%Y-%m"),
]
CLOCK_LAYOUTS = ["", " %H", "T%H:%M", " %H%M%S", " %I:%M:%S %p", " %H:%M:%S%z"]


def generate_datetimes(seed, count=60):
    """Half of the dates are next to New Year or 29 February."""
    rng = random.Random(seed)
    for _ in range(count):
        zone = timezone(timedelta(minutes=rng.randint(-720, 840)))
        days = rng.choice([rng.randrange(365), rng.choice([-3, -2, -1, 0, 1, 2, 3, 58, 59, 60])])
        year = rng.choice([rng.randint(1680, 2259), 1900, 2000, 9998])
        yield datetime(year, 1, 1, tzinfo=zone) + timedelta(days, rng.randrange(86_400))


def compute_nanoseconds(moment):
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - EPOCH) // timedelta(microseconds=1) * 1000


def parse_column(cells, layout=None):
    """Return each cell's nanoseconds or None, and check that one cell alone gives the same."""
    times = parse_times(pa.array(cells), layout)
    entries = list(zip(times.forms.tolist(), times.wholes.tolist(), times.parts.tolist(), strict=True))
    assert [parse_time(cell, layout) for cell in cells] == entries
    return [nanoseconds_of(whole) if form == Form.DATE else None for form, whole, _ in entries]


@pytest.mark.parametrize("date_layout", DATE_LAYOUTS)
def test_time_format_matches_strptime(date_layout):
    for layout in (date_layout + clock for clock in CLOCK_LAYOUTS):
        cells = [moment.strftime(layout) for moment in generate_datetimes(layout)]
        assert parse_column(cells, layout) == [compute_nanoseconds(datetime.strptime(cell, layout)) for cell in cells]


def test_default_layouts_can_be_mixed_in_one_column():
    rng = random.Random(0)
    dates = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%B %d, %Y", "%b %d %Y", "%d-%b-%Y"]
    clocks = ["", "T%H:%M:%SZ", " %H:%M:%S.%f %z", " %H:%M utc", " %I:%M\N{NARROW NO-BREAK SPACE}%p"]
    cells = []
    expected = []
    for moment in generate_datetimes(0, 500):
        layout = rng.choice(dates) + rng.choice(clocks)
        text = moment.replace(microsecond=rng.randrange(1000) * 1000).strftime(layout)
        cells.append(f" {text}\t")
        expected.append(compute_nanoseconds(datetime.strptime(text, layout)))
    assert parse_column(cells) == expected


@pytest.mark.parametrize("year", [1900, 2000, 2023, 2024])
def test_only_calendar_dates_are_accepted(year):
    days = [datetime(year, 1, 1) + timedelta(index) for index in range(366)]
    expected = {f"{day:%Y-%m-%d}": compute_nanoseconds(day) for day in days}
    cells = [f"{year}-{month:02}-{day:02}" for month in range(14) for day in range(33)]
    assert parse_column(cells) == [expected.get(cell) for cell in cells]


@pytest.mark.parametrize(
    ("layout", "text", "iso_text"),
    [
        ("%s%.f", "1709251200.5", "2024-03-01 00:00:00.5"),
        ("%+", "2024-03-05T09:30:00.25\N{MINUS SIGN}01:30", "2024-03-05 11:00:00.25"),
        ("%c", "Tue Mar  5 09:30:00 2024", "2024-03-05 09:30"),
        ("%D %r", "03/05/69 12:30:00 am", "2069-03-05 00:30"),
        ("%C%y-%m-%d %q", "1924-03-05 1", "1924-03-05"),
        ("%F %T%.3f %Z", "2024-03-05 09:30:00.120 CET", "2024-03-05 09:30:00.12"),
        ("%F %T.%f", "2024-03-05 09:30:00.5000", "2024-03-05 09:30:00.5"),
        ("%F %T", "2016-12-31 23:59:60", "2017-01-01"),
        ("%F", "+2024-03-05", "2024-03-05"),
    ],
)
def test_directives_that_strptime_lacks(layout, text, iso_text):
    assert parse_column([text], layout) == [compute_nanoseconds(datetime.fromisoformat(iso_text))]


@pytest.mark.parametrize(
    ("layout", "text"),
    [
        ("%a %F", "Wed 2024-03-05"),
        ("%F %I:%M", "2024-03-05 09:30"),
        ("%F %E", "2024-03-05 1"),
        ("%m-%d", "03-05"),
        ("%Y-%j", "2023-366"),
        ("%G-W%V-%u", "2024-W53-1"),
        ("%Y %W", "2024 10"),
        ("%F %T%.3f", "2024-03-05 09:30:00.12"),
        ("%F %R%z", "2024-03-05 09:30+2400"),
    ],
)
def test_incomplete_or_contradictory_times_are_rejected(layout, text):
    assert parse_column([text], layout) == [None]


def test_numbers_are_exact_to_nine_decimals():
    rng = random.Random(0)
    mantissas = [f"{rng.randint(-(10**9), 10**9)}.{rng.randrange(10**11)}" for _ in range(300)]
    cells = [f"{mantissa}e{rng.randint(-12, 8)}" for mantissa in mantissas]
    cells += [*mantissas, "1.0000000005", "-1.0000000015", "0.9999999999", ".5", "+5.", str(2**63 - 1), str(-(2**63))]
    expected = [(Form.NUMBER, *divmod(round(Decimal(cell).scaleb(9)), 10**9)) for cell in cells]
    assert [parse_time(cell) for cell in cells] == expected
    for cell in ("1e", "-", ".", "1e19", str(2**63), "0x10", "nan", "1e99999999999999999999"):
        assert parse_time(cell).form == Form.UNREADABLE, cell
