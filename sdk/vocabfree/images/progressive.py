"""A shortcut for big progressive JPEGs, which libjpeg otherwise decodes in full at whatever size is asked for."""

import io
import re

from PIL import ImageFile

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # a stuffed byte, a restart or padding ends no scan
_START_OF_IMAGE, _END_OF_IMAGE, _START_OF_SCAN = b"\xff\xd8", b"\xff\xd9", b"\xff\xda"
_QUANTISATION = b"\xff\xdb"


def drop_detail_scans(image: ImageFile.ImageFile) -> None:
    """Leave `load` only the scans of each 8 by 8 block's mean, which is what shows at an eighth of the size."""
    if image.fp:
        image.fp.seek(0)
        if coarse := _coarse_scans(image.fp.read()):
            image.fp = io.BytesIO(coarse)


def _coarse_scans(jpeg: bytes) -> bytes | None:
    """None for a file that has no end, which is left for the decoder to report."""
    kept, start = [_START_OF_IMAGE], len(_START_OF_IMAGE)
    while marker := _MARKER.search(jpeg, start):
        if marker[0] == _END_OF_IMAGE:
            return b"".join([*kept, _END_OF_IMAGE])
        end = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
        is_detail = False
        if marker[0] == _START_OF_SCAN and (following := _MARKER.search(jpeg, end)):
            is_detail = jpeg[end - 3] > 0  # the index of the scan's first coefficient
            end = following.start()
        if marker[0] == _QUANTISATION:
            kept.append(_without_smoothing(jpeg[marker.start() : end]))
        elif not is_detail:
            kept.append(jpeg[marker.start() : end])
        start = end
    return None


def _without_smoothing(table: bytes) -> bytes:
    """libjpeg slowly blurs blocks whose detail is missing, unless a step for that detail is zero."""
    width = 2 if table[4:5] >= b"\x10" else 1
    second_step = 5 + width
    return table[:second_step] + bytes(width) + table[second_step + width :]
