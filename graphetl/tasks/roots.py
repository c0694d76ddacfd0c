"""The roots of the sample table's rows, and the rows that cannot be samples because of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from graphetl.arrays.memory import Scratch
from graphetl.arrays.segments import counts_of, owners
from graphetl.arrays.types import I64, Mask
from graphetl.arrays.values import Texts, take
from graphetl.errors import Rule
from graphetl.graph.ids import IdIndex
from graphetl.graph.members import members_of
from graphetl.reading.table_data import TableData
from graphetl.records.seeds import Roots
from graphetl.sampling.temporal import TemporalFilter
from graphetl.schema.model import Schema
from graphetl.schema.samples import Samples
from graphetl.tables.report import Report
from graphetl.tasks.sample_table import ROOT

_NO_MEMBERS = Rule("unknown node", "check `id` and `members`, or set `on_unknown_node: drop`")
_LATE_ROOT = Rule("root after its sample", "correct the times, or add `on_unknown_node: drop` to `samples`")


def named_roots(table: TableData, root_types: Sequence[str]) -> list[Roots]:
    """The roots that each row names in its own cells."""
    if (lists := table.node_lists.get(ROOT)) is not None:
        return [Roots(root_types[0], replace(lists, keys=lists.keys.astype(np.int64)))]
    return [Roots.one_each(node_type, nodes) for node_type, nodes in zip(root_types, table.nodes.values(), strict=True)]


def member_roots(
    table: TableData, members: Mapping[str, str], nodes: Mapping[str, TableData], scratch: Scratch
) -> list[Roots]:
    """The nodes that name each row as their graph, by type. `members` has each type's column for that."""
    index = IdIndex(scratch)
    index.add(table.id_texts)
    return members_of(index, {node_type: nodes[node_type].texts[column] for node_type, column in members.items()})


def rows_without_members(spec: Samples, table: TableData, roots: Sequence[Roots], report: Report) -> Mask:
    """The graphs that have no node. They are reported, or counted as dropped."""
    is_empty = np.all([counts_of(some.nodes.indptr) == 0 for some in roots], axis=0)
    if spec.on_unknown_node == "drop":
        report.drop("samples", "unknown node", int(is_empty.sum()))
    else:
        column = spec.id if isinstance(spec.id, str) else "(row number)"
        table.flag(_NO_MEMBERS, column, np.flatnonzero(is_empty), table.id_texts, "is the graph of no node")
    return is_empty


class LateRoots:
    """Finds the rows with a root that does not exist yet at the sample's time. They are reported, or dropped."""

    def __init__(
        self, schema: Schema, table: TableData, roots: Sequence[Roots], nodes: Mapping[str, TableData], report: Report
    ) -> None:
        spec = schema.samples
        self._table = table
        self._roots = roots
        self._nodes = nodes
        self._report = report
        self._is_grouped = spec.level == "group"
        self._columns = schema.root_columns or [str(spec.time)] * len(roots)
        edges_drop = spec.path is None and spec.edge is not None and schema.edges[spec.edge].on_unknown_node == "drop"
        self._drops = spec.on_unknown_node == "drop" or edges_drop

    def among(self, is_kept: Mask, scratch: Scratch) -> Mask:
        """Which of the rows that are kept so far have one."""
        times = self._table.times
        if times is None:
            return np.zeros(self._table.count, bool)
        is_late = self._late_at(times, is_kept)
        if self._is_grouped:  # a group's time is that of its earliest row that stays
            stays = is_kept & ~is_late
            groups = IdIndex(scratch).add(self._table.id_texts)
            earliest = np.full(self._table.count, np.iinfo(np.int64).max)
            np.minimum.at(earliest, groups[stays], times[stays])
            is_late |= self._late_at(earliest[groups], stays)
        return is_late

    def _late_at(self, times: I64, is_kept: Mask) -> Mask:
        is_late = np.zeros(self._table.count, bool)
        for roots, column in zip(self._roots, self._columns, strict=True):
            node_table = self._nodes[roots.type]
            if node_table.times is None:
                continue
            row_of_root = owners(counts_of(roots.nodes.indptr))
            exists = TemporalFilter(times).is_past(
                node_table.times[roots.nodes.keys], row_of_root, includes_cutoff=True
            )
            late = np.flatnonzero(~exists & is_kept[row_of_root])
            is_late[row_of_root[late]] = True
            if len(late) and not self._drops:
                self._flag(column, row_of_root[late], take(node_table.id_texts, roots.nodes.keys[late]), node_table)
        if self._drops:
            self._report.drop("samples", "a root does not exist yet", int(is_late.sum()))
        return is_late

    def _flag(self, column: str, rows: I64, root_ids: Texts, node_table: TableData) -> None:
        assert self._table.source
        place = f" in {node_table.source.name}" if node_table.source else ""
        complaint = f"has a time{place} that is after this sample's, so it does not exist yet"
        records = self._table.records_of(rows)
        self._table.source.flag(_LATE_ROOT, column, records, lambda row: (column, root_ids.item(row), complaint))
