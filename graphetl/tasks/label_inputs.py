"""What a job's labels are made of: some rows of a table, and some source columns of those rows."""

from collections.abc import Mapping

import numpy as np

from graphetl.arrays.segments import counts_of, owners
from graphetl.reading.file_cells import SourceColumn
from graphetl.reading.lineage import ColumnPath, TableLineage
from graphetl.reading.table_data import TableData
from graphetl.schema.model import Schema
from graphetl.tables.features import columns_of
from graphetl.tables.names import positions
from graphetl.tasks.forecast import label_of
from graphetl.tasks.labels import LABEL
from graphetl.tasks.row_visibility import RowVisibility
from graphetl.tasks.sample_set import SampleSet
from graphetl.text import listed, quoted


class LabelInputs:
    """`rows` are those of the sample table, and `samples` has no negatives yet.

    `table` has the rows that labels are made of, and `sample_indices` each one's sample in `visibility`. `paths` has
    their source columns, without those that the schema allows. If `is_link` is set, the label is that the row joins
    its two roots, so only both roots' columns together reveal it.
    """

    def __init__(
        self,
        schema: Schema,
        nodes: Mapping[str, TableData],
        edges: Mapping[str, TableData],
        samples: SampleSet,
        rows: TableData,
    ) -> None:
        spec = schema.samples
        feature = spec.columns.get(LABEL)
        self.part = feature.part if feature else None
        self.is_link = spec.level == "link" and bool(spec.negatives or not (feature or LABEL in rows.texts))
        if spec.forecast:  # each event stands for the latest sample whose label could include it
            section, name = schema.events.table_key
            self.table = (nodes if section == "nodes" else edges)[name]
            self._computed = getattr(schema, section)[name].computed
            self.sample_indices = np.arange(self.table.count - self.table.created)
            self.visibility = RowVisibility(schema, nodes, edges, [], self.table.times)
            columns = _list_event_columns(schema)
        else:
            self.table = rows
            self._computed = schema.sample_spelling.computed
            is_grouped = spec.level == "group"
            self.sample_indices = (
                owners(counts_of(samples.roots[0].nodes.indptr)) if is_grouped else np.arange(rows.count)
            )
            self.visibility = RowVisibility(schema, nodes, edges, samples.roots, samples.times)
            columns = columns_of(LABEL, feature) if feature else [LABEL]
        self._lineage = TableLineage(self.table.source, self._computed) if self.table.source else None
        self.paths = self.trace_columns(schema.root_columns if self.is_link else columns)
        for column in self._find_allowed_columns(schema):
            del self.paths[column]

    @property
    def lineage(self) -> TableLineage:
        """That of `table`, which has one if there are any `paths`."""
        assert self._lineage
        return self._lineage

    def trace_columns(self, names: list[str]) -> dict[SourceColumn, ColumnPath]:
        """Return the source columns of some columns of `table`."""
        return self._lineage.trace_columns(names) if self._lineage else {}

    def _find_allowed_columns(self, schema: Schema) -> set[SourceColumn]:
        names = list(dict.fromkeys([*(name for path in self.paths.values() for name in path), *self._computed]))
        allowed: set[SourceColumn] = set()
        for name in schema.samples.allow_label_inputs:
            matches = [names[index] for index in positions([name], names).get(name, [])]
            columns = self.trace_columns(matches).keys() & self.paths.keys()
            if not columns and name != LABEL:
                inputs = listed(dict.fromkeys(path[0] for path in self.paths.values())) or "none"
                message = f"{quoted(name)} is not an input of the label; those are: {inputs}"
                raise schema.error(("samples", "allow_label_inputs"), message)
            allowed |= columns or self.paths.keys()
        return allowed


def _list_event_columns(schema: Schema) -> list[str]:
    """An event's root and time decide every label, even a count."""
    section, name = schema.events.table_key
    time_column = getattr(schema, section)[name].time_column
    arguments = [aggregate.argument for aggregate in label_of(schema).aggregates.values()]
    columns = [str(column) for argument in arguments for column in argument.columns]
    return [*columns, schema.events.column, *filter(None, [time_column])]
