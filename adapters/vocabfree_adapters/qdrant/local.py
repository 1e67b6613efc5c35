"""A collection in the client's local mode, which is written through and read from copies in memory.

Local mode tests a filter on every point in Python for every query, which costs more than encoding the image. It admits
no second writer, so a copy stays true.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from qdrant_client import QdrantClient

from vocabfree.arrays import Floats
from vocabfree.stores.checks import check_limit
from vocabfree.stores.protocol import Hit, Page, Partition, Record, VectorSpace
from vocabfree.stores.table import Table
from vocabfree_adapters.qdrant import layout
from vocabfree_adapters.qdrant.collection import QdrantCollection
from vocabfree_adapters.qdrant.connection import Connection
from vocabfree_adapters.qdrant.settings import Settings

_POINTS_A_READ = 4096


class LocalCollection(QdrantCollection):
    def __init__(self, connection: Connection, settings: Settings) -> None:
        super().__init__(connection, settings)
        self._copies: dict[Partition, Table] | None = None

    def put(self, partition: Partition, records: Sequence[Record], bound: VectorSpace | None) -> None:
        with self._changing(partition) as copy:
            super().put(partition, records, bound)
            for record in records:
                copy.put(record, json.dumps(dict(record.payload)))

    def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        return self._copy(partition).get(ids)

    def scan(self, partition: Partition, domains: Collection[str] | None, cursor: str | None, limit: int) -> Page:
        check_limit(limit)
        return self._copy(partition).scan(domains, cursor, limit)

    def delete(self, partition: Partition, ids: Sequence[str]) -> int:
        with self._changing(partition) as copy:
            super().delete(partition, ids)
            return sum(map(copy.remove, ids))

    def clear(self, partition: Partition, domains: Collection[str] | None) -> int:
        with self._changing(partition) as copy:
            if count := copy.clear(domains):
                super().clear(partition, domains)
            return count

    def counts(self, partition: Partition) -> dict[str, int]:
        return dict(self._copy(partition).counts)

    def _search(
        self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None
    ) -> list[list[Hit]]:
        return self._copy(partition).search(queries, k, domains)

    def _forget(self) -> None:
        super()._forget()
        self._copies = None

    @contextmanager
    def _changing(self, partition: Partition) -> Iterator[Table]:
        """A write that fails may have been applied in part, so the copies are then read again."""
        copy = self._copy(partition)
        copies, self._copies = self._copies, None
        yield copy
        if copies is not None:
            self._copies = copies
            copies[partition] = copy

    def _copy(self, partition: Partition) -> Table:
        space = self.space()
        if space is None:
            return Table(0)
        if self._copies is None:
            self._copies = self._read_all(space.dimensions)
        return self._copies.get(partition) or Table(space.dimensions)

    def _read_all(self, dimensions: int) -> dict[Partition, Table]:
        copies: defaultdict[Partition, Table] = defaultdict(lambda: Table(dimensions))
        following = None
        while True:
            points, following = self._read(
                QdrantClient.scroll, offset=following, limit=_POINTS_A_READ, with_vectors=True
            )
            for point in points:
                record = layout.to_record(point)
                copies[layout.partition_of(point)].put(record, json.dumps(record.payload))
            if following is None:
                return dict(copies)
