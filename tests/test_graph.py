"""`graphetl.Graph` answers requests with what the dataset holds, and gives the whole visible graph."""

import multiprocessing
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from jobs import CHOICES, ONE_FAILURE, random_job

import graphetl
from graphetl import Collate, Dataset, Graph, Loader, RequestError
from support import ROOT, flip, listening, manifest, random_graph, read_dataset, run_python, samples_of


def graph_of(project, **options):
    project.dataset(samples="live")
    return Graph(project.out, **options)


def arrows(graph, *arguments, **options):
    """Those of the one sample that is asked for."""
    (sample,) = samples_of(graph.sample(*arguments, **options).graph)
    return sample.arrows()


def pairs_in(graph, edge_type, *arguments, **options):
    shape = graph.schema.edges[edge_type]
    sources, targets = graph.edges(edge_type, *arguments, **options)
    return Counter(zip(graph.ids(shape.source)[sources], graph.ids(shape.target)[targets], strict=True))


@given(CHOICES)
@settings(ONE_FAILURE, max_examples=settings().max_examples * 2)
def test_stored_live_requested_and_new_samples_are_equal(rng):
    with random_job(rng) as job:
        folder = job.project.folder
        spec = job.schema["samples"]
        graphetl.build(job.project.schema_file, folder / "stored")
        expected = {row["id"]: row for row in read_dataset(folder / "stored")}
        graph = graph_of(job.project)

        asked = rng.sample(job.samples, len(job.samples))
        roots = [[node for _, node in sample["roots"]] for sample in asked]
        reads_cap = any("cap" in hop.get("where", "") for hop in job.schema["sampling"]["hops"])
        batch = graph.sample(
            [nodes[0] for nodes in roots] if spec["level"] == "node" else roots,
            time=[sample["t"] for sample in asked] if "time" in spec else None,
            ids=[sample["id"] for sample in asked],
            attributes={"cap": [sample["cap"] for sample in asked]} if reads_cap else None,
        )
        assert list(batch.graphs) == list(graph.schema.graph_columns)
        for column, graphs in batch.graphs.items():
            assert samples_of(graphs) == [expected[sample["id"]][column] for sample in asked]

        for number, (source, data) in enumerate(
            [("stored", None), ("out", None), (rng.choice(["stored", "out"]), folder)]
        ):
            graphetl.sample(folder / source, folder / f"new{number}", roots=folder / "samples.csv", data=data)
            found = {row["id"]: row for row in read_dataset(folder / f"new{number}")}
            assert found.keys() == expected.keys()
            for column in graph.schema.graph_columns:
                assert all(found[name][column] == expected[name][column] for name in expected)


@given(CHOICES)
@settings(ONE_FAILURE)
def test_the_whole_graph_is_what_a_training_sample_at_that_time_may_see(rng):
    with random_job(rng) as job:
        graph = graph_of(job.project)
        is_timed = "time" in job.schema["samples"]
        time = rng.randint(0, 12)
        onlooker = {"t": time, "fold": "train", "roots": []}
        job.samples.append(onlooker)
        for name, (_, _, target) in job.types.items():
            has_late_targets = is_timed and "time" in job.schema["nodes"][target]
            edges = [edge for edge in job.edges[name] if job.visible(onlooker, name, edge)]
            edges = [edge for edge in edges if not (has_late_targets and job.nodes[target][edge["dst"]]["t"] > time)]
            expected = Counter((edge["src"], edge["dst"]) for edge in edges)
            assert pairs_in(graph, name, time if is_timed else None) == expected


def test_a_request_with_no_ids_gets_the_datasets_draws_in_any_order(project):
    graph = graph_of(random_graph(project))
    data = Dataset(project.out)
    batch = Collate(data.schema)(data)
    ids = batch.columns["node"]
    expected = samples_of(batch.graph)
    assert samples_of(graph.sample(ids[::-1]).graph) == expected[::-1]
    assert samples_of(graph.sample([ids[7]]).graph) == [expected[7]]
    assert graph.sample(ids[:2], ids=[5, "b"]).columns["sample_id"].tolist() == ["5", "b"]
    assert len(graph.sample([])) == 0
    assert graph.ids()[graph.n_id(ids)].tolist() == ids.tolist() == graph.ids()[graph.roots()].tolist()
    assert graph.columns("val")["node"].tolist() == graph.ids()[graph.roots("val")].tolist() == ids[:60].tolist()


def test_an_id_that_is_also_the_root_need_not_be_given_twice(project):
    graph = graph_of(random_graph(project, samples={"id": "node"}))
    data = Dataset(project.out)
    assert samples_of(graph.sample([data[3]["node"]]).graph) == samples_of(Collate(data.schema)(data[3:4]).graph)


