"""The parts of an open live dataset. Each is mapped and checked when it is first needed."""

from dataclasses import replace
from typing import Any

from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import Array
from graphetl.graph.graph import Graph
from graphetl.live import bounds
from graphetl.live.packing import unpack
from graphetl.live.records import LiveGraph, LiveNegatives, LiveSamples
from graphetl.live.serving import LiveRequests, View
from graphetl.records.items import Store
from graphetl.shards.manifest import NAME, Manifest
from graphetl.shards.stored import parsing
from graphetl.shards.stores import SharedFeatures


class LiveParts:
    """The records that a manifest's `live` describes. Threads and forked processes may share them."""

    def __init__(self, manifest: Manifest, features: SharedFeatures) -> None:
        assert manifest.live
        self._folder = manifest.folder
        self._packed = manifest.live
        self._features = features
        self._files = {file.stored.entry.path: file for file in features.files}
        self._node_counts = manifest.live["node_counts"]
        self._sample_count = sum(manifest.splits.values())

    def _array_at(self, path: str) -> Array:
        self._files[path].check_all()
        return self._files[path].array

    def _unpacked(self, part: str) -> Any:
        with parsing(self._folder / NAME):
            return unpack(self._packed[part], self._array_at)

    def _with_stores(self, bare: Graph) -> Graph:
        empty_stores = {owner: Store({}, is_whole_type=owner[0] == "nodes") for owner in bare.stores}
        graph = bare.with_stores({**empty_stores, **self._features.stores})
        with parsing(self._folder):
            bounds.check_graph(graph, self._node_counts)
        return graph

    @cached_property
    def graph(self) -> LiveGraph:
        """What the dataset's own samples are drawn from."""
        bare = self._unpacked("graph")
        with parsing(self._folder):
            bounds.check_ids(bare.root_ids, self._node_counts)
        return replace(bare, graph=self._with_stores(bare.graph))

    @cached_property
    def samples(self) -> LiveSamples:
        """The dataset's own samples."""
        samples = self._unpacked("samples")
        with parsing(self._folder):
            bounds.check_samples(samples, self._sample_count, self._node_counts)
        return samples

    @cached_property
    def negatives(self) -> LiveNegatives | None:
        """None unless the training split has drawn negatives."""
        negatives = self._unpacked("negatives")
        if negatives:
            with parsing(self._folder):
                bounds.check_negatives(negatives, self._node_counts)
        return negatives

    @cached_property
    def requests(self) -> LiveRequests:
        """What turns a request into seeds."""
        requests = self._unpacked("requests")
        with parsing(self._folder):
            bounds.check_requests(requests, self._node_counts)
        return requests

    def view(self, show_held_out: bool) -> View:
        """What requests are drawn from."""
        return self._showing if show_held_out else self._hiding

    @cached_property
    def _hiding(self) -> View:
        return self._view("hiding")

    @cached_property
    def _showing(self) -> View:
        return self._view("showing")

    def _view(self, part: str) -> View:
        bare = self._unpacked(part)
        return replace(bare, graph=self._with_stores(bare.graph))
