"""Link samples leak nothing by default."""

from collections import defaultdict
from itertools import combinations

import pytest

FROM_EDGES = {"level": "link", "edge": "e", "path": None, "root": None}
FROM_PAIRS = {"level": "link", "roots": ["p", "q"], "root": None}
HALVES = {"split": {"fractions": {"train": 0.5, "val": 0.25, "test": 0.25}}}


def test_target_reverse_and_parallel_edges_are_hidden_at_every_hop(project):
    project.graph("a>b a>b b>a c>a a>c").write(samples="p,q\na,b\n")
    hops = {"hops": ["all"] * 3}
    assert project.schema(samples=FROM_PAIRS, sampling=hops).one().arrows() == ["a>c", "c>a"]
    assert len(project.schema(samples=FROM_PAIRS | {"keep_target_edges": True}, sampling=hops).one().arrows()) == 5


@pytest.mark.parametrize(
    "hop", [{}, {"replace": True}, {"method": "weighted", "by": "w"}, {"method": "topk", "by": "w"}]
)
def test_the_target_edge_uses_up_no_slot(project, hop):
    project.graph("b>a,1 " * 500 + "c>a,2", "src,dst,w").write(samples="p,q\na,b\na,b\nc,a\n")
    project.schema(e={"attributes": {"w": "int64"}}, samples=FROM_PAIRS, sampling={"hops": [{"fanout": 1, **hop}]})
    assert [row["graph_feature"].arrows() for row in project.build()] == [["c>a"], ["c>a"], ["b>a"]]
    project.write(edges="src,dst,w\n" + "b,a,1\n" * 500)
    assert project.build()[0]["graph_feature"].arrows() == []


def test_both_directions_of_a_link_fall_in_one_split_and_stay_out_of_training(project):
    project.graph(" ".join(f"{a}>{b} {b}>{a}" for a, b in combinations(range(9), 2)))
    rows = project.schema(samples=FROM_EDGES | HALVES).build()
    splits = defaultdict(set)
    for row in rows:
        splits[frozenset([row["src"], row["dst"]])].add(row["_split"])
    assert len(rows) == 72
    assert all(len(found) == 1 for found in splits.values())
    assert all(
        splits[frozenset(arrow.split(">"))] == {"train"} for row in rows for arrow in row["graph_feature"].arrows()
    )
    assert len(project.schema(e={"undirected": True}, samples=FROM_EDGES).build()) == 36


def test_timed_links_see_earlier_edges_between_the_pair(project):
    project.graph("a>b,1 b>a,2 a>b,3", "src,dst,t").schema(e={"time": "t"}, samples=FROM_EDGES)
    assert [row["graph_feature"].arrows() for row in project.build()] == [[], ["a>b"], ["a>b", "b>a"]]


def test_links_need_to_know_the_training_split(project):
    project.graph("a>b,fit b>c,check", "src,dst,fold")
    assert "train: <name>" in project.schema(samples=FROM_EDGES | {"split": {"column": "fold"}}).error()
    rows = project.schema(samples=FROM_EDGES | {"split": {"column": "fold", "train": "fit"}}).build()
    assert [row["graph_feature"].arrows() for row in rows] == [[], ["a>b"]]
