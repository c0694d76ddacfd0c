"""One sample as SVG."""

import math
from typing import NamedTuple

import numpy as np

from graphetl.inspection.markup import Markup, tag
from graphetl.inspection.placing import CENTRE, SIZE, Node, Point, Tree, nearest_nodes, positions, ring_radii
from graphetl.inspection.sample import feature_row
from graphetl.inspection.terminal import brief
from graphetl.records.subgraphs import Nodes, Subgraphs
from graphetl.text import counted, shortened

_COLOURS = ("#2f6fde", "#e8833a", "#2a9d6f", "#c2479b", "#7b5fd0", "#b89b00", "#1b9aaa", "#d04848")
_MOST_EDGES = 300
_MOST_CANDIDATES = 20 * _MOST_EDGES  # of one edge type
_HEAD_LENGTH = 6
_HEAD_HALF_WIDTH = 2.5


class Drawing(NamedTuple):
    """A sample's picture, and a caption that says how much of the sample it shows."""

    svg: Markup
    caption: str


class _Edge(NamedTuple):
    """An edge between two drawn nodes. Sorting puts those by which a node was reached first."""

    is_outside_tree: bool
    type: str
    row: int
    source: Node
    target: Node


def colour(type_number: int) -> str:
    """The colour of a node type, by its position in the schema."""
    return _COLOURS[type_number % len(_COLOURS)]


def draw(graph: Subgraphs) -> Drawing:
    """The drawing of a graph that holds one sample. Hovering over a node or an edge shows its id and features."""
    tree = nearest_nodes(graph)
    radii = ring_radii(tree)
    points = positions(tree, radii)
    edges = _edges_to_draw(graph, tree)
    rings = [tag("circle", cx=CENTRE, cy=CENTRE, r=radius, class_="ring") for radius in radii[1:]]
    arrows = [_arrow(graph, edge, tree, points) for edge in edges]
    dots = [_dot(graph, node, point) for node, point in points.items()]
    caption = _caption(graph, len(dots), len(arrows))
    svg = tag("svg", rings, arrows, dots, viewBox=f"0 0 {SIZE} {SIZE}", role="img", aria_label=caption)
    return Drawing(svg, caption)


def _edges_to_draw(graph: Subgraphs, tree: Tree) -> list[_Edge]:
    candidates = []
    for edge_type, edges in graph.edges.items():
        sources, targets = edges.index
        has_drawn_source = np.isin(sources, [node.row for node in tree if node.type == edges.source])
        has_drawn_target = np.isin(targets, [node.row for node in tree if node.type == edges.target])
        for row in np.flatnonzero(has_drawn_source & has_drawn_target)[:_MOST_CANDIDATES].tolist():
            source = Node(edges.source, int(sources[row]))
            target = Node(edges.target, int(targets[row]))
            is_outside_tree = tree[source].parent != target
            candidates.append(_Edge(is_outside_tree, edge_type, row, source, target))
    return sorted(candidates)[:_MOST_EDGES]


def _arrow(graph: Subgraphs, edge: _Edge, tree: Tree, points: dict[Node, Point]) -> Markup:
    hover = _hover(edge.type, graph.edges[edge.type], edge.row)
    start = points[edge.source]
    if edge.source == edge.target:
        return tag("circle", hover, cx=start.x + 8, cy=start.y - 8, r=7, class_="edge")
    gap = 6 if tree[edge.target].hop else 10  # a root's dot is larger
    return tag("path", hover, d=_arrow_path(start, points[edge.target], gap), class_="edge")


def _arrow_path(start: Point, end: Point, gap: int) -> str:
    """The SVG path of an arrow that stops `gap` short of `end`: its shaft and the two strokes of its head."""
    length = math.hypot(end.x - start.x, end.y - start.y) or 1
    direction = Point((end.x - start.x) / length, (end.y - start.y) / length)
    tip = Point(end.x - direction.x * gap, end.y - direction.y * gap)
    neck = Point(tip.x - direction.x * _HEAD_LENGTH, tip.y - direction.y * _HEAD_LENGTH)
    left = Point(neck.x + direction.y * _HEAD_HALF_WIDTH, neck.y - direction.x * _HEAD_HALF_WIDTH)
    right = Point(neck.x - direction.y * _HEAD_HALF_WIDTH, neck.y + direction.x * _HEAD_HALF_WIDTH)
    return " ".join(f"M{point.x:.1f} {point.y:.1f}L{tip.x:.1f} {tip.y:.1f}" for point in (start, left, right))


def _dot(graph: Subgraphs, node: Node, point: Point) -> Markup:
    hover = _hover(node.type, graph.nodes[node.type], node.row)
    fill = colour(list(graph.nodes).index(node.type))
    if node.row in graph.roots[node.type]:
        return tag("circle", hover, cx=point.x, cy=point.y, r=8, fill=fill, class_="root")
    return tag("circle", hover, cx=point.x, cy=point.y, r=5, fill=fill, class_="node")


def _hover(type_name: str, items: Nodes, row: int) -> Markup:
    """The tooltip of one node or edge."""
    label = f"#{row}" if items.ids is None else shortened(items.ids[row], 200)
    features = [f"{name}: {brief(feature_row(values, row))}" for name, values in items.features.items()]
    return tag("title", "\n".join([f"{type_name} {label}", *features]))


def _caption(graph: Subgraphs, drawn_nodes: int, drawn_edges: int) -> str:
    node_count = sum(map(len, graph.nodes.values()))
    edge_count = sum(map(len, graph.edges.values()))
    caption = f"{counted(node_count, 'node')}, {counted(edge_count, 'edge')}"
    if drawn_nodes != node_count or drawn_edges != edge_count:
        caption += f"; cut down to {counted(drawn_nodes, 'node')} and {counted(drawn_edges, 'edge')}"
    return caption
