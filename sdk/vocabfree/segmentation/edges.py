"""Moving the edges of a coarse map to those of the picture."""

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats

_PIXELS = 25_000  # of the refined map
_STEPS = (16, 8, 4, 2, 10, 5, 1)  # the distance to the neighbours in each pass, in pixels
_COLOUR_WIDTH = 7.0  # the distance in RGB levels over which a neighbour's weight falls by a factor of e
_SMOOTHING = 0.3  # the weight that adjacent pixels have whatever their colours, which removes specks
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


def follow_edges(shares: Floats, picture: Image.Image) -> Floats:
    """(names, rows, columns), enlarged, and averaged again and again among neighbours of a like colour."""
    scale = min(1, (_PIXELS / (picture.width * picture.height)) ** 0.5)
    size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    colours = np.array(picture.resize(size, Image.Resampling.BILINEAR).split(), np.float32) / _COLOUR_WIDTH
    planes = np.array([Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR) for plane in shares])
    for step in _STEPS if len(planes) > 1 else ():
        totals = planes.copy()
        for down, across in _DIRECTIONS:
            here, there = zip(_pairs(down * step, size[1]), _pairs(across * step, size[0]), strict=True)
            weights = np.exp(-np.sqrt(np.square(colours[:, *here] - colours[:, *there]).sum(axis=0)))
            weights += _SMOOTHING if step == 1 else 0
            totals[:, *here] += weights * planes[:, *there]
            totals[:, *there] += weights * planes[:, *here]
        planes = totals / totals.sum(axis=0)
    return planes


def _pairs(offset: int, length: int) -> tuple[slice, slice]:
    """The places that have a neighbour at this offset, and those neighbours."""
    first, last = slice(0, max(0, length - abs(offset))), slice(abs(offset), None)
    return (first, last) if offset >= 0 else (last, first)
