"""A schema's `age` features, with their transforms fitted on the ages that training samples hold."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from graphetl import limits
from graphetl.arrays.segments import slices
from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import F64, I64
from graphetl.expressions.times import DAY
from graphetl.graph.ages import Age
from graphetl.graph.graph import Graph
from graphetl.preparing.inputs import Inputs
from graphetl.preparing.transforms import Transformer
from graphetl.records.scaling import Scaling
from graphetl.records.subgraphs import Subgraphs
from graphetl.sampling.draws import TooManyEdges
from graphetl.sampling.plan import Plan
from graphetl.sampling.sampler import sample

_FITTED_SAMPLES = 4096
_FITTED_EDGES = 2_000_000  # once the samples have this many, no more are drawn
_SAMPLES_AT_ONCE = 64
_UNCHANGED = Scaling(None, {}, (), "float64")


class AgeFitter:
    """Makes the ages of a job. `graph` is its structure, which has none yet."""

    def __init__(self, inputs: Inputs, graph: Graph, plan: Plan, transform: Transformer) -> None:
        self._inputs = inputs
        self._graph = graph
        self._plan = plan
        self._transform = transform

    def ages(self) -> Iterator[Age]:
        """A reverse type has those of its table."""
        schema = self._inputs.schema
        for name in schema.nodes:
            yield from self._ages_of("nodes", name, [name])
        for name, table in schema.edges.items():
            yield from self._ages_of("edges", name, [name, *filter(None, [table.reverse])])

    def _ages_of(self, section: str, table_name: str, owners: list[str]) -> Iterator[Age]:
        inputs = self._inputs
        table = getattr(inputs, section)[table_name]
        clock = inputs.timing.clock
        unit = 10**clock.step_decimals if clock.is_step else DAY
        for name, feature in getattr(inputs.schema, section)[table_name].ages.items():
            key = (section, table_name, "features", name)
            if table.created and feature.fill is None:
                message = f"needs `fill` for the {table.created:,} nodes that edges create, which have no time"
                raise inputs.schema.error(key, message)
            plain = [Age(section, owner, name, table.times, unit, feature.empty_value, _UNCHANGED) for owner in owners]
            fill, scaling = self._transform.for_age(key, feature, partial(self._in_training, plain))
            yield from (replace(age, fill=fill, scaling=scaling) for age in plain)

    def _in_training(self, ages: list[Age]) -> F64:
        lengths = [age.lengths(graphs, times) for age in ages for graphs, times in self._training_samples]
        return np.concatenate([np.zeros(0), *lengths])

    @cached_property
    def _training_samples(self) -> list[tuple[Subgraphs, I64]]:
        """Those with the lowest keys, so that neither their order nor the other splits count. Each has its times."""
        samples = self._inputs.samples
        rows = np.flatnonzero(samples.is_training)
        rows = rows[np.argsort(samples.keys[rows])[:_FITTED_SAMPLES]]
        drawn: list[tuple[Subgraphs, I64]] = []
        edge_count = 0
        for part in slices(len(rows), _SAMPLES_AT_ONCE):
            seeds = samples.seeds(rows[part], self._plan.sample_attributes)
            assert seeds.times is not None
            try:
                columns = sample(self._graph, self._plan, seeds, most_edges=limits.LIVE_EDGES)
            except TooManyEdges:
                message = f"{len(seeds)} samples have more than {limits.LIVE_EDGES:,} edges, too many to fit an age on"
                raise self._inputs.schema.error(("sampling", "hops"), message, "lower the fanouts") from None
            drawn += [(graphs, seeds.times) for graphs in columns]
            edge_count += sum(len(edges) for graphs in columns for edges in graphs.edges.values())
            if edge_count > _FITTED_EDGES:
                break
        return drawn
