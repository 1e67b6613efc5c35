"""Files as phones, cameras and editors write them."""

import io
import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageFile, PngImagePlugin

from images.pictures import distance, pixels, saved, scene
from vocabfree.errors import ImageError, ImageTooLargeError
from vocabfree.images.decode import decode

RANDOM = np.random.default_rng(0)
VIDEO = b"\0\0\0\x18ftypmp42" + RANDOM.bytes(5000)
GRAINY = Image.fromarray(np.asarray(scene(200, 136)) // 2 + RANDOM.integers(0, 60, (136, 200, 3), np.uint8))
JPEGS = [{}, {"progressive": True}, {"restart_marker_rows": 1}]


@pytest.mark.parametrize("host_is_lenient", [False, True])
@pytest.mark.parametrize("at_least", [None, 8])
@pytest.mark.parametrize("trailer", [b"", b"\xff", bytes(100), VIDEO], ids=len)
@pytest.mark.parametrize("options", JPEGS, ids=str)
def test_a_whole_jpeg_needs_no_end_marker(monkeypatch, options, trailer, at_least, host_is_lenient):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", host_is_lenient)
    data = saved(GRAINY, "JPEG", **options)
    assert distance(pixels(data[:-2] + trailer, at_least), pixels(data, at_least)) == 0


@pytest.mark.parametrize("at_least", [None, 8])
@pytest.mark.parametrize("options", JPEGS, ids=str)
def test_a_jpeg_cut_anywhere_is_an_error(options, at_least):
    data = saved(GRAINY, "JPEG", **options)
    markers = [place for place in range(3, len(data) - 40) if data[place] == 0xFF and data[place + 1]]
    for end in [*range(3, len(data) - 40, 97), *(place + past for place in markers for past in (0, 2, 5))]:
        with pytest.raises(ImageError, match=r"(?i)truncated"):
            pixels(data[:end], at_least)


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_jpeg_is_read_small():
    row = saved(Image.new("L", (16320, 8), 90), "JPEG", restart_marker_rows=1)
    start = row.index(b"\xff\xda") + 10
    rows = b"".join(row[start:-2] + bytes([0xFF, 0xD0 + n % 8]) for n in range(12240 // 8))
    header = row[:start].replace(struct.pack(">HH", 8, 16320), struct.pack(">HH", 12240, 16320))
    decoded = decode(header + rows[:-2] + b"\xff\xd9", lambda picture: picture, 1020)
    assert (decoded.size, decoded.value.size) == ((16320, 12240), (2040, 1530))
    assert decoded.value.getextrema() == ((90, 90),) * 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["JPEG", "HEIF"])
def test_a_cameras_formats_may_have_three_times_the_limit(monkeypatch, format):
    data = saved(scene(), format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 96 * 64 // 3)
    assert pixels(data).shape == (64, 96, 3)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 96 * 64 // 3 - 1)
    with pytest.raises(ImageTooLargeError):
        pixels(data)


def test_a_pngs_big_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    data = saved(scene(), "PNG", icc_profile=swapped + bytes(2**21))
    assert distance(pixels(data), np.asarray(scene())[..., ::-1]) < 1


@pytest.mark.parametrize("before", [b"IDAT", b"IEND"])
@pytest.mark.parametrize(
    "start", [b"zTXtComment\0\0", b"zTXtXML:com.adobe.xmp\0\0", b"iTXtXML:com.adobe.xmp\0\1\0\0\0"]
)
def test_a_pngs_big_text_is_passed_over(start, before):
    data, chunk = saved(scene(), "PNG"), start + zlib.compress(b"x" * 2**21)
    place = data.index(before) - 4
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    assert distance(pixels(data[:place] + chunk + data[place:]), scene()) == 0


def test_a_pngs_text_may_turn_it():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", '<x tiff:Orientation="3"/>', zip=True)
    assert distance(pixels(saved(scene().rotate(180), "PNG", pnginfo=text)), scene()) == 0


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("hidden", [0, 255])
def test_a_white_shape_is_laid_over_black(mode, hidden):
    shape = Image.fromarray(np.array([[[hidden] * 3 + [0], [255] * 4]], np.uint8))
    assert pixels(saved(shape.convert(mode), "PNG")).tolist() == [[[0] * 3, [255] * 3]]


@pytest.mark.parametrize("container", [False, True])
@pytest.mark.parametrize("size", [(96, 64), (64, 96), (601, 77), (600, 450)])
def test_jpeg_xl_is_read_and_held_to_the_limit(monkeypatch, size, container):
    data = pytest.importorskip("imagecodecs").jpegxl_encode(np.asarray(scene(*size)), usecontainer=container, effort=1)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", size[0] * size[1])
    assert distance(pixels(data), scene(*size)) < 2
    with pytest.raises(ImageError):
        pixels(data[: len(data) // 2])
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", size[0] * size[1] - 1)
    with pytest.raises(ImageTooLargeError):
        pixels(data)


@pytest.mark.parametrize(("mode", "white"), [("L", 255), ("LA", 255), ("RGBA", 65535), ("RGB", 1.0)])
def test_jpeg_xl_of_any_depth(mode, white):
    dtype = {255: np.uint8, 65535: np.uint16, 1: np.float32}[white]
    samples = (np.asarray(scene().convert(mode)) / 255 * white).astype(dtype)
    data = pytest.importorskip("imagecodecs").jpegxl_encode(samples, effort=1)
    assert distance(pixels(data), scene().convert(mode).convert("RGB")) < 2


def test_jpeg_xl_made_from_a_turned_jpeg_is_upright():
    exif = Image.Exif()
    exif[274] = 6
    jpeg = saved(scene().rotate(90, expand=True), "JPEG", exif=exif)
    decoded = decode(pytest.importorskip("imagecodecs").jpegxl_encode_jpeg(jpeg), np.asarray, None)
    assert decoded.size == (96, 64)
    assert distance(decoded.value, scene()) < 5


def test_jpeg_xl_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(ImageError, match=r'\[jxl\]"$'):
        pixels(b"\xff\x0a" + bytes(20))


def dng(orientation):
    """A sensor that sees red on its left half."""
    samples = np.zeros((64, 96), np.uint16)
    samples[::2, :48:2] = 60000
    tags = {262: 32803, 271: "Maker", 274: orientation, 33421: (2, 2), 33422: b"\0\1\1\2", 50706: b"\1\4\0\0"}
    data = saved(Image.fromarray(samples), "TIFF", tiffinfo=tags)
    return data.replace(struct.pack("<HHII", 262, 3, 1, 1), struct.pack("<HHII", 262, 3, 1, 32803))


@pytest.mark.parametrize(("orientation", "size"), [(1, (96, 64)), (6, (64, 96))])
def test_raw_is_developed_upright(orientation, size):
    decoded = decode(io.BytesIO(dng(orientation)), lambda picture: picture, 32)
    assert (decoded.size, decoded.value.size) == (size, (size[0] // 2, size[1] // 2))
    assert distance(decoded.value.getpixel((8, 8)), (255, 0, 0)) < 10
    assert distance(decoded.value.getpixel((-8, -8)), (0, 0, 0)) < 10


def test_a_cameras_raw_is_not_mistaken_for_its_preview(shared):
    data = (shared / "data/cases/kodak.kdc").read_bytes()
    assert pixels(data).shape == (512, 768, 3)


def test_a_cut_raw_is_an_error():
    with pytest.raises(ImageError, match="damaged"):
        pixels(dng(1)[:6000])


@pytest.mark.parametrize("mode", ["I;16", "L", "RGB", "RGBA"])
def test_a_cameras_tiff_is_not_mistaken_for_raw(mode):
    picture = scene(800, 600).convert("L").convert(mode)
    assert distance(pixels(saved(picture, "TIFF", tiffinfo={271: "KODAK"})), picture.convert("RGB")) == 0


@pytest.mark.parametrize("name", ["no_eoi.jpg", "no_eoi_trailer.jpg", "big_icc.png", "big_xmp.png", "cat.jxl"])
def test_the_awkward_cats_are_the_cat(shared, name):
    if name.endswith(".jxl"):
        pytest.importorskip("imagecodecs")
    cat, other = (decode(shared / "data/cases" / file, lambda p: p.resize((64, 64)), 64) for file in ("cat.jpg", name))
    assert distance(cat.value, other.value) < 3
