"""The store protocol over a folder."""

import os
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import anyio.to_thread
import numpy as np

from vocabfree.arrays import Floats
from vocabfree.errors import IncompatibleStoreError, StoreError
from vocabfree.runtime.process import once_per_process
from vocabfree.stores.checks import check_space, checked_payload
from vocabfree.stores.forwarding import ForwardingStore
from vocabfree.stores.protocol import DISPENSABLE_KINDS, SEARCHED_KINDS, Hit, Page, Partition, Record, VectorSpace
from vocabfree_adapters.faiss_library import require_faiss
from vocabfree_adapters.folder import tables
from vocabfree_adapters.folder.database import BusyError, Database
from vocabfree_adapters.folder.forking import GATE
from vocabfree_adapters.folder.indexing import Indexer
from vocabfree_adapters.folder.searching import Searcher
from vocabfree_adapters.folder.tables import NewRow, PartitionState
from vocabfree_adapters.folder.tuning import Tuning

_CLEARED_AT_ONCE = 10_000  # Bounds both the log's size and the wait of other writers.
_BRIEF_WAIT_SECONDS = 1.0
_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some disk space and try again. Nothing stored earlier is lost.",
    sqlite3.SQLITE_IOERR: "Check that the disk works and has free space.",
    sqlite3.SQLITE_BUSY: "Another process has kept it locked for a minute. Try again when it is done.",
    sqlite3.SQLITE_CORRUPT: "Restore the folder from a backup.",
}


class FolderStore(ForwardingStore):
    """A `Store` that threads and processes on one machine can share. Nothing is made on disk until `bind`."""

    def __init__(self, path: str | os.PathLike[str], *, tuning: Tuning | None = None) -> None:
        self.path = Path(path).expanduser().absolute()
        self._folder = _Folder(self.path, tuning or Tuning())

    def __repr__(self) -> str:
        return f"FolderStore({str(self.path)!r})"

    async def aclose(self) -> None:
        """What searches have loaded stays until this object is freed, since other tasks may share it."""
        with anyio.CancelScope(shield=True):
            await self._call("close")

    async def _call(self, method: str, *arguments: object) -> Any:
        try:
            return await anyio.to_thread.run_sync(getattr(self._folder, method), *arguments)
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            kind = IncompatibleStoreError if code == sqlite3.SQLITE_NOTADB else StoreError
            raise kind(f"Cannot use the store at {self.path}: {error}. {_REMEDIES.get(code, '')}".strip()) from error
        except (OSError, RuntimeError, ValueError) as error:
            raise StoreError(f"Cannot use the store at {self.path}: {error}") from error


class _Folder:
    """The store protocol as blocking calls."""

    def __init__(self, path: Path, tuning: Tuning) -> None:
        self._name = f"The store at {path}"
        self._database = Database(path)
        self._indexer = Indexer(self._database, tuning)
        self._searcher = once_per_process(partial(Searcher, self._database, self._indexer, tuning))
        self._bound: VectorSpace | None = None
        self._brief_wait = _BRIEF_WAIT_SECONDS

    def bind(self, space: VectorSpace) -> None:
        require_faiss()
        self._database.create_if_absent(space)
        with self._database.reading() as connection:
            held = tables.space(connection)
        check_space(held, space, self._name)
        self._bound = held

    def space(self) -> VectorSpace | None:
        return self._read(tables.space, None)

    def writable(self) -> bool:
        return self._database.writable()

    def put(self, partition: Partition, records: Sequence[Record]) -> None:
        if not records:
            return
        if (space := self._bound) is None:
            raise StoreError(f"{self._name} is not bound to an encoder. Call bind() before put().")
        rows = [_new_row(partition, record, space.dimensions) for record in records]
        self._database.create_if_absent(space)
        writing = self._writing_briefly if partition.kind in DISPENSABLE_KINDS else self._database.writing
        with writing() as connection:
            check_space(tables.space(connection), space, self._name)  # The folder may have been replaced since `bind`.
            tables.put(connection, partition, rows)
            state = tables.state(connection, partition)
        if partition.kind in SEARCHED_KINDS and self._indexer.is_due(state):
            self._indexer.update(partition)

    def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        return self._read(lambda connection: tables.get(connection, partition, ids), {})

    def search(self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None) -> list[list[Hit]]:
        if partition.kind not in SEARCHED_KINDS:
            raise StoreError(f"{partition.kind} are found by id, and cannot be searched. Use get() or scan().")
        if not self._database.exists():
            return [[] for _ in queries]
        return self._searcher().search(partition, np.asarray(queries, np.float32), k, domains)

    def scan(self, partition: Partition, domains: Collection[str] | None, cursor: str | None, limit: int) -> Page:
        after = int(cursor or 0)
        return self._read(lambda connection: tables.scan(connection, partition, domains, after, limit), Page([], None))

    def delete(self, partition: Partition, ids: Sequence[str]) -> int:
        return self._remove(partition, lambda connection, state: tables.delete(connection, state.id, ids), False)

    def clear(self, partition: Partition, domains: Collection[str] | None) -> int:
        def some(connection: sqlite3.Connection, state: PartitionState) -> int:
            return tables.delete_some(
                connection, state.id, tables.select(connection, state.id, domains), _CLEARED_AT_ONCE
            )

        return self._remove(partition, some, True)

    def counts(self, partition: Partition) -> dict[str, int]:
        return self._read(lambda connection: tables.counts(connection, partition), {})

    def shelves(self) -> list[Partition]:
        return self._read(tables.partitions, [])

    def close(self) -> None:
        with GATE.no_fork():
            self._database.close()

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

    def _remove(
        self, partition: Partition, step: Callable[[sqlite3.Connection, PartitionState], int], repeat: bool
    ) -> int:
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

    def _read[T](self, work: Callable[[sqlite3.Connection], T], if_absent: T) -> T:
        if not self._database.exists():
            return if_absent
        with self._database.reading() as connection:
            return work(connection)


def _new_row(partition: Partition, record: Record, dimensions: int) -> NewRow:
    payload = checked_payload(partition, record, dimensions)
    vector = None if record.vector is None else np.asarray(record.vector, tables.HALF).tobytes()
    return NewRow(record.id, record.domain, payload, vector)
