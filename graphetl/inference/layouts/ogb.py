"""OGB's raw files: edge.csv, node-feat.csv and the like, in a folder for each type if there are several."""

from typing import NamedTuple

from graphetl.inference.labels import FRACTIONS
from graphetl.inference.layouts.files import EDGE_LIST_CSV, aligned_files, find_file, numbered_table
from graphetl.inference.remarks import Keys, Remarks, guessed
from graphetl.inference.sections import link_task, node_reference, node_task, whole_schema
from graphetl.schema.render import Noted
from graphetl.storage.locations import Location

_FIRST_ID = 0
_SPLIT_FILES = {"train": "/train.csv", "val": "/valid.csv", "test": "/test.csv"}


class _Relation(NamedTuple):
    """An edge type and its file. Where there are several, its folder has a name such as author___writes___paper."""

    file: Location
    source_type: str
    name: str
    target_type: str


def ogb_schema(files: list[Location], remarks: Remarks) -> Keys | None:
    """The schema of an OGB dataset, or None if these files are not one."""
    typed_relations = [
        _Relation(file, *file.parent.name.split("___"))
        for file in files
        if file.name.startswith("edge.csv") and file.parent.name.count("___") == 2
    ]
    edge_file = find_file(files, "/edge.csv")
    node_counts = find_file(files, "/num-node-list.csv")
    if not edge_file or not (typed_relations or node_counts):
        return None
    relations = typed_relations or [_Relation(edge_file, "node", "edge", "node")]
    end_types = [name for relation in relations for name in (relation.source_type, relation.target_type)]
    node_types = list(dict.fromkeys(end_types))

    # Where there are many graphs, ids restart in each, and two files give each graph's number of nodes and edges.
    graph_labels = find_file(files, "/graph-label.csv")
    nodes_within = edges_within = None
    if graph_labels:
        edge_counts = find_file(files, "/num-edge-list.csv")
        nodes_within = {"sizes": str(node_counts)}
        edges_within = {"sizes": edge_counts.spelling if edge_counts else None}

    nodes = {}
    samples = None
    root_type = None
    for node_type in node_types:
        own_files = [file for file in files if not typed_relations or file.parent.name == node_type]
        nodes[node_type], label_columns = _node_keys(own_files, nodes_within, remarks)
        if label_columns and not samples:
            samples = node_task(node_type, node_types) | {"columns": label_columns, "split": _split(own_files)}
            root_type = node_type
    edges = {relation.name: _edge_keys(relation, files, node_types, edges_within, remarks) for relation in relations}
    if graph_labels:
        samples = _graph_samples(graph_labels, files, remarks)
    return whole_schema(nodes, edges, samples or link_task(edges), [root_type] if root_type else [])


def _node_keys(files: list[Location], within: Keys | None, remarks: Remarks) -> tuple[Keys, Keys]:
    """A node type's entry under `nodes`, and the sample `columns` that read its label. Either may be empty."""
    extra_files = {file.name.partition(".")[0]: file for file in files if file.name.startswith("node_")}
    inputs = aligned_files({"x": find_file(files, "/node-feat.csv"), **extra_files}, remarks)
    labels = aligned_files({"label": find_file(files, "/node-label.csv")}, remarks)
    tables = inputs.tables + labels.tables
    if not tables:
        return {}, {}
    keys = numbered_table(tables, _FIRST_ID) | {"within": within, "features": inputs.features or None}
    return keys, labels.features


def _edge_keys(
    relation: _Relation, files: list[Location], node_types: list[str], within: Keys | None, remarks: Remarks
) -> Keys:
    own_files = [file for file in files if file.parent == relation.file.parent]
    inputs = aligned_files({"x": find_file(own_files, "/edge-feat.csv")}, remarks)
    joins_one_type = relation.source_type == relation.target_type
    return {
        "path": relation.file.spelling,
        "csv": EDGE_LIST_CSV,
        "attach": inputs.tables or None,
        "within": within,
        "source": node_reference(relation.source_type, "source", node_types),
        "target": node_reference(relation.target_type, "target", node_types),
        "undirected": guessed(True, "see add_inverse_edge in OGB's master.csv") if joins_one_type else None,
        "features": inputs.features or None,
    }


def _graph_samples(label_file: Location, files: list[Location], remarks: Remarks) -> Keys:
    labels = aligned_files({"label": label_file}, remarks)
    table = numbered_table(labels.tables, _FIRST_ID)
    return {"level": "graph", **table, "members": "graph", "columns": labels.features, "split": _split(files)}


def _split(files: list[Location]) -> Keys | Noted:
    paths = {split: file.spelling for split, ending in _SPLIT_FILES.items() if (file := find_file(files, ending))}
    return {"files": paths} if "train" in paths else FRACTIONS
