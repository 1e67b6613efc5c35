"""Naming each piece of a region as the classifier would."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vocabfree.arrays import Floats, Pixels
from vocabfree.naming.pool import Pool
from vocabfree.runtime.workers import in_thread
from vocabfree.segmentation.crops import around, encode_crops
from vocabfree.segmentation.everyday import Entry
from vocabfree.tasks.namer import Namer

_MOST_PIECES = 4  # of a region
_LEAST_PIECE = 0.005  # of the picture
_FADE = 0.75  # of what lies outside a piece, towards grey


async def name_finely(
    namer: Namer, picture: Image.Image, entries: Sequence[Entry], shares: Floats
) -> tuple[list[str], Floats]:
    """Names and their planes of shares. Two dogs that stand apart may get two breeds."""
    size = namer.engine.encoder.checkpoint.preprocessing.size
    owners, planes, crops = await in_thread("segmenting", _pieces, picture, shares, size)
    vectors = await encode_crops(namer, crops)
    pools = [_within(pool, entries[owner]) for pool, owner in zip(await namer.pools(vectors), owners, strict=True)]
    decisions = await namer.decide(vectors, pools, remember=False)
    names = [
        entries[owner].name if decision.member is None else decision.pool.names[decision.member].text
        for owner, decision in zip(owners, decisions, strict=True)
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
        large = 1 + largest[areas[largest] >= min(_LEAST_PIECE * winners.size, areas.max())]
        nearest = pieces[*ndimage.distance_transform_edt(~np.isin(pieces, large), return_indices=True)[1]]
        for piece in large:
            owners.append(owner)
            planes.append(shares[owner] * (nearest == piece))
            crops.append(_faded(picture, pieces == piece, size))
    return owners, np.array(planes), crops


def _faded(picture: Image.Image, inside: NDArray[np.bool_], size: tuple[int, int]) -> Pixels:
    from scipy import ndimage

    fade = Image.fromarray(np.where(ndimage.binary_dilation(inside, iterations=3), 0, 255 * _FADE).astype(np.uint8))
    grey = Image.new("RGB", picture.size, "gray")
    return around(Image.composite(grey, picture, fade.resize(picture.size, Image.Resampling.BILINEAR)), inside, size)


def _within(pool: Pool, entry: Entry) -> Pool:
    """The crop of a table shows what is on it, so only the region's own kinds, and taught names, may answer."""
    kinds = [member for member, name in enumerate(pool.names) if name.text in {entry.name, *entry.looks}]
    best = pool.logits.argmax() if pool.names else None
    is_taught = [name.domain is not None and member == best for member, name in enumerate(pool.names)]
    return pool.without((~((pool.steps[kinds] >= 0).any(axis=0) | np.array(is_taught, bool))).tolist())
