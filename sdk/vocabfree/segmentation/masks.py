"""A mask of label indices."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

type Mask = NDArray[np.uint8 | np.uint16]


def resize_mask(mask: Mask, size: tuple[int, int]) -> Mask:
    return np.asarray(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST))
