"""Step 4: choose what to predict. It is the first that the tables allow, unless the options say otherwise.

The order is: a table of samples, a label on nodes, a label on edges, links, a forecast, and nodes with no label.
"""

from typing import NamedTuple

from graphetl.errors import GraphETLError
from graphetl.inference import words
from graphetl.inference.columns import Column, Kind
from graphetl.inference.entities import Entity, Reference
from graphetl.inference.forecast import forecast_of
from graphetl.inference.labels import named_label, sample_keys, task_columns
from graphetl.inference.remarks import Keys, Options, Remarks, guessed
from graphetl.inference.roles import Roles
from graphetl.inference.sql_text import sql_name
from graphetl.inference.tables import Table
from graphetl.inference.times import Times, instants_of, own_time
from graphetl.text import listed, nearest, quoted

_WIDE_TABLE_COLUMNS = 20
_GROUPS = frozenset(map(words.stem, ["group", "graph", "sample"]))
_SETTLE = "choose with --label COLUMN or --root TYPE"


class Task(NamedTuple):
    """What to predict."""

    samples: Keys
    roots: list[str]  # their node types
    is_timed: bool = False
    label: Column | None = None
    edge: str | None = None  # the edge type whose rows are the samples


class TaskChooser:
    """Chooses the task for some tables."""

    def __init__(self, roles: Roles, times: Times, options: Options, remarks: Remarks) -> None:
        self._roles = roles
        self._times = times
        self._options = options
        self._remarks = remarks
        names = [entity.name for entity in roles.nodes]
        if options.root and options.root not in names:
            raise GraphETLError(f"--root: {quoted(options.root)} is not a node type; {nearest(options.root, names)}")

    def choose(self) -> Task:
        """Raises if the options name what the tables lack."""
        roles = self._roles
        if roles.samples is not None and self._fits_root(roles.samples):
            return self._listed(roles.samples)
        labels = {
            table: label for table in roles.graph_tables if self._fits_root(table) and (label := self._label(table))
        }
        if labels:
            return self._labelled(labels)
        if self._options.label:
            raise GraphETLError(f"--label: {self._why_no_label(self._options.label)}")
        return self._links() or self._forecast() or self._unlabelled()

    def _why_no_label(self, name: str) -> str:
        columns = [column for table in self._roles.references for column in table.columns]
        if name not in columns:
            return f"no table has {quoted(name)}; {nearest(name, columns)}"
        root = f", is not about the type {self._options.root}" if self._options.root else ""
        return f"{quoted(name)} is a key or a date{root}, or is in a table that is not used"

    def _fits_root(self, table: Table) -> bool:
        entity = self._roles.entity_of(table)
        roots = [entity] if entity else [reference.entity for reference in self._roles.used_references(table)]
        return self._options.root in (None, *(root.name for root in roots))

    def _plain_columns(self, table: Table) -> list[Column]:
        entity = self._roles.entity_of(table)
        keys = {entity and entity.key, *(reference.column for reference in self._roles.used_references(table))}
        return [column for column in table if column not in keys]

    def _label(self, table: Table) -> Column | None:
        columns = self._plain_columns(table)
        if self._options.label:
            return next(
                (column for column in columns if column.name == self._options.label and column.kind != Kind.DATE), None
            )
        if len(columns) > _WIDE_TABLE_COLUMNS and columns[-1].is_unnamed and columns[-2].is_number:
            return columns[-1] if columns[-1].kind == Kind.TEXT else None  # numbers, and then a class's name
        return named_label(columns)

    def _label_comment(self, table: Table, label: Column, rivals: list[str]) -> Keys:
        """A comment, unless the options or the column's name settle that it is the label."""
        rank = words.label_rank(label.name)
        is_named = rank is not None and (rank < words.GUESSED_LABEL or table is self._roles.samples)
        if not rivals and (self._options.label or is_named):
            return {}
        others = f", and not {listed(rivals)}" if rivals else ""
        return {"": self._remarks.doubt(None, table.shown, f"the label is {label.name}{others}; {_SETTLE}")}

    def _listed(self, table: Table) -> Task:
        roots = self._roles.used_references(table)
        if "node1_id" in table.columns:
            roots.reverse()  # AGL's edges run from node2, but its pairs start with node1
        others = self._plain_columns(table)
        sample_id = next((column for column in others if _is_sample_id(column)), None)
        time = own_time(table)
        taken = {sample_id, time, *task_columns(table)}
        values = [column for column in others if not (column.is_id or column in taken or column.kind == Kind.DATE)]
        named = [column for column in others if words.label_rank(column.name) == 0]
        stated = self._label(table) or next(iter(named), None)
        label = stated or next(reversed(values), None)
        rivals = [] if stated else [column.name for column in values[:-1]]

        level = _level(roots, sample_id)
        root_keys = [self.reference_keys(table, root) for root in roots]
        samples = {"level": level, **table.keys, "id": sample_id and sample_id.name}
        samples |= {"roots": root_keys} if level == "link" else {"root": root_keys[0]}
        samples |= self._label_comment(table, label, rivals) if label else {}
        samples["time"] = time and _sample_time(time)
        samples |= sample_keys(table, label, time is not None, self._remarks)
        if level == "link" and label is None:
            samples["negatives"] = 1
        return Task(samples, [root.entity.name for root in roots], time is not None, label)

    def reference_keys(self, table: Table, reference: Reference) -> object:
        """A column of node ids, as `source`, `target` and `root` take it. One node type need not be named."""
        column = reference.column.name
        keys = column if len(self._roles.nodes) == 1 else {"type": reference.entity.name, "column": column}
        if reference.doubt is None:
            return keys
        return self._remarks.doubt(keys, f"{table.shown}: {column}", f"{reference.doubt}; else change its `type`")

    def _labelled(self, labels: dict[Table, Column]) -> Task:
        table = min(labels, key=lambda own: words.label_rank(labels[own].name) or 0)
        label = labels[table]
        rivals = [f"{own.name} in {other.shown}" for other, own in labels.items() if other is not table]
        comment = self._label_comment(table, label, rivals)
        entity = self._roles.entity_of(table)
        if entity is None:
            name = next(name for name, own in self._roles.edges.items() if own is table)
            task = self._edge_rows(name, label)
        else:
            task = self._node_rows(entity, label)
        return task._replace(samples=comment | task.samples)

    def _node_rows(self, entity: Entity, label: Column) -> Task:
        """A payment is judged when it is made. A user is not judged on the day of joining, before all that they did."""
        table = entity.table
        assert table is not None
        time = self._times.get(table)
        has_later_rows = any(
            isinstance(self._times.get(other), Column) and other is not table and reference.entity is entity
            for other in self._roles.graph_tables
            for reference in self._roles.used_references(other)
        )
        is_timed = isinstance(time, Column) and (bool(self._roles.references[table]) or not has_later_rows)
        samples = self._root_keys(entity)
        if isinstance(time, Column) and is_timed:
            samples |= _just_after(table, time) if self._roles.references[table] else {"time": _sample_time(time)}
        elif self._times:
            reason = "the labels have no time of their own, so samples see all rows, also later ones; else set `time`"
            samples[" "] = self._remarks.doubt(None, table.shown, reason)
        return Task(samples | sample_keys(table, label, is_timed, self._remarks), [entity.name], is_timed, label)

    def _root_keys(self, entity: Entity) -> Keys:
        return {"root": {"type": entity.name} if len(self._roles.nodes) > 1 else None}

    def _edge_rows(self, name: str, label: Column | None) -> Task:
        table = self._roles.edges[name]
        time = self._times.get(table)
        if isinstance(time, Reference):
            del self._times[table]  # samples cannot inherit a time
            self._remarks.doubts.append(
                f"{table.shown}: its rows have no time of their own, so samples see later rows too"
            )
        is_timed = table in self._times
        samples = {"level": "link", "edge": name, "negatives": None if label else 1}
        samples |= sample_keys(table, label, is_timed, self._remarks)
        roots = [reference.entity.name for reference in self._roles.used_references(table)]
        return Task(samples, roots, is_timed, label, name)

    def _links(self) -> Task | None:
        tables = {
            name: table
            for name, table in self._roles.edges.items()
            if self._fits_root(table) and not isinstance(self._times.get(table), Reference)
        }
        if not tables:
            return None
        name = max(tables, key=lambda own: (tables[own].fold is not None, len(tables[own])))
        task = self._edge_rows(name, None)
        others = f", and not {listed(own for own in tables if own != name)}" if len(tables) > 1 else ""
        reason = f"no column is named as a label, so the task is to predict {name}{others}; {_SETTLE}"
        return task._replace(samples=task.samples | {"level": self._remarks.doubt("link", "the task", reason)})

    def _forecast(self) -> Task | None:
        found = forecast_of(self._roles, self._times, self._options.root)
        if found is None:
            return None
        entity, samples = found
        events = samples["forecast"]["events"]
        reason = (
            f"no column is named as a label, so the task is whether a {entity.name} gets another {events}; {_SETTLE}"
        )
        samples["forecast"] = self._remarks.doubt(samples["forecast"], "the task", reason)
        return Task(self._root_keys(entity) | samples, [entity.name], is_timed=True)

    def _unlabelled(self) -> Task:
        nodes = self._roles.nodes
        named = [entity for entity in nodes if entity.name == self._options.root]
        entity = max(named or nodes, key=lambda own: (own.key is not None, len(own.mentions)))
        root = self._remarks.doubt({"type": entity.name}, "the task", f"each {entity.name}, with no label; {_SETTLE}")
        return Task({"root": root}, [entity.name])


def _is_sample_id(column: Column) -> bool:
    """AGL calls it `seed`. It repeats only where it names a group of roots."""
    return column.name == "seed" or (column.is_id and (column.is_unique or words.says(column.name, _GROUPS)))


def _level(roots: list[Reference], sample_id: Column | None) -> str | None:
    """None stands for the default, which is single nodes."""
    if len(roots) == 2:
        return "link"
    if sample_id and not sample_id.is_unique:
        return "group"
    return "graph" if roots[0].is_list else None


def _just_after(table: Table, time: Column) -> Keys:
    """A sample sees only what is earlier than it, and a row's references are exactly as old as the row."""
    step = "1" if time.kind == Kind.WHOLE else "0.000001"
    later = f"{sql_name(time.name)} + {step if instants_of(time) is None else 'INTERVAL 1 MICROSECOND'}"
    name = words.unused_name("seen_at", table.columns)
    reason = "a sample sees its own references, and all else up to and at its time; else name an earlier time"
    return {"computed": {name: later}, "time": guessed(name, reason)}


def _sample_time(column: Column) -> object:
    return guessed(column.name, "samples see only what came before this; without it, they see everything")
