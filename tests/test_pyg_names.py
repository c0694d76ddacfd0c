"""Features and columns whose names mean something to PyG."""

import copy
import pickle

import pytest

import graphetl
from graphetl import Collate

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric")

MISREAD_NAMES = ["price_index", "index", "edge_index", "batch", "batch_no", "batch_index", "face", "adj", "adj_t"]
MISREAD_NAMES += ["num_edges", "edge_weight", "edge_type", "node_type", "e_id", "pos", "knowledge", "amount"]
SAFE_NAMES = ["surface", "adjusted", "Index", "node_age", "knowledge", "amount"]
NODE_VALUES = [100, 101, 102, 103]
EDGE_VALUES = [200, 201, 202, 203]
COLUMN_VALUES = [300]


def build_ring(project, *, node_name="a", edge_name="b", column_name="c", is_heterogeneous=False, **build_options):
    """Build one sample in which node i points to node i + 1, so that num_nodes == num_edges."""
    project.write(
        nodes=[{"id": index, "f": index, node_name: value} for index, value in enumerate(NODE_VALUES)],
        edges=[{"src": i, "dst": (i + 1) % 4, "g": i, edge_name: value} for i, value in enumerate(EDGE_VALUES)],
        samples=[{"node": 0, column_name: COLUMN_VALUES[0]}],
    )
    project.write(empty="src,dst\n")
    return project.schema(
        n={"features": {"x": None, "f": {}, node_name: {"dtype": "int64"}}},
        e={"features": {"g": {}, edge_name: {"dtype": "int64"}}},
        edges={"other": {"path": "empty.csv", "source": "src", "target": "dst"}} if is_heterogeneous else {},
        samples={"columns": {column_name: {"dtype": "int64"}}},
        sampling={"hops": ["all"] * 4},
    ).dataset(**build_options)


def find_key(store, expected_values):
    """Return the key of the only integer attribute with these values, whatever its name has become."""
    (key,) = [
        key
        for key, value in store.items()
        if torch.is_tensor(value) and value.dtype == torch.int64 and sorted(value.flatten().tolist()) == expected_values
    ]
    return key


def check_concatenation(data):
    doubled = pyg.data.Batch.from_data_list([data, data])
    checked_count = 0
    for store, doubled_store in zip(data.stores, doubled.stores, strict=True):
        for key, value in store.items():
            if torch.is_tensor(value) and (value >= NODE_VALUES[0]).all() and value.numel():
                assert doubled_store[key].tolist() == value.tolist() * 2
                checked_count += 1
    assert checked_count >= 2


def check_plain_attributes(data):
    """Check PyG's operations on a `Data`. The first column of `x` and of `edge_attr` identifies each row."""
    node_key = find_key(data, NODE_VALUES)
    edge_key = find_key(data, EDGE_VALUES)
    assert (data.num_nodes, data.num_edges, data.is_undirected()) == (4, 4, False)
    assert (node_key in data.node_attrs(), node_key in data.edge_attrs()) == (True, False)
    assert (edge_key in data.node_attrs(), edge_key in data.edge_attrs()) == (False, True)
    check_concatenation(data)
    results = [data.subgraph(torch.tensor([2, 0, 1])), data.edge_subgraph(torch.tensor([3, 1]))]
    results += [pyg.transforms.RemoveIsolatedNodes()(data.edge_subgraph(torch.tensor([1])))]
    for result in results:
        assert result[node_key].flatten().tolist() == (result.x[:, 0] + NODE_VALUES[0]).tolist()
        assert result[edge_key].flatten().tolist() == (result.edge_attr[:, 0] + EDGE_VALUES[0]).tolist()


@pytest.mark.parametrize("name", MISREAD_NAMES)
@pytest.mark.parametrize("level", ["node_name", "edge_name", "column_name"])
def test_data_treats_any_name_as_a_plain_attribute(project, level, name):
    data = build_ring(project, **{level: name})
    check_plain_attributes(Collate(data.schema, "pyg")(data))


@pytest.mark.parametrize("name", MISREAD_NAMES)
def test_hetero_data_treats_any_name_as_a_plain_attribute(project, name):
    data = build_ring(project, node_name=name, edge_name=name, column_name=name, is_heterogeneous=True)
    batch = Collate(data.schema, "pyg")(data)
    check_concatenation(batch)
    assert batch.num_edges == 4
    edges = batch.subgraph({"n": torch.tensor([0, 1, 2])})["e"]
    edge_key = find_key(batch["e"], EDGE_VALUES)
    assert edges[edge_key].flatten().tolist() == (edges.edge_attr[:, 0] + EDGE_VALUES[0]).tolist()
    merged = batch.to_homogeneous()
    check_plain_attributes(merged)
    assert merged[find_key(merged, COLUMN_VALUES)].shape == (1,)
    assert (merged.node_type.tolist(), merged.edge_type.tolist()) == ([0] * 4, [0] * 4)


