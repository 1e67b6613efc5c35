import numpy as np
import pytest

from photos import ASTRONAUT, CAT, COFFEE, COINS, MOTORCYCLE, SAME_MOTORCYCLE, resaved
from vocabfree import Caption, Classifier, InMemoryStore, ReadOnlyStoreError, SettingsError, StoreError
from vocabfree.stores.protocol import Partition

pytestmark = pytest.mark.anyio


async def entries(classifier):
    return [(each.kind, each.label) async for each in classifier.memory.entries()]


async def test_copies_keep_their_label():
    classifier = Classifier.open()
    for photo in (CAT, COFFEE, COINS, ASTRONAUT):
        images = [photo, resaved(photo), resaved(photo, scale=1.4, quality=50), resaved(photo, crop=0.04)]
        assert len({each.label async for each in classifier.stream(images)}) == 1


async def test_an_image_is_remembered_once_and_can_be_forgotten(store):
    async with Classifier.open(store=store) as classifier:
        cat, _, coffee, _ = [each.label async for each in classifier.stream([CAT, CAT, COFFEE, CAT])]
        assert sorted(await entries(classifier)) == sorted([("memories", cat), ("memories", coffee)])
        assert await classifier.memory.forget(CAT) == 1
        assert await entries(classifier) == [("memories", coffee)]


async def test_a_correction_outranks_memory_and_similar_images_follow(store):
    async with Classifier.open(store=store) as classifier:
        before = [each.label async for each in classifier.stream([MOTORCYCLE, SAME_MOTORCYCLE, CAT])]
        await classifier.memory.correct(MOTORCYCLE, "Dad's bike")
        after = [(each.label, each.memory) async for each in classifier.stream([SAME_MOTORCYCLE, CAT])]
        assert after == [("Dad's bike", "corrected"), (before[2], None)]
        await classifier.memory.correct(MOTORCYCLE, "Mum's bike")
        assert (await classifier.classify(MOTORCYCLE)).label == "Mum's bike"
        await classifier.memory.forget(MOTORCYCLE)
        assert (await classifier.classify(MOTORCYCLE)).label == before[0]


async def test_a_pin_replaces_its_synonyms(store):
    async with Classifier.open(store=store, granularity="basic") as classifier:
        assert "motorcycle" in await classifier.memory.pin("motorbike")
        result = await classifier.classify(MOTORCYCLE)
        assert (result.label, result.memory) == ("motorbike", "pinned")
        assert await classifier.memory.unpin("Motorbike")
        assert (await classifier.classify(MOTORCYCLE)).label == "motorcycle"


async def test_memory_is_bounded_and_never_evicts_the_users_work():
    classifier = Classifier.open(memory_size=2)
    await classifier.memory.pin("bean juice", instead_of="no such name")
    await classifier.memory.correct(CAT, "Chelsea")
    [each async for each in classifier.stream([COFFEE, COINS, ASTRONAUT, MOTORCYCLE])]
    kept = await entries(classifier)
    assert [kind for kind, _ in kept] == ["pins", "pins", "corrections", "memories", "memories"]
    assert await classifier.memory.clear() == 2
    assert await classifier.memory.clear(everything=True) == 3


async def test_memory_off_reads_and_writes_nothing():
    store = InMemoryStore()
    await Classifier.open(store=store).memory.correct(CAT, "Chelsea")
    results = [each async for each in Classifier.open(store=store, memory=False).stream([CAT, COFFEE])]
    assert [each.memory for each in results] == [None, None]
    assert await store.shelves() == [Partition("", "names"), Partition("", "corrections")]


async def test_memory_keeps_no_path_and_no_pixels():
    store = InMemoryStore()
    await Classifier.open(store=store).classify(CAT)
    [record] = (await store.scan(Partition("", "memories"))).records
    assert set(record.payload) == {"name", "instead_of", "time", "shares", "fingerprint", "scope"}
    assert "chelsea" not in repr(record.payload)
    assert np.shape(record.vector) == (768,)


async def test_a_read_only_store_refuses_changes_and_images_are_remembered_in_the_process():
    class ReadOnly(InMemoryStore):
        async def writable(self):
            return False

    store = ReadOnly()
    classifier = Classifier.open(store=store)
    label, memory = (await classifier.classify(CAT)).label, classifier.memory
    for change in (
        *(memory.correct(CAT, "Chelsea"), memory.pin("motorbike"), memory.unpin("motorbike"), memory.forget(CAT)),
        *(memory.clear(), classifier.add_captions([Caption(text="a cat", label="cat")])),
    ):
        with pytest.raises(ReadOnlyStoreError):
            await change
    assert await entries(Classifier.open(store=store)) == [("memories", label)]
    assert await store.shelves() == []


async def test_a_failure_to_remember_does_not_cost_the_answer(caplog):
    class Full(InMemoryStore):
        async def put(self, partition, records):
            raise StoreError("The disk is full.")

    classifier = Classifier.open(store=Full(), granularity="basic")
    assert (await classifier.classify(MOTORCYCLE)).label == "motorcycle"
    assert (await classifier.classify_collection([MOTORCYCLE]))[0].label == "motorcycle"
    assert caplog.text.count("The disk is full") == 1


async def test_a_blank_name_is_refused():
    with pytest.raises(SettingsError):
        await Classifier.open().memory.correct(CAT, " ")
