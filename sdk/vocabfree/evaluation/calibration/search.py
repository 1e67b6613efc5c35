"""The two ways in which a profile's numbers are fitted: a search on a task's metric, and maximum likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocabfree.classification.classifier import Classifier
from vocabfree.models.profile import Profile
from vocabfree.pipeline.task import Options

OnStep = Callable[[str], None]

_ROUNDS = 3
_LEAST_GAIN = 0.1  # in points: less than this is noise, and the number stays as it is
_BINS = 10


class Samples(ABC):
    """One task's side of calibration. A sample is what it keeps of an image, so that each is encoded once."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self.options = options

    async def profile(self) -> Profile:
        return (await Classifier.open(**self.options)._namer()).profile

    @abstractmethod
    def read(self, folder: Path) -> object: ...

    @abstractmethod
    async def encode(self, folder: Path, on_step: OnStep) -> list[Any]: ...

    @abstractmethod
    async def fit(self, profile: Profile, sets: list[list[Any]], on_step: OnStep) -> Profile: ...

    @abstractmethod
    async def judge(self, profile: Profile, samples: list[Any]) -> dict[str, float]: ...


def changed(profile: Profile, values: Mapping[str, float]) -> Profile:
    """Raises `ValueError` for a value that a profile cannot have."""
    return Profile.model_validate(dict(profile) | {name: float(f"{value:.4g}") for name, value in values.items()})


async def search(
    profile: Profile,
    steps: Mapping[str, float],
    measure: Callable[[Profile], Awaitable[float]],
    on_step: OnStep,
    least_gain: float = _LEAST_GAIN,
) -> Profile:
    """Coordinate ascent: each number moves by its step for as long as that raises `measure`."""
    best, since_gain = await measure(profile), 0
    for name in [*steps] * _ROUNDS:
        on_step(f"Fitting {name}")
        start = profile
        for step in (steps[name], -steps[name]):
            while (trial := _moved(profile, name, step)) and (score := await measure(trial)) > best + least_gain:
                profile, best = trial, score
            if profile is not start:
                break
        since_gain = since_gain + 1 if profile is start else 1
        if since_gain == len(steps):
            break
    return profile


def _moved(profile: Profile, name: str, step: float) -> Profile | None:
    try:
        return changed(profile, {name: getattr(profile, name) + step})
    except ValueError:
        return None


def most_likely(
    profile: Profile,
    names: Sequence[str],
    chances: Callable[[Profile], ArrayLike],
    truth: ArrayLike,
    weights: ArrayLike = 1,
) -> Profile:
    """The numbers under which `chances` best predicts `truth`. A wide normal prior holds each near its old value."""
    from scipy.optimize import minimize

    start = np.array([getattr(profile, name) for name in names])

    def loss(values: NDArray[np.float64]) -> float:
        predicted = np.clip(chances(profile.model_copy(update=dict(zip(names, values, strict=True)))), 1e-6, 1 - 1e-6)
        surprise = -np.log(np.where(truth, predicted, 1 - predicted))
        return float((surprise * weights).sum() + np.square((values - start) / np.maximum(np.abs(start), 1)).sum() / 2)

    return changed(profile, dict(zip(names, minimize(loss, start, method="Powell").x, strict=True)))


def calibration_error(scores: ArrayLike, are_right: ArrayLike) -> float:
    """Over ten equal ranges of score: the gap between the mean score and the share that is right, weighted by count."""
    values = np.ravel(scores)
    gaps = np.bincount(np.minimum(values * _BINS, _BINS - 1).astype(int), values - np.ravel(are_right))
    return float(np.abs(gaps).sum() / len(values))
