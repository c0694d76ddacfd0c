"""The `graphetl` command. Each command imports what it needs when it runs, so `--help` stays quick."""

import gc
import os
import sys
from typing import NoReturn

from graphetl.cli import agl, commands
from graphetl.errors import GraphETLError
from graphetl.text import printable

commands.app.add_typer(agl.app, name="agl")


def script() -> None:
    """The entry point: `main` in a process of its own, which it tunes for a quick start and exit."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here uses BLAS, whose idle threads spin
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "128MiB")  # Arrow's default of 1 GiB would count against ulimit
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    try:
        main()
    finally:
        gc.freeze()  # spares the interpreter a last collection as it exits


def main() -> None:
    """Run the command in `sys.argv`. A failure that the user can put right is a message, with no traceback."""
    try:
        commands.app(prog_name="graphetl")
    except GraphETLError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"graphetl stopped: {error}")
    except MemoryError:
        _fail("graphetl stopped: out of memory: try fewer --workers")


def _fail(message: str) -> NoReturn:
    for line in message.split("\n"):
        print(printable(line), file=sys.stderr)
    sys.exit(1)
