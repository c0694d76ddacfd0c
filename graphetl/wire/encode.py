"""Subgraphs to messages: which array goes to which field of `graph_feature.proto`.

`Subgraphs` numbers the nodes through the whole batch, and a message numbers its own from 0. So node numbers and running
totals are written less their sample's first, which `Numbers` calls its bases.
"""

import numpy as np

from graphetl.arrays.scattered import ScatteredRows
from graphetl.arrays.segments import offsets_of
from graphetl.arrays.types import I64, Array
from graphetl.arrays.values import Sparse, Texts, take
from graphetl.records.layout import DatasetSchema, FeatureShape, NodeShape
from graphetl.records.subgraphs import Edges, Nodes, Subgraphs
from graphetl.wire.proto import LIST_FIELDS, MAP_FIELDS, ROOT
from graphetl.wire.writer import EmptyWhere, FloatRows, MessageWriter, Numbers, Strings, Tree, map_entries


class Encoding(MessageWriter):
    """The GraphFeature messages of some subgraphs, one for each sample.

    `sizes` is [samples], and is known before `write` allocates anything.
    """

    def __init__(self, graphs: Subgraphs, schema: DatasetSchema) -> None:
        is_shared = schema.storage == "shared"
        nodes = {name: _nodes(graphs.nodes[name], shape, is_shared) for name, shape in schema.nodes.items()}
        edges = {name: _edges(graphs, graphs.edges[name], shape, is_shared) for name, shape in schema.edges.items()}
        fields = {"nodes": map_entries(nodes), "edges": map_entries(edges), "root": _root(graphs, schema)}
        super().__init__(ROOT, fields, len(graphs))


def _root(graphs: Subgraphs, schema: DatasetSchema) -> Tree:
    indices = {
        node_type: {"value": Numbers(offsets_of(counts), graphs.roots[node_type], graphs.nodes[node_type].offsets)}
        for node_type, counts in graphs.root_counts.items()
        if node_type in schema.root_types or counts.any()
    }
    return {"subgraph": {"is_node": 1, "indices": map_entries(indices)}}


def _nodes(nodes: Nodes, shape: NodeShape, is_shared: bool) -> Tree:
    return {
        "nids": _ids(nodes, shape, is_shared) or {"inum": nodes.counts},
        "features": _features(nodes, shape, is_shared),
    }


def _edges(graphs: Subgraphs, edges: Edges, shape: NodeShape, is_shared: bool) -> Tree:
    fields: Tree = {}
    if ids := _ids(edges, shape, is_shared):
        fields["eids"] = ids
    fields["csr"] = _csr(edges, graphs.nodes[edges.source], graphs.nodes[edges.target])
    fields["n1_name"] = edges.target
    fields["n2_name"] = edges.source
    fields["features"] = _features(edges, shape, is_shared)
    return fields


def _csr(edges: Edges, sources: Nodes, targets: Nodes) -> Tree:
    running_totals = np.bincount(edges.index[1], minlength=len(targets)).cumsum()
    return {
        "indptr": {"value": Numbers(targets.offsets, running_totals, bases=edges.offsets)},
        "nbrs_indices": {"value": Numbers(edges.offsets, edges.index[0], bases=sources.offsets)},
    }


def _ids(items: Nodes, shape: NodeShape, is_shared: bool) -> Tree | None:
    """What names the nodes or edges, if anything does: their rows in a shared store, or else their text ids."""
    if is_shared:
        assert items.rows is not None
        return {"u64": _list(items.offsets, items.rows)} if shape.has_store else None
    if not shape.ids or items.id_texts is None:
        return None
    return {"str": _list(items.offsets, items.id_texts)}


def _features(items: Nodes, shape: NodeShape, is_shared: bool) -> EmptyWhere:
    maps: dict[str, Tree] = {field: {} for field in MAP_FIELDS.values()}
    for name, feature in shape.in_messages(is_shared).items():
        maps[MAP_FIELDS[feature.type]][name] = _feature(items, name, feature)
    fields = {field: map_entries(features) for field, features in maps.items()}
    # AGL's reader needs an empty `features` where a sample has no nodes or edges of the type.
    return EmptyWhere(items.counts == 0, fields)


def _feature(items: Nodes, name: str, shape: FeatureShape) -> Tree:
    """One feature of the nodes or edges."""
    stored, rows = items.located(name)
    if isinstance(stored, ScatteredRows):  # it still lies in other messages
        stored = items.store.features[name]
    if isinstance(stored, Sparse):
        return _sparse_feature(items.offsets, take(stored, rows), shape)
    if isinstance(stored, Texts):
        values = _list(items.offsets * shape.dim, take(stored, rows))
    elif stored.dtype.kind == "f" and rows is not None:  # the bulk of most messages, so it is copied only once
        values = {"value": FloatRows(items.offsets, stored, rows)}
    else:
        values = _list(items.offsets * shape.dim, take(stored, rows).reshape(-1))
    return {"dim": shape.dim, LIST_FIELDS[shape.dtype]: values}


def _sparse_feature(row_offsets: I64, sparse: Sparse, shape: FeatureShape) -> Tree:
    entry_offsets = sparse.indptr.take(row_offsets)  # [samples + 1]
    lens = {"value": Numbers(row_offsets, sparse.indptr[1:], bases=entry_offsets)}
    keys = _list(entry_offsets, sparse.keys)
    if sparse.values is None:
        return {"lens": lens, LIST_FIELDS[shape.dtype]: keys}
    return {"lens": lens, "keys": keys, LIST_FIELDS[shape.dtype]: _list(entry_offsets, sparse.values)}


def _list(offsets: I64, flat: Array | Texts) -> Tree:
    """One of the list messages, such as `Int64List`."""
    return {"value": Strings(offsets, flat) if isinstance(flat, Texts) else Numbers(offsets, flat)}
