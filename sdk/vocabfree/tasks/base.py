"""What `Classifier`, `Segmenter` and `Tagger` have in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Sequence
from copy import copy
from typing import Any, Generic, Self, TypeVar
from weakref import WeakKeyDictionary

from vocabfree.captions.caption import StoredCaption
from vocabfree.captions.export import export_captions
from vocabfree.captions.partition import Captions, check_domains, list_captions, remove_captions
from vocabfree.images.sources import ImageSource
from vocabfree.runtime.loops import result_of
from vocabfree.runtime.workers import loaded
from vocabfree.settings import Settings
from vocabfree.stores.in_memory import InMemoryStore
from vocabfree.stores.protocol import Partition, Store
from vocabfree.stores.resolve import open_store
from vocabfree.tasks.engine import Look, Seen, load_engine
from vocabfree.tasks.memory import LabelMemory
from vocabfree.tasks.memory_partitions import MemoryPartitions
from vocabfree.tasks.namer import Namer, Recipe
from vocabfree.tasks.stream import Images, Stream

S = TypeVar("S", bound=Settings)
K = TypeVar("K")
R = TypeVar("R")

_beside_read_only: WeakKeyDictionary[Store, InMemoryStore] = WeakKeyDictionary()


class Task(ABC, Generic[S, K, R]):
    """A subclass says what to encode of an image (`_look`), and how to turn the vectors into results (`_finish`)."""

    def __init__(self, settings: S, store: str | os.PathLike[str] | Store | None, recipe: Recipe = "default") -> None:
        self._settings, self._store, self._recipe = settings, open_store(store), recipe
        self._partitions: MemoryPartitions | None = None

    @property
    def memory(self) -> LabelMemory:
        return LabelMemory(self._namer)

    async def add_captions(
        self, captions: Captions, *, domain: str | None = None, on_progress: Callable[[int], None] | None = None
    ) -> int:
        """Teach captions, which count from the next image on. Returns how many the domain did not have already.

        Without `domain`, a `StoredCaption` goes to its own, and any other caption to "default".
        They are stored a few hundred at a time, and `on_progress` is told how many each time. After an error or an
        interruption, add them all again: those that were stored are not encoded twice.
        """
        return await (await self._namer()).corpus.add(captions, domain, on_progress)

    async def remove_captions(self, captions: Captions | None = None, *, domain: str | None = None) -> int:
        """Remove a whole domain, or these captions from one domain or from all. Returns how many were removed."""
        return await remove_captions(self._store, self._settings.namespace, captions, domain)

    def list_captions(self, *, domain: str | None = None) -> AsyncIterator[StoredCaption]:
        return list_captions(self._store, self._settings.namespace, None if domain is None else [domain])

    async def export_captions(self, path: str | os.PathLike[str], *, domain: str | None = None) -> int:
        """Write the captions in the format that the file's extension names. Returns how many."""
        await check_domains(self._store, self._settings.namespace, None if domain is None else [domain])
        return await export_captions(path, self._store, self._settings.namespace, domain)

    async def domains(self) -> dict[str, int]:
        """The number of captions in each domain."""
        return await self._store.counts(Partition(self._settings.namespace, "captions"))

    async def prepare(self) -> None:
        """Fetch, build and load whatever this object may need, so that later calls wait for none of it."""
        engine = (await self._namer()).engine
        await engine.encode_texts(["a photo"])
        if self._settings.bank:
            await engine.bank()

    async def aclose(self) -> None:
        """Let go of the store's files and connections. Everything is saved already, and later calls still work."""
        await self._store.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @abstractmethod
    async def _look(self, namer: Namer) -> Look[K]:
        """Called once for each image or stream. It may load models, off the event loop."""

    @abstractmethod
    async def _finish(self, namer: Namer, seen: list[Seen[K]]) -> Sequence[R]:
        """A result for each of a few images, in order."""

    async def _one(self, image: ImageSource) -> R:
        namer = await self._namer()
        seen = await result_of(namer.engine.start(image, await self._checked_look(namer)).seen)
        return (await self._finish(namer, [seen]))[0]

    def _stream(self, images: Images, ordered: bool) -> Stream[R]:
        return Stream(images, self._namer, self._checked_look, self._finish, ordered)

    async def _checked_look(self, namer: Namer) -> Look[K]:
        await check_domains(self._store, self._settings.namespace, self._settings.domains)
        return await self._look(namer)

    def _with(self, **overrides: Any) -> Self:
        """This object with one call's arguments for its settings. The store is the same."""
        settings = self._settings.overridden(**overrides)
        if settings is self._settings:
            return self
        other = copy(self)
        other._settings = settings
        return other

    async def _namer(self) -> Namer:
        engine = await loaded(load_engine, self._settings.model, self._settings.device)
        if self._partitions is None:
            space = engine.encoder.checkpoint.space
            await self._store.bind(space)
            local = None
            if not await self._store.writable():
                local = _beside_read_only.setdefault(self._store, InMemoryStore())
                await local.bind(space)
            self._partitions = MemoryPartitions(self._store, self._settings.namespace, local)
        return Namer(engine, self._store, self._partitions, self._settings, self._recipe)
