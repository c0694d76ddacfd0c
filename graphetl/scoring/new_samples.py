"""The samples that `graphetl sample` is asked for: those in a file, or else all that the graph has."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts, take
from graphetl.errors import DataError, RequestError
from graphetl.expressions.clock import Clock
from graphetl.expressions.formatting import format_times
from graphetl.graph.members import all_graphs
from graphetl.live.serving import LiveRequests
from graphetl.preparing.conditions import sample_attributes_of
from graphetl.reading.attributes import Attribute
from graphetl.reading.reader import TableReader
from graphetl.reading.table_data import TableData
from graphetl.sampling.keys import keys_of
from graphetl.sampling.temporal import TemporalFilter
from graphetl.schema.model import Schema
from graphetl.schema.samples import Samples
from graphetl.schema.tables import Reference
from graphetl.scoring.roots_file import RootsFile, read_roots
from graphetl.tables.features import columns_of
from graphetl.tables.names import positions
from graphetl.tasks.labels import LABEL
from graphetl.tasks.sample_set import SampleSet
from graphetl.tasks.sample_table import ROOT
from graphetl.tasks.samples import make_samples
from graphetl.text import listed

# By rule, in place of fixes that would change the schema.
_FIXES = {
    "unknown node": "correct the id, or, if the node is newer than the dataset, name today's tables with --data",
    "root after its sample": "correct the time, or leave the row out",
    "missing column": "give the file a header row with the names that the dataset's own samples have",
    "duplicate id": "list each sample once",
}


class Wanted(NamedTuple):
    """The options that say which samples to draw."""

    at: Any
    roots: str | None
    type: str | None


def new_samples(reader: TableReader, requests: LiveRequests, wanted: Wanted) -> tuple[SampleSet, Samples]:
    """The samples, with no label, and the `samples` section that describes them."""
    try:
        return _new_samples(reader, requests, wanted)
    except DataError as error:
        findings = [replace(finding, fix=_FIXES.get(finding.rule, finding.fix)) for finding in error.findings]
        raise DataError(findings) from None


def _new_samples(reader: TableReader, requests: LiveRequests, wanted: Wanted) -> tuple[SampleSet, Samples]:
    schema = reader.schema
    file = None if wanted.roots is None else RootsFile(wanted.roots, schema, requests)
    reads_time = wanted.at is None and file is not None and file.has(requests.time_column)
    option = "--at" if wanted.at is not None else f"--at, or --roots with the column {requests.time_column}"
    derives_time = wanted.at is None and not reads_time and requests.root_sample_times is not None
    clock = None if reads_time or derives_time else requests.clock_for(wanted.at, option)
    time = None if clock is None else clock.ticks(wanted.at)
    needed = sample_attributes_of(schema)

    spec = _shape(schema, requests, wanted.type, file)
    if file:
        spec = file.spec(spec, reads_time, reads_label=LABEL in needed)
        table = read_roots(reader, spec, requests)
        reader.report.raise_problems()  # an unknown root has no node number to go on with
    else:
        table = _all_roots(spec, requests, time)
    if table.ids is None:
        table = replace(table, ids=Texts.of_numbers(np.arange(table.count)))
    spec = spec.model_copy(update={"time": requests.time_column})
    if time is not None:
        texts = take(Texts.of([str(wanted.at)]), np.zeros(table.count, np.int64))
        table = _replace_times(table, str(spec.time), np.full(table.count, time), texts)
    elif derives_time:
        assert requests.clock
        times = requests.get_sample_times(table.nodes[ROOT], option)
        table = _replace_times(table, str(spec.time), times, format_times(times, requests.clock.step_decimals))

    nodes = _root_tables(schema, requests)
    own_reader = replace(reader, schema=schema.model_copy(update={"samples": spec}))
    samples, _ = make_samples(own_reader, table, nodes, Clock())
    if missing := needed - samples.attributes.keys():
        raise RequestError(
            f"a hop's filter reads the samples' {listed(sorted(missing))}: give --roots a file with that"
        )
    if not requests.is_keyed_by_id:
        samples = replace(samples, keys=keys_of(samples.roots, samples.times, requests.root_ids))
    is_hiding = requests.hides_held_out(samples.keys, samples.times, len(samples.roots))
    return replace(samples, columns=_without_label(schema, samples), is_training=is_hiding), spec


def _shape(schema: Schema, requests: LiveRequests, asked_type: str | None, file: RootsFile | None) -> Samples:
    """What a sample's roots are: as in the dataset, or single nodes."""
    own = schema.samples
    own_id = requests.id_column if requests.is_keyed_by_id else None
    if asked_type is None and own.members:
        drops = "error" if file else "drop"  # a graph that does not exist yet
        return Samples.model_construct(level="graph", members=own.members, id=requests.id_column, on_unknown_node=drops)
    if asked_type is None and file and own.level == "graph":
        return Samples.model_construct(level="graph", root=own.root)
    if asked_type is None and file and own.level != "node" and not file.has_one_column:
        roots = [
            Reference(type=name, column=column)
            for name, column in zip(schema.root_types, schema.root_columns, strict=True)
        ]
        if own.level == "link":
            return Samples.model_construct(level="link", roots=roots, merge=own.merge)
        return Samples.model_construct(level="group", root=roots[0], id=own_id)

    node_type = requests.root_type(asked_type, "name one with --type, or list pairs with --roots")
    column = requests.column_of(node_type)
    return Samples.model_construct(
        root=Reference(type=node_type, column=column), id=column if column == own_id else None
    )


