"""Bad input exits 1 with file, line, column and value, and leaves nothing behind."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graphetl
from graphetl.tables import csv_file
from support import cli, ok

KV = {"type": "sparse_kv", "dim": 5}


@pytest.mark.parametrize(
    ("keys", "cell", "words"),
    [
        ({}, "abc", '"abc" is not a number'),
        ({}, "", '"" is empty'),
        ({}, "NaN", '"NaN" is not a finite number'),
        ({"dtype": "float64"}, "-inf", '"-inf" is not a finite number'),
        ({"dtype": "float64"}, "1e999", '"1e999" is not a finite number'),
        ({}, "1e39", '"1e39" is too large for float32'),
        ({}, "16777217", '"16777217" is an integer that float32 cannot hold'),
        ({"dtype": "int64"}, "1.5", '"1.5" is not a whole number'),
        ({"dtype": "int64"}, "1.00000000000000000001", '"1.00000000000000000001" is not a whole number'),
        ({"dtype": "int64"}, "9223372036854775808", '"9223372036854775808" is not a whole number that int64 can hold'),
        ({"dtype": "int64"}, "18446744073709551617", '"18446744073709551617" is not a whole number'),
        ({}, "1 2", '"1 2" is not a number'),
        ({}, "-", '"-" is not a number'),
        ({}, ".", '"." is not a number'),
        ({}, "1e", '"1e" is not a number'),
        ({}, '"1,234"', '"1,234" is not a number'),
        ({"dim": 2}, "1 2 3", '"1 2 3" has 3 values, not 2'),
        ({"dim": 2}, "1-2", '"1-2" has 1 value, not 2'),
        ({"dim": 2}, "1 x", '"x" is not a number'),
        ({"dim": 2}, '"1,,2"', '"" is not a number'),
        ({"dim": 2, "sep": ","}, "1 2", '"1 2" has 1 value, not 2'),
        ({"transform": "log1p"}, "-1", '"-1" has no log1p'),
        (KV, "5:1", '"5:1" has a key outside 0 to 4'),
        (KV, "-1:1", '"-1:1" has a key outside 0 to 4'),
        (KV, "1:1 2", '"2" is not a key:value pair'),
        (KV, "1:2:3", '"1:2:3" is not a number'),
        ({"type": "sparse_k", "dim": 5}, "1 9", '"9" has a key outside 0 to 4'),
    ],
)
def test_a_bad_cell(project, keys, cell, words):
    good = "1:1" if keys is KV else f'"{keys.get("sep", " ").join("11")}"' if keys.get("dim") == 2 else "1"
    project.write(nodes=f"id,x\na,{good}\nb,{cell}\nc,{good}\n").schema(n={"features": {"x": keys}})
    assert f"nodes.csv:3: column x: {words}" in project.error()


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"nodes": "idd,x\na,1\n"}, 'nodes.csv:1: column id: there is no such column; did you mean "idd"?'),
        ({"nodes": "id,x,x\na,1,2\n"}, 'nodes.csv:1: the header has "x" more than once'),
        ({"nodes": ""}, "nodes.csv:1: the file is empty"),
        ({"nodes": b"PK\x03\x04\x00\x00"}, "nodes.csv: is a zip archive"),
        ({"nodes": "id,x\na,1\nb,2\na,2\nc,1\n"}, 'nodes.csv:4: column id: "a" is already on line 2'),
        ({"nodes": "id,x\na,1\nb,2\n,2\nc,1\n"}, 'nodes.csv:4: column id: "" is empty'),
        ({"nodes": "id,x\na,1\nb,2,9\nc,1\n"}, "nodes.csv:3: the row has 3 cells, not 2"),
        ({"nodes": "id,x,y\na,1,1\nb,2\nc,1,1\n"}, "nodes.csv:3: the row has 2 cells, not 3"),
        ({"nodes": 'id,x\na,1\n"b,2\nc,1\n'}, "nodes.csv:3: a quote in this row is never closed"),
        ({"nodes": 'id,x\na,1\n"b,2\n"c,1\n'}, "nodes.csv:3: a cell opens with a quote but does not end with one"),
        ({"edges": "src,dst\nb,a\nq,a\n"}, 'edges.csv:3: column src: "q" is not a n in nodes.csv'),
        ({"samples": "node\na\nz\n"}, 'samples.csv:3: column node: "z" is not a n in nodes.csv'),
        ({"samples": "node\n"}, "there are no samples"),
        ({"samples": "node,graph_feature\na,1\n"}, 'two columns called "graph_feature"'),
    ],
)
def test_a_bad_table(project, tables, words):
    assert words in project.write(**tables).error()


@pytest.mark.parametrize(
    "value", ["", "..", "../up", "/tmp/x", "a/b", "a\\b", "_features", ".hidden", "Train", "x" * 300]
)
def test_a_split_cannot_be_empty_or_leave_the_folder(project, value):
    project.write(samples=f"node,fold\na,train\nb,{value}\n").schema(samples={"split": {"column": "fold"}})
    assert "samples.csv:3: column fold:" in project.error()


def test_repeated_edge_and_sample_ids(project):
    project.write(edges="id,src,dst\n1,a,b\n1,b,c\n", samples="id,node\ns,a\ns,b\n")
    error = project.schema(e={"id": "id"}, samples={"id": "id"}).error()
    assert 'edges.csv:3: column id: "1" is already on line 2' in error
    assert 'samples.csv:3: column id: "s" is already on line 2' in error


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("block", [1 << 20, 5])
def test_lines_are_those_of_an_editor(project, end, block, monkeypatch):
    monkeypatch.setattr(csv_file, "BLOCK_BYTES", block)
    lines = ["A title", "", "id,x,note", 'a,1,"two', 'lines"', "", ",,", "b,2,", "c,oops,"]
    project.file("part2.csv.gz", gzip.compress(end.join(lines).encode()))
    project.write(nodes="id,x\nz,1\nb,1\n").schema(n={"path": ["nodes.csv", "part2.csv.gz"]})
    error = project.error()
    assert 'part2.csv.gz:9: column x: "oops"' in error
    assert 'part2.csv.gz:8: column id: "b" is already on nodes.csv:3' in error


def test_a_cut_off_gzip(project):
    project.file("cut.csv.gz", gzip.compress(b"id,x\n" + b"".join(b"n%d,1\n" % i for i in range(9999)))[:-30])
    assert "cut.csv.gz: cannot be read" in project.schema(n={"path": "cut.csv.gz"}).error()


def test_all_problems_come_in_one_short_report(project):
    project.write(nodes="id,x\na,?\nb,2\nb,3\n", edges="src,dst\n" + "ghost,a\n" * 50_000, samples="nod\na\n")
    result = cli("validate", "--schema", project.schema_file)
    assert (result.code, result.out) == (1, "")
    assert result.err.replace(f"{project.folder}/", "") == project.error()
    assert len(result.err.splitlines()) < 15
    assert "49,997 more (50,000 in all)" in result.err
    report = json.loads(cli("validate", "--schema", project.schema_file, "--json").out)
    counts = {problem["rule"]: problem["count"] for problem in report["problems"]}
    assert counts == {"missing column": 1, "not a number": 1, "duplicate id": 1, "unknown node": 50_000}
    first = report["problems"][-1]["examples"][0]
    assert (first["line"], first["column"], first["value"]) == (2, "src", "ghost")
    with pytest.raises(graphetl.DataError) as caught:
        graphetl.validate(project.schema_file)
    assert len(caught.value.findings) == 4


def test_validate_counts_and_writes_nothing(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    before = sorted(project.folder.iterdir())
    report = json.loads(ok("validate", "--schema", project.schema_file, "--json"))
    assert (report["ok"], report["nodes"], report["edges"], report["samples"]) == (True, {"n": 3}, {"e": 2}, {"all": 1})
    assert sorted(project.folder.iterdir()) == before


def test_a_cell_cannot_steer_the_terminal(project):
    error = project.write(edges="src,dst\n\x1b[2J[red]\u202e,a\n").error()
    assert '"\\x1b[2J[red]\\u202e"' in error


def test_a_file_of_remarks_alone_has_no_rows(project):
    project.write(edges="# nothing yet\n\n").schema(e={"csv": {"names": ["src", "dst"], "header": True}})
    assert project.one().arrows() == []


def test_a_list_of_the_wrong_length_is_reported_in_its_own_column(project):
    pq.write_table(pa.table({"id": ["a"], "u": [[1.0]], "v": [[1.0, 2.0]]}), project.folder / "nodes.parquet")
    project.schema(n={"path": "nodes.parquet", "features": {"x": {"columns": ["u", "v"]}}})
    assert "nodes.parquet:1: column v: " in project.error()
