"""What a sample may see. Nothing else may change it."""

import random

import pytest

from support import cli, manifest, ok

FROM_EDGES = {"level": "link", "edge": "e", "path": None, "root": None}
FROM_PAIRS = {"level": "link", "edge": "e", "roots": ["p", "q"], "root": None}
BY_FOLD = {"split": {"column": "fold"}}
TIMED = {"time": "t"}


def end(node_type, column):
    return {"type": node_type, "column": column}


@pytest.fixture
def drivers(project):
    """A driver's results have a time. The edges between them have none."""
    project.write(results="id,driver,t\nr1,d,1\nr2,d,9\n", samples="node,t\nd,5\n")

    def schema(edge, result=TIMED, **sampling):
        ends = {"source": end("result", "id"), "target": end("driver", "driver")}
        return project.use(
            {
                "nodes": {"driver": {}, "result": {"path": "results.csv", "id": "id", **result}},
                "edges": {"of": {"path": "results.csv", **ends, **edge}},
                "samples": {"path": "samples.csv", "root": end("driver", "node"), "time": "t"},
                "sampling": {"hops": ["all"], **sampling},
            }
        )

    return schema


@pytest.mark.parametrize("result", [{}, TIMED])
def test_an_untimed_edge_type_stops_the_build_whatever_its_ends(drivers, result):
    error = drivers({}, result).error()
    assert "edges.of: the samples have times, but the edge type of has none" in error
    assert "static: true" in error
    assert "time: {from:" in error
    assert drivers(TIMED, result).one().ids("result") == {"r1"}
    assert drivers({"static": True}, result).one().ids("result") == ({"r1"} if result else {"r1", "r2"})


def test_an_edge_may_take_the_time_of_an_end(drivers):
    assert drivers({"time": {"from": "id"}}).one().ids("result") == {"r1"}


def test_verify_finds_an_untimed_edge(drivers):
    project = drivers({"static": True})
    project.build()
    result = cli("verify", project.out, "--schema", drivers({}).schema_file)
    assert result.code == 1
    assert 'from result "r1" to driver "d" has no time and is not `static`' in result.err


def test_an_untimed_reference_to_timed_rows_stops_the_build(project):
    project.write(notes="id,node\nk,a\n", nodes="id,x,t\na,1,1\n", samples="note,t\nk,5\n")
    nodes = {
        "n": {"path": "nodes.csv", "id": "id", **TIMED},
        "note": {"path": "notes.csv", "id": "id", "references": {"node": "n"}},
    }
    project.use(
        {
            "nodes": nodes,
            "samples": {"path": "samples.csv", "root": end("note", "note"), **TIMED},
            "sampling": {"hops": [5]},
        }
    )
    assert "nodes.note: the samples have times, but the edge type note_node has none" in project.error()


@pytest.mark.parametrize("policy", ["first", "last"])
@pytest.mark.parametrize("table", ["nodes", "edges", "samples"])
def test_duplicates_with_different_times_stop_a_timed_build(project, table, policy):
    def write_duplicate(time):
        tables = {
            "nodes": "id,x,t\na,1,1\nb,2,1\n",
            "edges": "id,src,dst,t\nk,b,a,1\n",
            "samples": "id,node,t\ns,a,5\n",
        }
        duplicates = {"nodes": f"b,7,{time or 1}\n", "edges": f"k,a,a,{time or 1}\n", "samples": f"s,b,{time or 5}\n"}
        return project.write(**tables | {table: tables[table] + duplicates[table]})

    keys = TIMED | {"id": "id", "on_duplicate": policy}
    project.schema(n=keys, e=keys, samples=keys)
    assert len(write_duplicate(None).build()) == 1
    assert "has another time on line" in write_duplicate(9).error()
    assert len(project.schema(n=keys, e=keys, samples=keys | {"time": None}).build()) == 1


def test_duplicates_that_inherit_different_times_stop_a_timed_build(drivers):
    project = drivers({"path": "pairs.csv", "id": "key", "on_duplicate": "last", "time": {"from": "id"}})
    assert (
        'pairs.csv:2: column key: "k" has another time on line 3'
        in project.write(pairs="key,id,driver\nk,r1,d\nk,r2,d\n").error()
    )


