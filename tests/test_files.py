"""Files as warehouses and other programs write them give the dataset that one clean CSV file gives."""

import csv
import decimal
import io
import lzma
import random
import uuid
import zipfile

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from support import manifest, ok

EDGES = pa.table(
    {
        "src": [f"n{i % 7}" for i in range(30)],
        "dst": [f"n{i % 4}" for i in range(30)],
        "w": [i / 2 for i in range(30)],
        "day": [f"2024-01-0{1 + i // 10}" for i in range(30)],
        "shop": [shop for _ in range(3) for shop in ["a/b c"] * 4 + ["x=y"] * 6],
    }
)


def parquet(columns):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue()


def written_by_duckdb(folder, form):
    connection = duckdb.connect()
    connection.register("edges", EDGES)
    connection.execute(f"COPY edges TO '{folder}' (FORMAT {form}, PARTITION_BY (day, shop))")


def written_by_pyarrow(folder, form):
    pyarrow.dataset.write_dataset(EDGES, folder, format=form, partitioning=["day", "shop"], partitioning_flavor="hive")


@pytest.mark.parametrize("path", ["parts", "parts/*/*/*", "parts/**/*.{form}", "parts/day=*"])
@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize("write", [written_by_duckdb, written_by_pyarrow])
def test_a_partitioned_folder_with_stray_files_gives_the_dataset_of_one_csv(project, write, form, path):
    def built(table):
        edges = {"path": table, "time": "day", "features": {"w": {}, "shop": {"transform": "category"}}}
        samples = {"level": "link", "path": table, "root": None, "roots": ["src", "dst"], "time": "day"}
        return project.schema(e=edges, samples=samples | {"columns": {"w": {}}}).build()

    project.graph("a>b").write(whole=EDGES.to_pylist())
    write(project.folder / "parts", form)
    first_part = next((project.folder / "parts").rglob(f"*.{form}"))
    project.file(f"parts/_temporary/0/{first_part.name}", first_part.read_bytes())
    project.file("parts/_SUCCESS", "")
    project.file(first_part.with_name(f".{first_part.name}.crc"), b"crc\0")
    project.file(first_part.with_name(f"_started.{form}"), "{}")
    project.file(first_part.with_name(f"empty.{form}"), "")
    assert built(path.format(form=form)) == built("whole.csv")


def test_a_partition_may_be_null_and_renaming_it_changes_the_dataset(project):
    project.file("s/tag=__HIVE_DEFAULT_PARTITION__/0.csv", "node\na\n")
    project.file("s/tag=x/000000_0", parquet({"node": ["b"]}))
    assert [row["tag"] for row in project.schema(samples={"path": "s"}).build()] == ["", "x"]
    before = manifest(project.out)["fingerprint"]
    (project.folder / "s/tag=x").rename(project.folder / "s/tag=y")
    assert [row["tag"] for row in project.build()] == ["", "y"]
    assert manifest(project.out)["fingerprint"] != before


def test_the_folder_that_paths_start_from_makes_no_column(project):
    for name in ("nodes", "edges", "samples"):
        project.file(f"run=5/{name}.csv", (project.folder / f"{name}.csv").read_text())
    assert "run" not in project.build(data=project.folder / "run=5")[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"e/_SUCCESS": ""}, "the folder e holds no table"),
        ({"e/0.csv": "", "e/1.csv": "\n"}, "the file is empty"),
        ({"e/0.csv": "src,dst\na,b\n", "e/_delta_log/0.json": "{}"}, "holds a Delta Lake table"),
        ({"e/0.csv": "src,dst\na,b\n", "e/1.csv": "src,dst\n\na,z\n"}, 'e/1.csv:3: column dst: "z"'),
    ],
)
def test_a_bad_folder(project, files, message):
    for name, text in files.items():
        project.file(name, text)
    assert message in project.schema(e={"path": "e"}).error()


