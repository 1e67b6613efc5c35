import csv
import errno
import io
import shutil
import sys

import pytest
import typer

from vocabfree.cli.classify import sample_photos
from vocabfree.cli.output import print_row

COMMANDS = [["classify"], ["classify", "--collection"], ["tag"], ["segment", "--out", "masks"]]


@pytest.fixture
def vocabfree(run_command):
    shutil.copy(sample_photos()[0].with_name("chelsea.png"), "cat.png")
    return run_command


@pytest.mark.parametrize("command", COMMANDS)
def test_reports_are_written_though_an_image_fails(vocabfree, tmp_path, command):
    status, out, _ = vocabfree(*command, "absent.jpg", "cat.png", "--json", "--report", "r.html", "--csv", "r.csv")
    assert (status, len(out.splitlines())) == (1, 2)
    _, absent, cat = csv.reader((tmp_path / "r.csv").read_text().splitlines())
    assert (absent[0], cat[0], "no such file" in absent[-1], "cat" in cat[1]) == ("absent.jpg", "cat.png", True, True)
    assert (tmp_path / "r.html").read_text().count("data:image/webp") == 1


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(("option", "path"), [("--report", "cat.png"), ("--csv", "absent/r.csv")])
def test_a_bad_path_is_found_before_the_model_is(vocabfree, command, option, path):
    status, out, error = vocabfree(*command, "cat.png", "--model", "./no-model", option, path)
    assert (status, out, "Cannot write" in error) == (2, "", True)


@pytest.mark.parametrize("command", COMMANDS[2:])
def test_a_labels_file_is_an_input(vocabfree, tmp_path, command):
    (tmp_path / "labels.csv").write_text("cat\ndog\n")
    status, _, error = vocabfree(*command, "cat.png", "--labels", "labels.csv", "--csv", "./labels.csv")
    assert (status, "one of the inputs" in error, (tmp_path / "labels.csv").read_text()) == (2, True, "cat\ndog\n")


def test_tag_gives_its_labels_columns(vocabfree, tmp_path):
    (tmp_path / "labels.txt").write_text("cat\nboat\n")
    assert vocabfree("tag", "cat.png", "--labels", "labels.txt", "--csv", "r.csv")[0] == 0
    (row,) = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    assert float(row["score: cat"]) > float(row["score: boat"])


@pytest.mark.parametrize("command", [["classify"], ["tag", "--grids", "1"]])
def test_a_damaged_sidecar_stops_neither_the_others_nor_the_report(vocabfree, tmp_path, command):
    shutil.copy("cat.png", "bad.png")
    (tmp_path / "bad.png.xmp").write_text("<")
    status, out, error = vocabfree(*command, ".", "--xmp", "--json", "--csv", "r.csv")
    assert (status, len(out.splitlines()), "bad.png.xmp" in error) == (1, 2, True)
    assert "animal|" in (tmp_path / "cat.png.xmp").read_text()
    assert len((tmp_path / "r.csv").read_text().splitlines()) == 3


def test_output_in_a_code_page_escapes_what_it_lacks(vocabfree, tmp_path, monkeypatch):
    shutil.copy("cat.png", "猫.png")
    monkeypatch.setattr(sys, "stdout", redirected := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert vocabfree("classify", "猫.png", "--csv", "r.csv")[0] == 0
    assert rb"\u732b.png" in redirected.buffer.getvalue()
    assert "猫.png" in (tmp_path / "r.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("code", "raised"), [(errno.EPIPE, typer.Exit), (errno.EINVAL, typer.Exit), (errno.EIO, OSError)]
)
def test_only_a_closed_pipe_ends_the_command_quietly(tmp_path, monkeypatch, code, raised):
    class Failing(io.TextIOWrapper):
        def write(self, text):
            raise OSError(code, "failed")

    with Failing((tmp_path / "out").open("wb")) as stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        with pytest.raises(raised):
            print_row(["cat"], [])
