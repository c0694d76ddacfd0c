"""How much memory a sample takes once it is in a batch, which can be far more than its message."""

from collections.abc import Mapping

from graphetl.records.layout import DatasetSchema, NodeShape
from graphetl.shards.manifest import Manifest

_JOINING_TARGETS = ("pyg", "dgl", "pgl")  # they make `x` and `edge_attr` without being asked
_VALUE_BYTES = 4
_NODE_BYTES = 8  # its row
_EDGE_BYTES = 24  # its row and its ends
_LIKELY_KEYS = 1024  # in a sparse row, at most
_SMALLEST_ITEM = 2  # the bytes of a node or an edge in a message, at least


def bytes_per_sample(manifest: Manifest, schema: DatasetSchema, to: str) -> float:
    """An estimate, on the high side, for the mean sample. `schema` has the chosen features."""
    samples = max(sum(manifest.splits.values()), 1)
    stored = sum(shard.bytes for shard in manifest.shards) / samples
    storage = "shared" if manifest.live else schema.storage  # a live dataset copies every feature from its files
    nodes = manifest.tally.nodes / samples if manifest.tally else stored / _SMALLEST_ITEM
    edges = manifest.tally.edges / samples if manifest.tally else stored / _SMALLEST_ITEM

    def widest_row(matrix: str, shapes: Mapping[str, NodeShape], joined: Mapping[str, list[str]]) -> int:
        widths = [0]
        for owner, shape in shapes.items():
            is_joined = to in _JOINING_TARGETS or (matrix, owner) in schema.chosen
            widths.append(_added_values(shape, set(joined[owner]) if is_joined else set(), storage))
        return _VALUE_BYTES * max(widths)

    node_bytes = widest_row("x", schema.nodes, schema.x)
    edge_bytes = widest_row("edge_attr", schema.edges, schema.edge_attr)
    structure = edges * _EDGE_BYTES + nodes * _NODE_BYTES if manifest.live else stored
    return structure + nodes * node_bytes + edges * edge_bytes


def _added_values(shape: NodeShape, joined: set[str], storage: str) -> int:
    """The values that one row has in a batch and not in its message."""
    count = 0
    for name, feature in shape.features.items():
        if feature.type != "dense" and name in joined:
            count += feature.dim
        elif storage == "shared":
            count += feature.dim if feature.type == "dense" else min(feature.dim or _LIKELY_KEYS, _LIKELY_KEYS)
    return count
