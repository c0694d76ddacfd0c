"""Attributes as what a hop draws by: weights, and keys to sort by."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from graphetl.arrays.types import F64, I64
from graphetl.arrays.values import Texts
from graphetl.errors import Rule
from graphetl.expressions.clock import BadTime
from graphetl.expressions.times import BILLION
from graphetl.graph.adjacency import Adjacency, Slab
from graphetl.reading.attributes import Attribute
from graphetl.reading.table_data import TableData
from graphetl.sql.tree import SqlError
from graphetl.text import quoted

Weigh = Callable[[I64, I64], F64]  # from some edges' rows and sources to their weights

_LAST = np.iinfo(np.int64).max
_HEAVIEST = 1e290  # sums of weights must stay finite
_BAD_WEIGHT = Rule("weight", "correct it, or leave such edges out with the hop's `where`")


@dataclass(frozen=True)
class Criterion:
    """The attribute that `by` or `weight` names: one of the edge, or one of its source."""

    written: str
    column: str
    is_of_edge: bool
    attribute: Attribute
    table: TableData

    def rows_of(self, slab: Slab) -> I64:
        """The attribute's row for each of a slab's edges."""
        return slab.rows if self.is_of_edge else slab.sources


def checked_weights(criterion: Criterion, edges: Adjacency, may_be_negative: bool, workers: int) -> Weigh:
    """Raises unless every one of these edges has a usable weight."""
    values = criterion.attribute.values
    valid = criterion.attribute.valid
    if isinstance(values, Texts):
        raise SqlError(f"{criterion.written} is text, and a weight must be a number")

    def unusable_rows(slab: Slab) -> I64:
        rows = criterion.rows_of(slab)
        weights = values[rows].astype(np.float64)
        is_usable = np.abs(weights) < _HEAVIEST
        if not may_be_negative:
            is_usable &= weights >= 0
        if valid is not None:
            is_usable &= valid[rows]
        return rows[~is_usable]

    if len(unusable := np.unique(np.concatenate(list(edges.map(unusable_rows, workers))))):
        _refuse(criterion, unusable, may_be_negative)
    scale = np.float64(_ticks_per_number(criterion.attribute))
    return lambda rows, sources: values.take(rows if criterion.is_of_edge else sources) / scale


def _refuse(criterion: Criterion, rows: I64, may_be_negative: bool) -> None:
    table = criterion.table
    name = criterion.written
    if rows[-1] >= table.count - table.created:
        node = quoted(table.id_texts.item(rows[-1]))
        fix = f"list such nodes in a table, or leave their edges out with `where: {name} IS NOT NULL`"
        raise SqlError(f"{name} is a weight, but the nodes that edges create have none, such as {node}", fix)
    valid = criterion.attribute.valid
    is_empty = np.zeros(len(rows), bool) if valid is None else ~valid[rows]
    lightest = -_HEAVIEST if may_be_negative else 0
    complaint = f"is not a weight from {lightest} to {_HEAVIEST}"
    table.flag(_BAD_WEIGHT, criterion.column, rows[~is_empty], criterion.attribute.values, complaint)
    table.flag(_BAD_WEIGHT, criterion.column, rows[is_empty], lambda row: "", "is empty, but is used as a weight")
    assert table.source
    table.source.report.raise_problems()


def _ticks_per_number(attribute: Attribute) -> int:
    """A time weighs what it is written as. Where that is no number, it weighs its Unix seconds."""
    if attribute.clock is None:
        return 1
    try:
        return 10**attribute.clock.step_decimals if attribute.clock.is_step else attribute.clock.unit()
    except BadTime:
        return BILLION


def sort_keys(criterion: Criterion, descending: bool) -> Callable[[Slab], I64]:
    """A function that gives a slab's edges integers that sort as the attribute does, with empty cells last."""
    values = criterion.attribute.values
    valid = criterion.attribute.valid
    numbers = pl.Series(values.to_arrow()).rank("dense").to_numpy() if isinstance(values, Texts) else values

    def keys_of(slab: Slab) -> I64:
        rows = criterion.rows_of(slab)
        found = numbers.take(rows)
        keys = _float_keys(found) if found.dtype.kind == "f" else found.astype(np.int64)
        if descending:
            keys = ~keys
        return keys if valid is None else np.where(valid[rows], keys, _LAST)

    return keys_of


def _float_keys(floats: F64) -> I64:
    """A float's bits sort as it does, once those of a negative one are flipped."""
    bits = (floats.astype(np.float64) + 0.0).view(np.int64)  # adding zero turns -0.0 into 0.0
    return bits ^ ((bits >> 63) & _LAST)
