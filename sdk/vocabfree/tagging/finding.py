"""Tagging with no labels given: every everyday thing is looked for, and the classifier's names add the rest."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, sigmoid, top_indices
from vocabfree.models.base import Encoder, ImageVectors
from vocabfree.models.profile import Profile
from vocabfree.pipeline.namer import Namer
from vocabfree.runtime.process import once_per_process
from vocabfree.runtime.workers import in_thread, loaded
from vocabfree.scoring.decision import Decisions
from vocabfree.scoring.subject import unless_printed
from vocabfree.tagging.ratios import RatioScorer
from vocabfree.tagging.results import PRESENT, Tag, Tagging
from vocabfree.taxonomy.bank import load_bank
from vocabfree.taxonomy.concepts import NO_SUBJECT, name_key

_FAMILIES, _SCORED = 30, 20
_DEPTHS = {"coarse": 0, "basic": 1}
_SURE_OF_A_SNIPPET, _TAUGHT_SHARE = 0.75, 0.1

# In log odds.
_BACKDROP = -2.0  # for all but things: they show in most photos, and would crowd the things out
_BACKDROP_THINGS = ("building", "clothing")
_BREADTH = 0.3  # for each e-fold of a family's names: people have many words for what they often see
_KIND_MARGIN = 0.2  # by which a kind has to beat its basic name
_TAUGHT, _RARE = 1.0, -1.0


class Proposal(NamedTuple):
    """A name that the classifier has for the image, or for one of its snippets. The better claim sorts later."""

    is_taught: bool
    is_subject: bool  # the snippet is the whole image
    confidence: float  # that it names the snippet
    name: str
    concept: int
    vector: Floats


class Found(NamedTuple):
    chain: tuple[str, ...]  # the name, and then its broader ones
    logit: float
    vector: Floats


async def find_tags(namer: Namer, vectors: ImageVectors, grids: Sequence[int]) -> Tagging:
    settings, finder = namer.settings, await loaded(load_finder, namer.engine.encoder, namer.profile)
    decisions, _ = await namer.recall(vectors.pooled, await namer.candidates(vectors.pooled, whole=False))
    found = await in_thread("tagging", finder.find, vectors, grids, list(_proposals(decisions)), settings.bank)
    nothing = np.zeros(vectors.pooled.shape[1], np.float32)  # an example's label may be a code, with no vector
    found += [Found((label,), logit, nothing) for label, logit in (await taught_logits(namer, vectors)).items()]
    found.sort(key=lambda each: -each.logit)
    found = list(allowed(found, namer.excluded, _DEPTHS.get(settings.granularity)))
    pins = await namer.pins({name for each in found for name in each.chain})
    found = [each._replace(chain=tuple(dict.fromkeys(pins.get(name, name) for name in each.chain))) for each in found]
    found = different_things(found, namer.profile.synonym)[:_SCORED]
    tags = [Tag(label=each.chain[0], score=float(sigmoid(each.logit)), broader=each.chain[1:]) for each in found]
    return Tagging(
        tags=tuple(tag for tag in tags if tag.score >= PRESENT), scores={tag.label: tag.score for tag in tags}
    )


async def taught_logits(namer: Namer, vectors: ImageVectors) -> dict[str, float]:
    """The log odds of each label that example photos give the image or one of its snippets."""
    found = sorted((match.chance, match.label) for own in await namer.taught(vectors.pooled) for match in own)
    return {label: float(np.log(chance / max(1 - chance, 1e-3))) for chance, label in found}


def _proposals(decisions: Decisions) -> Iterator[Proposal]:
    """The classifier's confident name for each snippet, and the taught names that came near to winning."""
    found, answers, scores, _ = decisions
    is_chosen = np.arange(found.names.shape[1]) == answers[:, None]
    for view, column in np.argwhere((found.shares >= _TAUGHT_SHARE) | is_chosen):
        at = view, column
        is_answer = bool(is_chosen[at] and scores[view] >= (_SURE_OF_A_SNIPPET if view else PRESENT))
        is_taught = found.origins[at] is not None
        if is_answer or is_taught:
            claim = is_taught, is_answer and view == 0, scores[view] * is_answer
            yield Proposal(*claim, found.names[at], found.concepts[at], found.vectors[at])


