"""Live datasets: single requests and links beside PyG's loaders, opening, and a billion edges."""

import shutil
import sys
import time
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import polars as pl
import yaml

import graphetl
from harness import (
    BENCHMARKS,
    GRAPHETL,
    WORK,
    build_command,
    fresh,
    remove_outputs,
    report,
    run,
    seconds_of,
    size_of,
    workload_schema,
    workload_tables,
)

sys.path.insert(0, str(BENCHMARKS / "baselines"))

BATCH_SIZE = 512
ROUNDS = 7
SINGLE_BATCHES = 5000
EDGES_PER_NODE = 50
ROWS_PER_FILE = 12_500_000

# It is timed after its imports, and prints the seconds.
FIRST_REQUEST = """
import sys, time
from graphetl import Graph
started = time.perf_counter()
Graph(sys.argv[1]).sample(["17"])
print(time.perf_counter() - started)
"""


def requests() -> None:
    """One root at a time on `arxiv`, to a batch with features. Ours starts from an id, and PyG's from a number."""
    from torch_geometric.loader import NeighborLoader

    from pyg_baseline import read_workload  # it needs the peers' environment

    run(*build_command("arxiv", fresh("requests"), "--samples", "live"))
    graph = graphetl.Graph(WORK / "out/requests")
    peer = NeighborLoader(read_workload(workload_tables("arxiv")).graph, [10, 10], disjoint=True, is_sorted=True)
    ids = graph.ids()
    ways: dict[str, Callable[[int], Any]] = {
        "PyG": lambda node: peer([node]),
        "NumPy": lambda node: graph.sample([ids[node]]),
        "PyG's `Data`": lambda node: graph.sample([ids[node]], to="pyg"),
    }
    rng = np.random.default_rng(0)
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, ask in ways.items():
            seconds[name] += [seconds_of(lambda: ask(node)) for node in rng.integers(len(ids), size=1000).tolist()]  # noqa: B023

    peer_median = median(seconds.pop("PyG"))
    report("one request, PyG's NeighborLoader", f"{peer_median * 1e3:.3f} ms")
    for name, times in seconds.items():
        middle, slow = np.percentile(times, [50, 99])
        figure = f"{middle * 1e3:.3f} ms, {middle / peer_median:.2f}x PyG; 99% within {slow * 1e3:.2f} ms"
        target = ("1.5x, 1 ms", bool(middle <= 1.5 * peer_median and slow <= 1e-3)) if name == "NumPy" else ()
        report(f"one request, to {name}", figure, *target)
    remove_outputs("requests")


def single_batches() -> None:
    """Shuffled PyG batches of one `arxiv` sample, beside NeighborLoader's."""
    from torch_geometric.loader import NeighborLoader

    from pyg_baseline import read_workload  # it needs the peers' environment

    def rate(batches: Iterable[Any]) -> float:
        return SINGLE_BATCHES / seconds_of(lambda: sum(1 for _ in islice(batches, SINGLE_BATCHES)))

    whole = read_workload(workload_tables("arxiv")).graph
    peer = NeighborLoader(whole, [10, 10], batch_size=1, shuffle=True, disjoint=True, is_sorted=True)
    for samples in ("stored", "live"):
        out = fresh("singles")
        run(*build_command("arxiv", out, "--samples", samples))
        ours = graphetl.Loader(graphetl.Dataset(out)[:SINGLE_BATCHES], 1, shuffle=True, to="pyg")
        rounds = [(rate(ours), rate(peer)) for _ in range(ROUNDS)]
        own_rate = median(own for own, _ in rounds)
        speedup = median(own / other for own, other in rounds)
        report(f"batches of 1, {samples}", f"{own_rate:,.0f} samples/s, {speedup:.2f}x PyG", "1x", speedup >= 1)
    remove_outputs("singles")


