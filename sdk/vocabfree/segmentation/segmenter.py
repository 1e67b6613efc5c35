"""Named regions for each image."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Self, Unpack

from PIL import Image

from vocabfree.errors import SettingsError
from vocabfree.images.sources import ImageSource
from vocabfree.labels import checked_labels
from vocabfree.pipeline.engine import EncodedImage, ViewPlan
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.stream import Images, Stream
from vocabfree.pipeline.task import Options, Task
from vocabfree.runtime.workers import concurrently, in_thread
from vocabfree.segmentation.default import DefaultMethod
from vocabfree.segmentation.given import with_other
from vocabfree.segmentation.label_map import enlarge
from vocabfree.segmentation.results import Segmentation
from vocabfree.segmentation.settings import MethodName, OpenVocabularySegmenter, SegmenterSettings
from vocabfree.settings import Granularity


class Segmenter(Task[SegmenterSettings, Image.Image, Segmentation]):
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
        settings = SegmenterSettings.checked(
            labels=given, other=other, method=method, segmenter=segmenter, granularity=granularity, **options
        )
        if segmenter is not None and method != "candidates":
            raise SettingsError(f"segmenter= cannot be used with method={method!r}: it is for method='candidates'.")
        return cls(settings, store)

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
        await self._plan(await self._namer())

    def _method(self, namer: Namer) -> DefaultMethod:
        if self._settings.method == "default":
            return DefaultMethod(namer, self._settings)
        from vocabfree.segmentation.paper_method import PaperMethod

        return PaperMethod(namer, self._settings)

    async def _plan(self, namer: Namer) -> ViewPlan[Image.Image]:
        return await self._method(namer).plan()

    async def _finish(self, namer: Namer, encoded: list[EncodedImage[Image.Image]]) -> list[Segmentation]:
        return await concurrently(partial(self._result, namer), encoded)

    async def _result(self, namer: Namer, encoded: EncodedImage[Image.Image]) -> Segmentation:
        small, labels = await self._method(namer).label_map(encoded), self._settings.labels
        if labels is None:
            pins = await namer.pins(set(small.names))
            small = small._replace(names=[pins.get(name, name) for name in small.names])
        elif self._settings.other:
            labels = with_other(labels)
        result = await in_thread("segmenting", enlarge, small, encoded.size, labels)
        return result.model_copy(update={"picture": encoded.kept, "orientation": encoded.orientation})
