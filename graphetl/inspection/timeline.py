"""The label's mean over time, as SVG. For a label of 0 and 1, that is its rate."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from graphetl.arrays.types import Array
from graphetl.inspection.markup import Markup, tag
from graphetl.loading.dataset import Dataset

_MOST_POINTS = 60
_WIDTH = 240
_TOP = 14.0
_BOTTOM = 100.0


def draw_label_over_time(data: Dataset) -> Markup | None:
    """None unless each sample has a time, and a label that is one number. Each point has about as many times."""
    columns = data.rows.columns
    label = columns.get("label")
    time = columns.get(data.manifest.job.get("samples", {}).get("time"))
    if label is None or time is None or str(label.shape) not in ("int64", "float32", "float64"):
        return None
    if len(label.shape.classes or ()) > 2:  # the mean of class numbers means nothing
        return None
    written, ranks = _in_order(time.to_numpy())
    if len(written) < 2:
        return None

    point_count = min(len(written), _MOST_POINTS)
    points_of_times = np.arange(len(written)) * point_count // len(written)
    points = points_of_times[ranks]
    counts = np.bincount(points)
    means = np.bincount(points, label.to_numpy()) / counts
    lowest = min(means.min(), 0)
    xs = np.linspace(4, _WIDTH - 4, point_count).tolist()
    ys = (_BOTTOM - (_BOTTOM - _TOP) * (means - lowest) / ((means.max() - lowest) or 1)).tolist()
    starts = written[np.searchsorted(points_of_times, np.arange(point_count))]
    dots = [
        tag("circle", tag("title", f"from {start}: {mean:.4g} in {count:,} samples"), cx=x, cy=y, r=2, class_="line")
        for start, mean, count, x, y in zip(starts, means, counts, xs, ys, strict=True)
    ]
    line = tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True)), class_="line")
    axis = [
        tag("text", f"{means.min():.3g} to {means.max():.3g}", x=0, y=9, text_anchor="start"),
        tag("text", str(written[0])[:16], x=0, y=115, text_anchor="start"),
        tag("text", str(written[-1])[:16], x=_WIDTH, y=115, text_anchor="end"),
    ]
    return tag("svg", line, dots, axis, viewBox=f"0 0 {_WIDTH} 120")


def _in_order(cells: Array) -> tuple[Array, Array]:
    """The distinct times as they are written, the earliest first, and each cell's place among them.

    There are none if the cells are neither numbers nor ISO dates, as only a build knows how to read others.
    """
    encoded = pa.array(cells).dictionary_encode()
    for arrow_type in (pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowException):
            order = np.argsort(encoded.dictionary.cast(arrow_type).to_numpy())
            return np.asarray(encoded.dictionary)[order], np.argsort(order)[encoded.indices.to_numpy()]
    return cells[:0], np.zeros(0, np.int64)
