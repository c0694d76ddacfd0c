"""Every time has one reading, an instant or a step, and the two never meet."""

import random
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import settings

import graphetl
from graphetl.tables import csv_file
from support import Project, manifest, ok


def timed(project, edge_times, sample_time, e=None, samples=None, **sampling):
    """Edges from b, c, d ... into the one sample's root."""
    project.graph(" ".join(f"{'bcdefg'[i]}>a,{time}" for i, time in enumerate(edge_times.split())), "src,dst,t")
    project.write(samples=f"node,t\na,{sample_time}\n")
    return project.schema(e={"time": "t", **(e or {})}, samples={"time": "t", **(samples or {})}, sampling=sampling)


def seen(project):
    return "".join(sorted(project.one().ids() - {"a"}))


@pytest.mark.parametrize(
    "edges",
    [
        "20240105 20240305",
        "202401 202403",
        "20240105093000 20240305093000",
        "20240105 99991231",
        "20240105093000123 20240305",
    ],
)
@pytest.mark.parametrize("sample", ["1706745600", "1706745600000", "2024-02-01", "20240201", "20240201120000"])
def test_digits_that_spell_dates_are_dates(project, edges, sample):
    assert seen(timed(project, edges, sample)) == "b"
    assert manifest(project.out)["times"]["edges.e.t"] == {"kind": "instant", "written": "dates as digits"}


def test_digit_dates_beside_a_window_a_split_and_a_filter(project):
    assert seen(timed(project, "20230105 20240131", 20240201, window="30d")) == "c"
    assert seen(timed(project, "20230105 20240131", 20240201, hops=[{"where": "edge.t < 20240101"}])) == "b"
    assert seen(timed(project, "20230105 20240131", 20240201, e={"where": "t > '2024-01-01'"})) == "c"
    timed(project, "20240105", 0, samples={"split": {"before": {"train": "2024-06-01", "val": 20240901}}})
    rows = project.write(samples="node,t\na,20240201\na,20240701\na,20241201\n").build()
    assert [row["_split"] for row in rows] == ["train", "val", "test"]


@pytest.mark.parametrize(
    ("edges", "words", "layout"),
    [
        ("2024010509 2024030509", "could be a date or a number", "%Y%m%d%H"),
        ("202401050930 202403050930", "could be a date or a number", "%Y%m%d%H%M"),
        ("31122023 5032024", "could be a date or a number", "%d%m%Y"),
        ("2023 2025", "is a plain number, but other times are dates", "%Y"),
    ],
)
def test_digits_with_two_readings_stop_the_build_until_a_format_settles_them(project, edges, words, layout):
    error = timed(project, edges, "2024-02-01").error()
    assert f'edges.csv:2: column t: "{edges.split()[0]}" {words}' in error
    assert f'time_format: "{layout}"' in error
    assert seen(timed(project, edges, "2024-02-01", e={"time_format": layout})) == "b"


@pytest.mark.parametrize(
    ("edges", "sample", "keys", "words"),
    [
        ("1 2", 1706745600, {}, 'edges.csv:2: column t: "1" is a plain number, but other times are Unix times in s'),
        ("1706745600", 5, {}, 'samples.csv:2: column t: "5" is a plain number'),
        ("2024-01-01 7", "2024-02-01", {}, 'edges.csv:3: column t: "7" is a plain number, but other times are dates'),
        ("20240105", 7, {}, "other times are dates as digits"),
        ("1 2", 3, {"window": "30d"}, "sampling.window: 30d is a duration, but the times are steps"),
        ("2024-01-01", "2024-02-01", {"window": 30}, "as in `window: 30d`"),
        ("20240101", 20240201, {"window": 30}, "has no unit where the times are dates as digits"),
        ("1706745600000", 1706745700, {"window": 30}, "Unix times in ms and Unix times in s"),
        ("1 2", 3, {"samples": {"split": {"before": {"train": "2024-01-01"}}}}, "is a date, but the times are steps"),
        ("2024-01-01", "2024-02-01", {"samples": {"split": {"before": {"train": 2025}}}}, "2025 is a plain number"),
        ("1706745600", 1706745700, {"samples": {"split": {"before": {"train": 0.7}}}}, "0.7 is a plain number"),
        ("1 2", 3, {"hops": [{"where": "edge.t > '2024-01-01'"}]}, "steps meet only numbers"),
        ("1 2", 3, {"hops": [{"where": "edge.t > sample.t - INTERVAL '1 day'"}]}, "steps meet only numbers"),
        ("1 2", 3, {"e": {"where": "t > DATE '2024-01-01'"}}, "steps meet only numbers"),
        ("1706745600", 1706745700, {"hops": [{"where": "edge.t > 2024"}]}, "2024 is a plain number"),
        ("1706745600000", 1706745700, {"hops": [{"where": "sample.t - edge.t < 60"}]}, "INTERVAL"),
    ],
)
def test_steps_never_meet_a_date_a_duration_or_a_unix_time(project, edges, sample, keys, words):
    assert words in timed(project, edges, sample, **keys).error()


