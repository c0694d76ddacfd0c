"""Arrays and tensors of any library as Python values, without importing that library."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def is_sequence(value: Any) -> bool:
    """Return whether `value` holds several values. Text and 0-d arrays do not."""
    if isinstance(value, str | bytes) or getattr(value, "ndim", None) == 0:
        return False
    return isinstance(value, Iterable) or hasattr(value, "tolist")


def convert_to_python(value: Any) -> Any:
    """Return an array as nested lists, a 0-d array as a scalar, and any other value unchanged.

    datetime64 and float32 values become NumPy scalars, since Python's types would misstate their precision.
    """
    if not hasattr(value, "tolist") or isinstance(value, np.generic):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind == "M":
        array = value
    elif str(getattr(value, "dtype", "")).endswith("float32"):
        array = np.array(value.tolist(), np.float32)
    else:
        return value.tolist()
    return list(array) if array.ndim else array[()]
