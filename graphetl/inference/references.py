"""Step 2, second half: find the node type that each column names.

What the file states counts first, then names, and then values. That small numbers overlap is no evidence by itself, so
a reference that rests on it has a doubt.
"""

from collections.abc import Sequence

from graphetl.inference import words
from graphetl.inference.columns import MOST, Column, Kind
from graphetl.inference.doubts import doubt_about_ends, doubt_about_name, doubt_about_values
from graphetl.inference.ends import Ends, are_of_one_type, is_dictionary, likely_ends
from graphetl.inference.entities import PART_OF_NAME, SAME_NAME, Entity, Reference
from graphetl.inference.keys import is_named_for_samples, table_noun
from graphetl.inference.tables import Table
from graphetl.text import listed

_HALF = 0.5
_FEWEST_NAMED = 0.2  # of the nodes, or of the rows, that a column has distinct values for unless it is called an id
_COMPARED_COLUMNS = 32  # of a table, beside those that are named as ids


class Linker:
    """Finds references, and adds to `entities` those that have no table."""

    def __init__(self, entities: list[Entity]) -> None:
        self.entities = entities
        self._found: dict[Table, dict[Column, Reference]] = {}

    def link(self, tables: Sequence[Table]) -> dict[Table, list[Reference]]:
        """Each table's references. Those of an edge table start with its source and its target."""
        self._found = {table: {} for table in tables}
        graph_tables = [table for table in tables if self._own(table) or not is_named_for_samples(table)]
        sample_tables = [table for table in tables if table not in graph_tables]
        for some in (graph_tables, sample_tables):
            for step in (self._follow_names, self._follow_values, self._find_ends):
                for table in some:
                    step(table)
        return {table: self._in_order(table) for table in tables}

    def _in_order(self, table: Table) -> list[Reference]:
        found = self._found[table]
        return [found[column] for column in dict.fromkeys([*(table.ends or ()), *table]) if column in found]

    def _own(self, table: Table) -> Entity | None:
        return next((entity for entity in self.entities if entity.table is table), None)

    def _open_columns(self, table: Table) -> list[Column]:
        """Those that could name nodes, and are not known to yet."""
        own = self._own(table)
        ends = table.ends or ()
        return [
            column
            for position, column in enumerate(table)
            if column.can_be_id and column not in self._found[table] and not (own and column is own.key)
            if column.is_id or column in ends or position < _COMPARED_COLUMNS
            if column in ends or (column.name != "seed" and words.label_rank(column.name) is None)
        ]

    def _add(self, table: Table, column: Column, entity: Entity, doubt: str | None = None) -> None:
        self._found[table][column] = Reference(column, entity, doubt)
        entity.mentions.append(column)

    def _new_type(self, thing: Sequence[str]) -> Entity:
        """The type of this name that has no table."""
        noun = words.noun_of(thing)
        known = next((entity for entity in self.entities if entity.table is None and entity.noun == noun), None)
        if known is None:
            known = Entity(words.unused_name(words.type_name(thing), [own.name for own in self.entities]), noun)
            self.entities.append(known)
        return known

    def _follow_names(self, table: Table) -> None:
        ends = table.ends or ()
        for column in self._open_columns(table):
            if space := column.stated_space:
                stated = [entity for entity in self.entities if entity.key and entity.key.stated_space == space]
                best = max(stated, key=lambda entity: entity.share_of(column), default=None)
                self._add(table, column, best or self._new_type(words.words_of(space)))
                continue
            is_id = column.is_id or column in ends
            named = [entity for entity in self.entities if self._is_named(table, column, entity, is_id)]
            if named:
                named.sort(key=lambda entity: (entity.likeness(column), entity.share_of(column)), reverse=True)
                doubt = self._doubt_about_new(table, column) if named[0].table is None else None
                self._add(table, column, named[0], doubt or doubt_about_name(column, named, is_id))
            elif is_id and self._names_new_type(table, column):
                self._add(table, column, self._new_type(column.said.thing), self._doubt_about_new(table, column))

    def _is_named(self, table: Table, column: Column, entity: Entity, is_id: bool) -> bool:
        """A name is enough for an id. A column such as `customer` could also be a count or a rating."""
        likeness = entity.likeness(column)
        if not likeness or _repeats_key(column, entity):
            return False
        if entity.table is None:
            return likeness >= (PART_OF_NAME if is_id else SAME_NAME)
        share = entity.share_of(column)
        if is_id:
            is_unread = not entity.table.is_whole
            return (share > 0 or is_unread) if likeness >= PART_OF_NAME else share >= MOST
        is_varied = len(column.values) >= _FEWEST_NAMED * min(len(table), len(entity.ids))
        return share >= MOST and (column.is_distinctive or (likeness >= SAME_NAME and is_varied))

    def _names_new_type(self, table: Table, column: Column) -> bool:
        """As `userId` does where there is no table of users. An id that never repeats is only the row's other name."""
        if not column.said.noun or column.said.is_role:
            return False
        if column.is_distinctive and self._fitting(table, column, _HALF):
            return False
        is_end = column in (table.ends or ())
        if is_named_for_samples(table) and not self._own(table):
            is_own_id = not words.SAMPLE_FILE.isdisjoint(column.said.noun)
            return is_end or not (is_own_id or self.entities)
        is_one_of_two = not self._own(table) and sum(other.is_id for other in table) == 2
        return is_end or is_one_of_two or len(column.values) < len(column.filled)

    def _doubt_about_new(self, table: Table, column: Column) -> str | None:
        """`client_id` could be another word for a customer. But beside `movieId`, `userId` is no word for a movie."""
        is_thing = not words.THINGS.isdisjoint(column.said.noun)
        alike = [
            entity.name
            for entity in self.entities
            if entity.key and entity.share_of(column) >= MOST
            if not is_thing or max(map(entity.likeness, table)) < SAME_NAME
        ]
        return f"it is a type with no table; its numbers would also fit {listed(alike)}" if alike else None

    def _fitting(self, table: Table, column: Column, least_share: float) -> list[Entity]:
        """The types that have a column's values, the likeliest first."""
        table_words = table_noun(table)
        prefers_own = not words.OWN_KIND_ROLES.isdisjoint(column.said.noun)
        fits = {}
        for entity in self.entities:
            share = entity.share_of(column)
            is_own = entity.table is table
            is_edge_table = entity.table is not None and entity.table.ends and not entity.mentions
            is_code = column.kind == Kind.TEXT and not entity.is_distinctive and not _is_called_id(table, column)
            if share >= least_share and share and not (is_edge_table or is_code or _repeats_key(column, entity)):
                is_in_name = bool(entity.noun) and set(entity.noun) <= set(table_words)
                tightness = -len(entity.ids)
                fits[entity] = (share >= MOST, is_own == prefers_own, is_in_name, share, tightness)
        return sorted(fits, key=fits.__getitem__, reverse=True)

    def _follow_values(self, table: Table) -> None:
        ends = table.ends or ()
        for column in self._open_columns(table):
            is_vague = column.said.is_role or column.is_distinctive or not column.said.noun
            if column in ends:
                self._add_by_values(table, column, 0 if column.is_distinctive else _HALF)
            elif _is_called_id(table, column) and is_vague:
                self._add_by_values(table, column, _HALF if column.is_id else MOST)
            elif column.kind == Kind.TEXT and len(column.values) > 1 and column.stated_type != "string":
                self._add_by_values(table, column, MOST)

    def _add_by_values(self, table: Table, column: Column, least_share: float) -> bool:
        fitting = self._fitting(table, column, least_share)
        if fitting:
            self._add(table, column, fitting[0], doubt_about_values(column, fitting))
        return bool(fitting)

    def _find_ends(self, table: Table) -> None:
        """A table with no key is about the nodes that it names, whether or not any table lists them."""
        found = self._found[table]
        ends = table.ends
        if ends is None and not self._own(table):
            if is_named_for_samples(table) and self.entities:
                return self._find_root(table)
            ends = self._unnamed_ends(table) if len(found) < 2 else None
        if ends is None:
            return None
        if doubt := doubt_about_ends(table, ends):
            table.doubts.append(doubt)
        for end in ends:
            if end not in found and not end.is_id and (not end.said.noun or end.is_distinctive):
                self._add_by_values(table, end, _HALF)
        open_ends = [end for end in ends if end not in found]
        if open_ends:
            self._add_new_ends(table, ends, open_ends)
        return None

    def _find_root(self, table: Table) -> None:
        """Where no name has told it, it is an id or one of the first columns."""
        columns = [] if self._found[table] else self._open_columns(table)
        for column in dict.fromkeys([*columns[:2], *(own for own in columns if own.is_id)]):
            if self._add_by_values(table, column, _HALF) or self._add_list_of_roots(table, column):
                return

    def _add_list_of_roots(self, table: Table, column: Column) -> bool:
        """AGL lists a graph's nodes in one cell."""
        members = column.filled.head(1).str.split(" ").explode(empty_as_null=False)
        entity = next((own for own in self.entities if members.is_in(own.ids.implode()).all()), None)
        if entity and len(members) > 1:
            self._found[table][column] = Reference(column, entity, is_list=True)
        return column in self._found[table]

    def _unnamed_ends(self, table: Table) -> Ends | None:
        found = self._found[table]
        open_columns = self._open_columns(table)
        if found:
            things = words.THINGS | words.ROLES
            named = [column for column in open_columns if column.is_id or not things.isdisjoint(column.said.noun[-1:])]
            is_bare = len(table.columns) == 2 and words.says(table.name, words.EDGE_FILE)
            unnamed = [column for column in open_columns[:2] if (column.is_unnamed or is_bare) and column.is_varied]
            (known,) = found
            partners = [column for column in named or unnamed if not is_dictionary((known, column))]
            return (known, partners[0]) if partners else None
        varied = [column for column in open_columns if column.is_varied and not column.said.noun]
        fitting = [column for column in varied if self._fitting(table, column, MOST)]
        if len(fitting) >= 2:
            chosen = sorted(fitting, key=lambda column: len(column.values), reverse=True)[:2]
            source, target = (column for column in fitting if column in chosen)
            return source, target
        ends = likely_ends([column for column in open_columns if words.TIME_WORDS.isdisjoint(column.said.words)])
        has_node_tables = any(entity.table is not None for entity in self.entities)
        if ends is None or not has_node_tables or words.says(table.name, words.EDGE_FILE):
            return ends
        # Beside tables of nodes, two columns that name none of those are more likely a list of places or of codes.
        return ends if any(self._fitting(table, end, _HALF) for end in ends) else None

    def _add_new_ends(self, table: Table, ends: Ends, open_ends: list[Column]) -> None:
        is_one_type = are_of_one_type(ends)
        known = [self._found[table][end].entity for end in ends if end not in open_ends]
        nodes = [entity for entity in self.entities if not entity.noun and entity.table is not None]
        doubt = None
        if is_one_type is None:
            doubt = "both ends are of one node type, though they could be of two, as users and items are"
        elif not is_one_type and not all(end.is_id and end.said.noun for end in ends):
            doubt = "it is of another type than the other end"
        for end in open_ends:
            if is_one_type is False:
                entity = self._new_type(end.said.thing or ["source" if end is ends[0] else "target"])
            elif known and (known[0].table is None or known[0].share_of(end)):
                entity = known[0]
            elif nodes and nodes[0].share_of(end):
                entity = nodes[0]
            else:
                entity = self._new_type(end.said.thing if ends[0].said.noun == ends[1].said.noun else [])
            is_apart = is_one_type is not False and known and entity is not known[0]
            own_doubt = doubt if end is open_ends[-1] else None
            self._add(table, end, entity, "no table has its ids, so they are of a new type" if is_apart else own_doubt)


def _is_called_id(table: Table, column: Column) -> bool:
    return column.is_id or column.said.is_role or column in (table.ends or ())


def _repeats_key(column: Column, entity: Entity) -> bool:
    """As a display name does that is the row's id again."""
    is_own = entity.table is not None and entity.table.columns.get(column.name) is column
    return bool(is_own and entity.key and column.cells.equals(entity.key.cells))
