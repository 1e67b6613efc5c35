"""Reading a folder of photos whose objects are annotated in COCO's format."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from vocabfree.errors import CaptionError
from vocabfree.knowledge.examples import listed_file

INSTANCES = "instances.json"


class TrueObject(NamedTuple):
    label: str
    box: tuple[float, float, float, float]  # left, top, right and bottom
    area: float
    is_crowd: bool


class ImageWithObjects(NamedTuple):
    path: Path
    id: int
    size: tuple[int, int]
    objects: list[TrueObject]


class _Image(BaseModel):
    id: int
    file_name: str
    width: int
    height: int


class _Category(BaseModel):
    id: int
    name: str


class _Annotation(BaseModel):
    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]
    area: float | None = None
    iscrowd: int = 0
    segmentation: Any = None

    @property
    def size(self) -> float:
        return self.bbox[2] * self.bbox[3] if self.area is None else self.area


class _Document(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


@dataclass(frozen=True)
class DetectionSet:
    categories: dict[str, int]
    images: tuple[ImageWithObjects, ...]
    _document: _Document = field(repr=False)

    @property
    def has_masks(self) -> bool:
        return all(each.segmentation for each in self._document.annotations)

    def coco(self) -> Any:
        """A new `pycocotools.COCO`, which its evaluation may change. It cannot match an annotation whose id is 0."""
        from pycocotools.coco import COCO

        numbered = enumerate(self._document.annotations, 1)
        annotations = [each.model_dump(mode="json") | {"id": number, "area": each.size} for number, each in numbered]
        coco = COCO()
        coco.dataset = {"info": {}, **self._document.model_dump(exclude={"annotations"}), "annotations": annotations}
        coco.createIndex()
        return coco


def read_detection(folder: str | os.PathLike[str]) -> DetectionSet:
    """Read `instances.json`. A `file_name` is relative to the folder, or to `images/` in it."""
    path = Path(folder, INSTANCES)
    try:
        document = _Document.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except ValidationError as error:
        first = error.errors()[0]
        raise CaptionError(
            f"{path} is not in COCO's format: {'.'.join(map(str, first['loc']))} {first['msg']}."
        ) from None
    except (OSError, ValueError) as error:
        raise CaptionError(f"Cannot read {path}, which must hold COCO's annotations as UTF-8: {error}.") from error
    names, objects = {each.id: each.name for each in document.categories}, defaultdict(list)
    for each in document.annotations:
        if each.category_id not in names:
            raise CaptionError(f"{path} has an annotation of category {each.category_id}; add that to its categories.")
        left, top, width, height = each.bbox
        box = left, top, left + width, top + height
        objects[each.image_id].append(TrueObject(names[each.category_id], box, each.size, bool(each.iscrowd)))
    images = []
    for image in document.images:
        if (file := listed_file(Path(folder), image.file_name)) is None:
            raise CaptionError(f"{path} lists '{image.file_name}', which is no file in {folder} or in its images/.")
        images.append(ImageWithObjects(file, image.id, (image.width, image.height), objects[image.id]))
    if not any(each.objects for each in images):
        raise CaptionError(f"{path} has no annotated images; add some.")
    return DetectionSet({name: number for number, name in names.items()}, tuple(images), document)
