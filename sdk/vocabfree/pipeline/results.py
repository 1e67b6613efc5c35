"""What every task returns for an image: a result, or in a stream or a collection, a failure."""

from typing import Annotated

from pydantic import PlainSerializer

from vocabfree.errors import ImageError, encodable
from vocabfree.images.decode import decode
from vocabfree.images.sources import ImageSource
from vocabfree.pipeline.cards import Card, data_url, notebook_html
from vocabfree.results import Frozen

_NOTEBOOK_SIDE = 256
type _Error = Annotated[ImageError, PlainSerializer(lambda error: encodable(str(error)), return_type=str)]


class Item(Frozen):
    source: Annotated[str, PlainSerializer(encodable, when_used="json")] | None = None
    """The image's path as it was given, or None if it has none."""
    index: int = 0
    """The image's position in its stream or collection."""
    error: _Error | None = None

    @property
    def title(self) -> str:
        return self.source or f"image {self.index}"

    def card(self) -> Card:
        """What notebooks and reports show of it."""
        return Card([], {}, {}, error=str(self.error or ""))

    def thumbnail(self, side: int, image: ImageSource | None = None) -> str:
        """A data URL of `image`, or else of the file at `source`. Empty if there is none to read."""
        source = self.source if image is None else image
        if self.error or source is None:
            return ""
        try:
            return decode(source, lambda picture: data_url(picture, side), side // 2).value
        except ImageError:
            return ""

    def _repr_html_(self) -> str | None:
        return notebook_html(self.card(), self.title, self.thumbnail(_NOTEBOOK_SIDE))


class Failure(Item):
    """An image of a stream or a collection that could not be read."""

    error: _Error


class Result(Item):
    error: None = None
    """Always None, so that `if item.error` tells a `Failure` from a result."""
