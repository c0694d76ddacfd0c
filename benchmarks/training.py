"""Models trained through the loader reach the scores that they should."""

from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from torch.nn.functional import normalize
from torch_geometric.data import Data
from torch_geometric.nn import MLP, GraphSAGE

import graphetl
from harness import ROOT, fresh, outside_data, report

CORA_SEEDS = 10


class Splits(NamedTuple):
    """The batches to train on, and those to score. Each has `x`, `edge_index`, `root_index` and `y`."""

    train: list[Data]
    test: list[Data]


def cora() -> None:
    """The test accuracy of GraphSAGE on Cora.

    GraphSAGE's means need no degrees from beyond two hops, so they are exact on a sample; GCN's are not.
    """
    out = fresh("cora")
    graphetl.build(outside_data("cora") / "schema.yaml", out)
    ways = {"plain": {}, "`layers`": {"layers": 2}, "`aggregate`": {"layers": 2, "aggregate": "mean"}}
    for name, options in ways.items():
        (train,) = graphetl.Loader(graphetl.Dataset(out, "train"), 1000, to="pyg", **options)
        (test,) = graphetl.Loader(graphetl.Dataset(out, "test"), 1000, to="pyg", **options)
        accuracy = mean(_cora_accuracy(train, test, seed) for seed in range(CORA_SEEDS))
        figure = f"test accuracy {accuracy:.1%}, mean of {CORA_SEEDS} seeds"
        report(f"Cora, 2-layer GraphSAGE, {name}", figure, "79%", accuracy >= 0.79)


def _cora_accuracy(train: Data, test: Data, seed: int) -> float:
    torch.manual_seed(seed)
    model = GraphSAGE(in_channels=1433, hidden_channels=64, num_layers=2, out_channels=7, dropout=0.5)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(100):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(_cora_logits(model, train), train.y).backward()
        optimiser.step()
    model.eval()
    with torch.no_grad():
        is_right = _cora_logits(model, test).argmax(dim=1) == test.y
    return float(is_right.float().mean())


def _cora_logits(model: GraphSAGE, batch: Data) -> torch.Tensor:
    """The words are divided by their sum. An aggregate is divided by its own, as its parts are no longer there."""
    word_shares = normalize(batch.x, p=1)
    if "adjs" not in batch:
        return model(word_shares, batch.edge_index)[batch.root_index]
    first, second = model.convs
    if "x_neighbors" in batch:
        hidden = first.lin_l(normalize(batch.x_neighbors, p=1)) + first.lin_r(word_shares)
    else:
        hidden = first((word_shares, word_shares[: batch.adjs[0].size(0)]), batch.adjs[0])
    hidden = model.dropout(hidden.relu())
    return second((hidden, hidden[: batch.batch_size]), batch.adjs[-1])


def ppi() -> None:
    """On the real PPI, batches score as graphs read from the tables do. On the synthetic one, the edges must help."""
    folder = outside_data("ppi")
    loader_f1 = _micro_f1(_ppi_sage, _through_the_loader(folder / "schema.yaml", fresh("ppi"), batch_size=1))
    tables_f1 = _micro_f1(_ppi_sage, _from_the_tables(folder))
    figure = f"{loader_f1:.4f} through the loader, {tables_f1:.4f} from the CSVs"
    report("real PPI, micro-F1", figure, "within 0.01", abs(loader_f1 - tables_f1) <= 0.01)

    synthetic = _through_the_loader(ROOT / "schemas/ppi.yaml", fresh("ppi"), batch_size=1)
    sage_f1 = _micro_f1(_ppi_sage, synthetic)
    mlp_f1 = _micro_f1(_ppi_mlp, synthetic)
    report("synthetic PPI, micro-F1", f"GraphSAGE {sage_f1:.2f}, MLP {mlp_f1:.2f}", "the GNN wins", sage_f1 > mlp_f1)


def _ppi_sage() -> GraphSAGE:
    return GraphSAGE(in_channels=50, hidden_channels=128, num_layers=2, out_channels=121)


def _ppi_mlp() -> MLP:
    return MLP([50, 128, 121], norm=None)


def _micro_f1(make_model: Callable[[], torch.nn.Module], splits: Splits, epochs: int = 5) -> float:
    """The test score of a new model after training. It always starts from the same weights."""
    torch.manual_seed(0)
    model = make_model()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)

    def logits(batch: Data) -> torch.Tensor:
        outputs = model(batch.x) if isinstance(model, MLP) else model(batch.x, batch.edge_index)
        return outputs[batch.root_index]

    for _ in range(epochs):
        for batch in splits.train:
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(logits(batch), batch.y.float()).backward()
            optimiser.step()
    predicted = torch.cat([logits(batch) > 0 for batch in splits.test])
    actual = torch.cat([batch.y > 0 for batch in splits.test])
    return float(2 * (predicted & actual).sum() / (predicted.sum() + actual.sum()))


def _through_the_loader(schema: Path, out: Path, batch_size: int) -> Splits:
    graphetl.build(schema, out)

    def batches(split: str) -> list[Data]:
        return list(graphetl.Loader(graphetl.Dataset(out, split), batch_size, to="pyg"))

    return Splits(batches("train"), batches("test"))


def _from_the_tables(folder: Path) -> Splits:
    """PPI's graphs, one to a batch, made without graphetl."""
    nodes = pl.read_csv(folder / "nodes.csv.gz")
    edges = pl.read_csv(folder / "edges.csv.gz")
    labels = pl.read_csv(folder / "labels.csv.gz")

    def batches(split: str) -> list[Data]:
        labels_by_graph = labels.filter(train_flag=split).partition_by("seed")
        return [_graph_of(graph_labels, nodes, edges) for graph_labels in labels_by_graph]

    return Splits(batches("train"), batches("test"))


def _graph_of(labels: pl.DataFrame, nodes: pl.DataFrame, edges: pl.DataFrame) -> Data:
    """The graph whose nodes `labels` lists, in that order. Every node is a root."""
    ids = labels["node_id"]
    own_nodes = labels.join(nodes, on="node_id", maintain_order="left")
    own_edges = edges.filter(pl.col("node1_id").is_in(ids.implode()))
    numbered_ends = own_edges.select(pl.col("node2_id", "node1_id").replace_strict(ids, range(len(ids))))
    return Data(
        x=_as_matrix(own_nodes["node_feature"]),
        edge_index=torch.tensor(numbered_ends.to_numpy().T.copy()),
        root_index=torch.arange(len(ids)),
        y=_as_matrix(labels["label"]),
    )


def _as_matrix(cells: pl.Series) -> torch.Tensor:
    return torch.tensor(np.array(cells.str.split(" ").to_list(), np.float32))
