"""Whole training steps through graphetl, in turn with DGL's and PyG's own loaders, in one process.

The model and the peers are those of baselines/train_baselines.py. A run is timed from asking for its first batch, so
nothing that a loader makes ahead is free. Each figure is the median of its rounds, and each ratio is taken by round.
"""

import sys
import time
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import polars as pl
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

import graphetl
from harness import BENCHMARKS, build_command, fresh, remove_outputs, report, run, workload_tables
from shapes import DIM, many_types, schema_of

sys.path.insert(0, str(BENCHMARKS / "baselines"))

from train_baselines import (
    BATCH_SIZE,
    CLASSES,
    HIDDEN_UNITS,
    Baseline,
    LogitsAndLabels,
    dgl,
    dgl_baseline,
    dgl_logits,
    pyg_baselines,
    trainer,
)

from pyg_baseline import read_workload

DGL = "DGL's NeighborSampler"
KEPT_BATCHES = 8  # for timing the model alone


class Way(NamedTuple):
    """A way to train, and the multiple of DGL's rate that it should reach. A slow one takes a share of the steps."""

    baseline: Baseline[Any]
    target: float | None = None
    share_of_steps: float = 1


def arxiv_steps() -> None:
    """Whole epochs of `arxiv`."""
    ways = _ways("arxiv", [10, 10], ["shared", "inline"], layers_target=1.25, aggregate_target=1.6)
    _compare("arxiv", ways, steps=178, rounds=9)


def products_steps() -> None:
    """The first steps of an epoch of `products`."""
    ways = _ways("products", [15, 10, 5], ["shared"], layers_target=1.1, aggregate_target=1.3)
    _compare("products", ways, steps=16, rounds=5)


def _ways(
    workload: str, hops: list[int], storages: list[str], layers_target: float, aggregate_target: float
) -> dict[str, Way]:
    """The peers' ways and graphetl's, by name. The targets are for the first storage."""
    tables = read_workload(workload_tables(workload))
    pyg = pyg_baselines(tables, hops)
    in_dgl = dgl_baseline(tables, hops)
    model = pyg["pyg"].model
    ways = {
        DGL: Way(in_dgl),
        "PyG's NeighborLoader with `trim_to_layer`": Way(pyg["pyg_trimmed"], share_of_steps=0.25),
        "PyG's NeighborLoader with CSR layers made by hand": Way(pyg["pyg_csr"]),
    }

    def by_layer(loader: Iterable[Data]) -> Baseline[Data]:
        return Baseline(model, loader, lambda batch: (_layered_logits(model, batch), batch.y))

    def on_blocks(blocks: list[Any]) -> LogitsAndLabels:
        return dgl_logits(in_dgl.model, blocks, blocks[0].srcdata["x"]), blocks[-1].dstdata["y"]

    datasets = {storage: _built(workload, storage) for storage in storages}
    first = datasets[storages[0]]
    for name, aggregate, target in (("layers", None, layers_target), ("aggregate", "mean", aggregate_target)):
        options = {"to": "pyg", "layers": len(hops), "aggregate": aggregate}
        for storage, data in datasets.items():
            ways[f"`{name}`, {storage}"] = Way(by_layer(_loader(data, **options)), target if data is first else None)
        for workers in (0, 1):
            ways[f"`{name}`, `workers={workers}`"] = Way(by_layer(_loader(first, workers=workers, **options)))
        kept = list(islice(_loader(first, **options), KEPT_BATCHES))
        ways[f"`{name}`, the model alone"] = Way(by_layer(cycle(kept)))
        report(f"`{workload}`, a batch with `{name}`", f"{_bytes_of(kept[0]) / 1e6:.1f} MB")
    ways['`layers` with `to="dgl"`'] = Way(
        Baseline(in_dgl.model, _loader(first, to="dgl", layers=len(hops)), on_blocks)
    )

    plain = _loader(first, to="pyg")
    report(f"`{workload}`, a plain batch", f"{_bytes_of(next(iter(plain))) / 1e6:.1f} MB")
    every_node = Baseline(model, plain, lambda batch: (model(batch.x, batch.edge_index)[batch.root_index], batch.y))
    return ways | {"graphetl's plain batches": Way(every_node, share_of_steps=0.07)}


def _built(workload: str, storage: str) -> graphetl.Dataset:
    out = fresh(f"steps/{storage}")
    run(*build_command(workload, out, "--features", storage))
    graphetl.verify(out)  # so that the files are in the page cache, as the peers' graphs are in memory
    return graphetl.Dataset(out)


def _loader(data: graphetl.Dataset, **options: Any) -> graphetl.Loader:
    return graphetl.Loader(data, BATCH_SIZE, shuffle=True, **options)


def _layered_logits(model: GraphSAGE, batch: Data) -> torch.Tensor:
    """The loops of docs/training.md."""
    convs = list(model.convs)
    hidden = batch.x
    if "x_neighbors" in batch:
        first = convs.pop(0)
        hidden = (first.lin_l(batch.x_neighbors) + first.lin_r(hidden)).relu()
    for conv, adj in zip(convs, batch.adjs, strict=True):
        hidden = conv((hidden, hidden[: adj.size(0)]), adj)
        if conv is not convs[-1]:
            hidden = hidden.relu()
    return hidden[batch.root_index]


