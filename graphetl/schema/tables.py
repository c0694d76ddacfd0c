"""The schema of the node and edge tables, and what the sample table shares with them."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from graphetl.schema.base import Mistake, Name, Paths, PathText, Section, shorthand
from graphetl.schema.csv import Csv
from graphetl.schema.features import Feature
from graphetl.schema.spans import Shift


class RowNumber(Section):
    """Ids that no column holds: the rows are numbered in their order."""

    row_number_from: Annotated[int, Field(strict=True, ge=0, lt=1 << 62)]
    """The first row's id."""


def _id(value: object) -> object:
    """A mapping can only be a `RowNumber`, so its errors need not say that it is no column name."""
    return RowNumber.model_validate(value) if isinstance(value, dict) else value


class TimeFrom(Section):
    """A time that each row takes from the node that one of its columns names."""

    column: Name = Field(alias="from")
    """The column that names the node."""
    offset: Shift | None = None
    """Added to that time, as in -1d."""


def _time(value: object) -> object:
    """A mapping can only be a `TimeFrom`, so its errors need not say that it is no column name."""
    return TimeFrom.model_validate(value) if isinstance(value, dict) else value


class Attached(Section):
    """Files that hold more columns for the same rows, in the same order."""

    path: Paths
    """A file, a folder of parts, a glob or a list."""
    csv: Csv = Field(default_factory=Csv)
    """How these files are written."""


class Within(Section):
    """Says which graph a row is in, where node ids start again in each graph."""

    column: Name = "graph"
    """The column that holds the graph's id."""
    sizes: PathText | None = None
    """A file with each graph's number of rows, one to a line. It fills `column` with 0, 1, ..."""


WithinOrColumn = Annotated[Within, shorthand("column", str, Within)]
AttributeType = Literal["string", "int64", "float64", "float32", "bool", "time"]


class Table(Section):
    """What node, edge and sample tables share: their files, ids, times and attributes."""

    path: Paths | None = None
    """A file, a folder of parts, a glob or a list; relative to the schema, or to --data."""
    id: Annotated[Name | RowNumber, BeforeValidator(_id)] | None = None
    """The rows' ids. Nodes that some column names need it; samples are otherwise numbered from 0."""
    where: Name | None = None
    """SQL that picks this type's rows from a table shared by several types."""
    csv: Csv = Field(default_factory=Csv)
    """How the files are written."""
    file_column: Name | None = None
    """A new column, which holds the name of each row's file, without its suffixes."""
    attach: list[Attached] = Field(default_factory=list)
    """Files with more columns for the same rows, in the same order."""
    computed: dict[Name, Name] = Field(default_factory=dict)
    """More columns, each as SQL on one row."""
    on_duplicate: Literal["error", "first", "last"] = "error"
    """What to do with a repeated id, or with a group's repeated root."""
    time: Name | None = None
    """The time of a sample. It sees only what is earlier."""
    time_format: Name | None = None
    """A strptime format, for dates such as 01/02/2024."""
    time_unit: Literal["s", "ms", "us", "ns", "step"] | None = None
    """The unit of Unix times, or `step` for numbers that only have an order. Default: judged by their size."""
    attributes: dict[Name, AttributeType] = Field(default_factory=dict)
    """Columns that filters may read. They are not written to samples, and an empty cell is NULL."""

    @property
    def has_times(self) -> bool:
        """Whether some column holds times."""
        return self.time_column is not None or "time" in self.attributes.values()

    @property
    def time_column(self) -> str | None:
        """`time`, unless that is inherited."""
        return self.time if isinstance(self.time, str) else None

    def check(self) -> None:
        """The keys about ids and times have a column to apply to."""
        if not isinstance(self.id, str):
            self.refuse("needs a column as `id`", "on_duplicate")
        if not self.has_times:
            self.refuse("needs `time`, or an attribute of that type", "time_format", "time_unit")


class GraphTable(Table):
    """What node and edge tables share."""

    time: Annotated[Name | TimeFrom, BeforeValidator(_time)] | None = None  # type: ignore[assignment]
    """When the row came to exist: a column, or {from: ...} for the time of the node that a column names."""
    static: bool = False
    """The edges, or a node table's references, exist from the start, so samples with a time may see them."""
    on_unknown_node: Literal["error", "drop", "create"] = "error"
    """What to do with an id that its node table lacks. `create` makes a node with empty cells."""
    features: dict[Name, Feature] = Field(default_factory=dict)
    """What models read, by name."""
    within: WithinOrColumn | None = None
    """For node ids that start again in each graph. They become `<graph>:<id>`."""

    def check(self) -> None:
        """What has a time is not static."""
        super().check()
        if self.static and self.time:
            raise Mistake("`static` is for edges with no `time`", "static")

    @property
    def ages(self) -> dict[str, Feature]:
        """The features that follow from the time."""
        return {name: feature for name, feature in self.features.items() if feature.type == "age"}

    @property
    def read_features(self) -> dict[str, Feature]:
        """The features that columns hold."""
        return {name: feature for name, feature in self.features.items() if feature.type != "age"}


class Nodes(GraphTable):
    """A node type and its table. Without `path`, its nodes are those that the edges name."""

    references: dict[Name, Name] = Field(default_factory=dict)
    """Foreign keys: by column, the node type that it names. Each makes <type>_<column> and rev_<type>_<column>."""
    id_spelling: Literal["exact", "unified"] | None = None
    """Whether 1 and 1.0, or an accent in two Unicode forms, are two nodes or one. Default: such ids are an error."""

    def check(self) -> None:
        """A type with no table has no keys that describe one, and those about references have some to apply to."""
        super().check()
        if self.path is None:
            self.refuse("needs `path`", *sorted(self.model_fields_set - {"path", "id_spelling"}))
        if self.references:
            self.refuse("cannot be combined with `references`", "within")
        else:
            self.refuse("needs `references`", "static", "on_unknown_node")


class Reference(Section):
    """A column of node ids."""

    type: Name | None = None
    """The node type. It may be left out if there is only one."""
    column: Name | None = None
    """The column that holds the ids."""


ReferenceOrColumn = Annotated[Reference, shorthand("column", str, Reference)]


class Edges(GraphTable):
    """An edge type and its table, in which each row is an edge from a source to a target."""

    path: Paths
    """A file, a folder of parts, a glob or a list; relative to the schema, or to --data."""
    source: ReferenceOrColumn
    """The node that messages come from."""
    target: ReferenceOrColumn
    """The node that they go to. Hops walk from it to the source."""
    reverse: Name | None = None
    """Add the mirrored edge type under this name."""
    undirected: bool = False
    """Add each row's mirror, where the file lacks one with the same time."""

    def check(self) -> None:
        """No two keys contradict each other, and no feature is propagated."""
        super().check()
        if self.undirected:
            self.refuse("cannot be combined with `undirected`", "reverse")
        refuse_propagation(self.features, "features")

    @property
    def references(self) -> dict[str, str]:
        """By column, the node type that it names."""
        return {str(end.column): str(end.type) for end in (self.source, self.target)}


class ReferenceEdges(Edges):
    """The edges that one of a node table's `references` makes. No schema file has such a section."""


def refuse_propagation(features: dict[str, Feature], key: str) -> None:
    """Raise a `Mistake` if any of the features under this key has `propagate`."""
    for name, feature in features.items():
        if feature.propagate:
            raise Mistake("only node features can be propagated", key, name, "propagate")