def link_loaders() -> None:
    """Shuffled batches of links, each with one new negative, beside LinkNeighborLoader's.

    PyG's negatives may be links, and it hides no link from its sample. Ours are checked, and hidden.
    """
    from torch_geometric.loader import LinkNeighborLoader

    from pyg_baseline import read_workload  # it needs the peers' environment

    schema = yaml.safe_load(workload_schema("arxiv").read_text())
    schema["samples"] = {"level": "link", "edge": "default", "negatives": 1}
    schema_file = WORK / "arxiv_links.yaml"
    schema_file.write_text(yaml.safe_dump(schema))
    built = graphetl.build(schema_file, fresh("links"), data=workload_tables("arxiv"), samples="live")
    ours = graphetl.Loader(graphetl.Dataset(built.path), BATCH_SIZE, shuffle=True, to="pyg")
    ours.set_epoch(1)
    whole = read_workload(workload_tables("arxiv")).graph
    peer = LinkNeighborLoader(
        whole, [10, 10], batch_size=BATCH_SIZE // 2, shuffle=True, neg_sampling="binary", disjoint=True, is_sorted=True
    )

    def rate(batches: Iterable[Any]) -> float:
        started = time.perf_counter()
        return sum(len(batch.edge_label) for batch in batches) / (time.perf_counter() - started)

    # Ours draws all negatives as an epoch starts, so it is timed on whole epochs.
    rounds = [(rate(ours), rate(islice(peer, 1000))) for _ in range(3)]
    own_rate, peer_rate = map(median, zip(*rounds, strict=True))
    speedup = median(own / other for own, other in rounds)
    report("PyG LinkNeighborLoader, `arxiv`", f"{peer_rate:,.0f} samples/s")
    report(
        "`Loader` to PyG, links of `arxiv`, live", f"{own_rate:,.0f} samples/s, {speedup:.1f}x PyG", "3x", speedup >= 3
    )
    remove_outputs("links")


def opening() -> None:
    """`Graph(path)` and a first request on `products`, in a new process, with the files in the page cache."""
    out = fresh("opening")
    run(*build_command("products", out, "--samples", "live"))
    seconds = median(_first_request_seconds(out) for _ in range(5))
    report("`Graph` and a first request, `products`", f"{seconds:.2f} s", "0.5 s", seconds <= 0.5)
    remove_outputs("opening")


def _first_request_seconds(dataset: Path) -> float:
    return float(run(sys.executable, "-c", FIRST_REQUEST, dataset).output.split()[-1])


def billion_edges() -> None:
    """A live build of a billion edges beside one of an eighth of them, and loading from it. It needs 40 GB of disk."""
    eighth_seconds = 0.0
    for edge_count in (125_000_000, 1_000_000_000):
        tables = _write_large_graph(edge_count)
        out = fresh("billion")
        build = run(*GRAPHETL, "build", "--schema", tables / "schema.yaml", "--out", out, "--samples", "live")
        shutil.rmtree(tables)
        what = f"live build of {edge_count:,} edges"
        figure = f"{build.seconds:.0f} s, {build.peak_gb:.2f} GB of memory, {size_of(out) / 1e9:.1f} GB on disk"
        if eighth_seconds:
            ratio = build.seconds / eighth_seconds
            report(what, f"{figure}; {ratio:.1f}x an eighth", "10x, 4 GB", ratio <= 10 and build.peak_gb <= 4)
        else:
            eighth_seconds = build.seconds
            report(what, figure)

    _first_request_seconds(out)  # so that the files are in the page cache
    data = graphetl.Dataset(out)
    loader = graphetl.Loader(data, BATCH_SIZE, shuffle=True)
    first, later = (seconds_of(lambda: sum(map(len, loader))) for _ in range(2))
    report(
        "loading from it, hops 10 and 10", f"{len(data) / first:,.0f} samples/s at first, then {len(data) / later:,.0f}"
    )
    report("`Graph` and a first request to it", f"{_first_request_seconds(out):.1f} s")
    remove_outputs("billion")


def _write_large_graph(edge_count: int) -> Path:
    """CSV tables with heavy-tailed degrees, four features to a node, and a label for one node in twenty."""
    folder = fresh("large tables")
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    node_count = edge_count // EDGES_PER_NODE
    features = {f"f{number}": rng.integers(100, size=node_count, dtype=np.int8) for number in range(4)}
    pl.DataFrame({"id": np.arange(node_count), **features}).write_csv(folder / "nodes.csv")
    labelled = np.arange(0, node_count, 20)
    pl.DataFrame({"id": labelled, "label": labelled % 7}).write_csv(folder / "labels.csv")
    node_of_rank = rng.permutation(node_count).astype(np.int32)
    for number in range(edge_count // ROWS_PER_FILE):
        sources, targets = node_of_rank[(rng.random((2, ROWS_PER_FILE)) ** 2 * node_count).astype(np.int32)]
        pl.DataFrame({"source": sources, "target": targets}).write_csv(folder / f"edges-{number}.csv")
    schema = {
        "nodes": {"node": {"path": "nodes.csv", "id": "id", "features": {"x": {"columns": "f0..f3"}}}},
        "edges": {"edge": {"path": "edges-*.csv", "source": "source", "target": "target"}},
        "samples": {"path": "labels.csv", "root": "id", "columns": {"label": {"dtype": "int64"}}},
    }
    (folder / "schema.yaml").write_text(yaml.safe_dump(schema))
    return folder
