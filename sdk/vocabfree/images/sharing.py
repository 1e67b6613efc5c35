"""What concurrent decodes share: one memory budget, and the callers' own files and PIL images."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from vocabfree.runtime.process import process_lock


class MemoryBudget:
    """Admits threads, one after another, while the bytes they reserve fit. One that can never fit runs alone."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.reset()

    def reset(self) -> None:
        self._reserved = 0
        self._released = threading.Condition()
        self._next_in_line = threading.Lock()  # held while waiting, so that small images cannot starve a big one

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        with self._next_in_line, self._released:
            self._released.wait_for(lambda: self._reserved == 0 or self._reserved + size <= self.capacity)
            self._reserved += size
        try:
            yield
        finally:
            with self._released:
                self._reserved -= size
                self._released.notify_all()


budget = MemoryBudget(capacity=2**30)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=budget.reset)


def lock_for(shared: object) -> threading.Lock:
    """The lock to hold while reading a file or a PIL image, which a caller may have passed to several calls."""
    # A fixed pool needs no record of the objects; two that happen to share a lock merely take turns.
    return process_lock(id(shared) % 251)
