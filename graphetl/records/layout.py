"""What a dataset holds: the types and shapes that readers need, with every transform already applied."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from graphetl import limits
from graphetl.storage.locations import Location
from graphetl.text import listed, nearest, quoted

GRAPH_COLUMNS = ("graph_feature", "graph_feature_2")
SPARE_SLOTS = 2  # after a feature's known classes: one for unknown words, and one for missing ones
Choice = Sequence[str] | Mapping[str, Sequence[str]] | None  # features for every type that has any, or by type


def size_column(graph_column: str) -> str:
    """The name of the column that has the sizes of a graph column's messages."""
    return f"{graph_column}_bytes"


@dataclass(frozen=True)
class Slots:
    """What a feature's or a column's indexes stand for. A dataset derives both from its manifest when it is opened."""

    slots: int | None = field(default=None, compare=False, kw_only=True)  # every index is below it
    classes: list[str] | None = field(default=None, compare=False, kw_only=True, repr=False)  # the first slots' names


@dataclass(frozen=True)
class FeatureShape(Slots):
    """How one feature is stored: its type, such as dense or sparse_k, its width and the dtype of its values."""

    type: str
    dim: int
    dtype: str

    def __str__(self) -> str:
        return f"{self.type} {self.dtype}[{self.dim}]"

    @property
    def is_matrix(self) -> bool:
        """Whether it can be a dense matrix of numbers. Text cannot, nor can a very wide sparse feature."""
        return self.dtype != "string" and self.dim <= limits.DENSE_WIDTH


@dataclass(frozen=True, eq=False)
class NodeShape:
    """What the nodes of one type hold. Two are equal only if their features are in the same order."""

    ids: bool  # whether the dataset keeps their ids
    features: dict[str, FeatureShape]
    ages: tuple[str, ...] = field(default=(), kw_only=True)  # the features that differ from sample to sample

    @property
    def has_store(self) -> bool:
        """Whether shared features keep anything of this type."""
        return self.ids or len(self.features) > len(self.ages)

    def in_messages(self, is_shared: bool) -> dict[str, FeatureShape]:
        """The features that messages hold. Ages cannot be shared."""
        return {name: shape for name, shape in self.features.items() if not is_shared or name in self.ages}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, NodeShape):
            return False
        return vars(self) == vars(other) and list(self.features) == list(other.features)


@dataclass(frozen=True, eq=False)
class EdgeShape(NodeShape):
    """What the edges of one type hold, and the node types that they join."""

    source: str
    target: str


@dataclass(frozen=True)
class ColumnShape(Slots):
    """A sample column. With `per_root` each sample holds a list, one entry per root."""

    dtype: str = "string"
    dim: int = 1
    per_root: bool = False

    def __str__(self) -> str:
        shape = f"{self.dtype}[{self.dim}]" if self.dim > 1 else self.dtype
        return f"{shape} per root" if self.per_root else shape


