"""What `init` makes of tables in no fixed layout, and what it says of its guesses."""

import gzip
import re
from dataclasses import dataclass

import duckdb
import pytest
import yaml

import graphetl
from support import cli, shared

RING = "src,dst\n" + "".join(f"n{i},n{(i + 1) % 12}\n" for i in range(12))


@dataclass
class Inferred:
    text: str
    said: str
    schema: dict
    found: object


def initialised(project, *arguments):
    result = cli("init", *arguments)
    assert result.code == 0, result.out + result.err
    found = graphetl.validate(project.use(result.out).schema_file)
    return Inferred(result.out, result.err, yaml.safe_load(result.out), found)


@pytest.fixture
def init(project):
    def run(*options, **tables):
        for name, content in tables.items():
            project.file(f"in/{name}" if "." in name else f"in/{name}.csv", content)
        return initialised(project, project.folder / "in", *options)

    return run


def rows(header, row, count=12):
    return header + "\n" + "".join(row(i) + "\n" for i in range(count))


def at(schema, dotted):
    for key in dotted.split("."):
        schema = (schema or {}).get(key)
    return schema


@pytest.mark.parametrize(
    ("case", "expected", "said"),
    [
        ("02-init-label-as-feature", {"nodes.node.features": {"x": {}}}, "predict is_fraud"),
        ("08-init-wrong-root", {"samples.root": "id"}, "the label is kind"),
        ("10-init-users-become-movies", {"edges.ratings.source.type": "user"}, "movie 8, user 3"),
        ("12-init-drops-partitions", {"edges.edge.time": "day"}, "edge 4"),
        ("14-init-drops-gephi-file", {"edges.family.undirected": True}, "family 1, friends 2"),
        ("15-init-gephi", {"edges.edge.undirected": True, "samples.columns": None}, "no column is named as a label"),
        ("16-init-triples", {"edges.edge.target": "column_3", "samples.split.column": "fold"}, "edge 7"),
        ("17-init-decimal-comma", {"nodes.node.csv.decimal_comma": True, "nodes.node.features.age": {}}, "decimal"),
        ("18-init-thousands", {"nodes.node.csv.thousands": ",", "nodes.node.features.age": {}}, "thousands"),
        ("19-init-header-as-edge", {"edges.graph.source": "drug1"}, "graph 3"),
        ("20-init-elliptic", {"nodes.tx.id": "column_1", "edges.edge.source": "txId1"}, "unknown marks a row"),
        ("21-init-isfraud", {"samples.columns.label.column": "isFraud"}, "for each node"),
        ("22-init-ids-as-features", {"nodes.node.features": {"score": {}}}, "parent_id"),
        ("23-init-minus-one-label", {}, "-1 is a class, but may mean unlabelled"),
        ("29-mtx-size-line", {}, "edge 4"),
        ("37-init-encoding", {"samples.root": "id"}, "pass --encoding"),
        ("38-init-jodie", {"edges.wiki.time": "timestamp", "samples.columns.label.column": "state_label"}, "wiki 4"),
        ("39-init-numpy-vectors", {"nodes.node.features.emb.dim": 20}, "node 4"),
        ("41-init-skips-zip", {"nodes.node.features.age": {}}, "node 4"),
    ],
)
def test_tables_that_once_misled_it(project, case, expected, said):
    folder = shared("faults/tables", case)
    paths = re.search(r"graphetl init (.*) >", (folder / "EXPECTED.txt").read_text())[1].split()
    inferred = initialised(project, *(folder / path for path in paths))
    assert {key: at(inferred.schema, key) for key in expected} == expected
    assert said in inferred.said
    assert "on_unknown_node" not in inferred.text


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_a_partitioned_folder_is_one_table(project, init, form):
    project.file("in/follows/_SUCCESS", "")
    edges = "SELECT 'u' || i % 30 src, 'u' || (i * 7 + i // 30) % 30 dst, '2024-01-0' || 1 + i % 3 AS day FROM range(90) t(i)"
    duckdb.sql(
        f"COPY ({edges}) TO '{project.folder}/in/follows' (FORMAT {form}, PARTITION_BY (day), OVERWRITE_OR_IGNORE)"
    )
    inferred = init(users=rows("id,age", lambda i: f"u{i},{i}", 30))
    assert (inferred.found.nodes, inferred.found.edges) == ({"user": 30}, {"follows": 90})
    assert inferred.schema["edges"]["follows"]["path"] == f"{project.folder}/in/follows"
    assert "chronological" in inferred.schema["samples"]["split"]