def test_a_number_column_is_no_time_until_it_is_declared_one(project):
    def with_limit(declared):
        timed(
            project,
            "1706745600 1706745700",
            0,
            samples={"attributes": {"until": declared}},
            hops=[{"where": "edge.t < sample.until"}],
        )
        return project.write(samples="node,t,until\na,2025-01-01,1706745650000\n")

    assert "attributes: {until: time}" in with_limit("int64").error()
    assert seen(with_limit("time")) == "b"


def test_steps_stay_steps(project):
    assert seen(timed(project, "0.1 0.25 0.3", 0.3, window=0.1)) == "c"
    assert seen(timed(project, "19000040 19000101 19000150 19000199", 19000160, window=100)) == "cd"
    assert seen(timed(project, "1 2 3", 9, e={"where": "t > 1.5"}, hops=[{"where": "sample.t - edge.t > 6"}])) == "c"
    assert manifest(project.out)["times"]["samples.t"] == {"kind": "step", "written": "steps"}
    stated = {"time_unit": "step"}
    assert seen(timed(project, f"5 20240305 {2**62}", 2**62, e=stated, samples=stated, window=2**62 - 6)) == "c"


@pytest.mark.parametrize("block", [1 << 20, 1])
@pytest.mark.parametrize(
    ("edges", "line"),
    [
        ("1699999000 1700009000 1700000000000", 4),
        ("1699999000 1700009000000 1700000000000", 2),
        ("1699999000000000 1700009000000000000 1700000000000000", 3),
        ("1699999000 1700009000 20240305", 4),
        ("1699999000 -1 1700009000", 3),
        ("20240105 20240230 20240301", 3),
        ("13/01/2024 14/01/2024 01/15/2024", 4),
    ],
)
def test_one_column_has_one_reading(project, monkeypatch, block, edges, line):
    monkeypatch.setattr(csv_file, "BLOCK_BYTES", block)
    error = timed(project, edges, 1700000000).error()
    assert error.count("edges.csv:") == 1
    assert f'edges.csv:{line}: column t: "{edges.split()[line - 2]}"' in error


@pytest.mark.parametrize("block", [1 << 20, 1])
@pytest.mark.parametrize(("edges", "expected"), [("01/03/2024 13/01/2024", "c"), ("01/03/2024 01/13/2024", "bc")])
def test_any_row_of_a_column_can_tell_the_day_from_the_month(project, monkeypatch, block, edges, expected):
    monkeypatch.setattr(csv_file, "BLOCK_BYTES", block)
    assert seen(timed(project, edges, "2024-02-01")) == expected


def test_the_manifest_and_inspect_show_each_columns_reading(project):
    timed(project, "1700000000000", "2024-02-01", e={"attributes": {"t": "time"}}).build()
    assert manifest(project.out)["times"] == {
        "edges.e.t": {"kind": "instant", "written": "Unix times in ms"},
        "samples.t": {"kind": "instant", "written": "dates"},
    }
    assert "edges.e.t: Unix times in ms" in ok("inspect", project.out)