@pytest.mark.extras
@pytest.mark.parametrize("options", [{}, {"layers": 2}, {"layers": 2, "aggregate": "mean", "x": ["x"]}])
def test_a_request_is_the_loaders_batch_in_pyg(project, options):
    pytest.importorskip("torch_geometric")
    graph = graph_of(random_graph(project))
    expected = next(iter(Loader(Dataset(project.out), 5, to="pyg", **options)))
    found = graph.sample(expected.node, to="pyg", **options)
    assert set(expected.keys()) - set(found.keys()) == {"y", "fold", "sample_id"}
    for name in ("x", "edge_index", "n_id", "root_index", *(["x_neighbors"] if "aggregate" in options else [])):
        assert found[name].tolist() == expected[name].tolist()


@pytest.mark.parametrize("timed", [False, True])
def test_held_out_links_are_hidden_unless_they_are_asked_for(project, timed):
    graph = graph_of(listening(project, timed))
    rows = read_dataset(project.folder / "stored")
    links = {
        split: Counter((row["user"], row["item"]) for row in rows if row["label"] and row["_split"] == split)
        for split in ("train", "test")
    }
    everything = links["train"] + links["test"]
    assert pairs_in(graph, "listens") == links["train"]
    assert pairs_in(graph, "heard_by") == Counter({pair[::-1]: count for pair, count in links["train"].items()})
    assert pairs_in(graph, "listens", show_held_out=True) == everything
    assert pairs_in(Graph(project.out, show_held_out=True), "listens") == everything

    def seen(*arguments, **options):
        batch = graph.sample(*arguments, time=1000 if timed else None, **options)
        return {(user, item) for sample in samples_of(batch.graph) for user, item, *_ in sample.edges["listens"]}

    expected = set(everything if timed else links["train"])  # a split by time hides nothing that is earlier
    assert seen(graph.ids("item"), type="item") == seen(graph.ids("user"), type="user") == expected
    assert seen(graph.ids("item"), type="item", show_held_out=True) == set(everything)
    assert seen(list(links["test"])) <= expected
    (pair, *_) = links["test"]
    assert (pair in seen([pair], show_held_out=True)) == timed


@pytest.mark.parametrize("timed", [False, True])
def test_pairs_get_the_datasets_samples_also_for_drawn_negatives(project, timed):
    graph = graph_of(listening(project, timed, hops=[2, 2]))
    rows = list(
        {
            (row["user"], row["item"], row.get("t")): row for row in read_dataset(project.folder / "stored")[::-1]
        }.values()
    )
    batch = graph.sample(
        [(row["user"], row["item"]) for row in rows], time=[row["t"] for row in rows] if timed else None
    )
    assert samples_of(batch.graph) == [row["graph_feature"] for row in rows]
    assert batch.columns["item"].tolist() == [row["item"] for row in rows]


NOON = "2024-03-05 12:00:00"
SPELLINGS = {
    "iso": ({}, "2024-03-05 11:59:59", NOON, [NOON]),
    "seconds": ({}, "1709639999", "1709640000", [1709640000, "1709640000", 1709640000.0]),
    "milliseconds": ({}, "1709639999999", "1709640000000", [1709640000000, 1709640000]),
    "digits": ({}, "20240305115959", "20240305120000", [20240305120000]),
    "format": ({"time_format": "%d/%m/%Y %H:%M"}, "05/03/2024 11:59", "05/03/2024 12:00", ["05/03/2024 12:00"]),
    "nanoseconds": ({}, "2024-03-05 11:59:59.999999999", NOON, ["2024-03-05T12:00:00.000000000"]),
}


@pytest.mark.parametrize(("keys", "before", "noon", "own"), SPELLINGS.values(), ids=SPELLINGS)
def test_a_time_may_be_written_as_the_tables_do_or_as_python_does(project, keys, before, noon, own):
    project.graph("").write(edges=f"src,dst,t\nb,a,{before}\nc,a,{noon}\n", samples=f"node,t\na,{noon}\n")
    graph = graph_of(project.schema(e={"time": "t", **keys}, samples={"time": "t", **keys}))
    moment = datetime(2024, 3, 5, 12)
    in_paris = moment.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=1)))
    for time in [*own, moment, in_paris, np.datetime64(moment), "2024-03-05T12:00:00Z", np.array([moment], "M8[ns]")]:
        assert arrows(graph, ["a"], time) == ["b>a"], time
    assert arrows(graph, ["a"], "2024-03-05T12:00:00.000000001") == ["b>a", "c>a"]
    assert arrows(graph, ["a"], date(2024, 3, 5)) == []
    for time, message in [(7, "is a plain number"), ("soon", "is not a time"), ("9999-01-01", "too far")]:
        with pytest.raises(RequestError, match=message):
            graph.sample(["a"], time)


