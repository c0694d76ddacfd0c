"""Real S3 and Azure servers. Their clients reach outside, so these run only with no network."""

import contextlib
import gzip
import json
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow.csv
import pyarrow.fs as pafs
import pyarrow.parquet as pq
import pytest

import graphetl
import servers
from graphetl.storage import locks, remote
from graphetl.storage.locations import Location
from servers import download
from support import (
    ROOT,
    Project,
    cli,
    files_of,
    flip,
    numbered_graph,
    ok,
    random_graph,
    run_python,
    samples_of,
    shifts_in,
)

pytestmark = [pytest.mark.extras, pytest.mark.large, pytest.mark.xdist_group("servers on fixed ports")]
SMALL = {"shard_size": "40kB"}


@pytest.fixture(scope="module", autouse=True)
def no_network():
    servers.require_no_network()


@pytest.fixture(scope="module")
def azure(tmp_path_factory):
    with servers.azure_server(tmp_path_factory.mktemp("azure")):
        yield servers.azure_url


@pytest.fixture
def relay(s3, monkeypatch):
    monkeypatch.setattr(remote, "_WAITS", (0,))
    with servers.Relay() as relay:
        yield relay
        relay.shutdown()


def copy(source, url):
    """A file, or a folder's files."""
    filesystem, path = pafs.FileSystem.from_uri(url)
    files = {f"{path}/{name}": content for name, content in files_of(source).items()}
    for name, content in (files or {path: source.read_bytes()}).items():
        with filesystem.open_output_stream(name, compression=None) as out:
            out.write(content)


def placeless(files):
    """A dataset's files, but for where the manifest says that its tables are."""
    content = json.loads(files["_manifest.json"])
    del content["tables"]["folder"], content["checksum"]
    return files | {"_manifest.json": content}


@pytest.mark.parametrize("storage", ["inline", "shared"])
@pytest.mark.parametrize("store", ["s3", "azure"])
def test_tables_output_and_dataset_in_a_store(project, request, store, storage):
    url = request.getfixturevalue(store)
    job = random_graph(project, output=SMALL, e={"path": "edg*.csv.gz"}, n={"path": "nodes.parquet"})
    job.file("edges.csv.gz", gzip.compress((job.folder / "edges.csv").read_bytes()))
    pq.write_table(pyarrow.csv.read_csv(job.folder / "nodes.csv"), job.folder / "nodes.parquet")
    copy(job.folder, url("my%20tables"))
    local, out = job.dataset(features=storage), url(storage)
    command = ["build", "--schema", url("my%20tables/schema.yaml"), "--out", out, "--features", storage]
    assert f"bucket/{storage} in" in ok(*command)
    assert placeless(download(out)) == placeless(files_of(job.out))
    assert "is up to date" in ok(*command)
    ok(*command, "--overwrite")
    assert placeless(download(out)) == placeless(files_of(job.out))
    ok(
        "sample",
        out,
        "--out",
        url("new"),
        "--data",
        url("my%20tables"),
        "--roots",
        url("my%20tables/samples.csv"),
        "--overwrite",
    )
    assert len(graphetl.Dataset(url("new"))) == len(local)
    batches = [next(iter(graphetl.Loader(data, 300, shuffle=True))) for data in (local, graphetl.Dataset(out))]
    assert samples_of(batches[0].graph) == samples_of(batches[1].graph)
    assert "match the tables" in ok("verify", out, "--schema", job.schema_file, "--data", url("my%20tables"))
    printed = ok("inspect", out, "--json") + repr(graphetl.Dataset(out)) + ok("init", url("my%20tables/*s.csv"))
    printed += cli("inspect", url("gone")).err + cli("init", url("gone")).err
    assert ("hunter2" in printed, "sig=" in printed) == (False, False)


def test_wrong_credentials_are_called_that(s3):
    refusal = cli("inspect", s3("any").replace("hunter2", "hunter3/+")).err
    assert ("cannot look up s3://bucket/any" in refusal, "hunter3" in refusal) == (True, False)


