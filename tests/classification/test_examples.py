"""Teaching with photos, on the real model."""

import shutil
import subprocess
import sys

import anyio
import pytest

from photos import ASTRONAUT, CAT, COFFEE, COINS, MOTORCYCLE, SAME_MOTORCYCLE, resaved
from vocabfree import (
    Caption,
    CaptionError,
    Classifier,
    Example,
    InMemoryStore,
    ReadOnlyStoreError,
    Segmenter,
    SettingsError,
    Tagger,
    copy_store,
)
from vocabfree.evaluation import read_classification
from vocabfree.pipeline.engine import Engine

pytestmark = pytest.mark.anyio

BIKE, CUP = Example(image=MOTORCYCLE, label="SKU 17"), Example(image=COFFEE, label="SKU 18")


@pytest.fixture
def encoded(monkeypatch):
    """The views that examples send to the encoder."""
    views, encode = [], Engine.encode_views
    monkeypatch.setattr(Engine, "encode_views", lambda self, new: views.extend(new) or encode(self, new))
    return views


@pytest.fixture
def photos(tmp_path):
    for label, photo in [("SKU 17", MOTORCYCLE), ("=cup", COFFEE)]:
        (tmp_path / "photos" / label).mkdir(parents=True)
        shutil.copy(photo, tmp_path / "photos" / label)
    return tmp_path / "photos"


def by_label(shared, name):
    found = {}
    for image in sorted(read_classification(shared / "data/classification" / name), key=lambda each: each.path):
        found.setdefault(image.label, []).append(image.path)
    return dict(sorted(found.items()))


async def test_an_example_names_other_photos_of_its_thing_and_nothing_else(store):
    async with Classifier.open(store=store) as classifier:
        bike, cat = [each async for each in classifier.stream([SAME_MOTORCYCLE, CAT])]
        assert (await classifier.add_examples([BIKE, CUP], domain="shop")).added == 2
        for taught, other in (
            [each async for each in classifier.stream([SAME_MOTORCYCLE, CAT])],
            await classifier.classify_collection([SAME_MOTORCYCLE, CAT]),
        ):
            assert (taught.label, taught.confident, other.label) == ("SKU 17", True, cat.label)
            assert taught.score < 1
            assert (taught.evidence[0].example, taught.evidence[0].domain) == (MOTORCYCLE.name, "shop")
        assert await classifier.remove_examples(label="SKU 17") == 1
        assert (await classifier.classify(SAME_MOTORCYCLE)).label == bike.label


async def test_without_the_bank_an_untaught_thing_is_not_confident():
    classifier = Classifier.open(bank=False)
    await classifier.add_examples([BIKE, CUP])
    results = await classifier.classify_collection([SAME_MOTORCYCLE, CAT, COINS, ASTRONAUT])
    assert [each.confident for each in results] == [True, False, False, False]
    assert {each.label for each in results} <= {"SKU 17", "SKU 18"}


async def test_adding_again_or_relabelling_encodes_nothing(encoded):
    classifier = Classifier.open()
    assert [(await classifier.add_examples([BIKE, BIKE])).added for _ in range(2)] == [1, 0]
    report = await classifier.add_examples([Example(image=MOTORCYCLE.read_bytes(), label="SKU 71")])
    assert [(each.label, each.other) for each in report.conflicts] == [("SKU 71", "SKU 17")]
    assert (await classifier.classify(MOTORCYCLE)).label == "SKU 71"
    assert len(encoded) == 1


async def test_a_bad_photo_fails_alone_and_one_under_two_labels_is_reported():
    classifier = Classifier.open()
    report = await classifier.add_examples(
        [Example(image="no.jpg", label="a"), BIKE, Example(image=MOTORCYCLE, label="b")]
    )
    assert (report.added, [each.source for each in report.failures]) == (1, ["no.jpg"])
    assert [(each.label, each.other) for each in report.conflicts] == [("SKU 17", "b")]
    assert [each.label async for each in classifier.list_examples()] == ["SKU 17"]


async def test_domains_namespaces_and_exclude_hold():
    store = InMemoryStore()
    mine = Classifier.open(store=store, namespace="a")
    await mine.add_examples(BIKE, domain="garage")
    await mine.add_examples(CUP, domain="cafe")
    assert (await mine.classify(MOTORCYCLE, domains=["garage"])).label == "SKU 17"
    for options in (
        {"namespace": "b"},
        {"namespace": "a", "domains": ["cafe"]},
        {"namespace": "a", "exclude": ["sku 17"]},
    ):
        assert "SKU 17" not in (await Classifier.open(store=store, **options).classify(MOTORCYCLE)).model_dump_json()
    with pytest.raises(SettingsError, match="'cafe', 'garage'"):
        await mine.remove_examples(domain="garag")


