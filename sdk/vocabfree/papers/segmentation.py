"""The three methods of section 5 of "Vocabulary-free Image Classification and Semantic Segmentation"."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vocabfree.arrays import Floats, Pixels, unit
from vocabfree.knowledge.corpus import CAPTIONS
from vocabfree.papers.cased import CasedNamer, cased_namer
from vocabfree.papers.sam import SAM, load_sam
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.views import Box, around, cut_boxes
from vocabfree.runtime.workers import in_thread
from vocabfree.stores.protocol import Partition

_GRIDS, _MAP = (2, 4, 8), 16
# Each grid with its shifts by half a cell.
CROPS: tuple[Box, ...] = tuple(
    (left / (2 * grid), top / (2 * grid), (left + 2) / (2 * grid), (top + 2) / (2 * grid))
    for grid in _GRIDS
    for top in range(2 * grid - 1)
    for left in range(2 * grid - 1)
)


def dense_cells(crops: Floats) -> tuple[Floats, NDArray[np.uint16]]:
    """DenseCaSED, equation 8: each cell's vector is the mean of the crops that contain it. Also their map."""
    sums = np.zeros((_MAP, _MAP, crops.shape[-1]), np.float32)
    for vector, (left, top, right, bottom) in zip(crops, (np.array(CROPS) * _MAP).astype(int), strict=True):
        sums[top:bottom, left:right] += vector
    return unit(sums.reshape(_MAP**2, -1)), np.arange(_MAP**2, dtype=np.uint16).reshape(_MAP, _MAP)


async def sam_masks(namer: Namer, picture: Image.Image) -> tuple[Floats, NDArray[np.uint16]]:
    """SAM + CaSED: the vectors of the whole image and of each mask's box, and the map of each pixel's smallest mask."""
    indices, size = np.zeros(picture.size[::-1], np.uint16), namer.engine.view_size

    def crops() -> list[Pixels]:
        views = cut_boxes(picture, size)
        for mask in load_sam(SAM, namer.settings.device).masks(picture):
            indices[mask] = len(views)
            views.append(around(picture, size, mask))
        return views

    return (await namer.engine.encode_views(await in_thread("sam", crops))).pooled, indices


async def candidate_names(namer: Namer, image: Floats) -> list[str]:
    """The names that the third method hands to an open-vocabulary segmenter."""
    chosen = await cased_or_bank(namer)
    found = await chosen.candidates(image)
    return list(found.likeliest(0, found.names.size if isinstance(chosen, CasedNamer) else CAPTIONS))


async def cased_or_bank(namer: Namer) -> Namer:
    """CaSED needs captions. With none at all, the bank names the vectors, at the basic level unless asked otherwise."""
    settings = namer.settings
    if not settings.bank or await namer.store.counts(Partition(settings.namespace, "captions")):
        return cased_namer(namer, "cased")
    return replace(namer, settings=settings.overridden(granularity="basic" if settings.granularity == "auto" else None))
