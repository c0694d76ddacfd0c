"""Churn from a shop's tables: train on a forecast, and score the customers of a later day.

graphetl build --schema churn.yaml
python examples/churn.py out/churn [FOLDER OF NEW SAMPLES]
"""

import sys

import torch
from torch_geometric.nn import HeteroDictLinear, SAGEConv

import graphetl

WIDTH = 32
FOLLOWED = [  # by the three hops of the schema
    ("order", "order_customer_id", "customer"),
    ("item", "item_order_id", "order"),
    ("product", "rev_item_product_id", "item"),
]


class Model(torch.nn.Module):
    """Messages go from products to items, to orders, and then to the customer."""

    def __init__(self, node_types: list[str]) -> None:
        super().__init__()
        self.encode = HeteroDictLinear(-1, WIDTH, node_types)
        self.convs = torch.nn.ModuleList(SAGEConv(WIDTH, WIDTH, "max") for _ in FOLLOWED)
        self.head = torch.nn.Linear(WIDTH, 1)

    def forward(self, batch) -> torch.Tensor:
        """A logit for each sample."""
        hidden = self.encode(batch.x_dict)
        for conv, edge_type in zip(self.convs, reversed(FOLLOWED), strict=True):
            source, _, target = edge_type
            hidden[target] = conv((hidden[source], hidden[target]), batch[edge_type].edge_index).relu()
        return self.head(hidden["customer"][batch["customer"].root_index])[:, 0]


def whole(data: graphetl.Dataset):
    return graphetl.Collate(data.schema, to="pyg")(data)


torch.manual_seed(0)
train = graphetl.Dataset(sys.argv[1], "train")
model = Model(list(train.schema.nodes))
model(whole(train[:100]))  # gives the first layer its widths
optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
loader = graphetl.Loader(train, batch_size=128, shuffle=True, to="pyg")
for _ in range(8):
    for batch in loader:
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(model(batch), batch.y.float()).backward()
        optimiser.step()

with torch.no_grad():
    test = whole(graphetl.Dataset(sys.argv[1], "test"))
    scores = model(test)
    is_ranked_right = scores[test.y == 1, None] > scores[None, test.y == 0]
    print(f"test AUROC {is_ranked_right.float().mean():.3f}")

    for folder in sys.argv[2:]:
        today = whole(graphetl.Dataset(folder))
        for customer, chance in zip(today.customer_id[:3], model(today).sigmoid(), strict=False):
            print(f"customer {customer} stays away with a chance of {chance:.2f}")
