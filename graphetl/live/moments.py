"""The time of a request, as the ticks of a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from graphetl.arrays.threads import cached_property
from graphetl.errors import RequestError
from graphetl.expressions.numbers import FLOAT32_INTEGERS
from graphetl.expressions.scalar_times import BadTime, TimeConvention, read_instant, read_step
from graphetl.expressions.times import FAR
from graphetl.live.arguments import convert_to_python
from graphetl.text import quoted

_LEGACY_DIGIT_LAYOUTS = ["%Y%m", "%Y%m%d", "%Y%m%d%H%M%S"]  # 0.2.0 ends `layouts` with these for `has_digit_dates`
_ISO_CONVENTION = TimeConvention()


@dataclass(frozen=True)
class RequestClock:
    """How one column of times was read, as far as a request needs to know. 0.2.0 stores the first three fields."""

    step_decimals: int | None  # a step's tick is its number times ten to this power; None if the times are instants
    relative_unit: int | None  # the nanoseconds in one of its numbers, if those are too small to be Unix times
    layouts: Sequence[str]  # its `time_format`, if it has one
    day_first: bool | None = None
    has_digit_dates: bool = False
    unix_unit: int | None = None  # the nanoseconds in one of its numbers, if those are Unix times
    is_unit_stated: bool = False  # by `time_unit`

    @cached_property
    def _convention(self) -> TimeConvention:
        has_legacy_layouts = list(self.layouts[-3:]) == _LEGACY_DIGIT_LAYOUTS
        layouts = self.layouts[:-3] if has_legacy_layouts else self.layouts
        return TimeConvention(
            layout=layouts[0] if layouts else None,
            day_first=self.day_first,
            has_digit_dates=self.has_digit_dates or has_legacy_layouts,
            unit=self.relative_unit or self.unix_unit,
            is_stated=self.is_unit_stated,
            is_relative=self.relative_unit is not None,
        )

    def ticks(self, time: object) -> int:
        """Of text, a number, a date, a datetime or NumPy's datetime64. A time with no zone is in UTC."""
        time = convert_to_python(time)
        text = str(np.datetime_as_string(time, "ns") if isinstance(time, np.datetime64) else time).strip()
        if isinstance(time, np.float32) and abs(time) >= FLOAT32_INTEGERS:
            raise RequestError(
                f"the time {text} is a float32 of 2^24 or more and has lost digits: pass int64 or float64"
            )
        try:
            if self.step_decimals is not None:
                ticks = read_step(text, self.step_decimals)
            else:
                is_date_object = isinstance(time, date | np.datetime64)
                ticks = read_instant(text, _ISO_CONVENTION if is_date_object else self._convention)
        except BadTime as error:
            fix = error.fix if self.step_decimals is None else "pass a number"
            raise RequestError(f"the time {error}: {fix}") from None
        if abs(ticks) >= FAR:
            raise RequestError(f"the time {quoted(text)} is too far from today: check its year or its unit")
        return ticks