def test_files_of_one_shape_are_one_table_if_their_names_agree(init):
    inferred = init(calls_2023=RING, calls_jan_2024=RING, mails=RING, calls_2025="src,dst,w\nn1,n5,2\n")
    assert sorted(inferred.found.edges.values()) == [1, 12, 24]


def test_files_that_are_named_for_splits_are_the_splits(init):
    def labels(first):
        return rows("id,label", lambda i: f"n{first + i},{i % 2}", 4)

    inferred = init(edges=RING, labels_train=labels(0), labels_valid=labels(4), labels_test=labels(8))
    assert inferred.found.samples == {"test": 4, "train": 4, "val": 4}


def test_every_other_file_is_named_with_its_reason(init):
    others = {
        "notes.md": "# Notes",
        "features.json": '{"0": [1, 2]}',
        "x.npy": b"\x93NUMPY",
        "prices.csv": "price,tax\n1.5,0.2\n1.5,0.2\n",
        "empty.csv": "",
        "broken.csv.gz": gzip.compress(RING.encode())[:30],
        "_temporary/0/edges.csv": RING,
    }
    inferred = init(edges=RING, **others)
    reasons = dict(re.findall(r"^not used: \S*/in/(\S+): (.*)", inferred.said, re.MULTILINE))
    assert reasons.keys() == {name.partition("/")[0] for name in others}
    assert "is JSON" in reasons["features.json"]
    assert "no key" in reasons["prices.csv"]
    assert inferred.text.count("# not used") == len(others)


def test_another_encoding_is_for_the_files_that_need_it(init):
    nodes = rows("id,city", lambda i: f"n{i},Málaga").encode("utf-16")
    assert "pass --encoding" in init(edges=RING, nodes=nodes).said
    inferred = init("--encoding", "utf-16")
    assert "city" in inferred.schema["nodes"]["node"]["features"]
    assert "csv" not in inferred.schema["edges"]["edge"]


SHOP = {
    "users": rows("id,age,is_active,spend", lambda i: f"{i},{20 + i},{i % 2},{i / 2}"),
    "items": rows("id,is_active", lambda i: f"{i},{i % 2}"),
    "buys": rows("user_id,item_id,stars", lambda i: f"{i},{i * 5 % 12},{1 + i % 2}"),
}


def test_the_options_choose_the_task(init):
    assert "--label COLUMN or --root TYPE" in init(**SHOP).said
    inferred = init("--label", "is_active", "--root", "item")
    assert (inferred.schema["samples"]["root"], "guessed" in inferred.said) == ({"type": "item"}, False)
    inferred = init("--label", "spend")
    assert inferred.schema["nodes"]["user"]["features"].keys() == {"age", "is_active"}
    assert init("--label", "stars").schema["samples"]["edge"] == "buys"


def test_classes_count_from_zero(project, init):
    init("--label", "stars", **SHOP)
    assert {row["label"] for row in project.build()} == {0, 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "nothing"], '--label: no table has "nothing"'),
        (["--root", "users"], 'did you mean "user"?'),
        (["--encoding", "morse"], "is not an encoding"),
    ],
)
def test_an_option_that_names_nothing(project, init, options, message):
    init(**SHOP)
    result = cli("init", project.folder / "in", *options)
    assert (result.code, result.out, message in result.err) == (1, "", True)


def test_a_link_that_is_there_both_ways_is_one_sample(init):
    inferred = init(edges=RING + "".join(f"n{(i + 1) % 12},n{i}\n" for i in range(12)))
    assert inferred.schema["edges"]["edge"]["undirected"] is True
    assert sum(inferred.found.samples.values()) == 2 * 12


