"""Column lineage: the columns of files that feed a table's column, through its computed columns."""

from collections.abc import Hashable, Iterable, Mapping

from graphetl.reading.file_cells import FileCells, SourceColumn
from graphetl.sql.expression import Expression, parse_text
from graphetl.sql.tree import Column
from graphetl.tables.source import Source

ColumnPath = tuple[str, ...]  # a column of the file, and then each computed column that leads from it to the traced one


def list_sql_columns(sql: str) -> list[str]:
    """Return the columns that an expression reads, with their prefixes."""
    return [str(column) for column in Expression(sql, parse_text(sql, "expression")).columns]


class TableLineage:
    """The lineage of one table that has been read from `source`, with these `computed` columns."""

    def __init__(self, source: Source, computed: Mapping[str, str]) -> None:
        self.cells = FileCells(source)
        self._source = source
        self._computed = computed
        self._computed_paths: dict[str, dict[str, ColumnPath]] = {}
        for name, sql in computed.items():  # in order, as each reads only those above it
            inputs = self._trace_names(list_sql_columns(sql))
            self._computed_paths[name] = {column: (*path, name) for column, path in inputs.items()}

    def _trace_names(self, names: Iterable[str]) -> dict[str, ColumnPath]:
        paths: dict[str, ColumnPath] = {}
        for name in names:
            paths |= self._computed_paths.get(name, {name: (name,)})
        return paths

    def trace_columns(self, names: Iterable[str]) -> dict[SourceColumn, ColumnPath]:
        """Return each source column that feeds one of `names`, with a path from it. A name may be a pattern."""
        paths = self._trace_names(self._source.expand(list(names)))
        return {column: path for name, path in paths.items() for column in self.cells.locate_column(name)}

    def identify_columns(self, names: Iterable[str]) -> set[Hashable]:
        """Return identifiers that two tables share where they read one source column through the same SQL."""
        return {
            (column, *(self._computed[step] for step in self._list_computed_steps(name)))
            for name in self._source.expand(list(names))
            for column in self.trace_columns([name])
        }

    def _list_computed_steps(self, name: str) -> list[str]:
        """Return the computed columns that lead to `name`. One that only renames a column is left out."""
        steps = dict.fromkeys(step for path in self._trace_names([name]).values() for step in path[1:])
        return [step for step in steps if not isinstance(parse_text(self._computed[step], "expression"), Column)]
