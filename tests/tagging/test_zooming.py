import numpy as np
import pytest
from PIL import Image

from photos import CAT, COFFEE
from vocabfree import Tagger
from vocabfree.tagging.zooming import whole_and_best_zoom, zoom_boxes


def test_zooms_go_where_the_doubt_is_and_stop_when_it_is_spent():
    doubt = np.zeros((14, 14), np.float32)
    doubt[2, 11], doubt[12, 1], doubt[7, 7] = 3, 2, 0.5
    (left, top, right, bottom), second = np.array(zoom_boxes(doubt)) * 14
    assert (left < 11 < right, top < 2 < bottom, second[0] < 1 < second[2]) == (True, True, True)
    assert len(zoom_boxes(np.ones_like(doubt))) == 4


def test_a_zoom_that_misses_a_thing_takes_nothing_from_it():
    scores = whole_and_best_zoom(np.array([[0, 0], [-2, -3], [-3, 2]], np.float32), gain=0.5)
    assert scores.logits[0] == 0 < scores.logits[1] == 1
    assert scores.best_views.tolist() == [[0, 0], [0, 2]]


@pytest.mark.anyio
async def test_a_zoom_finds_a_small_thing_and_a_saved_tagger_zooms_too(tmp_path):
    scene, labels = Image.open(COFFEE).resize((900, 600)), ["cat", "dog", "bicycle"]
    scene.paste(Image.open(CAT).resize((105, 70)), (760, 40))
    tagger = Tagger.open(labels=labels)
    zoomed, one_pass = await tagger.tag(scene), await Tagger.open(labels=labels, grids=()).tag(scene)
    assert [tag.label for tag in zoomed.tags] == ["cat"]
    assert zoomed.scores["cat"] > one_pass.scores["cat"]
    await tagger.save(tmp_path / "saved")
    assert (await Tagger.load(tmp_path / "saved").tag(scene)).scores == pytest.approx(zoomed.scores)
