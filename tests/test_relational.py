"""Foreign keys, inherited times, computed columns, ages, mean fills and hops by edge type."""

import numpy as np
import pytest

import graphetl
from graphetl import Collate, Dataset, Graph
from graphetl.wire.proto import GraphFeature
from support import cli, manifest, merged, ok, read_dataset

RACING = {
    "nodes": {
        "driver": {"path": "drivers.csv", "id": "driverId"},
        "race": {"path": "races.csv", "id": "raceId", "time": "date"},
        "result": {
            "path": "results.csv",
            "references": {"raceId": "race", "driverId": "driver"},
            "time": {"from": "raceId"},
        },
    },
    "samples": {"path": "samples.csv", "root": {"type": "driver", "column": "driver"}, "time": "t"},
    "sampling": {"hops": ["all", "all"]},
}


@pytest.fixture
def racing(project):
    project.write(
        drivers="driverId,name\n1,Ann\n2,Bo\n",
        races="raceId,date,time\n1,2024-01-01,\n2,2024-01-11,12:00:00\n3,2024-02-01,\n",
        results="raceId,driverId,points\n1,1,10\n2,1,\n3,1,100\n2,,40\n",
        samples="driver,t,fold\n1,2024-01-21,train\n",
    )
    return lambda result=(), **changes: project.use(
        merged(merged(RACING, {"nodes": {"result": dict(result)}}), changes)
    )


def test_a_reference_makes_two_edge_types_with_its_rows_time_and_an_empty_cell_none(racing):
    project = racing()
    sample = project.one()
    assert {name: sample.arrows(name) for name in sample.edges} == {
        "result_raceId": [],
        "rev_result_raceId": ["1>0", "2>1"],
        "result_driverId": ["0>1", "1>1"],
        "rev_result_driverId": ["1>0", "1>1"],
    }
    assert graphetl.validate(project.schema_file).edges == {"result_raceId": 4, "result_driverId": 3}
    assert racing({"time": {"offset": "-11.5d"}}).one().ids("result") == {"0", "1", "2"}


def test_each_file_is_parsed_once(racing, monkeypatch):
    opened = []
    original = graphetl.tables.csv_file.CsvFile.blocks
    monkeypatch.setattr(
        "graphetl.tables.csv_file.CsvFile.blocks",
        lambda file, columns: opened.append(file.name) or original(file, columns),
    )
    racing().one()
    assert len(opened) == len(set(opened)) == 4


def test_an_unknown_key_follows_the_policy(racing):
    racing().write(results="raceId,driverId\n1,1\n1,9\n9,1\n")
    error = racing().error()
    assert 'results.csv:3: column driverId: "9" is not a driver in drivers.csv' in error
    assert "results.csv:4: column raceId" in error
    project = racing({"on_unknown_node": "drop"})
    assert project.one().ids("result") == {"0"}
    assert manifest(project.out)["dropped"] == {
        f"edges.result_{key}Id": {"unknown node": 1} for key in ("race", "driver")
    }
    assert (
        'results.csv:4: column raceId: "9" is a node that no table lists'
        in racing({"on_unknown_node": "create"}).error()
    )
    project.write(results="raceId,driverId\n1,1\n1,9\n")
    assert graphetl.validate(project.schema_file).nodes["driver"] == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"result": {"time": {"from": "driverId"}}}, "driverId refers to driver, which has no `time`"),
        ({"result": {"time": {"from": "race"}}}, 'time.from: "race" is not a known column that refers to a node'),
        ({"result": {"time": {"offset": 3}}}, "give it a unit, as in `offset: 3d`"),
        ({"result": {"time": {"offset": "soon"}}}, "a shift in time is a number"),
        ({"result": {"references": {"raceId": "races"}}}, 'did you mean "race"'),
        ({"result": {"references": {"other": "result"}}}, "nodes.result: a node table needs `id`"),
        ({"result": {"time": None}}, "fix: it refers to rows that have times: add `time: {from: <column>}`"),
        ({"driver": {"static": True}}, "`static` needs `references`"),
        ({"driver": {"features": {"a": {"type": "age"}}}}, "an age needs the `time` of driver"),
        ({"race": {"features": {"a": {"type": "age", "transform": "one_hot"}}}}, "an age is a float"),
        ({"result": {"features": {"points": {"dtype": "int64", "fill": "mean"}}}}, "or for floats `mean`"),
        (
            {"result": {"id": "points"}, "race": {"references": {"time": "result"}, "time": {"from": "time"}}},
            "the times form a circle, race from result from race",
        ),
        ({"race": {"computed": {"day": "date +"}}}, "nodes.race.computed.day: is not an SQL expression"),
        ({"race": {"computed": {"day": "MAX(date)"}}}, "cannot use MAX"),
        ({"race": {"computed": {"day": "date - date"}}}, "a duration has no unit"),
        (
            {"race": {"computed": {"day": "dates"}}},
            'races.csv:1: column dates: there is no such column; did you mean "date"',
        ),
        (
            {"driver": {"computed": {"n": "name + 1"}}},
            'drivers.csv:2: column name: "Ann" is not a number, so the column n has',
        ),
    ],
)
def test_a_mistake_is_refused_with_its_line(racing, changes, message):
    error = racing(nodes=changes).error()
    assert message in error
    assert error.split(":")[1].isdecimal()


