"""The columns that hops read: in filters, as weights and as sort keys."""

from dataclasses import dataclass, replace

import pyarrow as pa

from graphetl.arrays.segments import counts_of
from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts, take
from graphetl.expressions.clock import Clock
from graphetl.records.seeds import AttributeValues
from graphetl.sql.conversions import time_value
from graphetl.sql.values import Type, Value, with_nulls


@dataclass(frozen=True, eq=False)
class Attribute(AttributeValues):
    """A column that hops read, with what SQL must know of its type."""

    clock: Clock | None = None  # if the values are the ticks of times
    is_declared: bool = True

    @staticmethod
    def of_text(texts: Texts, is_declared: bool) -> "Attribute":
        """Text in which an empty cell is NULL."""
        return Attribute(texts, counts_of(texts.offsets) > 0, is_declared=is_declared).simplified()

    def simplified(self) -> "Attribute":
        """The same, without a `valid` that is true everywhere."""
        return replace(self, valid=None) if self.valid is not None and self.valid.all() else self

    def sql_value(self, rows: I64, name: str) -> Value:
        """The given rows, as SQL reads them under `name`."""
        values = take(self.values, rows)
        valid = None if self.valid is None else self.valid.take(rows)
        if isinstance(values, Texts):
            value = Value(Type.TEXT if self.is_declared else Type.UNDECLARED, values.to_arrow(), name)
        elif self.clock:
            return time_value(values, valid, self.clock, name)
        else:
            value = Value(Type.BOOL if values.dtype == bool else Type.NUMBER, pa.array(values), name)
        return value if valid is None else replace(value, data=with_nulls(value.data, ~valid))
