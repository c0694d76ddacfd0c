"""How many cores and how much memory this process may really use. In a container, that is less than the machine has."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def cores() -> int:
    """Those that it may run on, or fewer if its quota allows fewer."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_settings("cpu", "cpu.max"), *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([visible, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def memory_bytes() -> int:
    """The machine's memory, or its limit if that is less."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [*_settings("memory", "memory.max"), *_settings("memory", "memory.limit_in_bytes")]
    return min([physical, *(limit for (limit,) in limits)])


def _settings(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each cgroup that has them. Versions 1 and 2 of cgroups name them differently."""
    for folder in _cgroup_folders(controller):
        with suppress(OSError, ValueError):  # no such file, or "max"
            yield [int(word) for name in names for word in (folder / name).read_text().split()]


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's cgroup, and those above it."""
    with suppress(OSError):
        for line in MEMBERSHIPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                yield from (CGROUPS / controllers / group for group in (own, *own.parents))
