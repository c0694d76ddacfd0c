"""A live dataset gives the stored dataset's samples in epoch 0, and new ones that obey the same rules after that."""

import json
import pickle
import random
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from jobs import CHOICES, ONE_FAILURE, random_job

import graphetl
from graphetl import Collate, Dataset, Loader
from graphetl.building import writing
from graphetl.storage.checksums import crc32
from support import ROOT, cli, files_of, flip, manifest, ok, parse, random_graph, read_dataset, samples_of

LINKS = {"level": "link", "edge": "e", "path": None, "root": None, "columns": None}
THIRDS = {"split": {"column": None, "fractions": {"train": 0.6, "val": 0.2, "test": 0.2}}}


def rows_of(batches):
    """Each sample's columns and graphs, for levels with no column per root."""
    rows = []
    for batch in batches:
        columns = {name: values.tolist() for name, values in batch.columns.items()}
        columns |= {name: samples_of(graph) for name, graph in batch.graphs.items()}
        rows += [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    return rows


def epoch_of(data, epoch, batch_size=64, **options):
    loader = Loader(data, batch_size, **options)
    loader.set_epoch(epoch)
    return rows_of(loader)


@given(CHOICES)
@settings(ONE_FAILURE, max_examples=settings().max_examples * 2)
def test_epoch_0_is_the_stored_dataset(rng):
    with random_job(rng) as job:
        storage = rng.choice(["inline", "shared"])
        graphetl.build(job.project.schema_file, job.project.folder / "stored", features=storage)
        stored = Dataset(job.project.folder / "stored")
        live = job.project.dataset(features=storage, samples="live")
        assert live.schema == stored.schema
        np.testing.assert_equal(list(live), list(stored))
        rows = [rng.randrange(len(live)) for _ in range(rng.randint(0, 6))]
        layers = rng.choice([None, 2])
        found, expected = (Collate(data.schema, layers=layers)(data.subset(rows)) for data in (live, stored))
        np.testing.assert_equal(found.columns, expected.columns)
        for column, graph in found.graphs.items():
            assert samples_of(graph) == samples_of(expected.graphs[column])
        assert graphetl.verify(job.project.out, job.project.schema_file).samples == len(stored)


@given(CHOICES)
@settings(ONE_FAILURE, max_examples=settings().max_examples * 2)
def test_later_epochs_hold_what_the_reference_sampler_allows(rng):
    with random_job(rng) as job:
        data = job.project.dataset(samples="live")
        first_epoch = list(data)
        data.set_epoch(rng.randint(1, 5))
        by_id = {sample["id"]: sample for sample in job.samples}
        for row, first in zip(data, first_epoch, strict=True):
            sample = by_id[row["id"]]
            roots = sample["roots"]
            starts = {"graph_feature": roots[:1], "graph_feature_2": roots[1:]}
            for column, start in (starts if "graph_feature_2" in row else {"graph_feature": roots}).items():
                assert parse(row[column]) == job.expected(sample, start, parse(row[column]))
                assert sample["fold"] == "train" or row[column] == first[column]


def test_only_training_samples_change_and_each_epoch_can_be_had_again(project):
    data = random_graph(project).dataset(samples="live")
    train, val = (Dataset(project.out, split) for split in ("train", "val"))
    epochs = [epoch_of(train, epoch) for epoch in range(3)]
    for earlier, later in ((0, 1), (1, 2)):
        assert sum(a != b for a, b in zip(epochs[earlier], epochs[later], strict=True)) > 0.95 * len(train)
    assert epoch_of(val, 2) == epoch_of(val, 0)
    assert epoch_of(Dataset(project.out, ["val", "train"]), 2, batch_size=7) == epoch_of(val, 0) + epochs[2]
    loader = Loader(train, 50)
    assert [rows_of(loader) for _ in range(3)] == epochs
    assert (data.epoch, train.epoch) == (0, 0)

    train[:10].set_epoch(2)
    assert rows_of([Collate(train.schema)(pickle.loads(pickle.dumps(train[5:])))]) == epochs[2][5:]
    assert rows_of([Collate(train.schema)(list(train[:5]))]) == epochs[2][:5]
    with pytest.raises(ValueError, match="cannot be negative"):
        train.set_epoch(-1)


@pytest.fixture
def links(project):
    rng = random.Random(0)
    pairs = {tuple(sorted(rng.sample(range(40), 2))) for _ in range(150)}
    project.graph(" ".join(f"{a}>{b},{rng.randrange(30)}" for a, b in sorted(pairs)), "src,dst,t")
    return project


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("negatives", [2, {"train": {"count": 2, "from": "degree"}, "test": 3}])
def test_training_negatives_are_new_in_each_epoch_and_leak_nothing(links, negatives, timed):
    edges = {"time": "t"} if timed else {}
    links.schema(e=edges | {"undirected": True}, samples=LINKS | THIRDS | {"negatives": negatives})
    stored = links.build()
    train = links.dataset("train", samples="live")

    def pair(row):
        return frozenset([row["src"], row["dst"]]), row.get("t")

    positives = {pair(row) for row in stored if row["label"]}
    held_out = {pair(row) for row in stored if row["_split"] != "train" and row["label"]}
    first, *later = (epoch_of(train, epoch) for epoch in range(4))
    assert first == [{name: row[name] for name in first[0]} for row in stored if row["_split"] == "train"]
    for rows in later:
        assert [row | {"dst": 0, "graph_feature": 0} for row in rows] == [
            row | {"dst": 0, "graph_feature": 0} for row in first
        ]
        changes = Counter((row["label"], row["dst"] != old["dst"]) for row, old in zip(rows, first, strict=True))
        assert (changes[1, True], changes[0, True] > 4 * changes[0, False]) == (0, True)
        assert set(Counter((row["positive_id"], row["dst"]) for row in rows).values()) == {1}
        for row in rows:
            assert row["graph_feature"].roots == {"n": [row["src"], row["dst"]]}
            assert row["label"] or (pair(row) not in positives - held_out and row["src"] != row["dst"])
            seen = {frozenset(arrow.split(">")) for arrow in row["graph_feature"].arrows()}
            hidden = {ends for ends, _ in held_out} | ({pair(row)[0]} if row["label"] else set())
            assert not seen & hidden


def test_a_filter_reads_each_epochs_second_root(links):
    hops = [{"fanout": "all", "where": "edge.src = sample.dst"}]
    samples = LINKS | {"negatives": 3, "keep_target_edges": True}
    edges = {"attributes": {"src": "string"}}
    rows = epoch_of(links.schema(e=edges, samples=samples, sampling={"hops": hops}).dataset(samples="live"), 1)
    listed = [line.split(",")[:2] for line in (links.folder / "edges.csv").read_text().splitlines()]
    for row in rows:
        expected = [f"{a}>{b}" for a, b in listed if a == row["dst"] and b in (row["src"], row["dst"])]
        assert row["graph_feature"].arrows() == expected


def test_a_filter_on_times_means_what_it_did_in_the_build(project):
    project.graph("b>a,2024-01-01 c>a,2024-03-01", "src,dst,t").write(samples="node,t\na,1709337600\n")
    hops = [{"where": "edge.time > sample.time - INTERVAL 10 DAY"}]
    data = project.schema(e={"time": "t"}, samples={"time": "t"}, sampling={"hops": hops}).dataset(samples="live")
    assert parse(data[0]["graph_feature"]).arrows() == ["c>a"]


def test_ranks_and_a_resume_give_the_epochs_samples(links):
    train = links.schema(samples=LINKS | THIRDS | {"negatives": 1}, sampling={"hops": [2, 2]}).dataset(
        "train", samples="live"
    )
    found = []
    for rank in range(2):
        loader = Loader(train, 8, shuffle=True, rank=rank, world_size=2)
        loader.set_epoch(3)
        batches = iter(loader)
        found += rows_of([next(batches), next(batches)])
        resumed = Loader(Dataset(links.out, "train"), 8, shuffle=True, rank=rank, world_size=2)
        resumed.load_state_dict(loader.state_dict())
        found += rows_of(resumed)
    assert sorted(found, key=lambda row: row["sample_id"]) == sorted(
        epoch_of(train, 3), key=lambda row: row["sample_id"]
    )


@pytest.mark.extras
@pytest.mark.parametrize(("start", "stays"), [("fork", False), ("fork", True), ("spawn", False)])
def test_torchs_workers_follow_set_epoch(links, start, stays):
    loading = pytest.importorskip("torch.utils.data")
    sampling = {"hops": [{"fanout": 2, "where": "edge.t < sample.label + 20"}]}
    samples = LINKS | {"negatives": 1, "allow_label_inputs": ["label"]}
    links.schema(e={"attributes": {"t": "int64"}}, samples=samples, sampling=sampling)
    data = links.dataset(samples="live")
    options = {"num_workers": 1, "multiprocessing_context": start, "persistent_workers": stays, "timeout": 120}
    loader = loading.DataLoader(data, 64, collate_fn=Collate(data.schema), **options)
    for epoch in (1, 2):
        data.set_epoch(epoch)
        assert rows_of(loader) == epoch_of(data, epoch)


@pytest.mark.extras
@pytest.mark.parametrize("to", ["pyg", "dgl", "pgl"])
def test_the_adapters_with_an_aggregated_layer(project, to):
    pytest.importorskip({"pyg": "torch_geometric"}.get(to, to))
    facts = {
        "pyg": lambda batch: (batch.n_id, batch.x, batch.x_neighbors, batch.y),
        "dgl": lambda blocks: [blocks[0].srcdata[name] for name in ("n_id", "x", "x_neighbors")],
        "pgl": lambda graph: (graph.node_feat["n_id"], graph.node_feat["x"], graph.x_neighbors["e"]),
    }[to]
    random_graph(project)
    datasets = project.dataset(samples="live"), project.dataset(features="shared")
    found, expected = (facts(next(iter(Loader(data, to=to, layers=2, aggregate="mean")))) for data in datasets)
    assert [tensor.tolist() for tensor in found] == [tensor.tolist() for tensor in expected]


def test_n_id_and_ids(project):
    data = random_graph(project).dataset(samples="live")
    nodes = next(iter(Loader(data, 5))).graph.nodes["n"]
    assert data.ids()[nodes.n_id].tolist() == nodes.ids.tolist()
    bare = project.graph("b>a").write(samples="node\na\n").schema(output={"ids": False}).dataset(samples="live")
    assert Collate(bare.schema)(bare).graph.nodes["n"].n_id.tolist() == [1, 0]


def test_the_commands(project):
    random_graph(project)
    build = ["build", "--schema", project.schema_file, "--out", project.out, "--samples", "live"]
    predicted = graphetl.estimate(project.schema_file).bytes["live"]
    assert "\n  live " in ok(*build, "--dry-run")
    assert "300 samples, live" in ok(*build)
    assert "is up to date" in ok(*build)
    files = files_of(project.out)
    assert {name.split("/")[0] for name in files} == {"_manifest.json", "_features", "_graph"}
    assert predicted == pytest.approx(sum(len(files[name]) for name in files if name.endswith(".npy")), rel=0.05)
    assert "300 samples, live" in ok("inspect", project.out)
    assert json.loads(ok("inspect", project.out, "--json"))["format_version"] == 3
    assert "n7" in ok("inspect", project.out, "--sample", 7)
    ok("inspect", project.out, "--html", project.folder / "page.html")
    assert "match the tables" in ok("verify", project.out, "--schema", project.schema_file)
    assert "leave out --ray" in cli(*build, "--ray", "local").err

    ok("agl", "export", project.out, project.folder / "from_live")
    project.build()
    assert {name.split("/")[0] for name in files_of(project.out)} == {"_manifest.json", "train", "val"}
    assert manifest(project.out)["format_version"] == 1
    ok("agl", "export", project.out, project.folder / "from_stored")
    assert files_of(project.folder / "from_live") == files_of(project.folder / "from_stored")


def test_the_schema_can_ask_for_live_samples(project):
    assert project.schema(output={"samples": "live"}).dataset().manifest.live
    assert len(project.build(samples="stored")) == 1
    assert "a live dataset has no shards" in project.schema(output={"samples": "live", "shard_size": "1MB"}).error()


def test_an_interrupted_build_goes_on_where_it_stopped(project, monkeypatch):
    random_graph(project).dataset(samples="live")
    clean = files_of(project.out)
    shutil.rmtree(project.out)
    kept = []
    keep = writing.Staging.keep

    def keep_some(staging, task, drafts):
        kept.append(task)
        if len(kept) == 4:
            raise KeyboardInterrupt
        return keep(staging, task, drafts)

    monkeypatch.setattr(writing.Staging, "keep", keep_some)
    with pytest.raises(KeyboardInterrupt):
        project.dataset(samples="live")
    project.dataset(samples="live")
    assert files_of(project.out) == clean
    assert [task for task, count in Counter(kept).items() if count > 1] == ["array-3"]


def use_everything(folder):
    epoch_of(Dataset(folder), 1)
    graphetl.Graph(folder, show_held_out=True).sample([("1", "2")])


def test_a_flipped_bit_in_any_file_is_named_and_can_be_built_over(links):
    links.schema(samples=LINKS | THIRDS | {"negatives": 1}).dataset(samples="live")
    sound = files_of(links.out)
    rng = random.Random(0)
    for name, content in sound.items():
        place = rng.randrange(len(content)) if name.endswith(".npy") else b"fingerprint"
        flip(links.out / name, place)
        with pytest.raises(graphetl.DatasetError, match=name):
            use_everything(links.out)
        assert name in cli("verify", links.out).err
        links.dataset(samples="live")
        assert files_of(links.out) == sound


@pytest.mark.parametrize("number", [0, 1], ids=["an edge", "an id"])
def test_an_index_to_nowhere_is_refused_even_with_right_checksums(project, number):
    project.dataset(samples="live")
    content = manifest(project.out)
    entry = [entry for entry in content["feature_files"] if np.load(project.out / entry["path"]).dtype == np.int32][
        number
    ]
    file = project.out / entry["path"]
    flip(file, entry["bytes"] - 2, 64)
    entry["checksum"] = crc32(file.read_bytes())
    del content["checksum"]
    project.file("out/_manifest.json", json.dumps(content | {"checksum": crc32(json.dumps(content).encode())}))
    with pytest.raises(graphetl.DatasetError, match="its arrays do not fit one another"):
        graphetl.Graph(project.out).sample(["a"])


def test_a_batch_past_the_limit_is_refused(project, monkeypatch):
    data = random_graph(project).dataset(samples="live")
    monkeypatch.setattr("graphetl.limits.LIVE_EDGES", 100)
    assert len(Collate(data.schema)(data[:2])) == 2
    with pytest.raises(graphetl.DatasetError, match="use smaller batches"):
        Collate(data.schema)(data[:50])


def test_the_fixture_of_format_2_gives_the_samples_that_it_gave_when_it_was_written():
    folder = ROOT / "tests/format_2"
    expected = [{name: row[name] for name in row if name != "_split"} for row in read_dataset(folder / "stored")]
    data = Dataset(folder / "live")
    assert epoch_of(data, 0) == expected
    assert [row["label"] for row in epoch_of(data, 1)] == [row["label"] for row in expected]
    assert graphetl.verify(folder / "live").samples == len(expected)
