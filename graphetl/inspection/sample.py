"""One sample as plain values."""

from typing import Any

import numpy as np

from graphetl.arrays.types import Array
from graphetl.arrays.values import Sparse
from graphetl.errors import DatasetError
from graphetl.inspection.summary import Facts
from graphetl.loading.collate import Collate
from graphetl.loading.dataset import Dataset, Subset
from graphetl.records.subgraphs import Nodes, Subgraphs
from graphetl.text import quoted


def find_sample(data: Dataset, sample_id: str) -> int:
    """The row of the first sample with this id."""
    import pyarrow.compute as pc  # it is slow to load, and a summary does not need it

    id_column = data.schema.id_column
    ids = data.rows.columns[id_column].values.to_arrow()  # type: ignore[union-attr]
    valid_utf8 = sample_id.encode(errors="replace").decode()  # an argument may not be, and Arrow would raise
    row = pc.index(ids, valid_utf8).as_py()
    if row < 0:
        raise DatasetError(f"no sample has the {id_column} {quoted(sample_id)}; the first is {quoted(ids[0].as_py())}")
    return row


def read_sample(data: Dataset, row: int) -> tuple[Facts, dict[str, Subgraphs]]:
    """One sample's columns as Python values, and its graphs by graph column."""
    cells = data[row]
    columns = {name: np.asarray(cell, object).tolist() for name, cell in cells.items() if name in data.schema.columns}
    batch = Collate(data.schema)(Subset(data, np.array([row])))
    return columns, batch.graphs


def feature_row(feature: Array | Sparse, row: int) -> list[Any]:
    """A feature of one node or edge: a list of values, of keys for sparse_k, or of [key, value] for sparse_kv."""
    if not isinstance(feature, Sparse):
        return feature[row].tolist()
    start, stop = feature.indptr[row : row + 2]
    keys = feature.keys[start:stop].tolist()
    if feature.values is None:
        return keys
    values = feature.values[start:stop].tolist()
    return [[key, value] for key, value in zip(keys, values, strict=True)]


def sample_facts(data: Dataset, row: int, most_rows: int | None = None) -> Facts:
    """The facts about one sample. With `most_rows`, only that many nodes or edges of a type have their features."""
    columns, graphs = read_sample(data, row)
    return {
        "id": columns[data.schema.id_column],
        "columns": columns,
        "graphs": {name: _graph_facts(graph, most_rows) for name, graph in graphs.items()},
    }


def _graph_facts(graph: Subgraphs, most_rows: int | None) -> Facts:
    facts: Facts = {"nodes": {}, "edges": {}}
    for node_type, nodes in graph.nodes.items():
        facts["nodes"][node_type] = {**_item_facts(nodes, most_rows), "roots": graph.roots[node_type].tolist()}
    for edge_type, edges in graph.edges.items():
        facts["edges"][edge_type] = {
            **_item_facts(edges, most_rows),
            "source": edges.source,
            "target": edges.target,
            "index": edges.index.tolist(),
        }
    return facts


def _item_facts(items: Nodes, most_rows: int | None) -> Facts:
    """What the nodes of a type and the edges of a type both have."""
    rows = range(len(items))[:most_rows]
    return {
        "count": len(items),
        "ids": None if items.ids is None else items.ids.tolist(),
        "features": {name: [feature_row(feature, row) for row in rows] for name, feature in items.features.items()},
    }
