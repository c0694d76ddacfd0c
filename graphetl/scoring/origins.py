"""Where the graph of new samples comes from: a live dataset, or tables."""

from dataclasses import replace
from typing import Protocol

from graphetl.building.assembly import with_shapes_of
from graphetl.building.reuse import check_same_shapes
from graphetl.graph.graph import Graph
from graphetl.live.rows import LiveRows
from graphetl.live.serving import LiveRequests
from graphetl.loading.dataset import Dataset
from graphetl.loading.decoding import shared_features
from graphetl.preparing.finishing import Finisher
from graphetl.preparing.planning import Planner
from graphetl.preparing.requests import live_requests
from graphetl.preparing.transforms import Transformer
from graphetl.reading.reader import TableReader
from graphetl.sampling.plan import Plan
from graphetl.scoring.own_samples import inputs_with_own_samples
from graphetl.tasks.sample_set import SampleSet


class Origin(Protocol):
    """The nodes that can be asked for, and then the graph to draw from."""

    requests: LiveRequests

    def prepared(self, samples: SampleSet, transform: Transformer, show_held_out: bool) -> tuple[Graph, Plan]:
        """The graph with its features, and the plan for these samples."""


class LiveOrigin:
    """The graph that a live dataset holds."""

    def __init__(self, data: Dataset) -> None:
        assert isinstance(data.rows, LiveRows)
        shared_features(data.schema).check_whole()
        self._parts = data.rows.parts
        self.requests = self._parts.requests

    def prepared(self, samples: SampleSet, transform: Transformer, show_held_out: bool) -> tuple[Graph, Plan]:
        """As `Origin.prepared`."""
        view = self._parts.view(show_held_out)
        return view.graph, view.plan


class TableOrigin:
    """A graph that is made from tables, with a dataset's fits and its held-out links."""

    def __init__(self, reader: TableReader, data: Dataset, are_its_own: bool) -> None:
        self._layout = data.schema
        self._resources = reader.resources
        self._inputs = inputs_with_own_samples(reader, data, creates_nodes=are_its_own)
        self.requests = live_requests(self._inputs, set(), reader.resources.scratch)

    def prepared(self, samples: SampleSet, transform: Transformer, show_held_out: bool) -> tuple[Graph, Plan]:
        """As `Origin.prepared`. Filters take their types from `samples`, and read times as the dataset's did."""
        own = self._inputs.samples
        attributes = samples.attributes | {name: time for name, time in own.attributes.items() if time.clock}
        planner = Planner(replace(self._inputs, samples=replace(own, attributes=attributes)), self._resources)
        plan = planner.request_plan(show_held_out)
        graph = Finisher(planner, planner.graph(), plan, transform).graph()
        check_same_shapes(planner.schema, with_shapes_of(self._layout, planner.schema, graph), self._layout)
        return graph, plan
