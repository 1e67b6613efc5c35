"""A new task on the core: name each quadrant of an image. docs/extending.md walks through it."""

from pathlib import Path
from typing import Self, Unpack

import anyio
import typer
from PIL import Image

from vocabfree import Stream
from vocabfree.images.sources import ImageSource
from vocabfree.pipeline.engine import EncodedImage, ViewPlan
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.results import Result
from vocabfree.pipeline.stream import Images
from vocabfree.pipeline.task import Options, Task
from vocabfree.pipeline.views import cut_boxes
from vocabfree.results import Naming
from vocabfree.settings import Settings

# Left, top, right and bottom, as fractions of the picture.
BOXES = {
    "top left": (0, 0, 0.5, 0.5),
    "top right": (0.5, 0, 1, 0.5),
    "bottom left": (0, 0.5, 0.5, 1),
    "bottom right": (0.5, 0.5, 1, 1),
}


class Quadrants(Result):
    names: dict[str, Naming]


class QuadrantNamer(Task[Settings, None, Quadrants]):
    """Names the four quarters of a contact sheet, a collage or a split screen."""

    @classmethod
    def open(cls, **options: Unpack[Options]) -> Self:
        store = options.pop("store", None)
        return cls(Settings.checked(**options), store)

    async def name(self, image: ImageSource) -> Quadrants:
        return await self._one(image)

    def stream(self, images: Images, *, ordered: bool = True) -> Stream[Quadrants]:
        return self._stream(images, ordered)

    async def _plan(self, namer: Namer) -> ViewPlan[None]:
        size = namer.engine.view_size

        def cut(picture: Image.Image):
            return cut_boxes(picture, size, list(BOXES.values())), None

        return ViewPlan(cut, least_side=2 * max(size), views=len(BOXES))

    async def _finish(self, namer: Namer, encoded: list[EncodedImage[None]]) -> list[Quadrants]:
        namings = [await namer.name(image.vectors.pooled) for image in encoded]
        return [Quadrants(names=dict(zip(BOXES, each, strict=True))) for each in namings]


async def show(photos: Path, store: str | None) -> None:
    async with QuadrantNamer.open(store=store) as task:
        async for item in task.stream(photos):
            if item.error:
                print(item.error)
                continue
            for place, naming in item.names.items():
                print(f"{item.source}, {place}: {naming.label} ({naming.score:.2f})")


def main(photos: Path, store: str | None = None) -> None:
    """Name each quadrant of every image in the folder PHOTOS, with the captions in --store if there is one."""
    anyio.run(show, photos, store)


if __name__ == "__main__":
    typer.run(main)
