"""One name for each image."""

from collections.abc import Callable, Collection
from typing import Literal, Self, Unpack

import numpy as np

from vocabfree.errors import SettingsError
from vocabfree.images.sources import ImageSource
from vocabfree.pipeline.classification import Classification
from vocabfree.pipeline.collection import Member, members_of, name_collection
from vocabfree.pipeline.engine import EncodedImage, ViewPlan
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.results import Failure
from vocabfree.pipeline.stream import Images, Stream
from vocabfree.pipeline.task import Options, Task
from vocabfree.settings import Granularity, Settings

type Recipe = Literal["default", "cased", "uppercased"]


class _ClassifierSettings(Settings):
    method: Recipe = "default"


class Classifier(Task[_ClassifierSettings, str, Classification]):
    """Names images with no list of classes. A call's `granularity`, `domains` and `bank` override those of `open`."""

    @classmethod
    def open(cls, *, method: Recipe = "default", granularity: Granularity = "auto", **options: Unpack[Options]) -> Self:
        """Checks the arguments and does nothing slow: the model loads at first use, once a process."""
        store = options.pop("store", None)
        return cls(_ClassifierSettings.checked(method=method, granularity=granularity, **options), store)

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
        if self._settings.method != "default":
            raise SettingsError(
                f"method={self._settings.method!r} names each image alone. Use the default method, or stream()."
            )
        task = self._with(granularity=granularity, domains=domains, bank=bank)
        items = await task._members(images, on_progress)
        named = iter(await name_collection(await task._namer(), [each for each in items if isinstance(each, Member)]))
        return [each if isinstance(each, Failure) else next(named) for each in items]

    async def _members(self, images: Images, on_progress: Callable[[int], None] | None) -> list[Member | Failure]:
        items = []
        async with Stream(images, self._namer, self._checked_plan, members_of, ordered=True) as stream:
            async for item in stream:
                items.append(item)
                if on_progress:
                    on_progress(1)
        return items

    async def _namer(self) -> Namer:
        if self._settings.method == "default":
            return await super()._namer()
        from vocabfree.papers.cased import cased_namer

        return cased_namer(await super()._namer(), self._settings.method)

    async def _plan(self, namer: Namer) -> ViewPlan[str]:
        return namer.engine.whole_image

    async def _finish(self, namer: Namer, encoded: list[EncodedImage[str]]) -> list[Classification]:
        namings = await namer.name(
            np.concatenate([each.vectors.pooled for each in encoded]), [each.kept for each in encoded], remember=True
        )
        return [Classification(**dict(naming)) for naming in namings]
