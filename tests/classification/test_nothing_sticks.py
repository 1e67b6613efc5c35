"""No answer outlives the option, the caption or the correction that gave it."""

import pytest

from photos import CAT, COFFEE, MOTORCYCLE, resaved
from vocabfree import Caption, Classifier, InMemoryStore, Segmenter, SettingsError, Tagger, copy_store, read_captions
from vocabfree.evaluation import read_classification

pytestmark = pytest.mark.anyio


async def label(image, **options):
    return (await Classifier.open(**options).classify(image)).label


async def test_a_correction_is_certain_of_copies_and_leaves_look_alikes_alone(shared):
    steel = read_classification(shared / "data/classification/neu_steel_defects")
    corrected = next(each.path for each in steel if each.path.name == "052bb40cd957.jpg")
    classifier = Classifier.open()
    await classifier.memory.correct(corrected, "crazing")
    results = [each async for each in classifier.stream([image.path for image in steel])]
    assert [each.source for each in results if each.score == 1] == [str(corrected)]
    assert {steel[each.index].label for each in results if each.label == "crazing" and each.confident} == {"crazing"}
    copy = await classifier.classify(resaved(corrected, scale=1.2, quality=85))
    assert (copy.label, copy.score) == ("crazing", 1)


async def test_correcting_one_peak_leaves_the_others_alone(shared):
    places, classifier = shared / "data/cases/places", Classifier.open()
    await classifier.memory.correct(places / "liberty_cap.jpg", "Liberty Cap")
    assert [each.source async for each in classifier.stream(places) if each.label == "Liberty Cap"] == [
        str(places / "liberty_cap.jpg")
    ]


async def test_one_calls_options_do_not_stick():
    store, usual = InMemoryStore(), await label(CAT)
    assert await label(CAT, store=store, exclude=[usual]) != usual
    assert await label(CAT, store=store) == usual
    store = InMemoryStore()
    await Classifier.open(store=store).add_captions([Caption(text="an animal", label="animal")])
    assert await label(CAT, store=store, bank=False) == "animal"
    assert await label(CAT, store=store) == usual


async def test_exclude_outranks_a_correction_and_a_pin():
    store = InMemoryStore()
    memory = Classifier.open(store=store).memory
    await memory.correct(CAT, "Chelsea")
    await memory.pin("Chelsea", instead_of=["cat", "tabby cat"])
    options = {"store": store, "exclude": ["chelsea"]}
    for result in (
        await Classifier.open(**options).classify(CAT),
        *await Classifier.open(**options).classify_collection([CAT]),
        await Segmenter.open(**options).segment(CAT),
        await Tagger.open(**options, grids=()).tag(CAT),
    ):
        assert "Chelsea" not in result.model_dump_json()


async def test_a_removed_captions_label_goes_though_the_bank_knows_it():
    classifier, caption = Classifier.open(), Caption(text="a close-up of a tabby cat's face", label="Bengal cat")
    await classifier.add_captions([caption])
    assert (await classifier.classify(CAT)).label == "Bengal cat"
    await classifier.remove_captions([caption])
    assert (await classifier.classify(CAT)).label == await label(CAT)


async def test_a_caption_added_again_takes_its_new_label(store):
    async with Classifier.open(store=store) as classifier:
        for name in ("Chelsae", "Chelsea", "Chelsae"):
            await classifier.add_captions([Caption(text="a close-up of a tabby cat's face", label=name)])
            assert (await classifier.classify(CAT)).label == name
            assert [each.label async for each in classifier.list_captions()] == [name]


async def test_labels_that_share_a_text_in_one_call_all_stay():
    classifier = Classifier.open()
    captions = [Caption(text="a red shirt", label=size) for size in ("S", "M")]
    assert [await classifier.add_captions(captions) for _ in range(2)] == [2, 0]
    assert await classifier.domains() == {"default": 2}


async def test_a_tagger_follows_captions_that_another_object_replaces():
    class Counting(InMemoryStore):
        counted = 0

        async def counts(self, partition):
            self.counted += 1
            return await super().counts(partition)

    store = Counting()
    tagger, teacher = Tagger.open(labels=["SKU 17"], grids=(), store=store), Classifier.open(store=store)
    await teacher.add_captions([Caption(text="a cup of coffee", label="SKU 17")])
    assert not (await tagger.tag(MOTORCYCLE)).tags
    await teacher.remove_captions(domain="default")
    await teacher.add_captions([Caption(text="a red motorcycle", label="SKU 17")])
    assert (await tagger.tag(MOTORCYCLE)).tags
    counted = store.counted
    await tagger.tag(MOTORCYCLE)
    assert store.counted == counted


async def test_a_second_copy_brings_changes_and_keeps_the_targets_own_work(tmp_path):
    source, target = (Classifier.open(store=tmp_path / name) for name in "st")
    await source.memory.correct(CAT, "Chelsae")
    await source.memory.pin("motorbike")
    await copy_store(tmp_path / "s", tmp_path / "t")
    await target.memory.correct(COFFEE, "my brew")
    await source.memory.correct(CAT, "Chelsea")
    await source.memory.unpin("motorbike")
    await copy_store(tmp_path / "s", tmp_path / "t")
    labels = [each.label async for each in target.stream([CAT, MOTORCYCLE, COFFEE], granularity="basic")]
    assert labels == ["Chelsea", "motorcycle", "my brew"]


async def test_an_empty_domain_name_removes_nothing():
    classifier = Classifier.open()
    await classifier.classify(CAT)
    with pytest.raises(SettingsError):
        await classifier.remove_captions(domain="")
    assert len([each async for each in classifier.memory.entries()]) == 1


async def test_exported_captions_keep_to_their_domains(tmp_path):
    classifier, other = Classifier.open(), Classifier.open()
    for domain in "ab":
        await classifier.add_captions([Caption(text="a hex bolt", label="bolt")], domain=domain)
    await classifier.export_captions(tmp_path / "all.csv")
    await other.add_captions(read_captions(tmp_path / "all.csv"))
    assert await other.domains() == {"a": 1, "b": 1}
    await classifier.export_captions(tmp_path / "a.csv", domain="a")
    assert await classifier.remove_captions(read_captions(tmp_path / "a.csv")) == 1
    assert await classifier.domains() == {"b": 1}
