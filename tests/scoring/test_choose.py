import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoring.pools import PARENTS, PROFILE, pool, with_clarity
from vocabfree.scoring.decision import choose, decided, describe

any_pool = st.fixed_dictionaries({name: st.floats(-20, 20) for name in PARENTS}).map(lambda logits: pool(**logits))


def answer(pool, granularity="auto", pins=None):
    return describe(decided(pool, choose(pool, PROFILE, granularity), PROFILE), 0, pins or {})


@pytest.mark.parametrize(("granularity", "label"), [("coarse", "animal"), ("basic", "dog"), ("fine", "beagle")])
def test_granularities(granularity, label):
    assert answer(pool(beagle=5, dog=2), granularity).label == label


def test_broader_is_the_chain():
    assert answer(pool(beagle=5)).broader == ("dog", "animal")


def test_evidence_split_between_siblings_gives_their_parent():
    split = pool(beagle=1, basset=1, pug=1, dog=0.9)
    assert answer(split).label == "dog"
    assert answer(split, "fine").label in ("beagle", "basset", "pug")


def test_siblings_together_outweigh_a_stronger_stranger():
    assert answer(pool(beagle=1, basset=1, pug=1, cat=1.5), "basic").label == "dog"


def test_an_unclear_image_is_not_confident_whatever_its_shares():
    assert answer(pool(beagle=9)).confident
    assert not answer(with_clarity(pool(beagle=9), 1)).confident


def test_pins_merge_candidates():
    naming = answer(pool(beagle=3, basset=2), pins={"beagle": "hound", "basset": "hound"})
    assert (naming.label, naming.memory) == ("hound", "pinned")
    assert not {"beagle", "basset"} & {each.label for each in naming.candidates}
    assert [each.label for each in naming.candidates].count("hound") == 1


def test_merged_rivals_are_still_best_first():
    naming = answer(pool(car=5, cat=3, beagle=2.9, basset=2.9), pins={"beagle": "hound", "basset": "hound"})
    assert [each.label for each in naming.candidates[:3]] == ["car", "hound", "cat"]


def test_with_every_name_ruled_out_the_label_is_still_a_string():
    nothing = pool().without([True] * 8)
    assert (answer(nothing).label, answer(nothing).confident) == ("unknown", False)


@given(any_pool, st.sampled_from(["auto", "coarse", "basic", "fine"]), st.floats(-100, 100))
def test_scores_are_probabilities(pool, granularity, clarity):
    naming = answer(with_clarity(pool, clarity), granularity)
    assert 0 <= naming.score <= 1
    assert naming.candidates[0].label == naming.label
    assert sum(each.score for each in naming.candidates) <= 1 + 1e-5


@given(any_pool, st.sampled_from(["auto", "coarse", "basic", "fine"]))
def test_a_name_that_is_ruled_out_is_never_given(pool, granularity):
    [first] = choose(pool, PROFILE, granularity)
    assert choose(pool.without(np.arange(pool.names.size) == first), PROFILE, granularity)[0] != first
