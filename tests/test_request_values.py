"""A request reads times like the dataset's tables, and takes arrays and tensors of any library."""

import array
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pytest

import graphetl
from graphetl import RequestError
from support import cli, ok, read_dataset, samples_of

ISO_DATES = ["2024-01-15", "2024-02-20", "2024-06-25"]
DAY_FIRST_DATES = ["15/01/2024", "20/02/2024", "25/06/2024"]
MONTH_FIRST_DATES = ["01/15/2024", "02/20/2024", "06/25/2024"]
DIGIT_DATES = ["20240115", "20240220", "20240625"]
UNIX_SECONDS = ["1705276800", "1708387200", "1719273600"]


def open_graph(project):
    graphetl.build(project.schema_file, project.out, samples="live", overwrite=True)
    return graphetl.Graph(project.out)


def write_timed_tables(project, times, **keys):
    """The node a has one edge at each of `times`, and a sample at the last."""
    edges = "".join(f"n{index},a,{time}\n" for index, time in enumerate(times))
    project.graph("").write(edges=f"src,dst,t\n{edges}", samples=f"node,t\na,{times[-1]}\n")
    return project.schema(e={"time": "t", **keys}, samples={"time": "t", **keys})


def count_edges(graph, time, **options):
    return len(graph.sample(["a"], time, **options).graph.edges["e"])


@pytest.mark.parametrize(
    ("times", "keys", "time", "expected"),
    [
        (DIGIT_DATES, {}, 1709251200, 2),
        (DIGIT_DATES, {}, 1710101200000, 2),
        (DIGIT_DATES, {}, 20240201093000123, 1),
        (DIGIT_DATES, {}, 202403, 2),
        (DAY_FIRST_DATES, {}, "03/02/2024", 1),
        (DAY_FIRST_DATES, {}, "21/02/2024 09:30", 2),
        (MONTH_FIRST_DATES, {}, "03/02/2024", 2),
        (ISO_DATES, {}, "5 Mar 2024", 2),
        (ISO_DATES, {}, 20240201, 1),
        (UNIX_SECONDS, {}, 2024020109, 3),
        (["50", *UNIX_SECONDS], {"time_unit": "s"}, 60, 1),
        ([f"{seconds}000" for seconds in UNIX_SECONDS], {"time_unit": "ms"}, 1709251200, 2),
        ([f"{digits}00" for digits in DIGIT_DATES], {"time_format": "%Y%m%d%H"}, 2024020109, 1),
        (
            [f"{text} 09:00:00.5" for text in DAY_FIRST_DATES],
            {"time_format": "%d/%m/%Y %T%.f"},
            "20/02/2024 09:00:00.6",
            2,
        ),
        (["0.1", "0.3", "0.5"], {}, 0.1 + 0.2, 1),
    ],
)
def test_request_time_is_read_like_a_cell(project, times, keys, time, expected):
    graph = open_graph(write_timed_tables(project, times, **keys))
    assert count_edges(graph, time) == expected
    assert graph.edges(time=time).shape[1] == expected
    ok("sample", project.out, "--out", project.folder / "new", "--at", time)
    (sample,) = [row["graph_feature"] for row in read_dataset(project.folder / "new") if row["node"] == "a"]
    assert len(sample.arrows()) == expected


@pytest.mark.parametrize(
    ("times", "keys", "time", "message"),
    [
        (ISO_DATES, {}, "2024020109", "could be a date or a number"),
        (DIGIT_DATES, {}, 202402010930, "could be a date or a number"),
        (ISO_DATES, {}, "03/02/2024", "could have the day or the month first"),
        (DAY_FIRST_DATES, {}, "02/21/2024", "has the month first"),
        (ISO_DATES, {}, "2024-02-01+01:00", "is not a time"),
        (["2024011500"], {"time_format": "%Y%m%d%H"}, 1701011200, "a date before 1900 or a Unix time"),
    ],
)
def test_ambiguous_request_time_is_an_error(project, times, keys, time, message):
    graph = open_graph(write_timed_tables(project, times, **keys))
    with pytest.raises(RequestError, match=message):
        graph.sample(["a"], time)
    assert message in cli("sample", project.out, "--out", project.folder / "new", "--at", time).err


def test_date_objects_and_iso_text_do_not_depend_on_time_format(project):
    graph = open_graph(write_timed_tables(project, ["2024-15-01", "2024-20-02", "2024-25-06"], time_format="%Y-%d-%m"))
    zone = timezone(timedelta(minutes=9, seconds=21))
    objects = [
        date(2024, 3, 1),
        datetime(2024, 3, 1, tzinfo=zone),
        np.datetime64("2024-03-01"),
        np.datetime64("2024-03"),
    ]
    for time in [*objects, "2024-03-21", "2024-03-01T09", "20240301T093000Z", "2024-W09-5"]:
        assert count_edges(graph, time) == 2, time
    assert count_edges(graph, "2024-03-01") == 0


