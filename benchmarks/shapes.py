"""Synthetic graphs of about arxiv's size, each differing from the plain one in one way."""

import gzip
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import yaml

from harness import WORK
from make_workload import as_cells

LARGE = 170_000  # nodes
TINY = 170
DIM = 32
AGL_SPEC = (  # the plain graph, as AGL describes it
    f"{{'node_spec':[{{'node_name':'n','features':[{{'name':'x','type':'dense','dim':{DIM}}}]}}],"
    "'edge_spec':[{'edge_name':'e','n1_name':'n','n2_name':'n'}]}"
)


class Shape:
    """The tables and the schema of a graph of `n` nodes. It starts plain, and the functions below change it.

    `node`, `edge` and `samples` are the schema's entries for the three tables.
    """

    def __init__(self, nodes: int = LARGE) -> None:
        self.n = nodes
        self.rng = np.random.default_rng(1)
        self.tables = self._plain_tables()
        self.node = {"path": "nodes.csv", "id": "id", "features": {"x": {"dim": DIM}}}
        self.edge = {"path": "edges.csv", "source": "src", "target": "dst"}
        self.samples = {"path": "samples.csv", "root": "node", "columns": {"label": {"dtype": "int64"}}}
        self.schema = {"nodes": {"n": self.node}, "edges": {"e": self.edge}, "samples": self.samples}

    def _plain_tables(self) -> dict[str, pl.DataFrame]:
        """Seven pairs for each node, listed in both directions, and a sample for every second node."""
        node_of_rank = self.rng.permutation(self.n)
        ranks = (self.rng.random((2, 7 * self.n)) ** 2 * self.n).astype(int)  # squaring makes hubs of the low ranks
        ends = node_of_rank[ranks]
        features = self.random_floats(self.n, DIM)
        roots = self.rng.permutation(self.n)[: self.n // 2]
        labels = self.rng.integers(9, size=len(roots))
        return {
            "nodes": pl.DataFrame({"id": np.arange(self.n), "x": as_cells(features)}),
            "edges": pl.DataFrame({"src": ends.ravel(), "dst": ends[::-1].ravel()}),
            "samples": pl.DataFrame({"node": roots, "label": labels}),
        }

    def random_floats(self, rows: int, dim: int) -> np.ndarray:
        """A `[rows, dim]` matrix of normal values with six decimals."""
        return self.rng.standard_normal((rows, dim)).round(6).astype(np.float32)

    def row_count(self, table: str) -> int:
        """The length of a table."""
        return len(self.tables[table])

    def set_columns(self, table: str, **columns: np.ndarray | pl.Series | pl.Expr) -> None:
        """Add columns to a table, or replace them."""
        self.tables[table] = self.tables[table].with_columns(**columns)

    def with_attributes(self) -> "Shape":
        """Add the columns that filters, times, weights and the other levels read."""
        edge_count = self.row_count("edges")
        self.set_columns(
            "edges",
            w=self.rng.integers(1, 100, edge_count),
            t=self.rng.integers(1.6e9, 1.7e9, edge_count),
            rel=pl.Series(["buy", "view", "rate"]).gather(self.rng.integers(3, size=edge_count)),
        )
        self.edge["attributes"] = {"w": "float64", "rel": "string"}

        sample_count = self.row_count("samples")
        self.set_columns(
            "samples",
            t=self.rng.integers(1.68e9, 1.7e9, sample_count),
            other=self.rng.integers(self.n, size=sample_count),
            group=np.arange(sample_count) // 8,
            cap=self.rng.integers(70, 100, sample_count),
        )
        self.samples["attributes"] = {"cap": "int64"}

        self.set_columns("nodes", age=self.rng.integers(100, size=self.row_count("nodes")))
        self.node["attributes"] = {"age": "int64"}
        return self

    def write(self, folder: Path) -> None:
        """Write the tables, and then schema.yaml. Gzipped tables lie beside their text, which gives their size."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in self.tables.items():
            path = folder / f"{name}.csv"
            table.write_csv(path)
            if self.node["path"].endswith(".gz"):
                with path.open("rb") as text, gzip.open(f"{path}.gz", "wb", compresslevel=4) as packed:
                    shutil.copyfileobj(text, packed)
        (folder / "schema.yaml").write_text(yaml.safe_dump(self.schema))


Change = Callable[[Shape], None]


def schema_of(change: Change, nodes: int = LARGE) -> Path:
    """The schema file of the plain graph after one change. It and its tables are written on first use."""
    schema_file = WORK / "shapes" / f"{change.__name__}-{nodes}" / "schema.yaml"
    if not schema_file.exists():
        shape = Shape(nodes)
        change(shape)
        shape.write(schema_file.parent)
    return schema_file


def plain(shape: Shape) -> None:
    """No change: one node type with dense features, one edge type, and samples of one root."""


def sparse_features(shape: Shape) -> None:
    """Each node has 20 of 50,000 features."""
    keys = np.sort(shape.rng.integers(50_000, size=(shape.n, 20)), axis=1)
    values = shape.random_floats(shape.n, 20)
    pairs = pl.Series(keys.ravel()).cast(pl.String) + ":" + pl.Series(values.ravel()).cast(pl.String)
    shape.set_columns("nodes", x=pairs.reshape(keys.shape).arr.join(" "))
    shape.node["features"]["x"] = {"type": "sparse_kv", "dim": 50_000}


def integer_features(shape: Shape) -> None:
    """The features are integers below a million."""
    shape.set_columns("nodes", x=as_cells(shape.rng.integers(10**6, size=(shape.n, DIM))))
    shape.node["features"]["x"]["dtype"] = "int64"


def edge_features(shape: Shape) -> None:
    """Each edge has four floats."""
    shape.set_columns("edges", f=as_cells(shape.random_floats(shape.row_count("edges"), 4)))
    shape.edge["features"] = {"f": {"dim": 4}}


def wide_table(shape: Shape) -> None:
    """Each value of the feature has a column of its own."""
    shape.tables["nodes"] = pl.DataFrame(shape.random_floats(shape.n, DIM)).with_row_index("id")
    shape.node["features"]["x"] = {"columns": "column_*"}


def uuid_ids(shape: Shape) -> None:
    """The ids are UUIDs."""
    ids = pl.Series([str(uuid.UUID(bytes=shape.rng.bytes(16))) for _ in range(shape.n)])
    for table, column in (("nodes", "id"), ("edges", "src"), ("edges", "dst"), ("samples", "node")):
        numbers = shape.tables[table][column]
        shape.set_columns(table, **{column: ids.gather(numbers)})


def gzip_input(shape: Shape) -> None:
    """The tables are gzipped."""
    for entry in (shape.node, shape.edge, shape.samples):
        entry["path"] += ".gz"


def many_types(shape: Shape) -> None:
    """8 node types and 20 edge types, in tables of their own."""
    nodes = shape.tables.pop("nodes")
    edges = shape.tables.pop("edges")
    nodes_per_type = shape.n // 8
    shape.schema |= {"nodes": {}, "edges": {}, "sampling": {"hops": [4, 4]}}
    for number in range(8):
        node_type = f"n{number}"
        shape.tables[node_type] = nodes.head(nodes_per_type)
        shape.schema["nodes"][node_type] = shape.node | {"path": f"{node_type}.csv"}
    for number in range(20):
        edge_type = f"e{number}"
        source_number = (3 * number + number // 8) % 8  # so that no two edge types have the same ends
        shape.tables[edge_type] = edges.gather_every(20, offset=number) % nodes_per_type
        shape.schema["edges"][edge_type] = {
            "path": f"{edge_type}.csv",
            "source": {"type": f"n{source_number}", "column": "src"},
            "target": {"type": f"n{number % 8}", "column": "dst"},
        }
    shape.set_columns("samples", node=pl.col("node") % nodes_per_type)
    shape.samples["root"] = {"type": "n0", "column": "node"}


def timed_links(shape: Shape) -> None:
    """The edges have times, and some of them are the samples, each with one negative."""
    shape.set_columns("edges", t=shape.rng.integers(1.6e9, 1.7e9, shape.row_count("edges")))
    shape.tables["samples"] = shape.tables["edges"].head(shape.n // 4)
    shape.edge["time"] = "t"
    shape.schema["samples"] = {
        "level": "link",
        "path": "samples.csv",
        "roots": ["src", "dst"],
        "edge": "e",
        "time": "t",
        "negatives": 1,
    }


def tiny_graphs(shape: Shape) -> None:
    """Graphs of 12 nodes and 24 edges. The large input has 100,000 of them."""
    graph_count = shape.n * 100_000 // LARGE
    ids = np.arange(12 * graph_count)
    shape.tables["nodes"] = shape.tables["nodes"].sample(len(ids), with_replacement=True, seed=0)
    shape.set_columns("nodes", id=ids, graph=ids // 12)

    graph_of_edge = np.arange(24 * graph_count) // 24
    sources, targets = 12 * graph_of_edge + shape.rng.integers(12, size=(2, len(graph_of_edge)))
    shape.tables["edges"] = pl.DataFrame({"src": sources, "dst": targets})

    shape.tables["samples"] = pl.DataFrame({"graph": np.arange(graph_count)})
    shape.schema["samples"] = {"level": "graph", "path": "samples.csv", "id": "graph", "members": "graph"}
    shape.schema["sampling"] = {"hops": ["all"]}


def one_huge_graph(shape: Shape) -> None:
    """The whole graph is one sample."""
    shape.tables["samples"] = pl.DataFrame({"node": np.arange(shape.n), "label": 1, "graph": "g"})
    shape.samples |= {"level": "group", "id": "graph"}
    shape.schema["sampling"] = {"hops": ["all"]}


def bad_rows(shape: Shape) -> None:
    """Every other edge names an unknown node."""
    is_bad = np.arange(shape.row_count("edges")) % 2
    shape.set_columns("edges", src=pl.col("src") + is_bad * shape.n)


# The changes that are compared with the plain graph.
CHANGES = [
    sparse_features,
    integer_features,
    edge_features,
    wide_table,
    uuid_ids,
    gzip_input,
    many_types,
    timed_links,
    tiny_graphs,
    one_huge_graph,
]
