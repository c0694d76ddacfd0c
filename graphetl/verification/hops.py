"""Walk the hops over a sample's own edges, to check its reach, its filters and its fan-outs."""

import numpy as np

from graphetl.arrays.types import I64, Mask
from graphetl.records.subgraphs import Subgraphs
from graphetl.schema.sampling import Hop
from graphetl.verification.source_tables import SourceTables
from graphetl.verification.truth import KeyIndex, Matches
from graphetl.verification.violations import GraphViolations

_UNLIMITED = 1 << 40


class HopCheck:
    """The walk through one graph column of a batch. A hop goes from an edge's target to its source.

    `true_samples` and `true_nodes` are the batch's samples and nodes as rows of their tables. `visible` has, by edge
    type, the rows that the batch's edges can rightly be.
    """

    def __init__(
        self,
        tables: SourceTables,
        violations: GraphViolations,
        true_samples: I64,
        true_nodes: dict[str, I64],
        visible: dict[str, Matches],
    ) -> None:
        self._tables = tables
        self._violations = violations
        self._graph = violations.graph
        self._true_samples = true_samples
        self._true_nodes = true_nodes
        self._visible = visible

        # What the walk has found so far, by node type or edge type.
        self._frontier = {node_type: root_mask(self._graph, node_type) for node_type in self._graph.nodes}
        self._is_reached = dict(self._frontier)
        self._arrivals: dict[str, Matches] = {}  # what the last hop could have drawn
        self._is_tried = {name: np.zeros(len(edges), bool) for name, edges in self._graph.edges.items()}
        self._is_drawable = {name: np.zeros(len(edges), bool) for name, edges in self._graph.edges.items()}
        self._allowances: dict[str, dict[str, I64]] = {name: {} for name in self._graph.edges}  # by draw: [targets]

    def run(self) -> None:
        """Report what the schema's hops cannot have drawn."""
        schema = self._tables.schema
        sampling = schema.sampling
        if sampling.keep == "ends":
            for edge_type, edges in self._graph.edges.items():
                every_edge = np.ones(len(edges), bool)
                self._violations.flag_edges("fan-out", edge_type, every_edge, "is kept, although `keep` is ends")
            return

        followed = schema.followed(sampling.hops, schema.root_types)
        for number, (hop, edge_types) in enumerate(zip(sampling.hops, followed, strict=True)):
            self._take_hop(number, hop, list(edge_types))
        for node_type, is_reached in self._is_reached.items():
            self._violations.flag_nodes("unreached node", node_type, ~is_reached, "is not within the hops of a root")
        if sampling.keep == "sampled":
            for edge_type in self._graph.edges:
                self._check_draws(edge_type)

    def _take_hop(self, number: int, hop: Hop, edge_types: list[str]) -> None:
        next_frontier = {node_type: np.zeros_like(mask) for node_type, mask in self._frontier.items()}
        drawable = {}
        for edge_type in edge_types:
            edges = self._graph.edges[edge_type]
            self._allow(number, hop, edge_type)
            is_followed = self._frontier[edges.target][edges.index[1]]
            visible = self._visible[edge_type]
            tried = visible.where(is_followed[visible.edges])
            passed = self._passing(number, edge_type, tried)
            drawable[edge_type] = passed
            self._is_tried[edge_type][tried.edges] = True
            self._is_drawable[edge_type][passed.edges] = True

            # An edge with no visible row is reported already. It stays followed, so its source is not reported too.
            is_followed[tried.edges] = False
            is_followed[passed.edges] = True
            next_frontier[edges.source][edges.index[0][is_followed]] = True

        self._arrivals = drawable
        self._frontier = next_frontier
        self._is_reached = {node_type: mask | next_frontier[node_type] for node_type, mask in self._is_reached.items()}

    def _allow(self, number: int, hop: Hop, edge_type: str) -> None:
        """Let the frontier's nodes have a hop's edges. Hops with one rule share their draw; others add to it."""
        reads_previous = "previous" in (hop.where or "").lower()
        hop = self._tables.schema.hop_along(hop, edge_type)
        draw = str(number) if reads_previous else hop.model_dump_json(exclude={"fanout", "edges"})
        fanout = hop.most_edges(edge_type) or _UNLIMITED
        is_expanded = self._frontier[self._graph.edges[edge_type].target]
        allowances = self._allowances[edge_type]
        allowances[draw] = np.maximum(allowances.get(draw, 0), is_expanded * fanout)

    def _passing(self, number: int, edge_type: str, matches: Matches) -> Matches:
        """The matches that pass a hop's `where`. One that reads `previous` must pass beside some previous edge."""
        if (number, edge_type) not in self._tables.filters:
            return matches
        edges = self._graph.edges[edge_type]
        rows_by_scope = {
            "edge": matches.rows,
            "neighbor": self._true_nodes[edges.source][edges.index[0][matches.edges]],
            "sample": self._true_samples[edges.sample_index[matches.edges]],
        }
        passes = np.zeros(len(matches.edges), bool)
        for previous_type, condition in self._tables.filters[number, edge_type].items():
            if previous_type is None:
                passes[condition.passes(rows_by_scope, len(passes))] = True
                continue
            trials, previous_rows = self._arrivals_at(edges.index[1][matches.edges], previous_type)
            trial_rows = {scope: rows[trials] for scope, rows in rows_by_scope.items()} | {"previous": previous_rows}
            passes[trials[condition.passes(trial_rows, len(trials))]] = True
        return matches.where(passes)

    def _arrivals_at(self, nodes: I64, edge_type: str) -> tuple[I64, I64]:
        """Every way in which the last hop came to one of `nodes`: its position in them, and the edge's table row."""
        arrivals = self._arrivals[edge_type]
        reached = self._graph.edges[edge_type].index[0][arrivals.edges]
        positions, found_arrivals = KeyIndex(reached).find(nodes)
        return positions, arrivals.rows[found_arrivals]

    def _check_draws(self, edge_type: str) -> None:
        is_filtered = self._is_tried[edge_type] & ~self._is_drawable[edge_type]
        self._violations.flag_edges("filter", edge_type, is_filtered, "passes the `where` of no hop")

        edges = self._graph.edges[edge_type]
        degrees = np.bincount(edges.index[1], minlength=len(self._graph.nodes[edges.target]))
        is_over = degrees > sum(self._allowances[edge_type].values())
        self._violations.flag_nodes("fan-out", edges.target, is_over, f"has more {edge_type} edges than its hops allow")


def root_mask(graph: Subgraphs, node_type: str) -> Mask:
    """Which of a batch's nodes of one type are roots."""
    return np.bincount(graph.roots[node_type], minlength=len(graph.nodes[node_type])) > 0
