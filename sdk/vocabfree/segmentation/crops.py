"""Crops of a picture, as the classifier's encoder sees them."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vocabfree.arrays import Floats, Pixels
from vocabfree.runtime.loops import result_of
from vocabfree.segmentation.patches import cut_boxes
from vocabfree.tasks.engine import Look
from vocabfree.tasks.namer import Namer


def around(picture: Image.Image, inside: NDArray[np.bool_], size: tuple[int, int]) -> Pixels:
    """The box around a mask, which may be coarser than the picture."""
    rows, columns = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
    height, width = inside.shape
    box = columns[0] / width, rows[0] / height, (columns[-1] + 1) / width, (rows[-1] + 1) / height
    return cut_boxes(picture, [box], size)[0]


async def encode_crops(namer: Namer, crops: list[Pixels]) -> Floats:
    """Through the engine, which spreads them over its cores."""
    job = namer.engine.start(crops[0], Look(lambda _: (crops, None), 1, len(crops)))
    return (await result_of(job.seen)).vectors.pooled