def test_steps_and_relative_times(project):
    project.graph("b>a,1 c>a,2", "src,dst,t").write(samples="node,t\na,2\n")
    graph = graph_of(project.schema(e={"time": "t"}, samples={"time": "t"}))
    assert [len(arrows(graph, ["a"], time)) for time in (1, 1.5, "2", 2.001)] == [0, 1, 1, 2]
    with pytest.raises(RequestError, match="times are steps"):
        graph.sample(["a"], "2024-01-01")
    keys = {"time": "t", "time_unit": "ms"}
    graph = graph_of(project.schema(e=keys, samples=keys))
    assert [len(arrows(graph, ["a"], time)) for time in (1, 2, "1970-01-01T00:00:01")] == [0, 1, 2]


def test_filters_read_the_requests_roots_time_and_attributes(project):
    project.graph("b>a,1,2024-01-01 c>a,5,2024-06-01", "src,dst,w,day")
    project.write(samples="node,cap,since,mode\na,1,2024-01-01,x\n")
    hop = {"fanout": "all", "where": "edge.w <= sample.cap AND edge.day >= sample.since AND sample.node <> sample.mode"}
    edges = {"attributes": {"w": "int64", "day": "time"}}
    graph = graph_of(
        project.schema(e=edges, samples={"attributes": {"cap": "float64", "since": "time"}}, sampling={"hops": [hop]})
    )
    given = {"cap": 9, "since": date(2024, 1, 1), "mode": "x"}
    assert arrows(graph, ["a"], attributes=given) == ["b>a", "c>a"]
    assert arrows(graph, ["a"], attributes=given | {"cap": "2.5"}) == ["b>a"]
    assert arrows(graph, ["a"], attributes=given | {"since": ["2024-03-01"]}) == ["c>a"]
    for change in ({"cap": None}, {"cap": float("nan")}, {"mode": "a"}, {"mode": ""}):
        assert arrows(graph, ["a"], attributes=given | change) == []
    for attributes, message in [
        ({}, "reads sample.cap"),
        (given | {"cap": "a"}, "is float64"),
        (given | {"z": 1}, "has z"),
    ]:
        with pytest.raises(RequestError, match=message):
            graph.sample(["a"], attributes=attributes)


def test_graphs_are_asked_for_by_their_ids(project):
    project.write(nodes="id,x,g\na,1,m1\nb,2,m1\nc,3,m2\nd,4,\n", edges="src,dst\nb,a\n", samples="g,label\nm1,0\n")
    graph = graph_of(project.schema(samples={"level": "graph", "root": None, "members": "g", "id": "g"}))
    assert [sample.ids() for sample in samples_of(graph.sample(["m2", "m1"]).graph)] == [{"c"}, {"a", "b"}]
    assert graph.sample(["b"], type="n").schema.level == "node"
    with pytest.raises(RequestError, match='no graph with the id ""'):
        graph.sample([""])


def test_ids_may_be_numbers_and_need_not_be_kept(project):
    project.graph("1.0>2 é>2").write(samples="node\n2\n")
    graph = graph_of(project.schema(n={"id_spelling": "unified"}, output={"ids": False}))
    assert graph.n_id([2, np.int64(1), "1.0", "e\N{COMBINING ACUTE ACCENT}"]).tolist() == [1, 0, 0, 2]
    assert graph.ids().tolist() == ["1", "2", "é"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph: graph.sample([("u1", "i1"), ("nobody", "i1")], 5), 'no user with the id "nobody"'),
        (lambda graph: graph.sample([("i1", "u1")], 5), 'no user with the id "i1"'),
        (lambda graph: graph.sample([("u1", "i1")]), "give `time`"),
        (lambda graph: graph.sample([("u1", "i1")], [5, 6]), "2 values for 1 samples"),
        (lambda graph: graph.sample([("u1", "i1")], 5, ids="ab"), "takes a list"),
        (lambda graph: graph.sample([("u1", "i1", "i2")], 5), "a pair of ids"),
        (lambda graph: graph.sample([("u1", "i1"), "u1"], 5), "a pair of ids"),
        (lambda graph: graph.sample(["u1"], 5), "pass pairs, or name one with `type`"),
        (lambda graph: graph.sample("u1", 5, type="user"), "takes a list"),
        (lambda graph: graph.sample([1.5], 5, type="user"), "text or a whole number"),
        (lambda graph: graph.sample(["u1"], 5, type="users"), "is not a root type"),
        (lambda graph: graph.edges(), "name the edge type"),
        (lambda graph: graph.ids("items"), 'did you mean "item"'),
        (lambda graph: graph.roots("val"), "there is no split"),
    ],
)
def test_a_request_that_cannot_be_answered_says_why(project, call, message):
    with pytest.raises(RequestError, match=message):
        call(graph_of(listening(project, timed=True)))


