"""What a live dataset holds for requests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphetl.arrays.segments import among
from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import I64, U64, Array, Mask
from graphetl.arrays.values import Texts
from graphetl.errors import RequestError
from graphetl.expressions.times import FAR
from graphetl.graph.graph import Graph
from graphetl.graph.ids import SortedIds
from graphetl.live.moments import RequestClock
from graphetl.sampling.plan import Plan
from graphetl.text import listed, quoted


@dataclass(frozen=True, eq=False)
class View:
    """What requests are drawn from, with the held-out links either hidden or shown.

    Where they are hidden, the plan's training walk hides them all, and its held-out walk is the dataset's own.
    """

    graph: Graph
    plan: Plan
    whole: Mapping[str, int]  # by edge type, the index with all its visible edges; none if it is not known which are


class RootNodes(NamedTuple):
    """The nodes of a type that can be roots."""

    lookup: SortedIds
    unifies_ids: bool  # whether 1.0 is the node 1
    births: I64 | None  # [nodes]: when each comes to exist, if the samples have times


class AttributeType(NamedTuple):
    """The type of a sample's attribute that a filter reads."""

    dtype: str
    clock: RequestClock | None  # if it is a time


class Period(NamedTuple):
    """The times of a dataset's samples, in ticks."""

    last_training: int
    last: int
    late_training_keys: U64  # sorted: of the training links that come after some held-out one


@dataclass(frozen=True, eq=False)
class LiveRequests:
    """What turns a request into seeds like the dataset's own."""

    roots: Mapping[str, RootNodes]  # by root type
    node_counts: Mapping[str, int]
    node_times: Mapping[str, I64]  # of the types that have times, if the samples do
    graph_ids: Mapping[str, Texts]  # with `members`: by type, the graph of each node
    id_column: str
    is_keyed_by_id: bool
    root_columns: Sequence[str]
    time_column: str | None
    attributes: Mapping[str, AttributeType]
    clock: RequestClock | None
    step_decimals: int  # of all columns of steps
    period: Period | None
    predicted_types: Sequence[str]
    # Format 2 lacks the rest.
    late_training_links: Mapping[str, I64] = field(default_factory=dict)  # by edge type: sorted rows past the cutoff
    hidden_link_count: int = 0  # of the held-out samples whose links requests do not see
    root_sample_times: I64 | None = None  # [nodes], if the schema takes a sample's time from its root's row

    @cached_property
    def root_ids(self) -> dict[str, Texts]:
        """By root type, the ids of all its nodes."""
        return {name: nodes.lookup.ids for name, nodes in self.roots.items()}

    def root_type(self, asked: str | None, fix: str) -> str:
        """The root type that a request names, or else the only one."""
        if asked is None and len(self.roots) > 1:
            raise RequestError(f"the roots have the types {listed(self.roots)}: {fix}")
        if asked is not None and asked not in self.roots:
            raise RequestError(f"{quoted(str(asked))} is not a root type; the hops start from {listed(self.roots)}")
        return next(iter(self.roots)) if asked is None else asked

    def column_of(self, root_type: str) -> str:
        """The column that has the id of a single root of this type."""
        return dict(zip(self.roots, self.root_columns, strict=False)).get(root_type, "node_id")

    def clock_for(self, time: object, option: str) -> RequestClock | None:
        """The clock, once `time` has proved to be given exactly if the samples have one. `option` is what gives it."""
        if self.clock and time is None:
            raise RequestError(f"the dataset's samples have times, and see only what came before: give {option}")
        if not self.clock and time is not None:
            raise RequestError(f"the dataset's samples have no times, so {option} would hide nothing: leave it out")
        return self.clock

    def get_sample_times(self, nodes: Array, option: str) -> I64:
        """Return the sample time that the schema gives each root in `nodes`. `option` is what can replace it."""
        assert self.root_sample_times is not None
        times = self.root_sample_times.take(nodes)
        is_missing = (times <= -FAR) | (times >= FAR)
        if is_missing.any():
            ((node_type, ids),) = self.root_ids.items()
            node = quoted(ids.item(nodes[is_missing.argmax()]))
            raise RequestError(f"the {node_type} {node} has no sample time in the dataset: give {option}")
        return times

    def hides_held_out(self, keys: U64, times: I64 | None, root_count: int) -> Mask:
        """Which seeds take the walk that hides all held-out links. `root_count` is the number of their `roots`.

        A pair within the dataset's period does not. Like a held-out sample, it sees the timed links before it.
        """
        if self.period is None or times is None or root_count == 1:
            return np.ones(len(keys), bool)
        return (times > self.period.last) | among(keys, self.period.late_training_keys)


class Serving(NamedTuple):
    """All that a live dataset holds for requests."""

    requests: LiveRequests
    hiding: View
    showing: View
