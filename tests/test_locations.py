"""URLs: their spellings, their secrets, and stores that have real folders."""

import dataclasses
import traceback
import uuid

import pytest

import graphetl
from graphetl.storage import remote
from graphetl.storage.locations import Location
from graphetl.storage.patterns import matching_files
from support import cli, files_of, numbered_graph, ok, shifts_in


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:hunter2@bucket/a/b/", "s3://bucket/a/b"),
        ("s3://key:hunter2/rest@bucket/a", "s3://bucket/a"),
        ("s3://key:12/hunter2@bucket/a", "s3://bucket/a"),
        ("s3://key:a@hunter2@bucket/a@b", "s3://bucket/a@b"),
        ("s3://key:a?b=hunter2#@bucket/a?region=x", "s3://bucket/a"),
        ("S3://hunter2@bucket/my%20data/part-?.csv", "s3://bucket/my data/part-?.csv"),
        ("s3://bucket/a?endpoint_override=u:hunter2@host&token=hunter2", "s3://bucket/a"),
        ("abfs://box@account.dfs.core.windows.net/a?sig=hunter2", "abfs://box@account.dfs.core.windows.net/a"),
        ("abfs://account:hunter2@127.0.0.1:10000/box", "abfs://127.0.0.1:10000/box"),
        ("hdfs://host:8020/a@b", "hdfs://host:8020/a@b"),
        ("file:///tmp/my%20data?token=hunter2", "/tmp/my data"),
    ],
)
def test_no_way_of_printing_a_location_shows_a_secret(url, shown):
    location = Location.of(url)
    assert str(location) == shown
    assert "hunter2" not in f"{location!r} {location / 'x'} {location.spelling} {dataclasses.asdict(location)}"


def test_a_spelling_keeps_the_options_that_find_the_store():
    location = Location.of("s3://key:secret@bucket/my%20data?endpoint_override=host:9&scheme=http&token=secret")
    assert (location / "*.csv").spelling == "s3://bucket/my%20data/*.csv?endpoint_override=host:9&scheme=http"


@pytest.mark.parametrize("url", ["s3://key:hunter2", "nowhere://key:hunter2@host/a?sig=hunter2hunter2"])
def test_a_bad_url_keeps_its_secret_also_in_a_traceback(project, url):
    with pytest.raises(graphetl.GraphETLError) as caught:
        graphetl.Dataset(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    for changes in ({"n": {"path": url}}, {"n": {"csv": url}}, {"samples": {"split": {"files": url}}}):
        assert "hunter2" not in project.schema(**changes).error()
    assert "hunter2" not in cli("init", url).err


def test_a_table_of_several_files_is_named_without_its_secrets(project):
    project.file("parts/1.csv", "id,x\na,1\n"), project.file("parts/2.csv", "id,x\nb,1\n")
    project.schema(n={"path": f"{project.folder.as_uri()}/parts/*.csv?token=hunter2"})
    assert '"c" is not a n in parts/*.csv\n' in project.error()


@pytest.mark.parametrize("storage", ["inline", "shared"])
@pytest.mark.parametrize("scheme", ["file", "mock"])
def test_a_build_and_a_load_where_folders_are_real(project, storage, scheme):
    """Like HDFS, pyarrow's in-memory `mock` store wants a folder before a file is written or moved into it."""
    job = numbered_graph(project)
    out = (job.folder / "new/my data").as_uri() if scheme == "file" else f"mock:///{uuid.uuid4()}/my%20data"
    command = ["build", "--schema", job.schema_file.as_uri(), "--out", out, "--features", storage]
    assert "my data" in ok(*command)
    ok(*command, "--overwrite")
    assert "is up to date" in ok(*command)
    assert shifts_in(graphetl.Dataset(out)) == {0}
    job.dataset(features=storage)
    assert {file.path.partition("my data/")[2]: file.read() for file in Location.of(out).files()} == files_of(job.out)


@pytest.mark.parametrize(
    "pattern", ["*.csv", "*/*.csv", "**/*.csv", "a/**", "a/**/?.csv", "[ab]/*", ".*", "no/*", "1.csv"]
)
def test_a_pattern_means_the_same_in_a_store(tmp_path, pattern):
    folders = Location.of(tmp_path), Location.of(f"mock:///{uuid.uuid4()}")
    for folder in folders:
        for name in ("1.csv", ".2.csv", "a/3.csv", "a/.4.csv", "a/b/5.csv", "a/.c/6.csv", "b/77.csv", "b/8.txt"):
            (folder / name).write(b"")
    local, stored = ([file.name for file in matching_files(pattern, folder)] for folder in folders)
    assert local == stored
    assert bool(local) == (pattern != "no/*")


@pytest.mark.parametrize(
    ("failure", "tries", "words"),
    [
        ("AWS Error SLOW_DOWN during GetObject", 5, "the network or the store failed 5 times"),
        ("AWS Error ACCESS_DENIED during GetObject", 1, "ACCESS_DENIED"),
        ("Failed: http://host/box?se=2099&sig=a%2Bhunter2 Azure Error: [] 500", 5, "http://host/box Azure Error"),
    ],
)
def test_only_a_failure_that_may_pass_is_tried_again(monkeypatch, failure, tries, words):
    calls = []

    def send():
        calls.append(1)
        raise OSError(failure)

    monkeypatch.setattr(remote.time, "sleep", lambda _: None)
    with pytest.raises(graphetl.StoreError, match=words):
        remote.request(Location.of("s3://bucket/a").store, "read it", send)
    assert len(calls) == tries
