"""DGL's graph objects, made from arrays that are known to be sound.

`dgl.heterograph` and `dgl.create_block` search each index for its largest number. In a loader's thread that starts a
second team of torch's threads, which then spin beside the model's. They also make a whole graph for each edge type.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from graphetl.arrays.segments import NOTHING
from graphetl.arrays.types import I64, Array
from graphetl.errors import needs
from graphetl.loading.adapters.common import ATTACHED
from graphetl.loading.tensors import converted, torch_tensor

_PACKAGES = "torch dgl==1.1.3"
dgl = needs("dgl", _PACKAGES)
_DGLBlock = needs("dgl.heterograph", _PACKAGES).DGLBlock
_FORMATS = ["coo", "csr", "csc"]  # those that DGL may convert to

Relation = tuple[str, str, str]  # DGL's name for an edge type: the source type, the edge type and the target type


class LabelledGraph(dgl.DGLGraph):  # type: ignore[name-defined,misc]
    """A batched graph whose roots, labels and columns move with it."""

    def to(self, device: Any, **options: Any) -> Any:
        """As `DGLGraph.to`."""
        moved = super().to(device, **options)
        if moved is not self:
            attached = {name: value for name, value in vars(self).items() if name in ATTACHED}
            vars(moved).update(converted(attached, lambda tensor: tensor.to(device, **options)))
        return moved


class LabelledBlock(LabelledGraph, _DGLBlock):  # type: ignore[valid-type,misc]
    """A block whose roots, labels and columns move with it."""


class NodeRows(NamedTuple):
    """Some nodes of one type. They get the first `size` rows of each array."""

    size: int
    arrays: Mapping[str, Array]


class EdgeRows(NamedTuple):
    """Some edges of one type, sorted by target. They get the first rows of each array."""

    sources: I64
    targets: I64
    arrays: Mapping[str, Array]
    indptr: I64 | None = None  # [targets + 1], if it is known


def make_graph(nodes: Mapping[str, NodeRows], edges: Mapping[Relation, EdgeRows]) -> Any:
    """What `dgl.heterograph` would give, with its data."""
    types = sorted(nodes)
    numbers = {name: number for number, name in enumerate(types)}
    return _assemble(LabelledGraph, types, [nodes[name] for name in types], edges, numbers, numbers)


def make_block(
    sources: Mapping[str, NodeRows], targets: Mapping[str, NodeRows], edges: Mapping[Relation, EdgeRows]
) -> Any:
    """What `dgl.create_block` would give, with its data. Both sides have every node type."""
    types = sorted(sources)
    source_numbers = {name: number for number, name in enumerate(types)}
    target_numbers = {name: number for number, name in enumerate(types, len(types))}
    nodes = [side[name] for side in (sources, targets) for name in types]
    return _assemble(LabelledBlock, (types, types), nodes, edges, source_numbers, target_numbers)


def _assemble(
    graph_class: Any,
    type_names: Any,
    nodes: list[NodeRows],
    edges: Mapping[Relation, EdgeRows],
    source_numbers: Mapping[str, int],
    target_numbers: Mapping[str, int],
) -> Any:
    """The numbers say where in `nodes` a type is, as the source of an edge and as its target."""
    relations = sorted(edges)
    source_types = [source_numbers[source] for source, _, _ in relations]
    target_types = [target_numbers[target] for _, _, target in relations]
    structures = [
        _structure(edges[relation], nodes[source].size, nodes[target].size, has_one_type=source == target)
        for relation, source, target in zip(relations, source_types, target_types, strict=True)
    ]
    metagraph = dgl.graph_index.from_coo(len(nodes), source_types, target_types, True)
    sizes = dgl.utils.toindex([rows.size for rows in nodes], "int64")
    return graph_class(
        dgl.heterograph_index.create_heterograph_from_relations(metagraph, structures, sizes),
        type_names,
        [name for _, name, _ in relations],
        [_frame(rows.arrays, rows.size) for rows in nodes],
        [_frame(edges[relation].arrays, len(edges[relation].sources)) for relation in relations],
    )


def _structure(edges: EdgeRows, source_count: int, target_count: int, has_one_type: bool) -> Any:
    shape = (1 if has_one_type else 2, source_count, target_count)
    sources = torch_tensor(edges.sources)
    if edges.indptr is None or not len(edges.sources):
        return dgl.heterograph_index.create_unitgraph_from_coo(*shape, sources, torch_tensor(edges.targets), _FORMATS)
    ids_in_order = torch_tensor(NOTHING)
    return dgl.heterograph_index.create_unitgraph_from_csr(
        *shape, torch_tensor(edges.indptr), sources, ids_in_order, _FORMATS, transpose=True
    )


def _frame(arrays: Mapping[str, Array], size: int) -> Any:
    return dgl.frame.Frame({name: torch_tensor(array[:size]) for name, array in arrays.items()}, size)
