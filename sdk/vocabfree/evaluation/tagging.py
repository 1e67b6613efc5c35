"""How well scores and chosen tags match the true tags of each image, over a fixed list of classes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from vocabfree.errors import SettingsError
from vocabfree.evaluation.similarity import plain

Flags = NDArray[np.bool_]


class TaggingScores(BaseModel):
    """Percentages. Each F1 is micro-averaged: twice the right tags, over the tags given plus the true tags."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    images: int
    map: float
    """Mean average precision, over the classes that occur.

    A class ranks the images by score; its average precision is the mean, over its true images, of the precision among
    the images that score at least as high.
    """
    f1_at_3: float
    """F1 when each image is given its 3 best classes, earlier ones winning ties. Untagged images are left out."""
    f1_at_5: float
    """The same with 5."""
    f1: float
    """F1 of the chosen tags, over all images. Chosen tags that are not among the classes are not judged."""


class TaggingMetrics:
    """Keeps 10 bytes for each image and class, since average precision ranks all the images."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = [plain(name) for name in classes]
        if repeated := [name for name, count in Counter(self._classes).items() if count > 1]:
            raise SettingsError(f"The class '{repeated[0]}' is listed twice; list each once.")
        self._rows: list[tuple[NDArray[np.float64], Flags, Flags]] = []

    def add(self, *, scores: Mapping[str, float], chosen: Iterable[str], truth: Iterable[str]) -> None:
        """Count one image. `scores` has a score for every class."""
        score_of = {plain(name): score for name, score in scores.items()}
        row = np.array([score_of.get(name, np.nan) for name in self._classes], dtype=np.float64)
        if (unscored := np.flatnonzero(np.isnan(row))).size:
            raise SettingsError(f"The class '{self._classes[unscored[0]]}' has no score; score every class.")
        true_tags = {plain(name) for name in truth}
        if unknown := true_tags.difference(self._classes):
            raise SettingsError(f"The true tag '{min(unknown)}' is not one of the classes; add it to them.")
        self._rows.append((row, self._flags({plain(name) for name in chosen}), self._flags(true_tags)))

    def result(self) -> TaggingScores:
        """The scores so far; more images can follow."""
        if not any(truth.any() for _, _, truth in self._rows):
            raise SettingsError("There is nothing to score; add an image that has a true tag.")
        scores, chosen, truth = (np.stack(part) for part in zip(*self._rows, strict=True))
        precisions = [_average_precision(scores[:, i], truth[:, i]) for i in np.flatnonzero(truth.any(axis=0))]
        tagged = truth.any(axis=1)
        best = np.argsort(-scores[tagged], axis=1, kind="stable")
        return TaggingScores(
            images=len(self._rows),
            map=100 * float(np.mean(precisions)),
            f1_at_3=_f1(np.take_along_axis(truth[tagged], best[:, :3], axis=1), truth),
            f1_at_5=_f1(np.take_along_axis(truth[tagged], best[:, :5], axis=1), truth),
            f1=_f1(truth[chosen], truth),
        )

    def _flags(self, names: set[str]) -> Flags:
        return np.array([name in names for name in self._classes], dtype=bool)


def _average_precision(scores: NDArray[np.float64], is_true: Flags) -> float:
    descending, true_descending = np.sort(-scores), np.sort(-scores[is_true])
    at_least_as_high = descending.searchsorted(true_descending, side="right")
    true_among_them = true_descending.searchsorted(true_descending, side="right")
    return float(np.mean(true_among_them / at_least_as_high))


def _f1(given_is_right: Flags, truth: Flags) -> float:
    return 100 * 2 * int(given_is_right.sum()) / (given_is_right.size + int(truth.sum()))
