"""Reading a folder of photos whose objects are annotated in COCO's format."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from vocabfree.errors import CaptionError
from vocabfree.knowledge.examples import listed_file

INSTANCES = "instances.json"

_Extent = Annotated[FiniteFloat, Field(ge=0)]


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
    bbox: tuple[FiniteFloat, FiniteFloat, _Extent, _Extent]
    area: _Extent | None = None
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
        where = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        raise CaptionError(f"{path} is not in COCO's format{where}: {first['msg']}.") from None
    except (OSError, ValueError) as error:
        raise CaptionError(f"Cannot read {path}, which must hold COCO's annotations as UTF-8: {error}.") from error
    _check_ids(path, "images", [each.id for each in document.images])
    _check_ids(path, "categories", [each.id for each in document.categories])
    names, objects = {each.id: each.name for each in document.categories}, defaultdict(list)
    categories = {name: number for number, name in names.items()}
    for each in document.annotations:
        if each.category_id not in names:
            raise CaptionError(f"{path} has an annotation of category {each.category_id}; add that to its categories.")
        each.category_id = categories[names[each.category_id]]  # a result has only a name, so namesakes are one class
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
    return DetectionSet(categories, tuple(images), document)


def _check_ids(path: Path, kind: str, ids: list[int]) -> None:
    """Files that were joined without renumbering would give one image or class the objects of another."""
    for number, count in Counter(ids).items():
        if count > 1:
            raise CaptionError(f"{path} has {count} {kind} with the id {number}; give each an id of its own.")
