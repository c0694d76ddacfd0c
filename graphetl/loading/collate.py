"""Rows to batches."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from graphetl.arrays.types import I64, Array
from graphetl.errors import DatasetError
from graphetl.live.rows import LiveRows
from graphetl.loading.adapters import paddle
from graphetl.loading.batch import Batch
from graphetl.loading.dataset import Dataset, Row, Subset
from graphetl.loading.decoding import decode, decoder_for, require_same_build
from graphetl.loading.layering import Aggregate, Layering
from graphetl.records.layout import Choice, ColumnShape, DatasetSchema
from graphetl.records.subgraphs import Subgraphs
from graphetl.shards.rows import ShardRows
from graphetl.wire.messages import BadMessage

Target = Literal["numpy", "torch", "pyg", "dgl", "paddle", "pgl"]


class Collate:
    """The `collate_fn` of any loader: it turns a dataset's rows into a batch. It can be pickled, if its hooks can.

    `before` gets and returns the list of rows. `after` gets the batch in the form that `to` names.
    `x` and `edge_attr` choose the features that are joined: a list, or lists by type.
    `layers=k` lays the batch out for a model of k layers, and `aggregate` also does the first one's mean or sum.
    Paddle's DataLoader gets the pair (batch, label).
    """

    def __init__(
        self,
        schema: DatasetSchema,
        to: Target = "numpy",
        before: Callable[[list[Row]], Sequence[Row]] | None = None,
        after: Callable[[Any], Any] | None = None,
        *,
        x: Choice = None,
        edge_attr: Choice = None,
        layers: int | None = None,
        aggregate: Aggregate | None = None,
    ) -> None:
        if to not in get_args(Target):
            raise ValueError(f"`to` must be one of {', '.join(get_args(Target))}, not {to!r}")
        self.schema = schema
        self.to = to
        self.before = before
        self.after = after
        self._layering = Layering.of(layers, aggregate)
        if aggregate and not schema.edges:
            raise ValueError("`aggregate` has no neighbours to aggregate, as the dataset has no edge type")
        self.batch_schema = schema.choosing(x, edge_attr)
        if aggregate:  # so that every adapter joins the `x` that belongs beside `x_neighbors`
            self.batch_schema = self.batch_schema.choosing(self.batch_schema.x)
        decoder_for(schema)  # map shared features now, so that forked workers inherit them

    def __call__(self, rows: Sequence[Row]) -> Any:
        """The batch of these rows, in the form that `to` and `after` give it."""
        if self.before:
            rows = _run_hook("before", self.before, list(rows))
        if isinstance(rows, Dataset):
            batch = self.read(rows if isinstance(rows, Subset) else rows[:], rows.epoch)
        else:
            batch = self._from_dicts(rows)
        result = self.finish_one(batch)
        # This must be called from here: it counts stack frames to find the loader that called us.
        return paddle.fit_for_loader(result, batch, is_users_own=self.after is not None)

    def read(self, subset: Subset, epoch: int = 0) -> Batch[Subgraphs]:
        """The plain NumPy batch of some samples, with no object per sample. Only live ones depend on the epoch."""
        source = subset.rows
        rows = subset.numbers
        if isinstance(source, LiveRows):
            if subset.schema is not self.schema and subset.schema != self.schema:
                raise DatasetError("these samples have other types, features or columns than this Collate's schema")
            graphs = source.graphs(rows, epoch)
        else:
            graphs = self._decoded(source, rows, subset.schema)
        columns = {name: column.to_numpy() for name, column in source.columns_at(rows, epoch).items()}
        return Batch(self.batch_schema, columns, graphs, subset.positions.copy())

    def _decoded(self, stored: ShardRows, rows: I64, own_schema: DatasetSchema) -> dict[str, Subgraphs]:
        """The subgraphs of some stored rows. Their messages are decoded where they lie."""
        decoder = decoder_for(self.schema)
        if own_schema.storage == "shared":
            require_same_build(own_schema.fingerprint, self.schema)
        try:
            return {name: decoder(stored.messages(rows, name)) for name in self.schema.graph_columns}
        except BadMessage as error:
            raise stored.damaged(rows[error.index], error.reason) from None

    def finish(self, plain: Batch[Subgraphs], bounds: I64) -> list[Any]:
        """The samples between each two bounds as batches: laid out for `layers`, converted, and passed to `after`."""
        batches: Iterable[Batch[Any]] = [plain]
        if self._layering:
            batches = plain.parts(bounds, partial(self._layering.apply, plain.schema))
        elif len(bounds) > 2:
            batches = plain.parts(bounds, Subgraphs.parts)
        return [self._converted(batch) for batch in batches]

    def finish_one(self, plain: Batch[Subgraphs]) -> Any:
        """As `finish`, with all samples in one batch."""
        return self.finish(plain, np.array([0, len(plain)]))[0] if self._layering else self._converted(plain)

    def _converted(self, batch: Batch[Any]) -> Any:
        _gather_features(batch)
        result = batch if self.to == "numpy" else getattr(batch, f"to_{self.to}")()
        return _run_hook("after", self.after, result) if self.after else result

    def _from_dicts(self, rows: Sequence[Row]) -> Batch[Subgraphs]:
        """The NumPy batch of rows that are dicts. A hook may have added columns to them, or removed some."""
        schema = self.schema
        graphs = {name: decode([row[name] for row in rows], schema) for name in schema.graph_columns}
        names = rows[0].keys() if rows else schema.columns.keys()
        columns = {}
        for name in names:
            if name not in schema.reserved_columns:
                columns[name] = _stack([row[name] for row in rows], schema.columns.get(name))
        return Batch(self.batch_schema, columns, graphs)


def _gather_features(batch: Batch[Any]) -> None:
    """Features are copied on first use. Use them now, so that the loader's thread does that work."""
    for graph in batch.graphs.values():
        for items in (*graph.nodes.values(), *graph.edges.values()):
            _ = items.features


def _run_hook(name: str, hook: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return hook(argument)
    except StopIteration as error:  # any loader would take it for the end of the epoch
        raise RuntimeError(f"the `{name}` hook raised StopIteration") from error


def _stack(cells: list[Any], shape: ColumnShape | None) -> Array:
    """One column's cells as [samples, ...], or as [roots, ...] if the column is per root."""
    if shape is None:  # added by a hook
        return np.asarray(cells)
    dtype = object if shape.dtype == "string" else shape.dtype
    dimensions = (-1, shape.dim) if shape.dim > 1 else (-1,)
    if shape.per_root and cells:
        return np.concatenate([np.asarray(cell, dtype).reshape(dimensions) for cell in cells])
    return np.asarray(cells, dtype).reshape(dimensions)
