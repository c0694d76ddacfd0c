"""`verify` finds a dataset that breaks any one rule."""

import dataclasses
import random

import pyarrow as pa
import pytest

import graphetl
from graphetl.arrays.values import Texts
from graphetl.building.job import Job
from graphetl.wire.proto import GraphFeature
from support import cli, ok, random_graph

TIMED = {"e": {"time": "t"}, "samples": {"time": "t"}}
LINKS = {"samples": {"level": "link", "roots": ["node", "other"], "root": None, "split": {"column": "fold"}}}
LEAKY = {"samples": LINKS["samples"] | {"keep_target_edges": True}}


def filtered(*conditions):
    typed = {"n": {"attributes": {"x": "int64"}}, "e": {"attributes": {"w": "int64"}}}
    return typed | {"sampling": {"hops": [{"where": where} for where in (*conditions, "TRUE")][:2]}}


@pytest.fixture
def job(project):
    return project.write(
        nodes="id,x,t\na,1,0\nb,2,0\nc,3,7\nd,4,0\n",
        edges="src,dst,t,w\nb,a,1,1\nc,a,9,2\nd,c,4,3\n",
        samples="node,other,t,fold\na,b,5,train\nd,c,5,test\n",
    )


def complaints(project):
    result = cli("verify", project.out, "--schema", project.schema_file)
    assert result.code == 1
    return result.err


@pytest.mark.parametrize(
    ("built", "checked", "words"),
    [
        ({}, {"sampling": {"hops": [1, 1]}}, 'n "a" has more e edges than its hops allow'),
        ({}, {"sampling": {"hops": ["all"]}}, 'n "d" is not within the hops'),
        ({}, {"sampling": {"keep": "ends"}}, "although `keep` is ends"),
        ({}, TIMED, 'edge from n "c" to n "a" is not before the sample\'s time'),
        ({}, {"n": {"time": "t"}, "samples": {"time": "t"}}, 'n "c" is not before the sample\'s time'),
        (TIMED, TIMED | {"sampling": {"window": 2}}, "is older than the window"),
        (LEAKY, LINKS, 'from n "b" to n "a" joins the sample\'s two roots'),
        (LEAKY, LINKS, 'from n "d" to n "c" joins a held-out pair'),
        ({}, filtered("edge.w < 2"), 'from n "c" to n "a" passes the `where` of no hop'),
        ({}, filtered("neighbor.x > sample.t - 3"), 'from n "b" to n "a" passes the `where` of no hop'),
        ({}, filtered("TRUE", "edge.w < previous.w"), 'from n "d" to n "c" passes the `where` of no hop'),
        ({}, {"samples": {"time": "t"}}, "has no time and is not `static`"),
        ({}, {"samples": {"split": {"column": "fold"}}}, "is in another split"),
        ({}, {"samples": {"root": "other"}}, "roots are not those of the tables"),
        ({}, {"n": {"features": {"y": {"column": "x"}}}}, "has other types, features or columns"),
        ({"output": {"ids": False}}, {}, "keeps no node ids"),
    ],
)
def test_a_dataset_built_under_looser_rules(job, built, checked, words):
    job.schema(**built).build()
    assert words in complaints(job.schema(**checked))


@pytest.mark.parametrize("storage", ["inline", "shared"])
@pytest.mark.parametrize(
    ("table", "old", "new", "words"),
    [
        ("nodes", "b,2", "b,2.5", 'n "b" has other features'),
        ("edges", "b,a,1,1", "b,d,1,1", 'from n "b" to n "a" is not in the tables'),
        ("edges", "b,a,1,1", "b,a,1,8", "is not in the tables with this id and these features"),
        ("samples", "a,b,5", "a,b,6", "its t is not the tables'"),
        ("samples", "d,c,5,test\n", "", 'sample "1": is not in the tables'),
        ("samples", "test\n", "test\nb,b,1,test\n", 'the sample "2" is missing'),
    ],
)
def test_a_dataset_built_from_other_tables(job, storage, table, old, new, words):
    job.schema(e={"features": {"w": {}}}).dataset(features=storage)
    assert "match the tables" in ok("verify", job.out, "--schema", job.schema_file)
    job.write(**{table: (job.folder / f"{table}.csv").read_text().replace(old, new)})
    assert words in complaints(job)


