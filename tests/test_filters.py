"""`where` keeps the rows that a database would keep, or is refused."""

import random
import tempfile
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import settings

import graphetl
from graphetl.tables import csv_file
from support import Project

AMOUNTS = ["7", "10", "100.0", "6.50", "-8", "1e-3"]


def kept(project, where, **keys):
    """The sources of the edges into `a` that the edge table's filter keeps."""
    return "".join(sorted(project.schema(e={"where": where, **keys}).one().ids() - {"a"}))


def refusal(project, where, **keys):
    return project.schema(e={"where": where, **keys}).error()


def with_columns(project, **columns):
    """One edge per row, from b, c, d ... into a."""
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return project.graph("").write(edges=[{"src": "bcdefghij"[i], "dst": "a", **row} for i, row in enumerate(rows)])


def with_parquet(project, **columns):
    count = len(next(iter(columns.values())))
    pq.write_table(
        pa.table({"src": list("bcdefghij"[:count]), "dst": ["a"] * count, **columns}), project.folder / "e.parquet"
    )
    return project.graph("")


@pytest.mark.parametrize("block", [1 << 20, 1])
@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("amount > 6", "bcde"),
        ("amount > 6.5", "bcd"),
        ("6.5 < amount", "bcd"),
        ("amount >= 50.0", "d"),
        ("amount = 6.5", "e"),
        ("amount < 0.01", "fg"),
        ("amount > -1.5", "bcdeg"),
        ("amount BETWEEN 6.5 AND 20.5", "bce"),
        ("amount IN (6.5, 10.0)", "ce"),
        ("amount * 2 > 1.3e1", "bcd"),
        ("amount > 6.5 AND amount LIKE '1%'", "cd"),
        ("amount = '6.5'", ""),
        ("CAST(amount AS VARCHAR(10)) = '6.50'", "e"),
    ],
)
def test_an_undeclared_column_is_a_number_beside_any_number(project, monkeypatch, block, where, expected):
    monkeypatch.setattr(csv_file, "BLOCK_BYTES", block)
    assert kept(with_columns(project, amount=AMOUNTS), where) == expected


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"attributes": {"paid": "int64", "price": "int64"}}, "b"),
        ({"attributes": {"PAID": "float64"}}, "b"),
        ({"features": {"paid": {"dtype": "int64"}, "cost": {"column": "price"}}}, "b"),
        ({"attributes": {"paid": "string", "price": "string"}}, "c"),
    ],
)
def test_declared_types_hold(project, keys, expected):
    assert kept(with_columns(project, paid=[100, 9], price=[20, 10]), "paid > price", **keys) == expected


@pytest.mark.parametrize(
    "where", ["paid > price", "paid BETWEEN price AND price", "GREATEST(paid, price) = 9", "paid > '20'"]
)
def test_an_order_with_two_readings_is_refused(project, where):
    error = refusal(with_columns(project, paid=[100, 9], price=[20, 10]), where)
    assert "edges.e.where" in error
    assert "could be ordered as numbers or as text" in error
    assert "attributes: {paid: float64}" in error


def test_undeclared_columns_are_equal_as_text_unless_that_differs_from_numbers(project):
    assert kept(with_columns(project, p=["x", "1", "2"], q=["x", "1", "3"]), "p = q") == "bc"
    error = refusal(with_columns(project, p=["x", "1"], q=["x", "1.0"]), "p <> q")
    assert 'edges.csv:3: column p: "1" equals q as a number, but not as text' in error


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("paid > price", "b"),
        ("small = 0.1", "b"),
        ("money + 0.2 = 0.3", "b"),
        ("huge > 18446744073709551614", "b"),
        ("flag", "c"),
        ("word > 'a' AND day >= '2024-02-01'", "c"),
        ("moment < '2024-01-01T10:00:00+05:30' + INTERVAL '1 second' AND moment > day", "b"),
    ],
)
def test_parquet_types_hold(project, where, expected):
    with_parquet(
        project,
        paid=[100, 9],
        price=pa.array([20, 10], pa.int16()),
        small=pa.array([0.1, 0.2], pa.float32()),
        money=[Decimal("0.10"), Decimal("0.11")],
        huge=pa.array([2**64 - 1, 2**64 - 2], pa.uint64()),
        flag=[None, True],
        word=pa.array(["a", "b"]).dictionary_encode(),
        day=[date(2024, 1, 1), date(2024, 2, 1)],
        moment=pa.array([datetime(2024, 1, 1, 4, 30, tzinfo=UTC)] * 2, pa.timestamp("ms", "+05:30")),
    )
    assert kept(project, where, path="e.parquet") == expected
    assert "word (text) meets a number" in refusal(project, "word > 1", path="e.parquet")


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("ok", "b"),
        ("NOT ok", "c"),
        ("ok = 1", "b"),
        ("ok IS NOT TRUE", "cd"),
        ("day > '2024-01-15'", "c"),
        ("day = '2024-02-01' OR day IN ('2024-01-02', '2024-01-03')", "bc"),
        ("day + INTERVAL '1 month' = '2024-02-29'", ""),
        ("day + INTERVAL '1 year 1 month' = '2025-02-02'", "b"),
        ("EXTRACT(month FROM day) = 2 AND STRFTIME(day, '%d.%m') = '01.02'", "c"),
        ("big = 9007199254740993", "c"),
        ("big % 2 = 1 AND big * big > 0", "c"),
    ],
)
def test_undeclared_truths_dates_and_large_integers(project, where, expected):
    with_columns(project, ok=["true", "False", ""], day=["2 Jan 2024", "1 Feb 2024", ""], big=[2**53, 2**53 + 1, ""])
    assert kept(project, where) == expected


