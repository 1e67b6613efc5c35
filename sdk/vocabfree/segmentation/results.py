"""What the `Segmenter` returns."""

import base64
import io
from typing import Annotated, Any

import numpy as np
from PIL import Image
from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from vocabfree.images.sources import ImageSource
from vocabfree.pipeline.cards import Card, Line, data_url
from vocabfree.pipeline.results import Result
from vocabfree.results import Frozen
from vocabfree.segmentation.drawing import Mask, colour, draw_overlay, index_image


def _png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def _mask_to_text(mask: Mask) -> str:
    return base64.b64encode(_png(index_image(mask))).decode()


def _mask_from_text(value: Any) -> Any:
    if isinstance(value, str):
        return np.array(Image.open(io.BytesIO(base64.b64decode(value)), formats=["PNG"]))
    return value


def _read_only(mask: Mask) -> Mask:
    view = mask.view()
    view.flags.writeable = False
    return view


class Region(Frozen):
    """All the pixels of one name, whether or not they touch."""

    label: str
    index: int
    """Its value in the mask, and its place in `labels`."""
    score: float
    """From 0 to 1: the name's mean share of the evidence over these pixels. It is not a calibrated probability."""
    area: int
    """In pixels."""
    box: tuple[int, int, int, int]
    """Left, top, right and bottom, as `Image.crop` takes them."""


class Segmentation(Result):
    labels: tuple[str, ...]
    """The names that were found, largest first; or those that were given, in their order, and then "other"."""
    regions: tuple[Region, ...]
    """One for each label that has pixels, largest first."""
    mask: Annotated[
        Mask,
        BeforeValidator(_mask_from_text),
        AfterValidator(_read_only),
        PlainSerializer(_mask_to_text, return_type=str, when_used="json"),
    ] = Field(repr=False)
    """(height, width) of the upright image: value i is `labels[i]`. In JSON it is a PNG, in base 64."""
    picture: Image.Image | None = Field(default=None, repr=False, exclude=True)
    """A reduced copy of the image, for `overlay`. It is not serialised."""

    def mask_image(self) -> Image.Image:
        """The mask, to save as a PNG: with the overlay's colours for a palette, or 16-bit above 256 labels."""
        return index_image(self.mask)

    def overlay(self, *, opacity: float = 0.5, legend: bool = True) -> Image.Image:
        """The regions tinted and outlined on `picture`, with their names below it."""
        entries = [(each.index, each.label, each.area / self.mask.size) for each in self.regions]
        return draw_overlay(self.picture, self.mask, entries if legend else [], opacity)

    def card(self) -> Card:
        names, regions, areas = [], [], []
        for region in self.regions:
            share = f"{region.area / self.mask.size:.1%}"
            names.append(Line(region.label, round(region.score, 3), colour=f"#{bytes(colour(region.index)).hex()}"))
            regions.append(names[-1]._replace(note=f"{share} of the image"))
            areas.append(f"{region.label} ({share})")
        cells = {"regions": "; ".join(region.label for region in self.regions), "areas": "; ".join(areas)}
        return Card(names, {"Regions": regions}, cells)

    def thumbnail(self, side: int, image: ImageSource | None = None) -> str:
        return data_url(self.overlay(legend=False), side)

    def _repr_html_(self) -> None:
        """So that a notebook shows the overlay."""

    def _repr_png_(self) -> bytes:
        return _png(self.overlay())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Segmentation) and self._key == other._key and np.array_equal(self.mask, other.mask)

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[object, ...]:
        return self.source, self.index, self.labels, self.regions
