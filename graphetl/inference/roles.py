"""Step 3: choose what each table is to the graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from graphetl.inference import words
from graphetl.inference.columns import Kind
from graphetl.inference.entities import Entity, Reference
from graphetl.inference.keys import find_entities, is_named_for_samples, table_noun
from graphetl.inference.labels import task_columns
from graphetl.inference.references import Linker
from graphetl.inference.shared_tables import split_by_type
from graphetl.inference.tables import Table

_FEWEST_DESCRIBING = 3  # columns, beside ids, labels and splits


@dataclass
class Roles:
    """A graph's types, and the tables behind them."""

    references: dict[Table, list[Reference]]
    nodes: list[Entity] = field(default_factory=list)
    edges: dict[str, Table] = field(default_factory=dict)  # by type; the first two references are the ends
    samples: Table | None = None
    unused: dict[Table, str] = field(default_factory=dict)  # with the reason

    @property
    def graph_tables(self) -> list[Table]:
        """Those of the nodes, and then those of the edges."""
        return [*(entity.table for entity in self.nodes if entity.table is not None), *self.edges.values()]

    def entity_of(self, table: Table) -> Entity | None:
        """The node type whose table this is."""
        return next((entity for entity in self.nodes if entity.table is table), None)

    def used_references(self, table: Table) -> list[Reference]:
        """An edge has only two ends, and a sample two roots."""
        return self.references[table] if self.entity_of(table) else self.references[table][:2]


def assign_roles(tables: Sequence[Table], label: str | None) -> Roles:
    """A node table with a column of types is split, unless one end of some edge type would then mix them.

    `label` is the label's column, if the user has named it.
    """
    by_type = {table: split_by_type(table) for table in tables}
    roles = _roles([own for table in tables for own in by_type[table]], label)
    references = [reference for table in roles.edges.values() for reference in roles.used_references(table)]
    if not any(map(_mixes_types, references)):
        return roles
    for table in tables:
        if not table.ends and len(by_type[table]) > 1:
            table.doubts.append("its types are one, as some edge type mixes them; to part them, give each a `where`")
            by_type[table] = [table]
    return _roles([own for table in tables for own in by_type[table]], label)


def _mixes_types(reference: Reference) -> bool:
    table = reference.entity.table
    return table is not None and bool(table.keys.get("where")) and reference.entity.share_of(reference.column) < 1


def _roles(tables: Sequence[Table], label: str | None) -> Roles:
    linker = Linker(find_entities(tables))
    roles = Roles(linker.link(tables))
    keyed = {entity.table: entity for entity in linker.entities}
    roles.samples = _sample_table([table for table in tables if table not in keyed], roles, label)
    if roles.samples is not None and (entity := _described_type(roles, roles.samples)):
        keyed[roles.samples] = entity
        roles.samples = None
    for table in tables:
        if table is not roles.samples:
            _place(table, keyed.get(table), roles)
    used = [*roles.graph_tables, *([] if roles.samples is None else [roles.samples])]
    named = {reference.entity for table in used for reference in roles.used_references(table)}
    roles.nodes += [entity for entity in linker.entities if entity.table is None and entity in named]
    for entity in list(roles.nodes):
        _attach_if_aligned(entity, roles)
    _name_edge_types(roles)
    return roles


def _sample_table(keyless: Sequence[Table], roles: Roles, label: str | None) -> Table | None:
    """The table that only lists some nodes or pairs, with their labels. The graph's only pairs are its edges."""

    def has_label(table: Table) -> bool:
        if label:
            return label in table.columns
        return any(words.label_rank(name) is not None for name in table.columns.keys() - _names(roles, table))

    pair_tables = [table for table, references in roles.references.items() if len(references) >= 2]
    candidates = []
    for table in keyless:
        count = len(roles.references[table])
        if count == 1:
            is_candidate = is_named_for_samples(table) or (has_label(table) and _is_one_each(roles, table))
        else:
            is_about_samples = has_label(table) or words.SAMPLE_FILE.issuperset(table_noun(table))
            is_candidate = count > 1 and is_named_for_samples(table) and is_about_samples and len(pair_tables) > 1
        if is_candidate and (has_label(table) or not label):
            candidates.append(table)
    return max(candidates, key=has_label, default=None)


