"""What a process has one of, and what a fork must leave behind."""

import functools
import math
import os
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from vocabfree.errors import SettingsError

P = ParamSpec("P")
R = TypeVar("R")

_CGROUP = Path("/sys/fs/cgroup")


def cpu_threads() -> int:
    """How many cores to keep busy: `VOCABFREE_THREADS`, or all that this process may use."""
    if wanted := os.environ.get("VOCABFREE_THREADS", "").strip():
        if not wanted.isdecimal() or int(wanted) < 1:
            raise SettingsError(f"VOCABFREE_THREADS={wanted!r} cannot be used: give a whole number, 1 or more.")
        return int(wanted)
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(visible, _container_cores() or visible)


def _container_cores() -> int | None:
    """A container that is limited to two cores still sees all of its host's."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroups 2 and 1
        with suppress(OSError, ValueError):  # no limit is "max" or -1
            quota, period = (int(word) for name in files for word in (_CGROUP / name).read_text().split())
            if quota > 0:
                return math.ceil(quota / period)
    return None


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
