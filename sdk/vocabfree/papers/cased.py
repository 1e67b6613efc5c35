"""CaSED and UpperCaSED: equations 4 to 6 of "Vocabulary-free Image Classification and Semantic Segmentation"."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from vocabfree.arrays import Floats, softmax, unit
from vocabfree.captions.language import in_parser
from vocabfree.errors import SettingsError
from vocabfree.knowledge.corpus import Corpus, with_parsed
from vocabfree.papers.words import parse_words
from vocabfree.pipeline.namer import NO_CAPTIONS, Namer
from vocabfree.runtime.workers import in_thread
from vocabfree.scoring.candidates import Candidates, Column, evidence_array
from vocabfree.scoring.decision import Decisions
from vocabfree.scoring.retrieval import Retrieved
from vocabfree.stores.protocol import Record

ALPHA = 0.7
_TEMPLATES = {
    "cased": ("{}",),
    "uppercased": ("a photo of a {}", "a close-up photo of the {}", "a picture showing a {}", "an image of one {}"),
}


class _WordCorpus(Corpus):
    """A caption's names are its label, or else the paper's single words."""

    def _names_in(self, payload: Mapping[str, Any]) -> Sequence[str]:
        return [payload["label"]] if "label" in payload else list(payload["words"])

    def _parsed(self, records: Sequence[Record]) -> list[Record]:
        is_new = any(record.vector is None for record in records)  # and so needs the default method's names as well
        records = super()._parsed(records) if is_new else records
        return with_parsed(records, "words", lambda texts: in_parser(parse_words, texts))


class CasedNamer(Namer):
    """Uses no bank and no memory. The highest score wins, and is given as it is."""

    @cached_property
    def corpus(self) -> Corpus:
        return _WordCorpus(self.store, self.settings.namespace, self.engine.encoder, self.settings.templates)

    async def candidates(self, images: Floats, whole: bool = True) -> Candidates:
        retrieved = await self.corpus.retrieve(images, self.settings.domains)
        if not any(retrieved):
            raise SettingsError(NO_CAPTIONS)
        scale = self.profile.logit_scale
        columns: list[list[Column]] = await in_thread(
            "naming", list, (_words(*pair, scale) for pair in zip(images, retrieved, strict=True))
        )
        evidence = evidence_array([tuple(caption.evidence for caption in near) for near in retrieved])
        nothing = replace(Candidates.padding(len(images), 1, images.shape[1]), evidence=evidence)
        return self._without_excluded(nothing.extended(columns))

    async def decide(
        self, images: Floats, candidates: Candidates, fingerprints: Sequence[str] = (), remember: bool = False
    ) -> Decisions:
        scores = candidates.shares.max(axis=1).astype(np.float64)
        return Decisions(candidates, np.where(scores > 0, candidates.ranking[:, 0], -1), scores, [None] * len(images))


def cased_namer(namer: Namer, method: str) -> CasedNamer:
    settings = namer.settings.overridden(
        memory=False, bank=False, templates=namer.settings.templates or _TEMPLATES[method]
    )
    return CasedNamer(namer.engine, namer.profile, settings, namer.store, namer.memory)


def _words(image: Floats, captions: Sequence[Retrieved], scale: float) -> list[Column]:
    """The occurrence filter keeps the words that the captions have more than once, or all if that leaves none."""
    counts = Counter(word for caption in captions for word in caption.words)
    frequent = {word for word, count in counts.items() if count > 1} or set(counts)
    found = {
        word: (vector, caption.origin)
        for caption in captions
        for word, vector in caption.names.items()
        if word in frequent or caption.origin.is_label
    }
    if not found:
        return []
    vectors = np.stack([vector for vector, _ in found.values()])
    scores = multimodal_scores(image, np.stack([caption.vector for caption in captions]), vectors, scale)
    logits = np.log(np.maximum(scores, 1e-30))
    return [
        Column(word, vector, logit, origin)
        for (word, (vector, origin)), logit in zip(found.items(), logits, strict=True)
    ]


def multimodal_scores(image: Floats, captions: Floats, words: Floats, scale: float) -> Floats:
    """(words,): ALPHA * softmax(likeness to the image) + (1 - ALPHA) * softmax(likeness to the captions' centroid)."""
    visual, textual = words @ image, words @ unit(captions.mean(axis=0))
    return np.asarray(ALPHA * softmax(scale * visual) + (1 - ALPHA) * softmax(scale * textual), np.float32)
