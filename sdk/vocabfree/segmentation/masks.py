"""A mask of label indices."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Mask: TypeAlias = NDArray[np.uint8 | np.uint16]


def resize_mask(mask: Mask, size: tuple[int, int]) -> Mask:
    return np.asarray(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST))
