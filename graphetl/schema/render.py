"""Write a schema as short YAML, with comments.

A value is written on one line, as in `{path: a.csv, id: id}`, unless it reads better as an indented block.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from graphetl.text import printable

_WIDTH = 100
_MOST_LINES = 50  # a longer list stays on one line, where it is out of the way
_INDENT = "  "
_NEEDS_NO_QUOTES = re.compile(
    r"""
    (?!(true|false|null|yes|no|on|off)$)   # not a word that YAML gives a meaning
    (\.{0,2}/|[^\W\d])                     # it starts like a path or a name
    [\w./*-]*
    """,
    re.IGNORECASE | re.VERBOSE,
)
_KEYED_BY_NAME = ("nodes", "edges", "features", "columns")


class Noted(NamedTuple):
    """A value with a comment beside it. With the value None, there is only the comment."""

    value: Any
    note: str


def render(schema: dict[str, Any], *heading: str) -> str:
    """The YAML text of a schema, below a comment for each line of `heading`. Keys whose value is None are left out."""
    lines = [_comment(line) for line in heading]
    lines += _block(schema, depth=0, parent="")
    return "\n".join(lines) + "\n"


def plain(value: Any) -> Any:
    """What reading the rendered value would give: it has no comments, and no keys whose value is None."""
    if isinstance(value, Noted):
        return plain(value.value)
    if isinstance(value, dict):
        return {key: bare for key, item in value.items() if (bare := plain(item)) is not None}
    return list(map(plain, value)) if isinstance(value, list) else value


def _comment(text: str) -> str:
    return f"# {printable(text)}"


def _block(mapping: dict[str, Any], depth: int, parent: str) -> Iterator[str]:
    """The lines of the mapping that stands under the key `parent`."""
    indent = _INDENT * depth
    for key, item in mapping.items():
        value = item.value if isinstance(item, Noted) else item
        comment = _comment(item.note) if isinstance(item, Noted) else ""
        if value is None:
            if comment:
                yield indent + comment
            continue
        if key == "features" and value and not plain(value):  # it has only comments
            yield from _block(value, depth, parent=key)
            continue
        head = f"{indent}{_inline(key)}:"
        is_outline = isinstance(value, dict) and _is_outline(key, depth, parent)
        if not _needs_block(value, head, is_outline):
            yield f"{head} {_inline(value)}  {comment}".rstrip()
            continue
        yield f"{head}  {comment}".rstrip()
        if isinstance(value, dict):
            yield from _block(value, depth + 1, parent=key)
        else:
            yield from _entries(value, indent + _INDENT)


def _entries(entries: list[Any], indent: str) -> Iterator[str]:
    for entry in entries:
        notes = "; ".join(_notes_in(entry))
        yield f"{indent}- {_inline(entry)}  {_comment(notes) if notes else ''}".rstrip()


def _is_outline(key: str, depth: int, parent: str) -> bool:
    """Whether a mapping is a block however short it is: a top-level section, one keyed by name, or a table."""
    is_table = depth == 1 and parent in _KEYED_BY_NAME
    return depth == 0 or key in _KEYED_BY_NAME or is_table


def _needs_block(value: object, head: str, is_outline: bool) -> bool:
    if not isinstance(value, dict | list):
        return False
    inline = _inline(value)
    if inline in ("{}", "[]"):
        return False
    is_long_list = isinstance(value, list) and len(value) > _MOST_LINES
    return is_outline or _has_notes(value) or (len(head + inline) > _WIDTH and not is_long_list)


def _has_notes(value: object) -> bool:
    return any(_notes_in(value))


def _notes_in(value: object) -> Iterator[str]:
    if isinstance(value, Noted):
        yield value.note
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _notes_in(item)


def _inline(value: object) -> str:
    """A value on one line, without its comments."""
    if isinstance(value, Noted):
        return _inline(value.value)
    if isinstance(value, dict):
        pairs = [f"{_inline(key)}: {_inline(item)}" for key, item in value.items() if item is not None]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    if isinstance(value, str) and _NEEDS_NO_QUOTES.fullmatch(value) and value.isprintable():
        return value
    return printable(json.dumps(value, ensure_ascii=False))  # JSON's scalars are YAML too
