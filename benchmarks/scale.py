"""Scale and faults: a memory cap, every node as a sample, ten times the graph, Ray, and kills."""

import filecmp
import random
import subprocess
import time
from pathlib import Path

import numpy as np
import yaml

import graphetl
from harness import (
    GRAPHETL,
    ROOT,
    WORK,
    build_command,
    fresh,
    remove_outputs,
    report,
    run,
    size_of,
    workload_schema,
    workload_tables,
)
from make_workload import WORKLOADS


def memory_cap() -> None:
    """The build of `products` under a data limit.

    That limit counts all private mappings, touched or not, so it is stricter than a cap on anonymous memory.
    """
    limit_kibibytes = 1_500_000_000 // 1024
    with_limit = ["bash", "-c", f'ulimit -d {limit_kibibytes}; exec "$@"', "-"]
    build = run(*with_limit, *build_command("products", fresh("capped")))
    report("`products`, capped at 1.5 GB", f"{build.seconds:.1f} s, {build.peak_gb:.2f} GB", "finishes", True)
    remove_outputs("capped")


def dry_run() -> None:
    """The size and time that `--dry-run` predicts, beside those of the build."""
    for workload, storage in (("arxiv", "inline"), ("arxiv", "shared"), ("ppi", "inline"), ("products", "shared")):
        predicted = graphetl.estimate(workload_schema(workload), data=workload_tables(workload), features=storage)
        out = fresh("dry")
        build = run(*build_command(workload, out, "--features", storage))
        size_error = predicted.bytes[storage] / size_of(out) - 1
        figure = f"size {size_error:+.1%}; {predicted.seconds[storage]:.0f} s predicted, {build.seconds:.0f} s taken"
        report(f"`--dry-run`, `{workload}`, {storage}", figure, "15%", abs(size_error) <= 0.15)
    remove_outputs("dry")


def every_node() -> None:
    """A sample for each node of `products`, built and then read as arrays of fixed fanout."""
    products = WORKLOADS["products"]
    tables = workload_tables("products")
    schema = yaml.safe_load(workload_schema("products").read_text())
    schema["samples"] = {}
    schema["sampling"] = {"hops": [10, 10]}
    schema_file = WORK / "every_node.yaml"
    schema_file.write_text(yaml.safe_dump(schema))
    out = fresh("every")
    build = run(*GRAPHETL, "build", "--schema", schema_file, "--data", tables, "--out", out)

    data = graphetl.Dataset(out)
    times_seen = np.zeros(products.nodes, np.int64)
    shapes_are_right = True
    started = time.perf_counter()
    for batch in graphetl.Loader(data, 512, shuffle=True):
        np.add.at(times_seen, batch.columns["node_id"].astype(np.int64), 1)
        shapes = [hop.x.shape for hop in batch.to_fixed_fanout([10, 10])]
        expected = [(len(batch) * nodes_per_root, products.dim) for nodes_per_root in (1, 10, 100)]
        shapes_are_right &= shapes == expected
    epoch_seconds = time.perf_counter() - started

    figure = f"build {build.seconds:.0f} s, {build.peak_gb:.2f} GB; epoch {epoch_seconds:.0f} s"
    met = shapes_are_right and bool((times_seen == 1).all())
    report(f"all {products.nodes:,} nodes as samples", figure, "each once, right shapes", met)
    remove_outputs("every")


def ten_times() -> None:
    """The build of `arxiv` at ten times its size, beside the usual one."""

    def build_seconds(scale: int) -> float:
        return run(*build_command("arxiv", fresh("ten"), "--features", "shared", scale=scale)).seconds

    usual_seconds = min(build_seconds(scale=1) for _ in range(2))
    tenfold_seconds = min(build_seconds(scale=10) for _ in range(2))
    ratio = tenfold_seconds / usual_seconds
    report("`arxiv --scale 10`, shared", f"{tenfold_seconds:.1f} s, {ratio:.1f}x scale 1", "12x", ratio <= 12)
    remove_outputs("ten")


def ray() -> None:
    """The build of `products` on a Ray cluster of this one machine, beside the build on threads."""
    on_threads = run(*build_command("products", fresh("ray")))
    on_ray = run(ROOT / "tools/loopback-only", *build_command("products", fresh("ray"), "--ray", "local"))
    ratio = on_ray.seconds / on_threads.seconds
    report("`products` with `--ray local`", f"{on_ray.seconds:.1f} s, {ratio:.2f}x a local build", "1.5x", ratio <= 1.5)
    remove_outputs("ray")


def kills(count: int = 50) -> None:
    """Builds of `arxiv` that are killed at a random moment and run again. Each must give the files of a clean build."""
    rng = random.Random(0)
    clean = fresh("clean")
    clean_seconds = run(*build_command("arxiv", clean, "--features", "shared")).seconds
    identical = 0
    with_finished_task = 0
    for _ in range(count):
        out = fresh("killed")
        command = build_command("arxiv", out, "--features", "shared")
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            time.sleep(rng.uniform(0.3, 1) * clean_seconds)
            process.kill()
        receipts = out.glob("*/*/*.json")
        with_finished_task += any(receipts)
        run(*command)
        identical += _have_same_files(clean, out)
    figure = f"{identical} identical; {with_finished_task} hit after a finished task"
    report(f"{count} kills, each resumed", figure, "all", identical == count)
    remove_outputs("clean", "killed")


def _have_same_files(first: Path, second: Path) -> bool:
    names = _file_names(first)
    if names != _file_names(second):
        return False
    return all(filecmp.cmp(first / name, second / name, shallow=False) for name in names)


def _file_names(folder: Path) -> set[Path]:
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}
