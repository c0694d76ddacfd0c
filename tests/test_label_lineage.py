"""No path leads from a label's cell to its own sample, and one source column has one vocabulary."""

import os
from unittest import mock

import pyarrow.csv
import pyarrow.parquet
import pytest

import graphetl
from support import cli, manifest, merged, ok, shared

PAYMENTS = """id,t,known_at,customer,amount,outcome,fold
p1,1,8,c1,10,fraud,train
p2,2,9,c1,250,fine,train
p3,12,19,c2,30,fine,train
p4,13,20,c1,400,fraud,test
"""
PAYMENT = {"path": "payments.csv", "id": "id", "time": "t", "references": {"customer": "customer"}}
BASE = {
    "nodes": {"payment": PAYMENT | {"features": {"amount": {}}}, "customer": {}},
    "samples": {
        "root": {"type": "payment"},
        "time": "t",
        "columns": {"label": {"column": "outcome", "transform": "category"}},
        "split": {"column": "fold"},
    },
    "sampling": {"hops": ["all", "all"]},
}
OUTCOME = {"outcome": {"transform": "category"}}
EARLIER = {"computed": {"day_before": "t - 1"}, "time": "day_before"}
ENDS = {"source": {"type": "kind", "column": "outcome"}, "target": {"type": "payment", "column": "id"}}
IS_LARGE = {"computed": {"is_large": "amount > 100"}, "columns": {"label": {"column": "is_large", "transform": None}}}


def change_payment(**keys):
    return {"nodes": {"payment": keys}}


def add_second_type(**keys):
    return {"nodes": {"second": PAYMENT | keys}}


# By name: the change to BASE, the label's input, and the end of the path that the error must name.
LEAKS = {
    "reference": (
        {"nodes": {"payment": {"references": {"outcome": "kind"}}, "kind": {}}},
        "outcome",
        "label <- outcome -> nodes.payment.references.outcome",
    ),
    "edge endpoint": (
        {"nodes": {"kind": {}}, "edges": {"is": {"path": "payments.csv", "static": True, **ENDS}}},
        "outcome",
        "label <- outcome -> edges.is.source",
    ),
    "second type": (add_second_type(features=OUTCOME, **EARLIER), "outcome", "-> nodes.second.features.outcome"),
    "second type that the root refers to": (
        merged(add_second_type(features=OUTCOME), change_payment(references={"id": "second"})),
        "outcome",
        "-> nodes.second.features.outcome",
    ),
    "row filter": (add_second_type(where="outcome = 'fraud'", **EARLIER), "outcome", "-> nodes.second.where"),
    "linked file": (
        add_second_type(path="link.csv", features=OUTCOME, **EARLIER),
        "outcome",
        "-> nodes.second.features.outcome",
    ),
    "other column names": (
        add_second_type(
            csv={"names": ["id", "t", "k", "customer", "a", "verdict", "f"], "header": True},
            features={"verdict": {"transform": "one_hot"}},
            **EARLIER,
        ),
        "outcome",
        "-> nodes.second.features.verdict",
    ),
    "computed feature": (
        change_payment(computed={"upper": "UPPER(outcome)", "size": "LENGTH(upper)"}, features={"size": {}}),
        "outcome",
        "label <- outcome -> upper -> size -> nodes.payment.features.size",
    ),
    "computed label": ({"samples": IS_LARGE}, "amount", "label <- is_large <- amount -> nodes.payment.features.amount"),
    "sort key": (
        change_payment(attributes={"outcome": "string"})
        | {"sampling": {"hops": [{"fanout": 1, "method": "topk", "by": "outcome"}]}},
        "outcome",
        "-> sampling.hops.0.by",
    ),
    "sample filter": (
        {"sampling": {"hops": [{"where": "sample.label = 'fine'"}]}},
        "outcome",
        "label <- outcome -> sampling.hops.0.where",
    ),
}


@pytest.fixture
def payments(project):
    os.symlink(project.file("payments.csv", PAYMENTS), project.folder / "link.csv")
    return lambda *changes: project.use(merged(merged(BASE, changes[0]), changes[-1]))


