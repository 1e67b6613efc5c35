"""Masks as COCO's run lengths, whose size follows an object's outline rather than the image's pixels."""

from typing import Any, Self

import numpy as np
from pycocotools import mask as rle

from vocabfree.arrays import Flags
from vocabfree.results import Frozen


class Mask(Frozen):
    """COCO's compressed RLE: `dict(mask)` is what pycocotools takes."""

    size: tuple[int, int]
    """The height and width of the whole image."""
    counts: str

    @classmethod
    def of(cls, patch: Flags, left: int, top: int, size: tuple[int, int]) -> Self:
        """From the (rows, columns) that lie at `left` and `top` of an image of `size`, its height and width."""
        columns, rows = np.nonzero(np.diff(patch.T, prepend=False, append=False))
        # A run that goes on at the top of the next column has its end and its start at one place.
        places, repeats = np.unique((columns + left) * size[0] + rows + top, return_counts=True)
        runs = np.diff(places[repeats == 1], prepend=0, append=size[0] * size[1])
        encoded = rle.frPyObjects({"size": list(size), "counts": np.trim_zeros(runs, "b").tolist()}, *size)
        return cls(size=size, counts=encoded["counts"].decode())

    @property
    def area(self) -> int:
        return int(rle.area(dict(self)))

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom, as `Image.crop` takes them."""
        left, top, width, height = map(int, rle.toBbox(dict(self)))
        return left, top, left + width, top + height

    def array(self) -> Flags:
        """(height, width), made anew at each call."""
        return np.asarray(rle.decode(dict(self))).view(bool)

    def patch(self) -> Flags:
        """The part of `array` that lies in `box`."""
        left, top, right, bottom = self.box
        return self.array()[top:bottom, left:right].copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.array(), dtype)
