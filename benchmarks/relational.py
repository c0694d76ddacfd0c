"""A synthetic shop of 20 million rows in 6 tables: builds beside parsing, labels beside DuckDB, loading beside PyG."""

import sys
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import polars as pl
import yaml

import graphetl
from harness import GRAPHETL, WORK, best, fresh, outside_data, remove_outputs, report, run, workload_schema

ROWS = {
    "customers": 500_000,
    "stores": 1_000,
    "products": 99_000,
    "orders": 5_400_000,
    "items": 12_000_000,
    "reviews": 2_000_000,
}
FIRST_DAY = np.datetime64("2022-01-01", "s")
SECONDS = 3 * 365 * 86_400
BATCH_SIZE = 512

# The floor: a whole process that parses each table into typed columns, times included.
PARSING = """
import pathlib, sys, polars
for file in pathlib.Path(sys.argv[1]).glob("*.csv"):
    polars.read_csv(file, try_parse_dates=True)
"""
LABELS = """
CREATE OR REPLACE TABLE labels AS
WITH grid AS (
    SELECT time FROM generate_series(
        TIMESTAMP '2022-07-01', (SELECT MAX(placed_at) FROM orders) - INTERVAL 60 DAY, INTERVAL 60 DAY
    ) AS times(time)
)
SELECT customer_id, time, COALESCE(SUM(total) FILTER (placed_at >= time), 0) AS label
FROM grid JOIN orders ON placed_at >= time - INTERVAL 60 DAY AND placed_at < time + INTERVAL 60 DAY
GROUP BY customer_id, time
HAVING MIN(placed_at) < time
"""


