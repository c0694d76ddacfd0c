"""One CSV file, as blocks of text cells.

One thread reads the file and cuts it into blocks of whole rows, and others split the blocks into cells (`csv_cells`).
Nothing counts lines on the way. When a problem needs its line, the file is read again up to there.
"""

import codecs
import io
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl import limits
from graphetl.arrays.types import I64
from graphetl.errors import bad_file
from graphetl.schema.csv import Csv
from graphetl.storage.locations import Location
from graphetl.tables import kernels
from graphetl.tables.csv_cells import column_of, ragged_widths, rows_of, split_regular
from graphetl.tables.dialect import HEAD_LINES, find_dialect
from graphetl.tables.formats import ENCODING_FIX, is_compressed, open_as_utf8, refuse_by_content, refuse_by_name
from graphetl.tables.stand_ins import StandIns, with_guarded_spaces, without_guards
from graphetl.text import byte_size

BLOCK_BYTES = 4 << 20
_BLOCK_BYTES_PER_COLUMN = 8 << 10  # each column of a block has a fixed cost, so wide tables get larger blocks
_HEAD_BYTES = 1 << 20
_FEWEST_HEAD_LINES = 4
_QUOTE_FIX = (
    'write a quote inside a quoted cell twice (""), or set `csv: {escape: \'\\\'}` if it is written \\", '
    "or `csv: {quote: null}` if cells are never quoted"
)


class Cells(NamedTuple):
    """A block of rows, as a file holds them."""

    table: pa.Table
    widths: I64 | None = None  # each row's number of cells, given only if some row has too few or too many
    repeated_headers: int = 0  # how many were left out
    size: int = 0  # about how many of the file's bytes it stands for


def head_lines(file: Location, encoding: str = "utf-8") -> list[bytes]:
    """A file's first whole lines in UTF-8, with their line ends. There are at most HEAD_LINES."""
    refuse_by_name(file)
    head = _read_head(file, encoding)
    refuse_by_content(file, head)
    if b"\0" in head[:200]:
        message = "the file is not UTF-8 text; it may be UTF-16"
        raise bad_file("encoding", str(file), 1, message, ENCODING_FIX)

    lines = head.splitlines(keepends=True)
    for line_number, line in enumerate(lines[:HEAD_LINES], 1):
        if len(line) > limits.ROW_BYTES:
            raise bad_file("long row", str(file), line_number, _too_long())
    if len(head) >= _HEAD_BYTES and len(lines) > 1:
        lines.pop()  # the read may have stopped inside it
    return lines[:HEAD_LINES]


def _read_head(file: Location, encoding: str) -> bytes:
    """The first _HEAD_BYTES of a file, or more if its lines are very long."""
    head = b""
    with open_as_utf8(file, encoding) as stream:
        while more := stream.read(max(_HEAD_BYTES, len(head))):
            head += more
            has_lines = head.count(b"\n") >= _FEWEST_HEAD_LINES or head.count(b"\r") >= _FEWEST_HEAD_LINES
            if has_lines or len(head) > limits.ROW_BYTES:
                break
    return head


