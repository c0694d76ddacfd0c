"""A forecast's samples and labels, against DuckDB."""

import re
import tempfile

import pytest
from databases import Database, found_in
from hypothesis import given, note, settings
from jobs import CHOICES, ONE_FAILURE

import graphetl
from graphetl import Collate, Dataset, Graph
from support import ROOT, Project, cli, manifest, merged, ok, read_dataset, run_python, samples_of, shared


@given(CHOICES)
@settings(ONE_FAILURE, max_examples=settings().max_examples * 2)
def test_samples_ages_and_labels_of_random_databases(rng):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        database = Database(rng, project)
        note(project.schema_file.read_text())
        labels = database.labels()
        if database.is_default_grid_sparse():
            assert "have no event in their horizon" in project.error()
            return
        if not any(split != "test" for _, split in labels.values()):
            assert any(text in project.error() for text in ("has no time", "makes no samples", "no training data"))
            return
        rows = project.build()
        days = {str(database.day(day)): day for day in range(21)}
        by_key = {(int(row["id"]), days[row["time"]]): row for row in rows}
        assert (len(rows), by_key.keys()) == (len(labels), labels.keys())
        for key, row in by_key.items():
            assert (row["label"], row["_split"]) == (pytest.approx(float(labels[key][0])), labels[key][1])
            ages, edges = database.expected(*key)
            assert found_in(row["graph_feature"]) == (pytest.approx(ages), edges)
        assert graphetl.verify(project.out, project.schema_file).samples == len(rows)

        expected = [row["graph_feature"] for row in rows]
        options = rng.choice([{"features": "shared"}, {"samples": "live"}, {"features": "shared", "samples": "live"}])
        data = project.dataset(**options)
        for given_rows in (data, list(data)):
            assert samples_of(Collate(data.schema)(given_rows).graph) == expected
        assert graphetl.verify(project.out, project.schema_file).samples == len(rows)
        if "samples" in options:
            batch = Graph(project.out).sample([row["id"] for row in rows], time=[row["time"] for row in rows])
            assert samples_of(batch.graph) == expected
        graphetl.sample(project.out, project.folder / "new", at=rows[0]["time"], features="inline")
        assert expected[0] in [row["graph_feature"] for row in read_dataset(project.folder / "new")]


SHOP = {
    "nodes": {
        "user": {"path": "users.csv", "id": "user"},
        "sale": {"path": "sales.csv", "references": {"user": "user"}, "time": "at"},
    },
    "samples": {
        "root": "user",
        "forecast": {"times": {"start": "2024-01-01"}, "events": "sale", "horizon": "10d", "label": "SUM(amount)"},
    },
    "sampling": {"hops": ["all"]},
}
SALES = "user,at,amount\na,2024-01-01,1\na,2024-01-10 23:59:59,2\na,2024-01-11,4\nb,2024-01-25,8\nb,2024-01-31,16\n"


@pytest.fixture
def shop(project):
    project.write(users="user\na\nb\n", sales=SALES)
    return lambda forecast=(), **changes: project.use(
        merged(merged(SHOP, {"samples": {"forecast": dict(forecast)}}), changes)
    )


def labels_of(rows):
    return [(row["user"], row["time"], row["label"]) for row in rows]


def test_the_horizon_holds_its_start_and_not_its_end_and_the_grid_ends_with_the_last_whole_one(shop):
    project = shop()
    rows = project.build()
    assert labels_of(rows) == [("a", "2024-01-01", 3), ("a", "2024-01-11", 4), ("b", "2024-01-21", 8)]
    assert [len(row["graph_feature"].nodes["sale"]) for row in rows] == [0, 2, 0]
    assert manifest(project.out)["dropped"] == {"samples": {"the label is NULL": 3}}
    assert "every label is what its events give" in ok("verify", project.out, "--schema", project.schema_file)


