"""Find the rows that repeat a label's source cell. It shares no rule and no lineage code with the build."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from graphetl.arrays.types import I64, Mask
from graphetl.preparing.inputs import Inputs
from graphetl.reading.file_cells import FileCells, SourceColumn
from graphetl.reading.table_data import TableData
from graphetl.schema.features import Feature
from graphetl.schema.model import Schema
from graphetl.schema.tables import Edges, Nodes
from graphetl.sql.expression import parse_text
from graphetl.sql.tree import columns_in
from graphetl.tables.features import columns_of
from graphetl.tables.names import positions


class LabelCopy(NamedTuple):
    """A table whose rows show a column that the label is made of."""

    column: str
    label_rows: I64  # [rows]: the row of the label's table that has the same cell, or -1


class LabelCells:
    """`copies` has, by "nodes" or "edges" and a table's name, each way in which it repeats an input of the label."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        schema = inputs.schema
        self._table = inputs.sample_rows
        self._computed = schema.sample_spelling.computed
        self._feature = schema.samples.columns.get("label", Feature())
        has_label = "label" in inputs.samples.columns and not schema.samples.negatives
        self._is_link = schema.samples.level == "link" and not has_label
        names = schema.root_columns if self._is_link else columns_of("label", self._feature)
        if schema.samples.forecast:
            section, name = schema.events.table_key
            self._table = getattr(inputs, section)[name]
            self._computed = getattr(schema, section)[name].computed
            time_column = getattr(schema, section)[name].time_column or ""
            names = [*_parse_columns(schema.samples.forecast.label), schema.events.column, time_column]
        self._label_columns = _locate_inputs(self._table, self._computed, names)
        known_names = [*self._computed, *dict.fromkeys(self._label_columns.values())]
        for name, (index, *_) in positions(schema.samples.allow_label_inputs, known_names).items():
            for column in _locate_inputs(self._table, self._computed, [known_names[index], name]):
                self._label_columns.pop(column, None)
        if "label" in schema.samples.allow_label_inputs or (self._is_link and schema.samples.allow_label_inputs):
            self._label_columns = {}
        self._sample_rows = np.cumsum(~inputs.samples.is_negative) - 1  # a negative follows its positive
        self.copies = {
            (section, name): list(self._find_copies(spec, getattr(inputs, section)[name], name))
            for section in ("nodes", "edges")
            for name, spec in getattr(schema, section).items()
        }

    def list_filtered_inputs(self) -> list[str]:
        """Return the columns that hops read as `sample.<column>`, and that the label is made of."""
        spec = self._inputs.schema.samples
        names = [name for name in _list_hop_columns(self._inputs.schema, "sample") if name not in ("time", spec.time)]
        if spec.forecast or self._is_link:
            return [name for name in names if name == "label" and name not in spec.allow_label_inputs]
        return [
            name
            for name in names
            if self._label_columns.keys()
            & _locate_inputs(self._table, self._computed, columns_of(name, spec.columns.get(name, Feature())))
        ]

    def is_own_label(self, copy: LabelCopy, rows: I64, samples: I64) -> Mask:
        """Test which `rows` of a table have a cell that the label of the sample beside it in `samples` is made of."""
        label_rows = copy.label_rows[rows]
        sample_set = self._inputs.samples
        if self._inputs.schema.samples.forecast:
            assert self._table.times is not None and sample_set.times is not None
            return (label_rows >= 0) & (self._table.times[label_rows] >= sample_set.times[samples])
        if self._inputs.schema.samples.level == "group":
            offsets = sample_set.roots[0].nodes.indptr
            return (offsets[samples] <= label_rows) & (label_rows < offsets[samples + 1])
        return (label_rows == self._sample_rows[samples]) & ~sample_set.is_negative[samples]

    def _find_copies(self, spec: Nodes | Edges, table: TableData, name: str) -> Iterator[LabelCopy]:
        if not (self._label_columns and self._table.source and table.source):
            return
        if self._is_link:
            yield from self._find_link_copies(spec, table, name)
            return
        for label_column in sorted(set(self._label_columns.values())):
            if FileCells(self._table.source).is_filtered_by_files(label_column, FileCells(table.source)):
                yield LabelCopy(label_column, self._match_rows(table, None, label_column))
        filtering_names = _parse_columns(spec.where) if spec.where else []
        for names, is_filter in ((self._list_shown_columns(spec, name), False), (filtering_names, True)):
            columns = _locate_inputs(table, spec.computed, names)
            shared = {(own, self._label_columns[key]) for key, own in columns.items() if key in self._label_columns}
            for own_column, label_column in sorted(shared):
                label_rows = self._match_rows(table, own_column, label_column)
                keeps_every_label = (label_rows >= 0).sum() == self._table.count - self._table.created
                if not (is_filter and keeps_every_label):
                    yield LabelCopy(label_column, label_rows)

    def _find_link_copies(self, spec: Nodes | Edges, table: TableData, name: str) -> Iterator[LabelCopy]:
        """A row repeats a link if it shows the columns of both roots."""
        schema = self._inputs.schema
        if isinstance(spec, Edges) and name in schema.kept_tables:
            return
        names = self._list_shown_columns(spec, name)
        if isinstance(spec, Nodes):
            names += [*spec.references, *[spec.id] * isinstance(spec.id, str)]  # type: ignore[list-item]
        columns = _locate_inputs(table, spec.computed, names)
        first, second = (_locate_inputs(self._table, self._computed, [root]) for root in schema.root_columns)
        shared = sorted(second.keys() & columns.keys())
        if shared and (first.keys() & columns.keys() or not first):
            yield LabelCopy(second[shared[0]], self._match_rows(table, columns[shared[0]], second[shared[0]]))

    def _list_shown_columns(self, spec: Nodes | Edges, name: str) -> list[str]:
        schema = self._inputs.schema
        names = [spec.time_column] if spec.ages and spec.time_column else []
        for feature_name, feature in spec.read_features.items():
            if feature.part is None or self._feature.part in (None, feature.part):
                names += columns_of(feature_name, feature)
        if isinstance(spec, Nodes):
            return names + [column for column in _list_hop_columns(schema, "neighbor") if column in spec.attributes]
        is_listed = name in schema.listed_edges
        attributes = spec.attributes if is_listed else schema.nodes[str(spec.source.type)].attributes
        names += [column for column in _list_hop_columns(schema, "edge|previous") if column in attributes]
        return names + [str(spec.target.column)] + [str(spec.source.column)] * is_listed

    def _match_rows(self, table: TableData, own_column: str | None, label_column: str) -> I64:
        own_rows = _list_row_keys(table, own_column)
        label_rows = _list_row_keys(self._table, label_column).with_row_index("row")
        matches = own_rows.join(label_rows, on="key", how="left", maintain_order="left")["row"]
        return np.append(matches.cast(pl.Int64).fill_null(-1).to_numpy(), np.full(table.created, -1))


