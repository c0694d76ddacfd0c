"""Choose each table's time: one of its columns, or else that of a row which it refers to."""

from graphetl.arrays.types import I64
from graphetl.expressions.clock import choose_reading, ticks_of
from graphetl.expressions.times import parse_times
from graphetl.inference import words
from graphetl.inference.columns import Column, Kind
from graphetl.inference.entities import FEW_UNKNOWN, Entity, Reference
from graphetl.inference.roles import Roles
from graphetl.inference.tables import Table
from graphetl.reading.table_data import ALWAYS

Times = dict[Table, Column | Reference]  # only the tables that have one

_UNIX_SECONDS = (6e8, 2.2e9)  # 1989 to 2039
_EVENT_WORDS = frozenset(["created", "event", "creation", "local", "utc", "ms", "s"])


def own_time(table: Table) -> Column | None:
    """The column that says when each row came to exist. Dates come before numbers, and then the first wins."""
    candidates = [column for column in table if not column.empty_count and _is_time(column)]
    return min(candidates, key=lambda column: column.kind != Kind.DATE, default=None)


def _is_time(column: Column) -> bool:
    said = set(column.said.words)
    if column.is_id or not words.LATER_TIMES.isdisjoint(said):
        return False
    if not column.is_number:
        return column.kind == Kind.DATE
    is_only_time = said <= words.TIME_WORDS | _EVENT_WORDS and not words.TIME_WORDS.isdisjoint(said)
    has_time_word = not words.TIME_WORDS.isdisjoint(said)
    is_date_in_digits = "date" in said and column.low >= 19000101
    return is_only_time or is_date_in_digits or ((has_time_word or column.is_unnamed) and is_unix_time(column))


def is_unix_time(column: Column) -> bool:
    """Whether its numbers are those of recent times, in seconds or in a finer unit."""
    first, last = _UNIX_SECONDS
    return any(first * scale <= column.low and column.high <= last * scale for scale in (1, 1e3, 1e6, 1e9))


def instants_of(column: Column) -> I64 | None:
    """A column of times as a build reads it, or None if they are steps."""
    times = parse_times(column.cells.to_arrow())
    reading = choose_reading(times, None)
    return None if reading.is_step else ticks_of(times, reading, 0)


def find_times(roles: Roles) -> Times:
    """A time is passed on until no more tables can inherit one, so none leads in a circle."""
    times: Times = {}
    for table in roles.graph_tables:
        column = own_time(table)
        is_reference = any(reference.column is column for reference in roles.references[table])
        entity = roles.entity_of(table)
        if column and not is_reference and not (entity and entity.key is column):
            times[table] = column
    for entity in roles.nodes:
        time = None if entity.table is None else times.get(entity.table)
        if isinstance(time, Column) and entity.table is not None and _is_named_earlier(entity, time, roles):
            del times[entity.table]
            entity.table.doubts.append(f"{time.name} is not its `time`, as other tables name its rows before that")
    while heirs := {
        table: parent for table in roles.graph_tables if table not in times and (parent := _parent(table, roles, times))
    }:
        times |= heirs
    return times


def _is_named_earlier(entity: Entity, time: Column, roles: Roles) -> bool:
    """As where a `create_date` is that of an import. A row cannot be referred to before it exists."""
    if entity.key is None or not entity.key.is_unique or (births := instants_of(time)) is None:
        return False
    for table, references in roles.references.items():
        settled = [own for own in references if own.doubt is None and table is not entity.table]
        columns = [own.column for own in settled if own.entity is entity]
        their_time = own_time(table) if columns else None
        if their_time and (instants := instants_of(their_time)) is not None:
            for column in columns:
                named = column.ids.replace_strict(entity.key.ids, births, default=ALWAYS)
                if (named.to_numpy() > instants[(column.cells != "").to_numpy()]).any():
                    return True
    return False


def _parent(table: Table, roles: Roles, times: Times) -> Reference | None:
    """An item is as old as its order, and not as its product: the parent that refers to more, or has more rows."""
    references = roles.used_references(table)
    if not roles.entity_of(table) and references[0].entity is references[1].entity:
        return None  # a friendship is younger than both friends
    timed = [own for own in references if own.entity.table in times and not own.column.empty_count]
    timed = [own for own in timed if own.unknown_count <= FEW_UNKNOWN * len(table)]

    def lateness(reference: Reference) -> tuple[int, int]:
        parent = reference.entity.table
        assert parent is not None
        return len(roles.references[parent]), len(parent)

    return max(timed, key=lateness, default=None)