def _described_type(roles: Roles, table: Table) -> Entity | None:
    """A target.csv that has several values for each node is their table, if they have no other."""
    root, *others = roles.references[table]
    of_task = task_columns(table)
    values = [column for column in table if not (column.is_id or column in of_task or column.kind == Kind.DATE)]
    if others or root.entity.table is not None or not root.column.is_unique or len(values) < _FEWEST_DESCRIBING:
        return None
    root.entity.table = table
    root.entity.key = root.column
    roles.references[table] = []
    return root.entity


def _names(roles: Roles, table: Table) -> set[str]:
    return {reference.column.name for reference in roles.references[table]}


def _is_one_each(roles: Roles, table: Table) -> bool:
    return roles.references[table][0].column.is_unique


def _place(table: Table, entity: Entity | None, roles: Roles) -> None:
    """Rows that have a key or that others refer to are nodes. So are those that name one node, or more than two."""
    references = roles.references[table]
    is_named = entity is not None and bool(entity.mentions)
    is_edge_by_name = table.ends is not None and len(references) >= 2
    if entity is None and is_named_for_samples(table) and (len(references) < 2 or roles.samples is not None):
        taken = "" if roles.samples is None else f"; the samples are those of {roles.samples.shown}"
        roles.unused[table] = f"it looks like a list of samples{taken or ', but is not the task'}"
    elif not is_named and (is_edge_by_name or (entity is None and len(references) == 2)):
        roles.edges[words.unused_name(_plain_name(table.name), roles.edges)] = table
        table.edge_id = entity.key if entity else None
    elif entity:
        roles.nodes.append(entity)
    elif references:
        taken_names = [reference.entity.name for found in roles.references.values() for reference in found]
        taken_names += [own.name for own in roles.nodes]
        name = words.unused_name(words.type_name(words.words_of(table.name)), taken_names)
        roles.nodes.append(Entity(name, table_noun(table), table))
    else:
        roles.unused[table] = "it has no key, and none of its columns names a node"


def _attach_if_aligned(entity: Entity, roles: Roles) -> None:
    """A table that lists another's keys in the same order only has more columns for it."""
    table = entity.table
    if table is None or entity.key or len(roles.references[table]) != 1:
        return
    column, owner, *_ = roles.references[table][0]
    main = owner.table
    more = {name: other for name, other in table.columns.items() if other is not column}
    if main is None or owner.key is None or not column.cells.equals(owner.key.cells):
        return
    is_plain = table.is_whole and main.is_whole and not (table.keys.get("where") or main.keys.get("where"))
    if is_plain and table.fold is None and more.keys().isdisjoint(main.columns):
        main.columns |= more
        main.files = [*main.files, *table.files]
        main.keys["attach"] = [*main.keys.get("attach", []), table.keys]
        main.doubts += table.doubts
        roles.nodes.remove(entity)


def _plain_name(text: str) -> str:
    return (
        "_".join(word for word in words.words_of(text.lower()) if word not in words.SPLITS and not word.isdigit())
        or "edge"
    )


def _name_edge_types(roles: Roles) -> None:
    """No edge type shares a name with a node type, or with one that a reference makes."""
    taken = {entity.name for entity in roles.nodes}
    for entity in roles.nodes:
        for reference in [] if entity.table is None else roles.references[entity.table]:
            taken |= {f"{prefix}{entity.name}_{reference.column.name}" for prefix in ("", "rev_")}
    tables = roles.edges
    roles.edges = {}
    for name, table in tables.items():
        is_bland = len(tables) == 1 and ("edge" in name or "." in table.name)
        roles.edges[words.unused_name("edge" if is_bland else name, [*taken, *roles.edges])] = table
