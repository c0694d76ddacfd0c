"""What a dataset was made from, as one hash. Files count by their content, so a copy or a `touch` changes nothing."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import xxhash

import graphetl
from graphetl.arrays.segments import slices
from graphetl.arrays.threads import ordered_map
from graphetl.errors import DatasetError
from graphetl.schema.model import Schema
from graphetl.schema.tables import Edges, Nodes, Table
from graphetl.storage.locations import Location
from graphetl.storage.patterns import matching_files, partition_values

_BLOCK_BYTES = 32 << 20
_LOCAL_READ_BYTES = 1 << 19  # so that the bytes are still in the cache when they are hashed


class _Stamp(NamedTuple):
    """A file as it was at one moment."""

    file: Location
    size: int
    modified: int


def job_of(schema: Schema) -> dict[str, Any]:
    """The schema as the manifest records it. A URL's credentials and options stay out."""
    as_listed = schema.model_copy(update={"edges": schema.listed_edges})
    return as_listed.model_dump(mode="json", exclude_defaults=True, exclude={"output": {"path"}})


def fingerprint_of(*causes: Any) -> str:
    """A hash of graphetl's version and of all else that decides a dataset."""
    return hashlib.sha256(json.dumps([graphetl.__version__, *causes]).encode()).hexdigest()


class TableDigest:
    """`value` is a hash of the files that each pattern stands for, from `data`. Their names can be columns too."""

    def __init__(self, patterns: Sequence[str], data: Location, workers: int) -> None:
        self._patterns = patterns
        self._data = data
        self._stamps = _stamps(patterns, data)
        self.is_complete = all(self._stamps)  # whether every pattern has a file
        distinct = dict.fromkeys(stamp for stamps in self._stamps for stamp in stamps)
        numbers = {stamp: number for number, stamp in enumerate(distinct)}
        layout = [
            [(numbers[stamp], stamp.size, stamp.file.name, partition_values(stamp.file, data)) for stamp in stamps]
            for stamps in self._stamps
        ]
        digest = hashlib.sha256(json.dumps(layout).encode())
        blocks = ((stamp.file, block) for stamp in distinct for block in slices(stamp.size, _BLOCK_BYTES))
        for block_digest in ordered_map(_hash_block, blocks, workers):
            digest.update(block_digest)
        self.value = digest.hexdigest()

    def confirm(self) -> None:
        """Raise if a file has changed since it was hashed. Call this after reading the tables."""
        for before, now in zip(self._stamps, _stamps(self._patterns, self._data), strict=True):
            if changed := set(before) ^ set(now):
                raise _changed(changed.pop().file) from None


def _changed(file: Location) -> DatasetError:
    return DatasetError(f"{file} changed while it was being read: run the build again")


def graph_patterns(schema: Schema) -> Iterator[str]:
    """Those of the files that hold the nodes and the edges."""
    tables: list[Nodes | Edges] = [*schema.nodes.values(), *schema.listed_edges.values()]
    for table in tables:
        yield from _table_patterns(table)
        if table.within and table.within.sizes:
            yield table.within.sizes


def sample_patterns(schema: Schema) -> Iterator[str]:
    """Those of the files that hold the samples and their splits."""
    yield from _table_patterns(schema.samples)
    if schema.samples.split:
        yield from (schema.samples.split.files or {}).values()


def _table_patterns(table: Table) -> list[str]:
    return [*(table.path or ()), *(path for attached in table.attach for path in attached.path)]


def _stamps(patterns: Sequence[str], data: Location) -> Sequence[Sequence[_Stamp]]:
    """For each pattern, its files."""

    def stamp(file: Location) -> _Stamp:
        info = file.info()
        if not info.is_file:
            raise _changed(file)
        return _Stamp(file, info.size, info.mtime_ns)

    return [list(map(stamp, matching_files(pattern, data))) for pattern in patterns]


def _hash_block(job: tuple[Location, slice]) -> bytes:
    """The file is read and not mapped, as a mapping would kill the process if the file shrank."""
    file, block = job
    digest = xxhash.xxh3_128()
    left = block.stop - block.start
    buffer = memoryview(bytearray(min(left, _LOCAL_READ_BYTES if file.is_local else _BLOCK_BYTES)))
    with file.open() as stream:
        stream.seek(block.start)
        while left:
            count = stream.readinto(buffer[:left])
            if not count:
                raise _changed(file)
            digest.update(buffer[:count])
            left -= count
    return digest.digest()
