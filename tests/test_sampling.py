"""Draws, filters, time and splits, on graphs small enough to check by eye."""

from collections import Counter
from itertools import combinations

import pytest

import graphetl
from support import assert_close, files_of

WEIGHT = {"attributes": {"w": "float64"}}


def star(project, weights, samples=1, **hop):
    project.graph(" ".join(f"l{i}>a,{w},{i}" for i, w in enumerate(weights)), "src,dst,w,t")
    project.write(samples="node,t\n" + "a,1000\n" * samples)
    return project.schema(e=WEIGHT, sampling={"hops": [hop]})


def draws(project):
    return [frozenset(row["graph_feature"].ids() - {"a"}) for row in project.build()]


def test_uniform_draws_make_every_subset_equally_likely(project):
    subsets = [frozenset(f"l{i}" for i in subset) for subset in combinations(range(7), 3)]
    assert_close(Counter(draws(star(project, [1] * 7, 7000, fanout=3))), dict.fromkeys(subsets, 1 / len(subsets)))


@pytest.mark.parametrize("variant", ["plain", "timed", "filtered"])
@pytest.mark.parametrize("weights", [[1, 2, 0, 3, 4], [1e30, 1e-30, 0, 2e-30, 3e-30]])
def test_weighted_draws_without_replacement(project, weights, variant):
    hop = {"fanout": 2, "method": "weighted", "by": "w"} | ({"where": "sample.t > 0"} if variant == "filtered" else {})
    time = {} if variant == "plain" else {"time": "t"}
    star(project, weights, 5000).schema(e=WEIGHT | time, samples=time, sampling={"hops": [hop]})
    chances = Counter()
    for i, first in enumerate(weights):
        for j, second in enumerate(weights):
            if i != j:
                chances[frozenset([f"l{i}", f"l{j}"])] += (
                    first / sum(weights) * second / sum(weights[:i] + weights[i + 1 :])
                )
    assert_close(Counter(draws(project)), {pair: p for pair, p in chances.items() if p > 1e-9})


