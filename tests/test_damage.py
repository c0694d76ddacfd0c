"""No loader serves a damaged byte, or a mixture of two builds."""

import copy
import dataclasses
import multiprocessing
import random
import shutil
import threading
from collections import Counter

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graphetl
from graphetl import Collate, Dataset, DatasetError, Loader
from graphetl.shards import array_files, pages
from support import ROOT, cli, flip, manifest, numbered_graph, ok, random_graph, samples_of, shifts_in

STORAGES = ["inline", "shared"]


def content_of(path):
    data = Dataset(path)
    batches = list(Loader(data, 16, shuffle=True, workers=0))
    columns = [{name: values.tolist() for name, values in batch.columns.items()} for batch in batches]
    return data.schema, columns, [samples_of(batch.graph) for batch in batches]


def format_1(project, storage):
    return shutil.copytree(ROOT / "tests/format_1" / storage, project.folder / storage)


def fresh(project, storage):
    numbered_graph(project).dataset(features=storage)
    return project.out


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("make", "flips"), [(fresh, 500), (format_1, 200)])
def test_a_flipped_bit_gives_an_error_that_names_its_file_or_the_right_batches(project, storage, make, flips):
    folder = make(project, storage)
    right = content_of(folder)
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    rng = random.Random(12)
    refused = 0
    for number in range(flips):
        file = files[number % len(files)]
        place, bit = rng.randrange(file.stat().st_size), 1 << rng.randrange(8)
        flip(file, place, bit)
        try:
            assert content_of(folder) == right, (file, place, bit)
        except DatasetError as error:
            assert str(file) in str(error)
            refused += 1
        flip(file, place, bit)
    assert refused > 0.95 * flips


@pytest.mark.parametrize(
    "read",
    [
        lambda data: data[0],
        lambda data: Collate(data.schema)(data[:1]),
        lambda data: Collate(data.schema)(data.__getitems__([0])),
        lambda data: Dataset(f"{data.location}/all/part-00000.parquet")[0],
        lambda data: Dataset(shutil.copy(f"{data.location}/all/part-00000.parquet", f"{data.location}/../one.parquet"))[
            0
        ],
    ],
)
def test_every_way_of_reading_checks(project, read):
    numbered_graph(project, shift=1000).dataset()
    flip(project.out / "all/part-00000.parquet", np.float32([1000, 1000]).tobytes())
    with pytest.raises(DatasetError, match="parquet is damaged"):
        read(Dataset(project.out))


@pytest.mark.parametrize("name", ["all/part-00000.parquet", "_features/nodes-0-0.values.npy", "_manifest.json"])
def test_a_damaged_dataset_is_not_up_to_date_and_overwrite_mends_it(project, name):
    right = content_of(fresh(project, "shared"))
    flip(project.out / name, 150)
    command = ["build", "--schema", project.schema_file, "--out", project.out, "--features", "shared"]
    for refusal in (cli(*command), cli("verify", project.out)):
        assert (refusal.code, name in refusal.err, "--overwrite" in refusal.err) == (1, True, True)
    ok(*command, "--overwrite")
    assert content_of(project.out) == right


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(array_files, "_SMALLEST_BLOCK", 512)


def test_one_sample_needs_only_its_own_shard_and_blocks(project, small_blocks):
    numbered_graph(project, nodes=3000, output={"shard_size": "40kB"}).dataset(features="shared")
    last_shard = project.out / manifest(project.out)["shards"][-1]["path"]
    for file in (last_shard, *project.out.glob("_features/*")):
        flip(file, 30 if file == last_shard else -1)
    data = Dataset(project.out)
    assert shifts_in(data[:2]) == {0}
    with pytest.raises(DatasetError, match="is damaged"):
        shifts_in(data)


