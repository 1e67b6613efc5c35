"""Decoding any image source to upright sRGB pixels, in bounded memory. Safe to call from many threads."""

import math
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageFile

from vocabfree.errors import ImageError, ImageNotFoundError, ImageTooLargeError, encodable
from vocabfree.images.colour import flatten, to_srgb
from vocabfree.images.depth import array_size, from_array
from vocabfree.images.files import open_image
from vocabfree.images.progressive import drop_detail_scans
from vocabfree.images.sharing import budget, lock_for
from vocabfree.images.sources import ImageSource, source_name

T = TypeVar("T")
Size = tuple[int, int]

# How far above `at_least` each shortcut stays, so that the caller's own resize still does the fine filtering.
_JPEG_MARGIN = 1.5
_REDUCE_MARGIN = 2

_BYTES_PER_PIXEL = 16  # Pillow keeps 4, and a conversion has up to four such copies alive
_PROGRESSIVE_BYTES_PER_PIXEL = 6  # a progressive JPEG holds all its coefficients, at whatever size it is decoded
_LONGEST_NAME = 300

_UPRIGHTING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)


@dataclass(frozen=True)
class Decoded(Generic[T]):
    """What `shrink` returned, and the width and height of the whole upright image."""

    value: T
    size: Size


def decode(image: ImageSource, shrink: Callable[[Image.Image], T], at_least: int | None) -> Decoded[T]:
    """Call `shrink` on the upright RGB picture, which is its own to change or keep.

    A big image arrives reduced, with neither side below `at_least`; None keeps every pixel. `shrink` runs inside
    this decode's share of the process's memory budget, so it should return something small and must not decode.

    Raises ImageError, or its subclass ImageNotFoundError or ImageTooLargeError. Errors of `shrink` pass through.
    """
    with ExitStack() as held:
        with _as_image_errors(image):
            loaded, size = _load(image, at_least, held)
            orientation = _orientation(loaded)
            picture = to_srgb(_reduce(flatten(loaded), at_least), loaded.info.get("icc_profile"))
            if orientation in _UPRIGHTING:
                picture = picture.transpose(_UPRIGHTING[orientation])
            if picture is loaded:
                picture = picture.copy()
            picture.info = {}  # the orientation and the profile must not be applied again
        return Decoded(shrink(picture), (size[1], size[0]) if orientation in _SIDEWAYS else size)


def _load(source: ImageSource, at_least: int | None, held: ExitStack) -> tuple[Image.Image, Size]:
    """The pixels and the full size, as stored. `held` takes the open file and the share of the budget."""
    if isinstance(source, Image.Image):
        held.enter_context(lock_for(source))
        _check_size(source.size)
        held.enter_context(budget.reserve(_working_memory(source.size)))
        source.load()
        return source, source.size
    if hasattr(source, "__array__"):
        array = np.asarray(source)
        size = array_size(array)
        _check_size(size)
        held.enter_context(budget.reserve(_working_memory(size)))
        return from_array(array), size
    return _load_file(held.enter_context(open_image(source)), at_least, held)


def _load_file(image: ImageFile.ImageFile, at_least: int | None, held: ExitStack) -> tuple[Image.Image, Size]:
    size, is_progressive = image.size, image.info.get("progressive")
    _check_size(size)
    if at_least:
        side = at_least if image.format == "HEIF" else int(at_least * _JPEG_MARGIN)
        image.draft(None, (side, side))
    coefficients = size[0] * size[1] * _PROGRESSIVE_BYTES_PER_PIXEL if is_progressive else 0
    held.enter_context(budget.reserve(_working_memory(image.size) + coefficients))
    if is_progressive and image.format == "JPEG" and image.width == math.ceil(size[0] / 8) < size[0]:
        drop_detail_scans(image)
    image.load()
    return image, size


def _working_memory(size: Size) -> int:
    return size[0] * size[1] * _BYTES_PER_PIXEL


def _check_size(size: Size) -> None:
    if 0 in size:
        raise ValueError("it has no pixels")
    limit = Image.MAX_IMAGE_PIXELS
    if limit is not None and size[0] * size[1] > limit:  # up to twice its limit, Pillow only warns
        raise Image.DecompressionBombError


def _orientation(image: Image.Image) -> int:
    """What remains to be done after loading: the TIFF and HEIF plugins turn the pixels and reset the tag."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):  # damaged metadata does not spoil the pixels
        return 1


def _reduce(image: Image.Image, at_least: int | None) -> Image.Image:
    factor = min(image.size) // (at_least * _REDUCE_MARGIN) if at_least else 1
    return image.reduce(factor) if factor > 1 else image


@contextmanager
def _as_image_errors(source: ImageSource) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as error:
        raise ImageNotFoundError(f"Cannot read {_describe(source)}: there is no such file; check the path.") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ImageTooLargeError(
            f"Cannot read {_describe(source)}: it has more than {Image.MAX_IMAGE_PIXELS:,} pixels; "
            "scale it down, or raise PIL.Image.MAX_IMAGE_PIXELS if you trust it."
        ) from error
    except Exception as error:  # on damaged data, Pillow's plugins raise nearly every built-in type
        reason = getattr(error, "strerror", None) or str(error) or "it is damaged or closed"
        raise ImageError(f"Cannot read {_describe(source)}: {reason.strip().rstrip('.')}.") from error


def _describe(source: ImageSource) -> str:
    name = source_name(source)
    if name is not None:
        name = encodable(name)
        return f"'{name}'" if len(name) <= _LONGEST_NAME else f"'{name[:100]}...{name[-100:]}'"
    if isinstance(source, bytes | bytearray | memoryview):
        return f"the image of {len(source):,} bytes"
    if hasattr(source, "shape") and hasattr(source, "dtype"):
        return f"the {source.dtype} array of shape {tuple(source.shape)}"
    return f"the {type(source).__name__} object"
