"""Stop a build in which a label's source cell could reach the label's own sample."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from graphetl.arrays.types import I64
from graphetl.errors import SchemaError
from graphetl.reading.lineage import ColumnPath, TableLineage
from graphetl.reading.table_data import TableData
from graphetl.schema.model import Key, Schema
from graphetl.tables.features import columns_of
from graphetl.tasks.column_uses import ColumnUse, list_column_uses, list_hop_inputs
from graphetl.tasks.label_inputs import LabelInputs
from graphetl.tasks.labels import LABEL
from graphetl.tasks.sample_set import SampleSet
from graphetl.text import quoted


class _Exposure(NamedTuple):
    """One use of a label's input, and the rows of the label's table whose samples could see it."""

    use: ColumnUse
    label_path: ColumnPath
    use_path: ColumnPath
    label_rows: I64


def check_label_leaks(
    schema: Schema, nodes: Mapping[str, TableData], edges: Mapping[str, TableData], samples: SampleSet, rows: TableData
) -> None:
    """Raise a `SchemaError` that names each path from the label to a feature, an edge or a hop.

    `rows` are those of the sample table, and `samples` has no negatives yet.
    """
    check = _LabelLeakCheck(schema, nodes, edges, LabelInputs(schema, nodes, edges, samples, rows))
    errors = [*check.find_sample_filters(), *check.find_table_uses()]
    if errors:
        raise SchemaError([finding for error in errors for finding in error.findings])


class _LabelLeakCheck:
    """Compares the label's lineage with that of everything else."""

    def __init__(
        self, schema: Schema, nodes: Mapping[str, TableData], edges: Mapping[str, TableData], label: LabelInputs
    ) -> None:
        self._schema = schema
        self._tables = {"nodes": nodes, "edges": edges}
        self._label = label

    def find_sample_filters(self) -> Iterator[SchemaError]:
        """Yield an error for each hop that reads the label, or an input of it, as `sample.<column>`."""
        spec = self._schema.samples
        for key, scope, name in list_hop_inputs(self._schema):
            if scope != "sample" or name in ("time", spec.time):
                continue
            if spec.forecast or self._label.is_link:  # no file holds such a label
                if name == LABEL and LABEL not in spec.allow_label_inputs:
                    yield self._create_error(key, (LABEL,), (LABEL,))
                continue
            paths = self._label.trace_columns(columns_of(name, spec.columns[name]) if name in spec.columns else [name])
            if column := next((column for column in paths if column in self._label.paths), None):
                yield self._create_error(key, self._label.paths[column], paths[column])

    def find_table_uses(self) -> Iterator[SchemaError]:
        """Yield an error for each use of a label's input in a row that the label's sample could hold."""
        tables = self._list_exposed_tables() if self._label.paths else []
        exposures = [exposure for table_key in tables for exposure in self._find_exposures(*table_key)]
        if self._label.is_link:
            exposures = list(self._find_link_exposures(exposures))
        for key, exposure in {exposure.use.key: exposure for exposure in exposures}.items():
            yield self._create_error(key, exposure.label_path, exposure.use_path)

    def _list_exposed_tables(self) -> list[tuple[str, str]]:
        """A live dataset also exposes the tables that no hop reaches, in its full graph."""
        schema = self._schema
        tables = [(section, name) for section, by_name in self._tables.items() for name in by_name]
        reached_tables = schema.reached_tables
        tables = [table for table in tables if schema.output.samples == "live" or table in reached_tables]
        return [table for table in tables if not self._is_exempt(table)]

    def _is_exempt(self, table_key: tuple[str, str]) -> bool:
        """Return whether a table needs no check: its rows have their labels' own times, or the schema keeps them."""
        schema = self._schema
        spec = schema.samples
        section, name = table_key
        if spec.forecast:
            return self._get_row_owner(table_key) == schema.events.table_key
        if section == "nodes" or not self._label.is_link:
            return False
        is_sample_table = name == spec.edge and spec.path is None
        has_same_time = spec.time == schema.edges[name].time and spec.time not in spec.computed
        return name in schema.kept_tables or (is_sample_table and has_same_time)

    def _get_row_owner(self, table_key: tuple[str, str]) -> tuple[str, str]:
        """Return the node table that a table of references comes from, or else `table_key`."""
        section, name = table_key
        is_reference = section == "edges" and name not in self._schema.listed_edges
        return ("nodes", self._schema.edge_types[name].source) if is_reference else table_key

    def _find_exposures(self, section: str, name: str) -> Iterator[_Exposure]:
        label = self._label
        source = self._tables[section][name].source
        if source is None:
            return
        spec = getattr(self._schema, section)[name]
        lineage = TableLineage(source, spec.computed)
        uses = list(list_column_uses(self._schema, section, name))
        if label.is_link and section == "nodes" and isinstance(spec.id, str):
            uses.append(ColumnUse((section, name, "id"), (section, name), [spec.id]))
        for use in uses:
            if None not in (use.part, label.part) and use.part != label.part:
                continue
            paths = lineage.trace_columns(use.columns)
            shared = dict.fromkeys((label.paths[column], paths[column]) for column in paths if column in label.paths)
            for label_path, use_path in shared:
                if len(label_rows := self._find_visible_rows(use, lineage, label_path[0], use_path[0])):
                    yield _Exposure(use, label_path, use_path, label_rows)

        # A partition or a file's name is a column, so a `path` that picks files by it is a row filter.
        use = ColumnUse((*self._get_row_owner((section, name)), "path"), (section, name), [], is_row_filter=True)
        for label_path in dict.fromkeys(label.paths.values()):
            is_picked = label.lineage.cells.is_filtered_by_files(label_path[0], lineage.cells)
            if is_picked and len(label_rows := self._find_visible_rows(use, lineage, label_path[0], None)):
                yield _Exposure(use, label_path, label_path[:1], label_rows)

    def _find_visible_rows(self, use: ColumnUse, lineage: TableLineage, label_column: str, column: str | None) -> I64:
        """Return the rows of the label's table that `use`'s table also has, and that their own samples could see."""
        label = self._label
        section, name = use.table_key
        table = self._tables[section][name]
        label_records = label.table.records_of(np.arange(len(label.sample_indices)))
        _, label_rows, rows = np.intersect1d(
            label.lineage.cells.compute_row_keys(label_column, label_records),
            lineage.cells.compute_row_keys(column, table.records_of(np.arange(table.count - table.created))),
            assume_unique=True,
            return_indices=True,
        )
        if use.is_row_filter and len(label_rows) == len(label_records):  # every label passes, so it tells nothing
            return label_rows[:0]
        is_visible = label.visibility.is_node_visible if section == "nodes" else label.visibility.is_edge_visible
        return label_rows[is_visible(name, rows, label.sample_indices[label_rows])]

    def _find_link_exposures(self, exposures: list[_Exposure]) -> Iterator[_Exposure]:
        """Yield the exposures of a second root that meet one of the first root, in one row and at one node or edge."""
        first, second = (self._label.trace_columns([column]) for column in self._schema.root_columns)
        first_names, second_names = ({path[0] for path in paths.values()} for paths in (first, second))
        of_second = [exposure for exposure in exposures if exposure.label_path[0] in second_names]
        if not first:  # the first root is the row itself
            yield from of_second
        of_first = [exposure for exposure in exposures if exposure.label_path[0] in first_names]
        for left, right in product(of_first, of_second):
            do_meet = not self._list_anchors(left.use).isdisjoint(self._list_anchors(right.use))
            if do_meet and len(np.intersect1d(left.label_rows, right.label_rows)):
                yield right

    def _list_anchors(self, use: ColumnUse) -> set[tuple[str, str]]:
        """Return the tables whose rows `use` attaches its column to. An endpoint is also attached to the other one."""
        section, name = owner = self._get_row_owner(use.table_key)
        if section == "edges" and use.key[2:] in (("source",), ("target",)):
            source_type, target_type = self._schema.edge_types[name].ends
            return {owner, ("nodes", target_type if use.key[2] == "source" else source_type)}
        return {owner}

    def _create_error(self, key: Key, label_path: ColumnPath, use_path: ColumnPath) -> SchemaError:
        column = label_path[0]
        role = "the label" if len(label_path) == 1 and not self._schema.samples.forecast else "an input of the label"
        if self._label.is_link and column != LABEL:
            role = "one end of the link to predict, in a row that also shows the other"
        steps = [*reversed(label_path)] if label_path[-1] == LABEL else [LABEL, *reversed(label_path)]
        path = " -> ".join([" <- ".join(steps), *use_path[1:], ".".join(map(str, key))])
        message = f"reads the column {quoted(column)}, which is {role}, so each root would carry its own answer: {path}"
        fix = (
            "remove it, or give that table a time at which the value is known; "
            f"if it is known when predicting, add `allow_label_inputs: [{column}]` to `samples`"
        )
        return self._schema.error(key, message, fix)
