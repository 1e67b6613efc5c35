"""An index on every kind of store."""

import gc

import pytest
from PIL import Image

from stand_in import picture, standing_in
from vocabfree import ImageIndex, copy_store

pytestmark = pytest.mark.anyio


@pytest.fixture
def model():
    with standing_in() as stand_in:
        yield stand_in.name


async def test_images_are_added_moved_found_named_and_pruned(new_store, model, tmp_path):
    photos = tmp_path.resolve() / "photos"
    for number in range(10):
        (photos / str(number % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture(number)).save(photos / f"{number % 2}/{number}.png")
    index = ImageIndex.open(store=(store := new_store()), model=model, namespace="mine")
    assert (await index.add(photos)).added == 10
    assert [each.source async for each in index.labels()] == sorted(map(str, photos.rglob("*.png")))
    moved = (photos / "0/0.png").rename(photos / "1/0.png")
    (photos / "1/1.png").unlink()
    await index.aclose()

    again = ImageIndex.open(store=new_store(same_as=store), model=model, namespace="mine")
    report = await again.add(photos)
    assert (report.added, report.moved, report.unchanged, len((await again.prune()).removed)) == (0, 1, 8, 1)
    assert [hit.source for hit in await again.search(image=moved, within=photos / "1")] == [str(moved)]
    assert await again.search(image=moved, within=photos / "0") == []
    assert ([each async for each in again.labels(changed=True)], await again.duplicates()) == ([], [])
    assert await ImageIndex.open(store=again._store, model=model).count() == 0


async def test_a_second_copy_brings_an_index_up_to_date(model, tmp_path):
    source, target = tmp_path / "source", f"qdrant+file://{tmp_path / 'target'}"
    async with ImageIndex.open(store=source, model=model) as index:
        await index.add({"one": picture(1), "two": picture(2)})
        await copy_store(source, target)
        await index.add({"one": picture(3)})
        await index.remove("two")
    del index
    gc.collect()  # as in a later process, the source is another object
    _in_its_place = [ImageIndex.open(store=tmp_path / f"{number}") for number in range(5)]
    await copy_store(source, target)
    async with ImageIndex.open(store=target, model=model) as copied:
        assert await copied.sources() == ["one"]
        assert [hit.source for hit in await copied.search(image=picture(3))] == ["one"]
