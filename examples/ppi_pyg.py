"""Multi-label node classification with PyG, through torch's DataLoader. The loader takes the first layer's mean.

graphetl build --schema ppi.yaml
python examples/ppi_pyg.py out/ppi
"""

import sys

import torch
from torch.utils.data import DataLoader
from torch_geometric.nn import SAGEConv

import graphetl


class Model(torch.nn.Module):
    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.own = torch.nn.Linear(width, 256)
        self.neighbors = torch.nn.Linear(width, 256, bias=False)
        self.second = SAGEConv(256, labels)

    def forward(self, batch) -> torch.Tensor:
        hidden = (self.own(batch.x) + self.neighbors(batch.x_neighbors)).relu()
        (adj,) = batch.adjs
        return self.second((hidden, hidden[: adj.size(0)]), adj)


def loader(split: str) -> DataLoader:
    data = graphetl.Dataset(sys.argv[1], split)
    collate = graphetl.Collate(data.schema, to="pyg", layers=2, aggregate="mean")
    return DataLoader(data, batch_size=2, shuffle=True, collate_fn=collate)


torch.manual_seed(0)
model = Model(50, 121)
optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
train = loader("train")
for _ in range(20):
    for batch in train:
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(model(batch), batch.y.float()).backward()
        optimiser.step()

(batch,) = loader("test")
predicted = model(batch) > 0
true = batch.y > 0
print(f"test micro-F1 {2 * (predicted & true).sum() / (predicted.sum() + true.sum()):.3f}")
