"""Against AGL's own output for the same jobs."""

import base64
import csv
import gzip
import json
from collections import Counter

import numpy as np
import pytest
import yaml

import graphetl
from graphetl import limits
from graphetl.wire.proto import GraphFeature
from support import SHARED, cli, ok, parse, random_graph, read_dataset, samples_of, shared

CASES = sorted(path.name for path in SHARED.glob("agl_cases/*") if path.is_dir()) or ["node_1hop"]
WITH_BATCH = sorted(path.parent.name for path in SHARED.glob("agl_cases/*/agl_batch.json")) or ["node_1hop"]
GRAPHS = ("graph_feature", "graph_feature_2", "subgraph")
SPEC = (
    "{'node_spec':[{'node_name':'n','features':[{'name':'x','type':'dense','dim':1,'value':'float'}]},{'node_name':'m'}],"
    "'edge_spec':[{'edge_name':'e','n1_name':'n','n2_name':'n','features':[{'name':'k','type':'kv','dim':9,'key':'uint32','value':'long'}]},"
    "{'edge_name':'f','n1_name':'n','n2_name':'m'}],'edge_attr':[{'field':'time','dtype':'long'},{'field':'rel','dtype':'string'}],"
    "'label':{'attr':[{'field':'time','dtype':'long'}]}}"
)


def flags(folder, spec, **more):
    tables = {f"input_{name}_table_name": folder / f"{name}s.csv" for name in ("node", "edge", "label")}
    return [part for name, value in (tables | {"subgraph_spec": spec} | more).items() for part in (f"--{name}", value)]


def read_rows(*files):
    def unpacked(cell):
        content = base64.b64decode(cell, validate=True)
        return gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content

    rows = [row for file in files for row in csv.DictReader(file.read_text().splitlines())]
    return [{name: parse(unpacked(cell)) if name in GRAPHS else cell for name, cell in row.items()} for row in rows]


def meaning(row, by_features):
    """A row without the order that Spark gave it. Where there are no ids, features name the nodes."""
    lists = [row[name].split("\t") for name in sorted(row) if name.endswith("_list")]
    found = {name: cell for name, cell in row.items() if not name.endswith("_list")} | {
        "lists": sorted(zip(*lists, strict=True))
    }
    for column in set(GRAPHS) & set(row):
        sample = row[column]
        name = {node: features if by_features else node for node, features in sample.nodes["default"].items()}
        roots = [name[root] for root in sample.roots["default"]]
        assert not lists or roots == row["node_id_list"].split("\t")
        found[column] = (
            {name[node]: features for node, features in sample.nodes["default"].items()},
            Counter((name[a], name[b], *rest) for a, b, *rest in sample.edges["default"].elements()),
            roots if "node1_id" in row else sorted(roots),
        )
    return found


@pytest.mark.parametrize("case", CASES)
def test_translate_build_and_export_give_agls_samples(tmp_path, case):
    folder = shared("agl_cases", case)
    job = json.loads((folder / "job.json").read_text())
    more = {name: job[name] for name in ("algorithm", "sample_condition", "filter_condition")} | job["flags"]
    spec = (folder / "spec.json").read_text().replace('"', "'")
    (tmp_path / "job.yaml").write_text(ok("agl", "schema", *flags(folder, spec, neighbor_distance=job["hops"], **more)))
    ok("build", "--schema", tmp_path / "job.yaml", "--out", tmp_path / "out")
    ok("agl", "export", tmp_path / "out", tmp_path / "csv")
    ours, theirs = read_rows(*(tmp_path / "csv").iterdir()), read_rows(folder / "agl_output.csv")
    key = next(iter(theirs[0]))
    assert len(ours) == len({row[key] for row in theirs})
    ours, theirs = ({row[key]: meaning(row, case == "no_store_ids") for row in rows} for rows in (ours, theirs))
    for name, row in theirs.items():
        mine = ours[name]
        if case.startswith("sgc"):
            ((_, found),), ((_, wanted),) = (item["subgraph"][0][name] for item in (mine, row))
            assert found == pytest.approx(wanted, abs=1e-5)
        elif case == "graph_label_on_graph":  # we keep the label
            assert (mine["graph_feature"], "label" in mine) == (row["graph_feature"], True)
        elif case == "link_merge_remove_topk" or (case == "link_merge_remove" and row["node1_id"] == row["node2_id"]):
            pair = {row["node1_id"], row["node2_id"]}  # we hide the target before the draw, and a self loop too
            assert all({a, b} != pair for a, b, *_ in mine["graph_feature"][1])
            assert all(edge in mine["graph_feature"][1] or set(edge[:2]) == pair for edge in row["graph_feature"][1])
        else:
            assert mine == row


