"""The attribute names that features and columns get in PyG, which infers an attribute's meaning from its name."""

import re
from collections.abc import Callable
from typing import NamedTuple

_RESERVED = frozenset(
    ("x", "y", "batch", "ptr", "root_index", "edge_index", "edge_attr", "edge_label_index", "num_nodes", "num_graphs")
)
_ADJACENCY = {"adj", "adj_t"}
_NODE_COUNT_SOURCES = {"feat", "pos", "node_type", "n_id", "tf"}  # `num_nodes` is the length of the first of these
_EDGE_COUNT_SOURCES = {"edge_weight", "edge_type", "e_id"}  # the same for `num_edges`

# When PyG concatenates graphs, it adds an offset to each tensor whose name has one of these substrings.
# It also slices an "index" along its last dimension.
_BATCH = re.compile("batch")
_BATCH_OR_INDEX = re.compile("batch|index")


class NamingRule(NamedTuple):
    """The names and the substrings that PyG misreads in one kind of store."""

    prefix: str
    reserved_names: frozenset[str]
    reserved_substrings: re.Pattern[str]

    def choose_names(self, name: str, is_tensor: bool, is_taken: Callable[[str], bool]) -> tuple[str, str]:
        """Return the name that users read the attribute by, and its key in the store.

        A reserved or taken `name` gets the prefix. A prefix does not remove a reserved substring, so the key has that
        in uppercase, which PyG does not match.
        """
        alias = name
        while alias in self.reserved_names or is_taken(alias):
            alias = f"{self.prefix}_{alias}"
        if not (is_tensor and self.reserved_substrings.search(name)):
            return alias, alias
        uppercased = self.reserved_substrings.sub(lambda match: match[0].upper(), name)
        key = f"{self.prefix}_{uppercased}"
        while is_taken(key):
            key = f"{self.prefix}_{key}"
        return alias, key

    def reserve_names(self, names: set[str]) -> "NamingRule":
        """Return a rule that also reserves `names`."""
        return self._replace(reserved_names=self.reserved_names | names)


class NamingRules(NamedTuple):
    """The rules of one graph class."""

    node_features: NamingRule
    edge_features: NamingRule
    columns: NamingRule


HETERO_DATA_RULES = NamingRules(
    NamingRule("feature", _RESERVED, _BATCH),
    NamingRule("edge_feature", _RESERVED | _ADJACENCY | {"num_edges"}, _BATCH_OR_INDEX),
    NamingRule("column", _RESERVED, _BATCH),
)

_DATA_RESERVED = _RESERVED | _ADJACENCY | {"face", "num_edges"}
DATA_RULES = NamingRules(
    NamingRule("feature", _DATA_RESERVED | _EDGE_COUNT_SOURCES, _BATCH_OR_INDEX),  # stored before `edge_index`
    NamingRule("edge_feature", _DATA_RESERVED, _BATCH_OR_INDEX),
    NamingRule("column", _DATA_RESERVED, _BATCH_OR_INDEX),
)

# `to_homogeneous()` adds `node_type` and `edge_type`, and stores the columns before `x` and `edge_index`.
TO_HOMOGENEOUS_RULES = NamingRules(
    DATA_RULES.node_features.reserve_names({"node_type"}),
    DATA_RULES.edge_features.reserve_names({"node_type", "edge_type"}),
    DATA_RULES.columns.reserve_names(_NODE_COUNT_SOURCES | _EDGE_COUNT_SOURCES),
)
