"""One build at a time in an output folder: by a file lock on a disk, and by leases in a store."""

import errno
import fcntl
import hashlib
import os
import random
import re
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from graphetl.errors import DatasetError, StoreError
from graphetl.storage.locations import Location

_LOCK = "_graphetl_lock"
_LEASE = re.compile(r"_graphetl_lease-(?P<machine>[0-9a-f]{16})-(?P<process>\d{1,9})-[0-9a-f]{32}")
_LEASE_SECONDS = 60
_LEASE_TRIES = 3


def exclusive(folder: Location) -> AbstractContextManager[Callable[[], None]]:
    """Hold a folder, or raise `DatasetError`. It gives a function that raises if the hold has been lost since."""
    return _locked(folder) if folder.is_local else _leased(folder)


def _busy(folder: Location, advice: str = "") -> DatasetError:
    return DatasetError(f"another build is running in {folder}: wait for it, or choose another --out{advice}")


@contextmanager
def file_lock(path: str, wait: bool) -> Iterator[None]:
    """A lock that ends with its process, also over NFS, and leaves no file. It may raise `BlockingIOError`."""
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_at(descriptor, path):  # otherwise the last holder removed the file while this one waited
                try:
                    yield
                finally:
                    with suppress(FileNotFoundError):
                        os.remove(path)
                    fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may hold the descriptor too
                return
        finally:
            os.close(descriptor)


def _is_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except FileNotFoundError:
        return False


@contextmanager
def _locked(folder: Location) -> Iterator[Callable[[], None]]:
    """Folders that were made only for the lock are removed again."""
    if os.path.lexists(folder.path) and not folder.is_folder():
        raise DatasetError(f"{folder} is a file, and a dataset needs a folder")
    with ExitStack() as stack:
        for missing in reversed(list(_missing_folders(folder.absolute()))):
            stack.callback(missing.remove_if_empty)
        os.makedirs(folder.path, exist_ok=True)
        try:
            stack.enter_context(file_lock((folder / _LOCK).path, wait=False))
        except BlockingIOError:
            raise _busy(folder) from None
        except OSError as error:
            is_read_only = error.errno in (errno.EROFS, errno.EACCES) and not os.access(folder.path, os.W_OK)
            if not is_read_only:  # there, a build can only find the dataset up to date
                raise
        yield lambda: None


def _missing_folders(folder: Location) -> Iterator[Location]:
    while not os.path.lexists(folder.path):
        yield folder
        folder = folder.parent


@contextmanager
def _leased(folder: Location) -> Iterator[Callable[[], None]]:
    """Each build writes a lease of its own, and then looks for others.

    However slow the store is, the later of two builds finds the earlier one's. A lease that is not renewed lapses.
    """
    lease = folder / f"_graphetl_lease-{_machine()}-{os.getpid()}-{uuid.uuid4().hex}"
    is_over = threading.Event()

    def renew() -> None:
        while not is_over.wait(_LEASE_SECONDS / 4):
            with suppress(StoreError):
                lease.touch()

    def confirm() -> None:
        if not _is_alone(lease):
            raise _busy(folder)

    renewer = threading.Thread(target=renew, daemon=True)
    try:
        _take(lease)
        renewer.start()
        yield confirm
    finally:
        is_over.set()
        if renewer.is_alive():
            renewer.join()
        with suppress(StoreError):
            lease.remove()


def _take(lease: Location) -> None:
    for attempt in range(_LEASE_TRIES):
        time.sleep(random.Random().uniform(0, attempt / 2))  # two builds that start together both step back
        if _is_alone(lease):
            return
        lease.remove()
    raise _busy(lease.parent, f"; if it was killed, its claim ends within {_LEASE_SECONDS} s")


def _is_alone(lease: Location) -> bool:
    """Renew a lease, and say whether it is the only live one. Ages go by the store's clock, and lapsed ones go."""
    lease.touch()
    leases = {file: info.mtime_ns for file, info in lease.parent.listing().items() if _LEASE.fullmatch(file.name)}
    if lease not in leases:
        return False
    now = leases.pop(lease)
    for other, renewed in leases.items():
        if now - renewed < _LEASE_SECONDS * 10**9 and not _has_died(other):
            return False
        other.remove()
    return True


def _machine() -> str:
    """A name for the processes whose numbers this one can check. Containers may share a host name."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.exists("/proc/self/ns/pid") else ""
    return hashlib.sha256(f"{socket.gethostname()} {namespace}".encode()).hexdigest()[:16]


def _has_died(lease: Location) -> bool:
    holder = _LEASE.fullmatch(lease.name)
    assert holder
    if holder["machine"] != _machine():
        return False
    try:
        os.kill(int(holder["process"]), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
