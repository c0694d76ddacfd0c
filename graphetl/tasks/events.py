"""The events of a forecast by root and time, and a label's aggregates over runs of them."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from graphetl.arrays.segments import distinct, expand, offsets_of, slabs, sort_within
from graphetl.arrays.types import F64, I64, Array, Mask
from graphetl.records.seeds import AttributeValues
from graphetl.sampling.temporal import TemporalFilter
from graphetl.sql.aggregates import COUNT_DISTINCT, Aggregation
from graphetl.sql.values import Type, Value

_EXACT_IN_FLOAT64 = 1 << 53
# For each function, how two values combine, and the value that changes nothing.
_REDUCTIONS: dict[str, tuple[np.ufunc, float]] = {
    "SUM": (np.add, 0),
    "AVG": (np.add, 0),
    "MIN": (np.minimum, np.inf),
    "MAX": (np.maximum, -np.inf),
    "BOOL_AND": (np.minimum, 1),
    "BOOL_OR": (np.maximum, 0),
}


class Events:
    """Events in order of root, and then of time. An event's place in that order is its slot.

    `offsets` is [roots + 1], and partitions `times` and `rows` by root. `order` has each slot's row in its table.
    """

    def __init__(self, offsets: I64, times: I64, rows: I64) -> None:
        by_time = sort_within(offsets, times)
        self.offsets = offsets
        self.times = times.take(by_time)
        self.order = rows.take(by_time)

    def runs(self, roots: I64, since: I64, until: I64) -> tuple[I64, I64]:
        """Where the slots of each root's events in [since, until) start and stop."""
        starts = self.offsets.take(roots)
        stops = self.offsets.take(roots + 1)
        TemporalFilter(until, since).narrow_ranges(self.times, np.arange(len(roots) + 1), starts, stops)
        return starts, stops


def aggregate(
    aggregation: Aggregation, arguments: Mapping[str, AttributeValues], starts: I64, stops: I64
) -> dict[str, Value]:
    """Each aggregate's value for each run of slots. `arguments` are by slot, and the runs' starts must not fall."""
    results = {}
    for name, (function, _) in aggregation.aggregates.items():
        values = np.asarray(arguments[name].values)
        valid = values if function == "COUNT" else arguments[name].valid
        assert valid is not None
        counted_before = offsets_of(valid)
        counts = counted_before.take(stops) - counted_before.take(starts)
        if function == "COUNT":
            results[name] = Value(Type.NUMBER, pa.array(counts))
        elif function == COUNT_DISTINCT:
            firsts = counted_before.take(starts)
            results[name] = Value(Type.NUMBER, pa.array(_distinct_counts(values[valid].view(np.int64), firsts, counts)))
        else:
            results[name] = typed_result(
                function, _reduced(function, values, valid, starts, stops, counts), counts == 0, values
            )
    return results


def _reduced(function: str, values: F64, valid: Mask, starts: I64, stops: I64, counts: I64) -> F64:
    combine, neutral = _REDUCTIONS[function]
    padded = np.append(np.where(valid, values, neutral), neutral)  # so that a run may stop at the very end
    filled = np.flatnonzero(counts)
    bounds = np.column_stack([starts[filled], stops[filled]]).ravel()
    results = np.zeros(len(counts))
    results[filled] = combine.reduceat(padded, bounds)[::2]  # the odd ones are the gaps between the runs
    return results / np.maximum(counts, 1) if function == "AVG" else results


def typed_result(function: str, results: F64, is_null: Mask, arguments: Array) -> Value:
    """The results as SQL has them: true or false, whole numbers if all arguments are, and else floats."""
    if function.startswith("BOOL"):
        return Value(Type.BOOL, pa.array(results != 0, mask=is_null))
    is_whole = (np.floor(arguments) == arguments).all() and np.abs(results).max(initial=0) < _EXACT_IN_FLOAT64
    return Value(
        Type.NUMBER, pa.array(results.astype(np.int64) if is_whole and function != "AVG" else results, mask=is_null)
    )


def _distinct_counts(values: I64, starts: I64, counts: I64) -> I64:
    pieces = []
    for runs in slabs(offsets_of(counts)):
        offsets, _, _ = distinct(offsets_of(counts[runs]), values.take(expand(starts[runs], counts[runs])))
        pieces.append(np.diff(offsets))
    return np.concatenate(pieces)
