"""The schema of the samples and their splits."""

import math
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field, ValidationError, WrapValidator

from graphetl.schema.base import Mistake, Name, PathText, Section, is_folder_name
from graphetl.schema.features import Feature
from graphetl.schema.forecast import Forecast
from graphetl.schema.negatives import NegativeRule, Negatives
from graphetl.schema.tables import Reference, ReferenceOrColumn, Table, refuse_propagation

_WAYS_TO_SPLIT = ("column", "fractions", "before", "chronological", "masks", "files")


class Split(Section):
    """How the samples are divided into splits, such as train, val and test."""

    column: Name | None = None
    """The column that names each row's split."""
    fractions: dict[Name, Annotated[float, Field(gt=0, le=1)]] | None = None
    """By a hash of the root ids."""
    before: dict[Name, int | float | str] | None = None
    """By time; the rest is `test`."""
    chronological: dict[Name, Annotated[float, Field(gt=0, le=1)]] | None = None
    """By time, in about these shares. Equal times stay together."""
    masks: dict[Name, Name] | None = None
    """One true-or-false column per split."""
    files: dict[Name, PathText] | None = None
    """One file of sample ids per split."""
    train: Name = "train"
    """The split that transforms are fitted on and whose links are not held out."""

    def check(self) -> None:
        """There is one way to split, its names can be folders, and its fractions add up to 1."""
        ways = [key for key in _WAYS_TO_SPLIT if getattr(self, key)]
        if len(ways) != 1:
            raise Mistake("a split needs exactly one of column, fractions, before, chronological, masks and files")
        way = ways[0]
        split_names = () if way == "column" else getattr(self, way)
        for name in split_names:
            if not is_folder_name(name):
                raise Mistake("a split's name becomes a folder: use letters, digits, - and _", way, name)
        shares = self.fractions or self.chronological
        if shares and not math.isclose(sum(shares.values()), 1, abs_tol=1e-6):
            raise Mistake(f"the fractions add up to {sum(shares.values()):g}, not 1", way)


def _all_or_some(value: object, validate: Callable[[object], object]) -> object:
    """Give one message, in place of one for each member of the union."""
    try:
        return validate(value)
    except ValidationError:
        raise Mistake("must be true, false or a list of edge types, such as [tagged]") from None


class Samples(Table):
    """What a sample is, and the table that lists them. Without `path`, each node or edge of one type is a sample."""

    level: Literal["node", "link", "group", "graph"] = "node"
    """A sample is one node, a pair, all rows that have one `id`, or a graph of many nodes."""
    root: ReferenceOrColumn | None = None
    """The column of each row's node. Without `path`, the node type."""
    roots: Annotated[list[ReferenceOrColumn], Field(min_length=2, max_length=2)] | None = None
    """Level link: the columns of the two nodes."""
    members: Name | dict[Name, Name] | None = None
    """Level graph: the node column that holds the graph's id, or one such column per node type."""
    edge: Name | None = None
    """Level link: the edge type that is predicted."""
    merge: bool = True
    """Level link: give both roots one subgraph. With false, each has its own."""
    negatives: Negatives = 0
    """Level link: how many pairs that are no links follow each positive. A number, a rule, or one for each split."""
    keep_target_edges: Annotated[bool | list[Name], WrapValidator(_all_or_some)] = False
    """The edge types that stay between a sample's roots and between held-out pairs: a list, or true for all."""
    on_unknown_node: Literal["error", "drop"] = "error"
    """What to do with a root that is unknown, or does not exist yet."""
    columns: dict[Name, Feature] = Field(default_factory=dict)
    """Typed columns. Others pass through as text."""
    allow_label_inputs: list[Name] = Field(default_factory=list)
    """The columns that the label is made of, and that its own sample may still see, as they are known in advance."""
    split: Split | None = None
    """Default: one split, called `all`."""
    forecast: Forecast | None = None
    """Make the samples and their labels from future events, in place of a table."""

    def check(self) -> None:
        """The columns are plain dense ones, and the keys are those that the level takes and needs."""
        super().check()
        refuse_propagation(self.columns, "columns")
        for name, column in self.columns.items():
            if column.type != "dense":
                raise Mistake("sample columns are dense", "columns", name, "type")
        self._refuse_keys_of_other_levels()
        if self.forecast:
            self._check_forecast()
        elif self.path is None:
            self._check_without_table()
        else:
            self._check_with_table()
        if self.level == "group" and not isinstance(self.id, str):
            raise Mistake("level group needs `id`, the column that names each row's group")

    @property
    def references(self) -> list[Reference]:
        """The references to the roots: `roots`, or `root`, or none where `members` gives them."""
        if self.roots:
            return self.roots
        return [self.root] if self.root else []

    @property
    def negative_rules(self) -> dict[str | None, NegativeRule]:
        """The rules by split. One that is for all splits stands under None."""
        if isinstance(self.negatives, dict):
            return dict(self.negatives.items())
        if isinstance(self.negatives, int):
            return {None: NegativeRule.model_validate({"count": self.negatives})}
        return {None: self.negatives}

    def _refuse_keys_of_other_levels(self) -> None:
        if self.level == "link":
            self.refuse("is not for level link, which takes `roots`", "root")
        else:
            self.refuse("needs `level: link`", "roots", "edge", "merge", "negatives", "keep_target_edges")
        if self.level != "graph":
            self.refuse("needs `level: graph`", "members")

    def _check_forecast(self) -> None:
        table_keys = self.model_fields_set - {"forecast", "level", "root", "columns", "split", "allow_label_inputs"}
        self.refuse("cannot be combined with `forecast`, which makes the samples itself", *sorted(table_keys))
        if self.level != "node":
            raise Mistake("a forecast needs `level: node`", "level")
        for name, column in self.columns.items():
            if name != "label":
                raise Mistake("a forecast's only typed column is `label`", "columns", name)
            for key in sorted(column.model_fields_set - {"dtype", "transform"}):
                raise Mistake("a forecast's label takes only `dtype` and `transform`", "columns", name, key)
        if self.split and not (self.split.before or self.split.chronological or self.split.fractions):
            raise Mistake("a forecast is split with `before`, `chronological` or `fractions`", "split")

    def _check_with_table(self) -> None:
        if self.level == "link" and not self.roots:
            raise Mistake("level link needs `roots: [a, b]`")
        if self.level == "graph" and bool(self.root) == bool(self.members):
            raise Mistake("level graph needs either `root` or `members`")
        if self.level in ("node", "group") and not self.root:
            raise Mistake("needs `root`, the column that holds each row's node")

    def _check_without_table(self) -> None:
        self.refuse("needs `path`", "csv", "file_column", "attach", "roots")
        if self.level == "graph":
            raise Mistake("level graph needs `path`")
        if self.level == "link" and not self.edge:
            raise Mistake("level link needs `path` and `roots`, or `edge`")
