"""The file that makes a folder a dataset."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from graphetl.errors import BadFile, DatasetError
from graphetl.records.layout import DatasetSchema, digest_of_fits
from graphetl.records.slots import with_slots
from graphetl.shards.tally import Tally
from graphetl.storage.checksums import crc32
from graphetl.storage.locations import Location

FORMAT_VERSION = 1  # of stored samples
AGES_FORMAT_VERSION = 2  # of stored samples with ages, and of the live datasets that state no version
LIVE_FORMAT_VERSION = 3
NAME = "_manifest.json"
STAGING = "_graphetl_staging"
COMMIT = f"{STAGING}/commit.json"


class DamagedManifest(BadFile):
    """A manifest cannot be read, or is not as it was written."""


@dataclass(frozen=True)
class Entry:
    """One file of a dataset: a shard, or with no `split` one array of the shared features or of a live graph."""

    path: str
    bytes: int
    checksum: int  # of a shard's frame, or of a whole array file
    rows: int = 0
    split: str | None = None
    content_checksum: int | None = None  # of a shard's values, however they are laid out; 0.1.0 wrote none
    block_checksums: list[int] | None = None  # of the blocks of an array file that has several; likewise
    tally: Tally = field(default_factory=Tally)  # while it is being built; the manifest keeps only the sum

    def to_json(self) -> dict[str, Any]:
        """What the manifest lists. Readers of format 1 take no further key here."""
        return {key: getattr(self, key) for key in ("path", "bytes", "checksum", "rows", "split")}


@dataclass(frozen=True)
class Manifest:
    """What a dataset holds, and what it was built from."""

    schema: DatasetSchema
    shards: list[Entry]
    feature_files: list[Entry] = field(default_factory=list)
    fingerprint: str = ""  # of the tables and the job: equal fingerprints mean equal datasets
    job: dict[str, Any] = field(default_factory=dict)
    dropped: dict[str, dict[str, int]] = field(default_factory=dict)
    transforms: dict[str, dict[str, Any]] = field(default_factory=dict)
    times: dict[str, dict[str, str]] = field(default_factory=dict)  # how each column of times was read
    notes: list[str] = field(default_factory=list)
    tally: Tally | None = None  # 0.1.0 kept none
    live: dict[str, Any] | None = None  # of a live dataset: its splits, and which array file holds what
    tables: dict[str, str] = field(default_factory=dict)  # of a stored dataset: their `folder` and their `digest`
    sampled_from: str | None = None  # if `sample` wrote it, the fingerprint of the dataset that it follows
    staged: dict[str, str] = field(default_factory=dict)  # where files wait that a commit has yet to move into place

    @property
    def format_version(self) -> int:
        """The earliest that can describe it, so that a stored dataset also opens in earlier releases."""
        if self.live:
            return self.live.get("version", AGES_FORMAT_VERSION)
        has_ages = any(shape.ages for shape in (*self.schema.nodes.values(), *self.schema.edges.values()))
        return AGES_FORMAT_VERSION if has_ages else FORMAT_VERSION

    @property
    def entries(self) -> list[Entry]:
        """All files."""
        return [*self.shards, *self.feature_files]

    @property
    def splits(self) -> dict[str, int]:
        """Each split's number of samples."""
        if self.live:
            return dict(self.live["splits"])
        rows: Counter[str] = Counter()
        for shard in self.shards:
            rows[str(shard.split)] += shard.rows
        return dict(rows)

    @property
    def folder(self) -> Location:
        """The dataset that it was read from."""
        assert self.schema.folder
        return self.schema.folder

    def places(self, entry: Entry) -> list[Location]:
        """Where to look for a file, in this order. The last is its final place."""
        waiting = [self.staged[entry.path]] if entry.path in self.staged else []
        return [self.folder / f"./{path}" for path in (*waiting, entry.path)]

    def is_current(self) -> bool:
        """Whether its folder still holds this build."""
        current = find_manifest(self.folder)
        return current is not None and current.fingerprint == self.fingerprint

    def to_json(self) -> dict[str, Any]:
        """The file's content."""
        content = {
            "format_version": self.format_version,
            "fingerprint": self.fingerprint,
            "schema": self.schema.to_json(),
            "job": self.job,
            "shards": [entry.to_json() for entry in self.shards],
            "feature_files": [entry.to_json() for entry in self.feature_files],
            "content_checksums": {entry.path: entry.content_checksum for entry in self.shards},
            "block_checksums": {entry.path: entry.block_checksums for entry in self.entries if entry.block_checksums},
            "dropped": self.dropped,
            "transforms": self.transforms,
            "times": self.times,
            "notes": self.notes,
            "totals": self.tally and asdict(self.tally),
        }
        optional = {"live": self.live, "tables": self.tables, "sampled_from": self.sampled_from}
        content |= {key: value for key, value in optional.items() if value}
        return content | {"checksum": _checksum(content)}


