"""How well scores and chosen tags match the true tags of each image, with labels given or without."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from vocabfree.errors import SettingsError
from vocabfree.evaluation.datasets import TaggingSet
from vocabfree.evaluation.similarity import plain
from vocabfree.pipeline.results import Failure
from vocabfree.tagging.relations import senses_of
from vocabfree.tagging.results import Tag
from vocabfree.tagging.tagger import Tagger
from vocabfree.taxonomy.concepts import load_taxonomy, name_key

Flags = NDArray[np.bool_]

_TOP_TAGS = 10
_NOTHING = "There is nothing to score; add an image that has a true tag."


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
        true_tags = _true(truth, self._classes)
        self._rows.append((row, self._flags({plain(name) for name in chosen}), self._flags(true_tags)))

    def result(self) -> TaggingScores:
        """The scores so far; more images can follow."""
        if not any(truth.any() for _, _, truth in self._rows):
            raise SettingsError(_NOTHING)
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


class FoundTagScores(BaseModel):
    """Of the 10 best chosen tags of each image. A tag matches a class by name, synonym or narrower name."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    images: int
    recall_at_10: float
    """The percentage of all the true tags that are matched."""
    image_recall_at_10: float
    """The mean of that percentage over the images that have true tags."""
    precision: float
    """The percentage of the matched classes that are true. Tags that match no class are not judged."""
    tags_an_image: float


class FoundTagMetrics:
    """For tags that were found with no labels given. Synonyms are the bank's."""

    def __init__(self, classes: Sequence[str]) -> None:
        taxonomy = load_taxonomy()
        self._names = {
            plain(name): {name_key(name), *(name_key(taxonomy.names[each]) for each in senses_of(name, taxonomy))}
            for name in classes
        }
        self._counts: list[tuple[int, int, int, int]] = []

    def add(self, *, tags: Sequence[Tag], truth: Iterable[str]) -> None:
        """Count one image. `tags` are the chosen ones, best first."""
        said = {name_key(name) for tag in tags[:_TOP_TAGS] for name in (tag.label, *tag.broader)}
        matched, true_tags = {name for name, names in self._names.items() if names & said}, _true(truth, self._names)
        self._counts.append((len(matched & true_tags), len(true_tags), len(matched), len(tags[:_TOP_TAGS])))

    def result(self) -> FoundTagScores:
        """The scores so far; more images can follow."""
        right, true, matched, tags = np.array(self._counts).reshape(-1, 4).T
        if not true.any():
            raise SettingsError(_NOTHING)
        return FoundTagScores(
            images=len(true),
            recall_at_10=100 * right.sum() / true.sum(),
            image_recall_at_10=100 * np.mean(right[true > 0] / true[true > 0]),
            precision=100 * right.sum() / max(1, matched.sum()),
            tags_an_image=tags.mean(),
        )


async def evaluate_tagging(
    tagger: Tagger, tagged: TaggingSet, on_progress: Callable[[int], None] | None = None
) -> TaggingScores | FoundTagScores:
    """A tagger with labels must have all the set's classes. An unreadable image is an error, not a skipped row."""
    given, found = TaggingMetrics(tagged.classes), FoundTagMetrics(tagged.classes)
    async for item in tagger.stream([image.path for image in tagged.images]):
        if isinstance(item, Failure):
            raise item.error
        truth = tagged.images[item.index].tags
        if tagger.labels is None:
            found.add(tags=item.tags, truth=truth)
        else:
            chosen = [name for tag in item.tags for name in (tag.label, *tag.synonyms)]
            given.add(scores=item.scores, chosen=chosen, truth=truth)
        if on_progress:
            on_progress(1)
    return (found if tagger.labels is None else given).result()


def _true(truth: Iterable[str], classes: Iterable[str]) -> set[str]:
    true_tags = {plain(name) for name in truth}
    if unknown := true_tags.difference(classes):
        raise SettingsError(f"The true tag '{min(unknown)}' is not one of the classes; add it to them.")
    return true_tags


def _average_precision(scores: NDArray[np.float64], is_true: Flags) -> float:
    descending, true_descending = np.sort(-scores), np.sort(-scores[is_true])
    at_least_as_high = descending.searchsorted(true_descending, side="right")
    true_among_them = true_descending.searchsorted(true_descending, side="right")
    return float(np.mean(true_among_them / at_least_as_high))


def _f1(given_is_right: Flags, truth: Flags) -> float:
    return 100 * 2 * int(given_is_right.sum()) / (given_is_right.size + int(truth.sum()))
