"""Negatives are pairs that could have been links, and nothing but the graph tells them from positives."""

import random
import tempfile
from collections import Counter, defaultdict
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphetl
from support import Project, assert_close, manifest, ok

FROM_EDGES = {"level": "link", "edge": "e", "path": None, "root": None}
FROM_PAIRS = {"level": "link", "roots": ["p", "q"], "root": None}
HALVES = {"split": {"fractions": {"train": 0.5, "val": 0.25, "test": 0.25}}}
BY_FOLD = {"split": {"column": "fold"}}


KNOWN_SPLITS = {"train": {"train"}, "val": {"train", "val"}, "test": {"train", "val", "test"}}


def check_negatives(rows, links, count):
    """Each positive has `count` distinct negatives. None is a loop, or a link that its split may know."""
    assert len({row["sample_id"] for row in rows}) == len(rows) == (count + 1) * len(links)
    link_splits = {frozenset([row["src"], row["dst"]]): row["_split"] for row in rows if row["label"]}
    for start in range(0, len(rows), count + 1):
        positive, *negatives = rows[start : start + count + 1]
        assert [row["label"] for row in (positive, *negatives)] == [1] + [0] * count
        assert len({row["dst"] for row in negatives}) == count
        for row in negatives:
            assert (row["src"], row["_split"]) == (positive["src"], positive["_split"])
            assert row["graph_feature"].roots == {"n": [row["src"], row["dst"]]}
            assert row["src"] != row["dst"]
            assert link_splits.get(frozenset([row["src"], row["dst"]])) not in KNOWN_SPLITS[row["_split"]]


@pytest.mark.parametrize(("hub", "seed"), [(0, 0), *((hub, seed) for hub in (25, 29) for seed in (0, 1, 6, 9, 28))])
def test_negatives(project, hub, seed):
    links = sorted({(i, (i + step) % 40) for i in range(40) for step in (1, 2)} | {(0, i) for i in range(3, hub)})
    project.graph(" ".join(f"{a}>{b}" for a, b in links))
    project.schema(samples=FROM_EDGES | HALVES | {"negatives": 3}, sampling={"random_seed": seed})
    check_negatives(project.build(), links, 3)


def has_enough_partners(nodes, links, count):
    """Return whether each first root has `count` other nodes that no link known to its split joins it to."""
    for (root, _), split in links.items():
        linked = {node for pair, fold in links.items() if root in pair and fold in KNOWN_SPLITS[split] for node in pair}
        if len(set(nodes) - linked) < count:
            return False
    return True


@given(st.integers(0, 2**32))
def test_they_are_refused_only_where_too_few_exist(seed):
    rng = random.Random(seed)
    pairs = [tuple(rng.sample(pair, 2)) for pair in rng.sample(list(combinations(range(6), 2)), rng.randint(4, 7))]
    links = {pair: rng.choice(["train", "val", "test"]) if i else "train" for i, pair in enumerate(pairs)}
    count = rng.choice([1, 2, 3])
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder).write(nodes=[{"id": i, "x": 0} for i in range(6)])
        project.write(edges=[{"src": a, "dst": b, "fold": fold} for (a, b), fold in links.items()])
        project.schema(samples=FROM_EDGES | BY_FOLD | {"negatives": count})
        if has_enough_partners(range(6), links, count):
            check_negatives(project.build(), links, count)
        else:
            assert f"has fewer than {count} nodes that it is not linked to" in project.error()


def test_a_root_that_is_linked_to_nearly_all(project):
    links = [(0, i) for i in range(1, 1995)]
    project.write(nodes=[{"id": i, "x": 0} for i in range(2001)], edges=[{"src": a, "dst": b} for a, b in links])
    check_negatives(
        project.schema(samples=FROM_EDGES | HALVES | {"negatives": 2}, sampling={"hops": []}).build(), links, 2
    )


def test_a_hub_with_more_negatives_than_there_are_nodes(project):
    project.write(
        nodes=[{"id": i, "x": 0} for i in range(100_000)], edges=[{"src": 0, "dst": i} for i in range(1, 30_000)]
    )
    project.schema(samples=FROM_EDGES | HALVES | {"negatives": 10})
    assert sum(graphetl.validate(project.schema_file).samples.values()) == 11 * 29_999


