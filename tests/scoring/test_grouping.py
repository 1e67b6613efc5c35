import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scoring.pools import PROFILE
from vocabfree.arrays import unit
from vocabfree.scoring.grouping import group


def classes(count, size, seed=0):
    """Images of `count` classes, of which one in five prefers its class's second name."""
    random = np.random.default_rng(seed)
    truth = np.repeat(np.arange(count), size)
    images = unit(random.standard_normal((count, 64))[truth] + 0.35 * random.standard_normal((len(truth), 64)))
    odd = np.arange(len(truth)) % 5 == 4
    shares = [{f"{'ba'[not o]}{c}": 0.6, f"{'ab'[not o]}{c}": 0.4} for c, o in zip(truth, odd, strict=True)]
    return images, shares, truth


def test_each_class_becomes_one_group():
    images, shares, truth = classes(7, 10)
    assert sorted(sorted(each.tolist()) for each in group(images, shares, PROFILE)) == [
        np.flatnonzero(truth == each).tolist() for each in range(7)
    ]


def test_images_that_differ_stay_apart_though_they_share_a_rival():
    images = np.eye(8, dtype=np.float32)
    assert len(group(images, [{f"own {number}": 0.6, "common": 0.4} for number in range(8)], PROFILE)) == 8


def test_look_alikes_with_different_names_stay_apart():
    images = unit(np.ones((8, 4), np.float32))
    assert len(group(images, [{f"own {number}": 1.0} for number in range(8)], PROFILE)) == 8


@given(st.lists(st.dictionaries(st.sampled_from("abcd"), st.floats(1e-6, 1)), min_size=1, max_size=12))
def test_every_image_is_in_one_group(shares):
    images = unit(np.random.default_rng(0).random((len(shares), 4), np.float32))
    assert sorted(np.concatenate(group(images, shares, PROFILE)).tolist()) == list(range(len(shares)))


def test_no_all_pairs_matrix_even_for_one_big_class():
    images, shares, _ = classes(1, 10_000)
    tracemalloc.start()
    groups = group(images, shares, PROFILE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(groups[0]) > 9_700
    assert peak < 40e6  # all pairs would take 400 MB
