"""Given labels, with the real model on real photos."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from photos import ASTRONAUT, CAT, COFFEE, COINS, MOTORCYCLE, SAME_MOTORCYCLE, resaved
from vocabfree import Caption, Failure, ImageError, SettingsError, Tagger, Tagging
from vocabfree.evaluation import TaggingSet, evaluate_tagging, read_tagging

pytestmark = pytest.mark.anyio

LABELS = ["Cat", "dog", "animal", "person", "coffee_cup", "spoon", "motorcycle", "motorbike", "vehicle", "snow"]
EMPTY = [Image.new("RGB", (300, 200), colour) for colour in ("white", "black", "gray")]
NOISE = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)


def chosen(result):
    return {tag.label for tag in result.tags}


async def test_every_level_is_tagged_as_typed_with_scores_that_serialise():
    cat, bad, coffee, bike = [
        each async for each in Tagger.open(labels=LABELS).stream([CAT, b"no", COFFEE, MOTORCYCLE])
    ]
    assert isinstance(bad, Failure)
    assert (chosen(cat), chosen(coffee)) == ({"Cat", "animal"}, {"coffee_cup", "spoon"})
    assert {tag.label: tag.synonyms for tag in bike.tags} == {"motorcycle": ("motorbike",), "vehicle": ()}
    assert list(cat.scores) == LABELS
    assert 1 > cat.scores["animal"] >= cat.scores["Cat"] > 0.8 > 0.2 > cat.scores["dog"] > 0
    assert Tagging.model_validate(json.loads(cat.model_dump_json())) == cat


async def test_synonyms_can_stay_apart_and_labels_can_be_excluded():
    tagger = Tagger.open(labels=LABELS, grids=(), merge_synonyms=False, exclude=["Vehicle"])
    assert chosen(await tagger.tag(MOTORCYCLE)) == {"motorcycle", "motorbike"}


@pytest.mark.parametrize("options", [{}, {"method": "rcnn"}, {"method": "rcnn", "integration": "mean"}])
@pytest.mark.parametrize("labels", [["cat"], ["dog"], ["cat", "dog"], ["cat", "animal"]])
async def test_one_or_two_labels_need_no_threshold(labels, options):
    tagger = Tagger.open(labels=labels, grids=(), **options)
    assert chosen(await tagger.tag(CAT)) == set(labels) - {"dog"}
    assert chosen(await tagger.tag(COINS)) == set()


async def test_a_narrow_label_is_told_from_kin_that_are_no_labels():
    tagger = Tagger.open(labels=["tabby cat", "Siamese cat", "Persian cat", "espresso", "cappuccino"], grids=())
    assert [chosen(await tagger.tag(photo)) for photo in (CAT, COFFEE)] == [{"tabby cat"}, {"espresso"}]


async def test_snow_raises_no_animal(shared):
    coco = read_tagging(shared / "data/tagging/coco")
    slopes = [image.path for image in coco.images if set(image.tags) == {"person", "skis"}][:2]
    results = Tagger.open(labels=LABELS, grids=()).stream(slopes)
    assert [chosen(each) - {"person"} async for each in results] == [{"snow"}] * 2


@pytest.mark.parametrize("labels", [LABELS, None])
async def test_blank_and_noise_images_get_no_tags(labels):
    assert [each.tags async for each in Tagger.open(labels=labels, grids=(2,)).stream([*EMPTY, NOISE])] == [()] * 4


async def test_a_small_thing_is_found_and_its_heat_map_shows_where():
    scene = Image.open(COFFEE).convert("RGB").resize((900, 600))
    scene.paste(Image.open(ASTRONAUT).resize((150, 150)), (730, 20))
    stored, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    scene.rotate(90, expand=True).save(stored, "JPEG", exif=exif, quality=95)
    tagger = Tagger.open(labels=LABELS)
    assert "person" in chosen(await tagger.tag(stored.getvalue()))
    heat = await tagger.heat_map(stored.getvalue(), "Person")
    row, column = np.divide(np.unravel_index(heat.values.argmax(), heat.values.shape), heat.values.shape)
    assert row < 0.3 < 0.8 < column
    assert heat.overlay().size == (900, 600)


@pytest.mark.parametrize("options", [{}, {"labels": ["cat"], "method": "rcnn"}])
async def test_any_text_has_a_heat_map_and_an_absent_one_is_cold(options):
    tagger = Tagger.open(grids=(), **options)
    assert (
        (await tagger.heat_map(COFFEE, "spoon")).values.max()
        > 0.5
        > (await tagger.heat_map(COFFEE, "zebra")).values.max()
    )


async def test_captions_describe_labels_from_the_next_image_on(tmp_path, monkeypatch):
    tagger = Tagger.open(labels=["SKU 17", "SKU 18"], grids=(), store=tmp_path)
    assert chosen(await tagger.tag(MOTORCYCLE)) == set()
    await tagger.add_captions([Caption(text="a red motorcycle in a garage", label="sku_17")], domain="bikes")
    assert chosen(await tagger.tag(MOTORCYCLE)) == {"SKU 17"}
    await tagger.add_captions([Caption(text="a saloon car", label="saloon")], domain="cars")
    for options in ({"namespace": "other"}, {"domains": ["cars"]}, {"describe": []}):
        assert (
            chosen(await Tagger.open(labels=tagger.labels, grids=(), store=tmp_path, **options).tag(MOTORCYCLE))
            == set()
        )
    monkeypatch.setattr("vocabfree.tagging.label_captions._MOST_SCANNED", 0)  # as in a big store
    assert chosen(await Tagger.open(labels=tagger.labels, grids=(), store=tmp_path).tag(MOTORCYCLE)) == {"SKU 17"}
    await tagger.remove_captions(domain="bikes")
    assert chosen(await tagger.tag(MOTORCYCLE)) == set()


async def test_a_fit_teaches_seen_labels_leaves_the_others_and_is_saved(tmp_path):
    tagger = Tagger.open(labels=["my ride", "cat", "spoon"], grids=())
    before = await tagger.tag(SAME_MOTORCYCLE)
    rides = [(resaved(MOTORCYCLE, crop=crop), ["My_Ride"]) for crop in (0, 0.05, 0.1)]
    await tagger.fit([*rides, (CAT, []), (COFFEE, []), (COINS, [])])
    after = await tagger.tag(SAME_MOTORCYCLE)
    assert after.scores["my ride"] > max(0.5, before.scores["my ride"])
    assert [after.scores[each] for each in ("cat", "spoon")] == [before.scores[each] for each in ("cat", "spoon")]
    assert chosen(await tagger.tag(CAT)) == {"cat"}
    with pytest.raises(ImageError, match="Example 2"):
        await tagger.fit([(CAT, ["my ride"]), (b"no", [])])
    await tagger.save(tmp_path / "tagger")
    assert await Tagger.load(tmp_path / "tagger").tag(SAME_MOTORCYCLE) == after


@pytest.mark.parametrize("examples", [[], {CAT: []}, {CAT: ["zebra"]}, [CAT], [(CAT, None)], {CAT: [3]}])
async def test_bad_examples_are_refused(examples):
    with pytest.raises(SettingsError):
        await Tagger.open(labels=LABELS).fit(examples)


async def test_one_pass_on_everyday_photos(shared):
    coco = read_tagging(shared / "data/tagging/coco")
    some = TaggingSet(coco.classes, coco.images[::5])
    scores = await evaluate_tagging(Tagger.open(labels=coco.classes, grids=()), some)
    assert scores.map > 82
    assert scores.f1 > 66