@pytest.mark.parametrize("part", ["0.values", "1.indptr", "1.keys", "1.values", "ids.offsets", "ids.data"])
def test_a_block_of_shared_features_is_checked_before_any_of_its_rows_is_served(project, small_blocks, part):
    numbered_graph(project, nodes=3000, output={"shard_size": "1MB"}).dataset(features="shared")
    file = project.out / f"_features/nodes-0-{part}.npy"
    flip(file, -3)
    assert shifts_in(Dataset(project.out)[:1]) == {0}
    with pytest.raises(DatasetError, match=file.name):
        shifts_in(Dataset(project.out)[2999:])


@pytest.mark.parametrize("storage", STORAGES)
def test_each_byte_is_checked_once_over_threads_epochs_and_forked_workers(project, monkeypatch, small_blocks, storage):
    data = random_graph(project, output={"shard_size": "20kB"}).dataset(features=storage)
    checked = multiprocessing.Value("q", 0)

    def counting(content, *start):
        with checked.get_lock():
            checked.value += len(content)
        return real(content, *start)

    real = pages.crc32
    monkeypatch.setattr(pages, "crc32", counting)
    monkeypatch.setattr(array_files, "crc32", counting)
    data[0]
    list(Loader(data, 7, shuffle=True, workers=3, after=lambda batch: batch.graph.edges["e"].ids))  # read on demand
    once = checked.value
    files = [file.stat().st_size for file in project.out.glob("*/*")]
    assert sum(files) <= once < 1.05 * sum(files)  # a page's first bytes are also part of the frame
    worker = multiprocessing.get_context("fork").Process(target=lambda: list(Loader(data, 50, workers=0)))
    worker.start()
    worker.join()
    list(Loader(data, 9, shuffle=True))
    assert (worker.exitcode, checked.value) == (0, once)


def test_a_dataset_larger_than_memory_shuffles_alike(project, monkeypatch):
    right = content_of(fresh(project, "inline"))
    monkeypatch.setattr("graphetl.shards.rows.memory_bytes", lambda: 1000)
    assert content_of(project.out) == right


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shift", [1, 100_000])
@pytest.mark.parametrize("is_rewritten", [False, True])
def test_a_shard_of_another_build(project, storage, shift, is_rewritten):
    other = shutil.move(fresh(project, storage), project.folder / "other")
    numbered_graph(project, shift=shift).dataset(features=storage)
    shard = shutil.copy(other / "all/part-00000.parquet", project.out / "all")
    if is_rewritten:
        pq.write_table(pq.read_table(shard), shard)
    with pytest.raises(
        DatasetError, match=r"part-00000.parquet (is damaged, or belongs to another build|has \d+ rows)"
    ):
        shifts_in(Dataset(project.out))


def test_shared_features_of_another_build(project):
    other = shutil.move(fresh(project, "shared"), project.folder / "other")
    numbered_graph(project, shift=1).dataset(features="shared")
    shutil.copy(other / "_features/nodes-0-0.values.npy", project.out / "_features")
    with pytest.raises(DatasetError, match=r"values.npy is damaged, or belongs to another build"):
        shifts_in(Dataset(project.out))


def test_a_shard_that_no_manifest_lists_gets_no_shared_features(project):
    stray = shutil.copy(fresh(project, "shared") / "all/part-00000.parquet", project.out / "all/copy.parquet")
    assert "samples" in ok("inspect", stray)
    with pytest.raises(DatasetError, match="only in its place in its dataset"):
        Loader(Dataset(stray))


def test_format_1_refuses_another_shard_and_opens_a_rewritten_one(project):
    folder = format_1(project, "inline")
    right = content_of(folder)
    shard = folder / "train/part-00000.parquet"
    pq.write_table(pq.read_table(shard), shard, compression="zstd")
    assert content_of(folder) == right
    for other in ("inline/test", "shared/train"):
        shutil.copy(ROOT / "tests/format_1" / other / shard.name, shard)
        with pytest.raises(DatasetError, match="belongs to another build"):
            content_of(folder)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.reverse(),
        lambda table: table.with_columns(pl.col("label") + 1),
        lambda table: table.with_columns(pl.col("node").str.to_uppercase()),
        lambda table: table.with_columns(pl.col("graph_feature").reverse()),
        lambda table: table.drop("label"),
    ],
)
def test_a_rewritten_shard_must_hold_the_same_values(project, change):
    shard = fresh(project, "inline") / "all/part-00001.parquet"
    table = pl.read_parquet(shard.read_bytes())
    table.select(reversed(table.columns)).write_parquet(shard, row_group_size=2)
    assert shifts_in(Dataset(project.out)) == {0}
    assert "is up to date" in ok("build", "--schema", project.schema_file, "--out", project.out)
    change(table).write_parquet(shard)
    with pytest.raises(DatasetError, match=r"part-00001.parquet is"):
        shifts_in(Dataset(project.out))


