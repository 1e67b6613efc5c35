"""The store of a task object that was given none: exact search in NumPy, and nothing written anywhere."""

from typing import Any

import anyio.to_thread

from vocabfree.runtime.process import lock_awaited_by_forks
from vocabfree.stores.forwarding import ForwardingStore
from vocabfree.stores.table import Tables

# Work below these sizes holds the event loop too briefly to be worth a thread.
_INLINE_PRODUCTS = 2_000_000
_INLINE_RECORDS = 128
_INLINE_ROWS = 20_000


class InMemoryStore(ForwardingStore):
    """A `Store` that lives as long as this object does. `aclose` keeps its records."""

    def __init__(self) -> None:
        self._tables = Tables()
        self._lock = lock_awaited_by_forks()

    async def aclose(self) -> None:
        pass

    async def _call(self, method: str, *arguments: object) -> Any:
        """Any waiting for the lock is done in a thread, never on the event loop."""
        work = getattr(self._tables, method)
        if self._is_brief(method, arguments) and self._lock.acquire(blocking=False):
            try:
                return work(*arguments)
            finally:
                self._lock.release()

        def wait_and_work() -> Any:
            with self._lock:
                return work(*arguments)

        return await anyio.to_thread.run_sync(wait_and_work)

    def _is_brief(self, method: str, arguments: tuple[Any, ...]) -> bool:
        match method, arguments:
            case "put", (partition, records):
                return len(records) <= _INLINE_RECORDS and self._tables.size(partition) <= _INLINE_ROWS
            case "get" | "delete", (_, ids):
                return len(ids) <= _INLINE_RECORDS
            case "scan" | "clear", (partition, *_):
                return self._tables.size(partition) <= _INLINE_RECORDS
            case "search", (partition, queries, k, _):
                size = self._tables.size(partition)
                return bool(size * queries.size <= _INLINE_PRODUCTS and min(k, size) * len(queries) <= _INLINE_RECORDS)
        return True
