"""Telling a narrow label from its look-alikes. Patches show that there is a dog; pooled vectors say which breed."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from vocabfree.arrays import Floats, top_indices
from vocabfree.models.base import Encoder
from vocabfree.models.profile import Profile
from vocabfree.pipeline.snippets import Scores
from vocabfree.scoring.mixtures import Mixture, Mixtures
from vocabfree.taxonomy.bank import Bank, load_bank

_LOOKALIKES = 48
_ASKED = 1.0  # the label's own log prior, since somebody asked about it
_CHUNK = 256


class Lookalikes:
    def __init__(self, encoder: Encoder, profile: Profile, meanings: Sequence[int | None]) -> None:
        bank, mixtures = load_bank(encoder), list[Mixture]()
        rarities, depths = bank.taxonomy.rarities, bank.taxonomy.depths
        # An everyday basic name is measured against its like already.
        narrow = {
            label: each
            for label, each in enumerate(meanings)
            if each is not None and depths[each] > (not rarities[each])
        }
        groups = _with_lookalikes(bank, tuple(narrow.values()))
        self._labels, self._scale = [label for label, each in narrow.items() if each in groups], profile.scale
        for meaning in (narrow[label] for label in self._labels):
            for names in groups[meaning]:
                weights = np.exp(profile.rarity_prior * np.maximum(rarities[names] - rarities[meaning], 0))
                mixtures.append(dict(zip(names, weights.tolist(), strict=True)))
        self._mixtures = Mixtures(mixtures, lambda used: encoder.products_with(bank.of(used))) if mixtures else None

    def checked(self, pooled: Floats, scores: Scores) -> Scores:
        """With each narrow label's odds times its share among its look-alikes, in the snippets that show it best."""
        if self._mixtures is None:
            return scores
        logs, logits = np.log(self._mixtures.at(pooled, self._scale)).T, scores.logits.copy()
        margins = np.take_along_axis(logs[:, ::2] - logs[:, 1::2], scores.best_views[:, self._labels], axis=0)
        logits[self._labels] -= np.logaddexp(0, -margins.mean(axis=0) - _ASKED)
        return scores._replace(logits=logits)


@lru_cache(maxsize=4)
def _with_lookalikes(bank: Bank, meanings: tuple[int, ...]) -> dict[int, tuple[list[int], list[int]]]:
    """For each: itself with its kinds, and the nearest names of its realm that are neither broader nor narrower."""
    taxonomy, found = bank.taxonomy, {}
    realms = taxonomy.lineages[np.arange(len(taxonomy)), taxonomy.depths]
    for realm in set(realms[list(meanings)]):
        members, own = np.flatnonzero(realms == realm), [each for each in meanings if realms[each] == realm]
        vectors, narrower = bank.of(members), taxonomy.narrower(members.tolist())
        for some in (own[start : start + _CHUNK] for start in range(0, len(own), _CHUNK)):
            for meaning, cosines in zip(some, bank.of(some) @ vectors.T, strict=True):
                kinds = narrower.get(meaning, [])
                related = {*kinds, *taxonomy.chain(meaning)}
                nearest = members[top_indices(cosines, _LOOKALIKES + len(related))].tolist()
                if others := [each for each in nearest if each not in related][:_LOOKALIKES]:
                    found[meaning] = [meaning, *kinds], others
    return found
