"""Kills, full disks, second builds and limits."""

import collections
import os
import resource
import shutil
import signal
import threading

import pytest

import graphetl
from graphetl import limits
from graphetl.storage.locations import Location
from support import cli, files_of, manifest, ok, random_graph, run_python

SMALL = {"shard_size": "40kB"}


@pytest.fixture
def job(project):
    return random_graph(project, output=SMALL)


def build(job, *options):
    return cli("build", "--schema", job.schema_file, "--out", job.out, *options)


def clean(job, **options):
    graphetl.build(job.schema_file, job.folder / "clean", overwrite=True, **options)
    return files_of(job.folder / "clean")


def stop_halfway(done, total):
    if done > total / 2:
        raise KeyboardInterrupt


@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_signal_and_then_the_same_command(job, how):
    script = f"""
import os, signal, sys, time
from graphetl.cli import commands, main
from contextlib import nullcontext
commands.progress_bar = lambda: nullcontext(lambda done, total: done > total / 2 and (os.kill(os.getpid(), signal.{how}), time.sleep(9)))
main()
"""
    done = run_python("-c", script, "build", "--schema", job.schema_file, "--out", job.out, check=False)
    assert (done.returncode in (-signal.SIGKILL, 130), "Traceback" in done.stderr) == (True, False)
    with pytest.raises(graphetl.DatasetError, match="unfinished build"):
        graphetl.Dataset(job.out)
    seen = []
    graphetl.build(job.schema_file, job.out, progress=lambda done, total: seen.append(done))
    assert seen[0] > 150
    assert files_of(job.out) == clean(job)


class Crash(BaseException):
    pass


@pytest.mark.parametrize("storage", ["inline", "shared"])
def test_a_crash_before_any_rename_or_removal_leaves_one_whole_dataset(project, monkeypatch, storage):
    job = random_graph(project, nodes=10, edges=30)
    old, old_files = list(job.dataset(features="shared")), job.folder / "old"
    shutil.copytree(job.out, old_files)
    job.schema(sampling={"random_seed": 1}, samples={"split": None})
    wanted, new, outcomes = clean(job, features=storage), list(graphetl.Dataset(job.folder / "clean")), set()
    for limit in range(200):
        shutil.rmtree(job.out)
        shutil.copytree(old_files, job.out)
        left = [limit]

        def fragile(real, left=left):
            def call(*arguments):
                left[0] -= 1
                if left[0] < 0:
                    raise Crash
                return real(*arguments)

            return call

        with monkeypatch.context() as patch:
            for name in ("move", "remove"):
                patch.setattr(Location, name, fragile(getattr(Location, name)))
            try:
                graphetl.build(job.schema_file, job.out, features=storage, overwrite=True)
                break
            except Crash:
                pass
        assert graphetl.verify(job.out).samples == 10
        outcomes.add([old, new].index(list(graphetl.Dataset(job.out))))
        graphetl.build(job.schema_file, job.out, features=storage, overwrite=True)
        assert files_of(job.out) == wanted
    assert outcomes == {0, 1}


