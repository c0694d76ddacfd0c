"""Match the schema's column names to a header as people type it."""

import fnmatch
import re
from collections.abc import Iterable, Sequence

# The type in a graph-learn, Neo4j or Neptune header: age:int, uid:ID(User), tags:String[]
TYPED = re.compile(
    r"(?P<name>.*?):(?P<type>u?int\d*|long|float\d*|double|bool(?:ean)?|byte|short|char|string|point|duration"
    r"|(?:local)?(?:date|time|datetime)|(?:start_|end_)?id|label|type|ignore)"
    r"(?:\((?P<space>[^)]*)\))?(?P<array>\[\])?(?:\{.*\})?",
    re.IGNORECASE,
)


def untyped(name: str) -> str:
    """A header's name without its type: `age` for `age:int`. One that is only a type, such as `:ID`, keeps it."""
    match = TYPED.fullmatch(name)
    if match is None:
        return name
    return match["name"] or f":{match['type']}"


def positions(wanted: Iterable[str], header: Sequence[str]) -> dict[str, list[int]]:
    """Where the header has each wanted name. Names that it lacks are left out, and several positions are ambiguous.

    The closest spelling wins: `user_id` is first looked for as it is, then as `User ID`, and then as `userId:int`.
    """
    found: dict[str, list[int]] = {}
    missing = list(wanted)
    for respell in (str, _folded, _bare):
        if not missing:
            break
        by_spelling: dict[str, list[int]] = {}
        for position, name in enumerate(header):
            by_spelling.setdefault(respell(name), []).append(position)
        found |= {name: by_spelling[respell(name)] for name in missing if respell(name) in by_spelling}
        missing = [name for name in missing if name not in found]
    return found


def matching(pattern: str, header: Iterable[str]) -> list[str]:
    """The names that fit a pattern such as word_*, in natural order: word_2 before word_10."""
    glob = _folded(pattern).replace("[", "[[]")  # a bracket stands for itself
    expression = re.compile(fnmatch.translate(glob))
    names = [name for name in map(untyped, header) if expression.match(_folded(name))]
    return sorted(names, key=_natural_order)


def _folded(name: str) -> str:
    """In lower case, with one underscore between words."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _bare(name: str) -> str:
    """In lower case, with no type and nothing between words."""
    return _folded(untyped(name)).replace("_", "")


def _natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key in which a longer run of digits comes after a shorter one."""
    pieces = re.split(r"(\d+)", _folded(name))
    return [(len(piece) if piece.isdigit() else 0, piece) for piece in pieces]
