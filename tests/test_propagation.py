import numpy as np
import pytest


@pytest.mark.parametrize("kind", ["dense", "sparse_kv"])
@pytest.mark.parametrize(
    ("keys", "scale"),
    [({}, 1), ({"weight": "w"}, 1), ({"weight": "w", "softmax": True}, 1), ({"weight": "w", "softmax": True}, 1000)],
)
def test_means_equal_matrix_products(project, kind, keys, scale):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 3, (12, 4)).astype(float)
    linked = rng.random((12, 12)) < 0.3
    linked[5] = False
    weights = rng.integers(0, 4, (12, 12)) * scale
    cells = [
        " ".join(map(str, row)) if kind == "dense" else " ".join(f"{k}:{v}" for k, v in enumerate(row) if v)
        for row in x
    ]
    project.write(
        nodes=[{"id": i, "x": cell} for i, cell in enumerate(cells)],
        edges=[{"src": j, "dst": i, "w": weights[i, j]} for i, j in np.argwhere(linked)],
    )
    feature = {"type": kind, "dim": 4, "propagate": {"hops": 2, **keys}}
    project.schema(
        n={"features": {"x": feature}}, e={"attributes": {"w": "float64"}}, samples=None, sampling={"hops": []}
    )
    found = project.batch().graph.nodes["n"].features["x"]

    matrix = linked * (weights if keys else 1.0)
    if "softmax" in keys:
        matrix = linked * np.exp(matrix - matrix.max(axis=1, keepdims=True))
    matrix = matrix + np.diag(matrix.sum(axis=1) == 0)
    matrix = matrix / matrix.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found if kind == "dense" else found.to_dense(), matrix @ matrix @ x, rtol=1e-5)


def test_means_over_chosen_neighbours(project):
    project.write(edges="src,dst,w\nb,a,1\nc,a,2\n")
    hop = {"fanout": 1, "method": "topk", "by": "w", "descending": True}
    project.schema(n={"features": {"x": {"propagate": {"hops": [hop]}}}}, e={"attributes": {"w": "int64"}})
    assert project.one().values("x") == {"a": [3], "b": [2], "c": [3]}


LINKS = {"level": "link", "edge": "e", "path": None, "root": None, "split": {"column": "fold"}}


@pytest.mark.parametrize(
    ("changes", "hops"),
    [({}, 1), ({"reverse": "back"}, {"hops": [{"edges": "back"}]}), ({"undirected": True}, 2)],
)
def test_it_is_refused_over_the_links_to_predict_unless_they_are_kept(project, changes, hops):
    project.write(edges="src,dst,fold\nb,a,train\nc,a,test\n")
    keys = {"n": {"features": {"x": {"propagate": hops}}}, "e": changes}
    error = project.schema(samples=LINKS, **keys).error()
    assert "nodes.n.features.x.propagate: follows" in error
    assert "keep_target_edges: [" in error
    for kept in (True, ["e"]):
        assert len(project.schema(samples=LINKS | {"keep_target_edges": kept}, **keys).build()) == 2


def test_over_another_type_it_sees_no_edge_between_any_samples_roots(project):
    project.write(nodes="id,x\na,1\nb,2\nc,3\nd,40\n", edges="src,dst,fold\nb,a,train\nc,a,test\n")
    project.write(other="src,dst\nb,a\nc,a\nd,a\n")
    other = {"other": {"path": "other.csv", "source": "src", "target": "dst"}}
    feature = {"propagate": {"hops": [{"fanout": "all", "edges": "other"}]}}
    project.schema(n={"features": {"x": feature}}, edges=other, samples=LINKS)
    assert project.build()[0]["graph_feature"].values("x")["a"] == [40]


def test_it_sees_no_future(project):
    keys = {"n": {"features": {"x": {"propagate": 1}}}, "e": {"static": True}}
    assert "would read the future" in project.schema(samples={"time": "t"}, **keys).error()
