"""One self-contained page about a dataset. It holds no script and loads nothing."""

from collections import Counter
from importlib.resources import files

import numpy as np

from graphetl.arrays.types import I64
from graphetl.inspection.drawing import colour, draw
from graphetl.inspection.markup import Markup, tag
from graphetl.inspection.sample import find_sample, read_sample
from graphetl.inspection.summary import Facts, SampleSizes, sample_sizes, summarise
from graphetl.inspection.terminal import brief, headline
from graphetl.inspection.timeline import draw_label_over_time
from graphetl.inspection.types_drawing import draw_types
from graphetl.loading.dataset import Dataset
from graphetl.storage.locations import Location, PathLike

_MOST_BARS = 10
_MOST_BINS = 24
_MOST_COLUMNS = 8  # above a drawing
_HISTOGRAM_WIDTH = 240
_HISTOGRAM_HEIGHT = 100.0  # of the tallest bar
_SIZE_QUANTILES = (0.25, 0.5, 1)  # a small, a typical and the largest sample
_META = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def write_page(data: Dataset, sample: str | None, file: PathLike) -> None:
    """Write the page. It draws the sample with the id `sample`, or else three samples of different sizes."""
    chosen_row = None if sample is None else find_sample(data, sample)
    sizes = sample_sizes(data)
    drawn_rows = _typical_rows(sizes) if chosen_row is None else [chosen_row]
    style = Markup(files(__package__).joinpath("page.css").read_text())
    head = tag("head", _META, tag("title", f"{data.location.name} - graphetl"), tag("style", style))
    page = tag("html", head, _body(data, sizes, drawn_rows), lang="en")
    Location.of(file).write_through(f"<!doctype html>\n{page}\n".encode())


def _typical_rows(sizes: SampleSizes) -> list[int]:
    rows_by_size = np.argsort(sizes.nodes, kind="stable")
    last = len(rows_by_size) - 1
    rows = [int(rows_by_size[int(quantile * last)]) for quantile in _SIZE_QUANTILES]
    return list(dict.fromkeys(rows))


def _body(data: Dataset, sizes: SampleSizes, drawn_rows: list[int]) -> Markup:
    facts = summarise(data, sizes)
    drawings = [card for row in drawn_rows for card in _drawing_cards(data, row)]
    has_all_sizes = len(drawn_rows) == len(_SIZE_QUANTILES)
    return tag(
        "body",
        tag("h1", data.location.name),
        tag("p", headline(facts)),
        tag("h2", "Balance and sizes"),
        tag("div", _chart_cards(facts, sizes), _timeline_cards(data), class_="cards"),
        tag("h2", "A small, a typical and the largest sample" if has_all_sizes else "Samples"),
        tag("p", "Roots are outlined and each ring is a hop. Hover for ids and features.", _legend(data)),
        tag("div", drawings, class_="cards drawings"),
        tag("h2", "Schema"),
        tag("div", draw_types(data.schema), tag("pre", "\n".join(data.schema.describe())), class_="card"),
    )


def _card(title: str, *content: Markup) -> Markup:
    return tag("div", tag("h3", title), *content, class_="card")


def _chart_cards(facts: Facts, sizes: SampleSizes) -> list[Markup]:
    cards = [_card("Samples by split", _bar_chart(facts["splits"]))]
    for column, statistics in facts["labels"].items():
        for statistic, values in statistics.items():
            chart = _range(values) if statistic == "range" else _bar_chart(values)
            cards.append(_card(f"{column}: {statistic}", chart))
    cards.append(_card("Nodes per sample", _histogram(sizes.nodes)))
    cards.append(_card("Edges per sample", _histogram(sizes.edges)))
    return cards


def _timeline_cards(data: Dataset) -> list[Markup]:
    chart = draw_label_over_time(data)
    return [_card("label: mean over time", chart)] if chart else []


def _range(values: dict[str, float]) -> Markup:
    return tag("p", ", ".join(f"{name} {value:.4g}" for name, value in values.items()))


def _bar_chart(counts: dict[str, int]) -> Markup:
    if len(counts) <= _MOST_BARS:
        return tag("div", _bar_table(counts))
    most_frequent = dict(Counter(counts).most_common(_MOST_BARS))
    return tag("div", _bar_table(most_frequent), tag("p", f"the {_MOST_BARS} most frequent of {len(counts):,}"))


def _bar_table(counts: dict[str, int]) -> Markup:
    largest = max([*counts.values(), 1])
    rows = []
    for name, count in counts.items():
        bar = tag("div", class_="bar", style=f"width:{count / largest:.1%}")
        rows.append(tag("tr", tag("td", name, title=name), tag("td", bar), tag("td", f"{count:,}")))
    return tag("table", rows)


def _histogram(values: I64) -> Markup:
    lowest = int(values.min())
    highest = int(values.max())
    bin_size = (highest - lowest) // _MOST_BINS + 1
    counts = np.bincount((values - lowest) // bin_size).tolist()
    width = _HISTOGRAM_WIDTH / len(counts)
    bars = []
    for number, count in enumerate(counts):
        first = lowest + number * bin_size
        hover = tag("title", f"{first:,} to {first + bin_size - 1:,}: {count:,} samples")
        height = _HISTOGRAM_HEIGHT * count / max(counts)
        if count:
            height = max(height, 1.0)  # so that a rare size shows
        bars.append(tag("rect", hover, x=number * width, y=_HISTOGRAM_HEIGHT - height, width=width - 1, height=height))
    axis = [
        tag("text", f"min {lowest:,}", x=0, y=115, text_anchor="start"),
        tag("text", f"median {np.median(values):,.0f}", x=_HISTOGRAM_WIDTH // 2, y=115, text_anchor="middle"),
        tag("text", f"max {highest:,}", x=_HISTOGRAM_WIDTH, y=115, text_anchor="end"),
    ]
    return tag("svg", bars, axis, viewBox=f"0 0 {_HISTOGRAM_WIDTH} 120")


def _legend(data: Dataset) -> list[Markup]:
    entries = []
    for number, node_type in enumerate(data.schema.nodes):
        dot = tag("span", class_="dot", style=f"background:{colour(number)}")
        entries.append(tag("span", dot, node_type))
    return entries


def _drawing_cards(data: Dataset, row: int) -> list[Markup]:
    """One card for each of a sample's graph columns."""
    columns, graphs = read_sample(data, row)
    id_column = data.schema.id_column
    sample_name = f"{id_column} {brief(columns[id_column])}"
    cells = [f"{column} {brief(value)}" for column, value in columns.items() if column != id_column]
    description = tag("p", "; ".join(cells[:_MOST_COLUMNS]))
    cards = []
    for graph_column, graph in graphs.items():
        title = f"{sample_name} ({graph_column})" if len(graphs) > 1 else sample_name
        drawing = draw(graph)
        cards.append(_card(title, description, drawing.svg, tag("p", drawing.caption)))
    return cards
