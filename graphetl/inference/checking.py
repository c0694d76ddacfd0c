"""Step 5: put the schema through the build's own validation, on the rows that were read."""

import json
import re
from collections.abc import Sequence

from graphetl.building.build import Validation, validated
from graphetl.building.fingerprint import graph_patterns, sample_patterns
from graphetl.errors import Finding, InputError
from graphetl.inference.tables import MOST_BYTES
from graphetl.schema.load import parse_schema
from graphetl.schema.model import Schema
from graphetl.storage.locations import Location
from graphetl.storage.patterns import WORKING_FOLDER, matching_files
from graphetl.tables.report import Report
from graphetl.text import listed

_MOST_LISTED = 40
# What the rest of a table could put right.
_RULES_ON_WHOLE_TABLES = ("unknown node", "unknown sample", "no samples", "no members", "schema")


def check(text: str, files: Sequence[Location]) -> tuple[list[Finding], list[str]]:
    """The problems of a schema for these files, and some lines on what it holds."""
    try:
        schema = _parsed(text, files)
    except InputError as error:
        return error.findings, []
    report = Report()
    try:
        return [], _summary(schema, validated(schema, None, report, MOST_BYTES), report.is_partial)
    except InputError as error:
        excused = _RULES_ON_WHOLE_TABLES if report.is_partial else ()
        return [own for own in error.findings if own.rule not in excused], _summary(schema, None, report.is_partial)


def _parsed(text: str, files: Sequence[Location]) -> Schema:
    """The printed schema has no credentials, so its URLs get those of the files again."""
    for store in {file.store for file in files if file.store}:
        url = rf'"{re.escape(str(store))}(/[^"?]*|){re.escape(store.public_options)}"'
        text = re.sub(url, lambda match, own=store: json.dumps(own.with_secrets(match[1])), text)  # type: ignore[misc]
    return parse_schema(text.encode(), Location.of("the schema"), WORKING_FOLDER)


def unused_files(text: str, files: Sequence[Location]) -> list[Location]:
    """Those of the files that a schema does not read."""
    schema = _parsed(text, files)
    patterns = [*graph_patterns(schema), *sample_patterns(schema)]
    used = {file for pattern in patterns for file in matching_files(pattern)}
    return [file for file in files if file not in used]


def _summary(schema: Schema, counts: Validation | None, is_partial: bool) -> list[str]:
    def with_counts(names: Sequence[str], found: dict[str, int] | None) -> str:
        return listed((f"{name} {found[name]:,}" if found else name for name in names), _MOST_LISTED, 200) or "none"

    lines = [
        f"found, in the first {MOST_BYTES >> 20} MB of each table:" if is_partial else "found:",
        f"  nodes: {with_counts(list(schema.nodes), counts.nodes if counts else None)}",
        f"  edges: {with_counts(list(schema.edges), counts.edges if counts else None)}",
        f"  task: {_task(schema)}",
    ]
    if counts:
        lines.append(f"  samples: {with_counts(list(counts.samples), counts.samples)}")
    if is_partial:
        lines.append("`graphetl validate` checks the rest")
    return lines


def _task(schema: Schema) -> str:
    samples = schema.samples
    roots = " and ".join(schema.root_types)
    if forecast := samples.forecast:
        return f"for each {roots}, {forecast.label} over the next {forecast.horizon} of {forecast.events}"
    units = {
        "node": f"each {roots}",
        "link": f"pairs of {roots}",
        "group": f"groups of {roots}",
        "graph": "whole graphs",
    }
    if label := samples.columns.get("label"):
        return f"predict {label.column or 'label'} for {units[samples.level]}"
    if samples.negatives:
        return f"predict links between {roots}" + (f", of the type {samples.edge}" if samples.edge else "")
    return f"{units[samples.level]}, with no label"
