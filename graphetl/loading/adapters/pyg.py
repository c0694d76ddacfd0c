"""Batches for PyTorch Geometric."""

import copy
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphetl.arrays.segments import NOTHING
from graphetl.arrays.types import I64, Array
from graphetl.errors import needs
from graphetl.loading.adapters.common import (
    NO_EDGES,
    Columns,
    edge_matrices,
    is_homogeneous,
    node_matrices,
    root_pairs,
    triple_of,
)
from graphetl.loading.adapters.pyg_homogeneous import HeteroGraph, UserKeys, plan_renamings
from graphetl.loading.adapters.pyg_names import DATA_RULES, HETERO_DATA_RULES, NamingRule
from graphetl.loading.adapters.pyg_stores import add_alias, declare_feature_levels, has_name
from graphetl.loading.tensors import torch_tensor
from graphetl.records.layered import BY_LAYER, AnyGraph, LayeredGraph, LayerMatrix
from graphetl.records.layout import DatasetSchema
from graphetl.records.subgraphs import Nodes, Subgraphs

pyg = needs("torch_geometric.data", "'torch<2.16' torch_geometric")
recursive_apply = pyg.storage.recursive_apply
torch = needs("torch", "torch")

_PER_SAMPLE = ("y", "root_index", "edge_label", "edge_label_index", "input_id")

# Torch says these once for a process. They are about its own plans, and users can do nothing about them.
warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta state", module=__name__)


class _WithSparseMatrices:
    """The methods of PyG's graphs that torch's sparse tensors, which `adjs` holds, would otherwise break."""

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Any:
        copied = copy.copy(self)
        for store in copied.stores:
            for name, value in store.items():
                store[name] = recursive_apply(value, torch.clone) if name == "adjs" else copy.deepcopy(value, memo)
        return copied

    def contiguous(self: Any, *names: str) -> Any:
        """As PyG's."""
        return self.apply(lambda tensor: tensor if tensor.is_sparse_csr else tensor.contiguous(), *names)

    def share_memory_(self: Any, *names: str) -> Any:
        """As PyG's. Torch moves a sparse tensor to shared memory only when it is sent."""
        return self.apply(lambda tensor: tensor if tensor.is_sparse_csr else tensor.share_memory_(), *names)


class LayeredData(_WithSparseMatrices, pyg.Data):  # type: ignore[name-defined,misc]
    """`Data` that has `adjs`."""


class HeteroBatch(_WithSparseMatrices, HeteroGraph):
    """`HeteroData` in which labels and roots have one entry per sample, and not one per node."""

    def __getitem__(self, *key: Any) -> Any:
        """A node type is found even if it is called `adjs` or `batch_size`, which are then attributes only."""
        if key in [(node_type,) for node_type in self.node_types]:
            return self.get_node_store(*key)
        return super().__getitem__(*key)

    @property
    def x_neighbors(self) -> dict[tuple[str, str, str], Any]:
        """With `aggregate`, each edge type's aggregate of the neighbours."""
        return self.collect("x_neighbors", allow_empty=True)

    def to_homogeneous(self, *arguments: Any, **options: Any) -> Any:
        """As PyG's, with `y` still by sample, and `root_index` and `edge_label_index` in the new numbers."""
        bare = copy.copy(self)
        for store in bare.stores:
            for name in (*_PER_SAMPLE, *BY_LAYER, "batch_size"):
                store.pop(name, None)
        merged = HeteroGraph.to_homogeneous(bare, *arguments, **options)

        firsts = {}
        count = 0
        for node_type, store in self.node_items():
            firsts[node_type] = count
            count += store.num_nodes
        root_stores = {name: self.get_node_store(name) for name in self._root_types if name in firsts}
        if root_stores:
            roots = torch.cat([store.root_index + firsts[name] for name, store in root_stores.items()])
            samples = torch.cat([store.batch[store.root_index] for store in root_stores.values()])
            merged.root_index = roots[samples.argsort(stable=True)]
        for name in ("y", "edge_label"):
            merged[name] = next((store[name] for store in self.stores if name in store), None)
        if "edge_label_index" in self.stores[0] and root_stores.keys() == set(self._root_types):
            merged.edge_label_index = merged.root_index.reshape(-1, 2).T.contiguous()
        return merged


