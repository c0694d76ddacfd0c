"""AGL's `sample_condition` and `filter_condition`, as the keys of a hop."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from graphetl.agl.spec import TRUTH, Spec, Untranslatable, look_up
from graphetl.text import listed, quoted

HopKeys = dict[str, int | str | bool]  # one entry of a schema's `sampling.hops`

_METHODS = {
    "random_sampler": "uniform",
    "random_sample": "uniform",
    "weighted_sampler": "weighted",
    "weighted_sample": "weighted",
    "topk": "topk",
}
_ARGUMENTS = {
    "uniform": ("limit", "replacement", "seed"),
    "weighted": ("by", "limit", "replacement", "seed"),
    "topk": ("by", "limit", "reverse"),
}
_KEYWORDS = ("AND", "OR", "NOT", "IN", "BETWEEN", "LIKE", "IS", "NULL", "TRUE", "FALSE")
_SQL_SIGNS = {"==": "=", "&&": "AND", "||": "OR"}

_QUOTED = r"""(?:'[^']*'|"[^"]*")"""
_HOP_ENTRY = re.compile(rf"((?:{_QUOTED}|[^;])*)(?:;|$)")
_LIST_ITEM = re.compile(rf"\s*({_QUOTED}|[^,]+)")
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<column>[A-Za-z_]\w*\.\w+)  # scope.name, which may be followed by [NOT] IN (...)
            (?P<list>\s+(?P<negated>not\s+)?in\s*\((?P<items>(?:{_QUOTED}|[^)])*)\))?
        | (?P<text>{_QUOTED})
        | (?P<number>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?\b)
        | (?P<word>\w+)
        | (?P<sign><=|>=|<>|!=|==|&&|\|\||[-+*/%<>=()])
    )""",
    re.IGNORECASE | re.VERBOSE,
)


class SampleCondition(NamedTuple):
    """How one hop draws its edges. AGL gives each hop its own random seed, if any."""

    keys: HopKeys
    random_seed: int | None


class _Column(NamedTuple):
    """An attribute that a filter reads."""

    sql: str
    is_text: bool


def per_hop(text: str, hop_count: int, stand_in: int) -> list[str]:
    """One entry for each hop, from entries that `;` separates. The entry at index `stand_in` fills in for the rest."""
    entries = [entry.strip() for entry in _HOP_ENTRY.findall(text.strip())]
    while len(entries) > 1 and not entries[-1]:
        entries.pop()
    padded = entries + [entries[stand_in]] * hop_count
    return padded[:hop_count]


def sample_condition(text: str) -> SampleCondition:
    """The meaning of a condition such as `topk(by=time, limit=5)`. An empty one takes every edge."""
    if not text:
        return SampleCondition({"fanout": "all"}, None)
    call = re.fullmatch(r"(?P<name>\w+)\s*\((?P<arguments>.*)\)", text, re.DOTALL)
    if not call:
        raise Untranslatable(f"cannot translate the sample condition {quoted(text)}: it is not of the form name(...)")
    method = look_up(call["name"], _METHODS, "sample condition")
    arguments = _arguments(call["arguments"])
    for name in arguments:  # raises for one that the method does not take
        look_up(name, dict.fromkeys(_ARGUMENTS[method]), f"{call['name']} argument")

    def whole_number(name: str) -> int:
        if not re.fullmatch(r"-?\d{1,19}", arguments.get(name, "")):
            raise Untranslatable(f"cannot translate {quoted(text)}: it needs a whole number for {name}")
        return int(arguments[name])

    keys: HopKeys = {"fanout": whole_number("limit")}
    random_seed = whole_number("seed") if "seed" in arguments else None
    if method != "uniform":
        keys["method"] = method
    if attribute := arguments.get("by", "").rpartition(".")[2]:  # without its scope, as in `index.time`
        keys["by"] = attribute
    if look_up(arguments.get("reverse", "false"), TRUTH, "value of reverse"):
        keys["descending"] = True
    if look_up(arguments.get("replacement", "false"), TRUTH, "value of replacement"):
        keys["replace"] = True
    return SampleCondition(keys, random_seed)


def _arguments(text: str) -> dict[str, str]:
    """The values of `name=value, ...` by name, without their quotes."""
    arguments = {}
    for argument in text.split(","):
        if argument.strip():
            name, _, value = argument.partition("=")
            arguments[name.strip().lower()] = value.strip(" '\"")
    return arguments


def filter_condition(text: str, hop: int, spec: Spec) -> str:
    """AGL's filter as the SQL `where` of hop number `hop`, counted from 1.

    `index.type in (a, b)` becomes `edge.type IN ('a', 'b')`. AGL needs no quotes around text, so a bare word or number
    is quoted where it follows a text attribute.
    """
    words = []
    follows_text_column = False
    for token in _tokens(text):
        written = token[0].strip()
        if token["column"]:
            column = _column(token["column"], hop, spec)
            follows_text_column = column.is_text
            words.append(column.sql)
            if token["list"]:
                operator = "NOT IN" if token["negated"] else "IN"
                words.append(f"{operator} ({_sql_list(token['items'], column.is_text)})")
        elif token["sign"]:
            words.append(_SQL_SIGNS.get(written, written))
        elif written.upper() in _KEYWORDS:
            words.append(written.upper())
            if written.upper() in ("AND", "OR"):
                follows_text_column = False
        elif token["text"] or follows_text_column:
            words.append(sql_text(_unquoted(written)))
        elif token["number"]:
            words.append(written)
        else:
            raise Untranslatable(f"cannot translate {quoted(written)} in the filter {quoted(text)}")
    return _spaced(words)


def sql_text(text: str) -> str:
    """The SQL literal for this text."""
    return "'" + text.replace("'", "''") + "'"


def _tokens(text: str) -> Iterator[re.Match[str]]:
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if not token:
            rest = text[position:].strip()
            raise Untranslatable(f"cannot translate the filter {quoted(text)} from {quoted(rest)} on")
        yield token
        position = token.end()


def _unquoted(word: str) -> str:
    is_quoted = word[0] == word[-1] and word[0] in "'\""
    return word[1:-1] if is_quoted else word


def _sql_list(text: str, is_text: bool) -> str:
    """The inside of `IN (...)`. The items have quotes just if they are compared with text."""
    items = [item.strip() for item in _LIST_ITEM.findall(text) if item.strip()]
    if is_text:
        return ", ".join(sql_text(_unquoted(item)) for item in items)
    return ", ".join(item.strip("'\"") for item in items)


def _spaced(words: list[str]) -> str:
    """The words with spaces between them, except on the inner side of a parenthesis."""
    pieces = words[:1]
    for previous, word in pairwise(words):
        pieces.append(word if previous == "(" or word == ")" else f" {word}")
    return "".join(pieces)


def _column(written: str, hop: int, spec: Spec) -> _Column:
    agl_scope, name = written.split(".")
    scopes = {"neighbor": "edge", "index": "edge", f"neighbor_{hop}": "edge", "seed": "sample", "label": "sample"}
    if hop > 1:
        scopes[f"neighbor_{hop - 1}"] = "previous"
    scope = scopes.get(agl_scope.lower())
    if scope is None:
        raise Untranslatable(f"cannot translate {written} at hop {hop}: a filter can read {listed(scopes)}")
    dtypes = spec.seed_attributes if scope == "sample" else spec.edge_attributes
    if name not in dtypes:
        section = "seed.attr" if scope == "sample" else "edge_attr"
        raise Untranslatable(f"cannot translate {written}: the spec's {section} lacks it")
    return _Column(f"{scope}.{name}", is_text=dtypes[name] == "string")
