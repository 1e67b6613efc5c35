"""How an encoder wants its pixels."""

from typing import Literal

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel, ConfigDict

from vocabfree.arrays import Pixels

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Preprocessing(BaseModel):
    """open_clip's `preprocess_cfg`, with its defaults. `size` is (height, width)."""

    model_config = ConfigDict(frozen=True)

    size: tuple[int, int]
    mean: tuple[float, float, float] = (0.48145466, 0.4578275, 0.40821073)
    std: tuple[float, float, float] = (0.26862954, 0.26130258, 0.27577711)
    interpolation: Literal["bicubic", "bilinear", "random"] = "bicubic"
    resize_mode: Literal["shortest", "longest", "squash"] = "shortest"

    def resize(self, image: Image.Image) -> Pixels:
        size = self.size[::-1]
        method = Image.Resampling.BILINEAR if self.interpolation == "bilinear" else Image.Resampling.BICUBIC
        match self.resize_mode:
            case "squash":
                return np.asarray(image.resize(size, method))
            case "shortest":
                return np.asarray(image.resize(size, method, _centre(image.size, size)))
            case "longest":
                return np.asarray(ImageOps.pad(image, size, method))


def _centre(whole: tuple[int, int], wanted: tuple[int, int]) -> tuple[float, float, float, float]:
    """The box that open_clip keeps: it scales to whole pixels, and then crops at whole pixels."""
    scale = max(want / side for side, want in zip(whole, wanted, strict=True))
    edges = []
    for side, want in zip(whole, wanted, strict=True):
        scaled = max(want, int(side * scale))
        start = round((scaled - want) / 2)
        edges.append((start * side / scaled, (start + want) * side / scaled))
    (left, right), (top, bottom) = edges
    return left, top, right, bottom
