"""The async face of the store. The work is done by Qdrant's blocking client in threads, which any loop can share."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import anyio
import anyio.to_thread
from anyio.lowlevel import RunVar
from pydantic import ValidationError

from vocabfree.arrays import Floats
from vocabfree.errors import SettingsError, missing_extra
from vocabfree.stores.protocol import Hit, Page, Partition, Record, VectorSpace
from vocabfree_adapters.qdrant.settings import Quantization, Settings, parse_location

if TYPE_CHECKING:
    import httpx

    from vocabfree_adapters.qdrant.collection import QdrantCollection

T = TypeVar("T")

# Threads of our own, so that a stalled server cannot take all those that the application shares.
_THREADS_A_LOOP = 32
_limiter: RunVar[anyio.CapacityLimiter | None] = RunVar("vocabfree_qdrant_limiter", None)


def open_url(location: str) -> "QdrantStore":
    """The store at `qdrant+http(s)://host:port/collection` or `qdrant+file://folder`, with default settings."""
    return QdrantStore(location)


class QdrantStore:
    """A `Store` in one Qdrant collection. Nothing is imported, opened or sent before the first call.

    `api_key` defaults to `QDRANT_API_KEY`. `shards`, `replicas`, `write_consistency` and `quantization` apply when
    the collection is made. `timeout` is in seconds, for each attempt. docs/qdrant.md describes every setting.
    """

    def __init__(
        self,
        url: str,
        *,
        api_key: str | None = None,
        shards: int | None = None,
        replicas: int | None = None,
        write_consistency: int | None = None,
        quantization: Quantization | None = None,
        oversampling: float = 50.0,
        hnsw_ef: int = 1024,
        timeout: int = 30,
        retries: int = 3,
        batch_size: int = 256,
        batch_bytes: int = 8 * 2**20,
        query_batch_size: int = 64,
        transport: "httpx.BaseTransport | None" = None,
    ) -> None:
        self._target = parse_location(url, api_key)
        try:
            self._settings = Settings(
                shards=shards,
                replicas=replicas,
                write_consistency=write_consistency,
                quantization=quantization,
                oversampling=oversampling,
                hnsw_ef=hnsw_ef,
                timeout=timeout,
                retries=retries,
                batch_size=batch_size,
                batch_bytes=batch_bytes,
                query_batch_size=query_batch_size,
            )
        except ValidationError as error:
            problem = error.errors()[0]
            raise SettingsError(f"QdrantStore({problem['loc'][0]}={problem['input']!r}): {problem['msg']}.") from None
        self._transport = transport
        self._bound: VectorSpace | None = None
        self._by_process: dict[int, QdrantCollection] = {}  # A forked child must not use its parent's sockets.

    def __repr__(self) -> str:
        target = self._target
        location = f"file://{target}" if isinstance(target, Path) else f"{target.url}/{target.collection}"
        return f"QdrantStore({'qdrant+' + location!r})"

    async def bind(self, space: VectorSpace) -> None:
        await self._change(lambda collection: collection.bind(space))
        self._bound = space

    async def space(self) -> VectorSpace | None:
        return await self._ask(lambda collection: collection.space())

    async def writable(self) -> bool:
        return await self._ask(lambda collection: collection.writable())

    async def put(self, partition: Partition, records: Sequence[Record]) -> None:
        await self._change(lambda collection: collection.put(partition, records, self._bound))

    async def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        return await self._ask(lambda collection: collection.get(partition, ids))

    async def search(
        self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None = None
    ) -> list[list[Hit]]:
        return await self._ask(lambda collection: collection.search(partition, queries, k, domains, self._bound))

    async def scan(
        self, partition: Partition, domains: Collection[str] | None = None, cursor: str | None = None, limit: int = 1000
    ) -> Page:
        return await self._ask(lambda collection: collection.scan(partition, domains, cursor, limit))

    async def delete(self, partition: Partition, ids: Sequence[str]) -> int:
        return await self._change(lambda collection: collection.delete(partition, ids))

    async def clear(self, partition: Partition, domains: Collection[str] | None = None) -> int:
        return await self._change(lambda collection: collection.clear(partition, domains))

    async def counts(self, partition: Partition) -> dict[str, int]:
        return await self._ask(lambda collection: collection.counts(partition))

    async def shelves(self) -> list[Partition]:
        return await self._ask(lambda collection: collection.shelves())

    async def aclose(self) -> None:
        if os.getpid() in self._by_process:
            with anyio.CancelScope(shield=True):
                await self._change(lambda collection: collection.close())

    async def _ask(self, work: "Callable[[QdrantCollection], T]") -> T:
        return await anyio.to_thread.run_sync(self._run, work, abandon_on_cancel=True, limiter=_threads())

    async def _change(self, work: "Callable[[QdrantCollection], T]") -> T:
        """A cancelled write is waited for, lest it land after a later one."""
        return await anyio.to_thread.run_sync(self._run, work, limiter=_threads())

    def _run(self, work: "Callable[[QdrantCollection], T]") -> T:
        process = os.getpid()
        collection = self._by_process.get(process) or self._by_process.setdefault(process, self._new_collection())
        with collection.connection.in_use():
            return work(collection)

    def _new_collection(self) -> "QdrantCollection":
        try:
            from vocabfree_adapters.qdrant.collection import QdrantCollection
            from vocabfree_adapters.qdrant.connection import Connection
            from vocabfree_adapters.qdrant.local import LocalCollection
        except ImportError as error:
            raise missing_extra(f"A Qdrant store needs qdrant-client ({error})", "qdrant") from error
        kind = LocalCollection if isinstance(self._target, Path) else QdrantCollection
        return kind(Connection(self._target, self._settings, self._transport), self._settings)


def _threads() -> anyio.CapacityLimiter:
    limiter = _limiter.get()
    if limiter is None:
        limiter = anyio.CapacityLimiter(_THREADS_A_LOOP)
        _limiter.set(limiter)
    return limiter
