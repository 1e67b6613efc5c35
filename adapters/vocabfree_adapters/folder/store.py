"""The store protocol over a folder."""

import os
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import anyio.to_thread
import numpy as np

from vocabfree.arrays import Floats
from vocabfree.errors import IncompatibleStoreError, StoreError
from vocabfree.stores.checks import check_limit, checked_payload
from vocabfree.stores.kinds import DISPENSABLE_KINDS
from vocabfree.stores.protocol import SEARCHED_KINDS, Hit, Page, Partition, Record, VectorSpace
from vocabfree_adapters.folder import tables
from vocabfree_adapters.folder.database import BusyError, Database
from vocabfree_adapters.folder.forking import GATE
from vocabfree_adapters.folder.indexing import Indexer
from vocabfree_adapters.folder.library import require_faiss
from vocabfree_adapters.folder.searching import Searcher
from vocabfree_adapters.folder.tables import NewRow, PartitionState
from vocabfree_adapters.folder.tuning import Tuning

T = TypeVar("T")

_CLEARED_AT_ONCE = 10_000  # Bounds both the log's size and the wait of other writers.
_BRIEF_WAIT_SECONDS = 1.0
_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some disk space and try again. Nothing stored earlier is lost.",
    sqlite3.SQLITE_IOERR: "Check that the disk works and has free space.",
    sqlite3.SQLITE_BUSY: "Another process has kept it locked for a minute. Try again when it is done.",
    sqlite3.SQLITE_CORRUPT: "Restore the folder from a backup.",
}


