"""Batches laid out by layer, against a breadth-first search in plain Python over the plain batch."""

import itertools
import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from jobs import CHOICES, ONE_FAILURE, float_features, random_job

import graphetl
from graphetl import Collate
from support import random_graph


def names(graph, node_type):
    """What tells each node of a batch apart: its sample and its id."""
    nodes = graph.nodes[node_type]
    return [(sample, node_type, node) for sample, node in zip(nodes.sample_index.tolist(), nodes.ids, strict=True)]


def contents(items):
    """Each node's or edge's id and features, as plain values."""
    columns = [[None] * len(items) if items.ids is None else items.ids.tolist()]
    for values in items.features.values():
        if isinstance(values, np.ndarray):
            columns.append(values.tolist())
            continue
        for flat in (values.keys, values.keys if values.values is None else values.values):
            columns.append([part.tolist() for part in np.split(flat, values.indptr[1:])[:-1]])
    return list(zip(*columns, strict=True))


def incoming(graph, edge_type):
    """For each node of the target type, in order, the sources and contents of its edges, in order."""
    edges = graph.edges[edge_type]
    sources = names(graph, edges.source)
    lists = [[] for _ in range(len(graph.nodes[edges.target]))]
    for (source, target), content in zip(edges.index.T, contents(edges), strict=True):
        lists[target].append((sources[source], content))
    return lists


def distances(plain):
    found = {names(plain, node_type)[root]: 0 for node_type, roots in plain.roots.items() for root in roots}
    arrows = [
        (source, target)
        for edge_type, edges in plain.edges.items()
        for target, into in zip(names(plain, edges.target), incoming(plain, edge_type), strict=True)
        for source, _ in into
    ]
    for hop in range(1, len(arrows) + 1):
        found = {source: hop for source, target in arrows if found.get(target) == hop - 1} | found
    return found


def find_padding(layered, node_type):
    """Return the indices of the nodes after the roots that repeat an earlier node."""
    node_names = names(layered, node_type)
    root_count = len(layered.roots[node_type])
    return [index for index, name in enumerate(node_names) if index >= root_count and name in node_names[:index]]


def list_node_hops(layered, node_type):
    return [hop for hop, count in enumerate(layered.num_sampled_nodes[node_type]) for _ in range(count)]


def check_padding(layered):
    """Check that every matrix fits cuSPARSE's limit, and that some matrix would not with one padding node fewer."""
    required = set()
    for hop, layer in enumerate(reversed(layered.adjs), 1):
        for edge_type, matrix in layer.items():
            row_count, column_count = matrix.shape
            assert len(matrix.sources) <= row_count * column_count
            if len(matrix.sources) > row_count * (column_count - 1):
                required.add((layered.edges[edge_type].source, hop))
    for node_type in layered.nodes:
        node_hops = list_node_hops(layered, node_type)
        assert {(node_type, node_hops[index]) for index in find_padding(layered, node_type)} <= required
    for edges in layered.edges.values():
        assert set(edges.index[0]).isdisjoint(find_padding(layered, edges.source))


def check_layout(plain, layered, hops):
    check_padding(layered)
    distance = distances(plain)
    for node_type, nodes in layered.nodes.items():
        plain_names = names(plain, node_type)
        own_names = names(layered, node_type)
        roots = [plain_names[root] for root in plain.roots[node_type]]
        assert own_names[: len(roots)] == roots
        assert layered.roots[node_type].tolist() == list(range(len(roots)))
        padding = find_padding(layered, node_type)
        real_names = [name for index, name in enumerate(own_names) if index not in padding]
        assert Counter(real_names[len(roots) :]) == Counter(n for n in plain_names if 0 < distance.get(n, 0) <= hops)
        real_hops = np.delete(list_node_hops(layered, node_type), padding).tolist()
        assert [distance[name] for name in real_names] == real_hops
        content_of = dict(zip(plain_names, contents(plain.nodes[node_type]), strict=True))
        assert contents(nodes) == [content_of[name] for name in own_names]
        assert nodes.counts.tolist() == [sum(name[0] == sample for name in own_names) for sample in range(len(plain))]

    assert len(layered.adjs) == hops
    for edge_type, edges in layered.edges.items():
        into = dict(zip(names(plain, edges.target), incoming(plain, edge_type), strict=True))
        targets = names(layered, edges.target)
        expected = [into[name] if distance[name] < hops else [] for name in targets]
        for index in find_padding(layered, edges.target):
            expected[index] = []
        assert incoming(layered, edge_type) == expected
        by_hop = [hop for hop, count in enumerate(layered.num_sampled_edges[edge_type]) for _ in range(count)]
        assert [distance[targets[target]] for target in edges.index[1]] == by_hop
        assert edges.sample_index.tolist() == [targets[target][0] for target in edges.index[1]]
        for number, layer in enumerate(layered.adjs):
            matrix = layer[edge_type]
            reach = hops - number
            target_count = sum(hop < reach for hop in list_node_hops(layered, edges.target))
            assert matrix.shape == (target_count, sum(hop <= reach for hop in list_node_hops(layered, edges.source)))
            assert np.array_equal([matrix.sources, matrix.targets], edges.index[:, edges.index[1] < target_count])
            assert np.arange(target_count).repeat(np.diff(matrix.indptr)).tolist() == matrix.targets.tolist()


