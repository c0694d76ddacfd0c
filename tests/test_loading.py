import json
import pickle
import shutil

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

import graphetl
from graphetl import Collate, Dataset, Loader
from support import ROOT, manifest, random_graph, read_dataset, samples_of


@pytest.fixture
def data(project):
    return random_graph(project, nodes=40, edges=200, output={"shard_size": "8kB"}).dataset()


def ids(batches):
    return [batch.columns["sample_id"].tolist() for batch in batches]


def test_other_tools_read_the_shards(project, data):
    pattern, rows = f"{project.out}/train/*.parquet", list(Dataset(project.out, "train"))
    expected = [(row["node"], row["label"], row["graph_feature"]) for row in rows]
    table = pq.read_table(project.out / "train")
    assert list(zip(*(table[name].to_pylist() for name in ("node", "label", "graph_feature")), strict=True)) == expected
    assert pl.read_parquet(pattern).select("node", "label", "graph_feature").rows() == expected
    assert duckdb.execute("select node, label, graph_feature from read_parquet(?)", [pattern]).fetchall() == expected
    assert [row["node"] for row in rows] == [f"n{i}" for i in range(40) if i % 5]
    assert samples_of(graphetl.decode(table["graph_feature"], data.schema)) == samples_of(
        Collate(data.schema)(rows).graph
    )


def test_a_dataset_is_a_sequence(project, data):
    assert (len(data), data[-1]["node"], len(data[5:9])) == (40, "n39", 4)
    assert len(graphetl.decode(data[0]["graph_feature"], data.schema)) == 1
    assert pickle.loads(pickle.dumps(data))[7] == data[7]
    shard = Dataset(project.out / "val/part-00000.parquet")
    assert shard[0] == Dataset(project.out, "val")[0]
    with pytest.raises(IndexError):
        data[40]
    with pytest.raises(graphetl.DatasetError, match="it has val, train"):
        Dataset(project.out, "valid")


def test_datasets_and_batches_print_their_shapes(data):
    assert "40 samples" in repr(data)
    assert "x=dense float32[8]" in repr(data)
    batch = Collate(data.schema)(data[:3])
    assert f"x=float32[{len(batch.graph.nodes['n'])}, 8]" in repr(batch)
    assert "label=int64[3]" in repr(batch)


def test_types_and_shapes_come_from_the_schema(project):
    project.write(samples="g,node,v\n1,a,1 2\n").schema(
        samples={"level": "group", "id": "g", "columns": {"v": {"dim": 2}}}
    )
    data = project.dataset()
    for batch in (Collate(data.schema)([]), Collate(data.schema)(data[:0])):
        assert (batch.columns["v"].shape, batch.columns["v"].dtype) == ((0, 2), np.float32)
        assert batch.graph.nodes["n"].features["x"].shape == (0, 1)


def test_hooks(data):
    def before(rows):
        return [row | {"double": 2 * row["label"]} for row in rows if row["label"]]

    assert Collate(data.schema, before=before, after=lambda batch: batch.columns["double"].tolist())(data[8:12]) == [
        2,
        4,
        2,
    ]


@pytest.mark.parametrize("storage", ["inline", "shared"])
def test_a_pickled_batch_holds_only_its_own_rows(project, storage):
    data = random_graph(project, dim=64).dataset(features=storage)
    batch = pickle.loads(pickle.dumps(Collate(data.schema)))(data[:1])
    assert len(content := pickle.dumps(batch)) < 15_000
    assert samples_of(pickle.loads(content).graph) == samples_of(batch.graph)


def test_layers_shrink_towards_the_roots(project):
    graph = project.graph("b>a c>b d>c").schema(sampling={"hops": [5] * 3}).batch().graph
    layers = [layer["e"] for layer in graph.layers(2)]
    assert [layer.index.T.tolist() for layer in layers] == [[[1, 0], [2, 1]], [[1, 0]]]
    assert all((graph.edges["e"].index[:, layer.positions] == layer.index).all() for layer in layers)


