"""Guess how a CSV file is written, where no schema names its columns yet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple

from graphetl import limits
from graphetl.errors import bad_file
from graphetl.inference import words
from graphetl.inference.remarks import Keys
from graphetl.inference.words import ColumnName
from graphetl.schema.csv import Csv
from graphetl.storage.locations import Location
from graphetl.tables.csv_file import head_lines
from graphetl.tables.dialect import EMPTY_FILE, MATRIX_MARKET, REMARK, SEPARATORS, parse_lines
from graphetl.tables.names import TYPED
from graphetl.tables.stand_ins import StandIns

_LONG_SEPARATORS = ("::", "||", "\x01")  # a build does not look for these by itself; the last is Hive's
_HEAD_CHARACTERS = 1 << 20
_LONGEST_NAME = 1000
_VALUE_START = re.compile(r"[-+\[]?\.?\d")
_USUAL_NAMES = frozenset(["name", "node", "weight", "relation", "type", "value", "u", "v"])

Row = list[str]


class Head(NamedTuple):
    """The start of a CSV file, cut into cells."""

    separator: str
    rows: list[Row]  # without titles; the header is the first, if there is one
    is_ambiguous: bool  # whether a build could take another separator
    banner: str  # Matrix Market's first line, or else ""

    @staticmethod
    def of(file: Location, encoding: str) -> "Head":
        """Raises `DataError` for a file that is no table."""
        all_lines = [line.decode("utf-8-sig", "replace") for line in head_lines(file, encoding)]
        lines = [line.strip(" \r\n") + "\n" for line in all_lines if line.strip() and not REMARK.match(line)]
        if not lines:
            raise bad_file(EMPTY_FILE, str(file), None, "the file is empty")
        lines = [line.replace('\\"', "") for line in lines]  # an escaped quote would seem to end its cell
        short_count = len(list(takewhile(lambda size: size < _HEAD_CHARACTERS, accumulate(map(len, lines)))))
        lines = lines[: max(short_count, 2)]
        used = [separator for separator in (*SEPARATORS, *_LONG_SEPARATORS) if any(separator in line for line in lines)]
        if "||" in used and any("|" in line.replace("||", "") for line in lines):
            used.remove("||")  # it is an empty cell between pipes
        rows = {separator: _rows(lines, separator) for separator in used or [","]}
        cutting = {separator: cells for separator, cells in rows.items() if cells}
        if not cutting:
            raise bad_file("long row", str(file), 1, f"has rows of more than {limits.DENSE_WIDTH:,} cells, the limit")
        separator = max(cutting, key=lambda candidate: _rank(candidate, cutting[candidate]))
        marks = [mark for mark, cells in cutting.items() if mark != " " and all(len(row) > 1 for row in cells)]
        banner = all_lines[0] if all_lines[0].startswith(MATRIX_MARKET) else ""
        table_rows = cutting[separator][1:] if banner else _below_titles(cutting[separator])
        return Head(separator, table_rows or [[""]], len(marks) > 1 and separator != "\t", banner)

    @property
    def width(self) -> int:
        """The number of cells that most rows have. Of two such numbers, the later rows' counts."""
        return _commonest_width(self.rows)[0]

    def options(self, has_header: bool) -> Keys:
        """The `csv` keys that a build would not find by itself."""
        needs_separator = self.separator in _LONG_SEPARATORS or (self.is_ambiguous and not has_header)
        keys: Keys = {"separator": self.separator} if needs_separator else {}
        if not has_header:
            return keys | {"header": False}
        header, *rows = self.rows
        if len(set(filter(None, header))) < len(list(filter(None, header))):
            return keys | {"header": True, "names": _numbered_repeats(header)}
        if rows and all(len(row) == self.width and row[-1] for row in rows) and self.width > len(header):
            # As in JODIE's files, whose last name stands for all the remaining columns.
            count = self.width - len(header) + 1
            return keys | {"header": True, "names": [*header[:-1], f"feature_1..feature_{count}"]}
        return keys


def _numbered_repeats(header: Row) -> Row:
    """The header with a number after each name that it has had before."""
    seen = Counter[str]()
    names = []
    for name in header:
        seen[name] += 1
        names.append(name if name and seen[name] == 1 else f"{name or 'Unnamed'}_{seen[name]}")
    return names


