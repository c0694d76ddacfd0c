"""A build deletes only its own files, keeps its finished work, and never mixes with another."""

import contextlib
import errno
import os
import shutil
import threading

import pytest

import graphetl
from graphetl.storage.locations import Location
from support import Project, cli, files_of, flip, numbered_graph, ok, shifts_in


@pytest.fixture
def job(project):
    return numbered_graph(project)


def build(job, *options):
    return cli("build", "--schema", job.schema_file, "--out", job.out, *options)


def interrupt(job):
    def stop(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        graphetl.build(job.schema_file, job.out, progress=stop, workers=1)
    (folder,) = (job.out / "_graphetl_staging").iterdir()
    return folder


def samples_kept(job):
    seen = []
    graphetl.build(job.schema_file, job.out, progress=lambda done, total: seen.append(done))
    return seen[0]


@pytest.mark.parametrize("place", ["", "mine", "0123456789abcdef", "{own}", "{own}/mine", "{own}/9-9.0"])
def test_no_link_in_the_staging_folder_is_followed(job, place):
    link = job.out / "_graphetl_staging" / place.format(own=interrupt(job).name)
    shutil.rmtree(link, ignore_errors=True)
    mine = {name: job.file(f"disk/{name}", b"mine").read_bytes() for name in ("thesis.txt", "0-0.0", "import/0.json")}
    link.symlink_to(job.folder / "disk")
    result = build(job)
    assert files_of(job.folder / "disk") == mine
    assert ("is a link" in result.err) if place in ("", "{own}") else result.code == 0


def test_other_files_in_the_staging_folder_stay(job):
    own = interrupt(job).name
    mine = [job.file(f"out/_graphetl_staging/{name}", b"mine") for name in ("a.tmp", "old/0-0.0", f"{own}/notes.json")]
    assert build(job).code == 0
    assert [file.read_bytes() for file in mine] == [b"mine"] * 3


def test_finished_work_outlives_a_build_that_fails_on_its_tables(job):
    interrupt(job)
    edges = (job.folder / "edges.csv").read_bytes()
    (job.folder / "edges.csv").unlink()
    assert build(job).code == 1
    assert build(job.write(edges="src,dst\nghost,n0\n")).code == 1
    assert samples_kept(job.write(edges=edges)) > 30


def test_a_damaged_finished_shard_is_made_again(job):
    flip(interrupt(job) / "0-0.0", 400)
    assert 0 < samples_kept(job) < 31
    assert shifts_in(graphetl.Dataset(job.out)) == {0}


def test_a_split_on_another_disk(job, monkeypatch):
    def replace(source, target):
        if "staging" in source and "/all/" in target:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        real(source, target)

    job.dataset()
    (job.out / "all").rename(job.folder / "disk")
    (job.out / "all").symlink_to(job.folder / "disk")
    real = os.replace
    monkeypatch.setattr(os, "replace", replace)
    assert shifts_in(numbered_graph(job, shift=3).dataset()) == {3}
    assert (job.out / "all").is_symlink()
    assert sorted(os.listdir(job.out)) == ["_manifest.json", "all"]


def test_a_cut_manifest_is_replaced_with_its_files(job):
    job.dataset(features="shared")
    os.truncate(job.out / "_manifest.json", 300)
    job.file("out/all/part-00099.parquet", b"mine")
    ok("build", "--schema", job.schema(output={"shard_size": "1MB"}).schema_file, "--out", job.out, "--overwrite")
    assert list(files_of(job.out)) == ["_manifest.json", "all/part-00000.parquet", "all/part-00099.parquet"]


def test_a_page_goes_through_a_pipe_or_a_link(job):
    job.dataset()
    pipe, link, received = job.folder / "pipe", job.folder / "link", []
    os.mkfifo(pipe)
    link.symlink_to(job.file("page.html", b""))
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    for target in (pipe, link):
        ok("inspect", job.out, "--html", target)
    reader.join(10)
    assert (pipe.is_fifo(), link.is_symlink()) == (True, True)
    assert received == [(job.folder / "page.html").read_bytes()]


def test_two_builds_never_mix_even_with_no_lock(tmp_path, monkeypatch):
    """The second build runs whole before each of the first one's renames in turn."""
    first, second = (numbered_graph(Project(tmp_path / str(shift)), nodes=20, shift=shift) for shift in (100, 200))
    monkeypatch.setattr("graphetl.shards.commit.exclusive", lambda _: contextlib.nullcontext(lambda: None))
    real = Location.move
    left = 0
    outcomes = set()

    def move(*arguments):
        nonlocal left
        left -= 1
        if left == 0:
            with contextlib.suppress(graphetl.DatasetError):
                graphetl.build(second.schema_file, out, overwrite=True, workers=1)
        real(*arguments)

    monkeypatch.setattr(Location, "move", move)
    for moment in range(1, 100):
        out, left = tmp_path / f"out-{moment}", moment
        result = cli("build", "--schema", first.schema_file, "--out", out, "--workers", 1)
        (shift,) = shifts_in(graphetl.Dataset(out))
        assert graphetl.verify(out).samples == 20
        assert (result.code == 0) == (shift == 100), (moment, result.err)
        outcomes.add(shift)
        if left > 0:
            break
    assert outcomes == {100, 200}


@pytest.mark.parametrize(
    "change",
    [
        lambda job: (job.folder / "a/2.csv").rename(job.folder / "b/2.csv"),
        lambda job: job.schema(**TWO_TABLES, n={"where": "id <> 'http://a/b?c=2'"}),
        lambda job: job.schema(**TWO_TABLES, n={"where": "id <> 'http://u@a/b?c=1'"}),
    ],
)
def test_whatever_can_change_the_output_changes_the_fingerprint(project, change):
    for name, row in (("a/1", "a,b"), ("a/2", "b,c"), ("b/3", "c,a")):
        project.file(f"{name}.csv", f"src,dst\n{row}\n")
    project.schema(**TWO_TABLES, n={"where": "id <> 'http://a/b?c=1'"}).dataset()
    assert "is up to date" in build(project).out
    change(project)
    assert "other tables or another schema" in build(project).err


TWO_TABLES = {"e": {"path": "a/*.csv"}, "samples": {"path": "b/*.csv", "root": "src"}}


@pytest.mark.parametrize("opening", [1, 2, 3])
def test_a_table_that_shrinks_while_it_is_hashed_or_read(job, monkeypatch, opening):
    real = Location.open
    opened = []

    def open_and_cut(file):
        stream = real(file)
        opened.append(file.name)
        if file.name == "edges.csv" and opened.count(file.name) == opening:
            os.truncate(file.path, 13)
        return stream

    monkeypatch.setattr(Location, "open", open_and_cut)
    assert "edges.csv changed while it was being read" in build(job).err
