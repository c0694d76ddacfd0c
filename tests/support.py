"""Small projects on disk, the CLI, and a reader of datasets that uses only pyarrow and the protobuf runtime."""

import contextlib
import csv
import io
import json
import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml

import graphetl
from graphetl.cli import main
from graphetl.wire.proto import GraphFeature

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("GRAPHETL_SHARED", ROOT.parent / "shared"))


def shared(*parts):
    path = SHARED.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"needs the outside data {'/'.join(parts)}; set GRAPHETL_SHARED to its folder")
    return path


@dataclass
class Result:
    code: int
    out: str
    err: str


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["graphetl", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as exit_,
    ):
        main()
    return Result(exit_.value.code or 0, out.getvalue(), err.getvalue())


def ok(*arguments):
    result = cli(*arguments)
    assert result.code == 0, result.err
    return result.out


def run_python(*arguments, check=True, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def assert_close(observed, chances):
    """Pearson's test, about five standard deviations out."""
    total = sum(observed.values())
    assert set(observed) <= set(chances)
    statistic = sum((observed[key] - total * p) ** 2 / (total * p) for key, p in chances.items())
    assert statistic < len(chances) + 5 * (2 * len(chances)) ** 0.5


def merged(base, changes):
    """`changes` laid over `base`. None removes a key."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    both = {**base, **{key: merged(base.get(key), value) for key, value in changes.items()}}
    return {key: value for key, value in both.items() if value is not None}


PLAIN = {
    "nodes": {"n": {"path": "nodes.csv", "id": "id", "features": {"x": {}}}},
    "edges": {"e": {"path": "edges.csv", "source": "src", "target": "dst"}},
    "samples": {"path": "samples.csv", "root": "node"},
    "sampling": {"hops": ["all", "all"]},
}


class Project:
    """Three small tables and a schema. Tests replace whichever they are about."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.schema_file, self.out = self.folder / "schema.yaml", self.folder / "out"
        self.write(nodes="id,x\na,1\nb,2\nc,3\n", edges="src,dst\nb,a\nc,b\n", samples="node\na\n").schema()

    def write(self, **tables):
        """Each table is text, bytes, or a list of dicts."""
        for name, content in tables.items():
            self.file(f"{name}.csv", content)
        return self

    def file(self, name, content):
        if isinstance(content, list):
            text = io.StringIO()
            writer = csv.DictWriter(text, list(content[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(content)
            content = text.getvalue()
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def graph(self, edges, header="src,dst"):
        """Edges such as "a>b a>c,5" over nodes that no table lists."""
        self.write(edges="\n".join([header, *(edge.replace(">", ",") for edge in edges.split())]) + "\n")
        self.base = merged(PLAIN, {"nodes": {"n": {"path": None, "id": None, "features": None}}})
        return self.schema()

    base = PLAIN

    def schema(self, n=None, e=None, **changes):
        """The plain schema with changes. `n` and `e` change its node type and its edge type."""
        own = {"nodes": {"n": n or {}}, "edges": {"e": e or {}}}
        return self.use(merged(merged(self.base, own), changes))

    def use(self, schema):
        self.file("schema.yaml", schema if isinstance(schema, str) else yaml.safe_dump(schema, sort_keys=False))
        return self

    def build(self, **options):
        graphetl.build(self.schema_file, self.out, overwrite=True, **options)
        return read_dataset(self.out)

    def one(self, **options):
        (row,) = self.build(**options)
        return row["graph_feature"]

    def dataset(self, split=None, **options):
        graphetl.build(self.schema_file, self.out, overwrite=True, **options)
        return graphetl.Dataset(self.out, split)

    def batch(self, split=None, **options):
        data = self.dataset(split, **options)
        return graphetl.Collate(data.schema)(data[:])

    def error(self, *arguments):
        """What `build` says, having refused and left nothing behind. Paths are cut to their names."""
        out = self.folder / "refused" / "out"
        result = cli("build", "--schema", self.schema_file, "--out", out, *arguments)
        assert result.code == 1, result
        assert not out.parent.exists()
        assert "Traceback" not in result.err
        return result.err.replace(f"{self.folder}/", "")


@dataclass
class Sample:
    """nodes: {type: {id: features}}, in order. edges: {type: Counter of (source, target, id, features)}."""

    nodes: dict
    edges: dict
    roots: dict

    def ids(self, kind="n"):
        return set(self.nodes[kind])

    def arrows(self, kind="e"):
        return sorted(f"{source}>{target}" for source, target, *_ in self.edges[kind].elements())

    def values(self, name, kind="n"):
        return {node: list(dict(features)[name]) for node, features in self.nodes[kind].items()}


def _values(feature):
    field = feature.WhichOneof("values")
    values = list(getattr(feature, field).value) if field else []
    return [value.decode() for value in values] if field == "raws" else values


def feature_rows(features, count):
    """Each row's features as a sorted tuple of (name, values)."""
    columns = {}
    for name, dense in features.dfs.items():
        values = _values(dense)
        assert len(values) == count * dense.dim
        columns[name] = [values[i * dense.dim : (i + 1) * dense.dim] for i in range(count)]
    for name, sparse in (*features.sp_kvs.items(), *features.sp_ks.items()):
        values = (
            list(zip(sparse.keys.value, _values(sparse), strict=True)) if name in features.sp_kvs else _values(sparse)
        )
        assert len(sparse.lens.value) == count
        columns[name] = [values[start:stop] for start, stop in pairwise([0, *sparse.lens.value])]
    return [tuple((name, tuple(columns[name][i])) for name in sorted(columns)) for i in range(count)]


def parse(content):
    message = GraphFeature.FromString(content)
    ids = {
        name: [i.decode() for i in n.nids.str.value] or list(range(n.nids.inum)) for name, n in message.nodes.items()
    }
    nodes, edges = {}, {}
    for name, item in message.nodes.items():
        assert len(set(ids[name])) == len(ids[name])
        nodes[name] = dict(zip(ids[name], feature_rows(item.features, len(ids[name])), strict=True))
    for name, item in message.edges.items():
        sources = [ids[item.n2_name][i] for i in item.csr.nbrs_indices.value]
        spans = zip(ids[item.n1_name], pairwise([0, *item.csr.indptr.value]), strict=True)
        targets = [target for target, (start, stop) in spans for _ in range(start, stop)]
        edge_ids = [i.decode() for i in item.eids.str.value] or [None] * len(sources)
        edges[name] = Counter(zip(sources, targets, edge_ids, feature_rows(item.features, len(sources)), strict=True))
    roots = {name: [ids[name][i] for i in rows.value] for name, rows in message.root.subgraph.indices.items()}
    return Sample(nodes, edges, {name: found for name, found in roots.items() if found})


def manifest(folder):
    return json.loads((Path(folder) / "_manifest.json").read_text())


def read_dataset(folder, read=parse):
    """Every row as a dict, with its split under "_split" and its messages parsed."""
    rows = []
    for shard in manifest(folder)["shards"]:
        for row in pq.read_table(Path(folder) / shard["path"]).to_pylist():
            graphs = {name: read(row[name]) for name in ("graph_feature", "graph_feature_2") if name in row}
            rows.append(
                {k: v for k, v in row.items() if not k.endswith("_bytes")} | graphs | {"_split": shard["split"]}
            )
    return rows


def files_of(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in sorted(Path(folder).rglob("*")) if path.is_file()
    }


def samples_of(graph):
    """A batch's graph, cut back into `Sample`s."""

    def rows(items):
        columns = {}
        for name, values in items.features.items():
            if isinstance(values, np.ndarray):
                columns[name] = values.tolist()
            else:
                flat = values.keys.tolist()
                flat = flat if values.values is None else list(zip(flat, values.values.tolist(), strict=True))
                columns[name] = [flat[start:stop] for start, stop in pairwise(values.indptr)]
        return [tuple((name, tuple(columns[name][i])) for name in sorted(columns)) for i in range(len(items))]

    samples = [Sample({k: {} for k in graph.nodes}, {k: Counter() for k in graph.edges}, {}) for _ in range(len(graph))]
    ids = {}
    for kind, nodes in graph.nodes.items():
        ids[kind] = [i for count in nodes.counts for i in range(count)] if nodes.ids is None else nodes.ids.tolist()
        for sample, node, features in zip(nodes.sample_index, ids[kind], rows(nodes), strict=True):
            samples[sample].nodes[kind][node] = features
        for root in graph.roots[kind]:
            samples[nodes.sample_index[root]].roots.setdefault(kind, []).append(ids[kind][root])
    for kind, edges in graph.edges.items():
        edge_ids = [None] * len(edges) if edges.ids is None else edges.ids
        for sample, a, b, edge, features in zip(edges.sample_index, *edges.index, edge_ids, rows(edges), strict=True):
            samples[sample].edges[kind][ids[edges.source][a], ids[edges.target][b], edge, features] += 1
    return samples


def random_graph(project, nodes=300, edges=3000, dim=8, seed=0, **changes):
    """A plain graph with ids, features, labels and splits; every node is a sample."""
    rng = np.random.default_rng(seed)
    project.write(
        nodes=[{"id": f"n{i}", "x": " ".join(map(str, rng.random(dim).round(3)))} for i in range(nodes)],
        edges=[
            {"id": f"e{i}", "src": f"n{a}", "dst": f"n{b}"}
            for i, (a, b) in enumerate(rng.integers(nodes, size=(edges, 2)))
        ],
        samples=[{"node": f"n{i}", "label": i % 3, "fold": "val" if i % 5 == 0 else "train"} for i in range(nodes)],
    )
    project.base = merged(
        PLAIN,
        {
            "nodes": {"n": {"features": {"x": {"dim": dim}}}},
            "edges": {"e": {"id": "id"}},
            "samples": {"columns": {"label": {"dtype": "int64"}}, "split": {"column": "fold"}},
            "sampling": {"hops": [4, 4]},
        },
    )
    return project.schema(**changes)


def numbered_graph(project, nodes=60, shift=0, **changes):
    """A ring in which node i has the label and the features i + shift, so that a batch shows its own build."""
    project.write(
        nodes=[{"id": f"n{i}", "x": f"{i + shift} {i + shift}", "k": f"{i % 7}:{i + shift}"} for i in range(nodes)],
        edges=[{"src": f"n{(i + 1) % nodes}", "dst": f"n{i}"} for i in range(nodes)],
        samples=[{"node": f"n{i}", "label": i + shift} for i in range(nodes)],
    )
    features = {"x": {"dim": 2}, "k": {"type": "sparse_kv", "dim": 7}}
    own = {"nodes": {"n": {"features": features}}, "samples": {"columns": {"label": {"dtype": "int64"}}}}
    project.base = merged(PLAIN, own | {"output": {"shard_size": "4kB"}})
    return project.schema(**changes)


def shifts_in(data):
    """The shifts that one shuffled pass over a `numbered_graph` shows, in labels and in features."""
    shifts = set()
    for batch in graphetl.Loader(data, 16, shuffle=True, workers=0):
        nodes = batch.graph.nodes["n"]
        numbers = np.array([int(node[1:]) for node in nodes.ids])
        shifts |= {*(nodes.features["x"][:, 0] - numbers), *(nodes.features["k"].values - numbers)}
        shifts |= set(batch.columns["label"] - numbers[batch.graph.roots["n"]])
    return shifts


def flip(file, place, bit=1):
    """Flip bits in a new file of that name, so that no open mapping sees it."""
    content = bytearray(file.read_bytes())
    content[content.index(place) if isinstance(place, bytes) else place] ^= bit
    file.unlink()
    file.write_bytes(content)


def listening(project, timed, hops=("all", "all")):
    """Users who listen to items, as links to predict. The stored dataset is in the project's folder `stored`."""
    rng = np.random.default_rng(0)
    pairs = dict.fromkeys(map(tuple, rng.integers(12, size=(60, 2))))
    project.write(listens=[{"user": f"u{a}", "item": f"i{b}", "t": time} for time, (a, b) in enumerate(pairs)])
    ends = {"source": {"type": "user", "column": "user"}, "target": {"type": "item", "column": "item"}}
    split = {"chronological" if timed else "fractions": {"train": 0.7, "test": 0.3}}
    project.use(
        {
            "nodes": {"user": {}, "item": {}},
            "edges": {
                "listens": {"path": "listens.csv", "reverse": "heard_by", **ends} | ({"time": "t"} if timed else {})
            },
            "samples": {"level": "link", "edge": "listens", "negatives": 1, "split": split},
            "sampling": {"hops": list(hops)},
        }
    )
    graphetl.build(project.schema_file, project.folder / "stored", overwrite=True)
    return project