def convert(schema: DatasetSchema, columns: Columns, graph: AnyGraph, input_id: I64 | None) -> Any:
    """`Data`, or `HeteroData` for several types."""
    is_plain = is_homogeneous(schema)
    plain_class = LayeredData if isinstance(graph, LayeredGraph) else pyg.Data
    data = plain_class() if is_plain else HeteroBatch()
    top = data.stores[0]
    rules = DATA_RULES if is_plain else HETERO_DATA_RULES
    user_keys = UserKeys([], [], [])
    task = _task(schema, columns, graph)

    def put_arrays(store: Any, rule: NamingRule, arrays: Columns, keys: list[str]) -> None:
        """Store features or columns under the names that `rule` chooses, and append those to `keys`."""

        def is_taken(name: str) -> bool:
            return has_name(store, name) or name in task or (store is top and _shadows(data, name))

        for name, array in arrays.items():
            value = _tensor(array)
            alias, key = rule.choose_names(name, value is not array, is_taken)
            _items_of(store)[key] = value
            keys.append(key)
            if alias != key:
                add_alias(store, alias, key)

    node_stores = {name: top if is_plain else data.get_node_store(name) for name in graph.nodes}
    edge_stores = {name: top if is_plain else data.get_edge_store(*triple_of(graph, name)) for name in graph.edges}
    if isinstance(graph, LayeredGraph):
        _put_layers(graph, top, node_stores, edge_stores)
        if input_id is not None:
            top["input_id"] = node_stores[schema.root_types[0]]["input_id"] = torch_tensor(input_id)
    for name, matrices in node_matrices(schema, graph).items():
        nodes = graph.nodes[name]
        own = {"x": matrices["x"], "batch": nodes.sample_index, "root_index": graph.roots[name]}
        if isinstance(nodes, Nodes):  # only then is each sample's run of nodes in one piece
            own["ptr"] = nodes.offsets
        if nodes.n_id is not None:
            own["n_id"] = nodes.n_id
        _items_of(node_stores[name]).update({key: torch_tensor(array) for key, array in own.items()})
        put_arrays(node_stores[name], rules.node_features, _beside(matrices, "x"), user_keys.node_features)
    for name, matrices in edge_matrices(schema, graph).items():
        store = edge_stores[name]
        _items_of(store)["edge_index"] = torch_tensor(graph.edges[name].index)
        if "edge_attr" in matrices:
            store["edge_attr"] = torch_tensor(matrices["edge_attr"])
        put_arrays(store, rules.edge_features, _beside(matrices, "edge_attr"), user_keys.edge_features)
    if is_plain and not graph.edges:
        top["edge_index"] = torch_tensor(NO_EDGES)

    if not is_plain:
        vars(top).update(_root_types=schema.root_types, _user_keys=user_keys)
        _put_by_type(data, schema, task)
    for name, value in task.items():
        top[f"column_{name}" if not is_plain and name in graph.nodes else name] = value
    other_columns = {name: array for name, array in columns.items() if name != "label"}
    put_arrays(top, rules.columns, other_columns, user_keys.columns)
    if is_plain and (user_keys.node_features or user_keys.edge_features):
        declare_feature_levels(data, user_keys.node_features, user_keys.edge_features)
    return data


def _items_of(store: Any) -> dict[str, Any]:
    """The dict behind a new store. PyG's own setter raises and catches an exception, which takes most of its time."""
    return store._mapping


def convert_whole(schema: DatasetSchema, graph: Subgraphs, tasks: Mapping[str, Columns]) -> Any:
    """A graph that is no batch. `tasks` has more arrays for the nodes of some types."""
    batch = convert(schema, {}, graph, None)
    for store in batch.stores:
        for name in ("batch", "ptr", "root_index", "num_graphs", "_root_types"):
            store.pop(name, None)
    is_plain = is_homogeneous(schema)
    for node_type, arrays in tasks.items():
        store = batch if is_plain else batch.get_node_store(node_type)
        store.update({name: torch_tensor(array) for name, array in arrays.items()})
    return batch if is_plain else _convert_to_hetero_data(batch)


