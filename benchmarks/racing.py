"""RelBench's three tasks on Formula 1 drivers, from the raw tables, with a small heterogeneous model."""

import copy
from statistics import mean
from typing import Any, NamedTuple

import torch
import yaml
from torch_geometric.nn import MLP
from torch_geometric.utils import scatter

import graphetl
from harness import WORK, fresh, outside_data, remove_outputs, report, workload_schema

WIDTH = 32
EPOCHS = 8
SEEDS = 3


class Task(NamedTuple):
    """What replaces keys of the workload's forecast, the published figure, and the one to reach."""

    forecast: dict[str, Any]
    published: float
    target: float
    is_regression: bool = False


TASKS = {
    "driver-dnf": Task({}, 72.62, 71),
    "driver-top3": Task({"events": "qualifying", "label": "MIN(position) <= 3"}, 75.54, 75),
    "driver-position": Task(
        {
            "times": {"every": "60d", "start": "1950-05-16", "end": "2016-05-29"},
            "horizon": "60d",
            "label": "AVG(positionOrder)",
        },
        published=4.022,
        target=4.2,
        is_regression=True,
    ),
}


class Model(torch.nn.Module):
    """Two layers. Each adds to a node a mean for each edge type, in which the model chooses the neighbours' weights."""

    def __init__(self, schema) -> None:
        super().__init__()
        widths = {
            name: sum(shape.dim for shape in nodes.features.values()) or 1 for name, nodes in schema.nodes.items()
        }
        self.encode = torch.nn.ModuleDict(
            {name: MLP([width, WIDTH, WIDTH], norm=None) for name, width in widths.items()}
        )
        self.layers = torch.nn.ModuleList(
            torch.nn.ModuleDict({name: torch.nn.Linear(WIDTH, WIDTH + 1) for name in schema.edges}) for _ in range(2)
        )
        self.head = MLP([WIDTH, WIDTH, 1], norm=None)

    def forward(self, batch) -> torch.Tensor:
        """A number for each sample."""
        hidden = {name: self.encode[name](x) for name, x in batch.x_dict.items()}
        for layer, adjs in zip(self.layers, batch.adjs, strict=True):
            outputs = {target: hidden[target][: adj.size(0)] for (_, _, target), adj in adjs.items()}
            for (source, name, target), adj in adjs.items():
                if len(sources := adj.col_indices()):
                    targets = batch[name].edge_index[1, : len(sources)]
                    messages, weights = layer[name](hidden[source][sources]).split([WIDTH, 1], dim=1)
                    weights = weights.clamp(max=8).exp()
                    totals = scatter(weights, targets, dim_size=adj.size(0)) + 1
                    outputs[target] = (
                        outputs[target] + scatter(messages * weights, targets, dim_size=adj.size(0)) / totals
                    )
            hidden = {name: values.relu() for name, values in outputs.items()}
        return self.head(hidden["driver"])[:, 0]


def f1() -> None:
    """Each seed's epoch is chosen on `val`. The samples of `test` see nothing from 2010 on."""
    for name, task in TASKS.items():
        path = _built(task)
        scores = [_test_score(path, task, seed) for seed in range(SEEDS)]
        score = mean(scores)
        metric = "MAE" if task.is_regression else "AUROC"
        each = ", ".join(f"{own:.2f}" for own in scores)
        count = len(graphetl.Dataset(path, "test"))
        figure = f"{metric} {score:.2f} ({each}) on {count} samples; published {task.published}"
        report(
            f"`{name}`", figure, str(task.target), score <= task.target if task.is_regression else score >= task.target
        )
    remove_outputs("f1")


def _built(task: Task) -> str:
    schema = yaml.safe_load(workload_schema("f1").read_text())
    schema["samples"]["forecast"] |= task.forecast
    schema_file = WORK / "f1.yaml"
    schema_file.write_text(yaml.safe_dump(schema, sort_keys=False))
    return graphetl.build(schema_file, fresh("f1"), data=outside_data("f1"), samples="live").path


def _test_score(path: str, task: Task, seed: int) -> float:
    torch.manual_seed(seed)
    train, val, test = (graphetl.Dataset(path, split) for split in ("train", "val", "test"))
    model = Model(train.schema)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.005)
    loss_of = (
        torch.nn.functional.l1_loss if task.is_regression else torch.nn.functional.binary_cross_entropy_with_logits
    )
    loader = graphetl.Loader(train, 128, shuffle=True, seed=seed, to="pyg", layers=2)
    snapshots = []
    for _ in range(EPOCHS):
        for batch in loader:
            optimiser.zero_grad()
            loss_of(model(batch), batch.y.float()).backward()
            optimiser.step()
        snapshots.append(copy.deepcopy(model))
    best = min if task.is_regression else max
    return _score(best(snapshots, key=lambda snapshot: _score(snapshot, val, task)), test, task)


@torch.no_grad()
def _score(model: Model, data: graphetl.Dataset, task: Task) -> float:
    batch = graphetl.Collate(data.schema, to="pyg", layers=2)(data)
    outputs = model(batch)
    if task.is_regression:
        return float((outputs - batch.y).abs().mean())
    differences = outputs[batch.y == 1, None] - outputs[None, batch.y == 0]
    return float(50 * (differences.sign().mean() + 1))  # a tie counts half
