"""Lengths of time, as a schema writes them. `expressions.clock` turns them into ticks."""

from typing import Annotated

from pydantic import AfterValidator

from graphetl.expressions.units import DURATION
from graphetl.expressions.units import NANOSECONDS as NANOSECONDS
from graphetl.schema.base import Mistake

_UNITS = ", ".join(NANOSECONDS) + "; m is minutes, so write a month as 30d"


def amount_of(span: float | str) -> float | None:
    """The number in a span, without its unit. None if it is no span."""
    if not isinstance(span, str):
        return span
    duration = DURATION.fullmatch(span)
    return float(duration[1]) if duration else None


def _positive(span: float | str) -> float | str:
    if (amount_of(span) or 0) <= 0:
        raise Mistake(f"a length of time is a positive number, alone or with a unit: {_UNITS}")
    return span


def _signed(span: float | str) -> float | str:
    if amount_of(span) is None:
        raise Mistake(f"a shift in time is a number, alone or with a unit: {_UNITS}")
    return span


Span = Annotated[int | float | str, AfterValidator(_positive)]
Shift = Annotated[int | float | str, AfterValidator(_signed)]
