"""The shard task on a Ray cluster. Ray ships the graph once to each node, schedules the tasks, and retries them."""

import gc
import logging
import os
import site
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import graphetl
from graphetl.arrays.jit import kernel_version
from graphetl.building.job import Job, Task
from graphetl.errors import GraphETLError, StoreError, needs
from graphetl.records.items import Store
from graphetl.shards.manifest import Entry
from graphetl.shards.staging import Staging
from graphetl.storage.locations import shown

_RETRIES = 5


def version() -> str:
    """What must be the same on all nodes for them to write the same bytes."""
    return f"{graphetl.__version__} (kernels {kernel_version()})"


def write_task(wanted_version: str, job_and_staging: list[Any], task: Task, environment: dict[str, str]) -> list[Entry]:
    """On a worker. The job comes as a reference in a list, which Ray leaves packed until the versions are compared."""
    if version() != wanted_version:
        raise GraphETLError(
            f"a Ray worker has graphetl {version()}, and this machine has {wanted_version}: install the same on all"
        )
    job, staging = needs("ray", "ray").get(job_and_staging[0])
    with _changed_environment(environment):
        return staging.keep(task.name, job.draft(task, staging))


def run_on_ray(
    job: Job, tasks: Sequence[Task], staging: Staging, address: str, limit: int | None
) -> Generator[tuple[str, list[Entry]], None, None]:
    """Each task's name and files, as it ends. `limit` is the most tasks that run at once."""
    environment = {"HOME": str(Path.home())} if address == "local" else {}
    with _connected(address) as ray:
        running: dict[Any, Task] = {}
        try:
            shipped = [ray.put((_without_shared_features(job), staging))]
            write = ray.remote(max_retries=_RETRIES, retry_exceptions=[OSError, StoreError])(write_task)
            waiting = iter(tasks)
            while True:
                room = (limit or len(tasks)) - len(running)
                running |= {write.remote(version(), shipped, task, environment): task for task in islice(waiting, room)}
                if not running:
                    return
                (ready,), _ = ray.wait(list(running))
                yield running.pop(ready).name, ray.get(ready)
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, GraphETLError | OSError):
                raise cause from None
            raise GraphETLError(f"Ray failed; check that all nodes have graphetl {version()}: {error}") from None
        finally:
            for reference in running:
                ray.cancel(reference, force=True)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """The module `ray`, connected. A connection that the caller has made is used, and left open."""
    with ExitStack() as stack:
        options: dict[str, Any] = {"address": address, "logging_level": logging.ERROR, "log_to_driver": False}
        environment = {}
        if address == "local":
            options["include_dashboard"] = False
            environment = _offline_environment(stack.enter_context(tempfile.TemporaryDirectory()))
        with _changed_environment(environment):
            ray = needs("ray", "ray")
            _protect_forks()
            if not ray.is_initialized():
                _start(ray, options)
                stack.callback(ray.shutdown)
        yield ray


@cache
def _protect_forks() -> None:
    """Ray leaves garbage that owns threads. A forked process, such as a loader's worker, crashes if it frees that."""
    os.register_at_fork(after_in_child=gc.freeze)


def _start(ray: Any, options: dict[str, Any]) -> None:
    try:
        ray.init(**options)
    except (ConnectionError, ValueError, RuntimeError) as error:
        address = shown(options["address"])
        reason = str(error).replace(options["address"], address)
        raise GraphETLError(f"cannot reach a Ray cluster at {address}: {reason}") from None


def _offline_environment(home: str) -> dict[str, str]:
    """The variables with which a one-node cluster asks nothing outside the machine.

    Ray asks the clouds' metadata services where it runs, unless the home folder has a file that tells it. So its
    daemons get a home of their own, and only the tasks, which may need credentials, keep the user's.
    """
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": home,
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # this binds it to loopback, on any system
    }


@contextmanager
def _changed_environment(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)


def _without_shared_features(job: Job) -> Job:
    """Shared features are written by the driver, so they need not travel."""
    if job.schema.storage == "inline":
        return job
    return replace(job, graph=job.graph.with_stores(dict.fromkeys(job.graph.stores, Store({}))))
