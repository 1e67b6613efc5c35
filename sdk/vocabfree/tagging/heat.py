"""Where in an image a tag is."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageOps

from vocabfree.arrays import Floats
from vocabfree.errors import SettingsError
from vocabfree.pipeline.pictured import png_bytes


@dataclass(frozen=True, eq=False)
class HeatMap:
    label: str
    values: Floats = field(repr=False)
    """(rows, columns) over the whole upright image, from 0 to 1. An absent tag is cold everywhere."""
    picture: Image.Image = field(repr=False)
    """A reduced copy of the image."""

    def overlay(self, *, opacity: float = 0.7) -> Image.Image:
        """`picture`, with the hot places yellow and the cold ones dark."""
        if not 0 <= opacity <= 1:
            raise SettingsError(f"opacity={opacity!r} cannot be used: it must lie between 0 and 1.")
        heat = Image.fromarray(np.rint(255 * self.values).astype(np.uint8)).resize(self.picture.size)
        return Image.blend(self.picture, ImageOps.colorize(heat, "#000010", "#ffee55", "#c03060"), opacity)

    def _repr_png_(self) -> bytes:
        return png_bytes(self.overlay())
