"""Turn a schema's hops into a plan, and its tables into the graph that the plan walks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from graphetl.arrays.hashing import hash_one, hash_texts
from graphetl.arrays.resources import Resources
from graphetl.arrays.types import I64, U64
from graphetl.graph.graph import EdgeSet, Graph, NodeSet
from graphetl.live.serving import View
from graphetl.preparing.conditions import Attributes, Condition, scopes_read_by
from graphetl.preparing.indexing import Indexer
from graphetl.preparing.inputs import Inputs
from graphetl.records.items import Store
from graphetl.sampling.plan import ALL, DrawRule, Plan, Step, Walk
from graphetl.schema.model import Key
from graphetl.schema.sampling import Hop
from graphetl.sql.expression import Expression
from graphetl.sql.tree import SqlError
from graphetl.tasks.hidden_links import Hidden
from graphetl.tasks.visibility import Audience, Visibility

Scopes = Mapping[str, tuple[str, Attributes]]  # by a filter's prefix: what messages call the table, and its attributes


class Planner:
    """Makes steps, and the indexes that they need."""

    def __init__(self, inputs: Inputs, resources: Resources) -> None:
        self.resources = resources
        self.inputs = inputs
        self.schema = inputs.schema
        self.visibility = Visibility(self.schema, inputs.nodes, inputs.edges, inputs.samples)
        self.indexers = {
            name: Indexer(inputs, name, self.visibility.rules_of(name), resources) for name in self.schema.edge_types
        }
        self._walks: dict[tuple[Hidden | None, ...], Walk] = {}  # by what they hide of each edge type
        self._node_keys: dict[str, U64] = {}

    @contextmanager
    def blaming(self, *key: str | int) -> Iterator[None]:
        """Turn an error in SQL into one at this key of the schema."""
        try:
            yield
        except SqlError as error:
            raise self.schema.error(key, str(error), error.fix) from None

    def plan(self, first: Audience = Audience.TRAINING, second: Audience = Audience.HELD_OUT) -> Plan:
        """How the schema's samples are drawn. The two audiences are those of its training and its held-out walk."""
        sampling = self.schema.sampling
        training = self._walk(first)
        depends_on_the_way = sampling.keep == "ends" or any(step.reads_previous for step in training.steps)
        return Plan(
            training=training,
            held_out=self._walk(second),
            keep=sampling.keep,
            window=self.inputs.window,
            merge=self.schema.samples.merge,
            expands_once=not depends_on_the_way and _repeats_nothing(sampling.hops, self.schema.edge_types),
            root_times=self._get_root_times(training),
        )

    def _get_root_times(self, walk: Walk) -> dict[str, I64]:
        """Return the node times of the root types whose references `walk` follows."""
        referring_types = {step.referring_type for step in (*walk.steps, *walk.induced)}
        node_times = {name: self.inputs.nodes[name].times for name in self.schema.root_types if name in referring_types}
        return {name: times for name, times in node_times.items() if times is not None}

    def request_plan(self, show_held_out: bool) -> Plan:
        """How requests are drawn. `View` says what its two walks see."""
        if show_held_out:
            return self.plan(Audience.SHOWN, Audience.SHOWN)
        return self.plan(Audience.REQUEST, Audience.HELD_OUT)

    def view(self, show_held_out: bool) -> View:
        """What a live dataset's requests are drawn from. Its graph has no ids or features yet."""
        plan = self.request_plan(show_held_out)
        audience = Audience.SHOWN if show_held_out else Audience.REQUEST
        dated = {name: indexer for name, indexer in self.indexers.items() if self.visibility.is_dated(name)}
        whole = {name: indexer.for_hop(Hop(), None, audience) for name, indexer in dated.items()}
        return View(self.graph(), plan, whole)

    def graph(self) -> Graph:
        """The structure that all steps so far need. It has no ids or features yet."""
        nodes = {name: NodeSet(Store({}), self._node_keys.get(name)) for name in self.schema.nodes}
        edges = {
            name: EdgeSet(
                source=indexer.edge_type.source,
                target=indexer.edge_type.target,
                store=Store({}),
                times=indexer.rules.edge_times if self.inputs.window is not None else None,
                indexes=tuple(indexer.indexes),
            )
            for name, indexer in self.indexers.items()
        }
        return Graph(nodes, edges)

    def _walk(self, audience: Audience) -> Walk:
        """Audiences that see the same edges get the same object."""
        hidden = tuple(indexer.rules.hidden.get(audience) for indexer in self.indexers.values())
        if hidden not in self._walks:
            self._walks[hidden] = self._new_walk(audience)
        return self._walks[hidden]

    def _new_walk(self, audience: Audience) -> Walk:
        hops = self.schema.sampling.hops
        sample_scope = {"sample": ("the sample table", self.inputs.samples.attributes)}
        steps = []
        previous_types: list[str] = []
        for number, edge_types in enumerate(self.schema.followed(hops, self.schema.root_types)):
            key = ("sampling", "hops", number)
            steps.append(
                [self.step(key, hops[number], name, audience, sample_scope, previous_types) for name in edge_types]
            )
            previous_types = edge_types
        induced_types = self.schema.sampled_edge_types if self.schema.sampling.keep == "induced" else []
        return Walk(steps, [self._inducing_step(name, audience) for name in induced_types])

    def _inducing_step(self, name: str, audience: Audience) -> Step:
        indexer = self.indexers[name]
        return Step(
            edge_type=name,
            source=indexer.edge_type.source,
            target=indexer.edge_type.target,
            index=indexer.by_source(audience),
            hides_own_pair=indexer.rules.hides_own_pair,
            referring_end=indexer.rules.referring_end,
            sorts_by_source=self.schema.samples.time is not None or self.schema.samples.level == "link",
        )

    def step(
        self, key: Key, hop: Hop, name: str, audience: Audience, more_scopes: Scopes, previous_types: Sequence[str]
    ) -> Step:
        """One hop along the edge type `name`. `previous_types` are those that the hop before followed."""
        indexer = self.indexers[name]
        hop = self.schema.hop_along(hop, name)
        with self.blaming(*key, "where"):
            fixed, varying = self._conditions(hop, indexer, {**indexer.scopes, **more_scopes}, previous_types)
        with self.blaming(*key, *(["by"] if hop.by else [])):
            number = indexer.for_hop(hop, fixed, audience)
        index = indexer.indexes[number]
        for condition in varying.values():
            condition.arrange(index.adjacency, self.resources.scratch)
        self._hash_ids(indexer.edge_type.target)
        return Step(
            edge_type=name,
            source=indexer.edge_type.source,
            target=indexer.edge_type.target,
            index=number,
            rule=DrawRule(_fanout(hop, name), hop.method, hop.replace),  # type: ignore[arg-type]
            salt=hash_one(f"{self.schema.sampling.random_seed} {name}"),
            hides_own_pair=indexer.rules.hides_own_pair,
            checks_own_times=self.inputs.window is not None and indexer.has_late_sources,
            filters=varying,
            referring_end=indexer.rules.referring_end,
        )

    def _conditions(
        self, hop: Hop, indexer: Indexer, scopes: Scopes, previous_types: Sequence[str]
    ) -> tuple[Condition | None, dict[str | None, Condition]]:
        """A hop's filter: as one that is the same for all samples, or else as `Step.filters`."""
        if not hop.where:
            return None, {}
        expression = Expression(hop.where)
        read = scopes_read_by(expression)
        if "previous" in read and previous_types:
            by_previous_type: dict[str | None, Condition] = {}
            for name in previous_types:
                previous = self.indexers[name]
                if previous.edge_type.source == indexer.edge_type.target:
                    by_previous_type[name] = Condition(expression, {**scopes, "previous": previous.scopes["edge"]})
            return None, by_previous_type
        condition = Condition(expression, scopes)
        return (None, {None: condition}) if "sample" in read else (condition, {})

    def _hash_ids(self, node_type: str) -> None:
        """Draws depend on a node's id and not on its number, which other rows could change."""
        if node_type not in self._node_keys:
            nodes = self.inputs.nodes[node_type]
            keys = self.resources.scratch.zeros(nodes.count, np.uint64)
            self._node_keys[node_type] = hash_texts(nodes.id_texts, keys)


def _fanout(hop: Hop, edge_type: str) -> int:
    most_edges = hop.most_edges(edge_type)
    return ALL if most_edges is None else most_edges


def _repeats_nothing(hops: Sequence[Hop], edge_types: Iterable[str]) -> bool:
    """Whether expanding a node again can draw no new edge: all hops have one rule, and the fan-outs do not grow."""
    rules = [hop.model_dump(exclude={"fanout"}) for hop in hops]
    fanouts = [[_fanout(hop, name) for hop in hops] for name in edge_types]
    return all(rule == rules[0] for rule in rules) and all(own == sorted(own, reverse=True) for own in fanouts)
