"""Running the finder on a picture, and on ever smaller tiles of it wherever it shows many small things."""

from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, Indices
from vocabfree.detection.queries import Queries
from vocabfree.models.owl import PREPROCESSING, Proposals, load_owl
from vocabfree.runtime.workers import concurrently, in_thread
from vocabfree.scoring.objects import suppress

_MOST_A_VIEW, _MOST_OBJECTS = 150, 1000
_HOPELESS = -4.5  # in log odds
_LEVELS = 3  # the whole picture, its tiles and theirs
_TILE = 0.6  # of its parent's side, so that a box of up to a fifth of that is whole in some tile
_LEAST_TILED = 1.3 * PREPROCESSING.size[0]  # in pixels: tiles of a shorter side would show the finder nothing new
_LONG = 1.6  # a view of this shape is cut along its length only
_SMALL, _MANY, _FAINT = 0.15, 8, -3.5  # a view is tiled if so many boxes, of these log odds, are this small in it
_EDGE = 0.01


class Sightings(NamedTuple):
    """Boxes are left, top, right and bottom, as fractions of the picture."""

    boxes: Floats  # (n, 4)
    views: Floats  # (n, 4): the tile in which each was seen
    logits: Floats  # (n, names)

    def take(self, rows: Indices) -> "Sightings":
        return Sightings(*(each[rows] for each in self))


async def scan(picture: Image.Image, queries: Queries) -> Sightings:
    """The distinct boxes, best first."""
    found = await _scan(picture, queries, _LEVELS, np.array([0, 0, 1, 1], np.float32))
    return found.take(await in_thread("detecting", suppress, found.boxes, found.logits.max(axis=1), _MOST_OBJECTS))


def view_of(picture: Image.Image, view: Floats) -> Image.Image:
    left, top, right, bottom = (view * (picture.size * 2)).tolist()
    return picture.crop((left, top, right, bottom))


async def _scan(picture: Image.Image, queries: Queries, levels: int, view: Floats) -> Sightings:
    own = await in_thread("detecting", _look, picture, queries, view)
    extent = view[2:] - view[:2]
    sides = ((own.boxes[:, 2:] - own.boxes[:, :2]) / extent).max(axis=1)
    is_crowded = ((sides < _SMALL) & (own.logits.max(axis=1) > _FAINT)).sum() >= _MANY
    pixels = extent * picture.size
    if levels == 1 or pixels.max() < _LEAST_TILED or not (is_crowded or pixels.max() > 2 * _LONG * pixels.min()):
        return own
    size = extent * np.where(pixels * _LONG > pixels.max(), _TILE, 1).astype(np.float32)
    corners = {(left, top) for left in (0, extent[0] - size[0]) for top in (0, extent[1] - size[1])}
    tiles = [np.concatenate([view[:2] + each, view[:2] + each + size], dtype=np.float32) for each in sorted(corners)]
    parts = await concurrently(partial(_scan, picture, queries, levels - 1), tiles)
    parts.append(own.take(np.flatnonzero(sides > _SMALL)))  # the tiles see the small ones better
    return Sightings(*map(np.concatenate, zip(*parts, strict=True)))


def _look(picture: Image.Image, queries: Queries, view: Floats) -> Sightings:
    """Without the boxes that a tile's edge cuts, which a neighbour or the parent sees whole."""
    proposals = load_owl().propose(view_of(picture, view))
    is_inner = (view > _EDGE) & (view < 1 - _EDGE)
    is_whole = ~((abs(proposals.boxes - [0, 0, 1, 1]) < _EDGE) & is_inner).any(axis=1)
    proposals = Proposals(*(each[is_whole] for each in proposals))
    logits = queries.logits(proposals)
    best = suppress(proposals.boxes, logits.max(axis=1), _MOST_A_VIEW)
    best = best[logits[best].max(axis=1) >= _HOPELESS]
    boxes = np.tile(view[:2], 2) + proposals.boxes[best] * np.tile(view[2:] - view[:2], 2)
    return Sightings(boxes, np.tile(view, (len(best), 1)), logits[best])