def x_of(nodes, chosen):
    dense = [
        values if isinstance(values, np.ndarray) else values.to_dense() for values in map(nodes.features.get, chosen)
    ]
    return np.hstack(dense) if chosen else np.ones((len(nodes), 1))


@given(CHOICES)
@ONE_FAILURE
def test_nodes_come_by_distance_and_edges_by_target(rng):
    with random_job(rng) as job:
        data = job.project.dataset(features=rng.choice(["inline", "shared"]))
        layers = rng.randint(1, 4)
        plain = Collate(data.schema)(data)
        layered = Collate(data.schema, layers=layers)(rng.choice([data, list(data)]))
        assert layered.columns["id"].tolist() == plain.columns["id"].tolist()
        for column, graph in pickle.loads(pickle.dumps(layered)).graphs.items():
            check_layout(plain.graphs[column], graph, layers)
            check_layout(plain.graphs[column], layered.graphs[column], layers)


@given(CHOICES)
@ONE_FAILURE
def test_aggregate_takes_the_place_of_the_outermost_hop(rng):
    with random_job(rng) as job:
        data = job.project.dataset(features=rng.choice(["inline", "shared"]))
        layers = rng.randint(1, 4)
        aggregate = rng.choice(["mean", "sum"])
        chosen = {name: features[::-1] for name, features in float_features(data.schema.nodes).items()}
        plain = Collate(data.schema)(data).graph
        layered = Collate(data.schema, layers=layers, aggregate=aggregate, x=chosen)(data).graph
        check_layout(plain, layered, layers - 1)
        for edge_type, edges in plain.edges.items():
            x = x_of(plain.nodes[edges.source], chosen[edges.source])
            expected = np.zeros((len(layered.nodes[edges.target]), x.shape[1]))
            for row, name in enumerate(names(layered, edges.target)):
                neighbours = x[edges.index[0][edges.index[1] == names(plain, edges.target).index(name)]]
                if len(neighbours):
                    expected[row] = getattr(neighbours, aggregate)(axis=0)
            assert layered.x_neighbors[edge_type].dtype == np.float32
            np.testing.assert_allclose(layered.x_neighbors[edge_type], expected, rtol=1e-6)


@given(CHOICES)
@ONE_FAILURE
def test_batches_that_the_loader_orders_together_equal_those_ordered_alone(rng):
    with random_job(rng) as job:
        data = job.project.dataset(features=rng.choice(["inline", "shared"]))
        layers = rng.randint(1, 3)
        aggregate = rng.choice([None, "mean"])
        options = {"layers": layers, "aggregate": aggregate, "x": float_features(data.schema.nodes)}
        for batch in graphetl.Loader(data, rng.randint(1, 3), shuffle=True, **options):
            samples = data.subset(batch.input_id)
            check_layout(Collate(data.schema)(samples).graph, batch.graph, layers - bool(aggregate))
            alone = Collate(data.schema, **options)(samples)
            for found, expected in ((batch.columns, alone.columns), (batch.graph.x_neighbors, alone.graph.x_neighbors)):
                np.testing.assert_equal(found, expected)


@given(CHOICES)
@ONE_FAILURE
def test_a_plain_graphs_layers_are_the_edges_into_the_nodes_within_reach(rng):
    with random_job(rng) as job:
        graph = job.project.batch().graph
        distance = distances(graph)
        for reach, layer in zip((3, 2, 1), graph.layers(3), strict=True):
            for edge_type, edges in graph.edges.items():
                targets = names(graph, edges.target)
                needed = [i for i, target in enumerate(edges.index[1]) if distance.get(targets[target], 9) < reach]
                assert layer[edge_type].positions.tolist() == needed
                assert np.array_equal(layer[edge_type].index, edges.index[:, needed])


