"""Batches in the real frameworks: a model gives each root the output that it gives on the whole graph."""

import copy
import pickle

import numpy as np
import pytest

import graphetl
from graphetl import Collate
from support import ROOT, ok, random_graph, run_python, samples_of

pytestmark = pytest.mark.extras


@pytest.fixture
def whole(project):
    """A dataset of whole neighbourhoods, some of its samples, and the graph that they came from."""
    data = random_graph(
        project, nodes=80, edges=200, samples={"split": None}, sampling={"hops": ["all", "all"]}
    ).dataset()
    lines = [
        (project.folder / f"{name}.csv").read_text().replace("n", "").splitlines()[1:] for name in ("nodes", "edges")
    ]
    x = np.array([line.split(",")[1].split() for line in lines[0]], np.float32)
    return Collate(data.schema)(data[10:60]), x, np.array([line.split(",")[1:] for line in lines[1]], np.int64).T.copy()


def same(found, on_whole_graph):
    np.testing.assert_allclose(found, on_whole_graph[10:60], atol=1e-5)


def built(name, tmp_path):
    ok("build", "--schema", ROOT / f"schemas/{name}.yaml", "--out", tmp_path / name)
    return tmp_path / name


def test_pyg_plain_and_per_layer(whole):
    torch, nn = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.nn")
    batch, x, index = whole
    first, second = nn.SAGEConv(8, 16), nn.SAGEConv(16, 3)

    def model(x, wide, narrow):
        return second(first(x, wide).relu(), narrow).detach()

    expected, data, graph = model(*map(torch.tensor, (x, index, index))), batch.to_pyg(), batch.to_torch().graph
    same(model(data.x, data.edge_index, data.edge_index)[data.root_index], expected)
    same(model(data.x, *(layer["e"].index for layer in graph.layers(2)))[graph.roots["n"]], expected)
    assert data.validate()
    assert data.y.tolist() == [i % 3 for i in range(10, 60)]
    assert data.batch[data.root_index].tolist() == list(range(50))
    assert np.shares_memory(data.x.numpy(), batch.graph.nodes["n"].features["x"])


def test_a_tensor_batch_prints_its_sizes_and_not_its_values(project):
    pytest.importorskip("torch")
    lines = repr(project.batch().to_torch()).split("\n  ")
    assert lines[2:] == ["graph_feature:", "nodes['n']: 3 rows", "edges['e']: 2 rows"]


def test_dgl(whole):
    torch, dgl = pytest.importorskip("torch"), pytest.importorskip("dgl")
    batch, x, index = whole
    first, second = dgl.nn.SAGEConv(8, 16, "mean"), dgl.nn.SAGEConv(16, 3, "mean")

    def model(graph, x):
        return second(graph, first(graph, x).relu()).detach()

    graph = batch.to_dgl()
    same(
        model(graph, graph.ndata["x"])[graph.root_index],
        model(dgl.graph(tuple(torch.tensor(index)), num_nodes=80), torch.tensor(x)),
    )
    assert len(dgl.unbatch(graph)) == 50


def test_paddle(whole):
    paddle = pytest.importorskip("paddle")
    batch, x, index = whole
    layers = paddle.nn.Linear(16, 16), paddle.nn.Linear(32, 3)

    def model(x, index):
        for layer in layers:
            x = paddle.tanh(
                layer(paddle.concat([x, paddle.geometric.send_u_recv(x, index[0], index[1], "mean")], axis=1))
            )
        return x

    graph = batch.to_paddle().graph
    found, expected = (
        model(graph.nodes["n"].features["x"], graph.edges["e"].index),
        model(*map(paddle.to_tensor, (x, index))),
    )
    same(found[graph.roots["n"]].numpy(), expected.numpy())
    assert paddle.geometric.segment_mean(found, graph.nodes["n"].sample_index).shape == [50, 3]
    assert graph.layers(1)[0]["e"].index.numpy().tolist() == batch.graph.layers(1)[0]["e"].index.tolist()


def test_pgl(whole):
    paddle, pgl = pytest.importorskip("paddle"), pytest.importorskip("pgl")
    batch, x, index = whole
    first, second = pgl.nn.GraphSageConv(8, 16, "mean"), pgl.nn.GraphSageConv(16, 3, "mean")

    def model(graph, x):
        return second(graph, first(graph, x, act="relu"))

    graph = batch.to_pgl()
    expected = model(pgl.Graph(index.T.copy(), 80).tensor(), paddle.to_tensor(x))
    same(model(graph, graph.node_feat["x"])[graph.root_index].numpy(), expected.numpy())


