"""Files as people save them give the dataset that clean ones give."""

import bz2
import gzip
import struct
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphetl
from graphetl.arrays import memory
from graphetl.tables import csv_file
from support import Project, files_of, manifest, ok, random_graph

CLEAN = "id,x,n,flag\na,0.5 1.5,1,1\nb,2 -3,20,0\nc,0 1e-3,-3,1\n"
FEATURES = {"features": {"x": {"dim": 2}, "n": {"dtype": "int64"}, "flag": {}}}
VARIANTS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": 'id x n flag\na "0.5 1.5" 1 1\nb   "2 -3"  20 0 \n c "0 1e-3" -3 1\n',
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaces and quotes": "".join('"' + line.replace(",", '" , "') + '"\n' for line in CLEAN.splitlines()),
    "quoted newline": CLEAN.replace("0.5 1.5", '"0.5\n1.5"'),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "only empty cells": CLEAN.replace("\nb", "\n,,,\nb"),
    "titles": 'Nodes, "as of" May\nid\nsep=,\n\n' + CLEAN,
    "header case": CLEAN.replace("id,x,n,flag", " ID , X,N ,Flag"),
    "typed header": CLEAN.replace("id,x,n,flag", "id:ID(User),x:float[],n:int,flag:boolean").replace("2 -3", "2;-3"),
    "padding": CLEAN.replace(",", " ,  ").replace("2 -3", "2   -3"),
    "trailing separators": CLEAN.replace("1\n", "1,\n"),
    "column order": "flag,n,extra,x,id\n1,1,?,0.5 1.5,a\n0,20,?,2 -3,b\n1,-3,?,0 1e-3,c\n",
    "integers as floats": CLEAN.replace(",20,", ",20.0,").replace(",-3,", ",-3.000e+00,"),
    "booleans": CLEAN.replace(",1\n", ",True\n").replace(",0\n", ",false\n"),
    "commas in vectors": CLEAN.replace("0.5 1.5", '"0.5, 1.5"').replace("2 -3", '"2,-3"'),
    "brackets": CLEAN.replace("0.5 1.5", '"[0.5, 1.5]"').replace("2 -3", "[ 2. -3.]"),
}


@pytest.mark.parametrize("block", [1 << 20, 7])
@pytest.mark.parametrize("name", VARIANTS)
def test_an_ordinary_file_needs_no_options(project, name, block, monkeypatch):
    monkeypatch.setattr(csv_file, "BLOCK_BYTES", block)
    sample = project.write(nodes=VARIANTS[name]).schema(n=FEATURES).one()
    assert sample.values("x") == {"a": [0.5, 1.5], "b": [2, -3], "c": [0, np.float32(1e-3)]}
    assert sample.values("n") == {"a": [1], "b": [20], "c": [-3]}
    assert sample.values("flag") == {"a": [1], "b": [0], "c": [1]}


def test_ids_are_opaque_text(project):
    ids = ["9007199254740992", "9007199254740993", "123456789012345678901", "7", "007", "0", "0000", "1.0", "1"]
    ids += ["NA", "nan", "null", "None", "b,c", 'say "hi"', "#tag", "é\U0001f600", "x" * 300]
    project.write(
        nodes=[{"id": node, "x": i} for i, node in enumerate(ids)],
        edges=[{"src": node, "dst": "7", "w": 0.1} for node in ids if node != "7"],
        samples="node\n7\n",
    )
    sample = project.one()
    assert sample.values("x") == {node: [i] for i, node in enumerate(ids)}
    assert "7>7" not in sample.arrows()


def test_quoted_ids_with_semicolons(project):
    project.write(nodes='id;x\n"a";1\n"b,c";2\n', edges='\ufeffsrc; dst\n"b,c";"a"\n')
    assert project.one().arrows() == ["b,c>a"]


def test_a_large_integer_feature_is_kept_in_int64(project):
    project.write(nodes="id,x\na,16777217\nb,-9223372036854775808\nc,9007199254740993\n")
    values = project.schema(n={"features": {"x": {"dtype": "int64"}}}).one().values("x")
    assert values == {"a": [16777217], "b": [-(2**63)], "c": [2**53 + 1]}