@pytest.mark.parametrize(
    "where",
    [
        "kind = 'p' AND x > 1",
        "x > 1 AND kind = 'p'",
        "CASE WHEN kind = 'p' THEN x > 1 ELSE FALSE END",
        "TRY_CAST(x AS INT) > 1",
    ],
)
def test_a_cell_that_cannot_be_read_does_no_harm_where_the_answer_is_known(project, where):
    assert kept(with_columns(project, kind="ppq", x=[2, 1, "n/a"]), where) == "b"


@pytest.mark.parametrize(
    "where", ["x > 1", "COALESCE(x, 0) > 1", "(x + 1) IS NULL", "NOT x > 1 OR kind = 'p'", "x", "x > '2024-01-01'"]
)
def test_and_is_an_error_by_line_where_it_is_not(project, where):
    assert 'edges.csv:4: column x: "n/a" is not' in refusal(with_columns(project, kind="ppq", x=["", "", "n/a"]), where)


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("x IN (SELECT nope FROM read_csv('private.txt'))", "cannot use SELECT"),
        ("EXISTS (SELECT 1 FROM 'private.txt')", "cannot use SELECT"),
        ("x = read_text('private.txt')", "cannot use READ_TEXT"),
        ("x > 0; SELECT 1", "not an SQL condition"),
        ("x > 0) OR (x < 0", "not an SQL condition"),
        ("x > AVG(x)", "cannot use AVG"),
        ("COUNT(*) > 1", "cannot use COUNT"),
        ("ROW_NUMBER() = 1", "cannot use ROW_NUMBER"),
        ("SUM(x) OVER () > 1", "cannot use SELECT or OVER"),
        ("RANDOM() < 0.5", "cannot use RANDOM"),
        ("x < CURRENT_DATE", 'cannot use "CURRENT_DATE"'),
        ("0 < x < 5", "chains two comparisons"),
        ("x + 1", "must be true or false"),
        ("ABS(x, 1) > 0", "ABS does not take 2 arguments"),
        ("x = 'never closed", "never closed"),
        ("REGEXP_LIKE(x, '(')", "cannot be evaluated"),
        ("CAST(x / 2 AS INT) = 0", "is not a whole number"),
        ("x % (x - 1) = 0", "is zero, and is divided by"),
        ("(" * 25 + "x > 1" + ")" * 25, "nests too deeply"),
        ("x" + " + 1" * 5000 + " > 1", "nests too deeply"),
        ("- " * 5000 + "x > 1", "nests too deeply"),
    ],
    ids=lambda value: value[:40],
)
def test_only_expressions_on_one_row_are_allowed(project, monkeypatch, where, words):
    monkeypatch.chdir(project.file("private.txt", "made-up-token\n").parent)
    error = refusal(with_columns(project, x=[1]), where)
    assert words in error
    assert "made-up-token" not in error


