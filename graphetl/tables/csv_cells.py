"""Split a block of CSV text into cells.

`rows_of` says what the text means. It uses Python's reader, which takes comments, padding and rows of any width.
`split_regular` is a shortcut through Arrow's reader, which is much faster and frees the GIL. It declines every block
that it might read differently.
"""

import io
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pacsv

from graphetl.arrays.types import I64
from graphetl.tables.dialect import Dialect, parse_lines


def rows_of(text: str, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything: the number of lines before it, and its cells."""
    lines: Iterator[str] = io.StringIO(text, newline="")
    lines_before = 0

    def blank_comments(lines: Iterator[str], comment: str) -> Iterator[str]:
        for line_index, line in enumerate(lines):
            starts_row = line_index == lines_before  # if not, the line is inside a quoted cell
            yield "" if starts_row and line.startswith(comment) else line

    if dialect.comment:
        lines = blank_comments(lines, dialect.comment)
    reader = parse_lines(lines, dialect.separator, dialect.quote)
    has_several_columns = len(dialect.names) > 1
    for row in reader:
        has_text = row and (row[0].strip(" ") or "".join(row).strip(" "))  # the first cell nearly always settles it
        is_white_line = len(row) == 1 and has_several_columns and row[0].isspace()
        if has_text and not is_white_line:
            yield lines_before, row
        lines_before = reader.line_num


def column_of(rows: Sequence[list[str]], position: int) -> pa.Array:
    """The cells at one position, [rows], without the spaces around them. A row that is too short gives an empty one."""
    cells = [row[position].strip(" ") if position < len(row) else "" for row in rows]
    return pa.array(cells, pa.large_string())


def ragged_widths(rows: Sequence[list[str]], header: Sequence[str]) -> I64 | None:
    """Each row's number of cells, or None if all fit the header. Separators at the end of a line do not count."""
    width = len(header)
    widths = np.fromiter(map(len, rows), np.int64, len(rows))
    for index in np.flatnonzero(widths > width).tolist():
        surplus = "".join(rows[index][width:])
        if not surplus.strip():
            widths[index] = width

    named_width = width
    while named_width > 1 and not header[named_width - 1]:
        named_width -= 1
    widths[(widths >= named_width) & (widths < width)] = width
    return widths if (widths != width).any() else None


def split_regular(text: bytes, dialect: Dialect, positions: Sequence[int]) -> list[pa.ChunkedArray] | None:
    """The columns at `positions`, or None if the block needs `rows_of`."""
    if _has_comment(text, dialect) or _has_padding(text, dialect):
        return None
    try:
        columns = _read_with_arrow(text, dialect, positions).columns
    except pa.ArrowInvalid:  # a ragged row, or bytes that are not UTF-8
        return None
    if b" " in text:
        columns = [pc.ascii_trim(column, " ") for column in columns]
    return None if _has_blank_row(columns) or _may_repeat_header(columns, dialect, positions) else columns


def _may_repeat_header(columns: Sequence[pa.ChunkedArray], dialect: Dialect, positions: Sequence[int]) -> bool:
    """Whether the last of these columns has its own name in some row. The first could start with a BOM."""
    position = max(positions)
    if not dialect.header or position >= len(dialect.header):
        return False
    cells = columns[positions.index(position)]
    name = dialect.header[position]
    is_name = pc.equal(cells, name) if position else pc.ends_with(cells, name)
    return bool(pc.any(is_name).as_py())


def _has_comment(text: bytes, dialect: Dialect) -> bool:
    return dialect.comment is not None and dialect.comment.encode() in text


def _has_padding(text: bytes, dialect: Dialect) -> bool:
    """Whether there are spaces that Arrow would misread: as empty cells, or as the start of an unquoted one."""
    if dialect.separator == " ":
        return text.startswith(b" ") or b"  " in text or b"\n " in text
    quote = dialect.quote
    # Each search is slower than the one before it, and most blocks fail the first.
    if not quote or quote.encode() not in text or f" {quote}".encode() not in text:
        return False
    padded_quote = rf"(^|[\n{re.escape(dialect.separator)}]) +{re.escape(quote)}"
    return re.search(padded_quote.encode(), text) is not None


def _read_with_arrow(text: bytes, dialect: Dialect, positions: Sequence[int]) -> pa.Table:
    names = [str(position) for position in range(len(dialect.names))]  # the header's own names may repeat
    chosen = [names[position] for position in positions]
    has_quotes = dialect.quote is not None and dialect.quote.encode() in text
    return pacsv.read_csv(
        pa.py_buffer(text),
        pacsv.ReadOptions(use_threads=False, column_names=names, block_size=len(text) + 1),
        pacsv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quote if has_quotes else False,
            newlines_in_values=has_quotes,
        ),
        pacsv.ConvertOptions(
            check_utf8=not text.isascii(),
            include_columns=chosen,
            column_types=dict.fromkeys(chosen, pa.large_string()),
        ),
    )


def _has_blank_row(columns: Sequence[pa.ChunkedArray]) -> bool:
    """Whether some row is empty in all these columns. Only its other cells can tell whether it counts."""
    is_blank = np.ones(len(columns[0]), bool)
    for column in columns:
        is_blank &= pc.binary_length(column).to_numpy() == 0
        if not is_blank.any():
            return False
    return True
