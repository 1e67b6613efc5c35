import io
import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO

from vocabfree import CocoExport, Segmentation, SettingsError
from vocabfree.pipeline.drawing import colour
from vocabfree.segmentation.label_map import LabelMap, enlarge

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def result_of(indices, names="abcd", size=None, labels=None):
    indices = np.array(indices, np.uint16)
    painting = LabelMap(list(names), indices, np.full(indices.shape, 0.5, np.float32))
    return enlarge(painting, size or indices.shape[::-1], labels)


def test_namesakes_merge_and_labels_go_by_area():
    result = result_of([[0, 1, 2, 2]], ["sky", "dog", "dog", "unused"], size=(40, 10))
    assert result.labels == ("dog", "sky")
    assert [(each.index, each.area, each.box, each.score) for each in result.regions] == [
        (0, 300, (10, 0, 40, 10), 0.5),
        (1, 100, (0, 0, 10, 10), 0.5),
    ]


def test_the_shares_of_namesakes_add_up():
    painting = LabelMap.of_shares(["animal", "grass", "animal"], np.array([[[0.3]], [[0.4]], [[0.3]]], np.float32))
    assert enlarge(painting, (1, 1), None).labels == ("animal",)


def test_more_than_256_labels_survive_a_png(tmp_path):
    labels = [f"part {number}" for number in range(300)]
    result = result_of([[0, 1]], ["part 299", "part 3"], labels=labels)
    result.mask_image().save(tmp_path / "mask.png")
    assert np.array(Image.open(tmp_path / "mask.png")).tolist() == [[299, 3]]


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 3)), st.integers(1, 40))
def test_pycocotools_reads_back_every_region(indices, scale):
    result, export = result_of(indices, size=(indices.shape[1] * scale, indices.shape[0] * scale)), CocoExport()
    export.add(result)
    coco = COCO()
    coco.dataset = json.loads(json.dumps(export.document()))
    coco.createIndex()
    for each in coco.anns.values():
        value = result.labels.index(coco.cats[each["category_id"]]["name"])
        assert (result.mask[coco.annToMask(each) > 0] == value).all()
        assert rle.toBbox(each["segmentation"]).tolist() == each["bbox"]
    assert (sum(map(coco.annToMask, coco.anns.values())) == 1).all()


def test_in_coco_each_piece_stands_alone_a_thing_may_be_a_crowd_and_other_is_no_class():
    names, export = ["horse", "grass", "other"], CocoExport()
    export.add(result_of([[0, 1, 0, 2]], names, size=(40, 10), labels=names))
    document = export.document()
    labels = {each["id"]: each["name"] for each in document["categories"]}
    found = [(labels[each["category_id"]], each["bbox"][0], each["iscrowd"]) for each in document["annotations"]]
    assert (found, set(labels.values())) == ([("horse", 0, 1), ("horse", 20, 1), ("grass", 10, 0)], {"horse", "grass"})


def test_a_result_is_frozen_and_survives_json():
    result = result_of([[0, 1], [2, 2]])
    assert Segmentation.model_validate_json(result.model_dump_json()) == result
    with pytest.raises(ValueError, match="read-only"):
        result.mask[0, 0] = 1


def test_the_overlay_has_each_region_in_its_colour_and_a_legend():
    result = result_of([[0, 0, 1]], ["sky", "犬\n" * 99], size=(90, 30))
    bare = result.overlay(opacity=1, legend=False)
    assert (bare.size, bare.getpixel((5, 5)), bare.getpixel((80, 5))) == ((90, 30), *map(colour, result.labels))
    legend = np.array(Image.open(io.BytesIO(result._repr_png_())))[30:]
    assert all((legend == colour(label)).all(axis=-1).any() for label in result.labels)
    with pytest.raises(SettingsError, match="opacity"):
        result.overlay(opacity=2)


def test_a_label_has_one_colour_in_every_mask_and_card():
    large, small = result_of([[0, 0, 1]], ["sky", "kite"]), result_of([[0, 1, 1]], ["sky", "kite"])
    assert {each.mask_image().convert("RGB").getpixel((0, 0)) for each in (large, small)} == {colour("Sky")}
    assert large.card().names[0].colour == small.card().names[1].colour != small.card().names[0].colour


def test_memory_does_not_grow_with_the_labels():
    def peak(count):
        shares = np.repeat(np.eye(count, dtype=np.float32)[:, None], 4, axis=1)
        tracemalloc.start()
        try:
            result = enlarge(LabelMap.of_shares(list(map(str, range(count))), shares), (2000, 1500), None)
            assert len(result.regions) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(30) < 1.2 * peak(2)
