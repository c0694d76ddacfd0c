"""`graphetl sample` writes new samples the way a dataset's were drawn."""

import shutil

import pytest

import graphetl
from graphetl import Collate, Dataset, Graph
from support import ROOT, cli, listening, ok, random_graph, read_dataset, samples_of

BOTH = pytest.mark.parametrize("form", ["stored", "live"])


def sampled(project, *arguments):
    ok("sample", project.out, "--out", project.folder / "new", "--overwrite", *arguments)
    return read_dataset(project.folder / "new")


def refusal(project, *arguments):
    result = cli("sample", project.out, "--out", project.folder / "refused", *arguments)
    assert (result.code, (project.folder / "refused").exists()) == (1, False), result
    return result.err.replace(f"{project.folder}/", "")


@BOTH
def test_by_default_every_node_is_a_sample_like_the_datasets_own(project, form):
    expected = {row["node"]: row["graph_feature"] for row in random_graph(project).build()}
    project.dataset(samples=form)
    rows = sampled(project)
    assert {row["node"]: row["graph_feature"] for row in rows} == expected
    assert list(rows[0]) == ["sample_id", "node", "graph_feature", "_split"]
    assert "is up to date" in ok("sample", project.out, "--out", project.folder / "new")
    assert "ok: checksums" in ok("verify", project.folder / "new")
    assert "300 samples" in ok("inspect", project.folder / "new")
    assert "leave out --schema" in cli("verify", project.folder / "new", "--schema", project.schema_file).err
    assert "the dataset that it came from" in cli("sample", project.folder / "new", "--out", project.folder / "x").err
    assert "is being sampled" in cli("sample", project.out, "--out", project.out, "--overwrite").err


@BOTH
@pytest.mark.parametrize("timed", [False, True])
def test_embeddings_see_no_held_out_link_unless_asked_to(project, form, timed):
    listening(project, timed).dataset(samples=form)
    links = {
        (row["user"], row["item"], row["_split"]) for row in read_dataset(project.folder / "stored") if row["label"]
    }
    training = {(user, item) for user, item, split in links if split == "train" or timed}  # a split by time hides none

    def seen(*arguments):
        rows = sampled(project, "--type", "item", *(["--at", 1000] if timed else []), *arguments)
        assert all(row["graph_feature"].roots == {"item": [row["item"]]} for row in rows)
        return {(user, item) for row in rows for user, item, *_ in row["graph_feature"].edges["listens"]}

    assert seen() == training
    assert seen("--show-held-out") == {(user, item) for user, item, _ in links}
    today = project.folder / "today"
    today.mkdir()
    new_links = {(f"newcomer{number}", "i1") for number in range(10)}
    added = "".join(f"{user},{item},500\n" for user, item in new_links)
    (today / "listens.csv").write_text((project.folder / "listens.csv").read_text() + added)
    assert seen("--data", today) == training | new_links
    assert "name one with --type" in refusal(project, *(["--at", 1000] if timed else []))


@BOTH
@pytest.mark.parametrize("timed", [False, True])
def test_pairs_from_a_file_get_the_datasets_samples(project, form, timed):
    listening(project, timed, hops=[2, 2]).dataset(samples=form)
    rows = read_dataset(project.folder / "stored")
    expected = list({(row["user"], row["item"], row.get("t")): row for row in rows[::-1]}.values())
    columns = ["label", "user", "item", *(["t"] if timed else [])]
    roots = project.file("pairs.csv", [{name: row[name] for name in columns} for row in expected])
    found = sampled(project, "--roots", roots)
    assert [row["graph_feature"] for row in found] == [row["graph_feature"] for row in expected]
    assert "label" not in found[0]


@pytest.fixture
def shop(project):
    """Timed nodes with a fitted number and a fitted category, and a typed sample column."""
    project.write(
        nodes="id,x,city,born\na,1,Oslo,2024-01-01\nb,3,Rome,2024-01-01\nc,5,Lima,2024-06-01\n",
        edges="src,dst,t\nb,a,2024-02-01\nc,a,2024-07-01\n",
        samples="node,day,label,amount\na,2024-03-01,yes,10\nb,2024-03-01,no,30\n",
    )
    features = {"x": {"transform": "minmax"}, "city": {"transform": "one_hot"}}
    columns = {"label": {"transform": "category"}, "amount": {"transform": "minmax"}}
    return project.schema(
        n={"time": "born", "features": features}, e={"time": "t"}, samples={"time": "day", "columns": columns}
    )


