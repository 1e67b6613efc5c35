"""Named regions for each image."""

from collections.abc import Collection, Iterable
from typing import Literal, Self, TypeAlias, Unpack

from PIL import Image

from vocabfree.images.sources import ImageSource
from vocabfree.labels import checked_labels
from vocabfree.runtime.workers import in_thread
from vocabfree.segmentation.dense import DenseMethod
from vocabfree.segmentation.method import Method
from vocabfree.segmentation.painting import enlarge
from vocabfree.segmentation.results import Segmentation
from vocabfree.settings import Granularity, Options, Settings
from vocabfree.tasks.base import Task
from vocabfree.tasks.engine import Look, Seen
from vocabfree.tasks.namer import Namer
from vocabfree.tasks.stream import Images, Stream

MethodName: TypeAlias = Literal["default"]


class _SegmenterSettings(Settings):
    method: MethodName = "default"
    labels: tuple[str, ...] | None = None
    other: bool = True


class Segmenter(Task[_SegmenterSettings, Image.Image, Segmentation]):
    """Splits images into named regions. A call's `granularity`, `domains` and `bank` override those of `open`."""

    @classmethod
    def open(
        cls,
        *,
        labels: Iterable[str] | None = None,
        other: bool = True,
        method: MethodName = "default",
        granularity: Granularity = "auto",
        **options: Unpack[Options],
    ) -> Self:
        """Checks the arguments and does nothing slow: the models load at first use, once a process."""
        store = options.pop("store", None)
        given = None if labels is None else checked_labels(labels)
        settings = _SegmenterSettings.checked(
            labels=given, other=other, method=method, granularity=granularity, **options
        )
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
        await self._look(await self._namer())

    @property
    def _method(self) -> Method:
        return DenseMethod(self._settings.labels)

    async def _look(self, namer: Namer) -> Look[Image.Image]:
        return await self._method.look(namer)

    async def _finish(self, namer: Namer, seen: list[Seen[Image.Image]]) -> list[Segmentation]:
        results = []
        for each in seen:
            painting = await self._method.paint(namer, each)
            result = await in_thread("segmenting", enlarge, painting, each.size, self._settings.labels)
            results.append(result.model_copy(update={"source": each.source, "index": each.index, "picture": each.kept}))
        return results
