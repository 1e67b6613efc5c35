"""From a method's small map to a result at the image's size, in memory that does not grow with the labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats
from vocabfree.segmentation.masks import Mask, resize_mask
from vocabfree.segmentation.results import Region, Segmentation

_BAND = 1 << 20  # pixels


class LabelMap(NamedTuple):
    """A small map of the whole image. A name may occur more than once."""

    names: Sequence[str]
    indices: Mask  # (rows, columns), into `names`
    scores: Floats  # (rows, columns)
    shares: Floats | None = None  # (names, rows, columns): with these, edges are enlarged smoothly

    @classmethod
    def of_shares(cls, names: Sequence[str], shares: Floats) -> "LabelMap":
        """The shares of namesakes add up."""
        distinct = list(dict.fromkeys(names))
        shares = np.array([shares[[name == each for each in names]].sum(axis=0) for name in distinct])
        return cls(distinct, shares.argmax(axis=0).astype(np.uint16), shares.max(axis=0), shares)

    @classmethod
    def of_one(cls, name: str) -> "LabelMap":
        return cls([name], np.zeros((1, 1), np.uint16), np.zeros((1, 1), np.float32))


def enlarge(small: LabelMap, size: tuple[int, int], labels: Sequence[str] | None) -> Segmentation:
    """`labels` fixes the mask's values. Without it they go by area."""
    small_areas = np.bincount(small.indices.ravel(), minlength=len(small.names))
    small_scores = np.bincount(small.indices.ravel(), small.scores.ravel(), len(small.names))
    used = np.flatnonzero(small_areas).tolist()
    names = list(labels or dict.fromkeys(small.names[each] for each in used))
    values: Mask = np.zeros(len(small.names), np.uint8 if len(names) <= 256 else np.uint16)
    values[used] = [names.index(small.names[each]) for each in used]
    if small.shares is None:
        mask = np.array(resize_mask(values[small.indices], size))
    else:
        mask = _strongest(small.shares[used], values[used], size)

    scores = np.bincount(values, small_scores, len(names)) / np.bincount(values, small_areas, len(names)).clip(1)
    areas = sum(np.bincount(band.ravel(), minlength=len(names)) for band in _bands(mask)) + np.zeros(1, int)
    present = [each for each in np.argsort(-areas, kind="stable").tolist() if areas[each]]
    boxes = _boxes(mask, len(names))
    if labels is None:
        ranks = np.zeros(len(names), mask.dtype)
        ranks[present] = np.arange(len(present))
        for band in _bands(mask):
            band[:] = ranks[band]
    regions = [
        Region(
            label=names[each],
            index=each if labels else rank,
            score=min(1.0, float(scores[each])),
            area=int(areas[each]),
            box=boxes[each],
        )
        for rank, each in enumerate(present)
    ]
    return Segmentation(labels=tuple(labels or (each.label for each in regions)), regions=tuple(regions), mask=mask)


def _bands(mask: Mask) -> list[Mask]:
    return np.array_split(mask, min(len(mask), 1 + mask.size // _BAND))


def _strongest(shares: Floats, values: Mask, size: tuple[int, int]) -> Mask:
    """At each pixel, the value of the plane with the highest interpolated share."""
    mask, top = np.zeros(size[::-1], values.dtype), 0
    planes = [Image.fromarray(np.ascontiguousarray(plane, np.float32)) for plane in shares]
    scale = shares.shape[1] / len(mask)
    for band in _bands(mask):
        box = (0, top * scale, shares.shape[2], min((top + len(band)) * scale, shares.shape[1]))
        best = np.full(band.shape, -np.inf, np.float32)
        for plane, value in zip(planes, values, strict=True):
            share = np.asarray(plane.resize(band.shape[::-1], Image.Resampling.BILINEAR, box))
            np.putmask(band, share > best, value)
            np.maximum(best, share, out=best)
        top += len(band)
    return mask


def _boxes(mask: Mask, count: int) -> dict[int, tuple[int, int, int, int]]:
    from scipy import ndimage

    spans = ndimage.find_objects(np.add(mask, 1, dtype=np.min_scalar_type(count)), count)  # it skips the value 0
    return {
        value: (span[1].start, span[0].start, span[1].stop, span[0].stop) for value, span in enumerate(spans) if span
    }
