import json
import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from typer.testing import CliRunner

from photos import CAT, COFFEE
from vocabfree.cli import app
from vocabfree.evaluation.similarity import exact_similarity


def run(*arguments, status=0):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return list(map(json.loads, result.stdout.splitlines()))


def test_no_file_is_replaced_and_a_bad_one_stops_nothing(tmp_path):
    (tmp_path / "more").mkdir()
    originals = {tmp_path / "a.png": CAT, tmp_path / "more/a.png": COFFEE, tmp_path / "a.mask.png": CAT}
    for path, photo in originals.items():
        shutil.copy(photo, path)
    first, bad, second = run(
        "segment", tmp_path / "a.png", "absent.jpg", tmp_path / "more", "--out", tmp_path, "--coco", status=1
    )
    assert set(bad) == {"source", "error"}
    assert all(path.read_bytes() == photo.read_bytes() for path, photo in originals.items())
    for line, name in (first, "cat"), (second, "cup"):
        mask = Image.open(line["mask"])
        assert mask.size == Image.open(line["source"]).size
        assert line["labels"].index(name) in np.array(mask)
        assert Image.open(line["overlay"]).height > mask.height
    coco = COCO(tmp_path / "coco.json")
    assert {each["name"] for each in coco.cats.values()} == {*first["labels"], *second["labels"]}
    names = [each["file_name"] for each in coco.imgs.values()]
    assert [Path(name).parts[-2:] for name in names] == [(tmp_path.name, "a.png"), ("more", "a.png")]
    assert not any(Path(name).is_absolute() for name in names)


def test_labels_from_a_file(tmp_path):
    (tmp_path / "labels.txt").write_text("boat\r\nCat\r\n", "utf-8-sig")
    (line,) = run("segment", CAT, "--out", tmp_path, "--labels", tmp_path / "labels.txt", "--no-other")
    assert (line["labels"], line["regions"][0]["index"]) == (["boat", "Cat"], 1)


def test_evaluate(tmp_path, monkeypatch):
    monkeypatch.setattr("vocabfree.evaluation.segmentation.SentenceSimilarity", lambda: exact_similarity)
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
    (tmp_path / "classes.txt").write_text("background\nboat\nkitten\n")
    shutil.copy(CAT, tmp_path / "images/a.png")
    Image.new("L", Image.open(CAT).size, 2).save(tmp_path / "masks/a.png")
    (found,), (given,) = run("evaluate", "segment", tmp_path), run("evaluate", "segment", tmp_path, "--labels")
    assert (found["hard_jaccard"], given["hard_jaccard"]) == (0, 100)
    assert found["overlap_jaccard"] == 100
