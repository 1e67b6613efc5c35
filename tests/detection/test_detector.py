"""The real models on real photos."""

import json
from itertools import product

import anyio
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from photos import ASTRONAUT, CAT, COFFEE, COINS, MOTORCYCLE, SAME_MOTORCYCLE
from vocabfree import Caption, Detection, Detector, Example, Failure, SettingsError
from vocabfree.cli import app

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


@pytest.fixture(scope="module")
def astronaut():
    return anyio.run(Detector.open(min_score=0).detect, ASTRONAUT)


def test_a_person_is_one_whole_thing(astronaut):
    likely = [each for each in astronaut.objects if each.score >= 0.4]
    (person,) = (each for each in likely if each.label == "person")
    assert person.mask.array()[[110, 350], [225, 150]].all()  # her face and her suit
    assert not person.mask.array()[100, 430]
    assert not {"face", "hair", "eye", "spacesuit", "wall"} & {each.label for each in likely}
    scores = [each.score for each in astronaut.objects]
    assert scores == sorted(scores, reverse=True)
    assert 0 < scores[-1] < 0.1 < scores[0] < 1


async def test_the_least_score_changes_no_other_and_names_follow_the_options(astronaut):
    detector = Detector.open(exclude=["rocket"])
    await detector.memory.pin("human", instead_of="person")
    expected = [each.score for each in astronaut.objects if each.score >= 0.4 and each.label != "rocket"]
    result = await detector.detect(ASTRONAUT)
    assert "rocket" in astronaut.counts
    assert [each.score for each in result.objects] == pytest.approx(expected)
    assert result.counts["human"] == 1


def test_a_result_survives_json_and_draws_itself(astronaut):
    assert Detection.model_validate_json(astronaut.model_dump_json()) == astronaut
    assert astronaut._repr_png_().startswith(b"\x89PNG")
    assert astronaut.overlay(legend=False).size == astronaut.size


async def test_given_labels_are_counted_and_a_stream_fails_an_image_at_a_time():
    blanks = [Image.new("RGB", size, colour) for size, colour in (((640, 480), "white"), ((1, 1), "black"))]
    stream = Detector.open(labels=["Coin", "dog"]).stream([COINS, b"no image", *blanks])
    coins, failure, *empty = [item async for item in stream]
    assert coins.counts == {"Coin": 24}
    assert sum(each.mask.array().astype(int) for each in coins.objects).max() == 1
    assert isinstance(failure, Failure)
    assert [each.objects for each in empty] == [(), ()]


async def test_a_blank_photo_has_nothing_even_with_no_labels():
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    assert [item.objects async for item in Detector.open().stream([noise, np.zeros_like(noise)])] == [(), ()]


@pytest.mark.parametrize(
    ("granularity", "photo", "label"), [("coarse", CAT, "animal"), ("fine", ASTRONAUT, "astronaut")]
)
async def test_granularity(granularity, photo, label):
    assert label in (await Detector.open().detect(photo, granularity=granularity)).counts


async def test_a_big_photo_of_small_things_is_tiled():
    coin, sheet = Image.open(COINS).crop((300, 10, 370, 78)).resize((44, 44)), Image.new("L", (1400, 1000), 70)
    for left, top in product(range(20, 1350, 98), range(20, 950, 80)):
        sheet.paste(coin, (left, top))
    result = await Detector.open(labels=["coin"]).detect(sheet)
    assert 0.8 < result.counts["coin"] / (14 * 12) <= 1  # the whole picture alone shows the finder none


async def test_taught_things_get_their_labels():
    detector = Detector.open(bank=False)
    with pytest.raises(SettingsError, match="no captions"):
        await detector.detect(CAT)
    await detector.add_examples([Example(image=SAME_MOTORCYCLE, label="SKU-17"), Example(image=COFFEE, label="SKU-4")])
    await detector.add_captions([Caption(text="a close-up of a tabby cat", label="Chelsea")])
    assert [item.counts async for item in detector.stream([MOTORCYCLE, CAT])] == [{"SKU-17": 1}, {"Chelsea": 1}]


def test_the_command_prints_reports_and_exports(tmp_path):
    outputs = {"--coco": "coco.json", "--yolo": "yolo", "--label-studio": "studio", "--crops": "crops"}
    outputs |= {"--csv": "counts.csv", "--report": "report.html"}
    options = [each for name, path in outputs.items() for each in (name, str(tmp_path / path))]
    done = CliRunner().invoke(app, ["detect", str(CAT), "--json", *options], catch_exceptions=False)
    line = json.loads(done.stdout)
    assert (line["objects"][0]["label"], line["objects"][0]["mask"]["size"]) == ("cat", [300, 451])
    assert all((tmp_path / path).exists() for path in outputs.values())
    assert "cat (1)" in (tmp_path / "counts.csv").read_text()


@pytest.mark.parametrize("arguments", [{"min_score": 1.5}, {"min_score": float("nan")}, {"labels": "cat"}])
def test_bad_arguments(arguments):
    with pytest.raises(SettingsError, match=next(iter(arguments))):
        Detector.open(**arguments)


@pytest.mark.parametrize("size", [(2, 3), (900, 1)])
async def test_every_mask_of_a_sliver_lies_in_it(size):
    result = await Detector.open(labels=["cat"], min_score=0).detect(Image.open(CAT).resize(size))
    assert result.size == size
    assert all(each.mask.area and each.mask.size == size[::-1] for each in result.objects)
