import json
from unicodedata import normalize

import numpy as np
import pytest
from PIL import Image

from vocabfree.errors import CaptionError
from vocabfree.evaluation import read_classification, read_detection, read_mask, read_segmentation, read_tagging


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root


def labelled(root):
    return [(image.path.relative_to(root).as_posix(), image.label) for image in read_classification(root)]


@pytest.mark.parametrize(
    "table",
    [
        "file,label\nimages/a.jpg,cat\nimages/b.jpg,crème brûlée\n",
        "\ufeffMy photos;\r\nLabel;File\r\ncat;a.jpg\r\n;\r\n crème brûlée ;images\\b.jpg\r\nCat;a.jpg\r\n",
    ],
)
def test_a_table_of_labels(tmp_path, table):
    make(tmp_path, {"labels.csv": table, "images/a.jpg": "", "images/b.jpg": ""})
    assert labelled(tmp_path) == [("images/a.jpg", "cat"), ("images/b.jpg", "crème brûlée")]


def test_a_folder_per_class(tmp_path):
    make(tmp_path, dict.fromkeys(["sea_lion/1.JPG", "cat/1.png", "cat/.DS_Store", "README.txt", ".cache/1.jpg"], ""))
    assert labelled(tmp_path) == [("cat/1.png", "cat"), ("sea_lion/1.JPG", "sea_lion")]


def test_tags(tmp_path):
    table = "file,labels\na.jpg,Dog | hot_dog|dog|\nb.jpg,\n"
    make(tmp_path, {"labels.csv": table, "classes.txt": "dog\n\nhot dog\nDog\n", "a.jpg": "", "images/b.jpg": ""})
    tagged = read_tagging(tmp_path)
    assert tagged.classes == ("dog", "hot dog")
    assert [(image.path.name, image.tags) for image in tagged.images] == [("a.jpg", ("dog", "hot dog")), ("b.jpg", ())]


def test_images_are_paired_with_their_masks(tmp_path):
    files = dict.fromkeys(["images/x/a.1.JPG", "masks/x/a.1.png", "masks/spare.png"], "")
    masked = read_segmentation(make(tmp_path, {"classes.txt": "\ufeffbackground\r\ncat\r\n\r\n", **files}))
    assert masked.classes == ("background", "cat")
    assert [(image.path, image.mask_path) for image in masked.images] == [
        (tmp_path / "images/x/a.1.JPG", tmp_path / "masks/x/a.1.png")
    ]


def test_masks_are_read_as_indices(tmp_path):
    path = tmp_path / "mask.png"
    palette = Image.fromarray(np.array([[0, 1, 255]], dtype=np.uint8))
    palette.putpalette([200, 10, 10] * 256)
    deep, binary = Image.fromarray(np.array([[300]], dtype=np.uint16)), Image.fromarray(np.array([[False, True]]))
    for image, values in ((palette, [[0, 1, 255]]), (deep, [[300]]), (binary, [[0, 1]])):
        image.save(path)
        assert read_mask(path).tolist() == values
    palette.convert("RGB").save(path)
    with pytest.raises(CaptionError, match="holds colours"):
        read_mask(path)
    palette.convert("L").save(path, "JPEG")
    with pytest.raises(CaptionError, match="must be a PNG"):
        read_mask(path)


@pytest.mark.parametrize(
    ("read", "files", "message"),
    [
        (read_classification, {}, "is not a folder"),
        (read_classification, {"labels.csv": "file,label\n"}, "lists no images"),
        (read_classification, {"labels.csv": "file,label\na.jpg,cat\n"}, "'a.jpg', which is no file"),
        (read_classification, {"labels.csv": "file,label\na.jpg,\n", "a.jpg": ""}, "no label for 'a.jpg'"),
        (read_classification, {"labels.csv": "file,label\na.jpg,x\na.jpg,y\n", "a.jpg": ""}, "both 'x' and 'y'"),
        (read_classification, {"images/a.jpg": ""}, "not labelled"),
        (read_classification, {"images/a.jpg": "", "masks/a.png": ""}, "not labelled"),
        (read_classification, {"train/cat/a.jpg": "", "val/cat/b.jpg": ""}, "directly inside a class folder"),
        (read_tagging, {"labels.csv": "file,labels\n"}, "classes.txt"),
        (read_tagging, {"classes.txt": "\n"}, "is empty"),
        (read_tagging, {"classes.txt": "x\ny", "labels.csv": "file,labels\na.jpg,x;y\n", "a.jpg": ""}, "'x;y'"),
        (read_segmentation, {"classes.txt": "x\n\ny"}, "line 2 is blank"),
        (read_segmentation, {"classes.txt": "x\ny", "images/a.jpg": "", "masks/b.png": ""}, "a.jpg has no mask"),
        (read_segmentation, {"classes.txt": "x\ny", "images/a.jpg": "", "images/a.png": ""}, "only in their extension"),
    ],
)
def test_a_bad_folder_is_refused_with_its_cause(tmp_path, read, files, message):
    with pytest.raises(CaptionError, match=message):
        read(make(tmp_path / "set", files))


def annotated(root, file="a.jpg", listed="a.jpg", image_ids=(1,), categories=((1, "cat"),), box=(1, 2, 3, 4)):
    document = {
        "images": [{"id": number, "file_name": listed, "width": 9, "height": 9} for number in image_ids],
        "categories": [{"id": number, "name": name} for number, name in categories],
        "annotations": [{"image_id": 1, "category_id": number, "bbox": box} for number, _ in categories],
    }
    return read_detection(make(root, {"instances.json": json.dumps(document), file: ""}))


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_listed_file_is_found_however_its_accents_are_stored(tmp_path, forms):
    file, listed = (normalize(form, "café.jpg") for form in forms)
    assert annotated(tmp_path, file, listed).images[0].path.samefile(tmp_path / file)


def test_categories_of_one_name_are_one_class(tmp_path):
    dataset = annotated(tmp_path, categories=[(0, "cat"), (1, "cat")])
    assert len(dataset.coco().getAnnIds(catIds=[dataset.categories["cat"]])) == 2


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"box": [float("nan"), 2, 3, 4]}, "annotations.0.bbox.0: .* finite"),
        ({"box": [1, 2, float("inf"), 4]}, "annotations.0.bbox.2: .* finite"),
        ({"box": [1, 2, 3, -4]}, "annotations.0.bbox.3: .* greater"),
        ({"image_ids": [1, 1]}, "2 images with the id 1"),
        ({"categories": [(1, "cat"), (1, "dog")]}, "2 categories with the id 1"),
    ],
)
def test_annotations_that_would_give_wrong_scores_are_refused(tmp_path, fault, message):
    with pytest.raises(CaptionError, match=message):
        annotated(tmp_path, **fault)
