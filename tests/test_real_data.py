"""Public data sets, read as they are."""

import csv
import gzip
from collections import Counter, defaultdict

import numpy as np
import pytest
import yaml

import graphetl
from support import cli, merged, ok, read_dataset, shared

pytestmark = pytest.mark.large


def table(name, file):
    with gzip.open(shared("data", name, f"{file}.csv.gz"), "rt") as lines:
        return list(csv.DictReader(lines))


def test_ppi(tmp_path):
    graphetl.build(shared("data/ppi/schema.yaml"), tmp_path)
    (batch,) = graphetl.Loader(graphetl.Dataset(tmp_path))
    nodes = batch.graph.nodes["default"]
    assert (len(batch), len(nodes), len(batch.graph.edges["default"])) == (24, 56_944, 1_612_348)
    labels = {row["node_id"]: row["label"].split() for row in table("ppi", "labels")}
    assert (batch.columns["label"] == np.array([labels[i] for i in nodes.ids[batch.graph.roots["default"]]], int)).all()


@pytest.mark.parametrize(("name", "isolated"), [("cora", 0), ("citeseer", 18)])
def test_samples_equal_a_breadth_first_search(tmp_path, name, isolated):
    graphetl.build(shared("data", name, "schema.yaml"), tmp_path)
    features = {
        row["node_id"]: [(int(k), np.float32(v)) for k, v in (pair.split(":") for pair in row["node_feature"].split())]
        for row in table(name, "nodes")
    }
    into = defaultdict(list)
    for row in table(name, "edges"):
        into[row["node1_id"]].append((row["node2_id"], row["node1_id"], row["edge_id"], ()))
    rows = read_dataset(tmp_path)
    assert {row["seed"]: row["label"] for row in rows} == {
        row["seed"]: int(row["label"]) for row in table(name, "labels")
    }
    for row in rows:
        inner = {row["node_id"], *(edge[0] for edge in into[row["node_id"]])}
        edges = Counter(edge for node in inner for edge in into[node])
        assert row["graph_feature"].edges["default"] == edges
        assert row["graph_feature"].values("feature", "default") == {
            n: features[n] for n in inner | {e[0] for e in edges}
        }
    assert sum(not row["graph_feature"].edges["default"] for row in rows) == isolated


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "dangling"),
    [
        ("ppi", 56_944, 1_612_348, 0),
        ("cora", 2_708, 10_556, 0),
        ("citeseer", 3_327, 9_104, 0),
        ("citeseer_raw", 3_312, 4_732, 17),
        ("mutag", 3_371, 7_442, 0),
        ("acm", 10_942, 547_872, 0),
        ("bitcoin_otc", 5_881, 35_592, 0),
        ("ego_facebook", 4_039, 88_234, 0),
        ("openflights", 7_698, 67_663, 892),
        ("air_routes", 3_749, 57_645, 0),
        ("graphlearn_ldbc", 9_892, 90_798, 0),
        ("college_msg", 1_899, 59_835, 0),
        ("umls", 135, 6_529, 0),
    ],
)
def test_the_inferred_schema_builds_unedited(project, name, nodes, edges, dangling):
    found = graphetl.validate(project.use(ok("init", shared("data", name))).schema_file)
    assert (sum(found.nodes.values()), sum(found.edges.values())) == (nodes, edges - dangling)
    assert sum(sum(reasons.values()) for reasons in found.dropped.values()) == dangling
    assert len(project.dataset(features="shared")) == sum(found.samples.values())


def test_init_reads_formula_one_as_a_database(project):
    schema = yaml.safe_load(ok("init", shared("data/f1")))
    nodes = schema["nodes"]
    for keys in nodes.values():
        assert all(column in (f"{name}Id", "year") for column, name in keys.get("references", {}).items())
        assert all("type" not in feature for feature in (keys.get("features") or {}).values())
    assert nodes["result"]["references"].keys() == {"raceId", "driverId", "constructorId", "statusId"}
    assert (nodes["race"]["time"], nodes["result"]["time"]) == ("date", {"from": "raceId"})
    found = graphetl.validate(project.use(schema).schema_file)
    assert [found.nodes[name] for name in ("driver", "race", "result")] == [864, 1_149, 27_118]
    assert len(nodes) + len(schema["edges"]) == 13
    assert found.dropped.keys() <= {"samples"}


def test_init_takes_a_knowledge_graphs_files_for_its_splits(project):
    found = graphetl.validate(project.use(ok("init", shared("data/umls"))).schema_file)
    assert found.samples == {"train": 1_959, "valid": 1_306, "test": 3_264}


def test_init_tells_lastfms_users_from_its_artists(project):
    assert "tags.dat: line 2815: this line is not UTF-8 text; pass --encoding" in cli("init", shared("data/lastfm")).err
    text = ok("init", shared("data/lastfm"), "--encoding", "latin-1")
    found = graphetl.validate(project.use(text).schema_file)
    assert [found.nodes[name] for name in ("user", "artist", "tag")] == [1_892, 17_632, 11_946]
    assert yaml.safe_load(text)["edges"]["user_friends"]["target"] == {"type": "user", "column": "friendID"}


@pytest.mark.parametrize(
    ("name", "changes", "samples"),
    [
        ("acm", {"sampling": {"hops": [{"edges": "author_paper"}, {"edges": "paper_author"}]}}, 907 + 1_059),
        (
            "bitcoin_otc",
            {"edges": {"soc_sign_bitcoinotc": {"reverse": "rated_by"}}, "sampling": {"hops": [4, 3], "window": "180d"}},
            2 * 35_592 - 1,  # at the first rating, no third user exists to be its negative
        ),
        (
            "ego_facebook",
            {"edges": {"facebook_combined": {"undirected": True}}, "sampling": {"hops": [3, 2]}},
            2 * 88_234,
        ),
        ("mutag", {}, 188),
    ],
)
def test_real_runs_pass_verify(project, name, changes, samples):
    project.use(merged(yaml.safe_load(ok("init", shared("data", name))), changes)).dataset()
    checked = graphetl.verify(project.out, project.schema_file)
    assert checked.samples == samples
    assert checked.edges > samples
