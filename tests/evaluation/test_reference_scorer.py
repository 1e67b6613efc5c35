"""The metrics and readers against the independent scorer, on real labels with noisy made-up predictions."""

import runpy

import numpy as np
import pytest
from PIL import Image

from vocabfree import DetectedObject, Detection, evaluation
from vocabfree.pipeline.run_lengths import Mask

pytest.importorskip("sentence_transformers")


@pytest.fixture(scope="module")
def reference(shared):
    return runpy.run_path(str(shared / "tools/score.py"))


def assert_agree(scores, expected):
    assert all(0.05 < value < 0.95 for value in expected.values())
    assert {name: getattr(scores, name) / 100 for name in expected} == pytest.approx(expected, abs=1e-5)


def test_classification(shared, reference):
    folder, random = shared / "data/classification/oxford_pets", np.random.default_rng(0)
    images = evaluation.read_classification(folder)
    metrics, results = evaluation.ClassificationMetrics(), {}
    for image in images:
        guesses = [image.label.upper(), image.label.split()[-1], "a so-so photo", random.choice(images).label]
        label = str(random.choice(guesses))
        metrics.add(predicted=label, truth=image.label)
        results[image.path.name] = {"label": label}
    assert_agree(metrics.result(), reference["classification"](folder, results))


@pytest.mark.parametrize("background", [False, True])
def test_segmentation(shared, reference, tmp_path, background):
    whole, folder, random = shared / "data/segmentation/voc20", tmp_path / "sample", np.random.default_rng(0)
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
        for path in sorted((whole / part).iterdir())[:12]:
            (folder / part / path.name).symlink_to(path)
    (folder / "classes.txt").symlink_to(whole / "classes.txt")
    masked = evaluation.read_segmentation(folder)
    metrics, results = evaluation.SegmentationMetrics(masked.classes, background=background), {}
    for image in masked.images:
        truth = evaluation.read_mask(image.mask_path)
        mask = np.roll(truth % 255, 30, axis=1)
        labels = [str(random.choice([name, name.title(), f"small {name}", "dog"])) for name in masked.classes]
        metrics.add(mask=mask, labels=labels, truth=truth)
        Image.fromarray(mask).save(tmp_path / image.mask_path.name, compress_level=1)
        results[image.path.name] = {"mask": tmp_path / image.mask_path.name, "labels": labels}
    assert_agree(metrics.result(), reference["segmentation"](folder, results, background))


def test_tagging(shared, reference):
    folder, random = shared / "data/tagging/coco", np.random.default_rng(0)
    tagged = evaluation.read_tagging(folder)
    metrics, results = evaluation.TaggingMetrics(tagged.classes), {}
    for image in tagged.images:
        scores = {name: round(random.normal(2 * (name in image.tags)), 1) for name in tagged.classes}
        chosen = ["unlisted", *(name for name in scores if scores[name] > 2)]
        metrics.add(scores=scores, chosen=chosen, truth=image.tags)
        results[image.path.name] = {"scores": scores, "tags": [{"label": name} for name in chosen]}
    assert_agree(metrics.result(), reference["tagging"](folder, results))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", ["coco", "open_images"])
def test_detection(shared, reference, name):
    folder, random = shared / "data/objects" / name, np.random.default_rng(0)
    annotated = evaluation.read_detection(folder)
    metrics, results = evaluation.DetectionMetrics(annotated), {}
    for image in annotated.images:
        objects = []
        for true in image.objects:
            box = np.multiply(true.box, random.normal(1, 0.03, 4)).clip(0, np.array(image.size * 2) - 1).astype(int)
            mask = Mask.of(np.ones((box[2:] - box[:2]).clip(1)[::-1], bool), *box[:2], image.size[::-1])
            label = str(random.choice([true.label, true.label, true.label, "dog"]))
            objects.append(DetectedObject(label=label, score=random.uniform(0.3, 1), box=mask.box, mask=mask))
        result = Detection(objects=sorted(objects, key=lambda each: -each.score), size=image.size)
        metrics.add(result, image)
        results[image.path.name] = result.model_dump(mode="json")
    assert_agree(metrics.result(), reference["objects"](folder, results))