@BOTH
def test_the_roots_are_the_nodes_that_exist_at_that_time(shop, form):
    shop.dataset(samples=form)
    rows = sampled(shop, "--at", "2024-03-01")
    assert [(row["node"], row["day"], row["graph_feature"].arrows()) for row in rows] == [
        ("a", "2024-03-01", ["b>a"]),
        ("b", "2024-03-01", []),
    ]
    (first, _, _) = sampled(shop, "--at", "2025-01-01T09:00")
    assert first["graph_feature"].values("x") == {"a": [0], "b": [1], "c": [2]}
    summary = ok("sample", shop.out, "--out", shop.folder / "other", "--at", "2025-01-01")
    assert "nodes.n.features.city: 33.3% of the values are unknown categories" in summary
    assert "lack the typed columns amount" in summary
    assert "give --at, or --roots with the column day" in refusal(shop)
    assert "no n exists at that time" in refusal(shop, "--at", "2020-01-01")
    assert "is not a time" in refusal(shop, "--at", "today")


@BOTH
def test_a_file_of_roots_keeps_its_columns_but_the_label(shop, form):
    shop.dataset(samples=form)
    roots = shop.file("roots.csv", "Node;Day;Amount;Label;note\na;2025-01-01;50;;call back\na;2024-01-15;20;;\n")
    rows = sampled(shop, "--roots", roots)
    assert [row | {"graph_feature": row["graph_feature"].arrows()} for row in rows] == [
        {"sample_id": "0", "node": "a", "amount": 2, "day": "2025-01-01", "note": "call back"}
        | {"graph_feature": ["b>a", "c>a"], "_split": "all"},
        {"sample_id": "1", "node": "a", "amount": 0.5, "day": "2024-01-15", "note": ""}
        | {"graph_feature": [], "_split": "all"},
    ]
    rows = sampled(shop, "--roots", roots, "--at", "2024-03-01")
    assert [(row["day"], "Day" in row, row["graph_feature"].arrows()) for row in rows] == [
        ("2024-03-01", False, ["b>a"])
    ] * 2


@pytest.mark.parametrize("text", ["node\nb\na\n", "id\nb\na\n", "N ID\r\nb\r\n\r\na", "b\na\n", "\ufeffb\na"])
def test_a_list_of_ids_may_have_any_fitting_header_or_none(project, text):
    project.dataset(samples="live")
    assert [row["node"] for row in sampled(project, "--roots", project.file("ids.csv", text))] == ["b", "a"]


@BOTH
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "node,day\na,2025-01-01\nzz,2025-01-01\n",
            'ids.csv:3: column node: "zz" is not the id of any n\n  fix: correct',
        ),
        ("node,day\nc,2024-01-01\n", 'ids.csv:2: column node: "c" has a time that is after this sample'),
        ("node,day\na,\n", "ids.csv:2: column day"),
        ("node,day\na,17\n", '"17" is not a date or a Unix time'),
        ("node\na\n", "give --at"),
        ("who,day\na,2025-01-01\n", "column node: there is no such column"),
        ("node,day\n", "there are no samples"),
    ],
)
def test_a_bad_file_of_roots_is_refused_with_its_line(shop, form, text, message):
    shop.dataset(samples=form)
    assert message in refusal(shop, "--roots", shop.file("ids.csv", text))


def test_an_unknown_first_id_is_not_taken_for_a_header(project):
    project.dataset(samples="live")
    assert "ids.csv:1: column node: there is no such column" in refusal(
        project, "--roots", project.file("ids.csv", "zz\na\n")
    )
    assert "there is no file none.csv" in refusal(project, "--roots", project.folder / "none.csv")


def test_changed_tables_are_sampled_only_when_they_are_named(shop):
    shop.dataset()
    shop.write(nodes="id,city,x,born\na,Oslo,7,2024-01-01\nb,Pune,3,2024-01-01\nc,Lima,5,2024-06-01\n")
    assert "have changed since out was built" in refusal(shop, "--at", "2025-01-01")
    (shop.folder / "samples.csv").unlink()
    assert "have changed or moved" in refusal(shop, "--at", "2025-01-01")
    assert "66.7% of the values are unknown" in ok(
        "sample", shop.out, "--out", shop.folder / "new", "--at", "2025-01-01", "--data", shop.folder
    )
    assert read_dataset(shop.folder / "new")[0]["graph_feature"].values("x")["a"] == [3]
    shop.write(nodes="id,x,born\na,7,2024-01-01\n")
    assert "nodes.csv:1: column city: there is no such column" in refusal(
        shop, "--at", "2025-01-01", "--data", shop.folder
    )


