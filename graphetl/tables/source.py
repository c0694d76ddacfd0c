"""A table's files as one sequence of records, with the columns that the schema names.

The files of a table's `path` follow one another, and give its rows. Attached files stand beside them, and give more
columns for the same rows.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from graphetl.arrays.types import I64
from graphetl.errors import EXAMPLES, DataError, Problem, Rule, bad_file
from graphetl.schema.csv import Csv
from graphetl.schema.model import Key, Schema
from graphetl.schema.tables import Attached, Table
from graphetl.storage.locations import Location
from graphetl.storage.patterns import matching_files
from graphetl.tables.csv_file import Cells
from graphetl.tables.file_sequence import FileSequence, NumberedCells, require_columns
from graphetl.tables.names import matching, positions
from graphetl.tables.numbers import Marks
from graphetl.tables.parts import TableFile
from graphetl.tables.report import Example, Report
from graphetl.tables.series import as_text, to_series
from graphetl.text import counted, listed, quoted

FindFiles = Callable[[Key, Sequence[str]], Sequence[TableFile]]  # from a `path` key and its patterns
_RAGGED = Rule(
    "ragged row",
    "give every row one cell per column, and quote cells that hold the separator; "
    "if short rows only lack empty cells at their end, set `csv: {short_rows: fill}`",
)
_KEPT_CHARACTERS = 1000  # of a wrong value, in its problem


def find_files(schema: Schema, key: Key, patterns: Sequence[str]) -> list[TableFile]:
    """The files that the patterns under a schema's key match, each once. Every pattern must match some file."""
    files: list[Location] = []
    for pattern in patterns:
        found = matching_files(pattern, schema.data)
        if not found:
            if (schema.data / pattern).is_folder():
                fix = "names that start with _ or . do not count"
                raise schema.error(key, f"the folder {schema.data / pattern} holds no table", fix)
            fix = f"correct the path, or give --data the folder that {quoted(pattern)} starts from"
            raise schema.error(key, f"there is no file {schema.data / pattern}", fix)
        files += found
    return TableFile.below(schema.data, list(dict.fromkeys(files)))


