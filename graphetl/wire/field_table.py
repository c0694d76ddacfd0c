"""The fields that a dataset's messages may have, as the flat table that `read_kernels.locate` walks."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from google.protobuf.descriptor import Descriptor

from graphetl.wire.proto import ROOT, tag_of

# A field, by the names from the outermost message down. A map's name is followed by a key: ("nodes", "user", "nids").
Path = tuple[str, ...]
_Tree = dict[str, "_Tree"]


class _Field(NamedTuple):
    path: Path
    tag: int
    key: bytes | None  # if it is an entry of a map
    message_type: Descriptor | None  # None for a number, a string or a packed list
    below: _Tree


class FieldTable:
    """The fields at some paths, and all those above them. Row 0 is the message itself.

    `rows` gives each path's row. `table` is [fields * COLUMNS], with the columns that `read_kernels` names, and `keys`
    holds the bytes of the maps' keys.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        fields = [_Field((), 0, None, ROOT, _tree_of(paths))]
        table: list[int] = []
        keys = bytearray()
        for field in fields:  # it grows breadth first, so a field's children get consecutive rows
            key_length = -1 if field.key is None else len(field.key)
            first_child = len(fields) if _has_children(field) else -1
            fields.extend(_children(field))
            table += [field.tag, len(keys), key_length, first_child, len(fields)]
            keys += field.key or b""
        self.rows = {field.path: row for row, field in enumerate(fields)}
        self.table = np.array(table)
        self.keys = np.frombuffer(keys, np.uint8)


def _tree_of(paths: Iterable[Path]) -> _Tree:
    tree: _Tree = {}
    for path in paths:
        branch = tree
        for name in path:
            branch = branch.setdefault(name, {})
    return tree


def _has_children(field: _Field) -> bool:
    """Whether `locate` looks inside a field. A list of strings repeats its one field, so it is read as a whole."""
    return field.message_type is not None and field.message_type.name != "BytesList"


def _children(parent: _Field) -> Iterator[_Field]:
    """The fields directly below one. Each entry of a map counts as a field."""
    if parent.message_type is None:
        return
    for name, below in parent.below.items():
        declared = parent.message_type.fields_by_name[name]
        message_type = declared.message_type
        if message_type is not None and message_type.GetOptions().map_entry:
            value_type = message_type.fields_by_name["value"].message_type
            for key, below_key in below.items():
                yield _Field((*parent.path, name, key), tag_of(declared), key.encode(), value_type, below_key)
        else:
            yield _Field((*parent.path, name), tag_of(declared), None, message_type, below)
