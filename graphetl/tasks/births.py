"""When nodes come to exist."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain

import numpy as np

from graphetl.arrays.segments import slices
from graphetl.arrays.types import I64, Array
from graphetl.reading.table_data import ALWAYS, NEVER, TableData
from graphetl.schema.model import Schema

Tables = Mapping[str, TableData]
Mentions = tuple[Array, Array | int]  # some nodes, and a time at which each exists
SelectRows = Callable[[str, slice], Array | slice]  # from an edge table's name and some rows to those that count


def births(
    schema: Schema,
    nodes: Tables,
    edges: Tables,
    node_type: str,
    more: Iterable[Mentions] = (),
    select_rows: SelectRows = lambda _, rows: rows,
) -> I64:
    """[nodes]: as its table says, or if none lists it, with its first edge or its first mention in `more`.

    If the samples have no times, it is ALWAYS, or NEVER for a node that nothing mentions.
    """
    table = nodes[node_type]
    times = table.times if schema.samples.time else None
    if times is not None and not table.created:
        return times
    earliest = np.full(table.count, NEVER)
    in_edges = _list_edge_mentions(schema, nodes, edges, node_type, select_rows)
    for mentioned, mention_times in chain(more, in_edges) if table.created else ():
        np.minimum.at(earliest, mentioned, mention_times)
    listed = table.count - table.created
    earliest[:listed] = ALWAYS if times is None else times[:listed]
    return earliest


def _list_edge_mentions(
    schema: Schema, nodes: Tables, edges: Tables, node_type: str, select_rows: SelectRows
) -> Iterator[Mentions]:
    for name, table in edges.items():
        edge_type = schema.edge_types[name]
        ends = [(edge_type.source, table.nodes["source"]), (edge_type.target, table.nodes["target"])]
        for (own_type, own), (other_type, others) in (ends, ends[::-1]):
            other_times = nodes[other_type].times
            for chunk in slices(table.count) if own_type == node_type else ():
                rows = select_rows(name, chunk)
                if not schema.samples.time:
                    yield own[rows], ALWAYS
                elif table.times is not None:
                    yield own[rows], table.times[rows]
                elif other_times is not None:
                    yield own[rows], other_times[others[rows]]
                elif schema.edges[name].static:
                    yield own[rows], ALWAYS