def test_a_later_end_is_followed_with_a_note(shop):
    project = shop({"times": {"end": "2024-01-31"}})
    assert labels_of(project.build())[-1] == ("b", "2024-01-31", 16)
    assert "the events end before the horizon does for 1 of the times" in manifest(project.out)["notes"][0]


@pytest.mark.parametrize("split", [{"before": {"train": "2024-01-11"}}, {"chronological": {"train": 0.4, "test": 0.6}}])
def test_a_label_never_reaches_into_a_later_split(shop, split):
    project = shop({"times": {"every": "5d"}, "label": "COUNT(*)"}, samples={"split": split})
    rows = project.build()
    assert {row["time"] for row in rows if row["_split"] == "train"} == {"2024-01-01"}
    assert min(row["time"] for row in rows if row["_split"] == "test") == "2024-01-11"
    assert manifest(project.out)["dropped"] == {"samples": {"the horizon reaches into a later split": 2}}


def test_events_may_be_edges_and_a_root_that_they_create_exists_only_after_its_first(shop):
    ends = {"source": {"type": "price", "column": "amount"}, "target": {"type": "user", "column": "user"}}
    edges = {"pays": {"path": "sales.csv", "time": "at", **ends}}
    nodes = {"user": {"path": None, "id": None}, "sale": None, "price": {}}
    project = shop({"events": "pays", "label": "COUNT(*)"}, nodes=nodes, edges=edges)
    assert labels_of(project.build()) == [("a", "2024-01-11", 1), ("a", "2024-01-21", 0)]


@pytest.mark.parametrize(
    ("label", "column", "dtype", "first"),
    [
        ("COUNT(*) > 1", None, "int64", 1),
        ("AVG(amount)", None, "float64", 1.5),
        ("AVG(amount)", {"dtype": "float32"}, "float32", 1.5),
        ("SUM(double)", {"transform": {"buckets": [5, 7]}}, "int64", 1),
        ("SUM(amount)", {"transform": "category"}, "int64", 0),
        ("MAX(EXTRACT(hour FROM at))", None, "int64", 23),
    ],
)
def test_the_labels_type(shop, label, column, dtype, first):
    changes = {"samples": {"columns": {"label": column}}} if column else {}
    project = shop({"label": label}, nodes={"sale": {"computed": {"double": "amount * 2"}}}, **changes)
    data = project.dataset()
    assert (data.schema.columns["label"].dtype, data[0]["label"]) == (dtype, first)
    assert graphetl.verify(project.out, project.schema_file).samples == len(data)


@pytest.mark.parametrize(
    ("forecast", "message"),
    [
        ({"label": "amount"}, "samples.forecast.label: reads amount outside an aggregate"),
        ({"label": "1 + 1"}, "samples.forecast.label: is no aggregate"),
        ({"label": "SUM(MAX(amount))"}, "an aggregate inside another"),
        ({"label": "MEDIAN(amount)"}, "cannot use MEDIAN\n  fix: use COUNT, SUM"),
        ({"label": "SUM(amount"}, "is not an SQL expression"),
        ({"label": "SUM(amount, 2)"}, "takes one argument"),
        ({"label": "MAX(at)"}, "is no number to aggregate"),
        ({"label": "SUM(price)"}, "sales.csv:1: column price: there is no such column"),
        ({"label": "SUM(user)"}, 'sales.csv:2: column user: "a" is not a number, so the label has no answer'),
        ({"label": "CASE WHEN COUNT(*) > 0 THEN 'x' END"}, "must be a number"),
        ({"label": "LN(COUNT(*))"}, "samples.forecast.label"),
        ({"times": {"every": "1s"}}, "samples.forecast.times: has 1,728,001 times, and the limit is 1,000,000"),
        ({"times": {"start": "2024-02-01"}}, "the events end less than a horizon after `start`"),
        ({"times": {"start": "soon"}}, 'times.start: "soon" is not a time'),
        ({"horizon": 10}, "give it a unit, as in `horizon: 10d`"),
        ({"horizon": "-1d"}, "is a positive number"),
        ({"events": "sales"}, 'did you mean "sale"'),
        ({"events": "user"}, "no column of user refers to the root type"),
        ({"via": "at"}, '"at" is not a known column that refers to user'),
    ],
)
def test_a_bad_forecast_is_refused_with_its_line(shop, forecast, message):
    error = shop(forecast).error()
    assert message in error
    assert error.split(":")[1].isdecimal()