@pytest.mark.parametrize(
    ("names", "splits"),
    [(["train.txt", "test.tsv"], ["train", "test"]), (["u1.base", "u1.test"], ["u1.base", "u1.test"])],
)
def test_files_can_be_splits(project, names, splits):
    project.graph("a>b").file(names[0], "a\tb\nb\tc\n")
    project.file(names[1], "c\ta\n")
    edges = {"path": names, "csv": {"names": ["src", "dst"]}, "file_column": "fold"}
    samples = {
        "level": "link",
        "edge": "e",
        "path": None,
        "root": None,
        "split": {"column": "fold", "train": splits[0]},
    }
    rows = project.schema(e=edges, samples=samples).build()
    assert {(row["src"], row["_split"]) for row in rows} == {("a", splits[0]), ("b", splits[0]), ("c", splits[1])}
    assert not any("c>a" in row["graph_feature"].arrows() for row in rows)


def test_a_file_column_cannot_hide_one_of_the_files_own(project):
    assert 'has a column "src" of its own' in project.schema(e={"file_column": "src"}).error()


def notes_of(project, **csv_keys):
    samples = {"csv": csv_keys or None}
    return [row["note"] for row in project.schema(samples=samples).build()]


@pytest.mark.parametrize("separator", ["::", "||", ", ", "§"])
def test_a_separator_of_several_bytes(project, separator):
    project.write(samples='node@note\na@"x@y"\nb@\x11\nc@\n'.replace("@", separator))
    assert notes_of(project, separator=separator) == [f"x{separator}y", "\x11", ""]


def test_an_escape(project):
    project.write(samples='node,note\na,"say \\"hi\\", ok"\nb,"C:\\\\"\nc,\\N\na,x\\,y\n')
    assert "escape" in project.error()
    assert notes_of(project, escape="\\", separator=",", null_values="\\N") == ['say "hi", ok', "C:\\", "", "x,y"]


@pytest.mark.parametrize("seed", range(6))
def test_what_pythons_writer_quotes_is_read_back_across_blocks(project, monkeypatch, seed):
    monkeypatch.setattr("graphetl.tables.csv_file.BLOCK_BYTES", 64)
    monkeypatch.setattr("graphetl.tables.csv_file._BLOCK_BYTES_PER_COLUMN", 1)
    rng = random.Random(seed)
    notes = ["".join(rng.choices('ab ,"\\\n', k=rng.randrange(6))) for _ in range(150)]
    escaping = {"escapechar": "\\", "doublequote": False} if seed % 2 else {}
    text = io.StringIO()
    rows = [("note", "node"), *((note, "a") for note in notes)]
    csv.writer(text, quoting=csv.QUOTE_ALL, **escaping).writerows(rows)
    project.write(samples=text.getvalue())
    found = notes_of(project, escape="\\") if escaping else notes_of(project)
    assert found == [note if note.strip(" ") else "" for note in notes]


def test_spaces_are_kept_only_inside_quotes(project):
    project.graph("a>b").write(edges='src,dst\n x ,a\n"x ",a\n " x" ,a\n')
    assert project.one().ids() == {"a", "x", "x ", " x"}


@pytest.mark.parametrize(
    ("options", "cells"),
    [
        ({"thousands": ","}, ["1,234,567.5", "950", "-1,000"]),
        ({"thousands": ".", "decimal_comma": True}, ["1.234.567,5", "950", "-1.000"]),
        ({"thousands": " ", "decimal_comma": True}, ["1 234\u202f567,5", "950", "-1\u00a0000"]),
        ({"thousands": "'"}, ["1'234'567.5", "950", "-1'000"]),
    ],
)
def test_thousands_in_features_attributes_and_sql(project, options, cells):
    project.write(
        nodes=[{"id": node, "x": cell, "y": cell, "z": cell} for node, cell in zip("abc", cells, strict=True)]
    )
    nodes = {"csv": options, "attributes": {"y": "float64"}, "computed": {"half": "z / 2"}, "features": {"half": {}}}
    project.schema(n=nodes, sampling={"hops": ["all", {"fanout": "all", "where": "neighbor.y = -1000"}]})
    assert project.one().values("x") == {"a": [1234567.5], "b": [950], "c": [-1000]}
    assert project.one().values("half")["c"] == [-500]


