import json
import shutil

from PIL import Image, ImageOps
from typer.testing import CliRunner

from photos import CAT
from vocabfree.cli import app


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return list(map(json.loads, result.stdout.splitlines()))


def test_a_silhouette_is_named_in_either_colour(tmp_path):
    shape = ImageOps.invert(Image.open(CAT.with_name("horse.png")).convert("L"))
    for colour in ("black", "white"):
        horse = Image.new("RGB", shape.size, colour)
        horse.putalpha(shape)
        horse.save(tmp_path / f"{colour}.png")
    assert [line["label"] for line in run("classify", tmp_path)] == ["horse", "horse"]


def test_segment_does_not_take_its_own_output(tmp_path):
    photo = shutil.copy(CAT, tmp_path)
    for out in (tmp_path / "masks", tmp_path / "masks", tmp_path):
        assert [line["source"] for line in run("segment", tmp_path, "--out", out)] == [photo]
    assert len(run("segment", *tmp_path.glob("*.png"), "--out", tmp_path)) == 1
    assert len(run("classify", tmp_path, tmp_path / "chelsea.overlay.png")) == 2