@pytest.mark.parametrize("storage", ["inline", "shared"])
def test_a_repeated_root_is_there_twice_with_its_edges(project, storage):
    project.write(edges="src,dst\nb,a\na,a\nc,b\n", samples="p,q\na,a\n")
    data = project.schema(
        samples={"level": "link", "root": None, "roots": ["p", "q"], "keep_target_edges": True}
    ).dataset(features=storage)
    graph = Collate(data.schema, layers=2)(data).graph
    check_layout(Collate(data.schema)(data).graph, graph, 2)
    assert graph.nodes["n"].ids.tolist() == ["a", "a", "b", "c"]
    assert graph.edges["e"].index.T.tolist() == [[0, 0], [2, 0], [1, 1], [2, 1], [3, 2]]
    assert "LayeredGraph of 1 samples" in repr(graph)
    assert [layer["e"].positions.tolist() for layer in graph.layers(2)] == [[0, 1, 2, 3, 4], [0, 1, 2, 3]]


def test_repeated_edges_add_padding_columns(project):
    data = project.graph("b>a b>a b>a").dataset(features="shared")
    graph = Collate(data.schema, layers=1)(data).graph
    (layer,) = graph.adjs
    assert (layer["e"].shape, layer["e"].sources.tolist()) == ((1, 3), [1, 1, 1])
    assert graph.nodes["n"].ids.tolist() == data.ids()[graph.nodes["n"].n_id].tolist() == ["a", "b", "b"]


@pytest.mark.parametrize("build_options", [{"features": "inline"}, {"features": "shared"}, {"samples": "live"}])
def test_padding_keeps_the_layout_of_dense_multigraphs(project, build_options):
    rng = np.random.default_rng(0)
    project.write(
        nodes=[{"id": f"n{index}", "x": index} for index in range(4)],
        edges=[{"src": f"n{a}", "dst": f"n{b}", "w": rng.integers(99)} for a, b in rng.integers(4, size=(30, 2))],
        visits=[{"src": f"m{a}", "dst": f"n{b}"} for a, b in rng.integers(3, size=(90, 2))],
        samples=[{"node": f"n{index}"} for index in range(4)],
    )
    visits = {"path": "visits.csv", "reverse": "visited_by", "source": {"type": "m", "column": "src"}}
    node_columns = {"source": {"type": "n", "column": "src"}, "target": {"type": "n", "column": "dst"}}
    data = project.schema(
        nodes={"m": {}},
        e=node_columns | {"features": {"w": {}}},
        edges={"visits": node_columns | visits},
        samples={"root": {"type": "n", "column": "node"}},
    ).dataset(**build_options)
    padded_types = set()
    for batch_size, layers, aggregate in itertools.product([1, 2], [1, 2, 3], [None, "sum"]):
        for batch in graphetl.Loader(data, batch_size, layers=layers, aggregate=aggregate):
            plain = Collate(data.schema)(data.subset(batch.input_id)).graph
            check_layout(plain, pickle.loads(pickle.dumps(batch.graph)), layers - bool(aggregate))
            padded_types |= {name for name in plain.nodes if find_padding(batch.graph, name)}
            if aggregate:
                sources, targets = plain.edges["e"].index
                x = plain.nodes["n"].features["x"]
                sums = {name: x[sources[targets == index]].sum() for index, name in enumerate(names(plain, "n"))}
                assert batch.graph.x_neighbors["e"][:, 0].tolist() == [sums[name] for name in names(batch.graph, "n")]
    assert padded_types == {"n", "m"}


@pytest.mark.parametrize("storage", ["inline", "shared"])
def test_whole_numbers_are_aggregated_too(project, storage):
    project.write(nodes="id,x,k\na,1,0:1\nb,2,1:5\nc,7,1:2 0:3\n", edges="src,dst\nb,a\nc,a\n")
    features = {"x": {"dtype": "int64"}, "k": {"type": "sparse_kv", "dim": 2, "dtype": "int64"}}
    data = project.schema(n={"features": features}).dataset(features=storage)
    assert Collate(data.schema, layers=1, aggregate="mean")(data).graph.x_neighbors["e"].tolist() == [[4.5, 1.5, 3.5]]


