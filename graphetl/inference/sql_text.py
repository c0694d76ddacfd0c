"""Users' names and values, as SQL spells them."""


def sql_name(column: str) -> str:
    """A column, always in quotes, as it could be a keyword."""
    return '"' + column.replace('"', '""') + '"'


def sql_text(value: str) -> str:
    """A constant."""
    return "'" + value.replace("'", "''") + "'"
