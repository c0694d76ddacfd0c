"""A forecast's times and spans, in ticks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from graphetl import limits
from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts
from graphetl.expressions.clock import BadTime, Clock
from graphetl.expressions.formatting import format_times
from graphetl.expressions.times import FAR
from graphetl.reading.attributes import Attribute
from graphetl.schema.model import Schema
from graphetl.tables.report import Report

KEY = ("samples", "forecast")
_PROBED_EVENTS = 1 << 16


@dataclass(frozen=True)
class Grid:
    """The times of a forecast's samples. Each has a label from the `horizon` after it."""

    times: I64  # rising
    horizon: int
    active: int | None
    clock: Clock

    @staticmethod
    def of(schema: Schema, clock: Clock, event_times: Attribute, report: Report) -> "Grid":
        """That of a schema's forecast, whose events have these times."""
        forecast = schema.samples.forecast
        assert forecast
        horizon = horizon_of(schema, clock)
        every = (
            horizon if forecast.times.every is None else _span(schema, clock, forecast.times.every, "times", "every")
        )
        with _blaming(schema, "times", "start"):
            start = clock.moment(forecast.times.start)
        ticks = np.asarray(event_times.values)
        real_times = ticks[ticks < FAR]  # a later one stands for "never"
        last_whole = int(real_times.max()) + _get_step_length(event_times) - horizon if len(real_times) else start - 1
        with _blaming(schema, "times", "end"):
            end = last_whole if forecast.times.end is None else clock.moment(forecast.times.end)

        count = (end - start) // every + 1
        if count < 1:
            cause = (
                "`end` is before `start`"
                if forecast.times.end is not None
                else "the events end less than a horizon after `start`"
            )
            raise schema.error((*KEY, "times"), f"has no time, as {cause}", "start earlier, or set a later `end`")
        if count > limits.FORECAST_TIMES:
            message = f"has {count:,} times, and the limit is {limits.FORECAST_TIMES:,}"
            raise schema.error((*KEY, "times"), message, "raise `every`, start later, or set `end`")
        if end + horizon >= FAR or start <= -FAR:
            raise schema.error((*KEY, "times"), "reaches too far from today", "check `start`, `end` and `horizon`")
        times = np.array(range(start, end + 1, every), np.int64)
        if forecast.times.end is None:
            _check_coverage(schema, Grid(times, horizon, None, clock), real_times)
        if unfinished := int((times > last_whole).sum()):
            report.note(
                f"forecast: the events end before the horizon does for {unfinished:,} of the times, "
                "so those labels may be incomplete; lower `end`, or leave it out"
            )
        active = None if forecast.active is None else _span(schema, clock, forecast.active, "active")
        return Grid(times, horizon, active, clock)

    def texts(self) -> Texts:
        """The times as the column `time` has them: steps as numbers, and instants in ISO form."""
        return format_times(self.times, self.clock.step_decimals if self.clock.is_step else None)


def _get_step_length(event_times: Attribute) -> int:
    """Return the ticks that the last event's step covers: the year 2006 lasts until 2007. An instant covers none."""
    clock = event_times.clock
    if clock is None or not clock.is_step:
        return 0
    decimals = max(reading.decimals for reading in clock.readings)
    return 10 ** max(clock.step_decimals - decimals, 0)


def _check_coverage(schema: Schema, grid: Grid, event_times: I64) -> None:
    """Raise if most times of a default grid have no event in their horizon, as after one mistyped date."""
    for stride in (len(event_times) // _PROBED_EVENTS + 1, 1):  # a subset usually settles it, and sorts faster
        ordered = np.sort(event_times[::stride])
        empty_count = int((ordered.searchsorted(grid.times) == ordered.searchsorted(grid.times + grid.horizon)).sum())
        if 2 * empty_count <= len(grid.times):
            return
    texts = grid.texts()
    message = (
        f"by default runs from {texts.item(0)} to {texts.item(len(texts) - 1)}, "
        f"but {empty_count:,} of those {len(texts):,} times have no event in their horizon"
    )
    raise schema.error((*KEY, "times"), message, "set `end`, or correct `start` or the times of the last events")


def horizon_of(schema: Schema, clock: Clock) -> int:
    """A forecast's horizon."""
    assert schema.samples.forecast
    return _span(schema, clock, schema.samples.forecast.horizon, "horizon")


def _span(schema: Schema, clock: Clock, written: float | str, *key: str) -> int:
    with _blaming(schema, *key):
        ticks = clock.span(written, key[-1])
        if clock.is_step and Decimal(str(written)).scaleb(clock.step_decimals) % 1:
            raise BadTime(f"{written} has more decimals than any time in the tables", "round it")
        if ticks < 1:
            raise BadTime(f"{written} is shorter than a nanosecond")
    return ticks


@contextmanager
def _blaming(schema: Schema, *key: str) -> Iterator[None]:
    try:
        yield
    except BadTime as error:
        raise schema.error((*KEY, *key), str(error), error.fix) from None
