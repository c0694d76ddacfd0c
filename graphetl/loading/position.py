"""Where a loader stands. Each pass owns its position, so a look at one batch disturbs nothing."""

from dataclasses import dataclass
from typing import NamedTuple


class Position(NamedTuple):
    """The next batch to hand out."""

    epoch: int = 0
    step: int = 0


@dataclass(eq=False)
class Pass:
    """One iteration over a loader. It is only a look until it is asked for a second batch."""

    position: Position
    is_open: bool = True


class Progress:
    """Where the next pass of a loader with `steps` batches starts, and which pass a saved state describes."""

    def __init__(self, steps: int, start: Position) -> None:
        self._steps = steps
        self.start = self._wrapped(start)
        self._current: Pass | None = None  # the latest pass that is more than a look
        self._look: Pass | None = None

    def _wrapped(self, position: Position) -> Position:
        """The end of an epoch is the start of the next."""
        return Position(position.epoch + 1) if 0 < self._steps <= position.step else position

    def begin(self) -> Pass:
        """A new pass, which changes nothing yet."""
        self._look = Pass(self.start)
        return self._look

    def confirm(self, going_on: Pass) -> None:
        """A pass has been asked for its second batch. However it ends, the next pass is the next epoch."""
        self._current = going_on
        self._look = None
        self.start = Position(going_on.position.epoch + 1)

    @property
    def position(self) -> Position:
        """After the last batch that was handed out. A look counts only while it may still be a pass's beginning."""
        for candidate in (self._current, self._look):
            if candidate and candidate.is_open:
                return self._wrapped(candidate.position)
        return self._wrapped(self._current.position) if self._current else self.start
