"""Reading JPEG XL, through the libjxl of imagecodecs. The Pillow plugin for it is under the GPL."""

from typing import IO

import numpy as np

from vocabfree.errors import missing_extra
from vocabfree.images.depth import from_array
from vocabfree.images.files import boxes
from vocabfree.images.limits import Loaded, Reserve, Size, check_size, working_memory

_CODESTREAM = b"\xff\x0a"
SIGNATURES = (_CODESTREAM, b"\0\0\0\x0cJXL \r\n\x87\n")
_ASPECT_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


def read_jxl(file: IO[bytes], reserve: Reserve) -> Loaded:
    try:
        from imagecodecs import jpegxl_decode
    except ImportError as error:
        raise missing_extra("JPEG XL needs imagecodecs", "jxl") from error
    size = _stored_size(file)
    check_size(size)
    reserve(working_memory(size))
    file.seek(0)
    samples = jpegxl_decode(file.read(), index=0)  # the first frame, upright
    if samples.dtype.kind == "f":  # HDR goes above 1
        samples = samples.clip(0, 1)
    if samples.shape[2:] == (2,):  # grey and alpha
        samples = np.take(samples, [0, 0, 0, 1], axis=2)
    picture = from_array(samples)
    return picture, picture.size


def _stored_size(file: IO[bytes]) -> Size:
    """From the codestream's size header, since imagecodecs tells nothing before it has decoded."""
    file.seek(0)
    start = 0
    if file.read(2) != _CODESTREAM:
        parts = (body + (4 if kind == b"jxlp" else 0) for kind, body, _ in boxes(file) if kind in (b"jxlc", b"jxlp"))
        start = next(parts, 0)
    file.seek(start + len(_CODESTREAM))
    bits = int.from_bytes(file.read(9), "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take((9, 13, 18, 30)[take(2)]) + 1

    is_small = take(1)
    height, ratio = side(), take(3)
    if ratio == 0:
        return side(), height
    across, down = _ASPECT_RATIOS[ratio - 1]
    return height * across // down, height
