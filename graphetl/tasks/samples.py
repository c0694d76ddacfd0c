"""Turn the sample table's rows into samples. The four levels differ only here, and in `roots`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphetl.arrays.hashing import row_hashes
from graphetl.arrays.memory import Scratch
from graphetl.arrays.segments import counts_of, offsets_of
from graphetl.arrays.types import I64, U64, Mask
from graphetl.arrays.values import Sparse, take
from graphetl.errors import Rule, bad_file
from graphetl.expressions.clock import Clock
from graphetl.graph.ids import IdIndex
from graphetl.reading.reader import TableReader
from graphetl.reading.table_data import TableData
from graphetl.records.seeds import Roots
from graphetl.sampling.keys import root_sums
from graphetl.schema.model import Schema
from graphetl.schema.samples import Split
from graphetl.tables.report import Report
from graphetl.tasks import labels, splits, undirected
from graphetl.tasks.columns import hop_attributes, stored_columns
from graphetl.tasks.forecast import reaches_later_split
from graphetl.tasks.grid import horizon_of
from graphetl.tasks.roots import LateRoots, member_roots, named_roots, rows_without_members
from graphetl.tasks.sample_set import SampleSet, sample_keys
from graphetl.tasks.sample_table import ROOT, SECOND_ROOT
from graphetl.tasks.splits import NO_SPLIT, Splits
from graphetl.text import listed

_GROUP_IN_TWO_SPLITS = Rule("group in two splits", "put all rows of a group in one split")


class _Draft(NamedTuple):
    """Samples before they have their columns. `roots`, `times` and `splits` go by sample."""

    table: TableData
    roots: list[Roots]
    times: I64 | None
    splits: Splits
    first_rows: I64 | None = None  # of each sample, where it has several rows of the table

    def select(self, rows: I64, scratch: Scratch) -> "_Draft":
        """Some samples, which must have one row each."""
        kept = self.table.select(rows, scratch)
        roots = [some.take(rows) for some in self.roots]
        return _Draft(kept, roots, kept.times, Splits(self.splits.names, self.splits.codes[rows]))


def make_samples(
    reader: TableReader, table: TableData, nodes: Mapping[str, TableData], clock: Clock
) -> tuple[SampleSet, TableData]:
    """The samples that a sample table's rows make, and the rows that went into them."""
    schema = reader.schema
    draft = _usable_rows(reader, table, nodes)
    if schema.samples.level == "group":
        draft = _grouped(draft, str(schema.samples.id), reader.resources.scratch)
    reader.report.raise_problems()
    _require_samples(schema, draft)

    split = schema.samples.split
    if split and split.fractions:
        draft = draft._replace(splits=splits.by_fractions(split.fractions, _root_hashes(draft.roots, nodes)))
    elif split and (split.before or split.chronological):
        draft = _split_by_time(reader, draft, split, clock)
    _require_samples(schema, draft)
    _note_empty_splits(schema, draft.splits, reader.report)
    return _with_columns(schema, draft, nodes), draft.table


def _require_samples(schema: Schema, draft: _Draft) -> None:
    source = draft.table.source
    if not draft.table.count and schema.samples.forecast:
        message = "makes no samples: at no time is there a root with a label, and with its whole horizon in one split"
        raise schema.error(("samples", "forecast"), message, "check `times`, `active`, `horizon` and the split")
    if not draft.table.count:
        raise bad_file("no samples", source.name if source else "samples", None, "there are no samples")


def _note_empty_splits(schema: Schema, drawn: Splits, report: Report) -> None:
    """Only a split that the schema names is missed. `before` makes `test` of whatever is left, if anything."""
    split = schema.samples.split
    named = split and (split.fractions or split.before or split.chronological or split.masks or split.files)
    counts = np.bincount(drawn.codes, minlength=len(drawn.names))
    empty = [name for name, count in zip(drawn.names, counts, strict=False) if not count and name in (named or ())]
    if empty:
        hint = "; a split needs to be longer than the horizon" if schema.samples.forecast else ""
        report.note(f"no sample is in the split {listed(empty)}, so the dataset lacks it{hint}")


def _split_by_time(reader: TableReader, draft: _Draft, split: Split, clock: Clock) -> _Draft:
    """A forecast's sample is dropped if its label would tell of a later split's time."""
    schema = reader.schema
    times = draft.times
    assert times is not None
    if split.before:
        starts = splits.bounds_of(schema, split.before, clock)
        draft = draft._replace(splits=splits.by_time(split.before, starts, times))
    else:
        draft = draft._replace(splits=splits.chronological(split.chronological or {}, times))
        starts = np.array([times[draft.splits.codes == code].min() for code in np.unique(draft.splits.codes)])
    if not schema.samples.forecast:
        return draft
    is_dropped = reaches_later_split(times, horizon_of(schema, clock), starts)
    reader.report.drop("samples", "the horizon reaches into a later split", int(is_dropped.sum()))
    return draft.select(np.flatnonzero(~is_dropped), reader.resources.scratch)


