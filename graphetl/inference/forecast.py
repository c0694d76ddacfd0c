"""Propose a forecast for a database that has dates and no label: will a root have another event soon?"""

from graphetl.expressions.times import DAY, FAR, instant_text
from graphetl.inference.columns import Column
from graphetl.inference.entities import Entity, Reference
from graphetl.inference.labels import CHRONOLOGICAL
from graphetl.inference.remarks import Keys
from graphetl.inference.roles import Roles
from graphetl.inference.tables import Table
from graphetl.inference.times import Times, instants_of

_FEWEST_EVENTS = 100
_HORIZON_DAYS = (365, 90, 30, 7, 1)
_FEWEST_HORIZONS = 40  # in the events' whole span, so that each split has a few
_ACTIVE_HORIZONS = 2


def forecast_of(roles: Roles, times: Times, root: str | None) -> tuple[Entity, Keys] | None:
    """The root type and the keys of `samples`, if some table has enough events. The type with the most rows wins."""
    names = {entity.table: entity.name for entity in roles.nodes} | {table: name for name, table in roles.edges.items()}
    candidates = [
        (table, reference)
        for table in roles.graph_tables
        for reference in roles.used_references(table)
        if table in times and len(table) >= _FEWEST_EVENTS and reference != times[table]
        if root in (None, reference.entity.name) and reference.entity.table is not table
    ]
    candidates.sort(key=lambda pair: (len(pair[1].column.values), len(pair[0])), reverse=True)
    for table, reference in candidates:
        if grid := _grid(_dates_behind(table, times)):
            is_twice = sum(own.entity is reference.entity for own in roles.used_references(table)) > 1
            events = {"events": names[table], "via": reference.column.name if is_twice else None}
            return reference.entity, {"forecast": events | grid | {"label": "COUNT(*) > 0"}, "split": CHRONOLOGICAL}
    return None


def _dates_behind(table: Table, times: Times) -> Column:
    time = times[table]
    while isinstance(time, Reference):
        assert time.entity.table is not None
        time = times[time.entity.table]
    return time


def _grid(column: Column) -> Keys | None:
    instants = instants_of(column)
    if instants is None:
        return None
    first = int(instants.min())
    span_days = (int(instants.max(where=instants < FAR, initial=first)) - first) // DAY
    days = next((days for days in _HORIZON_DAYS if days * _FEWEST_HORIZONS <= span_days), None)
    if days is None:
        return None
    start = instant_text(first + days * DAY).partition("T")[0]
    return {"times": {"start": start}, "horizon": f"{days}d", "active": f"{_ACTIVE_HORIZONS * days}d"}
