import io
from pathlib import Path

import anyio
import numpy as np
import pytest
from PIL import Image, ImageFile

from images.pictures import WRITABLE, distance, pixels, saved, scene
from vocabfree.errors import ImageError, ImageNotFoundError, ImageTooLargeError
from vocabfree.images.decode import decode


def test_a_missing_file(tmp_path):
    with pytest.raises(ImageNotFoundError, match=r"gone\.jpg"):
        pixels(tmp_path / "gone.jpg")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "it is empty"),
        (b"<html>404</html>", "not in a supported format"),
        (saved(scene(), "EPS"), "not in a supported format"),
        (saved(scene(), "PCX"), "not in a supported format"),
    ],
    ids=["empty", "html", "eps", "pcx"],
)
def test_a_file_that_is_no_photo(tmp_path, content, reason):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(ImageError, match=rf"bad\.jpg.*{reason}"):
        pixels(tmp_path / "bad.jpg")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("host_is_lenient", [False, True])
@pytest.mark.parametrize(
    ("format", "options"),
    [
        *((format, {}) for format in WRITABLE),
        ("JPEG", {"progressive": True}),
        ("TIFF", {"compression": "tiff_lzw"}),
        ("TIFF", {"big_tiff": True}),
        ("HEIF", {"thumbnails": [48]}),
    ],
)
def test_a_truncated_file(tmp_path, monkeypatch, format, options, host_is_lenient):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", host_is_lenient)
    data = saved(scene(), format, **options)
    path = tmp_path / "cut.img"
    path.write_bytes(data)
    assert distance(pixels(path), scene()) < 5
    for share in (0.1, 0.5, 0.9):
        path.write_bytes(data[: int(len(data) * share)])
        with pytest.raises(ImageError, match=r"cut\.img"):
            pixels(path, at_least=16)
    assert ImageFile.LOAD_TRUNCATED_IMAGES is host_is_lenient


def test_a_folder_and_a_text_mode_file(tmp_path):
    with pytest.raises(ImageError, match="it is a folder"):
        pixels(tmp_path)
    scene().save(tmp_path / "a.png")
    with (tmp_path / "a.png").open() as file, pytest.raises(ImageError, match=r"a\.png.*'rb'"):
        pixels(file)


def closed(thing):
    thing.close()
    return thing


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("https://photos.invalid/a.jpg", "photos.invalid/a.jpg.*never fetched"),
        (Path("https://photos.invalid/a.jpg"), "never fetched"),
        ("data:image/png;base64," + "A" * 1000, "^.{0,400}never fetched"),
        ("a\0.jpg", "null"),
        (None, "NoneType.*a path, bytes"),
        (3, "int.*a path, bytes"),
        (["a.jpg"], "list.*a path, bytes"),
        (closed(io.BytesIO(b"x")), "closed"),
        (anyio.wrap_file(io.BytesIO()), "await file.read"),
        (closed(scene()), "closed"),
        (Image.new("RGB", (0, 5)), "no pixels"),
        (np.zeros((3, 32, 32)), r"\(3, 32, 32\).*channels seem to come first"),
        (np.zeros((2, 32, 32, 3)), "shape of one image"),
        (np.zeros((32, 32, 2)), "shape of one image"),
        (np.zeros(32), "shape of one image"),
        (np.zeros((0, 32, 3)), "no pixels"),
        (np.array([[0.5, np.nan]]), "NaN"),
        (np.array([[0.5, np.inf]]), "infinite"),
        (np.array([[0.0, 255.0]]), "span 0 to 255"),
        (np.array([[-1.0, 1.0]]), "span -1 to 1"),
        (np.array([[0, 300]]), "span 0 to 300"),
        (np.array([["a"]]), "not real numbers"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_source_that_is_no_image(source, message):
    with pytest.raises(ImageError, match=message):
        pixels(source)


@pytest.mark.parametrize("limit", [1000, 96 * 64 - 1])
@pytest.mark.parametrize(
    "action", [pytest.param(action, marks=pytest.mark.filterwarnings(action)) for action in ("ignore", "error")]
)
def test_too_many_pixels_are_refused_from_the_header(monkeypatch, limit, action):
    header = saved(scene(), "PNG")[:60]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    for source in (header, scene(), np.zeros((64, 96))):
        with pytest.raises(ImageTooLargeError, match=f"{limit:,} pixels"):
            pixels(source)


@pytest.mark.parametrize("limit", [None, 96 * 64])
def test_the_host_sets_the_pixel_limit(monkeypatch, limit):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    assert pixels(saved(scene(), "PNG")).shape == (64, 96, 3)


def test_an_error_in_shrink_is_not_blamed_on_the_image():
    with pytest.raises(ZeroDivisionError):
        decode(saved(scene(), "PNG"), lambda picture: 1 / 0, None)
