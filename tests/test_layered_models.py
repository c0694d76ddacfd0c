"""Batches with `layers` in the real frameworks. Above all, models give the outputs and gradients of the plain batch."""

import copy
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from jobs import CHOICES, ONE_FAILURE, float_features, random_job

import graphetl
from graphetl import Collate
from support import random_graph

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric")
with suppress(ImportError):  # the tests that use it are marked `older_python`
    import dgl

WIDTH = 3
ROOTS = ["n0", "n0", "n11", "n3", "n5", "n6", "n11", "n11"]  # of `awkward`
PYG_CONVS = {
    "sage": lambda: pyg.nn.SAGEConv(WIDTH, WIDTH),
    "gat": lambda: pyg.nn.GATConv(WIDTH, WIDTH, heads=2, concat=False, add_self_loops=False),
    "gin": lambda: pyg.nn.GINConv(torch.nn.Linear(WIDTH, WIDTH), train_eps=True),
    "edge features": lambda: pyg.nn.GINEConv(torch.nn.Linear(WIDTH, WIDTH)),
}
DGL_CONVS = {
    "sage": lambda: dgl.nn.SAGEConv(WIDTH, WIDTH, "mean"),
    "gat": lambda: dgl.nn.GATConv(WIDTH, WIDTH, num_heads=1, allow_zero_in_degree=True),
    "gin": lambda: dgl.nn.GINConv(torch.nn.Linear(WIDTH, WIDTH), learn_eps=True),
    "edge features": lambda: dgl.nn.GINEConv(torch.nn.Linear(WIDTH, WIDTH)),
}


class Model(torch.nn.Module):
    """For any types: a projection of each type's features, then layers that add up one convolution per edge type."""

    def __init__(self, schema, make_conv, depth):
        super().__init__()
        torch.manual_seed(0)
        self.edges = schema.edges
        self.inputs = torch.nn.ModuleDict({name: self._projection(schema.nodes, name, schema.x) for name in schema.x})
        self.edge_inputs = torch.nn.ModuleDict(
            {name: self._projection(schema.edges, name, schema.edge_attr) for name in schema.edges}
        )
        self.layers = torch.nn.ModuleList(
            torch.nn.ModuleDict({name: make_conv() for name in schema.edges}) for _ in range(depth)
        )
        self.double()

    @staticmethod
    def _projection(shapes, name, chosen):
        return torch.nn.Linear(sum(shapes[name].features[feature].dim for feature in chosen[name]) or 1, WIDTH)

    def forward(self, x, steps, convolve):
        """Each step has, by edge type, the graph, its number of edges and its `edge_attr`; then each type's targets."""
        hidden = {name: self.inputs[name](values.double()).tanh() for name, values in x.items()}
        for convs, (graphs, target_counts) in zip(self.layers, steps, strict=True):
            targets = {name: values[: target_counts[name]] for name, values in hidden.items()}
            totals = dict(targets)
            for name, (graph, edge_count, edge_attr) in graphs.items():
                shape = self.edges[name]
                attributes = torch.ones(edge_count, 1) if edge_attr is None else edge_attr[:edge_count]
                ends = hidden[shape.source], targets[shape.target]
                message = convolve(convs[name], graph, ends, self.edge_inputs[name](attributes.double()))
                totals[shape.target] = totals[shape.target] + message
            hidden = {name: values.tanh() for name, values in totals.items()}
        return hidden


def results(model, outputs):
    """The roots' outputs, and then the gradient of each weight, in one vector."""
    outputs = outputs.flatten()
    loss = (outputs * torch.arange(len(outputs)).cos()).sum()
    gradients = torch.autograd.grad(loss, list(model.parameters()), allow_unused=True, materialize_grads=True)
    return torch.cat([outputs.detach(), *(gradient.flatten() for gradient in gradients)])


def assert_same(model, outputs, expected):
    torch.testing.assert_close(results(model, outputs), results(model, expected), rtol=1e-9, atol=1e-11)


def pyg_convolve(conv, graph, ends, edge_attr):
    return conv(ends, graph, edge_attr) if isinstance(conv, pyg.nn.GINEConv) else conv(ends, graph)


