"""Turn what has been found of some tables into the sections of a schema."""

from collections.abc import Sequence

import polars as pl

from graphetl.errors import GraphETLError
from graphetl.inference.columns import Column, Kind
from graphetl.inference.ends import mirrored_share
from graphetl.inference.entities import FEW_UNKNOWN, Entity, Reference
from graphetl.inference.features import guess_features
from graphetl.inference.labels import task_columns
from graphetl.inference.remarks import Keys, Options, Remarks, guessed
from graphetl.inference.roles import Roles, assign_roles
from graphetl.inference.sections import whole_schema
from graphetl.inference.sql_text import sql_name
from graphetl.inference.tables import Table
from graphetl.inference.task import TaskChooser
from graphetl.inference.times import find_times
from graphetl.schema.render import Noted
from graphetl.text import listed

_FEWEST_SORTED = 100  # edges, before it means something that each has its smaller end first


def schema_of_tables(tables: Sequence[Table], options: Options, remarks: Remarks) -> Keys:
    """Steps 2 to 4, for tables in no fixed layout."""
    roles = assign_roles(tables, options.label)
    if not roles.nodes:
        _remark_unused(roles.unused, remarks)
        raise GraphETLError(
            "\n".join([*remarks.unused_lines, "found no node or edge table: edges need two columns of ids"])
        )
    return _Writer(roles, options, remarks).schema()


def _remark_unused(reasons: dict[Table, str], remarks: Remarks) -> None:
    for table, reason in reasons.items():
        remarks.unused |= dict.fromkeys(map(str, table.files), reason)


