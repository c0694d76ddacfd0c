"""Read YAML into plain values, and note the line of every key.

PyYAML only parses. The meaning of a scalar is decided here, because most are column names: keys are always text,
and `no`, `007` and dates stay as they are written.
"""

import re
from typing import Any

import yaml

from graphetl import limits
from graphetl.errors import Finding, Problem, SchemaError
from graphetl.schema.model import Key
from graphetl.schema.ranges import range_length
from graphetl.storage.locations import Location
from graphetl.text import quoted

_DEEPEST = 16
_MERGE_KEY = "<<"
_INTEGER = re.compile(r"[-+]?(0|[1-9][\d_]{0,40})")
_FLOAT = re.compile(
    r"""
    [-+]?
    (   (0|[1-9]\d*)? \.\d+      # 1.5 or .5
      | (0|[1-9]\d*) \.          # 1.
      | (0|[1-9]\d*) (?=[eE])    # the 1 of 1e3
    )
    ([eE][-+]?\d+)?
    """,
    re.VERBOSE,
)
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


def file_error(file: Location, line: int | None, message: str, fix: str = "") -> SchemaError:
    """The error for a schema file that cannot be read as far as its keys."""
    return SchemaError([Finding("schema", [Problem(str(file), line, message)], fix)])


class YamlReader:
    """The reader of one file. After `read`, `lines` holds the line of every key and list item, counted from 1.

    Aliases and ranges let a small file stand for a huge schema, so it counts what they expand to as it goes.
    """

    def __init__(self, file: Location) -> None:
        self.lines: dict[Key, int] = {}
        self._file = file
        self._values = 0
        self._range_columns = 0

    def read(self, content: bytes) -> Any:
        """The file's content as dicts, lists and scalars. An empty file gives None."""
        try:
            root = yaml.compose(content, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            raise file_error(self._file, line, f"is not valid YAML: {error.problem}") from None
        except (yaml.YAMLError, RecursionError):
            raise file_error(self._file, None, "is not valid YAML", "save it as plain UTF-8 text") from None
        return None if root is None else self._value(root, ())

    def _value(self, node: yaml.Node, key: Key) -> object:
        self._values += 1
        if self._values > limits.SCHEMA_VALUES or len(key) > _DEEPEST:
            raise self._error(node, f"expands to more than {limits.SCHEMA_VALUES:,} values or {_DEEPEST} levels")
        self.lines.setdefault(key, _line_of(node))  # a value in a mapping already has the line of its key
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*key, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key)
        assert isinstance(node, yaml.ScalarNode)
        return self._scalar(node, key)

    def _mapping(self, node: yaml.MappingNode, key: Key) -> dict[str, object]:
        inherited: dict[str, object] = {}
        own: dict[str, object] = {}
        for name_node, value_node in node.value:
            name = str(name_node.value)
            inner_key = (*key, name)
            if name in own:
                raise self._error(name_node, f"the key {quoted(name)} is already on line {self.lines[inner_key]}")
            self.lines[inner_key] = _line_of(name_node)
            value = self._value(value_node, inner_key)
            if name == _MERGE_KEY and isinstance(value, dict):
                inherited |= value
            else:
                own[name] = value
        return inherited | own

    def _scalar(self, node: yaml.ScalarNode, key: Key) -> object:
        text = node.value
        self._range_columns += range_length(text)
        if self._range_columns > limits.RANGE_COLUMNS:
            raise self._error(node, f"its ranges name more than {limits.RANGE_COLUMNS:,} columns in all")
        is_quoted = bool(node.style)
        if is_quoted or (text and _is_in_null_values(key)):
            return text
        if _INTEGER.fullmatch(text):
            return int(text.replace("_", ""))
        if _FLOAT.fullmatch(text):
            return float(text)
        return _WORDS.get(text.lower(), text)

    def _error(self, node: yaml.Node, message: str) -> SchemaError:
        return file_error(self._file, _line_of(node), message)


def _line_of(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _is_in_null_values(key: Key) -> bool:
    """Whether this is `csv.null_values` or one of its items. There, NULL and 1e3 are texts to look for in cells."""
    return "null_values" in key[-2:] and "csv" in key[-3:-1]
