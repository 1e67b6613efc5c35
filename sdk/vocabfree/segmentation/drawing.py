"""Masks as pictures."""

import colorsys
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from vocabfree.errors import SettingsError
from vocabfree.pipeline.views import reduced

Mask: TypeAlias = NDArray[np.uint8 | np.uint16]

_FIRST_COLOURS = "0072b2 e69f00 009e73 d55e00 cc79a7 56b4e9 f0e442 7f3fbf 8c564b 7fd13b e6194b 17e0d0"
_GOLDEN_RATIO = 0.618034
_LEAST_WIDTH, _LINE, _MARGIN, _SWATCH, _LONGEST_LABEL = 320, 22, 8, 14, 36


def colour(index: int) -> tuple[int, int, int]:
    """The colour of a mask value."""
    first = _FIRST_COLOURS.split()
    if index < len(first):
        red, green, blue = bytes.fromhex(first[index])
    else:
        shade = colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, (0.9, 0.55)[index % 2], (1, 0.8, 0.6)[index % 3])
        red, green, blue = (round(255 * part) for part in shade)
    return red, green, blue


def index_image(mask: Mask) -> Image.Image:
    image = Image.fromarray(mask)
    if mask.dtype == np.uint8:
        image.putpalette([part for index in range(256) for part in colour(index)])
    return image


def resize_mask(mask: Mask, size: tuple[int, int]) -> Mask:
    return np.asarray(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST))


def draw_overlay(
    picture: Image.Image | None, mask: Mask, entries: Sequence[tuple[int, str, float]], opacity: float
) -> Image.Image:
    """Each of the legend's `entries` is a mask value, its name and its share of the image."""
    if not 0 <= opacity <= 1:
        raise SettingsError(f"opacity={opacity!r} cannot be used: it must lie between 0 and 1.")
    picture = picture or Image.new("RGB", reduced((mask.shape[1], mask.shape[0])), "white")
    indices = resize_mask(mask, picture.size)
    tint = np.array([colour(index) for index in range(int(indices.max()) + 1)], np.uint8)[indices]
    pixels = np.array(Image.blend(picture, Image.fromarray(tint), opacity))
    pixels[1:][indices[1:] != indices[:-1]] = 255
    pixels[:, 1:][indices[:, 1:] != indices[:, :-1]] = 255
    return _with_legend(Image.fromarray(pixels), entries) if entries else Image.fromarray(pixels)


def _with_legend(image: Image.Image, entries: Sequence[tuple[int, str, float]]) -> Image.Image:
    font, width = ImageFont.load_default(14), max(image.width, _LEAST_WIDTH)
    placed, x, y = [], _MARGIN, image.height + _MARGIN
    for index, label, share in entries:
        text = f"{_shortened(label)} {share:.0%}" if share >= 0.01 else f"{_shortened(label)} <1%"
        length = _SWATCH + _MARGIN // 2 + round(font.getlength(text))
        if x > _MARGIN and x + length > width - _MARGIN:
            x, y = _MARGIN, y + _LINE
        placed.append((x, y, index, text))
        x += length + 2 * _MARGIN
    sheet = Image.new("RGB", (width, y + _LINE), "white")
    sheet.paste(image)
    draw = ImageDraw.Draw(sheet)
    for x, y, index, text in placed:
        draw.rectangle((x, y, x + _SWATCH, y + _SWATCH), colour(index))
        draw.text((x + _SWATCH + _MARGIN // 2, y - 1), text, "black", font)
    return sheet


def _shortened(label: str) -> str:
    line = " ".join(label.split())
    return line if len(line) <= _LONGEST_LABEL else f"{line[: _LONGEST_LABEL - 3]}..."
