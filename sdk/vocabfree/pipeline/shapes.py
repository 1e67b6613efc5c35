"""Where in its picture a region or an object lies, in a form small enough for a page of thousands."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vocabfree.arrays import Flags
from vocabfree.pipeline.cards import Shape
from vocabfree.pipeline.views import Box

_GRID = 125  # cells on a side, so that a corner is a fraction with three decimals
_STRIDE = 3  # of an outline's corners, every third is kept, which also smooths its steps


class Area(NamedTuple):
    """A region has a mask. An object has a box, and may have a mask too."""

    label: str
    mask: Flags | None = None  # (height, width) over the whole picture, at any resolution
    box: Box | None = None


def shape_of(area: Area) -> Shape | None:
    """The mask's outlines, or else the box's. None if the area is empty."""
    if (place := anchor(area)) is None:
        return None
    outlines = [] if area.mask is None else [each.ravel() / _GRID for each in _outlines(_cells(area.mask))]
    if area.box and not outlines:
        outlines = [np.array(area.box)[[0, 1, 2, 1, 2, 3, 0, 3]]]
    return Shape([each.round(3).tolist() for each in outlines], round(place[0], 3), round(place[1], 3), not area.box)


def anchor(area: Area) -> tuple[float, float] | None:
    """Where the name goes, as fractions of the picture: a box's top left corner, or else a mask's deepest point."""
    if area.box:
        return float(area.box[0]), float(area.box[1])
    if area.mask is None or not (cells := _cells(area.mask)).any():
        return None
    from scipy.ndimage import distance_transform_edt  # slow to import, and `open` must be instant

    depth = distance_transform_edt(np.pad(cells, 1))[1:-1, 1:-1]
    deepest = np.argwhere(depth == depth.max())
    row, column = deepest[len(deepest) // 2].tolist()
    return (column + 0.5) / _GRID, (row + 0.5) / _GRID


def _cells(mask: Flags) -> Flags:
    """The cells that are at least half as full as the fullest, so that a thin object keeps some."""
    filled = np.asarray(Image.fromarray(mask * np.uint8(255)).resize((_GRID, _GRID), Image.Resampling.BOX))
    cells: Flags = filled > filled.max() // 2
    return cells


def _outlines(cells: Flags) -> Iterator[NDArray[np.int64]]:
    """The (corners, 2) x and y of each closed border between the cells and the rest, holes included."""
    padded, following = np.pad(cells, 1), defaultdict(list)
    sides = [  # a cell's neighbours above, right, below and left, and the clockwise edge that it has with each
        (padded[:-2, 1:-1], (0, 0), (1, 0)),
        (padded[1:-1, 2:], (1, 0), (1, 1)),
        (padded[2:, 1:-1], (1, 1), (0, 1)),
        (padded[1:-1, :-2], (0, 1), (0, 0)),
    ]
    for neighbours, start, end in sides:
        for y, x in np.argwhere(cells & ~neighbours).tolist():
            following[x + start[0], y + start[1]].append((x + end[0], y + end[1]))
    for corner in list(following):
        loop = []
        while following[corner]:
            loop.append(corner := following[corner].pop())
        if loop:
            yield _simplified(np.array(loop))


def _simplified(loop: NDArray[np.int64]) -> NDArray[np.int64]:
    is_frame = (loop % _GRID == 0).all(axis=1)  # the picture's own corners
    points = loop[is_frame | (np.arange(len(loop)) % _STRIDE == 0)] if len(loop) > 8 * _STRIDE else loop
    before, after = points - np.roll(points, 1, axis=0), np.roll(points, -1, axis=0) - points
    turns: NDArray[np.int64] = points[before[:, 0] * after[:, 1] != before[:, 1] * after[:, 0]]
    return turns
