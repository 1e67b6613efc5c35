"""Decoding any image source to upright sRGB pixels, in bounded memory. Safe to call from many threads."""

import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, ImageOps

from vocabfree.errors import ImageError, ImageNotFoundError, ImageTooLargeError, MissingDependencyError, encodable
from vocabfree.images.colour import flatten, to_srgb
from vocabfree.images.depth import array_size, from_array
from vocabfree.images.files import seekable_file
from vocabfree.images.formats import read_image
from vocabfree.images.limits import Loaded, Size, check_size, working_memory
from vocabfree.images.sharing import budget, lock_for
from vocabfree.images.sources import ImageSource, source_name

_REDUCE_MARGIN = 2  # how far above `at_least` a side stays, so that the caller's own resize does the fine filtering
_LONGEST_NAME = 300
SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations


@dataclass(frozen=True)
class Decoded[T]:
    """What `shrink` returned, and the width and height of the whole upright image."""

    value: T
    size: Size
    orientation: int  # of EXIF: what it took to turn the picture upright


def decode[T](image: ImageSource, shrink: Callable[[Image.Image], T], at_least: int | None) -> Decoded[T]:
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
            if picture is loaded:
                picture = picture.copy()
            picture.info = {}  # the orientation and the profile must not be applied again
            picture.getexif()[ExifTags.Base.Orientation] = orientation
            ImageOps.exif_transpose(picture, in_place=True)
        return Decoded(shrink(picture), (size[1], size[0]) if orientation in SIDEWAYS else size, orientation)


def _load(source: ImageSource, at_least: int | None, held: ExitStack) -> Loaded:
    """`held` takes the open file and the share of the budget."""

    def reserve(memory: int) -> None:
        held.enter_context(budget.reserve(memory))

    if isinstance(source, Image.Image):
        held.enter_context(lock_for(source))
        check_size(source.size)
        reserve(working_memory(source.size))
        source.load()
        return source, source.size
    if hasattr(source, "__array__"):
        array = np.asarray(source)
        size = array_size(array)
        check_size(size)
        reserve(working_memory(size))
        return from_array(array), size
    return read_image(held.enter_context(seekable_file(source)), at_least, reserve)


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
    except MissingDependencyError as error:  # one image's failure, so that a stream goes on
        raise ImageError(f"Cannot read {_describe(source)}: {error}") from error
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
