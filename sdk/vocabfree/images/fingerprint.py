"""A perceptual hash. An encoder puts two photos of one kind of thing as near as a photo and its copy; this does not."""

import numpy as np
from PIL import Image

from vocabfree.arrays import Pixels

_SIDE, _FREQUENCIES = 32, 16
_COSINES = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(_SIDE) + 0.5) / _SIDE)
_SIGN_BYTES = _FREQUENCIES**2 // 8
# Resized and recompressed copies differ in a few signs, and different photos in 80 or more.
_MOST_SIGNS, _MOST_LEVELS = 24, 4


def fingerprint(pixels: Pixels) -> str:
    """In hexadecimal: the signs of the 16 x 16 lowest frequencies of the DCT, and the mean colour of each quarter."""
    small = Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BOX)
    signs = _COSINES @ np.asarray(small.convert("L")) @ _COSINES.T > 0
    return (np.packbits(signs).tobytes() + small.reduce(_SIDE // 2).tobytes()).hex()


def are_copies(one: str, other: str) -> bool:
    first, second = (np.frombuffer(bytes.fromhex(each), np.uint8) for each in (one, other))
    signs = np.bitwise_count(first[:_SIGN_BYTES] ^ second[:_SIGN_BYTES]).sum()
    levels = np.abs(first[_SIGN_BYTES:].astype(int) - second[_SIGN_BYTES:]).max()
    return bool(signs <= _MOST_SIGNS and levels <= _MOST_LEVELS)
