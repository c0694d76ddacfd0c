"""What the schemas of all layouts share: the mirrored edge types, the hops, and their order in the file."""

from collections.abc import Sequence

from graphetl.inference.labels import FRACTIONS
from graphetl.inference.remarks import Keys, guessed
from graphetl.inference.words import unused_name
from graphetl.schema.render import Noted, plain


def link_task(edges: Keys) -> Keys:
    """The `samples` of a graph without labels: predict the first edge type."""
    level = guessed("link", "there are no labels, so predict the edges")
    return {"level": level, "edge": next(iter(edges)), "negatives": 1, "split": FRACTIONS}


def node_task(root_type: str, node_types: Sequence[str]) -> Keys:
    """The key of `samples` that makes each node of a type a sample. A graph with one node type need not name it."""
    return {"root": {"type": root_type} if len(node_types) > 1 else None}


def node_reference(node_type: str, column: str, node_types: Sequence[str]) -> Keys | str:
    """A column of node ids, as `source`, `target` and `root` take it. A graph with one node type need not name it."""
    return column if len(node_types) == 1 else {"type": node_type, "column": column}


def whole_schema(nodes: Keys, edges: Keys, samples: Keys, root_types: Sequence[str] = ()) -> Keys:
    """The schema with these sections and a guess at `sampling`. It adds `reverse` to the edge types that need it."""
    ends = {name: _end_types(plain(keys), nodes) for name, keys in edges.items()}
    for name, (source, target) in ends.items():
        if (target, source) not in ends.values():  # sampling walks from targets to sources
            reverse = unused_name(f"{name}_reverse", edges)
            edges[name]["reverse"] = Noted(reverse, "added, so that hops can go both ways")

    joined = {node_type for pair in ends.values() for node_type in pair}
    for node_type, keys in plain(nodes).items():
        joined |= {node_type, *keys["references"].values()} if "references" in keys else set()
    can_hop = joined and (not root_types or not joined.isdisjoint(root_types))
    return {
        "nodes": nodes,
        "edges": edges or None,
        "samples": samples,
        "sampling": {"hops": _hops(samples) if can_hop else []},
    }


def _end_types(edge: Keys, nodes: Keys) -> tuple[str, str]:
    source, target = (
        end["type"] if isinstance(end, dict) else next(iter(nodes)) for end in (edge["source"], edge["target"])
    )
    return source, target


def _hops(samples: Keys) -> Noted:
    if samples.get("level") in ("group", "graph"):
        return Noted(["all"], "every edge into the roots")
    return Noted([10, 10], "the fan-out of each hop")
