"""What a process has one of, and what a fork must leave behind."""

import functools
import math
import os
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from vocabfree.errors import SettingsError

_CGROUP = Path("/sys/fs/cgroup")

_awaited: WeakSet[threading.Lock] = WeakSet()
_awaited_lock = threading.Lock()
_held_over_fork: list[threading.Lock] = []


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


def once_per_process[**P, R](make: Callable[P, R]) -> Callable[P, R]:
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


class Recent[R]:
    """The last few results, by key. Concurrent callers wait for one result, and after an error the next tries again."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._slots: dict[Hashable, tuple[threading.Lock, list[R]]] = {}

    def get(self, key: Hashable, make: Callable[[], R]) -> R:
        with self._lock:
            making, made = self._slots[key] = self._slots.pop(key, (threading.Lock(), []))
            if len(self._slots) > self._size:
                del self._slots[next(iter(self._slots))]
        with making:
            if not made:
                made.append(make())
            return made[0]


@once_per_process
def process_lock(name: Hashable) -> threading.Lock:
    """The lock of this name. A forked child gets its own, since the thread that held its parent's was not copied."""
    return threading.Lock()


def lock_awaited_by_forks() -> threading.Lock:
    """A lock for data that a child goes on using, and so must inherit whole. Hold it briefly, and take no other."""
    lock = threading.Lock()
    with _awaited_lock:
        _awaited.add(lock)
    return lock


def _before_fork() -> None:
    _awaited_lock.acquire()
    for lock in list(_awaited):
        lock.acquire()
        _held_over_fork.append(lock)


def _after_fork() -> None:
    while _held_over_fork:
        _held_over_fork.pop().release()
    _awaited_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
