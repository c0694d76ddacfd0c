"""Rewrite any valid GraphFeature, through the protobuf runtime, into the one form that the decoder reads.

Other writers may order their fields differently, list edges in COO form, give ids as numbers or name a single root.
This is the slow path, so it is also where a message that does not fit the schema gets a precise error.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from graphetl import limits
from graphetl.arrays.segments import expand
from graphetl.arrays.types import I64
from graphetl.records.layout import DatasetSchema, EdgeShape, FeatureShape, NodeShape
from graphetl.text import listed, quoted
from graphetl.wire.messages import BadMessage, Messages
from graphetl.wire.proto import LIST_FIELDS, MAP_FIELDS, GraphFeature

Proto = Any  # a message or a repeated field, of a class that the protobuf runtime makes when it loads the descriptor


class _Misfit(Exception):
    """Why a message does not fit the schema. `normalise` adds which message it is."""


class UnexpectedIds(BadMessage):
    """A message has ids for a type whose schema says that it has none. `type` is ("nodes" or "edges", its name)."""

    def __init__(self, index: int, group: str, name: str) -> None:
        super().__init__(index, f"its {group} of type {quoted(name)} have ids, and the schema keeps none")
        self.args = (index, group, name)  # what pickle calls this class with
        self.type = (group, name)


class _Items(NamedTuple):
    """The nodes or the edges of one type, in one message."""

    group: str  # "nodes" or "edges"
    name: str
    shape: NodeShape
    size: int
    ids: Proto
    features: Proto

    def __str__(self) -> str:
        return f"{self.name} {self.group}"


def normalise(messages: Messages, schema: DatasetSchema) -> Messages:
    """The same messages in the decoder's form. Raises `BadMessage` for the first that cannot be brought into it."""
    rewritten = []
    for index in range(len(messages)):
        try:
            message = GraphFeature.FromString(messages[index])
            message.DiscardUnknownFields()
            _rewrite(index, message, schema)
        except DecodeError:
            raise BadMessage(index, "it is not a protobuf message") from None
        except _Misfit as error:
            raise BadMessage(index, str(error)) from None
        rewritten.append(message.SerializeToString())
    return Messages.of(rewritten)


def _rewrite(index: int, message: Proto, schema: DatasetSchema) -> None:
    _check_names(message.nodes, list(schema.nodes), "node type")
    _check_names(message.edges, list(schema.edges), "edge type")
    is_inline = schema.storage == "inline"
    nodes = {name: _node_items(name, shape, message.nodes[name]) for name, shape in schema.nodes.items()}
    edges = {name: _edge_items(name, shape, message.edges[name]) for name, shape in schema.edges.items()}
    for items in nodes.values():
        _rewrite_features(items, is_inline)
    for name, shape in schema.edges.items():
        _rewrite_features(edges[name], is_inline)
        _rewrite_adjacency(message.edges[name], shape, target_count=nodes[shape.target].size)
    if is_inline:
        for items in (*nodes.values(), *edges.values()):
            _rewrite_ids(index, items)
    _rewrite_root(message.root, schema)


def _check_names(present: Iterable[str], known: Sequence[str], what: str) -> None:
    if unknown := sorted(set(present) - set(known)):
        raise _Misfit(f"it has the {what} {quoted(unknown[0])}; the schema has {listed(known) or 'none'}")


def _node_items(name: str, shape: NodeShape, nodes: Proto) -> _Items:
    ids = nodes.nids
    count = len(ids.str.value) or len(ids.u64.value) or ids.inum
    if not 0 <= count <= limits.SAMPLE_NODES:
        raise _Misfit(f"it claims {count:,} nodes; the limit is {limits.SAMPLE_NODES:,}")
    return _Items("nodes", name, shape, count, ids, nodes.features)


def _edge_items(name: str, shape: EdgeShape, edges: Proto) -> _Items:
    one_per_edge = edges.coo.n1_indices if edges.HasField("coo") else edges.csr.nbrs_indices
    return _Items("edges", name, shape, len(one_per_edge.value), edges.eids, edges.features)


def _list_of(message: Proto, oneof: str = "values") -> Proto:
    """The items of whichever list is set in a oneof; none, if no list is."""
    field = message.WhichOneof(oneof)
    return getattr(message, field).value if field else []


def _rewrite_ids(index: int, items: _Items) -> None:
    """Leave one text id for each item where the schema keeps ids, and otherwise only the count of nodes."""
    ids = items.ids
    texts = list(ids.str.value) or [b"%d" % (number % (1 << 64)) for number in ids.u64.value]
    if texts and not items.shape.ids:
        raise UnexpectedIds(index, items.group, items.name)
    if texts and len(texts) != items.size:
        raise _Misfit(f"it has {items.size} {items}, but {len(texts)} ids for them")
    ids.Clear()
    if items.shape.ids:
        ids.str.value.extend(texts or [b""] * items.size)
    elif items.group == "nodes":
        ids.inum = items.size


