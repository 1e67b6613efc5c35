"""Records in this process, searched exactly."""

import heapq
import json
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, Indices, top_indices
from vocabfree.errors import StoreError
from vocabfree.runtime.products import inner_products
from vocabfree.stores.checks import check_space, check_vectors, checked_payload
from vocabfree.stores.protocol import Hit, Page, Partition, Record, VectorSpace


class _Entry(NamedTuple):
    id: str
    domain: str
    payload: str
    has_vector: bool


class Table:
    """One partition as dense rows, of which the last fills the gap that a deleted one leaves."""

    def __init__(self, dimensions: int) -> None:
        self.rows: dict[str, int] = {}
        self.counts: Counter[str] = Counter()
        self._entries: list[_Entry] = []
        self._vectors: Floats = np.empty((0, dimensions), np.float32)
        self._domains: Indices = np.empty(0, np.intp)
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
            for column in (self._vectors, self._domains):
                column[row] = column[len(self._entries)]
        return True

    def ids_in(self, domains: Collection[str] | None) -> list[str]:
        return [self._entries[row].id for row in self._rows_in(domains)]

    def get(self, ids: Sequence[str]) -> dict[str, Record]:
        return {wanted: self._record(self.rows[wanted]) for wanted in ids if wanted in self.rows}

    def search(self, queries: Floats, k: int, domains: Collection[str] | None) -> list[list[Hit]]:
        scores = inner_products(np.asarray(queries, np.float32), self._vectors[: len(self._entries)])
        rows = self._rows_in(domains)
        if len(rows) < len(self._entries):
            scores = scores[:, rows]
        best = top_indices(scores, k)
        records = {column: self._record(rows[column]) for column in np.unique(best).tolist()}
        return [
            list(map(Hit, map(records.__getitem__, columns), cosines))
            for columns, cosines in zip(best.tolist(), np.take_along_axis(scores, best, axis=1).tolist(), strict=True)
        ]

    def scan(self, domains: Collection[str] | None, cursor: str | None, limit: int) -> Page:
        """In order of id, since rows move."""
        page = heapq.nsmallest(limit + 1, (id_ for id_ in self.ids_in(domains) if id_ >= (cursor or "")))
        return Page(list(self.get(page[:limit]).values()), page[limit] if len(page) > limit else None)

    def _record(self, row: int) -> Record:
        entry = self._entries[row]
        vector = self._vectors[row].copy() if entry.has_vector else None
        return Record(entry.id, vector, json.loads(entry.payload), entry.domain)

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
        grown = np.empty((len(self._vectors) + more, self._vectors.shape[1]), np.float32)  # takes no memory until used
        grown[: len(self._vectors)] = self._vectors
        self._vectors = grown
        self._domains = np.pad(self._domains, (0, more))


class Tables:
    """The store protocol as blocking calls, with a `Table` for each partition that has records. Not thread-safe."""

    def __init__(self, space: VectorSpace | None = None) -> None:
        self._space = space
        self._tables: dict[Partition, Table] = {}

    def bind(self, space: VectorSpace) -> None:
        self._space = self._space or space
        check_space(self._space, space, "This in-memory store")

    def space(self) -> VectorSpace | None:
        return self._space

    def writable(self) -> bool:
        return True

    def put(self, partition: Partition, records: Sequence[Record]) -> None:
        if not records:
            return
        if self._space is None:
            raise StoreError("The store has no encoder yet. Call bind() before put().")
        payloads = [checked_payload(partition, record, self._space.dimensions) for record in records]
        table = self._tables[partition] = self._table(partition)
        for record, payload in zip(records, payloads, strict=True):
            table.put(record, payload)

    def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        return self._table(partition).get(ids)

    def search(self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None) -> list[list[Hit]]:
        if self._space is not None:
            check_vectors(queries, (len(queries), self._space.dimensions))
        if k < 1 or partition not in self._tables:
            return [[] for _ in queries]
        return self._tables[partition].search(queries, k, domains)

    def scan(self, partition: Partition, domains: Collection[str] | None, cursor: str | None, limit: int) -> Page:
        return self._table(partition).scan(domains, cursor, limit)

    def delete(self, partition: Partition, ids: Sequence[str]) -> int:
        count = sum(map(self._table(partition).remove, ids))
        if not self.size(partition):
            self._tables.pop(partition, None)
        return count

    def clear(self, partition: Partition, domains: Collection[str] | None) -> int:
        return self.delete(partition, self._table(partition).ids_in(domains))

    def counts(self, partition: Partition) -> dict[str, int]:
        return dict(self._table(partition).counts)

    def shelves(self) -> list[Partition]:
        return list(self._tables)

    def size(self, partition: Partition) -> int:
        return len(self._table(partition).rows)

    def _table(self, partition: Partition) -> Table:
        return self._tables.get(partition) or Table(self._space.dimensions if self._space else 0)
