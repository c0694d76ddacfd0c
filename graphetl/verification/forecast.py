"""Compute a forecast's labels again, by a join. It shares no rule about times or aggregates with the build."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from graphetl.arrays.segments import expand, offsets_of, owners, slabs
from graphetl.arrays.types import I64, Mask
from graphetl.preparing.inputs import Inputs
from graphetl.records.seeds import AttributeValues
from graphetl.sql.aggregates import COUNT_DISTINCT
from graphetl.sql.values import Type, Value
from graphetl.tasks.events import typed_result
from graphetl.tasks.forecast import event_arguments, label_of, label_values
from graphetl.tasks.grid import horizon_of
from graphetl.tasks.labels import LABEL
from graphetl.verification.truth import add_mirrors

_PAIRS_AT_ONCE = 1 << 19
_FUNCTIONS = {"SUM": "sum", "AVG": "mean", "MIN": "min", "MAX": "max", "BOOL_OR": "max", "BOOL_AND": "min"}


def wrong_labels(inputs: Inputs) -> Mask:
    """Which samples have another label than their root's events in [time, time + horizon) give."""
    schema = inputs.schema
    samples = inputs.samples
    label = label_of(schema)
    arguments = event_arguments(schema, inputs.nodes, inputs.edges)
    chunks: dict[str, list[pl.DataFrame]] = {name: [] for name in label.aggregates}
    for pairs in _join_samples_and_events(inputs):
        for name, (function, _) in label.aggregates.items():
            chunks[name].append(_aggregate_by_sample(pairs, function, arguments[name]))
    all_samples = pl.DataFrame({"sample": np.arange(len(samples))})
    results = {}
    for name, (function, _) in label.aggregates.items():
        found = all_samples.join(pl.concat(chunks[name]), on="sample", how="left", maintain_order="left")["value"]
        if function in _FUNCTIONS:
            values = np.asarray(arguments[name].values)
            results[name] = typed_result(function, found.fill_null(0).to_numpy(), found.is_null().to_numpy(), values)
        else:
            results[name] = Value(Type.NUMBER, found.fill_null(0).cast(pl.Int64).to_arrow())
    expected, is_null = label_values(schema, label, results)
    made = samples.columns[LABEL]
    numbers = made[:, 0] if isinstance(made, np.ndarray) else made.to_numpy().astype(np.float64)  # type: ignore[union-attr]
    return is_null | ~np.isclose(numbers, expected, rtol=1e-6, atol=1e-9)


def _aggregate_by_sample(pairs: pl.DataFrame, function: str, argument: AttributeValues) -> pl.DataFrame:
    values = np.asarray(argument.values)
    valid = values if function == "COUNT" else argument.valid
    assert valid is not None
    events = pairs["event"].to_numpy()
    method = {"COUNT": "len", COUNT_DISTINCT: "n_unique", **_FUNCTIONS}[function]
    counted = pairs.with_columns(value=values[events]).filter(valid[events])
    return counted.group_by("sample").agg(getattr(pl.col("value"), method)())


def _list_events(inputs: Inputs) -> pl.DataFrame:
    """Return the root, the time and the row of each event, sorted. An undirected edge is there for both its ends."""
    schema = inputs.schema
    links = inputs.edges[schema.events.edge_table]
    events = pl.DataFrame({**links.nodes, "time": links.times, "event": np.arange(links.count)})
    if schema.edges[schema.events.edge_table].undirected:
        events = add_mirrors(events)
    return events.select(root=pl.col(schema.events.end).cast(pl.Int64), time="time", event="event").sort("root", "time")


def _join_samples_and_events(inputs: Inputs) -> Iterator[pl.DataFrame]:
    """Yield a row for each sample and each event in its horizon, in chunks of bounded size that split no sample."""
    samples = inputs.samples
    assert samples.times is not None
    events = _list_events(inputs)
    distinct_times = np.unique(events["time"].to_numpy())

    def compute_sort_keys(roots: I64, times: I64) -> I64:
        return roots * (len(distinct_times) + 1) + distinct_times.searchsorted(times)

    event_keys = compute_sort_keys(events["root"].to_numpy(), events["time"].to_numpy())
    roots = samples.roots[0].nodes.keys
    horizon = horizon_of(inputs.schema, inputs.timing.clock)
    starts = event_keys.searchsorted(compute_sort_keys(roots, samples.times))
    counts = event_keys.searchsorted(compute_sort_keys(roots, samples.times + horizon)) - starts
    event_rows = events["event"].to_numpy()
    for chunk in slabs(offsets_of(counts), _PAIRS_AT_ONCE):
        rows = event_rows[expand(starts[chunk], counts[chunk])]
        yield pl.DataFrame({"sample": chunk.start + owners(counts[chunk]), "event": rows})
