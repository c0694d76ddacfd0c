"""The public names, and the rules of docs/architecture.md."""

import ast
import graphlib
import inspect
import re

import graphetl
from graphetl.wire.proto import ROOT as MESSAGE
from support import ROOT, run_python

READ_SIDE = [
    "text",
    "limits",
    "errors",
    "arrays",
    "storage",
    "records",
    "graph",
    "expressions",
    "sampling",
    "wire",
    "shards",
    "live",
    "loading",
]
BUILD_SIDE = [
    "schema",
    "tables",
    "sql",
    "reading",
    "tasks",
    "preparing",
    "building",
    "scoring",
    "inspection",
    "verification",
    "inference",
    "agl",
    "cli",
]
ORDER = [*READ_SIDE, *BUILD_SIDE, "__main__"]


def test_imports_go_one_way():
    for file in (ROOT / "graphetl").rglob("*.py"):
        own = file.relative_to(ROOT / "graphetl").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())) if own != "__init__" else ():
            if isinstance(node, ast.ImportFrom) and node.module.startswith("graphetl"):
                for used in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert ORDER.index(used) <= ORDER.index(own), f"{file} imports {node.module}"


def test_no_modules_import_one_another():
    imports = {}
    for file in (ROOT / "graphetl").rglob("*.py"):
        module = ".".join(file.relative_to(ROOT).with_suffix("").parts)
        statements = [node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom)]
        imports[module] = {
            name for node in statements for alias in node.names for name in (node.module, f"{node.module}.{alias.name}")
        }
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > len(imports)  # it raises for a circle


def loaded_by(code):
    return set(run_python("-c", f"import sys\n{code}\nprint(*sys.modules)").stdout.splitlines()[-1].split())


def test_the_read_side_loads_neither_polars_nor_a_framework():
    code = f"""
import graphetl
for storage in ("inline", "shared"):
    folder = "{ROOT}/tests/format_1/" + storage
    for batch in graphetl.Loader(graphetl.Dataset(folder)):
        batch.graph.layers(2), batch.graph.nodes["user"].ids, batch.to_fixed_fanout([2])
    graphetl.verify(folder)
"""
    assert not loaded_by(code) & {"polars", "pydantic", "torch", "paddle", "dgl", "ray"}


def test_the_sampler_loads_nothing_of_the_build_side():
    modules = loaded_by("import graphetl.sampling.sampler")
    assert not modules & {"polars", "pydantic", "sqlglot", "pyarrow.csv", *(f"graphetl.{name}" for name in BUILD_SIDE)}


def test_help_loads_no_heavy_library():
    assert not loaded_by("import graphetl.cli") & {"numpy", "pyarrow", "polars", "numba", "pydantic"}


def test_a_missing_framework_is_one_line():
    code = f"""
import sys, graphetl
sys.modules.update(dict.fromkeys(["torch", "torch_geometric", "dgl", "paddle", "pgl"]))
for to in ("torch", "pyg", "dgl", "paddle", "pgl"):
    try:
        list(graphetl.Loader(graphetl.Dataset("{ROOT}/tests/format_1/inline"), to=to))
    except ImportError as error:
        print(error)
"""
    assert ["pip install" in line for line in run_python("-c", code).stdout.splitlines()] == [True] * 5


def test_the_public_names():
    def parameters(name):
        return " ".join(inspect.signature(getattr(graphetl, name)).parameters)

    errors = {"GraphETLError", "SchemaError", "DataError", "DatasetError", "StoreError", "RequestError"}
    assert {name: parameters(name) for name in set(graphetl.__all__) - errors} == {
        "build": "schema out data features samples workers overwrite fit_from ray progress",
        "sample": "dataset out at roots type data show_held_out features workers overwrite progress",
        "Graph": "path show_held_out",
        "validate": "schema data fit_from",
        "estimate": "schema out data features workers fit_from",
        "verify": "dataset schema data",
        "decode": "messages schema",
        "Dataset": "path split",
        "Collate": "schema to before after x edge_attr layers aggregate",
        "Loader": "data batch_size shuffle seed rank world_size drop_last to after workers x edge_attr"
        " layers aggregate",
        "Batch": "schema columns graphs input_id",
        "Subgraphs": "nodes edges roots root_counts",
    }
    assert all(issubclass(getattr(graphetl, name), graphetl.GraphETLError) for name in errors)


def test_the_compiled_descriptor_matches_the_proto():
    text = (ROOT / "graphetl/wire/graph_feature.proto").read_text()
    written = {
        name: {field: int(number) for field, number in re.findall(r"(\w+) = (\d+);", body)}
        for name, body in re.findall(r"^message (\w+) \{(.*?)^\}", text, re.DOTALL | re.MULTILINE)
    }
    compiled = MESSAGE.file.message_types_by_name
    assert written == {name: {field.name: field.number for field in kind.fields} for name, kind in compiled.items()}


FILTER_SCRIPT = """
import multiprocessing, graphetl
graph = graphetl.Graph({directory!r})
attributes = {{"cap": " 6 ", "flag": "TRUE", "day": "5 Mar 2024"}}

def check_request():
    assert len(graph.sample(["a"], attributes=attributes).graph.edges["e"]) == 2

check_request()
child = multiprocessing.get_context("fork").Process(target=check_request, daemon=True)
child.start()
child.join(60)
child.kill()
assert child.exitcode == 0, child.exitcode
"""


def test_sample_filters_load_no_polars_and_survive_a_fork(project):
    project.graph("b>a,5,2024-01-01 c>a,7,2024-01-01 d>b,5.5,2024-02-01 e>b,5.5,2024-06-01", "src,dst,w,day")
    project.write(samples="node,cap,flag,day\na,6,true,2024-03-05\n")
    conditions = [
        "edge.w < sample.cap AND sample.flag AND edge.day < sample.day AND sample.day > '2024-01-01'",
        "CAST(sample.cap AS BIGINT) = 6 AND CAST(sample.flag AS BOOLEAN) AND TRY_CAST(sample.flag AS DATE) IS NULL",
        "edge.day > DATE '2023-01-01' AND CAST(sample.day AS DATE) - INTERVAL '1 year' < edge.day",
    ]
    where = " AND ".join(conditions)
    hops = [{"fanout": "all", "where": where}, {"fanout": "all", "where": f"{where} AND edge.w > previous.w"}]
    project.schema(e={"attributes": {"w": "float64", "day": "time"}}, sampling={"hops": hops})
    graphetl.build(project.schema_file, project.out, samples="live")
    assert not loaded_by(FILTER_SCRIPT.format(directory=str(project.out))) & {"polars", "pydantic", "torch"}
