import io
import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageFile

from images.pictures import WRITABLE, distance, pixels, saved, scene
from vocabfree.errors import ImageError
from vocabfree.images.decode import decode
from vocabfree.images.jpeg import coarse_scans
from vocabfree.images.sources import find_images

# How a camera held each way stores an upright scene.
STORED = {
    1: lambda upright: upright,
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: lambda upright: upright.swapaxes(0, 1),
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).swapaxes(0, 1),
    8: lambda upright: np.rot90(upright, -1),
}


def photographed(upright, orientation, format, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return saved(Image.fromarray(STORED[orientation](np.asarray(upright))), format, exif=exif.tobytes(), **options)


def opened(data):
    return Image.open(io.BytesIO(data))


@pytest.mark.parametrize("format", WRITABLE)
def test_every_format_from_every_kind_of_source(format, tmp_path):
    data = saved(scene(), format)
    path = tmp_path / "misnamed.jpg"
    path.write_bytes(data)
    with path.open("rb") as file:
        for source in (path, str(path), data, bytearray(data), memoryview(data), file, opened(data)):
            assert distance(pixels(source), scene()) < 5


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_rotation_is_applied_once(format, orientation):
    data = photographed(scene(), orientation, format)
    for source in (data, opened(data)):
        decoded = decode(source, lambda picture: picture, None)
        assert decoded.size == (96, 64)
        assert distance(decoded.value, scene()) < 5
        assert distance(pixels(decoded.value), scene()) < 5


@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0"])
def test_damaged_metadata_does_not_spoil_the_pixels(exif):
    assert distance(pixels(saved(scene(), "PNG", exif=exif, icc_profile=b"nonsense")), scene()) == 0


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF", "AVIF", "MPO"])
def test_the_first_frame_is_used(format):
    data = saved(scene(), format, save_all=True, append_images=[Image.new("RGB", (96, 64))])
    assert distance(pixels(data), scene()) < 5


def test_a_pil_image_is_used_at_its_current_frame():
    animation = opened(saved(scene(), "TIFF", save_all=True, append_images=[Image.new("RGB", (1, 1), "red")]))
    animation.seek(1)
    assert pixels(animation).tolist() == [[[255, 0, 0]]]
    assert animation.tell() == 1


@pytest.mark.parametrize("mode", ["RGBA", "RGBa", "LA", "La", "PA"])
def test_alpha_is_laid_over_white(mode):
    black = Image.new({"La": "LA", "PA": "PA"}.get(mode, "RGBA"), (3, 1))
    black.putalpha(Image.fromarray(np.array([[0, 128, 255]], dtype=np.uint8)))
    assert pixels(black.convert(mode)).tolist() == [[[255] * 3, [127] * 3, [0] * 3]]


@pytest.mark.parametrize(("mode", "key"), [("P", 0), ("L", 0), ("1", 0), ("I;16", 0), ("RGB", (0, 0, 0))])
def test_a_transparent_colour_becomes_white(mode, key):
    assert pixels(saved(Image.new(mode, (1, 1)), "PNG", transparency=key)).tolist() == [[[255] * 3]]


@pytest.mark.parametrize(("mode", "format"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF"), ("YCbCr", "JPEG")])
def test_other_colour_spaces(mode, format):
    data = saved(scene().convert(mode), format)
    assert distance(pixels(data), scene()) < 4
    assert distance(pixels(data, at_least=16), scene().reduce(2)) < 4


def test_a_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    assert distance(pixels(saved(scene(), "PNG", icc_profile=swapped)), np.asarray(scene())[..., ::-1]) < 1
    assert distance(pixels(saved(scene(), "PNG", icc_profile=srgb)), scene()) == 0
    grey = scene().convert("L")
    assert distance(pixels(saved(grey, "PNG", icc_profile=swapped)), grey.convert("RGB")) == 0


@pytest.mark.parametrize(
    ("dtype", "white"),
    [("<u2", 65535), (">u2", 65535), ("<u2", 4095), ("<u2", 1023), ("i4", 65535), ("f4", 1), ("f4", 255)],
)
def test_deep_grey_keeps_its_tones(dtype, white):
    grey = scene().convert("L")
    samples = (np.asarray(grey) / 255 * white).astype(dtype)
    assert distance(pixels(saved(Image.fromarray(samples), "TIFF")), grey.convert("RGB")) < 1


def test_signed_samples_are_stretched():
    assert pixels(Image.fromarray(np.array([[-1000, 0, 4000]], dtype=np.int32)))[0, :, 0].tolist() == [0, 51, 255]


@pytest.mark.parametrize(
    "convert",
    [
        lambda rgb: rgb,
        np.asfortranarray,
        lambda rgb: rgb.astype(np.int64),
        lambda rgb: rgb.astype(np.uint16) * 257,
        lambda rgb: rgb / 255,
        lambda rgb: (rgb / 255).astype(np.float16),
        lambda rgb: np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)]),
        lambda rgb: np.dstack([rgb.astype(np.uint16), np.full(rgb.shape[:2], 65535, np.uint16)]),
    ],
)
def test_colour_arrays(convert):
    array = convert(np.array(scene()))
    before = array.copy()
    decoded = decode(array, np.asarray, None)
    assert (distance(decoded.value, scene()), decoded.size) == (0, (96, 64))
    assert np.array_equal(array, before)


def test_grey_arrays_and_array_likes():
    class Tensor:
        def __array__(self, dtype=None, copy=None):
            return np.array([[0.0, 1.0]], dtype=np.float32)

    for source in (Tensor(), np.array([[False, True]]), np.array([[[0], [255]]], dtype=np.uint8)):
        assert pixels(source).tolist() == [[[0] * 3, [255] * 3]]


