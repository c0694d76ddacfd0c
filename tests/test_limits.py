"""Sizes are checked before they are spent. Each case runs under caps on memory, file size and time."""

import math
import resource

import pytest

from graphetl.arrays import machine
from support import run_python

pytestmark = pytest.mark.large
ROWS = 200_000


def capped(*arguments, memory=1200 << 20):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100 << 20, 100 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (40, 40))

    return run_python(*arguments, check=False, preexec_fn=cap)


def refusal(project):
    done = capped("-m", "graphetl", "build", "--schema", project.schema_file, "--out", project.out, "--workers", 2)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


def with_column(project, cell, feature):
    project.write(nodes="id,x\na,\nb,\nc,\n" + "".join(f"n{i},{cell(i)}\n" for i in range(ROWS)))
    return project.schema(n={"features": {"x": feature}}, samples={"path": None, "root": None})


@pytest.mark.parametrize(
    ("cell", "feature", "words"),
    [
        (lambda i: "1 2 3", {"dim": 100_000, "fill": 0}, 'nodes.csv:5: column x: "1 2 3" has 3 values, not 100000'),
        (lambda i: "1 2 3", {"dim": 3000, "fill": 0}, "has 3 values, not 3000"),
        (lambda i: "", {"dim": 100_000, "fill": 0}, "nodes.n.features: would make"),
        (lambda i: i % 50_000, {"transform": "one_hot"}, "`type: sparse_k` with `transform: category`"),
    ],
)
def test_a_small_table_does_not_become_gigabytes(project, cell, feature, words):
    assert words in refusal(with_column(project, cell, feature))


def test_nodes_that_edges_create_do_not_become_gigabytes(project):
    project.write(nodes="id,x\na,\n", edges="src,dst\n" + "".join(f"n{i},a\n" for i in range(ROWS)))
    project.schema(n={"features": {"x": {"dim": 100_000, "fill": 0}}}, e={"on_unknown_node": "create"})
    assert "nodes.n.features.x.fill: would make 20,000,000,000 values" in refusal(project)


def test_aliased_ranges(project):
    aliases = "".join(f", g{i}: *f" for i in range(3000))
    project.use(f"nodes: {{n: {{path: nodes.csv, id: id, features: {{g: &f {{columns: f0..f131000}}{aliases}}}}}}}")
    assert "its ranges name more than 500,000 columns" in refusal(project)


def test_a_first_line_past_the_limit(project):
    assert "nodes.csv:1: this row is longer than" in refusal(project.write(nodes=b"x" * (70 << 20)))


LOAD = """
import sys, tracemalloc, graphetl
loader = graphetl.Loader(graphetl.Dataset(sys.argv[1]), 4, to="pyg", workers=2)
next(iter(graphetl.Loader(loader.data[:1], to="pyg")))
tracemalloc.start()
sizes = [batch.x.nbytes for _, batch in zip(range(40), loader)]
print(max(sizes), tracemalloc.get_traced_memory()[1])
"""


@pytest.mark.extras
@pytest.mark.parametrize("storage", ["inline", "shared"])
def test_the_memory_for_sparse_features_follows_the_batch(project, storage):
    pytest.importorskip("torch_geometric")
    project.write(
        nodes="id,x\n" + "".join(f"n{i},{i}:1\n" for i in range(3000)),
        edges="src,dst\n" + "".join(f"n{(i + j) % 3000},n{i}\n" for i in range(3000) for j in range(1, 20)),
    )
    project.schema(n={"features": {"x": {"type": "sparse_kv", "dim": 20_000}}}, samples={"path": None, "root": None})
    project.dataset(features=storage)
    done = capped("-c", LOAD, project.out, memory=2500 << 20)
    assert done.returncode == 0, done.stderr
    batch_bytes, peak = map(int, done.stdout.split())
    assert 10e6 < batch_bytes < peak < 8 * batch_bytes


def test_thousands_of_features_load(project):
    names = [f"c{i}z" for i in range(4000)]
    project.write(nodes=[{"id": f"n{row}"} | dict.fromkeys(names, row) for row in range(400)])
    project.use({"nodes": {"n": {"path": "nodes.csv", "id": "id", "features": {name: {} for name in names}}}}).dataset()
    code = """
import sys, graphetl
for _ in range(3):
    (batch,) = graphetl.Loader(graphetl.Dataset(sys.argv[1]))
print(sum(values.sum() for values in batch.graph.nodes["n"].features.values()) / 4000)
"""
    done = capped("-c", code, project.out, memory=2 << 30)  # Arrow reserves half of it
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) == pytest.approx(sum(range(400)), rel=1e-3)


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/pod/box", {"pod/box/cpu.max": "max 100000", "pod/cpu.max": "150000 100000"}, 1.5),
        (
            "2:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ("0::/", {}, 64),
    ],
)
def test_threads_follow_a_containers_quota(project, monkeypatch, membership, files, quota):
    for name, content in files.items():
        project.file(f"cgroup/{name}", content + "\n")
    monkeypatch.setattr(machine, "MEMBERSHIPS", project.file("memberships", membership + "\n"))
    monkeypatch.setattr(machine, "CGROUPS", project.folder / "cgroup")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)))
    assert machine.cores() == math.ceil(quota)


def test_odd_names_get_a_message_or_are_read(project):
    assert "it has a NUL character" in project.schema(n={"path": "a\0b"}).error()
    project.write(nodes='id,"two\nlines",x\na,0,1\nb,0,2\nc,0,oops\n').schema()
    assert 'nodes.csv:5: column x: "oops"' in project.error()