def test_opening_and_reading_during_overwrites_on_s3(tmp_path, s3):
    jobs = [numbered_graph(Project(tmp_path / str(shift)), nodes=20, shift=shift) for shift in (0, 100, 200)]
    out = s3("overwritten")
    graphetl.build(jobs[0].schema_file, out)

    def overwrite():
        for number in range(1, 201):
            storage = "shared" if number % 10 < 2 else "inline"
            graphetl.build(jobs[number % 3].schema_file, out, features=storage, overwrite=True, workers=1)
            built.append(number)

    built, seen = [], Counter()
    builder = threading.Thread(target=overwrite)
    builder.start()
    while builder.is_alive():
        try:
            seen[tuple(shifts_in(graphetl.Dataset(out)))] += 1
        except graphetl.DatasetError as error:
            assert "was rebuilt after this program opened it" in str(error)
    assert (len(built), set(seen)) == (200, {(0,), (100,), (200,)})


@pytest.mark.parametrize("size", [1, 100, 10_000])
def test_a_file_that_goes_while_it_is_read_is_missing_whatever_its_size(s3, size):
    file = Location.of(s3(f"going-{size}"))
    file.write(bytes(size))
    with file.open() as stream:
        file.remove()
        with pytest.raises(FileNotFoundError):
            stream.read(size)


def test_a_live_dataset_in_a_store(project, s3):
    local = random_graph(project).dataset("train", samples="live")
    graphetl.build(project.schema_file, s3("live"), samples="live")
    remote_data = graphetl.Dataset(s3("live"), "train")
    for data in (local, remote_data):
        data.set_epoch(1)
    assert list(remote_data[:20]) == list(local[:20])
    assert graphetl.verify(s3("live")).samples == 300


def test_an_open_dataset_is_not_mixed_with_its_replacement(project, s3):
    graphetl.build(numbered_graph(project).schema_file, s3("replaced"))
    data = graphetl.Dataset(s3("replaced"))
    first = data[0]
    graphetl.build(numbered_graph(project, shift=1).schema_file, s3("replaced"), overwrite=True)
    assert data[0] == first
    with pytest.raises(graphetl.DatasetError, match="was rebuilt after this program opened it"):
        shifts_in(data)


@pytest.mark.parametrize("name", ["all/part-00001.parquet", "_features/nodes-0-0.values.npy"])
def test_damage_in_the_store_is_named(project, s3, name):
    out = s3(f"damaged-{len(name)}")
    numbered_graph(project, nodes=100).dataset(features="shared")
    flip(project.out / name, 200)
    copy(project.out, out)
    with pytest.raises(graphetl.DatasetError, match=f"{name} is"):
        shifts_in(graphetl.Dataset(out))
    assert name in cli("verify", out).err


