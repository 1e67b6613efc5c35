"""From a few views of a picture to one vector for each cell of a grid."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, Pixels, softmax, unit

Box: TypeAlias = tuple[float, float, float, float]  # left, top, right and bottom, as fractions of the picture

GRID = 28  # cells along each side of a panel

_TILE = 0.5625  # of a panel's side, so that the four tiles overlap
_PANEL_SHAPE, _MOST_PANELS = 1.4, 6
_AFFINITY_WIDTH = 0.1  # the gap in cosine over which two cells' affinity falls by a factor of e
_COLOUR_WIDTH = 50  # the same, for the distance between their colours in RGB levels
_PLAIN_WIDTH = 4  # the same, for plainness and the deviation of the grey levels in a cell
_PIXELS_A_CELL = 8
_AGREEMENT_WEIGHT = 8
_MIXES = 2
_CENTRING = 0.3

VIEWS: tuple[Box, ...] = (
    (0, 0, 1, 1),
    *((left, top, left + _TILE, top + _TILE) for top in (0, 1 - _TILE) for left in (0, 1 - _TILE)),
)


class Cells(NamedTuple):
    """The cells are in reading order."""

    shape: tuple[int, int]  # rows and columns
    vectors: Floats  # (cells, dimensions), to be compared with texts
    affinities: Floats  # (cells, cells): each row sums to 1, and is highest on the cell's own object
    plainness: Floats  # (cells,): near 1 where the picture has no detail, and near 0 elsewhere


def cut_boxes(picture: Image.Image, boxes: Sequence[Box], size: tuple[int, int]) -> list[Pixels]:
    """`size` is (height, width). A box is squashed to it, since every part of the picture must be seen."""
    width, height = picture.size
    scaled = [(left * width, top * height, right * width, bottom * height) for left, top, right, bottom in boxes]
    return [np.asarray(picture.resize(size[::-1], Image.Resampling.BICUBIC, box)) for box in scaled]


def panels(picture: Image.Image) -> list[Image.Image]:
    """The picture itself or, if it is long, the near-square pieces of it."""
    width, height = picture.size
    count = min(max(1, round(max(width, height) / min(width, height) / _PANEL_SHAPE)), _MOST_PANELS)
    edges = np.linspace(0, max(width, height), count + 1).round().astype(int).tolist()
    spans = pairwise(edges)
    return [picture.crop((a, 0, b, height) if width >= height else (0, a, width, b)) for a, b in spans]


def cut_views(picture: Image.Image, size: tuple[int, int]) -> list[Pixels]:
    return [view for panel in panels(picture) for view in cut_boxes(panel, VIEWS, size)]


def as_cells(picture: Image.Image, patches: Floats, guides: Sequence[Floats]) -> Cells:
    """`patches` are the encoder's for `cut_views`, and `guides` are DINO's for each panel."""
    from scipy.spatial.distance import cdist  # slow to import

    along = int(picture.width >= picture.height)
    guide = np.concatenate(guides, axis=along)
    stitched = np.concatenate([_stitched(views) for views in np.split(patches, len(guides))], axis=along)
    vectors, flat = stitched.reshape(-1, stitched.shape[-1]), guide.reshape(-1, guide.shape[-1])
    shape = guide.shape[0], guide.shape[1]
    colours, plainness = _surfaces(picture, *shape)
    likeness = flat @ flat.T / _AFFINITY_WIDTH - cdist(colours, colours).astype(np.float32) / _COLOUR_WIDTH
    affinities = softmax(likeness)
    trusted = _trusting(affinities, vectors)
    for _ in range(_MIXES):
        vectors = trusted @ vectors
    vectors = unit(vectors)
    # What every cell has in common is the scene, which would otherwise name all of them.
    return Cells(shape, vectors - _CENTRING * vectors.mean(axis=0), affinities, affinities @ plainness)


def _surfaces(picture: Image.Image, rows: int, columns: int) -> tuple[Floats, Floats]:
    """Each cell's mean colour and plainness."""
    small = picture.resize((columns * _PIXELS_A_CELL, rows * _PIXELS_A_CELL), Image.Resampling.BOX)
    greys = np.asarray(small.convert("L"), np.float32).reshape(rows, _PIXELS_A_CELL, columns, _PIXELS_A_CELL)
    colours = np.asarray(small.reduce(_PIXELS_A_CELL), np.float32).reshape(-1, 3)
    return colours, np.exp(-greys.std(axis=(1, 3)).ravel() / _PLAIN_WIDTH)


def _trusting(affinities: Floats, vectors: Floats) -> Floats:
    """Encoders park the whole image's meaning in a few background patches. Those unlike their kin count for less."""
    own = unit(vectors - vectors.mean(axis=0))
    kin = unit(affinities @ own - affinities.diagonal()[:, None] * own)
    weighted = affinities * np.exp(_AGREEMENT_WEIGHT * np.vecdot(own, kin))
    return np.asarray(weighted / weighted.sum(axis=1, keepdims=True), np.float32)


def _stitched(views: Floats) -> Floats:
    total, cover = np.zeros((GRID, GRID, views.shape[-1]), np.float32), np.zeros((GRID, GRID, 1), np.float32)
    for patches, (left, top, right, bottom) in zip(views, VIEWS, strict=True):
        down, across = _spread(patches.shape[0], top, bottom), _spread(patches.shape[1], left, right)
        total += across @ np.tensordot(down, patches, 1)
        cover[..., 0] += np.outer(down.sum(axis=1), across.sum(axis=1))
    return total / cover


def _spread(count: int, start: float, end: float) -> Floats:
    """(GRID, count): linear interpolation from the patches between `start` and `end` to the cells that they cover."""
    places = ((np.arange(GRID) + 0.5) / GRID - start) / (end - start)
    weights = 1 - abs((places * count - 0.5).clip(0, count - 1)[:, None] - np.arange(count))
    return np.asarray(weights.clip(0) * (abs(places - 0.5) <= 0.5)[:, None], np.float32)