@given(
    st.lists(st.floats(-1e7, 1e7) | st.floats(-1e-30, 1e-30), min_size=1, max_size=20),
    st.sampled_from("rfeg"),
    st.integers(0, 20),
)
def test_floats_are_rounded_as_python_rounds_them(tmp_path_factory, numbers, style, digits):
    texts = [repr(x) if style == "r" else f"{x:.{digits}{style}}" for x in numbers]
    project = Project(tmp_path_factory.mktemp("floats")).write(nodes=f"id,x\na,{' '.join(texts)}\n", edges="src,dst\n")
    shape = {"column": "x", "dim": len(texts)}
    sample = project.schema(n={"features": {"x": shape, "y": shape | {"dtype": "float64"}}}).one()
    assert sample.values("y")["a"] == list(map(float, texts))
    assert sample.values("x")["a"] == [struct.unpack("f", struct.pack("f", float(text)))[0] for text in texts]


def test_float32_is_rounded_once(project):
    just_above_halfway = "1.00000005960464478"
    assert project.write(nodes=f"id,x\na,{just_above_halfway}\n", edges="src,dst\n").one().values("x") == {
        "a": [1 + 2**-23]
    }


@pytest.mark.parametrize("cell", ["3:0.5 7:1", '"3:0.5,7:1"', '"{3: 0.5, 7: 1}"', " 3:.5   7:1.0 ", "3:0.5\t7:1"])
def test_sparse_spellings(project, cell):
    project.write(nodes=f"id,x\na,{cell}\nb,\nc,[]\n").schema(n={"features": {"x": {"type": "sparse_kv", "dim": 8}}})
    assert project.one().values("x") == {"a": [(3, 0.5), (7, 1)], "b": [], "c": []}


@pytest.mark.parametrize(
    "spelling",
    [
        "1706780700",
        "1706780700.0",
        "1706780700000",
        "1706780700000000000",
        "2024-02-01 09:45",
        "2024-02-01T09:45:00",
        "2024-02-01T09:45:00.000Z",
        "2024-02-01T11:45:00+02:00",
        "2024-02-01 04:45:00-0500",
        "2024/02/01 09:45:00",
        "1 Feb 2024 09:45",
    ],
)
def test_one_moment_in_any_spelling(project, spelling):
    project.graph("b>a,2024-02-01T09:44:59.999 c>a,2024-02-01T09:45:00Z", "src,dst,t")
    project.write(samples=f"node,t\na,{spelling}\n").schema(e={"time": "t"}, samples={"time": "t"})
    assert project.one().arrows() == ["b>a"]


def test_the_keys_that_settle_an_ambiguous_file(project):
    project.write(nodes="id;x\ncafé;0,5 1,5\n".encode("cp1252"), edges="src,dst,t\ncafé,café,01/02/2024\n")
    project.write(samples="node,t\ncafé,2024-01-15\n")
    keys = {"n": {"features": {"x": {"dim": 2}}}, "e": {"time": "t"}, "samples": {"time": "t"}}
    error = project.schema(**keys).error()
    assert "nodes.csv:2: this line is not UTF-8" in error
    assert "encoding: cp1252" in error
    assert 'edges.csv:2: column t: "01/02/2024" could have the day or the month first' in error
    assert "time_format" in error
    keys["n"]["csv"] = {"encoding": "cp1252"}
    assert "decimal_comma" in project.schema(**keys).error()
    keys["n"]["csv"]["decimal_comma"] = True
    for layout, arrows in (("%d/%m/%Y", []), ("%m/%d/%Y", ["café>café"])):
        keys["e"]["time_format"] = layout
        sample = project.schema(**keys).one()
        assert (sample.values("x"), sample.arrows()) == ({"café": [0.5, 1.5]}, arrows)


def test_utf16_is_named_and_then_read(project):
    project.write(nodes="id\tx\r\na\t1\r\nb\t2\r\nc\t3\r\n".encode("utf-16"))
    assert "encoding: utf-16" in project.error()
    assert project.schema(n={"csv": {"encoding": "utf-16"}}).one().values("x")["c"] == [3]


def test_globs_lists_and_compression(project):
    project.file("parts/1.csv.gz", gzip.compress(b"id,x\na,1\n"))
    project.file("parts/2.csv.gz", gzip.compress(b"X;ID\n2;b\n"))
    project.file("more.csv.zst", pa.compress(b"id,x\nc,3\n", "zstd", asbytes=True))
    sample = project.schema(n={"path": ["parts/*.csv.gz", "more.csv.zst"]}).one()
    assert sample.values("x") == {"a": [1], "b": [2], "c": [3]}


def test_bzip2(project):
    project.file("edges.csv.bz2", bz2.compress(b"src,dst\nc,a\n"))
    assert project.schema(e={"path": "edges.csv.bz2"}).one().arrows() == ["c>a"]


