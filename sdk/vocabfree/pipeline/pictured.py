"""What the results that are drawn on their picture have in common."""

import io
from abc import ABC, abstractmethod

from PIL import Image
from pydantic import Field

from vocabfree.images.sources import ImageSource
from vocabfree.pipeline.cards import data_url
from vocabfree.pipeline.results import Result


def png_bytes(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


class PicturedResult(Result, ABC):
    orientation: int = Field(default=1, repr=False)
    """The EXIF orientation that turned the file's pixels upright. 1 means that they were upright already."""
    picture: Image.Image | None = Field(default=None, repr=False, exclude=True)
    """A reduced copy of the image, for `overlay`. It is not serialised."""

    @abstractmethod
    def overlay(self, *, legend: bool = True) -> Image.Image: ...

    def thumbnail(self, side: int, image: ImageSource | None = None) -> str:
        return data_url(self.overlay(legend=False), side)

    def _repr_html_(self) -> None:
        """So that a notebook shows the overlay."""

    def _repr_png_(self) -> bytes:
        return png_bytes(self.overlay())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    @abstractmethod
    def _key(self) -> tuple[object, ...]:
        """What equal results share, which leaves out the picture."""
