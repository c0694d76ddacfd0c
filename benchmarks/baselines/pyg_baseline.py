"""PyG's NeighborLoader on pyg-lib, drawing one disjoint subgraph for each root of a workload.

It prints one line of JSON, with the seconds from CSV files to a ready loader (imports are not counted) and the figures
of the best epoch. benchmarks/README.md says how to install pyg-lib. graphetl is not needed.
"""

import argparse
import json
import resource
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.typing import WITH_PYG_LIB


class LabelledGraph(NamedTuple):
    """A workload in memory. `roots` and `labels` are `[samples]`, and the graph's edges are sorted by target."""

    graph: Data
    roots: torch.Tensor
    labels: torch.Tensor


class Epoch(NamedTuple):
    """How long one pass over a loader took, and how much it gave."""

    seconds: float
    samples: int
    nodes: int
    edges: int


def read_workload(folder: Path) -> LabelledGraph:
    """The graph and the samples of a workload that has one class for each root."""
    features, node_ids = _read_nodes(folder / "nodes.csv")
    edge_index = _read_edges(folder / "edges.csv", node_ids)
    graph = Data(x=torch.from_numpy(features), edge_index=torch.from_numpy(edge_index))

    samples = pl.scan_csv(folder / "labels.csv", infer_schema=False)
    columns = samples.select(_node_number("node_id", node_ids), pl.col("label").cast(pl.Int64)).collect()
    roots = torch.from_numpy(columns["node_id"].to_numpy(writable=True))
    labels = torch.from_numpy(columns["label"].to_numpy(writable=True))
    return LabelledGraph(graph, roots, labels)


def _read_nodes(path: Path) -> tuple[np.ndarray, pl.Enum]:
    """The `[nodes, dim]` features, and the ids in the same order."""
    values = pl.col("node_feature").str.split(" ").cast(pl.List(pl.Float32))
    nodes = pl.scan_csv(path, infer_schema=False).with_columns(values).collect(engine="streaming")
    features = nodes["node_feature"].explode().to_numpy(writable=True).reshape(len(nodes), -1)
    return features, pl.Enum(nodes["node_id"])


def _read_edges(path: Path, node_ids: pl.Enum) -> np.ndarray:
    """The `[2, edges]` sources and targets, sorted by target."""
    # With both ends in one integer, the edges can be sorted in place.
    key = _node_number("node1_id", node_ids) * (1 << 32) + _node_number("node2_id", node_ids)
    packed = pl.scan_csv(path, infer_schema=False).select(key=key)
    keys = packed.collect(engine="streaming")["key"].to_numpy(writable=True)
    keys.sort()
    edge_index = np.empty((2, len(keys)), np.int64)
    np.bitwise_and(keys, 0xFFFFFFFF, out=edge_index[0])
    np.right_shift(keys, 32, out=edge_index[1])
    return edge_index


def _node_number(column: str, node_ids: pl.Enum) -> pl.Expr:
    return pl.col(column).cast(node_ids).to_physical().cast(pl.Int64)


def fanouts(text: str) -> list[int]:
    """The fanout of each hop, from a text such as `15,10,5`."""
    return [int(fanout) for fanout in text.split(",")]


def _time_epoch(loader: NeighborLoader, labels: torch.Tensor) -> Epoch:
    started = time.perf_counter()
    sizes = [(len(labels[batch.input_id]), len(batch.x), batch.num_edges) for batch in loader]
    samples, nodes, edges = np.sum(sizes, axis=0).tolist()
    return Epoch(time.perf_counter() - started, samples, nodes, edges)


def main() -> None:
    """Time the loader on the workload that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="a folder that make_workload.py wrote, for arxiv or products")
    parser.add_argument("--fanout", type=fanouts, default="10,10", help="for each hop, from the root outwards")
    parser.add_argument("--batch-size", type=int, default=512)
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()
    if not WITH_PYG_LIB:
        raise SystemExit("pyg-lib is not installed; benchmarks/README.md says how to get it")

    started = time.perf_counter()
    workload = read_workload(options.tables)
    loader = NeighborLoader(
        workload.graph,
        options.fanout,
        input_nodes=workload.roots,
        batch_size=options.batch_size,
        shuffle=True,
        disjoint=True,
        is_sorted=True,
    )
    load_seconds = time.perf_counter() - started

    epochs = [_time_epoch(loader, workload.labels) for _ in range(options.epochs)]
    best = min(epochs, key=lambda epoch: epoch.seconds)
    figures = {
        "load_s": load_seconds,
        "epoch_s": best.seconds,
        "samples_per_s": best.samples / best.seconds,
        "nodes_per_sample": best.nodes / best.samples,
        "edges_per_sample": best.edges / best.samples,
        "peak_rss_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }
    print(json.dumps({name: round(figure, 2) for name, figure in figures.items()}))


if __name__ == "__main__":
    main()
