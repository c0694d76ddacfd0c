import math

import pytest

import graphetl
from support import Project, manifest, ok

SPLIT = {"split": {"column": "fold"}}


@pytest.fixture
def three(project):
    return project.write(edges="src,dst\nb,a\nc,a\n", samples="node,fold\na,train\nb,train\nc,test\n")


def values(project, **options):
    return project.build(**options)[0]["graph_feature"].values("x")


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        ("zscore", [-1, 1, 98]),
        ("minmax", [0, 1, 49.5]),
        ("log1p", [math.log(2), math.log(4), math.log(101)]),
        ({"buckets": [3, 50]}, [0, 1, 2]),
    ],
)
def test_numbers_are_fitted_on_training_roots(three, transform, expected):
    three.write(nodes="id,x\na,1\nb,3\nc,100\n").schema(n={"features": {"x": {"transform": transform}}}, samples=SPLIT)
    assert [row[0] for row in values(three).values()] == pytest.approx(expected)


@pytest.mark.parametrize("transform", ["zscore", "minmax"])
def test_a_constant_column_becomes_zero(three, transform):
    three.write(nodes="id,x\na,0.1\nb,0.1\nc,0.1\n").schema(n={"features": {"x": {"transform": transform}}})
    assert list(values(three).values()) == [[0]] * 3


