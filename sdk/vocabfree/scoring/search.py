"""From the cosines of a search's hits to the probability that each fits the query."""

import math

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Floats, sigmoid
from vocabfree.models.profile import Profile
from vocabfree.scoring.decision import SUREST_GUESS

_USUAL_SIZE = 300  # of the folders that the profile is fitted on


def pair_chances(cosines: Floats | np.float32, profile: Profile) -> NDArray[np.float64]:
    """P(an image shows what a text says), from their cosine alone."""
    return sigmoid(profile.search_slope * (cosines - profile.search_even))


def text_scores(cosines: Floats, searched: int, profile: Profile) -> NDArray[np.float64]:
    """(hits,): P(any of the `searched` images fits) * P(this one does).

    The best of n unrelated images lies about sqrt(2 ln n) standard deviations above their mean. So the larger the
    collection, the nearer its best image must be to show that the thing is there at all.
    """
    lift = profile.search_spread * (_expected_best(searched) - _expected_best(_USUAL_SIZE))
    return SUREST_GUESS * pair_chances(cosines.max(initial=-1) - lift, profile) * pair_chances(cosines, profile)


def image_scores(cosines: Floats, profile: Profile) -> NDArray[np.float64]:
    """(hits,): a logistic function that is a half where two images begin to look alike, and 0.99 where they do."""
    slope = math.log(SUREST_GUESS / (1 - SUREST_GUESS)) / max(profile.alike - profile.unlike, 1e-3)
    return SUREST_GUESS * sigmoid(slope * (cosines - profile.unlike))


def _expected_best(count: int) -> float:
    return math.sqrt(2 * math.log(max(count, 1)))
