"""What counts as an image, what it is called, and finding images in folders."""

import logging
import os
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Protocol

from vocabfree.runtime.files import is_there

if TYPE_CHECKING:
    from PIL import Image

# Each format that is opened, and the extensions that a folder walk picks up.
FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "PNG": (".png", ".apng"),
    "WEBP": (".webp",),
    "AVIF": (".avif", ".avifs"),
    "HEIF": (".heic", ".heif", ".heics", ".heifs", ".hif"),
    "GIF": (".gif",),
    "TIFF": (".tif", ".tiff"),
    "BMP": (".bmp",),
    "JPEG XL": (".jxl",),
    "camera RAW": (
        *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc", ".mef"),
        *(".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw"),
    ),
}
EXTENSIONS = frozenset(extension for extensions in FORMATS.values() for extension in extensions)
_OTHER_PICTURES = frozenset(
    {".dcm", ".exr", ".gpr", ".hdr", ".j2k", ".jp2", ".jpf", ".jpx", ".jxr", ".pbm", ".pcx", ".pgm", ".pnm"}
    | {".ppm", ".psb", ".psd", ".qoi", ".raw", ".svg", ".tga", ".wdp", ".x3f", ".xcf"}
)
# Thumbnails, snapshots and recycle bins, in lower case. Others are hidden by a leading dot.
_SYSTEM_FOLDERS = frozenset(
    {"@eadir", "#recycle", "#snapshot"}  # Synology
    | {"@__thumb", "@recycle", "@recently-snapshot"}  # QNAP
    | {"$recycle.bin", "system volume information"}  # Windows
    | {"__macosx", "network trash folder"}  # macOS
)


class SupportsArray(Protocol):
    """A NumPy array, or anything that NumPy can turn into one."""

    def __array__(self) -> Any: ...


type ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | "Image.Image" | SupportsArray


def source_name(image: ImageSource) -> str | None:
    """The path as given, or the file name of an open file or a PIL image, or None."""
    if isinstance(image, str | os.PathLike):
        return os.fsdecode(image)
    if hasattr(image, "__array__"):  # the `name` of a labelled array is no file name
        return None
    name = getattr(image, "filename", None) or getattr(image, "name", None)
    return os.fsdecode(name) if name and isinstance(name, str | bytes | os.PathLike) else None


def find_images(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Yield the paths in the order given, with each folder replaced by the images under it, sorted by name.

    Hidden entries, a NAS's thumbnails and recycle bins, and files of other extensions are skipped; a warning is logged
    for pictures in a format that is not read. A missing path, a broken link and a folder that cannot be listed are
    yielded themselves, so that decoding reports each as one failure and the other images go on.
    """
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if path.is_dir():
            yield from map(Path, walk_images(str(path)))
        else:
            yield path


def walk_images(folder: str) -> Iterator[str]:
    """`find_images` for one folder, as strings: making a `Path` takes longer than finding the file."""
    return _walk(folder, visited=set())


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


def _extension(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _walk(folder: str, visited: set[str]) -> Iterator[str]:
    try:
        real_folder = os.path.realpath(folder)
        if real_folder in visited:
            return
        visited.add(real_folder)
        with os.scandir(folder) as listing:
            entries = sorted((each for each in listing if not _is_hidden(each.name)), key=attrgetter("name"))
    except OSError:
        yield folder
        return
    if skipped := [each.name for each in entries if _extension(each.name) in _OTHER_PICTURES]:
        listed = ", ".join(map(repr, skipped[:5])) + (f" and {len(skipped) - 5:,} more" if skipped[5:] else "")
        logging.getLogger("vocabfree").warning(
            "Skipped %s in %r: the format is not read. Convert to JPEG or PNG.", listed, folder
        )
    for entry in entries:
        try:
            is_broken = entry.is_symlink() and not is_there(entry)
            if not is_broken and entry.is_dir():
                yield from _walk(entry.path, visited)
            elif _extension(entry.name) in EXTENSIONS and (is_broken or entry.is_file()):
                yield entry.path
        except OSError:
            yield entry.path