def database_tables() -> Path:
    """The folder of the tables, which are written on first use. Orders stand in order of time, as in an export."""
    folder = WORK / "database"
    if (folder / "reviews.csv").exists():  # it is written last
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)

    def write(name: str, **columns: Any) -> None:
        pl.DataFrame(columns).write_csv(folder / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M:%S", float_precision=2)

    def times(name: str) -> np.ndarray:
        return (FIRST_DAY + np.sort(rng.integers(SECONDS, size=ROWS[name]))).astype("M8[ms]")

    def popular(name: str, count: int) -> np.ndarray:
        return rng.permutation(ROWS[name])[(rng.random(count) ** 2 * ROWS[name]).astype(np.int64)]

    ids = {name: np.arange(count) for name, count in ROWS.items()}
    years = pl.Series(rng.integers(10, 80, ROWS["customers"])).replace(list(range(10, 18)), None)
    joined = (FIRST_DAY.astype("M8[D]") - rng.integers(1, 1000, ROWS["customers"])).astype("M8[D]")
    cities = "city " + pl.Series(rng.integers(200, size=ROWS["customers"])).cast(pl.String)
    write("customers", customer_id=ids["customers"], joined=joined, years=years, city=cities)
    write("stores", store_id=ids["stores"], size=rng.integers(50, 5000, ROWS["stores"]))
    write("products", product_id=ids["products"], price=rng.lognormal(3, 1, ROWS["products"]))
    count = ROWS["orders"]
    buyers = {"customer_id": popular("customers", count), "store_id": popular("stores", count)}
    write("orders", order_id=ids["orders"], **buyers, placed_at=times("orders"), total=rng.lognormal(4, 1, count))
    count = ROWS["items"]
    orders = np.sort(rng.integers(ROWS["orders"], size=count))
    write("items", order_id=orders, product_id=popular("products", count), quantity=rng.integers(1, 6, count))
    count = ROWS["reviews"]
    ends = {"customer_id": popular("customers", count), "product_id": popular("products", count)}
    write("reviews", **ends, written_at=times("reviews"), stars=rng.integers(1, 6, count))
    return folder


def database_build() -> None:
    """Whole processes, in turn, and then only the labels, from tables that are in memory."""
    tables = database_tables()
    job = ["--schema", workload_schema("database"), "--data", tables]
    rounds = []
    for _ in range(3):
        floor = run(sys.executable, "-c", PARSING, tables)
        validation = run(*GRAPHETL, "validate", *job)
        build = run(*GRAPHETL, "build", *job, "--samples", "live", "--out", fresh("database"))
        rounds.append((floor.seconds, validation.seconds, build.seconds))
    floor_seconds, *own_seconds = map(median, zip(*rounds, strict=True))
    report("parsing the CSV files with polars", f"{floor_seconds:.1f} s")
    for what, seconds in zip(("`validate`", "a live build"), own_seconds, strict=True):
        report(what, f"{seconds:.1f} s, {seconds / floor_seconds:.1f}x parsing", "2.5x", seconds <= 2.5 * floor_seconds)
    remove_outputs("database")
    _compare_labels(tables)


def _compare_labels(tables: Path) -> None:
    import duckdb

    from graphetl.arrays.machine import cores
    from graphetl.arrays.memory import Scratch
    from graphetl.arrays.resources import Resources
    from graphetl.preparing.inputs import read_inputs
    from graphetl.reading.reader import TableReader
    from graphetl.schema.load import load_schema
    from graphetl.tables.report import Report
    from graphetl.tasks.forecast import forecast_table

    reader = TableReader(load_schema(workload_schema("database"), tables), Report(), Resources(Scratch(), cores()))
    inputs = read_inputs(reader.schema, reader.report, reader.resources)
    made = []
    seconds = best(lambda: made.append(forecast_table(reader, inputs.nodes, inputs.edges, inputs.timing.clock)))
    connection = duckdb.connect()
    connection.execute("CREATE TABLE orders AS FROM read_csv(?)", [str(tables / "orders.csv")])
    peer_seconds = best(lambda: connection.execute(LABELS))
    ((count, total),) = connection.execute("SELECT COUNT(*), SUM(label) FROM labels").fetchall()
    if count != made[0].count or not np.isclose(total, np.sum(made[0].features["label"])):
        raise SystemExit("DuckDB's labels are not graphetl's")
    figure = f"{seconds:.2f} s, {seconds / peer_seconds:.1f}x DuckDB ({peer_seconds:.2f} s)"
    report(f"{count:,} forecast labels", figure, "2x", seconds <= 2 * peer_seconds)


def database_loaders() -> None:
    """Shuffled PyG batches beside those of PyG's temporal NeighborLoader, which computes no ages."""
    for name, tables in (("database", database_tables()), ("f1", outside_data("f1"))):
        schema = yaml.safe_load(workload_schema(name).read_text())
        schema["sampling"] = {"hops": [{"fanout": 10, "method": "latest"}, {"fanout": 5, "method": "latest"}]}
        schema_file = WORK / "loaded.yaml"
        schema_file.write_text(yaml.safe_dump(schema, sort_keys=False))
        path = graphetl.build(schema_file, fresh("loaded"), data=tables, samples="live").path
        data = graphetl.Dataset(path, "train")[:100_000]
        ours = graphetl.Loader(data, BATCH_SIZE, shuffle=True, to="pyg")
        peer = _peer_loader(graphetl.Graph(path), len(data))
        rounds = [(_rate(ours), _rate(peer)) for _ in range(6)][1:]  # the first also checks the files
        (own_rate, own_nodes), (peer_rate, peer_nodes) = np.median(rounds, axis=0)
        speedup = median(own[0] / other[0] for own, other in rounds)
        report(f"PyG's temporal NeighborLoader, `{name}`", f"{peer_rate:,.0f} samples/s of {peer_nodes:.1f} nodes")
        figure = f"{own_rate:,.0f} samples/s of {own_nodes:.1f} nodes, {speedup:.1f}x PyG"
        report(f"`Loader` to PyG, `{name}`, live", figure, "3x", speedup >= 3)
    remove_outputs("loaded")


def _peer_loader(graph: graphetl.Graph, sample_count: int) -> Iterable[Any]:
    """Over the same graph, whose nodes have their times, and from the first training samples' roots and times."""
    import torch
    from torch_geometric.loader import NeighborLoader

    whole = graph.to_pyg(show_held_out=True)
    node_times = graph._parts.requests.node_times
    for name, store in whole.node_items():
        for key in set(store.keys()) - {"x"}:
            del store[key]
        store.time = torch.tensor(node_times[name]) if name in node_times else torch.full((len(store.x),), -(1 << 62))
    roots = torch.from_numpy(graph.roots("train")[:sample_count])
    times = graph.columns("train")["time"][:sample_count].astype("M8[ns]").view(np.int64)
    return NeighborLoader(
        whole,
        [10, 5],
        input_nodes=(graph.schema.root_types[0], roots),
        input_time=torch.from_numpy(times - 1),  # PyG also sees what is at that very time
        time_attr="time",
        temporal_strategy="last",
        batch_size=BATCH_SIZE,
        shuffle=True,
    )


def _rate(batches: Iterable[Any]) -> tuple[float, float]:
    """Samples per second, and nodes per sample."""
    started = time.perf_counter()
    sizes = [(_sample_count(batch), sum(len(x) for x in batch.x_dict.values())) for batch in batches]
    samples, nodes = np.sum(sizes, axis=0)
    return samples / (time.perf_counter() - started), nodes / samples


def _sample_count(batch: Any) -> int:
    return len(batch.y) if "y" in batch else sum(store.get("batch_size", 0) for store in batch.node_stores)
