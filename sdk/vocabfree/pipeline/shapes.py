"""Where in its picture a region or an object lies, in a form small enough for a page of thousands."""

from typing import Any, NamedTuple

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
    outlines = (
        []
        if area.mask is None
        else [_simplified(each).ravel() / _GRID for each in borders(_cells(area.mask), holes=True)]
    )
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


def borders(mask: Flags, *, holes: bool) -> list[NDArray[np.float64]]:
    """The (corners, 2) x and y of each closed border between the mask's pixels and the rest."""
    from contourpy import contour_generator

    pieces: Any = contour_generator(z=np.pad(mask, 1), fill_type="OuterOffset").filled(0.5, 2)
    rings = (np.split(points, offsets[1:-1]) for points, offsets in zip(*pieces, strict=True))
    return [ring[:-1] - 0.5 for own in rings for ring in (own if holes else own[:1])]


def _simplified(border: NDArray[np.float64]) -> NDArray[np.int64]:
    loop = np.where(border < _GRID / 2, np.floor(border), np.ceil(border)).astype(np.int64)
    loop = loop[(loop != np.roll(loop, 1, axis=0)).any(axis=1)]
    is_frame = (loop % _GRID == 0).all(axis=1)  # the picture's own corners
    points = loop[is_frame | (np.arange(len(loop)) % _STRIDE == 0)] if len(loop) > 8 * _STRIDE else loop
    before, after = points - np.roll(points, 1, axis=0), np.roll(points, -1, axis=0) - points
    turns: NDArray[np.int64] = points[before[:, 0] * after[:, 1] != before[:, 1] * after[:, 0]]
    return turns
