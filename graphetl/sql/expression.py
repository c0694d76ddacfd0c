"""An SQL expression that is ready to run on any rows."""

import inspect
from collections.abc import Mapping
from functools import cache

import numpy as np
import pyarrow as pa

from graphetl.arrays.types import Mask
from graphetl.expressions.clock import BadTime
from graphetl.sql import numbers
from graphetl.sql.casts import CASTS
from graphetl.sql.conversions import convert
from graphetl.sql.dates import DATE_FUNCTIONS
from graphetl.sql.functions import FUNCTIONS
from graphetl.sql.operators import OPERATORS
from graphetl.sql.tree import Column, Constant, Node, SqlError, calls_in, columns_in
from graphetl.sql.values import Complaint, Type, Value, cannot, mask_of
from graphetl.text import counted, nearest

_CALLS = OPERATORS | FUNCTIONS | DATE_FUNCTIONS | CASTS


def parse_text(text: str, noun: str) -> Node:
    """The tree of some SQL. `noun` is what it should be, for a message."""
    from graphetl.sql.parsing import parse  # sqlglot takes 0.1 s to import, and most jobs have no SQL

    return parse(text, noun)


class Expression:
    """A parsed expression on one row: a condition's text, or else `tree`. It raises `SqlError` for anything else."""

    def __init__(self, text: str, tree: Node | None = None) -> None:
        self.text = text
        self._tree = parse_text(text, "condition") if tree is None else tree
        self.columns: list[Column] = list(dict.fromkeys(columns_in(self._tree)))
        for call in calls_in(self._tree):
            _check_call(call.name, len(call.arguments))

    @staticmethod
    def knows(function: str) -> bool:
        """Whether there is an operator or a function of this name."""
        return function in _CALLS

    def evaluate(self, columns: Mapping[Column, Value]) -> Value:
        """The value for the rows of `columns`. Types that do not fit raise `SqlError`, even where there is no row."""
        try:
            return _evaluate(self._tree, columns)
        except BadTime as error:
            raise cannot(str(error), error.fix) from None
        except (pa.ArrowException, OverflowError) as error:  # a bad pattern, or a number of over 37 digits
            raise cannot(str(error)) from None

    def passes(self, columns: Mapping[Column, Value], count: int) -> tuple[Mask, dict[Complaint, Mask]]:
        """Which of `count` rows the expression is true for, and the rows for which it has no answer."""
        value = self.evaluate(columns)
        if value.type not in (Type.BOOL, Type.UNDECLARED, Type.NULL):
            raise SqlError(f"must be true or false for each row, and is {value.type}")
        truth = convert(value, Type.BOOL)
        passed = mask_of(truth.data)
        return passed if len(passed) == count else np.repeat(passed, count), truth.failures


@cache
def _check_call(name: str, count: int) -> None:
    if name not in _CALLS:
        functions = [known for known in _CALLS if known.isidentifier()]
        raise SqlError(f"must be computed for each row on its own, and cannot use {name}", nearest(name, functions))
    try:
        inspect.signature(_CALLS[name]).bind(*range(count))
    except TypeError:
        raise cannot(f"{name} does not take {counted(count, 'argument')}") from None


def _evaluate(node: Node, columns: Mapping[Column, Value]) -> Value:
    if isinstance(node, Column):
        return columns[node]
    if isinstance(node, Constant):
        return _constant(node)
    return _CALLS[node.name](*[_evaluate(argument, columns) for argument in node.arguments])


def _constant(node: Constant) -> Value:
    if node.value is None:
        return Value(Type.NULL, pa.nulls(1), is_constant=True)
    if isinstance(node.value, bool):
        return Value(Type.BOOL, pa.array([node.value]), is_constant=True)
    if isinstance(node.value, str):
        return Value(Type.TEXT, pa.array([node.value], pa.large_string()), is_constant=True)
    return Value(Type.NUMBER, numbers.number(node.value), is_constant=True)
