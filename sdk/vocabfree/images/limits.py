"""How many pixels an image may have, and the memory that they take."""

from collections.abc import Callable

from PIL import Image

Size = tuple[int, int]
Loaded = tuple[Image.Image, Size]
"""The pixels, which may be reduced, and the full size. Neither is turned by the EXIF orientation yet."""
Reserve = Callable[[int], object]
"""Waits until this many bytes of the memory budget are free, and holds them to the end of the decode. Call it once."""

CAMERA_ALLOWANCE = 3  # phones take 200 megapixels, and Pillow's limit is 89
_BYTES_PER_PIXEL = 16  # Pillow keeps 4, and a conversion has up to four such copies alive


def check_size(size: Size, allowance: int = 1) -> None:
    """Refuse more than `allowance` times the application's limit for Pillow."""
    if 0 in size:
        raise ValueError("it has no pixels")
    limit = Image.MAX_IMAGE_PIXELS
    if limit is not None and size[0] * size[1] > limit * allowance:  # up to twice its limit, Pillow only warns
        raise Image.DecompressionBombError


def working_memory(size: Size) -> int:
    return size[0] * size[1] * _BYTES_PER_PIXEL