def test_parquet_tables_with_typed_and_list_columns(project):
    nodes = {"id": [1, 2], "x": [[0.5, 1], None], "k": [[3], []], "n": [1.0, 2.0], "words": [["a b", "c"], ["d", "e"]]}
    pq.write_table(pa.table(nodes), project.folder / "n.parquet")
    times = [datetime(2024, 1, day, tzinfo=UTC) for day in (1, 3)]
    pq.write_table(pa.table({"src": [2.0, 1.0], "dst": [1, 1], "t": times}), project.folder / "e.parquet")
    features = {"x": {"dim": 2, "fill": 9}, "k": {"type": "sparse_k", "dim": 4}, "n": {"dtype": "int64"}}
    features["words"] = {"dim": 2, "dtype": "string"}
    project.write(samples="node,t\n1,2024-01-02\n")
    project.schema(
        n={"path": "n.parquet", "features": features}, e={"path": "e.parquet", "time": "t"}, samples={"time": "t"}
    )
    sample = project.one()
    assert sample.arrows() == ["2>1"]
    assert [list(sample.values(name).values()) for name in features] == [
        [[0.5, 1], [9, 9]],
        [[3], []],
        [[1], [2]],
        [["a b", "c"], ["d", "e"]],
    ]
    pq.write_table(pa.table(nodes | {"n": [1.0, 2.5]}), project.folder / "n.parquet")
    assert 'n.parquet:2: column n: "2.5" is not a whole number' in project.error()


def test_parquet_nulls_and_columns_that_cannot_be_read(project):
    def write(**columns):
        pq.write_table(
            pa.table({"id": [b"a", b"b", b"c"], "x": [1, float("nan"), 3]} | columns), project.folder / "n.parquet"
        )

    keys = {"path": "n.parquet", "csv": {"null_values": ["NaN"]}, "features": {"x": {"fill": 9}}}
    write()
    assert project.schema(n=keys).one().values("x") == {"a": [1], "b": [9], "c": [3]}
    write(x=[{"a": 1}] * 3)
    assert 'the column "x" is of type struct' in project.error()
    write(id=[b"\xff"] * 3)
    assert 'n.parquet: the column "id" holds bytes that are not text' in project.error()
    assert "cannot set separator" in project.schema(n=keys | {"csv": {"separator": ";"}}).error()


def test_where_picks_each_types_rows_from_one_table(project):
    project.write(nodes="id,kind,x\na,0,1\na,1\nb,1\n", edges="src,dst,rel\na,a,likes\nb,a,likes\nzz,a,other\n")
    project.schema(
        n={"where": "kind = 0"},
        nodes={"m": {"path": "nodes.csv", "id": "id", "where": "KIND IN (1, 2)"}},
        e={
            "where": "rel = 'likes'",
            "source": {"type": "m", "column": "src"},
            "target": {"type": "n", "column": "dst"},
        },
        samples={"root": {"type": "n", "column": "node"}},
        sampling={"hops": [5]},
    )
    sample = project.one()
    assert (sample.ids("n"), sample.ids("m"), sample.arrows()) == ({"a"}, {"a", "b"}, ["a>a", "b>a"])


def test_headerless_files_row_numbers_and_attached_columns(project):
    project.write(nodes="0.5, 1\n2, 3\n", kinds="7\n8\n", edges="# a graph\n# From\tTo\n2\t1\n", samples="node\n1\n")
    features = {"x": {"columns": "column_1..column_2"}, "kind": {"dtype": "int64"}}
    attach = [{"path": "kinds.csv", "csv": {"names": ["kind"]}}]
    project.schema(
        n={"csv": {"header": False}, "id": {"row_number_from": 1}, "attach": attach, "features": features},
        e={"csv": {"header": False}, "source": "column_1", "target": "column_2"},
    )
    sample = project.one()
    assert (sample.values("x"), sample.values("kind")) == ({"1": [0.5, 1], "2": [2, 3]}, {"1": [7], "2": [8]})
    assert "nodes.csv:2: kinds.csv has no row for this line" in project.write(kinds="7\n").error()
    assert "kinds.csv:3: nodes.csv has no row for this line" in project.write(kinds="7\n8\n9\n").error()
    assert 'kinds.csv:3: column kind: "?"' in project.write(kinds="7\n\n?\n").error()


def test_column_names_in_a_snap_comment(project):
    project.write(edges='# Directed graph: "toy\n# Nodes: 3\n# FromNodeId\tToNodeId\nb\ta\n# a pause\nc\tb\n')
    assert project.schema(e={"source": "FromNodeId", "target": "ToNodeId"}).one().arrows() == ["b>a", "c>b"]


