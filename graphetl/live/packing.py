"""Records of arrays as JSON beside array files, and back. The names of the records and their fields are the format."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from graphetl.arrays.types import Array
from graphetl.arrays.values import Sparse, Texts
from graphetl.graph.adjacency import Adjacency
from graphetl.graph.ages import Age
from graphetl.graph.graph import EdgeSet, Graph, HopIndex, NodeSet
from graphetl.graph.ids import SortedIds
from graphetl.graph.pairs import PairKeys
from graphetl.live.moments import RequestClock
from graphetl.live.records import LiveGraph, LiveNegatives, LiveSamples
from graphetl.live.serving import AttributeType, LiveRequests, Period, RootNodes, View
from graphetl.records.items import Store
from graphetl.records.scaling import Scaling
from graphetl.records.seeds import AttributeValues, Roots
from graphetl.sampling.partner_request import Links, PartnerRequest, Pool
from graphetl.sampling.plan import DrawRule, FilterColumn, Plan, SavedFilter, Step, Walk

_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        *(LiveGraph, LiveSamples, LiveNegatives),
        *(View, LiveRequests, RootNodes, SortedIds, AttributeType, RequestClock, Period),
        *(Graph, NodeSet, EdgeSet, HopIndex, Adjacency, Age, Scaling),
        *(Plan, Walk, Step, DrawRule, SavedFilter, FilterColumn),
        *(PartnerRequest, Links, Pool, PairKeys),
        *(Roots, AttributeValues, Sparse, Texts),
    )
}


class Packer:
    """Turns records into JSON. `arrays` collects the files that this names, by path, and starts with those given.

    An array that several records share is written once.
    """

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = dict(arrays)
        self._paths = {id(array): path for path, array in arrays.items()}
        self._first_number = len(arrays)

    def pack(self, value: Any) -> Any:
        """The JSON for a record, or for any value that a record holds."""
        if isinstance(value, np.ndarray):
            return {"array": self._path_of(value)}
        if isinstance(value, Store):  # the files of shared features have its content
            return {"store": None}
        if type(value) in _RECORDS.values():
            return {"record": type(value).__name__, "fields": self._packed_fields(value)}
        if isinstance(value, Mapping):
            return {"pairs": [[key, self.pack(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            return [self.pack(item) for item in value]
        if isinstance(value, np.uint64):
            return {"uint64": int(value)}
        if isinstance(value, np.generic):
            return value.item()
        return value if isinstance(value, str | int | float | None) else self.pack(value.saved())  # a filter

    def _path_of(self, array: Array) -> str:
        if id(array) not in self._paths:
            path = f"_graph/{len(self.arrays) - self._first_number}.npy"
            self._paths[id(array)] = path
            self.arrays[path] = array
        return self._paths[id(array)]

    def _packed_fields(self, record: Any) -> dict[str, Any]:
        names = [field.name for field in fields(record)] if is_dataclass(record) else record._fields
        values = {name: getattr(record, name) for name in names}
        if isinstance(record, Plan) and record.held_out is record.training:
            values["held_out"] = None
        return {name: self.pack(value) for name, value in values.items()}


def unpack(packed: Any, array_at: Callable[[str], Array]) -> Any:
    """The inverse of `Packer.pack`, but every store is empty. `array_at` gives the array in a file."""
    match packed:
        case {"array": path}:
            return array_at(path)
        case {"store": None}:
            return Store({})
        case {"record": name, "fields": packed_fields}:
            return _revived(_RECORDS[name](**{key: unpack(value, array_at) for key, value in packed_fields.items()}))
        case {"pairs": pairs}:
            return {key: unpack(item, array_at) for key, item in pairs}
        case {"uint64": number}:
            return np.uint64(number)
        case list():
            return [unpack(item, array_at) for item in packed]
    return packed


def _revived(record: Any) -> Any:
    if isinstance(record, Plan) and record.held_out is None:
        return replace(record, held_out=record.training)
    if isinstance(record, SavedFilter):  # only such a filter makes the read side load SQL, which is on the build side
        return import_module("graphetl.preparing.conditions").Condition.restored(record)
    return record
