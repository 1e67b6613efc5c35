"""One name for each image."""

from collections.abc import Callable, Collection
from typing import Self, Unpack

import numpy as np

from vocabfree.errors import SettingsError
from vocabfree.images.sources import ImageSource
from vocabfree.results import Classification, Failure
from vocabfree.settings import Granularity, Options, Settings
from vocabfree.tasks.base import Task
from vocabfree.tasks.collection import Glimpse, glimpse, name_collection
from vocabfree.tasks.engine import Look, Seen
from vocabfree.tasks.namer import Namer, Recipe
from vocabfree.tasks.stream import Images, Stream


class _ClassifierSettings(Settings):
    method: Recipe = "default"


class Classifier(Task[_ClassifierSettings, str, Classification]):
    """Names images with no list of classes. A call's `granularity`, `domains` and `bank` override those of `open`."""

    @classmethod
    def open(cls, *, method: Recipe = "default", granularity: Granularity = "auto", **options: Unpack[Options]) -> Self:
        """Checks the arguments and does nothing slow: the model loads at first use, once a process."""
        store = options.pop("store", None)
        return cls(_ClassifierSettings.checked(method=method, granularity=granularity, **options), store, method)

    async def classify(
        self,
        image: ImageSource,
        *,
        granularity: Granularity | None = None,
        domains: Collection[str] | None = None,
        bank: bool | None = None,
    ) -> Classification:
        """Name a path, bytes, a binary file, a PIL image or an array. Raises `ImageError` if it cannot be read."""
        return await self._with(granularity=granularity, domains=domains, bank=bank)._one(image)

    def stream(
        self,
        images: Images,
        *,
        ordered: bool = True,
        granularity: Granularity | None = None,
        domains: Collection[str] | None = None,
        bank: bool | None = None,
    ) -> Stream[Classification]:
        """A result or a `Failure` for each image of a folder, or of a sync or async iterable of any length."""
        return self._with(granularity=granularity, domains=domains, bank=bank)._stream(images, ordered)

    async def classify_collection(
        self,
        images: Images,
        *,
        granularity: Granularity | None = None,
        domains: Collection[str] | None = None,
        bank: bool | None = None,
        on_progress: Callable[[int], None] | None = None,
    ) -> list[Classification | Failure]:
        """Name a whole set with one vocabulary, so that images of one thing get one name. The order is kept."""
        if self._recipe != "default":
            raise SettingsError(f"method={self._recipe!r} names each image alone. Use the default method, or stream().")
        task = self._with(granularity=granularity, domains=domains, bank=bank)
        items = await task._glimpses(images, on_progress)
        named = iter(await name_collection(await task._namer(), [each for each in items if isinstance(each, Glimpse)]))
        return [each if isinstance(each, Failure) else next(named) for each in items]

    async def _glimpses(self, images: Images, on_progress: Callable[[int], None] | None) -> list[Glimpse | Failure]:
        items = []
        async with Stream(images, self._namer, self._checked_look, glimpse, ordered=True) as stream:
            async for item in stream:
                items.append(item)
                if on_progress:
                    on_progress(1)
        return items

    async def _look(self, namer: Namer) -> Look[str]:
        return namer.engine.whole_image

    async def _finish(self, namer: Namer, seen: list[Seen[str]]) -> list[Classification]:
        namings = await namer.name(np.concatenate([each.vectors.pooled for each in seen]), [each.kept for each in seen])
        return [
            Classification(source=each.source, index=each.index, **naming._asdict())
            for each, naming in zip(seen, namings, strict=True)
        ]
