"""How well masks with freely chosen names match true masks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict

from vocabfree.arrays import Indices
from vocabfree.errors import SettingsError
from vocabfree.evaluation.datasets import SegmentationSet, read_mask
from vocabfree.evaluation.similarity import NameSimilarity, SentenceSimilarity, exact_similarity, plain
from vocabfree.pipeline.results import Failure
from vocabfree.segmentation.segmenter import Segmenter

_VOID_VALUES = (255, 65535)


class SegmentationScores(BaseModel):
    """Percentages, each a mean over the classes that occur in the true masks. Index 0 is never such a class.

    A class's pixels are pooled over all images, except in `soft_recall`. Negative similarities count as 0.
    """

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    images: int
    hard_jaccard: float
    """Pixels of the class given exactly its name, over pixels that are of the class or given its name."""
    soft_jaccard: float
    """As hard Jaccard, but each pixel of the class earns the similarity of its name to the class's."""
    nearest_jaccard: float
    """Hard Jaccard after renaming each name to the most similar class among those in the same image."""
    overlap_jaccard: float
    """Hard Jaccard after renaming each name to the class that it covers most in the same image."""
    hard_recall: float
    """Pixels of the class given exactly its name, over pixels of the class."""
    soft_recall: float
    """The mean similarity of the names on a class's pixels, taken in each image, then averaged over its images."""


class SegmentationMetrics:
    """Keeps a few sums a class, and no pixels.

    Value i of a true mask is `classes[i]`; 255 and 65535 are left unscored, unless there are that many classes.
    Index 0 is unlabelled and unscored by default. With `background` it is known to hold none of the classes: naming a
    class there is an error, and the nearest and overlap renamings may send a name to it.
    """

    def __init__(
        self, classes: Sequence[str], *, background: bool = False, similarity: NameSimilarity | None = None
    ) -> None:
        self._classes, self._class_of_value = _distinct(classes)
        if len(self._classes) < 2:
            raise SettingsError("classes needs a name for index 0, such as 'background', and at least one class.")
        self._background = background
        self._similarity = similarity or SentenceSimilarity()
        self._images = 0
        # Pixels rightly and wrongly given to each class, with a row for the hard, nearest and overlap renamings.
        self._hits, self._false_alarms = np.zeros((2, 3, len(self._classes)))
        self._area, self._soft_hits, self._soft_recalls, self._appearances = np.zeros((4, len(self._classes)))

    def add(self, *, mask: ArrayLike, labels: Sequence[str], truth: ArrayLike) -> None:
        """Count one image: `mask` and `truth` are (height, width) integers, and value i of `mask` is `labels[i]`."""
        names, name_of_value = _distinct(labels)
        pixels = self._count_pixels(np.asarray(mask), name_of_value, np.asarray(truth))
        present = np.flatnonzero(pixels.sum(axis=0))
        if present.size:
            self._accumulate(names, pixels, present)
        self._images += 1

    def result(self) -> SegmentationScores:
        """The scores so far; more images can follow."""
        occurring = np.flatnonzero(self._area[1:]) + 1
        if not occurring.size:
            raise SettingsError("There is nothing to score; add an image whose true mask has a class above index 0.")

        def mean_ratio(parts: NDArray[np.float64], wholes: NDArray[np.float64]) -> float:
            return 100 * float(np.mean(parts[occurring] / wholes[occurring]))

        hits, unions = self._hits, self._area + self._false_alarms
        return SegmentationScores(
            images=self._images,
            hard_jaccard=mean_ratio(hits[0], unions[0]),
            soft_jaccard=mean_ratio(self._soft_hits, unions[0]),
            nearest_jaccard=mean_ratio(hits[1], unions[1]),
            overlap_jaccard=mean_ratio(hits[2], unions[2]),
            hard_recall=mean_ratio(hits[0], self._area),
            soft_recall=mean_ratio(self._soft_recalls, self._appearances),
        )

    def _count_pixels(self, mask: NDArray[Any], name_of_value: Indices, truth: NDArray[Any]) -> Indices:
        """How many scored pixels each name has in each class."""
        if mask.ndim != 2 or mask.shape != truth.shape:
            raise SettingsError(
                f"The mask has shape {mask.shape} and the true mask {truth.shape}; "
                "both must be the (height, width) of the upright image."
            )
        value_count = len(self._class_of_value)
        labelled = ~np.isin(truth, [void for void in _VOID_VALUES if void >= value_count])
        name_at = _look_up(name_of_value, mask, "The mask", "labels")[labelled]
        class_at = _look_up(self._class_of_value, truth[labelled], "The true mask", "classes")
        shape = (int(name_of_value.max(initial=0)) + 1, len(self._classes))
        pixels = np.bincount(name_at * shape[1] + class_at, minlength=shape[0] * shape[1]).reshape(shape)
        if not self._background:
            pixels[:, 0] = 0
        return pixels

    def _accumulate(self, names: list[str], pixels: Indices, present: Indices) -> None:
        similarity = self._similarity(names, [self._classes[index] for index in present])
        every_class = np.arange(len(self._classes))
        nearest = present[similarity.argmax(axis=1), None] == every_class
        overlap = pixels.argmax(axis=1)[:, None] == every_class
        stands_for = np.stack([exact_similarity(names, self._classes) > 0, nearest, overlap])  # (3, names, classes)
        self._hits += (stands_for * pixels).sum(axis=1)
        self._false_alarms += (stands_for * (pixels.sum(axis=1, keepdims=True) - pixels)).sum(axis=1)

        area = pixels[:, present].sum(axis=0)
        soft_hits = (pixels[:, present] * similarity.clip(0, 1)).sum(axis=0)
        self._area[present] += area
        self._soft_hits[present] += soft_hits
        self._soft_recalls[present] += soft_hits / area
        self._appearances[present] += 1


async def evaluate_segmentation(
    segmenter: Segmenter, masked: SegmentationSet, *, background: bool, on_progress: Callable[[int], None]
) -> SegmentationScores:
    """An unreadable image is an error, not a skipped row."""
    metrics = SegmentationMetrics(masked.classes, background=background)
    async for item in segmenter.stream([image.path for image in masked.images]):
        if isinstance(item, Failure):
            raise item.error
        mask_path = masked.images[item.index].mask_path
        try:
            metrics.add(mask=item.mask, labels=item.labels, truth=read_mask(mask_path))
        except SettingsError as error:
            raise SettingsError(f"{mask_path}: {error}") from error
        on_progress(1)
    return metrics.result()


def _distinct(names: Sequence[str]) -> tuple[list[str], Indices]:
    """The different names, and where each of `names` is among them."""
    position_of: dict[str, int] = {}
    positions = [position_of.setdefault(plain(name), len(position_of)) for name in names]
    return list(position_of), np.array(positions, dtype=np.intp)


def _look_up(table: Indices, values: NDArray[Any], what: str, listed_in: str) -> Indices:
    if values.dtype.kind not in "iu":
        raise SettingsError(f"{what} holds {values.dtype} values; it must hold integer indices into {listed_in}.")
    unlisted = values[(values < 0) | (values >= len(table))]
    if unlisted.size:
        raise SettingsError(
            f"{what} holds the value {unlisted[0]}, but there are {len(table)} {listed_in}; "
            f"list a name for every value, starting with 0."
        )
    return np.asarray(table[values])
