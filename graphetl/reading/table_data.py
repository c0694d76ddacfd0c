"""One table after reading."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphetl.arrays.memory import Scratch
from graphetl.arrays.types import I32, I64, Array
from graphetl.arrays.values import ColumnWriter, Sparse, Texts, Values, collect, pieces_of
from graphetl.errors import Rule
from graphetl.expressions.times import WrittenTimes
from graphetl.reading.attributes import Attribute
from graphetl.records.seeds import AttributeValues
from graphetl.tables.source import Source

TIME = ""  # stands for the table's `time` among the names of attributes, which are never empty
ALWAYS = np.iinfo(np.int64).min  # the time of a node that no table lists
NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class TableData:
    """The rows of a table that were kept. Every column has `count` entries."""

    count: int
    source: Source | None = None  # None for a node type with no table
    records: I64 | None = None  # each row's number in its files; None if no row was left out
    ids: Texts | None = None
    nodes: Mapping[str, I32] = field(default_factory=dict)  # node numbers, by what they are to a row: source, root...
    node_lists: Mapping[str, Sparse] = field(default_factory=dict)  # likewise, where a cell names several
    features: Mapping[str, Values] = field(default_factory=dict)  # before any transform
    texts: Mapping[str, Texts] = field(default_factory=dict)  # columns as they are written
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    arguments: Mapping[str, AttributeValues] = field(default_factory=dict)  # of a forecast's aggregates, for events
    time: Attribute | None = None
    written_times: Mapping[str, WrittenTimes] = field(default_factory=dict)  # until `settle_times` makes attributes
    created: int = 0  # how many of the last rows are nodes that only edges or samples name

    @property
    def times(self) -> I64 | None:
        """The ticks of the table's `time`, if it has one."""
        return None if self.time is None else np.asarray(self.time.values)

    @property
    def id_texts(self) -> Texts:
        """`ids`, of a table that is known to have them."""
        assert self.ids is not None
        return self.ids

    def hop_attributes(self, time_column: str | None) -> dict[str, Attribute]:
        """What hops may read: the declared attributes, and the table's time as `time` and under its column's name."""
        own_time = dict.fromkeys(("time", time_column or "time"), self.time) if self.time else {}
        return {**own_time, **self.attributes}

    def records_of(self, rows: I64) -> I64:
        """Some rows' numbers in the table's files."""
        return rows if self.records is None else self.records[rows]

    def flag(
        self, rule: Rule, column: str, rows: I64, values: Array | Texts | Callable[[int], str], complaint: str
    ) -> None:
        """Report rows that break a rule. `values` has the column's value in every row, or gives it for a row."""

        def describe(position: int) -> tuple[str, str, str]:
            row = rows[position]
            if callable(values):
                return column, values(row), complaint
            return column, values.item(row) if isinstance(values, Texts) else str(values[row]), complaint

        assert self.source
        self.source.flag(rule, column, self.records_of(rows), describe)

    def select(self, rows: I64, scratch: Scratch) -> "TableData":
        """The given rows, in that order."""
        with_records = self.map_columns(lambda column: collect(pieces_of(column, rows), scratch), len(rows))
        return replace(with_records, records=rows) if self.records is None else with_records

    def map_columns(self, change: Callable[[Any], Any], count: int) -> "TableData":
        """The table with `change` applied to every column, always in the same order."""

        def optional(column: Values | None) -> Any:
            return None if column is None else change(column)

        def each(columns: Mapping[str, Any]) -> dict[str, Any]:
            return {name: change(column) for name, column in columns.items()}

        def attribute(old: Any) -> Any:
            return replace(old, values=change(old.values), valid=optional(old.valid))

        return replace(
            self,
            count=count,
            records=optional(self.records),
            ids=optional(self.ids),
            nodes=each(self.nodes),
            node_lists=each(self.node_lists),
            features=each(self.features),
            texts=each(self.texts),
            attributes={name: attribute(old) for name, old in self.attributes.items()},
            arguments={name: attribute(old) for name, old in self.arguments.items()},
            time=self.time and attribute(self.time),
            written_times={
                name: WrittenTimes(change(old.forms), change(old.wholes), change(old.parts))
                for name, old in self.written_times.items()
            },
        )


class TableWriter:
    """A table that is put together from blocks with the same columns. It needs at least one."""

    def __init__(self, scratch: Scratch) -> None:
        self.count = 0
        self._scratch = scratch
        self._writers: list[ColumnWriter] = []

    def append(self, block: TableData) -> None:
        """Add a block's rows."""
        columns: list[Values] = []
        block.map_columns(columns.append, 0)
        self._writers = self._writers or [ColumnWriter(self._scratch) for _ in columns]
        for writer, column in zip(self._writers, columns, strict=True):
            writer.append(column)
        self._last_block = block
        self.count += block.count

    def finish(self) -> TableData:
        """All rows."""
        writers = iter(self._writers)
        table = self._last_block.map_columns(lambda _: next(writers).finish(), self.count)
        return replace(table, attributes={name: old.simplified() for name, old in table.attributes.items()})