def test_new_tables_must_give_features_of_the_same_width(project):
    project.write(nodes="id,f1,f2\na,1,2\nb,1,2\nc,1,2\n").schema(n={"features": {"x": {"columns": "f*"}}}).dataset()
    project.write(nodes="id,f1,f2,f3\na,1,2,3\nb,1,2,3\nc,1,2,3\n")
    message = "nodes.n.features: are x dense float32[3], but the fitted dataset has x dense float32[2]"
    assert message in refusal(project, "--data", project.folder)


def test_a_live_dataset_needs_no_tables_and_shared_features_keep_n_id(project):
    random_graph(project).dataset(samples="live")
    for table in project.folder.glob("*.csv"):
        table.unlink()
    graphetl.sample(project.out, project.folder / "new", features="shared")
    data = Dataset(project.folder / "new")
    batch = Collate(data.schema)(data)
    expected = Graph(project.out).sample(batch.columns["node"])
    assert batch.graph.nodes["n"].n_id.tolist() == expected.graph.nodes["n"].n_id.tolist()
    assert samples_of(batch.graph) == samples_of(expected.graph)


@BOTH
def test_a_root_that_only_the_samples_name_is_known(project, form):
    project.graph("b>a").write(samples="node\nlonely\n").dataset(samples=form)
    assert [row["node"] for row in sampled(project)] == ["b", "a", "lonely"]


@BOTH
def test_graphs_with_members_are_found_in_the_node_table(project, form):
    project.write(nodes="id,x,g\na,1,m1\nb,2,m1\nc,3,m2\n", edges="src,dst\nb,a\n", samples="g,label\nm1,0\n")
    project.schema(samples={"level": "graph", "root": None, "members": "g", "id": "g"}).dataset(samples=form)
    assert [(row["g"], row["graph_feature"].ids()) for row in sampled(project)] == [("m1", {"a", "b"}), ("m2", {"c"})]
    assert [row["g"] for row in sampled(project, "--roots", project.file("ids.csv", "g\nm2\n"))] == ["m2"]
    assert "is the graph of no node" in refusal(project, "--roots", project.file("ids.csv", "g\nm3\n"))


def test_a_filter_needs_its_column(project):
    project.graph("b>a,1", "src,dst,w").write(samples="node,cap\na,1\n")
    hops = [{"where": "edge.w <= sample.cap"}]
    project.schema(e={"attributes": {"w": "int64"}}, samples={"attributes": {"cap": "int64"}}, sampling={"hops": hops})
    project.dataset()
    assert "reads the samples' cap: give --roots" in refusal(project)


def test_propagated_features_are_those_of_training(project):
    project.write(samples="a,b\nb,a\n")
    samples = {"level": "link", "root": None, "roots": ["a", "b"], "edge": "e"}
    edges = {"f": {"path": "edges.csv", "source": "src", "target": "dst"}}
    features = {"x": {"propagate": {"hops": [{"fanout": "all", "edges": "f"}]}}}
    (row,) = project.schema(n={"features": features}, edges=edges, samples=samples).build()
    (new,) = sampled(project, "--roots", project.folder / "samples.csv", "--show-held-out")
    assert new["graph_feature"] == row["graph_feature"]
    assert new["graph_feature"].values("x") == {"a": [1], "b": [3], "c": [3]}


def test_a_dataset_of_format_1_is_sampled_from_tables_that_are_named(project):
    shutil.copytree(ROOT / "tests/format_1/inline", project.out)
    assert "does not record where its tables are" in refusal(project)
    rows = sampled(project, "--data", ROOT / "tests/format_1")
    expected = {row["user"]: row["graph_feature"].nodes["user"][row["user"]] for row in read_dataset(project.out)}
    assert expected.items() <= {row["user"]: row["graph_feature"].nodes["user"][row["user"]] for row in rows}.items()
