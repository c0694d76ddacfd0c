"""Shared features: ids and features that are stored once, as array files under `_features`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from graphetl.arrays.segments import expand, slices
from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import I64, Array
from graphetl.arrays.values import Sparse, Texts, Values, from_parts, parts
from graphetl.errors import BadFile
from graphetl.records.items import Store
from graphetl.records.layout import DatasetSchema, FeatureShape, NodeShape
from graphetl.shards.array_files import ArrayFile
from graphetl.shards.manifest import Manifest
from graphetl.shards.stored import StoredFile, parsing
from graphetl.storage.checksums import Checklist
from graphetl.storage.locations import Location

Stores = Mapping[tuple[str, ...], Store]  # by "nodes" or "edges", and type

_IDS = FeatureShape("dense", 1, "string")
_LOOKUP_BYTES = 256  # finding a row's block takes about as long as checking this much


class _ColumnName(NamedTuple):
    """One stored column. Files are numbered, since users' names may be any text."""

    owner: tuple[str, str]
    feature: str | None  # None for the ids
    shape: FeatureShape
    stem: str


def _column_names(schema: DatasetSchema) -> Iterator[_ColumnName]:
    groups: list[tuple[str, Mapping[str, NodeShape]]] = [("nodes", schema.nodes), ("edges", schema.edges)]
    for group, shapes in groups:
        for number, (type_name, shape) in enumerate(shapes.items()):
            if shape.ids:
                yield _ColumnName((group, type_name), None, _IDS, f"_features/{group}-{number}-ids")
            for position, (name, feature) in enumerate(shape.features.items()):
                if name not in shape.ages:
                    yield _ColumnName((group, type_name), name, feature, f"_features/{group}-{number}-{position}")


def store_arrays(schema: DatasetSchema, stores: Stores) -> dict[str, Array]:
    """The files of a dataset with shared features, by path."""
    arrays: dict[str, Array] = {}
    for owner, feature, _, stem in _column_names(schema):
        values = stores[owner].ids if feature is None else stores[owner].features[feature]
        assert values is not None and not callable(values)
        arrays |= {f"{stem}.{part}.npy": array for part, array in parts(values).items()}
    return arrays


