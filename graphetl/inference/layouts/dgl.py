"""DGL's CSVDataset: a meta.yaml with an entry for each table of nodes, edges or graphs."""

from graphetl.inference.features import guess_features
from graphetl.inference.labels import named_label, sample_keys, task_columns
from graphetl.inference.layouts.files import find_file
from graphetl.inference.remarks import Keys, Remarks
from graphetl.inference.sections import link_task, node_reference, node_task, whole_schema
from graphetl.inference.tables import read_file
from graphetl.schema.load import read_yaml
from graphetl.storage.locations import Location

_DEFAULT_NODE_TYPE = "_V"
_DEFAULT_EDGE_TYPE = ("_V", "_E", "_V")


class _Table:
    """The table that an entry of meta.yaml names. `data_columns` are those besides the ids, the masks and the label."""

    def __init__(self, folder: Location, entry: Keys, *id_columns: str) -> None:
        self.rows = read_file(folder / entry["file_name"], header=True)
        graph_id = entry.get("graph_id_field", "graph_id")
        self.keys = self.rows.keys | {"within": graph_id if graph_id in self.rows.columns else None}
        others = [column for column in self.rows if column.name not in (*id_columns, graph_id)]
        self.label = named_label(others)
        taken = {self.label, *task_columns(self.rows)}
        self.data_columns = [column for column in others if column not in taken]

    def features(self) -> Keys | None:
        return guess_features(self.rows, self.data_columns)

    def sample_keys(self, remarks: Remarks) -> Keys:
        return sample_keys(self.rows, self.label, is_timed=False, remarks=remarks)


def dgl_schema(files: list[Location], remarks: Remarks) -> Keys | None:
    """The schema of a CSVDataset, or None if these files are not one."""
    meta_file = find_file(files, "/meta.yaml")
    if not meta_file:
        return None
    meta = read_yaml(meta_file)
    if not isinstance(meta, dict) or "node_data" not in meta:
        return None
    folder = meta_file.parent
    node_types = [entry.get("ntype", _DEFAULT_NODE_TYPE) for entry in meta["node_data"]]

    nodes = {}
    samples = None
    root_type = None
    for node_type, entry in zip(node_types, meta["node_data"], strict=True):
        id_column = entry.get("node_id_field", "node_id")
        table = _Table(folder, entry, id_column)
        if table.label and not samples:
            samples = node_task(node_type, node_types) | table.sample_keys(remarks)
            root_type = node_type
        nodes[node_type] = table.keys | {"id": id_column, "features": table.features()}

    edges = _edges(folder, meta.get("edge_data") or [], node_types)
    if graph_entry := meta.get("graph_data"):
        samples = _graph_samples(_Table(folder, graph_entry), nodes, remarks) or samples
    if not samples:
        samples = link_task(edges) if edges else {"root": {"type": node_types[0]}}
    return whole_schema(nodes, edges, samples, [root_type] if root_type else [])


def _edges(folder: Location, entries: list[Keys], node_types: list[str]) -> Keys:
    edges: Keys = {}
    for entry in entries:
        source_type, relation, target_type = entry.get("etype", _DEFAULT_EDGE_TYPE)
        source_column = entry.get("src_id_field", "src_id")
        target_column = entry.get("dst_id_field", "dst_id")
        table = _Table(folder, entry, source_column, target_column)
        name = f"{source_type}_{relation}_{target_type}" if relation in edges else relation
        edges[name] = table.keys | {
            "source": node_reference(source_type, source_column, node_types),
            "target": node_reference(target_type, target_column, node_types),
            "features": table.features(),
        }
    return edges


def _graph_samples(table: _Table, nodes: Keys, remarks: Remarks) -> Keys | None:
    """One sample for each graph, or None if no node table says which graph its rows belong to."""
    members = {node_type: keys["within"] for node_type, keys in nodes.items() if keys["within"]}
    if not members:
        return None
    samples = {"level": "graph", **table.rows.keys, "id": table.keys["within"], "members": members}
    return samples | table.sample_keys(remarks)
