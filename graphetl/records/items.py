"""The ids and features of some nodes or edges, which stay in their store until they are asked for."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from graphetl.arrays.scattered import ScatteredRows
from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import I64, Array
from graphetl.arrays.values import Sparse, Texts, Values, take


class Store:
    """The ids and features of one node type or edge type, by row.

    A feature may still lie in the messages, and ids may be a function that decodes them when they are wanted.
    A store in files has `check_rows`, which raises if any of some rows is damaged. In a store that `is_whole_type`, a
    node's row is its `n_id`. A store that was copied from such a one remembers the `n_id` of each of its rows.
    """

    def __init__(
        self,
        columns: Mapping[str, Values | ScatteredRows],
        ids: Texts | Callable[[], Texts] | None = None,
        check_rows: Callable[[I64], None] | None = None,
        *,
        is_whole_type: bool = False,
        n_id: I64 | None = None,
    ) -> None:
        self.columns = columns
        self.ids = ids
        self.check_rows = check_rows
        self.is_whole_type = is_whole_type
        self._n_id = n_id

    def __deepcopy__(self, _: object) -> "Store":
        """A store never changes, and may be as large as the dataset."""
        return self

    @property
    def is_empty(self) -> bool:
        """Whether it has neither ids nor features."""
        return self.ids is None and not self.columns

    @cached_property
    def features(self) -> dict[str, Values]:
        """All rows of each feature."""
        return self.features_at(None)

    def features_at(self, rows: I64 | None) -> dict[str, Values]:
        """A copy of some rows of each feature, or else all its rows."""
        return {
            name: column.take(rows) if isinstance(column, ScatteredRows) else take(column, rows)
            for name, column in self.columns.items()
        }

    def n_id_at(self, rows: I64 | None) -> I64 | None:
        """The numbers of some rows within their whole type, or None if the store does not know them."""
        if self.is_whole_type and rows is not None:
            return rows.copy()  # users may change it, and kernels trust `rows`
        return None if self._n_id is None else take(self._n_id, rows)


class Items:
    """The nodes or the edges of one type in a batch. A subclass is a dataclass that says in which order they stand."""

    store: Store
    rows: I64 | None  # [items]: their rows in the store; None if they are all of it, in order
    own_features: Mapping[str, Array] = MappingProxyType({})  # [items, dim]: those that depend on the sample

    def __len__(self) -> int:
        raise NotImplementedError

    def store_rows(self, positions: I64) -> I64:
        """The store's rows for some of these items."""
        return positions if self.rows is None else self.rows.take(positions)

    @cached_property
    def n_id(self) -> I64 | None:
        """[items]: each one's number within its whole type, or None unless the dataset has shared features."""
        return self.store.n_id_at(self.rows)

    @cached_property
    def id_texts(self) -> Texts | None:
        """The ids as one flat column, or None if the dataset keeps no ids for this type."""
        ids = self.store.ids
        if ids is None:
            return None
        return take(ids() if callable(ids) else ids, self.rows)

    @cached_property
    def ids(self) -> Array | None:
        """The ids as [items] Python strings, or None if the dataset keeps no ids for this type."""
        return None if self.id_texts is None else self.id_texts.to_numpy()

    @cached_property
    def features(self) -> dict[str, Any]:
        """The features by name. A dense one is [items, dim]; a sparse one has `indptr`, `keys` and `values`."""
        return {name: _with_python_strings(values) for name, values in self.feature_columns.items()}

    @cached_property
    def feature_columns(self) -> dict[str, Values]:
        """As `features`, but text stays in flat columns."""
        return self.store.features_at(self.rows) | dict(self.own_features)

    def located(self, feature: str) -> tuple[Values | ScatteredRows, I64 | None]:
        """The column that a feature lies in, and these items' rows there, which are as `rows`."""
        if feature in self.own_features:
            return self.own_features[feature], None
        return self.store.columns[feature], self.rows

    def __getstate__(self) -> dict[str, Any]:
        """Only these rows travel between processes, never the store or the shard behind them."""
        own_store = Store(self.feature_columns, self.id_texts, n_id=self.n_id)
        return vars(replace(self, store=own_store, rows=None))  # type: ignore[type-var]

    def __repr__(self) -> str:
        shapes = [f"{name}={describe(values)}" for name, values in self.features.items()]
        contents = ", ".join([f"{len(self):,}", *shapes])
        return f"{type(self).__name__}({contents})"


def _with_python_strings(values: Values) -> Array | Sparse:
    if isinstance(values, Texts):
        return values.to_numpy().reshape(-1, values.width)
    if isinstance(values, Sparse) and isinstance(values.keys, Texts):
        return replace(values, keys=values.keys.to_numpy())
    return values


def describe(values: Array | Sparse) -> str:
    """A column's dtype and shape, as in float32[512, 64]."""
    if isinstance(values, Sparse):
        dtype = "sparse"
    elif values.dtype == object:
        dtype = "str"
    else:
        dtype = str(values.dtype)
    return f"{dtype}{list(values.shape)}"
