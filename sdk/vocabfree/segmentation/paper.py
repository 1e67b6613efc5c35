"""The three methods of section 5 of "Vocabulary-free Image Classification and Semantic Segmentation"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats, Pixels, softmax, unit
from vocabfree.encoder.clipseg import load_clipseg
from vocabfree.encoder.sam import SAM, load_sam
from vocabfree.errors import ModelError
from vocabfree.naming.choose import NO_NAME
from vocabfree.naming.paper import CAPTIONS
from vocabfree.runtime.workers import in_thread, loaded
from vocabfree.segmentation.choosing import logits_of
from vocabfree.segmentation.crops import around, encode_crops
from vocabfree.segmentation.dense import load_head
from vocabfree.segmentation.drawing import Mask
from vocabfree.segmentation.method import Method
from vocabfree.segmentation.painting import Painting
from vocabfree.segmentation.patches import Box, cut_boxes
from vocabfree.stores.protocol import Partition
from vocabfree.tasks.engine import Look, Seen
from vocabfree.tasks.namer import Namer

_GRIDS, _MAP = (2, 4, 8), 16
# Each grid with its shifts by half a cell.
CROPS: tuple[Box, ...] = tuple(
    (left / (2 * grid), top / (2 * grid), (left + 2) / (2 * grid), (top + 2) / (2 * grid))
    for grid in _GRIDS
    for top in range(2 * grid - 1)
    for left in range(2 * grid - 1)
)


@runtime_checkable
class OpenVocabularySegmenter(Protocol):
    """What `method="candidates"` hands its names to. It is called in worker threads, perhaps in several at once."""

    def logits(self, picture: Image.Image, names: Sequence[str]) -> Floats:
        """(names, rows, columns), over the whole RGB picture at any resolution. The highest wins a pixel."""


class _PaperMethod(Method):
    async def look(self, namer: Namer) -> Look[Image.Image]:
        return self._looking(namer, _whole, 1)

    async def _name(self, namer: Namer, vectors: Floats) -> tuple[list[str], Floats]:
        """A name and a score for each vector."""
        if self.labels:
            entries = await self._given(namer)
            shares = softmax(await in_thread("segmenting", logits_of, vectors, entries))
            return [entries[each].name for each in shares.argmax(axis=1)], shares.max(axis=1)
        namings = await (await _cased_or_bank(namer)).name(vectors, remember=False)
        return [each.label for each in namings], np.array([each.score for each in namings], np.float32)


class DenseCased(_PaperMethod):
    async def look(self, namer: Namer) -> Look[Image.Image]:
        return self._looking(namer, lambda picture, size: cut_boxes(picture, CROPS, size), len(CROPS))

    async def paint(self, namer: Namer, seen: Seen[Image.Image]) -> Painting:
        names, scores = await self._name(namer, cell_vectors(seen.vectors.pooled))
        return Painting(names, np.arange(_MAP**2, dtype=np.uint16).reshape(_MAP, _MAP), scores.reshape(_MAP, _MAP))


def cell_vectors(crops: Floats) -> Floats:
    """Equation 8: for each cell of the map, in reading order, the mean of the crops that contain it."""
    sums = np.zeros((_MAP, _MAP, crops.shape[-1]), np.float32)
    for vector, (left, top, right, bottom) in zip(crops, (np.array(CROPS) * _MAP).astype(int), strict=True):
        sums[top:bottom, left:right] += vector
    return unit(sums.reshape(_MAP**2, -1))


class SamCased(_PaperMethod):
    """A pixel is named after the smallest mask that has it, or else after the whole image."""

    async def look(self, namer: Namer) -> Look[Image.Image]:
        await loaded(load_sam, SAM, namer.settings.device)
        return await super().look(namer)

    async def paint(self, namer: Namer, seen: Seen[Image.Image]) -> Painting:
        indices, crops = await in_thread("sam", self._masks, namer, seen.kept)
        names, scores = await self._name(namer, await encode_crops(namer, crops))
        return Painting(names, indices, scores[indices])

    @staticmethod
    def _masks(namer: Namer, picture: Image.Image) -> tuple[Mask, list[Pixels]]:
        size = namer.engine.encoder.checkpoint.preprocessing.size
        indices, crops = np.zeros(picture.size[::-1], np.uint16), _whole(picture, size)
        for mask in load_sam(SAM, namer.settings.device).masks(picture):
            indices[mask] = len(crops)
            crops.append(around(picture, mask, size))
        return indices, crops


@dataclass(frozen=True)
class Candidates(_PaperMethod):
    segmenter: OpenVocabularySegmenter | str | None  # or a CLIPSeg model's name, or the dense head

    async def look(self, namer: Namer) -> Look[Image.Image]:
        await self._segmenter(namer)
        return await super().look(namer)

    async def paint(self, namer: Namer, seen: Seen[Image.Image]) -> Painting:
        names = self.labels or await self._candidates(namer, seen.vectors.pooled)
        if not names:
            return Painting.of_one(NO_NAME)
        return await in_thread("segmenting", _painted, await self._segmenter(namer), seen.kept, list(names))

    async def _candidates(self, namer: Namer, image: Floats) -> list[str]:
        chosen = await _cased_or_bank(namer)
        (pool,) = await chosen.pools(image)
        return list(pool.likeliest(len(pool.names) if chosen is namer else CAPTIONS)) if pool.names else []

    async def _segmenter(self, namer: Namer) -> OpenVocabularySegmenter:
        if isinstance(self.segmenter, str):
            return await loaded(load_clipseg, self.segmenter, namer.settings.device)
        return await loaded(load_head, namer.engine.encoder) if self.segmenter is None else self.segmenter


def _painted(segmenter: OpenVocabularySegmenter, picture: Image.Image, names: list[str]) -> Painting:
    logits = np.asarray(segmenter.logits(picture.copy(), names), np.float32)
    if logits.ndim != 3 or len(logits) != len(names) or not logits.size or not np.isfinite(logits.max(axis=0)).all():
        raise ModelError(
            f"{type(segmenter).__name__}.logits gave an array of shape {logits.shape} for {len(names)} names. "
            "It must be (names, rows, columns), with no NaN."
        )
    return Painting.of_shares(names, softmax(logits.transpose(1, 2, 0)).transpose(2, 0, 1))


def _whole(picture: Image.Image, size: tuple[int, int]) -> list[Pixels]:
    return cut_boxes(picture, [(0, 0, 1, 1)], size)


async def _cased_or_bank(namer: Namer) -> Namer:
    """CaSED needs captions. With none at all, the bank names the vectors, at the basic level unless asked otherwise."""
    settings = namer.settings
    if not settings.bank or settings.domains or await namer.store.counts(Partition(settings.namespace, "captions")):
        return namer
    basic = settings.overridden(granularity="basic" if settings.granularity == "auto" else None)
    return Namer(namer.engine, namer.store, namer.partitions, basic, "default")
