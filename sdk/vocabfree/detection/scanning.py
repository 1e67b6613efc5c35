"""Running the finder on a picture, and on ever smaller tiles of it wherever it shows many small things."""

from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Flags, Floats, Indices, unit
from vocabfree.detection.queries import Queries, objectness
from vocabfree.models.owl import PREPROCESSING, Owl, Proposals
from vocabfree.runtime.workers import concurrently, in_thread
from vocabfree.scoring.objects import suppress

_MOST_A_VIEW, _MOST_OBJECTS = 150, 1000
_HOPELESS = -4.5  # in log odds
_DEEPEST = 2  # the whole picture is level 0, and its tiles level 1
_TILE = 0.6  # of its parent's side, so that a box of up to a fifth of that is whole in some tile
_LEAST_TILED = 1.3 * PREPROCESSING.size[0]  # in pixels: tiles of a shorter side would show the finder nothing new
_LONG = 1.6  # a view of this shape is cut along its length only
_SMALL, _MANY = 0.12, 30  # of a view's side, and the number of such boxes that make it crowded
_LIKELY, _ALIKE = -2.5, 0.6  # in log odds. Things too small to be seen give faint boxes, of which none stands out.
_EDGE = 0.01


class Sightings(NamedTuple):
    """Boxes are left, top, right and bottom, as fractions of the picture."""

    boxes: Floats  # (n, 4)
    views: Floats  # (n, 4): the tile in which each was seen
    logits: Floats  # (n, names)
    vectors: Floats  # (n, dimensions): the finder's, of unit length

    def take(self, rows: Indices) -> "Sightings":
        return Sightings(*(each[rows] for each in self))


async def scan(owl: Owl, picture: Image.Image, queries: Queries) -> Sightings:
    """The distinct boxes, best first."""
    found = await _scan(owl, picture, queries, 0, np.array([0, 0, 1, 1], np.float32))
    return found.take(await in_thread("detecting", suppress, found.boxes, found.logits.max(axis=1), _MOST_OBJECTS))


def view_of(picture: Image.Image, view: Floats) -> Image.Image:
    left, top, right, bottom = (view * (picture.size * 2)).tolist()
    return picture.crop((left, top, right, bottom))


async def _scan(owl: Owl, picture: Image.Image, queries: Queries, level: int, view: Floats) -> Sightings:
    own, tiles = await in_thread("detecting", _look, owl, picture, queries, level, view)
    parts = await concurrently(partial(_scan, owl, picture, queries, level + 1), tiles)
    return Sightings(*map(np.concatenate, zip(own, *parts, strict=True)))


def _look(owl: Owl, picture: Image.Image, queries: Queries, level: int, view: Floats) -> tuple[Sightings, list[Floats]]:
    """A view's boxes, and its tiles if it needs any."""
    proposals, extent = owl.propose(view_of(picture, view)), view[2:] - view[:2]
    pixels, is_small = extent * picture.size, (proposals.boxes[:, 2:] - proposals.boxes[:, :2]).max(axis=1) < _SMALL
    is_tiled = level < _DEEPEST and pixels.max() >= _LEAST_TILED and _needs_tiles(proposals, is_small, pixels)
    # A neighbour or the parent sees the whole of what a tile's edge cuts, and the tiles see small things better.
    is_cut = ((abs(proposals.boxes - [0, 0, 1, 1]) < _EDGE) & (view > _EDGE) & (view < 1 - _EDGE)).any(axis=1)
    proposals = Proposals(*(each[~is_cut & ~(is_small & is_tiled)] for each in proposals))
    logits = queries.logits(proposals)
    best = suppress(proposals.boxes, logits.max(axis=1), _MOST_A_VIEW)
    best = best[logits[best].max(axis=1) >= _HOPELESS]
    boxes = np.tile(view[:2], 2) + proposals.boxes[best] * np.tile(extent, 2)
    own = Sightings(boxes, np.tile(view, (len(best), 1)), logits[best], unit(proposals.vectors[best]))
    return own, _tiles(view, pixels) if is_tiled else []


def _needs_tiles(proposals: Proposals, is_small: Flags, pixels: Floats) -> bool:
    """If it is too long to squash, or has many small boxes that are likely, or that are all about as unlikely."""
    logits = objectness(proposals)[is_small]
    best = logits[suppress(proposals.boxes[is_small], logits, _MANY)]
    is_crowded = len(best) == _MANY and (best[-1] > _LIKELY or best[0] - best[-1] < _ALIKE)
    return bool(is_crowded or pixels.max() > 2 * _LONG * pixels.min())


def _tiles(view: Floats, pixels: Floats) -> list[Floats]:
    extent = view[2:] - view[:2]
    size = extent * np.where(pixels * _LONG > pixels.max(), _TILE, 1).astype(np.float32)
    corners = {(left, top) for left in (0, extent[0] - size[0]) for top in (0, extent[1] - size[1])}
    return [np.concatenate([view[:2] + each, view[:2] + each + size], dtype=np.float32) for each in sorted(corners)]
