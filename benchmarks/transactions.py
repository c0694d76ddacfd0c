"""Fraud detection on simulated card transactions, each labelled at its own time."""

from statistics import mean

import torch
from torch_geometric.nn import MLP
from torch_geometric.utils import scatter

import graphetl
from harness import fresh, outside_data, remove_outputs, report, workload_schema
from links import compute_average_precision

WIDTH = 32
SEED_COUNT = 3
EPOCH_COUNT = 6
FEATURES = {"tx": ["amount", "age"], "outcome": ["is_fraud", "age"]}


class TransactionModel(torch.nn.Module):
    """Pools the customer's transactions and the terminal's outcomes, each beside the root's own features."""

    def __init__(self) -> None:
        super().__init__()
        self.encoders = torch.nn.ModuleDict({name: MLP([4, WIDTH, WIDTH], norm=None) for name in ("tx", "outcome")})
        self.head = MLP([2 + 2 * WIDTH, WIDTH, 1], norm=None)

    def forward(self, batch) -> torch.Tensor:
        """Return a logit for each sample."""
        graph = batch.graph
        roots = graph.nodes["tx"].x[graph.roots["tx"]]
        summaries = [roots]
        for node_type, encode in self.encoders.items():
            nodes = graph.nodes[node_type]
            encoded = encode(torch.cat([nodes.x, roots[nodes.sample_index]], dim=1))
            summaries.append(scatter(encoded, nodes.sample_index, dim_size=len(roots), reduce="mean"))
        return self.head(torch.cat(summaries, dim=1))[:, 0]


def train_model(data: graphetl.Dataset, seed: int) -> TransactionModel:
    torch.manual_seed(seed)
    model = TransactionModel()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    loader = graphetl.Loader(data, 256, shuffle=True, seed=seed, to="torch", x=FEATURES)
    for _ in range(EPOCH_COUNT):
        for batch in loader:
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(model(batch), batch.columns["label"]).backward()
            optimizer.step()
    return model


def card_fraud() -> None:
    """Report the average precision on August 8 to 14, after training on July 22 to 29."""
    path = graphetl.build(workload_schema("card_fraud"), fresh("card_fraud"), data=outside_data("card_fraud")).path
    test = graphetl.Dataset(path, "test")
    (batch,) = graphetl.Loader(test, len(test), to="torch", x=FEATURES)
    models = [train_model(graphetl.Dataset(path, "train"), seed) for seed in range(SEED_COUNT)]
    precision = mean(compute_average_precision(model, batch) for model in models)
    report("`card_fraud`", f"AP {precision:.3f}, mean of {SEED_COUNT} seeds")
    remove_outputs("card_fraud")
