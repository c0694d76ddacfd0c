"""Requests to a store across a network. One that fails is tried again, and then reported as the store's failure."""

import io
import os
import re
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.fs as pafs

from graphetl.errors import StoreError
from graphetl.storage.urls import StoreUrl

Result = TypeVar("Result")

_WAITS = (0.2, 0.5, 2, 5)  # seconds before each further try
# pyarrow raises a plain OSError for all of these, so only the text tells them apart.
_MISSING = re.compile(r"NO_SUCH_KEY|RESOURCE_NOT_FOUND|BlobNotFound")
_LASTING = re.compile(
    r"ACCESS_DENIED|ACCESS_KEY|SIGNATURE|NO_SUCH_BUCKET|ExpiredToken|InvalidRange|Authorization|Authentication"
    r"|ContainerNotFound|PERMISSION_DENIED|HTTP status 4(?!08|29)"
)


def connect(store: StoreUrl) -> tuple[Any, str]:
    """pyarrow's file system for a store, and what it wants before each path, such as the bucket."""
    return _connect(store, os.getpid())


@cache
def _connect(store: StoreUrl, process: int) -> tuple[Any, str]:
    """There is one client per process: a forked child must not share its parent's connections."""
    filesystem, root = request(store, f"reach {store}", lambda: pafs.FileSystem.from_uri(store.with_secrets()))
    return filesystem, root.rstrip("/")


def request(store: StoreUrl, action: str, send: Callable[[], Result]) -> Result:
    """The result of `send`, which must be safe to repeat. `action` follows "cannot" in the error."""
    waits = list(_WAITS)
    while True:
        try:
            return send()
        except (OSError, pa.ArrowException, ImportError, ValueError) as error:
            reason = " ".join(store.censored(str(error)).split())
            is_missing = isinstance(error, FileNotFoundError) or _MISSING.search(reason)
            is_lasting = not isinstance(error, OSError) or _LASTING.search(reason)
        # Out here, the library's error with its uncensored text is no longer chained to ours.
        if is_missing:
            raise FileNotFoundError(f"cannot {action}: there is no such file")
        if is_lasting:
            raise StoreError(f"cannot {action}: {reason}")
        if not waits:
            tries = len(_WAITS) + 1
            raise StoreError(f"cannot {action}: the network or the store failed {tries} times, so try later: {reason}")
        time.sleep(waits.pop(0))


class RemoteFile(io.RawIOBase):
    """A file whose every read is a request of its own, so that a failure costs only that read."""

    def __init__(self, store: StoreUrl, name: str, open_file: Callable[[], Any]) -> None:
        self._store = store
        self._action = f"read {name}"
        self._open_file = open_file
        self._file = request(store, self._action, open_file)
        self._position = 0

    def readable(self) -> bool:
        """Always true."""
        return True

    def seekable(self) -> bool:
        """Always true, as each request names its own range."""
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Choose where the next read starts."""
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._file.size()}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        """Fill the buffer with one request. Returns the bytes read, which are fewer only at the end."""
        count = min(len(buffer), self._file.size() - self._position)
        if count <= 0:
            return 0
        content = request(self._store, self._action, lambda: self._fetch(count))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    def _fetch(self, count: int) -> bytes:
        try:
            return self._file.read_at(count, self._position)
        except OSError:
            # S3's client puts a refusal into the room made for the bytes. If that is too small, it reports a failure
            # of its own instead. Opening the file again raises the true cause, such as that it has gone.
            self._open_file()
            raise