def test_what_else_a_forecast_refuses(shop, monkeypatch):
    two = {"sale": {"references": {"amount": "user"}}}
    assert "user, amount all refer to user: name one with `via`" in shop(nodes=two).error()
    assert "sale needs `time`" in shop(nodes={"sale": {"time": None}}).error()
    assert "cannot be combined with `forecast`" in shop(samples={"path": "users.csv"}).error()
    assert "is split with `before`" in shop(samples={"split": {"column": "user"}}).error()
    monkeypatch.setattr("graphetl.limits.FORECAST_SAMPLES", 5)
    assert "would make 6 samples, and the limit is 5" in shop().error()


def test_verify_finds_a_wrong_label_and_an_event_in_its_sample(shop, monkeypatch):
    project = shop()
    project.dataset()
    project.write(sales=SALES.replace("2024-01-10 23:59:59", "2024-01-12"))
    error = cli("verify", project.out, "--schema", project.schema_file).err
    assert "its label is not the tables'" in error
    assert "is not before the sample's time" in error

    runs = graphetl.tasks.events.Events.runs
    monkeypatch.setattr(
        "graphetl.tasks.events.Events.runs", lambda self, roots, since, until: runs(self, roots, since, until + 1)
    )
    project.dataset()
    assert "its label is not what its events give" in cli("verify", project.out, "--schema", project.schema_file).err


def test_new_tables_need_not_have_the_labels_columns(shop):
    project = shop()
    project.dataset()
    project.write(sales="user,at\nb,2025-01-01\n")
    ok("sample", project.out, "--out", project.folder / "new", "--at", "2025-02-01", "--data", project.folder)
    data = Dataset(project.folder / "new")
    assert [len(sample.nodes["sale"]) for sample in samples_of(Collate(data.schema)(data).graph)] == [0, 1]


def test_the_page_draws_the_references_and_the_labels_rate(shop):
    project = shop({"label": "COUNT(*) > 0", "times": {"start": "2023-12-22"}})
    project.dataset()
    ok("inspect", project.out, "--html", project.folder / "page.html")
    page = (project.folder / "page.html").read_text()
    means = re.findall(r"from (\S+): (\S+) in 2 samples", page)
    assert means == [("2023-12-22", "0"), ("2024-01-01", "0.5"), ("2024-01-11", "0.5"), ("2024-01-21", "0.5")]
    assert re.findall(r'class="name">(\w+)<', page) == ["user", "sale"]
    assert page.count("<g><title>user</title><polyline") == 1


def test_formula_1_as_it_is_has_the_published_numbers_of_test_samples(tmp_path):
    schema = ROOT / "benchmarks/workloads/f1.yaml"
    assert len(schema.read_text().splitlines()) <= 60
    assert graphetl.build(schema, tmp_path / "out", data=shared("data", "f1")).samples["test"] == 702
    assert graphetl.verify(tmp_path / "out", schema, data=shared("data", "f1")).against_tables


def test_the_summary_shows_the_grid_the_labels_and_a_split_that_the_horizon_empties(shop):
    split = {"before": {"train": "2024-01-11", "val": "2024-01-16"}}
    project = shop({"label": "COUNT(*)"}, samples={"split": split})
    summary = ok("validate", "--schema", project.schema_file)
    assert "forecast: 3 times from 2024-01-01 to 2024-01-21; labels from 0 to 2, mean 0.667" in summary
    assert "no sample is in the split val" in summary


