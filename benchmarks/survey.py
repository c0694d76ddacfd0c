"""Every command and public Python entry on a tiny and a large input, and every shape against the plain one."""

import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import graphetl
from harness import GRAPHETL, best, fresh, remove_outputs, report, run, seconds_of, size_of
from shapes import (
    AGL_SPEC,
    CHANGES,
    LARGE,
    TINY,
    Change,
    bad_rows,
    plain,
    schema_of,
    sparse_features,
    uuid_ids,
    wide_table,
)

BATCH_SIZE = 512
WITH_A_READING_TARGET = (wide_table, sparse_features, uuid_ids)
ADAPTERS = {"to_torch": "torch", "to_pyg": "torch_geometric", "to_dgl": "dgl", "to_paddle": "paddle", "to_pgl": "pgl"}
COMPILE_ALL_KERNELS = """
import time, graphetl.building.build, graphetl.loading.loader
from graphetl.arrays.jit import COMPILERS
started = time.perf_counter()
print(len([compile() for compile in COMPILERS]), time.perf_counter() - started)
"""


class Stage(NamedTuple):
    """Reading, building or loading one shape: the call, and how much it gets through in each unit that applies."""

    call: Callable[[], object]
    amounts: dict[str, int]


def commands() -> None:
    """Each command as a whole process."""
    help_seconds = min(run(*GRAPHETL, "--help").seconds for _ in range(3))
    report("`--help`", f"{help_seconds:.2f} s", "0.3 s", help_seconds <= 0.3)

    tiny = _command_seconds(TINY)
    large = _command_seconds(LARGE)
    for name in tiny:
        figure = f"{tiny[name]:.2f} s tiny, {large[name]:.2f} s large"
        if name == "inspect SHARD":
            report(f"`{name}`", figure, "1.5 s", max(tiny[name], large[name]) <= 1.5)
        else:
            report(f"`{name}`", figure)
    ratio = large["verify --schema"] / large["build"]
    report("`verify --schema`, large", f"{ratio:.1f}x the build", "3x", ratio <= 3)
    remove_outputs("commands", "live", "sampled", "csv", "imported")

    clean_seconds = best(lambda: run(*GRAPHETL, "validate", "--schema", schema_of(plain)))
    bad_seconds = best(lambda: run(*GRAPHETL, "validate", "--schema", schema_of(bad_rows), expect=1))
    ratio = bad_seconds / clean_seconds
    report("`validate`, 1.2 million bad rows", f"{ratio:.1f}x a clean run", "2x", ratio <= 2)


def _command_seconds(nodes: int) -> dict[str, float]:
    """The time of each command on the plain graph. Later commands read what earlier ones wrote."""
    schema = schema_of(plain, nodes)
    out = fresh("commands")
    exported = fresh("csv")
    agl_tables = [f"--input_{table}_table_name=t.csv" for table in ("node", "edge", "label")]
    command_lines = {
        "init": ["init", *schema.parent.glob("*.csv")],
        "validate": ["validate", "--schema", schema],
        "build --dry-run": ["build", "--schema", schema, "--dry-run"],
        "build": ["build", "--schema", schema, "--out", out],
        "build, unchanged": ["build", "--schema", schema, "--out", out],
        "build --samples live": ["build", "--schema", schema, "--out", fresh("live"), "--samples", "live"],
        "sample": ["sample", out, "--out", fresh("sampled")],
        "inspect SHARD": ["inspect", out / "all/part-00000.parquet"],
        "inspect DATASET": ["inspect", out],
        "inspect --sample": ["inspect", out, "--sample", 7],
        "inspect --html": ["inspect", out, "--html", out / "page.html"],
        "verify": ["verify", out],
        "verify --schema": ["verify", out, "--schema", schema],
        "agl schema": ["agl", "schema", *agl_tables, "--subgraph_spec", AGL_SPEC],
        "agl export": ["agl", "export", out, exported],
        "agl import": ["agl", "import", exported / "all.csv", "--spec", AGL_SPEC, "--out", fresh("imported")],
    }
    return {name: run(*GRAPHETL, *arguments).seconds for name, arguments in command_lines.items()}