def test_a_plain_graphs_layers_follow_edges_that_the_user_has_changed(project):
    graph = project.batch().graph
    graph.edges["e"].index = np.array([[2, 1, 2], [1, 0, 0]], np.int32)
    assert [layer["e"].positions.tolist() for layer in graph.layers(2)] == [[0, 1, 2], [1, 2]]
    graph.edges["e"].index[0, 0] = 10**9
    with pytest.raises(IndexError, match="it has 3 of n"):
        graph.layers(2)


def peak_bytes(work):
    """The most that NumPy and Arrow held at once, at most."""
    default_pool = pa.default_memory_pool()
    pool = pa.proxy_memory_pool(default_pool)
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(default_pool)
        POOLS.append(pool)


POOLS = []  # a buffer that outlived its pool would crash the process


@pytest.mark.large
@pytest.mark.parametrize("storage", ["inline", "shared"])
def test_features_are_copied_once_and_the_aggregated_hops_not_at_all(project, storage):
    data = random_graph(project, dim=512, edges=6000, sampling={"hops": [3, 12]}).dataset(features=storage)
    all_features = Collate(data.schema)(data).graph.nodes["n"].features["x"].nbytes
    Collate(data.schema, layers=2)(data), Collate(data.schema, layers=2, aggregate="sum")(data)  # loads the kernels
    assert all_features <= peak_bytes(lambda: Collate(data.schema, layers=2)(data)) < 1.2 * all_features
    assert peak_bytes(lambda: Collate(data.schema, layers=2, aggregate="sum")(data)) < 0.4 * all_features


def test_the_aggregated_hops_sparse_features_are_never_dense(project):
    width = 100_000
    project.write(nodes=[{"id": i, "x": i} for i in range(1000)], edges=[{"src": i, "dst": 0} for i in range(1000)])
    project.write(samples="node\n0\n").schema(n={"features": {"x": {"type": "sparse_k", "dim": width}}})
    data = project.dataset()
    collate = Collate(data.schema, layers=1, aggregate="sum")
    assert collate(data).graph.x_neighbors["e"].tolist() == [[1] * 1000 + [0] * (width - 1000)]
    assert peak_bytes(lambda: collate(data)) < 10 * 4 * width


@pytest.mark.parametrize("workers", [None, 0, 2])
@pytest.mark.parametrize("options", [{"layers": 2}, {"layers": np.int64(1), "aggregate": "mean"}])
def test_the_loader_gives_collates_batches(project, options, workers):
    data = random_graph(project, nodes=50, edges=200).dataset()
    collate = pickle.loads(pickle.dumps(Collate(data.schema, **options)))
    seen = []
    for batch in graphetl.Loader(data, 8, shuffle=True, workers=workers, **options):
        expected = collate(data.subset(batch.input_id)).graph
        assert contents(batch.graph.nodes["n"]) == contents(expected.nodes["n"])
        assert np.array_equal(batch.graph.edges["e"].index, expected.edges["e"].index)
        seen += batch.input_id.tolist()
    assert sorted(seen) == list(range(50))


def test_an_empty_batch_has_empty_layers(project):
    data = project.dataset()
    graph = Collate(data.schema, layers=3, aggregate="mean")(data[:0]).graph
    assert [layer["e"].shape for layer in graph.adjs] == [(0, 0), (0, 0)]
    assert (len(graph), graph.x_neighbors["e"].shape) == (0, (0, 1))


def test_trees_are_the_same_from_a_layered_batch(project):
    data = random_graph(project, nodes=50, edges=200).dataset()
    plain, layered = (Collate(data.schema, layers=layers)(data).to_fixed_fanout([3, 2]) for layers in (None, 2))
    assert [hop.x.tolist() for hop in layered] == [hop.x.tolist() for hop in plain]


@pytest.mark.parametrize("make", [Collate, graphetl.Loader])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(({"layers": wrong}, "whole number from 1 to 1,000") for wrong in (0, -1, 2.0, "2", True, [10, 10], 10**9)),
        ({"aggregate": "mean"}, "needs `layers`"),
        *(({"layers": 2, "aggregate": wrong}, 'must be "mean" or "sum"') for wrong in ("max", "", True, ["sum"])),
    ],
)
def test_wrong_options_are_refused_at_once(project, make, options, words):
    data = project.dataset()
    with pytest.raises(ValueError, match=words):
        make(data.schema if make is Collate else data, **options)