def test_digits_that_are_not_in_threes_are_no_number(project):
    project.write(nodes='id,x\na,"1,23"\nb,2\nc,3\n').schema(n={"csv": {"thousands": ","}})
    assert 'nodes.csv:2: column x: "1,23" is not a number' in project.error()


def test_a_repeated_header_is_skipped_and_counted(project):
    project.graph("a>b").write(edges='src,dst\nb,a\n\ufeffsrc,dst\n"src","dst"\ndst,a\nc,dst\n')
    assert project.one().arrows() == ["b>a", "c>dst", "dst>a"]
    assert manifest(project.out)["dropped"] == {"edges.e": {"repeated header": 2}}
    assert "edges.csv:4: column dst" in project.write(edges="src,dst\nb,a\nsrc,dst\nc,\n").error()


def test_matrix_markets_size_is_no_edge(project):
    project.graph("a>b").write(samples="node\n2\n")
    project.file("g.mtx", "%%MatrixMarket matrix coordinate real general\n% remark\n2 2 1\n1 2 0.5\n")
    assert project.schema(e={"path": "g.mtx", "csv": {"names": ["src", "dst", "w"]}}).one().arrows() == ["1>2"]


def zipped(**members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return sink.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [("e.csv.xz", lzma.compress(b"src,dst\nc,a\n")), ("e.zip", zipped(e="src,dst\nc,a\n", **{"__MACOSX/e": ""}))],
)
def test_other_compressions(project, name, content):
    project.file(name, content)
    assert project.schema(e={"path": name}).one().arrows() == ["c>a"]
    project.file(name, content[:-25])
    assert f"{name}: cannot be read" in project.error()


@pytest.mark.parametrize(
    ("name", "content", "described"),
    [
        ("e.jsonl", '{"src": "a"}\n', "JSON Lines"),
        ("e.xlsx", zipped(a="", b=""), "spreadsheet"),
        ("e.npy", b"\x93NUMPY", "NumPy"),
        ("e.zip", zipped(a="", b=""), "a zip archive of 2 files"),
        ("e", b"ARROW1\0\0", "Feather"),
    ],
)
def test_another_format_is_named(project, name, content, described):
    project.file(name, content)
    assert described in project.schema(e={"path": name}).error()


def test_uuids_json_and_tensors(project):
    ids = [uuid.UUID(int=1), uuid.UUID(int=2**127 + 255)]
    uuids = pa.array([one.bytes for one in ids], pa.uuid())
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(4.0).reshape(2, 2))
    wide = pa.array([decimal.Decimal("1.5")] * 2, pa.decimal256(76, 38))
    project.file("n", parquet({"id": uuids, "x": wide, "j": pa.array(["[1,2]"] * 2, pa.json_()), "t": tensors}))
    project.write(edges=f"src,dst\n{ids[1]},{ids[0]}\n", samples=f"node\n{ids[0]}\n")
    sample = project.schema(n={"path": "n", "features": {"j": {"dim": 2}, "t": {"dim": 2}}}).one()
    assert sample.values("t") == {str(ids[0]): [0, 1], str(ids[1]): [2, 3]}
    assert (sample.values("j")[str(ids[1])], sample.values("x")[str(ids[1])]) == ([1, 2], [1.5])


def test_a_column_of_another_type_stops_a_build_only_if_it_is_used(project):
    project.file("s.parquet", parquet({"node": ["a"], "note": ["x"], "blob": [b"\xff"], "nested": [{"a": 1}]}))
    summary = ok("validate", "--schema", project.schema(samples={"path": "s.parquet"}).schema_file)
    assert "left out, as their types hold no numbers or text: blob, nested" in summary
    assert project.build()[0]["note"] == "x"
    assert 'the column "nested" is of type' in project.schema(samples={"path": "s.parquet", "id": "nested"}).error()


def test_attached_parts_may_differ_in_type(project):
    project.file("x/0.parquet", parquet({"y": [1]}))
    project.file("x/1.parquet", parquet({"y": [2.5, 3]}))
    project.schema(n={"attach": [{"path": "x"}], "features": {"y": {}}})
    assert project.one().values("y") == {"a": [1], "b": [2.5], "c": [3]}
