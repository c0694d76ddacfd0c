"""The schema of the sampling plan."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidatorFunctionWrapHandler, WrapValidator

from graphetl import limits
from graphetl.schema.base import Count, Mistake, Name, Names, Section, shorthand
from graphetl.schema.spans import NANOSECONDS, amount_of


def _fanout(value: object, _: ValidatorFunctionWrapHandler) -> object:
    """Stands in for pydantic's validation, which would complain once for each member of the union."""
    by_type = value if isinstance(value, dict) and value else {None: value}
    for edge_type, fanout in by_type.items():
        is_count = type(fanout) is int and (0 if edge_type else 1) <= fanout <= limits.SAMPLE_EDGES
        if fanout != "all" and not is_count:
            message = f"a fanout is `all` or a whole number from 1 to {limits.SAMPLE_EDGES:,}"
            raise Mistake(message, *([] if edge_type is None else [edge_type]))
    return {str(edge_type): fanout for edge_type, fanout in value.items()} if isinstance(value, dict) else value


Fanout = Annotated[
    Count | Literal["all"] | dict[str, Annotated[int, Field(ge=0)] | Literal["all"]], WrapValidator(_fanout)
]


class Hop(Section):
    """One step of the walk, from the nodes reached so far to the sources of their edges."""

    fanout: Fanout = 10
    """How many edges to draw, per node and edge type. A mapping by edge type follows only those that it names."""
    edges: Names | None = None
    """The edge types to follow. Default: all."""
    method: Literal["uniform", "weighted", "topk", "latest"] = "uniform"
    """How to choose. `latest` takes the most recent edges, and draws a type with no time uniformly."""
    by: Name | None = None
    """The weight or sort key: an edge attribute, or neighbor.x."""
    descending: bool = False
    """For topk: take the largest."""
    replace: bool = False
    """Draw with replacement. An edge that is drawn twice is kept once."""
    where: Name | None = None
    """SQL over edge.x, neighbor.x, sample.x and previous.x."""

    def check(self) -> None:
        """`by`, `descending` and `replace` fit the method."""
        if isinstance(self.fanout, dict):
            self.refuse("cannot be combined with a `fanout` by edge type, which names them already", "edges")
        if self.method in ("uniform", "latest"):
            self.refuse("needs `method: weighted` or `method: topk`", "by")
        elif self.by is None:
            raise Mistake(f"method {self.method} needs `by`", "method")
        if self.descending and self.method != "topk":
            raise Mistake("`descending` needs `method: topk`", "descending")
        if self.replace and (self.method in ("topk", "latest") or self.fanout == "all"):
            raise Mistake("`replace` needs a random draw of a fixed number", "replace")

    @property
    def named_types(self) -> list[str] | None:
        """The edge types that it may follow, or None for all."""
        if isinstance(self.fanout, dict):
            return [name for name, fanout in self.fanout.items() if fanout]
        return self.edges

    def most_edges(self, edge_type: str) -> int | None:
        """Its fanout for one edge type, or None for all edges."""
        fanout = self.fanout.get(edge_type, 0) if isinstance(self.fanout, dict) else self.fanout
        return None if fanout == "all" else fanout


def _within_limit(hops: object) -> object:
    """Refuse too many hops, whether they are listed or given as a number."""
    count = len(hops) if isinstance(hops, list) else hops
    if type(count) is int and count > limits.HOPS:
        raise Mistake(f"at most {limits.HOPS} hops are allowed")
    return hops


Hops = Annotated[
    list[Annotated[Hop, shorthand("fanout", int | Literal["all"], Hop)]],
    BeforeValidator(_within_limit),
]


def _whole_neighbourhoods(hops: object) -> object:
    """A number stands for that many hops over all neighbours."""
    if type(hops) is not int:
        return hops
    _within_limit(hops)  # before the list is made
    return ["all"] * hops


class Propagation(Section):
    """The means over each node's neighbours that replace a feature."""

    hops: Annotated[
        Hops, Field(min_length=1), BeforeValidator(_whole_neighbourhoods, json_schema_input_type=int | Hops)
    ]
    """A number of hops over all neighbours, or a rule for each."""
    weight: Name | None = None
    """The edge attribute that weights the mean."""
    softmax: bool = False
    """Put the weights through a softmax first."""

    def check(self) -> None:
        """A softmax has weights to work on."""
        if self.softmax and not self.weight:
            raise Mistake("`softmax` needs `weight`", "softmax")


class Sampling(Section):
    """The sampling plan: how a subgraph is drawn around a sample's roots."""

    random_seed: Annotated[int, Field(strict=True)] = 0
    """Another seed draws other neighbours and negatives."""
    hops: Hops = Field(default_factory=lambda: [Hop(), Hop()])
    """A rule for each hop. A number or `all` is its fanout. Default: [10, 10]."""
    keep: Literal["sampled", "induced", "ends"] = "sampled"
    """`induced` adds all visible edges among the nodes. `ends` keeps only the roots and the last hop's nodes."""
    window: int | float | str | None = None
    """How far before its time a sample looks: 30d, 12h, or a number in the unit of the times."""

    def check(self) -> None:
        """The window is a length of time."""
        if self.window is not None and (amount_of(self.window) or 0) <= 0:
            raise Mistake(f"a window is a positive number, alone or with a unit: {', '.join(NANOSECONDS)}", "window")
