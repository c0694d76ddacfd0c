"""A root sees the references of its own row at its own time, and no other row of that time."""

import random
import tempfile
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphetl
from support import Project, assert_close, read_dataset, samples_of


def create_schema(hops, samples=None, **sampling):
    payment = {"path": "payments.csv", "id": "id", "time": "t", "references": {"shop": "shop"}}
    return {
        "nodes": {
            "payment": payment | {"attributes": {"w": "int64"}},
            "shop": {"path": "shops.csv", "id": "id", "time": "t"},
        },
        "samples": samples or {"root": {"type": "payment"}, "time": "t", "attributes": {"w": "int64"}},
        "sampling": {"hops": hops, **sampling},
    }


def choose_payments(candidates, hop):
    if hop.get("method") == "latest":
        candidates = sorted(candidates, key=lambda row: -row["t"])
    if hop.get("method") == "topk":
        candidates = sorted(candidates, key=lambda row: row["w"])
    return candidates[: None if hop["fanout"] == "all" else hop["fanout"]]


@given(st.integers(0, 2**32))
def test_samples_equal_a_plain_walk(seed):
    rng = random.Random(seed)
    shops = {name: rng.randint(0, 4) for name in "abc"}
    payments = [
        {"id": f"p{i}", "t": rng.randint(1, 5), "shop": rng.choice("abc"), "w": rng.randint(1, 4)} for i in range(30)
    ]
    rules = [{"method": "latest", "fanout": 2}, {"method": "topk", "by": "w", "fanout": 2}, {"fanout": "all"}]
    hop = rng.choice([*rules, {"method": "weighted", "by": "w", "fanout": "all"}])
    has_filter = rng.random() < 0.4
    hop |= {"where": "edge.w >= sample.w"} if has_filter else {}
    window = rng.choice([2, 99])
    keep = rng.choice(["sampled", "induced"])
    with tempfile.TemporaryDirectory() as directory:
        project = Project(directory).write(
            payments=payments, shops=[{"id": name, "t": time} for name, time in shops.items()]
        )
        rows = project.use(create_schema([1, hop], window=window, keep=keep)).build()
        assert graphetl.verify(project.out, project.schema_file).samples == len(payments)
        project.dataset(samples="live")
        requested = graphetl.Graph(project.out).sample(
            [row["id"] for row in payments], attributes={"w": [row["w"] for row in payments]} if has_filter else None
        )
        assert samples_of(requested.graph) == [row["graph_feature"] for row in rows]

    for root, row in zip(payments, rows, strict=True):
        sample = row["graph_feature"]
        shop = root["shop"]
        if shops[shop] > root["t"]:
            assert sample.arrows("rev_payment_shop") == sample.arrows("payment_shop") == []
            continue
        visible = [other for other in payments if other is root or root["t"] - window <= other["t"] < root["t"]]
        candidates = [
            other for other in visible if other["shop"] == shop and (not has_filter or other["w"] >= root["w"])
        ]
        chosen = {other["id"] for other in choose_payments(candidates, hop)} | (
            {root["id"]} if keep == "induced" else set()
        )
        assert sample.arrows("payment_shop") == sorted(f"{payment}>{shop}" for payment in chosen)
        has_all_reverses = keep == "induced" and shops[shop] < root["t"]
        assert sample.arrows("rev_payment_shop") == sorted(
            f"{shop}>{payment}" for payment in (chosen if has_all_reverses else [root["id"]])
        )


@pytest.mark.parametrize("hop", [{}, {"method": "weighted", "by": "w"}, {"where": "edge.w <= sample.w"}])
def test_its_own_edge_is_one_candidate_of_a_random_draw(project, hop):
    payments = [{"id": name, "t": 1 if name in "xyz" else 2, "shop": "a", "w": 1} for name in "xyzmnrq"]
    project.write(payments=payments, shops="id,t\na,0\n", samples="root,t,w\n" + "r,2,1\n" * 1500)
    samples = {
        "path": "samples.csv",
        "root": {"type": "payment", "column": "root"},
        "time": "t",
        "attributes": {"w": "int64"},
    }
    rows = project.use(create_schema([1, hop | {"fanout": 2}], samples)).build()
    draws = Counter(tuple(arrow[0] for arrow in row["graph_feature"].arrows("payment_shop")) for row in rows)
    assert_close(draws, dict.fromkeys(combinations("rxyz", 2), 1 / 6))


def test_every_root_of_a_graph_sees_its_references(project):
    payments = [{"id": f"p{index}", "t": 2, "shop": "a", "w": 1} for index in range(9)]
    project.write(payments=payments, shops="id,t\na,0\n", samples="root,t\np7 p1 p4,2\n")
    samples = {"level": "graph", "path": "samples.csv", "root": {"type": "payment", "column": "root"}, "time": "t"}
    assert project.use(create_schema(["all", "all"], samples)).one().arrows("payment_shop") == ["p1>a", "p4>a", "p7>a"]


def test_a_predicted_reference_stays_hidden(project):
    project.write(payments="id,t,shop,w\np,2,a,1\n", shops="id,t\na,0\nb,0\n")
    rows = project.use(create_schema(["all", "all"], {"level": "link", "edge": "payment_shop", "negatives": 1})).build()
    assert [(row["label"], row["graph_feature"].arrows("rev_payment_shop")) for row in rows] == [(1, []), (0, [])]


@pytest.mark.parametrize("storage", ["stored", "live"])
@pytest.mark.parametrize("time", [{"time": "t"}, {"computed": {"later": "t + INTERVAL 1 DAY"}, "time": "later"}])
def test_new_samples_take_the_time_of_their_roots_row(project, storage, time):
    project.write(payments="id,t,shop,w\np,2024-01-02,a,1\nq,2024-01-02 12:00:00,a,1\n", shops="id,t\na,2024-01-01\n")
    expected = project.use(create_schema(["all", "all"], {"root": {"type": "payment"}, **time})).build()
    project.dataset(samples=storage)
    graphetl.sample(project.out, project.folder / "new", roots=project.file("roots.csv", "id\nq\np\n"))
    assert [row["graph_feature"] for row in read_dataset(project.folder / "new")] == [
        row["graph_feature"] for row in expected[::-1]
    ]


def test_a_request_needs_a_time_that_the_schema_cannot_give(project):
    project.write(payments="id,t,shop,w\np,2,a,1\nq,3,a,1\n", shops="id,t\na,0\n")

    def open_graph(**keys):
        project.use(create_schema([1], {"root": {"type": "payment"}, "where": "id = 'p'", **keys})).dataset(
            samples="live"
        )
        return graphetl.Graph(project.out)

    assert len(open_graph(time="t").sample(["q"]).graph.edges["rev_payment_shop"]) == 1
    with pytest.raises(graphetl.RequestError, match=r'"q" has no sample time.*`time`'):
        open_graph(computed={"later": "t + 1"}, time="later").sample(["p", "q"])
