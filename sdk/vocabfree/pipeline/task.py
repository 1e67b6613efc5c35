"""What every task object has in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from copy import copy
from typing import Any, Self, TypedDict
from weakref import WeakKeyDictionary

from vocabfree.captions.caption import StoredCaption
from vocabfree.images.sources import ImageSource
from vocabfree.knowledge.captions import Captions, check_domains, export_captions, list_captions, remove_captions
from vocabfree.knowledge.examples import ExampleRecords, StoredExample
from vocabfree.knowledge.memory import MemoryRecords
from vocabfree.models.profile import Profile, read_profile, shipped_profile
from vocabfree.pipeline.engine import EncodedImage, ViewPlan, load_engine
from vocabfree.pipeline.label_memory import LabelMemory
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.results import Result
from vocabfree.pipeline.stream import Images, Stream
from vocabfree.pipeline.teaching import Examples, ExamplesReport, add_examples
from vocabfree.runtime.workers import in_thread, loaded
from vocabfree.settings import Settings
from vocabfree.stores.in_memory import InMemoryStore
from vocabfree.stores.protocol import Partition, Store
from vocabfree.stores.resolve import open_store

_beside_read_only: WeakKeyDictionary[Store, InMemoryStore] = WeakKeyDictionary()


class Options(TypedDict, total=False):
    """The arguments that every task's `open` takes. docs/api.md describes each."""

    store: str | os.PathLike[str] | Store | None
    namespace: str
    model: str | os.PathLike[str]
    profile: str | os.PathLike[str] | None
    device: str | None
    memory: bool
    memory_size: int
    bank: bool
    domains: Collection[str] | None
    exclude: Collection[str]
    templates: Sequence[str] | None


class Task[S: Settings, K, R: Result](ABC):
    """A subclass says what to encode of an image (`_plan`), and how to turn the vectors into results (`_finish`)."""

    def __init__(self, settings: S, store: str | os.PathLike[str] | Store | None) -> None:
        self._settings, self._store = settings, open_store(store)
        self._opened: tuple[Profile, MemoryRecords] | None = None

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
        return await export_captions(path, self._store, self._settings.namespace, domain)

    async def add_examples(
        self, examples: Examples, *, domain: str | None = None, on_progress: Callable[[int], None] | None = None
    ) -> ExamplesReport:
        """Teach things from photos of them, which count from the next image on.

        `examples` is `Example`s, a folder with a folder of photos for each label, or a table of `file` and `label`.
        """
        return await add_examples(await self._namer(), examples, domain, on_progress)

    def list_examples(self, *, domain: str | None = None) -> AsyncIterator[StoredExample]:
        return ExampleRecords(self._store, self._settings.namespace).entries(domain)

    async def remove_examples(
        self, names: Collection[str] | str | None = None, *, label: str | None = None, domain: str | None = None
    ) -> int:
        """Remove those that fit all that is given: one of these names or ids, the label and the domain."""
        return await ExampleRecords(self._store, self._settings.namespace).remove(names, label, domain)

    async def export_examples(self, path: str | os.PathLike[str], *, domain: str | None = None) -> int:
        """Write the examples' names and labels to a CSV file. Returns how many."""
        return await ExampleRecords(self._store, self._settings.namespace).export(path, domain)

    async def domains(self) -> dict[str, int]:
        """The number of captions in each domain."""
        return await self._store.counts(Partition(self._settings.namespace, "captions"))

    async def prepare(self) -> None:
        """Fetch, build and load whatever this object may need, so that later calls wait for none of it."""
        namer = await self._namer()
        await in_thread("texts", namer.engine.encoder.encode_texts, ["a photo"])
        if self._settings.bank:
            bank = await namer.bank()
            for branch in bank.taxonomy.branches:
                await loaded(bank.branch, branch)

    async def aclose(self) -> None:
        """Let go of the store's files and connections. Everything is saved already, and later calls still work."""
        await self._store.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @abstractmethod
    async def _plan(self, namer: Namer) -> ViewPlan[K]:
        """Called once for each image or stream. It may load models, off the event loop."""

    @abstractmethod
    async def _finish(self, namer: Namer, encoded: list[EncodedImage[K]]) -> Sequence[R]:
        """A result for each of a few images, in order."""

    async def _one(self, image: ImageSource) -> R:
        namer = await self._namer()
        encoded = await namer.engine.encode(image, await self._checked_plan(namer))
        return (await self._results(namer, [encoded]))[0]

    def _stream(self, images: Images, ordered: bool) -> Stream[R]:
        return Stream(images, self._namer, self._checked_plan, self._results, ordered)

    async def _results(self, namer: Namer, images: list[EncodedImage[K]]) -> list[R]:
        results = zip(images, await self._finish(namer, images), strict=True)
        return [result.model_copy(update={"source": each.source, "index": each.index}) for each, result in results]

    async def _checked_plan(self, namer: Namer) -> ViewPlan[K]:
        await check_domains(self._store, self._settings.namespace, self._settings.domains, ["captions", "examples"])
        return await self._plan(namer)

    def _with(self, **overrides: Any) -> Self:
        """This object with one call's arguments for its settings. The store is the same."""
        settings = self._settings.overridden(**overrides)
        if settings is self._settings:
            return self
        other = copy(self)
        other._settings = settings
        return other

    async def _namer(self) -> Namer:
        settings = self._settings
        engine = await loaded(load_engine, settings.model, settings.device)
        if self._opened is None:
            checkpoint, local = engine.encoder.checkpoint, None
            if settings.profile:
                profile = await in_thread("files", read_profile, settings.profile, checkpoint)
            else:
                profile = await loaded(shipped_profile, checkpoint)
            await self._store.bind(checkpoint.space)
            if not await self._store.writable():
                local = _beside_read_only.setdefault(self._store, InMemoryStore())
                await local.bind(checkpoint.space)
            self._opened = profile, MemoryRecords(self._store, settings.namespace, local)
        return Namer(engine, self._opened[0], settings, self._store, self._opened[1])