class FolderStore:
    """A `Store` that threads and processes on one machine can share. Nothing is made on disk until `bind`."""

    def __init__(self, path: str | os.PathLike[str], *, tuning: Tuning | None = None) -> None:
        self.path = Path(path).expanduser().absolute()
        tuning = tuning or Tuning()
        self._database = Database(self.path)
        self._indexer = Indexer(self._database, tuning)
        self._searcher = Searcher(self._database, self._indexer, tuning)
        self._bound: VectorSpace | None = None
        self._brief_wait = _BRIEF_WAIT_SECONDS

    def __repr__(self) -> str:
        return f"FolderStore({str(self.path)!r})"

    async def bind(self, space: VectorSpace) -> None:
        def bind() -> None:
            require_faiss()
            self._ensure_made(space)
            with self._database.reading() as connection:
                self._bound = self._check_space(connection, space)

        await self._run(bind)

    async def space(self) -> VectorSpace | None:
        return await self._read(tables.space, None)

    async def writable(self) -> bool:
        return await self._run(self._database.writable)

    async def put(self, partition: Partition, records: Sequence[Record]) -> None:
        if not records:
            return
        space = self._bound
        if space is None:
            raise StoreError(f"The store at {self.path} is not bound to an encoder. Call bind() before put().")

        def put() -> None:
            rows = [_new_row(partition, record, space.dimensions) for record in records]
            self._ensure_made(space)
            with (
                self._writing_briefly()
                if partition.kind in DISPENSABLE_KINDS
                else self._database.writing() as connection
            ):
                self._check_space(connection, space)  # The folder may have been replaced since `bind`.
                tables.put(connection, partition, rows)
                state = tables.state(connection, partition)
            if partition.kind in SEARCHED_KINDS and self._indexer.is_due(state):
                self._indexer.update(partition)

        await self._run(put)

    async def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        return await self._read_partition(
            partition, lambda connection, state: tables.get(connection, state.id, ids), {}
        )

    async def search(
        self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None = None
    ) -> list[list[Hit]]:
        def search() -> list[list[Hit]]:
            if partition.kind not in SEARCHED_KINDS:
                raise StoreError(f"{partition.kind} are found by id, and cannot be searched. Use get() or scan().")
            if not self._database.exists():
                return [[] for _ in queries]
            return self._searcher.search(partition, np.asarray(queries, np.float32), k, domains)

        return await self._run(search)

    async def scan(
        self, partition: Partition, domains: Collection[str] | None = None, cursor: str | None = None, limit: int = 1000
    ) -> Page:
        check_limit(limit)

        def scan(connection: sqlite3.Connection, state: PartitionState) -> Page:
            domain_ids = None if domains is None else state.select(domains)
            return tables.scan(connection, state.id, domain_ids, int(cursor or 0), limit)

        return await self._read_partition(partition, scan, Page([], None))

    async def delete(self, partition: Partition, ids: Sequence[str]) -> int:
        return await self._remove(partition, lambda connection, state: tables.delete(connection, state.id, ids), False)

    async def clear(self, partition: Partition, domains: Collection[str] | None = None) -> int:
        def some(connection: sqlite3.Connection, state: PartitionState) -> int:
            return tables.delete_some(connection, state.id, state.select(domains), _CLEARED_AT_ONCE)

        return await self._remove(partition, some, True)

    async def counts(self, partition: Partition) -> dict[str, int]:
        return await self._read_partition(
            partition, lambda _, state: {name: n for name, (_, n) in state.domains.items()}, {}
        )

    async def shelves(self) -> list[Partition]:
        return await self._read(tables.shelves, [])

    async def aclose(self) -> None:
        """What searches have loaded stays until this object is freed, since other tasks may share it."""

        def close() -> None:
            with GATE.no_fork():
                self._database.close()

        with anyio.CancelScope(shield=True):
            await self._run(close)

    @contextmanager
    def _writing_briefly(self) -> Iterator[sqlite3.Connection]:
        """A write that is not flushed, and waits only briefly for other writers."""
        try:
            with self._database.writing(flush=False, wait=self._brief_wait) as connection:
                yield connection
        except BusyError:
            self._brief_wait = 0  # Or a stuck writer would delay every image.
            raise
        self._brief_wait = _BRIEF_WAIT_SECONDS

    def _ensure_made(self, space: VectorSpace) -> None:
        if not self._database.exists():
            self._database.create(space)

    def _check_space(self, connection: sqlite3.Connection, space: VectorSpace) -> VectorSpace:
        held = tables.space(connection)
        if held.identity != space.identity:
            raise IncompatibleStoreError(
                f"The store at {self.path} holds vectors of {held.model} ({held.identity}), not of {space.model} "
                f"({space.identity}). Open it with its own model, or re-embed it into a new store."
            )
        return held

    async def _remove(
        self, partition: Partition, step: Callable[[sqlite3.Connection, PartitionState], int], repeat: bool
    ) -> int:
        def remove() -> int:
            total = 0
            while self._database.exists():
                with self._database.writing() as connection:
                    state = tables.state(connection, partition)
                    count = step(connection, state) if state else 0
                total += count
                if not repeat or count < _CLEARED_AT_ONCE:
                    break
            if total:
                self._database.empty_log()
                if state is None or state.segments:
                    self._indexer.update(partition)
            return total

        return await self._run(remove)

    async def _read_partition(
        self, partition: Partition, work: Callable[[sqlite3.Connection, PartitionState], T], if_empty: T
    ) -> T:
        def on_partition(connection: sqlite3.Connection) -> T:
            state = tables.state(connection, partition)
            return work(connection, state) if state else if_empty

        return await self._read(on_partition, if_empty)

    async def _read(self, work: Callable[[sqlite3.Connection], T], if_absent: T) -> T:
        def read() -> T:
            if not self._database.exists():
                return if_absent
            with self._database.reading() as connection:
                return work(connection)

        return await self._run(read)

    async def _run(self, work: Callable[[], T]) -> T:
        try:
            return await anyio.to_thread.run_sync(work)
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            kind = IncompatibleStoreError if code == sqlite3.SQLITE_NOTADB else StoreError
            raise kind(f"Cannot use the store at {self.path}: {error}. {_REMEDIES.get(code, '')}".strip()) from error
        except (OSError, RuntimeError, ValueError) as error:
            raise StoreError(f"Cannot use the store at {self.path}: {error}") from error


def _new_row(partition: Partition, record: Record, dimensions: int) -> NewRow:
    payload = checked_payload(partition, record, dimensions)
    vector = None if record.vector is None else np.asarray(record.vector, tables.HALF).tobytes()
    return NewRow(record.id, record.domain, payload, vector)