class SharedFeatures:
    """The array files of an open dataset. None is read before `stores` is."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self.files = [ArrayFile(StoredFile.of(manifest, entry)) for entry in manifest.feature_files]

    @cached_property
    def stores(self) -> Stores:
        """Each type's ids and features. A store's rows may be read once they have passed its `check_rows`."""
        return {owner: _store(columns) for owner, columns in self._columns.items()}

    def check_whole(self) -> None:
        """Check all ids and features, so that any of their rows may be read."""
        for columns in self._columns.values():
            for column in columns.values():
                column.check_whole()

    def node_ids(self, node_type: str) -> Texts:
        """All ids of a node type that keeps them, checked."""
        column = self._columns["nodes", node_type][None]
        column.check_whole()
        assert isinstance(column.values, Texts)
        return column.values

    @cached_property
    def _columns(self) -> dict[tuple[str, ...], dict[str | None, "_SharedColumn"]]:
        """For each type, its columns by feature. The ids are under None."""
        files_by_stem: dict[str, dict[str, ArrayFile]] = {}
        for file in self.files:
            stem, _, part = file.stored.entry.path.removesuffix(".npy").partition(".")
            files_by_stem.setdefault(stem, {})[part] = file
        by_owner: dict[tuple[str, ...], dict[str | None, _SharedColumn]] = {}
        for owner, feature, shape, stem in _column_names(self._manifest.schema):
            column = _SharedColumn(self._manifest.folder / stem, files_by_stem.get(stem, {}), shape)
            by_owner.setdefault(owner, {})[feature] = column
        return by_owner


def _store(columns: Mapping[str | None, "_SharedColumn"]) -> Store:
    first, *others = columns.values()
    for other in others:
        if len(other.values) != len(first.values):
            raise BadFile(other.stem, "is damaged: it has another number of rows than the rest")
    features = {name: column.values for name, column in columns.items() if name is not None}
    ids = columns[None].values if None in columns else None
    assert ids is None or isinstance(ids, Texts)
    return Store(features, ids, partial(_check_rows, list(columns.values())), is_whole_type=True)


def _check_rows(columns: Sequence["_SharedColumn"], rows: I64) -> None:
    for column in columns:
        column.check_rows(rows)


class _SharedColumn:
    """The ids or one feature of a type, in one file for each of its parts."""

    def __init__(self, stem: Location, files: Mapping[str, ArrayFile], shape: FeatureShape) -> None:
        self.stem = stem
        self._files = files
        self._lookups = 0
        self._is_checked = False
        self._whole = Checklist(1)
        arrays = {part: file.array for part, file in files.items()}
        with parsing(stem):
            self.values = from_parts(arrays, shape.dim)
            _check_types(self.values, shape)

    def check_rows(self, rows: I64) -> None:
        """Check what these rows hold. Once looking rows up has cost as much as checking the rest, check the rest."""
        if self._is_checked:
            return
        self._lookups += len(rows)
        if self._lookups * _LOOKUP_BYTES < sum(file.unchecked_bytes for file in self._files.values()):
            self._check_items(self.values, rows)
        else:
            self.check_whole()

    def check_whole(self) -> None:
        """Check all that has not been checked."""
        self._whole.require(np.array([0]), lambda _: self._check_all())
        self._is_checked = True

    def _check_items(self, values: Values, rows: I64) -> None:
        if isinstance(values, Texts):
            strings = expand(rows * values.width, np.full(len(rows), values.width))
            self._files["data"].check_rows(*self._spans("offsets", strings, len(values.data)))
        elif isinstance(values, Sparse):
            starts, stops = self._spans("indptr", rows, len(values.keys))
            if isinstance(values.keys, Texts):
                self._check_items(values.keys, expand(starts, stops - starts))
            for part in self._files.keys() & {"keys", "values"}:
                self._files[part].check_rows(starts, stops)
        else:
            self._files["values"].check_rows(rows, rows + 1)

    def _spans(self, part: str, items: I64, total: int) -> tuple[I64, I64]:
        """Where these items start and stop, by a part that holds offsets."""
        file = self._files[part]
        file.check_rows(items, items + 2)
        starts = file.array[items]
        stops = file.array[items + 1]
        self._check_spans(starts, stops, total)
        return starts, stops

    def _check_all(self) -> None:
        for file in self._files.values():
            file.check_all()
        values = self.values
        if isinstance(values, Sparse):
            self._check_offsets(values.indptr, len(values.keys))
            values = values.keys
        if isinstance(values, Texts):
            self._check_offsets(values.offsets, len(values.data))

    def _check_offsets(self, offsets: I64, total: int) -> None:
        for part in slices(len(offsets) - 1):
            self._check_spans(offsets[part], offsets[part.start + 1 : part.stop + 1], total)

    def _check_spans(self, starts: I64, stops: I64, total: int) -> None:
        """Kernels trust offsets, so even those that have their checksum must lie within their values."""
        if starts.min(initial=0) < 0 or stops.max(initial=0) > total or (starts > stops).any():
            raise BadFile(self.stem, "is damaged: its offsets do not fit its values")


def _check_types(values: Values, shape: FeatureShape) -> None:
    if isinstance(values, Texts):
        fits = _is_flat(values.offsets, "int64") and _is_flat(values.data, "uint8") and shape.dtype == "string"
    elif isinstance(values, Sparse) and isinstance(values.keys, Texts):
        _check_types(values.keys, shape)
        fits = _is_flat(values.indptr, "int64")
    elif isinstance(values, Sparse):
        payload = values.keys if values.values is None else values.values
        fits = _is_flat(values.indptr, "int64") and _is_flat(values.keys, "int64") and _is_flat(payload, shape.dtype)
        fits = fits and len(payload) == len(values.keys)
    else:
        fits = values.shape[1:] == (shape.dim,) and values.dtype == shape.dtype
    if not fits:
        raise ValueError(f"it is not {shape}")


def _is_flat(array: Array, dtype: str) -> bool:
    return array.ndim == 1 and array.dtype == dtype
