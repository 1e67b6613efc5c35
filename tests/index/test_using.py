import json
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

from photos import ASTRONAUT, CAT, COFFEE, MOTORCYCLE, SAME_MOTORCYCLE, resaved
from stand_in import picture
from vocabfree import Classifier, Example, ImageIndex, SettingsError
from vocabfree.cli import app
from vocabfree.models.checkpoint import DEFAULT
from vocabfree.models.profile import shipped_profile
from vocabfree.scoring.search import text_scores

pytestmark = pytest.mark.anyio


async def test_real_photos_are_found_named_and_grouped():
    index, photos = ImageIndex.open(), {"cat": CAT, "coffee": COFFEE, "astronaut": ASTRONAUT, "left": MOTORCYCLE}
    await index.add(photos | {"right": SAME_MOTORCYCLE, "small cat": resaved(CAT), "more coffee": COFFEE})
    assert {hit.source for hit in await index.search("a tabby cat")} == {"cat", "small cat"}
    assert await index.search("a lighthouse in a storm") == []
    assert len(await index.search("a lighthouse in a storm", min_score=0)) == 7
    assert [hit.source for hit in await index.search(image=resaved(ASTRONAUT, crop=0.1))] == ["astronaut"]
    assert {hit.source for hit in await index.search("red", label="motorbike", min_score=0)} == {"left", "right"}
    assert {each.source: each.label for each in index.labels()}["astronaut"] == "astronaut"
    assert [(each.kind, each.sources) for each in await index.duplicates()] == [
        ("copies", ("cat", "small cat")),
        ("identical", ("coffee", "more coffee")),
        ("similar", ("left", "right")),
    ]
    assert len(await index.duplicates(similar=False)) == 2


def test_a_larger_collection_needs_a_nearer_best_hit():
    profile, weak = shipped_profile(DEFAULT), np.array([0.1, 0.09], np.float32)
    assert text_scores(weak, 100, profile)[0] > 0.5 > text_scores(weak, 1_000_000, profile)[0]
    assert 0.5 < text_scores(np.array([1, 0.1], np.float32), 1_000_000, profile)[1] < 0.99


async def test_a_search_stays_within_a_folder(index, photos):
    await index.add(photos)
    found = await index.search("anything", min_score=0, within=photos / "a")
    assert {hit.source for hit in found} == {str(each) for each in (photos / "a").rglob("*.png")}
    assert [hit.score for hit in found] == sorted((hit.score for hit in found), reverse=True)
    with pytest.raises(SettingsError, match="no images in"):
        await index.search("anything", within=photos / "b")


async def test_a_search_widens_until_it_finds_the_label(index):
    await index.add({f"{number}": picture(number) for number in range(40)})
    farthest = (await index.search("anything", min_score=0, limit=40))[-1].source
    await index.memory.correct(picture(int(farthest)), "Max")
    assert [hit.source for hit in await index.search("anything", label="max", min_score=0, limit=1)] == [farthest]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"text": " "},
        {"text": "a", "image": b""},
        {"text": CAT},
        {"text": "a", "limit": 0},
        {"text": "a", "label": ""},
        {"text": "a", "min_score": 50},
        {"text": "a", "within": ""},
        {"text": "a" * 200_000},
    ],
)
async def test_a_bad_query_is_refused(index, arguments):
    with pytest.raises(SettingsError):
        await index.search(**arguments)


@pytest.mark.parametrize("collection", [False, True])
async def test_labels_follow_what_is_taught_without_the_files(index, encoder, photos, collection):
    await index.add(photos)
    expected = await Classifier.open(model=encoder.name, memory=False).classify_collection(photos)
    shutil.rmtree(photos)
    first = [each async for each in index.labels(collection=collection)]
    assert [(each.source, each.index) for each in first] == [(each.source, each.index) for each in expected]
    assert [each.score for each in first] == pytest.approx([each.score for each in expected], abs=0.02)
    assert list(index.labels(collection=collection, changed=True)) == []
    await index.memory.correct(picture(1), "Max")
    await index.add_examples([Example(image=picture(5), label="Bolt")])
    encoder.batches.clear()
    assert next(iter(index.labels(collection=collection, changed=True))).label == "Max"  # broken off, so not noted
    changes = [(each.previous, each.label) async for each in index.labels(collection=collection, changed=True)]
    assert changes == [(first[1].label, "Max"), (first[5].label, "Bolt")]
    assert (list(index.labels(collection=collection, changed=True)), encoder.batches) == ([], [])
    assert [each.kind async for each in index.memory.entries()] == ["corrections"]


async def test_vectors_are_public_and_are_those_that_a_search_compares(index, photos):
    await index.add(photos)
    (hit,), text = await index.search("a cat", min_score=0, limit=1), await index.embed("a cat")
    assert await index.embed(image=hit.source) @ text == pytest.approx(hit.similarity, abs=1e-3)
    assert np.array_equal((await index.embed(["a dog", "a cat"]))[1], text)
    assert (await index.embed([])).shape == (0, 768)
    good, bad = [each async for each in index.embed_stream([hit.source, b""])]
    assert np.allclose(json.loads(good.model_dump_json())["vector"], await index.embed(image=hit.source))
    assert bad.error


def test_the_commands(encoder, photos, tmp_path):
    def run(*words, status=0, model=True):
        options = ["--store", str(tmp_path / "store"), *(["--model", encoder.name] if model else [])]
        result = CliRunner().invoke(app, ["index", *map(str, words), *options], catch_exceptions=False)
        assert result.exit_code == status
        return list(map(json.loads, result.stdout.splitlines())) if "--json" in words else result.output

    shutil.copy(photos / "a/0.png", photos / "copy.png")
    shutil.copy(photos / "a/1.png", photos / "1.mask.png")
    (photos / "bad.jpg").touch()
    assert "7 added, 0 updated" in run("add", photos, status=1)
    (hit,) = run("search", "--image", photos / "a/1.png", "--json")
    assert (hit["source"], round(hit["score"], 2)) == (str(photos / "a/1.png"), 0.99)
    assert "Nothing fits" in run("search", "a", "cat", "--min-score", 0.9)
    assert len(run("search", "cat", "--min-score", 0, "--within", photos / "ab", "--json")) == 1
    lines = run("labels", "--json", "--csv", tmp_path / "labels.csv", "--report", tmp_path / "labels.html")
    assert [{"source", "label", "score", "candidates"} <= line.keys() for line in lines] == [True] * 7
    assert len((tmp_path / "labels.csv").read_text().splitlines()) == 8
    assert run("labels", "--changed", "--json") == []
    assert run("duplicates", "--json") == [
        {"sources": [str(photos / "a/0.png"), str(photos / "copy.png")], "kind": "identical"}
    ]
    (photos / "copy.png").unlink()
    assert "Removed 1 image from" in run("prune", model=False)
    assert "Removed 5 images from" in run("remove", photos / "a", model=False)
    assert run("list", "--json", model=False) == [{"source": str(photos / "ab/5.png")}]
    with pytest.raises(SettingsError, match="no images in this store"):
        run("search", "cat", "--namespace", "mistyped")
