import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from vocabfree.errors import ImageError
from vocabfree.images.decode import decode
from vocabfree.images.sources import find_images, source_name

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def found(root):
    return [path.relative_to(root).as_posix() for path in find_images([root])]


def test_a_folder_is_walked_in_order_for_images_alone(tmp_path):
    touch(tmp_path, "z.JPG", "b/2.HeIc", "b/1.png", "a.webp", "c.jpg/inner.tif")
    touch(tmp_path, "notes.txt", "._a.jpg", ".thumbnails/t.jpg", "b/.hidden.png")
    assert found(tmp_path) == ["a.webp", "b/1.png", "b/2.HeIc", "c.jpg/inner.tif", "z.JPG"]


def test_thumbnails_and_recycle_bins_are_left_out(tmp_path):
    touch(tmp_path, "a.jpg", "@home/b.jpg", "@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg", "#recycle/c.jpg", "@Recycle/c.jpg")
    touch(tmp_path, "$RECYCLE.BIN/S-1/c.jpg", "@home/#snapshot/monday/b.jpg")
    assert found(tmp_path) == ["@home/b.jpg", "a.jpg"]
    assert found(tmp_path / "#recycle") == ["c.jpg"]


def test_pictures_skipped_for_their_format_are_named(tmp_path, caplog):
    touch(tmp_path, "a.jxl", "b.NEF", "c.PSD", "notes.txt", *(f"scans/{n}.jp2" for n in range(7)))
    assert found(tmp_path) == ["a.jxl", "b.NEF"]
    first, second = caplog.messages
    assert first.startswith("Skipped 'c.PSD' in ")
    assert "'4.jp2' and 2 more" in second


def test_named_paths_are_kept_as_they_are(tmp_path):
    touch(tmp_path, ".album/a.jpg", "notes.txt")
    named = [tmp_path / "notes.txt", tmp_path / "missing.jpg", tmp_path / "notes.txt"]
    assert list(find_images([*named, tmp_path / ".album"])) == [*named, tmp_path / ".album/a.jpg"]
    assert list(find_images("one.jpg")) == [Path("one.jpg")]


def test_paths_are_consumed_lazily():
    paths = iter(["a.jpg", "b.jpg"])
    assert next(find_images(paths)) == Path("a.jpg")
    assert list(paths) == ["b.jpg"]


@posix_only
def test_links_are_followed_once_and_pipes_skipped(tmp_path):
    touch(tmp_path, "root/a/1.jpg", "outside/2.jpg")
    root = tmp_path / "root"
    (root / "a/up").symlink_to(root)
    (root / "linked").symlink_to(tmp_path / "outside")
    (root / "broken.jpg").symlink_to(root / "gone.jpg")
    (root / "self").symlink_to(root / "self")
    os.mkfifo(root / "pipe.jpg")
    assert found(root) == ["a/1.jpg", "broken.jpg", "linked/2.jpg"]
    with pytest.raises(ImageError, match="not a regular file"):
        decode(root / "pipe.jpg", np.asarray, None)


def test_an_unreadable_folder_becomes_one_failure(tmp_path, monkeypatch):
    touch(tmp_path, "a.jpg", "locked/b.jpg", "z.jpg")

    def refusing(list_folder):  # the superuser can read a folder whatever its mode
        def guarded(path):
            if Path(path).name == "locked":
                raise PermissionError(13, "Permission denied")
            return list_folder(path)

        return guarded

    monkeypatch.setattr(Path, "iterdir", refusing(Path.iterdir))
    monkeypatch.setattr(os, "scandir", refusing(os.scandir))
    assert found(tmp_path) == ["a.jpg", "locked", "z.jpg"]
    with pytest.raises(ImageError, match="locked': Permission denied"):
        decode(tmp_path / "locked", np.asarray, None)


def test_source_names(tmp_path):
    path = tmp_path / "a.png"
    Image.new("L", (1, 1)).save(path)
    assert source_name("./x//y.jpg") == "./x//y.jpg"
    with path.open("rb") as file, Image.open(path) as image:
        assert source_name(path) == source_name(file) == source_name(image) == str(path)
    for nameless in (b"a.png", io.BytesIO(), Image.new("L", (1, 1)), np.zeros((2, 2))):
        assert source_name(nameless) is None