def _list_row_keys(table: TableData, column: str | None) -> pl.DataFrame:
    assert table.source
    records = table.records_of(np.arange(table.count - table.created))
    return pl.DataFrame({"key": FileCells(table.source).compute_row_keys(column, records)})


def _parse_columns(sql: str) -> list[str]:
    return [str(column) for column in columns_in(parse_text(sql, "expression"))]


def _list_hop_columns(schema: Schema, scopes: str) -> list[str]:
    """Return the columns that the samples' hops read under one of the prefixes in the pattern `scopes`."""
    names = [name for hop in schema.sampling.hops if hop.where for name in _parse_columns(hop.where)]
    names += [hop.by if "." in hop.by else f"edge.{hop.by}" for hop in schema.sampling.hops if hop.by]
    return [match[1] for name in names if (match := re.fullmatch(rf"(?i:{scopes})\.(.*)", name))]


def _locate_inputs(table: TableData, computed: Mapping[str, str], names: list[str]) -> dict[SourceColumn, str]:
    """Return the file columns behind `names`, with their names. Computed columns are substituted from the last up."""
    if table.source is None:
        return {}
    inputs = set(table.source.expand(names))
    for name, sql in reversed(list(computed.items())):
        if name in inputs:
            inputs = (inputs - {name}) | set(_parse_columns(sql))
    cells = FileCells(table.source)
    return {column: name for name in sorted(inputs) for column in cells.locate_column(name)}
