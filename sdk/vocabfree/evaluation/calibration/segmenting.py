"""Fitting the numbers that segment images. Masks are compared at the size of the grid of cells."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vocabfree.evaluation.calibration.search import OnStep, Samples, search
from vocabfree.evaluation.datasets import SegmentationSet, read_mask, read_segmentation
from vocabfree.evaluation.segmentation import SegmentationMetrics
from vocabfree.evaluation.similarity import SentenceSimilarity, exact_similarity, plain
from vocabfree.models.profile import Profile
from vocabfree.pipeline.dense import Cells
from vocabfree.pipeline.engine import EncodedImage
from vocabfree.segmentation.default import DefaultMethod
from vocabfree.segmentation.segmenter import Segmenter

_FOUND_STEPS = {
    "cell_scale": 20,
    "least_lead": 0.4,
    "stuff_prior": 0.7,
    "plain_prior": 1.5,
    "part_prior": 0.7,
    "common_prior": 0.7,
    "centring": 0.15,
}
_MOST_IMAGES = 50  # of a folder: each keeps its cells in memory


class Sample(NamedTuple):
    image: EncodedImage[Image.Image]
    cells: Cells
    truth: NDArray[Any]  # at the size of the cells
    classes: tuple[str, ...]


class SegmentingSamples(Samples):
    @cached_property
    def _similarity(self) -> SentenceSimilarity:
        return SentenceSimilarity()

    def read(self, folder: Path) -> SegmentationSet:
        self._similarity.load()
        return read_segmentation(folder)

    async def encode(self, folder: Path, on_step: OnStep) -> list[Sample]:
        masked, method, samples = self.read(folder), await self._method(await self.profile(), None), []
        for each in masked.images[:_MOST_IMAGES]:
            on_step(f"Encoding {folder.name}")
            image = await method.namer.engine.encode(each.path, await method.plan())
            cells = method.cells(image, await method.vocabulary(image.vectors.pooled))
            truth = Image.fromarray(read_mask(each.mask_path)).resize(cells.shape[::-1], Image.Resampling.NEAREST)
            image = replace(image, vectors=image.vectors._replace(patches=None))
            samples.append(Sample(image, cells, np.asarray(truth), masked.classes))
        return samples

    async def fit(self, profile: Profile, sets: list[list[Sample]], on_step: OnStep) -> Profile:
        async def found(profile: Profile) -> float:
            return fmean([fmean((await self.judge(profile, each)).values()) for each in sets])

        async def given(profile: Profile) -> float:
            """With every second class given, and the rest left to "other"."""
            return fmean([(await self.judge(profile, each, each[0].classes[1::2]))["hard_jaccard"] for each in sets])

        return await search(await search(profile, _FOUND_STEPS, found, on_step), {"other_prior": 0.5}, given, on_step)

    async def judge(
        self, profile: Profile, samples: list[Sample], labels: tuple[str, ...] | None = None
    ) -> dict[str, float]:
        method, classes = await self._method(profile, labels), samples[0].classes
        similarity = exact_similarity if labels else self._similarity
        metrics = SegmentationMetrics(classes, background=plain(classes[0]) == "background", similarity=similarity)
        for sample in samples:
            regions, shares = method.regions(sample.cells, await method.vocabulary(sample.image.vectors.pooled))
            metrics.add(mask=shares.argmax(axis=0), labels=[each.name for each in regions], truth=sample.truth)
        return metrics.result().model_dump(include={"hard_jaccard", "soft_recall"})

    async def _method(self, profile: Profile, labels: tuple[str, ...] | None) -> DefaultMethod:
        segmenter = Segmenter.open(labels=labels, **self.options)
        return segmenter._method(replace(await segmenter._namer(), profile=profile))
