"""Objects as a YOLO data set, laid out as Ultralytics reads it."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from vocabfree.detection.results import DetectedObject, Detection
from vocabfree.images.decode import decode
from vocabfree.pipeline.shapes import borders
from vocabfree.reporting.datasets.common import FolderExport, numbered
from vocabfree.tables import PathLike

_COPIED = (".jpg", ".jpeg", ".png")  # every trainer reads these
_HELD_OUT_OF = 10
_MOST_CORNERS = 200  # of one piece


class YoloExport(FolderExport):
    """Writes `data.yaml`, `images/` and `labels/`. With `polygons`, for segmentation rather than boxes."""

    def __init__(
        self, folder: PathLike, *, images: PathLike, labels: Iterable[str] | None = None, polygons: bool = False
    ) -> None:
        super().__init__(folder, images=images, labels=labels)
        self._polygons = polygons
        self._rows: dict[Path, list[tuple[str, str]]] = {}  # by the file's path under labels/

    def _add(self, result: Detection, name: PurePosixPath) -> None:
        digest = hashlib.sha256(os.fsencode(name)).hexdigest()
        split = "val" if int(digest, 16) % _HELD_OUT_OF == 0 else "train"
        # Flat, since a folder called "images" on the way would send a trainer to the wrong labels.
        stem = Path(split, f"{name.stem[:50].lstrip('.')}-{digest[:8]}")
        # Trainers differ on turning photos. A link would not do: Ultralytics rewrites JPEGs that it takes for damaged.
        is_copied, source = result.orientation == 1 and name.suffix.lower() in _COPIED, Path(self._images, name)
        target = self._folder / "images" / f"{stem}{name.suffix if is_copied else '.jpg'}"
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_copied:
            shutil.copyfile(source, target)
        else:
            decode(source, lambda picture: picture.save(target, quality=95), None)
        shapes = (_polygon(each) if self._polygons else _box(each) for each in result.objects)
        lines = (" ".join(f"{value:.6f}" for value in (shape / result.size).ravel()) for shape in shapes)
        self._rows[Path(f"{stem}.txt")] = list(zip((each.label for each in result.objects), lines, strict=True))

    def _finish(self) -> None:
        import yaml

        names = numbered(self._labels, (label for rows in self._rows.values() for label, _ in rows))
        ids = {name: number for number, name in enumerate(names)}
        for path, rows in self._rows.items():
            (self._folder / "labels" / path).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / "labels" / path).write_text("".join(f"{ids[label]} {line}\n" for label, line in rows))
        splits = sorted({f"images/{path.parent}" for path in self._rows})  # a few photos may all fall in one
        content = {"train": splits[0], "val": splits[-1], "names": dict(enumerate(names))}
        (self._folder / "data.yaml").write_text(yaml.safe_dump(content, sort_keys=False))


def _box(found: DetectedObject) -> NDArray[np.float64]:
    corners = np.reshape(found.box, (2, 2))
    return np.array([corners.mean(axis=0), corners[1] - corners[0]])


def _polygon(found: DetectedObject) -> NDArray[np.float64]:
    """(corners, 2). The format has one polygon for an object, so its pieces are joined by lines of no width."""
    first, *others = (each[:: 1 + len(each) // _MOST_CORNERS] for each in borders(found.mask.patch(), holes=False))
    for other in others:
        distances = np.linalg.norm(first[:, None] - other, axis=2)
        here, there = np.unravel_index(distances.argmin(), distances.shape)
        first = np.vstack([first[: here + 1], other[there:], other[: there + 1], first[here:]])
    return np.asarray(first + found.box[:2])