@pytest.mark.parametrize("case", WITH_BATCH)
def test_import_and_collate_give_the_arrays_of_agls_reader(tmp_path, case):
    folder = shared("agl_cases", case)
    wanted = json.loads((folder / "agl_batch.json").read_text())
    ok("agl", "import", folder / "agl_output.csv", "--spec", folder / "spec.json", "--out", tmp_path / "out")
    data = graphetl.Dataset(tmp_path / "out")
    batch = graphetl.Collate(data.schema)([data[row] for row in wanted["rows"]])
    graph = batch.graphs[wanted["column"].replace("subgraph", "graph_feature")]
    nodes, edges, csr = graph.nodes["default"], graph.edges["default"], wanted["edge_index"]["default"]
    assert batch.columns[wanted["key_column"]].tolist() == wanted["keys"]
    assert nodes.counts.tolist() == wanted["node_num_per_sample"]["default"]
    assert edges.counts.tolist() == wanted["edge_num_per_sample"]["default"]
    assert graph.roots["default"].tolist() == [root for roots in wanted["root_index"]["default"] for root in roots]
    assert edges.index.tolist() == [csr["indices"], np.arange(len(nodes)).repeat(np.diff(csr["indptr"])).tolist()]
    for layer, theirs in zip(graph.layers(wanted["ego_hops"]), wanted["ego_edge_index"], strict=True):
        ours = zip(layer["default"].positions.tolist(), *layer["default"].index.tolist(), strict=True)
        assert list(ours) == sorted(
            set(zip(*(theirs["default"][key] for key in ("edge_indices", "n2", "n1")), strict=True))
        )
    for items, features in ((nodes, wanted["node_features"]["default"]), (edges, wanted["edge_features"]["default"])):
        assert set(items.features) == set(features)
        for name, feature in features.items():
            found = items.features[name]
            for part in {"indptr", "keys", "values"} & set(feature):
                assert (found if feature["type"] == "dense" else getattr(found, part)).tolist() == feature[part]


def test_typed_tables_chained_times_and_other_spellings(project):
    project.write(
        nodes="node_id,node_feature,type\na,1,n\nb,2,n\nc,3,n\nz,,m\n",
        edges="node1_id,node2_id,edge_id,edge_feature,type,time,rel\na,b,1,3:4,e,5,it's\nb,z,2,,f,4,x\nb,c,3,,e,6,x\n",
        labels="node_id,seed,time\na,s,9\n",
    )
    more = {
        "sample_condition": "random_sample(limit=5, seed=7);weighted_sample(by=time, limit=5, replacement=True)",
        "filter_condition": 'index.time < seed.time && neighbor.rel == "it\'s"; neighbor_2.time<neighbor_1.time and not neighbor.rel != x',
    }
    sample = project.use(ok("agl", "schema", *flags(project.folder, SPEC, mode="yarn", **more))).one()
    assert (sample.arrows("e"), sample.arrows("f")) == (["b>a"], ["z>b"])
    assert yaml.safe_load(project.schema_file.read_text())["sampling"]["random_seed"] == 7


def test_a_kept_target_edge_comes_with_a_warning(project):
    spec = "{'node_spec':[{'node_name':'default'}],'edge_spec':[{'edge_name':'default','n1_name':'default','n2_name':'default'}]}"
    assert "keep_target_edges: true  # as in AGL, but a leak" in ok(
        "agl", "schema", *flags(project.folder, spec, algorithm="kcan")
    )


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"algorithm": "dynamic"}, "dynamic"),
        ({"sample_condition": "lottery(limit=1)"}, "lottery"),
        ({"sample_condition": "topk(limit=1, by=time, colour=red)"}, "colour"),
        ({"filter_condition": "neighbor.nope > 1"}, "neighbor.nope"),
        ({"filter_condition": "neighbor_3.time > 1"}, "neighbor_3.time"),
        ({"filter_condition": "neighbor.time ^ 1"}, "^ 1"),
        ({"subgraph_spec": SPEC.replace("'kv'", "'tensor'")}, "tensor"),
        ({"subgraph_spec": "{'node_spec':"}, "not the JSON"),
        ({"spark_magic": "1"}, "--spark_magic"),
    ],
)
def test_what_cannot_be_translated_is_named(project, more, words):
    result = cli("agl", "schema", *flags(project.folder, SPEC, **more))
    assert (result.code > 0, result.out) == (True, "")
    assert words in result.err


