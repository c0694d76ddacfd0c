"""Columns that name nodes: their ids become node numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphetl.arrays.segments import counts_of, offsets_of, owners
from graphetl.arrays.threads import cached_property
from graphetl.arrays.types import I32, I64, Mask
from graphetl.arrays.values import Sparse, Texts, take
from graphetl.errors import Rule
from graphetl.graph.ids import IdIndex
from graphetl.reading.spellings import Twins, read_node_ids, twin_complaint, twin_rule, unified
from graphetl.schema.tables import Within
from graphetl.tables.block import Block
from graphetl.tables.tokens import split_words

EMPTY_ID = Rule("empty id", "give the row an id, or remove it")


@dataclass(frozen=True)
class NodeColumn:
    """A column of node ids, and how to read it."""

    name: str  # what the node is to the row, such as "source"
    column: str
    node_type: str
    spelling: str | None  # the node type's `id_spelling`
    index: IdIndex | None  # None if the node table could not be read; then nothing is checked
    on_unknown: str = "error"
    described: str = ""  # as in "a user in users.csv"
    counted_as: str = ""  # the table whose rows are dropped with an unknown id, if not that of the column
    is_list: bool = False  # whether a cell may name several nodes

    @cached_property
    def twins(self) -> Twins:
        """For telling why an id is unknown."""
        assert self.index
        return Twins(self.index)


class FoundNodes(NamedTuple):
    """A block's columns of nodes, by name, for the rows that are kept. A column of lists is `Sparse`."""

    block: Block
    numbers: dict[str, I32 | Sparse]
    ids_to_add: dict[str, Texts | Sparse]  # where nodes may be new; `create_nodes` numbers them in the file's order


def scoped(block: Block, ids: Texts, within: Within | None) -> Texts:
    """Ids that start again in each graph become <graph>:<id>."""
    if within is None:
        return ids
    graphs = block.texts(within.column)
    block.flag(EMPTY_ID, within.column, counts_of(graphs.offsets) == 0, "is empty")
    colon = pa.scalar(":", pa.large_string())
    return Texts.from_arrow(pc.binary_join_element_wise(graphs.to_arrow(), ids.to_arrow(), colon))


def find_nodes(block: Block, columns: Sequence[NodeColumn], within: Within | None) -> FoundNodes:
    """Look the ids up. A row with an unknown one is reported, or dropped and counted. Threads may call it at once."""
    numbers: dict[str, I32 | Sparse] = {}
    ids_to_add: dict[str, Texts | Sparse] = {}
    is_kept = np.ones(len(block), bool)
    for column in columns:
        cells = _read_cells(block, column, within)
        if column.on_unknown == "create":
            ids_to_add[column.name] = cells.as_lists(cells.scoped_ids) if column.is_list else cells.scoped_ids
            continue
        found = np.zeros(len(cells.ids), np.int32) if column.index is None else column.index.find(cells.scoped_ids)
        if column.spelling == "unified" and found.min(initial=0) < 0:  # format 2 stores 1.0e1 as it is written
            found = np.where(found < 0, column.twins.find(cells.scoped_ids), found).astype(np.int32)
        numbers[column.name] = cells.as_lists(found) if column.is_list else found
        unknown_rows = _report_unknown(block, column, cells, np.flatnonzero(found < 0))
        if column.on_unknown == "drop":
            is_kept &= ~cells.is_empty
            is_kept[unknown_rows] = False
    if is_kept.all():
        return FoundNodes(block, numbers, ids_to_add)

    kept = np.flatnonzero(is_kept)
    block.source.report.drop(columns[0].counted_as or block.source.label, "unknown node", len(block) - len(kept))
    return FoundNodes(
        block.filter(is_kept),
        {name: take(values, kept) for name, values in numbers.items()},
        {name: take(values, kept) for name, values in ids_to_add.items()},
    )


