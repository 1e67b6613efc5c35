import json
import shutil
import sys

import pytest

from photos import CAT, COFFEE, MOTORCYCLE, SAME_MOTORCYCLE
from vocabfree.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["vocabfree", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        output = capsys.readouterr()
        assert exit.value.code == status, output.err
        lines = output.out.splitlines()
        return list(map(json.loads, lines)) if "--json" in arguments else output.err if status == 2 else output.out

    return run


@pytest.fixture
def taught(run, tmp_path):
    (tmp_path / "bikes.csv").write_text("Caption;Label\r\na red motorcycle in a garage;SKU 17\r\n", "utf-8-sig")
    assert "Added 1 " in run("captions", "add", "bikes.csv", "--store", "store", "--domain", "bikes")
    return "--store", "store"


def test_demo(run):
    assert {"astronaut", "motorcycle"} <= {line.split("  ")[0] for line in run("demo").splitlines()}


@pytest.mark.parametrize("extra", [[], ["--collection"]])
def test_classify_goes_on_after_a_bad_file(run, tmp_path, extra):
    (tmp_path / "half.jpg").write_bytes(b"\xff\xd8\xff")
    cat, bad, missing = run("classify", CAT, "half.jpg", "no.jpg", "--granularity", "basic", "--json", *extra, status=1)
    assert (cat["source"], cat["label"], cat["confident"]) == (str(CAT), "cat", True)
    assert cat["candidates"][0]["label"] == "cat"
    assert [set(bad), set(missing)] == [{"source", "error"}] * 2


def test_a_file_name_cannot_steer_the_terminal(run, tmp_path):
    shutil.copy(CAT, tmp_path / "\x1b[2J[red]cat.PNG")
    assert r"\x1b[2J[red]cat.PNG" in run("classify", ".")


def test_a_folder_with_no_images(run):
    assert "no images" in run("classify", ".", status=2)


def test_captions(run, taught):
    assert "Added 0 " in run("captions", "add", "bikes.csv", *taught, "--domain", "bikes")
    assert run("classify", MOTORCYCLE, *taught, "--json")[0]["label"] == "SKU 17"
    assert run("captions", "list", *taught, "--count", "--json") == [{"domain": "bikes", "captions": 1}]
    run("captions", "export", "out.jsonl", *taught)
    assert "Removed 1 " in run("captions", "remove", "out.jsonl", *taught)
    assert run("captions", "list", *taught, "--json") == []


def test_a_faulty_file_adds_nothing(run, taught, tmp_path):
    (tmp_path / "bad.jsonl").write_text('{"caption": "a cat", "label": "cat"}\n{"caption": \n')
    assert "bad.jsonl" in run("captions", "add", "bad.jsonl", *taught, status=2)
    assert len(run("captions", "list", *taught, "--json")) == 1


def test_a_mistyped_store_is_not_an_empty_one(run, tmp_path):
    assert "no store" in run("captions", "list", "--store", "stoer", status=2)
    assert not (tmp_path / "stoer").exists()


@pytest.mark.parametrize("command", [["classify", CAT], ["tag", CAT, "--grids", "1"], ["memory", "pin", "sofa"]])
def test_a_command_says_when_it_creates_a_store(command, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["vocabfree", *map(str, command), "--store", str(tmp_path / "stoer")])
    for is_new in (True, False):
        with pytest.raises(SystemExit):
            main()
        assert ("a new one is being created" in capsys.readouterr().err) == is_new


@pytest.mark.parametrize(
    "command",
    [["classify", CAT], ["tag", CAT], ["segment", CAT, "--out", "out"], ["captions", "list"], ["captions", "remove"]],
)
def test_an_unknown_domain_is_an_error_that_lists_the_known_ones(run, taught, command):
    assert "no domain 'biks'. The domains are 'bikes'" in run(*command, *taught, "--domain", "biks", status=2)


def test_memory(run, taught):
    run("memory", "correct", CAT, "Chelsea", *taught)
    run("memory", "pin", "old red", "--instead-of", "SKU 17", *taught)
    assert [each["label"] for each in run("classify", CAT, MOTORCYCLE, *taught, "--json")] == ["Chelsea", "old red"]
    assert {each["kind"] for each in run("memory", "list", *taught, "--json")} == {"pins", "corrections", "memories"}
    run("memory", "forget", CAT, *taught)
    run("memory", "unpin", "old red", *taught)
    run("memory", "clear", *taught)
    assert run("memory", "list", *taught, "--json") == []


def test_store_copy(run, taught):
    run("store", "copy", "store", "qdrant+file://copy")
    assert run("store", "info", "--store", "qdrant+file://copy") == run("store", "info", *taught)


def test_evaluate_classify(run, taught, tmp_path, spacy_model):
    for label, photo in [("cat", CAT), ("coffee", COFFEE), ("motorcycle", MOTORCYCLE), ("motorcycle", SAME_MOTORCYCLE)]:
        (tmp_path / "set" / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, tmp_path / "set" / label)
    (tmp_path / "words.txt").write_text("cat\ncoffee\nbridge\nred motorcycle\n")
    rows = run("evaluate", "classify", "set", "--baselines", "--word-list", "words.txt", *taught, "--json")
    rows = {row["method"]: row for row in rows}
    assert {"classify", "collection", "nearest in bank", "closest caption", "CaSED", "UpperCaSED"} < set(rows)
    assert rows["classes given"]["semantic_iou"] == rows["collection"]["cluster_accuracy"] == 100
    assert rows["nearest in word list"]["semantic_iou"] == 75
    assert rows["closest caption"]["cluster_accuracy"] == 50
    assert run("memory", "list", *taught, "--json") == []
