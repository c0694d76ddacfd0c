"""Features as the dense matrices that models expect."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np

from graphetl.arrays.memory import empty
from graphetl.arrays.types import Array
from graphetl.arrays.values import Sparse
from graphetl.errors import GraphETLError
from graphetl.records.items import Items
from graphetl.text import quoted

_EXACT_IN_FLOAT32 = 1 << 24


class InexactJoin(GraphETLError, ValueError):
    """Joining features into float32 would change a whole number."""


def matrices_of(items: Items, chosen: Sequence[str]) -> dict[str, Array]:
    """Each feature of numbers as [rows, dim], in its own dtype. A sparse one is made dense only if it is chosen."""
    matrices = {}
    for name, values in items.features.items():
        if isinstance(values, Sparse):
            if name in chosen:
                matrices[name] = values.to_dense()
        elif values.dtype != object:
            matrices[name] = values
    return matrices


def join(matrices: Mapping[str, Array], chosen: Sequence[str], joined_name: str, owner: str) -> Array:
    """The chosen matrices side by side in float32. There must be at least one."""
    parts = [matrices[name] for name in chosen]
    for name, part in zip(chosen, parts, strict=True):
        if (changed := _changed_number(part)) is not None:
            others = [other for other in chosen if other != name]
            raise InexactJoin(
                f"the feature {quoted(name)} of {owner} holds {changed:.0f}, which `{joined_name}` would change, as it "
                f"is float32: pass {joined_name}={{{owner!r}: {others!r}}} to leave it out, or give it a transform. "
                "It is still there, exactly, under its own name"
            )
    if len(parts) == 1:
        return parts[0].astype(np.float32, copy=False)
    out = empty((len(parts[0]), sum(part.shape[1] for part in parts)), np.float32)
    return np.concatenate(parts, axis=1, out=out, casting="unsafe")


def _changed_number(matrix: Array) -> Decimal | None:
    """A whole number in the matrix that float32 cannot hold, if there is one."""
    if matrix.dtype == np.float32 or not matrix.size:
        return None
    if matrix.min() >= -_EXACT_IN_FLOAT32 and matrix.max() <= _EXACT_IN_FLOAT32:
        return None
    with np.errstate(all="ignore"):
        narrow = matrix.astype(np.float32)
        is_changed = narrow.astype(matrix.dtype) != matrix
        if matrix.dtype.kind == "f":
            is_changed &= matrix % 1 == 0
        else:
            is_changed |= narrow >= 2.0**63
    return Decimal(matrix[is_changed][0].item()) if is_changed.any() else None
