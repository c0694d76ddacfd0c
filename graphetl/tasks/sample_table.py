"""Read the rows that become samples: a table of their own, or else a node or edge table."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts, take
from graphetl.reading.conversion import Request
from graphetl.reading.duplicates import get_time_columns, without_repeats
from graphetl.reading.graph_tables import GraphTables
from graphetl.reading.reader import TableReader
from graphetl.reading.row_expression import declared_types
from graphetl.reading.table_data import TableData
from graphetl.reading.timing import SAMPLES
from graphetl.schema.samples import Samples
from graphetl.schema.tables import Edges, Nodes, RowNumber
from graphetl.tasks.labels import LABEL, check_classes
from graphetl.tasks.splits import check_split_cells

ROOT = "root"
SECOND_ROOT = "second root"
ROOT_NAMES = (ROOT, SECOND_ROOT)  # the keys of the roots among the table's `nodes`


def read_sample_table(reader: TableReader, graph: GraphTables) -> TableData:
    """The rows, each with an id and its roots. A split's masks are among their attributes."""
    spec = reader.schema.samples
    if spec.forecast:  # its rows are made once the events are known
        return TableData(0)
    masks = spec.split.masks if spec.split and spec.split.masks else {}
    with_masks = spec.model_copy(update={"attributes": spec.attributes | dict.fromkeys(masks.values(), "bool")})
    split_column = spec.split.column if spec.split else None
    texts = [name for name in (split_column, spec.time, *spec.attributes) if name]
    texts += [name for name in spec.computed if name not in spec.columns]
    read = _read_borrowed_table if spec.path is None else _read_own_table
    table = read(reader, graph, with_masks, texts)

    if table.ids is None:
        first = spec.id.row_number_from if isinstance(spec.id, RowNumber) else 0
        table = replace(table, ids=Texts.of_numbers(first + table.records_of(np.arange(table.count))))
    if table.source:
        check_split_cells(table, spec.split)
        check_classes(table, spec.columns.get(LABEL))
    if not isinstance(spec.id, str) or table.source is None:
        return table
    ids = _group_and_root_ids(table, graph, reader.schema.root_types[0]) if spec.level == "group" else table.ids
    if ids is None:
        return table
    time_columns = get_time_columns(reader.schema, table, spec)
    return without_repeats(table, ids, spec.id, spec.on_duplicate, reader.resources.scratch, time_columns)


def _read_own_table(reader: TableReader, graph: GraphTables, spec: Samples, texts: list[str]) -> TableData:
    named = zip(ROOT_NAMES, spec.references, strict=False)
    roots = [graph.node_column(name, reference, spec.on_unknown_node) for name, reference in named]
    if spec.level == "graph" and spec.root:
        roots = [replace(roots[0], is_list=True)]
        texts = [*texts, roots[0].column]
    return reader.read(Request(SAMPLES, spec, spec.columns, roots, texts, with_other_columns=True))


def _read_borrowed_table(reader: TableReader, graph: GraphTables, spec: Samples, texts: list[str]) -> TableData:
    """Every node of the root type, or every edge of the predicted type, with any columns of that table."""
    root_type = reader.schema.root_types[0]
    borrowed = graph.edges.get(spec.edge) if spec.edge else graph.nodes.get(root_type)
    if borrowed is None:
        return TableData(0)
    if spec.columns or texts or spec.attributes or spec.where or spec.computed or isinstance(spec.id, str):
        table, rows = _read_again(reader, borrowed, spec, texts)
    elif spec.edge:
        rows = np.arange(borrowed.count)
        table = TableData(len(rows), borrowed.source, borrowed.records_of(rows))
    else:
        index = graph.indexes.get(root_type)
        rows = np.arange(borrowed.count if index is None else index.count)  # also the nodes that edges have created
        table = TableData(len(rows), borrowed.source)
    if spec.edge:
        return replace(table, nodes={ROOT: borrowed.nodes["source"][rows], SECOND_ROOT: borrowed.nodes["target"][rows]})
    return replace(table, nodes={ROOT: rows.astype(np.int32)})


def _read_again(reader: TableReader, borrowed: TableData, spec: Samples, texts: list[str]) -> tuple[TableData, I64]:
    """The samples' columns from a node or edge table's files, and which of that table's rows they belong to."""
    schema = reader.schema
    owner: Nodes | Edges = schema.edges[spec.edge] if spec.edge else schema.nodes[schema.root_types[0]]
    if owner.path is None:
        raise schema.error(SAMPLES, "reads columns, but neither the samples nor their node type have a `path`")
    spelled = schema.sample_spelling.model_copy(update={"attributes": spec.attributes})
    declared = declared_types(owner, owner.features)
    request = Request(SAMPLES, spelled, spec.columns, texts=texts, only=borrowed, declared=declared)
    table = reader.read(request)
    records = table.records_of(np.arange(table.count))
    return table, records if borrowed.records is None else np.searchsorted(borrowed.records, records)


def _group_and_root_ids(table: TableData, graph: GraphTables, root_type: str) -> Texts | None:
    """A group's id repeats by design, but each of its roots has one row. None if not all roots are known."""
    roots = table.nodes[ROOT].astype(np.int64)
    if root_type not in graph.nodes or (roots < 0).any():
        return None
    ids = graph.indexes[root_type].ids if root_type in graph.indexes else graph.nodes[root_type].id_texts
    separator = pa.scalar(" with ", pa.large_string())
    joined = pc.binary_join_element_wise(table.id_texts.to_arrow(), take(ids, roots).to_arrow(), separator)
    return Texts.from_arrow(joined)