async def test_a_folder_is_exported_added_again_and_copied(photos, tmp_path):
    classifier, other = Classifier.open(store=tmp_path / "s"), Classifier.open()
    await classifier.add_examples(photos, domain="shop")
    assert await classifier.export_examples(photos / "all.csv") == 2
    await other.add_examples(photos / "all.csv")
    await copy_store(tmp_path / "s", tmp_path / "t")
    listed = [
        {each async for each in task.list_examples()}
        for task in (classifier, other, Classifier.open(store=tmp_path / "t"))
    ]
    assert listed[0] == listed[1] == listed[2]
    assert {(each.name, each.domain) for each in listed[0]} == {
        ("=cup/coffee.png", "shop"),
        (f"SKU 17/{MOTORCYCLE.name}", "shop"),
    }
    assert str(tmp_path).encode() not in (tmp_path / "t/store.sqlite").read_bytes()
    (tmp_path / "mine.csv").write_text("my,work\n")
    with pytest.raises(SettingsError, match=r"mine\.csv"):
        await classifier.export_examples(tmp_path / "mine.csv")


async def test_the_commands(photos, tmp_path):
    async def run(*arguments):
        command = [sys.executable, "-m", "vocabfree", *arguments, "--store", tmp_path / "s"]
        return (await anyio.run_process(command, stderr=subprocess.DEVNULL)).stdout.decode()

    assert "Added 2 examples" in await run("examples", "add", photos)
    assert "SKU 17" in await run("classify", SAME_MOTORCYCLE, "--no-bank")
    assert "Removed 1 " in await run("examples", "remove", "=cup/coffee.png")
    assert len((await run("examples", "list")).splitlines()) == 1


async def test_wrong_input_is_refused(photos):
    class ReadOnly(InMemoryStore):
        async def writable(self):
            return False

    shutil.copy(CAT, photos)
    with pytest.raises(CaptionError, match="has no label"):
        await Classifier.open().add_examples(photos)
    for call in (Classifier.open().add_examples([CAT]), Classifier.open().remove_examples()):
        with pytest.raises(SettingsError):
            await call
    with pytest.raises(ReadOnlyStoreError):
        await Classifier.open(store=ReadOnly()).add_examples(BIKE)


async def test_the_tagger_and_the_segmenter_use_examples():
    store = InMemoryStore()
    await Classifier.open(store=store).add_examples([BIKE, CUP])
    for labels in (None, ["SKU 17", "SKU 18", "floor"]):
        tagger = Tagger.open(store=store, labels=labels, grids=())
        tags = {tag.label for tag in (await tagger.tag(SAME_MOTORCYCLE)).tags}
        assert tags & {"SKU 17", "SKU 18"} == {"SKU 17"}
        result = await Segmenter.open(store=store, labels=labels).segment(SAME_MOTORCYCLE)
        assert result.labels[result.mask[250, 400]] == "SKU 17"
        assert result.labels[result.mask[460, 70]] != "SKU 17"


async def test_a_labels_caption_counts_beside_its_examples():
    classifier = Classifier.open(bank=False)
    await classifier.add_examples([BIKE, CUP, Example(image=COINS, label="SKU 19")])
    before = await classifier.classify(resaved(CAT))
    await classifier.add_captions([Caption(text="a close-up of a tabby cat", label="SKU 19")])
    after = await classifier.classify(resaved(CAT))
    assert (before.confident, after.label, after.confident) == (False, "SKU 19", True)


async def test_look_alike_groceries_are_told_apart_and_dogs_keep_their_names(shared):
    groceries = {
        f"SKU {number}": paths for number, paths in enumerate(by_label(shared, "grocery").values()) if number < 15
    }
    dogs = [paths[0] for paths in by_label(shared, "oxford_pets").values()]
    classifier = Classifier.open(memory=False)
    before = [each.label async for each in classifier.stream(dogs)]
    await classifier.add_examples(
        Example(image=path, label=label) for label, paths in groceries.items() for path in paths[:3]
    )
    tests = [(path, label) for label, paths in groceries.items() for path in paths[3:]]
    results = [each async for each in classifier.stream([path for path, _ in tests], bank=False)]
    assert sum(each.label == tests[each.index][1] for each in results) >= 0.85 * len(tests)
    assert [each.label async for each in classifier.stream(dogs)] == before


async def test_mislabelled_photos_and_confusable_labels_are_reported(shared):
    (first, one), (second, other), (_, split) = list(by_label(shared, "birds525").items())[:3]
    given = [(one, first), (other[1:], second), (other[:1], first), (split[::2], "SKU 1"), (split[1::2], "SKU 2")]
    report = await Classifier.open().add_examples(
        Example(image=path, label=label) for paths, label in given for path in paths
    )
    assert [(each.example, each.other) for each in report.mislabelled] == [(other[0].name, second)]
    assert report.confusable == (("SKU 1", "SKU 2"),)


@pytest.mark.parametrize("name", ["neu_steel_defects", "rsscn7_aerial"])
async def test_corrections_do_not_spread_to_other_things(shared, name):
    photos, classifier = by_label(shared, name), Classifier.open()
    for label, paths in list(photos.items())[::2]:
        await classifier.memory.correct(paths[0], label)
    tests = [(path, label) for label, paths in photos.items() for path in paths]
    results = [each async for each in classifier.stream([path for path, _ in tests])]
    assert sum(each.memory == "corrected" and each.label != tests[each.index][1] for each in results) <= 0.02 * len(
        tests
    )


async def test_a_correction_keeps_to_the_granularity():
    classifier = Classifier.open()
    await classifier.memory.correct(CAT, "kitten")
    results = [await classifier.classify(CAT, granularity=each) for each in ("auto", "coarse")]
    assert [(each.label, each.score) for each in results] == [("kitten", 1), ("animal", 1)]
