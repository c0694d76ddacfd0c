"""The edges of the tables, in a form that samples can be looked up in. It shares no rule with the sampler."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from graphetl.arrays.hashing import GOLDEN, mix
from graphetl.arrays.segments import expand, offsets_of, owners, runs_of
from graphetl.arrays.types import I64, U64, Array, Mask
from graphetl.graph.pairs import pair_keys
from graphetl.tasks.sample_set import SampleSet


class Matches(NamedTuple):
    """Some edges of a batch, each beside a row of the table that it could be. An edge may have several, or none."""

    edges: I64
    rows: I64

    def where(self, keep: Mask) -> "Matches":
        """The matches that `keep` marks."""
        return Matches(self.edges[keep], self.rows[keep])

    def rows_per_edge(self, edge_count: int) -> I64:
        """How many rows each of the batch's edges could be, as [edges]."""
        return np.bincount(self.edges, minlength=edge_count)


class End(NamedTuple):
    """One end of some edges or links."""

    node_type: str
    nodes: Array


class KeyIndex:
    """Some 64-bit keys, in buckets by their hashes. A look-up reads one bucket, which is faster than a search."""

    def __init__(self, keys: Array) -> None:
        bits = max(len(keys).bit_length(), 1)
        self._shift = np.uint64(64 - bits)
        buckets = self._buckets(keys)
        self._order = np.argsort(buckets)
        self._keys = keys[self._order]
        self._offsets = offsets_of(np.bincount(buckets, minlength=1 << bits))

    def _buckets(self, keys: Array) -> I64:
        hashes = keys.view(np.uint64) * GOLDEN
        return (hashes >> self._shift).view(np.int64)

    def find(self, wanted: Array) -> tuple[I64, I64]:
        """Every i and j for which wanted[i] == keys[j], as two arrays of [pairs]."""
        starts, counts = runs_of(self._offsets, self._buckets(wanted))
        askers = owners(counts)
        places = expand(starts, counts)
        equal = np.flatnonzero(self._keys.take(places) == wanted.take(askers))
        return askers.take(equal), self._order.take(places.take(equal))


class TrueEdges:
    """The rows of one edge type, indexed by their ends and a hash of their content."""

    def __init__(self, sources: Array, targets: Array, content: U64, times: I64 | None, undirected: bool) -> None:
        frame = pl.DataFrame({"source": sources, "target": targets, "content": content, "row": np.arange(len(sources))})
        frame = frame.with_columns(time=pl.lit(0) if times is None else pl.Series(times))
        if undirected:
            frame = add_mirrors(frame)
        keys = edge_keys(frame["source"].to_numpy(), frame["target"].to_numpy(), frame["content"].to_numpy())
        self._by_key = KeyIndex(keys)
        self._rows = frame["row"].to_numpy()

    def matches(self, keys: U64) -> Matches:
        """Every row that has one of these `edge_keys`."""
        edges, positions = self._by_key.find(keys)
        return Matches(edges, self._rows[positions])


def add_mirrors(edges: pl.DataFrame) -> pl.DataFrame:
    """Add each edge the other way round. The nth copy of an edge cancels the nth mirror that equals it."""
    edges = edges.with_columns(copy=pl.int_range(pl.len()).over("source", "target", "time"))
    mirrors = edges.with_columns(source="target", target="source")
    unlisted_mirrors = mirrors.join(edges, on=["source", "target", "time", "copy"], how="anti")
    return pl.concat([edges, unlisted_mirrors])


def edge_keys(sources: Array, targets: Array, content: U64) -> U64:
    """A hash for each edge, which is equal for edges that cannot be told apart."""
    return mix(mix(pair_keys(sources, targets).view(np.uint64)) + content)


def held_out_events(samples: SampleSet, ends: Iterable[End], times: I64, counts_later: bool) -> Mask:
    """Which rows of a timed edge table a held-out link sample predicts. `ends` are its sources and its targets.

    Those are the rows between its roots at its time and, with `counts_later`, from then until the pair's next sample.
    """
    sample_pairs = _unordered_pairs(End(roots.type, roots.nodes.keys) for roots in samples.roots)
    links = pl.DataFrame({"pair": sample_pairs, "time": samples.times, "held_out": ~samples.is_training})
    positives = links.filter(~samples.is_negative).group_by("pair", "time").agg(pl.col("held_out").any())
    edges = pl.DataFrame({"pair": _unordered_pairs(ends), "time": times}).with_row_index().sort("time")
    tolerance = None if counts_later else 0
    joined = edges.join_asof(positives.sort("time"), on="time", by="pair", tolerance=tolerance, check_sortedness=False)
    return joined.sort("index")["held_out"].fill_null(False).to_numpy()


def _unordered_pairs(ends: Iterable[End]) -> I64:
    """A key for each pair of nodes, which does not depend on which of the two ends comes first."""
    first, second = sorted(ends, key=lambda end: end.node_type)
    if first.node_type != second.node_type:
        return pair_keys(first.nodes, second.nodes)
    return pair_keys(np.minimum(first.nodes, second.nodes), np.maximum(first.nodes, second.nodes))
