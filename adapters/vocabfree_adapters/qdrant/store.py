"""The async face of the store. The work is done by Qdrant's blocking client in threads, which any loop can share."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
import anyio.to_thread
from anyio.lowlevel import RunVar
from pydantic import ValidationError

from vocabfree.errors import SettingsError, missing_extra
from vocabfree.runtime.process import once_per_process
from vocabfree.stores.forwarding import ForwardingStore
from vocabfree.stores.protocol import VectorSpace
from vocabfree_adapters.qdrant.settings import Quantization, Server, Settings, parse_location

if TYPE_CHECKING:
    import httpx

    from vocabfree_adapters.qdrant.collection import QdrantCollection

# Threads of our own, so that a stalled server cannot take all those that the application shares.
_THREADS_A_LOOP = 32
_WRITES = frozenset({"bind", "put", "delete", "clear", "close"})
_limiter: RunVar[anyio.CapacityLimiter | None] = RunVar("vocabfree_qdrant_limiter", None)


def open_url(location: str) -> "QdrantStore":
    """The store at `qdrant+http(s)://host:port/collection` or `qdrant+file://folder`, with default settings."""
    return QdrantStore(location)


class QdrantStore(ForwardingStore):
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
            settings = Settings(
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
        self._bound: VectorSpace | None = None
        self._used = False
        # A forked child must not use its parent's sockets.
        self._collection = once_per_process(partial(_new_collection, self._target, settings, transport))

    def __repr__(self) -> str:
        target = self._target
        location = f"file://{target}" if isinstance(target, Path) else f"{target.url}/{target.collection}"
        return f"QdrantStore({'qdrant+' + location!r})"

    async def bind(self, space: VectorSpace) -> None:
        await super().bind(space)
        self._bound = space

    async def aclose(self) -> None:
        if self._used:
            with anyio.CancelScope(shield=True):
                await self._call("close")

    async def _call(self, method: str, *arguments: object) -> Any:
        """A cancelled write is waited for, lest it land after a later one."""

        def run() -> Any:
            collection = self._collection()
            self._used = True
            if self._bound is not None:
                collection.bound = self._bound
            with collection.connection.in_use():
                return getattr(collection, method)(*arguments)

        return await anyio.to_thread.run_sync(run, abandon_on_cancel=method not in _WRITES, limiter=_threads())


def _new_collection(
    target: Server | Path, settings: Settings, transport: "httpx.BaseTransport | None"
) -> "QdrantCollection":
    try:
        from vocabfree_adapters.qdrant.collection import QdrantCollection
        from vocabfree_adapters.qdrant.connection import Connection
        from vocabfree_adapters.qdrant.local import LocalCollection
    except ImportError as error:
        raise missing_extra(f"A Qdrant store needs qdrant-client ({error})", "qdrant") from error
    kind = LocalCollection if isinstance(target, Path) else QdrantCollection
    return kind(Connection(target, settings, transport), settings)


def _threads() -> anyio.CapacityLimiter:
    limiter = _limiter.get()
    if limiter is None:
        limiter = anyio.CapacityLimiter(_THREADS_A_LOOP)
        _limiter.set(limiter)
    return limiter
