"""The options `layers` and `aggregate`: from a plain batch's graph to one that is laid out for training."""

from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Literal, get_args

import numpy as np

from graphetl import limits
from graphetl.arrays.memory import empty
from graphetl.arrays.scattered import ScatteredRows
from graphetl.arrays.segments import counts_of
from graphetl.arrays.types import F32, I64
from graphetl.arrays.values import Sparse, Texts, take
from graphetl.records.hop_order import BatchedNodes, HopOrder
from graphetl.records.items import Items
from graphetl.records.layered import LayeredGraph
from graphetl.records.laying_out import lay_out
from graphetl.records.layout import DatasetSchema
from graphetl.records.padding import pad_graph
from graphetl.records.subgraphs import Subgraphs

Aggregate = Literal["mean", "sum"]


@dataclass(frozen=True)
class Layering:
    """How batches are laid out for a model of `layers` layers. With `aggregate`, the first one's sum is done here."""

    layers: int
    aggregate: Aggregate | None

    @staticmethod
    def of(layers: int | None, aggregate: Aggregate | None) -> "Layering | None":
        """From a user's options, which it checks. None stands for plain batches."""
        if aggregate is not None and aggregate not in get_args(Aggregate):
            raise ValueError(f'`aggregate` must be "mean" or "sum", not {aggregate!r}')
        if layers is None:
            if aggregate:
                raise ValueError("`aggregate` needs `layers`, the model's number of layers, as in layers=2")
            return None
        is_whole_number = isinstance(layers, Integral) and not isinstance(layers, bool)
        if not (is_whole_number and 1 <= layers <= limits.LAYERS):
            raise ValueError(
                f"`layers` is the model's number of layers, so it must be a whole number from 1 to {limits.LAYERS:,}, "
                f"not {layers!r}"
            )
        return Layering(int(layers), aggregate)

    def apply(self, schema: DatasetSchema, graph: Subgraphs, bounds: I64) -> list[LayeredGraph]:
        """The samples between each two bounds, by layer. `schema` says what `x` holds, and so what is aggregated."""
        hops = self.layers - 1 if self.aggregate else self.layers
        batched = {
            name: BatchedNodes(nodes.offsets.take(bounds), graph.roots[name], graph.root_offsets[name].take(bounds))
            for name, nodes in graph.nodes.items()
        }
        order = HopOrder(batched, graph.edges, hops)
        batches = lay_out(graph, bounds, order, hops)
        for name, edges in graph.edges.items() if self.aggregate else ():
            target_bounds, targets = order.nodes_within(edges.target, hops)
            offsets, sources = order.neighbors_of(name, targets)
            shapes = schema.nodes[edges.source].features
            widths = {feature: shapes[feature].dim for feature in schema.x[edges.source]}
            aggregates = self._aggregates(graph.nodes[edges.source], widths, sources, offsets)
            for batch, (start, stop) in zip(batches, pairwise(target_bounds.tolist()), strict=True):
                batch.x_neighbors[name] = aggregates[start:stop]
        return [pad_graph(batch) for batch in batches]

    def _aggregates(self, nodes: Items, widths: dict[str, int], members: I64, offsets: I64) -> F32:
        """[segments, total width]: the mean or sum of `x` over each segment of `members`. `widths` is by feature."""
        degrees = counts_of(offsets).astype(np.float32)
        divisors = np.maximum(degrees, 1) if self.aggregate == "mean" else np.ones_like(degrees)
        if not widths:  # then `x` is a column of ones
            return (degrees / divisors).astype(np.float32)[:, None]
        return _sums(nodes, widths, members, offsets, divisors)


def _sums(nodes: Items, widths: dict[str, int], members: I64, offsets: I64, divisors: F32) -> F32:
    """Each segment's sum of the features in `widths`, side by side, over its divisor."""
    store_rows = nodes.store_rows(members)
    out = empty((len(offsets) - 1, sum(widths.values())), np.float32)
    first_column = 0
    for name, width in widths.items():
        column, own_rows = nodes.located(name)
        rows = members if own_rows is None else store_rows
        assert not isinstance(column, Texts)
        if isinstance(column, Sparse):
            sums = _merged_rows(take(column, rows), offsets).to_dense()
            np.divide(sums, divisors[:, None], out=out[:, first_column : first_column + width])
        else:
            scattered = column if isinstance(column, ScatteredRows) else ScatteredRows.of(column)
            scattered.sum_into(out, first_column, rows, offsets, divisors)
        first_column += width
    return out


def _merged_rows(sparse: Sparse, offsets: I64) -> Sparse:
    """Each segment of rows as one row that has all their entries. Repeated keys add up, so it is their sum."""
    return Sparse(sparse.indptr.take(offsets), sparse.keys, sparse.values, sparse.dim)
