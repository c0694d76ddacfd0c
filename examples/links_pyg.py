"""Link prediction with PyG.

graphetl build --schema friends.yaml
python examples/links_pyg.py out/friends
"""

import sys

import torch
from torch_geometric.nn import SAGEConv

import graphetl

torch.manual_seed(0)
model = torch.nn.ModuleList([SAGEConv(8, 32), SAGEConv(32, 32)])
optimiser = torch.optim.Adam(model.parameters(), lr=0.01)


def scores(batch) -> torch.Tensor:
    hidden = batch.x
    for conv, adj in zip(model, batch.adjs, strict=True):
        hidden = conv((hidden, hidden[: adj.size(0)]), adj)
        if conv is not model[-1]:
            hidden = hidden.relu()
    first, second = hidden[batch.edge_label_index]
    return (first * second).sum(dim=1) - 1


train = graphetl.Loader(graphetl.Dataset(sys.argv[1], "train"), batch_size=128, shuffle=True, to="pyg", layers=2)
for _ in range(3):
    for batch in train:
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(scores(batch), batch.y.float()).backward()
        optimiser.step()

test = graphetl.Dataset(sys.argv[1], "test")
right = sum(((scores(batch) > 0) == batch.y).sum() for batch in graphetl.Loader(test, to="pyg", layers=2))
print(f"test accuracy {right / len(test):.3f}")
