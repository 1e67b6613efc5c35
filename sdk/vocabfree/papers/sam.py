"""Segment Anything's masks for a whole picture."""

import threading

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vocabfree.models.load import best_device
from vocabfree.papers.pretrained import load_pretrained
from vocabfree.runtime.process import once_per_process

SAM = "facebook/sam-vit-base"
_POINTS_A_SIDE, _POINTS_A_BATCH = 16, 32


class Sam:
    def __init__(self, model: str, device: str) -> None:
        self._generate = load_pretrained(
            model, lambda library: library.pipeline("mask-generation", model=model, device=device)
        )
        self._alone = threading.Lock()  # one picture takes gigabytes

    def masks(self, picture: Image.Image) -> list[NDArray[np.bool_]]:
        """Each is (height, width), largest first. They may overlap, and leave gaps."""
        with self._alone:
            found = self._generate(picture, points_per_crop=_POINTS_A_SIDE, points_per_batch=_POINTS_A_BATCH)["masks"]
        return sorted(filter(np.any, map(np.asarray, found)), key=np.count_nonzero, reverse=True)


@once_per_process
def load_sam(model: str, device: str | None) -> Sam:
    return Sam(model, device or best_device())
