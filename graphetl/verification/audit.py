"""Recheck samples against the source tables and the rules of sampling."""

import numpy as np

from graphetl.arrays.hashing import row_hashes
from graphetl.arrays.types import I64, U64
from graphetl.arrays.values import Sparse, Values, take
from graphetl.loading.batch import Batch
from graphetl.loading.dataset import Dataset
from graphetl.records.seeds import Roots
from graphetl.records.subgraphs import Subgraphs
from graphetl.schema.model import Schema
from graphetl.tables.report import Report
from graphetl.verification.forecast import wrong_labels
from graphetl.verification.rules import GraphCheck
from graphetl.verification.source_tables import SourceTables
from graphetl.verification.violations import GraphViolations, Violations, sample_ids


class Audit:
    """A comparison of a dataset with the tables that it was built from.

    Making one checks the samples' ids, splits and columns. `check`, which many threads may call, checks their graphs.
    `finish` raises all that was found.
    """

    def __init__(self, dataset: Dataset, schema: Schema) -> None:
        self._dataset = dataset
        self._report = Report()
        self._violations = Violations(dataset, self._report)
        self.tables = SourceTables(schema, dataset, self._report)

        # [dataset rows]: each one's sample in the tables, or -1
        self._true_samples = self.tables.index(self.tables.samples.ids).find(sample_ids(dataset)).astype(np.int64)
        self._violations.flag("unknown sample", np.flatnonzero(self._true_samples < 0), "is not in the tables")
        known_rows = np.flatnonzero(self._true_samples >= 0)
        self._check_each_appears_once(known_rows)
        self._check_splits(known_rows)
        self._check_columns(known_rows)
        for column in self.tables.label_cells.list_filtered_inputs():
            self._violations.flag(
                "label leak", known_rows, f"its hops read sample.{column}, which its label is made of"
            )
        if schema.samples.forecast:
            is_wrong = wrong_labels(self.tables.inputs)[self._true_samples[known_rows]]
            self._violations.flag("wrong label", known_rows[is_wrong], "its label is not what its events give")

    def _check_each_appears_once(self, rows: I64) -> None:
        samples = self.tables.samples
        true_samples = self._true_samples[rows]
        appearances = np.bincount(true_samples, minlength=len(samples))
        is_repeated = appearances[true_samples] > 1
        self._violations.flag("repeated sample", rows[is_repeated], "is in the dataset more than once")
        missing = np.flatnonzero(appearances == 0)
        if len(missing):
            self._violations.flag_missing(samples.ids.item(missing[0]), len(missing))

    def _check_splits(self, rows: I64) -> None:
        samples = self.tables.samples
        splits, sizes = zip(*self._dataset.rows.split_sizes, strict=True)
        stored_splits = np.array(splits).repeat(sizes)[rows]
        true_splits = np.array(samples.split_names)[samples.splits[self._true_samples[rows]]]
        is_wrong = stored_splits != true_splits
        self._violations.flag("wrong split", rows[is_wrong], "is in another split than in the tables")

    def _check_columns(self, rows: I64) -> None:
        samples = self.tables.samples
        for name, column in self._dataset.rows.columns.items():
            root_offsets = samples.roots[0].nodes.indptr if name in samples.per_root else None
            true_hashes = _sample_hashes(self.tables.sample_column(name), root_offsets)
            stored_hashes = _sample_hashes(column.values, column.offsets)
            is_wrong = stored_hashes[rows] != true_hashes[self._true_samples[rows]]
            self._violations.flag("wrong column", rows[is_wrong], f"its {name} is not the tables'")

    def check(self, rows: I64, batch: Batch[Subgraphs]) -> None:
        """Check the graphs of a batch, which holds these rows of the dataset."""
        true_samples = self._true_samples[rows]
        if (true_samples < 0).any():  # reported already
            return
        ends = [Roots(node_type, take(nodes, true_samples)) for node_type, nodes in self.tables.samples.roots]
        roots_by_graph = [ends] if len(batch.graphs) == 1 else [[end] for end in ends]
        for graph, roots in zip(batch.graphs.values(), roots_by_graph, strict=True):
            violations = GraphViolations(self._violations, rows, graph)
            GraphCheck(self.tables, violations, true_samples, ends).run(roots)

    def finish(self) -> None:
        """Raise a `DataError` if any rule was broken."""
        self._report.raise_problems()


def _sample_hashes(values: Values, root_offsets: I64 | None) -> U64:
    """A hash of each sample's value in a column. With `root_offsets`, the column has one value for each root."""
    hashes = row_hashes([values], len(values))
    if root_offsets is None:
        return hashes
    return row_hashes([Sparse(root_offsets, hashes, None, 0)], len(root_offsets) - 1)
