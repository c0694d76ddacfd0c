"""Files and folders, on the local disk or in any store that pyarrow reaches."""

import errno
import io
import os
import posixpath
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Union
from urllib.parse import quote

import pyarrow as pa
import pyarrow.fs as pafs

from graphetl.errors import GraphETLError
from graphetl.storage.remote import RemoteFile, Result, connect, request
from graphetl.storage.urls import StoreUrl, is_url, split_url
from graphetl.text import quoted

PathLike = Union[str, os.PathLike[str], "Location"]

_LOCAL_DISK = pafs.LocalFileSystem()
_OBJECT_STORES = ("s3", "gcs", "abfs")  # they have neither folders nor renaming
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_LARGEST_SERVER_COPY = 4 << 30
_COPY_BYTES = 8 << 20
_STREAM_BYTES = 1 << 20


@dataclass(frozen=True)
class Location:
    """A file or a folder. No way of printing one shows a credential."""

    store: StoreUrl | None  # None for the local disk
    path: str

    @staticmethod
    def of(where: PathLike) -> "Location":
        """From a path or a URL."""
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        store, path = split_url(text) if is_url(text) else (None, os.path.expanduser(text))
        if store is None or store.is_local:
            return Location(None, os.path.normpath(path))
        return Location(store, path.rstrip("/"))

    def __post_init__(self) -> None:
        if "\0" in self.path:
            raise GraphETLError(f"{quoted(self.path)} is no path: it has a NUL character")

    def __str__(self) -> str:
        return f"{self.store or ''}{self.path}"

    def __truediv__(self, child: str) -> "Location":
        if is_url(child) or child.startswith(("/", "~/")):
            return Location.of(child)
        return Location(self.store, posixpath.normpath(posixpath.join(self.path or "/", child)))

    @property
    def spelling(self) -> str:
        """What a schema writes to find it again: the path, or the URL with all options that are no secret."""
        if self.store is None:
            return self.path
        return f"{self.store}{quote(self.path, safe='/*?[]=@+')}{self.store.public_options}"

    @property
    def is_local(self) -> bool:
        """Whether `path` can be given to the operating system."""
        return self.store is None

    @property
    def is_link(self) -> bool:
        """Whether it is a symbolic link."""
        return self.is_local and os.path.islink(self.path)

    @property
    def name(self) -> str:
        """The last part of the path."""
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "Location":
        """The folder that holds it."""
        return self / ".."

    def absolute(self) -> "Location":
        """The same place, whatever the working folder."""
        return Location(None, os.path.abspath(self.path)) if self.is_local else self

    @property
    def _filesystem(self) -> Any:
        return _LOCAL_DISK if self.store is None else connect(self.store)[0]

    @property
    def _key(self) -> str:
        """What its file system calls it."""
        return os.path.abspath(self.path) if self.store is None else (connect(self.store)[1] + self.path).lstrip("/")

    @property
    def _is_object(self) -> bool:
        return self._filesystem.type_name in _OBJECT_STORES

    def _ask(self, verb: str, send: Callable[[Any], Result]) -> Result:
        """Call `send` with the file system."""
        filesystem = self._filesystem
        if self.store is None:
            return send(filesystem)
        return request(self.store, f"{verb} {self}", lambda: send(filesystem))

    def info(self) -> Any:
        """pyarrow's `FileInfo`, whose `size` is None unless this is a file."""
        return self._ask("look up", lambda filesystem: filesystem.get_file_info(self._key))

    def is_file(self) -> bool:
        """Whether a regular file is here."""
        return self.info().type == pafs.FileType.File

    def is_folder(self) -> bool:
        """Whether a folder is here."""
        return self.info().type == pafs.FileType.Directory

    def listing(self, recursive: bool = False) -> dict["Location", Any]:
        """What this folder holds, by name, each with its `FileInfo`."""
        selector = pafs.FileSelector(self._key, allow_not_found=True, recursive=recursive)
        found = self._ask("list", lambda filesystem: filesystem.get_file_info(selector))
        by_name = {item.path[len(self._key) :].lstrip("/"): item for item in found}
        return {self / f"./{name}": by_name[name] for name in sorted(by_name)}

    def files(self) -> list["Location"]:
        """Every file below this folder, by name."""
        return [location for location, info in self.listing(recursive=True).items() if info.is_file]

    def _remote_file(self) -> RemoteFile:
        assert self.store
        filesystem = self._filesystem
        return RemoteFile(self.store, str(self), lambda: filesystem.open_input_file(self._key))

    def open(self) -> Any:
        """An Arrow file, for reading at any place."""
        return _LOCAL_DISK.open_input_file(self._key) if self.is_local else pa.PythonFile(self._remote_file(), "r")

    def stream(self, decompress: bool = False) -> Any:
        """An Arrow stream, for reading in order. `decompress` goes by the name's suffix."""
        compression = _COMPRESSIONS.get(posixpath.splitext(self.name)[1].lower()) if decompress else None
        source = self.open() if self.is_local else io.BufferedReader(self._remote_file(), _STREAM_BYTES)
        return pa.input_stream(source, compression)

    def read(self) -> bytes:
        """The whole file."""
        with self.open() as file:
            return file.read(file.size())

    def write(self, content: bytes) -> None:
        """Replace the file in one step."""
        with self._replacement() as draft:
            draft._fill(lambda out: out.write(content))

    def write_through(self, content: bytes) -> None:
        """As `write`, but a link, a pipe or a device stays what it is, and gets the bytes."""
        if self.is_link or (self.is_local and os.path.exists(self.path) and not os.path.isfile(self.path)):
            with open(self.path, "wb") as file:
                file.write(content)
        else:
            self.write(content)

    def touch(self) -> None:
        """Write an empty file."""
        self._fill(lambda out: None)

    def write_new(self, content: bytes) -> None:
        """As `write`, but raises `FileExistsError` for a file that is there. Only a local disk rules out a race."""
        if self.is_file():
            raise FileExistsError(str(self))
        if not self.is_local:
            return self.write(content)
        draft = self._draft()
        try:
            draft.write(content)
            os.link(draft.path, self.path)
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):  # some disks have no hard links
                raise
            draft.move(self)
        finally:
            draft.remove()

    def _draft(self) -> "Location":
        return self.parent / f".graphetl-{uuid.uuid4().hex}.tmp"

    @contextmanager
    def _replacement(self) -> Iterator["Location"]:
        """A file beside this one, which takes its name once it is whole."""
        draft = self._draft()
        try:
            yield draft
            draft.move(self)
        except BaseException:
            with suppress(OSError, GraphETLError):
                draft.remove()
                if not self.is_local:  # deleting from a store leaves a marker for the folder
                    self.parent.remove_if_empty()
            raise

    def _make_parent(self) -> None:
        if not self._is_object:
            self._ask("write", lambda filesystem: filesystem.create_dir(self.parent._key))

    def _fill(self, write: Callable[[Any], object]) -> None:
        def send(filesystem: Any) -> None:
            with filesystem.open_output_stream(self._key, compression=None) as out:
                write(out)

        self._make_parent()
        self._ask("write", send)

    def copy(self, target: "Location") -> None:
        """Copy the bytes. An interruption may leave a part of them, so `target` must be a name that nothing reads."""

        def write(out: Any) -> None:
            with self.open() as source:
                shutil.copyfileobj(source, out, _COPY_BYTES)

        target._fill(write)

    def move(self, target: "Location") -> None:
        """Give a finished file its name. No reader finds a part of it there, and its bytes are on the disk first."""
        if self.store != target.store:
            self._move_by_copying(target)
        elif self._is_object:
            self._move_object(target)
        else:
            self.sync()
            target._make_parent()
            try:
                self._rename(target)
            except OSError as error:
                if error.errno != errno.EXDEV:  # a linked folder may be on another disk
                    raise
                self._move_by_copying(target)

    def _rename(self, target: "Location") -> None:
        if self.is_local:
            os.replace(self.path, target.path)
        else:
            self._ask("rename", lambda filesystem: filesystem.move(self._key, target._key))

    def _move_by_copying(self, target: "Location") -> None:
        with target._replacement() as draft:
            self.copy(draft)
        self.remove()

    def _move_object(self, target: "Location") -> None:
        if (self.info().size or 0) < _LARGEST_SERVER_COPY:
            target._ask("write", lambda filesystem: filesystem.copy_file(self._key, target._key))
        else:
            try:
                self.copy(target)
            except BaseException:  # pyarrow cannot abort an upload: it completes what has been sent
                target.remove()
                raise
        self.remove()

    def sync(self) -> None:
        """Wait until a local file or folder is on the disk."""
        if self.is_local:
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def remove(self) -> None:
        """Delete the file, if there is one."""
        if self.is_file():
            with suppress(FileNotFoundError):
                self._ask("delete", lambda filesystem: filesystem.delete_file(self._key))

    def remove_if_empty(self) -> None:
        """Delete the folder, if it holds no file. That is only tidying, so it is tried once and may fail."""
        with suppress(OSError):
            if self.is_local:
                os.rmdir(self.path)
            elif self._filesystem.type_name == "abfs":
                return  # it would take a batch request, which not every server allows; the empty marker does no harm
            elif self.path and not self.files():
                self._filesystem.delete_dir(self._key)


def shown(text: str) -> str:
    """Any text as it is, but a URL without its credentials and options."""
    return str(Location.of(text)) if is_url(text) else text
