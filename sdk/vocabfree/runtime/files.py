"""Writing a file so that it appears whole, or stays as it was."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from vocabfree.errors import SettingsError, encodable


def is_there(path: str | os.PathLike[str]) -> bool:
    """Unlike `Path.exists`, it raises when it cannot tell, so that a forbidden store never passes for an empty one."""
    try:
        Path(path).stat()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return False
        raise
    return True


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns the system's error into one that names the path that a user gave."""
    try:
        yield
    except OSError as error:
        raise SettingsError(encodable(f"Cannot write {path}: {error.strerror or error}. Give another path.")) from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    draft = _draft(path)
    try:
        with draft.open("xb") as file:
            if path.exists():  # A private file stays private.
                draft.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_own(
    path: str | os.PathLike[str],
    kind: str,
    is_own: Callable[[Path], bool],
    *,
    is_empty: Callable[[], bool] = lambda: False,
    inputs: Iterable[str | os.PathLike[str]] = (),
) -> Iterator[BinaryIO]:
    """`replacing` for a path that a user gave. It raises `FileExistsError` sooner than lose anything.

    A file with content is replaced only if `is_own` knows it as a `kind` that we wrote, it is none of the `inputs`, and
    the new one is not `is_empty`, which is asked at the end.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and any(map(target.samefile, filter(os.path.exists, inputs))):
        raise FileExistsError("it is one of the inputs")
    check_own(target, kind, is_own)
    with replacing(target) as file:
        yield file
        check_own(target, kind, is_own)  # It may have been edited during a long run.
        if is_empty() and target.exists() and target.stat().st_size:
            raise FileExistsError(f"nothing was read, so the {kind} is kept")


def copy_new(source: Path, target: Path) -> None:
    """Raises `FileExistsError` sooner than replace anything."""
    draft = _draft(target)
    try:
        shutil.copy2(source, draft)
        target.touch(exist_ok=False)  # claims the name, also on file systems that have no hard links
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _draft(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(8)}.partial")


def check_own(path: Path, kind: str, is_own: Callable[[Path], bool]) -> None:
    if not (is_there(path) or path.is_symlink()):
        return
    if not path.is_file():
        raise FileExistsError("it is not a file")
    path.open("rb+").close()  # refuses a file that is read-only, or that Excel has locked
    if path.stat().st_size and not is_own(path):
        raise FileExistsError(f"it exists, and is no {kind} or has been edited since")
