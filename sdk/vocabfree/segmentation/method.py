"""What the `Segmenter` asks of each of its methods."""

from typing import Protocol

from PIL import Image

from vocabfree.segmentation.painting import Painting
from vocabfree.tasks.engine import Look, Seen
from vocabfree.tasks.namer import Namer


class Method(Protocol):
    async def look(self, namer: Namer) -> Look[Image.Image]:
        """Loads the method's models. What it keeps of an image is the reduced picture."""

    async def paint(self, namer: Namer, seen: Seen[Image.Image]) -> Painting: ...
