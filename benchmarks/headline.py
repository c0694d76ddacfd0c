"""Builds beside the floor, loaders beside PyG's NeighborLoader, and first epochs beside later ones."""

import gc
import json
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

import graphetl
from harness import (
    BENCHMARKS,
    anonymous_gb,
    best,
    build_command,
    fresh,
    remove_outputs,
    report,
    run,
    seconds_of,
    size_of,
    workload_tables,
)

if TYPE_CHECKING:
    from torch_geometric.data import Data

BATCH_SIZE = 512


class BuildCase(NamedTuple):
    """A workload to build, with the most that it may take: a multiple of the floor's time, and memory."""

    workload: str
    most_floors: float
    most_gb: float | None = None
    pause_seconds: int = 0
    samples: str = "stored"


class LoaderCase(NamedTuple):
    """A workload to load, with the fanouts of its schema for PyG, and the ways to store it."""

    workload: str
    fanouts: str
    epochs: int
    storages: list[str]


class EpochTimes(NamedTuple):
    """The seconds of several ways to go once through a dataset."""

    first_in_cache: float
    later: float
    first_on_disk: float
    files_in_order: float


BUILD_CASES = [
    BuildCase("ppi", most_floors=3.5),
    BuildCase("arxiv", most_floors=2, most_gb=1),
    # Virtual machines hand freed memory back after a few seconds, and writing to such memory is much slower. So
    # `arxiv`, which is mostly writing, is also timed a while after the last output is deleted.
    BuildCase("arxiv", most_floors=2, most_gb=1, pause_seconds=5),
    BuildCase("products", most_floors=2, most_gb=1),
    BuildCase("products", most_floors=2, most_gb=1, samples="live"),
]
LOADER_CASES = [
    LoaderCase("arxiv", fanouts="10,10", epochs=3, storages=["inline", "shared", "live"]),
    LoaderCase("products", fanouts="15,10,5", epochs=1, storages=["shared", "live"]),
]


def builds() -> None:
    """Each workload's build, as a whole process, in turn with the floor."""
    for case in BUILD_CASES:
        build_times = []
        floor_times = []
        peak_gb = 0.0
        for _ in range(3):
            out = fresh(case.workload)
            time.sleep(case.pause_seconds)
            build = run(*build_command(case.workload, out, "--samples", case.samples))
            build_times.append(build.seconds)
            peak_gb = max(peak_gb, build.peak_gb)
            floor_times.append(_floor_seconds(case, size_of(out)))
        _report_build(case, median(build_times), median(floor_times), peak_gb)
        remove_outputs(case.workload)


def _floor_seconds(case: BuildCase, output_bytes: int) -> float:
    out = fresh(case.workload)
    time.sleep(case.pause_seconds)
    floor = run(sys.executable, BENCHMARKS / "baselines/floor.py", workload_tables(case.workload), out, output_bytes)
    return floor.seconds


def _report_build(case: BuildCase, seconds: float, floor_seconds: float, peak_gb: float) -> None:
    what = f"build `{case.workload}`, {case.samples}"
    if case.pause_seconds:
        what += ", after a pause"
    figure = f"{seconds:.1f} s, {seconds / floor_seconds:.2f}x the floor ({floor_seconds:.2f} s); {peak_gb:.2f} GB"
    target = f"{case.most_floors}x"
    met = seconds <= case.most_floors * floor_seconds
    if case.most_gb is not None:
        target += f", {case.most_gb} GB"
        met = met and peak_gb <= case.most_gb
    report(what, figure, target, met)


def loaders() -> None:
    """Shuffled PyG batches from `Loader`, and from torch's `DataLoader` with `Collate`, beside NeighborLoader's."""
    for case in LOADER_CASES:
        pyg_rate = _pyg_samples_per_second(case)
        report(f"PyG NeighborLoader, `{case.workload}`", f"{pyg_rate:,.0f} samples/s")
        for storage in case.storages:
            _compare_loaders(case, storage, pyg_rate)
            remove_outputs(case.workload)


