"""The HGB layout: node.dat, link.dat and label.dat, whose numbered types are named in info.dat."""

import json

from graphetl.inference.cells import guess_feature
from graphetl.inference.labels import sample_keys
from graphetl.inference.layouts.files import find_file
from graphetl.inference.remarks import Keys, Remarks
from graphetl.inference.sections import node_reference, whole_schema
from graphetl.inference.tables import read_file
from graphetl.storage.locations import Location

_NODE_COLUMNS = ["id", "name", "type", "x"]
_LINK_COLUMNS = ["source", "target", "type", "weight"]
_LABEL_COLUMNS = ["id", "name", "type", "label"]
_FEATURE_ROWS = 100  # a node type's feature is guessed from this many rows


def hgb_schema(files: list[Location], remarks: Remarks) -> Keys | None:
    """The schema of an HGB dataset, or None if these files are not one."""
    info_file = find_file(files, "/info.dat")
    node_file = find_file(files, "/node.dat")
    link_file = find_file(files, "/link.dat")
    label_file = find_file(files, "/label.dat")
    if not (info_file and node_file and link_file and label_file):
        return None
    info = json.loads(info_file.read())
    node_type_by_number = info["node.dat"]["node type"]
    link_by_number = info["link.dat"]["link type"]
    nodes = _nodes(node_file, node_type_by_number)
    node_types = list(nodes)

    edges = {}
    for number, link in link_by_number.items():
        source_type = node_type_by_number[str(link["start"])]
        target_type = node_type_by_number[str(link["end"])]
        edges[link["meaning"].replace("-", "_")] = {
            "path": link_file.spelling,
            "csv": {"names": _LINK_COLUMNS},
            "where": f"type = {number}",
            "source": node_reference(source_type, "source", node_types),
            "target": node_reference(target_type, "target", node_types),
        }

    labels = read_file(label_file, names=_LABEL_COLUMNS)
    root_type = node_type_by_number[labels.columns["type"].cells[0]]
    samples: Keys = {
        "path": label_file.spelling,
        "csv": {"names": _LABEL_COLUMNS},
        "root": node_reference(root_type, "id", node_types),
        **sample_keys(labels, labels.columns["label"], is_timed=False, remarks=remarks),
    }
    if test_file := find_file(files, "/label.dat.test"):
        samples["path"] = [label_file.spelling, test_file.spelling]
        samples["file_column"] = "fold"
        samples["computed"] = {"fold": "CASE WHEN fold LIKE '%test' THEN 'test' ELSE 'train' END"}
        samples["split"] = {"column": "fold"}
    return whole_schema(nodes, edges, samples, [root_type])


def _nodes(file: Location, node_type_by_number: dict[str, str]) -> Keys:
    csv = {"names": _NODE_COLUMNS, "separator": "\t", "quote": ""}
    rows = read_file(file, most_bytes=None, **csv).columns  # all of them, since a type may start anywhere
    nodes = {}
    for number, node_type in node_type_by_number.items():
        feature = guess_feature(rows["x"].cells.filter(rows["type"].cells == number).head(_FEATURE_ROWS))
        nodes[node_type] = {
            "path": file.spelling,
            "csv": csv,
            "where": f"type = {number}",
            "id": "id",
            "features": feature and {"x": feature},
        }
    return nodes