@pytest.mark.older_python
def test_several_types_in_every_framework(tmp_path):
    for name in ("torch_geometric", "dgl", "pgl"):
        pytest.importorskip(name)
    data = graphetl.Dataset(built("fraud", tmp_path))
    batch = Collate(data.schema)(data[:20])
    pays, users = batch.graph.edges["pays"], batch.graph.nodes["user"]
    x = np.hstack([users.features["age"], users.features["city"]])
    sums = np.zeros((len(batch.graph.nodes["shop"]), x.shape[1]), np.float32)
    np.add.at(sums, pays.index[1], x[pays.index[0]])

    pyg = batch.to_pyg()
    assert pyg.validate()
    assert (pyg["user"].x.numpy() == x).all()
    assert (pyg["user", "pays", "shop"].edge_attr.numpy() == pays.features["amount"]).all()
    assert pyg["user"].y.tolist() == pyg.y.tolist() == batch.columns["label"].tolist()

    function, dgl = pytest.importorskip("dgl.function"), batch.to_dgl()
    dgl.update_all(function.copy_u("x", "m"), function.sum("m", "sum"), etype="pays")
    np.testing.assert_allclose(dgl.nodes["shop"].data["sum"], sums, atol=1e-5)

    pgl = batch.to_pgl()
    received = pgl["pays"].send_recv(pgl["pays"].node_feat["x"], "sum").numpy()
    np.testing.assert_allclose(received[len(users) : len(users) + len(sums), : x.shape[1]], sums, atol=1e-5)

    assert [len(hop.x) for hop in batch.to_fixed_fanout([3, 2], ["paid_by", "pays"])] == [20, 60, 120]
    with pytest.raises(ValueError, match="paid_by, used_by"):
        batch.to_fixed_fanout([3])


@pytest.mark.older_python
def test_sparse_features_two_graph_columns_and_no_edges(project):
    for name in ("torch_geometric", "dgl", "pgl"):
        pytest.importorskip(name)
    torch = pytest.importorskip("torch")
    project.write(nodes="id,x,batch\na,1:2,5\nb,,6\nc,0:1,7\n", edges="src,dst\n", samples="p,q,x\na,c,text\n")
    features = {"x": {"type": "sparse_kv", "dim": 2}, "batch": {"dtype": "int64"}}
    batch = project.schema(
        n={"features": features}, samples={"level": "link", "roots": ["p", "q"], "root": None, "merge": False}
    ).batch()
    first, second = batch.to_pyg()
    assert (first.x.tolist(), second.x.tolist(), first.x.dtype) == ([[0, 2, 5]], [[1, 0, 7]], torch.float32)
    assert (first.batch.tolist(), first.feature_batch.tolist(), first.column_x.tolist()) == ([0], [[5]], ["text"])
    assert batch.to_dgl()[1].ndata["x"].tolist() == batch.to_pgl()[1].node_feat["x"].tolist() == [[1, 0, 7]]
    moved = batch.to_torch().to("meta")
    assert moved.graph.nodes["n"].features["x"].values.device.type == moved.graph.edges["e"].index.device.type == "meta"
    assert moved.graph.nodes["n"].ids.tolist() == ["a"]


FEATURES = {
    "age": {},
    "joined": {"dtype": "int64"},
    "name": {"dtype": "string"},
    "tags": {"type": "sparse_k", "dim": 2},
    "words": {"type": "sparse_k", "dim": 10**6},
}


@pytest.fixture
def stamped(project):
    """A dataset with a Unix time as a feature of its nodes and of its edges."""
    project.write(nodes="id,age,joined,name,tags,words\na,30,1700000001,x,1,5\nb,40,5,y,0,6\n")
    project.write(edges="src,dst,w,at\nb,a,0.5,1700000001\n")
    edges = {"features": {"w": {}, "at": {"dtype": "float64"}}}
    return project.schema(n={"features": {"x": None, **FEATURES}}, e=edges).dataset()


JOINED = {
    "pyg": lambda graph: (graph.x, graph.edge_attr, graph.joined),
    "dgl": lambda graph: (graph.ndata["x"], graph.edata["edge_attr"], graph.ndata["joined"]),
    "pgl": lambda graph: (graph.node_feat["x"], graph.edge_feat["edge_attr"], graph.node_feat["joined"]),
    **dict.fromkeys(
        ("torch", "paddle"),
        lambda batch: (
            batch.graph.nodes["n"].x,
            batch.graph.edges["e"].edge_attr,
            batch.graph.nodes["n"].features["joined"],
        ),
    ),
}


