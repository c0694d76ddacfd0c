"""A batch's own layout, in a framework's tensors. Text stays in NumPy arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from graphetl.arrays.types import Array
from graphetl.arrays.values import Sparse
from graphetl.errors import needs
from graphetl.loading.matrices import join, matrices_of
from graphetl.records.hop_order import Layer, layers_of
from graphetl.records.items import Items, Store
from graphetl.records.layered import AnyGraph, LayeredGraph, LayerMatrix
from graphetl.records.layout import DatasetSchema
from graphetl.records.subgraphs import Nodes
from graphetl.text import printable

Tensor = Any  # of torch or of Paddle, which are both optional


class TensorSparse(Sparse):
    """A sparse feature in tensors. It is not frozen, since Lightning assigns the fields when it casts a batch."""

    __setattr__ = object.__setattr__


@dataclass(eq=False)
class TensorItems:
    """The nodes or the edges of one type, in the order of the NumPy batch."""

    features: dict[str, Any]  # as in `Nodes.features`
    counts: Tensor  # [samples]
    sample_index: Tensor  # [rows]: the segment ids for pooling by sample
    _ids: Nodes  # with no features; it decodes the ids only if they are wanted
    _joined: Tensor | None

    @property
    def ids(self) -> Array | None:
        """[rows]: Python strings, or None if the dataset keeps no ids for this type."""
        return self._ids.ids


@dataclass(eq=False)
class TensorNodes(TensorItems):
    """The nodes of one type."""

    n_id: Tensor | None  # [nodes], with shared features

    @property
    def x(self) -> Tensor | None:
        """The features that `x=` chose, side by side in float32; None if it chose none."""
        return self._joined


@dataclass(eq=False)
class TensorEdges(TensorItems):
    """The edges of one type."""

    index: Tensor  # [2, edges]; its second row is sorted, so it serves as the segment ids of messages
    source: str
    target: str

    @property
    def edge_attr(self) -> Tensor | None:
        """The features that `edge_attr=` chose, side by side in float32; None if it chose none."""
        return self._joined


@dataclass(eq=False)
class TensorGraph:
    """`Subgraphs` in tensors. Each field is by node type or by edge type."""

    nodes: dict[str, TensorNodes]
    edges: dict[str, TensorEdges]
    roots: dict[str, Tensor]  # [roots]: rows of the type's nodes
    root_counts: dict[str, Tensor]  # [samples]

    def layers(self, count: int) -> list[dict[str, Layer]]:
        """`Subgraphs.layers`, in tensors on this graph's device."""
        sizes = {name: len(nodes.sample_index) for name, nodes in self.nodes.items()}
        roots = {name: _numpy(own_roots) for name, own_roots in self.roots.items()}
        edges = {name: replace(edges, index=_numpy(edges.index)) for name, edges in self.edges.items()}
        to_this_device = partial(_tensor_like, next(iter(self.roots.values())))
        return _map_arrays(layers_of(sizes, roots, edges, count), to_this_device)


@dataclass(eq=False)
class LayeredTensorGraph(TensorGraph):
    """A `LayeredGraph` in tensors."""

    adjs: list[dict[str, LayerMatrix]]
    num_sampled_nodes: dict[str, list[int]]
    num_sampled_edges: dict[str, list[int]]
    x_neighbors: dict[str, Tensor]


@dataclass(eq=False)
class TensorBatch:
    """A `Batch` in tensors, with the same names and shapes."""

    columns: dict[str, Tensor]
    graphs: dict[str, TensorGraph]
    input_id: Tensor | None

    @property
    def graph(self) -> TensorGraph:
        """The first graph column. Only links whose ends are sampled apart have a second."""
        return next(iter(self.graphs.values()))

    def to(self, *arguments: Any, **options: Any) -> "TensorBatch":
        """The batch with every tensor moved, as in `batch.to("cuda", non_blocking=True)`."""
        return _map_arrays(self, lambda tensor: tensor.to(*arguments, **options))

    def pin_memory(self) -> "TensorBatch":
        """The batch in pinned memory. PyTorch's DataLoader calls this for `pin_memory=True`."""
        return _map_arrays(self, lambda tensor: tensor.pin_memory())

    def __repr__(self) -> str:
        columns = ", ".join(f"{name}={list(values.shape)}" for name, values in self.columns.items())
        lines = [f"columns: {columns}"]
        for name, graph in self.graphs.items():
            lines.append(f"{name}:")
            for section, by_type in (("nodes", graph.nodes), ("edges", graph.edges)):
                lines += [f"{section}[{kind!r}]: {len(items.sample_index):,} rows" for kind, items in by_type.items()]
        return "\n  ".join(["TensorBatch", *map(printable, lines)])