def compiling() -> None:
    """Every kernel, compiled into an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        output = run(sys.executable, "-c", COMPILE_ALL_KERNELS, env={"NUMBA_CACHE_DIR": cache}).output
    count, seconds = output.split()[-2:]
    report(f"compiling all {count} kernels", f"{float(seconds):.1f} s", "15 s", float(seconds) <= 15)


def python() -> None:
    """Each public call, in a process that has already imported graphetl. Adapters need their framework."""
    tiny = _call_seconds(TINY)
    large = _call_seconds(LARGE)
    for name in tiny:
        report(f"`{name}`", f"{1000 * tiny[name]:,.2f} ms tiny, {1000 * large[name]:,.2f} ms large")
    remove_outputs("python", "live", "built")


def _call_seconds(nodes: int) -> dict[str, float]:
    """The best time of each call on the plain graph."""
    schema = schema_of(plain, nodes)
    out = fresh("python")
    graphetl.build(schema, out)
    data = graphetl.Dataset(out)
    collate = graphetl.Collate(data.schema)
    rows = list(data[:BATCH_SIZE])
    batch = collate(rows)
    messages = [row["graph_feature"] for row in rows]
    live = graphetl.build(schema, fresh("live"), samples="live").path
    graph = graphetl.Graph(live)
    ids = list(graph.ids()[:BATCH_SIZE])
    calls = {
        "validate": lambda: graphetl.validate(schema),
        "estimate": lambda: graphetl.estimate(schema),
        "build": lambda: graphetl.build(schema, fresh("built")),
        "sample": lambda: graphetl.sample(live, fresh("built")),
        "verify": lambda: graphetl.verify(out),
        "Dataset": lambda: graphetl.Dataset(out),
        "data[i]": lambda: data[7],
        "decode": lambda: graphetl.decode(messages, data.schema),
        "Collate, in place": lambda: collate(data[:BATCH_SIZE]),
        "Collate, from dicts": lambda: collate(rows),
        "ids": lambda: collate(data[:BATCH_SIZE]).graph.nodes["n"].ids,
        "layers(2)": lambda: batch.graph.layers(2),
        "to_fixed_fanout([10, 10])": lambda: batch.to_fixed_fanout([10, 10]),
        "Graph": lambda: graphetl.Graph(live),
        "Graph.sample": lambda: graph.sample(ids),
        "Graph.n_id": lambda: graph.n_id(ids),
        "Graph.ids": graph.ids,
        "Graph.edges": graph.edges,
        "Graph.to_pyg": graph.to_pyg,
    }
    calls |= {name: getattr(batch, name) for name, framework in ADAPTERS.items() if find_spec(framework)}
    slow_calls = ("build", "sample", "verify")
    return {name: best(call, repeats=2 if name in slow_calls else 5) for name, call in calls.items()}


def shapes() -> None:
    """The rates of reading, building and loading each shape, and of small batches, against the plain case.

    Reading is in CSV bytes per second. The rest is in bytes out or in edges per second, whichever compares better.
    """
    plain_out = fresh("plain")
    plain_stages = _stages(schema_of(plain), plain_out)
    rates = {name: stage.amounts["bytes"] / best(stage.call, 2) for name, stage in plain_stages.items()}
    report("plain", ", ".join(f"{name} {rate / 1e6:,.0f} MB/s" for name, rate in rates.items()))
    for change in CHANGES:
        _compare_shape(change, plain_stages)
        remove_outputs(change.__name__)
    _compare_batch_size(graphetl.Dataset(plain_out), 32, plain_stages["load"])
    remove_outputs("plain", "shape")


def _stages(schema: Path, out: Path) -> dict[str, Stage]:
    """The stages of one shape, by name. The dataset that they load is built into `out`."""
    graphetl.build(schema, out)
    data = graphetl.Dataset(out)
    read = {"bytes": sum(table.stat().st_size for table in schema.parent.glob("*.csv"))}
    written = {"bytes": size_of(out), "edges": _load_epoch(data, BATCH_SIZE)}
    return {
        "read": Stage(lambda: graphetl.validate(schema), read),
        "build": Stage(lambda: graphetl.build(schema, fresh("shape")), written),
        "load": Stage(lambda: _load_epoch(data, BATCH_SIZE), written),
    }


def _load_epoch(data: graphetl.Dataset, batch_size: int) -> int:
    """Load one shuffled epoch, and return its number of edges."""
    batches = graphetl.Loader(data, batch_size, shuffle=True)
    return sum(len(edges) for batch in batches for edges in batch.graph.edges.values())


def _compare_shape(change: Change, plain_stages: dict[str, Stage]) -> None:
    stages = _stages(schema_of(change), fresh(change.__name__))
    ratios = {}
    for name, stage in stages.items():
        turns = 1 if name == "build" else 3
        ratios[name] = _relative_rate(stage, plain_stages[name], turns)
    tiny_seconds = best(lambda: graphetl.build(schema_of(change, TINY), fresh("shape")))

    judged = ["build", "load"]
    if change in WITH_A_READING_TARGET:
        judged.append("read")
    met = all(ratios[name] >= 0.5 for name in judged)
    figure = ", ".join(f"{name} {ratio:.2f}x" for name, ratio in ratios.items())
    report(change.__name__.replace("_", " "), f"{figure}; tiny {tiny_seconds * 1000:.0f} ms", "0.5x", met)


def _relative_rate(stage: Stage, plain_stage: Stage, turns: int) -> float:
    """A stage's rate as a multiple of the plain graph's. The machine's speed drifts, so the two are timed in turn."""
    plain_times = []
    times = []
    for _ in range(turns):
        plain_times.append(seconds_of(plain_stage.call))
        times.append(seconds_of(stage.call))
    relative_amount = max(amount / plain_stage.amounts[unit] for unit, amount in stage.amounts.items())
    return relative_amount * min(plain_times) / min(times)


def _compare_batch_size(data: graphetl.Dataset, batch_size: int, full_batches: Stage) -> None:
    seconds = best(lambda: _load_epoch(data, batch_size), 2)
    ratio = best(full_batches.call) / seconds
    report(f"batches of {batch_size}", f"{len(data) / seconds:,.0f} samples/s, {ratio:.2f}x", "0.5x", ratio >= 0.5)
