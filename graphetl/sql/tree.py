"""What an SQL expression is, once it is parsed: columns, constants, and calls on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal


class SqlError(ValueError):
    """An expression that cannot be used. The message follows the name of the key that holds it."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.fix = fix


@dataclass(frozen=True)
class Column:
    """A column's name, and what stands before its dot, if anything."""

    scope: str
    name: str

    def __str__(self) -> str:
        return f"{self.scope}.{self.name}" if self.scope else self.name


@dataclass(frozen=True)
class Constant:
    """A value that is written out. `1.5` is a Decimal, and `1.5e0` a float."""

    value: bool | int | Decimal | float | str | None


@dataclass(frozen=True)
class Call:
    """An operator or a function, with its arguments."""

    name: str
    arguments: tuple["Node", ...]


Node = Column | Constant | Call


def calls_in(node: Node) -> Iterator[Call]:
    """The calls in an expression, each before its arguments."""
    if isinstance(node, Call):
        yield node
        for argument in node.arguments:
            yield from calls_in(argument)


def columns_in(node: Node) -> Iterator[Column]:
    """The columns that an expression reads, from left to right, with repeats."""
    if isinstance(node, Column):
        yield node
    elif isinstance(node, Call):
        for argument in node.arguments:
            yield from columns_in(argument)