def test_a_damaged_copy_in_the_cache_is_replaced(project, monkeypatch):
    monkeypatch.setenv("GRAPHETL_CACHE", str(project.folder / "cache"))
    shard = numbered_graph(project, shift=1000).dataset().location.path + "/all/part-00000.parquet"
    pq.write_table(pq.read_table(shard), shard)
    Dataset(project.out)[0]
    flip(next((project.folder / "cache").iterdir()), np.float32([1000, 1000]).tobytes())
    with pytest.raises(DatasetError, match=r"cached copy of .* has been removed"):
        Dataset(project.out)[0]
    assert shifts_in(Dataset(project.out)) == {1000}


def test_a_shard_with_no_rows_is_an_empty_dataset(project):
    table = pq.read_table(fresh(project, "inline") / "all/part-00000.parquet")
    pq.write_table(table[:0], project.folder / "none.parquet")
    assert list(Loader(Dataset(project.folder / "none.parquet"), shuffle=True)) == []
    assert "has no samples" in cli("inspect", project.folder / "none.parquet").err


def test_rows_of_two_datasets_with_shared_features_do_not_mix(project):
    first = numbered_graph(project).dataset(features="shared")
    second = numbered_graph(project, shift=5).dataset(features="shared")
    collate = Collate(first.schema, before=lambda rows: [row | {"more": 1} for row in rows])
    assert collate([first[0], first[1]]).graph.nodes["n"].features["x"][0, 0] == 0
    for attempt in (
        lambda: collate([first[0], second[0]]),
        lambda: graphetl.decode(second[0]["graph_feature"], first.schema),
    ):
        with pytest.raises(DatasetError, match="shared features of another dataset"):
            attempt()


@pytest.mark.parametrize("storage", STORAGES)
def test_opening_and_reading_during_overwrites(project, tmp_path, storage):
    jobs = [numbered_graph(type(project)(tmp_path / str(shift)), shift=shift) for shift in (0, 100, 200)]
    graphetl.build(jobs[0].schema_file, project.out, features=storage)

    def overwrite():
        for number in range(1, 101):
            graphetl.build(jobs[number % 3].schema_file, project.out, features=storage, overwrite=True, workers=1)

    builder = threading.Thread(target=overwrite)
    builder.start()
    seen = Counter()
    try:
        while builder.is_alive():
            seen[tuple(shifts_in(Dataset(project.out)))] += 1
    finally:
        builder.join()
    assert set(seen) == {(0,), (100,), (200,)}


@pytest.mark.parametrize("storage", STORAGES)
def test_a_batch_from_several_shards_can_be_copied_and_outlives_its_dataset(project, storage):
    data = Dataset(fresh(project, storage))
    right = samples_of(Collate(data.schema)(data[:]).graph)
    graph = Collate(data.schema)(data[:]).graph
    del data
    shutil.rmtree(project.out)
    assert list(dataclasses.asdict(graph)["nodes"]) == ["n"]
    assert samples_of(copy.deepcopy(graph)) == samples_of(graph) == right


def test_decode_takes_messages_in_several_arrow_chunks(project):
    data = Dataset(fresh(project, "inline"))
    column = pa.chunked_array([[row["graph_feature"]] for row in data[:3]], pa.binary())
    assert samples_of(graphetl.decode(column, data.schema)) == samples_of(Collate(data.schema)(data[:3]).graph)