def test_time_attribute_has_the_order_of_its_column(project):
    project.graph("b>a,2024-01-15 c>a,2024-02-20", "src,dst,day").write(samples="node,since\na,25/06/2024\n")
    hops = [{"fanout": "all", "where": "edge.day >= sample.since"}]
    project.schema(
        e={"attributes": {"day": "time"}}, samples={"attributes": {"since": "time"}}, sampling={"hops": hops}
    )
    assert count_edges(open_graph(project), None, attributes={"since": "01/02/2024"}) == 1


def test_forecast_request_takes_the_time_format_of_the_events(project):
    project.graph(" ".join(f"b>a,01|{month:02}|2024" for month in range(1, 13)), "src,dst,t")
    forecast = {"events": "e", "via": "dst", "horizon": "30d", "times": {"start": "2024-02-01"}, "label": "count(*)"}
    project.schema(
        e={"time": "t", "time_format": "%d|%m|%Y"}, samples={"path": None, "root": None, "forecast": forecast}
    )
    assert count_edges(open_graph(project), "02|03|2024") == 3


def test_month_first_dates_after_2262_keep_their_order(project):
    project.graph("b>a,01/13/2024 c>a,01/02/9999 d>a,01/20/9999", "src,dst,until")
    hops = [{"fanout": "all", "where": "edge.until BETWEEN '9999-01-02' AND '9999-01-03'"}]
    assert project.schema(e={"attributes": {"until": "time"}}, sampling={"hops": hops}).one().arrows() == ["c>a"]


class ForeignArray:
    """An array type that has only `tolist`."""

    def __init__(self, values):
        self.values = values

    def tolist(self):
        return self.values


def create_tensor(values):
    return pytest.importorskip("torch", reason="needs torch").tensor(values)


ARRAY_FACTORIES = [np.array, pytest.param(create_tensor, marks=pytest.mark.extras)]


@pytest.mark.parametrize("create_array", ARRAY_FACTORIES)
def test_arrays_give_the_same_batch_as_lists(project, create_array):
    project.graph("1>0,1,5 2>0,2,6 3>0,3,7 0>1,1,5", "src,dst,t,w").write(samples="key,node,t,cap\n7,0,4,9\n")
    samples = {"id": "key", "time": "t", "attributes": {"cap": "int64"}}
    hops = [{"fanout": "all", "where": "edge.w <= sample.cap"}]
    graph = open_graph(
        project.schema(e={"time": "t", "attributes": {"w": "int64"}}, samples=samples, sampling={"hops": hops})
    )

    def sample_arrows(roots, time, cap):
        batch = graph.sample(roots, time, ids=create_array([8, 9]), attributes={"cap": cap})
        assert batch.columns["key"].tolist() == ["8", "9"]
        return [sample.arrows() for sample in samples_of(batch.graph)]

    roots = create_array([0, 1])
    scalars = [create_array(0), create_array(1)]
    assert sample_arrows(roots, create_array([3, 1]), create_array([9, 9])) == [["1>0", "2>0"], []]
    assert sample_arrows(scalars, create_array(4), create_array(5)) == [["1>0"], ["0>1"]]
    assert sample_arrows(roots, [create_array(2.5), 2], [create_array(9), 0]) == [["1>0", "2>0"], []]
    assert graph.edges(time=create_array(2)).shape[1] == 2
    for ids in (roots, scalars, ForeignArray([0, 1]), array.array("q", [0, 1])):
        assert graph.ids()[graph.n_id(ids)].tolist() == ["0", "1"]
    with pytest.raises(RequestError, match="takes a list"):
        graph.n_id(create_array(0))


@pytest.mark.parametrize("create_array", ARRAY_FACTORIES)
def test_pairs_can_be_arrays(project, create_array):
    project.graph("1>0 2>1 0>2").schema(samples={"path": None, "root": None, "level": "link", "edge": "e"})
    graph = open_graph(project)
    expected = samples_of(graph.sample([(1, 0), (2, 1)]).graph)
    pairs = create_array([[1, 0], [2, 1]])
    for roots in (pairs, list(pairs), [(create_array(1), create_array(0)), ForeignArray([2, 1])]):
        assert samples_of(graph.sample(roots).graph) == expected


def test_float32_unix_time_is_an_error(project):
    graph = open_graph(write_timed_tables(project, UNIX_SECONDS))
    with pytest.raises(RequestError, match="is a float32"):
        graph.sample(["a"], np.array([1708387199], np.float32))
