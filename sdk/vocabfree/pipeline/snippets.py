"""Cutting an image into grids of snippets, and putting what they show together again."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, Indices, Pixels
from vocabfree.models.base import ImageVectors
from vocabfree.models.preprocessing import Preprocessing


class Scores(NamedTuple):
    logits: Floats  # for each label, the log odds that the image shows it
    best_views: Indices  # (grids, labels): the snippet of each grid that shows it best


class Scorer(Protocol):
    """`vectors` has a row for each snippet, in the order of `cut`."""

    def score(self, vectors: ImageVectors, grids: Sequence[int]) -> Scores: ...

    def heat(self, vectors: ImageVectors, grids: Sequence[int], label: int) -> Floats:
        """(rows, columns): the log odds that the label is at each place."""


def cut(picture: Image.Image, grids: Sequence[int], preprocessing: Preprocessing) -> list[Pixels]:
    """Each grid's snippets, row by row. Grid 1 is the whole image."""
    squash = preprocessing.model_copy(update={"resize_mode": "squash"})  # a centre crop would hide the edges
    return [squash.resize(picture.crop(box)) for grid in grids for box in _boxes(picture.size, grid)]


def by_grid(views: Floats, grids: Sequence[int]) -> list[Floats]:
    """Split an array with a row for each snippet."""
    return np.split(views, _starts(grids)[1:])


def best_of_each_grid(views: Floats, grids: Sequence[int]) -> Scores:
    """From (snippets, labels): the mean over the grids of each one's highest value."""
    best = np.array([part.argmax(axis=0) for part in by_grid(views, grids)]) + np.array(_starts(grids))[:, None]
    return Scores(np.take_along_axis(views, best, axis=0).mean(axis=0), best)


def stitch(maps: Floats) -> Floats:
    """From one grid's (snippets, rows, columns, ...) to one map of the whole image."""
    count, rows, columns, *rest = maps.shape
    grid = round(count**0.5)
    return maps.reshape(grid, grid, rows, columns, *rest).swapaxes(1, 2).reshape(grid * rows, grid * columns, *rest)


def blend(maps: Floats, grids: Sequence[int]) -> Floats:
    """From (snippets, rows, columns) to the mean of the grids' maps, at the size of the finest."""
    images = [Image.fromarray(stitch(part)) for part in by_grid(maps, grids)]
    resized = [np.asarray(image.resize(images[-1].size, Image.Resampling.BILINEAR)) for image in images]
    return np.asarray(np.mean(resized, axis=0), np.float32)


def _starts(grids: Sequence[int]) -> list[int]:
    return [0, *accumulate(grid**2 for grid in grids[:-1])]


def _boxes(size: tuple[int, int], grid: int) -> list[tuple[int, int, int, int]]:
    """Rounded outwards, so that none is empty in a tiny image."""
    columns, rows = ([(i * side // grid, -(-(i + 1) * side // grid)) for i in range(grid)] for side in size)
    return [(left, top, right, bottom) for top, bottom in rows for left, right in columns]
