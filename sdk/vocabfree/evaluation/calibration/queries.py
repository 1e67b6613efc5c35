"""Fitting the numbers behind a search's scores, with the classes of tagged folders as queries."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Flags, Floats
from vocabfree.evaluation.calibration.search import calibration_error, changed, most_likely
from vocabfree.models.profile import Profile
from vocabfree.scoring.search import pair_chances, text_scores

_HITS = 10


class Pairs(NamedTuple):
    """Both are (queries, images)."""

    cosines: Floats
    fits: Flags


def fit_queries(profile: Profile, sets: Sequence[Pairs]) -> Profile:
    cosines, fits = (np.concatenate([each.ravel() for each in column]) for column in zip(*sets, strict=True))
    if fits.all() or not fits.any():
        return profile
    spreads = [row[~own].std() for each in sets for row, own in zip(*each, strict=True) if not own.all()]
    # The start must be near: another encoder's cosines may all lie where the old curve is flat.
    profile = changed(profile, {"search_spread": fmean(spreads), "search_even": float(np.median(cosines[fits]))})
    return most_likely(profile, ("search_slope", "search_even"), lambda trial: pair_chances(cosines, trial), fits)


def judge_queries(profile: Profile, pairs: Pairs) -> dict[str, float]:
    """Over the first hits of each query."""
    best = np.argsort(-pairs.cosines, axis=1)[:, :_HITS]
    cosines, fits = (np.take_along_axis(each, best, axis=1) for each in (pairs.cosines, pairs.fits))
    scores = [text_scores(row, pairs.cosines.shape[1], profile) for row in cosines]
    return {"search_error": calibration_error(scores, fits)}