def _convert_to_hetero_data(batch: HeteroBatch) -> Any:
    """Return the attributes of `batch` in PyG's own class, unless its `to_homogeneous()` would misread a name."""
    needs_renaming = any(key != renaming.key for level in plan_renamings(batch) for key, renaming in level.items())
    data = (HeteroGraph if needs_renaming else pyg.HeteroData)().update(batch)
    for store, batch_store in zip(data.stores, batch.stores, strict=True):
        store._mapping = _items_of(batch_store)  # with its aliases
    if needs_renaming:
        data._user_keys = batch._user_keys
    return data


def _put_layers(graph: LayeredGraph, top: Any, node_stores: dict[str, Any], edge_stores: dict[str, Any]) -> None:
    """`adjs`, `x_neighbors`, and the counts that NeighborLoader gives."""
    for name, counts in graph.num_sampled_nodes.items():
        _items_of(node_stores[name]).update({"num_sampled_nodes": counts, "batch_size": len(graph.roots[name])})
    for name, counts in graph.num_sampled_edges.items():
        _items_of(edge_stores[name])["num_sampled_edges"] = counts
    for name, values in graph.x_neighbors.items():
        edge_stores[name]["x_neighbors"] = torch_tensor(values)

    if not any(store is top for store in node_stores.values()):  # several types
        top["batch_size"] = sum(map(len, graph.roots.values()))
        top["adjs"] = [{triple_of(graph, name): _csr(matrix) for name, matrix in layer.items()} for layer in graph.adjs]
    elif graph.edges:
        top["adjs"] = [_csr(*layer.values()) for layer in graph.adjs]
    else:
        size = top["batch_size"]
        no_edges = LayerMatrix(np.zeros(size + 1, np.int64), NOTHING, NOTHING, (size, size))
        top["adjs"] = [_csr(no_edges)] * graph.layer_count
        top["num_sampled_edges"] = [0] * graph.layer_count


def _csr(matrix: LayerMatrix) -> Any:
    """Torch's own checks would want each row's sources sorted and distinct, but they follow the edges' order."""
    ones = np.ones(len(matrix.sources), np.float32)
    indptr = torch_tensor(matrix.indptr)
    sources = torch_tensor(matrix.sources)
    return torch.sparse_csr_tensor(indptr, sources, torch_tensor(ones), matrix.shape, check_invariants=False)


def _tensor(array: Array) -> Any:
    return array if array.dtype.kind in "OUS" else torch_tensor(array)


def _shadows(data: Any, name: str) -> bool:
    """Whether `data.name` or `data[name]` already means something else."""
    return hasattr(type(data), name) or (isinstance(data, HeteroBatch) and name in data.node_types)


def _beside(matrices: dict[str, Array], joined_name: str) -> dict[str, Array]:
    """The features, but for one that is all of the joined matrix."""
    return {name: values for name, values in matrices.items() if values is not matrices.get(joined_name)}


def _task(schema: DatasetSchema, columns: Columns, graph: AnyGraph) -> dict[str, Any]:
    """What is to be predicted, under PyG's names."""
    task: dict[str, Any] = {"num_graphs": len(graph)}
    if "label" in columns:
        task["y"] = _tensor(columns["label"])
    if (pairs := root_pairs(schema, graph)) is not None:
        task["edge_label_index"] = torch_tensor(pairs)
        if "y" in task:
            task["edge_label"] = task["y"]
    return task


def _put_by_type(data: Any, schema: DatasetSchema, task: dict[str, Any]) -> None:
    """PyG's heterogeneous models look for labels in the type that is predicted."""
    if "y" in task and schema.level in ("node", "group"):
        data.get_node_store(schema.root_types[0])["y"] = task["y"]
    if "edge_label_index" in task and (name := _predicted_type(schema)):
        shape = schema.edges[name]
        store = data.get_edge_store(shape.source, name, shape.target)
        is_forward = (shape.source, shape.target) == schema.root_types
        store["edge_label_index"] = task["edge_label_index"] if is_forward else task["edge_label_index"].flip(0)
        store["edge_label"] = task.get("edge_label")


def _predicted_type(schema: DatasetSchema) -> str | None:
    """`samples.edge`, or else the only edge type from the first root's type to the second's."""
    fitting = [name for name, shape in schema.edges.items() if (shape.source, shape.target) == schema.root_types]
    return schema.predicted_edge or (fitting[0] if len(fitting) == 1 else None)