def test_they_are_uniform_and_follow_the_seed(project):
    def partners(seed):
        project.schema(samples=FROM_PAIRS | {"negatives": 2}, sampling={"hops": [], "random_seed": seed})
        return [row["q"] for row in project.build() if not row["label"]]

    project.write(nodes=[{"id": i, "x": 0} for i in range(22)], edges="src,dst\n", samples="p,q\n" + "0,1\n" * 2000)
    first = partners(0)
    assert_close(Counter(first), {str(node): 1 / 20 for node in range(2, 22)})
    assert first == partners(0) != partners(1)


def test_they_do_not_overwrite_a_label(project):
    project.write(samples="p,q,label\na,b,1\na,c,0\n")
    assert 'samples.csv:3: column label: "0" is not 1' in project.schema(samples=FROM_PAIRS | {"negatives": 1}).error()


def test_a_listed_node_is_a_candidate_from_its_time_on(project):
    project.write(
        nodes="id,x,t\na,0,1\nb,0,1\nc,0,5\n" + "".join(f"late{i},0,9\n" for i in range(30)), samples="p,q,t\na,b,5\n"
    )
    project.write(edges="src,dst\n").schema(
        n={"time": "t"}, e={"static": True}, samples=FROM_PAIRS | {"time": "t", "negatives": 1}
    )
    assert [row["q"] for row in project.build()] == ["b", "c"]


def test_a_node_with_no_table_is_one_from_its_first_edge_on(project):
    project.graph("a>b,1 c>d,30 e>f,55 a>b,60", "src,dst,t").schema(
        e={"time": "t"}, samples=FROM_EDGES | {"negatives": 4}
    )
    partners = defaultdict(set)
    for row in project.build():
        partners[row["t"]] |= set() if row["label"] else {row["dst"]}
    assert partners == {"1": set(), "30": set("ab"), "55": set("abcd"), "60": set("cdef")}
    summary = ok("build", "--schema", project.schema_file, "--out", project.out)
    assert "6 negatives not drawn: too few nodes exist at the time of 2 links" in summary
    assert "has fewer than 5 nodes" in project.schema(e={"time": "t"}, samples=FROM_EDGES | {"negatives": 5}).error()


def test_with_times_only_a_link_at_that_time_rules_a_pair_out(project):
    project.graph("c>a,1 d>e,1 f>b,1 a>b,5 e>a,5 a>d,9", "src,dst,t")
    rows = project.schema(
        e={"time": "t"}, samples=FROM_EDGES | {"negatives": 3, "where": "t = 5 AND dst = 'b'"}
    ).build()
    assert {row["dst"] for row in rows[1:]} == set("cdf")


@pytest.mark.parametrize(
    "samples", [FROM_EDGES, {"level": "link", "edge": "e", "path": "edges.csv", "roots": ["src", "dst"], "root": None}]
)
def test_the_order_of_an_undirected_links_roots_says_nothing_of_its_label(project, samples):
    rng = random.Random(0)
    project.graph(" ".join({"{}>{}".format(*sorted(rng.sample(range(100, 400), 2))): 0 for _ in range(1500)}))
    rows = project.schema(e={"undirected": True}, samples=samples | {"negatives": 1}, sampling={"hops": []}).build()
    assert all(row["graph_feature"].roots["n"] == [row["src"], row["dst"]] for row in rows)
    assert_close(
        Counter((row["label"], row["src"] < row["dst"]) for row in rows),
        dict.fromkeys(product((0, 1), (False, True)), 0.25),
    )


def test_rows_that_are_one_undirected_link_are_merged_and_counted(project):
    project.graph("a>b,5,1 b>a,5.0,1 b>a,6,1 c>d,5,1 d>c,5,0", "src,dst,t,y")
    project.schema(e={"time": "t", "undirected": True}, samples=FROM_EDGES | {"columns": {"label": {"column": "y"}}})
    assert [row["sample_id"] for row in project.build()] == ["0", "2", "3", "4"]
    assert manifest(project.out)["dropped"] == {"samples": {"the same undirected link as an earlier row": 1}}


