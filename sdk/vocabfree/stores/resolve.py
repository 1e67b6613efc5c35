"""From a `store=` argument to the one handle that a process has on that store."""

import os
import re
import threading
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

import anyio
import anyio.to_thread

from vocabfree.arrays import Floats
from vocabfree.errors import MissingDependencyError, SettingsError, StoreError
from vocabfree.runtime.process import lock_awaited_by_forks
from vocabfree.stores.in_memory import InMemoryStore
from vocabfree.stores.protocol import Hit, Page, Partition, Record, Store, VectorSpace

T = TypeVar("T")

# A scheme has two letters or more, so that a Windows drive is not one.
_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9.-]+)(?P<transport>\+[a-z0-9]+)?://(?P<rest>.*)", re.IGNORECASE | re.DOTALL)
_URL_MADE_A_PATH = re.compile(r"[a-z][a-z0-9.-]+\+[a-z0-9]+:[/\\]", re.IGNORECASE)
_CLOSE_POLL_SECONDS = 0.002

# A handle, and what its searches have loaded, lasts while it is open or anything refers to it.
_handles: WeakValueDictionary[tuple[str, str], "_Handle"] = WeakValueDictionary()
_handles_lock = lock_awaited_by_forks()
_open_handles: set["_Handle"] = set()


def open_store(store: str | os.PathLike[str] | Store | None) -> Store:
    """The store for a folder, a URL or a store object, or a new in-memory one for None. Nothing is opened yet."""
    if store is None:
        return InMemoryStore()
    if isinstance(store, str | os.PathLike):
        key = _adapter_and_location(os.fspath(store))
        with _handles_lock:
            return _handles.setdefault(key, _Handle(*key))
    if isinstance(store, Store):
        return store
    raise SettingsError(f"store must be a folder, a URL or a Store object, not {type(store).__name__}.")


def _adapter_and_location(text: str) -> tuple[str, str]:
    """Messages show only the scheme, since the rest of a URL may hold a password."""
    url = _URL.fullmatch(text.strip())
    if url is None:
        if _URL_MADE_A_PATH.match(text):
            raise SettingsError("store looks like a URL that lost a slash. Pass a URL as a string, not as a Path.")
        return "folder", _absolute(text)
    scheme, transport, rest = url["scheme"].lower(), (url["transport"] or "").lower(), url["rest"]
    if scheme == "folder":
        return scheme, _absolute(rest)
    if scheme not in _adapters():
        known = ", ".join(sorted(set(_adapters()) - {"folder"}))
        raise SettingsError(f"No store adapter is installed for {scheme}:// URLs. Give a folder, or a URL of: {known}.")
    return scheme, f"{scheme}{transport}://{_absolute(rest) if transport == '+file' else rest.rstrip('/')}"


def _absolute(folder: str) -> str:
    if not folder.strip():
        raise SettingsError("store names no folder. Give a path, or None to keep everything in memory.")
    try:
        return str(Path(folder).expanduser().resolve())
    except (OSError, RuntimeError, ValueError) as error:
        raise SettingsError(f"store {folder!r} is not a usable path: {error}") from error


@cache
def _adapters() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="vocabfree.stores")}


@dataclass
class _Opening:
    """One process's use of a store."""

    store: Store | None = None
    needs_binding: bool = False
    calls: int = 0
    close_wanted: bool = False
    closing: bool = False
    state_lock: threading.Lock = field(default_factory=threading.Lock)  # Never held across slow work.
    load_lock: threading.Lock = field(default_factory=threading.Lock)

    async def enter(self) -> None:
        while True:
            with self.state_lock:
                if not self.closing:
                    self.calls += 1
                    return
            await anyio.sleep(_CLOSE_POLL_SECONDS)  # An event would belong to one loop only.

    async def leave(self) -> None:
        """The last call to leave does the closing that anyone asked for."""
        with self.state_lock:
            self.calls -= 1
            if self.calls or not self.close_wanted:
                return
            self.close_wanted, self.closing = False, True
        try:
            if self.store is not None:
                with anyio.CancelScope(shield=True):
                    await self.store.aclose()
        finally:
            self.closing = False


class _Handle:
    """A `Store` that loads its adapter at first use, and again in a forked child."""

    def __init__(self, adapter: str, location: str) -> None:
        self._adapter = adapter
        self.location = location
        self._bound: VectorSpace | None = None
        # A child keeps its parent's entry untouched: finalising it could release the parent's locks.
        self._by_process: dict[int, _Opening] = {}

    def __repr__(self) -> str:
        return f"<{self._adapter} store>"

    async def bind(self, space: VectorSpace) -> None:
        await self._call(lambda store: store.bind(space))
        self._bound = space

    async def space(self) -> VectorSpace | None:
        return await self._call(lambda store: store.space())

    async def writable(self) -> bool:
        return await self._call(lambda store: store.writable())

    async def put(self, partition: Partition, records: Sequence[Record]) -> None:
        await self._call(lambda store: store.put(partition, records))

    async def get(self, partition: Partition, ids: Sequence[str]) -> dict[str, Record]:
        return await self._call(lambda store: store.get(partition, ids))

    async def search(
        self, partition: Partition, queries: Floats, k: int, domains: Collection[str] | None = None
    ) -> list[list[Hit]]:
        return await self._call(lambda store: store.search(partition, queries, k, domains))

    async def scan(
        self, partition: Partition, domains: Collection[str] | None = None, cursor: str | None = None, limit: int = 1000
    ) -> Page:
        return await self._call(lambda store: store.scan(partition, domains, cursor, limit))

    async def delete(self, partition: Partition, ids: Sequence[str]) -> int:
        return await self._call(lambda store: store.delete(partition, ids))

    async def clear(self, partition: Partition, domains: Collection[str] | None = None) -> int:
        return await self._call(lambda store: store.clear(partition, domains))

    async def counts(self, partition: Partition) -> dict[str, int]:
        return await self._call(lambda store: store.counts(partition))

    async def shelves(self) -> list[Partition]:
        return await self._call(lambda store: store.shelves())

    async def aclose(self) -> None:
        """Close now if no call is in flight, and otherwise as soon as none is."""
        opening = self._opening()
        await opening.enter()
        opening.close_wanted = True
        _open_handles.discard(self)
        await opening.leave()

    def _opening(self) -> _Opening:
        process = os.getpid()
        return self._by_process.get(process) or self._by_process.setdefault(
            process, _Opening(needs_binding=self._bound is not None)
        )

    async def _call(self, work: Callable[[Store], Awaitable[T]]) -> T:
        opening = self._opening()
        await opening.enter()
        _open_handles.add(self)
        try:
            store = opening.store
            if store is None:
                store = await anyio.to_thread.run_sync(self._load, opening)
            if opening.needs_binding and self._bound is not None:
                await store.bind(self._bound)
                opening.needs_binding = False
            return await work(store)
        finally:
            with suppress(StoreError):  # Someone else's failed close is no failure of this call.
                await opening.leave()

    def _load(self, opening: _Opening) -> Store:
        with opening.load_lock:
            if opening.store is None:
                try:
                    open_location: Callable[[str], Store] = _adapters()[self._adapter].load()
                except (KeyError, ImportError) as error:
                    raise MissingDependencyError(
                        f"The {self._adapter} store adapter cannot be loaded ({error!r}). Reinstall its package."
                    ) from error
                opening.store = open_location(self.location)
            return opening.store
