"""What each transform learns from the training rows."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from graphetl.arrays.memory import Scratch
from graphetl.arrays.values import Sparse, Texts, Values
from graphetl.graph.ids import IdIndex
from graphetl.tables.words import category_words

Fit = dict[str, Any]  # as the manifest records it: "transform", and "categories", "min" and "max", or "mean" and "std"

_NUMBER_LENGTH = 30  # a category this long is not sorted as a number


class Unfit(ValueError):
    """A transform that cannot be fitted or applied."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.fix = fix


def _fit_categories(transform: str, pieces: Iterable[Values]) -> Fit:
    """The distinct words, sorted. If all are whole numbers, they are sorted as numbers."""
    index = IdIndex(Scratch())
    for piece in pieces:
        assert isinstance(piece, Texts | Sparse)
        index.add(category_words(piece))
    words = sorted(word for word in index.ids.to_numpy() if word)
    if all(word.removeprefix("-").isdecimal() and len(word) < _NUMBER_LENGTH for word in words):
        words.sort(key=int)
    return {"transform": transform, "categories": words}


def _fit_scale(transform: str, pieces: Iterable[Values]) -> Fit:
    """The range of each of a feature's columns for minmax, or its mean and standard deviation for zscore."""
    summaries = []
    for piece in pieces:
        assert isinstance(piece, np.ndarray)
        summaries.append((len(piece), piece.mean(axis=0), piece.var(axis=0), piece.min(axis=0), piece.max(axis=0)))
    counts, means, variances, lows, highs = map(np.array, zip(*summaries, strict=True))
    low = lows.min(axis=0)
    high = highs.max(axis=0)
    if transform == "minmax":
        return {"transform": transform, "min": low.tolist(), "max": high.tolist()}

    mean = np.average(means, axis=0, weights=counts)
    variance = np.average(variances + (means - mean) ** 2, axis=0, weights=counts)  # within and between the pieces
    std = np.sqrt(variance)
    if not np.isfinite(std).all():
        raise Unfit("the values are too large for zscore")
    is_constant = low == high  # rounding would leave a deviation that is tiny but not zero
    return {
        "transform": transform,
        "mean": np.where(is_constant, low, mean).tolist(),
        "std": np.where(is_constant, 0, std).tolist(),
    }


def _fit_means(transform: str, pieces: Iterable[Values]) -> Fit:
    """The mean of each of a feature's columns, over the values that are present."""
    summaries = []
    for piece in pieces:
        assert isinstance(piece, np.ndarray)
        summaries.append((np.nansum(piece, axis=0, dtype=np.float64), (~np.isnan(piece)).sum(axis=0)))
    sums, counts = np.sum(summaries, axis=0)
    if not counts.all():
        raise Unfit("has no mean, as it is empty in all training rows", "fill it with a number")
    if not np.isfinite(sums).all():
        raise Unfit("the values are too large for a mean")
    return {"transform": transform, "mean": (sums / counts).tolist()}


FITTERS: dict[str, Callable[[str, Iterable[Values]], Fit]] = {
    "category": _fit_categories,
    "one_hot": _fit_categories,
    "zscore": _fit_scale,
    "minmax": _fit_scale,
    "mean": _fit_means,
}
