"""Write a synthetic graph for the benchmarks as nodes.csv, edges.csv and labels.csv.

    python benchmarks/make_workload.py arxiv OUT [--scale 1.0] [--seed 0]
    graphetl build --schema benchmarks/workloads/arxiv.yaml --data OUT

Each workload has the node count, edge count and feature width of the public data set that it is named after, and
heavy-tailed degrees. The values are random, so they serve for measuring speed and not accuracy.
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

# The tables depend on the order and the sizes of the draws, and so on this number.
VALUES_PER_CHUNK = 8_000_000


@dataclass(frozen=True)
class Workload:
    """The sizes of a synthetic graph.

    With several `graphs`, the nodes form that many disjoint graphs. Each is one sample, with a multi-hot label for
    every node.
    """

    nodes: int
    undirected_edges: int
    dim: int
    labelled_nodes: int
    classes: int
    graphs: int = 1

    def scaled(self, scale: float) -> "Workload":
        """This workload with `scale` times as many nodes, edges and labels."""
        return replace(
            self,
            nodes=int(self.nodes * scale),
            undirected_edges=int(self.undirected_edges * scale),
            labelled_nodes=int(self.labelled_nodes * scale),
        )


WORKLOADS = {
    "ppi": Workload(nodes=56_944, undirected_edges=818_716, dim=50, labelled_nodes=56_944, classes=121, graphs=24),
    "arxiv": Workload(nodes=169_343, undirected_edges=1_166_243, dim=128, labelled_nodes=90_941, classes=40),
    "products": Workload(nodes=2_449_029, undirected_edges=61_859_140, dim=100, labelled_nodes=196_615, classes=47),
}


def write_workload(workload: Workload, folder: Path, seed: int) -> None:
    """Write the three tables. The same seed gives the same bytes."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    _write_csv(folder / "nodes.csv", _node_chunks(workload, rng))
    _write_csv(folder / "edges.csv", _edge_chunks(workload, rng))
    make_labels = _graph_labels if workload.graphs > 1 else _node_labels
    make_labels(workload, rng).write_csv(folder / "labels.csv")


def as_cells(matrix: np.ndarray) -> pl.Series:
    """A `[rows, dim]` matrix as one text per row, with spaces between the values."""
    return pl.Series(matrix).cast(pl.List(pl.String)).list.join(" ")


def _write_csv(path: Path, chunks: Iterable[pl.DataFrame]) -> None:
    with path.open("wb") as stream:
        for number, chunk in enumerate(chunks):
            chunk.write_csv(stream, include_header=number == 0)


def _ranges(total: int, size: int) -> Iterator[np.ndarray]:
    """The numbers below `total`, `size` at a time."""
    for start in range(0, total, size):
        yield np.arange(start, min(start + size, total))


def _node_chunks(workload: Workload, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    for ids in _ranges(workload.nodes, VALUES_PER_CHUNK // workload.dim):
        features = rng.standard_normal((len(ids), workload.dim)).round(6).astype(np.float32)
        yield pl.DataFrame({"node_id": ids, "node_feature": as_cells(features)})


def _edge_chunks(workload: Workload, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    """The edge table, which lists each pair of nodes in both directions."""
    graph_size = workload.nodes // workload.graphs
    node_of_rank = rng.permutation(graph_size)  # so that hubs are not neighbours in memory

    def draw_nodes(count: int) -> np.ndarray:
        ranks = (rng.random(count) ** 2 * graph_size).astype(np.int64)  # squaring makes hubs of the low ranks
        return node_of_rank[ranks]

    for pairs in _ranges(workload.undirected_edges, VALUES_PER_CHUNK // 2):
        graph_starts = rng.integers(workload.graphs, size=len(pairs)) * graph_size
        first_ends = graph_starts + draw_nodes(len(pairs))
        second_ends = graph_starts + draw_nodes(len(pairs))
        edges = pl.DataFrame(
            {
                "node1_id": np.concatenate([first_ends, second_ends]),
                "node2_id": np.concatenate([second_ends, first_ends]),
                "edge_id": np.concatenate([2 * pairs, 2 * pairs + 1]),
            }
        )
        yield edges.with_columns(edge_id="e" + pl.col("edge_id").cast(pl.String))


def _node_labels(workload: Workload, rng: np.random.Generator) -> pl.DataFrame:
    """One sample for each of some nodes, with one class. The column `seed` is the sample's id."""
    roots = rng.choice(workload.nodes, workload.labelled_nodes, replace=False)
    labels = rng.integers(workload.classes, size=len(roots))
    splits = _splits(rng.random(len(roots)))
    return pl.DataFrame({"node_id": roots, "seed": roots, "label": labels, "train_flag": splits})


def _graph_labels(workload: Workload, rng: np.random.Generator) -> pl.DataFrame:
    """One sample for each graph, with a row for each of its nodes. The last graph takes the nodes left over."""
    nodes = np.arange(workload.nodes)
    graph_size = workload.nodes // workload.graphs
    graphs = np.minimum(nodes // graph_size, workload.graphs - 1)
    has_class = rng.random((workload.nodes, workload.classes)) < 0.3
    labels = as_cells(has_class.astype(np.int8))
    splits = _splits(graphs / workload.graphs)
    return pl.DataFrame({"node_id": nodes, "seed": graphs, "label": labels, "train_flag": splits})


def _splits(fractions: np.ndarray) -> np.ndarray:
    """The name of a split for each number between 0 and 1."""
    return np.select([fractions < 0.83, fractions < 0.91], ["train", "val"], "test")


def main() -> None:
    """Write the workload that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("out", type=Path, help="the folder for the tables")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of nodes, edges and labels")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    write_workload(WORKLOADS[options.workload].scaled(options.scale), options.out, options.seed)


if __name__ == "__main__":
    main()