@pytest.mark.parametrize(
    ("edges", "keys"),
    [
        ("2023-01-01 9999-12-31", {}),
        ("2023-01-01 9999-12-31T23:59:59.999999Z", {}),
        ("2023-01-01 2262-04-12", {}),
        ("01/01/2023 31/12/9999", {}),
        ("1672531200 9999999999", {}),
        ("1672531200 253402300799", {"time_unit": "s"}),
        (f"1672531200 {2**63 - 1}", {"time_unit": "s"}),
        (f"1672531200000000000 {2**63 - 1}", {}),
    ],
)
def test_a_time_far_in_the_future_is_never_visible(project, edges, keys):
    assert seen(timed(project, edges, "2024-01-01", e=keys)) == "b"
    assert seen(timed(project, edges, "2024-01-01", e=keys, window="9999w")) == "b"


@pytest.mark.parametrize(
    ("arrow_type", "options"),
    [
        (pa.timestamp("us"), {"use_deprecated_int96_timestamps": True, "store_schema": False}),
        (pa.timestamp("us", "UTC"), {}),
        (pa.timestamp("ms"), {}),
        (pa.date32(), {}),
    ],
)
def test_nor_is_it_in_parquet(project, arrow_type, options):
    times = pa.array([datetime(2023, 1, 1), datetime(9999, 12, 31)]).cast(arrow_type)
    pq.write_table(
        pa.table({"src": ["b", "c"], "dst": ["a", "a"], "t": times}), project.folder / "e.parquet", **options
    )
    assert seen(timed(project, "", "2024-01-01", e={"path": "e.parquet"})) == "b"