class _Cells(NamedTuple):
    """The ids in one column of a block."""

    ids: Texts
    scoped_ids: Texts
    is_empty: Mask  # [rows]
    counts: I64 | None  # [rows], if cells are lists

    def as_lists(self, items: I32 | Texts) -> Sparse:
        assert self.counts is not None
        return Sparse(offsets_of(self.counts), items, None, 0)


def _read_cells(block: Block, column: NodeColumn, within: Within | None) -> _Cells:
    counts = None
    if column.is_list:
        words, counts = split_words(block.strings(column.column), None)
        written = Texts.from_arrow(words.to_arrow())
        ids = unified(written) if column.spelling == "unified" else written
    else:
        ids = read_node_ids(block, column.column, column.node_type, column.spelling)
    is_empty = (counts_of(ids.offsets) if counts is None else counts) == 0
    if column.on_unknown != "drop":
        block.flag(EMPTY_ID, column.column, is_empty, "is empty")
    return _Cells(ids, scoped(block, ids, within), is_empty, counts)


def _report_unknown(block: Block, column: NodeColumn, cells: _Cells, unknown: I64) -> I64:
    """Flag the ids at these places, unless the policy drops them. Returns their rows."""
    if not len(unknown):
        return unknown
    rows = unknown if cells.counts is None else owners(cells.counts)[unknown]
    is_twin = _flag_twins(block, column, take(cells.scoped_ids, unknown), rows)
    if column.on_unknown == "drop":
        return rows

    is_unreported = ~(cells.is_empty[rows] | is_twin)
    places = unknown[is_unreported]
    choices = "`drop` or `create`" if block.source.label != "samples" else "`drop`"
    rule = Rule("unknown node", f"add the node or correct the id, or set `on_unknown_node` to {choices}")

    def describe(position: int) -> tuple[str, str, str]:
        return column.column, cells.ids.item(places[position]), f"is not {column.described}"

    block.source.flag(rule, column.column, block.records[rows[is_unreported]], describe)
    return rows


def _flag_twins(block: Block, column: NodeColumn, unknown: Texts, rows: I64) -> Mask:
    """Flag the unknown ids that are a node's in another spelling, whatever the policy, and say which they are."""
    twins = np.full(len(unknown), -1) if column.spelling else column.twins.find(unknown)
    places = np.flatnonzero(twins >= 0)

    def describe(position: int) -> tuple[str, str, str]:
        text = unknown.item(places[position])
        return column.column, text, twin_complaint(text, column.twins.ids.item(twins[places[position]]))

    block.source.flag(twin_rule(column.node_type), column.column, block.records[rows[places]], describe)
    return twins >= 0


def create_nodes(columns: Sequence[NodeColumn], ids_to_add: Mapping[str, Texts | Sparse]) -> dict[str, I32 | Sparse]:
    """Number these ids, adding the new ones to their index. Call it for one block after another."""
    numbers: dict[str, I32 | Sparse] = {}
    for index in dict.fromkeys(column.index for column in columns if column.name in ids_to_add):
        assert index
        names = [column.name for column in columns if column.name in ids_to_add and column.index is index]
        id_columns = [ids_to_add[name] for name in names]
        if isinstance(lists := id_columns[0], Sparse):
            numbers[names[0]] = Sparse(lists.indptr, index.add(lists.keys), None, 0)
        else:
            found = index.add(_row_by_row([ids for ids in id_columns if isinstance(ids, Texts)]))
            numbers.update(zip(names, found.reshape(-1, len(names)).T, strict=True))
    return numbers


def _row_by_row(id_columns: Sequence[Texts]) -> Texts:
    """Each row's ids in turn, so that new nodes' numbers do not depend on where blocks end."""
    if len(id_columns) == 1:
        return id_columns[0]
    joined = Texts.from_arrow(pa.concat_arrays([ids.to_arrow() for ids in id_columns]))
    return take(joined, np.arange(len(joined)).reshape(len(id_columns), -1).T.ravel())