def _checksum(content: dict[str, Any]) -> int:
    return crc32(json.dumps({key: value for key, value in content.items() if key != "checksum"}).encode())


def check_version(version: Any, file: Location) -> None:
    """Refuse a format that this release does not know."""
    if version not in (FORMAT_VERSION, AGES_FORMAT_VERSION, LIVE_FORMAT_VERSION):
        raise DatasetError(
            f"{file} has format version {version!r}, and this release reads up to {LIVE_FORMAT_VERSION}: "
            "upgrade graphetl"
        )


def is_inside(path: str) -> bool:
    """Whether a relative path stays in its folder."""
    return all(part not in ("", "..", "~") for part in path.split("/"))


def find_manifest(folder: Location) -> Manifest | None:
    """The folder's dataset. Once a build has committed, the new one counts, even if its files are still moving."""
    for name in (COMMIT, NAME) * 2:  # a commit may begin or end between two looks
        file = folder / name
        with suppress(FileNotFoundError):
            if file.is_file():
                return _parse(file.read(), file, folder)
    return None


def _parse(text: bytes, file: Location, folder: Location) -> Manifest:
    try:
        content = json.loads(text)
        staged = {}
        if file.name != NAME:
            staged = content["moves"]
            content = content["manifest"]
        check_version(content["format_version"], file)
        manifest = _from_json(content, folder, staged)
        if not all(map(is_inside, [*(entry.path for entry in manifest.entries), *staged.values()])):
            raise ValueError("it lists a file outside the dataset")
        if content["checksum"] != _checksum(content):
            raise ValueError("its checksum is wrong")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise DamagedManifest(file, f"is damaged, or is not a graphetl manifest: {reason}") from None
    return manifest


def _from_json(content: dict[str, Any], folder: Location, staged: dict[str, str]) -> Manifest:
    def entry(listed: dict[str, Any]) -> Entry:
        return Entry(
            **listed,
            content_checksum=content.get("content_checksums", {}).get(listed["path"]),
            block_checksums=content.get("block_checksums", {}).get(listed["path"]),
        )

    derived = {  # 0.1.0 recorded these only as part of the job
        "predicted_edge": content["job"].get("samples", {}).get("edge"),
        "fits": digest_of_fits(content["job"], content["transforms"]),
    }
    schema = DatasetSchema.from_json(derived | content["schema"], folder.absolute(), content["fingerprint"])
    return Manifest(
        schema=with_slots(schema, content["job"], content["transforms"]),
        shards=list(map(entry, content["shards"])),
        feature_files=list(map(entry, content["feature_files"])),
        fingerprint=content["fingerprint"],
        job=content["job"],
        dropped=content["dropped"],
        transforms=content["transforms"],
        times=content.get("times", {}),
        notes=content.get("notes", []),
        tally=Tally(**content["totals"]) if content.get("totals") else None,
        live=content.get("live"),
        tables=content.get("tables", {}),
        sampled_from=content.get("sampled_from"),
        staged=staged,
    )


def read_manifest(folder: Location) -> Manifest:
    """As `find_manifest`, but says why a folder is no dataset."""
    if manifest := find_manifest(folder):
        return manifest
    if (folder / STAGING).is_folder():
        raise DatasetError(f"{folder} holds an unfinished build: run the same build again to finish it")
    if (folder.parent / NAME).is_file():
        raise DatasetError(f"{folder} is not a dataset: open {folder.parent}, and choose a split")
    reason = f"it has no {NAME}" if folder.is_folder() else "there is no such folder"
    raise DatasetError(f"{folder} is not a dataset: {reason}")