def test_weighted_draws_from_a_hub(project):
    weights = [1 + i % 3 for i in range(2000)]
    found = draws(star(project, weights, 1000, fanout=5, method="weighted", by="w"))
    classes = Counter((int(leaf[1:]) // 500, weights[int(leaf[1:])]) for leaves in found for leaf in leaves)
    assert_close(classes, {(quarter, weight): weight / 24 for quarter in range(4) for weight in (1, 2, 3)})


@pytest.mark.parametrize(("method", "p"), [({}, 0.5), ({"method": "weighted", "by": "w"}, 0.25)])
def test_draws_with_replacement_can_repeat_an_edge(project, method, p):
    chances = {frozenset(["l0"]): p**2, frozenset(["l1"]): (1 - p) ** 2, frozenset(["l0", "l1"]): 2 * p * (1 - p)}
    assert_close(Counter(draws(star(project, [1, 3], 3000, fanout=2, replace=True, **method))), chances)


@pytest.mark.parametrize("method", [{}, {"replace": True}, {"method": "weighted", "by": "w"}])
def test_a_smaller_fanout_draws_a_subset(project, method):
    small, large = (draws(star(project, [2**i for i in range(20)], 200, fanout=k, **method)) for k in (3, 9))
    assert all(one <= other for one, other in zip(small, large, strict=True))


@pytest.mark.parametrize("wide", [6, 8, "all"])
@pytest.mark.parametrize(
    ("method", "keys"),
    [
        ({}, {}),
        ({}, {"keep": "induced"}),
        ({"where": "sample.t > edge.w"}, {}),
        ({"method": "weighted", "by": "w"}, {}),
        ({"method": "topk", "by": "w", "descending": True}, {}),
    ],
)
@pytest.mark.parametrize("time", [{}, {"time": "t"}])
def test_a_cut_to_a_fixed_fanout_keeps_what_a_smaller_fanout_draws(project, method, keys, wide, time):
    def batch(fanout):
        sampling = {"hops": [{"fanout": fanout, **method}], **keys}
        return project.schema(e=WEIGHT | time, samples=time, sampling=sampling).batch()

    star(project, [3, 1, 4, 1, 5, 9, 2, 6], 40)
    small, large = batch(3), batch(wide)
    kept = large.graph.nodes["n"].ids[large.to_fixed_fanout([3])[1].rows].reshape(40, 3)
    assert list(map(set, kept)) == [set(ids[1:]) for ids in small.graph.nodes["n"].ids.reshape(40, 4)]


def test_a_draw_depends_on_the_seed_and_the_sample_id_alone(project):
    def by_id(samples, **sampling):
        project.write(samples=samples).schema(samples={"id": "id"}, sampling={"hops": [3], **sampling})
        return {row["id"]: row["graph_feature"].ids() for row in project.build()}

    star(project, [1] * 20)
    first = by_id("id,node\np,a\nq,a\n")
    assert first["p"] != first["q"]
    assert by_id("id,node\nr,l1\nq,a\n")["q"] == first["q"]
    assert by_id("id,node\np,a\nq,a\n", random_seed=1) != first


def test_each_node_and_each_edge_type_draws_for_itself(project):
    project.graph(" ".join(f"{hub}{i}>{hub}" for hub in "ab" for i in range(30))).write(samples="p,q\na,b\n")
    twin = {"f": {"path": "edges.csv", "source": "src", "target": "dst"}}
    pair = {"level": "link", "roots": ["p", "q"], "root": None}
    sample = project.schema(edges=twin, samples=pair, sampling={"hops": [5]}).one()
    drawn = [{arrow[1:-2] for arrow in sample.arrows(name) if arrow[0] == hub} for name in "ef" for hub in "ab"]
    assert [len(leaves) for leaves in drawn] == [5] * 4
    assert all(one != other for one, other in combinations(drawn, 2))


def test_a_draw_does_not_depend_on_other_nodes_rows(project):
    first = draws(star(project, [1] * 20, 30, fanout=3))
    edges = (project.folder / "edges.csv").read_text()
    assert draws(project.write(edges=edges.replace("\n", "\nx,y,1,0\n", 1))) == first


def test_one_and_four_workers_write_the_same_files(project):
    star(project, [1] * 20, 500).schema(sampling={"hops": [3]}, output={"shard_size": "4kB"}).build(workers=1)
    first = files_of(project.out)
    project.build(workers=4)
    assert len(first) > 5
    assert files_of(project.out) == first


def test_the_default_fanout_is_bounded(project):
    assert len(star(project, [1] * 50).schema(sampling=None).one().arrows()) == 10


def test_top_k_breaks_ties_by_row(project):
    assert draws(star(project, [2, 1, 2, 1, 1], fanout=2, method="topk", by="w")) == [{"l1", "l3"}]
    assert draws(star(project, [-1, 2, 2, 2], fanout=2, method="topk", by="w", descending=True)) == [{"l1", "l2"}]


def test_a_negative_weight_is_an_error_unless_it_is_filtered_out(project):
    hop = {"fanout": 2, "method": "weighted", "by": "w"}
    assert 'edges.csv:3: column w: "-2.0" is not a weight' in star(project, [1, -2], **hop).error()
    assert "edges.csv:3: column w" in star(project, [1, ""], **hop).error()
    assert draws(star(project, [1, -2], where="edge.w > 0", **hop)) == [{"l0"}]


def test_isolated_roots_and_zero_hops_still_give_rows(project):
    project.write(edges="src,dst\na,b\n", samples="node\nc\na\n")
    batch = project.batch()
    assert batch.graph.nodes["n"].ids.tolist() == ["c", "a"]
    assert batch.graph.edges["e"].index.shape == (2, 0)
    sample = project.write(samples="node\nb\n").schema(sampling={"hops": []}).one()
    assert (sample.ids(), sample.arrows()) == ({"b"}, [])


def test_a_hop_that_can_match_nothing_points_to_reverse(project):
    writes = {"source": {"type": "author", "column": "src"}, "target": {"type": "n", "column": "dst"}}
    keys = {"nodes": {"author": {}}, "samples": {"root": {"type": "author", "column": "node"}}}
    project.write(edges="src,dst\na,b\nz,b\n")
    assert "add `reverse: <name>`" in project.schema(e=writes, **keys).error()
    assert project.schema(e=writes | {"reverse": "by"}, **keys).one().ids("author") == {"a", "z"}


def test_undirected_files_listed_one_way_or_both_give_the_same_draws(project):
    spokes = [f"a>l{i}" for i in range(9)]
    keys = {"e": {"undirected": True}, "sampling": {"hops": [3, 3]}}
    one_way = project.graph(" ".join([*spokes, "a>a"])).schema(**keys).one()
    assert project.graph(" ".join([*spokes, "a>a", "l4>a", "l2>a"])).schema(**keys).one() == one_way


def test_a_metapath_expands_a_node_that_it_has_seen(project):
    project.graph("b>a,x a>b,x c>a,y", "src,dst,rel")
    hops = [{"where": f"edge.rel = '{rel}'"} for rel in "xxy"]
    assert project.schema(e={"attributes": {"rel": "string"}}, sampling={"hops": hops}).one().arrows() == [
        "a>b",
        "b>a",
        "c>a",
    ]


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("edge.w < 35 OR edge.w > 55", "l0 l2 l3 l4"),
        ("edge.w % 20 < 5", "l1 l2 l3 l4"),
        ("edge.w > 1700000000", "l4"),
        ("edge.w != 41 AND NOT edge.src = 'l0'", "l2 l3 l4"),
        ("edge.src NOT IN ('l0', 'edge.w')", "l1 l2 l3 l4"),
        ("edge.w / 4 = 7.5", "l0"),
    ],
)
def test_filters_that_agl_gets_wrong(project, where, kept):
    star(project, [30, 41, 60, 1700000000, 1700000001])
    project.schema(e={"attributes": {"w": "int64", "src": "string"}}, sampling={"hops": [{"where": where}]})
    assert draws(project) == [set(kept.split())]


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("edge.ww > 1", 'did you mean "w"'),
        ("w > 1", "write edge.x"),
        ("previous.w > 1", "there is no previous"),
        ("sample.nope > 1", "no attribute"),
        ("edge.w >", "not an SQL condition"),
        ("edge.w > 1 oops", "not an SQL condition"),
        ("edge.w + 1", "true or false"),
        ("edge.w = 'a'", "cannot be evaluated"),
        ("edge.w > AVG(edge.w)", "each row"),
    ],
)
def test_a_bad_filter_is_a_schema_error(project, where, words):
    error = star(project, [1], where=where).error()
    assert "sampling.hops[0].where" in error
    assert words in error


