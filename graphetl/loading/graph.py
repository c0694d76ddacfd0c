"""A live dataset's graph, for single requests and for training on full batches."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import I64, Array
from graphetl.errors import DatasetError, RequestError
from graphetl.live.drawing import draw_batch
from graphetl.live.requests import Request, Resolver
from graphetl.live.rows import LiveRows
from graphetl.live.whole import WholeGraph
from graphetl.loading.batch import Batch
from graphetl.loading.collate import Collate, Target
from graphetl.loading.dataset import Dataset
from graphetl.loading.layering import Aggregate
from graphetl.records.layout import Choice, ColumnShape, DatasetSchema
from graphetl.storage.locations import PathLike
from graphetl.text import listed, nearest, printable, quoted


class Graph:
    """The graph of a live dataset. Its files are mapped, and threads and forked processes may share it.

    Held-out links stay hidden unless `show_held_out` is given, here or to a method. A request that cannot be
    answered, such as one for an unknown id, raises `RequestError`.
    """

    def __init__(self, path: PathLike, *, show_held_out: bool = False) -> None:
        self._open(Dataset(path), show_held_out)

    def _open(self, data: Dataset, show_held_out: bool) -> None:
        if not isinstance(data.rows, LiveRows):
            raise DatasetError(
                f"{data.location} has stored samples and no graph: build it with --samples live, "
                "or write new samples with `graphetl sample`"
            )
        self.schema: DatasetSchema = data.schema
        self.show_held_out = show_held_out
        self._data = data
        self._rows = data.rows
        self._parts = data.rows.parts
        self._request_schemas: dict[tuple[str | None, ...], DatasetSchema] = {}

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self._parts.requests, self.schema.level, self.schema.root_types)

    def _shows(self, show_held_out: bool | None) -> bool:
        return self.show_held_out if show_held_out is None else show_held_out

    def sample(
        self,
        roots: Iterable[Any],
        time: Any = None,
        *,
        type: str | None = None,
        ids: Iterable[Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
        to: Target = "numpy",
        x: Choice = None,
        edge_attr: Choice = None,
        layers: int | None = None,
        aggregate: Aggregate | None = None,
        show_held_out: bool | None = None,
    ) -> Any:
        """A batch with one sample for each of `roots`, drawn as the dataset's own are in epoch 0.

        An entry of `roots` is a node's id, a link's pair of ids, a group's list of ids, or the id of a graph that has
        `members`. With `type`, it is a single node of that root type. `ids` are the samples' own, and `attributes`
        are what filters read as `sample.`. The time and each attribute are one value for all samples, or a list.
        The other options are `Collate`'s.
        """
        seeds, single_type, columns = self._resolver.resolve(Request(roots, time, type, ids, attributes or {}))
        schema = self._request_schema(single_type, *columns)
        collate = Collate(schema, to, x=x, edge_attr=edge_attr, layers=layers, aggregate=aggregate)
        view = self._parts.view(self._shows(show_held_out))
        graphs = dict(zip(schema.graph_columns, draw_batch(view.graph, view.plan, seeds, epoch=0), strict=False))
        return collate.finish_one(Batch(collate.batch_schema, columns, graphs, np.arange(len(seeds))))

    def _request_schema(self, single_type: str | None, *columns: str) -> DatasetSchema:
        """The description of a batch that has only these columns, and no messages."""
        key = (single_type, *columns)
        if key not in self._request_schemas:
            whole = self.schema.of_single_nodes(single_type) if single_type else self.schema
            shapes = {
                name: ColumnShape(per_root=whole.level == "group" and name != whole.id_column) for name in columns
            }
            self._request_schemas[key] = replace(whole, columns=shapes, storage="inline")
        return self._request_schemas[key]

    def ids(self, node_type: str | None = None) -> Array:
        """The ids of all nodes of a type, as Python strings in the order of `n_id`. A sole type need not be named."""
        name = _chosen(node_type, self.schema.nodes, "node type")
        root_nodes = self._parts.requests.roots.get(name)
        return root_nodes.lookup.ids.to_numpy() if root_nodes else self._data.ids(name)

    def n_id(self, ids: Iterable[Any], type: str | None = None) -> I64:
        """The numbers of some nodes of a root type. It is the inverse of `ids`."""
        return self._resolver.numbers(self._parts.requests.root_type(type, "name one with `type`"), ids)

    def roots(self, split: str | None = None) -> I64:
        """The `n_id` of the roots of a split's samples in epoch 0: [samples] for nodes, and [2, samples] for links."""
        if self.schema.level not in ("node", "link"):
            raise RequestError(f"samples of the level {self.schema.level} have many roots: read them from a batch")
        rows = self._rows_of(split)
        ends = [roots.nodes.keys[rows] for roots in self._parts.samples.roots]
        return np.stack(ends) if self.schema.level == "link" else ends[0]

    def columns(self, split: str | None = None) -> dict[str, Array]:
        """The columns of a split's samples in epoch 0, such as `label`, in the order of `roots`."""
        return {name: column.to_numpy() for name, column in self._rows.columns_at(self._rows_of(split)).items()}

    def _rows_of(self, split: str | None) -> I64:
        if split is None:
            return np.arange(len(self._data))
        splits = list(self._data.manifest.splits)
        number = splits.index(_chosen(split, splits, "split"))
        return np.arange(*self._rows.offsets[number : number + 2])

    def edges(self, edge_type: str | None = None, time: Any = None, *, show_held_out: bool | None = None) -> I64:
        """[2, edges]: the source and the target of each edge that training may see, or that is visible at `time`."""
        return self._whole(time, show_held_out).edges(_chosen(edge_type, self.schema.edges, "edge type")).index

    def to_pyg(
        self, time: Any = None, *, x: Choice = None, edge_attr: Choice = None, show_held_out: bool | None = None
    ) -> Any:
        """All nodes in the order of `n_id`, with the edges that `edges` gives, as PyG's `Data` or `HeteroData`.

        Where each sample is another node, the root type also has `y`, and a mask such as `train_mask` for each split.
        They cover only the samples whose time is not before `time`, as the graph holds the future of the others.
        """
        return self._adapted("pyg", self._whole(time, show_held_out), self.schema.choosing(x, edge_attr))

    def to_dgl(
        self, time: Any = None, *, x: Choice = None, edge_attr: Choice = None, show_held_out: bool | None = None
    ) -> Any:
        """As `to_pyg`, but a `DGLGraph`."""
        return self._adapted("dgl", self._whole(time, show_held_out), self.schema.choosing(x, edge_attr))

    def _whole(self, time: Any, show_held_out: bool | None) -> WholeGraph:
        requests = self._parts.requests
        clock = None if time is None else requests.clock_for(time, "`time`")
        shows = self._shows(show_held_out)
        return WholeGraph(self._parts.view(shows), requests, clock.ticks(time) if clock else None, is_complete=shows)

    def _adapted(self, framework: str, whole: WholeGraph, schema: DatasetSchema) -> Any:
        adapter = import_module(f"graphetl.loading.adapters.{framework}")  # only now, since it loads the framework
        return adapter.convert_whole(schema, whole.subgraphs(), {self.schema.root_types[0]: self._task_by_node(whole)})

    def _task_by_node(self, whole: WholeGraph) -> dict[str, Array]:
        """Each split's mask and the labels, by node of the root type. Empty unless each sample is another node."""
        if self.schema.level != "node":
            return {}
        roots = self.roots()
        is_covered = whole.mark_covered_samples(self._parts.samples.times, len(roots))
        if whole.time is None and not is_covered.all():
            if _has_repeats(roots):
                return {}
            raise RequestError(
                f"{int((~is_covered).sum()):,} of the {len(roots):,} samples are earlier than the graph's cutoff, so "
                "their labels would be trained or scored on edges from their future: pass `time` to get the labels "
                "of the samples from that time on, or train on a Loader"
            )
        if _has_repeats(roots[is_covered]):
            return {}
        count = self._parts.requests.node_counts[self.schema.root_types[0]]
        task = {}
        for split in self._data.manifest.splits:
            rows = self._rows_of(split)
            task[f"{split}_mask"] = np.isin(np.arange(count), roots[rows[is_covered[rows]]])
        labels = self.columns().get("label")
        if labels is not None and labels.dtype != object:
            task["y"] = np.full((count, *labels.shape[1:]), np.nan if labels.dtype.kind == "f" else -1, labels.dtype)
            task["y"][roots[is_covered]] = labels[is_covered]
        return task

    def __getstate__(self) -> tuple[Dataset, bool]:
        """A graph is pickled as its path, and opened again by the process that gets it."""
        return self._data, self.show_held_out

    def __setstate__(self, state: tuple[Dataset, bool]) -> None:
        self._open(*state)

    def __repr__(self) -> str:
        lines = [f"Graph({str(self._data.location)!r}): level {self.schema.level}", *self.schema.describe()]
        return "\n  ".join(map(printable, lines))


def _has_repeats(nodes: I64) -> bool:
    return bool(np.bincount(nodes).max(initial=0) > 1)


def _chosen(name: str | None, known: Iterable[str], noun: str) -> str:
    """The given name, or else the only one."""
    names = list(known)
    if name is None and len(names) != 1:
        raise RequestError(f"name the {noun}; there are: {listed(names) or 'none'}")
    if name is not None and name not in names:
        raise RequestError(f"there is no {noun} {quoted(str(name))}; {nearest(str(name), names)}")
    return names[0] if name is None else name
