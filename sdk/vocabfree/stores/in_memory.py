"""The store of a task object that was given none: exact search in NumPy, and nothing written anywhere."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

import anyio.to_thread

from vocabfree.arrays import Floats
from vocabfree.errors import IncompatibleStoreError, StoreError
from vocabfree.runtime.process import lock_awaited_by_forks
from vocabfree.stores.checks import check_limit, check_vectors, checked_payload
from vocabfree.stores.protocol import Hit, Page, Partition, Record, VectorSpace
from vocabfree.stores.table import Table

T = TypeVar("T")

# Work below these sizes holds the event loop too briefly to be worth a thread.
_INLINE_PRODUCTS = 2_000_000
_INLINE_RECORDS = 128
_INLINE_ROWS = 20_000


class InMemoryStore:
    """A `Store` that lives as long as this object does. `aclose` keeps its records."""

    def __init__(self) -> None:
        self._space: VectorSpace | None = None
        self._tables: dict[Partition, Table] = {}
        self._lock = lock_awaited_by_forks()

    async def bind(self, space: VectorSpace) -> None:
        def bind_once() -> VectorSpace:
            self._space = self._space or space
            return self._space

        held = self._space or await self._locked(bind_once, inline=True)
        if held.identity != space.identity:
            raise IncompatibleStoreError(
                f"This in-memory store holds vectors of {held.model}, not of {space.model}. Give each model its own."
            )

    async def space(self) -> VectorSpace | None:
        return self._space

    async def writable(self) -> bool:
        return True

    async def put(self, partition: Partition, records: Sequence[Record]) -> None:
        if not records:
            return
        if self._space is None:
            raise StoreError("The store has no encoder yet. Call bind() before put().")
        dimensions = self._space.dimensions

        def put_all() -> None:
            payloads = [checked_payload(partition, record, dimensions) for record in records]
            if partition not in self._tables:
                self._tables[partition] = Table(dimensions)
            for record, payload in zip(records, payloads, strict=True):
                self._tables[partition].put(record, payload)

        await self._locked(put_all, inline=len(records) <= _INLINE_RECORDS and self._size(partition) <= _INLINE_ROWS)

    async def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        return await self._on_table(partition, lambda table: table.get(ids), {}, inline=len(ids) <= _INLINE_RECORDS)

    async def search(
        self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None = None
    ) -> list[list[Hit]]:
        if self._space is not None:
            check_vectors(queries, (len(queries), self._space.dimensions))
        nothing: list[list[Hit]] = [[] for _ in queries]
        if k < 1:
            return nothing
        size = self._size(partition)
        small = size * queries.size <= _INLINE_PRODUCTS and min(k, size) * len(queries) <= _INLINE_RECORDS
        return await self._on_table(partition, lambda table: table.search(queries, k, domains), nothing, inline=small)

    async def scan(
        self, partition: Partition, domains: Collection[str] | None = None, cursor: str | None = None, limit: int = 1000
    ) -> Page:
        check_limit(limit)
        small = self._size(partition) <= _INLINE_RECORDS
        return await self._on_table(partition, lambda table: table.scan(domains, cursor, limit), Page([], None), small)

    async def delete(self, partition: Partition, ids: Sequence[str]) -> int:
        return await self._on_table(
            partition, lambda table: sum(map(table.remove, ids)), 0, len(ids) <= _INLINE_RECORDS
        )

    async def clear(self, partition: Partition, domains: Collection[str] | None = None) -> int:
        return await self._on_table(
            partition, lambda table: table.clear(domains), 0, self._size(partition) <= _INLINE_RECORDS
        )

    async def counts(self, partition: Partition) -> dict[str, int]:
        return await self._on_table(partition, lambda table: dict(table.counts), {}, inline=True)

    async def shelves(self) -> list[Partition]:
        return await self._locked(lambda: list(self._tables), inline=True)

    async def aclose(self) -> None:
        pass

    def _size(self, partition: Partition) -> int:
        table = self._tables.get(partition)
        return len(table.rows) if table else 0

    async def _on_table(self, partition: Partition, work: Callable[[Table], T], if_empty: T, inline: bool) -> T:
        def run() -> T:
            table = self._tables.get(partition)
            if table is None:
                return if_empty
            result = work(table)
            if not table.rows:
                del self._tables[partition]
            return result

        return await self._locked(run, inline) if partition in self._tables else if_empty

    async def _locked(self, work: Callable[[], T], inline: bool) -> T:
        """Run `work` under the lock. Any waiting for the lock is done in a thread, never on the event loop."""
        if inline and self._lock.acquire(blocking=False):
            try:
                return work()
            finally:
                self._lock.release()

        def wait_and_work() -> T:
            with self._lock:
                return work()

        return await anyio.to_thread.run_sync(wait_and_work)
