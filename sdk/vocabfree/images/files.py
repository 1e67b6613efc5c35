"""Opening a path, bytes or a binary file as far as its header. A ValueError or OSError says what is wrong."""

import inspect
import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import pillow_heif
from PIL import Image, ImageFile, UnidentifiedImageError

from vocabfree.images.sharing import lock_for
from vocabfree.images.sources import FORMATS

pillow_heif.register_heif_opener()
Image.init()  # Pillow would otherwise import its plugins during the first decodes, from several threads at once

_URL = re.compile(r"[a-z][a-z0-9+.-]+:/|data:", re.IGNORECASE)  # one slash, since Path merges the two
_TRUNCATED = "the file is truncated; copy or download it again"


@contextmanager
def open_image(source: object) -> Iterator[ImageFile.ImageFile]:
    """The image in a file, with no pixels decoded yet."""
    with _seekable_file(source) as file:
        length = _length(file)
        if length == 0:
            raise ValueError("it is empty")
        try:
            image = Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])
        except UnidentifiedImageError:
            raise ValueError(f"it is damaged, or not in a supported format ({', '.join(FORMATS)})") from None
        if image.format == "HEIF":
            _check_boxes(file, length)
        elif ImageFile.LOAD_TRUNCATED_IMAGES:
            image.fp = cast("IO[bytes]", _StrictFile(file, length))
        yield image


@contextmanager
def _seekable_file(source: Any) -> Iterator[IO[bytes]]:
    if isinstance(source, str | os.PathLike):
        with _open_path(os.fsdecode(source)) as file:
            yield file
    elif isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(bytes(source))
    elif not hasattr(source, "read"):
        raise ValueError("an image is a path, bytes, a binary file, a PIL image or an array")
    elif isinstance(source, io.TextIOBase):
        raise ValueError("the file is open in text mode; open it with mode 'rb'")
    elif inspect.iscoroutinefunction(source.read):
        raise ValueError("the file is asynchronous; pass the bytes from `await file.read()`")
    elif hasattr(source, "seekable") and source.seekable():
        with lock_for(source):
            position = source.tell()
            try:
                yield source
            finally:
                source.seek(position)
    else:
        yield io.BytesIO(source.read())


def _open_path(name: str) -> IO[bytes]:
    if _URL.match(name) and not os.path.lexists(name):
        raise ValueError("URLs are never fetched; download the image and pass its bytes or its path")
    path = Path(name)
    kind = path.stat().st_mode
    if stat.S_ISDIR(kind):
        os.scandir(path).close()  # if the folder cannot be listed, that is the cause to report
        raise ValueError("it is a folder; pass the images in it")
    if not stat.S_ISREG(kind):  # opening a pipe could block for ever
        raise ValueError("it is not a regular file; read it yourself and pass the bytes")
    return path.open("rb")


def _length(file: IO[bytes]) -> int:
    file.seek(0, os.SEEK_END)
    return file.tell()


def _check_boxes(file: IO[bytes], length: int) -> None:
    """A cut HEIF file can still decode, from its thumbnail; its boxes tell how long it should be."""
    start = 0
    while start < length:
        file.seek(start)
        header = file.read(16)
        size = int.from_bytes(header[:4])
        if size == 1:
            size = int.from_bytes(header[8:])
        if header[4:8] == b"mdat" and start + size > length:  # other boxes may be a phone maker's trailer
            raise ValueError(_TRUNCATED)
        if size < 8:
            return
        start += size


class _StrictFile:
    """Fails at the end of the data, where a host that set LOAD_TRUNCATED_IMAGES would have Pillow invent the rest."""

    def __init__(self, file: IO[bytes], length: int) -> None:
        self._file, self._length = file, length

    def read(self, size: int = -1) -> bytes:
        if size >= 0 and self._file.tell() >= self._length:  # newer Pillows ask for 0 bytes once they are at the end
            raise OSError(_TRUNCATED)
        return self._file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)
