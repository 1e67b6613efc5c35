"""Every label in an image."""

from collections.abc import Iterable
from typing import Self, Unpack

import numpy as np

from vocabfree.arrays import softmax
from vocabfree.bank.concepts import fill
from vocabfree.images.sources import ImageSource
from vocabfree.labels import checked_labels
from vocabfree.settings import Options, Settings
from vocabfree.tagging.results import Tag, Tagging
from vocabfree.tagging.snippets import cut
from vocabfree.tasks.base import Task
from vocabfree.tasks.engine import Look, Seen
from vocabfree.tasks.namer import Namer
from vocabfree.tasks.stream import Images, Stream


class _TaggerSettings(Settings):
    labels: tuple[str, ...] | None = None
    grids: tuple[int, ...] = (2,)


class Tagger(Task[_TaggerSettings, None, Tagging]):
    """Finds which of the given labels an image shows, or with none given, finds the tags itself."""

    @classmethod
    def open(
        cls, *, labels: Iterable[str] | None = None, grids: Iterable[int] = (2,), **options: Unpack[Options]
    ) -> Self:
        """Checks the arguments and does nothing slow: the model loads at first use, once a process."""
        store = options.pop("store", None)
        labels = None if labels is None else checked_labels(labels)
        return cls(_TaggerSettings.checked(labels=labels, grids=grids, **options), store)

    async def tag(self, image: ImageSource) -> Tagging:
        """Tag a path, bytes, a binary file, a PIL image or an array. Raises `ImageError` if it cannot be read."""
        return await self._one(image)

    def stream(self, images: Images, *, ordered: bool = True) -> Stream[Tagging]:
        """A result or a `Failure` for each image of a folder, or of a sync or async iterable of any length."""
        return self._stream(images, ordered)

    async def _look(self, namer: Namer) -> Look[None]:
        grids, preprocessing = sorted({1, *self._settings.grids}), namer.engine.encoder.checkpoint.preprocessing
        side, views = max(preprocessing.size) * grids[-1], sum(grid**2 for grid in grids)
        return Look(lambda picture: (cut(picture, grids, preprocessing), None), side, views)

    async def _finish(self, namer: Namer, seen: list[Seen[None]]) -> list[Tagging]:
        bank = await namer.engine.bank()
        everyday = np.flatnonzero(bank.concepts.rarities == 0)
        names, vectors = [bank.concepts.names[each] for each in everyday], bank.vectors[bank.rows[everyday, 0]]
        if labels := self._settings.labels:
            known = {each for label in labels for each in bank.concepts.find(label)}
            own = await namer.engine.encode_texts([fill("a photo of a {}", label) for label in labels])
            names, vectors = list(labels), np.concatenate([own, vectors[~np.isin(everyday, list(known))]])
        results = []
        for each in seen:
            shares = softmax(100 * each.vectors.pooled @ vectors.T).max(axis=0) ** 0.25
            scores = dict(zip(names, shares.tolist(), strict=False))
            best = sorted(scores, key=lambda name: -scores[name])
            tags = tuple(Tag(label=name, score=scores[name]) for name in best if scores[name] >= 0.5)
            scores = scores if labels else {name: scores[name] for name in best[:20]}
            results.append(Tagging(source=each.source, index=each.index, tags=tags, scores=scores))
        return results