def negatives_by_positive(rows, second="dst"):
    """Each positive's row, with the second roots of its negatives."""
    positives = {row["sample_id"]: (row, []) for row in rows if row["label"]}
    for row in rows:
        if row["label"]:
            assert row["positive_id"] == row["sample_id"]
        else:
            positives[row["positive_id"]][1].append(row[second])
    return list(positives.values())


def test_each_split_has_its_own_number(project):
    project.graph(" ".join(f"{i}>{(i + 1) % 60}" for i in range(60)))
    rows = project.schema(samples=FROM_EDGES | HALVES | {"negatives": {"train": 2, "TEST": {"count": 20}}}).build()
    counts = {(row["_split"], len(set(partners))) for row, partners in negatives_by_positive(rows)}
    assert counts == {("train", 2), ("val", 0), ("test", 20)}


@pytest.mark.parametrize(("split", "expected"), [("train", "cde"), ("val", "de"), ("test", "e")])
def test_a_split_excludes_only_the_links_that_it_may_know(project, split, expected):
    project.write(
        nodes=[{"id": node, "x": 0} for node in "abcde"], edges="src,dst,fold\na,b,train\na,c,val\na,d,test\n"
    )
    rows = project.schema(samples=FROM_EDGES | BY_FOLD | {"negatives": {split: len(expected)}}).build()
    assert {row["dst"] for row in rows if not row["label"]} == set(expected)


def test_a_node_that_only_held_out_links_name_is_no_training_negative(project):
    project.graph("a>b,train c>d,train " + " ".join(f"a>cold{index},test" for index in range(50)), "src,dst,fold")
    rows = project.schema(samples=FROM_EDGES | BY_FOLD | {"negatives": {"train": 2}}).build()
    assert {row["dst"] for row in rows if not row["label"]} == set("abcd")


def test_matrix_factorization_scores_at_chance_on_random_links(project):
    """Independent links cannot be learned, so any recall above chance comes from the negatives."""
    rng = np.random.default_rng(0)
    shape = (150, 100)
    project.write(likes=[{"user": user, "item": item} for user, item in np.argwhere(rng.random(shape) < 0.2)])
    ends = {"source": {"type": "user", "column": "user"}, "target": {"type": "item", "column": "item"}}
    samples = {"level": "link", "edge": "likes", "negatives": 1, "split": {"fractions": {"train": 0.8, "test": 0.2}}}
    edges = {"likes": {"path": "likes.csv", **ends}}
    project.use({"nodes": {"user": {}, "item": {}}, "edges": edges, "samples": samples, "sampling": {"hops": []}})

    def count_pairs(split, epoch_count):
        """Return how often each pair has the label 0, and the label 1."""
        counts = np.zeros((2, *shape))
        loader = graphetl.Loader(graphetl.Dataset(project.out, split), 10**5, workers=0)
        for batch in (batch for _ in range(epoch_count) for batch in loader):
            np.add.at(counts, tuple(batch.columns[name].astype(int) for name in ("label", "user", "item")), 1)
        return counts

    project.dataset(samples="live")
    negative_counts, positive_counts = count_pairs("train", 40)
    left, strengths, right = np.linalg.svd(np.sign(positive_counts - negative_counts), full_matrices=False)
    scores = left[:, :64] * strengths[:64] @ right[:64]
    top_items = np.argsort(np.where(positive_counts > 0, np.inf, -scores))[:, :20]
    is_test = count_pairs("test", 1)[1] > 0
    recall = np.take_along_axis(is_test, top_items, 1).sum() / is_test.sum()
    assert recall == pytest.approx(20 / (positive_counts == 0).sum(axis=1).mean(), abs=0.05)


def test_by_degree_counts_no_held_out_link(project):
    edges = [(f"u{i}", f"i{degree}") for degree in range(1, 5) for i in range(degree)]
    held_out = [(f"u{i}", "secret") for i in range(50)]
    project.graph(" ".join(f"{a}>{b}" for a, b in edges + held_out))
    project.write(nodes="id\nasker\n", samples="p,q,fold\n" + "u49,u48,train\n" * 3000)
    with (project.folder / "samples.csv").open("a") as file:
        file.writelines(f"{a},{b},test\n" for a, b in held_out)
    samples = FROM_PAIRS | BY_FOLD | {"negatives": {"train": {"count": 1, "from": "degree"}}}
    rows = project.schema(samples=samples, sampling={"hops": []}).build()
    assert_close(Counter(row["q"] for row in rows if not row["label"]), {f"i{d}": d / 10 for d in range(1, 5)})


