"""What the index asks of the file system: which files there are, what is in them, and which are gone."""

# Paths are strings here, since making a `Path` for each of many files is slow.
# ruff: noqa: PTH100, PTH110, PTH112, PTH116, PTH118, PTH120

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from vocabfree.images.files import seekable_file
from vocabfree.images.sources import walk_images
from vocabfree.index.records import Entry, ImageRecords, walking_order
from vocabfree.index.results import Pruned
from vocabfree.runtime.workers import in_thread


@dataclass(frozen=True, slots=True)
class File:
    path: str  # absolute
    root: str  # the folder that was given, or for a file that was given, its own


def find_files(paths: Iterable[str | os.PathLike[str] | File]) -> Iterator[File]:
    """Links in a given folder's own path are resolved, so that two ways to one folder give the same entries."""
    for given in paths:
        if isinstance(given, File):
            yield given
        elif os.path.isdir(given):
            root = os.path.realpath(given)
            yield from (File(path, root) for path in walk_images(root))
        else:
            folder, name = os.path.split(os.path.abspath(given))
            root = os.path.realpath(folder)
            yield File(os.path.join(root, name), root)


def stamp_of(path: str) -> str:
    """Editors can keep the modification time, but not the status's. Empty if the file cannot be reached."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def digest_of(source: object) -> str:
    """Of a path's, a file's or bytes' content. Empty if it cannot be read: decoding will then say why."""
    try:
        with seekable_file(source) as file:
            file.seek(0)
            digest = hashlib.sha256()
            while block := file.read(1 << 20):
                digest.update(block)
    except (OSError, ValueError):
        return ""
    return digest.hexdigest()


def mount_of(folder: Path) -> str:
    real = Path(os.path.realpath(folder))
    return str(next((each for each in (real, *real.parents) if os.path.ismount(each)), real.anchor))


def has_moved(old: Entry, new: Entry) -> bool:
    """For two entries of one content. An equal stamp means the same file, on a disk that is now mounted elsewhere."""
    return bool(old.root and new.root) and _is_missing(old.source) and (old.stamp == new.stamp or _is_online(old))


async def find_gone(records: ImageRecords) -> Pruned:
    """A missing file is gone if its disk is mounted, and some other file that was added with it is still there."""
    found_in, missing = set[str](), list[tuple[str, str, bool]]()

    def look(entries: list[Entry]) -> None:
        for each in (each for each in entries if each.root):
            if _is_missing(each.source):
                missing.append((each.source, each.root, _is_online(each)))
            elif each.root not in found_in and os.path.lexists(each.source):
                found_in.add(each.root)

    async for page in records.scan():
        await in_thread("files", look, page)
    gone = {source for source, root, is_online in missing if is_online and root in found_in}
    unreachable = {
        os.path.dirname(source) if root in found_in else root for source, root, _ in missing if source not in gone
    }
    return Pruned(removed=tuple(sorted(gone, key=walking_order)), unreachable=tuple(sorted(unreachable)))


def _is_missing(path: str) -> bool:
    """Any other error, such as a refusal or a dead network share, says nothing of whether the file is there."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _is_online(entry: Entry) -> bool:
    """Its disk is mounted, and no link on the way to it is broken."""
    nearest = next((each for each in Path(entry.source).parents if os.path.lexists(each)), None)
    return nearest is not None and os.path.exists(nearest) and os.path.ismount(entry.mount)
