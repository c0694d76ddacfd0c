"""AGL's subgraph spec: the JSON that lists a job's node types, edge types, features and attributes."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from graphetl import limits
from graphetl.errors import GraphETLError
from graphetl.records.layout import EdgeShape, FeatureShape, NodeShape
from graphetl.storage.locations import Location
from graphetl.text import listed, quoted

Meaning = TypeVar("Meaning")

# AGL's spellings, and our word for each.
TRUTH = {"true": True, "false": False, "1": True, "0": False}
_FEATURE_TYPES = {"dense": "dense", "sparse_kv": "sparse_kv", "kv": "sparse_kv", "sparse_k": "sparse_k"}
_DTYPES = {
    **dict.fromkeys(("float32", "float"), "float32"),
    **dict.fromkeys(("float64", "double"), "float64"),
    **dict.fromkeys(("int64", "long", "int", "int32", "uint32", "uint64"), "int64"),
    "string": "string",
}
_LARGEST_SPARSE_DIM = 1 << 62


class Untranslatable(GraphETLError):
    """Something in AGL's flags or spec has no equivalent."""


@dataclass(frozen=True)
class Spec:
    """A subgraph spec in our words. The attributes are dtypes by name; a *seed* is AGL's word for a sample's row."""

    nodes: dict[str, NodeShape]
    edges: dict[str, EdgeShape]
    edge_attributes: dict[str, str]
    seed_attributes: dict[str, str]


def look_up(word: object, meanings: Mapping[str, Meaning], what: str) -> Meaning:
    """The meaning of one of AGL's words, in any case. `what` names the word in the error for an unknown one."""
    key = str(word).strip().lower()
    if key not in meanings:
        raise Untranslatable(f"cannot translate the {what} {quoted(str(word))}; graphetl knows {listed(meanings)}")
    return meanings[key]


def read_spec(spec_or_path: str) -> Spec:
    """The spec that is given either as JSON, with single or double quotes, or as the path of a file that holds it."""
    text = _json_text(spec_or_path)
    try:
        spec = _spec(json.loads(text))
    except KeyError as error:
        raise Untranslatable(f"the spec lacks the key {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise Untranslatable(f"the spec is not the JSON that AGL takes: {error}") from None
    _check_node_types(spec)
    return spec


def _json_text(spec_or_path: str) -> str:
    """The spec as strict JSON. Launcher scripts wrap it in quotes, and often use single quotes inside it."""
    if spec_or_path.lstrip(" \n\"'").startswith("{"):
        text = spec_or_path
    else:
        file = Location.of(spec_or_path)
        if not file.is_file():
            raise Untranslatable(f"the spec {quoted(spec_or_path)} is neither JSON nor a file")
        text = file.read().decode("utf-8-sig", "replace")
    text = text.strip(" \r\n\"'")
    uses_double_quotes = '"' in text and "{'" not in text
    return text if uses_double_quotes else text.replace("'", '"')


def _spec(content: dict[str, Any]) -> Spec:
    nodes = {node["node_name"]: NodeShape(ids=False, features=_features(node)) for node in content["node_spec"]}
    edges = {edge["edge_name"]: _edge_shape(edge) for edge in content.get("edge_spec", ())}
    seed = content.get("seed") or content.get("label") or {}
    edge_attributes = _attributes(content.get("edge_attr", ()))
    seed_attributes = _attributes(seed.get("attr", ()))
    return Spec(nodes, edges, edge_attributes, seed_attributes)


def _check_node_types(spec: Spec) -> None:
    for edge in spec.edges.values():
        for node_type in (edge.source, edge.target):
            if node_type not in spec.nodes:
                name = quoted(str(node_type))
                raise Untranslatable(f"the spec's edges name the node type {name}, which it does not have")
    if not spec.nodes:
        raise Untranslatable("the spec has no node type")


def _edge_shape(edge: dict[str, Any]) -> EdgeShape:
    """In AGL, messages flow from `n2` to `n1`."""
    return EdgeShape(ids=False, features=_features(edge), source=edge["n2_name"], target=edge["n1_name"])


def _features(owner: dict[str, Any]) -> dict[str, FeatureShape]:
    return {feature["name"]: _feature_shape(feature) for feature in owner.get("features") or ()}


def _feature_shape(feature: dict[str, Any]) -> FeatureShape:
    name = feature["name"]
    feature_type = look_up(feature["type"], _FEATURE_TYPES, "feature type")
    key_dtype = look_up(feature.get("key", "int64"), _DTYPES, "key type")
    dim = int(feature["dim"])
    dtype = look_up(feature.get("value", "float32"), _DTYPES, "value type")
    if feature_type == "sparse_k":  # it has keys only, and specs give their dtype under either name
        dtype = "string" if "string" in (key_dtype, dtype) else "int64"
    if feature_type == "sparse_kv" and (key_dtype != "int64" or dtype == "string"):
        raise Untranslatable(f"cannot translate the feature {quoted(name)}: sparse_kv needs integer keys and numbers")
    largest_dim = limits.DENSE_WIDTH if feature_type == "dense" else _LARGEST_SPARSE_DIM
    if not 0 < dim <= largest_dim:
        raise Untranslatable(f"cannot translate the feature {quoted(name)}: its dim is {dim:,}")
    return FeatureShape(feature_type, dim, dtype)


def _attributes(entries: Iterable[dict[str, str]]) -> dict[str, str]:
    """Each attribute's dtype, by name."""
    dtypes = {}
    for entry in entries:
        name = entry["field"]
        dtype = look_up(entry["dtype"], _DTYPES, "attribute type")
        # AGL rounds a float attribute, and any literal compared with it, to float32. In float64 both stay as written.
        dtypes[name] = "float64" if dtype == "float32" else dtype
    return dtypes
