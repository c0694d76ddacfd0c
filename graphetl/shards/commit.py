"""Swap a staged dataset in for the old one, so that a kill at any moment leaves one whole dataset.

A commit file lists the moves, and holds the new manifest. From the moment it exists, readers follow it, and any build
that finds it carries it out. There is one at a time, and each step is taken only while it is still the same one, so
two builds do not mix their files even where the lock fails.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from graphetl.errors import DatasetError, StoreError
from graphetl.shards.manifest import COMMIT, NAME, STAGING, DamagedManifest, Manifest, find_manifest
from graphetl.shards.ownership import (
    clear_staging,
    is_dataset_path,
    is_draft,
    refuse_foreign_files,
    refuse_link,
    salvage_paths,
    shard_path,
)
from graphetl.shards.staging import Staging
from graphetl.shards.tally import total
from graphetl.storage.locations import Location
from graphetl.storage.locks import exclusive

_FINGERPRINT_WITHIN = 256  # bytes from the start of a commit file


@dataclass(frozen=True)
class Output:
    """An output folder that this process holds, and what was in it when it took hold."""

    folder: Location
    old: Manifest | None
    own_paths: set[str]  # the files of the old dataset, also of one whose manifest is damaged
    confirm_hold: Callable[[], None]

    def refuse_foreign_files(self, paths: Sequence[str]) -> None:
        """Raise if a file of someone else has one of these paths."""
        refuse_foreign_files(self.folder, paths, self.own_paths)

    def publish(self, staging: Staging, staged: Manifest, array_paths: Sequence[str]) -> Manifest:
        """Make staged files the dataset. `array_paths` are the paths that the feature files get."""
        manifest = _renamed(staged, array_paths)
        moves = {
            final.path: f"{STAGING}/{staging.folder.name}/{waiting.path}"
            for final, waiting in zip(manifest.entries, staged.entries, strict=True)
        }
        self.confirm_hold()
        current, _ = _dataset_in(self.folder, overwrite=True)
        if (current and current.fingerprint) != (self.old and self.old.fingerprint):
            raise self._overtaken()
        self.refuse_foreign_files(list(moves))
        if lost := [path for path in moves.values() if not (self.folder / path).is_file()]:
            raise DatasetError(
                f"{self.folder / lost[0]} is missing: on a cluster, all nodes must share the output folder"
            )

        staging.folder.sync()
        commit = {"manifest": manifest.to_json(), "moves": moves, "stale": sorted(self.own_paths - moves.keys())}
        try:
            (self.folder / COMMIT).write_new(json.dumps(commit).encode())
        except FileExistsError:
            raise self._overtaken() from None
        _carry_out_commit(self.folder)
        if not replace(manifest, schema=replace(manifest.schema, folder=self.folder)).is_current():
            raise self._overtaken()
        return manifest

    def _overtaken(self) -> DatasetError:
        return DatasetError(
            f"another build wrote {self.folder} while this one ran: run it again, or choose another --out"
        )


def _renamed(staged: Manifest, array_paths: Sequence[str]) -> Manifest:
    counts: Counter[str] = Counter()
    shards = []
    for shard in staged.shards:
        split = str(shard.split)
        shards.append(replace(shard, path=shard_path(split, counts[split])))
        counts[split] += 1
    arrays = [replace(entry, path=path) for entry, path in zip(staged.feature_files, array_paths, strict=True)]
    tally = staged.tally if staged.live else total(shard.tally for shard in shards)
    return replace(staged, shards=shards, feature_files=arrays, tally=tally)


@contextmanager
def claimed(folder: Location, overwrite: bool) -> Iterator[Output]:
    """Hold an output folder, once any commit that a killed build left in it has been carried out."""
    with exclusive(folder) as confirm_hold:
        refuse_link(folder / STAGING)
        old, own_paths = _dataset_in(folder, overwrite)
        if old and old.staged:
            _carry_out_commit(folder)
        elif old is None:
            (folder / COMMIT).remove()  # a damaged one
        try:
            yield Output(folder, old and replace(old, staged={}), own_paths, confirm_hold)
        finally:
            with suppress(StoreError):
                clear_staging(folder, is_draft)


def _dataset_in(folder: Location, overwrite: bool) -> tuple[Manifest | None, set[str]]:
    """A folder's manifest, if it has a sound one, and its dataset's files."""
    try:
        manifest = find_manifest(folder)
    except DamagedManifest as error:
        paths = salvage_paths(folder)
        if not paths:
            raise
        if not overwrite:
            raise DatasetError(f"{error}; pass --overwrite to replace the dataset") from None
        return None, paths
    return manifest, {entry.path for entry in manifest.entries} if manifest else set()


def _carry_out_commit(folder: Location) -> None:
    """Each step can be repeated, so the next build finishes what a kill interrupts."""
    file = folder / COMMIT
    try:
        file.parent.sync()
        text = file.read()
        for step in _steps(folder, json.loads(text)):
            with file.open() as stream:
                if stream.read(_FINGERPRINT_WITHIN) != text[:_FINGERPRINT_WITHIN]:
                    return
            step()
    except FileNotFoundError:
        if file.is_file():  # otherwise another build has finished it
            raise
    clear_staging(folder, is_draft)


def _steps(folder: Location, commit: dict[str, Any]) -> Iterator[Callable[[], None]]:
    stale = [folder / path for path in commit.get("stale", ()) if is_dataset_path(path)]
    moves = {folder / staged: folder / path for path, staged in commit["moves"].items()}
    yield (folder / NAME).remove
    for file in stale:
        yield file.remove
    for staged, target in moves.items():
        yield partial(_move_if_there, staged, target)
    for parent in {target.parent for target in moves.values()}:
        yield parent.sync
    yield partial((folder / STAGING / NAME).write, json.dumps(commit["manifest"], indent=1).encode() + b"\n")
    yield partial((folder / STAGING / NAME).move, folder / NAME)
    yield folder.sync
    for parent in {file.parent for file in stale}:
        yield parent.remove_if_empty
    yield partial(clear_staging, folder, lambda _: True)
    yield (folder / COMMIT).remove


def _move_if_there(staged: Location, target: Location) -> None:
    if staged.is_file():
        staged.move(target)
