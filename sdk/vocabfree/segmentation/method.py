"""What the `Segmenter` asks of each of its methods."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image

from vocabfree.arrays import Pixels
from vocabfree.runtime.workers import in_thread
from vocabfree.segmentation.drawing import PICTURE_SIDE, reduced
from vocabfree.segmentation.everyday import Entry
from vocabfree.segmentation.given import given_entries
from vocabfree.segmentation.painting import Painting
from vocabfree.tasks.engine import Look, Seen
from vocabfree.tasks.namer import Namer

_LEAST_SIDE = 512


@dataclass(frozen=True)
class Method(ABC):
    labels: tuple[str, ...] | None
    other: bool

    @abstractmethod
    async def look(self, namer: Namer) -> Look[Image.Image]:
        """Loads the method's models. What it keeps of an image is the reduced picture."""

    @abstractmethod
    async def paint(self, namer: Namer, seen: Seen[Image.Image]) -> Painting: ...

    async def _given(self, namer: Namer) -> list[Entry]:
        encoder, templates = namer.engine.encoder, namer.settings.templates
        return await in_thread("labels", given_entries, encoder, self.labels, self.other, templates)

    @staticmethod
    def _looking(
        namer: Namer, cut: Callable[[Image.Image, tuple[int, int]], list[Pixels]], views: int, *, patches: bool = False
    ) -> Look[Image.Image]:
        def views_and_picture(whole: Image.Image) -> tuple[list[Pixels], Image.Image]:
            picture = whole.resize(reduced(whole.size, PICTURE_SIDE), Image.Resampling.BICUBIC)
            return cut(picture, namer.engine.encoder.checkpoint.preprocessing.size), picture

        return Look(views_and_picture, _LEAST_SIDE, views, patches)