class _Writer:
    def __init__(self, roles: Roles, options: Options, remarks: Remarks) -> None:
        self._roles = roles
        self._remarks = remarks
        self._times = find_times(roles)
        self._chooser = TaskChooser(roles, self._times, options, remarks)
        self._task = self._chooser.choose()
        self._created: set[Entity] = set()  # the types that get nodes which their tables lack

    def schema(self) -> Keys:
        roles = self._roles
        tables = roles.graph_tables
        samples = self._task.samples
        if roles.samples is not None and "path" in samples:
            tables.append(roles.samples)
        elif roles.samples is not None:
            roles.unused[roles.samples] = "its samples are not of the type that --root names"
        _remark_unused(roles.unused, self._remarks)
        for table in tables:
            self._remarks.doubts += [f"{table.shown}: {doubt}" for doubt in table.doubts]

        policies = {table: self._on_unknown_node(table) for table in roles.graph_tables}
        edges = {name: self._edge_keys(name, table, policies[table]) for name, table in roles.edges.items()}
        nodes = {entity.name: self._node_keys(entity, policies.get(entity.table)) for entity in roles.nodes}  # type: ignore[arg-type]
        return whole_schema(nodes, edges, samples, self._task.roots)

    def _node_keys(self, entity: Entity, policy: Noted | None) -> Keys | Noted:
        table = entity.table
        spelling = None
        if len({column.has_points for column in filter(None, [entity.key, *entity.mentions])}) > 1:
            spelling = guessed("unified", "1 and 1.0 are one node; for two, write `exact`")
        if table is None:
            return Noted({"id_spelling": spelling}, "no table: its nodes are the ids that other tables name")
        references = self._roles.references[table]
        is_static = self._task.is_timed and table not in self._times and any(map(self._is_timed, references))
        return table.keys | {
            "": self._lone_comment(entity, table),
            "id": entity.key and entity.key.name,
            "id_spelling": spelling,
            "on_duplicate": _on_duplicate(table, entity.key),
            "references": {own.column.name: self._referred_type(table, own) for own in references} or None,
            "on_unknown_node": policy,
            "time": self._time(table),
            "static": self._static(table) if is_static else None,
            "features": self._features(table, entity.key, needs_fill=entity in self._created),
        }

    def _lone_comment(self, entity: Entity, table: Table) -> Noted | None:
        """A table that is joined to nothing is the sign of a join that was missed."""
        if entity.mentions or self._roles.references[table] or len(self._roles.graph_tables) == 1:
            return None
        reason = f"no other table names its rows; if one does, give that column the type {entity.name}"
        return self._remarks.doubt(None, table.shown, reason)

    def _referred_type(self, table: Table, reference: Reference) -> Noted | str:
        name = reference.entity.name
        if reference.doubt is None:
            return name
        subject = f"{table.shown}: {reference.column.name}"
        return self._remarks.doubt(name, subject, f"{reference.doubt}; correct it under `references`")

    def _edge_keys(self, name: str, table: Table, policy: Noted | None) -> Keys:
        source, target = self._roles.used_references(table)
        is_static = self._task.is_timed and table not in self._times
        edge_id = table.edge_id if table.edge_id and table.edge_id.is_unique else None
        drops = policy is not None and policy.value == "drop"
        return table.keys | {
            "where": table.keys.get("where") if drops else self._where_both_ends(table),
            "id": edge_id and edge_id.name,
            "source": self._chooser.reference_keys(table, source),
            "target": self._chooser.reference_keys(table, target),
            **self._direction(name, table, source, target),
            "on_unknown_node": policy,
            "time": self._time(table),
            "static": self._static(table) if is_static else None,
            "features": self._features(table, edge_id),
            " ": self._twin_comment(table),
            "  ": guessed(None, "; ".join(table.doubts)) if table.doubts else None,
        }

    def _where_both_ends(self, table: Table) -> Noted | str | None:
        """A row with an empty end is no edge."""
        gaps = [end.column for end in self._roles.used_references(table) if end.column.empty_count]
        if not gaps:
            return table.keys.get("where")
        conditions = [table.keys.get("where"), *(f"{sql_name(column.name)} IS NOT NULL" for column in gaps)]
        count = max(column.empty_count for column in gaps)
        reason = f"{count:,} rows lack an end, so they are no edges; if they are nodes, read them under `nodes`"
        return self._remarks.doubt(" AND ".join(filter(None, conditions)), table.shown, reason)

    def _is_timed(self, reference: Reference) -> bool:
        return reference.entity.table in self._times

    def _twin_comment(self, table: Table) -> Noted | None:
        others = [own for own in self._roles.edges.values() if own.files != table.files]
        twins = [own.shown for own in others if own.columns.keys() == table.columns.keys()]
        reason = f"it is another type than {listed(twins)}; for one type, list all under one `path`"
        return guessed(None, reason) if twins else None

    def _direction(self, name: str, table: Table, source: Reference, target: Reference) -> Keys:
        """Where a file has each link twice, only `undirected` keeps it from being two samples."""
        if source.entity is not target.entity:
            return {}
        if table.is_undirected or "symmetric" in table.banner.split():
            return {"undirected": True}
        ends = (source.column, target.column)
        if name == self._task.edge and mirrored_share(ends) == 1:
            return {"undirected": guessed(True, "each edge is there both ways; without this, those are two samples")}
        is_named = table.ends and source.column.said.end
        if not is_named and table not in self._times and _has_smaller_end_first(*ends):
            reason = (
                "each pair is there once, with its smaller id first; if edges have a direction, remove `undirected`"
            )
            return {"undirected": self._remarks.doubt(True, table.shown, reason)}
        is_stated = is_named or source.column.stated_type.endswith("_id") or source.column.name == "node2_id"
        advice = "samples hold only incoming edges; for outgoing ones too, add `undirected: true` or `reverse: NAME`"
        return {"": Noted(None, advice) if is_stated else guessed(None, f"messages flow to the target, so {advice}")}

    def _time(self, table: Table) -> Noted | None:
        time = self._times.get(table)
        if isinstance(time, Reference):
            reason = f"a row is as old as its {time.entity.name}; if it came later, it needs a column of its own"
            return guessed({"from": time.column.name}, reason)
        if time is None:
            return None
        return guessed(time.name, "a row exists from this time on; else name another column, or none")

    def _static(self, table: Table) -> Noted:
        reason = (
            "it has no time, so all samples see all its rows; if some came later, give it a `time` in place of `static`"
        )
        return self._remarks.doubt(True, table.shown, reason)

    def _on_unknown_node(self, table: Table) -> Noted | None:
        """A few rows that break a settled reference are dropped. If it is a guess, or they are many, no row is."""
        is_edge = self._roles.entity_of(table) is None
        unknown = {own: own.unknown_count for own in self._roles.used_references(table)}
        broken = [reference for reference, count in unknown.items() if count]
        empty = sum(own.column.empty_count for own in unknown) if is_edge else 0
        count = sum(unknown.values())
        if not count:
            return None
        subject = f"{table.shown}: {listed(own.column.name for own in broken)}"
        is_settled = all(own.doubt is None or _is_sure_by_numbers(own) for own in broken)
        if is_settled and count <= FEW_UNKNOWN * len(table):
            reason = f"{count + empty:,} cells name no known node, and make no edge; to make the nodes, write `create`"
            return self._remarks.doubt("drop", subject, reason)
        self._created |= {own.entity for own in broken}
        reason = f"{count:,} cells name nodes that their table lacks, so these are made; check the `type`"
        return self._remarks.doubt("create", subject, reason)

    def _features(self, table: Table, key: Column | None, needs_fill: bool = False) -> Keys | None:
        """Ids, times, labels and splits are no features."""
        label = self._task.label
        used = {key, self._times.get(table), *(own.column for own in self._roles.used_references(table))}
        of_task = task_columns(table)
        columns = []
        left_out = []
        for column in table:
            if column in used or column is label or column.name == table.fold or column.stated_type == "ignore":
                continue
            is_label = label is not None and not label.is_unnamed and column.said.words == label.said.words
            is_reference = any(column is own.column for own in self._roles.references[table])
            if is_label or is_reference or column.is_id or column in of_task:
                left_out.append(column.name)
            else:
                columns.append(column)
        return guess_features(table, columns, left_out, needs_fill)


def _is_sure_by_numbers(reference: Reference) -> bool:
    """Keys with gaps between them do not hold nearly all of many values by chance."""
    key = reference.entity.key
    assert key
    has_gaps = len(key.values) < 0.75 * (key.high - key.low)
    return has_gaps and len(reference.column.values) >= _FEWEST_SORTED


def _on_duplicate(table: Table, key: Column | None) -> Noted | None:
    """Only rows that are the same in every column can be dropped with no loss."""
    if key is None or key.is_unique:
        return None
    rows = pl.DataFrame({str(position): column.cells for position, column in enumerate(table)})
    return Noted("first", "some rows are there twice") if rows.n_unique() == len(key.values) else None


def _has_smaller_end_first(source: Column, target: Column) -> bool:
    if not (source.kind == target.kind == Kind.WHOLE and len(source.cells) >= _FEWEST_SORTED):
        return False
    return (source.cells.cast(pl.Float64, strict=False) < target.cells.cast(pl.Float64, strict=False)).all()