@pytest.mark.parametrize(
    ("transform", "expected"),
    [("category", [[1], [2], [3]]), ("one_hot", [[0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])],
)
def test_a_saved_fit_gives_unknown_and_missing_categories_their_own_slots(three, tmp_path, transform, expected):
    keys = {"n": {"features": {"x": {"transform": transform}}}, "samples": SPLIT}
    three.write(nodes="id,x\na,red\nb,blue\nc,pink\n").schema(**keys).build()
    assert manifest(three.out)["transforms"]["nodes.n.features.x"]["categories"] == ["blue", "red"]
    later = Project(tmp_path / "later").schema(**keys)
    later.write(nodes="id,x\na,red\nb,green\nc,\n", edges="src,dst\nb,a\nc,a\n", samples="node,fold\na,score\n")
    assert "no training data" in later.error()
    assert list(values(later, fit_from=three.out).values()) == expected
    keys["n"]["features"]["x"]["transform"] = "zscore"
    assert "transform is zscore, but was" in later.write(nodes="id,x\na,1\nb,1\nc,1\n").schema(**keys).error(
        "--fit-from", three.out
    )


def test_hashes_never_change(three):
    features = {"x": {"type": "sparse_k", "transform": {"hash": 1000}}}
    three.write(nodes="id,x\na,red a-word-longer-than-16\nb,red\nc,\n").schema(n={"features": features})
    assert values(three) == {"a": [273, 853], "b": [273], "c": []}


def test_class_names_as_labels(project):
    project.write(samples="node,label,fold\na,10,train\nb,9.0,train\nc,8,test\n")
    project.schema(samples={"columns": {"label": {"transform": "category"}}, **SPLIT})
    assert [row["label"] for row in project.build()] == [1, 0, 2]


def test_edges_and_other_types_are_fitted_on_what_training_may_see(project):
    project.write(
        shops="id,x\ns1,1\ns2,3\nlater,500\nelsewhere,900\n",
        edges="src,dst,t,w\ns1,a,1,1\ns2,a,2,3\nlater,a,7,500\nelsewhere,c,1,900\n",
        samples="node,t,fold\na,5,train\na,9,test\n",
    )
    shop = {"path": "shops.csv", "id": "id", "features": {"x": {"transform": "zscore"}}}
    ends = {"source": {"type": "shop", "column": "src"}, "target": {"type": "n", "column": "dst"}}
    project.schema(
        nodes={"shop": shop},
        e={**ends, "time": "t", "features": {"w": {"transform": "minmax"}}},
        samples={"root": {"type": "n", "column": "node"}, "time": "t", **SPLIT},
        sampling={"hops": [5]},
    ).build()
    fits = manifest(project.out)["transforms"]
    assert (fits["nodes.shop.features.x"]["mean"], fits["edges.e.features.w"]["max"]) == ([2], [3])


def test_a_held_out_edge_is_not_fitted_on(project):
    project.graph("a>b,1,train b>c,3,train c>a,99,test", "src,dst,w,fold")
    samples = {"level": "link", "edge": "e", "path": None, "root": None, **SPLIT}
    project.schema(e={"features": {"w": {"transform": "minmax"}}}, samples=samples).build()
    assert manifest(project.out)["transforms"]["edges.e.features.w"]["max"] == [3]


def test_fits_see_nothing_older_than_the_window(project):
    project.graph("b>a,1,500 c>a,8,1 d>a,9,3 e>c,2,900 f>z,9,700 g>y,30,2", "src,dst,t,w")
    project.write(samples="node,t\na,10\ny,31\nz,40\n")
    edges = {"time": "t", "features": {"w": {"transform": "minmax"}}}
    project.schema(e=edges, samples={"time": "t"}, sampling={"window": 5}).build()
    assert manifest(project.out)["transforms"]["edges.e.features.w"]["max"] == [3]


@pytest.mark.parametrize(
    ("edges", "words"),
    [
        ("src,dst,w\n", "the table is empty: there is no e edge"),
        ("src,dst,w\na,c,1\n", "no training sample reaches any e edge"),
    ],
)
def test_a_transform_with_nothing_to_be_fitted_on_names_the_cause(three, edges, words):
    error = three.write(edges=edges).schema(e={"features": {"w": {"transform": "zscore"}}}, samples=SPLIT).error()
    assert words in error
    assert "split.train" not in error


FITTED = {"x": {"transform": "zscore"}, "y": {"fill": 5}, "v": {"columns": ["x", "z"]}}


@pytest.fixture
def fitted(three, tmp_path):
    three.write(nodes="id,x,y,z,z2\na,1,,0,0\nb,3,2,0,0\nc,4,2,0,0\n")
    graphetl.build(three.schema(n={"features": FITTED}, samples=SPLIT).schema_file, tmp_path / "fitted")
    return tmp_path / "fitted"


def with_features(project, features):
    nodes = {"n": {"path": "nodes.csv", "id": "id", "features": features}}
    return project.use(project.base | {"nodes": nodes, "samples": project.base["samples"] | SPLIT})


@pytest.mark.parametrize(
    ("features", "words"),
    [
        (dict(reversed(FITTED.items())), "the features are v, y, x, but the fitted dataset has x, y, v"),
        ({"x": FITTED["x"]}, "the features are x, but"),
        (FITTED | {"z": {}}, "the features are x, y, v, z, but"),
        (FITTED | {"y": {"fill": 0}}, "features.y.fill: fill is 0, but was 5"),
        (FITTED | {"y": {"fill": 5, "transform": "log1p"}}, "transform is log1p, but was not set"),
        (FITTED | {"x": {}}, "transform is not set, but was zscore"),
        (FITTED | {"x": {"transform": {"buckets": [1]}}}, "but was zscore"),
        (FITTED | {"y": {"fill": 5, "dtype": "int64"}}, "dtype is int64, but was float32"),
        (FITTED | {"y": {"fill": 5, "propagate": 1}}, "propagate is"),
        (FITTED | {"v": {"columns": ["z", "x"]}}, "are in another order than when fitted: x, z"),
        (FITTED | {"v": {"columns": ["x", "z*"]}}, "v dense float32[3], but the fitted dataset has"),
    ],
)
def test_fits_are_refused_for_other_features(three, fitted, features, words):
    assert words in with_features(three, features).error("--fit-from", fitted)


def test_schemas_are_equal_only_if_the_same_cells_give_the_same_values(three, fitted):
    schema = graphetl.Dataset(fitted).schema
    assert graphetl.Dataset(fitted / "train/part-00000.parquet").schema == schema
    assert with_features(three, FITTED | {"y": {"fill": 5.0}}).dataset().schema == schema
    assert with_features(three, dict(reversed(FITTED.items()))).dataset().schema != schema
    assert with_features(three, FITTED | {"y": {"fill": 6}}).dataset().schema != schema
    with_features(three, FITTED).write(nodes="id,x,y,z\na,10,,0\nb,30,2,0\nc,4,2,0\n")
    assert three.dataset().schema != schema
    assert three.dataset(fit_from=fitted).schema == schema


def test_other_fits_make_another_dataset(three, fitted):
    three.write(nodes="id,x,y,z\na,10,,0\nb,30,2,0\nc,4,2,0\n").build()
    with pytest.raises(graphetl.DatasetError, match="--overwrite"):
        graphetl.build(three.schema_file, three.out, fit_from=fitted)


@pytest.mark.parametrize("transform", ["category", "one_hot", {"hash": 9}])
@pytest.mark.parametrize(
    ("label", "words"),
    [
        ("", '"" is empty'),
        ("Caf\u00e9", '"Caf\u00e9" differs from an earlier class only in case or Unicode form'),
        ("cafe\u0301", '"cafe\u0301" differs from an earlier class'),
        ("STRASSE", '"STRASSE" differs from an earlier class'),
    ],
)
def test_a_label_names_one_class(project, transform, label, words):
    project.write(samples=f"node,y,fold\na,caf\u00e9,train\nb,stra\u00dfe,train\nc,{label},test\n")
    project.schema(samples={"columns": {"label": {"column": "y", "transform": transform}}, **SPLIT})
    assert f"samples.csv:4: column y: {words}" in project.error()


def test_a_label_is_spelled_as_the_fits_spell_it(project, tmp_path):
    project.write(samples="node,label\na,cat\nb,\n")
    project.schema(samples={"columns": {"label": {"transform": "category", "fill": "none"}}})
    graphetl.build(project.schema_file, tmp_path / "fitted")
    assert '"Cat" differs from a fitted one' in project.write(samples="node,label\na,Cat\n").error(
        "--fit-from", tmp_path / "fitted"
    )


def test_the_summary_counts_what_training_lacks(three):
    three.write(nodes="id,x\na,red\nb,red\nc,pink\n", samples="node,fold,label\na,train,cat\nb,test,dog\nc,test,dog\n")
    three.schema(
        n={"features": {"x": {"transform": "one_hot"}}},
        samples={"columns": {"label": {"transform": "category"}}, **SPLIT},
    )
    for _ in range(2):  # also when it is up to date
        summary = ok("build", "--schema", three.schema_file, "--out", three.out)
        assert 'nodes.n.features.x: training lacks 1 of its categories, such as "pink", in 1 value' in summary
        assert 'samples.columns.label: training lacks 1 of its classes, such as "dog", in 2 values' in summary
