import json
from pathlib import Path

import pytest
from PIL import Image

from stand_in import picture, standing_in
from vocabfree import Classifier
from vocabfree.reporting.review import apply_review


@pytest.fixture
def model():
    with standing_in() as stand_in:
        yield stand_in.name


@pytest.fixture
def saved(tmp_path):
    """Writes a review of photos in made/photos that were all called "cat"."""
    (tmp_path / "made/photos").mkdir(parents=True)

    def saved(**labels):
        photos = []
        for name, label in labels.items():
            Image.fromarray(picture(ord(name[0]))).save(file := tmp_path / f"made/photos/{name}.png")
            photos.append({"file": f"photos/{name}.png", "label": label, "was": "cat", "size": file.stat().st_size})
        review = {"vocabfree_review": 1, "folder": str(tmp_path / "made"), "photos": photos}
        (tmp_path / "review.json").write_text(json.dumps(review))
        return tmp_path / "review.json"

    return saved


async def taught(classifier):
    corrections = [each.label async for each in classifier.memory.entries() if each.kind == "corrections"]
    return sorted([(each.name, each.label) async for each in classifier.list_examples()]), sorted(corrections)


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_review_is_applied_once_and_a_later_one_wins(saved, model, tmp_path, anyio_backend):
    classifier, review = Classifier.open(model=model), saved(a="cat", b="Rex")
    for added in (2, 0):
        report = await apply_review(classifier, review)
        assert (report.added, report.corrected, report.failures) == (added, 1, ())
        assert await taught(classifier) == ([("a.png", "cat"), ("b.png", "Rex")], ["Rex"])
    assert [each.label async for each in classifier.stream(tmp_path / "made")] == ["cat", "Rex"]
    await apply_review(classifier, saved(b="cat"))
    assert await taught(classifier) == ([("a.png", "cat"), ("b.png", "cat")], ["cat"])


@pytest.mark.anyio
async def test_of_two_labels_for_copies_the_first_holds(saved, model, tmp_path):
    classifier = Classifier.open(model=model)
    report = await apply_review(classifier, saved(a="cat", a_copy="Rex"))
    assert [(each.label, each.other) for each in report.conflicts] == [("cat", "Rex")]
    assert [each.label async for each in classifier.stream(tmp_path / "made")] == ["cat", "cat"]


def test_moved_and_replaced_photos_are_named_and_the_rest_applied(run_command, saved, model):
    arguments = ["review", saved(a="Tom", b="Rex"), "--store", "store", "--model", model]
    Path("made/photos").rename("moved")
    status, out, _ = run_command(*arguments)
    assert (status, out.count("--photos")) == (1, 2)
    Image.new("RGB", (9, 9)).save("moved/b.png")
    status, out, _ = run_command(*arguments, "--photos", "moved", "--json")
    report = json.loads(out)
    assert (status, report["added"], report["corrected"]) == (1, 1, 1)
    assert [(each["index"], "has changed" in each["error"]) for each in report["failures"]] == [(1, True)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label\n", "not JSON"),
        ('{"vocabfree_review": 2, "photos": []}', "vocabfree_review"),
        ('{"vocabfree_review": 1, "photos": [{"file": "a", "label": " ", "was": "cat"}]}', "photos.0.label"),
    ],
)
def test_another_file_is_refused_before_a_store_is_made(run_command, text, cause):
    Path("other").write_text(text)
    status, _, error = run_command("review", "other", "--store", "store")
    assert (status, cause in error, Path("store").exists()) == (2, True, False)
