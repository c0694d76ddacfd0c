"""Node ids that differ only in how a program saved them: 1, 1.0 and 1.0e0, or the two Unicode forms of an accent."""

import numpy as np
import polars as pl

from graphetl.arrays.memory import Scratch
from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts
from graphetl.errors import Rule
from graphetl.expressions.scientific_ids import expand_scientific_ids, find_rounded_ids
from graphetl.graph.ids import WHOLE_FLOAT, IdIndex
from graphetl.tables.block import Block
from graphetl.text import quoted

_EXACT_BITS = {"halffloat": 11, "float": 24, "double": 53}  # by Arrow's names


def twin_rule(node_type: str) -> Rule:
    """The rule that an id breaks if it has a twin."""
    return Rule(
        "id spelling",
        f"under nodes.{node_type}, add `id_spelling: unified` to read them as one node, "
        "or `id_spelling: exact` to keep them apart",
    )


def twin_complaint(text: str, twin: str) -> str:
    """What sets an id apart from its twin."""
    if text.isascii():
        return f"and the node {quoted(twin)} are one number in two spellings"
    return f"and the node {quoted(twin)} are one text in two Unicode forms"


def unified(ids: Texts) -> Texts:
    """The ids with 1.0 and 1.0e0 as 1, and in Unicode's composed form. If that changes none, the same object."""
    ids = expand_scientific_ids(ids)
    if not ((ids.data == ord(".")).any() or ids.data.max(initial=0) > 127):
        return ids
    written = pl.Series(ids.to_arrow())
    plain = written.str.replace(WHOLE_FLOAT, "${1}${2}").str.normalize("NFC")
    return ids if plain.equals(written) else Texts.from_arrow(plain.to_arrow())


class Twins:
    """Finds the nodes of an index by any spelling of their ids."""

    def __init__(self, index: IdIndex) -> None:
        self.ids = index.ids
        self._index = index
        self._first_nodes: I64 | None = None
        if (plain := unified(self.ids)) is not self.ids:
            self._index = IdIndex(Scratch())
            self._first_nodes = np.unique(self._index.add(plain), return_index=True)[1]

    def find(self, ids: Texts) -> I64:
        """For each id, the first node whose id is the same once both are unified, or -1."""
        found = self._index.find(unified(ids)).astype(np.int64)
        return found if self._first_nodes is None else np.where(found < 0, -1, self._first_nodes[found])


def read_node_ids(block: Block, column: str, node_type: str, spelling: str | None) -> Texts:
    """A column of node ids as text. Parquet's floats and decimals are spelled as whole numbers where they are such."""
    arrow_type = str(block.table[column].type)
    if arrow_type.startswith("decimal"):
        ids = Texts.from_arrow(block.strings(column).str.replace(r"\.0+$", "").to_arrow())
    elif arrow_type in _EXACT_BITS:
        ids = _float_ids(block, column, node_type, spelling)
    else:
        ids = block.texts(column)
        if spelling != "exact" and len(rounded_rows := find_rounded_ids(ids)):
            is_rounded = np.isin(np.arange(len(ids)), rounded_rows)
            complaint = "is a number in scientific notation that may have lost its last digits"
            block.flag(_create_rounded_rule(node_type), column, is_rounded, complaint)
    return unified(ids) if spelling == "unified" else ids


def _create_rounded_rule(node_type: str) -> Rule:
    fix = f"save the ids as integers or text; to take them as they are, add `id_spelling: exact` to nodes.{node_type}"
    return Rule("rounded id", fix)


def _float_ids(block: Block, column: str, node_type: str, spelling: str | None) -> Texts:
    cells = block.cells(column).fill_nan(None)
    bits = _EXACT_BITS[str(block.table[column].type)]
    is_large = (cells.abs().cast(pl.Float64) >= 2.0**bits).fill_null(False)
    if spelling != "exact":
        complaint = f"is a {str(cells.dtype).lower()} of 2^{bits} or more, which may have lost its last digits"
        block.flag(_create_rounded_rule(node_type), column, is_large.to_numpy(), complaint)
    all_digits = cells.cast(pl.Int128, strict=False).cast(pl.String)
    texts = all_digits.zip_with(is_large, cells.cast(pl.String).str.strip_suffix(".0"))
    return Texts.from_arrow(texts.to_arrow())
