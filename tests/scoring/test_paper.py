import numpy as np
import pytest

from vocabfree.arrays import unit
from vocabfree.papers.cased import _words, multimodal_scores
from vocabfree.scoring.candidates import Origin
from vocabfree.scoring.retrieval import Retrieved


def frequent_words(captions):
    vector, origin = np.ones(1, np.float32), Origin("web", 0, is_label=False)
    retrieved = [Retrieved(None, origin, vector, words, dict.fromkeys(words, vector), 2) for words in captions]
    return {column.name for column in _words(vector, retrieved, 100)}


def test_the_occurrence_filter():
    assert frequent_words([["dog", "park"], ["dog", "ball"]]) == {"dog"}
    assert frequent_words([["dog"], ["cat"]]) == {"dog", "cat"}


def test_scores_mix_the_image_and_the_centroid_seven_to_three():
    image, caption = candidates = np.eye(2, dtype=np.float32)
    assert multimodal_scores(image, np.stack([caption] * 10), candidates, 100) == pytest.approx([0.7, 0.3])


def test_scores_sum_to_one():
    vectors = unit(np.random.default_rng(0).standard_normal((16, 8), np.float32))
    assert multimodal_scores(vectors[0], vectors[1:11], vectors[11:], 100).sum() == pytest.approx(1)
