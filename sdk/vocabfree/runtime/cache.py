"""The on-disk cache of things that take long to make."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from vocabfree.errors import ModelError


def cache_root() -> Path:
    return Path(os.environ.get("VOCABFREE_CACHE") or user_cache_path("vocabfree"))


def cached_folder(name: str, build: Callable[[Path], None], *, resume: bool = False) -> Path:
    """The folder `name` in the cache, which `build` fills if it is absent or damaged.

    The folder appears whole or not at all, and one process builds while the others wait. With `resume`, `build` is
    handed what an interrupted build left. A warm cache is only read.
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
                build(draft)
                _seal(draft)
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
    except OSError as error:
        raise ModelError(
            f"Cannot build {folder}: {error}. Set VOCABFREE_CACHE to a writable folder with free space."
        ) from error
    return folder


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.name != ".sizes")


def _seal(folder: Path) -> None:
    lines = []
    for path in _files(folder):
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        lines.append(f"{path.stat().st_size} {path.relative_to(folder).as_posix()}")
    (folder / ".sizes").write_text("\n".join(lines), encoding="utf-8")


def _is_whole(folder: Path) -> bool:
    try:
        entries = [line.split(" ", 1) for line in (folder / ".sizes").read_text(encoding="utf-8").splitlines()]
        return bool(entries) and all((folder / name).stat().st_size == int(size) for size, name in entries)
    except (OSError, ValueError):
        return False
