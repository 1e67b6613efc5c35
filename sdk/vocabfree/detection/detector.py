"""The separate objects in each image."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Annotated, Self, Unpack

from PIL import Image
from pydantic import Field

from vocabfree.detection.finding import Found, find_objects
from vocabfree.detection.queries import Queries, load_queries
from vocabfree.detection.results import DetectedObject, Detection
from vocabfree.errors import SettingsError
from vocabfree.images.sources import ImageSource
from vocabfree.labels import checked_labels
from vocabfree.models.owl import load_owl
from vocabfree.models.sam import load_sam
from vocabfree.pipeline.engine import EncodedImage, ViewPlan
from vocabfree.pipeline.namer import NO_CAPTIONS, Namer
from vocabfree.pipeline.stream import Images, Stream
from vocabfree.pipeline.task import Options, Task
from vocabfree.pipeline.views import reduced
from vocabfree.runtime.workers import concurrently, in_thread, loaded
from vocabfree.settings import Granularity, Settings

MIN_SCORE = 0.4

_LEAST_SIDE, _MOST_PIXELS = 1536, 8_000_000  # enough for the smallest tiles


class DetectorSettings(Settings):
    labels: tuple[str, ...] | None = None
    min_score: Annotated[float, Field(ge=0, le=1)] = MIN_SCORE


class Detector(Task[DetectorSettings, Image.Image, Detection]):
    """Finds, names and outlines each thing in an image. A call's arguments override those of `open`."""

    @classmethod
    def open(
        cls,
        *,
        labels: Iterable[str] | None = None,
        min_score: float = MIN_SCORE,
        granularity: Granularity = "auto",
        **options: Unpack[Options],
    ) -> Self:
        """Checks the arguments and does nothing slow: the models load at first use, once a process."""
        store, given = options.pop("store", None), None if labels is None else checked_labels(labels)
        return cls(
            DetectorSettings.checked(labels=given, min_score=min_score, granularity=granularity, **options), store
        )

    async def detect(
        self,
        image: ImageSource,
        *,
        min_score: float | None = None,
        granularity: Granularity | None = None,
        domains: Collection[str] | None = None,
        bank: bool | None = None,
    ) -> Detection:
        """Take a path, bytes, a binary file, a PIL image or an array. Raises `ImageError` if it cannot be read."""
        return await self._with(min_score=min_score, granularity=granularity, domains=domains, bank=bank)._one(image)

    def stream(
        self,
        images: Images,
        *,
        ordered: bool = True,
        min_score: float | None = None,
        granularity: Granularity | None = None,
        domains: Collection[str] | None = None,
        bank: bool | None = None,
    ) -> Stream[Detection]:
        """A result or a `Failure` for each image of a folder, or of a sync or async iterable of any length."""
        task = self._with(min_score=min_score, granularity=granularity, domains=domains, bank=bank)
        return task._stream(images, ordered)

    async def prepare(self) -> None:
        await super().prepare()
        await self._plan(await self._namer())

    async def _plan(self, namer: Namer) -> ViewPlan[Image.Image]:
        await self._queries(namer)
        for load in (load_owl, load_sam):
            await loaded(load, namer.engine.encoder.device)
        views = max(4, namer.engine.encoder.batch_size // 8)  # few at once on a GPU too, since each keeps up to 24 MB
        return ViewPlan(lambda picture: ([], _bounded(picture)), _LEAST_SIDE, views)

    async def _finish(self, namer: Namer, encoded: list[EncodedImage[Image.Image]]) -> list[Detection]:
        return await concurrently(partial(self._result, namer), encoded)

    async def _queries(self, namer: Namer) -> tuple[Queries, bool]:
        """And whether things were taught. Their labels may be codes, so the bank's names have to find their boxes."""
        settings, is_taught = self._settings, await namer.is_taught()
        if not (settings.labels or settings.bank or is_taught):
            raise SettingsError(NO_CAPTIONS)
        wanted = settings.labels or (), settings.templates, is_taught or not settings.labels
        return await in_thread("loading", load_queries, namer.engine.encoder, *wanted), is_taught

    async def _found(self, namer: Namer, image: EncodedImage[Image.Image]) -> Found:
        queries, is_taught = await self._queries(namer)
        return await find_objects(namer, queries, image.kept, image.size, self._settings.min_score, is_taught)

    async def _result(self, namer: Namer, image: EncodedImage[Image.Image]) -> Detection:
        settings, found, objects = self._settings, await self._found(namer, image), []
        pins = {} if settings.labels else await namer.pins({name for each in found.lineages for name in each})
        level = 0 if settings.labels else {"coarse": -1, "basic": -2}.get(settings.granularity, 0)
        for lineage, mask, score in zip(found.lineages, found.masks, found.scores(namer.profile), strict=True):
            label, *broader = dict.fromkeys(pins.get(name, name) for name in lineage[level:])
            if score >= settings.min_score and all(map(namer.allows, lineage)):
                objects.append(
                    DetectedObject(label=label, score=score, box=mask.box, mask=mask, broader=tuple(broader))
                )
        picture = await in_thread("detecting", image.kept.resize, reduced(image.kept.size))
        best_first = tuple(sorted(objects, key=lambda each: -each.score))
        return Detection(objects=best_first, size=image.size, orientation=image.orientation, picture=picture)


def _bounded(picture: Image.Image) -> Image.Image:
    scale = (_MOST_PIXELS / (picture.width * picture.height)) ** 0.5
    size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    return picture.resize(size, Image.Resampling.BILINEAR) if scale < 1 else picture