@pytest.mark.parametrize("name", LEAKS)
def test_a_path_from_the_label_stops_the_build_until_its_input_is_allowed(payments, name):
    changes, column, path = LEAKS[name]
    error = payments(changes).error()
    assert path in error
    assert f"allow_label_inputs: [{column}]" in error
    project = payments(changes, {"samples": {"allow_label_inputs": [column.upper()]}})
    assert len(project.build()) == 4
    assert f"`allow_label_inputs` accepts: {column.upper()}" in ok(
        "verify", project.out, "--schema", project.schema_file
    )


@pytest.mark.parametrize("name", LEAKS)
def test_verify_finds_the_leak_that_a_build_has_missed(payments, name):
    project = payments(LEAKS[name][0])
    with mock.patch("graphetl.preparing.inputs.check_label_leaks"):
        project.build()
        result = cli("verify", project.out, "--schema", project.schema_file)
    assert result.code == 1
    assert "label is made of" in result.err


@pytest.mark.parametrize(("time", "expected"), [("t", [set(), {"p1"}]), ("known_at", [set(), set()])])
def test_a_row_that_time_hides_from_its_own_sample_is_no_leak(payments, time, expected):
    project = payments(add_second_type(features={"outcome": {"transform": {"hash": 4}}}, time=time))
    rows = project.build()
    assert [row["graph_feature"].ids("second") for row in rows] == [*expected, set(), {"p1", "p2"}]
    assert graphetl.verify(project.out, project.schema_file).samples == 4


def test_a_filter_that_every_label_passes_is_no_leak(payments):
    assert len(payments(change_payment(where="outcome IS NOT NULL")).build()) == 4


def test_a_table_that_no_hop_reaches_leaks_only_into_a_live_graph(payments):
    project = payments({"nodes": {"second": {"path": "payments.csv", "features": OUTCOME}}})
    assert len(project.build()) == 4
    assert "nodes.second.features.outcome" in project.error("--samples", "live")


def test_rows_are_matched_across_different_lists_of_files(payments):
    header, *lines = PAYMENTS.splitlines(keepends=True)
    changes = add_second_type(path=["old.csv", "payments.csv"], features=OUTCOME, **EARLIER)
    project = payments(changes, add_second_type(**EARLIER, path=["old.csv", "payments.csv"], where="id LIKE 'q%'"))
    project.write(old=header + "".join(lines).replace("p", "q"))
    assert len(project.build()) == 4
    assert "nodes.second.features.outcome" in payments(changes).error()


def test_only_an_input_of_the_label_can_be_allowed(payments):
    error = payments({"samples": {"allow_label_inputs": ["amount"]}}).error()
    assert '"amount" is not an input of the label; those are: outcome' in error


@pytest.mark.parametrize("time", [{}, {"time": "t"}])
def test_the_target_link_may_have_the_label_as_a_feature(project, time):
    project.graph("a>b,1,5 b>c,2,3 c>a,3,4", "src,dst,t,stars")
    samples = {"level": "link", "edge": "e", "path": None, "root": None, "columns": {"label": {"column": "stars"}}}
    edges = {"features": {"stars": {}}, **time}
    assert len(project.schema(e=edges, samples=samples).build()) == 3
    assert graphetl.verify(project.out, project.schema_file).samples == 3
    visible = {"computed": {"later": "t + 1"}, "time": "later"} if time else {"keep_target_edges": True}
    assert "-> edges.e.features.stars" in project.schema(e=edges, samples=samples | visible).error()


def test_a_forecasts_events_may_not_appear_earlier_as_another_type(payments):
    forecast = {"times": {"start": 1, "end": 12}, "events": "payment", "horizon": 1, "label": "SUM(amount)"}
    samples = {
        "samples": {"root": {"type": "customer"}, "forecast": forecast, "time": None, "columns": None, "split": None}
    }
    assert len(payments(samples).build()) == 1
    project = payments(samples, add_second_type(features={"amount": {}}, **EARLIER))
    assert "label <- amount -> nodes.second.features.amount" in project.error()
    with mock.patch("graphetl.preparing.inputs.check_label_leaks"):
        project.build()
        assert "label is made of" in cli("verify", project.out, "--schema", project.schema_file).err


