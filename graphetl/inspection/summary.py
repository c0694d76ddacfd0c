"""A whole dataset as plain values."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from graphetl.arrays.types import I64, Array
from graphetl.errors import DatasetError
from graphetl.loading.dataset import Dataset, scan
from graphetl.wire.decode import Decoder
from graphetl.wire.messages import BadMessage

Facts = dict[str, Any]  # what `inspect --json` prints; the text and the page are made from it too
_MOST_CLASSES = 1000


class SampleSizes(NamedTuple):
    """How large each sample is, summed over its graph columns. Each array is [samples]."""

    nodes: I64
    edges: I64
    bytes: I64


def sample_sizes(data: Dataset) -> SampleSizes:
    """The sizes of all samples. It reads every message, so a damaged one raises here."""
    if not len(data):
        raise DatasetError(f"{data.location} has no samples")
    decoder = Decoder(data.schema, {})
    sizes = SampleSizes(*np.zeros((3, len(data)), np.int64))
    for subset in scan(data):
        rows = subset.numbers
        for column in data.schema.graph_columns:
            messages = data.rows.messages(rows, column)
            try:
                node_counts, edge_counts = decoder.sizes(messages)
            except BadMessage as error:
                raise data.rows.damaged(rows[error.index], error.reason) from None
            sizes.nodes[rows] += node_counts
            sizes.edges[rows] += edge_counts
            sizes.bytes[rows] += messages.sizes
    return sizes


def summarise(data: Dataset, sizes: SampleSizes | None = None) -> Facts:
    """The facts about a dataset. A caller that has its `sizes` saves a pass over the messages."""
    if sizes is None:
        sizes = sample_sizes(data)
    manifest = data.manifest
    return {
        "path": str(data.location),
        "format_version": manifest.format_version,
        "rows": len(data),
        "bytes": sum(entry.bytes for entry in manifest.entries),
        "samples": "live" if manifest.live else "stored",
        "shards": len(manifest.shards),
        "splits": manifest.splits,
        "columns": [*data.schema.columns, *data.schema.reserved_columns],
        "schema": data.schema.to_json(),
        "nodes_per_sample": _spread(sizes.nodes),
        "edges_per_sample": _spread(sizes.edges),
        "bytes_per_sample": _spread(sizes.bytes),
        "samples_with_no_edge": int((sizes.edges == 0).sum()),
        "labels": _labels(data),
        "dropped": manifest.dropped,
        "times": manifest.times,
        "notes": manifest.notes,
    }


def _spread(sizes: I64) -> Facts:
    return {
        "min": int(sizes.min()),
        "median": float(np.median(sizes)),
        "max": int(sizes.max()),
        "total": int(sizes.sum()),
    }


def _labels(data: Dataset) -> dict[str, Facts]:
    """The balance of each column that may be a label: those of numbers, and a plain text column called `label`."""
    labels = {}
    for name, column in data.rows.columns.items():
        may_be_label = column.shape.dtype != "string" or (name == "label" and column.shape.dim == 1)
        if may_be_label and (balance := _balance(column.to_numpy(), _class_names(data, name))):
            labels[name] = balance
    return labels


def _class_names(data: Dataset, column: str) -> dict[int, str]:
    """The name of each class number, if the build numbered this column's categories."""
    categories = data.schema.columns[column].classes
    return dict(enumerate([*categories, "(unknown)", "(missing)"])) if categories else {}


def _balance(values: Array, class_names: dict[int, str]) -> Facts | None:
    """`positives` per position for vectors of 0 and 1, `counts` for text and class numbers, and else a `range`."""

    def by_class(classes: Array, counts: Array) -> dict[str, int]:
        pairs = zip(map(int, classes), map(int, counts), strict=True)
        return {class_names.get(number, str(number)): count for number, count in pairs}

    if values.ndim > 1 and np.isin(values, (0, 1)).all():
        return {"positives": by_class(np.arange(values.shape[1]), values.sum(axis=0))}
    if values.dtype == object:
        return {"counts": dict(Counter(values).most_common(_MOST_CLASSES))}
    if values.ndim == 1 and (values % 1 == 0).all():
        classes, counts = np.unique_counts(values)
        if len(classes) <= _MOST_CLASSES:
            return {"counts": by_class(classes, counts)}
    if not values.size:
        return None
    return {"range": {"min": float(values.min()), "mean": float(values.mean()), "max": float(values.max())}}
