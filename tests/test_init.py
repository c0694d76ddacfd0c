"""`init`'s schema builds unedited for the layouts of other systems."""

import gzip

import pytest

from support import cli, ok


def inferred(project, files):
    for name, text in files.items():
        project.file(f"in/{name}", gzip.compress(text.encode()) if name.endswith(".gz") else text)
    return project.use(ok("init", project.folder / "in")).build()


def only(mapping):
    (value,) = mapping.values()
    return value


def test_agl(project):
    rows = inferred(
        project,
        {
            "nodes.csv": "node_id,node_feature\na,1 2\t3:0.5\t1 4\nb,3 4\t\t2\n",
            "edges.csv": "node1_id,node2_id,edge_id\na,b,e1\n",
            "labels.csv": "node_id,seed,label,train_flag\na,s1,0 1,train\nb,s2,1 0,test\n",
        },
    )
    sample = rows[0]["graph_feature"]
    assert [(row["seed"], row["label"], row["_split"]) for row in rows] == [
        ("s1", [0, 1], "train"),
        ("s2", [1, 0], "test"),
    ]
    assert sample.arrows("edge") == ["b>a"]
    assert [values for _, values in sample.nodes["node"]["a"]] == [(1, 2), ((3, 0.5),), (1, 4)]


@pytest.mark.parametrize(
    ("labels", "roots"),
    [
        ("node1_id,node2_id,seed,label\na,b,s,1\n", ["a", "b"]),
        ("node_id,seed,label\nb a,g,1\n", ["b", "a"]),
        ("node_id,seed,label\nb,g,1\na,g,0\n", ["b", "a"]),
    ],
)
def test_agls_other_levels(project, labels, roots):
    files = {"nodes.csv": "node_id,node_feature\na,1\nb,2\n", "edges.csv": "node1_id,node2_id,edge_id\na,b,e1\n"}
    (row,) = inferred(project, files | {"labels.csv": labels})
    assert row["graph_feature"].roots == {"node": roots}


def test_graph_learn(project):
    rows = inferred(
        project,
        {
            "node_table": "id:int64\tlabel:int32\tfeature:string\n11\t1\toslo:3:0.25:red,blue\n12\t0\tlima:4:1.5:green\n",
            "edge_table": "src_id:int64\tdst_id:int64\tweight:float\n11\t12\t0.5\n",
        },
    )
    row = next(row for row in rows if row["id"] == "12")
    assert (row["label"], row["graph_feature"].arrows("edge")) == (0, ["11>12"])
    assert row["graph_feature"].values("feature_2", "node") == {"12": [1.5], "11": [0.25]}


def test_dgl(project):
    rows = inferred(
        project,
        {
            "meta.yaml": "dataset_name: toy\nnode_data:\n- {file_name: u.csv, ntype: user}\n- {file_name: s.csv, ntype: shop}\n"
            "edge_data:\n- {file_name: p.csv, etype: [user, pays, shop]}\n",
            "u.csv": ',node_id,label,train_mask,test_mask,feat\n0,u1,1,True,False,"0.5, 1.5"\n1,u2,0,False,True,"[2.0, 0.0]"\n',
            "s.csv": "node_id\ns1\n",
            "p.csv": "src_id,dst_id,amount\nu1,s1,9.5\nu2,s1,1\n",
        },
    )
    assert [(row["node_id"], row["label"], row["_split"]) for row in rows] == [("u1", 1, "train"), ("u2", 0, "test")]
    assert rows[0]["graph_feature"].values("feat", "user") == {"u1": [0.5, 1.5], "u2": [2, 0]}


def test_dgl_with_several_graphs(project):
    rows = inferred(
        project,
        {
            "meta.yaml": "node_data: [{file_name: n.csv}]\nedge_data: [{file_name: e.csv}]\ngraph_data: {file_name: g.csv}\n",
            "n.csv": "graph_id,node_id,feat\n0,0,1\n0,1,2\n1,0,3\n1,1,4\n",
            "e.csv": "graph_id,src_id,dst_id\n0,0,1\n1,1,0\n",
            "g.csv": "graph_id,label\n0,1\n1,0\n",
        },
    )
    found = {row["graph_id"]: (row["label"], row["graph_feature"].arrows("_E")) for row in rows}
    assert found == {"0": (1, ["0:0>0:1"]), "1": (0, ["1:1>1:0"])}


def test_ogb_nodes(project):
    raw = {
        "edge": "0,1\n1,2\n",
        "node-feat": "0.5,1\n2,3\n4,5\n",
        "node-label": "1\n0\n1\n",
        "num-node-list": "3\n",
        "node_year": "2001\n2002\n2003\n",
    }
    splits = {"train": "0\n", "valid": "2\n", "test": "1\n"}
    rows = inferred(
        project,
        {f"raw/{k}.csv.gz": v for k, v in raw.items()} | {f"split/time/{k}.csv.gz": v for k, v in splits.items()},
    )
    assert [(row["node_id"], row["label"], row["_split"]) for row in rows] == [
        ("0", 1, "train"),
        ("2", 1, "val"),
        ("1", 0, "test"),
    ]
    assert rows[0]["graph_feature"].values("x", "node") == {"0": [0.5, 1], "1": [2, 3], "2": [4, 5]}


