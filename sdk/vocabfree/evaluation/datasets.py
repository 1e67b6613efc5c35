"""Reading labelled folders. Each reader checks the whole folder first, so that a long run does not fail late."""

import os
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocabfree.errors import CaptionError
from vocabfree.evaluation.similarity import plain
from vocabfree.images.sources import find_images
from vocabfree.knowledge.examples import listed_file
from vocabfree.tables import numbered_lines, read_lines, read_table


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    label: str


@dataclass(frozen=True)
class TaggedImage:
    path: Path
    tags: tuple[str, ...]


@dataclass(frozen=True)
class MaskedImage:
    path: Path
    mask_path: Path


@dataclass(frozen=True)
class TaggingSet:
    classes: tuple[str, ...]
    images: tuple[TaggedImage, ...]


@dataclass(frozen=True)
class SegmentationSet:
    classes: tuple[str, ...]
    images: tuple[MaskedImage, ...]


def read_classification(folder: str | os.PathLike[str]) -> tuple[LabelledImage, ...]:
    """Read `labels.csv`, with the columns `file` and `label`, or else a folder of images for each class.

    `file` is relative to the folder, or to `images/` in it.
    """
    root = _existing_folder(folder)
    if not (root / "labels.csv").exists():
        return _read_class_folders(root)
    images = tuple(LabelledImage(path, label) for path, label in _read_labels(root, "label").items())
    for image in images:
        if not plain(image.label):
            raise CaptionError(f"{root / 'labels.csv'} has no label for '{image.path.name}'; add one or drop the row.")
    return images


def read_tagging(folder: str | os.PathLike[str]) -> TaggingSet:
    """Read `classes.txt`, one name a line, and `labels.csv`, with `file` and `labels` (joined by |, perhaps none)."""
    root = _existing_folder(folder)
    class_of: dict[str, str] = {}
    for name in _read_classes(root):
        class_of.setdefault(plain(name), name)
    images = []
    for path, cell in _read_labels(root, "labels").items():
        tags = dict.fromkeys(filter(None, map(plain, cell.split("|"))))
        if unknown := [tag for tag in tags if tag not in class_of]:
            raise CaptionError(
                f"{root / 'labels.csv'} tags '{path.name}' with '{unknown[0]}', which is not in classes.txt; "
                "add it there, and join an image's tags with |."
            )
        images.append(TaggedImage(path, tuple(class_of[tag] for tag in tags)))
    return TaggingSet(tuple(class_of.values()), tuple(images))


def read_segmentation(folder: str | os.PathLike[str]) -> SegmentationSet:
    """Read `classes.txt`, whose first line names mask value 0, and pair `images/x.jpg` with `masks/x.png`."""
    root = _existing_folder(folder)
    classes = _read_classes(root)
    for number, line in islice(numbered_lines(root / "classes.txt"), len(classes)):
        if not line.strip():  # it may stand for an unused value, or be a slip that shifts every class below it
            raise CaptionError(
                f"{root / 'classes.txt'}, line {number} is blank; remove it, or name mask value {number - 1} there."
            )
    paths, masks = _by_stem(root / "images"), _by_stem(root / "masks")
    if unmasked := paths.keys() - masks.keys():
        stem = min(unmasked)
        raise CaptionError(f"{paths[stem]} has no mask; add {root / 'masks' / stem}.png or remove the image.")
    return SegmentationSet(classes, tuple(MaskedImage(path, masks[stem]) for stem, path in paths.items()))


def read_mask(path: str | os.PathLike[str]) -> NDArray[np.integer[Any]]:
    """The (height, width) class indices in a greyscale or palette PNG."""
    from PIL import Image

    try:
        with Image.open(path, formats=["PNG"]) as image:
            values = np.asarray(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise CaptionError(f"Cannot read the mask {path}, which must be a PNG: {error}") from error
    if values.ndim != 2:
        raise CaptionError(f"The mask {path} holds colours; save class indices as a greyscale or palette PNG.")
    return values.astype(np.uint8) if values.dtype == bool else values


def _existing_folder(folder: str | os.PathLike[str]) -> Path:
    if not Path(folder).is_dir():
        raise CaptionError(f"{folder} is not a folder; check the path.")
    return Path(folder)


def _read_classes(root: Path) -> tuple[str, ...]:
    classes = tuple(read_lines(root / "classes.txt"))
    if not classes:
        raise CaptionError(f"{root / 'classes.txt'} is empty; list one class a line.")
    return classes


def _read_labels(root: Path, column: str) -> dict[Path, str]:
    table = root / "labels.csv"
    labels: dict[Path, str] = {}
    for row in read_table(table, required=["file", column]):
        path = listed_file(root, row["file"])
        if path is None:
            raise CaptionError(f"{table} lists '{row['file']}', which is no file in {root} or in {root / 'images'}.")
        if plain(labels.setdefault(path, row[column])) != plain(row[column]):
            raise CaptionError(
                f"{table} lists '{row['file']}' as both '{labels[path]}' and '{row[column]}'; give each image one row."
            )
    if not labels:
        raise CaptionError(f"{table} lists no images; add a row for each.")
    return labels


def _read_class_folders(root: Path) -> tuple[LabelledImage, ...]:
    remedy = "Give it a labels.csv with the columns file and label, or a folder of images for each class."
    images = []
    for path in find_images(root):
        if path.parent.parent != root:  # train/cat/1.jpg could be a 'train' or a 'cat'
            raise CaptionError(f"{path} is not an image directly inside a class folder of {root}. {remedy}")
        images.append(LabelledImage(path, path.parent.name))
    labels = {image.label for image in images}
    if len(labels) < 2 or labels == {"images", "masks"}:
        raise CaptionError(f"{root} is not labelled for classification. {remedy}")
    return tuple(images)


def _by_stem(folder: Path) -> dict[Path, Path]:
    found: dict[Path, Path] = {}
    for path in find_images(_existing_folder(folder)):
        first = found.setdefault(path.relative_to(folder).with_suffix(""), path)
        if first != path:
            raise CaptionError(f"{first} and {path} differ only in their extension; rename or remove one.")
    if not found:
        raise CaptionError(f"{folder} holds no images; check the path.")
    return found
