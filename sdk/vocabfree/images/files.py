"""A path, bytes or a stream as a file that can seek. A ValueError or OSError says what is wrong."""

import inspect
import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from PIL import ImageFile

from vocabfree.images.sharing import lock_for

_URL = re.compile(r"[a-z][a-z0-9+.-]+:/|data:", re.IGNORECASE)  # one slash, since Path merges the two
TRUNCATED = "the file is truncated; copy or download it again"


@contextmanager
def seekable_file(source: Any) -> Iterator[IO[bytes]]:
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


def file_length(file: IO[bytes]) -> int:
    position = file.tell()
    file.seek(0, os.SEEK_END)
    length = file.tell()
    file.seek(position)
    return length


def boxes(file: IO[bytes]) -> Iterator[tuple[bytes, int, int]]:
    """The kind of each box of a HEIF or JPEG XL file, and where its content starts and is said to end."""
    start, length = 0, file_length(file)
    while start < length:
        file.seek(start)
        header = file.read(16)
        size, header_size = int.from_bytes(header[:4]), 8
        if size == 1:
            size, header_size = int.from_bytes(header[8:]), 16
        end = start + size if size >= header_size else length
        yield header[4:8], start + header_size, end
        start = end


def strict(file: IO[bytes]) -> IO[bytes]:
    """The file for Pillow to load pixels from, so that a cut one is an error."""
    return cast("IO[bytes]", _StrictFile(file)) if ImageFile.LOAD_TRUNCATED_IMAGES else file


class _StrictFile:
    """Fails at the end of the data, where a host that set LOAD_TRUNCATED_IMAGES would have Pillow invent the rest."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._length = file, file_length(file)

    def read(self, size: int = -1) -> bytes:
        if size >= 0 and self._file.tell() >= self._length:  # newer Pillows ask for 0 bytes once they are at the end
            raise OSError(TRUNCATED)
        return self._file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)
