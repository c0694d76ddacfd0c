"""HTML in which text is always escaped."""

import html

from graphetl.text import printable


class Markup(str):
    """Finished HTML, which `tag` takes as it is. Never wrap users' text in it."""


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An HTML or SVG element. A child may be a list of children; all but `Markup` is escaped, and so are attributes.

    `class_` is written as `class`, `stroke_width` as `stroke-width`, and an attribute's float with one decimal.
    """
    written_attributes = "".join(_attribute(key, value) for key, value in attributes.items())
    content = "".join(map(_content, children))
    return Markup(f"<{name}{written_attributes}>{content}</{name}>")


def _attribute(key: str, value: object) -> str:
    name = key.rstrip("_").replace("_", "-")
    text = f"{value:.1f}" if isinstance(value, float) else str(value)
    return f' {name}="{_escaped(text)}"'


def _content(child: object) -> str:
    if isinstance(child, Markup):
        return child
    if isinstance(child, list):
        return "".join(map(_content, child))
    return _escaped(str(child))


def _escaped(text: str) -> str:
    """The text with HTML's signs escaped and its control characters, other than line breaks, spelled out."""
    lines = map(printable, text.split("\n"))
    return html.escape("\n".join(lines))
