"""The definition of "no leak": changing what training may not know changes nothing that training gets."""

import tempfile

from hypothesis import assume, given, note
from hypothesis import strategies as st
from secret_jobs import SecretJob

import graphetl
from support import manifest

STORAGES = [{"features": "inline"}, {"features": "shared"}, {"samples": "live"}]
ROW_NUMBER_COLUMNS = {"sample_id", "positive_id"}


def describe_batch(batch):
    """Return all of a batch, in its order, except for row numbers and `n_id`."""
    content = {name: values.tolist() for name, values in batch.columns.items() if name not in ROW_NUMBER_COLUMNS}
    for column, graph in batch.graphs.items():
        content[column] = {name: roots.tolist() for name, roots in graph.roots.items()}
        for name, items in (*graph.nodes.items(), *graph.edges.items()):
            features = {feature: values.tolist() for feature, values in items.features.items()}
            content[column, name] = (items.counts.tolist(), None if items.ids is None else list(items.ids), features)
        content[column, "index"] = {name: edges.index.tolist() for name, edges in graph.edges.items()}
    return content


def list_training_edges(graph):
    edges = {}
    for name, spec in graph.schema.edges.items():
        sources, targets = graph.edges(name)
        pairs = zip(graph.ids(spec.target)[targets], graph.ids(spec.source)[sources], strict=True)
        edges[name] = sorted(pairs, key=lambda pair: pair[0])
    return edges


def collect_training_inputs(project, storage):
    data = project.dataset("train", workers=1, **storage)
    is_live = "samples" in storage
    loader = graphetl.Loader(data, 16, shuffle=True, workers=0)
    return {
        "fits": manifest(project.out)["transforms"],
        "epochs": [list(map(describe_batch, loader)) for _ in range(3 if is_live else 1)],
        "graph": list_training_edges(graphetl.Graph(project.out)) if is_live else None,
    }


@given(st.integers(0, 2**32))
def test_secret_rows_do_not_change_training(seed):
    job = SecretJob(seed)
    note(job.schema)
    with tempfile.TemporaryDirectory() as directory:
        projects = [job.write(f"{directory}/{variant}", f"{seed} {variant}") for variant in range(2)]
        try:
            results = [[collect_training_inputs(project, storage) for storage in STORAGES] for project in projects]
        except graphetl.GraphETLError as error:
            assume("nothing to be fitted on" not in str(error) and "has fewer than" not in str(error))
            raise
        for expected, actual in zip(*results, strict=True):
            assert expected["epochs"][0]
            for name in expected:
                assert actual[name] == expected[name], name
        assert graphetl.verify(projects[0].out, projects[0].schema_file).against_tables