def torch_tensor(array: Array) -> Tensor:
    """A torch tensor that shares the array's memory."""
    return _torch().from_numpy(array)


@cache
def _torch() -> Any:
    return needs("torch", "torch")


def paddle_tensor(array: Array) -> Tensor:
    """A Paddle tensor with the array's values."""
    return _paddle().to_tensor(array)


def converted(columns: Mapping[str, Any], convert: Callable[[Any], Tensor]) -> dict[str, Tensor]:
    """Columns or features with `convert` applied to each array or tensor of numbers, also inside sparse features."""
    return _map_arrays(dict(columns), convert)


def tensor_batch(
    schema: DatasetSchema,
    columns: Mapping[str, Array],
    graphs: Mapping[str, AnyGraph],
    input_id: Array | None,
    convert: Callable[[Array], Tensor],
) -> TensorBatch:
    """A batch with `convert` applied to each array. Features are joined only for the types that `schema` chose for."""
    laid_out = {name: _laid_out(graph, schema) for name, graph in graphs.items()}
    in_numpy = TensorBatch(dict(columns), laid_out, input_id)
    return _map_arrays(in_numpy, convert)


def _laid_out(graph: AnyGraph, schema: DatasetSchema) -> TensorGraph:
    """The graph as a `TensorGraph` that still holds NumPy arrays."""
    laid_out = TensorGraph({}, {}, graph.roots, graph.root_counts)
    for name, nodes in graph.nodes.items():
        x = _joined_features(nodes, schema, "x", name)
        laid_out.nodes[name] = TensorNodes(
            nodes.features, nodes.counts, nodes.sample_index, _only_ids(nodes), x, nodes.n_id
        )
    for name, edges in graph.edges.items():
        laid_out.edges[name] = TensorEdges(
            features=edges.features,
            counts=edges.counts,
            sample_index=edges.sample_index,
            _ids=_only_ids(edges),
            _joined=_joined_features(edges, schema, "edge_attr", name),
            index=edges.index,
            source=edges.source,
            target=edges.target,
        )
    if isinstance(graph, LayeredGraph):
        return LayeredTensorGraph(**vars(laid_out), **graph.by_layer())
    return laid_out


def _joined_features(items: Items, schema: DatasetSchema, matrix: str, type_name: str) -> Array | None:
    """The `matrix`, "x" or "edge_attr", of one type, or None if no features were chosen for it."""
    chosen = schema.chosen.get((matrix, type_name))
    return join(matrices_of(items, chosen), chosen, matrix, type_name) if chosen else None


def _only_ids(items: Items) -> Nodes:
    return Nodes(np.array([len(items)]), Store({}, items.store.ids), items.rows)


def _map_arrays(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy of nested dicts, lists and dataclasses, with `convert` applied to each array or tensor of numbers."""
    if isinstance(value, dict):
        return {key: _map_arrays(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_map_arrays(item, convert) for item in value)
    is_text_array = isinstance(value, np.ndarray) and value.dtype.kind in "OUS"
    if is_text_array or isinstance(value, Nodes | str | int | None):
        return value
    if is_dataclass(value) and not isinstance(value, type):
        mapped = {field.name: _map_arrays(getattr(value, field.name), convert) for field in fields(value)}
        return TensorSparse(**mapped) if isinstance(value, Sparse) else replace(value, **mapped)
    return convert(value)


def _numpy(tensor: Tensor) -> Array:
    return tensor.cpu().numpy()


def _tensor_like(other: Tensor, array: Array) -> Tensor:
    """The array as a tensor of the same framework as `other`, and on its device."""
    if type(other).__module__.startswith("torch"):
        return other.new_tensor(array)
    return _paddle().to_tensor(array, place=other.place)


def _paddle() -> Any:
    return needs("paddle", "paddlepaddle setuptools")
