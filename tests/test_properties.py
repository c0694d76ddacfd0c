"""Random schemas and graphs, with every level, method, filter and time rule in combination."""

from hypothesis import given, settings
from jobs import CHOICES, ONE_FAILURE, random_job

import graphetl
from graphetl.wire.proto import GraphFeature
from support import files_of, read_dataset, samples_of


@given(CHOICES)
@settings(ONE_FAILURE, max_examples=settings().max_examples * 6)
def test_samples_equal_the_reference_samplers_and_pass_verify(rng):
    with random_job(rng) as job:
        rows = {row["id"]: row for row in job.project.build()}
        assert len(rows) == len(job.samples)
        for sample in job.samples:
            row, roots = rows[sample["id"]], sample["roots"]
            assert row["_split"] == sample["fold"]
            starts = {"graph_feature": roots[:1], "graph_feature_2": roots[1:]}
            for column, start in (starts if "graph_feature_2" in row else {"graph_feature": roots}).items():
                assert row[column] == job.expected(sample, start, row[column])
                for kind, ids in row[column].roots.items():
                    assert list(row[column].nodes[kind])[: len(set(ids))] == list(dict.fromkeys(ids))
        assert graphetl.verify(job.project.out, job.project.schema_file).against_tables


@given(CHOICES)
@ONE_FAILURE
def test_batches_hold_what_the_protobuf_runtime_reads_in_either_storage(rng):
    with random_job(rng) as job:
        rows = job.project.build()
        for storage in ("inline", "shared"):
            data = job.project.dataset(features=storage)
            for batch in (graphetl.Collate(data.schema)(data[:]), graphetl.Collate(data.schema)(list(data))):
                assert batch.columns["id"].tolist() == [row["id"] for row in rows]
                for column, graph in batch.graphs.items():
                    assert samples_of(graph) == [row[column] for row in rows]
                    assert all(sorted(e.index[1]) == list(e.index[1]) for e in graph.edges.values())
            for start, batch in enumerate(graphetl.Loader(data, 2)):
                whole = graphetl.Collate(data.schema)(data[2 * start : 2 * start + 2])
                assert samples_of(batch.graph) == samples_of(whole.graph)
                assert all((batch.columns[name] == values).all() for name, values in whole.columns.items())
        assert graphetl.verify(job.project.out, job.project.schema_file).samples == len(rows)


@given(CHOICES)
@ONE_FAILURE
def test_messages_obey_the_rules_of_agls_reader(rng):
    with random_job(rng) as job:
        job.project.dataset()
        for row in read_dataset(job.project.out, GraphFeature.FromString):
            message = row["graph_feature"]
            assert message.root.subgraph.is_node
            assert (set(message.nodes), set(message.edges)) == (set(job.nodes), set(job.edges))
            owners = [(n.features, job.schema["nodes"][name]) for name, n in message.nodes.items() if n.nids.str.value]
            assert all(nodes.features.ByteSize() == 0 for nodes in message.nodes.values() if not nodes.nids.str.value)
            assert all(nodes.HasField("features") for nodes in message.nodes.values())
            assert all(nodes.nids.HasField("str") for nodes in message.nodes.values())
            for name, edges in message.edges.items():
                table, source, target = job.types[name]
                assert (edges.n2_name, edges.n1_name) == (source, target)
                assert len(edges.csr.indptr.value) == len(message.nodes[target].nids.str.value)
                assert edges.HasField("features")
                assert edges.HasField("eids") == edges.eids.HasField("str") == ("id" in job.schema["edges"][table])
                if edges.csr.nbrs_indices.value:
                    owners.append((edges.features, job.schema["edges"][table]))
                else:
                    assert edges.features.ByteSize() == 0
            for features, keys in owners:
                assert {*features.dfs, *features.sp_kvs, *features.sp_ks} == set(keys["features"])
                assert all(f.HasField("keys") and f.WhichOneof("values") for f in features.sp_kvs.values())
                assert all(f.WhichOneof("values") for f in features.sp_ks.values())


@given(CHOICES)
@ONE_FAILURE
def test_workers_do_not_change_the_files_and_shard_size_does_not_change_the_rows(rng):
    with random_job(rng) as job:
        rows = job.project.build()
        job.project.use(job.schema | {"output": {"shard_size": 1}})
        assert job.project.build(workers=1) == rows
        first = files_of(job.project.out)
        job.project.build(workers=4)
        assert files_of(job.project.out) == first
