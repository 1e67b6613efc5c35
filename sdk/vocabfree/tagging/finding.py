"""Tagging with no labels given: every everyday thing is looked for, and the classifier's names add the rest."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, top_indices
from vocabfree.bank.concepts import name_key
from vocabfree.encoder.base import Encoder, ImageVectors
from vocabfree.runtime.process import once_per_process
from vocabfree.tagging.contest import Contest, everyday_rivals, score_latecomers
from vocabfree.tagging.everyday import NO_SUBJECT, concept_vectors, load_everyday

_FAMILIES = 30
_KIND_WEIGHT = 0.3  # of each everyday kind, beside the basic name's 1
_SYNONYMS = 0.965  # the cosine from which two names are taken for one thing

# In log odds.
_UNASKED = -3.7  # a name that nobody asked about is less likely than a given label
_BACKDROP = -2.0  # these show in most photos, and would crowd out the things
_BACKDROPS = {
    "activity",
    "landscape",
    "room",
    "sky",
    "building",
    "texture",
    "material",
    "part",
    "body part",
    "clothing",
}
_BREADTH = 0.3  # for each e-fold of a family's names: people have many words for what they often see
_KIND_MARGIN = 0.2  # by which a kind has to beat its basic name
_TAUGHT = 1.0
_RARE = -1.0


class Proposal(NamedTuple):
    """A name that the classifier has for the image, or for one of its snippets."""

    name: str
    concept: int | None
    vector: Floats
    is_taught: bool
    confidence: float  # that it names the snippet
    is_subject: bool  # the snippet is the whole image


class Found(NamedTuple):
    chain: tuple[str, ...]  # the name, and then its broader ones
    logit: float
    vector: Floats


class Finder:
    """A family is a basic name with its kinds: dog, hound and beagle. Each gives one tag at most."""

    def __init__(self, encoder: Encoder) -> None:
        self._everyday = everyday = load_everyday(encoder)
        self._concepts = concepts = everyday.concepts
        real = (each for each, realm in zip(everyday.members, everyday.realms, strict=True) if realm != NO_SUBJECT)
        self._families = list(dict.fromkeys(map(self._family, real)))
        self._vectors = concept_vectors(encoder, self._families)
        self._places = {family: place for place, family in enumerate(self._families)}
        first = len(everyday.members)
        rows = {family: first + place for family, place in self._places.items()}
        rows |= {member: row for row, member in enumerate(everyday.members)}
        entrants = [
            dict.fromkeys(everyday.under.get(each, []), _KIND_WEIGHT) | {rows[each]: 1} for each in self._families
        ]
        all_rows = np.concatenate([everyday.vectors, self._vectors])
        self._contest = Contest(encoder, all_rows, entrants, everyday_rivals(everyday, 1))
        realms, sizes = list(map(concepts.realm, self._families)), Counter(map(self._family, range(len(concepts))))
        breadths = np.log([sizes[family] for family in self._families])
        self._priors = np.asarray([*map(self._prior, realms)] + _BREADTH * breadths, np.float32)
        self._things = np.flatnonzero([realm not in _BACKDROPS for realm in realms])

    def find(
        self, vectors: ImageVectors, grids: Sequence[int], proposals: Sequence[Proposal], bank: bool
    ) -> list[Found]:
        """Best first, with the same thing perhaps under several names."""
        scores, rivals = self._contest.score_with_rivals(vectors, grids, self._things)
        logits = scores.logits + self._priors

        def score(names: Sequence[Floats]) -> Floats:
            return score_latecomers(np.array(names), vectors, grids, rivals) if len(names) else np.empty(0, np.float32)

        found: dict[int | str, Found] = {}
        for place in top_indices(logits, _FAMILIES).tolist() if bank else ():
            family = self._families[place]
            kinds = self._everyday.under.get(family, [])
            rows = [self._vectors[place], *self._everyday.vectors[kinds]]
            best = int((score(rows) - _KIND_MARGIN * (np.arange(len(rows)) > 0)).argmax()) if kinds else 0
            concept = self._everyday.members[kinds[best - 1]] if best else family
            found[family] = Found(self._chain(self._concepts.names[concept], concept), logits[place], rows[best])
        own_logits = score([each.vector for each in proposals])
        # The best claim to a family's name comes last.
        for proposal, own in sorted(zip(proposals, own_logits, strict=True), key=lambda each: _claim(each[0])):
            key = proposal.name if proposal.concept is None else self._family(proposal.concept)
            chain = self._chain(proposal.name, proposal.concept)
            logit = own + self._prior(chain[-1]) + (_TAUGHT if proposal.is_taught else _RARE)
            if proposal.is_subject:
                logit = max(logit, float(np.log(proposal.confidence / max(1 - proposal.confidence, 1e-3))))
            earlier = found.get(key, Found((), -np.inf, proposal.vector))
            named = earlier if proposal.name in earlier.chain else Found(chain, logit, proposal.vector)
            found[key] = named._replace(logit=max(logit, earlier.logit))
        return sorted((each for each in found.values() if each.chain[-1] != NO_SUBJECT), key=lambda each: -each.logit)

    def _family(self, concept: int) -> int:
        return self._concepts.chain(concept)[-2:][0]

    def _chain(self, name: str, concept: int | None) -> tuple[str, ...]:
        return (name,) if concept is None else tuple(dict.fromkeys((name, *self._concepts.broader(concept))))

    def _prior(self, realm: str) -> float:
        return _UNASKED + _BACKDROP * (realm in _BACKDROPS)


load_finder = once_per_process(Finder)


def _claim(proposal: Proposal) -> tuple[bool, bool, float]:
    return proposal.is_taught, proposal.is_subject, proposal.confidence


def allowed(found: Sequence[Found], excluded: Collection[str], depth: int | None) -> Iterator[Found]:
    """A name that is excluded, or lies more than `depth` below its realm, gives way to a broader one."""
    for each in found:
        banned = [place for place, name in enumerate(each.chain) if name_key(name) in excluded]
        chain = each.chain[banned[-1] + 1 :] if banned else each.chain
        if not banned or len(chain) > 1:  # a bare realm says next to nothing
            yield each._replace(chain=chain if depth is None else chain[-depth - 1 :])


def different_things(found: Sequence[Found]) -> list[Found]:
    """Without a name that repeats a better one, or is broader than another."""
    kept: list[Found] = []
    for each in found:
        key = name_key(each.chain[0])
        if any(key in map(name_key, other.chain) or each.vector @ other.vector >= _SYNONYMS for other in kept):
            continue
        broader = [place for place, other in enumerate(kept) if other.chain[0] in each.chain[1:]]
        if broader:  # the narrower name takes its place
            kept[broader[0]] = each._replace(logit=kept[broader[0]].logit)
        else:
            kept.append(each)
    return kept
