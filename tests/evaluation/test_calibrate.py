"""`vocabfree calibrate`, on a folder of each kind with three photos."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from photos import CAT, COFFEE, MOTORCYCLE
from vocabfree import CaptionError, SettingsError
from vocabfree.cli import app
from vocabfree.models.checkpoint import DEFAULT
from vocabfree.models.profile import read_profile

PHOTOS = {"cat": CAT, "coffee": COFFEE, "motorcycle": MOTORCYCLE}


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("classes/images", "tags/images", "regions/images", "regions/masks"):
        Path(folder).mkdir(parents=True)
    for value, (name, path) in enumerate(PHOTOS.items(), 1):
        for folder in ("classes", "tags", "regions"):
            Image.open(path).resize((120, 90)).save(f"{folder}/images/{name}.png")
        mask = Image.new("L", (120, 90))
        mask.paste(value, (20, 10, 100, 80))
        mask.save(f"regions/masks/{name}.png")
    rows = "".join(f"{name}.png,{name}\n" for name in PHOTOS)
    Path("classes/labels.csv").write_text(f"file,label\n{rows}")
    Path("tags/labels.csv").write_text(f"file,labels\n{rows}")
    Path("tags/classes.txt").write_text("\n".join(PHOTOS))
    Path("regions/classes.txt").write_text("\n".join(["background", *PHOTOS]))


def run(line):
    result = CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False)
    assert result.exit_code == 0
    return list(map(json.loads, result.stdout.splitlines()))


def test_it_reports_on_held_out_images_and_writes_a_profile_that_commands_take():
    shutil.copytree("classes", "others")
    rows = run("calibrate classes tags regions --hold-out others --out mine.json")
    assert [row["folder"] for row in rows if not row["is_held_out"]] == ["classes", "tags", "regions"]
    assert [row["folder"] for row in rows if row["is_held_out"]] == ["others", "tags", "regions"]
    assert all(row["before"] and row["before"].keys() == row["after"].keys() for row in rows)
    assert read_profile("mine.json", DEFAULT).encoder == DEFAULT.identity
    assert "cat" in run("classify classes/images/cat.png --profile mine.json")[0]["label"]


def test_objects_are_fitted_on_coco_annotations_and_scored_against_them():
    images = [{"id": at, "file_name": f"{name}.png", "width": 120, "height": 90} for at, name in enumerate(PHOTOS)]
    document = {
        "images": images[::2],
        "categories": [{"id": at, "name": name} for at, name in enumerate(PHOTOS)],
        "annotations": [{"image_id": at, "category_id": at, "bbox": [5, 5, 110, 80]} for at in (0, 2)],
    }
    Path("classes/instances.json").write_text(json.dumps(document))
    (row,) = run("calibrate classes --out mine.json")
    assert row["after"]["calibration_error"] < row["before"]["calibration_error"]
    assert run("evaluate detect classes --labels")[0]["recall_at_20"] == 100
    Path("classes/instances.json").write_text(json.dumps(document | {"categories": []}))
    with pytest.raises(CaptionError, match="category 0"):
        run("evaluate detect classes")


def test_a_file_that_is_no_profile_is_not_replaced():
    Path("notes.json").write_text('{"mine": 1}')
    with pytest.raises(SettingsError, match=r"notes\.json"):
        run("calibrate classes --out notes.json")
    assert Path("notes.json").read_text() == '{"mine": 1}'


def test_a_folder_cannot_be_both_fitted_on_and_held_out():
    with pytest.raises(SettingsError, match="both"):
        run("calibrate classes --hold-out classes --out mine.json")
    assert not Path("mine.json").exists()
