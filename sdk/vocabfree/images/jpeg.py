"""Reading a JPEG at a reduced size, also one that is over Pillow's limit or has no end marker.

Skipping a big progressive JPEG's scans of detail takes a third of libjpeg's CPU time: 70 ms against 219 at 24
megapixels and quality 80, and 102 against 321 at quality 92.
"""

import io
import math
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from vocabfree.images.files import TRUNCATED
from vocabfree.images.limits import CAMERA_ALLOWANCE, Loaded, Reserve, Size, check_size, working_memory

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd8\xff]")  # a stuffed byte, a restart or padding ends no scan
_START_OF_FRAME = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_START_OF_SCAN, _QUANTISATION = 0xDA, 0xDB
_START_OF_IMAGE, _END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
# Junk with restart markers in turn, from two starts, since libjpeg passes over what follows one that is just ahead.
_FILLERS = [b"".join(bytes([*range(255), 0xFF, 0xD0 + (first + n) % 8]) for n in range(8)) for first in (0, 4)]

_MARGIN = 1.5  # how far above `at_least` a side stays, so that the caller's own resize still does the fine filtering
_PROGRESSIVE_BYTES_PER_PIXEL = 6  # a progressive JPEG holds all its coefficients, at whatever size it is decoded


def read_jpeg(jpeg: bytes, at_least: int | None, reserve: Reserve) -> Loaded:
    header, size = _header(jpeg)
    check_size(size, CAMERA_ALLOWANCE)
    scale = next((n for n in (8, 4, 2) if at_least and min(size) // n >= int(at_least * _MARGIN)), 1)
    is_progressive = "progressive" in header.info
    coefficients = size[0] * size[1] * _PROGRESSIVE_BYTES_PER_PIXEL if is_progressive else 0
    reserve(working_memory(_scaled(size, scale)) + coefficients)

    def decode(data: bytes, scale: int) -> Image.Image:
        if is_progressive and scale == 8:
            data = coarse_scans(data)
        # The decoder's arguments, as `draft` sets them. Unlike `load`, this ignores LOAD_TRUNCATED_IMAGES.
        return Image.frombytes(header.mode, _scaled(size, scale), data, "jpeg", *header.tile[0].args or (), scale, 0)

    try:
        picture = decode(jpeg, scale)
    except ValueError:
        # Given an end marker, libjpeg invents whatever is missing. If nothing is, filler before it changes no pixel.
        scans, fine = _through_last_scan(jpeg, header), 1 if is_progressive else scale
        plain, *filled = (decode(scans + filler + _END_OF_IMAGE, fine).histogram() for filler in (b"", *_FILLERS))
        if any(histogram != plain for histogram in filled):
            raise ValueError(TRUNCATED) from None
        picture = decode(scans + _END_OF_IMAGE, scale)
    picture.info = header.info
    return picture, size


def _header(jpeg: bytes) -> tuple[JpegImageFile, Size]:
    """Pillow reads the metadata from a copy that claims one pixel, since its limit can only be set for the process."""
    frame = next((segment for segment in _segments(jpeg) if jpeg[segment.start + 1] in _START_OF_FRAME), None)
    if frame is None or frame.start + 9 > len(jpeg):
        raise ValueError(TRUNCATED)
    start, end = frame.start + 5, frame.start + 9
    height, width = struct.unpack(">HH", jpeg[start:end])
    with suppress(SyntaxError):
        header = JpegImageFile(io.BytesIO(jpeg[:start] + struct.pack(">HH", 1, 1) + jpeg[end:]))
        if header.tile:
            return header, (width, height)
    raise ValueError("its header is damaged or truncated, or it is a kind of JPEG that is not read")


def _scaled(size: Size, scale: int) -> Size:
    return math.ceil(size[0] / scale), math.ceil(size[1] / scale)


def _segments(jpeg: bytes) -> Iterator[slice]:
    """Where each marker is with what belongs to it, up to and including the end marker."""
    end = 0
    while marker := _MARKER.search(jpeg, end):
        if marker[0] == _END_OF_IMAGE:
            yield slice(*marker.span())
            return
        end = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
        if marker[0][1] == _START_OF_SCAN:
            following = _MARKER.search(jpeg, end)
            end = following.start() if following else len(jpeg)
        yield slice(marker.start(), end)


def _through_last_scan(jpeg: bytes, header: JpegImageFile) -> bytes:
    """The file up to the end of the scan that completes every coefficient. A phone may have put a video after it."""
    missing = 64 * len(header.getbands())
    for segment in _segments(jpeg):
        scan = jpeg[segment][:16]
        if scan[1] != _START_OF_SCAN:
            continue
        if len(scan) < 5 or len(scan) < 8 + 2 * scan[4]:
            break
        components = scan[4]
        first, last, bits = scan[5 + 2 * components :][:3] if "progressive" in header.info else (0, 63, 0)
        if bits & 0x0F == 0:  # it gives the lowest bit
            missing -= components * (last - first + 1)
        if missing <= 0:
            return jpeg[: segment.stop]
    raise ValueError(TRUNCATED)


def coarse_scans(jpeg: bytes) -> bytes:
    """A progressive JPEG with only the scans of each 8 by 8 block's mean, which shows at an eighth of the size."""
    kept = [_START_OF_IMAGE]
    for segment in (jpeg[place] for place in _segments(jpeg)):
        header = segment[: 2 + int.from_bytes(segment[2:4])]
        is_detail = segment[1] == _START_OF_SCAN and any(header[-3:-2])  # the index of the scan's first coefficient
        if not is_detail:
            kept.append(_without_smoothing(segment) if segment[1] == _QUANTISATION else segment)
    return b"".join(kept)


def _without_smoothing(table: bytes) -> bytes:
    """libjpeg slowly blurs blocks whose detail is missing, unless a step for that detail is zero."""
    width = 2 if table[4:5] >= b"\x10" else 1
    second_step = 5 + width
    return table[:second_step] + bytes(width) + table[second_step + width :]
