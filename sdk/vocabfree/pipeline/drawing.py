"""Drawing a segmenter's regions and a detector's objects on their picture."""

import colorsys
import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vocabfree.arrays import Flags
from vocabfree.errors import SettingsError
from vocabfree.labels import label_key
from vocabfree.pipeline.cards import Line
from vocabfree.pipeline.shapes import Area, anchor, shape_of

# What most often lies side by side is kept far apart, which a hash cannot promise.
_COMMON = {
    "sky": "56b4e9",
    "water": "0050c8",
    "tree": "007a4d",
    "grass": "9be03c",
    "building": "d55e00",
    "road": "7f3fbf",
    "person": "e6194b",
    "car": "f0e442",
    "wall": "e69f00",
    "floor": "17e0d0",
    "table": "8c564b",
    "ceiling": "cc79a7",
}
_LEAST_WIDTH, _LINE, _MARGIN, _SWATCH, _LONGEST_LABEL = 320, 22, 8, 14, 36


def colour(label: str) -> tuple[int, int, int]:
    """A label's colour, which is the same in every picture and every process."""
    key = label_key(label)
    if key in _COMMON:
        red, green, blue = bytes.fromhex(_COMMON[key])
    else:
        hue, saturation, value = (byte / 255 for byte in hashlib.sha256(key.encode(errors="replace")).digest()[:3])
        shade = colorsys.hsv_to_rgb(hue, 0.5 + saturation / 2, 0.55 + 0.45 * value)
        red, green, blue = (round(255 * part) for part in shade)
    return red, green, blue


def area_line(area: Area, score: float, note: str = "") -> Line:
    """A card's line for an area, from which the report's page names and highlights it."""
    return Line(area.label, round(score, 3), note, f"#{bytes(colour(area.label)).hex()}", shape_of(area))


def draw_areas(picture: Image.Image, areas: Iterable[Area], *, opacity: float, names: bool) -> Image.Image:
    """A copy of an RGB picture with the masks tinted and outlined, and the boxes drawn.

    A later mask covers an earlier one, so give the largest first. `areas` is read once, a mask at a time.
    """
    if not 0 <= opacity <= 1:
        raise SettingsError(f"opacity={opacity!r} cannot be used: it must lie between 0 and 1.")
    owners = np.zeros(picture.size[::-1], np.int32)  # 0 where there is no area, and i + 1 where area i is on top
    marks = []
    for number, area in enumerate(areas, 1):
        if area.mask is not None:
            owners[_resized(area.mask, picture.size)] = number
        marks.append((area.label, area.box, anchor(area) if names else None))
    tints = np.array([(0, 0, 0), *(colour(label) for label, _, _ in marks)], np.uint8)
    tinted = Image.blend(picture, Image.fromarray(tints[owners]), opacity)
    pixels = np.where(owners[..., None] > 0, np.asarray(tinted), np.asarray(picture))
    pixels[1:][owners[1:] != owners[:-1]] = 255
    pixels[:, 1:][owners[:, 1:] != owners[:, :-1]] = 255
    drawn = Image.fromarray(pixels)
    draw = ImageDraw.Draw(drawn)
    for label, box, _ in marks:
        if box:
            draw.rectangle((np.array(box) * (drawn.size * 2)).tolist(), outline=colour(label), width=2)
    for label, box, place in marks:
        if place:
            _write_name(drawn, label, place, is_centred=box is None)
    return drawn


def with_legend(image: Image.Image, entries: Sequence[tuple[str, str]]) -> Image.Image:
    """The image with a swatch below it for each entry, which is a label and a note such as its share or its count."""
    if not entries:
        return image
    font, width = ImageFont.load_default(14), max(image.width, _LEAST_WIDTH)
    placed, x, y = [], _MARGIN, image.height + _MARGIN
    for label, note in entries:
        text = f"{_shortened(label)} {note}"
        length = _SWATCH + _MARGIN // 2 + round(font.getlength(text))
        if x > _MARGIN and x + length > width - _MARGIN:
            x, y = _MARGIN, y + _LINE
        placed.append((x, y, label, text))
        x += length + 2 * _MARGIN
    sheet = Image.new("RGB", (width, y + _LINE), "white")
    sheet.paste(image)
    draw = ImageDraw.Draw(sheet)
    for x, y, label, text in placed:
        draw.rectangle((x, y, x + _SWATCH, y + _SWATCH), colour(label))
        draw.text((x + _SWATCH + _MARGIN // 2, y - 1), text, "black", font)
    return sheet


def _resized(mask: Flags, size: tuple[int, int]) -> Flags:
    if mask.shape == size[::-1]:
        return mask
    return np.asarray(Image.fromarray(mask.view(np.uint8)).resize(size, Image.Resampling.NEAREST)) > 0


def _write_name(image: Image.Image, label: str, place: tuple[float, float], is_centred: bool) -> None:
    """White with a black edge reads on any colour. The name is moved as far as it takes to stay in the picture."""
    text, font = _shortened(label), ImageFont.load_default(max(12, max(image.size) // 56))
    extent = np.array(font.getbbox(text, stroke_width=2)[2:])
    corner = np.array(place) * image.size + (-extent / 2 if is_centred else 4)
    x, y = np.maximum(np.minimum(corner, image.size - extent), 2)
    ImageDraw.Draw(image).text((x, y), text, "white", font, stroke_width=2, stroke_fill="black")


def _shortened(label: str) -> str:
    line = " ".join(label.split())
    return line if len(line) <= _LONGEST_LABEL else f"{line[: _LONGEST_LABEL - 3]}..."
