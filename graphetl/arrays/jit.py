"""The one place that owns Numba's settings.

Kernels take flat arrays and allocate nothing. Each is compiled for one signature, on its first call, and cached.
With NUMBA_DISABLE_JIT=1 they run as plain Python and give the same results, for debuggers and for coverage.
"""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable
from functools import cache, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event, types
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

IS_INTERPRETED = bool(numba.config.DISABLE_JIT)
COMPILERS: list[Callable[[], Any]] = []  # one for each kernel that has been imported
KERNEL_SOURCES = ("arrays/*.py", "*/*kernels.py")  # all code that can end up in a kernel

# Without Numba's runtime there is no reference counting, which would cost more than the loops themselves.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_ELEMENTS = {
    "U8": types.uint8,
    "I32": types.int32,
    "I64": types.int64,
    "U64": types.uint64,
    "F32": types.float32,
    "F64": types.float64,
}
_TYPES = {
    "int": types.int64,
    "bool": types.boolean,
    "np.uint64": types.uint64,
    **{name: types.Array(element, 1, "C", readonly=True) for name, element in _ELEMENTS.items()},
    **{f"Out{name}": types.Array(element, 1, "C") for name, element in _ELEMENTS.items()},
}


@cache
def kernel_version() -> str:
    """A digest of all the kernels' sources."""
    package = Path(__file__).parent.parent
    files = sorted({file for pattern in KERNEL_SOURCES for file in package.glob(pattern)})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


@cache
def _announce() -> None:
    """Each command compiles only the kernels that it needs, so a file beside them remembers that this has been said."""
    try:
        folder = Path(numba.njit(cache=True)(helper).stats.cache_path)
        (folder / f"announced-{kernel_version()}").touch(exist_ok=False)
    except FileExistsError:
        return
    except (RuntimeError, OSError):
        pass  # nothing can be cached, so each run compiles
    logging.getLogger("graphetl").warning("compiling kernels for graphetl: after an install, each first use is slower")


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        _announce()

    def on_end(self, _: Any) -> None:
        pass


def _compile(function: Callable[..., Any]) -> Any:
    signature = tuple(_TYPES[kind] for name, kind in function.__annotations__.items() if name != "return")
    # Numba names a cache file after its function, and would miss a change to a helper in another file.
    function.__qualname__ = f"{function.__name__}_{kernel_version()}"
    try:
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        dispatcher = numba.njit(**_OPTIONS)(function)
    with global_compiler_lock, event.install_listener("numba:compile", _Announcer()):
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def kernel(function: Function) -> Function:
    """A loop that Python calls. It runs without the GIL."""
    if IS_INTERPRETED:
        return np.errstate(all="ignore")(function)  # integers wrap around silently, as they do when compiled
    compiled = cache(lambda: _compile(function))
    COMPILERS.append(compiled)
    return cast(Function, update_wrapper(lambda *arguments: compiled()(*arguments), function))


def helper(function: Function) -> Function:
    """A function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))
