"""What all benchmarks use: folders, workloads, timing and reporting."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parent
ROOT = BENCHMARKS.parent
WORK = Path(os.environ.get("GRAPHETL_BENCH", Path(tempfile.gettempdir()) / "graphetl-bench"))
GRAPHETL = [sys.executable, "-m", "graphetl"]


def outside_data(name: str) -> Path:
    """The folder of a public data set. These are not in the repository, so the benchmark stops if it is missing."""
    shared = Path(os.environ.get("GRAPHETL_SHARED", ROOT.parent / "shared"))
    folder = shared / "data" / name
    if not folder.is_dir():
        raise SystemExit(
            f"this benchmark needs the outside data set {name}, which is not at {folder}\n"
            f"set GRAPHETL_SHARED to the folder that holds data/{name}; see docs/test-data.md"
        )
    return folder


def remove_outputs(*names: str) -> None:
    """Delete these output folders, if they exist."""
    for name in names:
        shutil.rmtree(WORK / "out" / name, ignore_errors=True)


def fresh(name: str) -> Path:
    """The path of an output folder, after deleting what was there."""
    remove_outputs(name)
    return WORK / "out" / name


def size_of(folder: Path) -> int:
    """The bytes of all files under a folder."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def workload_tables(name: str, scale: int = 1) -> Path:
    """The folder of a workload's tables, which are written on first use."""
    folder = WORK / f"{name}-{scale}"
    if not (folder / "labels.csv").exists():  # it is written last
        run(sys.executable, BENCHMARKS / "make_workload.py", name, folder, "--scale", scale)
    return folder


def workload_schema(name: str) -> Path:
    """The schema file of a workload."""
    return BENCHMARKS / "workloads" / f"{name}.yaml"


def build_command(name: str, out: Path, *options: str, scale: int = 1) -> list[str]:
    """The command line that builds a workload into `out`."""
    schema = workload_schema(name)
    tables = workload_tables(name, scale)
    return [*GRAPHETL, "build", "--schema", str(schema), "--data", str(tables), "--out", str(out), *options]


@dataclass
class Run:
    """A finished process: its time, its peak of anonymous memory, and what it printed."""

    seconds: float
    peak_gb: float
    output: str


def run(*command: object, expect: int = 0, env: dict[str, str] | None = None) -> Run:
    """Time a whole process. The benchmark stops unless its exit code is `expect`."""
    arguments = [str(argument) for argument in command]
    os.sync()  # so that it does not pay for earlier writes
    with tempfile.TemporaryFile("w+") as log:
        peak_gb = 0.0
        started = time.perf_counter()
        process = subprocess.Popen(arguments, stdout=log, stderr=log, env=os.environ | (env or {}))
        while process.poll() is None:
            peak_gb = max(peak_gb, anonymous_gb(process.pid))
            time.sleep(0.01)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if process.returncode != expect:
        raise SystemExit(f"{' '.join(arguments)} exited with {process.returncode}:\n{output}")
    return Run(seconds, peak_gb, output)


def anonymous_gb(pid: int) -> float:
    """The memory of a process that no file backs, or 0 if the process has ended."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return 0
    for line in status.splitlines():
        if line.startswith("RssAnon"):
            kibibytes = int(line.split()[1])
            return kibibytes * 1024 / 1e9
    return 0


def seconds_of(work: Callable[[], object]) -> float:
    """The time of one call."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def best(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of a few calls, in seconds."""
    return min(seconds_of(work) for _ in range(repeats))


def report(what: str, figure: str, target: str = "", met: bool | None = None) -> None:
    """Print one row of a Markdown table."""
    verdict = {None: "", True: "met", False: "MISSED"}[met]
    print(f"| {what} | {figure} | {target} | {verdict} |", flush=True)
