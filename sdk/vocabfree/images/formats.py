"""Choosing a file's reader by its content. A ValueError or OSError says what is wrong."""

from contextlib import suppress
from typing import IO

import pillow_heif
from PIL import Image, ImageFile, UnidentifiedImageError

from vocabfree.images import jxl, png, raw
from vocabfree.images.files import TRUNCATED, boxes, file_length, strict
from vocabfree.images.jpeg import read_jpeg
from vocabfree.images.limits import CAMERA_ALLOWANCE, Loaded, Reserve, check_size, working_memory
from vocabfree.images.sources import FORMATS

pillow_heif.register_heif_opener()
Image.init()  # Pillow would otherwise import its plugins during the first decodes, from several threads at once


def read_image(file: IO[bytes], at_least: int | None, reserve: Reserve) -> Loaded:
    file.seek(0)
    if not (start := file.read(16)):
        raise ValueError("it is empty")
    file.seek(0)
    if start.startswith(b"\xff\xd8\xff"):
        return read_jpeg(file.read(), at_least, reserve)
    if start.startswith(png.SIGNATURE):
        return png.read_png(file, reserve)
    if start.startswith(jxl.SIGNATURES):
        return jxl.read_jxl(file, reserve)
    may_be_raw = start.startswith((b"II*\0", b"MM\0*")) and raw.may_be_raw(file)
    if may_be_raw and (developed := raw.read_raw(file, at_least, reserve)):
        return developed
    if image := _open_with_pillow(file):
        return _load(image, file, at_least, reserve)
    if developed := raw.read_raw(file, at_least, reserve):
        return developed
    raise ValueError(f"it is damaged, or not in a supported format ({', '.join(FORMATS)})")


def _open_with_pillow(file: IO[bytes]) -> ImageFile.ImageFile | None:
    with suppress(UnidentifiedImageError):
        return Image.open(file, formats=[name for name in ("WEBP", "AVIF", "GIF", "TIFF", "BMP") if name in Image.OPEN])
    with suppress(SyntaxError):
        file.seek(0)
        if pillow_heif.is_supported(file.read(16)):
            file.seek(0)
            # Image.open would hold it to Pillow's limit.
            return pillow_heif.HeifImageFile(file)  # type: ignore[no-untyped-call]
    return None


def _load(image: ImageFile.ImageFile, file: IO[bytes], at_least: int | None, reserve: Reserve) -> Loaded:
    size = image.size
    check_size(size, CAMERA_ALLOWANCE if image.format == "HEIF" else 1)
    if image.format != "HEIF":
        image.fp = strict(file)
    elif any(kind == b"mdat" and end > file_length(file) for kind, _, end in boxes(file)):
        raise ValueError(TRUNCATED)  # its thumbnail might still decode; other boxes may be a phone maker's trailer
    elif at_least:
        image.draft(None, (at_least, at_least))
    reserve(working_memory(image.size))
    image.load()
    return image, size