def test_csv_options(project):
    project.write(nodes='// remark\n"a:\\N\n// more\nb:2\n', edges="src,dst\n", samples='node\n"""a"\n')
    options = {"separator": ":", "names": ["id", "x"], "comment": "//", "quote": False, "null_values": ["\\N"]}
    assert project.schema(n={"csv": options, "features": {"x": {"fill": -1}}}).one().values("x") == {'"a': [-1]}


def test_a_pattern_names_many_columns_in_natural_order(project):
    project.write(nodes="w_10,id,w_2,w_1\n3,a,2,\n", edges="src,dst\n")
    assert project.schema(n={"features": {"x": {"columns": "w_*", "fill": 7}}}).one().values("x") == {"a": [7, 2, 3]}


def test_parts_of_a_packed_cell(project):
    project.write(nodes="id\tcell\na\toslo:3:red,dark blue\n", edges="src,dst\n")
    part = {"column": "cell", "part_sep": ":"}
    features = {"x": part | {"part": 1}, "city": part | {"part": 0, "dtype": "string"}}
    features["tags"] = part | {"part": 2, "type": "sparse_k", "dtype": "string", "sep": ","}
    sample = project.schema(n={"features": features}).one()
    assert [sample.values(name)["a"] for name in features] == [[3], ["oslo"], ["red", "dark blue"]]


@pytest.mark.parametrize(("policy", "value"), [("first", 1), ("last", 5)])
def test_on_duplicate(project, policy, value):
    project.write(nodes="id,x\na,1\nb,2\na,4\nc,3\na,5\n").schema(n={"on_duplicate": policy})
    assert "dropped 2 rows of nodes.n: duplicate id" in ok(
        "build", "--schema", project.schema_file, "--out", project.out
    )
    assert project.one().values("x") == {"a": [value], "b": [2], "c": [3]}
    assert manifest(project.out)["dropped"] == {"nodes.n": {"duplicate id": 2}}


def test_on_unknown_node(project):
    project.write(edges="src,dst\nb,a\nz,a\n", samples="node\na\ny\n")
    project.schema(e={"on_unknown_node": "drop"}, samples={"on_unknown_node": "drop"})
    assert project.one().arrows() == ["b>a"]
    assert manifest(project.out)["dropped"] == {"edges.e": {"unknown node": 1}, "samples": {"unknown node": 1}}
    keys = {"e": {"on_unknown_node": "create"}, "samples": {"on_unknown_node": "drop"}}
    assert "needs `fill`" in project.schema(**keys).error()
    assert project.schema(n={"features": {"x": {"fill": 0}}}, **keys).one().values("x") == {
        "a": [1],
        "b": [2],
        "z": [0],
    }


def test_a_type_with_no_table_takes_its_nodes_from_all_edge_files(project):
    tagged = {"source": {"type": "tag", "column": "src"}, "target": {"type": "n", "column": "dst"}}
    project.write(edges="src,dst\nt1,a\n", more="src,dst\nt1,a\nt2,a\n")
    samples = {"root": {"type": "n", "column": "node"}}
    project.schema(
        nodes={"tag": {}},
        e=tagged,
        edges={"f": {"path": "more.csv", **tagged}},
        samples=samples,
        sampling={"hops": [9]},
    )
    assert project.one().ids("tag") == {"t1", "t2"}


def test_sample_columns_are_typed_or_pass_through(project):
    project.write(samples="note,node,y,v\n007,a,1,1 2\n,b,0,3 4\n")
    project.schema(samples={"columns": {"label": {"column": "y", "dtype": "int64"}, "v": {"dim": 2}}})
    rows = [{key: value for key, value in row.items() if key != "graph_feature"} for row in project.build()]
    assert rows == [
        {"sample_id": "0", "node": "a", "label": 1, "v": [1, 2], "note": "007", "_split": "all"},
        {"sample_id": "1", "node": "b", "label": 0, "v": [3, 4], "note": "", "_split": "all"},
    ]


def test_a_graph_that_spills_to_files_gives_the_same_dataset(project, monkeypatch):

    random_graph(project, e={"undirected": True}).dataset(features="shared")
    first = files_of(project.out)
    monkeypatch.setattr(memory, "_RESIDENT_BYTES", 0)
    monkeypatch.setattr(csv_file, "BLOCK_BYTES", 1)
    project.dataset(features="shared")
    assert files_of(project.out) == first
    assert graphetl.validate(project.schema_file).edges == {"e": 3000}
