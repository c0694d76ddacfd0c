"""The full graph and requests on timed datasets: which labels and links each time may have."""

import pytest

import graphetl
from support import listening, read_dataset


def open_graph(project):
    project.dataset(samples="live")
    return graphetl.Graph(project.out)


@pytest.fixture
def chargebacks(project):
    project.graph("bank>u1,3", "src,dst,t").write(
        samples="node,t,label,fold\nu1,2,1,train\nu2,4,0,train\nu3,6,0,test\n"
    )
    samples = {"time": "t", "columns": {"label": {"dtype": "int64"}}, "split": {"column": "fold"}}
    return project.schema(e={"time": "t"}, samples=samples)


@pytest.mark.extras
def test_labels_cover_only_the_samples_from_the_cutoff_on(chargebacks):
    pytest.importorskip("torch_geometric")
    graph = open_graph(chargebacks)
    with pytest.raises(graphetl.RequestError, match=r"1 of the 3 samples are earlier .* pass `time`"):
        graph.to_pyg()
    with pytest.raises(graphetl.RequestError, match="3 of the 3 samples"):
        graph.to_pyg(show_held_out=True)
    nodes = graph.n_id(["u1", "u2", "u3"])
    for time, edge_count, labels, is_training in [(2, 0, [1, 0, 0], [1, 1, 0]), (4, 1, [-1, 0, 0], [0, 1, 0])]:
        data = graph.to_pyg(time)
        assert (data.num_edges, data.y[nodes].tolist(), data.train_mask[nodes].tolist()) == (
            edge_count,
            labels,
            is_training,
        )


@pytest.mark.extras
def test_training_samples_of_one_time_need_no_time(chargebacks):
    pytest.importorskip("torch_geometric")
    data = open_graph(chargebacks.write(samples="node,t,label,fold\nu1,2,1,train\nu3,6,0,test\n")).to_pyg()
    assert (data.num_edges, int(data.train_mask.sum()), int(data.test_mask.sum())) == (0, 1, 1)


@pytest.fixture
def windows(project):
    """Each sample asks two days before its link is made."""
    project.graph("u>a,1 u>b,12 u>b,14 u>c,22 u>d,32", "src,dst,t")
    project.write(samples="p,q,t,fold\nu,b,10,train\nu,c,20,val\nu,d,30,test\n")
    samples = {
        "level": "link",
        "edge": "e",
        "root": None,
        "roots": ["p", "q"],
        "time": "t",
        "split": {"column": "fold"},
    }
    return project.schema(e={"time": "t", "reverse": "back"}, samples=samples)


def test_time_alone_decides_where_the_split_is_by_time(windows):
    graph = open_graph(windows)
    assert "".join(graph.ids()[graph.edges("e", 30)[1]]) == "abbc"
    assert set(graph.sample(["u"], 30, type="n").graph.nodes["n"].ids) == set("uabc")
    assert not graphetl.sample(windows.out, windows.folder / "new", at=40, type="n").notes


def test_the_training_view_has_the_links_that_follow_their_samples(windows):
    graph = open_graph(windows)
    assert "".join(graph.ids()[graph.edges("e")[1]]) == "".join(graph.ids()[graph.edges("back")[0]]) == "ab"


@pytest.mark.parametrize("storage", ["stored", "live"])
@pytest.mark.parametrize("is_timed", [False, True])
def test_sample_counts_the_links_that_stay_hidden(project, storage, is_timed):
    listening(project, is_timed)
    project.use(project.schema_file.read_text().replace("chronological", "fractions"))
    held_out = {(row["user"], row["item"]) for row in project.build() if row["label"] and row["_split"] == "test"}
    project.dataset(samples=storage)
    options = {"type": "item", "at": 1000 if is_timed else None, "overwrite": True}
    (note,) = graphetl.sample(project.out, project.folder / "new", **options).notes
    assert f"{len(held_out)} held-out links" in note
    rows = read_dataset(project.folder / "new")
    assert not held_out & {edge[:2] for row in rows for edge in row["graph_feature"].edges["listens"]}
    assert not graphetl.sample(project.out, project.folder / "new", show_held_out=True, **options).notes


@pytest.mark.parametrize("storage", ["stored", "live"])
def test_a_roots_file_takes_the_date_order_of_the_dataset(project, storage):
    project.graph("b>a,15/01/2024", "src,dst,t").write(samples="node,t\na,20/01/2024\n")
    project.schema(e={"time": "t"}, samples={"time": "t"}).dataset(samples=storage)
    graphetl.sample(project.out, project.folder / "new", roots=project.file("roots.csv", "node,t\na,01/02/2024\n"))
    assert [row["graph_feature"].arrows() for row in read_dataset(project.folder / "new")] == [["b>a"]]


def test_an_unknown_root_is_reported_with_its_line(project):
    project.write(nodes="id,x,t\na,1,1\nb,2,1\nc,3,9\n", samples="node,t\na,5\n")
    project.schema(n={"time": "t"}, e={"static": True}, samples={"time": "t"}).dataset(samples="live")
    with pytest.raises(graphetl.DataError, match=r'roots\.csv:3: column node: "typo"'):
        graphetl.sample(project.out, project.folder / "new", roots=project.file("roots.csv", "node\na\ntypo\n"), at=5)
