"""What a large computation may use."""

from typing import NamedTuple

from graphetl.arrays.memory import Scratch


class Resources(NamedTuple):
    """Room for arrays that may exceed memory, and a number of threads."""

    scratch: Scratch
    workers: int
