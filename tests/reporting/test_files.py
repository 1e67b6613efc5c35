import base64
import csv
import io
import json
import os
import re

import anyio
import pytest
from PIL import Image

from reporting.samples import MARKUP, TwoEggs, classification, failure, segmentation, tagging
from vocabfree import Report, SettingsError, write_report

pytestmark = pytest.mark.anyio


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def pictures(path):
    encoded = re.findall(r'data-picture="(?:data:image/webp;base64,)?([^"]*)"', path.read_text())
    return [Image.open(io.BytesIO(base64.b64decode(each))) if each else None for each in encoded]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_row_for_each_image_in_order(tmp_path, anyio_backend):
    await write_report([failure(), classification("café", "a.jpg")], csv=tmp_path / "r.csv")
    broken, cafe = rows(tmp_path / "r.csv")
    assert (broken["source"], broken["label"], broken["error"]) == ("broken.jpg", "", "Cannot read 'broken.jpg'.")
    assert list(cafe.values()) == ["a.jpg", "café", "0.9000", "true", "animal", "café (0.90); lynx (0.05)", ""]


async def test_each_given_label_has_a_column(tmp_path):
    await write_report([tagging("dog", "source")], csv=tmp_path / "r.csv", labels=["source", "boat"])
    (row,) = rows(tmp_path / "r.csv")
    assert (row["tags"], row["score: source"], row["score: boat"]) == ("dog; source", "0.8000", "0.1000")


@pytest.mark.parametrize("make", [classification, tagging, segmentation])
@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"])
async def test_no_cell_is_a_formula(tmp_path, make, text):
    await write_report([make(text, source=text), failure(text)], csv=tmp_path / "r.csv")
    found = rows(tmp_path / "r.csv")
    assert [row["source"] for row in found] == [f"'{text}"] * 2
    assert not [cell for row in found for cell in row.values() if cell.startswith(text[0])]


async def test_text_cannot_leave_its_place(tmp_path):
    source = f"{MARKUP}\n,\udce9.jpg"
    await write_report([classification(MARKUP, source, MARKUP)], html=tmp_path / "r.html", csv=tmp_path / "r.csv")
    (data,) = re.findall(r'data-picture="">([^<]*)</script>', (tmp_path / "r.html").read_text())
    assert (json.loads(data)["source"], json.loads(data)["names"][0][0]) == (source, MARKUP)
    assert [row["source"] for row in rows(tmp_path / "r.csv")] == [f"{MARKUP}\n,\\udce9.jpg"]


async def test_pictures_are_small_upright_and_without_metadata(tmp_path):
    exif = Image.Exif()
    exif[274], exif[271] = 6, "the camera's maker"
    Image.new("RGB", (2000, 1000)).save(tmp_path / "a.jpg", exif=exif)
    async with Report(html=tmp_path / "r.html") as report:
        await report.add(classification(source=str(tmp_path / "a.jpg")))
        await report.add(classification(), Image.new("RGB", (20, 10)))
        await report.add(segmentation())
        await report.add(classification(source=str(tmp_path / "gone.jpg")))
    found = pictures(tmp_path / "r.html")
    assert [each and each.size for each in found] == [(192, 384), (20, 10), (40, 30), None]
    assert not found[0].getexif()


async def test_concurrent_additions_are_all_kept(tmp_path):
    async with Report(csv=tmp_path / "r.csv") as report, anyio.create_task_group() as group:
        for number in range(50):
            group.start_soon(report.add, classification(source=str(number)))
    assert sorted(int(row["source"]) for row in rows(tmp_path / "r.csv")) == list(range(50))


@pytest.mark.parametrize("kind", ["html", "csv"])
@pytest.mark.parametrize("first", [[], [failure()], [tagging("dog")], [segmentation()], [TwoEggs()]])
async def test_an_earlier_report_is_replaced_only_by_a_whole_one(tmp_path, kind, first):
    (path := tmp_path / "report").touch()
    await write_report(first, **{kind: path})
    before = path.read_bytes()

    def interrupted():
        yield classification()
        raise PermissionError("the caller's own")

    with pytest.raises(PermissionError):
        await write_report(interrupted(), **{kind: path})
    assert (path.read_bytes(), names(tmp_path)) == (before, ["report"])
    await write_report([classification("zebra")], **{kind: path})
    assert b"zebra" in path.read_bytes()


@pytest.mark.parametrize(("kind", "other"), [("html", "csv"), ("csv", "html")])
@pytest.mark.parametrize(
    "name", ["mine.csv", "link", "loop", "pipe", ".", "absent/r", "mine.csv/r", "other", "r" * 300]
)
async def test_a_bad_path_fails_first_and_changes_nothing(tmp_path, kind, other, name):
    (tmp_path / "mine.csv").write_text("source,error\nmine,mine\n")
    (tmp_path / "link").symlink_to("mine.csv")
    (tmp_path / "loop").symlink_to("loop")
    os.mkfifo(tmp_path / "pipe")
    items = iter([classification()])
    with pytest.raises(SettingsError, match=r"Cannot write|cannot both"):
        await write_report(items, **{kind: tmp_path / name, other: tmp_path / "other"})
    assert next(items).label == "cat"
    assert names(tmp_path) == ["link", "loop", "mine.csv", "pipe"]
    assert (tmp_path / "mine.csv").read_text() == "source,error\nmine,mine\n"


@pytest.mark.parametrize("kind", ["html", "csv"])
@pytest.mark.parametrize("items", [[], [failure()]])
async def test_a_report_is_kept_when_no_image_was_read(tmp_path, kind, items):
    await write_report([classification()], **{kind: tmp_path / "r"})
    before = (tmp_path / "r").read_bytes()
    with pytest.raises(SettingsError, match="nothing was read"):
        await write_report(items, **{kind: tmp_path / "r"})
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("old", "new"), [(b"\n", b',"checked"\n'), (b'"error"', b'"note","error"'), (b'""\n', b'"","a note"\n')]
)
async def test_columns_that_a_person_added_are_kept_even_during_a_run(tmp_path, old, new):
    await write_report([classification()], csv=(path := tmp_path / "r.csv"))
    edited = path.read_bytes().replace(old, new)

    def editing():
        path.write_bytes(edited)
        yield classification()

    for items in (editing(), [classification()]):
        with pytest.raises(SettingsError, match="has been edited"):
            await write_report(items, csv=path)
    assert path.read_bytes() == edited


async def test_a_sheet_with_scores_can_be_replaced(tmp_path):
    for source in ("a.jpg", "b.jpg"):
        await write_report([tagging('5" nail', source=source)], csv=tmp_path / "r.csv", labels=['5" nail', "boat"])
    assert [row["source"] for row in rows(tmp_path / "r.csv")] == ["b.jpg"]


async def test_misuse_is_named(tmp_path):
    with pytest.raises(SettingsError, match="html=, csv="):
        Report()
    with pytest.raises(SettingsError, match="async with"):
        await Report(csv=tmp_path / "r.csv").add(classification())
    with pytest.raises(SettingsError, match="not a str"):
        await write_report(["cat.jpg"], html=tmp_path / "r.html")
    with pytest.raises(SettingsError, match="one task"):
        await write_report([classification(), tagging("dog")], csv=tmp_path / "r.csv")
    assert names(tmp_path) == []
