"""Find a CSV file's separator and header from its first lines and the columns that the schema names."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from graphetl import limits
from graphetl.errors import bad_file
from graphetl.schema.csv import Csv
from graphetl.tables.names import matching, positions
from graphetl.text import listed, quoted

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = (",", "\t", ";", "|", " ")
EMPTY_FILE = "empty file"  # the name of a rule
MATRIX_MARKET = "%%MatrixMarket"
HEAD_LINES = 100
REMARK = re.compile(r"#(\s|$)|%(\s|%|$)")  # a line such as "# Nodes: 34" or "%%MatrixMarket"

_TITLE_LINES = 5  # how far below a title the header may stand
_MEASURED_ROWS = 20
_NUMBERED_COLUMN = re.compile(r"column_(\d{1,6})")

csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))


@dataclass(frozen=True)
class Dialect:
    """How one CSV file is written."""

    separator: str
    quote: str | None
    names: list[str]  # of the columns
    skipped: int  # lines before the first row: titles, remarks and the header
    comment: str | None  # lines that start with this are not rows
    header: list[str] | None = None  # the cells of the header, if the file has one

    def is_header(self, row: list[str]) -> bool:
        """Whether a row repeats the header, as where files were joined end to end."""
        if not self.header or self.header[0] not in row[0]:
            return False
        return [cell.lstrip("\ufeff").strip().strip(self.quote or "") for cell in row] == self.header


def parse_lines(lines: Iterable[str], separator: str, quote: str | None, strict: bool = False) -> "Reader":
    """Python's CSV reader over some lines. It drops the spaces before a cell. If `strict`, bad quoting is an error."""
    return csv.reader(
        lines,
        delimiter=separator,
        quotechar=quote,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )


def cells_of(line: str, separator: str, quote: str | None) -> list[str]:
    """The cells of one row, without the white space around them."""
    rows = parse_lines([line.strip(" \r\n")], separator, quote)
    return [cell.strip() for cell in next(rows, [])]


def find_dialect(file: str, lines: Sequence[str], wanted: Sequence[str], options: Csv) -> Dialect:
    """The dialect of a file that starts with `lines` and should have the `wanted` columns, within its `options`."""
    if options.has_header and not options.names:
        return _dialect_from_header(file, lines, wanted, options)
    return _dialect_from_widths(file, lines, wanted, options)


def _possible_separators(options: Csv) -> Sequence[str]:
    return [options.separator] if options.separator else SEPARATORS


def _dialect_from_header(file: str, lines: Sequence[str], wanted: Sequence[str], options: Csv) -> Dialect:
    """Try each line as the header, with each separator. The one that holds the most wanted names wins."""
    best = None
    best_score = (-1, 0)
    for separator in _possible_separators(options):
        for line_index in range(len(lines)):
            dialect = _with_header_on(line_index, lines, separator, wanted, options)
            if dialect is None:
                continue
            found = _count_found(wanted, dialect.names)
            # If no name is found, the error lists the file's columns, so the likeliest header should still win.
            likelihood = 0 if found else _header_likelihood(dialect, line_index)
            if (found, likelihood) > best_score:
                best = dialect
                best_score = (found, likelihood)
            if found == len(wanted) and best is not None:
                return best
    if best is None:
        raise bad_file(EMPTY_FILE, file, 1, "the file is empty", "give it a header row")
    return best


def _with_header_on(
    line_index: int, lines: Sequence[str], separator: str, wanted: Sequence[str], options: Csv
) -> Dialect | None:
    """The dialect in which the header starts on this line, or None if the line is blank or a title."""
    end = line_index + _lines_in_first_row(lines[line_index:], separator, options.quote)
    header = "".join(lines[line_index:end])
    names = cells_of(header, separator, options.quote)
    if not any(names):
        return None
    if separator not in header and _has_wider_header(lines[end : end + _TITLE_LINES], separator, wanted):
        return None

    # SNAP keeps its column names in a comment: "# FromNodeId ToNodeId". A "#" alone is more often a column's name.
    comment = options.comment
    first_name = names[0]
    if first_name == "#":
        if separator == " ":
            comment = comment or "# "
            names = names[1:]
    elif first_name.startswith(comment or "#") and first_name not in wanted:
        comment = comment or "# "
        names[0] = first_name.removeprefix(comment.strip()).strip()
    return Dialect(separator, options.quote, names, end, comment, names)


def _lines_in_first_row(lines: Sequence[str], separator: str, quote: str | None) -> int:
    """A quoted cell may hold line breaks, if its quote closes."""
    if not quote or quote not in lines[0]:
        return 1
    reader = parse_lines(lines, separator, quote, strict=True)
    try:
        next(reader)
    except csv.Error:
        return 1
    return reader.line_num


