"""Reading a PNG whose colour profile or text is over Pillow's limits, which can only be set for the process."""

import io
import struct
import zlib
from typing import IO

from PIL import PngImagePlugin

from vocabfree.images.files import strict
from vocabfree.images.limits import Loaded, Reserve, check_size, working_memory

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_ORIENTING_TEXT = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0")
_LARGEST_PROFILE = 2**24


def read_png(file: IO[bytes], reserve: Reserve) -> Loaded:
    file.seek(16)
    size = int.from_bytes(file.read(4)), int.from_bytes(file.read(4))
    check_size(size)
    reserve(working_memory(size))
    file.seek(0)
    kept, profile, kind = io.BytesIO(file.read(len(SIGNATURE))), None, b""
    kept.seek(0, io.SEEK_END)
    while kind != b"IEND" and len(head := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        body = file.read(length + 4)  # with the checksum
        if kind == b"iCCP":
            profile = _inflate(body.partition(b"\0")[2][1:], _LARGEST_PROFILE)
        elif kind not in _TEXT or (body.startswith(_ORIENTING_TEXT) and _is_short(kind, body)):
            kept.writelines([head, body])
    kept.seek(0)
    image = PngImagePlugin.PngImageFile(kept)
    if image.size != size:
        raise ValueError("its header is damaged")
    image.fp = strict(kept)
    image.load()
    image.info["icc_profile"] = profile
    return image, size


def _is_short(kind: bytes, body: bytes) -> bool:
    text, limit = body.partition(b"\0")[2], PngImagePlugin.MAX_TEXT_CHUNK
    if kind == b"zTXt":
        text = _inflate(text[1:], limit)
    elif kind == b"iTXt" and text.startswith(b"\1"):  # the flag, the method, two names, and the compressed text
        text = _inflate(text[2:].split(b"\0", 2)[-1], limit)
    return len(text) < limit


def _inflate(data: bytes, limit: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, limit)
    except zlib.error:  # damaged metadata does not spoil the pixels
        return b""
