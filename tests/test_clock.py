"""The reading of times, checked against Python's datetime."""

from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphetl.expressions import digit_dates
from graphetl.expressions.clock import (
    BadTime,
    Clock,
    Numbers,
    choose_reading,
    is_date,
    misfits,
    step_decimals_of,
    ticks_of,
)
from graphetl.expressions.times import FAR, Form, instant_text, nanoseconds_of, parse_times

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MOMENTS = st.lists(st.datetimes(datetime(1679, 1, 1), datetime(2260, 12, 31)), min_size=1, max_size=20)
EXAMPLES = [datetime(1999, 12, 31, 23, 59, 58, 123000), datetime(2024, 2, 29, 0, 30), datetime(2031, 7, 4, 12, 0, 1)]


def nanoseconds(moment):
    """Since 1970. A moment with no zone is in UTC."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - EPOCH) // timedelta(microseconds=1) * 1000


def reading_of(cells, time_unit=None):
    return choose_reading(parse_times(pa.array(cells)), time_unit)


def broken_rules(cells):
    """The name of the rule that each misfit cell breaks."""
    times = parse_times(pa.array(cells))
    found = misfits(times, choose_reading(times, None))
    return {cells[row]: rule.name for rule, wrong, _ in found for row in np.flatnonzero(wrong)}


def ticks(cells, time_unit=None, layout=None):
    """The ticks of a column in which nothing is wrong."""
    times = parse_times(pa.array(cells), layout)
    reading = choose_reading(times, time_unit)
    assert Form.UNREADABLE not in times.forms
    assert not any(wrong.any() for _, wrong, _ in misfits(times, reading))
    return ticks_of(times, reading, step_decimals_of([reading])).tolist()


def clock_of(cells, time_unit=None):
    reading = reading_of(cells, time_unit)
    return Clock((reading,), step_decimals_of([reading]))


@given(MOMENTS)
def test_iso_times(moments):
    assert ticks([moment.isoformat() for moment in moments]) == [nanoseconds(moment) for moment in moments]


@given(MOMENTS, st.integers(-12 * 60, 14 * 60))
def test_a_zone_moves_the_instant(moments, minutes):
    zoned = [moment.replace(tzinfo=timezone(timedelta(minutes=minutes))) for moment in moments]
    assert ticks([moment.isoformat() for moment in zoned]) == [nanoseconds(moment) for moment in zoned]


@given(MOMENTS)
def test_typed_times_and_dates(moments):
    midnights = [datetime(moment.year, moment.month, moment.day) for moment in moments]
    assert ticks(moments) == [nanoseconds(moment) for moment in moments]
    assert ticks([moment.date() for moment in moments]) == [nanoseconds(midnight) for midnight in midnights]


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d",
        "%Y/%m/%d %H:%M",
        "%Y.%m.%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S UTC",
        "%d %B %Y",
        "%B %d, %Y %I:%M %p",
        "%d-%b-%Y",
        "%d/%m/%Y",
        "%d.%m.%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%Y%m",
        "%Y%m%d",
        "%Y%m%d%H%M%S",
    ],
)
def test_usual_layouts_need_no_format(layout):
    cells = [moment.strftime(layout) for moment in EXAMPLES]
    assert ticks(cells) == [nanoseconds(datetime.strptime(cell, layout)) for cell in cells]


@pytest.mark.parametrize("layout", ["%Y%m%d%H", "%d%m%Y", "%m%d%Y", "%Y-%j", "%H:%M on %d/%m/%Y"])
def test_a_stated_format(layout):
    cells = [moment.strftime(layout) for moment in EXAMPLES]
    assert ticks(cells, layout=layout) == [nanoseconds(datetime.strptime(cell, layout)) for cell in cells]


def test_a_date_stored_as_a_number_has_lost_its_leading_zero():
    assert ticks([4072031], layout="%d%m%Y") == [nanoseconds(datetime(2031, 7, 4))]


@pytest.mark.parametrize("text", ["2023-02-29", "2024-13-01", "2024-01-31 25:00", "31/31/2024", "1600-01-01", "soon"])
def test_what_is_not_a_time(text):
    assert parse_times(pa.array([text, "", None])).forms.tolist() == [Form.UNREADABLE, Form.EMPTY, Form.EMPTY]
    assert not is_date(text)


@pytest.mark.parametrize(("unit", "size"), [("s", 10**9), ("ms", 10**6), ("us", 10**3), ("ns", 1)])
def test_unix_times_are_known_by_their_size(unit, size):
    numbers = [nanoseconds(moment) // size for moment in EXAMPLES]
    assert reading_of(numbers).numbers == unit
    assert ticks(numbers) == [number * size for number in numbers]


def test_fractions_of_unix_seconds_are_exact():
    moment = datetime.fromtimestamp(1_700_000_000, UTC).replace(microsecond=123456)
    assert ticks(["1700000000.123456"]) == [nanoseconds(moment)]


def test_a_stated_unit_makes_small_numbers_instants():
    expected = [nanoseconds(EPOCH + timedelta(seconds=seconds)) for seconds in (-1.5, 0, 90)]
    assert ticks(["-1.5", "0", "90"], time_unit="s") == expected


def test_small_numbers_are_steps_with_their_decimals():
    assert reading_of(["1", "2.25"]).is_step
    assert ticks(["-0.5", "1", "2.25"]) == [-50, 100, 225]


def test_far_dates_keep_their_order_and_their_distance():
    moments = [datetime(2260, 1, 1), datetime(2262, 4, 12), datetime(3000, 1, 1, 0, 0, 0, 1000), datetime(9999, 12, 31)]
    found = ticks([moment.isoformat() for moment in moments])
    assert found[0] < FAR < found[1] < found[2] < found[3]
    assert [nanoseconds_of(instant) for instant in found] == [nanoseconds(moment) for moment in moments]
    assert instant_text(found[-1]) == "9999-12-31"


@given(MOMENTS)
def test_an_instant_is_shown_to_the_second(moments):
    for moment in moments:
        assert datetime.fromisoformat(instant_text(nanoseconds(moment))) == moment.replace(microsecond=0)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01/02/2024", "03/03/2024"], {"01/02/2024": "ambiguous date"}),
        (["13/02/2024", "14/02/2024", "02/15/2024"], {"02/15/2024": "ambiguous date"}),
        (["2024-01-31", "7"], {"7": "ambiguous time"}),
        (["2024013109"], {"2024013109": "ambiguous time"}),
        (["31122023"], {"31122023": "ambiguous time"}),
        (["20240131", "20240201", "20240230"], {"20240230": "mixed times"}),
        (["1700000000", "1700000001", "1700000000000"], {"1700000000000": "mixed times"}),
    ],
)
def test_cells_with_no_single_reading(cells, expected):
    assert broken_rules(cells) == expected


@pytest.mark.parametrize("year", [1900, 2000, 2023, 2024])
def test_digits_spell_just_the_days_of_the_calendar(year):
    days = [date(year, 1, 1) + timedelta(days) for days in range(366)]
    expected = {
        int(f"{day:%Y%m%d}"): nanoseconds(datetime(year, day.month, day.day)) for day in days if day.year == year
    }
    numbers = year * 10**4 + np.arange(10**4)
    spells, instants = digit_dates.read_digits(numbers)
    assert dict(zip(numbers[spells].tolist(), instants[spells].tolist(), strict=True)) == expected


@given(MOMENTS, st.sampled_from(list(digit_dates.LAYOUTS)))
def test_digits_of_each_width(moments, width):
    texts = [moment.strftime("%Y%m%d%H%M%S%f")[:width] for moment in moments]
    layout = digit_dates.LAYOUTS[width].replace("%3f", "%f")
    spells, instants = digit_dates.read_digits(np.array([int(text) for text in texts]))
    assert spells.all()
    assert instants.tolist() == [nanoseconds(datetime.strptime(text, layout)) for text in texts]


def test_digits_that_spell_no_time():
    numbers = np.array([0, -20240131, 2024013, 2024013124, 202401310960, 20240131093060])
    assert not digit_dates.read_digits(numbers)[0].any()


@pytest.mark.parametrize(
    ("written", "length"),
    [
        ("250ms", timedelta(milliseconds=250)),
        ("90s", timedelta(seconds=90)),
        ("5 m", timedelta(minutes=5)),
        ("1.5h", timedelta(hours=1.5)),
        ("30d", timedelta(days=30)),
        ("2w", timedelta(weeks=2)),
    ],
)
def test_spans(written, length):
    assert clock_of(["2024-01-31"]).span(written) == nanoseconds(EPOCH + length)


def test_a_bare_span_is_in_the_unit_of_the_column():
    assert clock_of([1_700_000_000_000]).span(1500) == nanoseconds(EPOCH + timedelta(milliseconds=1500))
    assert clock_of(["1", "2.25"]).span(1.5) == 150


@pytest.mark.parametrize("written", ["2024-01-31", "2024-01-31T01:00:00+01:00", 20240131, 1706659200, 1706659200000])
def test_a_moment_in_the_schema_is_read_as_a_cell_is(written):
    assert clock_of([1_700_000_000]).moment(written) == nanoseconds(datetime(2024, 1, 31))


def test_a_moment_between_steps_is_the_later_one():
    assert clock_of([1, 2, 3]).moment(1.2) == 2


def test_steps_and_instants_do_not_meet():
    steps = clock_of([1, 2, 3])
    dates = clock_of(["2024-01-31"])
    with pytest.raises(BadTime, match="is a duration, but the times are steps"):
        steps.span("1d")
    with pytest.raises(BadTime, match="is a date, but the times are steps"):
        steps.moment("2024-01-31")
    with pytest.raises(BadTime, match="is a plain number, but the times are dates"):
        dates.span(7)
    with pytest.raises(BadTime, match="is a plain number, but the times are dates"):
        dates.moment(7)


def test_a_stated_step_is_never_a_date():
    assert reading_of([20240131]).numbers == Numbers.DIGITS
    assert ticks([20240131], time_unit="step") == [20240131]
