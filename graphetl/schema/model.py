"""The whole schema, where it was read from, and what follows from it."""

from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import ByteSize, Field, PrivateAttr

from graphetl import limits
from graphetl.errors import Finding, Problem, SchemaError
from graphetl.schema.base import Name, Section
from graphetl.schema.samples import Samples
from graphetl.schema.sampling import Hop, Sampling
from graphetl.schema.tables import Edges, Nodes, ReferenceEdges, TimeFrom
from graphetl.storage.locations import Location

Key = tuple[str | int, ...]
"""The path to a value in the file: `("sampling", "hops", 0)` is `sampling.hops[0]`."""


class SchemaFile(NamedTuple):
    """A schema's file and the line of each key in it, for errors to point at."""

    location: Location
    lines: Mapping[Key, int | None]

    def written_key(self, key: Key) -> Key:
        """`key` if the file has it, or else the nearest key above it that the file has."""
        while key and key not in self.lines:
            key = key[:-1]
        return key

    def finding(self, key: Key, message: str, fix: str = "") -> Finding:
        """A problem at the line of `key`, or of the nearest key above it that the file has."""
        written = self.written_key(key)
        if written:
            steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in written]
            dotted = "".join(steps).lstrip(".")
            message = f"{dotted}: {message}"
        problem = Problem(str(self.location), self.lines.get(written, 1), message)
        return Finding("schema", [problem], fix)


class Output(Section):
    """Where the dataset is written, and what its samples hold."""

    path: Name | None = None
    """Relative to the working folder. Default: out/<the schema file's stem>."""
    samples: Literal["stored", "live"] = "stored"
    """Write every sample, or else the graph, from which loaders draw new ones in each epoch."""
    features: Literal["inline", "shared"] = "inline"
    """Store features in every sample that has them, or once for all."""
    ids: bool = True
    """Keep node and edge ids in the samples."""
    shard_size: Annotated[ByteSize, Field(ge=1)] | None = None
    """About how large a shard is, such as 64MB. Default: 8 to 256 MB, by the size of the dataset."""
    max_sample_size: Annotated[ByteSize, Field(ge=1, le=limits.SAMPLE_BYTES)] = ByteSize(limits.SAMPLE_BYTES)
    """A larger sample stops the build."""

    def check(self) -> None:
        """A live dataset writes no samples, so it has no sizes for them."""
        if self.samples == "live":
            self.refuse("is for stored samples; a live dataset has no shards", "shard_size", "max_sample_size")


class EdgeType(NamedTuple):
    """An edge type of the graph. A `reverse` type is `mirrored`: it reads the table of the type that declares it."""

    table: str
    source: str
    target: str
    mirrored: bool

    @property
    def ends(self) -> tuple[str, str]:
        """The node types of the source and the target."""
        return self.source, self.target


class EventLinks(NamedTuple):
    """How a forecast's events are tied to its roots."""

    table_key: tuple[str, str]  # of the table whose rows are the events: its section and its name
    column: str  # of that table, which names the root
    edge_table: str  # with an edge for each event that has a root
    end: str  # of those edges that is the root: "source" or "target"