def pyg_outputs(model, schema, data):
    is_plain = isinstance(data, pyg.data.Data)
    nodes = {name: data if is_plain else data[name] for name in schema.nodes}
    triples = {name: (shape.source, name, shape.target) for name, shape in schema.edges.items()}
    edges = {name: data if is_plain else data[triple] for name, triple in triples.items()}
    steps = []
    for number in range(len(model.layers)):
        if "adjs" in data:
            adjs = {name: data.adjs[number] if is_plain else data.adjs[number][triples[name]] for name in edges}
            graphs = {name: (adj.double(), len(adj.values())) for name, adj in adjs.items()}
            counts = {name: sum(store.num_sampled_nodes[: -number - 1]) for name, store in nodes.items()}
        else:
            graphs = {name: (store.edge_index, store.edge_index.size(1)) for name, store in edges.items()}
            counts = {name: len(store.x) for name, store in nodes.items()}
        steps.append(({name: (*graphs[name], getattr(edges[name], "edge_attr", None)) for name in edges}, counts))
    hidden = model({name: store.x for name, store in nodes.items()}, steps, pyg_convolve)
    return torch.cat([hidden[name][store.root_index] for name, store in nodes.items()])


def dgl_convolve(conv, graph, ends, edge_attr):
    if isinstance(conv, dgl.nn.GINEConv):
        return conv(graph, ends, edge_attr)
    return conv(graph, ends).reshape(len(ends[1]), WIDTH)


def dgl_outputs(model, schema, batch):
    blocks = batch if isinstance(batch, list) else [batch] * len(model.layers)
    steps = []
    for block in blocks:
        graphs = {
            name: (block[name], block.num_edges(name), block.edges[name].data.get("edge_attr")) for name in schema.edges
        }
        steps.append(
            (
                graphs,
                {name: (block.num_dst_nodes if block.is_block else block.num_nodes)(name) for name in schema.nodes},
            )
        )
    inputs = blocks[0].srcnodes if blocks[0].is_block else batch.nodes
    hidden = model({name: inputs[name].data["x"] for name in schema.nodes}, steps, dgl_convolve)
    roots = blocks[-1].root_index
    return torch.cat([values[roots[name] if len(hidden) > 1 else roots] for name, values in hidden.items()])


FRAMEWORKS = {"pyg": (PYG_CONVS, pyg_outputs), "dgl": (DGL_CONVS, dgl_outputs)}


def check_every_convolution(data, to, layers):
    convs, outputs_of = FRAMEWORKS[to]
    choice = {"x": float_features(data.schema.nodes), "edge_attr": float_features(data.schema.edges)}
    schema = data.schema.choosing(**choice)
    batches = [Collate(data.schema, to, layers=count, **choice)(data) for count in (layers, None)]
    for layered, plain in zip(*(batch if isinstance(batch, tuple) else [batch] for batch in batches), strict=True):
        for make_conv in convs.values():
            model = Model(schema, make_conv, layers)
            assert_same(model, outputs_of(model, schema, layered), outputs_of(model, schema, plain))


@pytest.mark.large
@pytest.mark.parametrize("to", FRAMEWORKS)
@given(rng=CHOICES)
@settings(ONE_FAILURE)
def test_random_jobs(to, rng):
    with random_job(rng) as job:
        check_every_convolution(job.project.dataset(features=rng.choice(["inline", "shared"])), to, rng.randint(1, 4))


@pytest.fixture
def awkward(project):
    """Links over two hops. They have repeated roots, a root with no edges, loops, and edges that come twice."""
    random_graph(project, nodes=12, dim=WIDTH)
    rng = np.random.default_rng(0)
    ends = [(0, 0), (1, 0), (1, 0), *rng.integers(11, size=(40, 2))]
    project.write(
        edges=[{"id": i, "src": f"n{a}", "dst": f"n{b}", "w": i / 8} for i, (a, b) in enumerate(ends)],
        samples="p,q,label\nn0,n0,0\nn11,n3,1\nn5,n6,1\nn11,n11,0\n",
    )
    links = {"level": "link", "root": None, "roots": ["p", "q"], "keep_target_edges": True, "split": None}
    project.schema(e={"features": {"w": {}}}, samples=links, sampling={"hops": ["all", "all"]})
    return project.dataset(features="shared")


