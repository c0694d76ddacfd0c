"""Which files in an output folder are graphetl's own. It deletes and replaces no other."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from graphetl.errors import DatasetError
from graphetl.shards.manifest import STAGING
from graphetl.shards.reader import footer_schema
from graphetl.storage.locations import Location

_SHARD = re.compile(r"[^/]+/part-\d{5,}\.parquet")
_ARRAY = re.compile(r"_features/(nodes|edges)-\d+-(\d+|ids)\.[a-z]+\.npy|_graph/\d+\.npy")
_JOB_FOLDER = re.compile(r"[0-9a-f]{16}|import")
_DRAFT = re.compile(r"(\.?graphetl-|\.)[0-9a-f]{32}\.tmp")
_TASK_FILE = re.compile(r"(\d+|\d+-\d+|array-\d+)\.(\d+|json)")


def shard_path(split: str, number: int) -> str:
    """A shard's place in a dataset."""
    return f"{split}/part-{number:05d}.parquet"


def is_dataset_path(path: str) -> bool:
    """Whether graphetl gives a shard or an array file such a place."""
    return bool(_SHARD.fullmatch(path) or _ARRAY.fullmatch(path)) and not path.startswith(("../", "~/"))


def salvage_paths(out: Location) -> set[str]:
    """The files of a dataset whose manifest is damaged, as their names and footers show. Empty if it is no dataset."""
    folders = [folder for folder, info in out.listing().items() if not info.is_file and folder.is_folder()]
    paths = [f"{folder.name}/{file.name}" for folder in folders for file in folder.listing()]
    shards = set()
    for path in filter(_SHARD.fullmatch, paths):
        with suppress(DatasetError):
            footer_schema(out / f"./{path}")
            shards.add(path)
    is_dataset = shards or "_graph/0.npy" in paths
    return shards | set(filter(_ARRAY.fullmatch, paths)) if is_dataset else set()


def refuse_foreign_files(out: Location, paths: Iterable[str], own_paths: set[str]) -> None:
    """Raise if writing these paths would replace a file that is not among graphetl's own."""
    for path in paths:
        file = out / path
        if (path not in own_paths and file.is_file()) or file.is_folder() or file.parent.is_file():
            raise DatasetError(f"{file} is in the way, and graphetl did not write it: move it, or choose another --out")


def refuse_link(folder: Location) -> None:
    """Raise for a staging folder that leads somewhere else, or is no folder."""
    if folder.is_link or folder.is_file():
        fix = "remove it; to use another disk, put all of --out there"
        raise DatasetError(f"{folder} is a link or a file, and graphetl keeps its unfinished work there: {fix}")


def is_draft(file: Location) -> bool:
    """Whether a staged file is one that no task has finished."""
    return _DRAFT.fullmatch(file.name) is not None


def clear_staging(out: Location, is_unwanted: Callable[[Location], bool]) -> None:
    """Remove some of the staged files, and the folders that this leaves empty. It follows no link."""
    staging = out / STAGING
    job_folders = [folder for folder in staging.listing() if _JOB_FOLDER.fullmatch(folder.name)]
    for folder in (*job_folders, staging):
        if folder.is_link or not folder.is_folder():
            continue
        for file in folder.listing():
            is_own = is_draft(file) or (folder != staging and _TASK_FILE.fullmatch(file.name))
            if is_own and not file.is_link and is_unwanted(file):
                file.remove()
        folder.remove_if_empty()
