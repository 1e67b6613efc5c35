"""Copy photos into a folder for each label. The originals stay where they are, and no file is replaced."""

from pathlib import Path

import anyio
import typer

from vocabfree import Classifier, sort_photo


async def sort(photos: Path, out: Path, store: str | None) -> None:
    async with Classifier.open(store=store) as classifier:
        # One vocabulary for the whole set, so that there is no "sofa" folder beside a "couch" folder.
        for item in await classifier.classify_collection(photos):
            print(f"{item.source!r} -> {str(item.error or await sort_photo(item, out))!r}")


def main(photos: Path, out: Path, store: str | None = None) -> None:
    """Copy the images under PHOTOS to OUT/<label>/."""
    if not photos.is_dir() or out.resolve().is_relative_to(photos.resolve()):
        raise typer.BadParameter("PHOTOS must be a folder, and OUT must lie outside it.")
    anyio.run(sort, photos, out, store)


if __name__ == "__main__":
    typer.run(main)
