"""The rules that every node and edge of a sample must obey."""

from dataclasses import dataclass

import numpy as np

from graphetl.arrays.hashing import mix, row_hashes
from graphetl.arrays.segments import counts_of, owners
from graphetl.arrays.types import I64, U64, Mask
from graphetl.arrays.values import Texts
from graphetl.graph.pairs import pair_keys
from graphetl.records.seeds import Roots
from graphetl.records.subgraphs import Nodes
from graphetl.verification.hops import HopCheck, root_mask
from graphetl.verification.source_tables import SourceTables
from graphetl.verification.truth import Matches, edge_keys
from graphetl.verification.violations import GraphViolations

_EARLIEST_TIME = -(1 << 63)
_LABEL_LEAK = "shows the cell of the column {} that its sample's label is made of"


@dataclass
class _Candidates:
    """The rows of the table that a batch's edges of one type can still be. Each rule in turn narrows them."""

    edge_type: str
    samples: I64  # [edges]: the sample that each is in
    sources: I64  # [edges]: rows of the node tables
    targets: I64
    copies: I64  # [edges]: how many of its sample's edges are equal to it. They need a row each
    matches: Matches

    @property
    def match_samples(self) -> I64:
        """The sample of each match's edge."""
        return self.samples[self.matches.edges]

    def row_counts(self) -> I64:
        """How many rows each edge can still be."""
        return self.matches.rows_per_edge(len(self.copies))

    def narrow(self, keep: Mask) -> Mask:
        """Keep these matches. Returns which edges had enough rows, and now have too few."""
        had_enough = self.copies <= self.row_counts()
        self.matches = self.matches.where(keep)
        return had_enough & (self.copies > self.row_counts())


