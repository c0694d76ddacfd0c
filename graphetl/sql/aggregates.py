"""An expression over many rows: aggregates, and arithmetic on their results."""

from typing import NamedTuple

from graphetl.sql.expression import Expression, parse_text
from graphetl.sql.tree import Call, Column, Constant, Node, SqlError, calls_in
from graphetl.text import listed

FUNCTIONS = ("COUNT", "SUM", "AVG", "MIN", "MAX", "BOOL_OR", "BOOL_AND")
COUNT_DISTINCT = "COUNT DISTINCT"
_FIX = f"use {listed(FUNCTIONS)}, as in `COUNT(*) = 0` or `MAX(amount)`"


class Aggregate(NamedTuple):
    """One call such as SUM(amount). It passes over the rows for which its argument is NULL."""

    function: str
    argument: Expression  # on one row


class Aggregation:
    """A parsed expression over many rows. `outer` reads the result of each aggregate as a column of that name."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.aggregates: dict[str, Aggregate] = {}
        self.outer = Expression(text, self._without_aggregates(parse_text(text, "expression")))
        if not self.aggregates:
            raise SqlError("is no aggregate, so it does not say how the events become one value", _FIX)

    def _without_aggregates(self, node: Node) -> Node:
        if isinstance(node, Column):
            raise SqlError(f"reads {node} outside an aggregate, and a root may have many events or none", _FIX)
        if isinstance(node, Constant):
            return node
        if node.name not in (*FUNCTIONS, "FILTER"):
            if any(isinstance(argument, Column) for argument in node.arguments) and not Expression.knows(node.name):
                raise SqlError(f"cannot use {node.name}", _FIX)
            return Call(node.name, tuple(map(self._without_aggregates, node.arguments)))
        function, argument = _parts_of(node)
        if any(call.name in FUNCTIONS for call in calls_in(argument)):
            raise SqlError("has an aggregate inside another")
        name = f"{function} {len(self.aggregates) + 1}"
        self.aggregates[name] = Aggregate(function, Expression(self._text, argument))
        return Column("", name)


def _parts_of(call: Call) -> tuple[str, Node]:
    """An aggregate's function and its argument."""
    match call:
        case Call("FILTER", (Call(name) as aggregate, condition)) if name in FUNCTIONS:
            function, argument = _parts_of(aggregate)
            return function, Call("CASE", (condition, argument))
        case Call("COUNT", ()):
            return "COUNT", Constant(1)
        case Call("COUNT", (Call("DISTINCT", (argument,)),)):
            return COUNT_DISTINCT, argument
        case Call(name, (Call("DISTINCT"),)):
            raise SqlError(f"cannot use DISTINCT in {name}: only COUNT takes it")
        case Call(name, (argument,)) if name in FUNCTIONS:
            return name, argument
    raise SqlError(f"cannot be evaluated: {call.name} takes one argument", _FIX)
