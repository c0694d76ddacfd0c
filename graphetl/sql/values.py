"""The typed value of an expression for some rows, and the rows on which it could not be computed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl.arrays.types import Mask
from graphetl.expressions.clock import Clock
from graphetl.expressions.numbers import Normalizer
from graphetl.sql.tree import SqlError

Arrow = Any  # a pyarrow array: one entry per row, or a single one that stands for all rows


class Type(StrEnum):
    """A value's type, as messages call it."""

    NULL = "NULL"
    BOOL = "true or false"
    NUMBER = "a number"
    STEP = "a step number"
    TEXT = "text"
    INSTANT = "a time"
    DURATION = "a duration"
    UNDECLARED = "a column with no declared type"  # text that is read as whatever it meets


@dataclass(frozen=True)
class Complaint:
    """Why a value could not be computed. With `column`, it is about that column's cell."""

    text: str
    fix: str
    column: str = ""


@dataclass(frozen=True, eq=False)
class Value:
    """Instants and durations are exact numbers of nanoseconds. A row that has a failure is NULL in `data`."""

    type: Type
    data: Arrow
    column: str = ""  # its name, while it is still a column's own cells
    is_constant: bool = False
    clock: Clock = field(default_factory=Clock)  # how the times behind it are written
    months: int = 0  # of an INTERVAL, beside its nanoseconds
    normalize_numbers: Normalizer | None = None  # for the numbers in its text
    failures: dict[Complaint, Mask] = field(default_factory=dict)
    conversions: dict[Type, "Value"] = field(default_factory=dict, init=False)  # a long filter reads a column once

    @property
    def described(self) -> str:
        """What a message calls it."""
        return f"{self.column} ({self.type})" if self.column else str(self.type)

    def constant(self, what: str) -> Any:
        """The Python value of an argument that must be the same for all rows."""
        if not self.is_constant or self.type == Type.NULL:
            raise cannot(f"{what} must be written out")
        return self.data[0].as_py()

    def failing(self, rows: Mask, text: str, fix: str) -> "Value":
        """This value, but with `rows` failed."""
        if not rows.any():
            return self
        if self.is_constant:
            raise cannot(f"a constant {text}", fix)
        failures = _merged([self.failures, {Complaint(text, fix, self.column): rows}])
        return replace(self, data=with_nulls(self.data, rows), failures=failures)


def cannot(reason: str, fix: str = "") -> SqlError:
    """The error for an expression whose types do not fit."""
    return SqlError(f"cannot be evaluated: {reason}", fix)


def derive(result: Type, data: Arrow, *operands: Value) -> Value:
    """A value that is computed from others. It fails wherever one of them does."""
    failures = _merged(operand.failures for operand in operands)
    if failures:
        data = with_nulls(data, np.logical_or.reduce(list(failures.values())))
    readings = dict.fromkeys(reading for operand in operands for reading in operand.clock.readings)
    is_constant = all(operand.is_constant for operand in operands)
    return Value(result, data, is_constant=is_constant, clock=Clock(tuple(readings)), failures=failures)


def counting_only(value: Value, rows: Mask) -> Value:
    """A value that matters only in `rows`, so that its failures in other rows are none."""
    if not value.failures:
        return value
    narrowed = {complaint: failed & rows for complaint, failed in value.failures.items()}
    return replace(value, failures={complaint: failed for complaint, failed in narrowed.items() if failed.any()})


def _merged(all_failures: Iterable[dict[Complaint, Mask]]) -> dict[Complaint, Mask]:
    merged: dict[Complaint, Mask] = {}
    for failures in all_failures:
        for complaint, rows in failures.items():
            merged[complaint] = merged[complaint] | rows if complaint in merged else rows
    return merged


def rowwise(function: Callable[..., Arrow], *arrays: Arrow) -> Arrow:
    """Call one of Arrow's functions. An array of one entry stands for all rows."""
    if all(len(array) == 1 for array in arrays):
        return function(*arrays)
    return function(*(array[0] if len(array) == 1 else array for array in arrays))


def with_nulls(data: Arrow, rows: Mask) -> Arrow:
    """`data`, but NULL in `rows`."""
    return rowwise(pc.if_else, pa.array(rows), pa.nulls(1, data.type), data)


def mask_of(truths: Arrow) -> Mask:
    """Which rows are true. NULL is not."""
    if not len(truths):
        return np.zeros(0, bool)
    known = truths.fill_null(False) if truths.null_count else truths
    bits = np.frombuffer(known.buffers()[1], np.uint8)  # NumPy unpacks them many times faster than Arrow
    return np.unpackbits(bits, count=known.offset + len(known), bitorder="little")[known.offset :].view(bool)
