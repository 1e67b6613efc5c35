"""Fitting the probability that a box holds an object. Every object of a folder's classes must be annotated."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Flags
from vocabfree.detection.detector import Detector
from vocabfree.detection.finding import Found
from vocabfree.evaluation.calibration.search import OnStep, Samples, calibration_error, most_likely
from vocabfree.evaluation.detection import MATCHING_IOU, box_overlaps
from vocabfree.evaluation.instances import DetectionSet, TrueObject, read_detection
from vocabfree.models.profile import Profile
from vocabfree.scoring.objects import WEIGHTS, ObjectInputs, object_chances
from vocabfree.taxonomy.concepts import load_taxonomy

_JUDGED_FROM = 0.1  # the many hopeless boxes would make any score look well calibrated


class Sample(NamedTuple):
    """An image's boxes that can be judged, with its classes given and with none."""

    inputs: ObjectInputs
    is_right: Flags


class DetectingSamples(Samples):
    def read(self, folder: Path) -> DetectionSet:
        return read_detection(folder)

    async def encode(self, folder: Path, on_step: OnStep) -> list[Sample]:
        dataset, taxonomy, samples = self.read(folder), load_taxonomy(), []
        given = {name: name for name in dataset.categories}
        in_bank = {taxonomy.names[each]: name for name in given for each in taxonomy.find(name)[:1]}
        for image in dataset.images:
            on_step(f"Encoding {folder.name}")
            parts = []
            for labels, classes in ((given, given), (None, in_bank)):
                detector = Detector.open(labels=labels, min_score=0, **self.options)
                namer = await detector._namer()
                found = await detector._found(namer, await namer.engine.encode(image.path, await detector._plan(namer)))
                parts.append(_judged(found, [classes.get(each[0]) for each in found.lineages], image.objects))
            samples.append(_joined(parts))
        return samples

    async def fit(self, profile: Profile, sets: list[list[Sample]], on_step: OnStep) -> Profile:
        inputs, is_right = _joined([each for samples in sets for each in samples])
        return most_likely(profile, WEIGHTS, lambda trial: object_chances(inputs, trial), is_right)

    async def judge(self, profile: Profile, samples: list[Sample]) -> dict[str, float]:
        inputs, is_right = _joined(samples)
        chances = object_chances(inputs, profile)
        judged = chances >= _JUDGED_FROM
        return {"calibration_error": calibration_error(chances[judged], is_right[judged])} if judged.any() else {}


def _judged(found: Found, classes: list[str | None], truth: list[TrueObject]) -> Sample:
    """As COCO matches them, best first. A box of no class, a part, or a box in a crowd, is neither right nor wrong."""
    boxes = [each.box for each in found.masks]
    is_namesake = np.array(classes, object)[:, None] == np.array([each.label for each in truth], object)
    is_crowd = np.array([each.is_crowd for each in truth], bool)
    ious, is_right = box_overlaps(boxes, truth) * is_namesake * ~is_crowd, np.zeros(len(boxes), bool)
    for box, row in enumerate(ious):
        if row.max(initial=0) >= MATCHING_IOU:
            is_right[box], ious[:, row.argmax()] = True, 0
    in_crowd = (box_overlaps(boxes, truth, as_share=True) * is_namesake * is_crowd >= MATCHING_IOU).any(axis=1)
    kept = np.array(list(map(bool, classes)), bool) & ~found.is_part & (is_right | ~in_crowd)
    return Sample(ObjectInputs(*(each[kept] for each in found.inputs)), is_right[kept])


def _joined(samples: list[Sample]) -> Sample:
    inputs, is_right = zip(*samples, strict=True)
    return Sample(ObjectInputs(*map(np.concatenate, zip(*inputs, strict=True))), np.concatenate(is_right))
