"""What the CSV parsers cannot read is replaced before they see it, and put back in the cells.

That is a separator of several characters, an escaped character, and spaces at the ends of a quoted cell. The stand-ins
are Unicode's noncharacters, which are set aside for such use.
"""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from graphetl.arrays.threads import cached_property
from graphetl.schema.csv import Csv

_ONE_BYTE_SEPARATOR = "\x11"
_OWN_BYTE = "\ufdd0"  # for that byte, where the file itself has it
_ESCAPED_ESCAPE = "\ufdd1"
_ESCAPED_QUOTE = "\ufdd2"
_ESCAPED_SEPARATOR = "\ufdd3"
_GUARD = "\ufdd4"  # inside each quote, so that no space is at a cell's end


@dataclass(frozen=True)
class StandIns:
    """The replacements that a file's `csv` options call for. Most files need none."""

    options: Csv

    @cached_property
    def _pairs(self) -> list[tuple[str, str, str]]:
        """In the order of replacing: what the file has, its stand-in, and what a cell gets."""
        separator, quote, escape = self.options.separator, self.options.quote, self.options.escape
        pairs = []
        if escape:
            stand_ins = {escape: _ESCAPED_ESCAPE, quote: _ESCAPED_QUOTE, separator: _ESCAPED_SEPARATOR}
            pairs += [(escape + text, stand_in, text) for text, stand_in in stand_ins.items() if text]
        if separator and len(separator.encode()) > 1:
            pairs.append((_ONE_BYTE_SEPARATOR, _OWN_BYTE, _ONE_BYTE_SEPARATOR))
            pairs.append((separator, _ONE_BYTE_SEPARATOR, separator))
        return pairs

    def __bool__(self) -> bool:
        return bool(self._pairs)

    @property
    def plain_options(self) -> Csv:
        """The options of the text that `replaced` gives."""
        if len((self.options.separator or "").encode()) <= 1:
            return self.options
        return self.options.model_copy(update={"separator": _ONE_BYTE_SEPARATOR})

    def replaced(self, lines: bytes) -> bytes:
        """Whole lines, with the stand-ins."""
        for written, stand_in, _ in self._pairs:
            lines = lines.replace(written.encode(), stand_in.encode())
        return lines

    def restored_name(self, name: str) -> str:
        """A column's name, without them."""
        for _, stand_in, meant in reversed(self._pairs):
            name = name.replace(stand_in, meant)
        return name

    def restored(self, cells: pa.Array, text: bytes) -> pa.Array:
        """The cells of a block, without them. `text` is the block with them."""
        quote = self.options.quote
        for _, stand_in, meant in reversed(self._pairs):
            may_be_in_cell = stand_in != _ONE_BYTE_SEPARATOR or (quote and quote.encode() in text)
            if may_be_in_cell and stand_in.encode() in text:
                cells = pc.replace_substring(cells, stand_in, meant)
        return cells


def with_guarded_spaces(text: bytes, separator: str, quote: str | None) -> bytes:
    """Cells lose the spaces around them, but not those inside their quotes. It is the same object if none has any."""
    if not quote or separator == " " or quote.encode() not in text:
        return text
    mark = re.escape(quote)
    boundary = rf"\r\n{re.escape(separator)}"
    # Both patterns start with fixed text, which makes them quick to rule out.
    opens_with_space = rf"{mark} (?<![^{boundary} ]..)"
    closes_with_space = rf" {mark} *[{boundary}]"
    if not any(re.search(pattern.encode(), text) for pattern in (opens_with_space, closes_with_space)):
        return text
    quoted_cell = rf"(?<![^{boundary}]) *+{mark}((?:[^{mark}]++|{mark}{mark})*+){mark}"

    def guarded(cell: re.Match[bytes]) -> bytes:
        trimmed = cell[1].strip(b" ")
        if trimmed in (b"", cell[1]):  # a cell of spaces is empty
            return cell[0]
        return f"{quote}{_GUARD}".encode() + cell[1] + f"{_GUARD}{quote}".encode()

    return re.sub(quoted_cell.encode(), guarded, text)


def without_guards(cells: pa.Array) -> pa.Array:
    """The cells of a block that `with_guarded_spaces` has changed."""
    return pc.replace_substring(cells, _GUARD, "")