def _usable_rows(reader: TableReader, table: TableData, nodes: Mapping[str, TableData]) -> _Draft:
    """One sample for each row, less those that are in no split, repeat a link, or lack a root."""
    schema = reader.schema
    spec = schema.samples
    scratch = reader.resources.scratch
    stated = splits.stated_splits(reader, table)
    is_kept = stated.codes != NO_SPLIT
    reader.report.drop("samples", "in no split", table.count - int(is_kept.sum()))
    if spec.edge and schema.edges[schema.edge_types[spec.edge].table].undirected:
        if spec.path is None:
            is_kept &= ~_mirror_rows(table, stated.codes, reader.report)
        if spec.path is None or spec.negatives:
            table = _with_shuffled_ends(table, nodes[schema.root_types[0]])

    if isinstance(spec.members, dict):
        roots = member_roots(table, spec.members, nodes, scratch)
        is_kept &= ~rows_without_members(spec, table, roots, reader.report)
    else:
        roots = named_roots(table, schema.root_types)
    for some in roots if table.count else ():
        labels.check_not_copied(schema, table, some, nodes[some.type])
    is_kept &= ~LateRoots(schema, table, roots, nodes, reader.report).among(is_kept, scratch)

    draft = _Draft(table, roots, table.times, stated)
    return draft if is_kept.all() else draft.select(np.flatnonzero(is_kept), scratch)


def _mirror_rows(table: TableData, split_codes: I64, report: Report) -> Mask:
    """The rows that only repeat an undirected link the other way round. They are counted as dropped."""
    must_match = [split_codes, row_hashes(table.features.values(), table.count)]
    if table.times is not None:
        must_match.append(table.times)
    is_mirror = undirected.is_mirror(table.nodes[ROOT], table.nodes[SECOND_ROOT], must_match)
    is_mirror &= split_codes != NO_SPLIT
    report.drop("samples", "the same undirected link as an earlier row", int(is_mirror.sum()))
    return is_mirror


def _with_shuffled_ends(table: TableData, nodes: TableData) -> TableData:
    first, second = undirected.shuffle_ends(table.nodes[ROOT], table.nodes[SECOND_ROOT], nodes.id_texts)
    return replace(table, nodes={ROOT: first, SECOND_ROOT: second})


def _grouped(draft: _Draft, id_column: str, scratch: Scratch) -> _Draft:
    """One sample for all rows with the same id."""
    table = draft.table
    codes = draft.splits.codes
    groups = IdIndex(scratch).add(table.id_texts)
    if (counts_of(groups) < 0).any():
        order = np.argsort(groups, kind="stable")
        table = table.select(order, scratch)
        codes = codes[order]
        groups = groups[order]
    offsets = offsets_of(np.bincount(groups))
    first_rows = offsets[:-1]
    in_other_split = np.flatnonzero(codes != codes[first_rows[groups]])
    table.flag(_GROUP_IN_TWO_SPLITS, id_column, in_other_split, table.id_texts, "has an earlier row in another split")

    roots = Roots(draft.roots[0].type, Sparse(offsets, table.nodes[ROOT].astype(np.int64), None, 0))
    times = table.times
    if times is not None and table.count:
        times = np.minimum.reduceat(times, first_rows)  # the earliest, so that no root sees its own future
    return _Draft(table, [roots], times, Splits(draft.splits.names, codes[first_rows]), first_rows)


def _root_hashes(roots: list[Roots], nodes: Mapping[str, TableData]) -> U64:
    """A sum over each sample's root ids, so that their order does not count."""
    return np.sum([root_sums(some, nodes[some.type].id_texts) for some in roots], axis=0, dtype=np.uint64)


def _with_columns(schema: Schema, draft: _Draft, nodes: Mapping[str, TableData]) -> SampleSet:
    spec = schema.samples
    id_column = spec.id if isinstance(spec.id, str) else "sample_id"
    columns = stored_columns(schema, draft.table, nodes, id_column)
    attributes = hop_attributes(spec, draft.table, columns)
    per_root: frozenset[str] = frozenset()
    if (first_rows := draft.first_rows) is not None:
        per_root = frozenset(columns.keys() - {id_column, spec.split.column if spec.split else None})
        columns = {name: values if name in per_root else take(values, first_rows) for name, values in columns.items()}
        attributes = {name: attribute.take(first_rows) for name, attribute in attributes.items()}
    ids = take(draft.table.id_texts, first_rows)
    train = draft.splits.code_of(spec.split.train) if spec.split else 0
    return SampleSet(
        ids=ids,
        keys=sample_keys(schema, ids, draft.roots, draft.times, draft.splits.codes, nodes),
        id_column=id_column,
        roots=draft.roots,
        columns=columns,
        per_root=per_root,
        attributes=attributes,
        times=draft.times,
        split_names=draft.splits.names,
        splits=draft.splits.codes,
        train=train,
        is_training=draft.splits.codes == (NO_SPLIT if train is None else train),
        is_negative=np.zeros(len(ids), bool),
    )