@pytest.mark.parametrize("layers", [1, 2, 4])
@pytest.mark.parametrize("to", FRAMEWORKS)
def test_awkward_roots_with_fewer_and_more_layers_than_hops(awkward, to, layers):
    check_every_convolution(awkward, to, layers)


@pytest.mark.parametrize("layers", [1, 2, 3])
@pytest.mark.parametrize("to", FRAMEWORKS)
def test_padding_nodes_change_no_output_or_gradient(project, to, layers):
    data = random_graph(project, nodes=3, edges=40, dim=WIDTH, sampling={"hops": ["all", "all"]}).dataset()[:2]
    for layer in Collate(data.schema, layers=layers)(data).graph.adjs:
        assert len(layer["e"].sources) <= np.prod(layer["e"].shape)
    check_every_convolution(data, to, layers)


@pytest.mark.parametrize("layers", [1, 2, 3])
@pytest.mark.parametrize("name", ["GraphSAGE", "GAT", "GIN"])
def test_a_neighbor_loader_script_with_pygs_own_models(awkward, name, layers):
    torch.manual_seed(0)
    model = getattr(pyg.nn, name)(WIDTH, 4, num_layers=layers).double()
    plain = Collate(awkward.schema, "pyg")(awkward)
    (batch,) = graphetl.Loader(awkward, to="pyg", layers=layers)
    counts = {
        "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
        "num_sampled_edges_per_hop": batch.num_sampled_edges,
    }
    for trimming in ({}, counts):
        outputs = model(batch.x.double(), batch.edge_index, **trimming)[: batch.batch_size]
        assert_same(model, outputs, model(plain.x.double(), plain.edge_index)[plain.root_index])
    assert (batch.y.tolist(), batch.edge_label_index.tolist()) == ([0, 1, 1, 0], [[0, 2, 4, 6], [1, 3, 5, 7]])
    assert awkward.ids()[batch.n_id[: batch.batch_size]].tolist() == ROOTS
    assert batch.batch[: batch.batch_size].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert (batch.input_id.tolist(), batch.validate()) == ([0, 1, 2, 3], True)


@pytest.mark.older_python
def test_labels_line_up_with_the_first_nodes(project):
    data = random_graph(project, nodes=40, edges=90).dataset(features="shared")
    labels = torch.arange(40) % 3
    for batch in graphetl.Loader(data, 16, shuffle=True, to="pyg", layers=2):
        assert batch.y[: batch.batch_size].equal(labels[batch.n_id[: batch.batch_size]])
    for blocks in graphetl.Loader(data, 16, shuffle=True, to="dgl", layers=2):
        assert blocks[-1].dstdata["y"].equal(labels[blocks[-1].dstdata["n_id"]])


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv"])
def test_gat_with_self_loops_needs_distinct_edges_on_a_sparse_matrix(awkward, name):
    torch.manual_seed(0)
    conv = getattr(pyg.nn, name)(WIDTH, WIDTH)
    plain, layered = (Collate(awkward.schema, "pyg", layers=layers)(awkward) for layers in (None, 1))
    expected = conv(plain.x, plain.edge_index)[plain.root_index]
    outputs = conv((layered.x, layered.x[: layered.batch_size]), layered.adjs[0])
    is_same = torch.isclose(outputs, expected, atol=1e-6).all(dim=1).tolist()
    edges = layered.edge_index.T.tolist()
    repeated = {target for source, target in edges if source != target and edges.count([source, target]) > 1}
    assert is_same == [root not in repeated for root in range(8)] != [True] * 8


def test_pinning_reaches_the_layers(awkward, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor.to("meta"))  # real pinning needs a GPU
    batch = Collate(awkward.schema, "pyg", layers=2, aggregate="sum")(awkward).pin_memory()
    assert {tensor.device.type for tensor in (batch.x, batch.x_neighbors, *batch.adjs)} == {"meta"}


