import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from evaluation.spelling import shared_letters
from vocabfree.errors import SettingsError
from vocabfree.evaluation import SegmentationMetrics, exact_similarity

CLASSES = ["background", "cat", "dog", "cart"]
LABELS = ["dog", "cats", "cat", "grass", "background"]

masks = arrays(np.uint8, (3, 4), elements=st.integers(0, len(LABELS) - 1))
truths = arrays(np.uint8, (3, 4), elements=st.sampled_from([1, 2, 3, 0, 255]))
image_lists = st.lists(st.tuples(masks, truths), min_size=1, max_size=4).filter(
    lambda images: any(np.isin(truth, [1, 2, 3]).any() for _, truth in images)
)


def score(images, labels=LABELS, classes=CLASSES, similarity=shared_letters, background=False):
    metrics = SegmentationMetrics(classes, similarity=similarity, background=background)
    for mask, truth in images:
        metrics.add(mask=mask, labels=labels, truth=truth)
    return metrics.result().model_dump(exclude={"images"})


def test_a_worked_example():
    # The cat is called cat, cats, cats, dog; the dog, dog; the background, cat, grass; a void pixel, dog.
    image = ([[2, 1, 1, 0, 0, 0, 2, 3, 0]], [[1, 1, 1, 1, 2, 2, 0, 0, 255]])
    soft_cat = 1 + 2 * 0.75

    def means(**fractions):
        return pytest.approx({name: 100 * np.mean(values) for name, values in fractions.items()})

    recalls = {"hard_recall": [1 / 4, 1], "soft_recall": [soft_cat / 4, 1]}
    assert score([image]) == means(
        hard_jaccard=[1 / 4, 2 / 3],
        soft_jaccard=[soft_cat / 4, 2 / 3],
        nearest_jaccard=[3 / 4, 2 / 3],
        overlap_jaccard=[3 / 4, 2 / 3],
        **recalls,
    )
    # "grass" goes to the background under both renamings; "cat" ties in overlap, and the lower index wins.
    assert score([image], background=True) == means(
        hard_jaccard=[1 / 5, 2 / 3],
        soft_jaccard=[soft_cat / 5, 2 / 3],
        nearest_jaccard=[3 / 5, 2 / 3],
        overlap_jaccard=[2 / 4, 2 / 3],
        **recalls,
    )


def test_nearest_chooses_among_the_classes_in_the_image():
    scores = score([([[0, 1]], [[3, 2]])], labels=["cat", "dog"])
    assert (scores["hard_jaccard"], scores["nearest_jaccard"]) == (50, 100)


def test_soft_recall_weighs_images_and_hard_recall_pixels():
    scores = score([([[0, 0, 0]], [[2, 2, 2]]), ([[3]], [[2]])], similarity=exact_similarity)
    assert (scores["hard_recall"], scores["soft_recall"]) == (75, 50)


def test_negative_similarity_counts_as_zero():
    assert score([([[3]], [[1]])], similarity=lambda a, b: exact_similarity(a, b) * 2 - 1)["soft_jaccard"] == 0


def test_names_that_repeat_are_one_name():
    scores = score([([[0, 1, 1]], [[1, 1, 2]])], labels=["Sea_Lion", "sea lion"], classes=["-", "sea lion", "SEA LION"])
    assert set(scores.values()) == {100}


def test_255_is_a_class_when_there_are_that_many():
    classes = [f"class {i}" for i in range(300)]
    assert score([([[0, 0, 0]], [[255, 299, 65535]])], ["class 255"], classes)["hard_jaccard"] == 25


@given(image_lists, st.booleans())
def test_bounds(images, background):
    scores = score(images, background=background)
    assert all(0 <= value <= 100 for value in scores.values())
    assert scores["hard_jaccard"] <= min(scores["soft_jaccard"], scores["hard_recall"])


@given(image_lists, st.booleans())
def test_a_perfect_prediction_scores_100(images, background):
    perfect = [(truth % 255, truth) for _, truth in images]
    assert set(score(perfect, labels=CLASSES, background=background).values()) == {100}


@given(image_lists, st.booleans(), st.permutations(range(len(LABELS))))
def test_the_order_of_images_and_labels_does_not_matter(images, background, order):
    reordered = [(np.argsort(order)[mask], truth) for mask, truth in reversed(images)]
    scores = score(reordered, labels=[LABELS[i] for i in order], background=background)
    assert scores == pytest.approx(score(images, background=background))


@given(image_lists, st.booleans())
def test_overlap_ignores_what_the_names_are(images, background):
    renamed = score(images, labels=list("vwxyz"), background=background)
    assert renamed["overlap_jaccard"] == score(images, background=background)["overlap_jaccard"]


@given(image_lists, image_lists)
def test_batches_equal_the_whole(first, second):
    metrics, seen = SegmentationMetrics(CLASSES, similarity=shared_letters), []
    for batch in (first, second):
        for mask, truth in batch:
            metrics.add(mask=mask, labels=LABELS, truth=truth)
        seen += batch
        assert metrics.result().model_dump() == {"images": len(seen), **score(seen)}


@given(image_lists, st.booleans())
def test_soft_equals_hard_under_an_identity_similarity(images, background):
    scores = score(images, similarity=exact_similarity, background=background)
    assert scores["soft_jaccard"] == scores["hard_jaccard"]
    # The two recalls pool images differently, so they coincide on one image.
    joined = score([np.concatenate(images, axis=1)], similarity=exact_similarity, background=background)
    assert joined["soft_recall"] == joined["hard_recall"] == scores["hard_recall"]


@pytest.mark.parametrize(
    ("mask", "truth", "message"),
    [
        ([[0, 0]], [[1], [1]], r"shape \(1, 2\) and the true mask \(2, 1\)"),
        ([[5]], [[1]], "value 5, but there are 5 labels"),
        ([[-1]], [[1]], "value -1"),
        ([[0]], [[4]], "value 4, but there are 4 classes"),
        ([[0.5]], [[1]], "integer indices"),
    ],
)
def test_a_bad_mask_is_refused_and_not_counted(mask, truth, message):
    metrics = SegmentationMetrics(CLASSES, similarity=exact_similarity)
    with pytest.raises(SettingsError, match=message):
        metrics.add(mask=mask, labels=LABELS, truth=truth)
    with pytest.raises(SettingsError, match="nothing to score"):
        metrics.result()
