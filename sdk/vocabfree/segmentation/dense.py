"""The default method: patch vectors mixed by DINO's affinities, a few names for the image, then every pixel."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from vocabfree.arrays import Floats
from vocabfree.bank.concepts import name_key
from vocabfree.encoder.base import Encoder
from vocabfree.encoder.dino import load_dino
from vocabfree.errors import ModelError
from vocabfree.naming.choose import NO_NAME
from vocabfree.runtime.process import once_per_process
from vocabfree.runtime.workers import in_thread, loaded
from vocabfree.segmentation.choosing import assign, choose_names, with_taught_names
from vocabfree.segmentation.edges import follow_edges
from vocabfree.segmentation.everyday import Entry
from vocabfree.segmentation.fine import name_finely
from vocabfree.segmentation.given import given_entries
from vocabfree.segmentation.method import Method
from vocabfree.segmentation.painting import Painting
from vocabfree.segmentation.patches import GRID, VIEWS, Cells, as_cells, cut_views, panels
from vocabfree.segmentation.vocabulary import Vocabulary, standing_entries, vocabulary_of, with_parts_in_wholes
from vocabfree.tasks.engine import Look, Seen
from vocabfree.tasks.namer import Namer


class DenseMethod(Method):
    async def look(self, namer: Namer) -> Look[Image.Image]:
        encoder = namer.engine.encoder
        await loaded(load_head, encoder)
        await self._standing(namer)
        return self._looking(namer, cut_views, len(VIEWS), patches=True)

    async def paint(self, namer: Namer, seen: Seen[Image.Image]) -> Painting:
        vocabulary = await self._vocabulary(namer, seen.vectors.pooled)
        if not vocabulary.entries:
            return Painting.of_one(NO_NAME)
        entries, shares = await in_thread("segmenting", _regions, namer.engine.encoder, seen, vocabulary)
        granularity = None if self.labels else namer.settings.granularity
        names = [entry.name for entry in entries]
        if granularity == "coarse":
            excluded = await namer.excluded()
            names = [entry.name if name_key(entry.coarse) in excluded else entry.coarse for entry in entries]
        if granularity == "fine":
            names, shares = await name_finely(namer, seen.kept, entries, shares)
        return Painting.of_shares(names, shares)

    async def _standing(self, namer: Namer) -> list[Entry]:
        if self.labels:
            return await self._given(namer)
        engine = namer.engine
        return await loaded(standing_entries, engine.encoder, await engine.bank()) if namer.settings.bank else []

    async def _vocabulary(self, namer: Namer, views: Floats) -> Vocabulary:
        standing = await self._standing(namer)
        if self.labels:
            return Vocabulary(standing, [])
        return await in_thread("segmenting", vocabulary_of, standing, await namer.pools(views), await namer.excluded())


class DenseHead:
    """The default method's masks, for any names. It is an `OpenVocabularySegmenter`."""

    def __init__(self, encoder: Encoder) -> None:
        try:
            encoder.encode_images(np.zeros((1, *encoder.checkpoint.preprocessing.size, 3), np.uint8), patches=True)
        except ModelError as error:
            raise ModelError(f"{error} method='densecased' works on crops, with any encoder.") from error
        self._encoder, self._dino = encoder, load_dino(GRID)

    def cells(self, picture: Image.Image, patches: Floats | None = None) -> Cells:
        """`patches` are those of `cut_views`, if they are at hand."""
        if patches is None:
            views = np.stack(cut_views(picture, self._encoder.checkpoint.preprocessing.size))
            patches = self._encoder.encode_images(views, patches=True).patches
        assert patches is not None
        guides = [self._dino.patches(panel) for panel in panels(picture)]
        return as_cells(picture, patches, guides)

    def logits(self, picture: Image.Image, names: Sequence[str]) -> Floats:
        cells = self.cells(picture)
        entries, shares = assign(cells, given_entries(self._encoder, tuple(names), False, None))
        refined = _planes(cells, shares, picture)
        planes = np.zeros((len(names), *refined.shape[1:]), np.float32)
        np.add.at(planes, [names.index(entry.name) for entry in entries], refined)
        return np.asarray(np.log(planes.clip(1e-9)), np.float32)


load_head = once_per_process(DenseHead)


def _regions(encoder: Encoder, seen: Seen[Image.Image], vocabulary: Vocabulary) -> tuple[list[Entry], Floats]:
    cells = load_head(encoder).cells(seen.kept, seen.vectors.patches)
    entries, shares = assign(cells, with_parts_in_wholes(choose_names(cells, vocabulary.entries)))
    return with_taught_names(cells, entries, shares, vocabulary.taught), _planes(cells, shares, seen.kept)


def _planes(cells: Cells, shares: Floats, picture: Image.Image) -> Floats:
    return follow_edges(shares.T.reshape(-1, *cells.shape), picture)
