"""A node table's references as edge tables, and the times that rows inherit through references."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from graphetl.arrays.memory import Scratch
from graphetl.arrays.resources import Resources
from graphetl.arrays.segments import counts_of, slices
from graphetl.arrays.threads import ordered_map
from graphetl.arrays.types import I64
from graphetl.arrays.values import collect, cut, pieces_of
from graphetl.errors import Rule
from graphetl.expressions.clock import BadTime, Clock
from graphetl.expressions.times import FAR
from graphetl.reading.attributes import Attribute
from graphetl.reading.node_columns import FoundNodes, NodeColumn, create_nodes, find_nodes
from graphetl.reading.table_data import ALWAYS, NEVER, TableData, TableWriter
from graphetl.schema.model import Key, Schema
from graphetl.schema.tables import Nodes, TimeFrom
from graphetl.tables.block import Block

_BLOCK_ROWS = 1 << 18
_NO_TIME = Rule("no time to inherit", "fill it in, or leave such rows out with `where`")


def reference_edges(table: TableData, spec: Nodes, column: NodeColumn, resources: Resources) -> TableData:
    """An edge from each row to the node that its cell names. It has no time yet. An empty cell makes no edge."""
    source = table.source
    assert source
    gives_time = isinstance(spec.time, TimeFrom) and spec.time.column == column.column

    def find(rows: slice) -> FoundNodes:
        ids = cut(table.texts[column.column], rows.start, rows.stop)
        block = Block(
            source, pa.table({column.column: ids.to_arrow()}), table.records_of(np.arange(rows.start, rows.stop))
        )
        is_empty = counts_of(ids.offsets) == 0
        if gives_time:
            block.flag(_NO_TIME, column.column, is_empty, "is empty, but the row takes its time from it")
        return find_nodes(block.filter(~is_empty), [column], None)

    writer = TableWriter(resources.scratch)
    for block, numbers, ids_to_add in ordered_map(find, slices(table.count, _BLOCK_ROWS), resources.workers):
        rows = block.records if table.records is None else np.searchsorted(table.records, block.records)
        (targets,) = (numbers | create_nodes([column], ids_to_add)).values()
        assert isinstance(targets, np.ndarray)
        writer.append(TableData(len(block), source, nodes={"source": rows.astype(np.int32), "target": targets}))
    edges = writer.finish()
    if edges.count == table.count:
        return replace(edges, records=table.records)
    return replace(edges, records=table.records_of(edges.nodes["source"].astype(np.int64)))


class Inheritance:
    """Gives tables the times that they inherit, and the edges of references the time and attributes of their rows."""

    def __init__(self, schema: Schema, clock: Clock, scratch: Scratch) -> None:
        self._schema = schema
        self._clock = clock
        self._scratch = scratch

    def apply(self, nodes: dict[str, TableData], edges: dict[str, TableData]) -> None:
        """Replace the tables in these two mappings. Their own times must be settled, and their nodes known."""
        schema = self._schema
        for name in schema.in_order_of_times():
            if isinstance(time := schema.nodes[name].time, TimeFrom):
                parent = schema.nodes[name].references[time.column]
                nodes[name] = self._dated_nodes(name, nodes[name], edges[f"{name}_{time.column}"], nodes[parent], time)
        for name, spec in schema.edges.items():
            if name not in schema.listed_edges:
                edges[name] = self._with_columns_of(edges[name], nodes[str(spec.source.type)])
            elif isinstance(spec.time, TimeFrom):
                end = "source" if spec.time.column == spec.source.column else "target"
                parent_table = nodes[spec.references[spec.time.column]]
                edges[name] = replace(
                    edges[name], time=self._times(("edges", name), edges[name], end, parent_table, spec.time)
                )

    def _dated_nodes(
        self, name: str, table: TableData, edges: TableData, parent: TableData, time: TimeFrom
    ) -> TableData:
        """A row whose reference a policy has dropped never comes to exist."""
        inherited = self._times(("nodes", name), edges, "target", parent, time)
        if edges.count == table.count:
            return replace(table, time=inherited)
        listed = table.count - table.created
        ticks = self._scratch.zeros(table.count)
        ticks[:listed] = NEVER
        ticks[listed:] = ALWAYS
        ticks[edges.nodes["source"]] = inherited.values
        return replace(table, time=Attribute(ticks, (ticks != NEVER) & (ticks != ALWAYS), inherited.clock))

    def _times(self, key: Key, edges: TableData, end: str, parent: TableData, time: TimeFrom) -> Attribute:
        """For each edge, the shifted time of the node at one end."""
        assert parent.time and parent.times is not None
        try:
            offset = 0 if time.offset is None else self._clock.span(time.offset, "offset")
        except BadTime as error:
            raise self._schema.error((*key, "time", "offset"), str(error), error.fix) from None
        parents = edges.nodes[end]
        created = np.flatnonzero(parents >= parent.count - parent.created)
        complaint = "is a node that no table lists, so it has no time to pass on"
        edges.flag(_NO_TIME, time.column, created, lambda row: parent.id_texts.item(parents[row]), complaint)
        ticks = collect((_shifted(piece, offset) for piece in pieces_of(parent.times, parents)), self._scratch)
        return Attribute(ticks, None, parent.time.clock)

    def _with_columns_of(self, edges: TableData, table: TableData) -> TableData:
        def of_edges(attribute: Attribute) -> Attribute:
            return attribute if edges.count == table.count else attribute.take(edges.nodes["source"].astype(np.int64))

        attributes: Mapping[str, Attribute] = {name: of_edges(own) for name, own in table.attributes.items()}
        return replace(edges, time=table.time and of_edges(table.time), attributes=attributes)


def _shifted(ticks: I64, offset: int) -> I64:
    """Times that stand for "never" stay as they are, and no sum wraps around."""
    if not offset:
        return ticks
    offset = min(max(offset, -FAR), FAR)
    near = ticks.clip(max(-FAR, -FAR - offset), min(FAR, FAR - offset))
    return np.where(ticks < FAR, near + offset, ticks)