def test_many_unknown_ids_lose_no_row(init):
    inferred = init(edges=RING, nodes=rows("id,x", lambda i: f"n{i},{i}", 8))
    assert (inferred.found.nodes, inferred.found.edges, inferred.found.dropped) == ({"node": 12}, {"edge": 12}, {})
    assert "name nodes that their table lacks" in inferred.said


def test_a_key_with_gaps_that_pandas_saved_as_floats(init):
    inferred = init(staff=rows("id,manager_id,label", lambda i: f"{i},{f'{i // 3}.0' if i else ''},{i % 2}"))
    assert inferred.found.edges == {"staff_manager_id": 11}


def test_more_columns_for_the_same_rows_are_attached(init):
    inferred = init(**SHOP, user_profiles=rows("user_id,height", lambda i: f"{i},1.{i}"))
    assert inferred.found.nodes.keys() == {"user", "item"}
    assert "height" in inferred.schema["nodes"]["user"]["features"]


def test_edges_may_name_nodes_by_a_second_unique_column(init):
    inferred = init(edges=RING, users=rows("id,login,age", lambda i: f"{100 + i},n{i},{i}"))
    assert (inferred.schema["nodes"]["user"]["id"], inferred.found.nodes) == ("login", {"user": 12})


def test_a_table_that_is_joined_to_nothing_is_pointed_out(init):
    assert "users.csv: no other table names its rows" in init(edges=RING, users=SHOP["users"]).said


@pytest.mark.parametrize(
    "time_of", [lambda i: f"2024-01-{10 + i}", lambda i: 1700000000 + i, lambda i: i, lambda i: i / 4]
)
def test_a_labelled_event_sees_its_own_references_and_nothing_later(project, init, time_of):
    init(payments=rows("payment_id,user_id,time,is_fraud", lambda i: f"p{i},u{i % 2},{time_of(i)},{i % 2}"))
    sample = next(row for row in project.build() if row["payment_id"] == "p4")["graph_feature"]
    assert (sample.ids("user"), sample.ids("payment")) == ({"u0"}, {"p0", "p2", "p4"})


@pytest.mark.parametrize(
    ("header", "row", "ends"),
    [
        ("step,kind,amount,nameOrig,nameDest", "{i},k{few},1.5,C{a},C{b}", ("nameOrig", "nameDest")),
        ("From Bank,Account,To Bank,Account", "{few},A{a},{few},A{b}", ("Account", "Account_2")),
        ("relation,x_index,x_source,y_index,y_source", "r{few},{a},NCBI,{b},NCBI", ("x_index", "y_index")),
        ("Person.id|Person.id", "{a}|{b}", ("Person.id", "Person.id_2")),
        ("kind,first,second", "k{few},v{a},v{b}", ("first", "second")),
    ],
)
def test_the_ends_are_the_columns_that_vary(init, header, row, ends):
    inferred = init(data=rows(header, lambda i: row.format(i=i, few=i % 3, a=i % 50, b=i * 7 % 51), 200))
    (edge,) = inferred.schema["edges"].values()
    assert (edge["source"], edge["target"]) == ends


def test_a_list_of_places_beside_the_graph_is_no_edge_type(init):
    inferred = init(**SHOP, places=rows("zip,city", lambda i: f"Z{i % 20},C{i % 15}", 60))
    assert "places.csv: it has no key" in inferred.said


def test_a_year_a_month_and_a_day_are_one_date(init):
    inferred = init(edges=rows("src,dst,year,month,day", lambda i: f"n{i},n{i + 1},2024,{1 + i},5"))
    assert (inferred.schema["edges"]["edge"]["time"], "val" in inferred.found.samples) == ("date", True)


def test_a_date_that_other_tables_contradict_is_no_time(init):
    users = rows("user_id,create_date", lambda i: f"{i},2025-01-01")
    inferred = init(users=users, calls=rows("from_user,to_user,date", lambda i: f"{i},{(i + 1) % 12},2024-01-{10 + i}"))
    assert "create_date is not its `time`" in inferred.said


def test_a_row_with_an_empty_end_is_no_edge(init):
    assert init(edges=RING + "n1,\n,n2\n").found.edges == {"edge": 12}


