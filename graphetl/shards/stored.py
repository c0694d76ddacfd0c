"""One file of an open dataset, as memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from graphetl.errors import BadFile, DatasetError, StoreError
from graphetl.shards.manifest import Entry, Manifest
from graphetl.storage.cache import CachedCopy, cached_copy
from graphetl.storage.locations import Location
from graphetl.storage.mapping import Buffer, map_file

WRONG_CHECKSUM = "is damaged, or belongs to another build: its checksum is wrong"


@contextmanager
def parsing(file: Location) -> Iterator[None]:
    """Report what Arrow and NumPy raise for bytes that they cannot parse as damage to this file."""
    try:
        yield
    except (pa.ArrowException, OSError, KeyError, ValueError, TypeError, AttributeError, IndexError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):  # the machine failed, not the bytes
            raise
        raise BadFile(file, f"is truncated or damaged: {str(error).strip()}") from None


class StoredFile:
    """A local file is mapped at once, so it survives being replaced. A remote one is fetched when it is first needed.

    `places` are where it may be, its final place last. `manifest` is None for a shard that stands alone.
    """

    def __init__(self, places: Sequence[Location], entry: Entry, manifest: Manifest | None) -> None:
        self.location = places[-1]
        self.entry = entry
        self._places = places
        self._manifest = manifest
        self._mapped: Buffer | None = None
        self._info = self._in_any_place(self._find)

    @staticmethod
    def of(manifest: Manifest, entry: Entry) -> "StoredFile":
        """A file that a manifest lists."""
        return StoredFile(manifest.places(entry), entry, manifest)

    def _in_any_place(self, use: Callable[[Location], Any]) -> Any:
        for place in self._places:
            with suppress(FileNotFoundError):
                return use(place)
        raise BadFile(self.location, "is missing")

    def _find(self, place: Location) -> Any:
        info = place.info()
        if not info.is_file:
            raise FileNotFoundError
        if place.is_local:
            self._mapped = map_file(place.path)
        return info

    @property
    def size(self) -> int:
        """Its bytes when the dataset was opened."""
        return self._info.size if self._mapped is None else self._mapped.size

    @property
    def is_listed(self) -> bool:
        """Whether a manifest says what it must hold."""
        return self._manifest is not None

    @property
    def identity(self) -> str:
        """What sets this version of the file apart in the cache."""
        return f"{self.location.absolute().spelling} {self.size} {self._info.mtime_ns} {self.entry.checksum}"

    def open(self) -> Any:
        """An Arrow file, for reading a part of it with no checks."""
        return self._in_any_place(Location.open) if self._mapped is None else pa.BufferReader(self._mapped)

    def read(self) -> Buffer:
        """The bytes that are in the store now, past the cache."""
        return pa.py_buffer(self._in_any_place(Location.read)) if self._mapped is None else self._mapped

    def content(self, check_download: Callable[[Buffer], None]) -> tuple[Buffer, CachedCopy | None]:
        """The bytes, and the cache's copy if they are in one. Only a download that passes the check is kept."""
        if self._mapped is not None:
            return self._mapped, None

        def download(draft: Location) -> None:
            try:
                self._in_any_place(lambda place: place.copy(draft))
                check_download(map_file(draft.path))
            except (BadFile, StoreError):
                self._refuse_rebuilt()
                raise
            if self.size != self.entry.bytes:  # no checksum of its bytes says which build it is from
                self._refuse_rebuilt()

        copy = cached_copy(self.identity, self.size, download)
        return copy.content, copy

    def _refuse_rebuilt(self) -> None:
        if self._manifest and not self._manifest.is_current():
            raise rebuilt(self._manifest.folder) from None


def rebuilt(folder: Location) -> DatasetError:
    """The error for a dataset that has been replaced while it was in use."""
    return DatasetError(f"{folder} was rebuilt after this program opened it: open it again")


@contextmanager
def blaming(copy: CachedCopy | None) -> Iterator[None]:
    """A copy was sound when it was made, so damage to it is the cache's, and a new copy cures it."""
    try:
        yield
    except BadFile as error:
        if copy is None:
            raise
        copy.file.remove()
        raise DatasetError(f"the cached copy of {error.file} was damaged, and has been removed: try again") from None
