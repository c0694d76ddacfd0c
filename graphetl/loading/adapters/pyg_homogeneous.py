"""`HeteroData.to_homogeneous()` for graphs with user-defined names, more of which PyG misreads in a `Data`."""

import copy
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from graphetl.errors import needs
from graphetl.loading.adapters.pyg_names import TO_HOMOGENEOUS_RULES, NamingRule
from graphetl.loading.adapters.pyg_stores import add_alias, declare_feature_levels

pyg = needs("torch_geometric.data", "'torch<2.16' torch_geometric")
torch = needs("torch", "torch")


class UserKeys(NamedTuple):
    """The keys that features and columns have in a graph's stores, for all types together."""

    node_features: list[str]
    edge_features: list[str]
    columns: list[str]


class Renaming(NamedTuple):
    """The names of one attribute in the homogeneous graph."""

    alias: str
    key: str


class HeteroGraph(pyg.HeteroData):  # type: ignore[name-defined,misc]
    """`HeteroData` whose features and columns stay plain attributes in `to_homogeneous()`."""

    def to_homogeneous(
        self, node_attrs: list[str] | None = None, edge_attrs: list[str] | None = None, *arguments: Any, **options: Any
    ) -> Any:
        """Call PyG's method, with each feature and column renamed if `Data` would misread or overwrite it."""
        nodes, edges, columns = plan_renamings(self)
        renamed = copy.copy(self)
        _rename_attributes(renamed.node_stores, nodes)
        _rename_attributes(renamed.edge_stores, edges)
        _rename_attributes(renamed.stores[:1], columns)
        merged = pyg.HeteroData.to_homogeneous(
            renamed, _translate_keys(node_attrs, nodes), _translate_keys(edge_attrs, edges), *arguments, **options
        )
        for alias, key in (*nodes.values(), *edges.values(), *columns.values()):
            if alias != key:
                add_alias(merged.stores[0], alias, key)
        declare_feature_levels(merged, [key for _, key in nodes.values()], [key for _, key in edges.values()])
        return merged


def plan_renamings(data: Any) -> tuple[dict[str, Renaming], dict[str, Renaming], dict[str, Renaming]]:
    """Return the new names of the node features, the edge features and the columns, by their keys in `data`."""
    user_keys = getattr(data, "_user_keys", UserKeys([], [], []))  # `Batch.from_data_list` drops private attributes
    taken: set[str] = set()

    def choose_renamings(rule: NamingRule, keys: list[str], stores: list[Any]) -> Iterator[tuple[str, Renaming]]:
        for key in dict.fromkeys(keys):
            values = [store[key] for store in stores if key in store]
            renaming = Renaming(*rule.choose_names(key, any(map(torch.is_tensor, values)), taken.__contains__))
            taken.update(renaming)
            yield key, renaming

    # Where levels share a name, the one that PyG itself would keep comes first and keeps it.
    edges = dict(choose_renamings(TO_HOMOGENEOUS_RULES.edge_features, user_keys.edge_features, data.edge_stores))
    nodes = dict(choose_renamings(TO_HOMOGENEOUS_RULES.node_features, user_keys.node_features, data.node_stores))
    columns = dict(choose_renamings(TO_HOMOGENEOUS_RULES.columns, user_keys.columns, data.stores[:1]))
    return nodes, edges, columns


def _rename_attributes(stores: Collection[Any], renamings: dict[str, Renaming]) -> None:
    for store in stores:
        store._mapping = {renamings[key].key if key in renamings else key: value for key, value in store.items()}


def _translate_keys(keys: list[str] | None, renamings: dict[str, Renaming]) -> list[str] | None:
    return None if keys is None else [renamings[key].key if key in renamings else key for key in keys]
