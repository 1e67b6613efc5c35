"""What the first release stored opens whole. Commit 07a630b wrote the files in `released`, with the default model."""

import shutil
from pathlib import Path

import pytest

from photos import ASTRONAUT, CAT, COFFEE, COINS, FOLDER, MOTORCYCLE
from vocabfree import Caption, Classifier, ImageIndex, InMemoryStore, Tagger, copy_store

pytestmark = pytest.mark.anyio

RELEASED = Path(__file__).parent / "released"
CAPTIONS = {
    ("menu", "a cup of espresso", "Café 17"),
    ("house", "a tiled brick wall", None),
    ("house", "a jalapeño on a cutting board", None),
}
MEMORY = {
    ("pins", "motorbike", "motorbike"),
    ("pins", "motorbike", "motorcycle"),
    ("corrections", "Chelsea", "tabby cat"),
    ("memories", "astronaut", None),
}


@pytest.fixture(params=["folder", "qdrant"])
def store(request, tmp_path):
    copy = shutil.copytree(RELEASED / f"{request.param}-1", tmp_path / "store")
    return copy if request.param == "folder" else f"qdrant+file://{copy}"


async def captions(task):
    return {(each.domain, each.text, each.label) async for each in task.list_captions()}


async def memory(task):
    return {(each.kind, each.label, each.instead_of) async for each in task.memory.entries()}


@pytest.mark.parametrize("copied", [False, True])
async def test_every_record_is_there(store, copied):
    async with Classifier.open(store=store):  # which closes it
        if copied:
            source, store = store, InMemoryStore()
            await copy_store(source, store)
        default, other = Classifier.open(store=store), Classifier.open(store=store, namespace="other")
        assert await default.domains() == {"menu": 1, "house": 2}
        assert (await captions(default), await memory(default)) == (CAPTIONS, MEMORY)
        assert await other.domains() == {"default": 1}
        assert (await captions(other), await memory(other)) == ({("default", "old coins", "Hoard 3")}, set())


async def test_photos_get_the_names_that_were_taught(store):
    async with Classifier.open(store=store) as default, Classifier.open(store=store, namespace="other") as other:
        *labels, coins = [each.label async for each in default.stream([COFFEE, CAT, MOTORCYCLE, ASTRONAUT, COINS])]
        assert labels == ["Café 17", "Chelsea", "motorbike", "astronaut"]
        assert (await other.classify(COINS)).label == "Hoard 3" != coins


async def test_old_records_can_be_changed(store):
    async with Classifier.open(store=store) as classifier:
        assert await classifier.add_captions(["a tiled brick wall"], domain="house") == 0
        assert await classifier.remove_captions([Caption(text="a cup of espresso", label="Café 17")]) == 1
        assert await classifier.memory.unpin("motorbike")
        assert [await classifier.memory.forget(photo) for photo in (CAT, ASTRONAUT)] == [1, 1]
        assert (await classifier.domains(), await memory(classifier)) == ({"house": 2}, set())


async def test_the_fitted_tagger_tags_and_keeps_its_fit():
    fitted, photos = Tagger.load(RELEASED / "fitted-1.tagger"), [CAT, COFFEE, FOLDER / "rocket.jpg"]
    assert fitted.labels == ("cat", "cup", "rocket")
    again = await Tagger.open(labels=fitted.labels, grids=(2, 3)).fit(
        zip(photos, [["cat"], ["cup"], ["rocket"]], strict=True)
    )
    for photo, label in zip(photos, fitted.labels, strict=True):
        old, new = await fitted.tag(photo), await again.tag(photo)
        assert [tag.label for tag in old.tags] == [label]
        assert old.scores == pytest.approx(new.scores, abs=0.02)


async def test_it_gains_an_index_and_loses_nothing(store):
    async with ImageIndex.open(store=store) as index:
        await index.add({"coffee": COFFEE, "cat": CAT})
    async with ImageIndex.open(store=store) as index:
        assert [each.label async for each in index.labels()] == ["Chelsea", "Café 17"]
        assert [hit.source for hit in await index.search(image=CAT)] == ["cat"]
        assert (await captions(index), await memory(index)) == (CAPTIONS, MEMORY)
