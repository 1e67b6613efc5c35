"""No labels given, with the real model on real photos."""

import pytest

from photos import ASTRONAUT, CAT, COFFEE, MOTORCYCLE
from vocabfree import Caption, Tag, Tagger
from vocabfree.evaluation import FoundTagMetrics

pytestmark = pytest.mark.anyio


def said(result):
    return {name for tag in result.tags for name in (tag.label, *tag.broader)}


async def test_tags_are_specific_different_things_with_their_broader_names():
    results = [each async for each in Tagger.open(grids=(2,)).stream([CAT, COFFEE, ASTRONAUT, MOTORCYCLE])]
    wanted = [{"cat", "animal"}, {"coffee", "cup", "spoon"}, {"astronaut", "person", "flag"}, {"motorcycle", "vehicle"}]
    for result, names in zip(results, wanted, strict=True):
        labels, scores = [tag.label for tag in result.tags], [tag.score for tag in result.tags]
        assert names <= said(result)
        assert scores == sorted(scores, reverse=True)
        assert len({label.removesuffix("s") for label in labels}) == len(labels)
        assert not set(labels) & {"photo", "white", *(name for tag in result.tags for name in tag.broader)}


async def test_exclusions_granularity_and_pins():
    assert "cat" not in said(await Tagger.open(grids=(), exclude=["Cat"]).tag(CAT))
    assert (await Tagger.open(grids=(), granularity="coarse").tag(CAT)).tags[0].label == "animal"
    tagger = Tagger.open(grids=(), granularity="basic")
    await tagger.memory.pin("moggy", instead_of="cat")
    assert (await tagger.tag(CAT)).tags[0].label == "moggy"


@pytest.mark.usefixtures("spacy_model")
@pytest.mark.parametrize("bank", [True, False])
async def test_the_store_supplies_tags_and_no_stray_words(bank):
    tagger = Tagger.open(grids=(2,), bank=bank)
    taught = Caption(text="a red motorcycle in a garage", label="SKU 17")
    await tagger.add_captions([taught, "a photo of white cups and spoons", "a spoon on a saucer", "two giraffes"])
    assert "SKU 17" in said(await tagger.tag(MOTORCYCLE))
    coffee = said(await tagger.tag(COFFEE))
    assert {"cup", "spoon"} <= coffee
    assert not coffee & {"photo", "white", "cups", "spoons", "giraffe", "SKU 17"}


def test_the_measure_counts_names_synonyms_and_narrower_names_in_the_top_ten():
    def tags(*chains):
        return [Tag(label=label, score=1, broader=broader) for label, *broader in map(str.split, chains)]

    metrics = FoundTagMetrics(["dog", "couch", "Cat", "car", "widget"])
    metrics.add(tags=tags("beagle hound dog", "sofa", "animal", "car"), truth=["dog", "couch", "cat"])
    metrics.add(tags=tags(*["tree"] * 9, "Widget", "car"), truth=["car", "widget"])
    assert metrics.result().model_dump() == pytest.approx(
        {"images": 2, "recall_at_10": 60, "image_recall_at_10": 175 / 3, "precision": 75, "tags_an_image": 7}
    )
