"""The store's operations, as blocking requests to one collection."""

import json
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from qdrant_client import QdrantClient, models

from vocabfree.arrays import Floats
from vocabfree.errors import ReadOnlyStoreError, StoreError
from vocabfree.stores.checks import check_space, check_vectors
from vocabfree.stores.protocol import DISPENSABLE_KINDS, Hit, Page, Partition, Record, VectorSpace, record_id
from vocabfree_adapters.qdrant import layout
from vocabfree_adapters.qdrant.connection import Connection, NotFoundError
from vocabfree_adapters.qdrant.settings import Settings

_FIRST_FACET_LIMIT = 100
_BRIEF_WAIT_SECONDS = 5
_NO_POINT = models.Filter(must=[models.HasIdCondition(has_id=[record_id("the id of no point")])])


class QdrantCollection:
    """Nothing is sent to a collection before its metadata has shown that it is ours."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self.connection = connection
        self.bound: VectorSpace | None = None
        self._settings = settings
        self._space: VectorSpace | None = None
        self._writable: bool | None = None
        self._missing_indexes: list[str] = []

    def close(self) -> None:
        self.connection.close_when_idle()
        self._forget()

    def bind(self, space: VectorSpace) -> None:
        if self.space() is None:
            try:
                self._write(QdrantClient.create_collection, **layout.creation_arguments(space, self._settings))
            except StoreError:
                if self.space() is None:  # Otherwise another worker made it first.
                    raise
        if self._space_for(space) is None:
            raise StoreError(f"{self.connection.name} was deleted while it was being made. Try again.")
        with suppress(ReadOnlyStoreError):  # Indexes are missing from a new collection, or if its maker was killed.
            for field in self._missing_indexes:
                self._write(QdrantClient.create_payload_index, field_name=field, field_schema=layout.INDEXES[field])
        self._missing_indexes = []

    def space(self) -> VectorSpace | None:
        space = self._space
        if space is not None or self.connection.is_unmade_folder():
            return space
        if not self.connection.read(lambda client: client.collection_exists(self.connection.collection)):
            return None
        with self._noticing_deletion():
            info = self.connection.read(lambda client: client.get_collection(self.connection.collection))
        space = layout.recorded_space(info, self.connection.name)
        if not self.connection.local:
            self._missing_indexes = [field for field in layout.INDEXES if field not in info.payload_schema]
        self._space = space
        return space

    def writable(self) -> bool:
        """Qdrant does not say what a key may do, so ask it to delete nothing."""
        self.space()
        writable = self.connection.local or self._writable
        if writable is None:
            try:
                with suppress(NotFoundError):
                    self._update(QdrantClient.delete, points_selector=_NO_POINT)
                writable = True
            except ReadOnlyStoreError:
                writable = False
            self._writable = writable
        return writable

    def put(self, partition: Partition, records: Sequence[Record]) -> None:
        if not records:
            return
        space = self._space_for(self.bound)
        if space is None:
            raise StoreError(f"{self.connection.name} does not exist. Call bind() before put().")
        latest = {record.id: (record, layout.point_fields(partition, record, space.dimensions)) for record in records}
        within = _BRIEF_WAIT_SECONDS if partition.kind in DISPENSABLE_KINDS else math.inf
        vector_bytes = layout.vector_bytes(space.dimensions)
        for batch in self._batches(list(latest.values()), lambda item: vector_bytes + len(json.dumps(item[1]))):
            self._update(QdrantClient.upsert, within, points=[layout.to_point(partition, *item) for item in batch])

    def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        if self._known_empty():
            return {}
        records = [layout.to_record(point) for batch in self._retrieve(partition, ids, whole=True) for point in batch]
        return {record.id: record for record in records}

    def search(self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None) -> list[list[Hit]]:
        space = self._space_for(self.bound)
        if space is not None:
            check_vectors(queries, (len(queries), space.dimensions))
        if space is None or k < 1 or self._known_empty(domains):
            return [[] for _ in queries]
        rescoring = models.QuantizationSearchParams(rescore=True, oversampling=self._settings.oversampling)
        request = partial(
            models.QueryRequest,
            using=layout.VECTOR,
            filter=layout.on_partition(partition, domains),
            limit=k,
            params=models.SearchParams(hnsw_ef=self._settings.hnsw_ef, quantization=rescoring),
            with_payload=True,
            with_vector=True,
        )
        size = layout.vector_bytes(queries.shape[1]) + len(request().model_dump_json(exclude_none=True))
        hits: list[list[Hit]] = []
        for batch in self._batches(list(queries), lambda _: size, self._settings.query_batch_size):
            requests = [request(query=layout.numbers(query)) for query in batch]
            for answer in self._read(QdrantClient.query_batch_points, requests=requests):
                hits.append([Hit(layout.to_record(point), point.score) for point in answer.points])
        return hits

    def scan(self, partition: Partition, domains: Collection[str] | None, cursor: str | None, limit: int) -> Page:
        if self._known_empty(domains):
            return Page([], None)
        records: list[Record] = []
        while len(records) < limit:
            points, following = self._read(
                QdrantClient.scroll,
                scroll_filter=layout.on_partition(partition, domains),
                offset=cursor,
                limit=min(limit - len(records), self._settings.batch_size),
                with_vectors=True,
            )
            records += map(layout.to_record, points)
            if following is None:
                return Page(records, None)
            cursor = str(following)
        return Page(records, cursor)

    def delete(self, partition: Partition, ids: Sequence[str]) -> int:
        if self._known_empty():
            return 0
        deleted = 0
        for found in filter(None, self._retrieve(partition, ids, whole=False)):
            self._update(QdrantClient.delete, points_selector=[point.id for point in found])
            deleted += len(found)
        return deleted

    def clear(self, partition: Partition, domains: Collection[str] | None) -> int:
        if self._known_empty(domains):
            return 0
        where = layout.on_partition(partition, domains)
        count = self._read(QdrantClient.count, count_filter=where, exact=True).count
        if count:
            self._update(QdrantClient.delete, points_selector=where)
        return count

    def counts(self, partition: Partition) -> dict[str, int]:
        return {} if self._known_empty() else dict(self._facet("domain", layout.on_partition(partition)))

    def shelves(self) -> list[Partition]:
        return [] if self.space() is None else [Partition(*value) for value, _ in self._facet("shelf", None)]

    def _forget(self) -> None:
        self._space = self._writable = None

    def _space_for(self, bound: VectorSpace | None) -> VectorSpace | None:
        held = self.space()
        if held is not None and bound is not None:
            check_space(held, bound, self.connection.name)
        return held

    def _known_empty(self, domains: Collection[str] | None = None) -> bool:
        return self.space() is None or (domains is not None and not domains)

    def _facet(self, field: str, where: models.Filter | None) -> list[tuple[Any, int]]:
        """Facets have no pages, so the limit grows until every value fits."""
        limit = _FIRST_FACET_LIMIT
        while True:
            hits = self._read(QdrantClient.facet, key=field, facet_filter=where, limit=limit, exact=True).hits
            if len(hits) < limit:
                return [(json.loads(str(hit.value)), hit.count) for hit in hits if hit.count]
            limit *= 10

    def _retrieve(self, partition: Partition, ids: Sequence[str], whole: bool) -> Iterator[list[models.Record]]:
        points = [layout.point_id(partition, wanted) for wanted in dict.fromkeys(ids)]
        for batch in self._batches(points, lambda point: len(point) + len('"",')):
            yield self._read(QdrantClient.retrieve, ids=batch, with_payload=whole, with_vectors=whole)

    def _batches[T](self, items: list[T], size_of: Callable[[T], int], most: int | None = None) -> Iterator[list[T]]:
        batch: list[T] = []
        total = 0
        for item in items:
            size = size_of(item)
            if batch and (
                len(batch) == (most or self._settings.batch_size) or total + size > self._settings.batch_bytes
            ):
                yield batch
                batch, total = [], 0
            batch.append(item)
            total += size
        if batch:
            yield batch

    def _read[T](self, method: Callable[..., T], **arguments: Any) -> T:
        arguments["timeout"] = self._settings.timeout  # Or the server works on after we have given up.
        with self._noticing_deletion():
            return self.connection.read(lambda client: method(client, self.connection.collection, **arguments))

    def _update(self, method: Callable[..., object], within: float = math.inf, **arguments: Any) -> None:
        """Any point may be overwritten or deleted, so a leader puts writes in one order for all the replicas."""
        self._write(method, within, wait=True, ordering=models.WriteOrdering.MEDIUM, **arguments)

    def _write(self, method: Callable[..., object], within: float = math.inf, **arguments: Any) -> None:
        arguments["timeout"] = min(self._settings.timeout, within)
        with self._noticing_deletion():
            self.connection.write(lambda client: method(client, self.connection.collection, **arguments), within)

    @contextmanager
    def _noticing_deletion(self) -> Iterator[None]:
        try:
            yield
        except NotFoundError:
            self._forget()
            raise
