"""The formulas, on made-up vectors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from stand_in import StandIn
from vocabfree.arrays import unit
from vocabfree.models.base import ImageVectors
from vocabfree.models.checkpoint import DEFAULT
from vocabfree.models.preprocessing import Preprocessing
from vocabfree.models.profile import shipped_profile
from vocabfree.papers.rcnn import RcnnScorer, pair_push, principal_eigenvector
from vocabfree.pipeline.snippets import by_grid, cut, stitch
from vocabfree.scoring.mixtures import labels_share
from vocabfree.tagging.finding import Found, allowed, different_things
from vocabfree.tagging.relations import Relations
from vocabfree.taxonomy.concepts import load_taxonomy


def alike(count, seed, width=32):
    """Unit vectors that share a direction, as texts do."""
    return unit(np.random.default_rng(seed).standard_normal((count, width), np.float32) + 1.5)


@pytest.mark.parametrize("gamma", [0.25, 1.65])
@pytest.mark.parametrize("count", [1, 2, 7000])
def test_the_closed_form_is_where_descent_on_the_losses_ends(count, gamma):
    labels, rivals, share = alike(count, 0), alike(50, 1), labels_share(count)
    means = np.concatenate([labels, rivals]).astype(np.float64)
    weights = np.r_[np.full(count, share / count), np.full(50, (1 - share) / 50)]
    descended = means
    for _ in range(400):  # on the distances to the means, plus gamma times the centroid's squared length
        descended = unit(descended + 0.1 * (means - gamma * weights @ descended))
    closed = unit(labels - pair_push(labels, rivals, gamma))
    assert np.vecdot(closed, descended[:count]).min() > 0.9999
    assert np.vecdot(closed, labels).min() > 0
    assert count == 1 or -0.5 < closed[0] @ closed[1] < labels[0] @ labels[1]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_eigenvector_points_the_descriptions_way(sign):
    vectors, weights = sign * alike(5, 0), np.array([1, 2, 3, 4, 5], np.float32)
    axis = principal_eigenvector(vectors, weights)
    assert abs(axis @ np.linalg.eigh(vectors.T * weights @ vectors).eigenvectors[:, -1]) == pytest.approx(1, abs=1e-5)
    assert (vectors @ axis > 0).all()


def test_stitched_snippets_are_the_image_even_for_a_model_that_crops():
    pixels = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    views = np.stack(cut(Image.fromarray(pixels), (1, 2, 3), Preprocessing(size=(4, 4))))
    assert np.array_equal(stitch(by_grid(views, (1, 2, 3))[2]), pixels)
    wide = np.zeros((4, 40, 3), np.uint8)
    wide[:, :10] = 255
    assert cut(Image.fromarray(wide), (1,), Preprocessing(size=(4, 4)))[0][:, 0].min() > 200
    assert len(cut(Image.new("RGB", (1, 1)), (1, 8), Preprocessing(size=(4, 4)))) == 65


def test_the_papers_aggregation_patch_by_patch(monkeypatch):
    monkeypatch.setattr("vocabfree.papers.rcnn._background", lambda _: alike(9, 3))
    labels, pooled, patches = alike(3, 0), alike(5, 1), alike(20, 2).reshape(5, 2, 2, -1)
    expected = []
    for label in labels:
        overall = (pooled[0] @ label + (pooled[1:] @ label).max()) / 2
        local = np.array([(patches[0, i // 2, i % 2] @ label + (patches[1 + i] @ label).max()) / 2 for i in range(4)])
        expected.append(20 * (overall + np.average(local, weights=np.exp(local / 0.05))) / 2)
    scorer = RcnnScorer(StandIn(), shipped_profile(DEFAULT), labels, np.zeros_like(labels[0]))
    logits = scorer.score(ImageVectors(pooled, patches), (1, 2)).logits
    assert np.corrcoef(logits, expected)[0, 1] == pytest.approx(1, abs=1e-6)


@given(st.lists(st.floats(0, 1, width=32), min_size=8, max_size=8))
def test_a_label_never_outscores_a_broader_one_and_raises_no_other(values):
    labels = ["beagle", "Dogs", "animal", "cat", "couch", "SOFA", "snow", "part 17"]
    before = np.array(values, np.float32)
    beagle, dog, animal, cat, couch, sofa, snow, part = Relations(labels, load_taxonomy()).consistent(before)
    assert (beagle, cat, snow, part) == tuple(before[[0, 3, 6, 7]])
    assert (dog, animal) == (before[:2].max(), before[:4].max())
    assert couch == sofa == before[4:6].max()


@pytest.mark.parametrize("broader", ["activity", "ball"])
def test_a_label_beside_it_settles_a_words_meaning(broader):
    assert broader in Relations(["volleyball", broader], load_taxonomy()).broader[0]


def test_found_names_are_specific_and_different():
    a, b, c = np.eye(3, dtype=np.float32)
    found = [
        Found(("dog", "animal"), 5, a),
        Found(("jacket", "clothing"), 4, b),
        Found(("beagle", "hound", "dog", "animal"), 3, c),
        Found(("coat", "clothing"), 2, b),
        Found(("animal",), 1, -a),
    ]
    assert [(each.chain[0], each.logit) for each in different_things(found, 0.97)] == [("beagle", 5), ("jacket", 4)]
    assert [each.chain[0] for each in allowed(found[:3], {"hound"}, None)] == ["dog", "jacket", "dog"]
    assert [each.chain[0] for each in allowed(found[:3], {"dog"}, None)] == ["jacket"]
