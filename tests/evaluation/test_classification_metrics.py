import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from evaluation.spelling import shared_letters
from vocabfree.errors import SettingsError
from vocabfree.evaluation import ClassificationMetrics, exact_similarity

NAMES = ["cat", "dog", "hot dog", "red car", "car", "?"]
pair_lists = st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(NAMES)), min_size=1, max_size=40)
matchings = st.sampled_from(["one-to-one", "many-to-one"])


def score(pairs, similarity=shared_letters, **options):
    metrics = ClassificationMetrics(similarity=similarity, **options)
    for predicted, truth in pairs:
        metrics.add(predicted=predicted, truth=truth)
    return metrics.result()


def figures(scores):
    return scores.model_dump(exclude={"images"})


def test_a_worked_example():
    pairs = [("Hot_Dog", "hot dog"), ("dog", "hot dog"), ("dog", "hot  dog"), ("T-shirt", "tshirt")]
    scores = score(pairs, exact_similarity)
    assert scores.model_dump() == {"images": 4, "cluster_accuracy": 75, "semantic_iou": 75, "semantic_similarity": 25}
    assert score(pairs, matching="many-to-one").cluster_accuracy == 100
    with pytest.raises(ValidationError):
        scores.images = 5


@given(pair_lists, matchings)
def test_bounds(pairs, matching):
    assert all(0 <= value <= 100 for value in figures(score(pairs, matching=matching)).values())


@given(pair_lists, matchings)
def test_a_perfect_prediction_scores_100(pairs, matching):
    assert set(figures(score([(truth, truth) for _, truth in pairs], matching=matching)).values()) == {100}


@given(pair_lists, matchings, st.data())
def test_order_does_not_matter(pairs, matching, data):
    shuffled = data.draw(st.permutations(pairs))
    assert figures(score(shuffled, matching=matching)) == pytest.approx(figures(score(pairs, matching=matching)))


@given(pair_lists, matchings, st.permutations(NAMES))
def test_renaming_the_clusters_keeps_their_accuracy(pairs, matching, new_names):
    renamed = [(new_names[NAMES.index(predicted)], truth) for predicted, truth in pairs]
    assert score(renamed, matching=matching).cluster_accuracy == score(pairs, matching=matching).cluster_accuracy


@given(st.lists(pair_lists, min_size=1, max_size=3))
def test_batches_equal_the_whole(batches):
    metrics, seen = ClassificationMetrics(similarity=shared_letters), []
    for batch in batches:
        for predicted, truth in batch:
            metrics.add(predicted=predicted, truth=truth)
        seen += batch
        assert metrics.result() == score(seen)


@given(pair_lists)
def test_many_to_one_is_never_below_one_to_one(pairs):
    assert score(pairs, matching="many-to-one").cluster_accuracy >= score(pairs).cluster_accuracy


@given(pair_lists)
def test_an_identity_similarity_gives_plain_accuracy(pairs):
    accuracy = 100 * np.mean([predicted == truth for predicted, truth in pairs])
    assert score(pairs, exact_similarity).semantic_similarity == pytest.approx(accuracy)


@given(pair_lists)
def test_sparse_matching_equals_the_dense_one(pairs):
    counts = contingency_matrix(*zip(*pairs, strict=True))
    best = counts[linear_sum_assignment(counts, maximize=True)].sum()
    assert score(pairs).cluster_accuracy == pytest.approx(100 * best / len(pairs))


def test_a_name_for_every_image_needs_no_dense_matrix():
    pairs = [(f"name {i}", f"label {i % 2000}") for i in range(100_000)]
    assert score(pairs, exact_similarity).cluster_accuracy == 2


def test_bad_use():
    with pytest.raises(SettingsError, match="nothing to score"):
        score([])
    with pytest.raises(SettingsError, match="'greedy'"):
        ClassificationMetrics(matching="greedy")
