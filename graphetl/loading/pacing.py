"""How many batches a loader makes together, and on which threads."""

from collections.abc import Callable, Iterator

from graphetl.arrays.machine import cores
from graphetl.arrays.threads import Result, ordered_map
from graphetl.loading.turns import map_in_turns

_MOST_WORKERS = 4
_GROUP_SAMPLES = 2048
_GROUP_SAMPLES_PER_TYPE = 512  # each type has a fixed cost
_GROUP_BYTES = 16 << 20
_TURN_BYTES = 96 << 20  # for each thread
_LONGEST_TURN = 4  # groups for each thread
_THREADED_BYTES = 2 << 20  # of a batch, for each type: with fewer, threads mostly wait for the GIL


class Pacing:
    """Small batches are made in groups, as each call to the decoder has a fixed cost. `workers` is `Loader`'s."""

    def __init__(
        self,
        workers: int | None,
        batch_size: int,
        batch_bytes: float,
        *,
        type_count: int,
        is_layered: bool,
        has_hook: bool,
    ) -> None:
        self._workers = workers
        most_bytes = _TURN_BYTES if is_layered else _GROUP_BYTES  # ordering a group adds to its fixed cost
        most_samples = max(_GROUP_SAMPLES, _GROUP_SAMPLES_PER_TYPE * type_count)
        self._group_size = max(1, int(min(most_bytes / batch_bytes, most_samples / batch_size)))
        self._groups_per_thread = max(1, int(min(_TURN_BYTES / (batch_bytes * self._group_size), _LONGEST_TURN)))
        # A hook may start threads of its own, which would inherit the one core of a turn's thread.
        self._turns_use_threads = batch_bytes >= _THREADED_BYTES * type_count and not has_hook

    def map(self, make_group: Callable[[range], Result], steps: range) -> Iterator[Result]:
        """The results for the groups that these steps fall into, in order."""
        groups = (steps[start : start + self._group_size] for start in range(0, len(steps), self._group_size))
        if self._workers == 0:
            return map(make_group, groups)
        if self._workers:
            return ordered_map(make_group, groups, self._workers, ahead=1)
        workers = min(cores(), _MOST_WORKERS)
        turn_size = workers * self._groups_per_thread if self._turns_use_threads else 1
        return map_in_turns(make_group, groups, workers, turn_size, self._group_size)
