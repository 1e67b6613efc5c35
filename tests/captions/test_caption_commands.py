import json
import os
import sys
import threading

import pytest

from stand_in import standing_in
from vocabfree.cli import main

DOG = "caption,label\na dog,dog\n"


@pytest.fixture
def stand_in():
    with standing_in() as encoder:
        yield encoder


@pytest.fixture
def run(monkeypatch, capsys, tmp_path, stand_in):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dog.csv").write_text(DOG)

    def run(command, *arguments, store="store", status=0):
        model = ["--model", stand_in.name] if command == "add" else []
        monkeypatch.setattr(sys, "argv", ["vocabfree", "captions", command, *arguments, "--store", store, *model])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output.out + output.err

    return run


def counts(run, store="store"):
    return dict(json.loads(line).values() for line in run("list", "--count", "--json", store=store).splitlines())


def test_an_export_keeps_its_domains_unless_one_is_given(run):
    run("add", "dog.csv", "--domain", "pets")
    assert "to default;" in run("add", "dog.csv")
    run("export", "all.csv")
    assert "Added 2 captions to 2 domains" in run("add", "all.csv", store="copy")
    assert counts(run, "copy") == {"default": 1, "pets": 1}
    assert "Added 1 caption to one" in run("add", "all.csv", "--domain", "one", store="merged")
    run("export", "pets.csv", "--domain", "pets")
    run("remove", "pets.csv")
    assert counts(run) == {"default": 1}


@pytest.mark.parametrize("command", ["add", "remove"])
@pytest.mark.parametrize(("last", "message"), [("x" * 100_001, "caption 302"), ('"open', "line 303")], ids=len)
def test_a_late_fault_changes_nothing(run, tmp_path, command, last, message):
    run("add", "dog.csv")
    (tmp_path / "bad.csv").write_text(DOG + "".join(f"cat {number},cat\n" for number in range(300)) + last)
    assert f"bad.csv, {message}" in run(command, "bad.csv", status=2)
    assert counts(run) == {"default": 1}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(run, tmp_path):
    os.mkfifo("pipe.txt")
    for command, message in (("add", "Added 1 "), ("remove", "Removed 1 ")):
        threading.Thread(target=(tmp_path / "pipe.txt").write_text, args=[DOG], daemon=True).start()
        assert message in run(command, "pipe.txt")


def test_files_with_no_captions_make_no_store(run, tmp_path):
    (tmp_path / "empty.txt").touch()
    assert "no captions in empty.txt" in run("add", "empty.txt", status=2)
    assert not (tmp_path / "store").exists()


def test_only_a_new_store_is_announced(run):
    assert ["no store at" in run("add", "dog.csv") for _ in range(2)] == [True, False]


@pytest.mark.parametrize("command", [["list", "--count"], ["export", "dog.csv"], ["export", "new.csv"]])
def test_a_mistyped_domain_is_an_error_and_writes_nothing(run, tmp_path, command):
    run("add", "dog.csv")
    run(*command, "--domain", "typo", status=2)
    assert [path.read_text() for path in tmp_path.glob("*.csv")] == [DOG]