@pytest.mark.parametrize("options", [{"layers": 1}, {"layers": 2}, {"layers": 2, "aggregate": "sum"}])
@pytest.mark.older_python
def test_no_feature_or_column_takes_the_labels_place(project, options):
    project.write(nodes="id,x,y\na,1,71\nb,2,72\nc,3,73\n", samples="node,label,y\na,1,5\nb,0,6\n")
    columns = {"label": {"dtype": "int64"}, "y": {}}
    data = project.schema(n={"features": {"y": {}}}, samples={"columns": columns}).dataset()
    last = Collate(data.schema, "dgl", **options)(data)[-1]
    batch = Collate(data.schema, "pyg", **options)(data)
    assert last.dstdata["y"].tolist() == batch.y.tolist() == [1, 0]
    assert last.dstdata["column_y"].tolist() == batch.column_y.tolist() == [5, 6]


@pytest.mark.parametrize("name", ["adjs", "batch_size", "input_id"])
def test_a_node_type_may_have_the_name_of_an_attribute(project, name):
    ends = {"source": {"type": name, "column": "src"}, "target": {"type": "n", "column": "dst"}}
    data = project.schema(
        nodes={name: {}}, e=ends, samples={"root": {"type": "n", "column": "node"}}, sampling={"hops": [1]}
    ).dataset()
    batch = Collate(data.schema, "pyg", layers=1)(data)
    assert (batch[name].num_sampled_nodes, len(batch.adjs), batch.batch_size, len(batch.input_id)) == ([0, 1], 1, 1, 1)


def test_pygs_ways_to_copy_a_batch(awkward, purchases):
    for data in (awkward, purchases):
        batch = Collate(data.schema, "pyg", layers=2)(data)
        copied = copy.deepcopy(batch.contiguous().share_memory_())
        assert repr(copied.adjs) == repr(batch.adjs)
        copied.y += 1
        (adj, *_) = copied.adjs[0].values() if isinstance(copied.adjs[0], dict) else copied.adjs
        adj.values().zero_()
        assert (copied.y.equal(batch.y + 1), repr(copied.adjs) == repr(batch.adjs)) == (True, False)


@pytest.mark.parametrize("layers", [None, 2])
def test_a_pgl_graph_goes_to_numpy_and_back(awkward, layers):
    pytest.importorskip("pgl")
    graph = Collate(awkward.schema, "pgl", layers=layers)(awkward).numpy()
    assert (type(graph.y), graph.columns["p"][0]) == (np.ndarray, "n0")
    assert graph.tensor().y.numpy().tolist() == [0, 1, 1, 0]


def test_gcn_differs_as_it_counts_the_edges_of_the_outermost_hop(awkward):
    conv = pyg.nn.GCNConv(WIDTH, WIDTH)
    plain, layered = (Collate(awkward.schema, "pyg", layers=layers)(awkward) for layers in (None, 1))
    outputs = [conv(batch.x, batch.edge_index)[batch.root_index] for batch in (plain, layered)]
    assert not torch.allclose(*outputs)


@pytest.mark.parametrize("layers", [1, 2, 3])
@pytest.mark.parametrize("aggregate", ["mean", "sum"])
@pytest.mark.older_python
def test_an_aggregated_first_layer(awkward, aggregate, layers):
    torch.manual_seed(0)
    first, *others = convs = [pyg.nn.SAGEConv(WIDTH, WIDTH, aggregate) for _ in range(layers)]
    plain = Collate(awkward.schema, "pyg")(awkward)
    expected = plain.x
    for conv in convs:
        expected = conv(expected, plain.edge_index).tanh()

    batch = Collate(awkward.schema, "pyg", layers=layers, aggregate=aggregate)(awkward)
    hidden = (first.lin_l(batch.x_neighbors) + first.lin_r(batch.x)).tanh()
    for conv, adj in zip(others, batch.adjs, strict=True):
        hidden = conv((hidden, hidden[: adj.size(0)]), adj).tanh()
    torch.testing.assert_close(hidden, expected[plain.root_index])

    blocks = Collate(awkward.schema, "dgl", layers=layers, aggregate=aggregate)(awkward)
    assert [block.num_edges() for block in blocks] == ([len(adj.values()) for adj in batch.adjs] or [0])
    assert blocks[0].srcdata["x"].equal(batch.x)
    assert blocks[0].srcdata["x_neighbors"].equal(batch.x_neighbors)
    assert blocks[-1].y.equal(batch.y)


