"""One file of a table, with the columns that its name and its folders give to all its rows."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from graphetl.errors import DataError, bad_file
from graphetl.schema.csv import Csv
from graphetl.storage.locations import Location
from graphetl.storage.patterns import partition_values
from graphetl.tables.csv_file import Cells, CsvFile
from graphetl.tables.dialect import EMPTY_FILE
from graphetl.tables.formats import is_parquet
from graphetl.tables.names import positions
from graphetl.tables.parquet_file import ParquetFile
from graphetl.text import quoted

_FORMAT_SUFFIXES = re.compile(r"(\.(csv|tsv|txt|dat|parquet|parq|pq|snappy|gz|zst|bz2|xz|zip))+$", re.IGNORECASE)


class TableFile(NamedTuple):
    """A file that is yet to be opened."""

    location: Location
    partition: Mapping[str, str]  # the values of its key=value folders

    @staticmethod
    def below(folder: Location, files: Sequence[Location]) -> list["TableFile"]:
        """Files that were found from a folder. What that folder's own path holds makes no columns."""
        return [TableFile(file, partition_values(file, folder)) for file in files]


def without_format(name: str) -> str:
    """A file's name without the suffixes of tables and compressions."""
    return _FORMAT_SUFFIXES.sub("", name)


def file_labels(files: Sequence[Location]) -> list[str]:
    """The files' names without their suffixes. If only those tell them apart, as in u1.base and u1.test, they stay."""
    stems = [file.name.partition(".")[0] for file in files]
    longer = [without_format(file.name) for file in files]
    return longer if len(set(stems)) == 1 < len(set(longer)) else stems


class Part:
    """An open file. Its `header` has its own columns, and then those that are the same in all its rows."""

    def __init__(self, file: CsvFile | ParquetFile, constants: Mapping[str, str]) -> None:
        self.file = file
        self.name = file.name
        self.header_line = file.header_line
        own = positions(constants, file.header)  # some writers keep a partition's column in its files too
        self.constants = {name: value for name, value in constants.items() if name not in own}
        self.header = [*file.header, *self.constants]

    def is_typed(self, column: str) -> bool:
        """Whether the file gives a column a type."""
        return isinstance(self.file, ParquetFile) and not positions([column], list(self.constants))

    def blocks(self, columns: dict[str, int]) -> Iterator[Callable[[], Cells]]:
        """For each block, a call that returns its cells. `columns` has each name's position in the header."""
        width = len(self.file.header)
        own = {name: position for name, position in columns.items() if position < width}
        if len(own) == len(columns):
            return self.file.blocks(columns)
        values = {name: self.constants[self.header[position]] for name, position in columns.items() if name not in own}
        counting = own or {"": 0}  # some column has to count the rows
        return (partial(_with_constants, parse, values, list(columns)) for parse in self.file.blocks(counting))


def _with_constants(parse: Callable[[], Cells], values: Mapping[str, str], names: list[str]) -> Cells:
    cells = parse()
    count = len(cells.table)
    arrays = [
        pa.repeat(pa.scalar(values[name], pa.large_string()), count) if name in values else cells.table[name]
        for name in names
    ]
    return cells._replace(table=pa.table(arrays, names=names))


def open_parts(files: Sequence[TableFile], options: Csv, wanted: Sequence[str], file_column: str | None) -> list[Part]:
    """The files that hold anything. Writers leave empty ones, so those are an error only if there is no other."""
    parts = []
    empty_errors = []
    for (location, partition), label in zip(files, file_labels([file.location for file in files]), strict=True):
        constants = {key: "" if value in (options.null_values or ()) else value for key, value in partition.items()}
        if file_column:
            constants[file_column] = label
        given = positions(wanted, list(constants))
        try:
            file = _open(location, options, [name for name in wanted if name not in given])
        except DataError as error:
            if error.findings[0].rule != EMPTY_FILE:
                raise
            empty_errors.append(error)
            continue
        if file_column and positions([file_column], [*file.header, *partition]):
            message = f"has a column {quoted(file_column)} of its own"
            raise bad_file("repeated column", file.name, file.header_line, message, "give `file_column` another name")
        parts.append(Part(file, constants))
    if not parts:
        raise empty_errors[0]
    return parts


def _open(file: Location, options: Csv, wanted: Sequence[str]) -> CsvFile | ParquetFile:
    return ParquetFile(file, options) if is_parquet(file) else CsvFile(file, options, wanted)
