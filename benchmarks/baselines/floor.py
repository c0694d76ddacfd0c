"""The least that any build must do: parse a workload's CSV files, and write as many bytes as its dataset has.

It maps no id, validates nothing, samples nothing and encodes nothing. Time it as a whole process, beside a build.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

BLOCK_BYTES = 8 << 20


def parse_tables(folder: Path) -> None:
    """Parse the features, the ends of the edges and the labels, and keep nothing."""
    features = pl.col("node_feature").str.split(" ").cast(pl.List(pl.Float32))
    pl.scan_csv(folder / "nodes.csv", infer_schema=False).with_columns(features).collect(engine="streaming")
    pl.scan_csv(folder / "edges.csv").select("node1_id", "node2_id").collect(engine="streaming")
    pl.read_csv(folder / "labels.csv")


def write_files(folder: Path, total_bytes: int) -> None:
    """Write and sync one file on each core."""
    folder.mkdir(parents=True, exist_ok=True)
    threads = os.cpu_count() or 1
    paths = [folder / f"part-{number}" for number in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda path: _write_file(path, total_bytes // threads), paths))


def _write_file(path: Path, size: int) -> None:
    block = memoryview(os.urandom(BLOCK_BYTES))
    with path.open("wb", buffering=0) as stream:
        for start in range(0, size, BLOCK_BYTES):
            stream.write(block[: size - start])
        os.fsync(stream.fileno())


def main() -> None:
    """Parse, then write."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="a folder that make_workload.py wrote")
    parser.add_argument("out", type=Path, help="the folder to write to")
    parser.add_argument("bytes", type=int, help="how much to write")
    options = parser.parse_args()
    parse_tables(options.tables)
    write_files(options.out, options.bytes)


if __name__ == "__main__":
    main()