def test_ogb_graphs_restart_their_ids(project):
    raw = {"edge": "0,1\n0,2\n", "node-feat": "1\n2\n3\n4\n5\n", "edge-feat": "7\n8\n", "graph-label": "1\n0\n"}
    raw |= {"num-node-list": "2\n3\n", "num-edge-list": "1\n1\n"}
    rows = {row["sample_id"]: row for row in inferred(project, {f"raw/{k}.csv.gz": v for k, v in raw.items()})}
    assert rows["1"]["graph_feature"].values("x", "node") == {"1:0": [3], "1:1": [4], "1:2": [5]}
    assert (rows["1"]["label"], rows["1"]["graph_feature"].arrows("edge")) == (0, ["1:0>1:2", "1:2>1:0"])


def test_ogb_with_several_types(project):
    raw = {"relations/author___writes___paper/edge": "0,1\n5,1\n", "node-feat/paper/node-feat": "1,2\n3,4\n"}
    raw |= {"node-label/paper/node-label": "0\n1\n", "triplet-type-list": "author,writes,paper\n"}
    rows = inferred(project, {f"raw/{k}.csv.gz": v for k, v in raw.items()} | {"split/time/paper/train.csv.gz": "1\n"})
    assert [(row["label"], row["graph_feature"].ids("author")) for row in rows] == [(1, {"0", "5"})]


def test_tu(project):
    files = {"A": "1, 2\n2, 1\n3, 4\n4, 3\n", "graph_indicator": "1\n1\n2\n2\n", "graph_labels": "1\n-1\n"}
    files["node_attributes"] = "0.5, 1\n2, 3\n4, 5\n6, 7\n"
    rows = {row["sample_id"]: row for row in inferred(project, {f"TOY_{k}.txt": v for k, v in files.items()})}
    assert rows["2"]["graph_feature"].values("x", "node") == {"3": [4, 5], "4": [6, 7]}
    assert rows["1"]["label"] != rows["2"]["label"]


def test_neo4j_with_a_header_in_its_own_file(project):
    rows = inferred(
        project,
        {
            "users_header.csv": "uid:ID(User),age:int,vec:float[],label:int,:LABEL\n",
            "users.csv": "007,31,0.5;1.5,1,User\n7,40,2;3,0,User\n",
            "shops.csv": "sid:ID(Shop),:LABEL\ns1,Shop\n",
            "paid.csv": ":START_ID(User),amount:double,:END_ID(Shop),:TYPE\n007,9.5,s1,PAID\n7,1,s1,PAID\n",
        },
    )
    assert rows[0]["graph_feature"].values("vec", "user") == {"007": [0.5, 1.5], "7": [2, 3]}


def test_neptune(project):
    vertices = "~id,~label,age:Int\n" + "".join(f"u{i},user,{i}\ns{i},shop,\n" for i in range(6))
    rows = inferred(
        project, {"v.csv": vertices, "e.csv": "~id,~from,~to,~label,count:Int\ne1,u1,s1,paid,2\ne2,u1,s2,paid,3\n"}
    )
    assert sorted(row["label"] for row in rows) == [0, 0, 1, 1]
    assert rows[0]["graph_feature"].values("age", "user") == {"u1": [1]}


def test_snap(project):
    edges = "".join(f"{i}\t{i + 1}\n" for i in range(10))
    rows = inferred(
        project, {"toy.txt": f"# Directed graph: toy.txt\n# Nodes: 11 Edges: 10\n# FromNodeId\tToNodeId\n{edges}"}
    )
    assert sum(row["label"] for row in rows) == 10


def test_a_users_own_tables(project):
    files = {
        "accounts.csv": "Export of May\n\nAccount ID;Balance;Note\nx1;5;hello there\nx2;;more text\nx3;7;other\n",
        "transfers.csv": "from,to,amount,date\nx2,x1,3,2024-01-01\nx3,x1,4,2024-03-01\n",
        "labels.csv": "account_id,is_fraud,date\nx1,true,2024-02-01\n",
    }
    (row,) = inferred(project, files)
    assert (row["label"], only(row["graph_feature"].nodes).keys()) == (1, {"x1", "x2"})
    assert "fill: 0}  # guessed" in project.schema_file.read_text()


def test_a_header_stays_text_in_the_schema(project):
    name = "a: {b} #c'\x1b"
    (row,) = inferred(project, {"nodes.csv": f"id,{name},label\nx,5,1\n", "edges.csv": "src,dst\nx,x\n"})
    assert row["graph_feature"].values(name, "node") == {"x": [5]}


def test_nothing_to_infer(project):
    assert "no such file" in cli("init", project.folder / "gone").err
    assert "the file is empty" in cli("init", project.file("empty.csv", "")).err
    assert "found no node or edge table" in cli("init", project.file("edges.csv", "src\na\na\n")).err
