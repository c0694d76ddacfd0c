"""Users' text and numbers, made fit to show."""

import difflib
from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that no cell can steer a terminal."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def shortened(text: str, width: int = 60) -> str:
    """The text in at most `width` characters. It ends in `...` if it was cut."""
    return text if len(text) <= width else text[: width - 3] + "..."


def quoted(text: str) -> str:
    """A user's text as a message shows it: short, printable and in double quotes."""
    return f'"{printable(shortened(text))}"'


def listed(names: Iterable[object], most: int = 12, width: int = 60) -> str:
    """The first `most` names, short and printable, with commas between them: `a, b, ... (40 in all)`."""
    items = [printable(shortened(str(name), width)) for name in names]
    shown = ", ".join(items[:most])
    return shown if len(items) <= most else f"{shown}, ... ({len(items):,} in all)"


def nearest(word: str, known: Iterable[str]) -> str:
    """A hint to follow the complaint about an unknown name: the closest known one, or else a list of them."""
    names = list(known)
    if close := difflib.get_close_matches(word, names, n=1):
        return f"did you mean {quoted(close[0])}?"
    return f"choose from: {listed(names) or '(there are none)'}"


def byte_size(size: float) -> str:
    """A number of bytes in decimal units: `512 B`, `1.5 MB`."""
    if size < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB", "GB"):
        size /= 1000
        if size < 1000:
            return f"{size:.1f} {unit}"
    return f"{size / 1000:.1f} TB"


def counted(count: int, noun: str) -> str:
    """A count with its noun, whose plural must end in a plain `s`: `1 row`, `1,200 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def share(part: int, whole: int) -> str:
    """A percentage, which is 0% or 100% only where that is exact."""
    if part == 0:
        return "0%"
    if part == whole:
        return "100%"
    fraction = min(max(part / whole, 0.001), 0.999)
    return f"{fraction:.1%}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of an indented table: the first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for label, *values in rows:
        cells = [label.ljust(widths[0])]
        cells += [value.rjust(width) for value, width in zip(values, widths[1:], strict=True)]
        lines.append("  " + "  ".join(cells).rstrip())
    return lines