def _bytes_of(batch: Data) -> int:
    """What moving it to another device would copy."""
    dense = [value for value in batch.to_dict().values() if isinstance(value, torch.Tensor)]
    for adj in batch.adjs if "adjs" in batch else []:
        dense += [adj.crow_indices(), adj.col_indices(), adj.values()]
    return sum(tensor.nbytes for tensor in dense)


def _compare(workload: str, ways: dict[str, Way], steps: int, rounds: int) -> None:
    """Time all ways in turn, after one round that warms them up."""
    trainers = {name: trainer(way.baseline) for name, way in ways.items()}

    def rate(name: str) -> float:
        way = ways[name]
        started = time.perf_counter()
        batches = islice(way.baseline.loader, max(1, round(steps * way.share_of_steps)))
        return sum(map(trainers[name], batches)) / (time.perf_counter() - started)

    _, *timed = [{name: rate(name) for name in ways} for _ in range(rounds + 1)]
    for name, way in ways.items():
        ratio = median(rates[name] / rates[DGL] for rates in timed)
        figure = f"{median(rates[name] for rates in timed):,.0f} samples/s, {ratio:.2f}x DGL"
        verdict = (f"{way.target}x", ratio >= way.target) if way.target else ()
        report(f"`{workload}`, {name}", figure, *verdict)
    remove_outputs("steps")


def many_types_steps() -> None:
    """One heterogeneous DGL model over 8 node types and 20 edge types, on DGL's own blocks and on graphetl's."""
    schema = schema_of(many_types)
    out = fresh("steps")
    graphetl.build(schema, out, features="shared")
    data = graphetl.Dataset(out)
    (root_type,) = data.schema.root_types
    convs = torch.nn.ModuleList(
        dgl.nn.HeteroGraphConv({name: dgl.nn.SAGEConv(inputs, outputs, "mean") for name in data.schema.edges})
        for inputs, outputs in ((DIM, HIDDEN_UNITS), (HIDDEN_UNITS, CLASSES))
    )

    def logits(graphs: list[Any], x: dict[str, torch.Tensor]) -> torch.Tensor:
        hidden = {name: values.relu() for name, values in convs[0](graphs[0], x).items()}
        return convs[1](graphs[1], hidden)[root_type]

    def on_blocks(blocks: list[Any]) -> LogitsAndLabels:
        return logits(blocks, blocks[0].srcdata["x"]), blocks[-1].dstdata["y"][root_type]

    def on_whole_samples(graph: Any) -> LogitsAndLabels:
        return logits([graph, graph], graph.ndata["x"])[graph.root_index[root_type]], graph.y

    layered = _loader(data, to="dgl", layers=2)
    ways = {
        DGL: Way(Baseline(convs, _own_dgl_loader(schema.parent, data), lambda batch: on_blocks(batch[2]))),
        "`layers`": Way(Baseline(convs, layered, on_blocks)),
        "`layers`, `workers=0`": Way(Baseline(convs, _loader(data, to="dgl", layers=2, workers=0), on_blocks)),
        "`layers`, `workers=1`": Way(Baseline(convs, _loader(data, to="dgl", layers=2, workers=1), on_blocks)),
        "`layers`, the model alone": Way(Baseline(convs, cycle(list(islice(layered, KEPT_BATCHES))), on_blocks)),
        "graphetl's plain batches": Way(Baseline(convs, _loader(data, to="dgl"), on_whole_samples), None, 0.25),
    }
    _compare("many types", ways, steps=40, rounds=5)


def _own_dgl_loader(tables: Path, data: graphetl.Dataset) -> Any:
    """DGL's loader over the same tables, with the same fan-outs. Their ids are the nodes' row numbers."""

    def table(name: str) -> pl.DataFrame:
        return pl.read_csv(tables / f"{name}.csv")

    edges = {
        (shape.source, name, shape.target): tuple(column.to_torch() for column in table(name).select("src", "dst"))
        for name, shape in data.schema.edges.items()
    }
    features = {name: table(name)["x"].str.split(" ").cast(pl.Array(pl.Float32, DIM)) for name in data.schema.nodes}
    graph = dgl.heterograph(edges, {name: len(x) for name, x in features.items()}).formats("csc")
    graph.ndata["x"] = {name: x.to_torch() for name, x in features.items()}

    (root_type,) = data.schema.root_types
    roots, labels = (column.to_torch() for column in table("samples").unique("node").select("node", "label"))
    graph.nodes[root_type].data["y"] = torch.zeros(graph.num_nodes(root_type), dtype=torch.long).put(roots, labels)
    sampler = dgl.dataloading.NeighborSampler([4, 4])
    return dgl.dataloading.DataLoader(graph, {root_type: roots}, sampler, batch_size=BATCH_SIZE, shuffle=True)