def _rewrite_features(items: _Items, is_inline: bool) -> None:
    """Check that the features are those of the schema. Where there are no items, empty ones are dropped."""
    expected = items.shape.in_messages(not is_inline)
    for feature_type, field in MAP_FIELDS.items():
        present = getattr(items.features, field)
        if not items.size and not any(_list_of(feature) for feature in present.values()):
            present.clear()
        known = [name for name, shape in expected.items() if shape.type == feature_type]
        _check_names(present, known, f"{feature_type} feature")
    if items.size:
        for name, shape in expected.items():
            _rewrite_feature(items, name, shape)


def _rewrite_feature(items: _Items, name: str, shape: FeatureShape) -> None:
    present = getattr(items.features, MAP_FIELDS[shape.type])
    if name not in present:
        raise _Misfit(f"its {items} lack the feature {quoted(name)}")
    feature = present[name]
    value_count = len(_list_of(feature))
    if not value_count:
        feature.ClearField("values")  # an empty list may be of any dtype
    elif feature.WhichOneof("values") != LIST_FIELDS[shape.dtype]:
        raise _Misfit(f"the feature {quoted(name)} of its {items} is not {shape.dtype}")
    if shape.type == "dense" and value_count != items.size * shape.dim:
        raise _Misfit(
            f"the feature {quoted(name)} has {value_count} values for {items.size} {items} of dim {shape.dim}"
        )


def _rewrite_adjacency(edges: Proto, shape: EdgeShape, target_count: int) -> None:
    """Leave the edges in CSR form, with one running total for each target."""
    source = edges.n2_name or shape.source
    target = edges.n1_name or shape.target
    if source != shape.source or target != shape.target:
        raise _Misfit(
            f"it has edges from {quoted(edges.n2_name)} to {quoted(edges.n1_name)} where the schema has others"
        )
    if edges.HasField("coo"):
        _coo_to_csr(edges, target_count)
    elif not edges.csr.nbrs_indices.value and not any(edges.csr.indptr.value):
        edges.csr.indptr.value[:] = [0] * target_count


def _coo_to_csr(edges: Proto, target_count: int) -> None:
    targets = np.array(edges.coo.n1_indices.value, np.int64)
    sources = np.array(edges.coo.n2_indices.value, np.int64)
    if len(targets) != len(sources) or ((targets < 0) | (targets >= target_count)).any():
        raise _Misfit("an edge's target is not one of its nodes")
    order = np.argsort(targets, kind="stable")
    running_totals = np.bincount(targets, minlength=target_count).cumsum()
    edges.csr.indptr.value.extend(running_totals.tolist())  # this clears `coo`, which is in the same oneof
    edges.csr.nbrs_indices.value.extend(sources[order].tolist())
    if len(order):
        _reorder_ids_and_features(edges, order)


def _reorder_ids_and_features(edges: Proto, order: I64) -> None:
    if ids := _list_of(edges.eids, "ids"):
        _reorder(ids, order)
    for feature in edges.features.dfs.values():
        values = _list_of(feature)
        positions_by_edge = np.arange(len(values)).reshape(len(order), -1)
        _reorder(values, positions_by_edge[order].ravel())
    for feature in (*edges.features.sp_kvs.values(), *edges.features.sp_ks.values()):
        _reorder_sparse(feature, order)


def _reorder_sparse(feature: Proto, order: I64) -> None:
    values = _list_of(feature)
    indptr = np.array([0, *feature.lens.value])
    lengths = np.diff(indptr)
    falls = (indptr < 0).any() or (lengths < 0).any()  # a difference alone could wrap around
    if falls or len(lengths) != len(order) or indptr[-1] != len(values):
        raise _Misfit("a sparse edge feature does not fit its edges")
    positions = expand(indptr[order], lengths[order])
    feature.lens.value[:] = lengths[order].cumsum().tolist()
    _reorder(values, positions)
    if hasattr(feature, "keys"):
        _reorder(feature.keys.value, positions)


def _reorder(values: Proto, positions: I64) -> None:
    if len(values) != len(positions):
        raise _Misfit("its edges' ids or features do not fit their number")
    before = list(values)
    values[:] = [before[position] for position in positions.tolist()]


def _rewrite_root(root: Proto, schema: DatasetSchema) -> None:
    """Leave the roots as a list of nodes for each type."""
    if root.HasField("nidx"):
        node_type = root.nidx.name or next(iter(schema.nodes))
        node = root.nidx.idx  # read first: setting `subgraph` clears `nidx`
        root.subgraph.indices[node_type].value.append(node)
    elif not root.subgraph.is_node:
        raise _Misfit("its root is an edge, not a node" if root.WhichOneof("form") else "it has no root")
    root.subgraph.is_node = True
    _check_names(root.subgraph.indices, list(schema.nodes), "root type")
