"""The columns that a dataset stores beside each sample's messages, and those that hops may read."""

from collections.abc import Mapping

import numpy as np

from graphetl.arrays.values import Texts, Values, take
from graphetl.reading.attributes import Attribute
from graphetl.reading.table_data import TableData
from graphetl.reading.timing import SAMPLES
from graphetl.records.layout import GRAPH_COLUMNS, size_column
from graphetl.schema.model import Schema
from graphetl.schema.samples import Samples
from graphetl.text import quoted


def stored_columns(
    schema: Schema, table: TableData, nodes: Mapping[str, TableData], id_column: str
) -> dict[str, Values]:
    """The id, the roots, the typed columns, then the rest by name: the order in the file does not count."""
    columns: dict[str, Values] = {id_column: table.id_texts}
    for name, node_type, roots in zip(schema.root_columns, schema.root_types, table.nodes.values(), strict=False):
        columns.setdefault(name, take(nodes[node_type].id_texts, roots.astype(np.int64)))
    untyped = table.source.others if table.source else []
    if schema.samples.forecast:
        untyped = list(table.texts)
    _refuse_repeated_names(schema, [*columns, *table.features, *untyped], id_column)
    columns.update(table.features)
    return columns | {name: table.texts[name] for name in sorted(table.texts) if name not in columns}


def _refuse_repeated_names(schema: Schema, names: list[str], id_column: str) -> None:
    taken = {*GRAPH_COLUMNS, *map(size_column, GRAPH_COLUMNS)}
    if id_column in schema.root_columns and id_column != schema.samples.id:
        taken.add(id_column)
    for name in names:
        if name in taken:
            fix = "set `id: sample_id`" if name == "sample_id" else "rename one of them"
            if schema.samples.forecast:
                fix = "give the roots' column another name, with `root: {type: ..., column: ...}`"
            raise schema.error(SAMPLES, f"the dataset would have two columns called {quoted(name)}", fix)
        taken.add(name)


def hop_attributes(spec: Samples, table: TableData, columns: Mapping[str, Values]) -> dict[str, Attribute]:
    """What filters read as `sample.`: the columns that hold one value, the declared attributes, and the time."""
    texts = {}
    numbers = {}
    for name, values in columns.items():
        if isinstance(values, Texts) and values.width == 1:
            is_declared = name in spec.columns and not spec.columns[name].transform
            texts[name] = Attribute.of_text(values, is_declared)
        elif isinstance(values, np.ndarray) and values.shape[1] == 1:
            numbers[name] = Attribute(values[:, 0])
    return texts | numbers | table.hop_attributes(spec.time)
