"""Files that follow one another and have the same columns, as one sequence of records.

A record is a row's number in the whole sequence, counted from 0.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from graphetl.arrays.threads import ordered_map
from graphetl.errors import EXAMPLES, DataError, Finding, Problem, bad_file
from graphetl.schema.csv import Csv
from graphetl.tables.csv_file import Cells
from graphetl.tables.names import positions, untyped
from graphetl.tables.parquet_file import ParquetFile
from graphetl.tables.parts import Part, TableFile, open_parts
from graphetl.tables.progress import current_watcher
from graphetl.text import listed, nearest, quoted

MISSING_COLUMN = "missing column"  # the name of a rule


class NumberedCells(NamedTuple):
    """A block of rows, and where it stands among the records."""

    first_record: int
    header_width: int  # of its file
    cells: Cells


class _Origin(NamedTuple):
    """Where a block came from."""

    part: Part
    block: int  # its number in the file


class FileSequence:
    """The files behind one `path`. Set `columns` to the names that are to be read, and then read `blocks` once."""

    def __init__(
        self, files: Sequence[TableFile], options: Csv, wanted: Sequence[str], file_column: str | None = None
    ) -> None:
        self.options = options
        self.parts = open_parts(files, options, wanted, file_column)
        self.header = self.parts[0].header
        self.columns: list[str] = []
        self.record_count = 0  # read so far
        self.repeated_headers = 0  # left out so far
        self.is_cut = False  # whether `blocks` stopped before the end
        self._first_records: list[int] = []  # of each block that has been read
        self._origins: list[_Origin] = []

    def blocks(self, workers: int, most_bytes: int | None = None) -> Iterator[NumberedCells]:
        """The blocks that have rows, in order, or those in about the first `most_bytes`. Threads parse them."""

        def run(job: tuple[_Origin, Callable[[], Cells]]) -> tuple[_Origin, Cells]:
            origin, parse = job
            return origin, parse()

        size = 0
        watcher = current_watcher()
        total = self._text_bytes() if watcher else None
        for origin, cells in ordered_map(run, self._jobs(), workers, ahead=1):
            if most_bytes and size >= most_bytes:
                self.is_cut = True
                break
            size += cells.size
            if watcher:
                watcher(PurePosixPath(origin.part.name).name, size, total)
            self.repeated_headers += cells.repeated_headers
            if not len(cells.table):
                continue
            first_record = self.record_count
            self._origins.append(origin)
            self._first_records.append(first_record)
            self.record_count += len(cells.table)
            yield NumberedCells(first_record, len(origin.part.file.header), cells)
        if watcher:
            watcher("", size, size)

    def _text_bytes(self) -> int | None:
        sizes = [part.file.size() for part in self.parts]
        return None if None in sizes else sum(filter(None, sizes))

    def unreadable_columns(self) -> list[str]:
        """Those of a Parquet table's columns whose type holds no cells."""
        first_file = self.parts[0].file
        return sorted(first_file.unreadable_columns()) if isinstance(first_file, ParquetFile) else []

    def add_other_columns(self, left_out: Sequence[str]) -> list[str]:
        """Add the rest of the files' columns to `columns`, but for some, and return their names."""
        first_file, *later_files = self.parts
        others = self._unread_columns(first_file, left_out)
        self.columns += others
        for file in later_files:
            if extra := self._unread_columns(file, left_out):
                message = f"has columns that {first_file.name} lacks: {listed(extra)}"
                raise bad_file("extra column", file.name, file.header_line, message, "give all files the same columns")
        return others

    def get_first_records(self) -> dict[str, int]:
        """Return the first record of each file that has any, by the file's name, in the order of reading."""
        first_records: dict[str, int] = {}
        for origin, first_record in zip(self._origins, self._first_records, strict=True):
            first_records.setdefault(origin.part.name, first_record)
        return first_records

    def part_of(self, record: int) -> Part:
        """The file that holds a record that has been read."""
        return self._origins[self._block_of(record)].part

    def place(self, record: int) -> tuple[str, int]:
        """The file name and the line of a record that has been read."""
        index = self._block_of(record)
        part, block = self._origins[index]
        return part.name, part.file.line(block, record - self._first_records[index])

    def _block_of(self, record: int) -> int:
        return bisect_right(self._first_records, record) - 1

    def _jobs(self) -> Iterator[tuple[_Origin, Callable[[], Cells]]]:
        for file in self.parts:
            for block, parse in enumerate(file.blocks(self._column_positions(file))):
                yield _Origin(file, block), parse

    def _column_positions(self, file: Part) -> dict[str, int]:
        """Where each of `columns` stands in a file's header. Each must stand there once."""
        found = positions(self.columns, file.header)
        require_columns(file, [name for name in self.columns if name not in found])
        for name, its_positions in found.items():
            if len(its_positions) > 1:
                numbers = listed(position + 1 for position in its_positions)
                message = f"the header has {quoted(name)} more than once (columns {numbers})"
                raise bad_file("repeated column", file.name, file.header_line, message, "rename all but one")
        return {name: found[name][0] for name in self.columns}

    def _unread_columns(self, file: Part, left_out: Sequence[str]) -> list[str]:
        """A file's names that are not among `columns`. They lose their types (`age:int`), unless two would be equal."""
        found = positions([*self.columns, *left_out], file.header)
        taken = {position for its_positions in found.values() for position in its_positions}
        names = [name for position, name in enumerate(file.header) if name and position not in taken]
        untyped_names = [untyped(name) for name in names]
        return untyped_names if len(set(untyped_names)) == len(names) else names


def require_columns(file: Part, missing: Sequence[str]) -> None:
    """Raise the error for the columns that a file lacks, if there are any."""
    if not missing:
        return
    examples = [
        Problem(file.name, file.header_line, f"there is no such column; {nearest(name, file.header)}", name)
        for name in missing[:EXAMPLES]
    ]
    fix = "correct the name in the schema; for a file with no header row, set `csv: {header: false}`"
    raise DataError([Finding(MISSING_COLUMN, examples, fix, len(missing))])
