"""When a reference is no more than a guess, and what else it could be. None stands for a settled one."""

from graphetl.inference.columns import MOST, Column
from graphetl.inference.ends import Ends, named_pairs
from graphetl.inference.entities import PART_OF_NAME, Entity
from graphetl.inference.tables import Table
from graphetl.text import listed

_PLAIN_EDGE_COLUMNS = 4


def doubt_about_ends(table: Table, ends: Ends) -> str | None:
    """The first two columns of a list of edges need no name."""
    if table.ends is None:
        rivals = [own.name for own in table if own not in ends and own.can_be_id and own.is_varied]
        is_plain = set(ends) == set(list(table)[:2]) and not (rivals and len(table.columns) > _PLAIN_EDGE_COLUMNS)
        rivals = [] if is_plain else rivals or ["other columns"]
    else:
        pairs = [] if ends[0].stated_type else named_pairs(list(table))
        rivals = [f"{first.name} and {second.name}" for first, second in pairs if {first, second} != set(ends)]
    chosen = f"the edges run from {ends[0].name} to {ends[1].name}"
    return f"{chosen}; for {listed(rivals, 4)}, change `source` and `target`" if rivals else None


def doubt_about_name(column: Column, named: list[Entity], is_id: bool) -> str | None:
    """`named` are the types that its name fits, the chosen one first."""
    best, *others = named
    if rivals := [other.name for other in others if other.likeness(column) == best.likeness(column)]:
        return f"it names the type {best.name}, but its name fits {listed(rivals)} as well"
    if column.is_distinctive or (is_id and best.likeness(column) >= PART_OF_NAME):
        return None
    return f"it names the type {best.name}, judging by its name; it could also be a plain number"


def doubt_about_values(column: Column, fitting: list[Entity]) -> str | None:
    """`fitting` are the types that have its values, the chosen one first."""
    best, *others = fitting
    if rivals := [other.name for other in others if other.share_of(column) >= min(best.share_of(column), MOST)]:
        return f"its values fit the type {best.name} best, but also {listed(rivals)}"
    are_only_nodes = not best.noun and not column.said.noun
    if are_only_nodes or column.stated_type.endswith("_id") or (column.is_distinctive and best.is_distinctive):
        return None
    return f"its numbers overlap those of the type {best.name}, but could be those of a type with no table"
