"""Report broken rules, each with the sample and the node or edge that breaks it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphetl.arrays.types import I64, Mask
from graphetl.arrays.values import Texts
from graphetl.errors import EXAMPLES, Problem, Rule
from graphetl.loading.dataset import Dataset
from graphetl.records.subgraphs import Subgraphs
from graphetl.tables.report import Example, Report
from graphetl.text import quoted

_FIX = "check that these are the schema and tables that it was built from, and build it again"


class Violations:
    """Adds the rules that a dataset's samples break to a report."""

    def __init__(self, dataset: Dataset, report: Report) -> None:
        self._dataset = dataset
        self._report = report

    def flag(self, rule: str, rows: I64, complaint: str) -> None:
        """Report the same complaint about each of these rows of the dataset."""
        self.flag_each(rule, rows, lambda _: complaint)

    def flag_each(self, rule: str, rows: I64, describe: Callable[[int], str]) -> None:
        """Report rows of the dataset. `describe(i)` says what is wrong in rows[i], and is asked only of the first."""
        if len(rows):
            examples = [self._example(int(row), describe(i)) for i, row in enumerate(rows[:EXAMPLES])]
            self._report.add("dataset", "", Rule(rule, _FIX), len(rows), examples)

    def flag_missing(self, first_id: str, count: int) -> None:
        """Report samples that the tables have and the dataset lacks."""
        problem = Problem(str(self._dataset.location), None, f"the sample {quoted(first_id)} is missing")
        self._report.add("dataset", "", Rule("missing sample", _FIX), count, [Example(0, lambda: problem)])

    def _example(self, row: int, complaint: str) -> Example:
        sample_id = sample_ids(self._dataset).item(row)
        problem = Problem(self._dataset.rows.place(row), None, f"sample {quoted(sample_id)}: {complaint}")
        return Example(row, lambda: problem)


@dataclass(frozen=True)
class GraphViolations:
    """Reports the samples, nodes and edges of one batch. Each `is_wrong` marks those that break the rule."""

    violations: Violations
    rows: I64  # [samples]: their rows in the dataset
    graph: Subgraphs

    def flag_samples(self, rule: str, is_wrong: Mask, complaint: str) -> None:
        """Report whole samples."""
        self.violations.flag(rule, self.rows[is_wrong], complaint)

    def flag_nodes(self, rule: str, node_type: str, is_wrong: Mask, complaint: str) -> None:
        """Report nodes of one type."""
        wrong = np.flatnonzero(is_wrong)
        rows = self.rows[self.graph.nodes[node_type].sample_index[wrong]]
        self.violations.flag_each(rule, rows, lambda i: f"{self._node_name(node_type, wrong[i])} {complaint}")

    def flag_edges(self, rule: str, edge_type: str, is_wrong: Mask, complaint: str) -> None:
        """Report edges of one type."""
        edges = self.graph.edges[edge_type]
        wrong = np.flatnonzero(is_wrong)

        def describe(i: int) -> str:
            source = self._node_name(edges.source, edges.index[0, wrong[i]])
            target = self._node_name(edges.target, edges.index[1, wrong[i]])
            return f"the {edge_type} edge from {source} to {target} {complaint}"

        self.violations.flag_each(rule, self.rows[edges.sample_index[wrong]], describe)

    def _node_name(self, node_type: str, node: int) -> str:
        ids = self.graph.nodes[node_type].ids
        return f"{node_type} #{node}" if ids is None else f"{node_type} {quoted(ids[node])}"


def sample_ids(dataset: Dataset) -> Texts:
    """The id of each row of a dataset."""
    ids = dataset.rows.columns[dataset.schema.id_column].values
    assert isinstance(ids, Texts)
    return ids
