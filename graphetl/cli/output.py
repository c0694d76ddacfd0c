"""What the commands print."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from graphetl.text import aligned, byte_size, counted, printable, share

if TYPE_CHECKING:
    from graphetl.building.build import Validation
    from graphetl.building.estimate import Estimate
    from graphetl.shards.result import BuildResult
    from graphetl.verification.verify import Verification


def show(lines: Iterable[str]) -> None:
    """Print the lines, with any control characters spelled out."""
    print("\n".join(map(printable, lines)))


def show_json(content: object) -> None:
    """Print indented JSON."""
    print(json.dumps(content, indent=2))


def build_lines(result: BuildResult) -> Iterator[str]:
    """The summary of a build or an import."""
    sample_count = sum(result.samples.values())
    size = byte_size(sum(result.bytes.values()) + result.feature_bytes)
    form = "live" if result.is_live else counted(result.shards, "shard")
    contents = f"{counted(sample_count, 'sample')}, {form}, {size}"
    if result.unchanged:
        yield f"{result.path} is up to date: {contents}"
    else:
        yield f"wrote {result.path} in {result.seconds:.1f} s: {contents}"
    yield from _split_table(result)
    if totals := result.totals:
        means = f"{totals.nodes / sample_count:,.1f} nodes and {totals.edges / sample_count:,.1f} edges"
        heading = "per sample, judging by a few" if result.is_live else "per sample"
        yield f"{heading}: {means}; {share(totals.edgeless, sample_count)} have no edge"
    yield from _dropped_lines(result.dropped)
    yield from result.notes


def estimate_lines(estimate: Estimate) -> Iterator[str]:
    """What `build --dry-run` predicts."""
    yield f"samples: {_named_counts(estimate.samples)}"
    yield f"predicted from {counted(estimate.sampled, 'sample')}:"
    predictions = [
        (storage, byte_size(size), f"about {estimate.seconds[storage]:.1f} s")
        for storage, size in estimate.bytes.items()
    ]
    yield from aligned(predictions)
    yield "the largest of those:"
    largest = [
        (sample.id, counted(sample.nodes, "node"), counted(sample.edges, "edge"), byte_size(sample.bytes))
        for sample in estimate.largest
    ]
    yield from aligned(largest)
    if estimate.free_bytes is not None:
        yield f"free on the output's disk: {byte_size(estimate.free_bytes)}"


def validation_lines(result: Validation) -> Iterator[str]:
    """What `validate` says of tables that have no problems."""
    yield "no problems found"
    yield f"  nodes: {_named_counts(result.nodes)}"
    yield f"  edges: {_named_counts(result.edges)}"
    yield f"  samples: {_named_counts(result.samples)}"
    yield from _dropped_lines(result.dropped)
    yield from result.notes


def verification_lines(result: Verification) -> Iterator[str]:
    """What `verify` checked, and what it did not."""
    yield f"ok: checksums and structure of {counted(result.samples, 'sample')} in {counted(result.files, 'file')}"
    if not result.against_tables:
        yield "not checked: the samples' content and the leakage rules, which need --schema"
        return
    yield f"ok: {counted(result.nodes, 'node')} and {counted(result.edges, 'edge')} match the tables"
    sections = {
        "checked:": result.checked,
        "not checked:": result.not_checked,
        "static, so no cut-off applies:": result.static,
        "times, as they were read:": [f"{name}: {reading['written']}" for name, reading in result.times.items()],
    }
    for heading, lines in sections.items():
        if lines:
            yield heading
            yield from (f"  {line}" for line in lines)


def _split_table(result: BuildResult) -> list[str]:
    if result.is_live:
        return aligned([(split, counted(count, "sample")) for split, count in result.samples.items()])
    rows = []
    for split, count in result.samples.items():
        rows.append((split, counted(count, "sample"), byte_size(result.bytes[split])))
    if result.feature_bytes:
        rows.append(("shared features", "", byte_size(result.feature_bytes)))
    return aligned(rows)


def _dropped_lines(dropped: dict[str, dict[str, int]]) -> Iterator[str]:
    for table, reasons in dropped.items():
        for reason, count in reasons.items():
            yield f"dropped {counted(count, 'row')} of {table}: {reason}"


def _named_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"
