"""The default method: dense features, a few names for the image, then every pixel."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats
from vocabfree.errors import ModelError
from vocabfree.pipeline.dense import VIEWS, Cells, cells_of, cut_views, load_guide, without_gist
from vocabfree.pipeline.engine import EncodedImage, ViewPlan
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.views import keeping_picture
from vocabfree.runtime.workers import in_thread, loaded
from vocabfree.scoring.decision import NO_NAME
from vocabfree.segmentation.edges import follow_edges
from vocabfree.segmentation.fine import name_finely
from vocabfree.segmentation.given import given_classes
from vocabfree.segmentation.label_map import LabelMap
from vocabfree.segmentation.selection import assign, choose_names, with_taught_names
from vocabfree.segmentation.settings import SegmenterSettings
from vocabfree.segmentation.vocabulary import (
    RegionClass,
    Vocabulary,
    standing_classes,
    vocabulary_of,
    with_examples,
    with_parts_in_wholes,
)
from vocabfree.taxonomy.concepts import name_key


class DefaultMethod:
    def __init__(self, namer: Namer, settings: SegmenterSettings) -> None:
        self.namer, self.settings = namer, settings

    async def plan(self) -> ViewPlan[Image.Image]:
        """Loads the method's models. What the plan keeps of an image is the reduced picture."""
        try:
            await loaded(load_guide, self.namer.engine.encoder)
        except ModelError as error:
            raise ModelError(f"{error} method='densecased' works on crops, with any encoder.") from error
        await self.standing()
        return keeping_picture(self.namer.engine, cut_views, VIEWS, patches=True)

    async def label_map(self, image: EncodedImage[Image.Image]) -> LabelMap:
        vocabulary = await self.vocabulary(image.vectors.pooled)
        if not vocabulary.classes:
            return LabelMap.of_one(NO_NAME)

        def regions() -> tuple[list[RegionClass], Floats]:
            classes, shares = self.regions(self.cells(image, vocabulary), vocabulary)
            return classes, follow_edges(shares, image.kept)

        classes, shares = await in_thread("segmenting", regions)
        granularity = None if self.settings.labels else self.settings.granularity
        names = [each.name for each in classes]
        if granularity == "coarse":
            names = [each.name if name_key(each.realm) in self.namer.excluded else each.realm for each in classes]
        if granularity == "fine":
            names, shares = await name_finely(self.namer, image.kept, classes, shares)
        return LabelMap.of_shares(names, shares)

    def cells(self, image: EncodedImage[Image.Image], vocabulary: Vocabulary) -> Cells:
        """The gist stays where a taught name describes a whole view, or where the ground may have no label."""
        needs_gist = vocabulary.taught or (self.settings.labels and not self.settings.other)
        patches = image.vectors.patches if needs_gist else without_gist(image.vectors)
        return cells_of(image.kept, patches, self.namer.engine.encoder)

    def regions(self, cells: Cells, vocabulary: Vocabulary) -> tuple[list[RegionClass], Floats]:
        """The classes that have a region, and (classes, rows, columns): each cell's shares in them."""
        profile, cells = self.namer.profile, cells.centred(self.namer.profile.centring)
        classes, shares = assign(cells, with_parts_in_wholes(choose_names(cells, vocabulary.classes, profile)), profile)
        return with_taught_names(cells, classes, shares, vocabulary.taught, profile), shares.T.reshape(-1, *cells.shape)

    async def vocabulary(self, views: Floats) -> Vocabulary:
        standing, taught, labels = await self.standing(), await self.namer.taught(views), self.settings.labels
        if labels and not any(taught):
            return Vocabulary(standing, [])
        found = await self.namer.candidates(views, whole=False)
        vocabulary = Vocabulary(standing, [])
        if not labels:
            vocabulary = await in_thread("segmenting", vocabulary_of, standing, found, self.namer.excluded)
        return with_examples(vocabulary, found, taught, labels)

    async def standing(self) -> list[RegionClass]:
        """The classes of every image: the given labels, or else what the taxonomy lists."""
        settings, encoder, profile = self.settings, self.namer.engine.encoder, self.namer.profile
        if settings.labels:
            return await in_thread(
                "loading", given_classes, encoder, profile, settings.labels, settings.other, settings.templates
            )
        return await in_thread("loading", standing_classes, encoder, profile.common_prior) if settings.bank else []

    def logits(self, picture: Image.Image, names: Sequence[str]) -> Floats:
        """The method's masks for any names, which makes it an `OpenVocabularySegmenter`."""
        encoder, profile = self.namer.engine.encoder, self.namer.profile
        patches = encoder.encode_images(np.stack(cut_views(picture, self.namer.engine.view_size)), patches=True).patches
        cells = cells_of(picture, patches, encoder).centred(profile.centring)
        classes, shares = assign(cells, given_classes(encoder, profile, tuple(names), False, None), profile)
        refined = follow_edges(shares.T.reshape(-1, *cells.shape), picture)
        planes = np.zeros((len(names), *refined.shape[1:]), np.float32)
        np.add.at(planes, [names.index(each.name) for each in classes], refined)
        return np.asarray(np.log(planes.clip(1e-9)), np.float32)
