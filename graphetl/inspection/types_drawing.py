"""A dataset's node types and the edge types between them, as SVG."""

import math

from graphetl.inspection.drawing import colour
from graphetl.inspection.markup import Markup, tag
from graphetl.records.layout import DatasetSchema
from graphetl.text import listed, shortened

_WIDTH = 760
_HEIGHT = 380
_MARGIN = complex(110, 50)
_RADIUS = 9
_HEAD = complex(9, 3.5)  # of an arrow: its length, and half its width
_LOOP_RADIUS = 12


def draw_types(schema: DatasetSchema) -> Markup:
    """The types stand in a ring, and root types are outlined. A reference points to the type that it names."""
    turns = {name: 2 * math.pi * number / len(schema.nodes) for number, name in enumerate(schema.nodes)}
    centre = complex(_WIDTH, _HEIGHT) / 2
    reach = centre - _MARGIN
    places = {
        name: centre - complex(reach.real * math.cos(turn), reach.imag * math.sin(turn)) for name, turn in turns.items()
    }

    names_by_ends: dict[tuple[str, str], list[str]] = {}
    for name, shape in schema.edges.items():
        if not (name.startswith("rev_") and name.removeprefix("rev_") in schema.edges):
            shown = name.removeprefix(f"{shape.source}_") if f"rev_{name}" in schema.edges else name  # its column
            names_by_ends.setdefault((shape.source, shape.target), []).append(shown)
    arrows = [_arrow(places[source], places[target], names) for (source, target), names in names_by_ends.items()]
    dots = []
    for number, (name, place) in enumerate(places.items()):
        style = "node root" if name in schema.root_types else "node"
        hover = tag("title", f"{name}: {listed(schema.nodes[name].features) or 'no features'}")
        dots.append(tag("circle", hover, cx=place.real, cy=place.imag, r=_RADIUS, fill=colour(number), class_=style))
        dots.append(
            tag("text", shortened(name, 28), x=place.real, y=place.imag + 24, text_anchor="middle", class_="name")
        )
    return tag(
        "svg", arrows, dots, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", class_="types", role="img", aria_label="the types"
    )


def _arrow(start: complex, end: complex, names: list[str]) -> Markup:
    """One for all edge types with the same ends. Its names stand near its source, so opposite ones have room."""
    if start == end:
        middle = start - 1j * (_RADIUS + _LOOP_RADIUS - 3)
        line = tag("circle", cx=middle.real, cy=middle.imag, r=_LOOP_RADIUS, class_="edge")
        label_place = middle - 1j * (_LOOP_RADIUS + 4)
    else:
        direction = (end - start) / abs(end - start)
        tip = end - direction * (_RADIUS + 2)
        corners = [start, tip, tip - direction * _HEAD, tip, tip - direction * _HEAD.conjugate()]
        line = tag(
            "polyline", points=" ".join(f"{point.real:.1f},{point.imag:.1f}" for point in corners), class_="edge"
        )
        label_place = start + 0.35 * (end - start)
    label = tag("text", shortened(", ".join(names), 32), x=label_place.real, y=label_place.imag, text_anchor="middle")
    return tag("g", tag("title", listed(names)), line, label)
