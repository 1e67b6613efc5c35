"""From a `store=` argument to the one handle that a process has on that store."""

import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import anyio
import anyio.to_thread

from vocabfree.errors import MissingDependencyError, SettingsError, StoreError
from vocabfree.runtime.process import lock_awaited_by_forks, once_per_process
from vocabfree.stores.forwarding import ForwardingStore
from vocabfree.stores.in_memory import InMemoryStore
from vocabfree.stores.protocol import Store, VectorSpace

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
    bound: VectorSpace | None = None
    calls: int = 0
    close_wanted: bool = False
    closing: bool = False
    state_lock: threading.Lock = field(default_factory=threading.Lock)  # Never held across slow work.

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


class _Handle(ForwardingStore):
    """A `Store` that loads its adapter at first use, and again in a forked child."""

    def __init__(self, adapter: str, location: str) -> None:
        self._adapter = adapter
        self.location = location  # `copy_store` marks its copies with a hash of this
        self._bound: VectorSpace | None = None
        self._opening = once_per_process(_Opening)
        self._load = once_per_process(partial(_load, adapter, location))

    def __repr__(self) -> str:
        return f"<{self._adapter} store>"

    async def bind(self, space: VectorSpace) -> None:
        await super().bind(space)
        self._bound = self._opening().bound = space

    async def aclose(self) -> None:
        """Close now if no call is in flight, and otherwise as soon as none is."""
        opening = self._opening()
        await opening.enter()
        opening.close_wanted = True
        _open_handles.discard(self)
        await opening.leave()

    async def _call(self, method: str, *arguments: object) -> Any:
        opening = self._opening()
        await opening.enter()
        _open_handles.add(self)
        try:
            if opening.store is None:
                opening.store = await anyio.to_thread.run_sync(self._load)
            if self._bound is not None and opening.bound is None:  # in a forked child
                await opening.store.bind(self._bound)
                opening.bound = self._bound
            return await getattr(opening.store, method)(*arguments)
        finally:
            with suppress(StoreError):  # Someone else's failed close is no failure of this call.
                await opening.leave()


def _load(adapter: str, location: str) -> Store:
    try:
        open_location: Callable[[str], Store] = _adapters()[adapter].load()
    except (KeyError, ImportError) as error:
        raise MissingDependencyError(
            f"The {adapter} store adapter cannot be loaded ({error!r}). Reinstall its package."
        ) from error
    return open_location(location)
