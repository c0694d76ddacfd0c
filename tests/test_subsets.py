"""Subsets and several splits as datasets, node numbers and ids, slot counts and class names."""

import pickle

import numpy as np
import pytest

import graphetl
from graphetl import Collate, Dataset, Loader
from support import ROOT, flip, random_graph


def roots_of(data, **options):
    return [node for batch in Loader(data, 7, **options) for node in batch.columns["node"]]


def test_several_splits_come_in_the_order_given(project):
    random_graph(project, nodes=20, edges=50).dataset()
    train, val = (roots_of(Dataset(project.out, split)) for split in ("train", "val"))
    both = Dataset(project.out, ("val", "train"))
    assert roots_of(both) == roots_of(pickle.loads(pickle.dumps(both))) == val + train
    assert roots_of(Dataset(project.out, ["train"])) == train
    with pytest.raises(graphetl.DatasetError, match='has no split "test"; it has val, train'):
        Dataset(project.out, ["train", "test"])
    for wrong in ([], ["val", "val"]):
        with pytest.raises(ValueError, match="at least one split, and each only once"):
            Dataset(project.out, wrong)


@pytest.mark.parametrize("storage", ["inline", "shared"])
def test_subsets_are_datasets(project, storage):
    data = random_graph(project, nodes=40, edges=90).dataset(features=storage)
    roots = np.array(roots_of(data))
    mask = np.arange(40) % 3 == 0
    for subset, expected in (
        (data[5:30:2], roots[5:30:2]),
        (data.subset([9, 2, 9, -1]), roots[[9, 2, 9, -1]]),
        (data.subset(mask), roots[mask]),
        (data[10:].subset(range(3, 9))[::-1], roots[13:19][::-1]),
        (data.subset([]), roots[:0]),
    ):
        assert isinstance(subset, Dataset)
        assert roots_of(subset) == [row["node"] for row in subset] == expected.tolist()
        assert roots_of(pickle.loads(pickle.dumps(subset))) == expected.tolist()
        for batch in Loader(subset, 3, shuffle=True):
            assert expected[batch.input_id].tolist() == batch.columns["node"].tolist()


@pytest.mark.parametrize(
    ("rows", "error"),
    [
        ([1], IndexError),
        ([-2], IndexError),
        ([True, False], IndexError),
        ([0.0], TypeError),
        (["a"], TypeError),
        (0, TypeError),
    ],
)
def test_wrong_rows_are_refused(project, rows, error):
    with pytest.raises(error, match=r"the dataset has 1 samples|list of row numbers"):
        project.dataset().subset(rows)


def test_other_ways_to_pick_rows_point_to_subset(project):
    data = project.dataset()
    for wrong in (lambda: data[[0]], lambda: data[np.array([0])], lambda: Loader([data[0]])):
        with pytest.raises(TypeError, match=r"use data\.subset\(rows\)"):
            wrong()
    for batch_size in (None, 8.0):
        with pytest.raises(TypeError, match="batch_size must be a whole number"):
            Loader(data, batch_size)


def test_a_state_resumes_only_its_own_subset(project):
    data = random_graph(project, nodes=20, edges=50).dataset()
    state = Loader(data[:10]).state_dict()
    Loader(data.subset(range(10))).load_state_dict(state)
    with pytest.raises(ValueError, match="saved with subset="):
        Loader(data[10:]).load_state_dict(state)


@pytest.mark.parametrize("options", [{}, {"layers": 2}, {"layers": 2, "aggregate": "sum"}])
def test_n_id_finds_each_nodes_id(project, options):
    data = random_graph(project, nodes=40, edges=90).dataset(features="shared")
    assert data.ids("n").tolist() == data[:3].ids().tolist() == [f"n{i}" for i in range(40)]
    for batch in Loader(data, 3, shuffle=True, **options):
        for nodes in (batch.graph.nodes["n"], pickle.loads(pickle.dumps(batch)).graph.nodes["n"]):
            ids = data.ids()[nodes.n_id].tolist()
            nodes.n_id[:] = 10**12  # it is the user's to change
            assert nodes.ids.tolist() == ids


def test_ids_of_types_without_a_table():
    data = Dataset(ROOT / "tests/format_1/shared")
    nodes = Collate(data.schema)(data).graph.nodes["shop"]
    assert data.ids("shop")[nodes.n_id].tolist() == nodes.ids.tolist() != []
    with pytest.raises(ValueError, match="name one of the node types: user, shop"):
        data.ids()
    with pytest.raises(ValueError, match='did you mean "user"'):
        data.ids("users")


def test_ids_say_what_they_need(project):
    data = project.dataset()
    assert Collate(data.schema)(data).graph.nodes["n"].n_id is None
    with pytest.raises(graphetl.DatasetError, match="build it with --features shared"):
        data.ids("n")
    with pytest.raises(graphetl.DatasetError, match="keeps no ids"):
        project.schema(output={"ids": False}).dataset(features="shared").ids("n")


def test_damaged_ids_are_not_served(project):
    random_graph(project).dataset(features="shared")
    flip(project.out / "_features/nodes-0-ids.data.npy", b"n123")
    with pytest.raises(graphetl.DatasetError, match=r"nodes-0-ids\.data\.npy is damaged"):
        Dataset(project.out).ids("n")


def test_slot_counts_and_class_names(project):
    project.write(nodes="id,x,w\na,1,red\nb,2,blue\nc,3,\n", edges="src,dst,w\nb,a,7\nc,b,10\n")
    project.write(samples="node,label\na,fraud\nb,fine\nc,fine\n")
    features = {
        "colour": {"column": "w", "transform": "category"},
        "colours": {"column": "w", "type": "sparse_k", "transform": "category"},
        "hashed": {"column": "w", "transform": {"hash": 50}},
        "bucket": {"column": "x", "transform": {"buckets": [1.5, 2.5]}},
        "keys": {"column": "x", "type": "sparse_k", "dim": 9},
    }
    edges = {"reverse": "back", "features": {"w": {"transform": "category"}}}
    samples = {"columns": {"label": {"transform": "category"}}}
    data = project.schema(n={"features": features}, e=edges, samples=samples).dataset()
    for schema in (data.schema, pickle.loads(pickle.dumps(data.schema))):
        shapes = schema.nodes["n"].features
        slots = {name: shape.slots for name, shape in shapes.items()}
        assert slots == {"x": None, "colour": 4, "colours": 4, "hashed": 50, "bucket": 3, "keys": 9}
        assert (shapes["colour"].classes, shapes["hashed"].classes) == (["blue", "red"], None)
        assert [edges.features["w"].classes for edges in schema.edges.values()] == [["7", "10"]] * 2
    batch = Collate(data.schema)(data)
    assert [data.schema.columns["label"].classes[label] for label in batch.columns["label"]] == [
        "fraud",
        "fine",
        "fine",
    ]
    assert batch.graph.nodes["n"].features["colour"].max() == 3


def test_a_dataset_of_the_first_release_has_slots_too():
    feature = Dataset(ROOT / "tests/format_1/inline").schema.nodes["user"].features["slot"]
    assert (feature.slots, feature.classes) == (3, ["Oslo"])
