"""A bounded local cache of files that cannot be read in place. All processes of a machine share it."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from graphetl.errors import GraphETLError
from graphetl.storage.locations import Location
from graphetl.storage.locks import file_lock
from graphetl.storage.mapping import Buffer, map_file

_DEFAULT_GB = 20
_ABANDONED_SECONDS = 86400


@dataclass(frozen=True)
class CachedCopy:
    """A mapped file of the cache. Its bytes stay readable, and keep their disk space, after it is evicted."""

    file: Location
    content: Buffer


def cache_folder() -> Location:
    """Where the copies are."""
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Location.of(os.environ.get("GRAPHETL_CACHE") or f"{home}/graphetl")


def cache_limit() -> int:
    """The most bytes that the copies take."""
    try:
        return int(float(os.environ.get("GRAPHETL_CACHE_GB") or _DEFAULT_GB) * 1e9)
    except (ValueError, OverflowError):
        raise GraphETLError("GRAPHETL_CACHE_GB must be a number of gigabytes") from None


def cached_copy(identity: str, size: int, make: Callable[[Location], None]) -> CachedCopy:
    """The copy that `identity` stands for, of about `size` bytes. One process calls `make` for all."""
    folder = cache_folder()
    file = folder / f"{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:32]}.graphetl"
    try:
        os.makedirs(folder.path, mode=0o700, exist_ok=True)
        with file_lock(f"{file.path}-lock", wait=True):
            with suppress(FileNotFoundError):
                os.utime(file.path)
                return CachedCopy(file, map_file(file.path))
            return _add(file, size, make)
    except OSError as error:
        fix = "set GRAPHETL_CACHE to a folder with room that can be written"
        raise GraphETLError(f"cannot use the cache in {folder}: {error}; {fix}") from None


def _add(file: Location, size: int, make: Callable[[Location], None]) -> CachedCopy:
    _evict(file.parent, cache_limit() - size)
    draft = Location.of(f"{file.path}-draft")
    try:
        make(draft)
        content = map_file(draft.path)  # once it has its name, another process may evict it
        _evict(file.parent, cache_limit() - content.size)
        draft.move(file)
    finally:
        draft.remove()
    return CachedCopy(file, content)


def _evict(folder: Location, room: int) -> None:
    """Remove the least recently used copies, until the rest take no more than `room`."""
    copies = []
    for item in os.scandir(folder.path):
        with suppress(FileNotFoundError):  # another process may be evicting too
            if item.name.endswith(".graphetl"):
                copies.append((item.stat().st_mtime_ns, item.stat().st_size, item.name))
            elif item.name.endswith(".graphetl-draft") and item.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                os.remove(item.path)
    for _, size, name in sorted(copies, reverse=True):
        room -= size
        if room < 0:
            (folder / name).remove()
