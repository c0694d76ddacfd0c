"""Glob patterns and folders of parts, with one meaning on the local disk and in a store."""

import glob
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from urllib.parse import unquote

from graphetl.errors import bad_file
from graphetl.storage.locations import Location
from graphetl.storage.urls import is_url

WORKING_FOLDER = Location.of(".")

_PARTITION = re.compile(r"(?P<key>[^=]+)=(?P<value>.*)", re.DOTALL)
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}  # such a folder also keeps the parts that were replaced


def matching_files(pattern: str, folder: Location = WORKING_FOLDER) -> list[Location]:
    """The files that a name, a folder or a glob stands for, by name. A glob that matches only folders stands for those.

    Below a folder, and for a wildcard, names that start with `_` or `.` do not count.
    """
    whole = folder / pattern
    if whole.is_file():
        return [whole]
    if whole.is_folder():
        return _parts_in(whole)
    if not glob.has_magic(whole.path if is_url(pattern) else pattern):
        return []
    if whole.is_local:
        matches = _local_matches(whole.path if is_url(pattern) else os.path.expanduser(pattern), folder)
        files = [match for match in matches if match.is_file()]
        return files or list(dict.fromkeys(file for match in matches for file in _parts_in(match)))
    fixed_part = Location(whole.store, re.split(r"/[^/]*[*?\[]", whole.path)[0])
    candidates = fixed_part.files()
    patterns = whole.path.split("/")
    files = [file for file in candidates if _fits(file.path.split("/"), patterns)]
    return files or [file for file in candidates if _fits(file.path.split("/"), [*patterns, "**"])]


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a writer's own, as `_SUCCESS` is. A partition such as `_day=1` is not."""
    return name.startswith(".") or (name.startswith("_") and not is_partition(name))


def is_partition(name: str) -> bool:
    """Whether a folder's name has the form key=value."""
    return _PARTITION.fullmatch(name) is not None


def names_below(file: Location, folder: Location) -> list[str]:
    """The names of the folders on the way from `folder` to a file, and then its own. Elsewhere, its whole path's."""
    start = folder.path.rstrip("/") + "/" if file.store == folder.store else ""
    return file.path.removeprefix(start).split("/")


def partition_values(file: Location, folder: Location) -> dict[str, str]:
    """What the key=value folders between `folder` and a file say of all its rows."""
    matches = filter(None, map(_PARTITION.fullmatch, names_below(file, folder)[:-1]))
    return {unquote(match["key"]): "" if match["value"] == _NO_VALUE else unquote(match["value"]) for match in matches}


def _parts_in(folder: Location) -> list[Location]:
    parts = []
    for file in folder.files():
        names = names_below(file, folder)
        if log := next((name for name in names if name in _TABLE_LOGS), None):
            message = f"holds a {_TABLE_LOGS[log]} table, whose folder also keeps rows that were deleted or replaced"
            raise bad_file("table format", str(folder), None, message, "export the table as plain Parquet")
        if not any(map(is_hidden, names)):
            parts.append(file)
    return parts


def _local_matches(pattern: str, folder: Location) -> list[Location]:
    """Files and folders. `glob` spares a walk through everything, but does not know which names are hidden."""
    names = glob.glob(pattern, root_dir=folder.path if folder.is_local else None, recursive=True)
    patterns = [piece for piece in pattern.split("/") if piece]
    return [folder / name for name in sorted(names) if _fits([piece for piece in name.split("/") if piece], patterns)]


def _fits(names: Sequence[str], patterns: Sequence[str]) -> bool:
    if not (names and patterns):
        return not (names or patterns)
    is_visible = not is_hidden(names[0]) or patterns[0].startswith(names[0][0])
    if patterns[0] == "**" and len(patterns) > 1 and _fits(names, patterns[1:]):
        return True
    if patterns[0] == "**":
        return is_visible and (len(names) == len(patterns) == 1 or _fits(names[1:], patterns))
    return is_visible and fnmatchcase(names[0], patterns[0]) and _fits(names[1:], patterns[1:])
