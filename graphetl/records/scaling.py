"""The transforms of numbers, once they are fitted."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphetl.arrays.types import Array


class Scaling(NamedTuple):
    """A transform by name, or None for no change, with its fit as the manifest records it."""

    transform: str | None
    fit: Mapping[str, Any]
    buckets: Sequence[float]
    dtype: str  # of the final values

    def apply(self, values: Array) -> Array:
        """The new values, which have yet to be cast to `dtype`."""
        match self.transform:
            case "buckets":
                return np.searchsorted(self.buckets, values, "right")
            case "log1p":
                return np.log1p(values)
            case "zscore":
                return (values - self.fit["mean"]) / np.where(self.fit["std"], self.fit["std"], 1)
            case "minmax":
                span = np.subtract(self.fit["max"], self.fit["min"])
                return (values - self.fit["min"]) / np.where(span, span, 1)
        return values