def test_fixed_fanout_keeps_every_root_and_marks_padding(project):
    project.write(edges="src,dst,w\nb,a,7\nc,b,8\n", samples="node\nc\na\n").schema(e={"features": {"w": {}}})
    roots, first, second = project.batch().to_fixed_fanout([2, 2])
    assert roots.x.ravel().tolist() == [3, 1]
    assert (first.x.ravel().tolist(), first.mask.tolist()) == ([0, 0, 2, 0], [False, False, True, False])
    assert second.x.ravel().tolist() == [0, 0, 0, 0, 3, 0, 0, 0]
    assert second.edge_features["w"].ravel().tolist() == [0, 0, 0, 0, 8, 0, 0, 0]
    assert set(second.rows[~second.mask]) == {-1}
    assert [hop.x.shape for hop in project.write(samples="node\nc\n").batch().to_fixed_fanout([3, 2])] == [
        (1, 1),
        (3, 1),
        (6, 1),
    ]


def test_a_slice_of_a_dataset_can_be_loaded(data):
    wanted = [row["sample_id"] for row in data[3:19]]
    assert np.ravel(ids(Loader(data[3:19], 8))).tolist() == wanted
    assert sorted(np.ravel(ids(Loader(data[3:19], 8, shuffle=True)))) == sorted(wanted)


def test_the_shuffle_is_global_seeded_and_new_each_epoch(data):
    loader = Loader(data, 8, shuffle=True, seed=3)
    first, second = ids(loader), ids(loader)
    assert first != second
    assert sorted(np.ravel(first)) == sorted(np.ravel(second)) == sorted(np.ravel(ids(Loader(data, 8))))
    assert first == ids(Loader(data, 8, shuffle=True, seed=3, workers=0)) != ids(Loader(data, 8, shuffle=True))
    loader.set_epoch(0)
    assert ids(loader) == first


@pytest.mark.parametrize(("rows", "ranks", "size"), [(9, 2, 4), (6, 3, 1), (7, 3, 2), (10, 4, 3), (2, 3, 4), (5, 2, 1)])
def test_ranks_take_equal_steps_and_each_row_once(project, rows, ranks, size):
    data = project.write(samples="node\n" + "a\n" * rows).dataset()
    loaders = [Loader(data, size, shuffle=True, rank=rank, world_size=ranks) for rank in range(ranks)]
    epochs = list(map(ids, loaders))
    batches = [batch for epoch in epochs for batch in epoch]
    assert {len(epoch) for epoch in epochs} == {len(loaders[0])}
    assert sorted(int(i) for batch in batches for i in batch) == list(range(rows))
    assert all((rows >= len(batches)) <= len(batch) <= size for batch in batches)
    full = ids(Loader(data, size, rank=ranks - 1, world_size=ranks, drop_last=True))
    assert list(map(len, full)) == [size] * (rows // (size * ranks))


def test_resume_gives_exactly_the_rest(project):
    data = project.write(samples="node\n" + "a\n" * 20).dataset()
    whole = Loader(data, 1, shuffle=True, seed=5)
    epochs = ids(whole), ids(whole), ids(whole)
    loader = Loader(data, 1, shuffle=True, seed=5)
    ids(loader)
    for step, _ in enumerate(loader, 1):
        if step == 7:
            break
    state = json.loads(json.dumps(loader.state_dict()))
    resumed = Loader(data, 1, shuffle=True)
    resumed.load_state_dict(state)
    resumed.set_epoch(1)
    assert (ids(resumed), ids(resumed)) == (epochs[1][7:], epochs[2])
    with pytest.raises(ValueError, match="batch_size=1"):
        Loader(data, 2, shuffle=True).load_state_dict(state)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda file: pq.write_table(pq.read_table(file), file, compression="zstd"),
        lambda file: pq.write_table(
            pq.read_table(file), file, compression="none", use_dictionary=False, data_page_size=1, write_batch_size=1
        ),
        lambda file: pl.read_parquet(file.read_bytes()).drop("graph_feature_bytes").write_parquet(file),
    ],
)
def test_shards_that_another_tool_rewrote(project, data, rewrite):
    rows = list(data)
    copy = shutil.copytree(project.out, project.folder / "copy")
    for file in copy.glob("*/*.parquet"):
        rewrite(file)
    assert list(Dataset(copy)) == rows


