"""What the numbers of an index feature stand for, from a recorded job and its fits. Models size embeddings by it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from graphetl.records.layout import SPARE_SLOTS, ColumnShape, DatasetSchema, FeatureShape, NodeShape

Recorded = Mapping[str, Any]  # as the manifest has it
Values = TypeVar("Values", FeatureShape, ColumnShape)
Owner = TypeVar("Owner", bound=NodeShape)


def with_slots(schema: DatasetSchema, job: Recorded, fits: Recorded) -> DatasetSchema:
    """The schema with `slots` and `classes` filled in for every feature and sample column that has them."""

    def described(shape: Values, place: str, declared: Recorded) -> Values:
        classes = fits.get(place, {}).get("categories")
        return replace(shape, slots=_slot_count(declared, classes), classes=classes)

    def with_features(shape: Owner, section: str, table: str) -> Owner:
        declared = job.get(section, {}).get(table, {}).get("features", {})
        features = {
            name: described(feature, f"{section}.{table}.features.{name}", declared.get(name, {}))
            for name, feature in shape.features.items()
        }
        return replace(shape, features=features)

    table_of_reverse = {table.get("reverse"): name for name, table in job.get("edges", {}).items()}
    declared_columns = job.get("samples", {}).get("columns", {})
    return replace(
        schema,
        nodes={name: with_features(shape, "nodes", name) for name, shape in schema.nodes.items()},
        edges={
            name: with_features(shape, "edges", table_of_reverse.get(name, name))
            for name, shape in schema.edges.items()
        },
        columns={
            name: described(shape, f"samples.columns.{name}", declared_columns.get(name, {}))
            for name, shape in schema.columns.items()
        },
    )


def _slot_count(declared: Recorded, classes: list[str] | None) -> int | None:
    transform = declared.get("transform") or {}
    if classes is not None:
        return len(classes) + SPARE_SLOTS
    if "hash" in transform:
        return transform["hash"]
    if "buckets" in transform:
        return len(transform["buckets"]) + 1
    is_sparse = declared.get("type", "dense") != "dense"
    return declared.get("dim") if is_sparse and declared.get("dtype") != "string" else None