def _all_roots(spec: Samples, requests: LiveRequests, time: int | None) -> TableData:
    """A row for each node of the root type that exists at that time, or for each graph that has members."""
    if spec.members:
        graphs = all_graphs(requests.graph_ids)
        return TableData(graphs.count, ids=graphs.ids)
    node_type = str(spec.references[0].type)
    nodes = requests.roots[node_type]
    rows = np.arange(len(nodes.lookup.ids))
    if nodes.births is not None and time is not None:
        rows = rows[TemporalFilter(np.array([time])).is_past(nodes.births, 0, includes_cutoff=True)]
    if not len(rows):
        raise RequestError(
            f"there is nothing to sample: no {node_type} exists{'' if time is None else ' at that time'}"
        )
    return TableData(
        len(rows), ids=take(nodes.lookup.ids, rows) if spec.id else None, nodes={ROOT: rows.astype(np.int32)}
    )


def _replace_times(table: TableData, column: str, times: I64, time_texts: Texts) -> TableData:
    """Return `table` with these `times` in place of any that it has, and with `time_texts` as its `column`."""
    others = {name: texts for name, texts in table.texts.items() if not positions([column], [name])}
    texts = others | {column: time_texts}
    attributes = {name: attribute for name, attribute in table.attributes.items() if name != column}
    return replace(table, time=Attribute(times), texts=texts, attributes=attributes)


def _root_tables(schema: Schema, requests: LiveRequests) -> dict[str, TableData]:
    """What making samples reads of the nodes."""
    members = schema.samples.members
    tables = {}
    for name, nodes in requests.roots.items():
        times = requests.node_times.get(name)
        tables[name] = TableData(
            count=len(nodes.lookup.ids),
            ids=nodes.lookup.ids,
            time=None if times is None else Attribute(times),
            texts={members[name]: requests.graph_ids[name]} if isinstance(members, dict) else {},
        )
    return tables


def _without_label(schema: Schema, samples: SampleSet) -> dict[str, Any]:
    declared = schema.samples.columns.get(LABEL)
    names = list(samples.columns)
    found = positions([LABEL, *(columns_of(LABEL, declared) if declared else ())], names)
    labels = {names[place] for places in found.values() for place in places} - {samples.id_column}
    return {name: values for name, values in samples.columns.items() if name not in labels}
