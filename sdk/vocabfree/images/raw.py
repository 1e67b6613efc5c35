"""Developing a camera's RAW file with LibRaw."""

from typing import IO, BinaryIO, cast

import rawpy
from PIL import Image
from PIL.ExifTags import Base as Tag

from vocabfree.images.files import file_length
from vocabfree.images.limits import CAMERA_ALLOWANCE, Loaded, Reserve, check_size

_LONGEST_FILE = 2**30  # LibRaw is given the whole file, which may turn out to be a video
_MEMORY_PER_BYTE = 24  # of the file: rawpy unpacks the samples before it tells the size
_GREY, _COLOUR_FILTER_ARRAY = (0, 1), 32803


def may_be_raw(tiff: IO[bytes]) -> bool:
    """Most RAW files are TIFFs that start with a preview. LibRaw alone would take any 16-bit grey TIFF for one."""
    tags = Image.Exif()
    tiff.seek(0)
    tags.load_from_fp(tiff)
    colours = tags.get(Tag.PhotometricInterpretation)
    is_preview = colours not in _GREY and tags.get(Tag.BitsPerSample) in (None, 8, (8, 8, 8))
    return Tag.DNGVersion in tags or colours == _COLOUR_FILTER_ARRAY or (Tag.Make in tags and is_preview)


def read_raw(file: IO[bytes], at_least: int | None, reserve: Reserve) -> Loaded | None:
    """None for a file that LibRaw does not know."""
    length, raw = file_length(file), rawpy.RawPy()
    if length > _LONGEST_FILE:
        return None
    file.seek(0)
    try:
        raw.open_buffer(cast("BinaryIO", file))
    except rawpy.LibRawError:
        return None
    reserve(length * _MEMORY_PER_BYTE)
    with raw:
        try:
            sizes = raw.sizes
            size = (sizes.height, sizes.width) if sizes.flip & 4 else (sizes.width, sizes.height)
            check_size(size, CAMERA_ALLOWANCE)
            half_size = at_least is not None and min(size) // 2 >= at_least
            return Image.fromarray(raw.postprocess(half_size=half_size, use_camera_wb=True)), size
        except rawpy.LibRawError as error:
            raise ValueError("it is damaged, or a kind of RAW that LibRaw cannot read; export it as a JPEG") from error
