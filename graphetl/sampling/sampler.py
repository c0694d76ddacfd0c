"""Seeds to subgraphs. All samples take each hop together, so there is no object per sample."""

from collections.abc import Sequence

import numpy as np

from graphetl.arrays.memory import empty
from graphetl.arrays.segments import NOTHING, counts_of, offsets_of
from graphetl.arrays.types import I64, U64
from graphetl.graph.ages import add_ages
from graphetl.graph.graph import Graph
from graphetl.records.seeds import Roots, Seeds
from graphetl.records.subgraphs import Nodes, Subgraphs
from graphetl.sampling import growth_kernels
from graphetl.sampling.following import follow
from graphetl.sampling.frontier import Arrivals, Frontier
from graphetl.sampling.induced import induced_edges
from graphetl.sampling.keys import epoch_keys
from graphetl.sampling.members import DrawnEdges, Items, Members, collect_edges
from graphetl.sampling.plan import ALL, Plan, Step
from graphetl.sampling.temporal import TemporalFilter


def sample(graph: Graph, plan: Plan, seeds: Seeds, epoch: int = 0, most_edges: int = ALL) -> list[Subgraphs]:
    """The seeds' subgraphs, once for each graph column. It is a pure function, which threads may call at once.

    Training seeds draw other edges in each epoch; the rest never change. There must be at least one seed, and all must
    take one walk (see `Plan.count_alike`). Raises `TooManyEdges` if a result would have more than `most_edges` edges.
    """
    if plan.count_alike(seeds.is_training) < len(seeds):
        raise ValueError("training and held-out seeds see different edges, so they must be sampled apart")
    keys = _keys_in_epoch(seeds, epoch)
    starts = [seeds.roots] if plan.merge else [[end] for end in seeds.roots]
    return [_Growth(graph, plan, seeds, keys, most_edges).grow_from(roots) for roots in starts]


def _keys_in_epoch(seeds: Seeds, epoch: int) -> U64:
    if epoch == 0:
        return seeds.keys
    return np.where(seeds.is_training, epoch_keys(seeds.keys, epoch), seeds.keys)


