"""The bar that shows on a terminal while a command works."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from graphetl.tables.progress import watching
from graphetl.text import byte_size, printable, shortened


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A bar on stderr that follows the reading of any table, and a `progress` callback for the samples that follow.

    Where stderr is no terminal, there is no bar and the callback is None.
    """
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    words = TextColumn("{task.description}", markup=False)  # a file's name may look like markup
    columns = (words, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("opening the files", total=None)

        def show(description: str, done: int, total: int | None) -> None:
            bar.tasks[0].total = total  # `update` cannot make it unknown again
            bar.update(task, description=description, completed=done)

        def show_reading(name: str, done: int, total: int | None) -> None:
            if done == total:
                show("working on what has been read", 0, None)
            else:
                of_total = "" if total is None else f" of {byte_size(total)}"
                show(f"reading {printable(shortened(name, 30))}: {byte_size(done)}{of_total}", done, total)

        with watching(show_reading):
            yield lambda done, total: show(f"{done:,} of {total:,} samples", done, total)