@pytest.mark.parametrize("is_heterogeneous", [False, True])
def test_full_graph_treats_any_name_as_a_plain_attribute(project, is_heterogeneous):
    names = {"node_name": "price_index", "edge_name": "batch_no"}
    build_ring(project, **names, is_heterogeneous=is_heterogeneous, samples="live")
    data = graphetl.Graph(project.out).to_pyg()
    assert (data["e"] if is_heterogeneous else data).batch_no.shape == (4, 1)
    if is_heterogeneous:
        data = data.to_homogeneous().subgraph(torch.arange(4))
    check_plain_attributes(data)


def test_full_graph_with_ordinary_names_has_pygs_own_class(project):
    build_ring(project, is_heterogeneous=True, samples="live")
    assert type(graphetl.Graph(project.out).to_pyg()) is pyg.data.HeteroData


@pytest.mark.parametrize("layers", [None, 4])
def test_renamed_attributes_stay_readable_by_their_names(project, layers):
    data = build_ring(project, node_name="price_index", edge_name="batch", column_name="batch_no")
    batch = Collate(data.schema, "pyg", layers=layers)(data)
    for result in (batch, copy.deepcopy(batch), pickle.loads(pickle.dumps(batch)), batch.clone().to("meta")):
        assert result.price_index is result["price_index"] is result["feature_price_INDEX"]
        assert result.edge_feature_batch is result["edge_feature_BATCH"]
        assert result.batch_no is result["column_BATCH_no"]
        assert ("price_index" in result, hasattr(result, "missing")) == (False, False)


def test_levels_that_share_a_renamed_name_get_distinct_aliases(project):
    data = build_ring(project, node_name="index", edge_name="index", column_name="index")
    batch = Collate(data.schema, "pyg")(data)
    actual = [sorted(batch[alias].flatten().tolist()) for alias in ("index", "edge_feature_index", "column_index")]
    assert actual == [NODE_VALUES, EDGE_VALUES, COLUMN_VALUES]


@pytest.mark.parametrize("name", SAFE_NAMES)
def test_other_names_are_unchanged(project, name):
    for level, values in (("node_name", NODE_VALUES), ("edge_name", EDGE_VALUES), ("column_name", COLUMN_VALUES)):
        data = build_ring(project, **{level: name})
        assert find_key(Collate(data.schema, "pyg")(data), values) == name


def test_names_that_hetero_data_reads_correctly_change_only_in_to_homogeneous(project):
    data = build_ring(project, node_name="price_index", edge_name="edge_type", is_heterogeneous=True)
    batch = Collate(data.schema, "pyg")(data)
    merged = batch.to_homogeneous(edge_attrs=["edge_type"])
    assert (find_key(batch["n"], NODE_VALUES), find_key(batch["e"], EDGE_VALUES)) == ("price_index", "edge_type")
    assert find_key(merged, NODE_VALUES) == "feature_price_INDEX"
    assert find_key(merged, EDGE_VALUES) == "edge_feature_edge_type"


def test_to_homogeneous_keeps_the_names_that_data_supports(project):
    data = build_ring(project, node_name="time", edge_name="edge_weight", is_heterogeneous=True)
    merged = Collate(data.schema, "pyg")(data).to_homogeneous()
    assert (find_key(merged, NODE_VALUES), find_key(merged, EDGE_VALUES)) == ("time", "edge_weight")


def test_text_columns_keep_their_names(project):
    data = project.write(samples="node,batch_id\na,first\n").dataset()
    assert Collate(data.schema, "pyg")(data).to_dict()["batch_id"].tolist() == ["first"]


def test_prefixed_name_overwrites_no_other_feature(project):
    project.write(nodes="id,feature_ptr,ptr\na,1,2\nb,1,2\nc,1,2\n")
    data = project.schema(n={"features": {"x": None, "feature_ptr": {}, "ptr": {}}}).dataset()
    batch = Collate(data.schema, "pyg")(data)
    assert (batch.feature_ptr.tolist(), batch.feature_feature_ptr.tolist()) == ([[1]] * 3, [[2]] * 3)
