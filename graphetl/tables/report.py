"""Problems and dropped rows, gathered from all tables and threads."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from graphetl.errors import EXAMPLES, DataError, Finding, InputError, Problem, Rule


class Example(NamedTuple):
    """A problem whose line is looked up only if it is shown."""

    record: int
    describe: Callable[[], Problem]


@dataclass
class _Tally:
    """The breaches of one rule by one column or feature."""

    fix: str
    count: int = 0
    examples: list[Example] = field(default_factory=list)

    def add(self, fix: str, count: int, examples: Iterable[Example]) -> None:
        """Keep the earliest examples, and the fix that came with the first, in whatever order threads bring them."""
        self.count += count
        earliest = sorted([*self.examples, *examples], key=lambda example: example.record)[:EXAMPLES]
        if earliest[:1] != self.examples[:1]:
            self.fix = fix
        self.examples = earliest


class Report:
    """What a job has found in its tables: problems, which are raised together, and dropped rows and notes."""

    def __init__(self) -> None:
        self._tallies: dict[str, dict[tuple[str, str], _Tally]] = {}  # by table, and then by subject and rule name
        self._fatal: list[Finding] = []
        self._dropped: Counter[tuple[str, str]] = Counter()
        self._lock = threading.Lock()
        self.notes: list[str] = []
        self.is_partial = False  # whether some table was not read to its end

    def add(self, table: str, subject: str, rule: Rule, count: int, examples: Iterable[Example]) -> None:
        """Count breaches of a rule. `subject` is the column or feature that breaks it, or "" for whole rows."""
        with self._lock:
            tallies = self._tallies.setdefault(table, {})
            tally = tallies.setdefault((subject, rule.name), _Tally(rule.fix))
            tally.add(rule.fix, count, examples)

    def has_rule(self, table: str, rule_name: str) -> bool:
        """Whether a table has broken this rule so far."""
        with self._lock:
            return any(broken == rule_name for _, broken in self._tallies.get(table, {}))

    def drop(self, table: str, reason: str, count: int) -> None:
        """Count rows that a policy leaves out."""
        if count:
            with self._lock:
                self._dropped[table, reason] += int(count)

    def note(self, text: str) -> None:
        """Something that is no problem, but that the summary must show."""
        self.notes.append(text)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Note a problem that ends one table's reading, and go on with the others."""
        try:
            yield
        except InputError as error:
            self._fatal += [finding for finding in error.findings if finding not in self._fatal]

    @property
    def dropped(self) -> dict[str, dict[str, int]]:
        """Rows that a policy left out, by table and reason."""
        tables: dict[str, dict[str, int]] = {}
        for (table, reason), count in sorted(self._dropped.items()):
            tables.setdefault(table, {})[reason] = count
        return tables

    def raise_problems(self) -> None:
        """Raise one DataError for all the problems so far, if there are any. Those that ended a table come first."""
        findings = list(self._fatal)
        for tallies in self._tallies.values():
            for (_, rule_name), tally in sorted(tallies.items()):
                problems = [example.describe() for example in tally.examples]
                finding = Finding(rule_name, problems, tally.fix, tally.count)
                if finding not in findings:  # samples without a table of their own read another one again
                    findings.append(finding)
        if findings:
            raise DataError(findings)