def test_a_time_cannot_be_inherited_through_an_empty_reference(racing):
    error = racing().write(results="raceId,driverId\n1,1\n,2\n").error()
    assert 'results.csv:3: column raceId: "" is empty, but the row takes its time from it\n  fix: fill it in' in error
    assert racing({"where": "raceId IS NOT NULL"}).one().ids("result") == {"0"}


def test_rows_with_no_time_are_static_if_they_refer_to_no_timed_row_or_say_so(racing):
    assert len(racing({"time": None, "static": True}).one().ids("result")) == 3
    assert len(racing({"time": None, "references": {"raceId": None}}).one().ids("result")) == 3


def test_an_edge_table_inherits_too(racing):
    ends = {"source": {"type": "race", "column": "raceId"}, "target": {"type": "driver", "column": "driverId"}}
    edge = {"path": "results.csv", **ends, "where": "driverId IS NOT NULL", "time": {"from": "raceId", "offset": "10d"}}
    project = racing(
        nodes={"result": None}, edges={"ran": edge | {"features": {"age": {"type": "age"}}}}, sampling={"hops": [5]}
    )
    assert list(project.one().edges["ran"]) == [("1", "1", None, (("age", (10,)),))]
    ok("verify", project.out, "--schema", project.schema_file)


def test_a_computed_column_serves_wherever_a_column_does(racing):
    start = "date || ' ' || COALESCE(time, '00:00:00')"
    race = {
        "computed": {"start": start, "key": "'r' || raceId", "day": "EXTRACT(day FROM CAST(start AS TIMESTAMP))"},
        "id": "key",
        "time": "start",
        "where": "day > 1",
        "features": {"day": {"dtype": "int64"}, "age": {"type": "age"}},
    }
    result = {
        "computed": {"raceId": "'r' || raceId", "is_missing": "points IS NULL", "half": "points * 0.5"},
        "where": "raceId = 'r2'",
        "features": {"flags": {"columns": ["is_*", "half"], "fill": -1}},
    }
    samples = {"computed": {"label": "fold = 'train'", "note": "UPPER(fold)"}, "columns": {"label": {"dtype": "int64"}}}
    (row,) = racing(result, nodes={"race": race}, samples=samples, sampling={"hops": ["all"] * 3}).build()
    sample = row["graph_feature"]
    assert sample.nodes["race"] == {"r2": (("age", (9.5,)), ("day", (11,)))}
    assert sample.values("flags", "result") == {"1": [1, -1], "3": [0, 20]}
    assert (row["label"], row["note"], row["fold"]) == (1, "TRAIN", "train")


def test_a_computed_time_and_a_column_computed_from_the_time(racing):
    race = {"computed": {"month": "EXTRACT(month FROM date)"}, "features": {"month": {}}}
    samples = {"computed": {"later": "CAST(t AS DATE) + INTERVAL 20 DAY"}, "time": "later"}
    project = racing(nodes={"race": race}, samples=samples)
    assert project.one().values("month", "race") == {"1": [1], "2": [1], "3": [2]}
    ok("sample", project.out, "--out", project.folder / "new", "--roots", project.folder / "samples.csv")
    assert read_dataset(project.folder / "new")[0]["graph_feature"] == project.one()


def test_short_rows_are_filled_only_if_the_schema_says_so(racing):
    racing().write(races="raceId,date,time\n1,2024-01-01\n2,2024-01-11,1\n3,2024-02-01,1,2\n")
    assert "short_rows: fill" in racing().error()
    error = racing(nodes={"race": {"csv": {"short_rows": "fill"}}}).error()
    assert ("races.csv:2" in error, "races.csv:4: the row has 4 cells" in error) == (False, True)


def test_the_mean_is_that_of_the_training_values_that_are_present(racing):
    features = {"points": {"fill": "mean"}, "scaled": {"column": "points", "fill": "mean", "transform": "minmax"}}
    project = racing({"features": features}, sampling={"hops": ["all"] * 3})
    sample = project.one()
    assert sample.values("points", "result") == {"0": [10], "1": [25], "3": [40]}
    assert sample.values("scaled", "result") == {"0": [0], "1": [0.5], "3": [1]}
    project.write(results="raceId,driverId,points\n1,1,\n3,1,5\n")
    assert "features.points.fill: has no mean, as it is empty in all training rows" in project.error()
    graphetl.sample(project.out, project.folder / "new", at="2024-01-21", data=project.folder)
    assert read_dataset(project.folder / "new")[0]["graph_feature"].values("points", "result") == {"0": [25]}


