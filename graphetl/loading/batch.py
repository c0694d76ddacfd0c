"""A batch of samples in NumPy arrays."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from itertools import pairwise
from typing import Any, Generic, TypeVar

import numpy as np

from graphetl.arrays.types import I64, Array
from graphetl.loading.fixed_fanout import fixed_fanout
from graphetl.loading.tensors import TensorBatch, paddle_tensor, tensor_batch, torch_tensor
from graphetl.records.items import describe
from graphetl.records.layered import AnyGraph, LayeredGraph
from graphetl.records.layout import Choice, DatasetSchema
from graphetl.records.subgraphs import Subgraphs
from graphetl.text import printable

GraphForm = TypeVar("GraphForm", Subgraphs, LayeredGraph)


class Batch(Generic[GraphForm]):
    """Some samples in NumPy arrays: their columns, and their subgraphs side by side as one graph.

    A column is [samples, ...], or [roots, ...] if it is per root. `graphs` has an entry for each graph column,
    which is `Subgraphs`, or with `layers` a `LayeredGraph`.
    The adapters that return one graph object return a tuple of them if there are several graph columns.
    """

    # Not a dataclass: Lightning rebuilds those field by field to find tensors, which fails on the frozen schema.
    def __init__(
        self,
        schema: DatasetSchema,
        columns: dict[str, Array],
        graphs: dict[str, GraphForm],
        input_id: I64 | None = None,
    ) -> None:
        self.schema = schema
        self.columns = columns
        self.graphs: dict[str, GraphForm] = graphs
        self.input_id = input_id  # [samples]: their positions in the dataset; None if they came as dicts

    @property
    def graph(self) -> GraphForm:
        """The first graph column. Only links whose ends are sampled apart have a second."""
        return next(iter(self.graphs.values()))

    def __len__(self) -> int:
        return len(self.graph)

    def parts(
        self: "Batch[Subgraphs]", bounds: I64, cut_graph: Callable[[Subgraphs, I64], Sequence[Any]]
    ) -> Iterator["Batch[Any]"]:
        """The samples between each two bounds, as batches. `cut_graph` gives their graphs from the whole and these."""
        per_root = {name for name, shape in self.schema.columns.items() if shape.per_root}
        root_bounds = np.sum([offsets.take(bounds) for offsets in self.graph.root_offsets.values()], axis=0).tolist()
        graphs_by_column = {name: cut_graph(graph, bounds) for name, graph in self.graphs.items()}
        for number, (start, stop) in enumerate(pairwise(bounds.tolist())):
            samples = slice(start, stop)
            roots = slice(root_bounds[number], root_bounds[number + 1])
            columns = {name: values[roots if name in per_root else samples] for name, values in self.columns.items()}
            graphs = {name: graphs[number] for name, graphs in graphs_by_column.items()}
            input_id = None if self.input_id is None else self.input_id[samples]
            yield Batch(self.schema, columns, graphs, input_id)

    def to_torch(self) -> TensorBatch:
        """The same layout in torch tensors that share this batch's memory."""
        return tensor_batch(self.schema, self.columns, self.graphs, self.input_id, torch_tensor)

    def to_paddle(self) -> TensorBatch:
        """The same layout in Paddle tensors."""
        return tensor_batch(self.schema, self.columns, self.graphs, self.input_id, paddle_tensor)

    def to_pyg(self, x: Choice = None, edge_attr: Choice = None) -> Any:
        """PyG's `Data`, or `HeteroData` for several types. `x` and `edge_attr` choose the features to join."""
        return self._adapted("pyg", x, edge_attr, input_id=self.input_id)

    def to_dgl(self, x: Choice = None, edge_attr: Choice = None) -> Any:
        """A batched `DGLGraph`, or with `layers` a list of blocks."""
        return self._adapted("dgl", x, edge_attr)

    def to_pgl(self, x: Choice = None, edge_attr: Choice = None) -> Any:
        """A batched `pgl.Graph` in tensors, or a `HeterGraph` for several types."""
        return self._adapted("pgl", x, edge_attr)

    def to_fixed_fanout(self, fanouts: Sequence[int], edges: Sequence[str] | None = None, x: Choice = None) -> Any:
        """Padded trees: the roots, then one `FixedHop` per fanout. `edges` chooses each hop's type."""
        schema = self.schema.choosing(x)
        return self._convert_graphs(lambda graph: fixed_fanout(graph, schema, fanouts, edges))

    def _adapted(self, framework: str, x: Choice, edge_attr: Choice, **more: Any) -> Any:
        adapter = import_module(f"graphetl.loading.adapters.{framework}")  # only now, since it loads the framework
        schema = self.schema.choosing(x, edge_attr)
        is_aggregated = isinstance(self.graph, LayeredGraph) and self.graph.x_neighbors
        if is_aggregated and schema.x != self.schema.x:
            raise ValueError("`x_neighbors` is already made of other features: pass `x` where you pass `aggregate`")
        return self._convert_graphs(lambda graph: adapter.convert(schema, self.columns, graph, **more))

    def _convert_graphs(self, convert: Callable[[AnyGraph], Any]) -> Any:
        """The converted graph, or a tuple of them if there are several graph columns."""
        results = tuple(map(convert, self.graphs.values()))
        return results[0] if len(results) == 1 else results

    def __repr__(self) -> str:
        columns = ", ".join(f"{name}={describe(values)}" for name, values in self.columns.items())
        lines: list[str] = [f"columns: {columns}"]
        for name, graph in self.graphs.items():
            _heading, *details = repr(graph).split("\n")
            lines += [f"{name}:", *details]
        lines += self.schema.describe_joins()
        return "\n  ".join([f"Batch of {len(self):,} samples", *map(printable, lines)])
