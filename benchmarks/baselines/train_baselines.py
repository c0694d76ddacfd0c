"""Samples per second of whole training steps (load, forward, backward, Adam) with PyG's and DGL's own samplers.

The model is GraphSAGE with mean aggregation, 128 hidden units and one layer per hop, on shuffled batches of 512. It
prints one line of JSON, with each baseline's best of three runs. benchmarks/README.md says what to install.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterable
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

os.environ["DGLBACKEND"] = "pytorch"  # DGL reads it on import

import dgl
import torch
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GraphSAGE

from pyg_baseline import LabelledGraph, fanouts, read_workload

BATCH_SIZE = 512
HIDDEN_UNITS = 128
CLASSES = 47  # enough for every workload that has one class for each root
RUNS = 3

Batch = TypeVar("Batch")
DglBatch = tuple[torch.Tensor, torch.Tensor, list[dgl.DGLGraph]]  # input nodes, output nodes and blocks
LogitsAndLabels = tuple[torch.Tensor, torch.Tensor]  # [roots, classes] and [roots]


class Baseline(NamedTuple, Generic[Batch]):
    """One way to train: a model, its loader, and the call that applies the model to a batch."""

    model: torch.nn.Module
    loader: Iterable[Batch]
    forward: Callable[[Batch], LogitsAndLabels]


def trainer(baseline: Baseline[Batch]) -> Callable[[Batch], int]:
    """A function that takes one training step on a batch, and returns its number of samples."""
    optimiser = torch.optim.Adam(baseline.model.parameters())

    def train_on(batch: Batch) -> int:
        logits, labels = baseline.forward(batch)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, labels).backward()
        optimiser.step()
        return len(labels)

    return train_on


def samples_per_second(baseline: Baseline[Batch], steps: int) -> float:
    """The best rate of a few runs of `steps` training steps. Each run starts with one more step, which is not timed."""
    train_on = trainer(baseline)
    rates = []
    for _ in range(RUNS):
        batches = iter(baseline.loader)
        train_on(next(batches))
        started = time.perf_counter()
        samples = sum(train_on(batch) for batch in islice(batches, steps))
        rates.append(samples / (time.perf_counter() - started))
    return max(rates)


def pyg_baselines(workload: LabelledGraph, hops: list[int]) -> dict[str, Baseline[Data]]:
    """Three ways to apply one PyG model to NeighborLoader's batches, by name."""
    model = GraphSAGE(workload.graph.num_features, HIDDEN_UNITS, len(hops), CLASSES)
    loader = NeighborLoader(
        workload.graph, hops, input_nodes=workload.roots, batch_size=BATCH_SIZE, shuffle=True, is_sorted=True
    )

    def with_logits(logits_of: Callable[[GraphSAGE, Data], torch.Tensor]) -> Baseline[Data]:
        return Baseline(model, loader, lambda batch: (logits_of(model, batch), workload.labels[batch.input_id]))

    return {
        "pyg": with_logits(_plain_logits),
        "pyg_trimmed": with_logits(_trimmed_logits),
        "pyg_csr": with_logits(_csr_logits),
    }


def _plain_logits(model: GraphSAGE, batch: Data) -> torch.Tensor:
    """Every layer computes every node."""
    return model(batch.x, batch.edge_index)[: batch.batch_size]


def _trimmed_logits(model: GraphSAGE, batch: Data) -> torch.Tensor:
    """PyG's `trim_to_layer` drops the outermost hop after each layer."""
    logits = model(
        batch.x,
        batch.edge_index,
        num_sampled_nodes_per_hop=batch.num_sampled_nodes,
        num_sampled_edges_per_hop=batch.num_sampled_edges,
    )
    return logits[: batch.batch_size]


def _csr_logits(model: GraphSAGE, batch: Data) -> torch.Tensor:
    """Each layer gets a `[targets, sources]` CSR matrix, and computes only the nodes that the next one reads."""
    # The roots count as sampled nodes, so there is one count more, which no layer needs.
    target_counts = accumulate(batch.num_sampled_nodes[:-1])
    edge_counts = accumulate(batch.num_sampled_edges)
    layer_sizes = list(zip(target_counts, edge_counts, strict=True))
    hidden = batch.x
    for conv, (target_count, edge_count) in zip(model.convs, reversed(layer_sizes), strict=True):
        sources, targets = batch.edge_index[:, :edge_count].contiguous()
        offsets = torch._convert_indices_from_coo_to_csr(targets, target_count)
        adjacency = torch.sparse_csr_tensor(offsets, sources, torch.ones(edge_count), (target_count, len(hidden)))
        hidden = conv((hidden, hidden[:target_count]), adjacency)
        if conv is not model.convs[-1]:
            hidden = hidden.relu()
    return hidden


def dgl_baseline(workload: LabelledGraph, hops: list[int]) -> Baseline[DglBatch]:
    """The same model in DGL, on the blocks of its NeighborSampler."""
    features = workload.graph.x
    graph = dgl.graph(tuple(workload.graph.edge_index), num_nodes=len(features)).formats("csc")
    label_of_node = torch.zeros(len(features), dtype=torch.long).index_copy(0, workload.roots, workload.labels)

    widths = [workload.graph.num_features, *[HIDDEN_UNITS] * (len(hops) - 1), CLASSES]
    convs = torch.nn.ModuleList(dgl.nn.SAGEConv(inputs, outputs, "mean") for inputs, outputs in pairwise(widths))
    sampler = dgl.dataloading.NeighborSampler(hops[::-1])  # DGL starts from the outermost hop
    loader = dgl.dataloading.DataLoader(graph, workload.roots, sampler, batch_size=BATCH_SIZE, shuffle=True)

    def forward(batch: DglBatch) -> LogitsAndLabels:
        input_nodes, output_nodes, blocks = batch
        return dgl_logits(convs, blocks, features.index_select(0, input_nodes)), label_of_node[output_nodes]

    return Baseline(convs, loader, forward)


def dgl_logits(convs: torch.nn.ModuleList, blocks: list[dgl.DGLGraph], hidden: torch.Tensor) -> torch.Tensor:
    """Each convolution on its block, starting from the first block's features."""
    for conv, block in zip(convs, blocks, strict=True):
        hidden = conv(block, hidden)
        if conv is not convs[-1]:
            hidden = hidden.relu()
    return hidden


def main() -> None:
    """Time the baselines that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="a folder that make_workload.py wrote, for arxiv or products")
    parser.add_argument("--fanout", type=fanouts, default="10,10", help="for each hop, from the root outwards")
    parser.add_argument("--steps", type=int, default=40, help="timed steps in each run")
    parser.add_argument("--only", default="pyg,pyg_trimmed,pyg_csr,dgl", help="some of %(default)s")
    options = parser.parse_args()

    workload = read_workload(options.tables)
    baselines = {**pyg_baselines(workload, options.fanout), "dgl": dgl_baseline(workload, options.fanout)}
    rates = {name: round(samples_per_second(baselines[name], options.steps)) for name in options.only.split(",")}
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