def test_a_long_list_of_alternatives_and_the_deepest_brackets(project):
    with_columns(project, x=[2999, 3000])
    assert kept(project, " OR ".join(f"x = {i}" for i in range(3000))) == "b"
    assert kept(project, f"x NOT IN ({', '.join(map(str, range(3000)))})") == "c"
    assert kept(project, "ABS(" * 24 + "x" + ")" * 24 + " = 3000") == "c"


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("sample.limit > 6.5", ["b>a", "c>a"]),
        ("edge.t >= '2024-01-01' AND edge.t < 1704100000", ["b>a"]),
        ("edge.t <= '2024-01-01T09:00:00+09:00'", ["b>a"]),
        ("edge.day = '2024-01-01' AND edge.t > 0", ["b>a"]),
        ("edge.t / 86400 = 19724 AND edge.t - 1704067200 > 5", ["c>a"]),
        ("sample.note IS NULL AND edge.t + 3600 * 24 > '2024-01-02'", ["c>a"]),
    ],
)
def test_a_hops_filter_has_the_same_rules(project, where, expected):
    with_columns(project, t=[1704067200, 1704153600], day=["2024-01-01", "2024-01-02"]).write(
        samples="node,limit,note\na,10,\n"
    )
    project.schema(e={"time": "t", "attributes": {"day": "string"}}, sampling={"hops": [{"where": where}]})
    assert project.one().arrows() == expected


# Each column: its type in DuckDB, in a schema and in Parquet, and the values that it is drawn from.
COLUMNS = {
    "i": ("BIGINT", "int64", pa.int64(), [0, 1, -1, 2, 3, 7, 10, 100, -8, 2**31]),
    "big": ("BIGINT", "int64", pa.int64(), [2**53, 2**53 + 1, -(2**53) - 1, 5]),
    "d": ("DOUBLE", "float64", pa.float64(), [0.1, 0.25, 6.5, -1.5, 2.5, 7.0, 100.0, 0.001, 0.0]),
    "f": ("FLOAT", "float32", pa.float32(), [0.1, 6.5, -2.5, 0.3, 7.0]),
    "s": ("VARCHAR", "string", pa.string(), ["a", "ab", "B", "é", "10", "9", "a%b", "a\\b", "x y"]),
    "b": ("BOOLEAN", "bool", pa.bool_(), [True, False]),
    "t": (
        "TIMESTAMP",
        "time",
        pa.timestamp("us"),
        [datetime(2024, 1, 31), datetime(2024, 2, 29, 9, 30), datetime(1969, 12, 31, 23), datetime(9999, 12, 31)],
    ),
}
GRAMMAR = {
    "bool": [
        *["{number} {compare} {number}"] * 5,
        *["{text} {compare} {text}", "{time} {compare} {time}", "{time} {compare} {moment}"] * 2,
        *["({bool}) AND ({bool})", "({bool}) OR ({bool})", "NOT ({bool})", "{bool} AND {bool} OR {bool}", "NOT {bool}"],
        *["{number} {not} BETWEEN {number} AND {number}", "{number} {not} IN ({literal}, {literal}, {number})"],
        *[
            "{number} {not} IN ({literal}, {literal})",
            "{text} {not} IN ('a', '10', {text})",
            "{number} NOT IN (1, NULL)",
        ],
        *["{number} IS {not} NULL", "{text} IS {not} NULL", "({bool}) IS {not} TRUE", "{number} = {number} IS NULL"],
        *["{number} IS {not} DISTINCT FROM {number}", "{text} {not} LIKE {pattern}", "{text} ILIKE {pattern}"],
        *["{text} {not} LIKE 'a!%%' ESCAPE '!'", "STARTS_WITH({text}, 'a')", "({bool}) = {truth}", "{truth}"],
        "{time} - {time} {compare} INTERVAL '29 days'",
    ],
    "number": [
        *["{number} {arithmetic} {number}", "({number} {arithmetic} {number})", "-({number})", "ABS({number})"] * 2,
        *[
            "COALESCE({number}, {number})",
            "NULLIF({number}, {number})",
            "GREATEST({number}, {number})",
            "SIGN({number})",
        ],
        *[
            "CASE WHEN {bool} THEN {number} ELSE {number} END",
            "CASE {text} WHEN 'a' THEN {number} END",
            "LENGTH({text})",
        ],
        *[
            "ROUND({number})",
            "FLOOR({fraction})",
            "CEIL({fraction})",
            "CAST({number} AS DOUBLE)",
            "CAST({number} AS BIGINT)",
        ],
        *["EXTRACT({part} FROM {time})", "STRPOS({text}, 'b')", "SQRT(ABS({number}))", "LEAST({number}, {number})"],
    ],
    "text": [
        *["LOWER({text})", "UPPER({text})", "{text} || {text}", "CONCAT({text}, {text})", "COALESCE({text}, 'z')"],
        *[
            "SUBSTR({text}, 2, 1)",
            "LEFT({text}, 1)",
            "RIGHT({text}, 2)",
            "REPLACE({text}, 'a', 'b')",
            "TRIM({text}, 'a')",
        ],
        *["SPLIT_PART({text}, ' ', 2)", "CAST(@i AS VARCHAR(10))"],
    ],
    "time": [
        "{time} + INTERVAL '1 month'",
        "{time} - INTERVAL '36 hours'",
        "CAST({time} AS DATE)",
        "GREATEST({time}, {time})",
    ],
}
LEAVES = {
    "bool": ["@b", "@i > 2", "@d <= 6.5"],
    "truth": ["@b", "TRUE", "FALSE"],
    "number": ["@i", "@i", "@big", "@d", "@d", "@f", "{literal}", "{literal}"],
    "fraction": ["@d", "@f"],
    "literal": ["0", "1", "2", "7", "-8", "0.1", "0.3", "6.5", "2.50", "1e2", "9007199254740993"],
    "text": ["@s", "@s", "'a'", "'B'", "'9'"],
    "time": ["@t", "@t", "TIMESTAMP '2024-02-29 09:30:00'"],
    "moment": ["'2024-01-31'", "DATE '2024-02-29'", "'9999-12-31'", "'2500-01-01 12:00:00'"],
    "pattern": ["'a%'", "'_'", "'%b'", "'a\\b'", "'A_'"],
    "part": ["year", "month", "day", "dow", "hour", "week", "quarter"],
    "compare": ["=", "<>", "<", "<=", ">", ">=", "!="],
    "arithmetic": list("+-*/%"),
    "not": ["", "NOT"],
}


