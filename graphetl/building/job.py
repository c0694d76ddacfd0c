"""A prepared job. A shard is a pure function of it and a range of rows, so threads, resume and Ray share one task."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphetl import limits
from graphetl.arrays.types import I64
from graphetl.arrays.values import byte_count
from graphetl.errors import DataError, bad_file
from graphetl.graph.graph import Graph
from graphetl.live.serving import Serving
from graphetl.records.layout import DatasetSchema
from graphetl.records.subgraphs import Nodes, Subgraphs
from graphetl.sampling.draws import TooManyEdges
from graphetl.sampling.plan import Plan
from graphetl.sampling.sampler import sample
from graphetl.shards.columns import SampleColumn
from graphetl.shards.manifest import Entry
from graphetl.shards.staging import Staging
from graphetl.shards.tally import Tally
from graphetl.shards.writer import GROUP_ROWS, RowGroup
from graphetl.tasks.sample_set import SampleSet
from graphetl.text import byte_size, quoted
from graphetl.wire.encode import Encoding

CHUNK_BYTES = 12 << 20
_CHUNK_EDGES = 1 << 18
_SLACK = 6  # a chunk this many times too large is sampled again, in smaller pieces
_FASTEST_GROWTH = 16  # from one chunk's number of samples to the next one's
_SHRINKING = 4


class Task(NamedTuple):
    """Some samples of one split, which make about one shard."""

    name: str
    split: str
    rows: I64
    first_chunk: int  # how many samples to try at first
    shard_bytes: int


class Chunk(NamedTuple):
    """Samples that were drawn together, and become one row group. The lists of graphs go by graph column."""

    rows: I64
    graphs: list[Subgraphs]
    encodings: list[Encoding]
    columns: list[SampleColumn]

    @property
    def sizes(self) -> I64:
        """[samples]: the bytes of each one's messages."""
        return np.sum([encoding.sizes for encoding in self.encodings], axis=0)

    @property
    def column_bytes(self) -> int:
        """The bytes of all that is not a message."""
        return sum(byte_count(column.values) for column in self.columns)

    @property
    def bytes(self) -> int:
        """All its bytes."""
        return int(self.sizes.sum()) + self.column_bytes

    def next_size(self, chunk_bytes: int) -> int:
        """How many samples like these the next chunk should have."""
        nodes_and_edges = sum(len(items) for graph in self.graphs for items in _nodes_and_edges(graph))
        scale = min(chunk_bytes / self.bytes, 2 * _CHUNK_EDGES / max(nodes_and_edges, 1), _FASTEST_GROWTH)
        return min(max(int(len(self.rows) * scale), 1), GROUP_ROWS)


@dataclass(frozen=True, eq=False)
class Job:
    """All that writing a dataset's shards needs. Rows are those of `samples` and `columns`."""

    schema: DatasetSchema
    graph: Graph
    plan: Plan
    samples: SampleSet
    columns: list[SampleColumn]
    max_sample_bytes: int
    table: str  # where the samples came from, for messages
    serving: Serving | None = None  # for a live dataset

    def sample(self, rows: I64, most_edges: int) -> list[Subgraphs]:
        """The subgraphs of some rows that take one walk."""
        seeds = self.samples.seeds(rows, self.plan.sample_attributes)
        return sample(self.graph, self.plan, seeds, epoch=0, most_edges=most_edges)

    def chunks(self, rows: I64, size: int, chunk_bytes: int = CHUNK_BYTES) -> Iterator[Chunk]:
        """The rows in chunks of bounded bytes, starting with `size` rows. The cuts depend on the arguments alone."""
        while len(rows):
            count = self.plan.count_alike(self.samples.is_training[rows[:size]])
            if chunk := self._chunk(rows[:count], chunk_bytes):
                rows = rows[count:]
                size = chunk.next_size(chunk_bytes)
                yield chunk
            else:
                size = max(count // _SHRINKING, 1)

    def _chunk(self, rows: I64, chunk_bytes: int) -> Chunk | None:
        """None if the samples are too large to be taken together. A single one that is too large is an error."""
        is_single = len(rows) == 1
        try:
            graphs = self.sample(rows, limits.SAMPLE_EDGES if is_single else _SLACK * _CHUNK_EDGES)
        except TooManyEdges:
            if is_single:
                raise self._too_large(rows[0], f"has more than {limits.SAMPLE_EDGES:,} edges, the limit") from None
            return None

        # The encoder gathers some features to size them, so what is surely too large must stop before it.
        feature_bytes = 0 if self.schema.storage == "shared" else sum(map(_feature_bytes, graphs))
        if is_single and feature_bytes > limits.SAMPLE_BYTES:
            raise self._too_many_bytes(rows[0], feature_bytes)
        if not is_single and feature_bytes > _SLACK * chunk_bytes:
            return None

        encodings = [Encoding(graph, self.schema) for graph in graphs]
        chunk = Chunk(rows, graphs, encodings, [column.take(rows) for column in self.columns])
        sizes = chunk.sizes
        if sizes.max() > self.max_sample_bytes:
            raise self._too_many_bytes(rows[sizes.argmax()], int(sizes.max()))
        return chunk if is_single or chunk.bytes <= _SLACK * chunk_bytes else None

    def _too_many_bytes(self, row: int, size: int) -> DataError:
        return self._too_large(row, f"takes {byte_size(size)}, and the limit is {byte_size(self.max_sample_bytes)}")

    def _too_large(self, row: int, complaint: str) -> DataError:
        message = f"the sample {quoted(self.samples.ids.item(row))} {complaint}"
        fix = "lower the fanouts or the number of hops; `features: shared` takes the features out of the samples"
        return bad_file("sample size", self.table, None, message, fix)

    def row_groups(self, task: Task) -> Iterator[RowGroup]:
        """A task's samples, encoded."""
        for chunk in self.chunks(task.rows, task.first_chunk, min(CHUNK_BYTES, task.shard_bytes)):
            yield RowGroup(chunk.columns, [encoding.write() for encoding in chunk.encodings], Tally.of(chunk.graphs))

    def draft(self, task: Task, staging: Staging) -> list[Entry]:
        """Write one local shard, or more where the samples are much larger than expected."""
        return staging.draft_shards(self.schema, task.split, self.row_groups(task), 3 * task.shard_bytes // 2)


def _nodes_and_edges(graph: Subgraphs) -> list[Nodes]:
    return [*graph.nodes.values(), *graph.edges.values()]


def _feature_bytes(graph: Subgraphs) -> int:
    return sum(
        byte_count(values, items.rows) for items in _nodes_and_edges(graph) for values in items.store.features.values()
    )
