"""Named regions for each image."""

from collections.abc import Collection, Iterable
from typing import Literal, Self, TypeAlias, Unpack

import anyio
from PIL import Image
from pydantic import InstanceOf

from vocabfree.errors import SettingsError
from vocabfree.images.sources import ImageSource
from vocabfree.labels import checked_labels
from vocabfree.runtime.workers import in_thread
from vocabfree.segmentation.dense import DenseMethod
from vocabfree.segmentation.given import with_other
from vocabfree.segmentation.method import Method
from vocabfree.segmentation.painting import enlarge
from vocabfree.segmentation.paper import Candidates, DenseCased, OpenVocabularySegmenter, SamCased
from vocabfree.segmentation.results import Segmentation
from vocabfree.settings import Granularity, Options, Settings
from vocabfree.tasks.base import Task
from vocabfree.tasks.engine import Look, Seen
from vocabfree.tasks.namer import Namer
from vocabfree.tasks.stream import Images, Stream

MethodName: TypeAlias = Literal["default", "densecased", "sam", "candidates"]


class _SegmenterSettings(Settings):
    method: MethodName = "default"
    labels: tuple[str, ...] | None = None
    other: bool = True
    segmenter: str | InstanceOf[OpenVocabularySegmenter] | None = None


class Segmenter(Task[_SegmenterSettings, Image.Image, Segmentation]):
    """Splits images into named regions. A call's `granularity`, `domains` and `bank` override those of `open`."""

    @classmethod
    def open(
        cls,
        *,
        labels: Iterable[str] | None = None,
        other: bool = True,
        method: MethodName = "default",
        segmenter: OpenVocabularySegmenter | str | None = None,
        granularity: Granularity = "auto",
        **options: Unpack[Options],
    ) -> Self:
        """Checks the arguments and does nothing slow: the models load at first use, once a process."""
        store = options.pop("store", None)
        given = None if labels is None else checked_labels(labels)
        settings = _SegmenterSettings.checked(
            labels=given, other=other, method=method, segmenter=segmenter, granularity=granularity, **options
        )
        if segmenter is not None and method != "candidates":
            raise SettingsError(f"segmenter= cannot be used with method={method!r}: it is for method='candidates'.")
        return cls(settings, store, "default" if method == "default" else "cased")

    async def segment(
        self,
        image: ImageSource,
        *,
        granularity: Granularity | None = None,
        domains: Collection[str] | None = None,
        bank: bool | None = None,
    ) -> Segmentation:
        """Segment a path, bytes, a binary file, a PIL image or an array. Raises `ImageError` if it cannot be read."""
        return await self._with(granularity=granularity, domains=domains, bank=bank)._one(image)

    def stream(
        self,
        images: Images,
        *,
        ordered: bool = True,
        granularity: Granularity | None = None,
        domains: Collection[str] | None = None,
        bank: bool | None = None,
    ) -> Stream[Segmentation]:
        """A result or a `Failure` for each image of a folder, or of a sync or async iterable of any length."""
        return self._with(granularity=granularity, domains=domains, bank=bank)._stream(images, ordered)

    async def prepare(self) -> None:
        await super().prepare()
        await self._look(await self._namer())

    @property
    def _method(self) -> Method:
        settings = self._settings
        if settings.method == "candidates":
            return Candidates(settings.labels, settings.other, settings.segmenter)
        methods: dict[str, type[Method]] = {"default": DenseMethod, "densecased": DenseCased, "sam": SamCased}
        return methods[settings.method](settings.labels, settings.other)

    async def _look(self, namer: Namer) -> Look[Image.Image]:
        return await self._method.look(namer)

    async def _finish(self, namer: Namer, seen: list[Seen[Image.Image]]) -> list[Segmentation]:
        results: dict[int, Segmentation] = {}

        async def finish(place: int) -> None:
            results[place] = await self._result(namer, seen[place])

        try:
            async with anyio.create_task_group() as group:
                for place in range(len(seen)):
                    group.start_soon(finish, place)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from errors.exceptions[0].__cause__
        return [results[place] for place in range(len(seen))]

    async def _result(self, namer: Namer, seen: Seen[Image.Image]) -> Segmentation:
        painting, labels = await self._method.paint(namer, seen), self._settings.labels
        if labels is None:
            pins = await namer.pins(set(painting.names))
            painting = painting._replace(names=[pins.get(name, name) for name in painting.names])
        elif self._settings.other:
            labels = with_other(labels)
        result = await in_thread("segmenting", enlarge, painting, seen.size, labels)
        return result.model_copy(update={"source": seen.source, "index": seen.index, "picture": seen.kept})
