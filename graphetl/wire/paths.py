"""Where each array of a dataset lies in its messages, as paths through `graph_feature.proto`."""

from collections.abc import Iterator

from graphetl.records.layout import DatasetSchema, EdgeShape, FeatureShape, NodeShape
from graphetl.wire.field_table import Path
from graphetl.wire.proto import LIST_FIELDS, MAP_FIELDS

IS_NODE: Path = ("root", "subgraph", "is_node")


class FeaturePaths:
    """The fields of one feature. A sparse_k feature keeps its keys where the others keep their values."""

    def __init__(self, features: Path, name: str, shape: FeatureShape) -> None:
        base = (*features, MAP_FIELDS[shape.type], name)
        values_list = (*base, LIST_FIELDS[shape.dtype])
        self.shape = shape
        self.dim = (*base, "dim")
        self.lens = (*base, "lens", "value")
        self.values = values_list if shape.dtype == "string" else (*values_list, "value")
        self.keys = (*base, "keys", "value") if shape.type == "sparse_kv" else self.values

    def all(self) -> Iterator[Path]:
        """Those that a feature of this type has."""
        yield self.dim if self.shape.type == "dense" else self.lens
        yield self.values
        if self.shape.type == "sparse_kv":
            yield self.keys


class ItemPaths:
    """The fields that nodes and edges have in common, for one type. `base` is ("nodes" or "edges", the type).

    `ids` is the list that names the items: their rows in a shared store, or else their text ids. It is None if the
    messages have neither. `features` has only those that are in the messages.
    """

    def __init__(self, base: Path, ids_field: str, shape: NodeShape, is_shared: bool) -> None:
        self.base = base
        self.count = (*base, ids_field, "inum")
        self.ids: Path | None = None
        if is_shared and shape.has_store:
            self.ids = (*base, ids_field, "u64", "value")
        elif not is_shared and shape.ids:
            self.ids = (*base, ids_field, "str")
        self.features = {
            name: FeaturePaths((*base, "features"), name, feature)
            for name, feature in shape.in_messages(is_shared).items()
        }

    def all(self) -> Iterator[Path]:
        """Every field that the type may have."""
        yield self.count
        yield (*self.base, "features")
        if self.ids:
            yield self.ids
        for feature in self.features.values():
            yield from feature.all()


class NodePaths(ItemPaths):
    """The fields of one node type, and the list of its roots."""

    def __init__(self, name: str, shape: NodeShape, is_shared: bool) -> None:
        super().__init__(("nodes", name), "nids", shape, is_shared)
        self.roots = ("root", "subgraph", "indices", name, "value")

    def all(self) -> Iterator[Path]:
        """Every field that the type may have."""
        yield self.roots
        yield from super().all()


class EdgePaths(ItemPaths):
    """The fields of one edge type."""

    def __init__(self, name: str, shape: EdgeShape, is_shared: bool) -> None:
        super().__init__(("edges", name), "eids", shape, is_shared)
        self.running_totals = (*self.base, "csr", "indptr", "value")
        self.sources = (*self.base, "csr", "nbrs_indices", "value")

    def all(self) -> Iterator[Path]:
        """Every field that the type may have."""
        yield self.running_totals
        yield self.sources
        yield (*self.base, "n1_name")
        yield (*self.base, "n2_name")
        yield from super().all()


class MessagePaths:
    """The fields of a schema's messages, by node type and by edge type."""

    def __init__(self, schema: DatasetSchema) -> None:
        is_shared = schema.storage == "shared"
        self.nodes = {name: NodePaths(name, shape, is_shared) for name, shape in schema.nodes.items()}
        self.edges = {name: EdgePaths(name, shape, is_shared) for name, shape in schema.edges.items()}

    def all(self) -> Iterator[Path]:
        """Every field that a message may have."""
        yield IS_NODE
        for paths in (*self.nodes.values(), *self.edges.values()):
            yield from paths.all()
