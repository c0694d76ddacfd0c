"""The manual's commands run, and its links lead somewhere."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from graphetl.schema.load import parse_schema
from graphetl.storage.locations import Location
from support import ROOT, files_of, merged, run_python

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md")), ROOT / "benchmarks/README.md"]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def follow(steps, folder):
    """Run shell and Python blocks in order, and return what the last one printed."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, code in steps:
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        assert done.returncode == 0, code + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    for name in ("schemas", "sample_data", "examples"):
        shutil.copytree(ROOT / name, tmp_path / name)
    return tmp_path


def without_setup(code):
    """`./run` only sets up the environment that these tests are already in."""
    return re.sub(r"(?m)^\./run pytest.*|^\./run ", "", code)


def steady(output, folder):
    """The output without its times, and without its scores, as training differs between machines."""
    output = re.sub(r" in [\d.]+ s", "", output.replace(f"{folder}/", ""))
    return re.sub(r"\b(AUROC|Recall@20|accuracy|chance of) [01]\.\d+", r"\1", output)


@pytest.mark.extras
@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/recommender.md", "docs/churn.md"])
def test_a_walk_through_prints_what_it_shows(clone, page):
    pytest.importorskip("torch_geometric")
    steps = blocks(page)
    compared = 0
    for (language, code), (next_language, shown) in pairwise([*steps, ("", "")]):
        printed = follow([(language, without_setup(code))], clone) if language in ("sh", "python") else None
        if printed is not None and next_language == "text" and "./run" not in code:
            assert steady(printed, clone) == steady(shown, clone)
            assert scores(printed) == pytest.approx(scores(shown), abs=0.05)
            compared += 1
    assert compared >= 2


def scores(output):
    return list(map(float, re.findall(r"(?:AUROC|Recall@20|accuracy) ([01]\.\d+)", output)))


@pytest.mark.parametrize(("page", "name"), [("README.md", "papers"), ("docs/churn.md", "churn")])
def test_a_shown_schema_is_the_one_in_the_file(page, name):
    shown = yaml.safe_load(dict(blocks(page))["yaml"])
    schema = yaml.safe_load((ROOT / f"schemas/{name}.yaml").read_text())
    assert merged(schema, shown) == schema


def test_the_readmes_tables_are_the_real_ones():
    names, *rows = (re.split(r"  +", line) for line in blocks("README.md")[1][1].splitlines())
    for name, *lines in zip(names, *rows, strict=True):
        assert (ROOT / "sample_data/papers" / name).read_text().splitlines()[: len(lines)] == lines


def test_the_references_are_what_the_code_gives():
    references = runpy.run_path(ROOT / "tools/write_references.py")["references"]()
    assert [path for path, content in references.items() if (ROOT / path).read_text() != content] == []


def test_the_sample_on_the_page_of_concepts(project):
    names, *rows = (line.split() for line in blocks("docs/concepts.md")[0][1].splitlines())
    for position, name in enumerate(names):
        project.file(name, "\n".join(row[position] for row in rows if position < len(row)))
    nodes = {"path": "users.csv", "features": {"x": None, "age": {}}}
    edges = {"path": "follows.csv", "source": "source", "target": "target"}
    sample = project.schema(n=nodes, e=edges, samples={"path": "labels.csv", "root": "user"}).one()
    assert (sample.ids(), sample.arrows()) == (set("abcd"), ["b>a", "c>a", "d>b"])


@pytest.mark.extras
@pytest.mark.older_python
def test_the_training_page(clone):
    pytest.importorskip("torch_geometric"), pytest.importorskip("dgl")
    program = "".join(code for language, code in blocks("docs/training.md") if language == "python")
    checks = "assert len(outputs) == b.batch_size and len(labels) == blocks[-1].num_dst_nodes()"
    assert follow([("python", program + checks)], clone).count("'") == 6  # three ids


@pytest.mark.extras
def test_the_page_on_live_samples(clone):
    pytest.importorskip("torch_geometric")
    (_, command), *programs = blocks("docs/live.md")
    printed = follow([("sh", command), ("python", "".join(code for _, code in programs))], clone)
    lines = [line.strip("[]").split() for line in printed.splitlines()]
    assert (len({tuple(line[::2]) for line in lines}), len({tuple(line[1::2]) for line in lines})) == (1, 3)


@pytest.mark.extras
def test_the_page_on_scoring(clone):
    pytest.importorskip("torch_geometric")
    steps = blocks("docs/scoring.md")
    program = "".join(code for language, code in steps if language == "python")
    printed = follow([*(step for step in steps if step[0] == "sh"), ("python", program)], clone)
    assert re.fullmatch(r"2\n\(2, \d+\) 1000\n", printed)


def test_the_page_on_init(clone):
    (_, command), (_, said) = blocks("docs/init.md")
    assert follow([("sh", command.replace(">", "2>&1 >"))], clone).endswith(said)


def test_the_first_loading_example(clone):
    assert follow(blocks("docs/loading.md")[:1], clone).count("Batch of 2 samples") == 10


def test_the_agl_commands(clone):
    folder = clone / "sample_data/ppi"
    features = "[{'name':'x','type':'dense','dim':50,'value':'float32'}]"
    edges = "[{'edge_name':'default','n1_name':'default','n2_name':'default'}]"
    (folder / "spec.json").write_text(
        f"{{'node_spec':[{{'node_name':'default','features':{features}}}],'edge_spec':{edges}}}"
    )
    header, *rows = (folder / "labels.csv").read_text().splitlines()
    (folder / "labels.csv").write_text("\n".join([header, *rows[::150]]))
    assert "wrote out/again" in follow(blocks("docs/agl.md"), folder)


def test_the_example_schema_is_valid():
    assert parse_schema(blocks("docs/schema.md")[0][1].encode(), Location.of("example")).root_types == ["user"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_the_guides_to_the_code_use_its_real_names(page):
    source = "".join(file.read_text() for file in (ROOT / "graphetl").rglob("*.py"))
    quoted = re.findall(r"`([\w./]+)`", (ROOT / page).read_text())
    paths = [name for name in quoted if "/" in name]
    names = {
        word for name in quoted if "/" not in name and not name.endswith(("toml", "venv")) for word in name.split(".")
    }
    assert [
        path
        for path in paths
        if not any((folder / path).exists() for folder in (ROOT, ROOT / "graphetl", ROOT / "graphetl/loading"))
    ] == []
    assert [name for name in names if not re.search(rf"\b{name}\b", source)] == []


def test_the_sample_data_is_what_its_script_writes(tmp_path):
    run_python(ROOT / "sample_data/make.py", tmp_path)
    made = files_of(tmp_path)
    assert made == {name: content for name, content in files_of(ROOT / "sample_data").items() if name.endswith(".csv")}
    assert sum(map(len, made.values())) < 3_000_000
