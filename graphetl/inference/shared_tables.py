"""Tables that hold several types, which a column tells apart, as those of Neo4j, Neptune, AGL and Gephi do."""

from graphetl.inference.columns import Column
from graphetl.inference.keys import is_named_for_samples
from graphetl.inference.sql_text import sql_name, sql_text
from graphetl.inference.tables import Table

_MOST_TYPES = 50
_GEPHI_DIRECTIONS = ("directed", "undirected")


def split_by_type(table: Table) -> list[Table]:
    """A table for each type that shares this one. Without a column of types, that is the table itself."""
    column = _type_column(table)
    if column is None:
        return [table]
    values = column.values.to_list()
    conditions = [f"{sql_name(column.name)} = {sql_text(value)}" if len(values) > 1 else None for value in values]
    tables = [table.rows_with(column, value, where) for value, where in zip(values, conditions, strict=True)]
    for own in tables:
        if own.name.lower() in _GEPHI_DIRECTIONS:
            own.is_undirected = own.name.lower() == "undirected"
            own.name = table.name if len(tables) == 1 else f"{table.name}_{own.name}"
    return tables


def _type_column(table: Table) -> Column | None:
    """Elsewhere, a plain `type` is an ordinary column."""
    is_agl = ("node_id" in table.columns or "node1_id" in table.columns) and not is_named_for_samples(table)
    for column in table:
        is_plain = column.name.lower() == "type"
        is_stated = column.stated_type in ("label", "type")
        if not (is_stated or is_plain) or column.empty_count or len(column.values) > _MOST_TYPES:
            continue
        is_gephi = table.ends and column.values.str.to_lowercase().is_in(_GEPHI_DIRECTIONS).all()
        if (is_stated or is_agl or is_gephi) and len(table.columns) > 1:
            return column
    return None
