"""A dataset's epoch, which child processes follow under every start method of `multiprocessing`.

Each process stores the epochs of all its datasets in one file that has no name. A child inherits the descriptor, and
the kernel frees the file with the last descriptor, so a killed process leaves nothing behind.
"""

import itertools
import os
import tempfile
from collections.abc import Sequence
from functools import cache
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import DupFd
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet

_CELL_SIZE = 8


class _Cell(NamedTuple):
    """A location that holds epoch + 1. Zero, which is what an unwritten location reads as, means unset."""

    descriptor: int
    offset: int


class SharedEpoch:
    """The epoch that this process has set, or else the current epoch of the process that started it.

    A process writes only its own cell, so training ranks with a common parent never change each other's epoch.
    """

    def __init__(self, ancestor_cells: Sequence[_Cell] = ()) -> None:
        self._cells = [_allocate_cell(), *ancestor_cells]
        _instances.add(self)

    def read(self) -> int:
        """Return the epoch of the nearest process that has set one, or 0."""
        for descriptor, offset in self._cells:
            if value := int.from_bytes(os.pread(descriptor, _CELL_SIZE, offset)):
                return value - 1
        return 0

    def write(self, epoch: int) -> None:
        """Set `epoch` for this process and its descendants."""
        descriptor, offset = self._cells[0]
        os.pwrite(descriptor, (epoch + 1).to_bytes(_CELL_SIZE), offset)

    def get_pickle_state(self) -> "SharedEpoch | int":
        """Return `self` if the pickle starts a child process. Any other pickle cannot carry a descriptor."""
        return self.read() if get_spawning_popen() is None else self

    def __reduce__(self) -> tuple[Any, ...]:
        return _attach_to_parent, ([(_duplicate_for_child(descriptor), offset) for descriptor, offset in self._cells],)


_instances: WeakSet[SharedEpoch] = WeakSet()
_offsets = itertools.count(step=_CELL_SIZE)
_duplicates_by_child: WeakKeyDictionary[Any, dict[int, Any]] = WeakKeyDictionary()


def _allocate_cell() -> _Cell:
    return _Cell(_open_process_file(), next(_offsets))


@cache
def _open_process_file() -> int:
    """Return the descriptor of this process's file, which stays open until the process exits."""
    if hasattr(os, "memfd_create"):  # needs no writable directory
        return os.memfd_create("graphetl-epochs")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _duplicate_for_child(descriptor: int) -> Any:
    """Pass `descriptor` to the child that is being started. `spawn` fails if it gets the same descriptor twice."""
    duplicates = _duplicates_by_child.setdefault(get_spawning_popen(), {})
    if descriptor not in duplicates:
        duplicates[descriptor] = DupFd(descriptor)
    return duplicates[descriptor]


def _attach_to_parent(cells: list[tuple[Any, int]]) -> SharedEpoch:
    return SharedEpoch([_Cell(duplicate.detach(), offset) for duplicate, offset in cells])


def _allocate_cells_after_fork() -> None:
    _open_process_file.cache_clear()
    for epoch in _instances:
        epoch._cells.insert(0, _allocate_cell())


os.register_at_fork(after_in_child=_allocate_cells_after_fork)
