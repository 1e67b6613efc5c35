"""What the bank knows of given labels: which mean the same, and which imply which."""

from collections.abc import Sequence

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.labels import label_key
from vocabfree.taxonomy.concepts import Taxonomy

_PLURALS = (("", ""), ("s", ""), ("es", ""), ("ies", "y"))


class Relations:
    """A label is referred to by its position. Without `taxonomy`, labels are unrelated."""

    def __init__(self, labels: Sequence[str], taxonomy: Taxonomy | None) -> None:
        self.meanings = _meanings(labels, taxonomy) if taxonomy else [None] * len(labels)
        self.broader = [taxonomy.broader(each) if taxonomy and each is not None else () for each in self.meanings]
        labels_of: dict[int, list[int]] = {}
        for label, meaning in enumerate(self.meanings):
            if meaning is not None:
                labels_of.setdefault(meaning, []).append(label)
        # For each label, those of its meaning, in order and with itself.
        self.synonyms = [[label] if each is None else labels_of[each] for label, each in enumerate(self.meanings)]
        pairs = [
            (label, implied)
            for label, meaning in enumerate(self.meanings)
            if taxonomy and meaning is not None
            for concept in taxonomy.chain(meaning)
            for implied in labels_of.get(concept, ())
        ]
        self._implying, self._implied = np.array(pairs, np.intp).reshape(-1, 2).T

    def consistent(self, scores: Floats) -> Floats:
        """With each label raised to the highest of its synonyms and narrower labels."""
        raised = scores.copy()
        np.maximum.at(raised, self._implied, scores[self._implying])
        return raised


def _meanings(labels: Sequence[str], taxonomy: Taxonomy) -> list[int | None]:
    """Each label's commonest meaning, unless only another has a broader label beside it: "baseball" beside "ball"."""
    senses = [senses_of(label, taxonomy) for label in labels]
    commonest = {each[0] for each in senses if each}

    def is_alone(sense: int, own: list[int]) -> bool:
        return commonest.isdisjoint(set(taxonomy.chain(sense)) - set(own))

    return [min(each, key=lambda sense: is_alone(sense, each), default=None) for each in senses]


def senses_of(label: str, taxonomy: Taxonomy) -> list[int]:
    """The concepts that it may name, in the singular or the plural, commonest first."""
    key = label_key(label)
    forms = (key.removesuffix(ending) + stem for ending, stem in _PLURALS if key.endswith(ending))
    return next(filter(None, map(taxonomy.find, forms)), [])