def test_what_does_not_fit_the_dataset_is_refused(project):
    with pytest.raises(RequestError, match="have no times"):
        graph_of(project).sample(["a"], "2024-01-01")
    project.write(nodes="id,x,t\na,1,1\nb,2,5\nc,3,5\n", samples="node,t\na,3\n", other="src,dst\nk,k\n")
    other = {"path": "other.csv", "source": {"type": "m", "column": "src"}, "target": {"type": "m", "column": "dst"}}
    ends = {"source": {"type": "n", "column": "src"}, "target": {"type": "n", "column": "dst"}}
    ends |= {"static": True}
    samples = {"time": "t", "root": {"type": "n", "column": "node"}}
    graph = graph_of(project.schema(n={"time": "t"}, e=ends, nodes={"m": {}}, edges={"other": other}, samples=samples))
    with pytest.raises(RequestError, match='"b" does not exist yet'):
        graph.sample(["a", "b"], 4)
    with pytest.raises(RequestError, match="the edge type other has none"):
        graph.edges("other")
    project.dataset()
    with pytest.raises(graphetl.DatasetError, match="--samples live"):
        Graph(project.out)


@pytest.mark.extras
def test_the_whole_graph_in_pyg_and_dgl(project):
    pyg = pytest.importorskip("torch_geometric.data")
    pytest.importorskip("dgl")
    project.write(samples="node,label,fold\nc,4,train\na,7,test\n")
    graph = graph_of(project.schema(samples={"columns": {"label": {"dtype": "int64"}}, "split": {"column": "fold"}}))
    expected = {
        "x": [[1], [2], [3]],
        "n_id": [0, 1, 2],
        "y": [7, -1, 4],
        "train_mask": [0, 0, 1],
        "test_mask": [1, 0, 0],
    }
    data = graph.to_pyg()
    assert {name: values.tolist() for name, values in data.items()} == expected | {"edge_index": [[1, 2], [0, 1]]}
    assert data.validate()
    whole = graph.to_dgl()
    assert {name: whole.ndata[name].tolist() for name in expected} == expected
    assert [ends.tolist() for ends in whole.edges()] == [[1, 2], [0, 1]]

    graph = graph_of(listening(project, timed=True))
    data = graph.to_pyg(time=20)
    assert (type(data), data.validate(), data["item"].num_nodes) == (pyg.HeteroData, True, len(graph.ids("item")))
    assert data["listens"].edge_index.tolist() == graph.edges("listens", 20).tolist()
    assert data.to_homogeneous().num_edges == graph.to_dgl(20).num_edges() == 2 * graph.edges("listens", 20).shape[1]


def _ask(graph, answers):
    answers.put(samples_of(graph.sample(["u1"], "50", type="user").graph))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_processes_share_a_graph(project):
    graph = graph_of(listening(project, timed=True, hops=[2, 2]))
    with ThreadPoolExecutor(4) as pool:
        (expected, *others) = pool.map(lambda _: samples_of(graph.sample(["u1"], 50, type="user").graph), range(40))
    assert all(found == expected for found in others)
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    for shared in (graph, pickle.loads(pickle.dumps(graph))):
        worker = context.Process(target=_ask, args=(shared, answers))
        worker.start()
        assert answers.get(timeout=60) == expected
        worker.join()


def test_a_request_loads_nothing_of_the_build_side(project):
    graph_of(listening(project, timed=True))
    code = f"import graphetl, sys; graphetl.Graph('{project.out}').sample([('u1', 'i1')], 5); print(*sys.modules)"
    assert not {"polars", "pydantic"} & set(run_python("-c", code).stdout.split())


def test_damage_is_found_before_a_request_reads_it(project):
    graph_of(listening(project, timed=False))
    is_found = []
    for entry in manifest(project.out)["feature_files"]:
        flip(project.out / entry["path"], entry["bytes"] - 1)
        try:
            graph = Graph(project.out)
            found = [
                samples_of(graph.sample(graph.ids("user"), type="user", show_held_out=shows).graph) for shows in (0, 1)
            ]
            is_found.append(found)
        except graphetl.DatasetError as error:
            assert entry["path"] in str(error)
        flip(project.out / entry["path"], entry["bytes"] - 1)
    graph = Graph(project.out)
    sound = [samples_of(graph.sample(graph.ids("user"), type="user", show_held_out=shows).graph) for shows in (0, 1)]
    assert all(found == sound for found in is_found)
    assert 0 < len(is_found) < len(manifest(project.out)["feature_files"])


def test_the_fixture_of_format_2_answers_requests():
    rows = [row for row in read_dataset(ROOT / "tests/format_2/stored") if row["label"]]
    graph = Graph(ROOT / "tests/format_2/live")
    batch = graph.sample([(row["user"], row["shop"]) for row in rows], time=[row["at"] for row in rows])
    assert samples_of(batch.graph) == [row["graph_feature"] for row in rows]
