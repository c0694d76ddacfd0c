"""Open the files of one build, even while another is replacing them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from graphetl.arrays.machine import cores
from graphetl.arrays.threads import ordered_map
from graphetl.errors import BadFile, DatasetError
from graphetl.shards.array_files import ArrayFile
from graphetl.shards.manifest import Entry, Manifest, find_manifest, read_manifest
from graphetl.shards.ownership import is_dataset_path
from graphetl.shards.reader import Shard, footer_schema
from graphetl.shards.stored import StoredFile
from graphetl.shards.stores import SharedFeatures
from graphetl.storage.locations import Location
from graphetl.text import listed, quoted

_ATTEMPTS = 20


@dataclass(frozen=True)
class DatasetFiles:
    """A manifest, the shards that were asked for, and the shared features if the dataset has any."""

    manifest: Manifest
    shards: list[Shard]
    features: SharedFeatures | None


def open_files(location: Location, splits: Sequence[str] | None) -> DatasetFiles:
    """Of a dataset's folder, or of a single shard. The shards are those of `splits`, in turn, or else all."""
    for _ in range(_ATTEMPTS):
        manifest = _manifest_around(location) if location.is_file() else read_manifest(location)
        if manifest is None:
            return _open_alone(location, splits)
        try:
            files = _open_listed(manifest, location, splits)
        except BadFile:
            if manifest.is_current():
                raise
        else:
            if manifest.is_current():
                return files
    raise DatasetError(f"{location} keeps being rebuilt: open it once its builds have ended")


def _manifest_around(shard: Location) -> Manifest | None:
    """The manifest of the dataset that a shard lies in, cut down to that shard."""
    manifest = find_manifest(shard.parent.parent) if is_dataset_path(f"{shard.parent.name}/{shard.name}") else None
    entries = [entry for entry in manifest.shards if manifest.places(entry)[-1] == shard] if manifest else []
    return replace(manifest, shards=entries, tally=None) if manifest and entries else None


def _open_listed(manifest: Manifest, location: Location, splits: Sequence[str] | None) -> DatasetFiles:
    shards = [
        Shard(StoredFile.of(manifest, entry), manifest.schema) for entry in _in_splits(manifest, location, splits)
    ]
    features = SharedFeatures(manifest) if manifest.schema.storage == "shared" or manifest.live else None
    return DatasetFiles(manifest, shards, features)


def _open_alone(file: Location, splits: Sequence[str] | None) -> DatasetFiles:
    schema, rows = footer_schema(file)
    manifest = Manifest(schema, [Entry(file.name, file.info().size, 0, rows, file.parent.name)])
    (entry,) = _in_splits(manifest, file, splits)
    return DatasetFiles(manifest, [Shard(StoredFile([file], entry, None), schema)], None)


def _in_splits(manifest: Manifest, location: Location, splits: Sequence[str] | None) -> list[Entry]:
    if splits is None:
        return manifest.shards
    if not splits or len(set(splits)) < len(splits):
        raise ValueError(f"name at least one split, and each only once; {location} has {listed(manifest.splits)}")
    for split in splits:
        if split not in manifest.splits:
            raise DatasetError(f"{location} has no split {quoted(str(split))}; it has {listed(manifest.splits)}")
    return [entry for split in splits for entry in manifest.shards if entry.split == split]


def bad_files(manifest: Manifest) -> list[BadFile]:
    """Check every byte of every file, and list those that are missing, damaged or of another build."""

    def fault_of(entry: Entry) -> BadFile | None:
        try:
            stored = StoredFile.of(manifest, entry)
            (ArrayFile(stored) if entry.split is None else Shard(stored, manifest.schema)).check_stored()
        except BadFile as error:
            return error
        return None

    return [fault for fault in ordered_map(fault_of, manifest.entries, cores()) if fault]
