"""Fitting the numbers that name images after example photos, on lessons that are drawn from labelled folders."""

from collections.abc import Sequence
from itertools import product
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Flags, Floats, sigmoid, top_indices
from vocabfree.evaluation.calibration.search import most_likely
from vocabfree.models.base import Encoder
from vocabfree.models.profile import Profile
from vocabfree.scoring.examples import (
    KNOWN_WEIGHTS,
    NEAREST,
    Comparison,
    Exemplar,
    compare,
    known_inputs,
    known_log_odds,
    label_shares,
)
from vocabfree.taxonomy.bank import semantic_basis
from vocabfree.taxonomy.vectors import name_cache

_SHOTS = (1, 3)
_MOST_TESTS = 300  # of a lesson
_UNKNOWN_ODDS = 4  # the prior: an image is this much likelier to show an untaught thing than a taught one
_MOST_WRONGLY_CORRECTED = 0.01  # of a set's images, with one correction for every second class


class Lesson(NamedTuple):
    """Some classes of a set, taught from their first images, and tried on the later images of all its classes."""

    found: Comparison
    is_true: Flags  # (images, NEAREST): the example's label is the image's
    is_known: Flags  # (images,)


def lesson(
    images: Floats, labels: Sequence[str], shots: int, every: int, codes: bool, encoder: Encoder, profile: Profile
) -> Lesson | None:
    """One class in `every` is taught, under its name or a code. None if the classes have too few images."""
    classes, truth = np.unique(labels, return_inverse=True)
    places = np.array([(truth[:image] == each).sum() for image, each in enumerate(truth)])
    taught, tests = (
        np.flatnonzero((places < shots) & (truth % every == 0)),
        np.flatnonzero(places >= max(_SHOTS))[:_MOST_TESTS],
    )
    if not len(tests):
        return None
    names = [f"SKU {number:04}" if codes else name.replace("_", " ") for number, name in enumerate(classes)]
    rows = taught[top_indices(images[tests] @ images[taught].T, NEAREST)]
    nearest = [[Exemplar(str(row), names[truth[row]], images[row], 0) for row in near] for near in rows]
    owners = np.pad(truth[rows], ((0, 0), (0, NEAREST - rows.shape[1])), constant_values=-1)
    texts = name_cache(encoder).embed(names, ("a photo of a {}",))[owners]
    found = compare(images[tests], nearest, texts, semantic_basis(encoder), profile)
    return Lesson(found, owners == truth[tests, None], truth[tests] % every == 0)


def fit_examples(profile: Profile, sets: Sequence[tuple[Floats, Sequence[str]]], encoder: Encoder) -> Profile:
    def lessons(trial: Profile, every: Sequence[int], shots: Sequence[int] = _SHOTS) -> list[Lesson]:
        ways = list(product(shots, every, (False, True)))
        made = (lesson(images, labels, *way, encoder, trial) for images, labels in sets for way in ways)
        return [each for each in made if each is not None]

    def true_shares(trial: Profile, closed: list[Lesson]) -> Floats:
        return np.concatenate([(label_shares(each.found, trial) * each.is_true).sum(axis=1) for each in closed])

    if not (closed := lessons(profile, [1])):
        return profile
    trials = [profile.model_copy(update={"example_ridge": profile.example_ridge * factor}) for factor in (1, 0.5, 2)]
    profile = max(trials, key=lambda trial: np.log(true_shares(trial, lessons(trial, [1], [3])) + 1e-3).mean())
    closed, names = lessons(profile, [1]), ("example_scale", "text_scale")
    profile = most_likely(profile, names, lambda trial: true_shares(trial, closed) + 1e-3, True)

    half = lessons(profile, [2])
    opened = half + lessons(profile, [1000])  # the second have one class each
    inputs, right = (np.concatenate(part) for part in zip(*(_answers(each, profile) for each in opened), strict=True))
    weights = np.concatenate(list(map(_weights, opened)))
    profile = most_likely(profile, KNOWN_WEIGHTS, lambda trial: sigmoid(known_log_odds(inputs, trial)), right, weights)

    answers = [_answers(each, profile) for each in half if each.found.shots.max() == 1]
    limits = [
        np.quantile(np.where(right, -np.inf, known_log_odds(inputs, profile)).clip(-10), 1 - _MOST_WRONGLY_CORRECTED)
        for inputs, right in answers
    ]
    return profile.model_copy(update={"correction_prior": round(min(-float(max(limits)), 0), 2)})


def judge_examples(profile: Profile, images: Floats, labels: Sequence[str], encoder: Encoder) -> dict[str, float]:
    """From three photos a class: the accuracy, and with every second class untaught, how many are accepted."""
    closed, half = (lesson(images, labels, 3, every, False, encoder, profile) for every in (1, 2))
    if closed is None or half is None or half.is_known.all() or not half.is_known.any():
        return {}
    inputs, right = _answers(half, profile)
    accepted = known_log_odds(inputs, profile) >= 0
    return {
        "example_accuracy": 100 * fmean(_answers(closed, profile)[1]),
        "unknown_accepted": 100 * fmean(accepted[~half.is_known]),
        "known_accepted": 100 * fmean((accepted & right)[half.is_known]),
    }


def _answers(taught: Lesson, profile: Profile) -> tuple[NDArray[np.float64], Flags]:
    shares = label_shares(taught.found, profile)
    return known_inputs(taught.found, shares), taught.is_true[np.arange(len(shares)), shares.argmax(axis=1)]


def _weights(taught: Lesson) -> NDArray[np.float64]:
    """So that every lesson has the prior's odds, and one of few known images counts for little."""
    known, unknown = taught.is_known.sum(), (~taught.is_known).sum()
    return np.where(taught.is_known, 1, _UNKNOWN_ODDS * known / max(int(unknown), 1))