@pytest.mark.parametrize("hop", [{"method": "latest"}, {"method": "topk", "by": "w"}, {"method": "uniform"}])
def test_a_future_row_does_not_decide_an_undirected_tie(project, hop):
    def sample_neighbors(future_rows):
        project.graph(f"{future_rows} a>b,1,1 a>c,1,1", "src,dst,t,w").write(samples="node,t\na,5\n")
        edges = TIMED | {"undirected": True, "attributes": {"w": "int64"}}
        return project.schema(e=edges, samples=TIMED, sampling={"hops": [hop | {"fanout": 1}]}).one().ids()

    assert sample_neighbors("") == sample_neighbors("b>z,9,1") == sample_neighbors("c>z,9,1")


@pytest.mark.parametrize(
    ("keys", "rows", "line", "left"),
    [
        ({}, "node,t\nb,5\nc,5\n", 3, [["b"]]),
        ({"level": "link", "roots": ["node", "q"], "root": None}, "node,q,t\na,c,5\na,b,5\n", 2, [["a", "b"]]),
        ({"level": "graph"}, "node,t\na b,5\na c,5\n", 3, [["a", "b"]]),
        ({"level": "group", "id": "g"}, "g,node,t\n1,c,9\n1,a,5\n2,c,9\n", 2, [["a"], ["c"]]),
    ],
)
def test_a_root_must_exist_at_its_samples_time(project, keys, rows, line, left):
    project.write(nodes="id,x,t\na,1,1\nb,2,5\nc,3,6\n", samples=rows)
    error = project.schema(n=TIMED, e={"static": True}, samples=TIMED | keys).error()
    assert f"samples.csv:{line}: column " in error
    assert '"c" has a time in nodes.csv that is after this sample\'s' in error
    assert "on_unknown_node: drop" in error
    built = project.schema(n=TIMED, e={"static": True}, samples=TIMED | keys | {"on_unknown_node": "drop"}).build()
    assert [row["graph_feature"].roots["n"] for row in built] == left
    assert manifest(project.out)["dropped"] == {"samples": {"a root does not exist yet": 1}}


def test_also_where_the_samples_are_edges(project):
    project.write(nodes="id,x,t\na,1,1\nb,2,5\nc,3,6\n", edges="src,dst,t\na,b,5\nc,a,5\n")
    assert 'edges.csv:3: column src: "c" has a time' in project.schema(n=TIMED, e=TIMED, samples=FROM_EDGES).error()
    assert len(project.schema(n=TIMED, e=TIMED, samples=FROM_EDGES | {"on_unknown_node": "drop"}).build()) == 1


@pytest.fixture
def listens(project):
    project.write(listens="u,i,fold\nu1,i1,test\nu2,i1,train\nu1,i2,train\n", tags="u,i\nu1,i1\nu2,i1\nu2,i2\n")

    def build(**samples):
        forward = {"source": end("user", "u"), "target": end("item", "i")}
        edges = {
            "listens": {"path": "listens.csv", **forward, "reverse": "heard_by"},
            "tagged": {"path": "tags.csv", **forward, "reverse": "tagged_by"},
            "shown_to": {"path": "tags.csv", "source": end("item", "i"), "target": end("user", "u")},
        }
        links = {"level": "link", "edge": "listens", **BY_FOLD, **samples}
        project.use(
            {"nodes": {"user": {}, "item": {}}, "edges": edges, "samples": links, "sampling": {"hops": ["all"] * 3}}
        )
        return {(row["u"], row["i"]): row["graph_feature"] for row in project.build()}

    return build


def test_edges_of_every_type_are_hidden_between_the_roots_and_between_held_out_pairs(listens):
    samples = listens()
    assert samples["u1", "i1"].arrows("tagged") == samples["u1", "i2"].arrows("tagged") == ["u2>i1", "u2>i2"]
    assert samples["u2", "i1"].arrows("tagged") == ["u2>i2"]
    assert samples["u2", "i1"].arrows("tagged_by") == samples["u2", "i1"].arrows("shown_to") == ["i2>u2"]


