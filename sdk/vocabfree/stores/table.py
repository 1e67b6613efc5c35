"""One partition's records in this process, searched exactly."""

import heapq
import json
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, Indices, top_indices
from vocabfree.runtime.products import inner_products
from vocabfree.stores.protocol import Hit, Page, Record


class _Entry(NamedTuple):
    id: str
    domain: str
    payload: str
    has_vector: bool


class Table:
    """Dense rows, of which the last fills the gap that a deleted one leaves. Not thread-safe."""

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

    def clear(self, domains: Collection[str] | None) -> int:
        return sum(map(self.remove, [self._entries[row].id for row in self._rows_in(domains)]))

    def get(self, ids: Sequence[str]) -> dict[str, Record]:
        return {wanted: self._record(self.rows[wanted]) for wanted in ids if wanted in self.rows}

    def search(self, queries: Floats, k: int, domains: Collection[str] | None) -> list[list[Hit]]:
        scores = inner_products(np.asarray(queries, np.float32), self._vectors[: len(self._entries)])
        rows = self._rows_in(domains)
        if len(rows) < len(self._entries):
            scores = scores[:, rows]
        return [
            [Hit(self._record(rows[column]), float(query_scores[column])) for column in best]
            for query_scores, best in zip(scores, top_indices(scores, k), strict=True)
        ]

    def scan(self, domains: Collection[str] | None, cursor: str | None, limit: int) -> Page:
        """In order of id, since rows move."""
        ids = (entry.id for entry in self._entries if domains is None or entry.domain in domains)
        page = heapq.nsmallest(limit + 1, (id_ for id_ in ids if id_ >= (cursor or "")))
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