def _has_wider_header(lines: Sequence[str], separator: str, wanted: Sequence[str]) -> bool:
    """Whether some line has several cells, and a wanted name among them."""
    return any(separator in line and positions(wanted, line.strip().split(separator)) for line in lines)


def _count_found(wanted: Sequence[str], header: Sequence[str]) -> int:
    """How many of the wanted names, and patterns such as word_*, a header has."""
    found_patterns = [name for name in wanted if "*" in name and matching(name, header)]
    return len(positions(wanted, header)) + len(found_patterns)


def _header_likelihood(dialect: Dialect, line_index: int) -> int:
    """Higher for an earlier line, and for one that a mark cuts into several names."""
    is_cut_by_mark = dialect.separator != " " and len(dialect.names) > 1
    return int(is_cut_by_mark) - line_index


def _dialect_from_widths(file: str, lines: Sequence[str], wanted: Sequence[str], options: Csv) -> Dialect:
    """Without names to look for, the separator is the one that cuts the rows evenly."""

    def is_row(line: str) -> bool:
        is_comment = options.comment and line.startswith(options.comment)
        return bool(line.strip()) and not is_comment

    row_indexes = (index for index, line in enumerate(lines) if is_row(line) and not REMARK.match(line))
    first_row = next(row_indexes, len(lines))
    if lines and lines[0].startswith(MATRIX_MARKET):
        first_row = next(row_indexes, len(lines))  # the line before it holds the matrix's size
    rows = [line for line in lines[first_row:] if is_row(line)][:_MEASURED_ROWS]
    widths = {
        separator: [len(cells_of(row, separator, options.quote)) for row in rows]
        for separator in _possible_separators(options)
    }

    needed = len(options.names) if options.names else _highest_column_number(wanted)
    separator = options.separator
    if not separator:
        even = _even_separators(widths, needed, is_exact=bool(options.names))
        _require_one_mark(even, file, first_row + 1)
        separator = _choose_separator(even, widths, needed)

    names = options.names or _numbered_names(widths[separator], needed)
    if not options.has_header:
        return Dialect(separator, options.quote, names, first_row, options.comment)
    header = cells_of(rows[0], separator, options.quote) if rows else None
    return Dialect(separator, options.quote, names, first_row + 1, options.comment, header)


def _highest_column_number(wanted: Sequence[str]) -> int:
    """3 for column_1 and column_3."""
    matches = [_NUMBERED_COLUMN.fullmatch(name) for name in wanted]
    return max((int(match[1]) for match in matches if match), default=1)


def _numbered_names(widths: list[int], needed: int) -> list[str]:
    """column_1, column_2 and so on: as many as most rows have, or as are needed if some row has that many."""
    width = max(widths, key=widths.count, default=needed)
    if width < needed <= max(widths, default=0):
        width = needed
    return [f"column_{number}" for number in range(1, width + 1)]


def _even_separators(widths: dict[str, list[int]], needed: int, is_exact: bool) -> list[str]:
    """The separators that cut the rows best. `widths` has each one's number of cells in each row.

    Rows should have at least `needed` cells or, if `is_exact`, just that many.
    """
    if is_exact and needed == 1:
        return []
    fitting = [
        separator for separator, counts in widths.items() if counts and min(counts) > 1 and max(counts) >= needed
    ]
    if is_exact:
        fitting = [separator for separator in fitting if needed in widths[separator]] or fitting
    if "\t" in fitting:  # commas and spaces are common inside cells, and tabs are not
        return ["\t"]
    return [separator for separator in fitting if len(set(widths[separator])) == 1] or fitting


def _require_one_mark(separators: list[str], file: str, line: int) -> None:
    """A space gives way to any other separator, but between two others nothing decides."""
    marks = [separator for separator in separators if separator != " "]
    if len(marks) > 1:
        message = f"the separator could be any of {listed(map(quoted, marks))}"
        raise bad_file("ambiguous separator", file, line, message, "set `csv: {separator: ...}`")


def _choose_separator(even: list[str], widths: dict[str, list[int]], needed: int) -> str:
    """One of the `even` separators, which are in the order of SEPARATORS, or else the one that gives the most cells."""
    if even and even[0] != " ":
        return even[0]
    if needed <= 1:  # a single column, whose cells may hold spaces
        return "\t"
    if even:
        return " "
    return max(SEPARATORS, key=lambda separator: (sum(widths[separator]), separator == "\t"))