def test_export_is_the_same_for_either_storage_and_imports_again(project):
    rows = random_graph(project, nodes=30, edges=90).build()
    ok("agl", "export", project.out, project.folder / "inline")
    project.dataset(features="shared")
    ok("agl", "export", project.out, project.folder / "shared")
    files = [project.folder / f"shared/{split}.csv" for split in ("val", "train")]
    assert [file.read_text() for file in files] == [
        (project.folder / "inline" / file.name).read_text() for file in files
    ]
    assert files[0].read_text().startswith("seed,graph_feature,node_id,label,fold\n")
    assert "--overwrite" in cli("agl", "export", project.out, project.folder / "shared").err
    spec = "{'node_spec':[{'node_name':'n','features':[{'name':'x','type':'dense','dim':8}]}],'edge_spec':[{'edge_name':'e','n1_name':'n','n2_name':'n'}]}"
    ok("agl", "import", *files, "--spec", spec, "--out", project.folder / "back", "--dense", "label:1:int64")
    keys = ("graph_feature", "label", "_split")
    assert [[row[k] for k in keys] for row in read_dataset(project.folder / "back")] == [
        [row[k] for k in keys] for row in rows
    ]
    assert graphetl.verify(project.folder / "back").samples == 30


def test_export_joins_vectors_with_spaces_and_roots_with_tabs(project):
    project.write(samples="g,node,label\ns,b,1 2\ns,a,3 4\nt,c,5 6\n")
    project.schema(samples={"level": "group", "id": "g", "columns": {"label": {"dim": 2, "dtype": "int64"}}}).dataset()
    ok("agl", "export", project.out, project.folder / "csv")
    rows = read_rows(project.folder / "csv/all.csv")
    assert [(row["node_id_list"], row["label_list"]) for row in rows] == [("b\ta", "1 2\t3 4"), ("c", "5 6")]


def test_export_refuses_a_cell_that_needs_quotes(project):
    project.write(samples='node,note\na,fine\nb,"x,y"\n').dataset()
    assert (
        'sample "1": column note: "x,y" would need quotes'
        in cli("agl", "export", project.out, project.folder / "csv").err
    )
    assert not (project.folder / "csv").exists()


def test_export_refuses_a_dense_feature_of_text(project):
    project.schema(n={"features": {"x": {"dtype": "string"}}}).dataset()
    assert 'the feature "x" of "n" is dense text' in cli("agl", "export", project.out, project.folder / "csv").err
    assert not (project.folder / "csv").exists()


@pytest.mark.parametrize("storage", ["inline", "shared"])
@pytest.mark.parametrize(
    ("feature", "cell"), [({"type": "sparse_kv", "dim": 3}, "1:0.5"), ({"type": "sparse_k", "dim": 3}, "1"), ({}, "1")]
)
def test_a_type_with_no_nodes_in_a_sample_has_empty_features(project, storage, feature, cell):
    project.write(items=f"id,k\ni,{cell}\n", edges="src,dst\ni,b\n", samples="node\na\nb\n")
    project.schema(
        nodes={"item": {"path": "items.csv", "id": "id", "features": {"k": feature}}},
        e={"source": {"type": "item", "column": "src"}, "target": {"type": "n", "column": "dst"}},
        samples={"root": {"type": "n", "column": "node"}},
        sampling={"hops": [1]},
    ).dataset(features=storage)
    ok("agl", "export", project.out, project.folder / "csv")
    rows = csv.DictReader((project.folder / "csv/all.csv").read_text().splitlines())
    without, with_item = (
        GraphFeature.FromString(gzip.decompress(base64.b64decode(row["graph_feature"]))).nodes["item"] for row in rows
    )
    assert without.HasField("features")
    assert without.features.ByteSize() == 0 < with_item.features.ByteSize()


def test_a_train_flag_with_other_names_still_builds(project):
    project.write(nodes="node_id,node_feature\na,1\n", edges="node1_id,node2_id,edge_id\na,a,1\n")
    project.write(labels="node_id,seed,flag\na,1,0\na,2,1\na,3,1\n")
    spec = "{'node_spec':[{'node_name':'n'}],'edge_spec':[{'edge_name':'e','n1_name':'n','n2_name':'n'}]}"
    rows = project.use(ok("agl", "schema", *flags(project.folder, spec, train_flag="flag"))).build()
    assert [row["_split"] for row in rows] == ["0", "1", "1"]