def test_a_row_that_is_dated_before_its_event_is_warned_of(shop):
    item = {"path": "items.csv", "references": {"sale": "sale"}, "time": {"from": "sale", "offset": "-1d"}}
    project = shop(nodes={"sale": {"id": {"row_number_from": 0}}, "item": item}).write(items="sale\n0\n")
    assert "`offset` dates item before its sale" in ok("validate", "--schema", project.schema_file)


@pytest.mark.parametrize("name", ["time", "sample_id"])
def test_a_root_column_with_the_name_of_another_can_be_renamed(shop, name):
    project = shop(nodes={"user": {"id": name}}).write(users=f"{name}\na\nb\n")
    assert "give the roots' column another name" in project.error()
    project = shop(nodes={"user": {"id": name}}, samples={"root": {"type": "user", "column": "user"}})
    assert labels_of(project.build())[0] == ("a", "2024-01-01", 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"samples": {"forecast": {"label": "SUM(DISTINCT amount)"}}}, "only COUNT takes it"),
        ({"samples": {"forecast": {"label": "SUM(amont)"}}}, "the label reads it"),
        ({"nodes": {"sale": {"computed": {"a": "b + 1", "b": "amount"}}}}, "so move b up"),
        ({"nodes": {"user": {"where": "user = 'a'"}}}, "is not a user in users.csv that passes its `where`"),
        ({"sampling": {"hops": [{"fanout": {"rev_sale_user": 1}}]}}, "from user, it can follow only sale_user"),
    ],
)
def test_a_message_points_at_the_mistake(shop, changes, message):
    assert message in shop(**changes).error()


def write_step_forecast(project, edges, edge_keys=(), **forecast):
    project.graph(edges, "src,dst,t")
    forecast = {"events": "e", "horizon": 1, "label": "COUNT(*)", **forecast}
    samples = {"path": None, "root": {"type": "n"}, "forecast": forecast}
    return project.schema(e={"time": "t", **dict(edge_keys)}, samples=samples)


@pytest.mark.parametrize("via", [None, "src", "dst"])
@pytest.mark.parametrize("events", ["a>b,5 c>c,5", "b>a,5 c>c,5", "a>b,5 b>a,5 c>c,5"])
def test_an_undirected_event_counts_once_for_each_end(project, events, via):
    times = {"start": 5, "end": 5}
    rows = write_step_forecast(project, f"a>b,1 c>d,1 {events}", {"undirected": True}, times=times, via=via).build()
    assert {row["graph_feature"].roots["n"][0]: row["label"] for row in rows} == {"a": 1, "b": 1, "c": 1, "d": 0}
    assert graphetl.verify(project.out, project.schema_file).samples == 4


@pytest.mark.parametrize(("last_time", "expected"), [("2004", "2004"), ("2004.5", "2003")])
def test_the_default_grid_includes_the_last_complete_step(project, last_time, expected):
    edges = f"a>b,2001 a>b,2002 a>b,2003 a>b,{last_time}"
    assert write_step_forecast(project, edges, times={"start": 2002}, via="src").build()[-1]["time"] == expected


def test_a_default_grid_that_is_mostly_without_events_asks_for_an_end(shop):
    error = shop().write(sales=SALES + "a,2099-12-31,1\n").error()
    assert "have no event in their horizon\n  fix: set `end`" in error
    assert len(shop({"times": {"end": "2024-01-21"}}).build()) == 3


@pytest.mark.large
def test_verifying_overlapping_horizons_needs_about_the_memory_of_the_build(project):
    edges = " ".join(f"u{index % 20}>u{index % 19},{index % 701}" for index in range(200_000))
    write_step_forecast(project, edges, times={"start": 1, "every": 1}, via="src", horizon=90)
    project.use(project.schema_file.read_text().replace("\n  - all\n  - all", " []"))

    def measure_peak_memory(call):
        code = (
            f"import graphetl\ngraphetl.{call}\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        return int(run_python("-c", code, cwd=project.folder).stdout)

    build_peak = measure_peak_memory("build('schema.yaml', 'out', samples='live')")
    assert measure_peak_memory("verify('out', 'schema.yaml')") < 2 * build_peak
