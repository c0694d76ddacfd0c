"""Messages to subgraphs: the mirror of `encode`.

A message numbers its own nodes from 0, and `Subgraphs` numbers them through the whole batch. So each node number is
read with its sample's first node as its base, and the next sample's as its bound.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from graphetl import limits
from graphetl.arrays.memory import empty
from graphetl.arrays.scattered import ScatteredRows
from graphetl.arrays.segments import counts_of, offsets_of
from graphetl.arrays.types import I64, Array
from graphetl.arrays.values import Sparse, Texts, Values, take
from graphetl.records.items import Store
from graphetl.records.layout import DatasetSchema, EdgeShape
from graphetl.records.subgraphs import Edges, Nodes, Subgraphs
from graphetl.wire.field_table import FieldTable, Path
from graphetl.wire.fields import Fields
from graphetl.wire.messages import BadMessage, Messages
from graphetl.wire.normalise import normalise
from graphetl.wire.paths import IS_NODE, EdgePaths, FeaturePaths, ItemPaths, MessagePaths, NodePaths


class Decoder:
    """A reader of one schema's messages. Any number of threads may share it.

    `stores` holds the shared features, by ("nodes" or "edges", type).
    """

    def __init__(self, schema: DatasetSchema, stores: Mapping[Path, Store]) -> None:
        self._schema = schema
        self._stores = stores
        self._is_shared = schema.storage == "shared"
        self._paths = MessagePaths(schema)
        self._table = FieldTable(self._paths.all())

    def __call__(self, messages: Messages) -> Subgraphs:
        """The messages as one batch. Raises `BadMessage` if one is damaged, or does not fit the schema."""
        try:
            return self._decode(Fields(messages, self._table))
        except BadMessage:  # another writer's valid message, or else a damaged one
            return self._decode(Fields(normalise(messages, self._schema), self._table))

    def sizes(self, messages: Messages) -> tuple[I64, I64]:
        """Each message's number of nodes and of edges. It reads no features."""
        fields = Fields(messages, self._table)
        node_counts = [self._count_nodes(fields, paths) for paths in self._paths.nodes.values()]
        edge_counts = [fields.count_numbers(paths.sources) for paths in self._paths.edges.values()]
        return sum(node_counts, start=fields.zeros.copy()), sum(edge_counts, start=fields.zeros.copy())

    def _decode(self, fields: Fields) -> Subgraphs:
        fields.require(fields.has(IS_NODE), ("the root",))
        nodes = {}
        roots = {}
        root_counts = {}
        for name, paths in self._paths.nodes.items():
            nodes[name] = self._nodes(fields, paths)
            root_counts[name] = fields.count_numbers(paths.roots)
            roots[name] = _node_numbers(fields, paths.roots, offsets_of(root_counts[name]), nodes[name])
        edges = {
            name: self._edges(fields, self._paths.edges[name], shape, nodes)
            for name, shape in self._schema.edges.items()
        }
        return Subgraphs(nodes, edges, roots, root_counts)

    def _nodes(self, fields: Fields, paths: NodePaths) -> Nodes:
        counts = self._count_nodes(fields, paths)
        store, rows = self._store_and_rows(fields, paths, counts)
        return Nodes(counts, store, rows, own_features=self._ages(fields, paths, counts))

    def _count_nodes(self, fields: Fields, paths: NodePaths) -> I64:
        if paths.ids is None:
            counts = fields.scalars(paths.count)
            fields.require((counts >= 0) & (counts <= limits.SAMPLE_NODES), (*paths.base, "nids"))
            return counts
        has_only_a_count = fields.has(paths.count) & ~fields.has(paths.ids)
        fields.require(~has_only_a_count, paths.ids)
        return fields.count_numbers(paths.ids) if self._is_shared else fields.count_texts(paths.ids)

    def _edges(self, fields: Fields, paths: EdgePaths, shape: EdgeShape, nodes: dict[str, Nodes]) -> Edges:
        counts = fields.count_numbers(paths.sources)
        offsets = offsets_of(counts)
        index = empty((2, offsets[-1]))
        _node_numbers(fields, paths.sources, offsets, nodes[shape.source], out=index[0])
        fields.targets(paths.running_totals, nodes[shape.target].offsets, offsets, out=index[1])
        if self._is_shared and shape.ids and not shape.features:  # training seldom asks for the ids
            store = Store({}, ids=partial(self._shared_ids, fields, paths, counts))
            return Edges(counts, store, None, index, shape.source, shape.target)
        store, rows = self._store_and_rows(fields, paths, counts)
        ages = self._ages(fields, paths, counts)
        return Edges(counts, store, rows, index, shape.source, shape.target, own_features=ages)

    def _ages(self, fields: Fields, paths: ItemPaths, counts: I64) -> dict[str, Any]:
        """The features that the messages hold beside the rows of a shared store."""
        if not (self._is_shared and paths.ids and paths.features):
            return {}
        offsets = offsets_of(counts)
        return Store({name: _feature(fields, feature, offsets) for name, feature in paths.features.items()}).features

    def _store_and_rows(self, fields: Fields, paths: ItemPaths, counts: I64) -> tuple[Store, I64 | None]:
        """The ids and features of one type: some rows of its shared store, or all of a new one."""
        if not self._is_shared or paths.ids is None:
            return _inline_store(fields, paths, counts), None
        store = self._stores[paths.base]
        rows = fields.numbers(paths.ids, offsets_of(counts), bounds=fields.zeros + _row_count(store))
        if store.check_rows:
            store.check_rows(rows)
        return store, rows

    def _shared_ids(self, fields: Fields, paths: ItemPaths, counts: I64) -> Texts:
        store, rows = self._store_and_rows(fields, paths, counts)
        assert isinstance(store.ids, Texts)
        return take(store.ids, rows)


