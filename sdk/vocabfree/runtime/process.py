"""What a process has one of, and what a fork must leave behind."""

import functools
import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def cpu_threads() -> int:
    """How many cores to keep busy: `VOCABFREE_THREADS`, or all that this process may use."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(os.environ.get("VOCABFREE_THREADS") or usable))


def once_per_process(make: Callable[P, R]) -> Callable[P, R]:
    """Like `functools.cache`, but concurrent first calls wait for one result, and a forked child makes its own.

    The parent's results stay referenced in the child: freeing them would join threads that the fork did not copy.
    """
    results: dict[Hashable, Any] = {}
    locks: dict[Hashable, threading.Lock] = {}

    @functools.wraps(make)
    def get(*args: P.args, **kwargs: P.kwargs) -> R:
        key = (os.getpid(), args, *kwargs.items())
        if key not in results:
            with locks.setdefault(key, threading.Lock()):
                if key not in results:
                    results[key] = make(*args, **kwargs)
        result: R = results[key]
        return result

    return get
