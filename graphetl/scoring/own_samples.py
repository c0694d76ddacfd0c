"""A dataset's own samples among the nodes of tables that are read again. They say which links are held out."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from graphetl.arrays.hashing import hash_texts
from graphetl.arrays.segments import counts_of
from graphetl.errors import DatasetError
from graphetl.graph.ids import IdIndex
from graphetl.loading.dataset import Dataset
from graphetl.preparing.inputs import Inputs, read_tables
from graphetl.reading.conversion import Request
from graphetl.reading.graph_tables import GraphTables
from graphetl.reading.reader import TableReader
from graphetl.reading.table_data import TableData
from graphetl.reading.timing import SAMPLES
from graphetl.records.seeds import Roots
from graphetl.schema.model import Schema
from graphetl.schema.tables import Reference, Table
from graphetl.tasks.negatives import POSITIVE_ID
from graphetl.tasks.sample_set import SampleSet, sample_keys
from graphetl.tasks.sample_table import ROOT_NAMES
from graphetl.tasks.splits import Splits


def inputs_with_own_samples(reader: TableReader, data: Dataset, creates_nodes: bool) -> Inputs:
    """The node and edge tables, with the dataset's samples in place of the sample table, which need not exist.

    A sample whose root the tables lack is left out. With `creates_nodes`, it adds that root to a type with no table.
    """
    schema = reader.schema
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "samples of the dataset.parquet")
        pq.write_table(_listing(schema, data), file)
        tables = read_tables(
            reader, lambda reader, graph: _read(reader, graph, str(file), creates_nodes), aggregates={}
        )
    reader.report.dropped.pop("samples", None)

    table = tables.samples
    named = zip(schema.root_types, table.nodes.values(), strict=False)
    roots = [Roots.one_each(node_type, nodes) for node_type, nodes in named]
    is_training = np.asarray(table.attributes["is_training"].values)
    samples = SampleSet(
        ids=table.id_texts,
        keys=sample_keys(schema, table.id_texts, roots, table.times, is_training.astype(np.int64), tables.nodes)
        if roots
        else hash_texts(table.id_texts),
        id_column=data.schema.id_column,
        roots=roots,
        columns={},
        per_root=frozenset(),
        attributes=table.hop_attributes(schema.samples.time),
        times=table.times,
        split_names=["all"],
        splits=np.zeros(table.count, np.int64),
        train=None,
        is_training=is_training,
        is_negative=np.asarray(table.attributes["is_negative"].values),
    )
    return Inputs(schema, tables.nodes, tables.edges, samples, tables.timing, tables.window, TableData(0))


def _listing(schema: Schema, data: Dataset) -> pa.Table:
    """A row for each sample, or for each root of a group."""
    spec = schema.samples
    columns = data.rows.columns
    ids = columns[data.schema.id_column].to_arrow()
    sizes = data.manifest.splits
    splits = Splits(list(sizes), np.arange(len(sizes)).repeat(list(sizes.values())))
    listing = {
        "id": ids,
        "is_training": pa.array(splits.codes == (splits.code_of(spec.split.train) if spec.split else 0)),
        "is_negative": pa.array(np.zeros(len(ids), bool)),
    }
    if spec.negatives and POSITIVE_ID in columns:
        listing["is_negative"] = pc.not_equal(ids, columns[POSITIVE_ID].to_arrow())
    named = dict(zip(ROOT_NAMES, schema.root_columns, strict=False)) | ({"time": spec.time} if spec.time else {})
    cells = {name: columns[column].to_arrow() for name, column in named.items()}
    if spec.level == "group":
        samples = np.arange(len(ids)).repeat(counts_of(cells[ROOT_NAMES[0]].offsets.to_numpy()))
        listing = {name: values.take(samples) for name, values in listing.items()}
        cells = {name: values.flatten() for name, values in cells.items()}

    table = pa.table(listing | cells)
    time_column = spec.columns.get(str(spec.time))
    if not (time_column and (time_column.transform or time_column.column)):
        return table
    if spec.level == "link":
        raise DatasetError(
            f"{data.location} has replaced its samples' times by the column {spec.time}, so it does not know when its "
            "links are held out: build it with another name for that column"
        )
    return table.slice(0, 0)


def _read(reader: TableReader, graph: GraphTables, file: str, creates_nodes: bool) -> TableData:
    schema = reader.schema
    spelled = schema.sample_spelling
    table = Table.model_construct(
        path=[file],
        id="id",
        attributes={"is_training": "bool", "is_negative": "bool"},
        time=spelled.time and "time",
        time_format=spelled.time_format,
        time_unit=spelled.time_unit,
    )
    roots = []
    for name, node_type, _ in zip(ROOT_NAMES, schema.root_types, schema.root_columns, strict=False):
        column = graph.node_column(name, Reference(type=node_type, column=name), "drop")
        if column.index is None and node_type in graph.nodes:  # no column of the schema names this type's nodes
            column = replace(column, index=IdIndex(reader.resources.scratch))
            assert column.index
            column.index.add(graph.nodes[node_type].id_texts)
        roots.append(column if creates_nodes else replace(column, on_unknown="drop"))
    return reader.read(Request(SAMPLES, table, nodes=roots))
