"""Step 1: read the start of a table with the build's own reader, and profile each of its columns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from graphetl.arrays.machine import cores
from graphetl.errors import DataError, bad_file
from graphetl.inference.columns import Column, profile
from graphetl.inference.csv_options import Head, is_header
from graphetl.inference.ends import Ends, named_ends
from graphetl.inference.remarks import Keys, guessed
from graphetl.inference.spellings import respelled, stray_cells, with_date
from graphetl.schema.csv import Csv
from graphetl.schema.render import plain
from graphetl.storage.locations import Location
from graphetl.storage.patterns import WORKING_FOLDER
from graphetl.tables.csv_file import Cells
from graphetl.tables.file_sequence import FileSequence
from graphetl.tables.formats import is_parquet
from graphetl.tables.names import untyped
from graphetl.tables.parts import TableFile
from graphetl.tables.series import as_text, to_series

MOST_BYTES = 64 << 20  # of each table

# What to try if a file's quotes do not follow the usual rules.
_OTHER_QUOTING: tuple[Keys, ...] = (
    {"escape": guessed("\\", 'it writes a quote as \\"; else use `quote: null`')},
    {"quote": guessed("", "its quotes do not pair up, so they are ordinary characters")},
)


@dataclass(eq=False)
class Table:
    """The rows that were read of a table, and the keys with which a schema reads it."""

    name: str  # of its file or folder, or of the type that its rows have
    files: Sequence[Location]
    keys: Keys
    columns: dict[str, Column]
    is_whole: bool  # whether all its rows were read
    banner: str = ""  # Matrix Market's first line
    unreadable: Sequence[str] = ()  # the columns that no schema can use
    fold: str | None = None  # the column that names each row's split, where its file does
    is_undirected: bool = False  # whether its file says so
    edge_id: Column | None = None  # if its rows are edges, and have a key
    doubts: list[str] = field(default_factory=list)  # about how it is read

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).texts)

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns.values())

    @cached_property
    def ends(self) -> Ends | None:
        """Its source and target columns, if its header tells which they are."""
        return named_ends(self.columns)

    @property
    def shown(self) -> str:
        """What remarks call it."""
        path = self.keys["path"]
        return str(Location.of(path)) if isinstance(path, str) else f"{self.files[0]} and the files like it"

    def rows_with(self, column: Column, value: str, where: str | None) -> "Table":
        """The rows that have a value in a column, as a table of that name and without that column."""
        keep = (column.cells == value).to_arrow()
        others = [other for other in self if other is not column]
        texts = {other.name: other.texts.filter(keep) for other in others}
        columns = profile(texts, {other.name: other.written for other in others})
        return replace(self, name=value, keys=self.keys | {"where": where}, columns=columns, doubts=list(self.doubts))


@dataclass(frozen=True)
class Opening:
    """How to open files that are written alike."""

    csv: Keys
    wanted: Sequence[str] = ()  # the names from which the build's reader finds the header, or the number of columns
    head: Head | None = None  # None for Parquet
    doubt: str | None = None

    @staticmethod
    def of(file: Location, stated: Keys) -> "Opening":
        """Guess the `csv` keys that `stated` leaves open."""
        if is_parquet(file):
            return Opening({})
        head = Head.of(file, stated.get("encoding", "utf-8"))
        if "names" in stated:
            return Opening(stated, (), head)
        first_row, *later_rows = head.rows
        has_header = stated["header"] if "header" in stated else is_header(first_row, later_rows)
        csv = head.options(bool(has_header)) | {key: value for key, value in stated.items() if key != "header"}
        if has_header:
            return Opening(csv, list(filter(None, first_row)), head)
        doubt = None
        if has_header is None:
            doubt = "the first line is a row; if it names the columns, remove `header: false` and use its names"
            csv["header"] = guessed(False, doubt)
        return Opening(csv, [f"column_{head.width}"], head, doubt)

    def sequence(self, files: Sequence[Location], file_column: str | None = None) -> FileSequence:
        """The build's reader of these files."""
        options = Csv.model_validate(plain(self.csv))
        return FileSequence(TableFile.below(WORKING_FOLDER, files), options, self.wanted, file_column)


def read_file(file: Location, most_bytes: int | None = MOST_BYTES, **stated: object) -> Table:
    """One file as a table. `stated` are `csv` keys that are known."""
    return read_table(file.name, [file], {"path": file.spelling}, Opening.of(file, stated), most_bytes)


def read_table(
    name: str, files: Sequence[Location], keys: Keys, opening: Opening, most_bytes: int | None = MOST_BYTES
) -> Table:
    """The table in some files. `keys` has its `path`, and perhaps a `file_column`. Raises `DataError`."""
    errors = []
    for quoting in ({}, *_OTHER_QUOTING):
        try:
            return _read(name, files, keys, replace(opening, csv=opening.csv | quoting), most_bytes)
        except DataError as error:
            if error.findings[0].rule not in ("quote", "long row"):
                raise
            errors.append(error)
    raise errors[0]


def _read(name: str, files: Sequence[Location], keys: Keys, opening: Opening, most_bytes: int | None) -> Table:
    sequence = opening.sequence(files, keys.get("file_column"))
    repeated = [written for written, count in Counter(sequence.header).items() if written and count > 1]
    unreadable = [*sequence.unreadable_columns(), *repeated]
    written = _names_of([column for column in sequence.header if column not in unreadable])
    if not written:
        raise bad_file("no columns", str(files[0]), None, "has no column that can be read")
    sequence.columns = list(written.values())
    blocks = [block.cells for block in sequence.blocks(cores(), most_bytes)]
    if not blocks:
        raise bad_file("no rows", str(files[0]), None, "has no rows")

    by_column = zip(*(block.table.columns for block in blocks), strict=True)
    texts = {column: _as_texts(arrays) for column, arrays in zip(written, by_column, strict=True)}
    columns, spelling, doubts = respelled(profile(texts, written), is_csv=opening.head is not None)
    csv = opening.csv | _short_rows(blocks, len(sequence.parts[0].file.header)) | spelling
    columns, computed = with_date(columns)
    keys = keys | {"computed": keys.get("computed", {}) | computed or None}
    banner = opening.head.banner if opening.head else ""
    doubts += [*filter(None, [opening.doubt]), *stray_cells(columns)]
    return Table(
        name, files, keys | {"csv": csv or None}, columns, not sequence.is_cut, banner, unreadable, doubts=doubts
    )


def _names_of(header: Sequence[str]) -> dict[str, str]:
    """Each named column's name in a schema and its name in the header, such as {"age": "age:int"}."""
    names = list(map(untyped, header))
    if len(set(names)) < len(names):
        names = list(header)  # only their types tell the columns apart
    pairs = zip(names, header, strict=True)
    return {name: written for name, written in pairs if name and not name.startswith(("Unnamed", "__index_level"))}


def _as_texts(arrays: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    chunks = []
    for array in arrays:
        if array.type == pa.large_string() and not array.null_count:
            chunks += array.chunks
        else:
            chunks.append(as_text(to_series(array)).to_arrow(compat_level=pl.CompatLevel.oldest()))
    return pa.chunked_array(chunks, pa.large_string())


def _short_rows(blocks: Sequence[Cells], width: int) -> Keys:
    count = sum(int(np.sum(block.widths < width)) for block in blocks if block.widths is not None)
    reason = f"{count:,} of the rows lack their last cells; without this key, they are errors"
    return {"short_rows": guessed("fill", reason)} if count else {}