def test_a_stray_cell_that_keeps_a_column_from_being_read_is_shown(init):
    edges = rows("src,dst,amount,date", lambda i: f"n{i},n{i + 1},{i}.5,2024-01-{10 + i}", 20) + "n1,n5,#DIV/0!,soon\n"
    said = init(edges=edges).said
    assert 'amount is not read as numbers, because of 1 cell such as "#DIV/0!"' in said
    assert 'date is not read as dates, because of 1 cell such as "soon"' in said


def test_lap_times_are_no_sparse_feature(init):
    inferred = init(edges=RING, nodes=rows("id,lap,words", lambda i: f"n{i},1:2{i}.5,1:0.5 {i + 2}:1"))
    assert inferred.schema["nodes"]["node"]["features"] == {"words": {"type": "sparse_kv", "dim": 14}}


@pytest.mark.parametrize("name", ['"price\n(USD)"', "*", "^a.*$", "~label2"])
def test_an_odd_name_is_one_column(project, init, name):
    init(edges=RING, nodes=rows(f"id,{name},z,label", lambda i: f"n{i},{i}.5,-{i}.25,{i % 2}"))
    assert [feature.dim for feature in project.dataset().schema.nodes["node"].features.values()] == [1, 1]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (rows("", lambda i: f"{i}::{i * 5 % 12}::4::97830076{i % 10}").lstrip(), {"separator": "::", "header": False}),
        (rows("src,dst,note", lambda i: f'a{i},a{i + 1},"say \\"hi\\", ok"'), {"escape": "\\"}),
        (rows("src\tdst\tnote", lambda i: f'a{i}\ta{i + 1}\t"Weird Al" Y'), {"quote": ""}),
        ("Export of May\n\n" + RING, None),
    ],
)
def test_how_a_file_is_written(init, text, keys):
    inferred = init(edges=text)
    assert (inferred.schema["edges"]["edge"].get("csv"), inferred.found.edges) == (keys, {"edge": 12})


def test_a_schema_that_does_not_build_is_printed_with_its_problems(project):
    edges = rows("src,dst,date", lambda i: f"n{i},n{i + 1},01/0{1 + i % 9}/2024")
    result = cli("init", project.file("in/edges.csv", edges))
    assert (result.code, "time: date" in result.out) == (1, True)
    assert "the schema does not build yet:" in result.err
    assert "time_format" in result.err


def test_of_a_large_table_only_the_start_is_read(init, monkeypatch):
    monkeypatch.setattr("graphetl.tables.csv_file.BLOCK_BYTES", 1 << 14)
    for module in ("finding", "checking"):
        monkeypatch.setattr(f"graphetl.inference.{module}.MOST_BYTES", 1 << 14)
    users = rows("user_id,x,label", lambda i: f"{i},{i},{i % 2}", 9000)
    inferred = init(users=users, follows=rows("from_user_id,to_user_id", lambda i: f"{i},{8999 - i}", 9000))
    assert "`graphetl validate` checks the rest" in inferred.said
    assert (inferred.found.nodes, inferred.found.dropped) == ({"user": 9000}, {})
    assert "on_unknown_node" not in inferred.text


@pytest.mark.large
@pytest.mark.parametrize("name_of", [lambda i: f"f{i}", lambda i: f"G{i * 7919 % 99991:X}z"])
def test_fifty_thousand_columns_are_one_feature(init, name_of):
    header = ",".join(["id", *map(name_of, range(50_000))])
    inferred = init(edges=RING, nodes=rows(header, lambda i: f"n{i}" + f",{i}.5" * 50_000))
    assert len(inferred.schema["nodes"]["node"]["features"]) == 1


def test_an_untimed_edge_table_between_timed_nodes_is_static_with_a_warning(init):
    users = [{"user_id": f"n{index}", "joined": f"2020-01-{index + 1:02}"} for index in range(12)]
    labels = [{"user_id": f"n{index}", "date": f"2024-02-{index + 1:02}", "label": index % 2} for index in range(12)]
    inferred = init(users=users, reports=RING, labels=labels)
    assert inferred.schema["edges"]["reports"]["static"] is True
    assert "it has no time" in inferred.said
