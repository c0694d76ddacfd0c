"""Ticks as text that reads back as the same ticks."""

from decimal import Decimal

from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts
from graphetl.expressions.times import DAY
from graphetl.expressions.units import BILLION


def format_times(ticks: I64, step_decimals: int | None) -> Texts:
    """Return steps as numbers, or with `step_decimals=None` instants in ISO form, with the precision that all need."""
    if step_decimals is not None:
        steps = (Decimal(tick).scaleb(-step_decimals).normalize() for tick in ticks.tolist())
        return Texts.of(f"{step:f}" for step in steps)
    unit = next(name for name, size in (("D", DAY), ("s", BILLION), ("ns", 1)) if not (ticks % size).any())
    return Texts.of(ticks.view("M8[ns]").astype(f"M8[{unit}]").astype(str).tolist())