def test_x_cannot_change_once_it_is_aggregated(awkward):
    batch = Collate(awkward.schema, layers=2, aggregate="sum")(awkward)
    assert batch.to_pyg(edge_attr=[]).edge_attr is None
    with pytest.raises(ValueError, match="pass `x` where you pass `aggregate`"):
        batch.to_pyg(x=[])


def test_a_script_for_dgls_own_loader(awkward):
    def as_dgl_gives_them(blocks):
        return blocks[0].srcdata[dgl.NID], blocks[-1].dstdata[dgl.NID], blocks

    ((inputs, outputs, blocks),) = graphetl.Loader(awkward, to="dgl", layers=2, after=as_dgl_gives_them)
    x_by_id = {line.split(",")[0]: line.split(",")[1] for line in open_lines(awkward, "nodes.csv")}
    expected = [list(map(float, x_by_id[node].split())) for node in awkward.ids()[inputs]]
    torch.testing.assert_close(blocks[0].srcdata["x"], torch.tensor(expected))
    assert awkward.ids()[outputs].tolist() == ROOTS
    assert blocks[-1].dstdata["y"].tolist() == blocks[-1].dstdata["label"].tolist() == [0, 0, 1, 1, 1, 1, 0, 0]
    assert blocks[0].dstdata[dgl.NID].equal(blocks[1].srcdata[dgl.NID])
    assert [block.is_block for block in blocks] == [True, True]


def open_lines(data, name):
    return (data.location.parent / name).read().decode().splitlines()


@pytest.fixture
def purchases(project):
    """Links between two node types. A third type is in no sample."""
    project.write(users="id,x\nu1,1\nu2,2\n", items="id,x\ni7,7\ni8,8\n", shops="id\ns\n")
    project.write(edges="u,i\nu1,i7\nu1,i8\nu2,i8\n", samples="u,i,label\nu2,i7,1\nu1,i8,0\n")
    ends = [{"type": "user", "column": "u"}, {"type": "item", "column": "i"}]
    nodes = {name: {"path": f"{name}s.csv", "id": "id", "features": {"x": {}}} for name in ("user", "item")}
    samples = {"level": "link", "path": "samples.csv", "roots": ends, "columns": {"label": {"dtype": "int64"}}}
    schema = {
        "nodes": nodes | {"shop": {"path": "shops.csv", "id": "id"}},
        "edges": {"buys": {"path": "edges.csv", "source": ends[0], "target": ends[1], "reverse": "sold_to"}},
        "samples": samples,
    }
    return project.use(schema).dataset(features="shared")


def test_links_of_two_types_in_pyg(purchases):
    buys, sold_to = ("user", "buys", "item"), ("item", "sold_to", "user")
    batch = Collate(purchases.schema, "pyg", layers=2)(purchases)
    assert (batch["user"].batch_size, batch["item"].batch_size, batch["shop"].batch_size) == (2, 2, 0)
    assert batch["user"].x[batch[buys].edge_label_index[0]].tolist() == [[2], [1]]
    assert batch["item"].x[batch[buys].edge_label_index[1]].tolist() == [[7], [8]]
    x, edge_index, _ = pyg.utils.trim_to_layer(
        1, batch.num_sampled_nodes_dict, batch.num_sampled_edges_dict, batch.x_dict, batch.edge_index_dict
    )
    for triple, adj in batch.adjs[1].items():
        assert (adj.size(1), adj.col_indices().tolist()) == (len(x[triple[0]]), edge_index[triple][0].tolist())
    assert batch.to_homogeneous().edge_label_index.shape == (2, 2)

    aggregated = Collate(purchases.schema, "pyg", layers=1, aggregate="sum")(purchases)
    sums = {triple: values.tolist() for triple, values in aggregated.x_neighbors.items()}
    assert (sums, aggregated.adjs) == ({buys: [[1], [2]], sold_to: [[8], [7]]}, [])


def test_links_of_two_types_in_dgl(purchases):
    (block,) = Collate(purchases.schema, "dgl", layers=1, aggregate="sum")(purchases)
    assert block.srcnodes["item"].data["x_neighbors.buys"].tolist() == [[1], [2]]
    assert {name: y.tolist() for name, y in block.dstdata["y"].items()} == {"user": [1, 0], "item": [1, 0]}
    assert (block.y.tolist(), block.edge_label_index.tolist()) == ([1, 0], [[0, 1], [0, 1]])


