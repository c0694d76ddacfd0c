"""An id that a program has saved another way never becomes another node, or none, without a word."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graphetl
from support import ok

TWINS = [("1", "1.0"), ("1.0", "1"), ("-20.00", "-20.0"), ("caf\u00e9", "cafe\u0301"), ("cafe\u0301", "caf\u00e9")]
TWINS += [
    ("1", f"{1:.18e}"),
    ("1.0e1", "10"),
    ("-12345.0", "-1.234500e+04"),
    ("100000", "1e+05"),
    ("1.234E7", "12340000"),
]


@pytest.mark.parametrize(("one", "other"), TWINS)
def test_nodes_with_no_table(project, one, other):
    project.graph(f"x>{one}").write(samples=f"node\n{other}\n")
    error = project.error()
    assert f'samples.csv:2: column node: "{other}" and the node "{one}" are one' in error
    assert "under nodes.n, add `id_spelling: unified`" in error
    assert len(project.schema(n={"id_spelling": "unified"}).one().arrows()) == 1
    assert project.schema(n={"id_spelling": "exact"}).one().ids() == {other}


@pytest.mark.parametrize("policy", ["error", "drop", "create"])
@pytest.mark.parametrize(("one", "other"), TWINS)
def test_nodes_of_a_table_under_every_policy(project, one, other, policy):
    project.write(nodes=f"id\na\n{one}\n", edges=f"src,dst\n{other},a\n")
    edges = {"on_unknown_node": policy}
    error = project.schema(n={"features": None}, e=edges).error()
    assert f'edges.csv:2: column src: "{other}" and the node "{one}" are one' in error
    assert error.count("fix:") == 1
    assert len(project.schema(n={"features": None, "id_spelling": "unified"}, e=edges).one().arrows()) == 1


def test_ids_that_only_look_like_floats_need_no_key(project):
    project.graph("1.5>a 1>a 1.50>a v1.0>a v1>a 2.0>a")
    assert len(project.one().arrows()) == 6


def test_codes_and_fractions_are_not_scientific_integers(project):
    project.graph("1e5>a 100000>a 12E3>a 12000>a 1.25e1>a 12>a 1.000000000000000222e+00>a 1>a x1.0e1>a x10>a")
    assert len(project.schema(n={"id_spelling": "unified"}).one().ids()) == 11


@pytest.mark.parametrize("spelling", [None, "unified"])
@pytest.mark.parametrize("node", [f"{123456789:e}", "1.23E+11", f"{2**53 + 1:.18e}", "1e+30"])
def test_rounded_scientific_id_is_an_error(project, node, spelling):
    error = project.graph(f"{node}>a").schema(n={"id_spelling": spelling}).error()
    assert f'edges.csv:2: column src: "{node}" is a number in scientific notation that may have lost' in error
    assert project.schema(n={"id_spelling": "exact"}).one().ids() == {"a", node}


def test_requests_unify_scientific_ids(project):
    project.graph(f"{10:.18e}>a {0:.18e}>a").schema(n={"id_spelling": "unified"})
    graphetl.build(project.schema_file, project.out, samples="live")
    graph = graphetl.Graph(project.out)
    ids = [10, "1.0e1", "10.0", f"{0:e}", "a"]
    assert graph.ids()[graph.n_id(ids)].tolist() == ["10", "10", "10", "0", "a"]


def test_init_joins_scientific_ids_to_integer_ids(project):
    project.file("tables/nodes.csv", [{"id": index, "x": index / 7, "label": index % 2} for index in range(20)])
    project.file(
        "tables/edges.csv", [{"src": f"{index:.18e}", "dst": f"{(index + 1) % 20:.18e}"} for index in range(20)]
    )
    schema = ok("init", project.folder / "tables")
    assert "id_spelling: unified" in schema
    assert "on_unknown_node" not in schema
    graphetl.build(project.use(schema).schema_file, project.out, samples="live")
    assert len(graphetl.Graph(project.out).ids()) == 20


def parquet_edges(project, sources, **nodes):
    pq.write_table(pa.table({"src": sources, "dst": ["a"] * len(sources)}), project.folder / "e.parquet")
    return project.graph("").schema(n=nodes, e={"path": "e.parquet"})


@pytest.mark.parametrize(
    ("sources", "exact"),
    [
        (pa.array([2.0, 123456792.0], pa.float32()), "123456792"),
        ([2.0, 2.0**53], str(2**53)),
        ([2.0, -1e19], "-10000000000000000000"),
    ],
)
def test_a_float_id_that_may_have_lost_digits(project, sources, exact):
    error = parquet_edges(project, sources).error()
    assert "e.parquet:2: column src:" in error
    assert "may have lost its last digits" in error
    assert parquet_edges(project, sources, id_spelling="exact").one().ids() == {"a", "2", exact}


@pytest.mark.parametrize(
    "sources",
    [
        pa.array([Decimal(10), Decimal(16777215)], pa.decimal128(38, 9)),
        pa.array([Decimal(10), Decimal(16777215)], pa.decimal256(76, 38)),
        pa.array([10, 16777215], pa.float32()),
        [10.0, 16777215.0],
    ],
)
def test_whole_decimals_and_floats_are_whole_numbers(project, sources):
    assert parquet_edges(project, sources).one().ids() == {"a", "10", "16777215"}


def test_the_summary_shows_how_much_the_samples_hold(project):
    project.write(samples="node\na\nb\nc\nc\n").schema(output={"shard_size": 1})
    for _ in range(2):  # also when it is up to date
        assert "per sample: 1.8 nodes and 0.8 edges; 50.0% have no edge" in ok(
            "build", "--schema", project.schema_file, "--out", project.out
        )
    assert "50.0% have no edge" in ok("inspect", project.out)
