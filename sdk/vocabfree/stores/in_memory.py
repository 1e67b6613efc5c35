"""The store of a task object that was given none: exact search in NumPy, and nothing written anywhere."""

import json
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, TypeVar

import anyio.to_thread
import numpy as np

from vocabfree.arrays import Floats, Indices, top_indices
from vocabfree.errors import IncompatibleStoreError, StoreError
from vocabfree.stores.protocol import SEARCHED_KINDS, Hit, Page, Record, Shelf, VectorSpace

T = TypeVar("T")

# Work below these sizes holds the event loop too briefly to be worth a thread.
_INLINE_PRODUCTS = 2_000_000
_INLINE_RECORDS = 128
_INLINE_ROWS = 20_000


def check_vectors(vectors: Floats, shape: tuple[int, ...]) -> None:
    if np.shape(vectors) != shape:
        raise StoreError(f"The store needs vectors of shape {shape}, not {np.shape(vectors)}. Use its own encoder.")
    if not np.isfinite(vectors).all():
        raise StoreError("A vector holds NaN or infinity. Check the encoder that made it.")


def checked_payload(shelf: Shelf, record: Record, dimensions: int) -> str:
    """The record's payload as JSON, or a `StoreError` if the record breaks a rule of the protocol."""
    if record.vector is not None:
        check_vectors(record.vector, (dimensions,))
    elif shelf.kind in SEARCHED_KINDS:
        raise StoreError(f"Record {record.id} has no vector, and {shelf.kind} need one.")
    try:
        uuid.UUID(record.id)
        return json.dumps(dict(record.payload))
    except (TypeError, ValueError) as error:
        raise StoreError(f"Record {record.id!r} needs a UUID for its id and JSON for its payload: {error}") from error


class _Entry(NamedTuple):
    id: str
    domain: str
    payload: str
    has_vector: bool


class _Table:
    """One shelf's records in dense rows. The last row fills the gap that a deleted one leaves."""

    def __init__(self, dimensions: int) -> None:
        self.rows: dict[str, int] = {}
        self.counts: Counter[str] = Counter()
        self._entries: list[_Entry] = []
        self._vectors: Floats = np.empty((0, dimensions), np.float32)
        self._domains: Indices = np.empty(0, np.intp)
        self._serials: Indices = np.empty(0, np.intp)  # Rows move, so a cursor is one of these.
        self._domain_codes: dict[str, int] = {}
        self._clock = 0

    def put(self, record: Record, payload: str) -> None:
        self._clock += 1
        entry = _Entry(record.id, record.domain, payload, record.vector is not None)
        row = self.rows.get(record.id)
        if row is None:
            row = self.rows[record.id] = len(self._entries)
            if row == len(self._vectors):
                self._grow()
            self._entries.append(entry)
            self._serials[row] = self._clock
        else:
            self._uncount(self._entries[row].domain)
            self._entries[row] = entry
        self._vectors[row] = 0 if record.vector is None else record.vector
        self._domains[row] = self._domain_codes.setdefault(record.domain, self._clock)
        self.counts[record.domain] += 1

    def remove(self, record_id: str) -> bool:
        row = self.rows.pop(record_id, None)
        if row is None:
            return False
        self._uncount(self._entries[row].domain)
        last = self._entries.pop()
        if row < len(self._entries):
            self._entries[row], self.rows[last.id] = last, row
            for column in (self._vectors, self._domains, self._serials):
                column[row] = column[len(self._entries)]
        return True

    def clear(self, domains: Collection[str] | None) -> int:
        return sum(map(self.remove, [self._entries[row].id for row in self._rows_in(domains)]))

    def record(self, row: int) -> Record:
        entry = self._entries[row]
        vector = self._vectors[row].copy() if entry.has_vector else None
        return Record(entry.id, vector, json.loads(entry.payload), entry.domain)

    def search(self, queries: Floats, k: int, domains: Collection[str] | None) -> list[list[Hit]]:
        scores = queries @ self._vectors[: len(self._entries)].T
        rows = self._rows_in(domains)
        if len(rows) < len(self._entries):
            scores = scores[:, rows]
        return [
            [Hit(self.record(rows[column]), float(query_scores[column])) for column in best]
            for query_scores, best in zip(scores, top_indices(scores, k), strict=True)
        ]

    def scan(self, domains: Collection[str] | None, after: int, limit: int) -> Page:
        rows = self._rows_in(domains)
        rows = rows[self._serials[rows] > after]
        page = rows[np.argsort(self._serials[rows], kind="stable")[:limit]]
        return Page([self.record(row) for row in page], str(self._serials[page[-1]]) if len(rows) > limit else None)

    def _rows_in(self, domains: Collection[str] | None) -> Indices:
        if domains is None:
            return np.arange(len(self._entries))
        codes = [self._domain_codes[domain] for domain in domains if domain in self._domain_codes]
        return np.flatnonzero(np.isin(self._domains[: len(self._entries)], codes))

    def _uncount(self, domain: str) -> None:
        self.counts[domain] -= 1
        if not self.counts[domain]:
            del self.counts[domain], self._domain_codes[domain]

    def _grow(self) -> None:
        more = len(self._vectors) + 4
        self._vectors = np.pad(self._vectors, ((0, more), (0, 0)))
        self._domains = np.pad(self._domains, (0, more))
        self._serials = np.pad(self._serials, (0, more))


