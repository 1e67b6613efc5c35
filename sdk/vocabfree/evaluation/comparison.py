"""The classifier and its baselines on one labelled folder. Each image is encoded once for all of them."""

import os
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Unpack

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.evaluation.classification import ClassificationMetrics, ClassificationScores, Matching
from vocabfree.evaluation.datasets import read_classification
from vocabfree.evaluation.similarity import NameSimilarity, SentenceSimilarity
from vocabfree.evaluation.word_lists import read_word_list, word_vectors
from vocabfree.results import Failure
from vocabfree.runtime.workers import in_thread
from vocabfree.settings import Granularity, Options
from vocabfree.stores.in_memory import InMemoryStore
from vocabfree.tasks.classifier import Classifier
from vocabfree.tasks.collection import Glimpse, name_collection
from vocabfree.tasks.memory_partitions import MemoryPartitions
from vocabfree.tasks.namer import Namer, Recipe

CLOSEST_CAPTION = "closest caption"

_AT_ONCE = 32


async def evaluate_classification(
    folder: str | os.PathLike[str],
    *,
    baselines: bool = False,
    word_list: str | os.PathLike[str] | None = None,
    granularity: Granularity = "auto",
    matching: Matching = "one-to-one",
    similarity: NameSimilarity | None = None,
    on_progress: Callable[[int], None] | None = None,
    **options: Unpack[Options],
) -> dict[str, ClassificationScores]:
    """The scores of each way of naming. Every row starts with an empty memory, and a store's own is not touched.

    `baselines` adds the bank's nearest name and the ceiling, and with captions in the store, the paper's methods.
    """
    if similarity is None:
        similarity = SentenceSimilarity()
        await in_thread("loading", similarity.load)
    ClassificationMetrics(matching=matching)  # so that a mistyped argument is refused before the work
    images = await in_thread("files", read_classification, folder)
    words = await in_thread("files", read_word_list, word_list) if word_list else None
    truths = [image.label for image in images]

    def scores(names: list[str]) -> ClassificationScores:
        metrics = ClassificationMetrics(matching=matching, similarity=similarity)
        for name, truth in zip(names, truths, strict=True):
            metrics.add(predicted=name, truth=truth)
        return metrics.result()

    classifier, glimpses = Classifier.open(granularity=granularity, **options), []
    for item in await classifier._glimpses([image.path for image in images], on_progress):
        if isinstance(item, Failure):
            raise item.error
        glimpses.append(item)
    rows = _rows(await classifier._namer(), glimpses, words, sorted(set(truths)) if baselines else None)
    return {row: await in_thread("scoring", scores, names) async for row, names in rows}


async def _rows(
    namer: Namer, glimpses: list[Glimpse], words: list[str] | None, classes: list[str] | None
) -> AsyncIterator[tuple[str, list[str]]]:
    """With `classes`, the baselines too."""
    images, encoder = np.stack([each.vector for each in glimpses]), namer.engine.encoder
    batches = np.split(images, range(_AT_ONCE, len(images), _AT_ONCE))

    async def fresh(recipe: Recipe) -> Namer:
        memory = InMemoryStore()
        await memory.bind(encoder.checkpoint.space)
        return Namer(namer.engine, namer.store, MemoryPartitions(memory, ""), namer.settings, recipe)

    async def one_by_one(recipe: Recipe) -> list[str]:
        own = await fresh(recipe)
        return [naming.label for batch in batches for naming in await own.name(batch)]

    def nearest(names: Sequence[str], vectors: Floats | None = None) -> list[str]:
        vectors = word_vectors(encoder, names) if vectors is None else vectors
        return [names[row] for batch in batches for row in (batch @ vectors.T).argmax(axis=1)]

    yield "classify", await one_by_one("default")
    yield "collection", [result.label for result in await name_collection(await fresh("default"), glimpses)]
    if words:
        yield "nearest in word list", await in_thread("texts", nearest, words)
    if not classes:
        return
    if namer.settings.bank:
        bank = await namer.engine.bank()
        names = [bank.concepts.names[concept] for concept in bank.owners]
        yield "nearest in bank", await in_thread("naming", nearest, names, bank.vectors)
    closest = [hits for batch in batches for hits in await namer.corpus.search(batch, 1, namer.settings.domains)]
    if all(closest):
        yield CLOSEST_CAPTION, [hits[0].record.payload["text"] for hits in closest]
        yield "CaSED", await one_by_one("cased")
        yield "UpperCaSED", await one_by_one("uppercased")
    yield "classes given", await in_thread("texts", nearest, classes)
