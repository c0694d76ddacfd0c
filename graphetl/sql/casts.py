"""CAST and TRY_CAST."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from graphetl.sql import numbers
from graphetl.sql.conversions import TEMPORAL, convert, read_text
from graphetl.sql.dates import start_of_day
from graphetl.sql.values import Type, Value, cannot, derive, mask_of, rowwise

_INTEGER_BITS = {"TINYINT": 8, "SMALLINT": 16, "INT": 32, "BIGINT": 64}
_FLOATS = {"FLOAT": pa.float32(), "DOUBLE": pa.float64()}
_TEXTS = ("VARCHAR", "NVARCHAR", "CHAR", "TEXT")
_TIMES = ("TIMESTAMP", "TIMESTAMPTZ", "DATETIME")
_DEFAULT_DECIMALS = 3


def as_text(value: Value) -> Value:
    """Any value but a time, spelled out."""
    if value.type in TEMPORAL:
        raise cannot(f"{value.described} has many spellings", "choose one with STRFTIME")
    if value.type not in (Type.NUMBER, Type.STEP, Type.BOOL):
        return convert(value, Type.TEXT)
    texts = value.data
    if pa.types.is_floating(texts.type):  # Arrow would spell 1.0 as 1
        texts = pa.array(texts.to_numpy(zero_copy_only=False).astype(str), mask=mask_of(texts.is_null()))
    return derive(Type.TEXT, texts.cast(pa.large_string()), value)


def _cast(is_lenient: bool, value: Value, target: Value, *sizes: Value) -> Value:
    """With `is_lenient`, what does not convert is NULL, and no failure."""
    name = target.constant("a type")
    if name in _TEXTS:
        return as_text(value)
    if name == "BOOLEAN" and value.type in (Type.NUMBER, Type.STEP):
        return derive(Type.BOOL, numbers.compare("<>", *numbers.alike(value.data, numbers.number(0))), value)
    if name == "BOOLEAN":
        return _read(value, Type.BOOL, is_lenient)
    if name in _TIMES:
        return _read(value, Type.INSTANT, is_lenient)
    if name == "DATE":
        return start_of_day(_read(value, Type.INSTANT, is_lenient))
    if name not in (*_FLOATS, *_INTEGER_BITS, "DECIMAL"):
        raise cannot(f"there is no CAST to {name}")

    number = _read(value, Type.NUMBER, is_lenient)
    if name in _FLOATS:
        return derive(Type.NUMBER, numbers.as_float(number.data, _FLOATS[name]), number)
    if name == "DECIMAL":
        places = sizes[1].constant("a size") if sizes[1:] else 0 if sizes else _DEFAULT_DECIMALS
        rounded = numbers.rounded(number.data, places, "half_towards_infinity")
        return derive(Type.NUMBER, numbers.as_decimal(rounded, places), number)
    return _as_integer(number, _INTEGER_BITS[name], is_lenient)


def _read(value: Value, wanted: Type, is_lenient: bool) -> Value:
    is_text = value.type in (Type.TEXT, Type.UNDECLARED)
    if not is_text or (value.is_constant and wanted == Type.INSTANT):
        return convert(value, wanted)
    read = read_text(value, wanted)
    return replace(read, failures=value.failures) if is_lenient else read


def _as_integer(number: Value, bits: int, is_lenient: bool) -> Value:
    """Databases differ on whether 1.5 becomes 1 or 2, so a fraction always fails."""

    def compare(operator: str, other: object) -> object:
        return numbers.compare(operator, *numbers.alike(number.data, other))

    has_fraction = mask_of(compare("<>", numbers.rounded(number.data, 0, "down")))
    number = number.failing(has_fraction, "is not a whole number", "say how to round it: ROUND, FLOOR or TRUNC")
    bound = 1 << (bits - 1)
    is_outside = mask_of(rowwise(pc.or_, compare("<", numbers.number(-bound)), compare(">=", numbers.number(bound))))
    fitting = number.failing(is_outside, f"does not fit {bits} bits", "CAST it to BIGINT or DOUBLE")
    return derive(Type.NUMBER, fitting.data.cast(pa.int64(), safe=False), number if is_lenient else fitting)


CASTS: dict[str, Callable[..., Value]] = {"CAST": partial(_cast, False), "TRY_CAST": partial(_cast, True)}
