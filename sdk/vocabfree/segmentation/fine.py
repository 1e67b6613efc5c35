"""Naming each piece of a region as the classifier would."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from vocabfree.arrays import Flags, Floats, Pixels
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.views import around
from vocabfree.runtime.workers import in_thread
from vocabfree.scoring.candidates import Candidates
from vocabfree.segmentation.vocabulary import RegionClass

_MOST_PIECES = 4  # of a region
_LEAST_PIECE = 0.005  # of the picture
_FADE = 0.75  # of what lies outside a piece, towards grey


async def name_finely(
    namer: Namer, picture: Image.Image, classes: Sequence[RegionClass], shares: Floats
) -> tuple[list[str], Floats]:
    """Names and their planes of shares. Two dogs that stand apart may get two breeds."""
    size = namer.engine.view_size
    owners, planes, crops = await in_thread("segmenting", _pieces, picture, shares, size)
    vectors = (await namer.engine.encode_views(crops)).pooled
    found = await namer.candidates(vectors)
    allowed = np.array([_within(found, crop, classes[owner]) for crop, owner in enumerate(owners)])
    found, columns, *_ = await namer.decide(vectors, found.without(~allowed))
    names = [
        classes[owner].name if columns[crop] < 0 else found.names[crop, columns[crop]]
        for crop, owner in enumerate(owners)
    ]
    return names, planes


def _pieces(picture: Image.Image, shares: Floats, size: tuple[int, int]) -> tuple[list[int], Floats, list[Pixels]]:
    """For each large piece: its region, its plane and its crop. A crumb goes with its region's nearest piece."""
    from scipy import ndimage

    winners = shares.argmax(axis=0)
    owners, planes, crops = [], [], []
    for owner in np.unique(winners).tolist():
        pieces, _ = ndimage.label(winners == owner)
        areas = np.bincount(pieces.ravel())[1:]
        largest = np.argsort(-areas)[:_MOST_PIECES]
        large = 1 + largest[areas[largest] >= min(_LEAST_PIECE * winners.size, int(areas.max()))]
        nearest = pieces[*ndimage.distance_transform_edt(~np.isin(pieces, large), return_indices=True)[1]]
        for piece in large:
            owners.append(owner)
            planes.append(shares[owner] * (nearest == piece))
            crops.append(_faded(picture, pieces == piece, size))
    return owners, np.array(planes), crops


def _faded(picture: Image.Image, inside: Flags, size: tuple[int, int]) -> Pixels:
    from scipy import ndimage

    fade = Image.fromarray(np.where(ndimage.binary_dilation(inside, iterations=3), 0, 255 * _FADE).astype(np.uint8))
    grey = Image.new("RGB", picture.size, "gray")
    return around(Image.composite(grey, picture, fade.resize(picture.size, Image.Resampling.BILINEAR)), size, inside)


def _within(found: Candidates, crop: int, region: RegionClass) -> Flags:
    """The crop of a table shows what is on it, so only the region's own kinds, and taught names, may answer."""
    allowed = found.under(crop, np.flatnonzero(np.isin(found.names[crop], [region.name, *region.appearances])))
    best = found.ranking[crop, 0]
    allowed[best] |= found.origins[crop, best] is not None
    return allowed