def test_a_filter_that_fails_on_some_values(project):
    project.graph("b>a")
    hop = {"where": "CAST(edge.src AS INT) > CAST(sample.sample_id AS INT)"}
    project.schema(e={"attributes": {"src": "string"}}, sampling={"hops": [hop]})
    assert "cannot be evaluated" in project.error()


def timed(project, edges, time, **sampling):
    project.graph(edges, "src,dst,t").write(samples=f"node,t\ns,{time}\n")
    return project.schema(e={"time": "t"}, samples={"time": "t"}, sampling=sampling).one().arrows()


def test_the_cut_off_is_strict_exact_and_the_same_at_every_hop(project):
    assert timed(project, "a>s,4 b>s,5 c>s,6", 5) == ["a>s"]
    assert timed(project, f"a>s,{2**53} b>s,{2**53 + 1}", 2**53 + 1) == ["a>s"]
    assert timed(project, "a>s,1700000000.000000001 b>s,1700000000.000000002", "1700000000.000000002") == ["a>s"]
    assert timed(project, "a>s,8000000000 b>s,9500000000", 8000000001) == ["a>s"]
    assert timed(project, "x>s,3 y>x,8", 10) == ["x>s", "y>x"]


def test_windows_and_decreasing_time(project):
    assert timed(project, "x>s,3 y>x,8 z>s,2", 10, window=7) == ["x>s", "y>x"]
    assert timed(project, "a>s,2024-01-01 b>s,2024-01-02", "2024-02-01", window="30d") == ["b>s"]
    assert timed(project, "x>s,3 y>x,8 z>x,2", 10, hops=[5, {"where": "edge.t < previous.t"}]) == ["x>s", "z>x"]


@pytest.mark.parametrize("edges", ["a>s,2024-01-01 b>s,2024-01-30T12:00:00.5", "a>s,1704067200 b>s,1706616000.5"])
@pytest.mark.parametrize(
    "where",
    [
        "edge.t > '2024-01-15'",
        "edge.time >= sample.t - INTERVAL '2 days'",
        "sample.t - edge.t < 200000",
        "edge.t = 1706616000.5",
    ],
)
def test_filters_read_times_as_dates_or_numbers(project, edges, where):
    assert timed(project, edges, "2024-02-01", hops=[{"where": where}]) == ["b>s"]


def test_time_unit_overrides_the_guess(project):
    project.graph("b>a,4999 c>a,5000", "src,dst,t").write(samples="node,t\na,5\n")
    project.schema(e={"time": "t", "time_unit": "ms"}, samples={"time": "t", "time_unit": "s"})
    assert project.one().arrows() == ["b>a"]


def test_groups_keep_each_label_beside_its_root(project):
    project.write(samples="g,node,label,note\n1,c,30,x\n2,b,20,y\n1,a,10,z\n")
    project.schema(samples={"level": "group", "id": "g", "columns": {"label": {"dtype": "int64"}}})
    first, second = project.build()
    assert (first["g"], first["node"], first["label"], first["note"]) == ("1", ["c", "a"], [30, 10], ["x", "z"])
    assert (first["graph_feature"].roots, second["graph_feature"].roots) == ({"n": ["c", "a"]}, {"n": ["b"]})
    project.write(samples="g,node,fold\n1,a,train\n1,b,test\n")
    assert "samples.csv:3" in project.schema(samples={"level": "group", "id": "g", "split": {"column": "fold"}}).error()


def test_a_group_sees_only_what_is_before_its_earliest_row(project):
    project.graph("x>a,3 y>a,6 z>b,6", "src,dst,t").write(samples="g,node,t\n1,a,9\n1,b,5\n")
    project.schema(e={"time": "t"}, samples={"level": "group", "id": "g", "time": "t"})
    assert project.one().arrows() == ["x>a"]


