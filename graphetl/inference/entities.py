"""The things that ids can name, and how well a column fits each."""

from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from graphetl.inference import words
from graphetl.inference.columns import Column
from graphetl.inference.tables import Table
from graphetl.inference.words import Noun


@dataclass(eq=False)
class Entity:
    """A node type. With no table, its nodes are the ids in the columns that mention it."""

    name: str
    noun: Noun  # empty if the data calls them only nodes
    table: Table | None = None
    key: Column | None = None
    mentions: list[Column] = field(default_factory=list)

    @property
    def ids(self) -> pl.Series:
        """The distinct ids that are known of it."""
        if self.key:
            return self.key.values
        return pl.concat([column.values for column in self.mentions]).unique()

    @property
    def is_distinctive(self) -> bool:
        """Whether it is evidence that a column has its ids."""
        return all(column.is_distinctive for column in ([self.key] if self.key else self.mentions))

    def likeness(self, column: Column) -> int:
        """How surely a column's name names it, or 0. Its table's name counts for more than its key's."""
        said = column.said
        with_end = words.noun_of(said.words[:-1] if said.is_id else said.words)  # as for target_id and targets.csv
        by_table = max(words.likeness(noun, self.noun) for noun in (said.noun, with_end))
        by_key = words.likeness(said.noun, self.key.said.noun) if self.key else 0
        return max(2 * by_table, 2 * by_key - 1)

    def share_of(self, column: Column) -> float:
        """The share of a column's values that it has. If only a part of its table was read, any stand for all."""
        share = column.share_in(self.ids)
        return 1.0 if share and self.table is not None and not self.table.is_whole else share


FEW_UNKNOWN = 0.02  # the share of a table's rows up to which unknown ids are stray mistakes
# The values of `Entity.likeness`.
SAME_NAME = 5
PART_OF_NAME = 3


class Reference(NamedTuple):
    """A column that names nodes."""

    column: Column
    entity: Entity
    doubt: str | None = None  # what was guessed, and the alternative
    is_list: bool = False  # whether a cell names several

    @property
    def unknown_count(self) -> int:
        """How many cells surely name no row. Of a table that was not read to its end, nothing is sure."""
        table = self.entity.table
        if table is None or not table.is_whole:
            return 0
        return int((~self.column.ids.is_in(self.entity.ids.implode())).sum())