class _Growth:
    """The subgraphs of some seeds while they grow, hop by hop."""

    def __init__(self, graph: Graph, plan: Plan, seeds: Seeds, keys: U64, most_edges: int) -> None:
        self._graph = graph
        self._plan = plan
        self._seeds = seeds
        self._keys = keys
        self._most_edges = most_edges
        self._walk = plan.training if seeds.is_training[0] else plan.held_out
        self._temporal_filter = None if seeds.times is None else TemporalFilter.from_times(seeds.times, plan.window)
        self._no_offsets = np.zeros(len(keys) + 1, np.int64)
        self._members = self._no_members()

    def _no_members(self) -> dict[str, Members]:
        return {node_type: Members(self._no_offsets) for node_type in self._graph.nodes}

    def grow_from(self, start: Sequence[Roots]) -> Subgraphs:
        """Take all hops from these roots, and keep what the plan says."""
        if self._temporal_filter and self._plan.root_times:
            self._temporal_filter = self._temporal_filter.with_roots(start, self._plan.root_times)
        roots = self._add_roots(start)
        drawn, last_hop = self._take_hops()
        if self._plan.keep == "ends":
            roots = self._keep_only_ends(start, last_hop)
            drawn = []
        elif self._plan.keep == "induced":
            drawn += self._induce()  # after the drawn edges, which a cut to a smaller fan-out should keep

        result = Subgraphs({}, {}, {}, {})
        for name, members in self._members.items():
            result.nodes[name] = Nodes(counts_of(members.offsets), self._graph.nodes[name].store, members.nodes)
            root_offsets, ranks = roots.get(name, (self._no_offsets, NOTHING))
            counts = result.root_counts[name] = counts_of(root_offsets)
            result.roots[name] = members.offsets[:-1].repeat(counts) + ranks
        for name, edge_set in self._graph.edges.items():
            result.edges[name] = collect_edges(
                edge_set,
                [edges for edges in drawn if edges.step.edge_type == name],
                sources=self._members[edge_set.source],
                targets=self._members[edge_set.target],
                may_repeat=self._plan.keep == "induced" or not self._plan.expands_once,
            )
        return add_ages(self._graph.ages, result, self._seeds.times)

    def _add_roots(self, start: Sequence[Roots]) -> dict[str, Items]:
        """The roots as members, for each type that has any."""
        roots: dict[str, Items] = {}
        for node_type, nodes in start:
            added = Items(nodes.indptr, self._members[node_type].add(nodes.indptr, nodes.keys))
            if (first := roots.get(node_type)) is not None:  # a link's two roots follow each other
                added = Items(first.offsets + added.offsets, np.column_stack([first.ranks, added.ranks]).ravel())
            roots[node_type] = added
        return roots

    def _take_hops(self) -> tuple[list[DrawnEdges], list[DrawnEdges]]:
        """The edges of all steps, and those of the last hop's."""
        drawn: list[DrawnEdges] = []
        last_hop: list[DrawnEdges] = []
        edges_left = self._most_edges
        offsets_before = dict.fromkeys(self._members, self._no_offsets)  # before the last hop
        for steps, (target_types, reads_previous) in zip(self._walk.hops, self._walk.needs, strict=True):
            expanded = {}
            for node_type in target_types:
                items, nodes = self._to_expand(node_type, offsets_before[node_type], last_hop)
                arrivals = self._arrivals(node_type, items, last_hop) if reads_previous else {}
                expanded[node_type] = (items, self._frontier(items.offsets, nodes, arrivals))
            for node_type, members in self._members.items():
                offsets_before[node_type] = members.offsets
            last_hop = []
            for step in steps:
                edges = self._take_step(step, *expanded[step.target], edges_left)
                edges_left -= len(edges.rows)
                last_hop.append(edges)
            drawn += last_hop
        return drawn, last_hop

    def _to_expand(self, node_type: str, offsets_before: I64, last_hop: Sequence[DrawnEdges]) -> tuple[Items, I64]:
        """The members that the last hop reached, or only the new ones where that gives the same, and their nodes."""
        members = self._members[node_type]
        if self._plan.expands_once or not last_hop:
            return members.added_after(offsets_before)
        return members.union([edges.sources for edges in last_hop if edges.step.source == node_type])

    def _arrivals(self, node_type: str, items: Items, last_hop: Sequence[DrawnEdges]) -> dict[str, Arrivals]:
        """By type, the last hop's edges that reached these items."""
        members = self._members[node_type]
        positions = members.positions(items)
        arrivals = {}
        for edges in last_hop:
            if edges.step.source == node_type:
                reached_items = np.searchsorted(positions, members.positions(edges.sources))
                order = np.argsort(reached_items, kind="stable")
                offsets = offsets_of(np.bincount(reached_items, minlength=len(positions)))
                arrivals[edges.step.edge_type] = Arrivals(offsets, edges.rows[order])
        return arrivals

    def _frontier(self, offsets: I64, nodes: I64, arrivals: dict[str, Arrivals]) -> Frontier:
        return Frontier(offsets, nodes, self._keys, self._temporal_filter, self._seeds.attributes, arrivals)

    def _banned(self, step: Step, frontier: Frontier) -> I64:
        """For each item that is one of a link's roots, the other root, and else -1. Empty if the step hides nothing."""
        if not step.hides_own_pair or len(self._seeds.roots) == 1:
            return NOTHING
        banned = np.full(len(frontier.nodes), -1)
        for near, far in (self._seeds.roots, self._seeds.roots[::-1]):
            if (near.type, far.type) == (step.target, step.source):
                is_near_root = frontier.nodes == near.nodes.keys.take(frontier.samples)
                np.copyto(banned, far.nodes.keys.take(frontier.samples), where=is_near_root)
        return banned

    def _take_step(self, step: Step, targets: Items, frontier: Frontier, most_edges: int) -> DrawnEdges:
        """Draw the targets' edges, and make their sources members."""
        degrees, slots, candidates = follow(self._graph, step, frontier, most_edges, self._banned(step, frontier))
        adjacency = self._graph.edges[step.edge_type].indexes[step.index].adjacency
        offsets = empty(len(targets.offsets))  # of each sample's edges
        growth_kernels.sum_by_sample(targets.offsets, degrees, offsets)
        # Where a random draw took all of a node's edges, their sources become members in the table's order.
        places = empty(len(slots) if step.rule.is_random else 0)  # of each edge's source in `sources`
        if len(places):
            growth_kernels.order_runs(degrees, candidates, places)
        sources = empty(len(slots))
        rows = empty(len(slots))
        table_rows = NOTHING if adjacency.rows is None else adjacency.rows
        growth_kernels.look_up_slots(adjacency.sources, table_rows, slots, places, sources, rows)
        ranks = self._members[step.source].add(offsets, sources)
        return DrawnEdges(step, targets, degrees, Items(offsets, ranks.take(places) if len(places) else ranks), rows)

    def _keep_only_ends(self, start: Sequence[Roots], last_hop: Sequence[DrawnEdges]) -> dict[str, Items]:
        """Start again with just the roots and the last hop's nodes. Returns the roots."""
        all_members = self._members
        self._members = self._no_members()
        roots = self._add_roots(start)
        for edges in last_hop:
            members = all_members[edges.step.source]
            ends = members.nodes.take(members.positions(edges.sources))
            self._members[edges.step.source].add(edges.sources.offsets, ends)
        return roots

    def _induce(self) -> list[DrawnEdges]:
        induced = []
        edges_left = self._most_edges  # the drawn edges are among them, so they do not count apart
        for step in self._walk.induced:
            targets = self._members[step.target]
            frontier = self._frontier(targets.offsets, targets.nodes, {})
            edge_set = self._graph.edges[step.edge_type]
            banned = self._banned(step, frontier)
            edges = induced_edges(edge_set, step, self._members[step.source], targets, frontier, banned, edges_left)
            edges_left -= len(edges.rows)
            induced.append(edges)
        return induced