def test_int96_keeps_its_nanoseconds(project):
    times = pa.array([1700000000_000000001, 1700000000_000000003], pa.timestamp("ns"))
    table = pa.table({"src": ["b", "c"], "dst": ["a", "a"], "t": times})
    pq.write_table(table, project.folder / "e.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert seen(timed(project, "", 1700000000_000000002, e={"path": "e.parquet"})) == "b"


@pytest.mark.parametrize(
    ("edges", "sample", "words"),
    [
        ("2023-01-01", "9999-12-31", 'samples.csv:2: column t: "9999-12-31" is after the year 2260'),
        ("0001-01-01", "2024-01-01", 'edges.csv:2: column t: "0001-01-01" is not a time'),
        ("5-Mar-24", "2024-01-01", 'edges.csv:2: column t: "5-Mar-24" is not a time'),
        ("05/03/24", "2024-01-01", 'edges.csv:2: column t: "05/03/24" is not a time'),
    ],
)
def test_a_time_that_cannot_be_used_is_one_error(project, edges, sample, words):
    error = timed(project, edges, sample).error()
    assert words in error
    assert error.count("fix:") == 1


def unix(per_second):
    return lambda moment: int(moment.timestamp()) * per_second


def digits(layout):
    return lambda moment: int(moment.strftime(layout))


def in_zone(minutes):
    return lambda moment: moment.astimezone(timezone(timedelta(minutes=minutes))).isoformat()


# How a value is made from a moment, and its Parquet type. The moments are at midnight, so that dates can spell them.
WRITTEN = [
    *((unix(10**power), pa.int64()) for power in (0, 3, 6, 9)),
    *((digits(layout), pa.int64()) for layout in ("%Y%m%d", "%Y%m%d%H%M%S", "%Y%m%d%H%M")),
    *((in_zone(minutes), pa.string()) for minutes in (0, 330, -480)),
    *(
        (lambda moment, layout=layout: moment.strftime(layout), pa.string())
        for layout in ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d %b %Y")
    ),
    (lambda moment: moment.timestamp(), pa.float64()),
]
TYPED = [
    *(
        (lambda moment: moment, pa.timestamp(unit, zone))
        for unit in ("ms", "us", "ns")
        for zone in (None, "UTC", "Asia/Tokyo", "-03:00")
    ),
    (lambda moment: moment.date(), pa.date32()),
    (lambda moment: Decimal(int(moment.timestamp())), pa.decimal128(20, 3)),
    (unix(1), pa.int32()),
    (lambda moment: moment.timestamp(), pa.float32()),
]


def spelled_job(project, days, rng):
    """One job, with each time in a spelling that `rng` chooses; with no `rng`, in ISO dates."""

    def moment(day):
        return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=day)

    def table(name, columns, days):
        spell, arrow_type = rng.choice(WRITTEN + TYPED) if rng else WRITTEN[10]
        cells = [spell(moment(day)) for day in days]
        if (spell, arrow_type) in WRITTEN and (not rng or rng.random() < 0.6):
            rows = zip(*columns.values(), cells, strict=True)
            return project.file(f"{name}.csv", [dict(zip([*columns, "t"], row, strict=True)) for row in rows]).name
        int96 = {"use_deprecated_int96_timestamps": True, "store_schema": False} if rng.random() < 0.2 else {}
        pq.write_table(
            pa.table(columns | {"t": pa.array(cells, arrow_type)}), project.folder / f"{name}.parquet", **int96
        )
        return f"{name}.parquet"

    def value(day):
        return (rng.choice(WRITTEN) if rng else WRITTEN[10])[0](moment(day))

    def span(count, spellings):
        return (
            rng.choice(spellings).format(d=count, h=24 * count, s=86400 * count)
            if rng
            else spellings[0].format(d=count)
        )

    nodes, edges, samples = days
    ends = {"src": [source for source, _, _ in edges], "dst": [target for _, target, _ in edges]}
    recent = span(25, ["INTERVAL '{d} days'", "INTERVAL '{h}' HOUR", "INTERVAL '{s} seconds'"])
    return project.use(
        {
            "nodes": {"n": {"path": table("nodes", {"id": list(nodes)}, nodes.values()), "id": "id", "time": "t"}},
            "edges": {
                "e": {
                    "path": table("edges", ends, [day for *_, day in edges]),
                    "source": "src",
                    "target": "dst",
                    "time": "t",
                    "where": f"t <> {value(20)!r}",
                }
            },
            "samples": {
                "path": table("samples", {"node": list(samples)}, samples.values()),
                "root": "node",
                "time": "t",
                "split": {"before": {"train": value(35), "val": value(45)}},
            },
            "sampling": {
                "window": span(30, ["{d}d", "{h}h", "{s}s"]),
                "hops": [
                    {"fanout": 3, "where": f"edge.t >= {value(5)!r}"},
                    {
                        "fanout": 3,
                        "method": "topk",
                        "by": "time",
                        "where": f"sample.t - edge.t <= {recent} AND neighbor.t < previous.t",
                    },
                ],
            },
        }
    )


def test_the_same_moments_give_the_same_dataset_in_every_spelling():
    def built(days, rng):
        with tempfile.TemporaryDirectory() as folder:
            rows = spelled_job(Project(folder), days, rng).build(workers=1)
            return [(row["node"], row["_split"], row["graph_feature"]) for row in rows]

    outcomes = Counter()
    for seed in range(settings().max_examples // 5):
        rng = random.Random(seed)
        nodes = {name: rng.randrange(15) for name in "abcdefgh"}
        edges = [(*rng.choices(list(nodes), k=2), rng.randrange(60)) for _ in range(120)]
        days = nodes, edges, dict(zip(nodes, [34, 35, 45, *rng.choices(range(15, 60), k=5)], strict=True))
        expected = built(days, None)
        assert sum(len(sample.arrows()) for *_, sample in expected) > 10
        for _ in range(10):
            try:
                assert built(days, rng) == expected
                outcomes["same"] += 1
            except (graphetl.DataError, graphetl.SchemaError) as error:
                # Only twelve digits and float32 have no single reading.
                assert (
                    "could be a date or a number" in str(error)
                    or "is not a time after" in str(error)
                    or "is not a time," in str(error)
                )
                outcomes["refused"] += 1
    assert outcomes["same"] > outcomes["refused"]