@pytest.mark.parametrize("to", ["torch", "paddle", "pgl"])
def test_the_other_adapters_keep_the_order_and_the_layers(awkward, purchases, to):
    pytest.importorskip(to)
    for data in (awkward, purchases):
        expected = Collate(data.schema, layers=3, aggregate="mean")(data).graph
        batch = Collate(data.schema, to, layers=3, aggregate="mean")(data)
        graph = batch if to == "pgl" else batch.graph
        assert to == "pgl" or batch.input_id.tolist() == list(range(len(data)))
        assert graph.num_sampled_nodes == expected.num_sampled_nodes
        assert graph.num_sampled_edges == expected.num_sampled_edges
        for name, values in expected.x_neighbors.items():
            assert graph.x_neighbors[name].tolist() == values.tolist()
            for layer, expected_layer in zip(graph.adjs, expected.adjs, strict=True):
                assert layer[name].shape == expected_layer[name].shape
                assert layer[name].indptr.tolist() == expected_layer[name].indptr.tolist()
                assert layer[name].sources.tolist() == expected_layer[name].sources.tolist()
        n_id = np.concatenate([nodes.n_id for nodes in expected.nodes.values()])
        found = [batch.node_feat["n_id"]] if to == "pgl" else [nodes.n_id for nodes in graph.nodes.values()]
        assert [number for part in found for number in part.tolist()] == n_id.tolist()


def test_pgl_refuses_to_pool_a_layered_batch(awkward):
    pgl = pytest.importorskip("pgl")
    graph = Collate(awkward.schema, "pgl", layers=1)(awkward)
    with pytest.raises(graphetl.GraphETLError, match="a batch with `layers`"):
        pgl.nn.GraphPool("sum")(graph, graph.node_feat["x"])


def test_everything_moves_to_another_device(awkward, purchases):
    for data in (awkward, purchases):
        batch = Collate(data.schema, "pyg", layers=2, aggregate="sum")(data).to("meta")
        (adjs,) = batch.adjs
        tensors = [value for store in batch.stores for value in store.values() if torch.is_tensor(value)]
        tensors += adjs.values() if isinstance(adjs, dict) else [adjs]
        graph = Collate(data.schema, "torch", layers=2, aggregate="sum")(data).to("meta").graph
        tensors += [*graph.x_neighbors.values(), *(matrix.indptr for matrix in graph.adjs[0].values())]
        assert {tensor.device.type for tensor in tensors} == {"meta"}


@pytest.mark.parametrize("to", ["pyg", "dgl", "torch"])
def test_batches_pass_through_torchs_workers(awkward, to):
    collate = Collate(awkward.schema, to, layers=3, aggregate="mean")
    (batch,) = torch.utils.data.DataLoader(awkward, batch_size=4, num_workers=1, collate_fn=collate)
    facts = {
        "pyg": lambda batch: (batch.x_neighbors, batch.adjs[0].col_indices(), batch.y),
        "dgl": lambda blocks: (blocks[0].srcdata["x_neighbors"], blocks[0].edges()[0], blocks[-1].y),
        "torch": lambda batch: (
            batch.graph.x_neighbors["e"],
            batch.graph.adjs[0]["e"].sources,
            batch.graph.nodes["n"].x,
        ),
    }[to]
    assert [tensor.tolist() for tensor in facts(batch)] == [tensor.tolist() for tensor in facts(collate(awkward))]


@pytest.mark.older_python
def test_a_graph_with_no_edge_type(project):
    data = project.use({"nodes": {"n": {"path": "nodes.csv", "id": "id", "features": {"x": {}}}}}).dataset()
    batch = Collate(data.schema, "pyg", layers=2)(data)
    assert ([adj.shape for adj in batch.adjs], batch.num_sampled_edges) == ([(3, 3), (3, 3)], [0, 0])
    assert [block.num_dst_nodes() for block in Collate(data.schema, "dgl", layers=2)(data)] == [3, 3]
    with pytest.raises(ValueError, match="no edge type"):
        Collate(data.schema, layers=2, aggregate="mean")