def test_graphs_by_members_and_nodes_with_no_sample_table(project):
    project.write(nodes="id,x,g\na,1,G\nb,2,H\nc,3,G\n", samples="g\nH\nG\n")
    project.schema(samples={"level": "graph", "id": "g", "members": "g", "root": None})
    assert [row["graph_feature"].roots["n"] for row in project.build()] == [["b"], ["a", "c"]]
    assert '"K" is the graph of no node' in project.write(samples="g\nK\n").error()
    assert [row["id"] for row in project.schema(samples=None).build()] == ["a", "b", "c"]
    rows = project.schema(samples={"path": None, "root": None, "where": "g = 'G'", "columns": {"x": {}}}).build()
    assert [(row["id"], row["x"]) for row in rows] == [("a", 1), ("c", 3)]


def test_a_hashed_split_has_its_fractions_and_does_not_move(project):
    def splits(nodes):
        project.graph("0>1").write(samples="node\n" + "".join(f"{node}\n" for node in nodes))
        project.schema(samples={"split": {"fractions": {"train": 0.7, "val": 0.2, "test": 0.1}}})
        return {row["node"]: row["_split"] for row in project.build()}

    first = splits(range(3000))
    assert_close(Counter(first.values()), {"train": 0.7, "val": 0.2, "test": 0.1})
    assert first.items() <= splits(reversed(range(4000))).items()


def test_a_hashed_split_is_the_same_in_every_release(project):
    project.graph("0>1").write(samples="node\n" + "".join(f"{node}\n" for node in range(24)))
    rows = project.schema(samples={"split": {"fractions": {"train": 0.5, "test": 0.5}}}).build()
    assert [int(row["node"]) for row in rows if row["_split"] == "test"] == [0, 7, 8, 10, 11, 12, 13, 14, 16, 19, 20]


@pytest.mark.parametrize(
    ("split", "words"),
    [
        ({"before": {"train": 0.7, "val": 0.85}}, "`before` takes times, and `fractions` takes shares"),
        ({"before": {"train": 1}}, 'the split "train" is empty; the samples are in test 2'),
        ({"masks": {"train": "no", "test": "yes"}}, 'the split "train" is empty'),
        ({"fractions": {"train": 0.00001, "test": 0.99999}}, 'the split "train" is empty'),
        ({"column": "fold"}, 'no split is called "train"; the splits and their samples are 0 1, 1 1'),
        ({"column": "fold", "train": "fit"}, 'no split is called "fit"'),
    ],
)
def test_an_empty_training_split_is_an_error_except_with_fits_from_elsewhere(project, tmp_path, split, words):
    graphetl.build(project.schema_file, tmp_path / "fitted")
    project.write(samples="node,t,fold,no,yes\na,5,0,0,1\nb,6,1,0,1\n")
    project.schema(e={"static": True}, samples={"time": "t", "split": split})
    assert words in project.error()
    assert len(project.build(fit_from=tmp_path / "fitted")) == 2


def test_splits_by_time_masks_and_files(project):
    def splits(split):
        project.schema(e={"static": True}, samples={"time": "t", "split": split})
        return {row["node"]: row["_split"] for row in project.build()}

    project.write(samples="node,t,p,q\na,2023-12-31,True,False\nb,2024-01-01,False,False\nc,2024-06-01,False,True\n")
    assert splits({"before": {"train": "2024-01-01", "val": "2024-06-01"}}) == {"a": "train", "b": "val", "c": "test"}
    assert splits({"masks": {"train": "p", "val": "q"}}) == {"a": "train", "c": "val"}
    project.write(first="2\n", second="0\n")
    assert splits({"files": {"train": "first.csv", "val": "second.csv"}}) == {"c": "train", "a": "val"}


@pytest.mark.parametrize("passing", [2, 9, 100, 300])
def test_a_filter_on_the_sample_leaves_a_uniform_draw_however_few_of_a_hubs_edges_pass(project, passing):
    project.graph(" ".join(f"n{number}>a,{number}" for number in range(300)), header="src,dst,w")
    project.write(samples=[{"id": number, "node": "a", "cap": passing} for number in range(400)])

    def drawn(fanout):
        hops = [{"fanout": fanout, "where": "edge.w < sample.cap"}]
        project.schema(e={"attributes": {"w": "int64"}}, samples={"id": "id"}, sampling={"hops": hops})
        return [row["graph_feature"].ids() - {"a"} for row in project.build()]

    threes = drawn(3)
    assert {len(sources) for sources in threes} == {min(3, passing)}
    chances = {f"n{number}": 1 / passing for number in range(passing)}
    assert_close(Counter(source for sources in threes for source in sources), chances)
    assert all(few <= many for few, many in zip(threes, drawn(7), strict=True))
