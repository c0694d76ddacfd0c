"""From checked tables to a job: a graph, a plan, the samples, and the layout of the dataset that they make."""

from dataclasses import replace
from typing import Any

from graphetl.arrays.resources import Resources
from graphetl.arrays.values import Sparse, Texts, Values
from graphetl.building.fingerprint import job_of
from graphetl.building.job import Job
from graphetl.building.reuse import check_same_shapes
from graphetl.graph.graph import Graph
from graphetl.live.serving import Serving
from graphetl.preparing.finishing import Finisher
from graphetl.preparing.fits import Fit
from graphetl.preparing.inputs import Inputs
from graphetl.preparing.planning import Planner
from graphetl.preparing.requests import live_requests
from graphetl.preparing.transforms import Transformer
from graphetl.records.items import Store
from graphetl.records.layout import (
    GRAPH_COLUMNS,
    ColumnShape,
    DatasetSchema,
    EdgeShape,
    FeatureShape,
    NodeShape,
    digest_of_fits,
)
from graphetl.schema.model import Schema
from graphetl.schema.tables import GraphTable
from graphetl.shards.columns import SampleColumn
from graphetl.shards.manifest import Manifest
from graphetl.tables.report import Report
from graphetl.tasks.sample_set import SampleSet
from graphetl.text import listed, quoted


def prepare(
    inputs: Inputs, fit_from: Manifest | None, report: Report, resources: Resources
) -> tuple[Job, dict[str, Fit]]:
    """The job, and the fits that its features use: those of `fit_from`, or else its own."""
    schema = inputs.schema
    if fit_from is None:
        _require_training_samples(inputs)
    planner = Planner(inputs, resources)
    plan = planner.plan()
    structure = planner.graph()
    views = [planner.view(shows) for shows in (False, True)] if schema.output.samples == "live" else []
    transform = Transformer(schema, fit_from.transforms if fit_from else None, report, resources.scratch)
    finisher = Finisher(planner, structure, plan, transform)
    graph = finisher.graph()
    columns = {
        name: sample_column(inputs.samples, name, finisher.sample_column(name)) for name in inputs.samples.columns
    }

    layout = DatasetSchema(
        level=schema.samples.level,
        nodes={},
        edges={},
        columns={name: column.shape for name, column in columns.items()},
        id_column=inputs.samples.id_column,
        root_types=tuple(schema.root_types),
        graph_columns=GRAPH_COLUMNS[:1] if plan.merge else GRAPH_COLUMNS,
        storage=schema.output.features,
        predicted_edge=schema.samples.edge,
        fits=digest_of_fits(job_of(schema), transform.fits),
    )
    layout = with_shapes_of(layout, schema, graph)
    if fit_from:
        check_same_shapes(schema, layout, fit_from.schema)
    serving = None
    if views:
        requests = live_requests(inputs, plan.sample_attributes, resources.scratch)
        serving = Serving(requests, *(replace(view, graph=replace(view.graph, ages=graph.ages)) for view in views))
    job = Job(
        schema=layout,
        graph=graph,
        plan=plan,
        samples=replace(inputs.samples, columns={}),  # the raw columns can go
        columns=list(columns.values()),
        max_sample_bytes=schema.output.max_sample_size,
        table=str(schema.data / schema.samples.path[0]) if schema.samples.path else "samples",
        serving=serving,
    )
    return job, transform.fits


def with_shapes_of(layout: DatasetSchema, schema: Schema, graph: Graph) -> DatasetSchema:
    """The layout, with the node types, edge types and features of a schema's graph."""
    nodes = {name: NodeShape(**_shapes(schema.nodes[name], nodes.store)) for name, nodes in graph.nodes.items()}
    edges = {}
    for name, edge_type in schema.edge_types.items():
        shapes = _shapes(schema.edges[edge_type.table], graph.edges[name].store)
        edges[name] = EdgeShape(**shapes, source=edge_type.source, target=edge_type.target)
    return replace(layout, nodes=nodes, edges=edges)


def sample_column(samples: SampleSet, name: str, values: Values) -> SampleColumn:
    """One of the samples' columns, from its final values."""
    shape = _shape(values)
    is_per_root = name in samples.per_root
    offsets = samples.roots[0].nodes.indptr if is_per_root else None
    return SampleColumn(ColumnShape(shape.dtype, shape.dim, is_per_root), values, offsets)


def _require_training_samples(inputs: Inputs) -> None:
    schema = inputs.schema
    samples = inputs.samples
    if samples.is_training.any():
        return
    assert schema.samples.split
    name = quoted(schema.samples.split.train)
    counts = listed(f"{split} {count:,}" for split, count in samples.counts.items())
    if samples.train is None:
        message = f"there is no training data: no split is called {name}; the splits and their samples are {counts}"
        fix = "name the training split with `train: <name>`, or, to score new tables, pass --fit-from"
    else:
        message = f"there is no training data: the split {name} is empty; the samples are in {counts}"
        fix = "correct the split, or, to score new tables, pass --fit-from"
        if schema.samples.split.before:
            fix = f"`before` takes times, and `fractions` takes shares: {fix}"
    raise schema.error(("samples", "split"), message, fix)


def _shapes(table: GraphTable, store: Store) -> dict[str, Any]:
    features = {
        name: FeatureShape("dense", 1, feature.value_dtype) if feature.type == "age" else _shape(store.features[name])
        for name, feature in table.features.items()
    }
    return {"ids": store.ids is not None, "features": features, "ages": tuple(table.ages)}


def _shape(values: Values) -> FeatureShape:
    if isinstance(values, Texts):
        return FeatureShape("dense", values.width, "string")
    if not isinstance(values, Sparse):
        return FeatureShape("dense", values.shape[1], values.dtype.name)
    if values.values is None:
        return FeatureShape("sparse_k", values.dim, "string" if isinstance(values.keys, Texts) else "int64")
    return FeatureShape("sparse_kv", values.dim, values.values.dtype.name)
