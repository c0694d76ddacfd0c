"""What a finished build reports."""

from dataclasses import dataclass

from graphetl.shards.manifest import Manifest
from graphetl.shards.tally import Tally
from graphetl.storage.locations import Location


@dataclass(frozen=True)
class BuildResult:
    """A summary of the dataset that a build wrote, or found already there."""

    path: str
    samples: dict[str, int]  # by split
    bytes: dict[str, int]  # of the shards, by split
    shards: int
    feature_bytes: int  # of the files of shared features
    dropped: dict[str, dict[str, int]]  # how many rows were left out, by table and reason
    seconds: float
    unchanged: bool  # whether the dataset was already there
    totals: Tally | None
    notes: list[str]
    is_live: bool  # then it has no shards, `feature_bytes` counts all its files, and `totals` is an estimate

    @staticmethod
    def of(manifest: Manifest, out: Location, seconds: float, unchanged: bool = False) -> "BuildResult":
        """The summary of the dataset in `out`, from its manifest."""
        bytes_by_split = {
            split: sum(shard.bytes for shard in manifest.shards if shard.split == split) for split in manifest.splits
        }
        return BuildResult(
            path=str(out),
            samples=manifest.splits,
            bytes=bytes_by_split,
            shards=len(manifest.shards),
            feature_bytes=sum(entry.bytes for entry in manifest.feature_files),
            dropped=manifest.dropped,
            seconds=seconds,
            unchanged=unchanged,
            totals=manifest.tally,
            notes=manifest.notes,
            is_live=manifest.live is not None,
        )
