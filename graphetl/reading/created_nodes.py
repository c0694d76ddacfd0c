"""Nodes that no table lists, and that only edges or samples name."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from graphetl import limits
from graphetl.arrays.memory import Scratch
from graphetl.arrays.segments import counts_of, owners
from graphetl.arrays.types import Array
from graphetl.arrays.values import Column, Sparse, Texts, Values, collect, pieces_of
from graphetl.graph.ids import IdIndex
from graphetl.reading.attributes import Attribute
from graphetl.reading.spellings import Twins, twin_complaint, twin_rule
from graphetl.reading.table_data import ALWAYS, TableData
from graphetl.schema.model import Schema
from graphetl.tables.features import blank_values, may_be_empty


class Mention(NamedTuple):
    """A column of a table that names nodes."""

    table: TableData
    name: str  # its key in the table's `nodes` or `node_lists`
    column: str


def flag_created_twins(node_type: str, index: IdIndex, listed_count: int, mentions: Iterable[Mention]) -> None:
    """Flag the rows that create a node whose id is an earlier node's in another spelling."""
    if index.count == listed_count:
        return
    twins = Twins(index).find(index.ids)
    is_twin = twins != np.arange(index.count)
    is_twin[:listed_count] = False  # a table that lists both spellings means two nodes
    for mention in mentions if is_twin.any() else ():
        _flag_mentions(node_type, mention, index.ids, np.where(is_twin, twins, -1))


def _flag_mentions(node_type: str, mention: Mention, ids: Texts, twins: Array) -> None:
    table, name, column = mention
    lists = table.node_lists.get(name)
    nodes = table.nodes.get(name) if lists is None else lists.keys
    if nodes is None or table.source is None:
        return
    places = np.flatnonzero(twins[nodes] >= 0)
    rows = places if lists is None else owners(counts_of(lists.indptr))[places]

    def describe(position: int) -> tuple[str, str, str]:
        node = nodes[places[position]]
        return column, ids.item(node), twin_complaint(ids.item(node), ids.item(twins[node]))

    table.source.flag(twin_rule(node_type), column, table.records_of(rows), describe)


def with_created_nodes(schema: Schema, node_type: str, table: TableData, ids: Texts, scratch: Scratch) -> TableData:
    """A node table with a row for each of `ids`. Those past its own rows have an empty cell in every column."""
    count = len(ids) - table.count
    if not count:
        return replace(table, ids=ids)

    def extended(column: Column, blanks: Column) -> Column:
        return collect(chain(pieces_of(column), [blanks]), scratch)

    def padded(column: Array | Texts, filler: int = 0) -> Array | Texts:
        if isinstance(column, Texts):
            return extended(column, Texts(np.zeros(count + 1, np.int64), column.data[:0]))
        return extended(column, np.full(count, filler, column.dtype))

    def with_nulls(attribute: Attribute, filler: int = 0) -> Attribute:
        valid = np.ones(table.count, bool) if attribute.valid is None else attribute.valid
        return replace(attribute, values=padded(attribute.values, filler), valid=np.asarray(padded(valid)))

    features = {
        name: extended(values, _blank_feature(schema, node_type, name, values, ids))
        for name, values in table.features.items()
    }
    return replace(
        table,
        count=len(ids),
        created=count,
        ids=ids,
        features=features,
        texts={name: extended(texts, Texts.of([""] * count)) for name, texts in table.texts.items()},
        attributes={name: with_nulls(attribute) for name, attribute in table.attributes.items()},
        time=table.time and with_nulls(table.time, ALWAYS),
    )


def _blank_feature(schema: Schema, node_type: str, name: str, listed: Values, ids: Texts) -> Values:
    """A feature's values for the created nodes, if it has a way to fill them."""
    feature = schema.nodes[node_type].features[name]
    key = ("nodes", node_type, "features", name)
    count = len(ids) - len(listed)
    if not may_be_empty(feature):
        message = f"needs `fill` for the {count:,} nodes that edges create, such as {ids.item(len(listed))}"
        raise schema.error(key, message)
    if not isinstance(listed, Sparse):
        width = listed.width if isinstance(listed, Texts) else listed.shape[1]
        if excess := limits.made_values_excess(count * width, len(ids)):
            raise schema.error((*key, "fill"), excess, "use a sparse type")
    return blank_values(feature, listed, count)
