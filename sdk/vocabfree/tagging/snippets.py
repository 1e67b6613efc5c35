"""Cutting an image into grids of snippets."""

from collections.abc import Sequence

from PIL import Image

from vocabfree.arrays import Pixels
from vocabfree.encoder.preprocessing import Preprocessing


def cut(picture: Image.Image, grids: Sequence[int], preprocessing: Preprocessing) -> list[Pixels]:
    """Each grid's snippets, row by row. Grid 1 is the whole image."""
    return [preprocessing.resize(picture.crop(box)) for grid in grids for box in _boxes(picture.size, grid)]


def _boxes(size: tuple[int, int], grid: int) -> list[tuple[int, int, int, int]]:
    """Rounded outwards, so that none is empty in a tiny image."""
    columns, rows = ([(i * side // grid, -(-(i + 1) * side // grid)) for i in range(grid)] for side in size)
    return [(left, top, right, bottom) for top, bottom in rows for left, right in columns]
