"""The schema of one feature or typed sample column."""

import math
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field

from graphetl import limits
from graphetl.schema.base import Count, Mistake, Name, Section, shorthand
from graphetl.schema.ranges import ColumnNames, check_ranges
from graphetl.schema.sampling import Propagation

_NAMED_TRANSFORMS = ("zscore", "minmax", "log1p", "category", "one_hot")
_FLOATS = ("float32", "float64")
_FLOAT32_LIMIT = 3.4e38
_INT64_LIMIT = 1 << 63


class Transform(Section):
    """What is done to a feature's values after they are read. It has exactly one key."""

    name: Literal["zscore", "minmax", "log1p", "category", "one_hot"] | None = None
    """A transform that takes no argument. The name alone may stand for this section."""
    hash: Annotated[Count, Field(lt=_INT64_LIMIT)] | None = None
    """Hash text into this many slots."""
    buckets: list[float] | None = None
    """Rising boundaries; a value becomes the number of boundaries at or below it."""

    def check(self) -> None:
        """Exactly one transform is named, and its boundaries rise."""
        if len(self.model_fields_set) != 1 or not (self.name or self.hash or self.buckets):
            raise Mistake(f"a transform is one of {', '.join(_NAMED_TRANSFORMS)}, {{hash: N}} or {{buckets: [...]}}")
        if self.buckets and any(low >= high for low, high in pairwise(self.buckets)):
            raise Mistake("the boundaries must rise", "buckets")

    @property
    def kind(self) -> str:
        """The transform's name, which for the two that take an argument is `hash` or `buckets`."""
        if self.name:
            return self.name
        return "hash" if self.hash else "buckets"

    @property
    def reads_text(self) -> bool:
        """Whether it takes cells as text rather than as numbers."""
        return self.kind in ("category", "one_hot", "hash")

    @property
    def gives_index(self) -> bool:
        """Whether it gives the number of a slot, as for an embedding, rather than floats."""
        return self.kind in ("category", "hash", "buckets")

    @property
    def fitted_kind(self) -> str | None:
        """`kind`, if it first learns something from the training values."""
        return self.kind if self.kind in ("zscore", "minmax", "category", "one_hot") else None


class Feature(Section):
    """Values that models read, for each node, edge or sample: their columns, type and transform."""

    column: Name | None = None
    """The column that holds the feature. Default: the feature's name."""
    columns: ColumnNames | None = None
    """One column per value: names, ranges such as f0..f99, or patterns such as word_*."""
    type: Literal["dense", "sparse_kv", "sparse_k", "age"] = "dense"
    """`age` reads no column: it is the days from the row's time to the sample's."""
    dim: Annotated[Count, Field(lt=_INT64_LIMIT)] | None = None
    """Values per row; for a sparse feature, the number of possible keys."""
    dtype: Literal["float32", "float64", "int64", "string"] | None = None
    """Default: float32."""
    sep: Name | None = None
    """What stands between the values in a cell. Default: white space, or a comma or semicolon between numbers."""
    part: Annotated[int, Field(strict=True, ge=0, le=limits.DENSE_WIDTH)] | None = None
    """Which piece, from 0, of a cell that packs several features."""
    part_sep: Name = "\t"
    """What stands between those pieces."""
    fill: int | float | str | None = None
    """The value of an empty cell. For floats, `mean` is that of the training values."""
    transform: Annotated[Transform, shorthand("name", Literal[_NAMED_TRANSFORMS], Transform)] | None = None
    """What is done to the values. It is fitted on training data."""
    propagate: Annotated[Propagation, shorthand("hops", int, Propagation)] | None = None
    """Replace the feature by means over each node's neighbours."""

    def check(self) -> None:
        """The keys fit the feature's type, and the dtype fits the transform, the propagation and the fill."""
        if self.part is None:
            self.refuse("needs `part`", "part_sep")
        if self.columns:
            self.refuse("cannot be combined with `columns`", "column", "sep", "part")
            check_ranges(self.columns, "columns")
        if self.type == "dense":
            self._check_dense()
        elif self.type == "age":
            self._check_age()
        else:
            self._check_sparse()
        if self.transform:
            self._check_transform(self.transform)
        if self.propagate and (self.value_dtype not in _FLOATS or self.type == "sparse_k"):
            raise Mistake("means need float32 or float64 values, dense or sparse_kv", "propagate")
        if self.fill is not None and self.read_dtype != "string":
            self._check_fill(self.fill)

    def _check_dense(self) -> None:
        width = max(self.dim or 0, len(self.columns or ()))
        if width > limits.DENSE_WIDTH:
            raise Mistake(f"a dense feature can be {limits.DENSE_WIDTH:,} wide; use a sparse type for more", "dim")

    def _check_age(self) -> None:
        self.refuse("is not for an age, which is one number", "column", "columns", "dim", "sep", "part", "propagate")
        if self.read_dtype not in _FLOATS:
            raise Mistake("an age is a float, and takes only the transforms of numbers", "type")

    def _check_sparse(self) -> None:
        self.refuse("is for dense features; an empty sparse cell has no keys", "columns", "fill")
        has_only_keys = self.type == "sparse_k"
        allowed = ("category", "hash") if has_only_keys else ("log1p",)
        if self.transform and self.transform.kind not in allowed:
            raise Mistake(f"a {self.type} feature takes only {' or '.join(allowed)}", "transform")
        if self.transform and has_only_keys:
            self.refuse("is set by the transform", "dim")
        elif self.dim is None and self.dtype != "string":
            raise Mistake("a sparse feature needs `dim`, the number of possible keys")
        refused_dtypes = _FLOATS if has_only_keys else ("string",)
        if self.dtype in refused_dtypes:
            raise Mistake(f"a {self.type} feature cannot be {self.dtype}", "dtype")

    def _check_transform(self, transform: Transform) -> None:
        allowed = ("int64",) if transform.gives_index else _FLOATS
        if self.value_dtype not in allowed:
            raise Mistake(f"{transform.kind} gives {' or '.join(allowed)}, not {self.dtype}", "dtype")

    def _check_fill(self, fill: float | str) -> None:
        if self.fills_with_mean:
            return
        if isinstance(fill, str):
            raise Mistake("must be a number, or for floats `mean`", "fill")
        if self.read_dtype == "int64" and not (fill == int(fill) and abs(fill) < _INT64_LIMIT):
            raise Mistake("must be a whole number", "fill")
        if self.read_dtype == "float32" and abs(fill) > _FLOAT32_LIMIT:
            raise Mistake("is too large for float32", "fill")

    @property
    def fills_with_mean(self) -> bool:
        """Whether an empty cell gets the mean of the training values. For text, `mean` is a word like any other."""
        return self.fill == "mean" and self.read_dtype in _FLOATS

    @property
    def empty_value(self) -> float:
        """The number that an empty cell is read as. NaN marks it until the mean is known, as no cell may hold that."""
        if isinstance(self.fill, str):
            return math.nan
        return self.fill or 0

    @property
    def value_dtype(self) -> str:
        """The dtype that samples hold."""
        if self.dtype:
            return self.dtype
        holds_indexes = self.type == "sparse_k" or (self.transform is not None and self.transform.gives_index)
        return "int64" if holds_indexes else "float32"

    @property
    def read_dtype(self) -> str:
        """The dtype that cells are parsed as, before any transform."""
        if self.transform:
            return "string" if self.transform.reads_text else "float64"
        return self.value_dtype