def test_an_age_is_exact_and_is_fitted_on_training_samples(racing):
    features = {"exact": {"type": "age", "dtype": "float64"}, "scaled": {"type": "age", "transform": "zscore"}}
    features["bucket"] = {"type": "age", "transform": {"buckets": [15]}}
    project = racing({"features": features}, samples={"split": {"column": "fold"}})
    project.write(samples="driver,t,fold\n1,2024-01-21,train\n1,2024-02-01 00:00:00.000000001,test\n")
    train, test = (row["graph_feature"] for row in project.build())
    assert train.values("scaled", "result") == {"0": [1], "1": [-1]}
    assert train.values("bucket", "result") == {"0": [1], "1": [0]}
    assert test.values("exact", "result")["2"] == [1 / (86400 * 10**9)]
    ok("verify", project.out, "--schema", project.schema_file)
    assert manifest(project.out)["format_version"] == 2
    racing({"features": features, "time": {"offset": "-1s"}}, samples={"split": {"column": "fold"}})
    assert "has other features than in the tables" in cli("verify", project.out, "--schema", project.schema_file).err


@pytest.mark.parametrize(
    "options", [{}, {"features": "shared"}, {"samples": "live"}, {"features": "shared", "samples": "live"}]
)
@pytest.mark.parametrize("keeps_ids", [True, False])
def test_an_age_is_a_feature_like_any_other(racing, options, keeps_ids):
    features = {"age": {"type": "age"}, "points": {"fill": 0}}
    project = racing(
        {"features": features}, nodes={"race": {"features": {"age": {"type": "age"}}}}, output={"ids": keeps_ids}
    )
    project.write(samples="driver,t\n1,2024-01-21\n1,2024-01-02\n")
    data = project.dataset(**options)
    assert GraphFeature.FromString(data[1]["graph_feature"]).nodes["race"].features.dfs["age"].f32s.value == [1]
    layered = Collate(data.schema, layers=2)(data).graph
    assert sorted(layered.nodes["result"].features["age"][:, 0]) == [1, 10, 20]
    aggregated = Collate(data.schema, layers=1, aggregate="sum")(data).graph
    assert aggregated.x_neighbors["result_driverId"].tolist() == [[30, 10], [1, 10]]
    assert [batch.graph.nodes["race"].features["age"].sum() for batch in graphetl.Loader(data, 1)] == [30, 1]
    ok("agl", "export", project.out, project.folder / "agl")
    ok("inspect", project.out, "--html", project.folder / "page.html")


@pytest.mark.extras
def test_the_whole_graph_has_the_ages_at_its_time(racing):
    pytest.importorskip("torch_geometric")
    project = racing(nodes={"race": {"features": {"age": {"type": "age"}}}})
    project.dataset(samples="live")
    assert Graph(project.out).to_pyg()["race"].x.tolist() == [[20], [10], [0]]
    assert Graph(project.out).to_pyg("2024-01-02")["race"].x.tolist() == [[1], [0], [0]]


def test_latest_takes_the_newest_edges_and_draws_static_ones_by_chance(racing):
    assert racing(sampling={"hops": [{"fanout": 1, "method": "latest"}]}).one().ids("result") == {"1"}
    project = racing({"time": None, "static": True}, sampling={"hops": [{"fanout": 1, "method": "latest"}]})
    project.write(samples="driver,t\n" + "1,2024-01-21\n" * 40)
    assert {node for row in project.build() for node in row["graph_feature"].ids("result")} == {"0", "1", "2"}


def test_a_window_follows_the_references_own_time(racing):
    project = racing({"time": {"offset": "15d"}}, sampling={"window": "6d"})
    assert project.one().ids("race") == {"1"}


@pytest.mark.parametrize(
    ("hop", "message"),
    [
        ({"fanout": {"result_driver": 1}}, 'fanout.result_driver: "result_driver" is not a known edge type'),
        ({"fanout": {"result_driverId": -1}}, "a fanout is `all` or a whole number"),
        ({"fanout": {"result_driverId": 1}, "edges": "result_driverId"}, "names them already"),
        ({"fanout": {"result_driverId": 0}}, "can match no edge"),
        ({"method": "latest", "by": "time"}, "needs `method: weighted`"),
    ],
)
def test_a_bad_hop(racing, hop, message):
    assert message in racing(sampling={"hops": [hop]}).error()


def test_a_table_that_the_hops_cannot_reach_is_reported_and_stops_nothing(racing):
    race = {
        "features": {"raceId": {"transform": "zscore"}, "age": {"type": "age", "transform": "minmax", "fill": "mean"}}
    }
    project = racing(nodes={"race": race}, sampling={"hops": [5]})
    assert "the hops cannot reach nodes.race" in ok("build", "--schema", project.schema_file, "--out", project.out)
    assert np.isclose(manifest(project.out)["transforms"]["nodes.race.features.raceId"]["mean"], 1.5)
    assert len(Dataset(project.out)) == 1
