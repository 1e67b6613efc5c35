"""The default method, with the real models."""

import io

import numpy as np
import pytest
from PIL import Image

from models.tiny_models import write_model
from photos import ASTRONAUT, CAMERAMAN, CAT, COFFEE, MOTORCYCLE
from vocabfree import Caption, ImageError, ModelError, Segmenter, SettingsError
from vocabfree.evaluation.datasets import read_mask, read_segmentation
from vocabfree.evaluation.segmentation import SegmentationMetrics
from vocabfree.evaluation.similarity import exact_similarity

pytestmark = pytest.mark.anyio


def name_at(result, across, down):
    height, width = result.mask.shape
    return result.labels[result.mask[int(down * height), int(across * width)]]


async def test_things_and_stuff_get_basic_names_and_wholes_beat_parts():
    result = await Segmenter.open().segment(CAMERAMAN)
    face, coat, sky, lawn = (name_at(result, *at) for at in [(0.42, 0.3), (0.15, 0.55), (0.85, 0.1), (0.9, 0.85)])
    assert (face, coat, sky) == ("person", "person", "sky")
    assert lawn in ("grass", "field", "sports field")
    assert (result.source, result.mask.shape) == (str(CAMERAMAN), (512, 512))


async def test_granularity():
    segmenter = Segmenter.open()
    coarse, basic, fine = [await segmenter.segment(CAT, granularity=each) for each in ("coarse", "basic", "fine")]
    assert (coarse.labels[0], basic.labels[0]) == ("animal", "cat")
    assert fine.labels[0].endswith(" cat")
    assert (await Segmenter.open(exclude=["animal"], granularity="coarse").segment(CAT)).labels[0] == "cat"


@pytest.mark.parametrize("label", ["Motorbike", "vehicle", "red motorcycle"])
async def test_what_fits_no_label_is_other(label):
    result = await Segmenter.open(labels=["giraffe", label]).segment(MOTORCYCLE)
    assert result.labels == ("giraffe", label, "other")
    assert (name_at(result, 0.55, 0.5), name_at(result, 0.35, 0.08)) == (label, "other")
    assert not (result.mask == 0).any()


async def test_without_other_every_pixel_has_a_given_name():
    result = await Segmenter.open(labels=["giraffe", "person", "flag"], other=False).segment(ASTRONAUT)
    assert result.labels == ("giraffe", "person", "flag")
    assert (name_at(result, 0.42, 0.25), name_at(result, 0.05, 0.2)) == ("person", "flag")


async def test_a_label_that_says_other_is_not_repeated():
    result = await Segmenter.open(labels=["Other", "giraffe"]).segment(COFFEE)
    assert (result.labels, result.mask.max()) == (("Other", "giraffe"), 0)


async def test_captions_pins_and_exclusions_count_at_once():
    segmenter = Segmenter.open()
    await segmenter.add_captions([Caption(text="a red motorcycle in a garage", label="SKU 17")], domain="bikes")
    taught = await segmenter.segment(MOTORCYCLE)
    assert name_at(taught, 0.55, 0.5) == "SKU 17" != name_at(taught, 0.35, 0.08)
    assert "SKU 17" not in (await segmenter.segment(CAMERAMAN)).labels
    assert (await segmenter.segment(MOTORCYCLE, bank=False)).labels == ("SKU 17",)
    await segmenter.remove_captions(domain="bikes")
    await segmenter.memory.pin("moto", instead_of="motorcycle")
    assert name_at(await segmenter.segment(MOTORCYCLE), 0.55, 0.5) == "moto"
    assert "sky" not in (await Segmenter.open(exclude=["Sky"]).segment(CAMERAMAN)).labels


async def test_a_50_megapixel_photo_on_its_side_gets_an_upright_mask():
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    sideways = Image.open(CAMERAMAN).transpose(Image.Transpose.ROTATE_90)
    sideways.resize((8200, 6100), Image.Resampling.NEAREST).save(file, "JPEG", exif=exif)
    result = await Segmenter.open().segment(file.getvalue())
    assert result.mask.shape == (8200, 6100)
    assert (name_at(result, 0.15, 0.55), name_at(result, 0.85, 0.1)) == ("person", "sky")


@pytest.mark.parametrize("is_wide", [True, False])
async def test_a_panorama_keeps_its_things_in_place(is_wide):
    squares = [np.array(Image.open(path).convert("RGB").resize((256, 256))) for path in (CAT, MOTORCYCLE)]
    result = await Segmenter.open().segment(np.concatenate([squares[0]] * 9 + [squares[1]], axis=int(is_wide)))
    places = [(0.05, 0.5), (0.95, 0.5)]
    assert [name_at(result, *(at if is_wide else at[::-1])) for at in places] == ["cat", "motorcycle"]


@pytest.mark.parametrize("granularity", ["basic", "fine"])
@pytest.mark.parametrize("size", [(1, 1), (3, 2)])
async def test_a_tiny_image(size, granularity):
    result = await Segmenter.open(granularity=granularity).segment(Image.new("RGB", size, "teal"))
    assert result.mask.shape == size[::-1]
    assert sum(region.area for region in result.regions) == size[0] * size[1]
    assert result.overlay().height > size[1]


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_stream_goes_on_after_a_bad_image():
    cat, bad, coffee = [item async for item in Segmenter.open().stream([CAT, b"no image", COFFEE])]
    assert isinstance(bad.error, ImageError)
    assert (coffee.index, "cup" in coffee.labels) == (2, True)
    assert cat == await Segmenter.open().segment(CAT)


@pytest.mark.parametrize(
    "arguments",
    [
        {"labels": []},
        {"labels": "dog"},
        {"method": "san"},
        {"segmenter": "x"},
        {"method": "candidates", "segmenter": 3},
    ],
)
def test_bad_arguments(arguments):
    with pytest.raises(SettingsError, match=list(arguments)[-1]):
        Segmenter.open(**arguments)


async def test_no_names_at_all_is_a_typed_error():
    with pytest.raises(SettingsError, match="no captions"):
        await Segmenter.open(bank=False).segment(CAT)


async def test_an_encoder_without_patches_points_to_a_method_that_works(tmp_path, monkeypatch):
    monkeypatch.setenv("VOCABFREE_CACHE", str(tmp_path / "cache"))
    model = write_model("resnet", tmp_path)
    with pytest.raises(ModelError, match="densecased"):
        await Segmenter.open(model=model).segment(CAT)
    result = await Segmenter.open(model=model, method="densecased", labels=["cat"], other=False).segment(CAT)
    assert result.regions[0].area == result.mask.size


async def test_quality_on_scenes(shared):
    scenes = read_segmentation(shared / "data/segmentation/ade150")
    metrics = SegmentationMetrics(scenes.classes, similarity=exact_similarity)
    async for item in Segmenter.open().stream([image.path for image in scenes.images]):
        metrics.add(mask=item.mask, labels=item.labels, truth=read_mask(scenes.images[item.index].mask_path))
    assert metrics.result().hard_jaccard > 22
