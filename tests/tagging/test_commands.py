import json
import shutil

import pytest
from typer.testing import CliRunner

from photos import CAT, COFFEE
from tagging.chat_server import chat_server, completion
from vocabfree import SettingsError
from vocabfree.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """In a folder that is labelled for tagging."""
    monkeypatch.chdir(tmp_path)
    for photo in (CAT, COFFEE):
        shutil.copy(photo, tmp_path)
    (tmp_path / "classes.txt").write_text("\ufeffCat\r\n\r\ncoffee_cup\r\ncat\r\nZebra", "utf-8")
    (tmp_path / "labels.csv").write_text("file,labels\nchelsea.png,cat\ncoffee.png,coffee cup\n")

    def run(line, status=0):
        result = CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False)
        assert result.exit_code == status
        return list(map(json.loads, result.stdout.splitlines()))

    return run


def test_a_labels_file_as_people_type_it(run):
    cat, missing = run("tag chelsea.png no.png --labels classes.txt --grids 1", status=1)
    assert [each["label"] for each in cat["tags"]] == ["Cat"]
    assert list(cat["scores"]) == ["Cat", "coffee_cup", "Zebra"]
    assert set(missing) == {"source", "error"}


def test_fit_save_load_and_evaluate(run):
    fitted = run("tag coffee.png --labels classes.txt --grids 1 --fit . --save tagger")
    assert run("tag coffee.png --load tagger") == fitted != run("tag coffee.png --labels classes.txt --grids 1")
    [given], [found] = run("evaluate tag . --load tagger"), run("evaluate tag . --no-labels --grids 1")
    assert (given["map"], given["f1"], found["recall_at_10"]) == (100, 100, 100)


def test_a_language_model(run, stand_in):
    with chat_server(lambda _: completion("- stripes")) as (url, requests):
        run(f"tag coffee.png --labels classes.txt --llm-url {url} --llm-model small --model {stand_in.name}")
    assert {request["model"] for _, request in requests} == {"small"}
    assert "a Zebra, which has stripes" in stand_in.texts


@pytest.mark.parametrize("wrong", ["--grids two", "--grids 0", "--llm-model small", "--load a --labels classes.txt"])
def test_bad_options(run, wrong):
    with pytest.raises(SettingsError):
        run(f"tag coffee.png {wrong}")