@pytest.mark.parametrize("to", JOINED)
def test_joining_never_changes_a_whole_number(stamped, to):
    pytest.importorskip({"pyg": "torch_geometric"}.get(to, to))
    with pytest.raises(graphetl.GraphETLError, match='"joined" of n holds 1700000001'):
        Collate(stamped.schema, to, x=["joined"])(stamped[:])
    with pytest.raises(graphetl.GraphETLError, match=r"pass edge_attr=\{'e': \['w'\]\}"):
        Collate(stamped.schema, to, x=["age"], edge_attr=["w", "at"])(stamped[:])
    (graph,) = graphetl.Loader(stamped, to=to, x=["tags", "age"], edge_attr={"e": ["w"]})
    assert [tensor.tolist() for tensor in JOINED[to](graph)] == [[[0, 1, 30], [1, 0, 40]], [[0.5]], [[1700000001], [5]]]


def test_the_schema_and_a_batch_say_what_x_holds(stamped):
    pytest.importorskip("torch_geometric")
    assert (stamped.schema.x, stamped.schema.edge_attr) == ({"n": ["age", "joined", "tags"]}, {"e": ["w", "at"]})
    assert "x of n: age, joined, tags; leaves out name, words" in repr(stamped)
    batch = Collate(stamped.schema)(stamped[:])
    for convert in (batch.to_pyg, lambda: batch.to_fixed_fanout([1])[0].x):
        with pytest.raises(ValueError, match=r"pass x=\{'n': \['age', 'tags'\]\}"):
            convert()
    assert batch.to_fixed_fanout([1], x=["age"])[1].x.tolist() == [[40]]
    bare = batch.to_pyg(x=[], edge_attr=[])
    assert (bare.x.tolist(), bare.edge_attr, bare.w.tolist()) == ([[1], [1]], None, [[0.5]])
    (chosen,) = graphetl.Loader(stamped, x=["age"], edge_attr=["w"])
    assert "x of n: age; leaves out joined, name, tags, words" in repr(chosen)
    assert chosen.to_pyg().x.tolist() == [[30], [40]]


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (["agee"], 'did you mean "age"'),
        (["name"], "cannot hold"),
        (["words"], "cannot hold"),
        ({"m": ["age"]}, "unknown type"),
    ],
)
def test_a_wrong_choice_of_features_is_refused_at_once(stamped, x, words):
    with pytest.raises(ValueError, match=words):
        graphetl.Loader(stamped, x=x)


@pytest.mark.parametrize("more_types", [{}, {"reverse": "back"}])
def test_pgl_pools_each_sample_by_itself(project, more_types):
    pgl = pytest.importorskip("pgl")
    result = (
        project.write(samples="node\na\nb\nc\n")
        .schema(e=more_types, sampling={"hops": [{"edges": "e"}]})
        .batch()
        .to_pgl()
    )
    graph = result["e"] if more_types else result
    assert int(graph.num_graph) == 3
    assert graph.graph_edge_id.tolist() == [0, 1]
    assert pgl.nn.GraphPool()(graph, graph.node_feat["x"], pool_type="sum").tolist() == [[3], [5], [3]]


@pytest.fixture
def shop(project):
    """Links between two node types, of which the roots' second is declared first. Each id's number is its `x`."""
    project.write(
        users="id,x\nu1,1\nu2,2\nu3,3\n",
        items="id,x\ni7,7\ni8,8\ni9,9\n",
        edges="u,i,label\nu1,i7,1\nu1,i8,0\nu2,i8,1\n",
    )

    def batch(samples, item="item"):
        ends = {"source": {"type": "user", "column": "u"}, "target": {"type": item, "column": "i"}}
        nodes = {
            name: {"path": path, "id": "id", "features": {"x": {}}}
            for name, path in ((item, "items.csv"), ("user", "users.csv"))
        }
        edges = {"buys": {"path": "edges.csv", **ends, "reverse": "sold_to"}}
        return project.use(
            {"nodes": nodes, "edges": edges, "samples": samples | {"columns": {"label": {"dtype": "int64"}}}}
        ).batch()

    return batch


USERS = {"path": "edges.csv", "root": {"type": "user", "column": "u"}}
BUYS = {"level": "link", "edge": "buys"}


def test_pgl_refuses_to_pool_several_node_types(shop):
    pgl = pytest.importorskip("pgl")
    graph = shop(USERS).to_pgl()["buys"]
    with pytest.raises(graphetl.GraphETLError, match="sample_index"):
        pgl.nn.GraphPool()(graph, graph.node_feat["x"], pool_type="sum")


