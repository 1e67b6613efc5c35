"""Copy photos into a folder for each label. The originals stay where they are, and no file is replaced."""

import filecmp
import os
import re
import shutil
from itertools import count
from pathlib import Path

import anyio
import typer

from vocabfree import Classification, Classifier, Failure

RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def folder_name(item: Classification | Failure) -> str:
    """A label can come from anyone's caption, so only its letters and digits go into a path."""
    if isinstance(item, Failure):
        return "_unreadable"
    name = " ".join(re.findall(r"[^\W_]+", item.label))[:60].strip()
    if not item.confident or not name:
        return "_unsure"
    return f"{name}_" if RESERVED_ON_WINDOWS.fullmatch(name) else name


def copy_into(folder: Path, photo: Path) -> Path:
    """Another photo of the same name gets a number. One that an earlier run copied is not copied again."""
    folder.mkdir(parents=True, exist_ok=True)
    targets = (folder / (photo.name if n == 1 else f"{photo.stem}-{n}{photo.suffix}") for n in count(1))
    target = next(each for each in targets if not os.path.lexists(each) or is_copy(each, photo))
    if not target.exists():
        with photo.open("rb") as original, target.open("xb") as copy:  # "x" fails rather than replaces
            try:
                shutil.copyfileobj(original, copy)
                copy.flush()
            except BaseException:
                target.unlink()
                raise
        shutil.copystat(photo, target)
    return target


def is_copy(target: Path, photo: Path) -> bool:
    return not target.is_symlink() and filecmp.cmp(target, photo, shallow=False)


def main(photos: Path, out: Path, store: str | None = None) -> None:
    """Copy the images under PHOTOS to OUT/<label>/."""
    if not photos.is_dir() or out.resolve().is_relative_to(photos.resolve()):
        raise typer.BadParameter("PHOTOS must be a folder, and OUT must lie outside it.")
    out.mkdir(parents=True, exist_ok=True)
    # One vocabulary for the whole set, so that there is no "sofa" folder beside a "couch" folder.
    results = anyio.run(Classifier.open(store=store).classify_collection, photos)
    missed = 0
    for item in results:
        try:
            print(f"{item.source!r} -> {str(copy_into(out / folder_name(item), Path(item.source or '')))!r}")
        except OSError as error:
            missed += 1
            typer.echo(f"{item.source!r} was not copied: {error}", err=True)
    if missed:
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
