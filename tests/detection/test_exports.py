"""Each export is read by a library that was not written for it."""

import json
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import ExifTags, Image, ImageOps
from pycocotools import mask as rle

from vocabfree import CocoExport, CropsExport, DetectedObject, Detection, LabelStudioExport, SettingsError, YoloExport
from vocabfree.images.decode import decode
from vocabfree.pipeline.run_lengths import Mask

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

ODD = 'no: <b> & "猫"/..'
COLOURS = {"red": 0, ODD: 2}


def photo(path, orientation=1):
    """A red L and two blue blocks, and the result of a detector that finds them."""
    pixels = np.zeros((60, 90, 3), np.uint8)
    pixels[5:35, 10:20, 0] = pixels[25:35, 10:45, 0] = pixels[40:55, 50:60, 2] = pixels[40:55, 70:85, 2] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, exif=exif)
    seen = decode(path, np.asarray, None)
    masks = {label: Mask.of(seen.value[..., at] > 128, 0, 0, seen.size[::-1]) for label, at in COLOURS.items()}
    objects = [DetectedObject(label=label, score=0.9, box=mask.box, mask=mask) for label, mask in masks.items()]
    return Detection(source=str(path), objects=objects, size=seen.size, orientation=seen.orientation)


@pytest.fixture
def photos(tmp_path):
    """Namesakes in every orientation."""
    return [photo(tmp_path / f"my photos/images/{turn}/a&b.png", turn) for turn in range(1, 9)]


def exported(kind, tmp_path, results, **options):
    with kind(tmp_path / "out", images=tmp_path / "my photos", **options) as export:
        for result in results:
            export.add(result)
    return tmp_path / "out"


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)), st.lists(st.integers(0, 2), min_size=4, max_size=4))
def test_run_lengths_are_those_of_the_whole_mask(patch, margins):
    whole = np.pad(patch, np.reshape(margins, (2, 2)))
    mask = Mask.of(patch, margins[2], margins[0], whole.shape)
    assert mask.counts == rle.encode(np.asfortranarray(whole, np.uint8))["counts"].decode()
    assert np.array_equal(mask, whole)


def test_coco_matches_the_pixels_that_torchvision_opens(tmp_path, photos):
    from torchvision.datasets import CocoDetection

    with CocoExport(images=tmp_path / "my photos").saving(tmp_path / "coco.json") as export:
        list(map(export.add, photos))
    data = CocoDetection(tmp_path / "my photos", tmp_path / "coco.json")
    assert len(data) == 8
    for image, annotations in data:
        assert len(annotations) == 2
        for each in annotations:
            channel = COLOURS[data.coco.cats[each["category_id"]]["name"]]
            assert np.array_equal(data.coco.annToMask(each), np.asarray(image)[..., channel] > 128)
            assert each["bbox"] == rle.toBbox(each["segmentation"]).tolist()


def test_a_category_keeps_its_id_whatever_else_is_found(photos):
    def ids(objects, **options):
        export = CocoExport(**options)
        export.add(photos[0].model_copy(update={"objects": objects}))
        return {each["name"]: each["id"] for each in export.document()["categories"]}

    assert ids(photos[0].objects)["red"] == ids(photos[0].objects[:1])["red"] == 972635
    assert ids(photos[0].objects[:1], labels=["dog", "red"]) == {"dog": 1, "red": 2}


def test_only_an_unedited_coco_file_is_replaced(tmp_path, photos):
    path = tmp_path / "coco.json"
    for result in photos[:2]:
        with CocoExport().saving(path) as export:
            export.add(result)
    path.write_text(edited := path.read_text().replace('"red"', '"crimson"'))
    with pytest.raises(SettingsError, match="edited"), CocoExport().saving(path):
        pass
    assert path.read_text() == edited


@pytest.mark.parametrize("polygons", [False, True])
def test_yolo_matches_its_images_whether_or_not_a_reader_turns_them(tmp_path, photos, polygons):
    import supervision
    import yaml

    out, count = exported(YoloExport, tmp_path, photos, polygons=polygons), 0
    splits = yaml.safe_load((out / "data.yaml").read_text())
    for split in {splits["train"], splits["val"]}:
        folders = out / split, out / split.replace("images", "labels"), out / "data.yaml"
        data = supervision.DetectionDataset.from_yolo(*map(str, folders))
        for path, _, found in data:
            image, count = Image.open(path), count + 1
            assert ImageOps.exif_transpose(image).tobytes() == image.tobytes()
            assert sorted(data.classes[each] for each in found.class_id) == sorted(COLOURS)
            for box, mask, _, number, *_ in found:
                truth = np.asarray(image)[..., COLOURS[data.classes[number]]] > 100
                assert box == pytest.approx(Mask.of(truth, 0, 0, truth.shape).box, abs=1.1)
                assert not polygons or (mask & truth).sum() / (mask | truth).sum() > 0.75
    assert count == 8


def test_label_studio_accepts_the_predictions_for_the_upright_photos(tmp_path, photos):
    from label_studio_sdk.label_interface import LabelInterface

    out = exported(LabelStudioExport, tmp_path, photos)
    interface, tasks = LabelInterface((out / "config.xml").read_text()), json.loads((out / "tasks.json").read_text())
    interface.validate()
    assert len(tasks) == 8
    for task in tasks:
        assert interface.validate_prediction(task["predictions"][0])
        image = ImageOps.exif_transpose(Image.open(tmp_path / parse_qs(urlsplit(task["data"]["image"]).query)["d"][0]))
        value = task["predictions"][0]["result"][0]["value"]
        box = np.array([value["x"], value["y"], value["x"] + value["width"], value["y"] + value["height"]])
        assert box * (image.size * 2) / 100 == pytest.approx(image.getchannel("R").getbbox())


def test_crops_are_a_folder_of_classes(tmp_path, photos):
    from torchvision.datasets import ImageFolder

    data = ImageFolder(exported(CropsExport, tmp_path, photos))
    assert (data.classes, len(data)) == (["no b & 猫", "red"], 16)
    assert {image.size for image, number in data if number == 1} == {(35, 30), (30, 35)}


@pytest.mark.parametrize("kind", [YoloExport, LabelStudioExport, CropsExport])
def test_a_folder_with_files_is_left_alone(tmp_path, photos, kind):
    exported(kind, tmp_path, photos[:1])
    with pytest.raises(SettingsError, match="new folder"):
        exported(kind, tmp_path, photos[:1])
