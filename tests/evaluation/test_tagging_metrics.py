from itertools import compress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from vocabfree.errors import SettingsError
from vocabfree.evaluation import TaggingMetrics

CLASSES = "abcdef"


def per_class(elements):
    return st.lists(elements, min_size=len(CLASSES), max_size=len(CLASSES))


rows = st.tuples(per_class(st.integers(-2, 2)), per_class(st.booleans()), per_class(st.booleans()))
image_lists = st.lists(rows, min_size=1, max_size=10).filter(lambda images: any(any(row[2]) for row in images))


def add(metrics, images, classes=CLASSES):
    for scores, chosen, truth in images:
        named = dict(zip(classes, scores, strict=True))
        metrics.add(scores=named, chosen=compress(classes, chosen), truth=compress(classes, truth))
    return metrics.result().model_dump(exclude={"images"})


def score(images, classes=CLASSES):
    return add(TaggingMetrics(classes), images, classes)


def test_a_worked_example():
    images = [
        ([6, 5, 4, 3, 2, 1], [1, 1, 0, 0, 0, 0], [1, 0, 0, 1, 0, 0]),
        ([7, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0]),
    ]
    assert score(images) == pytest.approx({"map": 75, "f1_at_3": 40, "f1_at_5": 400 / 7, "f1": 40})


def test_names_match_in_any_case_and_other_tags_are_not_judged():
    metrics = TaggingMetrics(["Hot_Dog", "cat"])
    metrics.add(scores={"hot dog": 1, "CAT": 0, "bun": 2}, chosen=["HOT DOG", "bun"], truth=["hot dog"])
    assert (metrics.result().f1, metrics.result().f1_at_3) == (100, pytest.approx(200 / 3))


@given(image_lists)
def test_bounds(images):
    assert all(0 <= value <= 100 for value in score(images).values())


@given(st.sampled_from([3, 5]), st.lists(st.permutations(range(len(CLASSES))), min_size=1, max_size=5))
def test_a_perfect_prediction_scores_100(k, ranks):
    scores = score([(truth, truth, truth) for truth in np.array(ranks) < k])
    assert scores["map"] == scores["f1"] == scores[f"f1_at_{k}"] == 100


@given(image_lists, st.data())
def test_order_and_names_do_not_matter(images, data):
    assert score(data.draw(st.permutations(images)), classes="zyxwvu") == score(images)


@given(image_lists, image_lists)
def test_batches_equal_the_whole(first, second):
    metrics = TaggingMetrics(CLASSES)
    assert add(metrics, first) == score(first)
    assert add(metrics, second) == score(first + second)


@given(image_lists)
def test_map_agrees_with_scikit_learn_even_with_ties(images):
    scores, _, truth = np.array(images).transpose(1, 2, 0)
    expected = [average_precision_score(true, scored) for true, scored in zip(truth, scores, strict=True) if true.any()]
    assert score(images)["map"] == pytest.approx(100 * np.mean(expected))


@pytest.mark.parametrize(
    ("scores", "truth", "message"),
    [
        ({"a": 1}, ["a"], "'b' has no score"),
        ({"a": 1, "b": np.nan}, ["a"], "'b' has no score"),
        ({"a": 1, "b": 0}, ["c"], "'c' is not one of the classes"),
    ],
)
def test_a_bad_image_is_refused_and_not_counted(scores, truth, message):
    metrics = TaggingMetrics(["a", "b"])
    with pytest.raises(SettingsError, match=message):
        metrics.add(scores=scores, chosen=[], truth=truth)
    with pytest.raises(SettingsError, match="nothing to score"):
        metrics.result()


def test_a_repeated_class_is_refused():
    with pytest.raises(SettingsError, match="'cat' is listed twice"):
        TaggingMetrics(["cat", "Cat"])
