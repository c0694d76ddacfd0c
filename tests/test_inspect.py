import json
import os
import pty
import shutil
import statistics
import subprocess
import sys
from contextlib import suppress
from html.parser import HTMLParser

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graphetl
from graphetl.tables.progress import watching
from support import cli, ok, random_graph

NASTY = '</title><script>document.title="x"</script>\x1b[2J[bold]'


def test_a_summary_of_a_dataset_or_of_one_shard_alone(project):
    rows = random_graph(project, nodes=30, edges=60).build()
    facts, nodes = json.loads(ok("inspect", project.out, "--json")), [len(row["graph_feature"].ids()) for row in rows]
    assert (facts["rows"], facts["splits"]) == (30, {"val": 6, "train": 24})
    assert facts["nodes_per_sample"] == {
        "min": min(nodes),
        "median": statistics.median(nodes),
        "max": max(nodes),
        "total": sum(nodes),
    }
    assert facts["labels"] == {"label": {"counts": {"0": 10, "1": 10, "2": 10}}}
    text = ok("inspect", shutil.copy(project.out / "val/part-00000.parquet", project.folder))
    assert all(words in text for words in ("6 samples", "x=dense float32[8]", "label=int64", "0: 2, 1: 2, 2: 2"))


def test_a_shard_with_shared_features_needs_its_folder_only_for_a_sample(project):
    project.dataset(features="shared")
    assert "b -> a" in ok("inspect", project.out / "all/part-00000.parquet", "--sample", "0")
    alone = shutil.copy(project.out / "all/part-00000.parquet", project.folder)
    assert "1 sample" in ok("inspect", alone)
    assert cli("inspect", alone, "--sample", "0").code == 1


def test_one_sample(project):
    project.dataset()
    graph = json.loads(ok("inspect", project.out, "--sample", "0", "--json"))["graphs"]["graph_feature"]
    assert graph["nodes"]["n"] == {"count": 3, "ids": ["a", "b", "c"], "features": {"x": [[1], [2], [3]]}, "roots": [0]}
    assert "a (root)  x=[1]" in ok("inspect", project.out, "--sample", "0")
    assert 'no sample has the sample_id "9"' in cli("inspect", project.out, "--sample", "9").err


def test_what_is_not_a_shard(project):
    pq.write_table(pa.table({"a": [1]}), project.folder / "other.parquet")
    for name, words in (
        ("other.parquet", "not a graphetl shard"),
        ("nodes.csv", "damaged"),
        ("gone", "no such folder"),
    ):
        result = cli("inspect", project.folder / name)
        assert (result.code, words in result.err) == (1, True)


@pytest.fixture
def page(project):
    project.write(
        nodes=[{"id": NASTY, "x": 1}, *({"id": i, "x": 2} for i in range(400))],
        edges=[{"src": i, "dst": NASTY} for i in range(400)],
        samples=[{"node": NASTY, "label": NASTY}, {"node": 1, "label": "fine"}],
    ).dataset()
    ok("inspect", project.out, "--html", project.folder / "page.html")
    return project.folder / "page.html"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def check(page):
    assert not [tag for tag, attributes in page.tags if tag == "script" or {"src", "href"} & set(attributes)]
    assert sum(attributes.get("class") == "root" for _, attributes in page.tags) == 2
    assert all(words in page.text for words in ("<script>", "401 nodes, 400 edges; cut down to", "x: [1]"))


def test_ids_and_labels_stay_text(project, page):
    check(Page(page.read_text()))
    for text in (ok("inspect", project.out), ok("inspect", project.out, "--sample", "0")):
        assert ("\x1b" in text, "\\x1b[2J[bold]" in text) == (False, True)


@pytest.mark.extras
def test_the_page_in_a_browser(page, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    options = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    options += [f"--user-data-dir={tmp_path}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]
    check(
        Page(
            subprocess.run(
                [chromium, *options, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120
            ).stdout
        )
    )


def test_progress_shows_on_a_terminal_only(project):
    command = [sys.executable, "-m", "graphetl", "build", "--schema", project.schema_file, "--out", project.out]
    command.append("--overwrite")
    project.dataset()
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    terminal, child = pty.openpty()
    with subprocess.Popen(
        command, stderr=child, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}
    ) as build:
        os.close(child)
        shown = b""
        with suppress(OSError):  # the terminal closes when the build ends; a full one would block the build
            while more := os.read(terminal, 1 << 16):
                shown += more
        os.close(terminal)
    assert build.returncode == 0
    assert b"1 of 1 samples" in shown


def test_reading_reports_the_bytes_of_each_table(project, monkeypatch):
    monkeypatch.setattr("graphetl.tables.csv_file.BLOCK_BYTES", 1 << 14)
    edges = "src,dst\n" + "b,a\n" * 20_000
    seen = []
    with watching(lambda *call: seen.append(call)):
        graphetl.validate(project.write(edges=edges).schema_file)
    read = [done for name, done, total in seen if (name, total) == ("edges.csv", len(edges))]
    assert (len(read), read == sorted(read), read[-1]) == (5, True, 80_000)
