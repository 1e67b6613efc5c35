"""The segmenter's side of the paper's three methods, whose recipes are in `papers`."""

from functools import partial

import numpy as np
from PIL import Image

from vocabfree.arrays import softmax
from vocabfree.errors import ModelError
from vocabfree.papers.clipseg import load_clipseg
from vocabfree.papers.sam import SAM, load_sam
from vocabfree.papers.segmentation import CROPS, candidate_names, cased_or_bank, dense_cells, sam_masks
from vocabfree.pipeline.engine import EncodedImage, ViewPlan
from vocabfree.pipeline.views import cut_boxes, keeping_picture
from vocabfree.runtime.workers import in_thread, loaded
from vocabfree.scoring.decision import NO_NAME
from vocabfree.segmentation.default import DefaultMethod
from vocabfree.segmentation.label_map import LabelMap
from vocabfree.segmentation.selection import class_logits
from vocabfree.segmentation.settings import OpenVocabularySegmenter


class PaperMethod(DefaultMethod):
    async def plan(self) -> ViewPlan[Image.Image]:
        if self.settings.method == "densecased":
            return keeping_picture(self.namer.engine, partial(cut_boxes, boxes=CROPS), len(CROPS))
        await (loaded(load_sam, SAM, self.settings.device) if self.settings.method == "sam" else self._segmenter())
        return keeping_picture(self.namer.engine)

    async def label_map(self, image: EncodedImage[Image.Image]) -> LabelMap:
        namer, method = self.namer, self.settings.method
        if method == "candidates":
            given = list(self.settings.labels or await candidate_names(namer, image.vectors.pooled))
            return await in_thread("segmenting", _label_map, await self._segmenter(), image.kept, given)
        vectors, indices = await sam_masks(namer, image.kept) if method == "sam" else dense_cells(image.vectors.pooled)
        if self.settings.labels:
            classes = await self.standing()
            shares = softmax(await in_thread("segmenting", class_logits, vectors, classes, namer.profile.logit_scale))
            return LabelMap(
                [classes[each].name for each in shares.argmax(axis=1)], indices, shares.max(axis=1)[indices]
            )
        namings = await (await cased_or_bank(namer)).name(vectors)
        return LabelMap(
            [each.label for each in namings], indices, np.array([each.score for each in namings], "f")[indices]
        )

    async def _segmenter(self) -> OpenVocabularySegmenter:
        segmenter = self.settings.segmenter
        return (
            await loaded(load_clipseg, segmenter, self.settings.device)
            if isinstance(segmenter, str)
            else segmenter or self
        )


def _label_map(segmenter: OpenVocabularySegmenter, picture: Image.Image, names: list[str]) -> LabelMap:
    if not names:
        return LabelMap.of_one(NO_NAME)
    logits = np.asarray(segmenter.logits(picture.copy(), names), np.float32)
    if logits.ndim != 3 or len(logits) != len(names) or not logits.size or not np.isfinite(logits.max(axis=0)).all():
        raise ModelError(
            f"{type(segmenter).__name__}.logits gave an array of shape {logits.shape} for {len(names)} names. "
            "It must be (names, rows, columns), with no NaN."
        )
    return LabelMap.of_shares(names, softmax(logits.transpose(1, 2, 0)).transpose(2, 0, 1))
