"""The real model on real photos."""

import json
import os

import numpy as np
import pydantic
import pytest

from photos import ASTRONAUT, CAMERAMAN, CAT, COFFEE, MOTORCYCLE, SAME_MOTORCYCLE, resaved
from vocabfree import Classification, Classifier, Failure, ImageNotFoundError, SettingsError
from vocabfree.evaluation import read_mask, read_segmentation

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(("photo", "name"), [(CAT, "cat"), (COFFEE, "coffee"), (MOTORCYCLE, "motorcycle")])
async def test_the_first_call(photo, name):
    result = await Classifier.open().classify(photo)
    assert name in (result.label, *result.broader)
    assert result.confident
    assert result.candidates[0].label == result.label
    assert result.evidence[0].similarity > 0


async def test_granularity():
    classifier = Classifier.open()
    coarse, basic, fine = [await classifier.classify(CAT, granularity=each) for each in ("coarse", "basic", "fine")]
    assert (coarse.label, basic.label, fine.broader[-2:]) == ("animal", "cat", ("cat", "animal"))
    assert coarse.score >= basic.score >= fine.score


async def test_results_are_frozen_and_serialise():
    result = await Classifier.open().classify(CAT)
    assert json.loads(result.model_dump_json())["source"] == str(CAT)
    with pytest.raises(pydantic.ValidationError):
        result.label = "dog"


@pytest.mark.parametrize("granularity", ["auto", "coarse"])
async def test_blank_and_noise_are_not_confident(granularity):
    random = np.random.default_rng(1)
    images = [np.full((200, 300, 3), colour, np.uint8) for colour in [0, 255, 127, (200, 30, 30), (40, 90, 220)]]
    images += [random.integers(0, 256, shape, np.uint8) for shape in [(64, 64, 3), (480, 640, 3), (300, 300)]]
    assert [each.confident async for each in Classifier.open(granularity=granularity).stream(images)] == [False] * 8


async def test_exclude_takes_synonyms_too():
    assert (
        await Classifier.open(exclude=["Motorbike"]).classify(MOTORCYCLE, granularity="basic")
    ).label != "motorcycle"


async def test_people_are_not_animals():
    results = await Classifier.open(granularity="coarse").classify_collection([ASTRONAUT, CAMERAMAN])
    assert {each.label for each in results} <= {"person", "activity", "electronics"}


async def test_no_person_in_voc_gets_an_animals_name(shared):
    voc = read_segmentation(shared / "data/segmentation/voc20")
    animals = {"bird", "cat", "cow", "dog", "horse", "sheep"}
    shown = {
        each.path: {voc.classes[i] for i in np.unique(read_mask(each.mask_path)) if i < 255} for each in voc.images
    }
    people = [path for path, classes in shown.items() if "person" in classes and not classes & animals]
    assert len(people) > 15
    async for result in Classifier.open(memory=False).stream(people):
        assert "animal" not in (result.label, *result.broader), result.source


async def test_a_collection_keeps_order_and_failures():
    steps = []
    images = [MOTORCYCLE, "missing.jpg", CAT, SAME_MOTORCYCLE, resaved(CAT, crop=0.1)]
    results = await Classifier.open().classify_collection(iter(images), on_progress=steps.append)
    assert [each.index for each in results] == [0, 1, 2, 3, 4]
    assert isinstance(results[1], Failure)
    assert isinstance(results[1].error, ImageNotFoundError)
    assert results[0].label == results[3].label != results[2].label == results[4].label
    assert results[2].evidence != results[4].evidence
    assert sum(steps) == 5


async def test_a_collection_of_nothing():
    assert await Classifier.open().classify_collection([]) == []


async def test_a_collection_is_remembered_and_keeps_corrections():
    classifier = Classifier.open()
    await classifier.memory.correct(CAT, "Chelsea")
    cat, coffee = await classifier.classify_collection([CAT, COFFEE])
    assert (cat.label, cat.memory) == ("Chelsea", "corrected")
    assert [each.label async for each in classifier.memory.entries()] == ["Chelsea", coffee.label]


@pytest.mark.parametrize(
    "arguments",
    [{"granularity": "finest"}, {"method": "best"}, {"memory_size": 0}, {"templates": ["a"]}, {"stor": "x"}],
)
def test_a_wrong_argument_is_named(arguments):
    with pytest.raises(SettingsError, match=next(iter(arguments))):
        Classifier.open(**arguments)


@pytest.mark.parametrize("arguments", [{"bank": False}, {"method": "cased"}])
async def test_with_no_bank_and_no_captions_the_error_says_so(arguments):
    with pytest.raises(SettingsError, match="no captions"):
        await Classifier.open(**arguments).classify(CAT)


def test_a_file_name_that_is_not_utf8_serialises():
    source = os.fsdecode(b"caf\xe9.jpg")
    for item in (
        Classification(source=source, label="cat", score=1, confident=True),
        Failure(source=source, error=ImageNotFoundError(source)),
    ):
        assert json.loads(item.model_dump_json())["source"] == r"caf\udce9.jpg"