def test_a_passing_failure_is_tried_again_and_a_lasting_one_discards_nothing(project, s3, relay):
    job = numbered_graph(project, n={"path": relay.url("flaky.csv")})
    copy(job.folder / "nodes.csv", s3("flaky.csv"))

    def interrupt(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    def fail_reads(first, count):
        relay.requests.clear()
        relay.fails = lambda request: "GET" in request and first <= str(relay.requests).count("GET") < first + count

    with pytest.raises(KeyboardInterrupt):
        graphetl.build(job.schema_file, job.out, progress=interrupt, workers=1)
    fail_reads(2, 1000)  # the table is hashed, and then cannot be parsed
    refusal = cli("build", "--schema", job.schema_file, "--out", job.out).err
    assert "cannot read s3://bucket/flaky.csv: the network or the store failed" in refusal
    attempts_of_one_try = (str(relay.requests).count("GET") - 1) // 2
    fail_reads(2, attempts_of_one_try)
    seen = []
    graphetl.build(job.schema_file, job.out, progress=lambda done, total: seen.append(done))
    assert seen[0] > 30


def test_a_failing_store_or_cache_is_not_called_damage(project, s3, relay, monkeypatch):
    graphetl.build(numbered_graph(project).schema_file, s3("sound"))
    data = graphetl.Dataset(relay.url("sound"))
    relay.fails = lambda request: "GET" in request and "parquet" in request
    with pytest.raises(graphetl.StoreError, match=r"cannot read s3://bucket/sound/all/part-00000\.parquet"):
        data[0]
    relay.fails = lambda request: False
    with monkeypatch.context() as patch:
        patch.setenv("GRAPHETL_CACHE", str(project.schema_file / "cache"))
        with pytest.raises(graphetl.GraphETLError, match="cannot use the cache"):
            data[0]
    assert shifts_in(data) == {0}


@pytest.mark.parametrize("cache_gb", ["1", "0.000008"])
def test_workers_share_their_downloads(project, s3, relay, monkeypatch, cache_gb):
    monkeypatch.setenv("GRAPHETL_CACHE", str(project.folder / "cache"))
    monkeypatch.setenv("GRAPHETL_CACHE_GB", cache_gb)
    shards = graphetl.build(numbered_graph(project).schema_file, s3(f"cached-{cache_gb}")).shards
    url = relay.url(f"cached-{cache_gb}")
    code = f"import graphetl, support; assert support.shifts_in(graphetl.Dataset({url!r})) == {{0}}"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: run_python("-c", code, cwd=ROOT / "tests"), range(4)))
    downloads = sum("GET" in request and "parquet" in request for request in relay.requests)
    assert downloads == shards if cache_gb == "1" else downloads > shards


def test_an_interrupted_upload_leaves_no_part_of_a_file(project, s3, monkeypatch):
    def interrupted(source, out, size):
        out.write(source.read(100))
        raise KeyboardInterrupt

    project.dataset()
    ok("agl", "export", project.out, s3("exported"))
    whole = download(s3("exported"))
    monkeypatch.setattr(shutil, "copyfileobj", interrupted)
    assert cli("agl", "export", project.out, s3("exported"), "--overwrite").code != 0
    assert download(s3("exported")) == whole


@pytest.mark.parametrize("gap", [0, 0.05, 0.15, 0.3])
def test_a_slow_store_lets_only_one_build_in(relay, gap):
    relay.delay = 0.05
    inside, crowds = [], []

    def hold(wait):
        time.sleep(wait)
        with contextlib.suppress(graphetl.DatasetError), locks.exclusive(Location.of(relay.url(f"slow-{gap}"))):
            inside.append(1)
            time.sleep(0.5)
            crowds.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(hold, [0, gap]))
    assert set(crowds) <= {1}
    hold(0)
    assert crowds[-1] == 1


def test_the_lease_of_a_killed_build_lapses(project, s3, monkeypatch):
    out = s3("leased")
    (Location.of(out) / f"_graphetl_lease-{'0' * 16}-1-{'0' * 32}").touch()
    assert "its claim ends within 60 s" in cli("build", "--schema", project.schema_file, "--out", out).err
    monkeypatch.setattr(locks, "_LEASE_SECONDS", 0.1)
    time.sleep(1.1)
    ok("build", "--schema", project.schema_file, "--out", out)
    assert list(download(out)) == ["_manifest.json", "all/part-00000.parquet"]


def test_s3_builds_resume_and_exclude_each_other(project, s3):
    job, out, refusals = random_graph(project, output=SMALL), s3("resumed"), []

    def interrupt(done, total):
        if done > total / 2:
            refusals.append(cli("build", "--schema", job.schema_file, "--out", out).err)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        graphetl.build(job.schema_file, out, progress=interrupt)
    assert "another build is running" in refusals[0]
    seen = []
    graphetl.build(job.schema_file, out, progress=lambda done, total: seen.append(done))
    job.dataset()
    assert (seen[0] > 150, download(out)) == (True, files_of(job.out))


def test_credentials_in_a_tables_url_stay_out_of_the_manifest(project, s3):
    copy(project.folder / "nodes.csv", s3("nodes.csv"))
    project.schema(n={"path": s3("nodes.csv")}).dataset()
    assert b"hunter2" not in b"".join(files_of(project.out).values())
