"""Cutting a picture into the views that an encoder is given."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from vocabfree.arrays import Flags, Pixels
from vocabfree.pipeline.engine import Engine, ViewPlan

type Box = tuple[float, float, float, float]  # left, top, right and bottom, as fractions of the picture
type Size = tuple[int, int]  # the encoder's height and width

_PICTURE_SIDE, _LEAST_SIDE = 1024, 500  # with that, a 12-megapixel JPEG is decoded at a quarter of its size


def reduced(size: tuple[int, int]) -> tuple[int, int]:
    """The size of the copy that a result keeps of an image."""
    scale = min(1, _PICTURE_SIDE / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def cut_boxes(picture: Image.Image, size: Size, boxes: Sequence[Box] = ((0, 0, 1, 1),)) -> list[Pixels]:
    """A box is squashed to the size, since every part of the picture must be seen."""
    width, height = picture.size
    scaled = [(left * width, top * height, right * width, bottom * height) for left, top, right, bottom in boxes]
    return [np.asarray(picture.resize(size[::-1], Image.Resampling.BICUBIC, box)) for box in scaled]


def around(picture: Image.Image, size: Size, inside: Flags) -> Pixels:
    """The box around a mask, which may be coarser than the picture."""
    rows, columns = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
    height, width = inside.shape
    box = columns[0] / width, rows[0] / height, (columns[-1] + 1) / width, (rows[-1] + 1) / height
    return cut_boxes(picture, size, [box])[0]


def keeping_picture(
    engine: Engine, cut: Callable[[Image.Image, Size], list[Pixels]] = cut_boxes, views: int = 1, patches: bool = False
) -> ViewPlan[Image.Image]:
    """A plan that keeps a reduced copy of each image, and cuts its views from that."""

    def views_and_picture(whole: Image.Image) -> tuple[list[Pixels], Image.Image]:
        picture = whole.resize(reduced(whole.size), Image.Resampling.BICUBIC)
        return cut(picture, engine.view_size), picture

    return ViewPlan(views_and_picture, _LEAST_SIDE, views, patches)