def _rows(lines: Sequence[str], separator: str) -> list[Row]:
    """The rows that hold anything. There are none if one would be too wide."""
    if any(_unquoted(line).count(separator) > limits.DENSE_WIDTH for line in lines):
        return []
    stand_ins = StandIns(Csv(separator=separator))
    plain_lines = (stand_ins.replaced(line.encode()).decode() for line in lines)
    rows = parse_lines(plain_lines, str(stand_ins.plain_options.separator), '"')
    return [[cell.strip() for cell in row] for row in rows if any(row)]


def _unquoted(line: str) -> str:
    return re.sub(r'"[^"]*+"', "", line)


def _commonest_width(rows: list[Row]) -> tuple[int, int]:
    """The number of cells that most rows have, and how many rows have it."""
    return Counter(map(len, reversed(rows))).most_common(1)[0]


def _rank(separator: str, rows: list[Row]) -> tuple[bool, bool, int, int, bool]:
    """How well a separator cuts the lines into these rows. The greatest wins, and the weightiest reason comes first."""
    width, rows_of_that_width = _commonest_width(rows)
    cuts_lines = width > 1 and len(rows[-1]) > 1
    return cuts_lines, separator != " ", rows_of_that_width, len(separator), separator == "\t"


def _below_titles(rows: list[Row]) -> list[Row]:
    """A title fills one cell. Where spaces separate, it is any row of another width."""
    width, _ = _commonest_width(rows)

    def is_title(position: int) -> bool:
        row = rows[position]
        is_sentence = len(row) != width and not any(_VALUE_START.match(cell) for cell in rows[position + 1])
        return sum(map(bool, row)) < min(width, 2) or (is_sentence and len(rows[position + 1]) == width)

    return rows[len(list(takewhile(is_title, range(len(rows) - 1)))) :]


def is_header(first_row: Row, later_rows: Sequence[Row]) -> bool | None:
    """Whether the first row holds the columns' names. None if nothing tells."""
    names = [name for name in first_row if name]
    if len(set(names)) < len(names) - 1 or any(len(name) > _LONGEST_NAME for name in names):
        return False
    valued = [name for name in names if _VALUE_START.match(name)]
    if valued:  # pandas numbers the columns that have no names
        is_numbered = len(valued) > 2 and valued == list(map(str, range(len(valued))))
        return is_numbered and (not first_row[0] or _is_usual_name(first_row[0]))
    rows = [row for row in later_rows if row != first_row]
    columns = list(zip(first_row, *(row for row in rows if len(row) >= len(first_row)), strict=False))
    if any(_differs_from_cells(name, cells) for name, *cells in columns):
        return True
    if not {cell for row in rows for cell in row}.isdisjoint(names):
        return False
    if any(map(_is_usual_name, names)):
        return True
    return False if any(map(_has_digit, names)) else None


def _differs_from_cells(name: str, cells: Sequence[str]) -> bool:
    """Whether the cells are all numbers or all spelled alike, as D1 and D27 are, and the name is not."""
    filled = [cell[:_LONGEST_NAME] for cell in cells if cell]
    if not (name and filled and all(map(_has_digit, filled))):
        return False
    shapes = {re.sub(r"\d+", "0", cell) for cell in filled}
    is_regular = all(map(_VALUE_START.match, filled)) or (len(shapes) == 1 and len(filled) > 1)
    return not _has_digit(name) or (is_regular and re.sub(r"\d+", "0", name) not in shapes)


def _is_usual_name(text: str) -> bool:
    name = ColumnName.of(text)
    is_plain_word = not _USUAL_NAMES.isdisjoint(name.words[-1:]) or words.label_rank(text) == 0 or TYPED.fullmatch(text)
    names_node = name.is_role or not words.THINGS.isdisjoint(name.noun)
    is_short = len(name.thing) <= 1 and not _has_digit(text)
    return bool(is_plain_word or (name.is_id and "id" in name.words) or (is_short and (name.end or names_node)))


def _has_digit(text: str) -> bool:
    return re.search(r"\d", text) is not None