def _pyg_samples_per_second(case: LoaderCase) -> float:
    python = os.environ.get("PYG_PYTHON")
    if not python:
        raise SystemExit("set PYG_PYTHON to a Python that has pyg-lib; benchmarks/README.md says how")
    script = BENCHMARKS / "baselines/pyg_baseline.py"
    baseline = run(python, script, workload_tables(case.workload), "--fanout", case.fanouts, "--epochs", case.epochs)
    figures = json.loads(baseline.output.splitlines()[-1])
    return figures["samples_per_s"]


def _compare_loaders(case: LoaderCase, storage: str, pyg_rate: float) -> None:
    from torch.utils.data import DataLoader  # the other benchmarks here run without torch

    out = fresh(case.workload)
    is_live = storage == "live"
    run(*build_command(case.workload, out, "--samples" if is_live else "--features", storage))
    data = graphetl.Dataset(out)

    def measure(name: str, loader: Iterable["Data"], least_speedup: float) -> None:
        epochs = case.epochs + 1  # the first also checks every byte
        rate = len(data) / best(lambda: sum(len(batch.y) for batch in loader), epochs)
        speedup = rate / pyg_rate
        figure = f"{rate:,.0f} samples/s, {speedup:.1f}x PyG; {anonymous_gb(os.getpid()):.2f} GB with torch"
        report(f"`{name}` to PyG, `{case.workload}`, {storage}", figure, f"{least_speedup}x", speedup >= least_speedup)

    own_loader = graphetl.Loader(data, BATCH_SIZE, shuffle=True, to="pyg")
    torch_loader = DataLoader(data, BATCH_SIZE, shuffle=True, collate_fn=graphetl.Collate(data.schema, to="pyg"))
    measure("Loader", own_loader, least_speedup=3 if is_live else 4)
    measure("DataLoader", torch_loader, least_speedup=2.5)


def first_epochs() -> None:
    """A first epoch, which checks every byte. It is timed from opening the dataset, with and without the page cache."""
    for workload, storage in (("arxiv", "inline"), ("arxiv", "shared"), ("products", "shared")):
        out = fresh(workload)
        run(*build_command(workload, out, "--features", storage))
        _first_and_later_epoch(out)  # loads the kernels
        rounds = [_epoch_times(out) for _ in range(5)]
        what = f"first epoch, `{workload}`, {storage}"
        in_cache = [(times.first_in_cache, times.later) for times in rounds]
        _report_first_epoch(f"{what}, in the page cache", in_cache, "a later epoch")
        on_disk = [(times.first_on_disk, times.files_in_order) for times in rounds]
        _report_first_epoch(f"{what}, on disk", on_disk, "reading the files in order")
        remove_outputs(workload)


def _report_first_epoch(what: str, pairs: list[tuple[float, float]], baseline_name: str) -> None:
    """Each pair has the seconds of a first epoch, and of the baseline in the same round."""
    seconds = median(first for first, _ in pairs)
    ratio = median(first / baseline for first, baseline in pairs)
    report(what, f"{seconds:.2f} s, {ratio:.2f}x {baseline_name}", "1.5x", ratio <= 1.5)


def _epoch_times(dataset: Path) -> EpochTimes:
    files = sorted(dataset.glob("*/*"))
    _evict_from_page_cache(files)
    files_in_order = seconds_of(lambda: _read_in_order(files))
    first_in_cache, later = _first_and_later_epoch(dataset)
    _evict_from_page_cache(files)
    first_on_disk, _ = _first_and_later_epoch(dataset)
    return EpochTimes(first_in_cache, later, first_on_disk, files_in_order)


def _first_and_later_epoch(dataset: Path) -> tuple[float, float]:
    started = time.perf_counter()
    loader = graphetl.Loader(graphetl.Dataset(dataset), BATCH_SIZE, shuffle=True)
    sum(map(len, loader))
    first = time.perf_counter() - started
    later = seconds_of(lambda: sum(map(len, loader)))
    return first, later


def _evict_from_page_cache(files: list[Path]) -> None:
    gc.collect()  # pages that are still mapped would stay
    for file in files:
        with file.open("rb") as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _read_in_order(files: list[Path]) -> None:
    buffer = bytearray(4 << 20)
    for file in files:
        with file.open("rb", buffering=0) as stream:
            while stream.readinto(buffer):
                pass
