"""Progress bars, on standard error and only where a person is watching."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

# Bars share a display, since two would draw over each other: the first image of a folder may wait for a download.
_display: "Progress | None" = None
_lock = threading.Lock()


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yields the function that counts steps done."""
    global _display
    from rich.console import Console
    from rich.markup import escape

    console = Console(stderr=True, soft_wrap=True)
    if not (console.is_terminal or console.is_jupyter):
        yield lambda _: None
        return
    from rich.progress import MofNCompleteColumn, Progress

    with _lock:
        if _display is None:
            columns = (*Progress.get_default_columns(), MofNCompleteColumn())
            # Results for the same terminal are printed above the bar; results for a pipe are left alone.
            _display = Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())
            _display.start()
        display, task = _display, _display.add_task(escape(description), total=total)
    try:
        yield lambda steps: display.advance(task, steps)
    finally:
        with _lock:
            display.remove_task(task)
            if not display.tasks:
                display.stop()
                _display = None
