"""The schema's `csv` section."""

import codecs
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from graphetl.schema.base import Mistake, Name, Names, Section
from graphetl.schema.ranges import ColumnNames, check_ranges

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


def _standard_encoding(encoding: str) -> str:
    """Python's own name for an encoding. An unknown one stays as written, for `Csv.check` to report."""
    try:
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        return encoding


class Csv(Section):
    """How a table's CSV files are written."""

    separator: Annotated[Name, BeforeValidator(lambda text: _SEPARATORS.get(str(text), text))] | None = None
    """One character or several, such as "::". Default: found from the columns' names."""
    header: bool | None = None
    """Default: true, unless `names` is given."""
    names: ColumnNames | None = None
    """The columns' names, in place of a header's. It takes ranges such as f0..f99."""
    comment: Name | None = None
    """Lines that start with this are skipped."""
    quote: Annotated[str | None, BeforeValidator(lambda text: text or None)] = '"'
    """null if quotes are ordinary characters."""
    escape: Name | None = None
    """A character, usually a backslash, after which a quote, the separator or itself is ordinary text."""
    null_values: Names | None = None
    """Texts that stand for an empty cell."""
    encoding: Annotated[Name, AfterValidator(_standard_encoding)] = "utf-8"
    """Any that Python knows, such as cp1252."""
    decimal_comma: bool = False
    """Read 4,5 as four and a half."""
    thousands: Literal[",", ".", " ", "'"] | None = None
    """What groups the digits of a number in threes."""
    short_rows: Literal["error", "fill"] = "error"
    """With `fill`, the cells that a row lacks at its end are empty."""

    def check(self) -> None:
        """The names, the separator, the quote and the encoding are ones that can be read."""
        if self.names:
            check_ranges(self.names, "names")
        self._check_characters()
        if self.thousands == ("," if self.decimal_comma else "."):
            raise Mistake("is the decimal mark too; `decimal_comma` says which that is", "thousands")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise Mistake("is not an encoding that Python knows", "encoding") from None

    def _check_characters(self) -> None:
        separator = self.separator or ""
        if any(character in separator for character in "\r\n\0"):
            raise Mistake("cannot hold a line break or a NUL", "separator")
        for key, text in (("quote", self.quote), ("escape", self.escape)):
            if text and (len(text.encode()) != 1 or text in "\r\n\0"):
                raise Mistake("must be one ASCII character", key)
            if text and text in separator:
                raise Mistake(f"must differ from the {key}", "separator")
        if self.escape and self.escape == self.quote:
            raise Mistake("must differ from the quote; a doubled quote is always read as one", "escape")

    @property
    def has_header(self) -> bool:
        """Whether a file's first row names its columns."""
        return self.names is None if self.header is None else self.header