def test_a_card_fraud_label_cannot_return_through_a_second_node_type(project):
    transactions = {
        "path": str(shared("data", "card_fraud", "transactions.parquet")),
        "id": "TRANSACTION_ID",
        "time": "TX_DATETIME",
        "references": {"CUSTOMER_ID": "customer"},
    }
    nodes = {"tx": transactions, "outcome": transactions | {"features": {"TX_FRAUD": {}}}, "customer": {}}
    samples = {
        "root": {"type": "tx"},
        "computed": {"seen_at": "TX_DATETIME + INTERVAL 1 MICROSECOND"},
        "time": "seen_at",
    }
    project.use({"nodes": nodes, "samples": samples | {"columns": {"label": {"column": "TX_FRAUD"}}}})
    assert "label <- TX_FRAUD -> nodes.outcome.features.TX_FRAUD" in project.error()


FACTS = "src,relation,dst,fold\na,affects,b,train\nb,causes,c,train\nc,treats,d,train\na,secret,b,test\n"


@pytest.mark.parametrize("file", ["facts.csv", "facts.parquet"])
@pytest.mark.parametrize(
    ("edge_keys", "transform"),
    [({}, "category"), ({}, "one_hot"), ({"computed": {"name": "relation"}}, "category")],
)
def test_one_source_column_has_one_vocabulary(project, file, edge_keys, transform):
    table = pyarrow.csv.read_csv(project.file("facts.csv", FACTS))
    pyarrow.parquet.write_table(table, project.folder / "facts.parquet")
    feature = {"column": "name" if edge_keys else "relation", "transform": transform}
    edges = {"path": file, "source": "src", "target": "dst", "features": {"kind": feature}, **edge_keys}
    samples = {"level": "link", "edge": "e", "columns": {"relation": {"transform": "category"}}}
    project.use({"nodes": {"n": {}}, "edges": {"e": edges}, "samples": samples | {"split": {"column": "fold"}}})
    schema = project.dataset().schema
    assert list(schema.columns["relation"].classes) == ["affects", "causes", "treats"]
    assert list(schema.edges["e"].features["kind"].classes) == ["affects", "causes", "treats"]


def test_columns_that_are_computed_differently_keep_their_own_vocabularies(payments):
    features = {name: {"transform": "category"} for name in ("customer", "upper")}
    project = payments(change_payment(computed={"upper": "UPPER(customer)"}, features=features))
    project.build()
    assert [fit["categories"] for fit in manifest(project.out)["transforms"].values()][:2] == [
        ["c1", "c2"],
        ["C1", "C2"],
    ]


def test_the_relations_of_a_knowledge_graph_have_one_index(project):
    paths = [str(shared("data", "umls", f"{split}.txt")) for split in ("train", "valid", "test")]
    relation = {"relation": {"transform": "category"}}
    edges = {"path": paths, "csv": {"names": ["head", "relation", "tail"]}, "file_column": "fold"}
    edges |= {"source": "head", "target": "tail", "features": relation}
    samples = {"level": "link", "edge": "e", "columns": relation, "split": {"column": "fold"}}
    schema = project.use({"nodes": {"n": {}}, "edges": {"e": edges}, "samples": samples}).dataset(samples="live").schema
    assert list(schema.columns["relation"].classes) == list(schema.edges["e"].features["relation"].classes)


def check_leak(project, path):
    """The build names `path`, and `verify` finds the leak in a build that skips the check."""
    assert path in project.error()
    with mock.patch("graphetl.preparing.inputs.check_label_leaks"):
        project.build()
        assert "label is made of" in cli("verify", project.out, "--schema", project.schema_file).err


