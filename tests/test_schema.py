import json

import jsonschema
import pytest
import yaml
from pydantic import BaseModel, ValidationError

from graphetl.schema.load import load_schema
from graphetl.schema.model import Schema
from graphetl.schema.resolve import resolve
from support import ROOT, cli, ok

HEAD = "nodes:\n  n:\n    path: nodes.csv\n    id: id\n"
EDGES = HEAD + "edges:\n  e: {path: edges.csv, source: src, target: dst, attributes: {w: int64}}\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (HEAD + "    featurs: {}\n", 5, 'did you mean "features"'),
        (HEAD + "    features:\n      x: {dim: 0}\n", 6, "greater than or equal to 1"),
        (HEAD + "    features:\n      x: {dim: true}\n", 6, "integer"),
        (HEAD + "    features:\n      x: {type: sparse_kv}\n", 6, "needs `dim`"),
        (HEAD + "    features:\n      x: {dim: 999999}\n", 6, "131,072"),
        (HEAD + "    features:\n      x: {columns: f0..f99999999}\n", 6, "131,072"),
        (HEAD + "    features:\n      x: {transform: zscor}\n", 6, "zscore"),
        (HEAD + "    features:\n      x: {part_sep: ':'}\n", 6, "needs `part`"),
        (HEAD + "    csv:\n      names: c9..c0\n", 6, "must rise"),
        (HEAD + "    csv:\n      encoding: klingon\n", 6, "not an encoding"),
        (HEAD + "    id: other\n", 5, "already on line 4"),
        (HEAD + "   oops: [\n", 5, "not valid YAML"),
        (HEAD + "edges:\n  e: {path: edges.csv, source: src}\n", 6, "needs `target`"),
        (HEAD + "samples:\n  path: samples.csv\n  root: {type: m, column: node}\n", 7, "not a known node type"),
        (HEAD + "samples:\n  negatives: 2\n", 6, "needs `level: link`"),
        (HEAD + "samples:\n  split: {fractions: {train: 0.5}}\n", 6, "add up to 0.5"),
        (HEAD + "samples:\n  split: {fractions: {../up: 1}}\n", 6, "becomes a folder"),
        (EDGES + "sampling:\n  hops:\n    - 3\n    - -1\n", 10, "a fanout is"),
        (EDGES + "sampling:\n  hops: [{edges: [f]}]\n", 8, "not a known edge type"),
        (EDGES + "sampling:\n  hops: [{method: topk}]\n", 8, "needs `by`"),
        (EDGES + "sampling:\n  hops: [{by: w}]\n", 8, "needs `method"),
        (EDGES + "sampling:\n  window: 3d\n", 8, "needs `samples.time`"),
        (EDGES + f"sampling:\n  hops: {[1] * 33}\n", 8, "at most 32 hops"),
        (EDGES + "samples: {level: link, edge: e, negatives: 10001}\n", 7, "less than or equal to 10000"),
        (EDGES + "samples: {level: link, edge: e, negatives: -1}\n", 7, "greater than or equal to 0"),
        (EDGES + "samples: {level: link, edge: e, keep_target_edges: [f]}\n", 7, "not a known edge type"),
        (EDGES + "samples: {level: link, edge: e, keep_target_edges: e}\n", 7, "a list of edge types"),
        (EDGES.replace("dst,", "dst, static: true, time: t,"), 6, "`static` is for edges with no `time`"),
        (HEAD + "    features:\n      x: {columns: [a, NULL]}\n", 6, "put it in quotes"),
        (HEAD.replace("nodes.csv", "gone.csv"), 3, "there is no file"),
        ("", 1, "needs `nodes`"),
        ("- a\n", 1, "mapping"),
    ],
)
def test_a_schema_error_names_its_line(project, text, line, words):
    error = project.use(text).error()
    assert f"schema.yaml:{line}:" in error
    assert words in error


def test_errors_in_different_parts_come_together(project):
    error = project.use(HEAD + "    nope: 1\noutput: {idz: true}\n").error()
    assert ":5:" in error
    assert ":6:" in error


def test_every_misspelled_key_is_reported(project):
    error = project.use(HEAD + "    featurs: {}\n    tim: t\n    csv: {seperator: x}\nsampels: {}\n").error()
    assert [line.split('"')[-2] for line in error.splitlines()] == ["features", "time", "separator", "samples"]


@pytest.mark.parametrize("mark", ["NULL", "null", "~", "true", "-999.0", "1e3", "1_000"])
@pytest.mark.parametrize("form", ["[{}]", "[NA, {}]", "{}"])
def test_a_mark_for_no_value_is_the_text_that_is_written(project, mark, form):
    project.write(nodes=f"id,x\na,{mark}\n")
    project.use(HEAD + f"    csv:\n      null_values: {form.format(mark)}\n    features: {{x: {{fill: 7}}}}\n")
    assert project.one().values("x") == {"a": [7]}


