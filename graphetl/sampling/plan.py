"""How samples are drawn: the hops, as steps over a graph's indexes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import I64, Mask
from graphetl.records.seeds import AttributeValues

ALL = 1 << 62  # the fan-out that takes every edge


class DrawRule(NamedTuple):
    """How a hop chooses among one node's edges of one type."""

    fanout: int = ALL
    method: Literal["uniform", "weighted", "topk"] = "uniform"
    replace: bool = False

    @property
    def is_random(self) -> bool:
        """Whether it needs random numbers."""
        return self.method != "topk"


class Candidates(NamedTuple):
    """Edges that a filter is asked about. Each array is [candidates]."""

    slots: I64  # in the step's index
    samples: I64 | None  # the seed that each is a candidate for, if the filter reads it
    previous_rows: I64 | None  # the edge that reached each one's target, if the filter reads it


class FilterColumn(NamedTuple):
    """A column that a saved filter reads. That of a sample has no rows, as the seeds bring their own."""

    scope: str
    name: str
    values: AttributeValues
    is_declared: bool
    clock: Mapping[str, Any] | None  # how its times were read, if it holds any


class SavedFilter(NamedTuple):
    """An `EdgeFilter` as plain values."""

    sql: str
    columns: Sequence[FilterColumn]


class EdgeFilter(Protocol):
    """A hop's `where` that reads the sample or the previous edge, so that no index can apply it beforehand."""

    @property
    def sample_attributes(self) -> Sequence[str]:
        """The seeds' attributes that it reads."""

    def passing(self, candidates: Candidates, attributes: Mapping[str, AttributeValues]) -> Mask:
        """Which candidates pass. `attributes` are the seeds'."""

    def saved(self) -> SavedFilter:
        """What a live dataset keeps of it."""


@dataclass(frozen=True, eq=False)
class Step:
    """One hop along one edge type, from nodes of the type `target` to nodes of the type `source`."""

    edge_type: str
    source: str
    target: str
    index: int  # which of the edge type's indexes it draws from
    rule: DrawRule = DrawRule()  # noqa: RUF009
    salt: np.uint64 = np.uint64(0)  # noqa: RUF009  # what `random_seed` and the edge type add to each draw
    hides_own_pair: bool = False  # whether it skips the edges between a link's two roots
    checks_own_times: bool = False  # whether the window must be checked edge by edge, as the index has later times
    # By the type of the previous edge that they read, or under None. An edge has to pass one of them.
    filters: Mapping[str | None, EdgeFilter] = field(default_factory=dict)
    # For a reference that a root sees at its own time: the end of the edge that is the referring row.
    referring_end: Literal["source", "target"] | None = None
    sorts_by_source: bool = False  # whether induced edges are ordered by their source's index in the sample

    @property
    def referring_type(self) -> str | None:
        """The node type at `referring_end`."""
        return {"source": self.source, "target": self.target, None: None}[self.referring_end]

    @property
    def reads_previous(self) -> bool:
        """Whether its draw depends on the edge that reached a node."""
        return any(previous is not None for previous in self.filters)


@dataclass(frozen=True, eq=False)
class Walk:
    """The steps that one audience's samples take."""

    hops: Sequence[Sequence[Step]]  # for each hop, one step per edge type
    induced: Sequence[Step]  # with `keep: induced`, one over all visible edges of each type

    @property
    def steps(self) -> Iterator[Step]:
        """Those of all hops."""
        return (step for steps in self.hops for step in steps)

    @cached_property
    def needs(self) -> list[tuple[list[str], bool]]:
        """For each hop, the node types that it expands, and whether it reads the edges that reached their nodes."""
        return [
            (list(dict.fromkeys(step.target for step in steps)), any(step.reads_previous for step in steps))
            for steps in self.hops
        ]


@dataclass(frozen=True, eq=False)
class Plan:
    """All that turns seeds into samples, but the graph. The two walks follow the same rules over different edges."""

    training: Walk
    held_out: Walk  # the same object as `training`, if both see the same edges
    keep: Literal["sampled", "induced", "ends"]
    window: int | None  # in the ticks of the times
    merge: bool  # whether a link's two roots share one subgraph
    expands_once: bool  # whether a node that is reached again can be skipped, as it would draw no new edge
    root_times: Mapping[str, I64] = field(default_factory=dict)  # node times of the root types that have references

    @property
    def sample_attributes(self) -> set[str]:
        """The attributes that seeds must have."""
        filters = (edge_filter for step in self.training.steps for edge_filter in step.filters.values())
        return {name for edge_filter in filters for name in edge_filter.sample_attributes}

    def count_alike(self, is_training: Mask) -> int:
        """How many of the first seeds take one walk, and so can be sampled together."""
        if self.training is self.held_out or len(is_training) == 1:
            return len(is_training)
        others = np.flatnonzero(is_training != is_training[0])
        return int(others[0]) if len(others) else len(is_training)