@pytest.fixture
def reviews(project):
    project.write(
        reviews="id,user,item,t\n" + "".join(f"r{index},u{index % 4},i{index},{index}\n" for index in range(8))
    )
    ends = {"source": {"type": "user", "column": "user"}, "target": {"type": "item", "column": "item"}}
    schema = {
        "nodes": {"user": {}, "item": {}},
        "edges": {"rates": {"path": "reviews.csv", "reverse": "rated_by", **ends}},
        "samples": {"level": "link", "edge": "rates", "negatives": 1},
        "sampling": {"hops": ["all", "all"]},
    }
    return lambda changes: project.use(merged(schema, changes))


REVIEW = {"path": "reviews.csv", "id": "id", "references": {"user": "user", "item": "item"}}


def test_a_link_may_not_return_as_a_node_that_refers_to_both_roots(reviews):
    check_leak(reviews({"nodes": {"review": REVIEW}}), "label <- item -> nodes.review.references.item")
    assert len(reviews({"nodes": {"review": REVIEW}, "samples": {"allow_label_inputs": ["item"]}}).build()) == 16
    project = reviews({"nodes": {"review": REVIEW | {"time": "t"}}, "edges": {"rates": {"time": "t"}}})
    assert len(project.build()) == graphetl.verify(project.out, project.schema_file).samples


def test_a_link_may_not_return_as_two_edges_that_meet(reviews):
    def create_edges(root):
        return {
            "path": "reviews.csv",
            "source": {"type": "review", "column": "id"},
            "target": {"type": root, "column": root},
        }

    changes = {"nodes": {"review": {}}, "edges": {"wrote": create_edges("user"), "about": create_edges("item")}}
    assert "label <- item -> edges.about.target" in reviews(changes).error()


def test_the_roots_of_a_link_may_be_listed_from_its_own_file(reviews):
    tables = {root: {"path": "reviews.csv", "id": root, "on_duplicate": "first"} for root in ("user", "item")}
    tables = {root: keys | {"features": {root: {"transform": {"hash": 8}}}} for root, keys in tables.items()}
    project = reviews({"nodes": tables})
    assert len(project.build()) == graphetl.verify(project.out, project.schema_file).samples == 16


def test_a_count_of_events_is_made_of_their_times(payments):
    forecast = {"times": {"start": 2, "end": 12}, "events": "payment", "horizon": 2, "label": "COUNT(*) = 0"}
    samples = {"root": {"type": "customer"}, "forecast": forecast, "time": None, "columns": None, "split": None}
    customer = {
        "path": "payments.csv",
        "id": "customer",
        "on_duplicate": "last",
        "features": {"last_seen": {"column": "t"}},
    }
    check_leak(
        payments({"samples": samples, "nodes": {"customer": customer}}),
        "label <- t -> nodes.customer.features.last_seen",
    )


def test_a_path_may_not_pick_the_partition_of_one_class(payments):
    header, *lines = PAYMENTS.replace("outcome", "note").splitlines(keepends=True)
    edges = {
        "path": "parts/outcome=fraud",
        "static": True,
        "source": {"type": "customer", "column": "customer"},
        "target": ENDS["target"],
    }
    project = payments(change_payment(path="parts"), {"edges": {"flagged": edges}})
    for outcome in ("fraud", "fine"):
        project.file(f"parts/outcome={outcome}/part.csv", header + "".join(line for line in lines if outcome in line))
    check_leak(project, "label <- outcome -> edges.flagged.path")
    assert len(payments(change_payment(path="parts"), {"edges": {"flagged": edges | {"path": "parts"}}}).build()) == 4


def test_a_shared_vocabulary_keeps_the_labels_indices_without_gaps(payments):
    project = payments(add_second_type(features=OUTCOME), {"samples": {"where": "outcome <> 'folded'"}})
    project.write(payments=PAYMENTS + "p0,0,7,c1,5,folded,train\n")
    assert [row["label"] for row in project.build()] == [1, 0, 0, 1]
    assert [fit["categories"] for fit in manifest(project.out)["transforms"].values()] == [
        ["fine", "fraud", "folded"]
    ] * 2
