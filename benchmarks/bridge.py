"""`agl export` and `agl import`, beside the standard library's gzip and base64 alone on all cores."""

import base64
import os
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import graphetl
from graphetl.agl.export import export_samples
from graphetl.agl.importing import import_samples
from harness import GRAPHETL, best, fresh, remove_outputs, report, run, seconds_of
from shapes import AGL_SPEC, plain, schema_of

GZIP_FORMAT = 31  # zlib's `wbits` for a gzip header and the largest window
CELLS_PER_TASK = 256

Result = TypeVar("Result")


def bridge() -> None:
    """Export the plain graph's samples as AGL's CSV, and import them again."""
    dataset = fresh("bridge")
    graphetl.build(schema_of(plain), dataset)
    packing_seconds, unpacking_seconds = _floors(dataset)

    exported = fresh("csv")
    table = exported / "all.csv"
    export_seconds = seconds_of(lambda: export_samples(dataset, exported, overwrite=True))
    import_seconds = best(lambda: import_samples([str(table)], AGL_SPEC, fresh("imported")), 2)

    # Memory is measured in processes of their own.
    export_gb = run(*GRAPHETL, "agl", "export", dataset, exported, "--overwrite").peak_gb
    _report("export", export_seconds, packing_seconds, export_gb)
    import_gb = run(*GRAPHETL, "agl", "import", table, "--spec", AGL_SPEC, "--out", fresh("imported")).peak_gb
    _report("import", import_seconds, unpacking_seconds, import_gb)
    remove_outputs("bridge", "csv", "imported")


def _floors(dataset: Path) -> tuple[float, float]:
    """The seconds that the standard library takes to pack a dataset's messages into cells, and to unpack those."""
    messages = [row["graph_feature"] for row in graphetl.Dataset(dataset)]
    started = time.perf_counter()
    cells = _map_on_all_cores(_pack, messages)
    packing_seconds = time.perf_counter() - started
    unpacking_seconds = best(lambda: _map_on_all_cores(_unpacked_size, cells), 2)
    return packing_seconds, unpacking_seconds


def _pack(message: bytes) -> bytes:
    return base64.b64encode(zlib.compress(message, level=1, wbits=GZIP_FORMAT))


def _unpacked_size(cell: bytes) -> int:
    return len(zlib.decompress(base64.b64decode(cell), wbits=GZIP_FORMAT))


def _map_on_all_cores(convert: Callable[[bytes], Result], items: list[bytes]) -> list[Result]:
    def task(start: int) -> list[Result]:
        return [convert(item) for item in items[start : start + CELLS_PER_TASK]]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pieces = pool.map(task, range(0, len(items), CELLS_PER_TASK))
        return [result for piece in pieces for result in piece]


def _report(command: str, seconds: float, floor_seconds: float, peak_gb: float) -> None:
    speed = floor_seconds / seconds
    figure = f"{seconds:.1f} s, {speed:.0%} of gzip and base64 alone; {peak_gb:.2f} GB"
    report(f"`agl {command}`", figure, "80%", speed >= 0.8)
