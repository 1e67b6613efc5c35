"""Segmentations as a COCO annotation file."""

from typing import Any

import numpy as np
from pycocotools import mask as rle

from vocabfree.segmentation.results import Segmentation


class CocoExport:
    """Gathers results one at a time, keeping only their run lengths. `document()` is ready for `json.dump`."""

    def __init__(self) -> None:
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []
        self._categories: dict[str, int] = {}

    def add(self, result: Segmentation) -> None:
        height, width = result.mask.shape
        image_id = len(self._images) + 1
        self._images.append({"id": image_id, "file_name": result.source or "", "width": width, "height": height})
        for label in result.labels:
            self._categories.setdefault(label, len(self._categories) + 1)
        by_column = np.asfortranarray(result.mask)
        for region in result.regions:
            left, top, right, bottom = region.box
            counts = rle.encode((by_column == region.index).view(np.uint8))["counts"].decode()
            self._annotations.append(
                {
                    "id": len(self._annotations) + 1,
                    "image_id": image_id,
                    "category_id": self._categories[region.label],
                    "segmentation": {"size": [height, width], "counts": counts},
                    "area": region.area,
                    "bbox": [left, top, right - left, bottom - top],
                    "iscrowd": 0,
                    "score": region.score,
                }
            )

    def document(self) -> dict[str, Any]:
        return {
            "info": {"description": "Regions named by vocabfree"},
            "licenses": [],
            "images": list(self._images),
            "categories": [{"id": number, "name": name} for name, number in self._categories.items()],
            "annotations": list(self._annotations),
        }
