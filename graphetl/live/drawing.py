"""Draw a batch from a graph whose features are in files."""

from graphetl import limits
from graphetl.errors import DatasetError
from graphetl.graph.graph import Graph
from graphetl.records.seeds import Seeds
from graphetl.records.subgraphs import Subgraphs
from graphetl.sampling.draws import TooManyEdges
from graphetl.sampling.mixing import sample_any
from graphetl.sampling.plan import Plan


def draw_batch(graph: Graph, plan: Plan, seeds: Seeds, epoch: int) -> list[Subgraphs]:
    """The seeds' subgraphs by graph column, with the checksums of their ids and features checked."""
    try:
        graphs = sample_any(graph, plan, seeds, epoch, limits.LIVE_EDGES)
    except TooManyEdges:
        raise DatasetError(
            f"these {len(seeds):,} samples have more than {limits.LIVE_EDGES:,} edges, the limit for a batch: "
            "use smaller batches, or build the dataset with lower fanouts or fewer hops"
        ) from None
    for subgraphs in graphs:
        subgraphs.check_rows()
    return graphs