class CsvFile:
    """A CSV file whose dialect has been found from the `wanted` column names. Blocks count from 0, and lines from 1."""

    def __init__(self, file: Location, options: Csv, wanted: Sequence[str]) -> None:
        self.name = str(file)
        self._file = file
        self._options = options
        self._stand_ins = StandIns(options)

        head = head_lines(file, options.encoding)
        lines = [self._stand_ins.replaced(line).decode("utf-8-sig", "replace") for line in head]
        self._dialect = find_dialect(self.name, lines, wanted, self._stand_ins.plain_options)
        self.header = list(map(self._stand_ins.restored_name, self._dialect.names))
        self.header_line = max(self._dialect.skipped, 1)
        if options.has_header and len(head) >= self.header_line:
            self._decode(head[self.header_line - 1], lambda: self.header_line)  # bad bytes in a name are an error

        self._bytes_before_rows = _bytes_before_rows(head, self._dialect.skipped)
        self._lines_of_rows = cache(self._find_lines_of_rows)

    def blocks(self, columns: dict[str, int]) -> Iterator[Callable[[], Cells]]:
        """Work to run on threads: each call parses one block. `columns` has each name's position in the header."""
        for block, text in enumerate(self._block_texts()):
            yield partial(self._parse, block, text, columns)

    def size(self) -> int | None:
        """About what the sizes of its blocks add up to, unless it is compressed."""
        return None if is_compressed(self._file) else self._file.info().size

    def line(self, block: int, row: int) -> int:
        """The line on which a row of a block starts."""
        return int(self._lines_of_rows(block)[row])

    def _block_texts(self) -> Iterator[bytes]:
        """The text after the header, in blocks of whole rows."""
        size = max(BLOCK_BYTES, len(self.header) * _BLOCK_BYTES_PER_COLUMN)
        size = min(size, 8 * BLOCK_BYTES)
        with open_as_utf8(self._file, self._options.encoding) as stream:
            stream.read(self._bytes_before_rows)
            read = partial(self._read_replaced, io.BufferedReader(stream)) if self._stand_ins else stream.read
            block = 0
            unfinished_row = b""
            is_at_end = False
            while not is_at_end:
                more = read(max(size, len(unfinished_row)))
                is_at_end = not more
                if is_at_end and not unfinished_row:
                    return
                text = unfinished_row + (more or b"\n")  # the last line may lack its line end
                end = self._last_row_end(block, text)
                if end:
                    yield text[:end]
                    block += 1
                unfinished_row = text[end:]
                self._check_unfinished_row(block, unfinished_row, is_at_end)

    def _read_replaced(self, stream: io.BufferedReader, size: int) -> bytes:
        """It reads on to the end of a line, so that nothing that has a stand-in is cut in two."""
        return self._stand_ins.replaced(stream.read(size) + stream.readline(limits.ROW_BYTES))

    def _check_unfinished_row(self, block: int, row: bytes, is_at_end: bool) -> None:
        """The row that is to start `block` must still be able to end."""
        if row and is_at_end:
            message = "a quote in this row is never closed"
            raise bad_file("quote", self.name, self._first_line(block), message, _QUOTE_FIX)
        if len(row) > limits.ROW_BYTES:
            message = f"{_too_long()}, or has a quote that never closes"
            raise bad_file("long row", self.name, self._first_line(block), message, _QUOTE_FIX)

    def _last_row_end(self, block: int, text: bytes) -> int:
        """Where the last whole row ends in the text that starts `block`, or 0 if none does."""
        dialect = self._dialect
        if not dialect.quote or dialect.quote.encode() not in text:
            last_break = text.rfind(b"\n")
            if last_break < 0:
                last_break = text.rfind(b"\r", 0, -1)  # a \r at the very end may be half of \r\n
            return last_break + 1

        comment = (dialect.comment or "").encode()
        end, stray_quote = kernels.last_row_end(
            np.frombuffer(text, np.uint8), ord(dialect.separator), ord(dialect.quote), np.frombuffer(comment, np.uint8)
        )
        if stray_quote >= 0:
            line = self._first_line(block) + _count_lines(text[:stray_quote])
            raise bad_file("quote", self.name, line, "a cell opens with a quote but does not end with one", _QUOTE_FIX)
        return end

    def _parse(self, block: int, text: bytes, columns: dict[str, int]) -> Cells:
        positions = list(columns.values())
        guarded = with_guarded_spaces(text, self._dialect.separator, self._dialect.quote)
        arrays = split_regular(guarded, self._dialect, positions)
        widths = None
        repeated_headers = 0
        if arrays is None:
            decoded = self._decode(guarded, lambda: self._first_line(block))
            all_rows = [row for _, row in rows_of(decoded, self._dialect)]
            rows = [row for row in all_rows if not self._dialect.is_header(row)]
            repeated_headers = len(all_rows) - len(rows)
            arrays = [column_of(rows, position) for position in positions]
            widths = ragged_widths(rows, self.header)

        if guarded is not text:
            arrays = list(map(without_guards, arrays))
        if self._stand_ins:
            arrays = [self._stand_ins.restored(array, text) for array in arrays]
        if self._options.null_values:
            null_values = pa.array(self._options.null_values, pa.large_string())
            arrays = [pc.if_else(pc.is_in(array, null_values), "", array) for array in arrays]
        return Cells(pa.table(arrays, names=list(columns)), widths, repeated_headers, len(text))

    def _decode(self, text: bytes, first_line: Callable[[], int]) -> str:
        """UTF-8 as a string. `first_line` may be slow, so it is called only for an error."""
        try:
            return text.decode()
        except UnicodeDecodeError as error:
            line = first_line() + _count_lines(text[: error.start])
            raise bad_file("encoding", self.name, line, "this line is not UTF-8 text", ENCODING_FIX) from None

    def _first_line(self, block: int) -> int:
        return self._line_after(islice(self._block_texts(), block))

    def _line_after(self, first_texts: Iterator[bytes]) -> int:
        """The line that follows the file's first blocks."""
        return 1 + self._dialect.skipped + sum(map(_count_lines, first_texts))

    def _find_lines_of_rows(self, block: int) -> I64:
        texts = self._block_texts()
        first_line = self._line_after(islice(texts, block))
        text = next(texts).decode(errors="replace")  # a column that is not read may hold any bytes
        rows = rows_of(text, self._dialect)
        return first_line + np.array([lines_before for lines_before, row in rows if not self._dialect.is_header(row)])


def _bytes_before_rows(head: list[bytes], skipped_lines: int) -> int:
    if skipped_lines:
        return sum(map(len, head[:skipped_lines]))
    if head and head[0].startswith(codecs.BOM_UTF8):
        return len(codecs.BOM_UTF8)
    return 0


def _count_lines(text: bytes) -> int:
    r"""The number of line ends, each of which is \n, \r\n or \r."""
    count = text.count(b"\n")
    if b"\r" in text:
        count += text.count(b"\r") - text.count(b"\r\n")
    return count


def _too_long() -> str:
    return f"this row is longer than {byte_size(limits.ROW_BYTES)}"