@pytest.mark.parametrize(
    ("format", "options", "reduced"),
    [
        ("JPEG", {}, (151, 101)),
        ("JPEG", {"progressive": True}, (151, 101)),
        ("MPO", {"save_all": True, "append_images": [scene()]}, (151, 101)),
        ("TIFF", {}, (201, 134)),
        ("HEIF", {"thumbnails": [120], "enc_params": {"preset": "ultrafast"}}, (120, 80)),
    ],
)
def test_big_images_arrive_reduced_and_report_their_full_size(format, options, reduced):
    upright = scene(1202, 802)
    data = photographed(upright, 6, format, **options)
    decoded = decode(data, lambda picture: picture, at_least=64)
    assert (decoded.size, decoded.value.size) == ((1202, 802), reduced)
    assert distance(decoded.value.resize((64, 64)), upright.resize((64, 64))) < 3
    assert pixels(data).shape == (802, 1202, 3)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"subsampling": 0}, {"restart_marker_rows": 1}, {"comment": b"\xff\xd9"}])
def test_a_big_progressive_jpeg_is_read_from_its_coarse_scans(monkeypatch, mode, options):
    grain = np.random.default_rng(0).integers(-20, 20, (801, 1201, 1))
    picture = Image.fromarray((np.asarray(scene(1201, 801)) + grain).clip(0, 255).astype(np.uint8)).convert(mode)
    data = saved(picture, "JPEG", progressive=True, quality=90, **options)
    assert distance(pixels(data, at_least=64), pixels(saved(picture, "JPEG", quality=90), at_least=64)) < 1.5

    assert len(coarse_scans(data)) < len(data) / 10

    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    with pytest.raises(ImageError, match="truncated"):
        pixels(data[:-500], at_least=64)


@pytest.mark.parametrize("step", [2, 300])  # above 255, a table has 16 bits
def test_a_progressive_jpegs_coarse_scans_are_not_blurred(step):
    blocks = Image.fromarray(np.random.default_rng(0).integers(0, 256, (100, 100), np.uint8))
    picture = blocks.resize((800, 800), Image.Resampling.NEAREST)
    data = saved(picture, "JPEG", progressive=True, qtables=[[2] + [step] * 63])
    assert distance(pixels(data, at_least=64), blocks.convert("RGB")) < 1


def test_no_side_is_reduced_below_what_is_needed():
    assert pixels(saved(scene(2000, 70), "JPEG"), at_least=64).shape == (70, 2000, 3)


def test_the_callers_image_is_unchanged():
    rotated = opened(photographed(scene(600, 400), 6, "JPEG"))
    for image in (rotated, scene()):
        size, info = image.size, dict(image.info)
        decode(image, lambda picture: picture.paste("black", (0, 0, 9, 9)), at_least=64)
        assert (image.size, image.info) == (size, info)
        assert image.getpixel((0, 0)) != (0, 0, 0)
    assert rotated.getexif()[ExifTags.Base.Orientation] == 6


@pytest.mark.parametrize("format", WRITABLE)
def test_the_callers_file_stays_open_where_it_was(format):
    file = io.BytesIO(saved(scene(), format))
    file.seek(7)
    assert distance(pixels(file), scene()) < 5
    assert file.tell() == 7


@pytest.mark.parametrize("frames", [1, 2])
@pytest.mark.parametrize("format", ["MPO", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_a_loaded_image_outlives_its_file(tmp_path, format, frames):
    if (format, frames) == ("AVIF", 2):  # Pillow 13 crashes on writing a rotated AVIF animation
        data = saved(scene(), format, save_all=True, append_images=[scene()])
    else:
        data = photographed(scene(), 6, format, save_all=True, append_images=[scene(64, 96)] * (frames - 1))
    (tmp_path / "a").write_bytes(data)
    with Image.open(tmp_path / "a") as image:
        image.load()
    assert distance(pixels(image), scene()) < 5


def test_a_stream_that_cannot_seek():
    class Upload:
        def read(self):
            return saved(scene(), "PNG")

    assert distance(pixels(Upload()), scene()) == 0


def test_a_phone_makers_trailer_is_not_mistaken_for_truncation():
    data = saved(scene(), "HEIF") + struct.pack(">I4s", 16, b"sefd") + bytes(8)
    assert distance(pixels(data), scene()) < 5


def test_every_format_sample_decodes(shared):
    folder = shared / "data/formats"
    paths = list(find_images([folder]))
    assert paths == sorted(folder.glob("*/*"))
    for path in paths:
        picture = pixels(path, at_least=224)
        assert picture.shape[2] == 3
        assert 5 < picture.mean() < 254.5, path


@pytest.mark.parametrize(
    ("sample", "twin"),
    [
        *((f"exif_orientation/Landscape_{n}.jpg", "exif_orientation/Landscape_1.jpg") for n in range(2, 9)),
        ("webp/hopper_orientation_6.webp", "other/hopper.png"),
        ("tiff/hopper.Lab.tif", "tiff/hopper.tif"),
        ("jpeg/pil_sample_cmyk.jpg", "jpeg/pil_sample_rgb.jpg"),
        ("tiff/16bit.MM.cropped.tif", "tiff/16bit.cropped.tif"),
        ("pngsuite/tbbn2c16.png", "pngsuite/tbrn2c08.png"),
    ],
)
def test_samples_match_their_twins(shared, sample, twin):
    folder = shared / "data/formats"
    assert distance(pixels(folder / sample, 224), pixels(folder / twin, 224)) < 10
