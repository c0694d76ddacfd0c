"""The TU layout: many small graphs, with edges in NAME_A.txt and each node's graph in NAME_graph_indicator.txt."""

from graphetl.inference.labels import FRACTIONS
from graphetl.inference.layouts.files import EDGE_LIST_CSV, AlignedFiles, aligned_files, find_file, numbered_table
from graphetl.inference.remarks import Keys, Remarks
from graphetl.inference.sections import whole_schema
from graphetl.storage.locations import Location

_FIRST_ID = 1


def tu_schema(files: list[Location], remarks: Remarks) -> Keys | None:
    """The schema of a TU dataset, or None if these files are not one."""
    edge_file = find_file(files, "_A.txt")
    indicator_file = find_file(files, "_graph_indicator.txt")
    if not edge_file or not indicator_file:
        return None
    node_files = _feature_files(files, "node", remarks)
    edge_files = _feature_files(files, "edge", remarks)
    indicator = {"path": indicator_file.spelling, "csv": {"names": ["graph"]}}
    node = numbered_table([indicator, *node_files.tables], _FIRST_ID) | {"features": node_files.features or None}
    edge = {
        "path": edge_file.spelling,
        "csv": EDGE_LIST_CSV,
        "attach": edge_files.tables or None,
        "source": "source",
        "target": "target",
        "features": edge_files.features or None,
    }
    return whole_schema({"node": node}, {"edge": edge}, _samples(files, remarks))


def _feature_files(files: list[Location], owner: str, remarks: Remarks) -> AlignedFiles:
    """The features of each `node` or `edge`. What TU calls their labels are categories, not things to predict."""
    categories = find_file(files, f"_{owner}_labels.txt")
    attributes = find_file(files, f"_{owner}_attributes.txt")
    aligned = aligned_files({"kind": categories, "x": attributes}, remarks)
    if categories and "columns" not in aligned.features["kind"]:
        aligned.features["kind"] = {"transform": "one_hot"}
    return aligned


def _samples(files: list[Location], remarks: Remarks) -> Keys:
    labels = aligned_files({"label": find_file(files, "_graph_labels.txt", "_graph_attributes.txt")}, remarks)
    if not labels.tables:
        return {}
    table = numbered_table(labels.tables, _FIRST_ID)
    return {"level": "graph", **table, "members": "graph", "columns": labels.features, "split": FRACTIONS}
