"""Cells to times as they are written: dates and bare numbers. `clock` decides what they mean.

An instant is an int64 of nanoseconds since 1970 UTC. Those end in the year 2262, but tables use dates such as
9999-12-31 for "never". So from `FAR` on, an instant counts milliseconds: it keeps its order, and cannot wrap around.
"""

from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl import limits
from graphetl.arrays.segments import counts_of
from graphetl.arrays.types import I32, I64, U8
from graphetl.arrays.values import Texts
from graphetl.errors import Rule
from graphetl.expressions import date_kernels
from graphetl.expressions.layouts import compile_default_layouts, compile_layout
from graphetl.expressions.numbers import FLOAT32_INTEGERS, Normalizer, read_decimals
from graphetl.expressions.text_kernels import IS_NUMBER, OVERFLOWS
from graphetl.expressions.units import BILLION as BILLION
from graphetl.expressions.units import NANOSECONDS

FAR_SECONDS = limits.TIME_SECONDS
FAR = FAR_SECONDS * BILLION
DAY = 86_400 * BILLION
_LAST_SECOND = 10**13  # later times all become this one

NOT_A_TIME = Rule("not a time", "write 2024-01-31, 2024-01-31T09:30:00Z or a Unix time, or set `time_format`")

_ZERO, _NINE = b"09"
_FLOAT_DIGITS_BOUND = 1e16  # smaller whole floats are spelled without an exponent


class Form(IntEnum):
    """How one cell is written."""

    EMPTY = date_kernels.EMPTY
    UNREADABLE = date_kernels.UNREADABLE
    NUMBER = date_kernels.NUMBER
    DATE = date_kernels.DATE
    DAY_FIRST = date_kernels.DAY_FIRST  # 13/02/2024
    MONTH_FIRST = date_kernels.MONTH_FIRST  # 02/13/2024
    EITHER_FIRST = date_kernels.EITHER_FIRST  # 01/02/2024


class WrittenTime(NamedTuple):
    """One entry of `WrittenTimes`."""

    form: int
    whole: int
    part: int


@dataclass(frozen=True)
class WrittenTimes:
    """A column of times before their meaning is settled. Each array is [cells].

    A number is `wholes` plus `parts` billionths. A date is the instant in `wholes`. Where either the day or the month
    could come first, `wholes` reads the day first, and the other reading is `parts` days later.
    """

    forms: U8
    wholes: I64
    parts: I32

    def __len__(self) -> int:
        return len(self.forms)

    def __getitem__(self, rows: slice) -> "WrittenTimes":
        return WrittenTimes(self.forms[rows], self.wholes[rows], self.parts[rows])

    def text(self, row: int) -> str:
        """One cell, spelled again for a message."""
        whole = int(self.wholes[row])
        if self.forms[row] == Form.NUMBER:
            return str(whole) if not self.parts[row] else str(whole + self.parts[row] / BILLION)
        year, month, day = instant_text(whole)[:10].split("-")
        if self.forms[row] == Form.MONTH_FIRST:
            return f"{month}/{day}/{year}"
        return instant_text(whole) if self.forms[row] == Form.DATE else f"{day}/{month}/{year}"


def instants(seconds: I64, nanoseconds: I64) -> I64:
    """The instants that lie `nanoseconds` after `seconds`, which must be above -FAR_SECONDS."""
    near = seconds * BILLION + nanoseconds
    if seconds.max(initial=0) < FAR_SECONDS:
        return near
    far = FAR + (seconds.clip(max=_LAST_SECOND) - FAR_SECONDS) * 1000 + nanoseconds // 10**6
    return np.where(seconds < FAR_SECONDS, near, far)


def add_days(ticks: I64, days: I32) -> I64:
    """Return the instants that lie `days` after `ticks`, on either side of FAR. `days` is within a year."""
    if ticks.max(initial=0) < FAR - 366 * DAY:
        return ticks + days.astype(np.int64) * DAY
    seconds, nanoseconds = np.divmod(ticks.clip(max=FAR), BILLION)
    far_seconds, milliseconds = np.divmod(ticks.clip(min=FAR) - FAR, 1000)
    return instants(seconds + far_seconds + days.astype(np.int64) * 86_400, nanoseconds + milliseconds * 10**6)


def nanoseconds_of(instant: int) -> int:
    """The true distance of an instant from 1970, which may not fit int64."""
    return instant if instant < FAR else FAR + (instant - FAR) * 10**6


def compute_instant(nanoseconds: int) -> int:
    """Return the instant at a true distance from 1970. It is the inverse of `nanoseconds_of`."""
    return nanoseconds if nanoseconds < FAR else FAR + (min(nanoseconds, _LAST_SECOND * BILLION) - FAR) // 10**6