@pytest.mark.parametrize("undirected", [False, True])
@pytest.mark.parametrize("strategy", ["historical", "degree"])
@given(seed=st.integers(0, 2**32))
def test_they_come_from_earlier_edges_as_far_as_there_are_any(strategy, undirected, seed):
    rng = random.Random(seed)
    edges = list({(*rng.sample(range(6), 2), rng.randrange(8)) for _ in range(rng.randint(1, 25))})
    count = rng.randint(1, 4)
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder).write(nodes=[{"id": i, "x": 0} for i in range(20)])
        project.write(edges=[{"src": a, "dst": b, "t": t} for a, b, t in edges])
        samples = FROM_EDGES | {"negatives": {"count": count, "from": strategy}}
        rows = project.schema(e={"time": "t", "undirected": undirected}, samples=samples, sampling={"hops": []}).build()
        notes = manifest(project.out)["notes"]

    mirrors = [(b, a, t) for a, b, t in edges]
    filled = 0
    for row, partners in negatives_by_positive(rows):
        root, time = int(row["src"]), int(row["t"])
        known = edges + mirrors if undirected else edges
        earlier = {b for a, b, t in known if t < time and (a == root or strategy == "degree")}
        linked_now = {b for a, b, t in edges + mirrors if (a, t) == (root, time)} | {root}
        drawn = set(map(int, partners))
        assert (len(drawn), drawn & linked_now) == (count, set())
        assert len(drawn & earlier) == min(count, len(earlier - linked_now))
        filled += count - len(drawn & earlier)
    assert [note.split(" of ")[0] for note in notes] == [f"all: {filled}"]


@pytest.mark.parametrize(
    "negatives", [2, {"count": 2, "from": "degree"}, {"train": 1, "test": {"count": 3, "from": "historical"}}]
)
def test_the_order_of_the_rows_changes_neither_negatives_nor_neighbours(project, negatives):
    rng = random.Random(0)
    edges = [f"{a}>{b},{time}" for time, (a, b) in enumerate(rng.sample(range(30), 2) for _ in range(300))]

    def built(edges):
        samples = FROM_EDGES | {"negatives": negatives, "split": {"chronological": {"train": 0.8, "test": 0.2}}}
        project.graph(" ".join(edges), "src,dst,t").schema(e={"time": "t"}, samples=samples, sampling={"hops": [2, 2]})
        return sorted((row["t"], row["src"], row["dst"], row["graph_feature"].arrows()) for row in project.build())

    assert built(edges) == built(edges[::-1])


@pytest.mark.parametrize(
    ("negatives", "words"),
    [
        ({"tets": 1}, 'samples.negatives.tets: there is no split "tets"; the splits are train, val, test'),
        ({"test": 1, "Test": 2}, "names a split twice"),
        ({"test": {"count": 1, "form": "degree"}}, 'unknown key "form"; did you mean "from"'),
        ({"test": {"from": "degree"}}, "samples.negatives.test: needs `count`"),
        ({"test": {"count": 1, "from": "popular"}}, "'uniform', 'degree' or 'historical'"),
        ({"test": {"count": 1, "from": "historical"}}, "samples.negatives.test.from: historical needs `time`"),
        ({"test": -1}, "samples.negatives.test:"),
        ([1], "samples.negatives: should be a valid integer"),
    ],
)
def test_a_wrong_rule_is_named(project, negatives, words):
    assert words in project.schema(samples=FROM_EDGES | HALVES | {"negatives": negatives}).error()


def test_they_do_not_overwrite_a_column_called_positive_id(project):
    project.write(samples="p,q,positive_id\na,b,1\n")
    assert 'two columns called "positive_id"' in project.schema(samples=FROM_PAIRS | {"negatives": 1}).error()
