"""Telling a narrow label from its kin. Patches show that there is a dog; pooled vectors say whether it is a beagle."""

from collections.abc import Sequence

import numpy as np

from vocabfree.arrays import Floats, top_indices
from vocabfree.bank.concepts import Concepts
from vocabfree.encoder.base import Encoder
from vocabfree.tagging.everyday import concept_vectors, embedded_concepts, load_everyday
from vocabfree.tagging.mixtures import Mixture, Mixtures
from vocabfree.tagging.snippets import Scores

_KIN = 48
_RARER = -1.35  # the log prior for each step by which a name is rarer than the label
_ASKED = 1.0  # the label's own log prior, since somebody asked about it
_CHUNK = 256


class Kin:
    """A label's kin are the nearest names in its realm that are neither broader nor narrower."""

    def __init__(self, encoder: Encoder, meanings: Sequence[int | None]) -> None:
        concepts, by_realm = load_everyday(encoder).concepts, dict[str, list[tuple[int, int]]]()
        for label, meaning in enumerate(meanings):
            if meaning is not None and _is_narrow(concepts, meaning):
                by_realm.setdefault(concepts.realm(meaning), []).append((label, meaning))
        self._labels: list[int] = []
        mixtures: list[Mixture] = []
        known = embedded_concepts(encoder) if by_realm else {}
        for realm, pairs in by_realm.items():
            members = known.get(realm, [])
            own = _with_kin(encoder, concepts, [meaning for _, meaning in pairs], members) if members else []
            for (label, _), (itself, kin) in zip(pairs, own, strict=False):
                if kin:
                    self._labels.append(label)
                    mixtures += itself, kin
        self._mixtures = None
        if mixtures:
            self._mixtures = Mixtures(encoder, lambda used: concept_vectors(encoder, used.tolist()), mixtures)

    def checked(self, pooled: Floats, scores: Scores) -> Scores:
        """With each narrow label's odds multiplied by its share among its kin, in the snippets that show it best."""
        if self._mixtures is None:
            return scores
        logs, logits = np.log(self._mixtures.at(pooled, len(pooled))).T, scores.logits.copy()
        margins = np.take_along_axis(logs[:, ::2] - logs[:, 1::2], scores.best_views[:, self._labels], axis=0)
        logits[self._labels] -= np.logaddexp(0, -margins.mean(axis=0) - _ASKED)
        return scores._replace(logits=logits)


def _is_narrow(concepts: Concepts, concept: int) -> bool:
    """An everyday basic name is measured against its like already."""
    depth = len(concepts.chain(concept)) - 1
    return depth > 1 or (depth == 1 and bool(concepts.rarities[concept]))


def _with_kin(
    encoder: Encoder, concepts: Concepts, meanings: list[int], members: list[int]
) -> list[tuple[Mixture, Mixture]]:
    """For each meaning: itself with its kinds, and its kin among a realm's `members`."""
    under: dict[int, list[int]] = {}
    for member in members:
        for concept in concepts.chain(member)[1:]:
            under.setdefault(concept, []).append(member)
    vectors, found = concept_vectors(encoder, members), []

    def weighted(names: list[int], meaning: int) -> Mixture:
        rarer = np.maximum(concepts.rarities[names] - concepts.rarities[meaning], 0)
        return dict(zip(names, np.exp(_RARER * rarer).tolist(), strict=True))

    for start in range(0, len(meanings), _CHUNK):
        some = meanings[start : start + _CHUNK]
        for meaning, likeness in zip(some, concept_vectors(encoder, some) @ vectors.T, strict=True):
            kinds = under.get(meaning, [])
            related = {*kinds, *concepts.chain(meaning)}
            nearest = (members[each] for each in top_indices(likeness, _KIN + len(related)))
            kin = [each for each in nearest if each not in related][:_KIN]
            found.append((weighted([meaning, *kinds], meaning), weighted(kin, meaning)))
    return found
