"""What graphetl raises, and how a problem reads.

Every exception here is a `GraphETLError`. Faults in the user's input are also data: an `InputError` holds a `Finding`
for each broken rule, and a finding holds a `Problem` for each of the first places that break it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

from graphetl.text import printable

EXAMPLES = 3  # shown for each broken rule


class Rule(NamedTuple):
    """Something that a table's cells can get wrong, and what the user can do about it."""

    name: str
    fix: str


class GraphETLError(Exception):
    """Something that the user can put right. The message says what."""


class DatasetError(GraphETLError):
    """A dataset is missing, damaged, in use or in the way."""


class BadFile(DatasetError):
    """A file of a dataset is not as it was written. `complaint` follows its name."""

    def __init__(self, file: object, complaint: str = "") -> None:
        super().__init__(f"{file} {complaint}".rstrip())
        self.file = str(file)
        self.complaint = complaint


class RequestError(GraphETLError, ValueError):
    """A request for new samples cannot be answered, as when it names an unknown id or lacks a time."""


class StoreError(GraphETLError):
    """A store such as S3 could not be reached, or refused a request. It says nothing of the data there."""


@dataclass(frozen=True)
class Problem:
    """One place that breaks a rule. In a Parquet table, `line` is the row, counted from 1."""

    file: str
    line: int | None
    message: str
    column: str | None = None
    value: str | None = None

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        column = "" if self.column is None else f"column {self.column}: "
        return printable(f"{place}: {column}{self.message}")


@dataclass(frozen=True)
class Finding:
    """All breaches of one rule in one column: how many, the first few, and the fix."""

    rule: str
    examples: Sequence[Problem]
    fix: str = ""
    count: int = 1

    def __str__(self) -> str:
        lines = [str(example) for example in self.examples]
        left_out = self.count - len(self.examples)
        if left_out > 0:
            lines.append(f"  ... and {left_out:,} more ({self.count:,} in all)")
        if self.fix:
            lines.append(f"  fix: {printable(self.fix)}")
        return "\n".join(lines)


class InputError(GraphETLError):
    """Problems in the user's files, kept as data in `findings`."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = list(findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


class SchemaError(InputError):
    """The schema is wrong."""


class DataError(InputError):
    """The tables or messages do not match the schema."""


def bad_file(rule: str, file: str, line: int | None, message: str, fix: str = "") -> DataError:
    """The error for one problem with a table's file. For a file of a dataset, raise `BadFile` instead."""
    return DataError([Finding(rule, [Problem(file, line, message)], fix)])


class MissingPackage(GraphETLError, ImportError):
    """An optional package is not installed."""


def needs(module: str, packages: str) -> Any:
    """An optional module, imported. If it is missing, the error says to install `packages`."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingPackage(f"this needs {error.name or module}: pip install {packages}") from None
