"""PyG's attribute stores, extended for the graphs whose feature names need it. Other graphs keep PyG's own classes."""

from collections.abc import Iterable
from typing import Any

from graphetl.errors import needs

pyg = needs("torch_geometric.data", "'torch<2.16' torch_geometric")


class AliasedAttributes(dict[str, Any]):
    """A store's attributes, plus aliases that can be read but that PyG does not see, since they are not keys."""

    aliases: dict[str, str]

    def __missing__(self, key: str) -> Any:
        return self[self.aliases[key]]


def has_name(store: Any, name: str) -> bool:
    """Return whether `name` is a key or an alias in `store`."""
    attributes = store._mapping
    return name in attributes or (isinstance(attributes, AliasedAttributes) and name in attributes.aliases)


def add_alias(store: Any, alias: str, name: str) -> None:
    """Make `store.<alias>` and `store[alias]` return the attribute `name`."""
    if not isinstance(store._mapping, AliasedAttributes):
        store._mapping = AliasedAttributes(store._mapping)
        store._mapping.aliases = {}
    store._mapping.aliases[alias] = name


class FeatureLevelStorage(pyg.storage.GlobalStorage):  # type: ignore[name-defined,misc]
    """The store of a `Data` that knows which features belong to nodes and which to edges.

    If num_nodes == num_edges, PyG's own takes an attribute for an edge attribute exactly if its name contains "edge".
    """

    _is_node_feature: dict[str, bool]

    def is_node_attr(self, key: str) -> bool:
        """Return whether `key` has one row per node."""
        is_node_feature = self._is_node_feature.get(key)
        return super().is_node_attr(key) if is_node_feature is None else is_node_feature

    def is_edge_attr(self, key: str) -> bool:
        """Return whether `key` has one row per edge."""
        is_node_feature = self._is_node_feature.get(key)
        return super().is_edge_attr(key) if is_node_feature is None else not is_node_feature


def declare_feature_levels(data: Any, node_features: Iterable[str], edge_features: Iterable[str]) -> None:
    """Give the `Data` a `FeatureLevelStorage` if PyG could take one of these features for the other level's."""
    is_node_feature = {name: True for name in node_features if "edge" in name}
    is_node_feature |= {name: False for name in edge_features if "edge" not in name}
    if is_node_feature:
        store: Any = object.__new__(FeatureLevelStorage)
        vars(store).update(vars(data._store), _is_node_feature=is_node_feature)
        vars(data)["_store"] = store
