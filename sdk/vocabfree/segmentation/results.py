"""What the `Segmenter` returns."""

import base64
import io
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from PIL import Image
from pydantic import AfterValidator, BeforeValidator, Field, field_serializer

from vocabfree.pipeline.cards import Card
from vocabfree.pipeline.drawing import area_line, colour, draw_areas, with_legend
from vocabfree.pipeline.pictured import PicturedResult, png_bytes
from vocabfree.pipeline.shapes import Area
from vocabfree.pipeline.views import reduced
from vocabfree.results import Frozen
from vocabfree.segmentation.masks import Mask, resize_mask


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


class Segmentation(PicturedResult):
    labels: tuple[str, ...]
    """The names that were found, largest first; or those that were given, in their order, and then "other"."""
    regions: tuple[Region, ...]
    """One for each label that has pixels, largest first."""
    mask: Annotated[Mask, BeforeValidator(_mask_from_text), AfterValidator(_read_only)] = Field(repr=False)
    """(height, width) of the upright image: value i is `labels[i]`. In JSON it is a PNG, in base 64."""

    def mask_image(self) -> Image.Image:
        """The mask, to save as a PNG: with the overlay's colours for a palette, or 16-bit above 256 labels."""
        image = Image.fromarray(self.mask)
        if self.mask.dtype == np.uint8:
            image.putpalette(b"".join(bytes(colour(label)) for label in self.labels[:256]).ljust(3 * 256, b"\0"))
        return image

    def overlay(self, *, opacity: float = 0.5, legend: bool = True) -> Image.Image:
        """The regions tinted and outlined on `picture`. With `legend`, their names are on it and below it."""
        picture = self.picture or Image.new("RGB", self._reduced_size, "white")
        drawn = draw_areas(picture, self._areas(), opacity=opacity, names=legend)
        shares = [(each.label, each.area / self.mask.size) for each in self.regions if legend]
        return with_legend(drawn, [(label, f"{share:.0%}" if share >= 0.01 else "<1%") for label, share in shares])

    def card(self) -> Card:
        lines, areas = [], []
        for region, area in zip(self.regions, self._areas(), strict=True):
            share = f"{region.area / self.mask.size:.1%}"
            lines.append(area_line(area, region.score, f"{share} of the image"))
            areas.append(f"{region.label} ({share})")
        cells = {"regions": "; ".join(region.label for region in self.regions), "areas": "; ".join(areas)}
        return Card([line._replace(note="", shape=None) for line in lines], {"Regions": lines}, cells)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Segmentation) and self._key == other._key and np.array_equal(self.mask, other.mask)

    def __hash__(self) -> int:
        return hash(self._key)

    @field_serializer("mask", when_used="json")
    def _mask_to_text(self, _: Mask) -> str:
        return base64.b64encode(png_bytes(self.mask_image())).decode()

    def _areas(self) -> Iterator[Area]:
        indices = resize_mask(self.mask, self._reduced_size)
        return (Area(region.label, indices == region.index) for region in self.regions)

    @property
    def _reduced_size(self) -> tuple[int, int]:
        return reduced((self.mask.shape[1], self.mask.shape[0]))

    @property
    def _key(self) -> tuple[object, ...]:
        return self.source, self.index, self.labels, self.regions
