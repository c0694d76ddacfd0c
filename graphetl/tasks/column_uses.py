"""Every way in which a table's columns shape what a model sees."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from graphetl.reading.lineage import list_sql_columns
from graphetl.schema.model import Key, Schema
from graphetl.schema.sampling import Hop
from graphetl.schema.tables import Edges, Nodes
from graphetl.sql.tree import SqlError
from graphetl.tables.features import columns_of


class ColumnUse(NamedTuple):
    """The schema's `key` makes the rows of the table at `table_key` show something of `columns`."""

    key: Key
    table_key: tuple[str, str]  # "nodes" or "edges", and the table's name
    columns: list[str]
    part: int | None = None  # of a cell that packs several values
    is_row_filter: bool = False  # the columns decide only whether a row is there


class HopInput(NamedTuple):
    """A column that the filter, the sort key or the weight at `key` reads as `scope.column`."""

    key: Key
    scope: str
    column: str


def list_hop_inputs(schema: Schema) -> Iterator[HopInput]:
    """Yield what the hops of the samples and of the propagations read."""
    hops: list[tuple[Key, Hop]] = [(("sampling", "hops", index), hop) for index, hop in enumerate(schema.sampling.hops)]
    for node_type, nodes in schema.nodes.items():
        for name, feature in nodes.features.items():
            if propagation := feature.propagate:
                key = ("nodes", node_type, "features", name, "propagate")
                hops += [((*key, "hops", index), hop) for index, hop in enumerate(propagation.hops)]
                if propagation.weight:
                    yield _parse_hop_input((*key, "weight"), propagation.weight)
    for hop_key, hop in hops:
        if hop.by:
            yield _parse_hop_input((*hop_key, "by"), hop.by)
        with suppress(SqlError):  # planning the hop reports it
            for column in list_sql_columns(hop.where) if hop.where else ():
                yield _parse_hop_input((*hop_key, "where"), column)


def _parse_hop_input(key: Key, text: str) -> HopInput:
    scope, _, column = text.partition(".")
    if column and scope.lower() in ("edge", "neighbor", "sample", "previous"):
        return HopInput(key, scope.lower(), column)
    return HopInput(key, "edge", text)


def list_column_uses(schema: Schema, section: str, name: str) -> Iterator[ColumnUse]:
    """Yield the uses of the columns of one node or edge table."""
    table_key = (section, name)
    spec: Nodes | Edges = getattr(schema, section)[name]
    attributes = spec.attributes
    if isinstance(spec, Edges) and name not in schema.listed_edges:
        column = str(spec.target.column)
        attributes = schema.nodes[str(spec.source.type)].attributes
        yield ColumnUse(("nodes", str(spec.source.type), "references", column), table_key, [column])
    elif isinstance(spec, Edges):
        yield ColumnUse((*table_key, "source"), table_key, [str(spec.source.column)])
        yield ColumnUse((*table_key, "target"), table_key, [str(spec.target.column)])

    for feature_name, feature in spec.read_features.items():
        key = (*table_key, "features", feature_name)
        yield ColumnUse(key, table_key, columns_of(feature_name, feature), feature.part)
    for feature_name in spec.ages if spec.time_column else ():
        yield ColumnUse((*table_key, "features", feature_name), table_key, [str(spec.time_column)])
    if spec.where:
        yield ColumnUse((*table_key, "where"), table_key, list_sql_columns(spec.where), is_row_filter=True)
    scopes = ("neighbor",) if section == "nodes" else ("edge", "previous")
    for hop_input in list_hop_inputs(schema) if attributes else ():
        if hop_input.scope in scopes and hop_input.column in attributes:
            yield ColumnUse(hop_input.key, table_key, [hop_input.column])
