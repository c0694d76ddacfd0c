"""Batches for Paddle's DataLoader, which silently ends the epoch at one that is not a list or dict with an array.

It calls a `collate_fn` exactly as other loaders do, so only the caller's frame can tell that it is the one asking.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphetl.loading.batch import Batch

_FRAMES_TO_LOADER = 2  # past this function and `Collate.__call__`


def fit_for_loader(result: Any, batch: Batch[Any], is_users_own: bool) -> Any:
    """For Paddle's loader, the pair (result, label), unless an `after` hook has made a list or dict. Else `result`."""
    caller = str(sys._getframe(_FRAMES_TO_LOADER).f_globals.get("__name__"))
    if not caller.startswith("paddle.io") or (is_users_own and isinstance(result, Sequence | Mapping)):
        return result
    label = batch.columns.get("label")
    return result, np.arange(len(batch)) if label is None or label.dtype == object else label