def message(change=None):
    made = GraphFeature()
    made.nodes["n"].nids.str.value.extend([b"1", b"2"])
    made.nodes["n"].features.dfs["x"].dim = 1
    made.nodes["n"].features.dfs["x"].f32s.value.extend([5, 6])
    edges = made.edges["e"]
    edges.coo.n1_indices.value.extend([1, 0])
    edges.coo.n2_indices.value.extend([0, 1])
    edges.eids.str.value.extend([b"p", b"q"])
    sparse = edges.features.sp_kvs["k"]
    sparse.lens.value.extend([2, 3])
    sparse.keys.value.extend([1, 2, 3])
    sparse.i64s.value.extend([-1, -2, -3])
    made.root.nidx.name, made.root.nidx.idx = "n", 1
    if change:
        change(made)
    return made.SerializeToString()


def imported(project, *cells, options=()):
    project.write(agl="seed,graph_feature,y_list\n" + "".join(f"s,{cell},1|2\n" for cell in cells))
    return cli("agl", "import", f"mine={project.folder}/agl.csv", "--spec", SPEC, "--out", project.out, *options)


def packed(content):
    return base64.b64encode(content).decode()


def test_every_valid_form_is_imported(project):
    whole = GraphFeature.FromString(message())
    parts = [GraphFeature(root=whole.root), GraphFeature(edges=whole.edges), GraphFeature(nodes=whole.nodes)]
    forms = [
        message(lambda m: setattr(m.nodes["n"].nids, "inum", 2) or m.nodes["n"].nids.ClearField("str")),
        message(),
        gzip.compress(message(), mtime=0),
        b"".join(part.SerializeToString() for part in parts) + b"\xa8\x06\x01",
        message(lambda m: m.nodes["n"].nids.u64.value.extend([1, 2])),
        message(lambda m: m.root.subgraph.indices["n"].value.append(1) or setattr(m.root.subgraph, "is_node", True)),
    ]
    assert imported(project, *map(packed, forms), options=["--multi-dense", "y_list:2:int64:|"]).code == 0
    data = graphetl.Dataset(project.out, "mine")
    batch = graphetl.Collate(data.schema)(data[1:])
    assert batch.columns["y_list"].tolist() == [[1, 2]] * 5
    assert graphetl.decode(data[0]["graph_feature"], data.schema).nodes["n"].features["x"].tolist() == [[5], [6]]
    for sample in [*samples_of(batch.graph), *samples_of(graphetl.decode(message(), data.schema))]:
        assert (sample.values("x"), sample.roots, sample.nodes["m"]) == ({"1": [5], "2": [6]}, {"n": ["2"]}, {})
        assert list(sample.edges["e"]) == [
            ("2", "1", "q", (("k", ((3, -3),)),)),
            ("1", "2", "p", (("k", ((1, -1), (2, -2))),)),
        ]


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("not base64!", "not base64"),
        ("", "it has no root"),
        (packed(message()[:-3]), "not a protobuf message"),
        (packed(gzip.compress(message(), mtime=0)[:-9]), "cut off"),
        (packed(gzip.compress(bytes(1 << 20), mtime=0)), "the limit is"),
        (packed(gzip.compress(bytes(1 << 20), mtime=0)[:-4] + bytes(4)), "expands past"),
        (packed(message(lambda m: setattr(m.root.nidx, "idx", 2))), "does not fit"),
        (packed(message(lambda m: setattr(m.root.eidx, "idx", 0))), "its root is an edge"),
        (packed(message(lambda m: m.nodes["ghost"].SetInParent())), '"ghost"'),
        (packed(message(lambda m: m.nodes["n"].ClearField("features"))), 'lack the feature "x"'),
    ],
    ids=lambda value: value if len(value) < 25 else "cell",
)
def test_a_damaged_sample_is_an_error_with_its_line(project, monkeypatch, cell, words):
    monkeypatch.setattr(limits, "SAMPLE_BYTES", 100_000)
    result = imported(project, packed(message()), cell)
    assert (result.code, project.out.exists()) == (1, False)
    assert "agl.csv:3: column graph_feature" in result.err
    assert words in result.err


@pytest.mark.parametrize("cell", ["=1+1", "+cmd|x!A0", "@SUM(1)", "-2+3", "-x"])
def test_export_writes_no_formula_unless_asked(project, cell):
    project.write(samples=f"node,note\na,-1.5 +2e3\nb,-\nc,{cell}\n").dataset()
    command = ["agl", "export", project.out, project.folder / "csv"]
    assert f'sample "2": column note: "{cell}" would be a formula' in cli(*command).err
    ok(*command, "--keep-formulas")
    assert (project.folder / "csv/all.csv").read_text().endswith(f",{cell}\n")