def random_filter(rng, kind="bool", depth=3):
    class Parts(dict):
        def __missing__(self, part):
            return random_filter(rng, part, depth - rng.randint(1, 2))

    return rng.choice(GRAMMAR[kind] if depth > 0 and kind in GRAMMAR else LEAVES[kind]).format_map(Parts())


def random_table(rng, project, place):
    """The rows, in DuckDB and in the project, and the edge table's keys. Some CSV columns stay undeclared."""
    cells = {
        name: [*values, *rng.choices([*values, None], k=24 - len(values))] for name, (*_, values) in COLUMNS.items()
    }
    arrays = {name: pa.array(rng.sample(values, 24), COLUMNS[name][2]) for name, values in cells.items()}
    table = pa.table({"src": [f"r{i}" for i in range(24)], "dst": ["a"] * 24, **arrays})
    database = duckdb.connect()
    database.register("given", table)
    database.execute("CREATE TABLE edge AS SELECT * FROM given")
    project.graph("")
    if place == "parquet":
        pq.write_table(table, project.folder / "e.parquet")
        return database, {"path": "e.parquet"}
    database.execute(f"COPY edge TO '{project.folder}/edges.csv'")
    declared = [name for name in COLUMNS if place == "hop" or name == "f" or rng.random() < 0.5]
    return database, {"attributes": {name: COLUMNS[name][1] for name in declared}}


@pytest.mark.parametrize("place", ["csv", "parquet", "hop"])
def test_random_filters_keep_the_rows_that_duckdb_keeps_or_are_refused(place):
    outcomes = Counter()
    for seed in range(settings().max_examples * 3):
        rng = random.Random(f"{place} {seed}")
        with tempfile.TemporaryDirectory() as folder:
            project = Project(folder)
            database, keys = random_table(rng, project, place)
            where = random_filter(rng).replace("@", "edge." if place == "hop" else "")
            try:
                expected = {row[0] for row in database.execute(f"SELECT src FROM edge WHERE {where}").fetchall()}
            except duckdb.Error:
                continue
            hop = {"fanout": "all", "where": where if place == "hop" else None}
            hop = {key: value for key, value in hop.items() if value}
            project.schema(e=keys | ({} if place == "hop" else {"where": where}), sampling={"hops": [hop]})
            try:
                found = project.one(workers=1).ids() - {"a"}
            except graphetl.GraphETLError:
                outcomes["refused"] += 1
            else:
                assert found == expected, (seed, where, keys)
                outcomes["some" if 0 < len(found) < 24 else "all or none"] += 1
    assert outcomes["refused"] < outcomes.total() * (0.3 if place == "csv" else 0.1)
    assert outcomes["some"] > outcomes.total() * 0.25
