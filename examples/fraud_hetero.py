"""A heterogeneous model on timed fraud cases, with PyG.

graphetl build --schema fraud.yaml
python examples/fraud_hetero.py out/fraud
"""

import sys

import torch
from torch_geometric.nn import GraphConv, HeteroConv

import graphetl

train, test = (graphetl.Dataset(sys.argv[1], split) for split in ("train", "test"))
relations = [(edges.source, name, edges.target) for name, edges in train.schema.edges.items()]

torch.manual_seed(0)
layers = torch.nn.ModuleList(HeteroConv({r: GraphConv((-1, -1), width) for r in relations}) for width in (16, 2))


def logits(batch) -> torch.Tensor:
    hidden = batch.x_dict
    for layer, adjs in zip(layers, batch.adjs, strict=True):
        ends = {r: (hidden[r[0]], hidden[r[2]][: adj.size(0)]) for r, adj in adjs.items()}  # sources and targets
        hidden = layer(ends, adjs)
        if layer is not layers[-1]:
            hidden = {node_type: values.relu() for node_type, values in hidden.items()}
    return hidden["user"]


loader = graphetl.Loader(train, batch_size=64, shuffle=True, to="pyg", layers=2)
logits(next(iter(loader)))  # the first call sizes the layers
optimiser = torch.optim.Adam(layers.parameters(), lr=0.01)
for _ in range(15):
    for batch in loader:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits(batch), batch.y).backward()
        optimiser.step()

right = sum((logits(batch).argmax(dim=1) == batch.y).sum() for batch in graphetl.Loader(test, to="pyg", layers=2))
print(f"test accuracy {right / len(test):.3f}")
