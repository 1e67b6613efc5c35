"""Sorting photos into a folder for each label. No file is ever moved, replaced or removed."""

import filecmp
import hashlib
import os
import re
import unicodedata
from pathlib import Path

from vocabfree.errors import SettingsError, encodable
from vocabfree.pipeline.classification import Classification
from vocabfree.pipeline.results import Failure
from vocabfree.runtime.files import copy_new
from vocabfree.runtime.workers import in_thread
from vocabfree.tables import PathLike

_FORBIDDEN = re.compile(r'[<>:"/\\|?*]')
_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³]|con(in|out)\$)(?= *(\.|$))", re.IGNORECASE)
_LONGEST_FOLDER, _LONGEST_STEM = 120, 200  # in bytes: file systems allow names of 255


def folder_name(label: str) -> str:
    """One plain, visible name that Linux, macOS and Windows all accept. Labels that differ little may share one.

    Only ours begin with an underscore: "_unnamed" for a label that leaves nothing, and "_unsure".
    """
    printable = "".join(char if char.isprintable() else " " for char in unicodedata.normalize("NFC", label))
    plain = " ".join(_FORBIDDEN.sub(" ", printable).split()).lstrip(". _-~")
    name = plain.encode()[:_LONGEST_FOLDER].decode(errors="ignore").rstrip(". ")
    return f"{device[0]}_{name[device.end() :]}" if (device := _DEVICE.match(name)) else name or "_unnamed"


async def sort_photo(item: Classification | Failure, folder: PathLike, *, link: bool = False) -> Path | None:
    """Copy the file at `source` into `folder`/<label>, or make a symbolic `link` to it there. Returns its new path.

    An unsure photo goes to "_unsure", and a `Failure` nowhere. A photo that is there already is not added again.
    """
    if isinstance(item, Failure):
        return None
    if not isinstance(item, Classification) or item.source is None:
        raise SettingsError("Only the Classification of a file can be sorted. Classify the photo by its path.")
    into = Path(folder, folder_name(item.label) if item.confident else "_unsure")
    try:
        return await in_thread("files", _place, Path(item.source), into, link)
    except OSError as error:
        problem = f"Cannot {'link' if link else 'copy'} {item.source} into {into}: {error.strerror or error}."
        raise SettingsError(encodable(problem)) from error


def _place(photo: Path, folder: Path, link: bool) -> Path:
    original, target = photo.resolve(strict=True), folder / photo.name
    folder.mkdir(parents=True, exist_ok=True)
    if os.path.lexists(target) and not _is_same(target, original):
        # Named by its content, so that a rerun finds it at once among any number of namesakes.
        with original.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:8]
        stem = photo.stem.encode(errors="replace")[:_LONGEST_STEM].decode(errors="ignore")
        target = folder / f"{stem}-{digest}{photo.suffix}"
    if not _is_same(target, original):
        target.symlink_to(original) if link else copy_new(original, target)
    return target


def _is_same(target: Path, photo: Path) -> bool:
    return target.is_file() and (target.samefile(photo) or filecmp.cmp(target, photo, shallow=False))