def _node_numbers(fields: Fields, path: Path, offsets: I64, nodes: Nodes, out: I64 | None = None) -> I64:
    """Lists that refer to the nodes of their own sample, in the batch's numbers."""
    return fields.numbers(path, offsets, bases=nodes.offsets, bounds=nodes.offsets[1:], out=out)


def _row_count(store: Store) -> int:
    if isinstance(store.ids, Texts):
        return len(store.ids)
    return len(next(iter(store.features.values())))


def _inline_store(fields: Fields, paths: ItemPaths, counts: I64) -> Store:
    offsets = offsets_of(counts)
    features = {name: _feature(fields, feature, offsets) for name, feature in paths.features.items()}
    if paths.ids is None:
        return Store(features)
    fields.require(fields.has(paths.ids) | (counts == 0), paths.ids)
    return Store(features, ids=partial(fields.texts, paths.ids, offsets))  # training seldom asks for the ids


def _feature(fields: Fields, paths: FeaturePaths, row_offsets: I64) -> Values | ScatteredRows:
    if paths.shape.type != "dense":
        return _sparse_feature(fields, paths, row_offsets)
    dim = paths.shape.dim
    value_offsets = row_offsets * dim  # the number of values has to fit the rows, which also checks `dim`
    if paths.shape.dtype == "string":
        return fields.texts(paths.values, value_offsets, width=dim)
    if paths.shape.dtype == "int64":
        return fields.numbers(paths.values, value_offsets).reshape(-1, dim)
    return fields.floats(paths.values, row_offsets, dim, paths.shape.dtype)


def _sparse_feature(fields: Fields, paths: FeaturePaths, row_offsets: I64) -> Sparse:
    shape = paths.shape
    has_text_keys = shape.dtype == "string"
    entry_counts = fields.count_texts(paths.keys) if has_text_keys else fields.count_numbers(paths.keys)
    entry_offsets = offsets_of(entry_counts)
    indptr = _sparse_indptr(fields, paths.lens, row_offsets, entry_offsets)
    if has_text_keys:
        return Sparse(indptr, fields.texts(paths.keys, entry_offsets), None, shape.dim)
    keys = fields.numbers(paths.keys, entry_offsets, bounds=fields.zeros + shape.dim)
    values = _sparse_values(fields, paths, entry_offsets) if shape.type == "sparse_kv" else None
    return Sparse(indptr, keys, values, shape.dim)


def _sparse_indptr(fields: Fields, path: Path, row_offsets: I64, entry_offsets: I64) -> I64:
    """Where each row's entries start, from running totals. These must not fall, and must use up a sample's entries."""
    running_totals = fields.numbers(path, row_offsets, bases=entry_offsets, bounds=entry_offsets[1:] + 1)
    indptr = np.append(0, running_totals)
    is_sound = indptr.take(row_offsets[1:]) == entry_offsets[1:]
    falling_rows = np.flatnonzero(counts_of(indptr) < 0)
    falling_samples = np.searchsorted(row_offsets, falling_rows, "right") - 1
    is_sound[falling_samples] = False
    fields.require(is_sound, path)
    return indptr


def _sparse_values(fields: Fields, paths: FeaturePaths, offsets: I64) -> Array:
    if paths.shape.dtype == "int64":
        return fields.numbers(paths.values, offsets)
    return fields.floats(paths.values, offsets, 1, paths.shape.dtype).take(None).reshape(-1)