@pytest.mark.parametrize("table", ["edges.csv", "mirrors.csv"])
def test_a_held_out_link_in_a_training_sample(project, table):
    project.graph("a>b,1,test c>a,2,train", "src,dst,t,fold").write(mirrors="src,dst,t\na,b,1\n")
    other = {"other": {"path": table, "source": "dst", "target": "src", "time": "t"}}
    links = {"level": "link", "edge": "e", "path": None, "root": None, "split": {"column": "fold"}}
    project.schema(e={"time": "t"}, edges=other, samples=links | {"keep_target_edges": ["other"]}).build()
    assert "is the link of a held-out sample" in complaints(project.schema(e={"time": "t"}, edges=other, samples=links))


def test_an_edge_of_another_type_between_the_roots(job):
    other = {"other": {"path": "edges.csv", "source": "src", "target": "dst"}}
    links = LINKS["samples"] | {"edge": "e"}
    job.schema(edges=other, samples=links | {"keep_target_edges": ["other"]}).build()
    assert 'the other edge from n "b" to n "a" joins the sample\'s two roots' in complaints(
        job.schema(edges=other, samples=links)
    )


def test_it_says_what_it_checked_and_what_it_took_on_trust(job):
    keys = filtered("edge.w > 0") | {"samples": LEAKY["samples"] | {"time": "t"}}
    job.schema(**keys | {"e": keys["e"] | {"static": True}}).build()
    said = ok("verify", job.out, "--schema", job.schema_file)
    checked, rest = said.split("not checked:")
    unchecked, static = rest.split("static, so no cut-off applies:")
    assert "passes its hop's `where`" in checked
    assert "held-out" not in checked
    assert "which `keep_target_edges` keeps: e" in unchecked
    assert static.split() == [
        "edges",
        "e",
        "nodes",
        "n",
        "times,",
        "as",
        "they",
        "were",
        "read:",
        "samples.t:",
        "steps",
    ]
    assert "leak nothing" not in said
    assert graphetl.verify(job.out, job.schema_file).static == ["edges e", "nodes n"]
    assert "not checked: the samples' content" in ok("verify", job.out)


def test_it_says_that_samples_with_no_time_see_the_future(job):
    job.schema(e={"time": "t"}).build()
    assert "the tables have times but the samples have none" in ok("verify", job.out, "--schema", job.schema_file)


def rename(message, name):
    message.nodes["n"].nids.str.value[1] = name


def repeat_edge(message):
    sources = message.edges["e"].csr.nbrs_indices.value
    sources[1] = sources[0]


def move_root(message):
    message.root.subgraph.indices["n"].value[0] = 1


@pytest.mark.parametrize(
    ("tamper", "words"),
    [
        (lambda message: rename(message, b"ghost"), 'n "ghost" is not in the tables'),
        (lambda message: rename(message, b"a"), 'n "a" appears more than once'),
        (repeat_edge, "appears more often than in the tables"),
        (move_root, "is a root, but comes after other nodes"),
    ],
)
def test_a_dataset_from_a_faulty_sampler(job, monkeypatch, tamper, words):
    def faulty(self, task, honest=Job.row_groups):
        for group in honest(self, task):
            first, *rest = group.graphs[0].to_arrow(pa.large_binary()).to_pylist()
            tamper(message := GraphFeature.FromString(first))
            yield dataclasses.replace(group, graphs=[Texts.of([message.SerializeToString(), *rest])])

    monkeypatch.setattr(Job, "row_groups", faulty)
    job.dataset()
    assert words in complaints(job)


@pytest.mark.parametrize("storage", ["inline", "shared"])
def test_one_flipped_bit_anywhere(project, storage):
    random_graph(project, nodes=20, edges=60).dataset(features=storage)
    rng = random.Random(0)
    for file in sorted(path for path in project.out.rglob("*") if path.is_file()):
        content = file.read_bytes()
        for place in rng.sample(range(len(content)), 60):
            damaged = bytearray(content)
            damaged[place] ^= 1 << rng.randrange(8)
            file.write_bytes(damaged)
            with pytest.raises(graphetl.GraphETLError):
                graphetl.verify(project.out)
        file.write_bytes(content)
    assert graphetl.verify(project.out).samples == 20
