"""How well found objects match the true ones of a data set in COCO's format."""

import io
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from vocabfree.arrays import Floats
from vocabfree.detection.detector import Detector
from vocabfree.detection.results import DetectedObject, Detection
from vocabfree.errors import SettingsError
from vocabfree.evaluation.instances import DetectionSet, ImageWithObjects, TrueObject
from vocabfree.evaluation.similarity import NameSimilarity, SentenceSimilarity, plain
from vocabfree.pipeline.results import Failure
from vocabfree.scoring.decision import CONFIDENT
from vocabfree.scoring.objects import overlaps

MATCHING_IOU = 0.5

_LEAST_AREA, _BEST = 32**2, 20


class DetectionScores(BaseModel):
    """Percentages. A large object is no crowd, and has at least 32 x 32 pixels."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    images: int
    box_ap: float
    """COCO's average precision, over IoUs from 0.5 to 0.95. A label counts only in the class's own spelling."""
    mask_ap: float | None
    """The same for masks, or None if the data set has none."""
    exact_counts: float
    """Of the classes in each image whose objects are all large: those with as many objects of score 0.5 or more."""
    recall_at_20: float
    """The large objects that one of their image's 20 best boxes matches at an IoU of 0.5, whatever its label."""
    name_similarity: float
    """The mean similarity between the labels of those matches and their classes."""


class DetectionMetrics:
    """Give it every image of the set, detected with `min_score=0`. It keeps run lengths, and no pixels."""

    def __init__(self, dataset: DetectionSet, *, similarity: NameSimilarity | None = None) -> None:
        self._dataset, self._similarity = dataset, similarity or SentenceSimilarity()
        self._rows: list[dict[str, Any]] = []
        self._counts: list[bool] = []
        self._similarities: list[float] = []
        self._images = self._large = 0

    def add(self, result: Detection, truth: ImageWithObjects) -> None:
        if result.size != truth.size:
            raise SettingsError(
                f"{truth.path} is {result.size[0]} x {result.size[1]} pixels when upright, but is annotated as "
                f"{truth.size[0]} x {truth.size[1]}. Save it upright, at the size of its annotations."
            )
        large = [each for each in truth.objects if not each.is_crowd and each.area >= _LEAST_AREA]
        counted = Counter(each.label for each in result.objects if each.score >= CONFIDENT)
        every = Counter(each.label for each in truth.objects)
        self._counts += [counted[name] == n for name, n in Counter(e.label for e in large).items() if n == every[name]]
        for said, true in _matches(result.objects[:_BEST], large):
            self._similarities.append(float(self._similarity([plain(said.label)], [plain(true.label)])[0, 0]))
        self._images, self._large = self._images + 1, self._large + len(large)
        for each in result.objects:
            if (category := self._dataset.categories.get(each.label)) is not None:
                left, top, right, bottom = each.box
                shapes = {"bbox": [left, top, right - left, bottom - top], "segmentation": dict(each.mask)}
                self._rows.append({"image_id": truth.id, "category_id": category, "score": each.score, **shapes})

    def result(self) -> DetectionScores:
        return DetectionScores(
            images=self._images,
            box_ap=self._average_precision("bbox", "segmentation"),
            mask_ap=self._average_precision("segm", "bbox") if self._dataset.has_masks else None,
            exact_counts=100 * sum(self._counts) / max(len(self._counts), 1),
            recall_at_20=100 * len(self._similarities) / max(self._large, 1),
            name_similarity=100 * sum(self._similarities) / max(len(self._similarities), 1),
        )

    def _average_precision(self, kind: str, unused: str) -> float:
        from pycocotools.cocoeval import COCOeval

        if not self._rows:
            return 0
        rows = [{name: value for name, value in row.items() if name != unused} for row in self._rows]
        with redirect_stdout(io.StringIO()):
            truth = self._dataset.coco()
            evaluation = COCOeval(truth, truth.loadRes(rows), kind)
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
        return 100 * max(float(evaluation.stats[0]), 0)


def box_overlaps(boxes: list[tuple[int, int, int, int]], truth: list[TrueObject], *, as_share: bool = False) -> Floats:
    first, second = (np.array(side, np.float32).reshape(-1, 4) for side in (boxes, [each.box for each in truth]))
    return overlaps(first, second, as_share=as_share)


def _matches(said: tuple[DetectedObject, ...], truth: list[TrueObject]) -> list[tuple[DetectedObject, TrueObject]]:
    from scipy.optimize import linear_sum_assignment

    ious = box_overlaps([each.box for each in said], truth)
    pairs = zip(*linear_sum_assignment(ious, maximize=True), strict=True)
    return [(said[row], truth[column]) for row, column in pairs if ious[row, column] >= MATCHING_IOU]


async def evaluate_detection(
    detector: Detector, dataset: DetectionSet, on_progress: Callable[[int], None] = lambda _: None
) -> DetectionScores:
    """Raises `ImageError` if an image cannot be read."""
    similarity = SentenceSimilarity()
    similarity.load()
    metrics = DetectionMetrics(dataset, similarity=similarity)
    async with detector.stream([each.path for each in dataset.images], min_score=0) as stream:
        async for item in stream:
            if isinstance(item, Failure):
                raise item.error
            metrics.add(item, dataset.images[item.index])
            on_progress(1)
    return metrics.result()
