"""Sidecars, as exiftool reads and writes them."""

import json
import shutil
import subprocess

import pytest
from PIL import Image

from reporting.samples import MARKUP, classification, failure, segmentation, tagging
from vocabfree import SettingsError
from vocabfree.reporting.keywords import write_keywords
from vocabfree.reporting.xmp import NAMESPACES

pytestmark = pytest.mark.anyio

LISTS = ("Subject", "HierarchicalSubject", "TagsList")
EDITED = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}"><!-- mine -->
<rdf:Description rdf:about="" xmlns:xmp="{NAMESPACES["xmp"]}" xmlns:darktable="http://darktable.sf.net/" xmp:Rating="4">
<darktable:history><rdf:Seq><rdf:li darktable:operation="exposure"/></rdf:Seq></darktable:history></rdf:Description>
<rdf:Description rdf:about="" xmlns:d="{NAMESPACES["dc"]}" xmlns:lr="{NAMESPACES["lr"]}">
<d:subject><rdf:Bag><rdf:li>Cat</rdf:li><rdf:li>Zoë</rdf:li></rdf:Bag></d:subject>
<lr:hierarchicalSubject><rdf:Bag><rdf:li>People|Zoë</rdf:li></rdf:Bag></lr:hierarchicalSubject>
</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>"""


def exiftool(*arguments):
    if not shutil.which("exiftool"):
        pytest.skip("needs exiftool on PATH")
    return subprocess.run(["exiftool", "-overwrite_original", *arguments], check=True, capture_output=True).stdout


def read(path):
    (fields,) = json.loads(exiftool("-json", "-validate", "-warning", "-XMP:all", path))
    assert "Warning" not in fields
    return fields | {name: [value] for name, value in fields.items() if name in LISTS and isinstance(value, str)}


def lists(path):
    fields = read(path)
    return [sorted(fields.get(name, [])) for name in LISTS]


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg")
    return str(tmp_path / "a.jpg")


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_label_is_flat_and_hierarchical_and_a_rerun_writes_nothing(photo, tmp_path, anyio_backend):
    original = (tmp_path / "a.jpg").read_bytes()
    assert await write_keywords(classification("cat", photo)) == (tmp_path / "a.jpg.xmp",)
    assert lists(f"{photo}.xmp") == [["animal", "cat"], ["animal|cat"], ["animal/cat"]]
    assert await write_keywords(classification("cat", photo)) == ()
    assert (tmp_path / "a.jpg").read_bytes() == original


async def test_each_task_replaces_only_its_own_though_another_program_has_saved(photo):
    await write_keywords(classification("cat", photo))
    await write_keywords(tagging("cat", "sofa", source=photo))
    exiftool("-Subject+=mine", "-HierarchicalSubject+=Home|sofa", f"{photo}.xmp")
    await write_keywords(classification("lynx", photo))
    assert lists(f"{photo}.xmp")[0] == ["animal", "cat", "lynx", "mine", "sofa"]
    await write_keywords(classification("lynx", photo, score=0.2))
    await write_keywords(tagging(source=photo))
    assert lists(f"{photo}.xmp")[:2] == [["mine", "sofa"], ["Home|sofa"]]


async def test_all_of_an_existing_sidecar_is_kept(photo, tmp_path):
    (sidecar := tmp_path / "a.jpg.xmp").write_text(EDITED, "utf-8")
    before = read(sidecar)
    await write_keywords(classification("cat", photo))
    assert lists(sidecar)[::2] == [["Cat", "Zoë", "animal"], ["Cat", "People/Zoë", "animal/cat"]]
    await write_keywords(classification("cat", photo, score=0.2))
    assert read(sidecar) == before | {"TagsList": ["People/Zoë", "Cat"]}
    assert (before["HistoryOperation"], "<!-- mine -->" in sidecar.read_text("utf-8")) == ("exposure", True)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
async def test_a_new_sidecar_does_not_hide_what_the_photo_holds(tmp_path, name):
    Image.new("RGB", (8, 8)).save(photo := tmp_path / name)
    exiftool("-Subject=cat", "-HierarchicalSubject=Trips|Rome", "-XMP:Rating=5", "-XMP-crs:Exposure2012=1", photo)
    for label in ("cat", "lynx"):
        await write_keywords(classification(label, str(photo)))
    fields = read(f"{photo}.xmp")
    assert (fields["TagsList"], fields["Rating"]) == (["Trips/Rome", "cat", "animal/lynx"], 5)
    assert "Exposure2012" not in fields


async def test_a_sidecar_without_keywords_gets_the_photos_iptc_ones(photo):
    exiftool("-IPTC:Keywords=Zoë", photo)
    exiftool("-XMP:Rating=2", f"{photo}.xmp")
    await write_keywords(tagging("sofa", source=photo))
    assert lists(f"{photo}.xmp") == [["Zoë", "sofa"]] * 3


@pytest.mark.parametrize(
    ("files", "written"),
    [
        ("a.CR2 a.jpg", "a.CR2.xmp a.xmp"),
        ("a.dng", "a.dng.xmp"),
        ("a.nef a.XMP", "a.XMP"),
        ("a.nef a.nef.xmp", "a.nef.xmp"),
        ("a.nef a.cr2", "a.nef.xmp"),
        ("a.jpg a.xmp", "a.xmp"),
        ("a.jpg a.xmp a.jpg.xmp", "a.jpg.xmp a.xmp"),
        ("a.jpg a.CR2 a.xmp", "a.jpg.xmp"),
        ("a.jpg.png a.jpg a.jpg.xmp", "a.jpg.png.xmp"),
    ],
)
async def test_the_first_file_writes_only_sidecars_that_are_its_own(tmp_path, files, written):
    for name in files.split():
        (tmp_path / name).touch()
    changed = await write_keywords(classification("cat", str(tmp_path / files.split()[0])))
    assert [path.name for path in changed] == written.split()


async def test_a_label_stays_one_keyword(photo):
    await write_keywords(tagging(MARKUP, "AC/DC|live\x01", source=photo))
    flat, bars, slashes = lists(f"{photo}.xmp")
    assert (flat, bars, "/" in "".join(slashes)) == ([MARKUP, "AC/DC¦live"], flat, False)


@pytest.mark.parametrize("text", [EDITED[:300], "<notes/>", f"<!DOCTYPE x [<!ENTITY a 'b'>]>{EDITED}"])
async def test_a_damaged_sidecar_is_left_as_it_is(photo, tmp_path, text):
    (tmp_path / "a.jpg.xmp").write_text(text, "utf-8")
    with pytest.raises(SettingsError, match=r"a\.jpg\.xmp: it is"):
        await write_keywords(classification("cat", photo))
    assert (tmp_path / "a.jpg.xmp").read_text("utf-8") == text


async def test_nothing_is_written_without_a_confident_name_or_a_file(photo, tmp_path):
    for item in (classification("cat", photo, score=0.2), tagging(source=photo), failure(photo)):
        assert await write_keywords(item) == ()
    for item in (classification(), classification("cat", str(tmp_path / "gone.jpg")), segmentation(source=photo)):
        with pytest.raises(SettingsError, match=r"no such file|not from a Segmentation"):
            await write_keywords(item)
    assert [path.name for path in tmp_path.iterdir()] == ["a.jpg"]
