"""Turn node, edge and label tables into sampled subgraphs for graph neural networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphetl.errors import DataError, DatasetError, GraphETLError, RequestError, SchemaError, StoreError

if TYPE_CHECKING:
    from graphetl.building.build import build, validate
    from graphetl.building.estimate import estimate
    from graphetl.loading.batch import Batch
    from graphetl.loading.collate import Collate
    from graphetl.loading.dataset import Dataset
    from graphetl.loading.decoding import decode
    from graphetl.loading.graph import Graph
    from graphetl.loading.loader import Loader
    from graphetl.records.subgraphs import Subgraphs
    from graphetl.scoring.sample import sample
    from graphetl.verification.verify import verify

__version__ = "0.3.0"
__all__ = [
    "Batch",
    "Collate",
    "DataError",
    "Dataset",
    "DatasetError",
    "Graph",
    "GraphETLError",
    "Loader",
    "RequestError",
    "SchemaError",
    "StoreError",
    "Subgraphs",
    "build",
    "decode",
    "estimate",
    "sample",
    "validate",
    "verify",
]

# Imported on first use: the read side must never load polars, and `--help` must load nothing.
_HOMES = {
    "build": "building.build",
    "validate": "building.build",
    "estimate": "building.estimate",
    "Batch": "loading.batch",
    "Collate": "loading.collate",
    "decode": "loading.decoding",
    "Dataset": "loading.dataset",
    "Graph": "loading.graph",
    "Loader": "loading.loader",
    "Subgraphs": "records.subgraphs",
    "sample": "scoring.sample",
    "verify": "verification.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphetl' has no attribute {name!r}")
    return getattr(import_module(f"graphetl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
