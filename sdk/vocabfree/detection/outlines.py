"""A mask for each box, at the size of the whole image."""

from functools import partial

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, Indices
from vocabfree.detection.scanning import Sightings, view_of
from vocabfree.models.sam import Outline, Sam
from vocabfree.pipeline.run_lengths import Mask
from vocabfree.runtime.workers import concurrently, in_thread

_MARGIN = 0.03  # of a box's size: how far its mask may reach beyond it
_LEVELS_A_LOGIT = 16  # logits are enlarged in 8 bits
_SPECK = 0.03  # of the largest piece of a mask: a smaller island or hole is noise
_LEAST_FILL = 0.01  # of its box: a mask with less has missed the thing


async def outline(sam: Sam, picture: Image.Image, size: tuple[int, int], found: Sightings) -> list[Mask]:
    """Each is made in the tile where its box was seen. `size` is the image's width and height."""
    views, owners = np.unique(found.views, axis=0, return_inverse=True)
    groups = [np.flatnonzero(owners.ravel() == each) for each in range(len(views))]

    def of_group(group: Indices) -> list[Mask]:
        view, boxes = found.views[group[0]], found.boxes[group]
        start, extent = np.tile(view[:2], 2), np.tile(view[2:] - view[:2], 2)
        reaches = boxes + _MARGIN * (boxes - np.roll(boxes, 2, axis=1))
        outlines = sam.outlines(view_of(picture, view), (boxes - start) / extent, (reaches - start) / extent)
        return [
            _enlarged(Outline(_without_specks(logits), start + span * extent), reach, size)
            for (logits, span), reach in zip(outlines, reaches, strict=True)
        ]

    made = await concurrently(partial(in_thread, "detecting", of_group), groups)
    masks = [mask for own in made for mask in own]
    return [masks[place] for place in np.argsort(np.argsort(owners.ravel(), kind="stable"))]


def _without_specks(logits: Floats) -> Floats:
    from scipy import ndimage  # slow to import

    (islands, count), (holes, _) = ndimage.label(logits > 0), ndimage.label(logits <= 0)
    pieces = np.where(logits > 0, islands, holes + count)
    areas = np.bincount(pieces.ravel())
    return np.where(areas[pieces] < _SPECK * areas[: count + 1].max(), -logits, logits)


def _enlarged(small: Outline, reach: Floats, size: tuple[int, int]) -> Mask:
    """Only the pixels within `reach` are made, and at least one."""
    span, wanted = small.span.reshape(2, 2) * size, reach.reshape(2, 2) * size
    start = wanted[0].clip(*span).round().clip(0, np.subtract(size, 1))
    end = wanted[1].clip(*span).round().clip(start + 1, size)
    levels = Image.fromarray((128 + _LEVELS_A_LOGIT * small.logits).clip(0, 255).astype(np.uint8))
    source = ((np.array([start, end]) - span[0]) / (span[1] - span[0])).clip(0, 1) * levels.size
    (left, top), shape = start.astype(int), (end - start).astype(int)
    patch = np.asarray(levels.resize(shape.tolist(), Image.Resampling.BILINEAR, source.ravel().tolist())) >= 128
    return Mask.of(patch if patch.mean() >= _LEAST_FILL else np.ones_like(patch), left, top, size[::-1])
