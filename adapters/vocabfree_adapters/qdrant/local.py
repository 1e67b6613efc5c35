"""A collection in the client's local mode, which is written through and read from a copy in memory.

Local mode tests a filter on every point in Python for every query, which costs more than encoding the image. It admits
no second writer, so a copy stays true.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from qdrant_client import QdrantClient

from vocabfree.arrays import Floats
from vocabfree.stores.protocol import Hit, Page, Partition, Record, VectorSpace
from vocabfree.stores.table import Tables
from vocabfree_adapters.qdrant import layout
from vocabfree_adapters.qdrant.collection import QdrantCollection

_POINTS_A_READ = 4096


class LocalCollection(QdrantCollection):
    _copy: Tables | None = None

    def put(self, partition: Partition, records: Sequence[Record]) -> None:
        with self._changing() as copy:
            super().put(partition, records)
            copy.put(partition, records)

    def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        return self._tables().get(partition, ids)

    def search(self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None) -> list[list[Hit]]:
        self._space_for(self.bound)
        return self._tables().search(partition, queries, k, domains)

    def scan(self, partition: Partition, domains: Collection[str] | None, cursor: str | None, limit: int) -> Page:
        return self._tables().scan(partition, domains, cursor, limit)

    def delete(self, partition: Partition, ids: Sequence[str]) -> int:
        with self._changing() as copy:
            super().delete(partition, ids)
            return copy.delete(partition, ids)

    def clear(self, partition: Partition, domains: Collection[str] | None) -> int:
        with self._changing() as copy:
            if count := copy.clear(partition, domains):
                super().clear(partition, domains)
            return count

    def counts(self, partition: Partition) -> dict[str, int]:
        return self._tables().counts(partition)

    def _forget(self) -> None:
        super()._forget()
        self._copy = None

    @contextmanager
    def _changing(self) -> Iterator[Tables]:
        """A write that fails may have been applied in part, so the copy is then read again."""
        try:
            yield self._tables()
        except BaseException:
            self._copy = None
            raise

    def _tables(self) -> Tables:
        if (space := self.space()) is None:
            return Tables()
        if self._copy is None:
            self._copy = self._read_all(space)
        return self._copy

    def _read_all(self, space: VectorSpace) -> Tables:
        copy, following = Tables(space), None
        while True:
            points, following = self._read(
                QdrantClient.scroll, offset=following, limit=_POINTS_A_READ, with_vectors=True
            )
            for point in points:
                copy.put(layout.partition_of(point), [layout.to_record(point)])
            if following is None:
                return copy