def instant_text(instant: int) -> str:
    """An instant in ISO form, to the second."""
    return str(np.datetime64(nanoseconds_of(instant) // BILLION, "s")).removesuffix("T00:00:00")


def parse_times(
    cells: pa.Array | pa.ChunkedArray, layout: str | None = None, normalize_numbers: Normalizer | None = None
) -> WrittenTimes:
    """Parse text or typed Parquet cells. `layout` is a strptime format that text and numbers must have.

    `normalize_numbers` applies to text, where it is read as numbers.
    """
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _typed_dates(cells)
    if pa.types.is_floating(cells.type):
        cells = _exact_floats(cells)
        normalize_numbers = None
    if layout is None and pa.types.is_signed_integer(cells.type):
        forms = _create_forms(cells, Form.NUMBER)
        return WrittenTimes(forms, cells.cast(pa.int64()).fill_null(0).to_numpy(), np.zeros(len(cells), np.int32))
    if pa.types.is_nested(cells.type):
        return _create_unread_times(len(cells))

    texts = Texts.from_arrow(cells.cast(pa.large_string()))
    if layout is not None:
        return _add_dates(_create_unread_times(len(texts)), texts, layout)
    if (typed := _cast_plain_times(texts)) is not None:
        return parse_times(typed)
    numbers = texts
    if normalize_numbers and not pa.types.is_decimal(cells.type):
        numbers = Texts.from_arrow(normalize_numbers(texts.to_arrow()))
    flags, wholes, parts = read_decimals(numbers, allow_padding=True)
    is_number = _is_number(flags)
    forms = np.where(is_number, np.uint8(Form.NUMBER), np.uint8(Form.UNREADABLE))
    times = WrittenTimes(forms, wholes, parts)
    return times if is_number.all() else _add_dates(times, texts, None)


@lru_cache(maxsize=4096)  # a filter reads its constants again for each batch
def parse_time(text: str, layout: str | None = None) -> WrittenTime:
    """Parse one text with the kernels of `parse_times`, without the overhead of its array operations."""
    encoded = text.encode(errors="replace")
    texts = Texts(np.array((0, len(encoded))), np.frombuffer(encoded, np.uint8))
    if layout is None and ":" not in text:  # saves a call for most dates
        flags, wholes, parts = read_decimals(texts, allow_padding=True)
        if _is_number(flags.item()):
            return WrittenTime(Form.NUMBER, wholes.item(), parts.item())
    forms = np.array((date_kernels.UNREADABLE,), np.uint8)
    day_shifts = np.zeros(1, np.int32)
    seconds, nanoseconds = _match_layouts(texts, layout, forms, day_shifts)
    return WrittenTime(forms.item(), compute_instant(seconds.item() * BILLION + nanoseconds.item()), day_shifts.item())


def _is_number(flags: Any) -> Any:
    """Takes one cell's flags or an array of them."""
    return flags & (IS_NUMBER | OVERFLOWS) == IS_NUMBER


def _create_forms(cells: pa.Array, form: Form) -> U8:
    """Return `form` for each typed cell, and EMPTY for a null."""
    forms = np.full(len(cells), form, np.uint8)
    if cells.null_count:
        forms[np.asarray(cells.is_null())] = Form.EMPTY
    return forms


def _create_unread_times(count: int) -> WrittenTimes:
    return WrittenTimes(np.full(count, Form.UNREADABLE, np.uint8), np.zeros(count, np.int64), np.zeros(count, np.int32))


def _add_dates(times: WrittenTimes, texts: Texts, layout: str | None) -> WrittenTimes:
    """Parse the cells of `times` that are still unreadable, in place. Their `wholes` must be 0."""
    times.wholes[:] += instants(*_match_layouts(texts, layout, times.forms, times.parts))
    return times


def _match_layouts(texts: Texts, layout: str | None, forms: U8, day_shifts: I32) -> tuple[I64, I64]:
    """Update `forms` and `day_shifts`, and return the dates' seconds and nanoseconds. Other cells get 0."""
    program = compile_default_layouts() if layout is None else compile_layout(layout)
    fields = np.empty(date_kernels.FIELD_COUNT, np.int64)
    seconds = np.zeros(len(forms), np.int64)
    nanoseconds = np.zeros(len(forms), np.int64)
    date_kernels.match_layouts(
        texts.offsets, texts.data, *program, 1 - FAR_SECONDS, fields, forms, seconds, nanoseconds, day_shifts
    )
    return seconds, nanoseconds


def _cast_plain_times(texts: Texts) -> pa.Array | None:
    """Return a column of only digits, or of only ISO dates with no zone, as Arrow casts it. This compiles no kernel."""
    array = texts.to_arrow()
    lengths = counts_of(texts.offsets)
    with suppress(pa.ArrowInvalid):
        if lengths.all() and texts.data.min(initial=_ZERO) >= _ZERO and texts.data.max(initial=_NINE) <= _NINE:
            return array.cast(pa.int64())
        array[:1].cast(pa.timestamp("us"))  # failing on all cells would be slow
        has_bare_hour = (lengths == len("2024-01-31 09")).any()  # which only Arrow takes
        return None if has_bare_hour else array.cast(pa.timestamp("us"))
    return None


def _typed_dates(cells: pa.Array) -> WrittenTimes:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("s"), safe=False)
    unit = NANOSECONDS[cells.type.unit]
    seconds, rest = np.divmod(cells.view(pa.int64()).fill_null(0).to_numpy(), BILLION // unit)
    forms = _create_forms(cells, Form.DATE)
    forms[seconds <= -FAR_SECONDS] = Form.UNREADABLE
    return WrittenTimes(forms, instants(seconds, rest * unit), np.zeros(len(cells), np.int32))


def _exact_floats(cells: pa.Array) -> pa.Array:
    """Floats as int64, or else as text. A float32 past 2^24 has lost whole seconds, so it is made unreadable."""
    if cells.type == pa.float16():
        cells = cells.cast(pa.float32())
    floats = cells.fill_null(0).to_numpy()
    is_rounded = (np.abs(floats) >= FLOAT32_INTEGERS) & (cells.type == pa.float32())
    is_integer = (np.abs(floats) < _FLOAT_DIGITS_BOUND) & (floats == floats.round()) & ~is_rounded
    integers = pc.if_else(is_integer, cells, None).cast(pa.int64(), safe=False)
    if is_integer.all():
        return integers
    texts = pc.if_else(is_rounded, "rounded", pc.if_else(is_integer, None, cells).cast(pa.large_string()))
    return pc.coalesce(integers.cast(pa.large_string()), texts)
