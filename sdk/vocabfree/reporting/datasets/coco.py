"""Objects or regions as a COCO instances file."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from vocabfree.detection.results import Detection
from vocabfree.errors import SettingsError
from vocabfree.images.decode import SIDEWAYS
from vocabfree.labels import checked_labels, label_key
from vocabfree.pipeline.results import Failure
from vocabfree.pipeline.run_lengths import Mask
from vocabfree.reporting.datasets.common import images_folder, numbered, relative_name
from vocabfree.runtime.files import check_own, replacing_own, writing
from vocabfree.segmentation.given import OTHER
from vocabfree.segmentation.results import Segmentation
from vocabfree.tables import PathLike
from vocabfree.taxonomy.concepts import load_taxonomy

_LEAST_PIECE = 0.001  # of the image: a region's smaller pieces are left out, unless it has no larger one
_IDS = 2**24  # whole numbers up to here survive a loader's single precision
_MIRRORED, _UPSIDE_DOWN = (2, 3, 6, 7), (3, 4, 7, 8)  # the EXIF orientations that reverse upright columns, and rows


class _Annotation(NamedTuple):
    label: str
    score: float
    mask: Mask
    is_crowd: bool = False


class _Image(NamedTuple):
    source: str | None
    size: tuple[int, int]  # the height and width, as stored
    annotations: list[_Annotation]


class CocoExport:
    """Gathers results one at a time, keeping only their run lengths. `document()` is ready for `json.dump`.

    File names are relative to `images`, or else to the deepest folder that holds them all. A category's id is its place
    in `labels`, from 1, or else follows from its name alone.
    """

    def __init__(self, *, images: PathLike | None = None, labels: Iterable[str] | None = None) -> None:
        self._folder, self._labels = images, None if labels is None else checked_labels(labels)
        self._images: list[_Image] = []

    def __len__(self) -> int:
        return len(self._images)

    def add(self, result: Detection | Segmentation | Failure) -> None:
        """A `Failure` is skipped. Coordinates are those of the pixels as stored, which is how Pillow opens a file."""
        if isinstance(result, Failure):
            return
        if isinstance(result, Detection):
            (width, height), found = result.size, [_Annotation(o.label, o.score, o.mask) for o in result.objects]
        elif isinstance(result, Segmentation):
            (height, width), found = result.mask.shape, list(_pieces(result))
        else:
            raise SettingsError(f"CocoExport takes a Detection or a Segmentation, not a {type(result).__name__}.")
        stored = [each._replace(mask=_as_stored(each.mask, result.orientation)) for each in found]
        size = (width, height) if result.orientation in SIDEWAYS else (height, width)
        self._images.append(_Image(result.source, size, stored))

    def document(self) -> dict[str, Any]:
        ids = self._category_ids()
        sources = [image.source for image in self._images if image.source]
        folder = self._folder or (images_folder(sources) if sources else "")
        images, annotations = [], list[dict[str, Any]]()
        for number, (source, (height, width), own) in enumerate(self._images, 1):
            name = str(relative_name(source, folder)) if source else ""
            images.append({"id": number, "file_name": name, "width": width, "height": height})
            for label, score, mask, is_crowd in own:
                left, top, right, bottom = mask.box
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": number,
                        "category_id": ids[label],
                        "segmentation": mask.model_dump(mode="json"),
                        "area": mask.area,
                        "bbox": [left, top, right - left, bottom - top],
                        "iscrowd": int(is_crowd),
                        "score": score,
                    }
                )
        categories = [{"id": number, "name": name} for name, number in ids.items()]
        content = {"licenses": [], "images": images, "categories": categories, "annotations": annotations}
        return {"info": _info(content), **content}

    @contextmanager
    def saving(self, path: PathLike) -> Iterator[Self]:
        """Checks the path, and writes the file when the block ends, even by an error, unless nothing was added.

        Only an empty file is replaced, or an earlier export that nobody has edited.
        """
        with writing(Path(path)):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            check_own(Path(path), "earlier export", _is_unedited)
        try:
            yield self
        finally:
            if self._images:
                with writing(Path(path)), replacing_own(path, "earlier export", _is_unedited) as file:
                    file.write(json.dumps(self.document()).encode())

    def _category_ids(self) -> dict[str, int]:
        names = numbered(self._labels, (each.label for image in self._images for each in image.annotations))
        if self._labels:
            return {name: number for number, name in enumerate(names, 1)}
        by_id: dict[int, str] = {}
        for name in names:
            number = 1 + int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()) % _IDS
            while by_id.setdefault(number, name) != name:
                number += 1
        return {name: number for number, name in by_id.items()}


def _info(content: dict[str, Any]) -> dict[str, str]:
    return {
        "description": "Made by vocabfree",
        "version": hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16],
    }


def _is_unedited(path: Path) -> bool:
    try:
        content = json.loads(path.read_bytes())
    except ValueError:
        return False
    return isinstance(content, dict) and content.pop("info", None) == _info(content)


def _pieces(result: Segmentation) -> Iterator[_Annotation]:
    """Each connected piece of a region. Unless it is stuff it may be several things that touch, which is a crowd."""
    from scipy import ndimage  # slow to import

    taxonomy, (height, width) = load_taxonomy(), result.mask.shape
    for region in result.regions:
        if label_key(region.label) == OTHER:
            continue
        is_stuff = any(taxonomy.kinds[each] in ("stuff", "scene") for each in taxonomy.find(region.label)[:1])
        left, top, right, bottom = region.box
        pieces, _ = ndimage.label(result.mask[top:bottom, left:right] == region.index, np.ones((3, 3)))
        areas, spans = np.bincount(pieces.ravel())[1:], ndimage.find_objects(pieces)
        for piece in np.flatnonzero(areas >= min(_LEAST_PIECE * height * width, areas.max())):
            rows, columns = spans[piece]
            mask = Mask.of(pieces[rows, columns] == piece + 1, left + columns.start, top + rows.start, (height, width))
            yield _Annotation(region.label, region.score, mask, not is_stuff)


def _as_stored(mask: Mask, orientation: int) -> Mask:
    if orientation == 1:
        return mask
    patch, (left, top, right, bottom), (height, width) = mask.patch(), mask.box, mask.size
    if orientation in _MIRRORED:
        patch, left = patch[:, ::-1], width - right
    if orientation in _UPSIDE_DOWN:
        patch, top = patch[::-1], height - bottom
    return (
        Mask.of(patch.T, top, left, (width, height))
        if orientation in SIDEWAYS
        else Mask.of(patch, left, top, mask.size)
    )
