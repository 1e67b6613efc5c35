"""Keeps SQLite connections from crossing a fork.

A child inherits SQLite's record of its file locks but not the locks. Even a connection that the child opens afresh then
goes unprotected, and the parent may delete the log under it. So a fork waits for the transactions in progress, and
every connection is closed before it happens.
"""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Closeable(Protocol):
    def close(self) -> None: ...


class _Gate:
    def __init__(self) -> None:
        self._pools: weakref.WeakSet[Closeable] = weakref.WeakSet()
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._inside = 0
        self._forks = 0

    def close_before_fork(self, pool: Closeable) -> None:
        with self._changed:
            self._pools.add(pool)

    @contextmanager
    def no_fork(self) -> Iterator[None]:
        """Hold off any fork. Not to be nested."""
        with self._changed:
            self._changed.wait_for(lambda: not self._forks)
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    def shut(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: not self._inside)
            for pool in self._pools:
                pool.close()

    def reopen(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()


GATE = _Gate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=GATE.shut, after_in_parent=GATE.reopen, after_in_child=GATE.reset)
