"""The on-disk cache of things that take long to make."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from vocabfree.errors import ModelError


def cache_root() -> Path:
    return Path(os.environ.get("VOCABFREE_CACHE") or user_cache_path("vocabfree")).expanduser()


def cached_folder(name: str, build: Callable[[Path], None], *, resume: bool = False) -> Path:
    """The folder `name` in the cache, which `build` fills if it is absent or damaged.

    The folder appears whole or not at all, and one process builds while the others wait. With `resume`, `build` is
    handed what an interrupted build left, or what is intact of a damaged one. A warm cache is only read.
    """
    folder = cache_root() / name
    if _is_whole(folder):
        return folder
    draft = folder.with_name(f"{folder.name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if not _is_whole(folder):
                if not resume:
                    shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir(exist_ok=True)
                if resume:
                    _salvage(folder, draft)
                build(draft)
                _seal(draft)
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
    except OSError as error:
        raise ModelError(
            f"Cannot build {folder}: {error}. Set VOCABFREE_CACHE to a writable folder with free space."
        ) from error
    return folder


def _seal(folder: Path) -> None:
    lines = []
    for path in sorted(path for path in folder.rglob("*") if path.is_file() and path.name != ".sizes"):
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        # Some writers make private files, and a container often runs as another user than the one who built it.
        with suppress(OSError):  # not every file system has modes
            path.chmod(folder.stat().st_mode & 0o666)
        lines.append(f"{path.stat().st_size} {path.relative_to(folder).as_posix()}")
    (folder / ".sizes").write_text("\n".join(lines), encoding="utf-8")


def _intact(folder: Path) -> dict[str, bool]:
    """For each file that the folder was sealed with, whether it still has its size."""
    try:
        entries = [line.split(" ", 1) for line in (folder / ".sizes").read_text(encoding="utf-8").splitlines()]
        return {
            name: (folder / name).is_file() and (folder / name).stat().st_size == int(size) for size, name in entries
        }
    except (OSError, ValueError):
        return {}


def _is_whole(folder: Path) -> bool:
    return set(_intact(folder).values()) == {True}


def _salvage(folder: Path, draft: Path) -> None:
    for name, is_intact in _intact(folder).items():
        if is_intact and Path(name).name == name:
            (folder / name).replace(draft / name)
