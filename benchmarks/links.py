"""Link prediction on public data: messages between students, and a recommender of artists."""

import sys
from pathlib import Path
from statistics import mean

import numpy as np
import torch
import yaml
from torch_geometric.nn import MLP
from torch_geometric.utils import scatter

import graphetl
from harness import GRAPHETL, ROOT, WORK, fresh, outside_data, remove_outputs, report, run

WIDTH = 32
SEEDS = 3
SECONDS = {"seconds": {"column": "at", "dtype": "int64"}}


class Model(torch.nn.Module):
    """It reads the latest messages of each root: their direction, their age, and whether they are with the other."""

    def __init__(self) -> None:
        super().__init__()
        self.messages = torch.nn.ModuleDict({name: MLP([3, WIDTH, WIDTH], norm=None) for name in ("sent", "received")})
        self.head = MLP([4 * WIDTH, WIDTH, 1], norm=None)

    def forward(self, batch) -> torch.Tensor:
        """A logit for each sample."""
        graph = batch.graph
        root_count = len(graph.roots["student"])
        summaries = []
        for name, encode in self.messages.items():
            edges = graph.edges[name]
            sources, targets = edges.index
            ages = batch.columns["seconds"][edges.sample_index] - edges.features["seconds"][:, 0]
            log_ages = ages.float().log1p() / 5 - 2
            is_with_other_root = (sources < root_count).float()
            inputs = torch.stack([log_ages, is_with_other_root, log_ages * is_with_other_root], dim=1)
            summaries.append(scatter(encode(inputs), targets, dim_size=root_count, reduce="max"))
        return self.head(torch.cat(summaries, dim=1).reshape(-1, 4 * WIDTH))[:, 0]


def college_msg() -> None:
    """Average precision on the last 15% of the messages, after training on the first 70% with uniform negatives."""
    datasets = {strategy: _built(strategy) for strategy in ("uniform", "historical")}
    models = [_trained(graphetl.Dataset(datasets["uniform"].path, "train"), seed) for seed in range(SEEDS)]
    for strategy, built in datasets.items():
        test = graphetl.Dataset(built.path, "test")
        (batch,) = graphetl.Loader(test, len(test), to="torch", layers=1)
        precision = mean(compute_average_precision(model, batch) for model in models)
        figure = "; ".join([f"AP {precision:.3f}, mean of {SEEDS} seeds", *built.notes])
        report(f"`college_msg`, {strategy} negatives", figure)
    remove_outputs(*datasets)


def _built(strategy: str):
    messages = {"path": "CollegeMsg.txt", "csv": {"names": ["src", "dst", "at"]}, "source": "src", "target": "dst"}
    schema = {
        "nodes": {"student": {}},
        "edges": {"received": messages | {"time": "at", "reverse": "sent", "features": SECONDS}},
        "samples": {
            "level": "link",
            "edge": "received",
            "columns": SECONDS,
            "negatives": {"train": 1, "test": {"count": 1, "from": strategy}},
            "split": {"chronological": {"train": 0.7, "val": 0.15, "test": 0.15}},
        },
        "sampling": {"hops": [{"fanout": 20, "method": "topk", "by": "time", "descending": True}]},
    }
    schema_file = WORK / "college_msg.yaml"
    schema_file.parent.mkdir(parents=True, exist_ok=True)
    schema_file.write_text(yaml.safe_dump(schema, sort_keys=False))
    return graphetl.build(schema_file, fresh(strategy), data=outside_data("college_msg"))


def _trained(data: graphetl.Dataset, seed: int) -> Model:
    torch.manual_seed(seed)
    model = Model()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.003)
    loader = graphetl.Loader(data, 256, shuffle=True, seed=seed, to="torch", layers=1)
    for _ in range(3):
        for batch in loader:
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(
                model(batch), batch.columns["label"].float()
            ).backward()
            optimiser.step()
    return model


def compute_average_precision(model: torch.nn.Module, batch) -> float:
    scores = model(batch).detach().numpy()
    labels = batch.columns["label"].numpy()
    is_positive = labels[np.lexsort((labels, -scores))] == 1  # ties count against the model
    precisions = is_positive.cumsum() / np.arange(1, len(labels) + 1)
    return float(precisions[is_positive].mean())


def _lastfm_schema(**changes: object) -> Path:
    """The recommender example's schema, pointed at the listens of Last.fm."""
    schema = yaml.safe_load((ROOT / "schemas/music.yaml").read_text()) | changes
    listens = schema["edges"]["listens"]
    listens["path"] = "user_artists.dat"
    listens["source"]["column"] = "userID"
    listens["target"]["column"] = "artistID"
    schema_file = WORK / "lastfm.yaml"
    schema_file.write_text(yaml.safe_dump(schema, sort_keys=False))
    return schema_file


def lastfm_verifying() -> None:
    """`verify --schema` beside the build, as whole processes. Its samples are large, and its tables are small."""
    job = ["--schema", _lastfm_schema(sampling={"hops": [10, 10]}), "--data", outside_data("lastfm")]
    for storage in ("inline", "shared"):
        out = fresh("lastfm")
        build = run(*GRAPHETL, "build", *job, "--samples", "stored", "--features", storage, "--out", out)
        ratio = run(*GRAPHETL, "verify", out, *job).seconds / build.seconds
        figure = f"{ratio:.1f}x the build's {build.seconds:.1f} s"
        report(f"`verify --schema`, `lastfm`, {storage}", figure, "3x", ratio <= 3)
    remove_outputs("lastfm")


def lastfm() -> None:
    """The recommender example on Last.fm."""
    out = graphetl.build(_lastfm_schema(), fresh("lastfm"), data=outside_data("lastfm")).path
    training = run(sys.executable, ROOT / "examples/recommender.py", out)
    recall = float(training.output.split()[-1])
    seen = _held_out_links_seen(graphetl.Graph(out))
    figure = f"Recall@20 {recall:.3f} after {training.seconds:.0f} s; {seen} held-out links in the embeddings' samples"
    report("`lastfm`, the recommender example", figure, "0.17, none", recall >= 0.17 and not seen)
    remove_outputs("lastfm")


def _held_out_links_seen(graph: graphetl.Graph) -> int:
    held_out = set(map(tuple, graph.roots("test").T))
    seen = set()
    for node_type, edge_type in (("artist", "listens"), ("user", "heard_by")):
        subgraphs = graph.sample(graph.ids(node_type), type=node_type).graph
        edges = subgraphs.edges[edge_type]
        ends = dict(zip((edges.source, edges.target), edges.index, strict=True))
        users, artists = (subgraphs.nodes[name].n_id[ends[name]] for name in ("user", "artist"))
        seen |= set(zip(users, artists, strict=True))
    return len(seen & held_out)
