"""Which of a sample's nodes are drawn, and where: roots in the middle, and each hop on a ring."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphetl.records.subgraphs import Subgraphs

SIZE = 440  # the drawing's width and height
CENTRE = SIZE / 2
_MARGIN = 22
_MOST_NODES = 120
# A sample with more nodes than that is thinned evenly, so that the outer hops show too.
_THINNED_ROOTS = 12
_THINNED_FANOUT = 12


class Node(NamedTuple):
    """A node of the sample: a row among the nodes of its type."""

    type: str
    row: int


class Branch(NamedTuple):
    """How a node was reached. A root has no parent, and nor has a node with no path to a root."""

    hop: int
    parent: Node | None


class Point(NamedTuple):
    """A place in the drawing. `y` grows downwards."""

    x: float
    y: float


Tree = dict[Node, Branch]  # a parent comes before its children


def nearest_nodes(graph: Subgraphs) -> Tree:
    """The nodes to draw: as many as fit, breadth first from the roots."""
    fits = sum(map(len, graph.nodes.values())) <= _MOST_NODES
    roots = _roots(graph) if fits else _roots(graph)[:_THINNED_ROOTS]
    fanout = _MOST_NODES if fits else _THINNED_FANOUT
    tree = dict.fromkeys(roots, Branch(0, None))
    queue = list(roots)
    for node in queue:  # it grows as we go
        for neighbour in _neighbours(graph, node, fanout):
            if neighbour not in tree and len(tree) < _MOST_NODES:
                tree[neighbour] = Branch(tree[node].hop + 1, node)
                queue.append(neighbour)
    has_edges = any(map(len, graph.edges.values()))
    if fits or not has_edges:
        _add_unreached(tree, graph)
    return tree


def ring_radii(tree: Tree) -> list[float]:
    """The radius of each hop's ring. The first is the roots', which is 0 for a single root."""
    last_hop = _last_hop(tree)
    root_count = sum(branch.hop == 0 for branch in tree.values())
    outer = CENTRE - _MARGIN
    widest_inner = outer * 0.7 if last_hop else outer
    inner = 0 if root_count == 1 else min(widest_inner, 14 + 5 * root_count)
    return [inner + (outer - inner) * hop / max(last_hop, 1) for hop in range(last_hop + 1)]


def positions(tree: Tree, radii: list[float]) -> dict[Node, Point]:
    """Each node's place: in the middle of its share of its parent's sector. Every leaf gets the same angle."""
    leaves = _leaf_counts(tree)
    next_free: dict[Node | None, int] = {None: 0}  # where a node's next child's sector starts, counted in leaves
    points = {}
    for node, branch in tree.items():
        start = next_free[branch.parent]
        next_free[branch.parent] += leaves[node]
        next_free[node] = start
        angle = 2 * math.pi * (start + leaves[node] / 2) / leaves[None]
        radius = radii[branch.hop]
        points[node] = Point(CENTRE + radius * math.sin(angle), CENTRE - radius * math.cos(angle))
    return points


def _roots(graph: Subgraphs) -> list[Node]:
    roots = [Node(node_type, int(row)) for node_type, rows in graph.roots.items() for row in rows[:_MOST_NODES]]
    return list(dict.fromkeys(roots))


def _neighbours(graph: Subgraphs, node: Node, fanout: int) -> Iterator[Node]:
    """The sources of the node's first `fanout` incoming edges of each type."""
    for edges in graph.edges.values():
        if edges.target == node.type:
            sources, targets = edges.index
            start, stop = np.searchsorted(targets, [node.row, node.row + 1])
            for row in sources[start:stop][:fanout].tolist():
                yield Node(edges.source, row)


def _add_unreached(tree: Tree, graph: Subgraphs) -> None:
    """Put the nodes with no path to a root, such as `keep: ends` leaves, on one more ring."""
    outermost = Branch(_last_hop(tree) + 1, None)
    for node_type, nodes in graph.nodes.items():
        for row in range(min(len(nodes), _MOST_NODES)):
            if len(tree) < _MOST_NODES:
                tree.setdefault(Node(node_type, row), outermost)


def _last_hop(tree: Tree) -> int:
    return max((branch.hop for branch in tree.values()), default=0)


def _leaf_counts(tree: Tree) -> Counter[Node | None]:
    """The number of leaves at or below each node, and under None the number of all leaves."""
    leaves: Counter[Node | None] = Counter()
    for node, branch in reversed(tree.items()):
        leaves[node] = leaves[node] or 1
        leaves[branch.parent] += leaves[node]
    return leaves