def test_changed_inputs_are_never_mixed_with_old_shards(job):
    with pytest.raises(KeyboardInterrupt):
        graphetl.build(job.schema_file, job.out, progress=stop_halfway)
    file = job.folder / "nodes.csv"
    stamp = file.stat()
    file.write_text(file.read_text().replace("0.1", "0.2"))
    os.utime(file, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert build(job).code == 0
    assert files_of(job.out) == clean(job)


def test_a_table_that_changes_while_it_is_read(job, monkeypatch):
    honest = Location.stream

    def stream(file, *arguments, **options):
        if file.name == "samples.csv":  # the edges have been hashed and read by now
            job.write(edges="id,src,dst\ne,n0,n1\n")
        return honest(file, *arguments, **options)

    monkeypatch.setattr(Location, "stream", stream)
    assert "edges.csv changed while it was being read" in build(job).err
    assert not (job.out / "_manifest.json").exists()


def test_a_full_disk(job):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    wanted = clean(job)
    done = run_python(
        "-m", "graphetl", "build", "--schema", job.schema_file, "--out", job.out, check=False, preexec_fn=small_disk
    )
    assert (done.returncode, "Traceback" in done.stderr, "File too large" in done.stderr) == (1, False, True)
    assert build(job).code == 0
    assert files_of(job.out) == wanted


def test_too_little_room_is_refused_early(job, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: collections.namedtuple("Usage", "free")(200_000))
    assert "`--features shared` would take about" in build(job).err
    assert not job.out.exists()
    assert build(job, "--features", "shared").code == 0


def test_an_unchanged_dataset_is_left_alone_and_a_changed_one_needs_overwrite(job):
    assert "wrote" in build(job).out
    before = files_of(job.out)
    (job.folder / "nodes.csv").touch()
    assert "is up to date" in build(job).out
    job.schema(output=SMALL, sampling={"random_seed": 1})
    assert "pass --overwrite" in build(job).err
    assert build(job.write(samples="node,label,fold\nghost,1,train\n"), "--overwrite").code == 1
    assert files_of(job.out) == before


def test_overwrite_removes_its_own_files_and_no_others(job):
    job.dataset(features="shared")
    mine = dict.fromkeys(("notes.txt", "val/notes.txt", "train/part-00099.parquet", "_features/mine.npy"), b"mine")
    for name, content in mine.items():
        job.file(f"out/{name}", content)
    job.schema(samples={"split": None}).dataset()
    assert files_of(job.out) == clean(job) | mine


@pytest.mark.parametrize("name", ["train/part-00001.parquet", "_manifest.json", "train"])
def test_a_strangers_file_is_not_replaced(job, name):
    file = job.file(f"out/{name}", b"mine")
    assert build(job, "--overwrite").code == 1
    assert file.read_bytes() == b"mine"


def test_a_second_build_is_refused_while_one_runs(job):
    results = []

    def second(done, total):
        if not results:
            thread = threading.Thread(target=lambda: results.append(build(job, "--overwrite")))
            thread.start()
            thread.join()

    graphetl.build(job.schema_file, job.out, progress=second)
    assert (results[0].code, "another build is running" in results[0].err) == (1, True)
    assert files_of(job.out) == clean(job)


@pytest.mark.parametrize("storage", ["inline", "shared"])
def test_a_dry_run_predicts_the_size_and_writes_nothing(project, storage):
    job = random_graph(project, nodes=6000, edges=30_000, dim=16)
    assert "largest" in ok("build", "--schema", job.schema_file, "--out", job.out, "--dry-run")
    assert not job.out.exists()
    predicted = graphetl.estimate(job.schema_file)
    job.dataset(features=storage)
    assert predicted.sampled < 6000
    assert predicted.bytes[storage] == pytest.approx(sum(map(len, files_of(job.out).values())), rel=0.15)


def hub(project, leaves, **changes):
    project.graph(" ".join(f"l{i}>hub" for i in range(leaves)))
    return project.write(
        samples="id,node\n" + "".join(f"s{i},{'hub' if i == 777 else f'l{i}'}\n" for i in range(leaves))
    ).schema(samples={"id": "id"}, **changes)


def test_a_dry_run_does_not_miss_a_hub(project):
    predicted = graphetl.estimate(hub(project, 20_000).schema_file)
    assert (predicted.largest[0].id, predicted.largest[0].edges) == ("s777", 20_000)


def test_a_sample_past_a_limit_is_named(project, monkeypatch):
    assert 'the sample "s777" takes' in hub(project, 1000, output={"max_sample_size": "2kB"}).error()
    monkeypatch.setattr(limits, "SAMPLE_EDGES", 999)
    assert 'the sample "s777" has more than 999 edges' in hub(project, 1000, output={"shard_size": 1}).error()


def test_a_blow_up_is_refused_within_2_gb(project):
    project.write(nodes="id,x\nhub," + " ".join(["1"] * 4000) + "\n" + "".join(f"l{i},\n" for i in range(75_000)))
    project.write(edges="src,dst\n" + "".join(f"l{i},hub\n" for i in range(75_000)), samples="node\n" + "l1\n" * 5000)
    project.schema(n={"features": {"x": {"dim": 4000, "fill": 0}}}, e={"undirected": True})

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    done = run_python(
        "-m", "graphetl", "build", "--schema", project.schema_file, "--out", project.out, check=False, preexec_fn=cap
    )
    assert (done.returncode, "takes 1.2 GB, and the limit is 1.1 GB" in done.stderr) == (1, True), done.stderr


def test_shards_are_cut_by_bytes_even_when_sizes_are_skewed(project):
    project.graph(" ".join(f"l{i}>hub" for i in range(200))).write(samples="node\n" + "l1\n" * 500 + "hub\n" * 60)
    project.schema(output={"shard_size": "10kB"}).dataset()
    assert max(shard["bytes"] for shard in manifest(project.out)["shards"]) < 80_000
