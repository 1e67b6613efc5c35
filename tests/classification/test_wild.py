"""Species, brands, landmarks and depictions, on the real model."""

import pytest
from PIL import Image, ImageDraw, ImageFont

from photos import ASTRONAUT, CAT, COFFEE, COINS, FOLDER, MOTORCYCLE
from vocabfree import Classifier, Tagger
from vocabfree.evaluation import read_classification

pytestmark = pytest.mark.anyio


async def named(shared, name, label):
    images = [each.path for each in read_classification(shared / "data/classification" / name) if each.label == label]
    assert images
    return [each async for each in Classifier.open(memory=False).stream(sorted(images)[:6])]


def page(*lines):
    image = Image.new("RGB", (420, 560), "white")
    ImageDraw.Draw(image).multiline_text((40, 40), "\n".join(lines), "black", ImageFont.load_default(28), spacing=18)
    return image


async def test_a_clear_species_is_named_with_its_scientific_name(shared):
    found = {each.label: each for each in await named(shared, "birds525", "american avocet")}
    assert found["American avocet"].scientific_name == "Recurvirostra americana"
    assert found["American avocet"].broader[0] == "avocet"
    assert found["American avocet"].concept == "animal/american avocet"


async def test_a_logo_says_whose_it_is(shared):
    assert [each.label for each in await named(shared, "flickr_logos27", "DHL logo")].count("DHL logo") >= 4


async def test_a_painting_is_named_after_its_subject(shared):
    results = await named(shared, "pacs_painting", "giraffe")
    assert sum(each.label == "giraffe" and each.medium != "photo" for each in results) >= 4


async def test_only_the_famous_place_gets_its_name(shared):
    classifier, places = Classifier.open(memory=False), shared / "data/cases/places"
    bridge, harbour, leaf = [
        await classifier.classify(places / f"{name}.jpg") for name in ("golden_gate_bridge", "harbour_towers", "leaf")
    ]
    assert (bridge.label, bridge.confident) == ("Golden Gate Bridge", True)
    assert harbour.label.islower()
    assert leaf.label.endswith("leaf")


async def test_photos_are_photos_and_candidates_are_on_the_scale_of_the_score():
    async for result in Classifier.open().stream([ASTRONAUT, CAT, COFFEE, COINS, MOTORCYCLE, FOLDER / "rocket.jpg"]):
        own, *rivals = result.candidates
        assert (own.label, own.score, result.medium) == (result.label, result.score, "photo")
        assert all(rival.score <= own.score for rival in rivals)
        assert own.score + sum(rival.score for rival in rivals) <= 1.0001


async def test_printed_words_are_not_tagged_as_things():
    receipt = page(
        "CORNER MARKET", "Bananas      1.20", "Cheese        4.75", "Apples         2.10", "TOTAL         8.05"
    )
    given = await Tagger.open(labels=["banana", "cheese", "apple", "receipt"]).tag(receipt)
    found = await Tagger.open().tag(receipt)
    assert [tag.label for tag in given.tags] == ["receipt"]
    assert found.tags
    assert not {"banana", "cheese", "apple"} & {name for tag in found.tags for name in (tag.label, *tag.broader)}
