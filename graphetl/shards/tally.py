"""How much some samples hold. The summary shows it, so that a build whose samples are bare cannot pass unnoticed."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from graphetl.records.subgraphs import Subgraphs


@dataclass(frozen=True)
class Tally:
    """Totals over some samples."""

    nodes: int = 0
    edges: int = 0
    edgeless: int = 0  # samples with no edge

    @staticmethod
    def of(graphs: Sequence[Subgraphs]) -> "Tally":
        """For the same samples' graph columns."""
        edge_counts = np.zeros(len(graphs[0]), np.int64)
        for graph in graphs:
            for edges in graph.edges.values():
                edge_counts += edges.counts
        nodes = sum(len(nodes) for graph in graphs for nodes in graph.nodes.values())
        return Tally(nodes, int(edge_counts.sum()), int((edge_counts == 0).sum()))


def total(tallies: Iterable[Tally]) -> Tally:
    """The sum of tallies."""
    return Tally(*map(sum, zip(*map(astuple, tallies), strict=True)))
