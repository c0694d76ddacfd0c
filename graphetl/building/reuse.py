"""`--fit-from`: a model that was trained on one dataset must find the same features in the next."""

from collections.abc import Iterator, Mapping
from typing import Any

from graphetl.errors import SchemaError
from graphetl.records.layout import DatasetSchema, NodeShape
from graphetl.schema.features import Feature
from graphetl.schema.model import Key, Schema
from graphetl.shards.manifest import Manifest
from graphetl.text import listed

_FIX = "write it as in the schema of the dataset that the fits come from"
_RECIPE = ("type", "value_dtype", "fill", "transform", "propagate")  # the settings that decide a feature's values

Difference = tuple[Key, str]  # where in the schema it is, and what to say of it


def check_same_recipes(schema: Schema, earlier: Manifest) -> None:
    """Refuse features that are named, ordered or computed otherwise than in the earlier dataset."""
    errors = [schema.error(key, message, _FIX) for key, message in _recipe_differences(schema, earlier.job)]
    if errors:
        raise SchemaError([finding for error in errors for finding in error.findings])


def _recipe_differences(schema: Schema, earlier_job: dict[str, Any]) -> Iterator[Difference]:
    if not earlier_job:
        return
    for section, tables in (("nodes", schema.nodes), ("edges", schema.edges)):
        for name, table in tables.items():
            earlier = earlier_job.get(section, {}).get(name, {}).get("features", {})
            key = (section, name, "features")
            if list(earlier) != list(table.features):
                now = listed(table.features) or "none"
                then = listed(earlier) or "none"
                yield key, f"the features are {now}, but the fitted dataset has {then}, in that order"
            yield from _feature_differences(key, table.features, earlier)

    # The names of the sample columns may differ: a table to score may well lack the label.
    earlier_columns = earlier_job.get("samples", {}).get("columns", {})
    yield from _feature_differences(("samples", "columns"), schema.samples.columns, earlier_columns)


def _feature_differences(key: Key, features: Mapping[str, Feature], earlier: dict[str, Any]) -> Iterator[Difference]:
    """How the features that both jobs have are computed differently. `earlier` is as the manifest records it."""
    for name in features.keys() & earlier.keys():
        feature = features[name]
        fitted = Feature.model_validate(earlier[name])
        for setting in _RECIPE:
            now = _shown(feature, setting)
            then = _shown(fitted, setting)
            if now != then:
                schema_word = setting.removeprefix("value_")
                yield (*key, name, schema_word), f"{schema_word} is {now}, but was {then} when fitted"
        has_same_columns = sorted(feature.columns or ()) == sorted(fitted.columns or ())
        if has_same_columns and feature.columns != fitted.columns:
            yield (*key, name, "columns"), f"are in another order than when fitted: {listed(fitted.columns or ())}"


def _shown(feature: Feature, setting: str) -> str:
    """One setting of a feature as text, which is the same for equal settings."""
    value = getattr(feature, setting)
    if value is None:
        return "not set"
    if setting == "transform" and value:
        return value.name or str(value.model_dump(exclude_defaults=True))
    if setting == "propagate" and value:
        return str(value.model_dump(exclude_defaults=True))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def check_same_shapes(schema: Schema, layout: DatasetSchema, earlier: DatasetSchema) -> None:
    """Refuse features whose width or dtype has changed, as that of a pattern of columns can."""
    _check_section(schema, "nodes", layout.nodes, earlier.nodes)
    _check_section(schema, "edges", layout.edges, earlier.edges)


def _check_section(
    schema: Schema, section: str, shapes: Mapping[str, NodeShape], earlier_shapes: Mapping[str, NodeShape]
) -> None:
    for name in shapes.keys() & earlier_shapes.keys():
        now = shapes[name]
        then = earlier_shapes[name]
        if list(now.features.items()) != list(then.features.items()):
            message = f"are {_listed_features(now)}, but the fitted dataset has {_listed_features(then)}"
            raise schema.error((section, name, "features"), message, _FIX)


def _listed_features(shape: NodeShape) -> str:
    return listed(f"{name} {feature}" for name, feature in shape.features.items())
