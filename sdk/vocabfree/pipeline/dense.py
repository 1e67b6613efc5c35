"""Dense features: from a few views of a picture to one vector for each cell of a grid."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Dense, Floats, Pixels, beside, library_of, on_host, unit
from vocabfree.models.base import Encoder, ImageVectors
from vocabfree.models.dino import Dino
from vocabfree.models.matmul import matmul
from vocabfree.pipeline.views import Box, Size, cut_boxes
from vocabfree.runtime.process import once_per_process

GRID = 24  # cells along each side of a panel
VIEWS = 3  # of a picture that is one panel

_TILE = 0.5625  # of a panel's longer side, so that the two tiles overlap
_PANEL_SHAPE, _MOST_PANELS = 1.4, 6
_AFFINITY_WIDTH = 0.12  # the gap in cosine over which two cells' affinity falls by a factor of e
_COLOUR_WIDTH = 80  # the same, for the distance between their colours in RGB levels
_PLAIN_WIDTH = 4  # the same, for plainness and the deviation of the grey levels in a cell
_PIXELS_A_CELL = 8
_AGREEMENT_WEIGHT = 3
_MIXES = 2
_GIST = 0.5  # the share of a patch's likeness to its whole view that is taken away


class Cells(NamedTuple):
    """The cells are in reading order."""

    shape: tuple[int, int]  # rows and columns
    vectors: Dense  # (cells, dimensions), to be compared with texts
    affinities: Floats  # (cells, cells): each row sums to 1, and is highest on the cell's own object
    plainness: Floats  # (cells,): near 1 where the picture has no detail, and near 0 elsewhere

    def centred(self, share: float) -> "Cells":
        """What every cell has in common is the scene, which would otherwise name all of them."""
        return self._replace(vectors=self.vectors - share * self.vectors.mean(axis=0))


def panels(picture: Image.Image) -> list[Image.Image]:
    """The picture itself or, if it is long, the near-square pieces of it."""
    width, height = picture.size
    count = min(max(1, round(max(width, height) / min(width, height) / _PANEL_SHAPE)), _MOST_PANELS)
    edges = np.linspace(0, max(width, height), count + 1).round().astype(int).tolist()
    spans = pairwise(edges)
    return [picture.crop((a, 0, b, height) if width >= height else (0, a, width, b)) for a, b in spans]


def cut_views(picture: Image.Image, size: Size) -> list[Pixels]:
    """The whole, which only suggests names, and then the two halves of each panel."""
    halves = [cut_boxes(panel, size, _halves(_is_wide(panel))) for panel in panels(picture)]
    return [*cut_boxes(picture, size), *(view for pair in halves for view in pair)]


def _is_wide(picture: Image.Image) -> bool:
    return picture.width >= picture.height


def _halves(is_wide: bool) -> list[Box]:
    return [(start, 0, end, 1) if is_wide else (0, start, 1, end) for start, end in ((0, _TILE), (1 - _TILE, 1))]


@once_per_process
def load_guide(encoder: Encoder) -> Dino:
    """DINOv2, once the encoder has shown that it has patch vectors for it to guide."""
    encoder.encode_images(np.zeros((1, *encoder.checkpoint.preprocessing.size, 3), np.uint8), patches=True)
    return Dino(GRID, encoder.device)


def without_gist(views: ImageVectors) -> Dense:
    """The patch vectors. Each tells of its view's subject too, which makes a thing spill onto its ground."""
    assert views.patches is not None
    gists = beside(views.pooled, views.patches)[:, None, None]
    return unit(views.patches - _GIST * (views.patches * gists).sum(axis=-1, keepdims=True) * gists)


def cells_of(picture: Image.Image, patches: Dense, encoder: Encoder) -> Cells:
    """`patches` are the encoder's for `cut_views`. Each cell's vector is averaged with those of its own object."""
    xp, pieces, along = library_of(patches), panels(picture), int(_is_wide(picture))
    guide = xp.concatenate([load_guide(encoder).patches(panel) for panel in pieces], axis=along)
    pairs = patches[1:].reshape(len(pieces), 2, *patches.shape[1:])
    stitched = xp.concatenate(list(map(_stitched, pairs, map(_is_wide, pieces))), axis=along)
    vectors, flat = stitched.reshape(-1, stitched.shape[-1]), guide.reshape(-1, guide.shape[-1])
    shape = guide.shape[0], guide.shape[1]
    colours, plainness = _surfaces(picture, *shape)
    squares = sum((channel[:, None] - channel) ** 2 for channel in beside(colours.T.copy(), flat))
    affinities = _normalised(xp.exp(matmul(flat, flat.T) / _AFFINITY_WIDTH - xp.sqrt(squares) / _COLOUR_WIDTH))
    trusted = _trusting(affinities, vectors)
    for _ in range(_MIXES):
        vectors = matmul(trusted, vectors)
    affinities = on_host(affinities)
    return Cells(shape, unit(vectors), affinities, np.vecdot(affinities, plainness))


def _surfaces(picture: Image.Image, rows: int, columns: int) -> tuple[Floats, Floats]:
    """Each cell's mean colour and plainness."""
    small = picture.resize((columns * _PIXELS_A_CELL, rows * _PIXELS_A_CELL), Image.Resampling.BOX)
    greys = np.asarray(small.convert("L"), np.float32).reshape(rows, _PIXELS_A_CELL, columns, _PIXELS_A_CELL)
    colours = np.asarray(small.reduce(_PIXELS_A_CELL), np.float32).reshape(-1, 3)
    return colours, np.exp(-greys.std(axis=(1, 3)).ravel() / _PLAIN_WIDTH)


def _trusting(affinities: Dense, vectors: Dense) -> Dense:
    """Encoders park the whole image's meaning in a few background patches. Those unlike their object count for less."""
    own = unit(vectors - vectors.mean(axis=0))
    others = unit(matmul(affinities, own) - affinities.diagonal()[:, None] * own)
    return _normalised(affinities * library_of(own).exp(_AGREEMENT_WEIGHT * (own * others).sum(axis=1)))


def _normalised(weights: Dense) -> Dense:
    return weights / weights.sum(axis=1, keepdims=True)


def _stitched(halves: Dense, is_wide: bool) -> Dense:
    """(GRID, GRID, dimensions) from (2, rows, columns, dimensions)."""
    _, rows, columns, dimensions = halves.shape
    return matmul(_stitching(rows, columns, is_wide), halves.reshape(-1, dimensions)).reshape(GRID, GRID, -1)


@cache
def _stitching(rows: int, columns: int, is_wide: bool) -> Floats:
    """(cells, patches of both halves)."""
    spreads = [
        (_spread(rows, top, bottom), _spread(columns, left, right)) for left, top, right, bottom in _halves(is_wide)
    ]
    return np.asarray(_normalised(np.hstack([np.kron(*pair) for pair in spreads])))


def _spread(count: int, start: float, end: float) -> Floats:
    """(GRID, count): linear interpolation from the patches between `start` and `end` to the cells that they cover."""
    places = ((np.arange(GRID) + 0.5) / GRID - start) / (end - start)
    weights = 1 - abs((places * count - 0.5).clip(0, count - 1)[:, None] - np.arange(count))
    return np.asarray(weights.clip(0) * (abs(places - 0.5) <= 0.5)[:, None], np.float32)
