"""What `init` tells the person who runs it, beside the schema."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphetl.errors import Finding
from graphetl.schema.render import Noted

Keys = dict[str, Any]  # a mapping of the schema, as `render` takes it: keys whose value is None are left out


class Options(NamedTuple):
    """What the person has settled. They are the options of `graphetl init`."""

    encoding: str | None = None
    label: str | None = None
    root: str | None = None


def guessed(value: Any, reason: str) -> Noted:
    """A value that the evidence does not settle. `reason` also names the alternative."""
    return Noted(value, f"guessed: {reason}")


@dataclass
class Remarks:
    """The files that the schema leaves out, the guesses that decide what the graph means, and what the check found."""

    unused: dict[str, str] = field(default_factory=dict)  # the reason, by file
    doubts: list[str] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)

    def doubt(self, value: Any, subject: str, reason: str) -> Noted:
        """As `guessed`, for a guess that matters enough to be said aloud. `subject` is its table or column."""
        self.doubts.append(f"{subject}: {reason}")
        return guessed(value, reason)

    @property
    def unused_lines(self) -> list[str]:
        """One for each file that is left out."""
        return [f"not used: {file}: {reason}" for file, reason in self.unused.items()]

    def lines(self) -> list[str]:
        """All of it, for the terminal."""
        lines = [*self.unused_lines, *(f"guessed: {doubt}" for doubt in dict.fromkeys(self.doubts))]
        if self.problems:
            lines.append("the schema does not build yet:")
            lines += [line for finding in self.problems for line in str(finding).split("\n")]
        return lines + self.summary
