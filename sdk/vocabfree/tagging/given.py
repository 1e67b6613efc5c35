"""Tagging with given labels."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Floats, sigmoid
from vocabfree.errors import SettingsError
from vocabfree.images.sources import ImageSource
from vocabfree.labels import label_key
from vocabfree.models.base import Encoder, ImageVectors
from vocabfree.models.profile import Profile
from vocabfree.pipeline.snippets import Scorer
from vocabfree.scoring.subject import unless_printed
from vocabfree.tagging.prepared import Method, Prepared
from vocabfree.tagging.ratios import LabelScorer
from vocabfree.tagging.relations import Relations
from vocabfree.tagging.results import PRESENT, Tag, Tagging
from vocabfree.taxonomy.bank import Bank, load_bank
from vocabfree.taxonomy.concepts import load_taxonomy, name_key


@dataclass(frozen=True, eq=False)
class GivenLabels:
    labels: tuple[str, ...]
    prepared: Prepared
    relations: Relations
    scorer: Scorer
    bank: Bank
    profile: Profile

    def tag(
        self,
        vectors: ImageVectors,
        grids: Sequence[int],
        merge: bool,
        excluded: Collection[str],
        taught: Mapping[str, float],
    ) -> Tagging:
        """`taught` has the log odds that example photos give their labels."""
        logits = self.prepared.corrections.applied(vectors.pooled, self.scorer.score(vectors, grids))
        realms = [broader[-1] if broader else "" for broader in self.relations.broader]
        logits = unless_printed(logits, self.prepared.vectors, realms, vectors.pooled[0], self.bank, self.profile)
        if by_key := {label_key(label): logit for label, logit in taught.items()}:
            logits = np.maximum(
                logits, np.array([by_key.get(label_key(label), -np.inf) for label in self.labels], np.float32)
            )
        return self.chosen(logits, merge, excluded)

    def chosen(self, logits: Floats, merge: bool, excluded: Collection[str]) -> Tagging:
        scores, tags = sigmoid(self.relations.consistent(logits)), []
        present = np.flatnonzero(scores >= PRESENT)
        for label in present[np.argsort(-scores[present], kind="stable")].tolist():
            group = self.relations.synonyms[label] if merge else [label]
            names = [self.labels[each] for each in group if name_key(self.labels[each]) not in excluded]
            if names and label == group[0]:
                broader = self.relations.broader[label]
                tags.append(Tag(label=names[0], score=scores[label], broader=broader, synonyms=tuple(names[1:])))
        return Tagging(tags=tuple(tags), scores=dict(zip(self.labels, scores.tolist(), strict=True)))

    def truth(
        self, examples: Iterable[tuple[ImageSource, Collection[str]]]
    ) -> tuple[list[ImageSource], NDArray[np.bool_]]:
        """The examples' images, and (examples, labels): what each shows. A beagle is a dog too."""
        places = {label_key(label): place for place, label in enumerate(self.labels)}
        images, rows = [], []
        for number, example in enumerate(examples, 1):
            if not (isinstance(example, tuple | list) and len(example) == 2 and isinstance(example[1], Collection)):
                raise SettingsError(f"Example {number} must be a pair of an image and a list of its labels.")
            image, shown = example
            row = np.zeros(len(self.labels), np.float32)
            for label in [shown] if isinstance(shown, str) else shown:
                if not isinstance(label, str) or label_key(label) not in places:
                    raise SettingsError(f"Example {number} has the label {label!r}, which is not among labels=.")
                row[places[label_key(label)]] = 1
            images.append(image)
            rows.append(self.relations.consistent(row) > 0)
        if not np.any(rows):
            raise SettingsError("There is nothing to fit: give at least one image that shows one of the labels.")
        return images, np.array(rows)


def given_labels(
    encoder: Encoder,
    profile: Profile,
    labels: tuple[str, ...],
    prepared: Prepared,
    method: Method,
    bank: bool,
    subclasses: bool,
) -> GivenLabels:
    relations = Relations(labels, load_taxonomy() if bank else None)
    if method == "rcnn":
        from vocabfree.papers.rcnn import RcnnScorer

        scorer: Scorer = RcnnScorer(encoder, profile, prepared.vectors, prepared.push)
    else:
        scorer = LabelScorer(encoder, profile, prepared.vectors, prepared.push, relations.meanings, subclasses)
    return GivenLabels(labels, prepared, relations, scorer, load_bank(encoder), profile)