@pytest.mark.parametrize("name", ["tagged", "tagged_by"])
def test_a_listed_type_stays_with_its_reverse(listens, name):
    sample = listens(keep_target_edges=[name])["u1", "i1"]
    assert "u1>i1" in sample.arrows("tagged")
    assert "i1>u1" in sample.arrows("tagged_by")
    assert "u1>i1" not in sample.arrows("listens")
    assert "i1>u1" not in sample.arrows("shown_to")


@pytest.mark.parametrize("keys", [{}, {"undirected": True}, {"reverse": "back"}])
@pytest.mark.parametrize(
    "sampling",
    [
        {"hops": ["all", "all"]},
        {"hops": ["all"], "keep": "induced"},
        {"hops": [{"fanout": 2, "method": "topk", "by": "time"}]},
    ],
)
def test_no_training_sample_holds_a_held_out_timed_link(project, keys, sampling):
    rng = random.Random(0)
    project.graph(" ".join(f"{rng.randrange(12)}>{rng.randrange(12)},{t},e{t}" for t in range(150)), "src,dst,t,id")
    links = FROM_EDGES | {"id": "id", "split": {"fractions": {"train": 0.6, "test": 0.4}}}
    rows = project.schema(e=TIMED | keys | {"id": "id"}, samples=links, sampling=sampling).build()
    held_out = {row["id"] for row in rows if row["_split"] == "test"}
    held = {
        split: {
            edge[2]
            for row in rows
            if row["_split"] == split
            for edges in row["graph_feature"].edges.values()
            for edge in edges
        }
        for split in ("train", "test")
    }
    assert held["train"]
    assert not held["train"] & held_out
    assert held["test"] & held_out  # a test sample still has its own history
    assert "held-out sample's edge: e" in ok("verify", project.out, "--schema", project.schema_file)


def test_a_pairs_other_links_stay_visible_to_training(project):
    project.graph("a>b,1,train a>b,2,test b>a,3,train c>a,9,train", "src,dst,t,fold")
    sample = project.schema(e=TIMED, samples=FROM_EDGES | BY_FOLD).build()[2]["graph_feature"]
    assert (sample.roots["n"], sample.arrows()) == (["c", "a"], ["a>b", "b>a"])


def test_a_sample_that_asks_before_its_link_is_made_hides_that_link(project):
    project.graph("b>a,1 b>a,6 b>a,8", "src,dst,t").write(samples="p,q,t,fold\nc,a,9,train\nb,a,5,test\nb,a,7,train\n")
    edges = (
        project.schema(e=TIMED | {"features": {"t": {}}}, samples=FROM_PAIRS | TIMED | BY_FOLD)
        .build()[0]["graph_feature"]
        .edges["e"]
    )
    assert sorted(features[0][1][0] for *_, features in edges) == [1, 8]


NODES = "id,x,label,w_1\na,1,0,5\nb,2,1,5\nc,3,1,5\n"
OWN_TABLE = {"path": None, "root": None}


@pytest.mark.parametrize(
    ("features", "samples"),
    [
        ({"label": {}}, OWN_TABLE | {"columns": {"label": {"dtype": "int64"}}}),
        ({"y": {"column": "LABEL", "transform": "one_hot"}}, OWN_TABLE | {"columns": {"label": {}}}),
        ({"y": {"columns": ["x", "label"]}}, OWN_TABLE | {"columns": {"label": {"transform": "category"}}}),
        ({"y": {"columns": "w_*"}}, OWN_TABLE | {"columns": {"label": {"column": "w_1"}}}),
        ({"label": {"propagate": 1}}, {"path": "nodes.csv", "root": "id"}),
        ({"label": {}}, {"columns": {"label": {"dtype": "int64"}}}),
    ],
)
def test_the_labels_column_cannot_be_a_feature_of_the_roots(project, features, samples):
    project.write(nodes=NODES, samples="node,label\nb,1\na,0\n").schema(n={"features": features}, samples=samples)
    assert "which is the label, so each root would carry its own answer" in project.error()


def test_another_column_of_that_name_can(project):
    project.write(nodes=NODES, samples="node,label\nb,7\na,0\n")
    assert len(project.schema(n={"features": {"label": {}}}, samples={"columns": {"label": {}}}).build()) == 2