class Finder:
    """A family is a basic name with its kinds: dog, hound and beagle. Each gives one tag at most."""

    def __init__(self, encoder: Encoder, profile: Profile) -> None:
        self._bank = bank = load_bank(encoder)
        self._profile = profile
        self._taxonomy = taxonomy = bank.taxonomy
        real = (each for each in taxonomy.everyday if taxonomy.realm(each) != NO_SUBJECT)
        self._families = list(dict.fromkeys(map(self._family, real)))
        weight = 2 * profile.kind_weight  # with no label given, the kinds are what is being looked for
        mixtures = [dict.fromkeys(taxonomy.everyday_kinds.get(each, []), weight) | {each: 1} for each in self._families]
        background = dict.fromkeys(taxonomy.background, 1 / len(taxonomy.background))
        self._scorer = RatioScorer(encoder, profile, [*mixtures, background], bank.of)
        sizes = Counter(map(self._family, range(len(taxonomy))))
        priors = [self._prior(each) + _BREADTH * np.log(sizes[each]) for each in self._families]
        self._priors = np.array(priors, np.float32)
        self._things = np.flatnonzero([self._prior(each) == profile.unasked_prior for each in self._families])

    def doubt(self, whole: ImageVectors) -> Floats:
        return self._scorer.doubt(whole, self._priors)

    def find(
        self, vectors: ImageVectors, grids: Sequence[int], proposals: Sequence[Proposal], bank: bool
    ) -> list[Found]:
        """The same thing may be there under several names."""
        scores, background = self._scorer.score_with_background(vectors, grids, self._things)
        logits, found = scores.logits + self._priors, dict[int | str, Found]()

        families = {
            place: [self._families[place], *self._taxonomy.everyday_kinds.get(self._families[place], [])]
            for place in (top_indices(logits, _FAMILIES).tolist() if bank else ())
        }
        proposals = sorted(proposals, key=lambda each: each[:3])
        groups = list(map(self._bank.of, families.values()))
        rows = np.vstack([*groups, vectors.pooled[:0], *(each.vector for each in proposals)])
        *of_kinds, of_proposals = np.split(
            self._scorer.score_names(rows, vectors, grids, background), np.cumsum(list(map(len, groups)), dtype=int)
        )
        for (place, concepts), group, own in zip(families.items(), groups, of_kinds, strict=True):
            best = int((own - _KIND_MARGIN * (np.arange(len(own)) > 0)).argmax())
            chain = self._chain(self._taxonomy.names[concepts[best]], concepts[best])
            found[concepts[0]] = Found(chain, logits[place], group[best])
        for proposal, own in zip(proposals, of_proposals, strict=True):
            key = proposal.name if proposal.concept < 0 else self._family(proposal.concept)
            logit = own + self._prior(proposal.concept) + (_TAUGHT if proposal.is_taught else _RARE)
            if proposal.is_subject:
                logit = max(logit, float(np.log(proposal.confidence / max(1 - proposal.confidence, 1e-3))))
            earlier = found.get(key, Found((), -np.inf, proposal.vector))
            chain = self._chain(proposal.name, proposal.concept)
            named = earlier if proposal.name in earlier.chain else Found(chain, logit, proposal.vector)
            found[key] = named._replace(logit=max(logit, earlier.logit))
        if not (real := [each for each in found.values() if each.chain[-1] != NO_SUBJECT]):
            return []
        chains, odds, names = zip(*real, strict=True)
        realms = [chain[-1] for chain in chains]
        lowered = unless_printed(np.array(odds), np.array(names), realms, vectors.pooled[0], self._bank, self._profile)
        return list(map(Found, chains, lowered, names))

    def _family(self, concept: int) -> int:
        return int(self._taxonomy.chain(concept)[-2:][0])

    def _chain(self, name: str, concept: int) -> tuple[str, ...]:
        return (name,) if concept < 0 else tuple(dict.fromkeys((name, *self._taxonomy.broader(concept))))

    def _prior(self, concept: int) -> float:
        realm = self._taxonomy.chain(concept)[-1]
        is_thing = self._taxonomy.kinds[realm] == "thing" and self._taxonomy.names[realm] not in _BACKDROP_THINGS
        return self._profile.unasked_prior + (0 if concept < 0 or is_thing else _BACKDROP)


load_finder = once_per_process(Finder)


def allowed(found: Sequence[Found], excluded: Collection[str], depth: int | None) -> Iterator[Found]:
    """A name that is excluded, or lies more than `depth` below its realm, gives way to a broader one."""
    for each in found:
        banned = [place for place, name in enumerate(each.chain) if name_key(name) in excluded]
        chain = each.chain[banned[-1] + 1 :] if banned else each.chain
        if not banned or len(chain) > 1:  # a bare realm says next to nothing
            yield each._replace(chain=chain if depth is None else chain[-depth - 1 :])


def different_things(found: Sequence[Found], synonym: float) -> list[Found]:
    """Without a name that repeats a better one, or is broader than another."""
    kept: list[Found] = []
    for each in found:
        key = name_key(each.chain[0])
        if any(key in map(name_key, other.chain) or each.vector @ other.vector >= synonym for other in kept):
            continue
        broader = [place for place, other in enumerate(kept) if other.chain[0] in each.chain[1:]]
        if broader:  # the narrower name takes its place
            kept[broader[0]] = each._replace(logit=kept[broader[0]].logit)
        else:
            kept.append(each)
    return kept