class GraphCheck:
    """The check of one graph column of a batch.

    `true_samples` are the batch's samples as rows of the sample table, and `ends` are all their roots there.
    """

    def __init__(self, tables: SourceTables, violations: GraphViolations, true_samples: I64, ends: list[Roots]) -> None:
        self._tables = tables
        self._violations = violations
        self._graph = violations.graph
        self._true_samples = true_samples
        self._ends = ends
        self._sample_times = None if tables.samples.times is None else tables.samples.times[true_samples]
        self._true_nodes: dict[str, I64] = {}  # by node type: each node's row in its table

    def run(self, roots: list[Roots]) -> None:
        """Report every broken rule. `roots` are the ends that this graph column should start from."""
        self._true_nodes = {node_type: self._find_nodes(node_type) for node_type in self._graph.nodes}
        if any((rows < 0).any() for rows in self._true_nodes.values()):
            return  # the other rules need each node's row
        for node_type in self._graph.nodes:
            self._check_nodes(node_type)
            self._check_roots(node_type, [end for end in roots if end.type == node_type])
            self._check_root_order(node_type)
            self._check_node_times(node_type)
        visible = {edge_type: self._check_edges(edge_type) for edge_type in self._graph.edges}
        self._check_label_cells(visible)
        HopCheck(self._tables, self._violations, self._true_samples, self._true_nodes, visible).run()

    def _check_label_cells(self, edge_matches: dict[str, Matches]) -> None:
        """Flag the nodes and edges that show a cell which their own sample's label is made of."""
        label_cells = self._tables.label_cells
        for node_type, nodes in self._graph.nodes.items():
            for copy in label_cells.copies["nodes", node_type]:
                samples = self._true_samples[nodes.sample_index]
                is_leak = label_cells.is_own_label(copy, self._true_nodes[node_type], samples)
                self._violations.flag_nodes("label leak", node_type, is_leak, _LABEL_LEAK.format(copy.column))
        for edge_type, matches in edge_matches.items():
            edges = self._graph.edges[edge_type]
            for copy in label_cells.copies["edges", self._tables.schema.edge_types[edge_type].table]:
                samples = self._true_samples[edges.sample_index[matches.edges]]
                is_leak = (
                    matches.where(label_cells.is_own_label(copy, matches.rows, samples)).rows_per_edge(len(edges)) > 0
                )
                self._violations.flag_edges("label leak", edge_type, is_leak, _LABEL_LEAK.format(copy.column))

    def _find_nodes(self, node_type: str) -> I64:
        nodes = self._graph.nodes[node_type]
        index = self._tables.node_indexes[node_type]
        if nodes.id_texts is None:  # with shared features, a node's row tells which it is
            assert nodes.rows is not None
            rows = np.where(nodes.rows < index.count, nodes.rows, -1)
        else:
            rows = index.find(nodes.id_texts).astype(np.int64)
        self._violations.flag_nodes("unknown node", node_type, rows < 0, "is not in the tables")
        return rows

    def _check_nodes(self, node_type: str) -> None:
        nodes = self._graph.nodes[node_type]
        rows = self._true_nodes[node_type]
        is_repeated = _copies(rows, nodes.sample_index) > 1
        self._violations.flag_nodes("repeated node", node_type, is_repeated, "appears more than once")

        features = self._tables.schema.nodes[node_type].features
        skipped = [name for name, feature in features.items() if feature.propagate or feature.type == "age"]
        differs = _content(nodes, skipped, ids=None) != self._tables.node_content[node_type][rows]
        differs |= ~self._has_true_ages(("nodes", node_type), nodes, np.arange(len(nodes)), rows)
        self._violations.flag_nodes("wrong feature", node_type, differs, "has other features than in the tables")

    def _has_true_ages(self, table_key: tuple[str, str], items: Nodes, positions: I64, rows: I64) -> Mask:
        """Whether the items at some positions have the ages that these rows of their table would have."""
        section, name = table_key
        is_true = np.ones(len(positions), bool)
        for feature_name, feature in getattr(self._tables.schema, section)[name].ages.items():
            assert self._sample_times is not None
            row_times = getattr(self._tables.inputs, section)[name].times[rows]
            sample_times = self._sample_times[items.sample_index[positions]]
            expected = self._tables.ages((*table_key, "features", feature_name), feature, row_times, sample_times)
            is_true &= items.features[feature_name][positions, 0] == expected[:, 0]
        return is_true

    def _check_roots(self, node_type: str, true_roots: list[Roots]) -> None:
        true_counts = np.zeros(len(self._true_samples), np.int64)
        for end in true_roots:
            true_counts += counts_of(end.nodes.indptr)
        is_wrong = true_counts != self._graph.root_counts[node_type]
        if true_roots and not is_wrong.any():
            wanted = np.column_stack([end.nodes.keys for end in true_roots]).ravel()  # a link's two ends alternate
            found = self._true_nodes[node_type][self._graph.roots[node_type]]
            is_wrong[owners(true_counts)[found != wanted]] = True
        self._violations.flag_samples("wrong root", is_wrong, f"its {node_type} roots are not those of the tables")

    def _check_root_order(self, node_type: str) -> None:
        samples = self._graph.nodes[node_type].sample_index
        is_root = root_mask(self._graph, node_type)
        follows_other_node = np.zeros(len(is_root), bool)
        follows_other_node[1:] = ~is_root[:-1] & (samples[1:] == samples[:-1])
        is_late = is_root & follows_other_node
        self._violations.flag_nodes("root order", node_type, is_late, "is a root, but comes after other nodes")

    def _check_node_times(self, node_type: str) -> None:
        table_times = self._tables.inputs.nodes[node_type].times
        if self._sample_times is None or table_times is None:
            return
        times = table_times[self._true_nodes[node_type]]
        cutoffs = self._sample_times[self._graph.nodes[node_type].sample_index]
        is_root = root_mask(self._graph, node_type)
        may_be_simultaneous = is_root | self._mark_referenced_nodes(node_type)
        is_future_node = ~is_root & ((times > cutoffs) | ((times == cutoffs) & ~may_be_simultaneous))
        is_future_root = is_root & (times > cutoffs)
        self._violations.flag_nodes("future node", node_type, is_future_node, "is not before the sample's time")
        self._violations.flag_nodes("future root", node_type, is_future_root, "does not exist yet")

    def _mark_root_references(self, edge_type: str) -> Mask:
        """Return which edges are references of a root that has its sample's time, and may therefore have that time."""
        schema = self._tables.schema
        edges = self._graph.edges[edge_type]
        table, _, _, is_mirrored = schema.edge_types[edge_type]
        referring_type = schema.edge_types[table].source
        node_times = self._tables.inputs.nodes[referring_type].times
        if not self._tables.shows_root_references(table) or node_times is None or self._sample_times is None:
            return np.zeros(len(edges), bool)
        rows = edges.index[int(is_mirrored)]
        is_simultaneous = node_times[self._true_nodes[referring_type][rows]] == self._sample_times[edges.sample_index]
        return is_simultaneous & root_mask(self._graph, referring_type)[rows]

    def _mark_referenced_nodes(self, node_type: str) -> Mask:
        """Return which nodes a simultaneous root refers to. `keep: ends` leaves no edges, so the tables are read."""
        schema = self._tables.schema
        nodes = self._graph.nodes[node_type]
        referenced = [np.zeros(0, np.int64)]
        for table in schema.edges:
            source_type, target_type = schema.edge_types[table].ends
            node_times = self._tables.inputs.nodes[source_type].times
            if target_type != node_type or node_times is None or not self._tables.shows_root_references(table):
                continue
            roots = self._graph.roots[source_type]
            samples = self._graph.nodes[source_type].sample_index[roots]
            rows = self._true_nodes[source_type][roots]
            assert self._sample_times is not None
            is_simultaneous = node_times[rows] == self._sample_times[samples]
            targets = self._tables.find_reference_targets(table, rows)
            referenced.append(pair_keys(samples, targets)[is_simultaneous & (targets >= 0)])
        return np.isin(pair_keys(nodes.sample_index, self._true_nodes[node_type]), np.concatenate(referenced))

    def _check_edges(self, edge_type: str) -> Matches:
        """Check the edges of one type, and return the rows that they can rightly be."""
        schema = self._tables.schema
        table = schema.edge_types[edge_type].table
        candidates = self._find_edges(edge_type)
        if self._sample_times is not None:
            is_undated = np.full(len(candidates.samples), not (schema.edges[table].time or schema.edges[table].static))
            complaint = "has no time and is not `static`, so it may come from the sample's future"
            self._violations.flag_edges("untimed edge", edge_type, is_undated, complaint)
            self._check_edge_times(candidates, self._sample_times)

        is_timed = self._sample_times is not None and self._tables.inputs.edges[table].times is not None
        if table in self._tables.held_out_events:
            self._check_timed_links(candidates, self._tables.held_out_events[table])
        elif schema.samples.level == "link" and not is_timed and table not in schema.kept_tables:
            self._check_untimed_links(candidates)
        return candidates.matches

    def _find_edges(self, edge_type: str) -> _Candidates:
        edges = self._graph.edges[edge_type]
        samples = edges.sample_index
        sources = self._true_nodes[edges.source][edges.index[0]]
        targets = self._true_nodes[edges.target][edges.index[1]]
        table = self._tables.schema.edge_types[edge_type].table
        ages = list(self._tables.schema.edges[table].ages)
        keys = edge_keys(sources, targets, _content(edges, skipped=ages, ids=edges.id_texts))
        copies = _copies(keys + row_hashes([edges.features[name] for name in ages], len(edges)), samples)
        matches = self._tables.edges[edge_type].matches(keys)
        matches = matches.where(self._has_true_ages(("edges", table), edges, matches.edges, matches.rows))

        row_counts = matches.rows_per_edge(len(edges))
        is_unknown = row_counts == 0
        is_repeated = ~is_unknown & (copies > row_counts)
        flag = self._violations.flag_edges
        flag("unknown edge", edge_type, is_unknown, "is not in the tables with this id and these features")
        flag("repeated edge", edge_type, is_repeated, "appears more often than in the tables")
        return _Candidates(edge_type, samples, sources, targets, copies, matches)

    def _check_edge_times(self, candidates: _Candidates, sample_times: I64) -> None:
        times = self._match_times(candidates)
        if not times:
            return
        latest = np.max(times, axis=0)
        cutoffs = sample_times[candidates.match_samples]
        is_root_reference = self._mark_root_references(candidates.edge_type)[candidates.matches.edges]
        is_past = np.where(is_root_reference, latest <= cutoffs, latest < cutoffs)
        self._narrow(candidates, is_past, "future edge", "is not before the sample's time")

        window = self._tables.inputs.window
        if window is not None:
            window_starts = np.maximum(sample_times, _EARLIEST_TIME + window) - window  # cannot overflow
            is_recent = times[0][is_past] >= window_starts[candidates.match_samples]
            self._narrow(candidates, is_recent, "old edge", "is older than the window")

    def _match_times(self, candidates: _Candidates) -> list[I64]:
        """The times of the matches' own rows, then those of their sources, as far as the tables have them."""
        edge_type = self._tables.schema.edge_types[candidates.edge_type]
        own_times = self._tables.inputs.edges[edge_type.table].times
        source_times = self._tables.inputs.nodes[edge_type.source].times
        times = []
        if own_times is not None:
            times.append(own_times[candidates.matches.rows])
        if source_times is not None:
            times.append(source_times[candidates.sources[candidates.matches.edges]])
        return times

    def _check_timed_links(self, candidates: _Candidates, is_held_out: Mask) -> None:
        is_training = self._tables.samples.is_training[self._true_samples][candidates.match_samples]
        is_hidden = is_training & is_held_out[candidates.matches.rows]
        self._narrow(candidates, ~is_hidden, "held-out edge", "is the link of a held-out sample")

    def _check_untimed_links(self, candidates: _Candidates) -> None:
        edge_type = candidates.edge_type
        edges = self._graph.edges[edge_type]
        pairs = pair_keys(candidates.sources, candidates.targets)
        is_target = np.zeros(len(pairs), bool)
        is_held_out = np.zeros(len(pairs), bool)
        directions = [self._ends, self._ends[::-1]]
        for (first, second), held_out_pairs in zip(directions, self._tables.held_out_pairs, strict=True):
            if (first.type, second.type) == (edges.source, edges.target):
                is_target |= pairs == pair_keys(first.nodes.keys, second.nodes.keys)[candidates.samples]
                held_out_edges, _ = held_out_pairs.find(pairs)
                is_held_out[held_out_edges] = True
        self._violations.flag_edges("target edge", edge_type, is_target, "joins the sample's two roots")
        self._violations.flag_edges("held-out edge", edge_type, is_held_out & ~is_target, "joins a held-out pair")

    def _narrow(self, candidates: _Candidates, keep: Mask, rule: str, complaint: str) -> None:
        lacks_row = candidates.narrow(keep)
        self._violations.flag_edges(rule, candidates.edge_type, lacks_row, complaint)


def _content(items: Nodes, skipped: list[str], ids: Texts | None) -> U64:
    """A hash of each node's or edge's features, in the order of their names, and then of its id."""
    features = items.feature_columns
    columns = [features[name] for name in sorted(features) if name not in skipped]
    if ids is not None:
        columns.append(ids)
    return row_hashes(columns, len(items))


def _copies(keys: I64 | U64, samples: I64) -> I64:
    """For each item, how many in its sample have its key."""
    hashes = mix(mix(keys.view(np.uint64)) + samples.view(np.uint64))
    ordered = np.sort(hashes)
    repeats = ordered[1:][ordered[1:] == ordered[:-1]]  # usually none, which makes the search free
    return 1 + np.searchsorted(repeats, hashes, "right") - np.searchsorted(repeats, hashes)