@pytest.mark.parametrize("nodes", ["id,w\na,1\n", "id,w\na,1\nb,\n"])
def test_a_weight_that_created_nodes_lack(project, nodes):
    project.write(nodes=nodes, edges="src,dst\nb,a\nz,a\n")
    keys = {"n": {"features": None, "attributes": {"w": "float64"}}, "e": {"on_unknown_node": "create"}}
    hop = {"method": "weighted", "by": "neighbor.w"}
    assert (
        'the nodes that edges create have none, such as "z"' in project.schema(sampling={"hops": [hop]}, **keys).error()
    )
    assert project.schema(sampling={"hops": [hop | {"where": "neighbor.w IS NOT NULL"}]}, **keys).one().arrows() == []


def test_a_huge_or_exploding_schema_is_refused(project):
    assert "a schema can be 1.0 MB" in project.use("#" * (2 << 20)).error()
    bomb = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12))
    assert "expands to more than" in project.use(bomb).error()
    assert "expands to more than" in project.use("nodes: &a {n: *a}").error()


def test_yaml_words_and_numbers_stay_column_names(project):
    project.write(nodes="no,007,1\na,4,5\n").use("nodes:\n  n: {path: nodes.csv, id: no, features: {007: , 1: }}\n")
    sample = project.one()
    assert (sample.values("007"), sample.values("1")) == ({"a": [4]}, {"a": [5]})


def test_a_bare_name_is_found_in_schemas_and_names_the_output(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.file("schemas/mine.yaml", project.schema_file.read_text())
    assert "wrote out/mine" in ok("build", "--schema", "mine.yaml", "--data", ".")
    assert "is up to date" in ok("build", "--schema", "mine.yaml", "--data", ".")
    assert "no such schema file" in cli("build", "--schema", "other.yaml").err


@pytest.mark.parametrize(
    "arguments", [["build"], ["frobnicate"], ["init"], ["build", "--schema", "s", "--workers", "0"]]
)
def test_bad_usage_exits_2(arguments):
    assert cli(*arguments).code == 2


def test_the_published_json_schema_is_current_and_fits_the_examples():
    published = json.loads((ROOT / "schemas/graphetl.schema.json").read_text())
    assert set(published["$defs"]) == set((current := json.loads(ok("init", "--json-schema")))["$defs"])
    assert all(
        set(part["properties"]) == set(current["$defs"][n]["properties"]) for n, part in published["$defs"].items()
    )
    for file in (ROOT / "schemas").glob("*.yaml"):
        jsonschema.validate(json.loads(json.dumps(yaml.safe_load(file.read_text()), default=str)), published)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"nodes": {"n": {"pth": "x"}}}, published)


def sections_of(value):
    """Every model in a schema, at any depth."""
    if isinstance(value, BaseModel):
        yield value
        yield from sections_of(dict(value))
    elif isinstance(value, dict):
        yield from sections_of(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from sections_of(item)


@pytest.mark.parametrize("file", sorted((ROOT / "schemas").glob("*.yaml")), ids=lambda file: file.stem)
def test_a_loaded_schema_cannot_be_changed(file):
    for section in sections_of(load_schema(file)):
        for key in type(section).model_fields:
            with pytest.raises(ValidationError, match="frozen"):
                setattr(section, key, None)


def test_a_changed_copy_keeps_its_file_and_leaves_the_original_alone(project):
    schema = load_schema(project.use(EDGES).schema_file)
    output = schema.output.model_copy(update={"features": "shared"})
    copy = schema.model_copy(update={"output": output})
    assert copy.output.features == "shared"
    assert schema.output.features == "inline"
    assert "schema.yaml:6: edges.e: is wrong" in str(copy.error(("edges", "e"), "is wrong"))


def test_resolving_fills_in_a_copy():
    text = EDGES.replace("dst,", "dst, time: t,") + "samples: {level: link, edge: e}\n"
    written = Schema.model_validate(yaml.safe_load(text))
    before = written.model_dump()
    resolved = resolve(written)
    assert resolved.edges["e"].source.type == "n"
    assert resolved.root_columns == ["src", "dst"]
    assert resolved.samples.time == "t"
    assert written.model_dump() == before


def test_the_manifest_gets_the_normalised_and_resolved_values(project):
    text = HEAD + "    csv: {names: [id, f08..f10], encoding: Latin1}\n"
    schema = load_schema(project.use(text).schema_file)
    csv = {"names": ["id", "f08", "f09", "f10"], "encoding": "iso8859-1"}
    assert schema.model_dump(mode="json", exclude_defaults=True) == {
        "nodes": {"n": {"path": ["nodes.csv"], "id": "id", "csv": csv}},
        "samples": {"root": {"type": "n"}},
        "sampling": {"hops": []},
    }