class Source:
    """One table of the schema: its cells, block by block, and the place of each record for a message.

    It reads the `wanted` columns, which may be patterns such as word_*. With `everything` it reads the rest as well,
    and lists them in `others`. The `computed` columns are in no file, but are made from the `inputs`.
    """

    def __init__(
        self,
        find: FindFiles,
        key: Key,
        table: Table,
        wanted: Sequence[str],
        report: Report,
        everything: bool = False,
        inputs: Sequence[str] = (),
    ) -> None:
        self.label = ".".join(map(str, key))  # as in nodes.user
        self.report = report
        self.computed = list(table.computed)
        expected = list(dict.fromkeys([*(name for name in wanted if name not in self.computed), *inputs]))

        def open_files(its_key: Key, spec: Table | Attached, file_column: str | None = None) -> FileSequence:
            return FileSequence(find((*its_key, "path"), spec.path or ()), spec.csv, expected, file_column)

        self._main = open_files(key, table, table.file_column)
        self._attached = [open_files((*key, "attach", index), spec) for index, spec in enumerate(table.attach)]
        sequences = [self._main, *self._attached]
        self.name = _name_of(table, self._main)

        header = [name for sequence in sequences for name in sequence.header]
        names = dict.fromkeys([*header, *self.computed])
        self._patterns = {name: matching(name, names) or [name] for name in wanted if "*" in name and name not in names}
        _assign_columns([*(name for name in self.expand(wanted) if name not in self.computed), *inputs], sequences)
        self.others: list[str] = []
        if everything:
            for sequence in sequences:
                left_out = [name for name in sequence.unreadable_columns() if name not in sequence.columns]
                self.others += sequence.add_other_columns(left_out)
                if left_out:
                    report.note(f"{self.label}: left out, as their types hold no numbers or text: {listed(left_out)}")
        if not self._main.columns:
            self._main.columns = self._main.header[:1]  # some column has to count the rows
        # Where two sequences have a column of one name, the earlier one owns it.
        self._owners = {name: sequence for sequence in reversed(sequences) for name in sequence.columns}

    def expand(self, names: Sequence[str]) -> list[str]:
        """The names, with each wanted pattern replaced by the columns that it matches."""
        return [column for name in names for column in self._patterns.get(name, [name])]

    def options(self, column: str) -> Csv:
        """The `csv` options of the files that hold a column."""
        return self._owners.get(column, self._main).options

    def marks(self, column: str) -> Marks:
        """How the numbers in a column are written."""
        options = self.options(column)
        return Marks(options.decimal_comma, options.thousands)

    def files_of(self, column: str) -> set[str]:
        """The names of the files that hold a column."""
        return {file.name for file in self._owners.get(column, self._main).parts}

    def get_files(self, column: str | None) -> FileSequence | None:
        """Return the files that `column` is read from, or None if no file holds it. `None` gives the main files."""
        return self._main if column is None else self._owners.get(column)

    def is_typed(self, record: int | None, column: str) -> bool:
        """Whether a cell is in a Parquet file. With no record, the table's first file counts."""
        owner = self._owners.get(column)
        if owner is None:
            return False
        part = owner.parts[0] if record is None else owner.part_of(record)
        return part.is_typed(column)

    def place(self, record: int, column: str | None = None) -> tuple[str, int]:
        """The file name and the line of a cell that has been read. With no column, they are in the main files."""
        return self._owners.get(column or "", self._main).place(record)

    def last_needed(self) -> int:
        """How many cells a row needs to hold every column that is read."""
        found = positions(self._main.columns, self._main.parts[0].file.header)
        return 1 + max((its_positions[0] for its_positions in found.values()), default=0)

    @property
    def is_cut(self) -> bool:
        """Whether `blocks` stopped before the table's end."""
        return self._main.is_cut

    def blocks(self, workers: int, most_bytes: int | None = None) -> Iterator[NumberedCells]:
        """The table's rows, or those in its first `most_bytes`, with all files' columns. There is always a block."""
        queues = [
            _RowQueue(sequence, self._checked_tables(sequence, workers))
            for sequence in self._attached
            if sequence.columns
        ]
        for first_record, header_width, cells in self._main.blocks(workers, most_bytes):
            table = cells.table
            for queue in queues:
                attached = queue.take(len(table))
                if len(attached) < len(table):
                    raise _misaligned(self._main, queue.sequence, first_record + len(attached))
                names = [*table.column_names, *queue.sequence.columns]
                table = pa.table([*table.columns, *attached.columns], names=names)
            yield NumberedCells(first_record, header_width, Cells(table, cells.widths))

        self.report.is_partial |= self.is_cut
        repeated_headers = sum(sequence.repeated_headers for sequence in (self._main, *self._attached))
        self.report.drop(self.label, "repeated header", repeated_headers)
        for queue in queues:
            if not self.is_cut and len(queue.take(1)):
                raise _misaligned(queue.sequence, self._main, self._main.record_count)
        if not self._main.record_count:
            no_cells = pa.array([], pa.large_string())
            yield NumberedCells(0, 0, Cells(pa.table(dict.fromkeys(self._owners, no_cells))))

    def _checked_tables(self, attached: FileSequence, workers: int) -> Iterator[pa.Table]:
        """The blocks of attached files, with their ragged rows flagged."""
        for first_record, header_width, cells in attached.blocks(workers):
            if cells.widths is not None:
                records = first_record + np.arange(len(cells.widths))
                self.flag_ragged(records, cells.widths, header_width, attached.columns[0])
            yield cells.table

    def flag_ragged(self, records: I64, widths: I64, width: int, column: str | None = None) -> None:
        """Report the records whose number of cells is not `width`. `column` tells which files they are in."""

        def example(record: int, cell_count: int) -> Example:
            message = f"the row has {counted(cell_count, 'cell')}, not {width}"
            return Example(record, lambda: Problem(*self.place(record, column), message))

        may_be_short = self.options(column or "").short_rows == "fill"
        wrong = np.flatnonzero(widths > width if may_be_short else widths != width)
        if len(wrong):
            examples = [example(int(records[i]), widths[i]) for i in wrong[:EXAMPLES]]
            self.report.add(self.label, "", _RAGGED, len(wrong), examples)

    def flag(self, rule: Rule, subject: str, records: I64, describe: Callable[[int], tuple[str, str, str]]) -> None:
        """Report records that break a rule. `describe(i)` gives the column, value and complaint of records[i]."""

        def example(record: int, column: str, value: str, complaint: str) -> Example:
            message = f"{quoted(value)} {complaint}"
            kept = value[:_KEPT_CHARACTERS]
            return Example(record, lambda: Problem(*self.place(record, column), message, column, kept))

        if len(records):
            earliest = np.argsort(records, kind="stable")[:EXAMPLES].tolist()
            examples = [example(int(records[i]), *describe(i)) for i in earliest]
            self.report.add(self.label, subject, rule, len(records), examples)


class _RowQueue:
    """The rows of attached files, to be taken in the sizes of the main files' blocks."""

    def __init__(self, sequence: FileSequence, tables: Iterator[pa.Table]) -> None:
        self.sequence = sequence
        self._tables = tables
        self._waiting: list[pa.Table] = []

    def take(self, count: int) -> pa.Table:
        """The next `count` rows, or as many as are left."""
        while sum(map(len, self._waiting)) < count:
            table = next(self._tables, None)
            if table is None:
                break
            self._waiting.append(table)
        if not self._waiting:
            return pa.table({})
        rows = pa.concat_tables(_of_one_schema(self._waiting))
        self._waiting = [rows.slice(count)]
        return rows.slice(0, count)


def _of_one_schema(tables: list[pa.Table]) -> list[pa.Table]:
    """Parquet files may give one column different types. Then all are read as text."""
    if all(table.schema == tables[0].schema for table in tables):
        return tables
    return [
        pa.table([as_text(to_series(cells)).to_arrow() for cells in table.columns], names=table.column_names)
        for table in tables
    ]


def _name_of(table: Table, main: FileSequence) -> str:
    """What messages call a table: its only file, or else its patterns."""
    if len(main.parts) == 1:
        return main.parts[0].name
    return listed(map(Location.of, table.path or ()), width=1000)


def _assign_columns(columns: Sequence[str], sequences: Sequence[FileSequence]) -> None:
    """Have each column read from the first sequence that has it."""
    missing = list(dict.fromkeys(columns))
    for sequence in sequences:
        found = positions(missing, sequence.header)
        sequence.columns = [name for name in missing if name in found]
        missing = [name for name in missing if name not in found]
    require_columns(sequences[0].parts[0], missing)


def _misaligned(longer: FileSequence, shorter: FileSequence, first_lone_record: int) -> DataError:
    file, line = longer.place(first_lone_record)
    message = f"{shorter.parts[0].name} has no row for this line: it ends after {shorter.record_count:,} rows"
    return bad_file("attached file", file, line, message, "attached files need the same rows, in order")