@dataclass(frozen=True)
class DatasetSchema:
    """The description of a dataset's samples: their node and edge types, features and columns. It is `Dataset.schema`.

    `root_types` has one entry for each end of a link, and otherwise one per type of root.
    """

    level: str
    nodes: dict[str, NodeShape]
    edges: dict[str, EdgeShape]
    columns: dict[str, ColumnShape]
    id_column: str
    root_types: tuple[str, ...]
    graph_columns: tuple[str, ...] = GRAPH_COLUMNS[:1]
    storage: str = "inline"
    predicted_edge: str | None = None  # of links, where the job names it
    fits: str = ""  # a digest of how the values were filled and transformed

    # The rest is neither compared nor saved.
    # The features that `choosing` has picked, by matrix ("x" or "edge_attr") and node or edge type.
    chosen: dict[tuple[str, str], list[str]] = field(default_factory=dict, compare=False, repr=False)
    # Where shared features are found, which build they must be from, and what readers keep of them.
    folder: Location | None = field(default=None, compare=False, repr=False)
    fingerprint: str = field(default="", compare=False, repr=False)
    cache: dict[str, Any] = field(default_factory=dict, compare=False, repr=False, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cache": {}}

    @property
    def reserved_columns(self) -> list[str]:
        """The names of a shard's columns that are not sample columns."""
        return [*self.graph_columns, *map(size_column, self.graph_columns)]

    @property
    def x(self) -> dict[str, list[str]]:
        """For each node type, the features that the adapters join into `x`, in order."""
        return {name: self._joined("x", name, shape) for name, shape in self.nodes.items()}

    @property
    def edge_attr(self) -> dict[str, list[str]]:
        """For each edge type, the features that the adapters join into `edge_attr`, in order."""
        return {name: self._joined("edge_attr", name, shape) for name, shape in self.edges.items()}

    def _joined(self, matrix: str, owner: str, shape: NodeShape) -> list[str]:
        every_matrix = [name for name, feature in shape.features.items() if feature.is_matrix]
        return self.chosen.get((matrix, owner), every_matrix)

    def choosing(self, x: Choice = None, edge_attr: Choice = None) -> "DatasetSchema":
        """This schema, with other features in `x` and `edge_attr`. A type that is not named keeps its own."""
        if x is None and edge_attr is None:
            return self
        chosen = dict(self.chosen)
        for matrix, choice, shapes in (("x", x, self.nodes), ("edge_attr", edge_attr, self.edges)):
            for owner, names in _choice_by_type(matrix, choice, shapes).items():
                _check_choice(matrix, owner, names, shapes)
                chosen[matrix, owner] = names
        return replace(self, chosen=chosen)

    def of_single_nodes(self, node_type: str) -> "DatasetSchema":
        """This schema, for samples that have one root of the given type."""
        return replace(
            self, level="node", root_types=(node_type,), graph_columns=GRAPH_COLUMNS[:1], predicted_edge=None
        )

    def describe_joins(self) -> list[str]:
        """Lines that say what `x` and `edge_attr` hold, and what they leave out."""
        return [
            *_join_lines("x", self.x, self.nodes, when_empty="a column of ones"),
            *_join_lines("edge_attr", self.edge_attr, self.edges, when_empty="nothing"),
        ]

    def describe(self) -> list[str]:
        """Lines that list the types with their features, the joined matrices and the sample columns."""
        lines = [f"nodes {name}: {_feature_list(shape)}" for name, shape in self.nodes.items()]
        for name, shape in self.edges.items():
            lines.append(f"edges {name} ({shape.source} -> {shape.target}): {_feature_list(shape)}")
        columns = ", ".join(f"{name}={shape}" for name, shape in self.columns.items())
        return [*lines, *self.describe_joins(), f"columns: {columns}"]

    def to_json(self) -> dict[str, Any]:
        """The schema as a manifest records it: only the fields that are compared."""
        values = asdict(replace(self, chosen={}), dict_factory=_without_slots)
        return {item.name: values[item.name] for item in fields(self) if item.compare}

    @staticmethod
    def from_json(data: dict[str, Any], folder: Location | None, fingerprint: str = "") -> "DatasetSchema":
        """The inverse of `to_json`. `folder` and `fingerprint` are those of the dataset."""

        def shaped(item: dict[str, Any]) -> dict[str, Any]:
            features = {name: FeatureShape(**shape) for name, shape in item["features"].items()}
            return item | {"features": features, "ages": tuple(item.get("ages", ()))}

        return DatasetSchema(
            level=data["level"],
            nodes={name: NodeShape(**shaped(item)) for name, item in data["nodes"].items()},
            edges={name: EdgeShape(**shaped(item)) for name, item in data["edges"].items()},
            columns={name: ColumnShape(**item) for name, item in data["columns"].items()},
            id_column=data["id_column"],
            root_types=tuple(data["root_types"]),
            graph_columns=tuple(data["graph_columns"]),
            storage=data["storage"],
            predicted_edge=data.get("predicted_edge"),
            fits=data.get("fits", ""),
            folder=folder,
            fingerprint=fingerprint,
        )


def _without_slots(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    derived = {item.name for item in fields(Slots)}
    return {name: value for name, value in pairs if name not in derived and (name, value) != ("ages", ())}


def _feature_list(shape: NodeShape) -> str:
    return ", ".join(f"{name}={feature}" for name, feature in shape.features.items()) or "no features"


def _join_lines(
    matrix: str, joins: dict[str, list[str]], shapes: Mapping[str, NodeShape], when_empty: str
) -> Iterator[str]:
    for owner, joined in joins.items():
        left_out = [name for name in shapes[owner].features if name not in joined]
        line = f"{matrix} of {owner}: {listed(joined) or when_empty}"
        if left_out:
            yield f"{line}; leaves out {listed(left_out)}"
        elif joined:
            yield line


def _choice_by_type(matrix: str, choice: Choice, shapes: Mapping[str, NodeShape]) -> dict[str, list[str]]:
    """The chosen features as a list for each type, however they were written."""
    if choice is None:
        return {}
    if not isinstance(choice, Mapping):
        owners = [owner for owner, shape in shapes.items() if shape.features] or list(shapes)
        if choice and not owners:
            raise ValueError(f"`{matrix}` names features, but the dataset has no edges")
        choice = dict.fromkeys(owners, choice)
    return {owner: [names] if isinstance(names, str) else list(names) for owner, names in choice.items()}


def _check_choice(matrix: str, owner: str, names: list[str], shapes: Mapping[str, NodeShape]) -> None:
    """Refuse an unknown type, an unknown feature, and a feature that no matrix can hold."""
    if owner not in shapes:
        raise ValueError(f"`{matrix}` names the unknown type {quoted(str(owner))}; {nearest(str(owner), shapes)}")
    features = shapes[owner].features
    for name in names:
        if name not in features:
            message = f"`{matrix}`: {owner} has no feature {quoted(name)}; {nearest(name, features)}"
            if len(shapes) > 1:
                message += f"; to choose by type, pass {matrix}={{{owner!r}: [...]}}"
            raise ValueError(message)
        if not features[name].is_matrix:
            raise ValueError(f"`{matrix}` cannot hold {quoted(name)}, which is {features[name]}: use to_torch()")


def digest_of_fits(job: dict[str, Any], fits: dict[str, Any]) -> str:
    """A digest that is equal for two jobs if the same cells become the same values, and "" if none is changed.

    `job` is as the manifest records it.
    """
    recipes = {}
    for place, feature in _recorded_features(job):
        for setting in feature.keys() & {"fill", "transform", "propagate"}:
            value = feature[setting]
            recipes[f"{place}.{setting}"] = float(value) if isinstance(value, int) else value  # 0 fills as 0.0 does
    if not recipes:
        return ""
    return hashlib.sha256(json.dumps([recipes, fits], sort_keys=True).encode()).hexdigest()[:16]


def _recorded_features(job: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each feature and sample column of a recorded job, after its place in it."""
    for section in ("nodes", "edges"):
        for owner, table in job.get(section, {}).items():
            for name, feature in table.get("features", {}).items():
                yield f"{section}.{owner}.{name}", feature
    for name, column in job.get("samples", {}).get("columns", {}).items():
        yield f"samples.columns.{name}", column
