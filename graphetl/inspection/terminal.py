"""Facts as lines of text."""

from collections.abc import Iterator

from graphetl.inspection.summary import Facts
from graphetl.loading.dataset import Dataset
from graphetl.text import aligned, byte_size, counted, listed, share, shortened

MOST_ROWS = 25  # of the nodes or edges of one type
_MOST_CLASSES = 25
_MOST_VALUES = 6


def brief(value: object) -> str:
    """A cell or a feature row, cut to a few values: `[0.5 1.25 0 0 0 1 ... (128)]`."""
    if isinstance(value, float):
        return f"{value:.4g}"
    if not isinstance(value, list):
        return shortened(str(value))
    shown = [_brief_item(item) for item in value[:_MOST_VALUES]]
    if len(value) > _MOST_VALUES:
        shown.append(f"... ({len(value):,})")
    return f"[{' '.join(shown)}]"


def _brief_item(item: object) -> str:
    if isinstance(item, list) and len(item) == 2:
        key, value = item
        return f"{key}:{brief(value)}"
    return brief(item)


def headline(facts: Facts) -> str:
    """A dataset's size, level and storage in one line."""
    schema = facts["schema"]
    form = "live" if facts["samples"] == "live" else counted(facts["shards"], "shard")
    size = f"{counted(facts['rows'], 'sample')}, {form}, {byte_size(facts['bytes'])}"
    return f"{size}; level {schema['level']}, {schema['storage']} features"


def summary_lines(data: Dataset, facts: Facts) -> Iterator[str]:
    """What `inspect` prints for a dataset, from the facts that `summarise` gives."""
    yield f"{facts['path']}: {headline(facts)}"
    yield from aligned([(split, counted(rows, "row")) for split, rows in facts["splits"].items()])
    yield "schema"
    for line in data.schema.describe():
        yield f"  {line}"
    yield f"  graph columns: {listed(data.schema.graph_columns)}"
    yield "per sample"
    yield from _size_table(facts)
    yield f"  {share(facts['samples_with_no_edge'], facts['rows'])} have no edge"
    if facts["times"]:
        yield "times"
        for name, reading in facts["times"].items():
            yield f"  {name}: {reading['written']}"
    yield from facts["notes"]
    yield from _label_lines(facts["labels"])


def _size_table(facts: Facts) -> list[str]:
    statistics = ["min", "median", "max", "total"]
    rows = [["", *statistics]]
    for unit in ("nodes", "edges", "bytes"):
        spread = facts[f"{unit}_per_sample"]
        rows.append([unit, *(f"{spread[statistic]:,.0f}" for statistic in statistics)])
    return aligned(rows)


def _label_lines(labels: dict[str, Facts]) -> Iterator[str]:
    for column, statistics in labels.items():
        for statistic, values in statistics.items():
            number_format = ".4g" if statistic == "range" else ","
            entries = [f"{name}: {value:{number_format}}" for name, value in values.items()]
            yield f"{column} {statistic}"
            yield f"  {listed(entries, _MOST_CLASSES)}"


def sample_lines(facts: Facts) -> Iterator[str]:
    """What `inspect --sample` prints, from the facts that `sample_facts` gives."""
    yield f"sample {facts['id']}"
    for name, value in facts["columns"].items():
        yield f"  {name}: {brief(value)}"
    for graph_column, graph in facts["graphs"].items():
        yield graph_column
        for node_type, nodes in graph["nodes"].items():
            yield f"  nodes {node_type}: {nodes['count']:,}"
            yield from _item_lines(nodes, _node_labels(nodes))
        for edge_type, edges in graph["edges"].items():
            yield f"  edges {edge_type}: {edges['count']:,}"
            yield from _item_lines(edges, _edge_labels(edges, graph["nodes"]))


def _node_name(nodes: Facts, row: int) -> str:
    return f"#{row}" if nodes["ids"] is None else shortened(nodes["ids"][row])


def _node_labels(nodes: Facts) -> list[str]:
    labels = []
    for row in range(min(nodes["count"], MOST_ROWS)):
        name = _node_name(nodes, row)
        labels.append(f"{name} (root)" if row in nodes["roots"] else name)
    return labels


def _edge_labels(edges: Facts, nodes_by_type: dict[str, Facts]) -> list[str]:
    sources, targets = edges["index"]
    labels = []
    for row in range(min(edges["count"], MOST_ROWS)):
        source = _node_name(nodes_by_type[edges["source"]], sources[row])
        target = _node_name(nodes_by_type[edges["target"]], targets[row])
        arrow = f"{source} -> {target}"
        labels.append(f"{arrow} ({edges['ids'][row]})" if edges["ids"] else arrow)
    return labels


def _item_lines(items: Facts, labels: list[str]) -> Iterator[str]:
    """A line for each labelled node or edge, with its features, and a count of the rest."""
    for row, label in enumerate(labels):
        features = [f"{name}={brief(rows[row])}" for name, rows in items["features"].items()]
        yield "    " + "  ".join([label, *features])
    left_out = items["count"] - len(labels)
    if left_out > 0:
        yield f"    ... and {left_out:,} more; --json shows all"
