"""The classifier and its baselines on one labelled folder. Each image is encoded once for all of them."""

import os
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.classification.classifier import Classifier
from vocabfree.evaluation.classification import ClassificationMetrics, ClassificationScores, Matching
from vocabfree.evaluation.datasets import LabelledImage, read_classification
from vocabfree.evaluation.similarity import NameSimilarity, SentenceSimilarity
from vocabfree.knowledge.memory import MemoryRecords
from vocabfree.labels import read_labels
from vocabfree.models.base import Encoder
from vocabfree.pipeline.collection import Member, name_collection
from vocabfree.pipeline.namer import Namer
from vocabfree.pipeline.results import Failure
from vocabfree.pipeline.task import Options
from vocabfree.results import Naming
from vocabfree.runtime.workers import in_thread
from vocabfree.settings import Granularity
from vocabfree.stores.in_memory import InMemoryStore
from vocabfree.tables import read_lines
from vocabfree.taxonomy.concepts import ensemble
from vocabfree.taxonomy.vectors import embed, list_vectors

CLOSEST_CAPTION = "closest caption"

_AT_ONCE, _WORDS_A_FILE = 32, 1024
_VISIBLE = {"05", "06", "13", "17", "20"}  # WordNet's files of animals, artifacts, food, natural objects and plants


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
    words = await in_thread("files", _read_word_list, word_list) if word_list else None
    truths = [image.label for image in images]

    def scores(names: list[str]) -> ClassificationScores:
        metrics = ClassificationMetrics(matching=matching, similarity=similarity)
        for name, truth in zip(names, truths, strict=True):
            metrics.add(predicted=name, truth=truth)
        return metrics.result()

    classifier = Classifier.open(granularity=granularity, **options)
    members = await encode_labelled(classifier, images, on_progress)
    rows = _rows(await classifier._namer(), members, words, sorted(set(truths)) if baselines else None)
    return {row: await in_thread("scoring", scores, names) async for row, names in rows}


async def encode_labelled(
    classifier: Classifier, images: Sequence[LabelledImage], on_progress: Callable[[int], None] | None
) -> list[Member]:
    """An unreadable image is an error, not a skipped row."""
    items = await classifier._members([image.path for image in images], on_progress)
    if failure := next((item for item in items if isinstance(item, Failure)), None):
        raise failure.error
    return [item for item in items if isinstance(item, Member)]


async def with_empty_memory(namer: Namer) -> Namer:
    memory = InMemoryStore()
    await memory.bind(namer.engine.encoder.checkpoint.space)
    return replace(namer, memory=MemoryRecords(memory, ""))


async def name_in_turn(namer: Namer, members: Sequence[Member]) -> list[Naming]:
    """As a stream would."""
    namer, namings = await with_empty_memory(namer), []
    for start in range(0, len(members), _AT_ONCE):
        vectors, fingerprints = zip(
            *((each.vector, each.fingerprint) for each in members[start : start + _AT_ONCE]), strict=True
        )
        namings += await namer.name(np.stack(vectors), fingerprints, remember=True)
    return namings


async def _rows(
    namer: Namer, members: list[Member], words: list[str] | None, classes: list[str] | None
) -> AsyncIterator[tuple[str, list[str]]]:
    """With `classes`, the baselines too."""
    images, encoder = np.stack([each.vector for each in members]), namer.engine.encoder
    batches = np.split(images, range(_AT_ONCE, len(images), _AT_ONCE))

    def nearest(names: Sequence[str], vectors: Floats | None = None) -> list[str]:
        vectors = _word_vectors(encoder, names) if vectors is None else vectors
        return [names[row] for batch in batches for row in (batch @ vectors.T).argmax(axis=1)]

    yield "classify", [naming.label for naming in await name_in_turn(namer, members)]
    yield "collection", [result.label for result in await name_collection(await with_empty_memory(namer), members)]
    if words:
        yield "nearest in word list", await in_thread("texts", nearest, words)
    if not classes:
        return
    if namer.settings.bank:
        bank = await namer.bank()
        yield "nearest in bank", await in_thread("naming", nearest, bank.taxonomy.names[bank.owners], bank.vectors[:])
    closest = [hits for batch in batches for hits in await namer.corpus.search(batch, 1, namer.settings.domains)]
    if all(closest):
        from vocabfree.papers.cased import cased_namer

        yield CLOSEST_CAPTION, [hits[0].record.payload["text"] for hits in closest]
        for row in ("CaSED", "UpperCaSED"):
            yield row, [naming.label for naming in await name_in_turn(cased_namer(namer, row.lower()), members)]
    yield "classes given", await in_thread("texts", nearest, classes)


def _read_word_list(path: str | os.PathLike[str]) -> list[str]:
    """A list of labels, or WordNet's folder, which gives the first name of each visible thing."""
    if not Path(path).is_dir():
        return read_labels(path)
    synsets = (line.split() for line in read_lines(Path(path) / "data.noun"))
    return list(dict.fromkeys(each[4].replace("_", " ") for each in synsets if len(each) > 4 and each[1] in _VISIBLE))


def _word_vectors(encoder: Encoder, words: Sequence[str]) -> Floats:
    """A long list is kept in the cache, in parts, so that an interrupted run resumes."""
    ensembles = [ensemble(word.replace("_", " "), ["a photo of a {}"]) for word in words]
    if len(words) <= _WORDS_A_FILE:
        return embed(encoder, ensembles)
    parts = (ensembles[start : start + _WORDS_A_FILE] for start in range(0, len(words), _WORDS_A_FILE))
    return np.concatenate([list_vectors(encoder, "words", part.copy)[:] for part in parts])
