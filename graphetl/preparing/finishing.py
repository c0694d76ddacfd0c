"""Give features and sample columns their final values: fit and apply transforms, then propagate."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from graphetl.arrays.segments import NOTHING
from graphetl.arrays.types import I64
from graphetl.arrays.values import Values, pieces_of
from graphetl.graph.graph import Graph
from graphetl.preparing.ages import AgeFitter
from graphetl.preparing.fits import Unfit
from graphetl.preparing.planning import Planner
from graphetl.preparing.propagation import propagate
from graphetl.preparing.reach import Reach, training_roots
from graphetl.preparing.transforms import LABEL_KEY, Transformer
from graphetl.preparing.vocabularies import group_by_vocabulary
from graphetl.reading.table_data import TableData
from graphetl.records.items import Store
from graphetl.sampling.plan import Plan
from graphetl.sampling.temporal import TemporalFilter
from graphetl.schema.model import Key
from graphetl.tasks.visibility import Audience

NOTHING_TO_FIT_ON = "has nothing to be fitted on"


class Finisher:
    """Applies `transform` to every column, and tells it to fit on what the training walk can reach."""

    def __init__(self, planner: Planner, graph: Graph, plan: Plan, transform: Transformer) -> None:
        self._planner = planner
        self._inputs = planner.inputs
        self._schema = planner.schema
        self._graph = graph
        self._plan = plan
        self._transform = transform

    @cached_property
    def _reach(self) -> Reach:
        return Reach(self._inputs, self._graph, self._plan.training)

    def graph(self) -> Graph:
        """The graph with every type's ids and features. A reverse type shares its table's."""
        for keys in group_by_vocabulary(self._inputs):
            # A table that no hop reaches is fitted on all its rows, which must not reveal held-out classes.
            fitted_keys = [key for key in keys if self._is_reached(key) or LABEL_KEY not in keys]
            self._transform.share_vocabulary(keys, fitted_keys, self._get_training_values)
        stores: dict[tuple[str, ...], Store] = {
            ("nodes", name): self._store("nodes", name) for name in self._schema.nodes
        }
        by_table = {name: self._store("edges", name) for name in self._schema.edges}
        for name, edge_type in self._schema.edge_types.items():
            stores["edges", name] = by_table[edge_type.table]
        ages = list(AgeFitter(self._inputs, self._graph, self._plan, self._transform).ages())
        return replace(self._graph.with_stores(stores), ages=ages)

    def sample_column(self, name: str) -> Values:
        """One column of the samples. Call it after `graph`, which fits the vocabularies that it may share."""
        key = ("samples", "columns", name)
        declared = self._schema.samples.columns.get(name)
        return self._transform(
            key, declared, self._inputs.samples.columns[name], partial(self._find_training_rows, key)
        )

    def _get_training_values(self, key: Key) -> Iterable[Values]:
        section, owner, *_, name = map(str, key)
        columns = (
            self._inputs.samples.columns if section == "samples" else getattr(self._inputs, section)[owner].features
        )
        return pieces_of(columns[name], self._find_training_rows(key))

    def _find_training_rows(self, key: Key) -> I64:
        """Return the rows to fit the feature or sample column at `key` on. It can take a pass over the graph."""
        section, owner, *_, name = map(str, key)
        if section == "samples":
            samples = self._inputs.samples
            rows = np.flatnonzero(samples.is_training)
            return samples.root_rows(rows)[1] if name in samples.per_root else rows
        table: TableData = getattr(self._inputs, section)[owner]
        if not self._is_reached(key):
            rows = np.arange(table.count - table.created)
            if section == "edges":
                rows = rows[self._planner.visibility.mark_visible_rows(owner, Audience.TRAINING)]
            return self._select_past_rows(table, rows)
        if section == "edges":
            return _required(np.flatnonzero(self._reach.edges[owner]), table, f"{owner} edge")
        roots = training_roots(self._inputs, owner).rows if owner in self._schema.root_types else NOTHING
        return roots if len(roots) else _required(self._reach.nodes[owner].rows, table, f"{owner} node")

    def _is_reached(self, key: Key) -> bool:
        """Return whether a sample can hold rows of the table that `key` belongs to."""
        section, owner, *_ = key
        return section == "samples" or (section, owner) in self._schema.reached_tables

    def _select_past_rows(self, table: TableData, rows: I64) -> I64:
        """Return those of `rows` that precede the last training sample, for a table that the hops cannot reach."""
        samples = self._inputs.samples
        if samples.times is None or table.times is None:
            return rows
        return rows[TemporalFilter(np.array([samples.last_training_time])).is_past(table.times[rows], 0)]

    def _store(self, section: str, owner: str) -> Store:
        table: TableData = getattr(self._inputs, section)[owner]
        finished = {}
        for name, feature in getattr(self._schema, section)[owner].read_features.items():
            key = (section, owner, "features", name)
            values = self._transform(key, feature, table.features[name], partial(self._find_training_rows, key))
            if feature.propagate:
                values = propagate(self._planner, (*key, "propagate"), owner, feature.propagate, values)
            finished[name] = values
        return Store(finished, table.ids if self._schema.output.ids else None)


def _required(rows: I64, table: TableData, what: str) -> I64:
    """The rows to fit on, of which there must be some."""
    if len(rows):
        return rows
    if table.count:
        cause = f"no training sample reaches any {what}"
        fix = "remove the transform, or check the hops, their filters and the times"
    else:
        cause = f"the table is empty: there is no {what}"
        fix = "remove the transform, or check `path` and `where`"
    raise Unfit(f"{NOTHING_TO_FIT_ON}, as {cause}", fix)
