"""Write a dataset's files beside the old dataset, in tasks that can be resumed."""

import json
import os
import tempfile
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from graphetl.arrays.types import Array
from graphetl.records.layout import DatasetSchema
from graphetl.shards.array_files import write_array
from graphetl.shards.manifest import COMMIT, STAGING, Entry, Manifest
from graphetl.shards.opening import bad_files
from graphetl.shards.ownership import clear_staging, is_draft, refuse_link
from graphetl.shards.tally import Tally
from graphetl.shards.writer import RowGroup, ShardWriter
from graphetl.storage.locations import Location

SMALLEST_SHARD = 8 << 20
LARGEST_SHARD = 256 << 20


@dataclass(frozen=True)
class Staging:
    """The unfinished files of one job. A task writes local drafts, and `keep` makes those durable."""

    out: Location
    fingerprint: str

    @property
    def folder(self) -> Location:
        """Where the finished tasks' files wait."""
        return self.out / f"{STAGING}/{self.fingerprint[:16]}"

    @property
    def local_folder(self) -> str:
        """For temporary files: on the output's own disk if it has one."""
        if not self.out.is_local:
            return tempfile.gettempdir()
        refuse_link(self.folder)
        os.makedirs(self.folder.path, exist_ok=True)
        return self.folder.path

    def _draft_path(self) -> str:
        return os.path.join(self.local_folder, f"graphetl-{uuid.uuid4().hex}.tmp")

    def draft_shards(
        self, schema: DatasetSchema, split: str, groups: Iterable[RowGroup], most_bytes: int
    ) -> list[Entry]:
        """Write row groups into as many local shards as `most_bytes` asks for."""
        drafts: list[Entry] = []
        writer = None
        try:
            for group in groups:
                writer = writer or ShardWriter(self._draft_path(), schema)
                writer.write(group)
                if writer.bytes >= most_bytes:
                    drafts.append(writer.finish(split))
                    writer = None
            if writer:
                drafts.append(writer.finish(split))
        except BaseException:
            if writer:
                writer.abandon()
            remove_drafts(drafts)
            raise
        return drafts

    def draft_array(self, array: Array) -> list[Entry]:
        """Write one local array file."""
        return [write_array(self._draft_path(), array)]

    def keep(self, task: str, drafts: Sequence[Entry]) -> list[Entry]:
        """Move a task's drafts into the folder. Its receipt comes last, so a task that has one is whole."""
        kept = [replace(draft, path=f"{task}.{number}") for number, draft in enumerate(drafts)]
        try:
            for draft, entry in zip(drafts, kept, strict=True):
                local_file = Location.of(draft.path)
                (local_file.move if self.out.is_local else local_file.copy)(self.folder / entry.path)
        finally:
            remove_drafts(drafts)
        (self.folder / f"{task}.json").write(json.dumps(list(map(asdict, kept))).encode())
        return kept

    def finished_tasks(self, schema: DatasetSchema) -> dict[str, list[Entry]]:
        """The files of the tasks that earlier runs of this job finished, and that are still sound."""
        receipts = {}
        for receipt in self.folder.listing():
            with suppress(ValueError, TypeError, KeyError):
                if receipt.name.endswith(".json"):
                    entries = [Entry(**item | {"tally": Tally(**item["tally"])}) for item in json.loads(receipt.read())]
                    receipts[receipt.name.removesuffix(".json")] = entries
        unsound = self._unsound([entry for entries in receipts.values() for entry in entries], schema)
        return {task: entries for task, entries in receipts.items() if unsound.isdisjoint(e.path for e in entries)}

    def _unsound(self, entries: list[Entry], schema: DatasetSchema) -> set[str]:
        """Local files are checked whole. Fetching remote ones would take about as long as making them again."""
        if not self.out.is_local:
            sizes = {file.name: info.size for file, info in self.folder.listing().items()}
            return {entry.path for entry in entries if sizes.get(entry.path) != entry.bytes}
        faults = bad_files(Manifest(replace(schema, folder=self.folder), entries))
        return {os.path.basename(fault.file) for fault in faults}

    def discard_other_work(self) -> None:
        """Remove what other jobs left, unless one of them is just committing it, and all drafts."""
        commit = self.out / COMMIT
        clear_staging(self.out, lambda file: is_draft(file) or (file.parent != self.folder and not commit.is_file()))

    def discard(self) -> None:
        """Remove this job's files."""
        clear_staging(self.out, lambda file: file.parent == self.folder)


def remove_drafts(drafts: Iterable[Entry]) -> None:
    """Delete local drafts that will not be kept."""
    for draft in drafts:
        Location.of(draft.path).remove()