class InMemoryStore:
    """A `Store` that lives as long as this object does. `aclose` keeps its records."""

    def __init__(self) -> None:
        self._space: VectorSpace | None = None
        self._tables: dict[Shelf, _Table] = {}
        self._lock = threading.Lock()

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

    async def put(self, shelf: Shelf, records: Sequence[Record]) -> None:
        if not records:
            return
        if self._space is None:
            raise StoreError("The store has no encoder yet. Call bind() before put().")
        dimensions = self._space.dimensions

        def put_all() -> None:
            payloads = [checked_payload(shelf, record, dimensions) for record in records]
            if shelf not in self._tables:
                self._tables[shelf] = _Table(dimensions)
            for record, payload in zip(records, payloads, strict=True):
                self._tables[shelf].put(record, payload)

        await self._locked(put_all, inline=len(records) <= _INLINE_RECORDS and self._size(shelf) <= _INLINE_ROWS)

    async def get(self, shelf: Shelf, ids: Sequence[str]) -> dict[str, Record]:
        def get_all(table: _Table) -> dict[str, Record]:
            return {wanted: table.record(table.rows[wanted]) for wanted in ids if wanted in table.rows}

        return await self._on_table(shelf, get_all, {}, inline=len(ids) <= _INLINE_RECORDS)

    async def search(
        self, shelf: Shelf, queries: Floats, k: int, domains: Collection[str] | None = None
    ) -> list[list[Hit]]:
        if self._space is not None:
            check_vectors(queries, (len(queries), self._space.dimensions))
        nothing: list[list[Hit]] = [[] for _ in queries]
        if k < 1:
            return nothing
        size = self._size(shelf)
        small = size * queries.size <= _INLINE_PRODUCTS and min(k, size) * len(queries) <= _INLINE_RECORDS
        return await self._on_table(shelf, lambda table: table.search(queries, k, domains), nothing, inline=small)

    async def scan(
        self, shelf: Shelf, domains: Collection[str] | None = None, cursor: str | None = None, limit: int = 1000
    ) -> Page:
        if limit < 1:
            raise StoreError(f"A page needs a limit of at least 1, not {limit}.")
        small = self._size(shelf) <= _INLINE_RECORDS
        after = int(cursor or 0)
        return await self._on_table(shelf, lambda table: table.scan(domains, after, limit), Page([], None), small)

    async def delete(self, shelf: Shelf, ids: Sequence[str]) -> int:
        return await self._on_table(shelf, lambda table: sum(map(table.remove, ids)), 0, len(ids) <= _INLINE_RECORDS)

    async def clear(self, shelf: Shelf, domains: Collection[str] | None = None) -> int:
        return await self._on_table(shelf, lambda table: table.clear(domains), 0, self._size(shelf) <= _INLINE_RECORDS)

    async def counts(self, shelf: Shelf) -> dict[str, int]:
        return await self._on_table(shelf, lambda table: dict(table.counts), {}, inline=True)

    async def shelves(self) -> list[Shelf]:
        return await self._locked(lambda: list(self._tables), inline=True)

    async def aclose(self) -> None:
        pass

    def _size(self, shelf: Shelf) -> int:
        table = self._tables.get(shelf)
        return len(table.rows) if table else 0

    async def _on_table(self, shelf: Shelf, work: Callable[[_Table], T], if_empty: T, inline: bool) -> T:
        def run() -> T:
            table = self._tables.get(shelf)
            if table is None:
                return if_empty
            result = work(table)
            if not table.rows:
                del self._tables[shelf]
            return result

        return await self._locked(run, inline) if shelf in self._tables else if_empty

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