def test_the_cache_stays_within_its_bound(project, data, monkeypatch, tmp_path):
    rows = list(data)
    monkeypatch.setenv("GRAPHETL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GRAPHETL_CACHE_GB", "0.00002")
    for file in project.out.glob("*/*.parquet"):
        pq.write_table(pq.read_table(file), file)
    again = Dataset(project.out)
    assert list(again) == list(again) == rows
    assert 0 < sum(file.stat().st_size for file in (tmp_path / "cache").iterdir()) <= 20_000


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda file: file.unlink(), "is missing"),
        (lambda file: file.write_bytes(file.read_bytes()[:-100]), "is truncated or damaged"),
        (lambda file: file.write_bytes(b""), "is truncated or damaged"),
    ],
)
def test_a_missing_or_truncated_shard(project, data, damage, words):
    damage(project.out / "train/part-00001.parquet")
    with pytest.raises(graphetl.DatasetError, match=f"part-00001.parquet {words}"):
        Dataset(project.out, "train")


def test_no_damage_to_a_footer_aborts_the_process(project):
    project.write(samples="node\n" + "a\n" * 3000).dataset()
    file = project.out / "all/part-00000.parquet"
    content, refused = file.read_bytes(), 0
    assert pq.read_metadata(file).num_row_groups > 1
    for place in range(len(content) - 8 - pq.read_metadata(file).serialized_size, content.rindex(b"format_version")):
        file.write_bytes(content[:place] + b"\0" + content[place + 1 :])
        try:
            Dataset(project.out).rows.messages(np.array([0, 2999]), "graph_feature")
        except graphetl.DatasetError:
            refused += 1
    assert refused > 50


def test_a_newer_format_or_a_stray_manifest(project, data):
    content = manifest(project.out)
    project.file("out/_manifest.json", json.dumps(content | {"format_version": 4}))
    with pytest.raises(graphetl.DatasetError, match="upgrade graphetl"):
        Dataset(project.out)
    content["shards"][0]["path"] = "../schema.yaml"
    project.file("out/_manifest.json", json.dumps(content))
    with pytest.raises(graphetl.DatasetError, match="outside the dataset"):
        Dataset(project.out)


def test_an_open_dataset_is_not_mixed_with_its_replacement(project):
    data = project.dataset(features="shared")
    collate, reopened = Collate(data.schema), pickle.dumps(data)
    newer = project.write(nodes="id,x\nc,7\nb,8\na,9\n").dataset(features="shared")
    assert samples_of(collate(data[:]).graph)[0].values("x")["a"] == [1]
    for attempt in (lambda: pickle.loads(reopened), lambda: collate(newer[:])):
        with pytest.raises(graphetl.DatasetError):
            attempt()


@pytest.mark.parametrize("storage", ["inline", "shared"])
def test_format_1_opens_whole(storage):
    """These two folders must never be rewritten: they stand for the datasets that users have."""
    folder = ROOT / "tests/format_1"
    data = Dataset(folder / storage)
    batch, rows = Collate(data.schema)(data[:]), read_dataset(folder / "inline")
    assert samples_of(batch.graph) == [row["graph_feature"] for row in rows]
    assert batch.columns["label"].tolist() == [[1, 0], [0, 1]]
    assert samples_of(batch.graph)[0].values("words", "user") == {"ann": [(1, 0.5)], "007": []}
    assert graphetl.verify(folder / storage, folder / "schema.yaml").against_tables


@pytest.mark.parametrize("widest", [7, 14, 28, 49, 56, 57, 63])
def test_long_lists_of_integers_of_every_width_come_back(project, widest):
    rng = np.random.default_rng(widest)
    values = rng.integers(1 << 63, size=(3, 200)) >> rng.integers(63 - widest, 63, size=(3, 200))
    values[2, 150] = -1 if widest == 63 else 0
    project.write(nodes=[{"id": name, "x": " ".join(map(str, row))} for name, row in zip("abc", values, strict=True)])
    batch = project.schema(n={"features": {"x": {"dim": 200, "dtype": "int64"}}}).batch()
    assert batch.graph.nodes["n"].features["x"].tolist() == values.tolist()
