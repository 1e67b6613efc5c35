"""The default method."""

import numpy as np
from PIL import Image

from vocabfree.arrays import Pixels, softmax, unit
from vocabfree.segmentation.drawing import PICTURE_SIDE, reduced
from vocabfree.segmentation.painting import Painting
from vocabfree.tasks.engine import Look, Seen
from vocabfree.tasks.namer import Namer


class DenseMethod:
    def __init__(self, labels: tuple[str, ...] | None) -> None:
        self._labels = labels

    async def look(self, namer: Namer) -> Look[Image.Image]:
        def cut(picture: Image.Image) -> tuple[list[Pixels], Image.Image]:
            view = picture.resize(namer.engine.encoder.checkpoint.preprocessing.size[::-1])
            return [np.asarray(view)], picture.resize(reduced(picture.size, PICTURE_SIDE))

        return Look(cut, 448, patches=True)

    async def paint(self, namer: Namer, seen: Seen[Image.Image]) -> Painting:
        assert seen.vectors.patches is not None
        patches = seen.vectors.patches[0]
        patches = unit(patches - 0.5 * patches.mean(axis=(0, 1)))
        if self._labels:
            names, vectors = list(self._labels), await namer.engine.encode_texts(list(self._labels))
        else:
            bank = await namer.engine.bank()
            concepts = bank.concepts
            common = np.array(
                [each for each in np.flatnonzero(concepts.rarities == 0) if len(concepts.chain(each)) == 2]
            )
            votes = np.bincount((patches @ bank.vectors[bank.rows[common, 0]].T).argmax(axis=-1).ravel())
            chosen = common[np.argsort(-votes)[:6]]
            names, vectors = [concepts.names[each] for each in chosen], bank.vectors[bank.rows[chosen, 0]]
        return Painting.of_shares(names, softmax(100 * patches @ vectors.T).transpose(2, 0, 1))
