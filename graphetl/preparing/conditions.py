"""A hop's `where`: SQL over edge.x, neighbor.x, sample.x and previous.x."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import numpy as np

from graphetl.arrays.memory import Scratch
from graphetl.arrays.segments import NOTHING
from graphetl.arrays.types import I64, Mask
from graphetl.arrays.values import collect, pieces_of
from graphetl.errors import GraphETLError
from graphetl.expressions.clock import Clock
from graphetl.graph.adjacency import Adjacency
from graphetl.reading.attributes import Attribute
from graphetl.records.seeds import AttributeValues
from graphetl.sampling.plan import Candidates, FilterColumn, SavedFilter
from graphetl.sql.expression import Expression
from graphetl.sql.tree import Column, SqlError
from graphetl.text import nearest, quoted

if TYPE_CHECKING:  # the read side loads this module, and must not load pydantic
    from graphetl.schema.model import Schema

Attributes = Mapping[str, Attribute]
SCOPES = ("edge", "neighbor", "sample", "previous")


def require(attributes: Attributes, scope: str, name: str, owner: str) -> Attribute:
    """The attribute that `scope.name` stands for. `owner` is what a message calls the table."""
    if name not in attributes:
        raise SqlError(
            f"{scope}.{name}: {owner} has no attribute {quoted(name)}; {nearest(name, attributes)}. "
            "Declare it under `attributes`, or leave the type out with the hop's `edges`"
        )
    return attributes[name]


def scopes_read_by(expression: Expression) -> set[str]:
    """Which of edge, neighbor, sample and previous an expression reads."""
    return {column.scope.lower() for column in expression.columns}


def sample_attributes_of(schema: "Schema") -> set[str]:
    """The names that the hops' filters read after `sample.`. The schema must have been built from."""
    columns = [column for hop in schema.sampling.hops if hop.where for column in Expression(hop.where).columns]
    return {column.name for column in columns if column.scope.lower() == "sample"}


class Condition:
    """A filter, bound to the attributes of one edge type. `scopes` gives each scope's owner and attributes."""

    def __init__(self, expression: Expression, scopes: Mapping[str, tuple[str, Attributes]]) -> None:
        self._expression = expression
        self._attributes = {column: _bind(column, scopes) for column in expression.columns}
        self._evaluate(self._attributes, dict.fromkeys(scopes, NOTHING), 0)  # types that do not fit show with no row

    def arrange(self, adjacency: Adjacency, scratch: Scratch) -> None:
        """Copy the edge's and the neighbour's columns into the order of the slots, which a scan then reads in runs."""
        rows_by_scope = {"edge": adjacency.rows, "neighbor": adjacency.sources}
        for column, attribute in self._attributes.items():
            if (rows := rows_by_scope.get(column.scope.lower())) is not None:
                values = collect(pieces_of(attribute.values, rows), scratch)
                valid = None if attribute.valid is None else collect(pieces_of(attribute.valid, rows), scratch)
                self._attributes[column] = replace(attribute, values=values, valid=valid)

    def saved(self) -> SavedFilter:
        """What a live dataset keeps of it, once it has been arranged."""
        columns = []
        for column, attribute in self._attributes.items():
            scope = column.scope.lower()
            kept = attribute.take(NOTHING) if scope == "sample" else attribute
            clock = asdict(kept.clock) if kept.clock else None
            values = AttributeValues(kept.values, kept.valid)
            columns.append(FilterColumn(scope, column.name, values, kept.is_declared, clock))
        return SavedFilter(self._expression.text, columns)

    @staticmethod
    def restored(saved: SavedFilter) -> "Condition":
        """The inverse of `saved`."""
        attributes: dict[str, dict[str, Attribute]] = {scope: {} for scope in SCOPES}
        for scope, name, values, is_declared, clock in saved.columns:
            own_clock = None if clock is None else Clock.from_json(clock)
            attributes[scope][name] = Attribute(values.values, values.valid, own_clock, is_declared)
        return Condition(Expression(saved.sql), {scope: (scope, own) for scope, own in attributes.items()})

    @property
    def sample_attributes(self) -> list[str]:
        """The samples' attributes that it reads."""
        return [column.name for column in self._attributes if column.scope.lower() == "sample"]

    def passing(self, candidates: Candidates, attributes: Mapping[str, AttributeValues]) -> Mask:
        """Which candidates pass, once it has been arranged. The sample's values come from the seeds' `attributes`."""
        bound = dict(self._attributes)
        for column, attribute in self._attributes.items():
            if column.scope.lower() == "sample":
                given = attributes[column.name]
                bound[column] = replace(attribute, values=given.values, valid=given.valid)
        rows = {
            "edge": candidates.slots,
            "neighbor": candidates.slots,
            "sample": candidates.samples,
            "previous": candidates.previous_rows,
        }
        return self._passes(bound, rows, len(candidates.slots))

    def passes(self, rows: Mapping[str, I64], count: int) -> Mask:
        """Which of `count` edges pass. `rows` has, for each scope that is read, the row of each edge in its table."""
        return self._passes(self._attributes, rows, count)

    def _passes(self, attributes: Mapping[Column, Attribute], rows: Mapping[str, I64 | None], count: int) -> Mask:
        try:
            return self._evaluate(attributes, rows, count)
        except SqlError as error:  # it depends on the values, as a CAST does
            fix = f"\n  fix: {error.fix}" if error.fix else ""
            raise GraphETLError(f"the filter {quoted(self._expression.text)} {error}{fix}") from None

    def _evaluate(self, attributes: Mapping[Column, Attribute], rows: Mapping[str, I64 | None], count: int) -> Mask:
        values = {}
        for column, attribute in attributes.items():
            own_rows = rows[column.scope.lower()]
            assert own_rows is not None
            values[column] = attribute.sql_value(own_rows, str(column))
        passed, failures = self._expression.passes(values, count)
        for complaint, failed in failures.items():
            cells = [value.data[np.argmax(failed)] for value in values.values() if value.column == complaint.column]
            subject = f"{quoted(str(cells[0]))} in {complaint.column}" if cells else "a value"
            raise SqlError(f"cannot be evaluated: {subject} {complaint.text}", complaint.fix)
        return passed


def _bind(column: Column, scopes: Mapping[str, tuple[str, Attributes]]) -> Attribute:
    scope = column.scope.lower()
    if scope not in SCOPES:
        raise SqlError(
            f"{quoted(str(column))} is not a column: write edge.x, neighbor.x, sample.x or previous.x, "
            "and 'text' in single quotes"
        )
    if scope not in scopes:
        raise SqlError(f"{scope}.{column.name}: there is no {scope} to read at this hop")
    owner, attributes = scopes[scope]
    return require(attributes, scope, column.name, owner)
