"""A perceptual hash. An encoder puts two photos of one kind of thing as near as a photo and its copy; this does not."""

import numpy as np
from PIL import Image

from vocabfree.arrays import Pixels

_SIDE, _FREQUENCIES = 32, 16
_COSINES = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(_SIDE) + 0.5) / _SIDE)
_SIGN_DIGITS = _FREQUENCIES**2 // 4
# Resized and recompressed copies differ in a few signs, and different photos in 80 or more.
_MOST_SIGNS, _MOST_LEVELS = 24, 4


def fingerprint(pixels: Pixels) -> str:
    """In hexadecimal: the signs of the 16 x 16 lowest frequencies of the DCT, and the mean colour of each quarter."""
    small = Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BOX)
    signs = _COSINES @ np.asarray(small.convert("L")) @ _COSINES.T > 0
    return (np.packbits(signs).tobytes() + small.reduce(_SIDE // 2).tobytes()).hex()


def are_copies(one: str, other: str) -> bool:
    if (int(one[:_SIGN_DIGITS], 16) ^ int(other[:_SIGN_DIGITS], 16)).bit_count() > _MOST_SIGNS:
        return False
    levels = zip(bytes.fromhex(one[_SIGN_DIGITS:]), bytes.fromhex(other[_SIGN_DIGITS:]), strict=True)
    return all(abs(first - second) <= _MOST_LEVELS for first, second in levels)