class Schema(Section):
    """A graphetl job: the tables, the sampling plan and the output."""

    # Validation checks each section by itself. The methods below expect what `load` returns: a resolved schema.

    nodes: Annotated[dict[Name, Nodes], Field(min_length=1)]
    """The node types, each with its table."""
    edges: dict[Name, Edges] = Field(default_factory=dict)
    """The edge types, each with its table."""
    samples: Samples = Field(default_factory=Samples)
    """What to predict."""
    sampling: Sampling = Field(default_factory=Sampling)
    """What each sample holds."""
    output: Output = Field(default_factory=Output)
    """How the dataset is written."""

    _file: SchemaFile = PrivateAttr()
    _data: Location = PrivateAttr()

    def located(self, file: SchemaFile, data: Location) -> Self:
        """A copy that knows its file, and the folder that its tables' paths start from."""
        copy = self.model_copy()
        copy._file = file
        copy._data = data
        return copy

    @property
    def data(self) -> Location:
        """The folder that the tables' paths start from."""
        return self._data

    @property
    def out(self) -> str:
        """The dataset's folder, unless the caller names another."""
        if self.output.path:
            return self.output.path
        stem = self._file.location.name.rsplit(".", 1)[0]
        return f"out/{stem}"

    def error(self, key: Key, message: str, fix: str = "") -> SchemaError:
        """The error for a mistake that shows only after loading, at the line of `key`."""
        return SchemaError([self._file.finding(key, message, fix)])

    @property
    def edge_types(self) -> dict[str, EdgeType]:
        """The edge types by name: that of each edge table, followed by its reverse if it has one."""
        edge_types = {}
        for name, edges in self.edges.items():
            source, target = str(edges.source.type), str(edges.target.type)
            edge_types[name] = EdgeType(name, source, target, mirrored=False)
            if edges.reverse:
                edge_types[edges.reverse] = EdgeType(name, target, source, mirrored=True)
        return edge_types

    @property
    def listed_edges(self) -> dict[str, Edges]:
        """The edge tables that the file lists, so not those that references make."""
        return {name: edges for name, edges in self.edges.items() if not isinstance(edges, ReferenceEdges)}

    @property
    def named_types(self) -> set[str]:
        """The node types whose ids stand in some other column."""
        ends = [end for edges in self.listed_edges.values() for end in (edges.source, edges.target)]
        ends += self.samples.references if self.samples.path else []
        return {str(end.type) for end in ends} | {
            name for nodes in self.nodes.values() for name in nodes.references.values()
        }

    def in_order_of_times(self) -> list[str]:
        """The node types, each after the one that it inherits its time from. A circle raises `CycleError`."""
        parents = {
            name: [nodes.references[nodes.time.column]] if isinstance(nodes.time, TimeFrom) else []
            for name, nodes in self.nodes.items()
        }
        return list(TopologicalSorter(parents).static_order())

    def possible_events(self) -> Iterator[EventLinks]:
        """One for each column of the forecast's events that refers to the root type."""
        assert self.samples.forecast
        events = self.samples.forecast.events
        named_table = self.edge_types[events].table if events in self.edge_types else None
        for name, edges in self.edges.items():
            if name in self.listed_edges:
                ends = {"source": edges.source, "target": edges.target} if name == named_table else {}
                table_key = ("edges", name)
            else:
                ends = {"target": edges.target} if name == named_table or events == edges.source.type else {}
                table_key = ("nodes", str(edges.source.type))
            for end, reference in ends.items():
                if reference.type == self.root_types[0]:
                    yield EventLinks(table_key, str(reference.column), name, end)

    @property
    def events(self) -> EventLinks:
        """Those of the forecast."""
        assert self.samples.forecast
        return next(events for events in self.possible_events() if self.samples.forecast.via in (None, events.column))

    @property
    def root_types(self) -> list[str]:
        """The node type of each root: two for a link, those of `members` for a graph that has them, or else one."""
        if isinstance(self.samples.members, dict):
            return list(self.samples.members)
        return [str(root.type) for root in self.samples.references]

    @property
    def root_columns(self) -> list[str]:
        """The names under which the roots' ids are written. Level graph writes none."""
        if self.samples.level == "graph":
            return []
        node_id = self.nodes[self.root_types[0]].id
        default = self.events.column if self.samples.forecast else "node_id"
        default = node_id if isinstance(node_id, str) else default
        return [root.column or default for root in self.samples.references]

    @property
    def sample_spelling(self) -> Samples:
        """`samples`, with the files and the spelling of its table, even if that is a node or edge table."""
        samples = self.samples
        if samples.path is not None or samples.forecast:
            return samples
        owner = self.edges[samples.edge] if samples.edge else self.nodes[self.root_types[0]]
        inherited = {
            "path": owner.path,
            "csv": owner.csv,
            "file_column": owner.file_column,
            "attach": owner.attach,
            "computed": owner.computed | samples.computed,
            "time_format": samples.time_format or owner.time_format,
            "time_unit": samples.time_unit or owner.time_unit,
        }
        return samples.model_copy(update=inherited)

    @property
    def joining_tables(self) -> list[str]:
        """The edge tables that can hold an edge between a link sample's two roots."""
        if self.samples.level != "link":
            return []
        edge_types = self.edge_types
        root_types = sorted(self.root_types)
        return [name for name in self.edges if sorted(edge_types[name].ends) == root_types]

    @property
    def predicted_tables(self) -> list[str]:
        """The edge tables that hold the links to predict: that of `samples.edge`, or else all that can."""
        if self.samples.edge:
            return [self.edge_types[self.samples.edge].table]
        return self.joining_tables

    @property
    def kept_tables(self) -> set[str]:
        """The edge tables that `keep_target_edges` names. A type and its reverse stay together."""
        kept = self.samples.keep_target_edges
        if isinstance(kept, bool):
            return set(self.edges) if kept else set()
        return {self.edge_types[name].table for name in kept}

    @property
    def sampled_edge_types(self) -> list[str]:
        """The edge types that can decide what a sample holds."""
        edge_types = self.edge_types
        sampled = {name for names in self.followed(self.sampling.hops, self.root_types) for name in names}
        if self.sampling.keep == "induced":
            reached = set(self.root_types) | {edge_types[name].source for name in sampled}
            sampled |= {name for name, edge_type in edge_types.items() if reached.issuperset(edge_type.ends)}
        return [name for name in edge_types if name in sampled]

    @property
    def reached_types(self) -> set[str]:
        """The node types that a sample can hold."""
        edge_types = self.edge_types
        return {*self.root_types, *(edge_types[name].source for name in self.sampled_edge_types)}

    @property
    def reached_tables(self) -> set[tuple[str, str]]:
        """The node and edge tables whose rows a sample can hold, each as "nodes" or "edges" and its name."""
        edge_types = self.edge_types
        edge_tables = {("edges", edge_types[name].table) for name in self.sampled_edge_types}
        return edge_tables | {("nodes", name) for name in self.reached_types}

    def hop_along(self, hop: Hop, edge_type: str) -> Hop:
        """A hop's rule for one edge type. It has one fanout, and `latest` has become a top-k or a uniform draw."""
        fanout = hop.most_edges(edge_type)
        rule: dict[str, object] = {"fanout": "all" if fanout is None else fanout}
        if hop.method == "latest":
            followed = self.edge_types[edge_type]
            if self.edges[followed.table].time:
                rule |= {"method": "topk", "by": "edge.time", "descending": True}
            elif self.nodes[followed.source].time and not self.edges[followed.table].static:
                rule |= {"method": "topk", "by": "neighbor.time", "descending": True}
            else:
                rule["method"] = "uniform"
        return hop.model_copy(update=rule)

    def loops_of(self, node_type: str) -> list[str]:
        """The edge types from a node type to itself."""
        return [name for name, edge_type in self.edge_types.items() if edge_type.ends == (node_type, node_type)]

    def followed(self, hops: list[Hop], start: list[str]) -> Iterator[list[str]]:
        """For each hop, the edge types that it can follow on a walk from the node types in `start`."""
        edge_types = self.edge_types
        reached = set(start)
        for hop in hops:
            allowed = edge_types if hop.named_types is None else hop.named_types
            names = [name for name, edge_type in edge_types.items() if edge_type.target in reached and name in allowed]
            reached = {edge_types[name].source for name in names}
            yield names
