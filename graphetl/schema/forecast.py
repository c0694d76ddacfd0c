"""The schema of a forecast: samples on a grid of times, labelled by what happens next."""

from graphetl.schema.base import Name, Section
from graphetl.schema.spans import Span

TIME_COLUMN = "time"


class Grid(Section):
    """The times at which each root is a sample."""

    start: int | float | str
    """The first time."""
    every: Span | None = None
    """The step between two times. Default: the horizon."""
    end: int | float | str | None = None
    """The last time that may be on the grid. Default: the last that has a whole horizon before the last event."""


class Forecast(Section):
    """One sample for each root and time. Its label sums up the root's events from then on."""

    times: Grid
    """The samples' times."""
    events: Name
    """A node type that refers to the root, or an edge type with the root at one end."""
    via: Name | None = None
    """The events' column that names the root, if two could."""
    horizon: Span
    """How far ahead the label looks, such as 30d."""
    label: Name
    """An SQL aggregate over the root's events in [time, time + horizon). Where it is NULL, there is no sample."""
    active: Span | None = None
    """Keep only the roots that had an event within this time before."""
