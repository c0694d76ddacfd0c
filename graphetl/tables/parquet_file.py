"""One Parquet table, as blocks of typed cells."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from graphetl.errors import bad_file
from graphetl.expressions.times import FAR
from graphetl.schema.csv import Csv
from graphetl.storage.locations import Location
from graphetl.tables.csv_file import BLOCK_BYTES, Cells
from graphetl.tables.dialect import EMPTY_FILE
from graphetl.tables.parquet_types import BadType, item_type, readable
from graphetl.text import listed, quoted

_FEWEST_BLOCK_ROWS = 64
_MOST_BLOCK_ROWS = 1 << 17


class ParquetFile:
    """A Parquet file that is read as a `CsvFile` is. Its lines are its rows, counted from 1."""

    header_line = None

    def __init__(self, file: Location, options: Csv) -> None:
        self.name = str(file)
        self._file = file
        self._null_values = options.null_values or []
        if unusable := options.model_dump(exclude_defaults=True, exclude={"null_values"}):
            message = f"is Parquet, so `csv` cannot set {listed(unusable)}"
            raise bad_file("csv options", self.name, None, message, "of the `csv` keys, only null_values applies")
        if file.info().size == 0:
            raise bad_file(EMPTY_FILE, self.name, None, "the file is empty")
        self._first_lines: list[int] = []  # of each block that has been read
        with self._open() as reader:
            self.header: list[str] = reader.schema_arrow.names

    def unreadable_columns(self) -> set[str]:
        """Those whose type holds no cells, judging by the first rows."""
        unreadable = set()
        with self._open() as reader:
            for batch in islice(reader.iter_batches(_FEWEST_BLOCK_ROWS), 1):
                for name, cells in zip(self.header, batch.columns, strict=True):
                    try:
                        readable(cells)
                    except BadType:
                        unreadable.add(name)
        return unreadable

    def blocks(self, columns: dict[str, int]) -> Iterator[Callable[[], Cells]]:
        """For each block, a call that returns its cells. `columns` has each name's position in the header."""
        stored_names = [self.header[position] for position in columns.values()]
        first_line = 1
        with self._open() as reader:
            row_bytes = _row_bytes(reader.metadata)
            for batch in self._batches(reader, stored_names):
                self._first_lines.append(first_line)
                first_line += len(batch)
                arrays = [self._without_null_values(self._readable(name, batch[name])) for name in stored_names]
                yield partial(Cells, pa.table(arrays, names=list(columns)), size=len(batch) * row_bytes)

    def size(self) -> int | None:
        """What the sizes of its blocks add up to."""
        with self._open() as reader:
            return reader.metadata.num_rows * _row_bytes(reader.metadata)

    def line(self, block: int, row: int) -> int:
        """The number in the whole file of a block's row."""
        return self._first_lines[block] + row

    @contextmanager
    def _open(self, int96_unit: str = "ns") -> Iterator[pq.ParquetFile]:
        try:
            with self._file.open() as stream:
                yield pq.ParquetFile(
                    stream, buffer_size=BLOCK_BYTES, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit
                )
        except (OSError, pa.ArrowException) as error:
            raise bad_file("unreadable file", self.name, None, f"cannot be read as Parquet: {error}") from None

    def _batches(self, reader: pq.ParquetFile, names: list[str]) -> Iterator[pa.RecordBatch]:
        block_rows = _rows_per_block(reader.metadata)
        batches = reader.iter_batches(block_rows, columns=list(dict.fromkeys(names)))
        int96_names = [
            column.path for column in reader.schema if column.physical_type == "INT96" and column.path in names
        ]
        if int96_names:
            return self._with_far_times(batches, block_rows, int96_names)
        return batches

    def _with_far_times(
        self, batches: Iterator[pa.RecordBatch], block_rows: int, int96_names: list[str]
    ) -> Iterator[pa.RecordBatch]:
        """Spark's INT96 times hold nanoseconds in any year, but Arrow's wrap around past 2262.

        So these columns are read again in microseconds, and a batch that has so far a time gets those.
        """
        with self._open(int96_unit="us") as reader:
            coarse_batches = reader.iter_batches(block_rows, columns=int96_names)
            for batch, coarse in zip(batches, coarse_batches, strict=True):
                for name in int96_names:
                    microseconds = coarse[name].cast(pa.int64())
                    farthest = pc.max(pc.abs(microseconds)).as_py() or 0
                    if farthest >= FAR // 1000:
                        batch = batch.set_column(batch.schema.get_field_index(name), name, coarse[name])
                yield batch

    def _readable(self, name: str, cells: pa.Array) -> pa.Array:
        try:
            return readable(cells)
        except BadType as error:
            raise bad_file("column type", self.name, None, f"the column {quoted(name)} {error}", error.fix) from None

    def _without_null_values(self, cells: pa.Array) -> pa.Array:
        """A column in which the cells that spell one of `null_values` are null."""
        if not self._null_values or pa.types.is_nested(cells.type):
            return cells
        marks = self._null_values
        if pa.types.is_floating(item_type(cells)):
            marks = [mark.lower() for mark in marks]  # Arrow spells NaN as nan
        is_marked = pc.is_in(cells.cast(pa.string()), pa.array(marks))
        return pc.if_else(is_marked, pa.scalar(None, cells.type), cells)


def _row_bytes(footer: pq.FileMetaData) -> int:
    total_bytes = sum(footer.row_group(group).total_byte_size for group in range(footer.num_row_groups))
    return max(total_bytes // max(footer.num_rows, 1), footer.num_columns)  # constant columns take no room in the file


def _rows_per_block(footer: pq.FileMetaData) -> int:
    """As many as take about BLOCK_BYTES."""
    rows = BLOCK_BYTES // _row_bytes(footer)
    return min(max(rows, _FEWEST_BLOCK_ROWS), _MOST_BLOCK_ROWS)
