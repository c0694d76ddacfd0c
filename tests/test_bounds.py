"""The kernels: with Numba's bounds checks on, interpreted, and after an upgrade."""

import ast
import os
import shutil

import pytest

from graphetl.arrays.jit import KERNEL_SOURCES
from support import ROOT, files_of, random_graph, run_python

pytestmark = [pytest.mark.large, pytest.mark.xdist_group("one kernel cache")]


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path_factory.mktemp("kernels"))}


def test_damaged_messages_and_shards_give_errors(checked):
    done = run_python(ROOT / "tests/fuzz.py", 4000, env=checked)
    read, refused = map(int, done.stdout.split())
    assert min(read, refused) > 50
    assert done.stderr.count("compiling kernels") == 1


def test_building_stays_within_its_arrays(checked):
    tests = [ROOT / f"tests/test_{name}.py" for name in ("properties", "problems", "links", "propagation")]
    done = run_python(
        "-m", "pytest", "-q", "-n0", "-p", "no:cacheprovider", *tests, env=checked | {"GRAPHETL_EXAMPLES": "10"}
    )
    assert " passed" in done.stdout


def test_interpreted_kernels_write_and_read_the_same(project):
    hops = [3, {"fanout": 2, "replace": True}, {"fanout": 2, "method": "weighted", "by": "neighbor.w"}]
    random_graph(project, nodes=200, edges=900)
    header, *rows = (project.folder / "nodes.csv").read_text().splitlines()
    project.write(nodes="\n".join([f"{header},w", *(f'{row},"{i % 5}"' for i, row in enumerate(rows))]))
    project.schema(n={"attributes": {"w": "float64"}}, sampling={"hops": hops, "keep": "induced"})
    interpreted = {"env": os.environ | {"NUMBA_DISABLE_JIT": "1"}}
    for storage in ("inline", "shared"):
        out = project.folder / storage
        command = ["build", "--schema", project.schema_file, "--out", out, "--features", storage]
        assert run_python("-m", "graphetl", *command, **interpreted).stderr == ""
        project.dataset(features=storage)
        assert files_of(out) == files_of(project.out)
        assert run_python("-m", "graphetl", "verify", out, "--schema", project.schema_file, **interpreted).stderr == ""


def test_a_changed_helper_reaches_the_kernels_of_other_files(tmp_path):
    package = shutil.copytree(ROOT / "graphetl", tmp_path / "graphetl", ignore=shutil.ignore_patterns("__pycache__"))
    code = """
import numpy as np
from graphetl.sampling.kernels import draw_uniform
one, out = np.ones(1, int), np.zeros(5, int)
draw_uniform(np.zeros(0, "i4"), 0 * one, 1000 * one, one[:0], 5, one.copy(), out, one.astype("u8"), np.zeros(1000, "i4"))
print(out)
"""
    before = run_python("-c", code, cwd=tmp_path).stdout
    helper = package / "arrays/hashing.py"
    helper.write_text(helper.read_text().replace("0xBF58476D1CE4E5B9", "0xBF58476D1CE4E5BB"))
    assert run_python("-c", code, cwd=tmp_path).stdout != before


def test_the_cache_follows_every_file_that_a_kernel_can_use():
    followed = {file for pattern in KERNEL_SOURCES for file in (ROOT / "graphetl").glob(pattern)}
    with_kernels = [file for file in (ROOT / "graphetl").rglob("*.py") if "\n@kernel" in file.read_text()]
    imports = [node for file in with_kernels for node in ast.walk(ast.parse(file.read_text()))]
    modules = {node.module for node in imports if isinstance(node, ast.ImportFrom) and "graphetl" in node.module}
    assert {*with_kernels, *(ROOT / f"{module.replace('.', '/')}.py" for module in modules)} <= followed