@pytest.mark.parametrize("item", ["item", "y", "x", "u"])
def test_pygs_to_homogeneous_keeps_roots_and_labels(shop, item):
    pytest.importorskip("torch_geometric")
    data = shop(USERS, item).to_pyg()
    assert data.node_types == [item, "user"]
    for merged in (data.to_homogeneous(), data.clone().to("cpu").to_homogeneous(dummy_values=False)):
        assert merged.x[merged.root_index].ravel().tolist() == [1, 1, 2]
        assert merged.batch[merged.root_index].tolist() == [0, 1, 2]
        assert merged.y.tolist() == data["user"].y.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "samples",
    [BUYS, BUYS | {"path": "edges.csv", "roots": [{"type": "item", "column": "i"}, {"type": "user", "column": "u"}]}],
)
def test_pygs_links_have_their_labels_in_the_predicted_type(shop, samples):
    pytest.importorskip("torch_geometric")
    data = shop(samples).to_pyg()
    store = data["user", "buys", "item"]
    assert data["user"].x[store.edge_label_index[0]].ravel().tolist() == [1, 1, 2]
    assert data["item"].x[store.edge_label_index[1]].ravel().tolist() == [7, 8, 8]
    merged = data.to_homogeneous()
    assert sorted(merged.x[merged.edge_label_index, 0].tolist()) == [[1, 1, 2], [7, 8, 8]]
    assert store.edge_label.tolist() == data.edge_label.tolist() == merged.edge_label.tolist() == [1, 0, 1]


def test_pygs_plain_links_have_edge_label(project):
    pytest.importorskip("torch_geometric")
    project.graph("a>b c>d").schema(samples={"level": "link", "edge": "e", "path": None, "root": None, "negatives": 1})
    assert project.batch().to_pyg().edge_label.tolist() == [1, 0, 1, 0]


def test_a_dgl_graph_takes_its_labels_to_a_device(shop, monkeypatch):
    torch, dgl = pytest.importorskip("torch"), pytest.importorskip("dgl")
    graph = pickle.loads(pickle.dumps(shop(BUYS).to_dgl()))
    monkeypatch.setattr(dgl.DGLGraph, "to", lambda graph, device: copy.copy(graph))  # DGL itself knows only real ones
    moved = graph.to(torch.device("meta"))
    tensors = [moved.y, moved.columns["label"], moved.edge_label_index, *moved.root_index.values()]
    assert {tensor.device.type for tensor in tensors} == {"meta"}
    assert (graph.y.device.type, moved.columns["u"].tolist()) == ("cpu", ["u1", "u1", "u2"])


def test_pinning_reaches_every_tensor(whole, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor.to("meta"))  # real pinning needs a GPU
    pinned = whole[0].to_torch().pin_memory()
    assert {pinned.columns["label"].device.type, pinned.graph.nodes["n"].features["x"].device.type} == {"meta"}


@pytest.mark.parametrize(("start", "storage"), [("fork", "inline"), ("fork", "shared"), ("spawn", "shared")])
def test_torchs_workers_give_each_row_once(project, start, storage):
    loading = pytest.importorskip("torch.utils.data")
    data = random_graph(project, nodes=6, edges=20).dataset(features=storage)
    loader = loading.DataLoader(data, 2, num_workers=3, multiprocessing_context=start, collate_fn=Collate(data.schema))
    assert [sample for batch in loader for sample in samples_of(batch.graph)] == samples_of(
        Collate(data.schema)(data[:]).graph
    )


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("to", ["numpy", "paddle", "pgl"])
def test_paddles_data_loader(project, workers, to):
    paddle, _ = pytest.importorskip("paddle"), pytest.importorskip("pgl")
    data = random_graph(project, nodes=6, edges=20).dataset("train")
    loader = paddle.io.DataLoader(
        data, batch_size=2, num_workers=workers, collate_fn=Collate(data.schema, to), timeout=60
    )
    found = [(batch.columns["label"].tolist(), label.tolist()) for batch, label in loader]
    assert found == [([1, 2], [1, 2]), ([0, 1], [0, 1])]


@pytest.mark.parametrize(
    ("example", "schema", "framework", "least"),
    [
        ("ppi_pyg", "ppi", "torch_geometric", 0.8),
        ("links_pyg", "friends", "torch_geometric", 0.8),
        ("fraud_hetero", "fraud", "torch_geometric", 0.9),
        ("recommender", "music", "torch_geometric", 0.5),
        ("churn", "churn", "torch_geometric", 0.8),
        ("ppi_pgl", "ppi", "pgl", 0.8),
    ],
)
def test_the_examples_learn(tmp_path, example, schema, framework, least):
    pytest.importorskip(framework)
    assert float(run_python(ROOT / f"examples/{example}.py", built(schema, tmp_path)).stdout.split()[-1]) > least
