"""What earlier images say about a new one."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.images.fingerprint import are_copies
from vocabfree.naming.choose import CONFIDENT, Decision, choose, confidence
from vocabfree.naming.pool import Name, Pool
from vocabfree.settings import Granularity

# Cosines between images.
SAME_IMAGE = 0.95
_SAME_FILE, _FARTHEST_COPY = 0.99, 0.85
_ALIKE = (0.72, 0.85)  # over this range, an earlier image goes from no say to its whole say
_COPIES = (0.89, 0.95)  # a resized or recompressed copy can lie this far from its original

_NAME_WEIGHT, _RIVALS_WEIGHT = 10.0, 12.0
_COPY_PULL, _COPY_AGREEMENT = 8.0, 0.3  # what an original adds to its name's logit, if they agree this far
_SYNONYMS = 0.97  # a cosine between names
_RIVALS = 8


class Memory(NamedTuple):
    """An earlier image near a new one."""

    id: str
    similarity: float
    name: str
    time: float
    instead_of: str | None  # for a correction, the name that was wrong
    shares: Mapping[str, float]  # of its likeliest names, before memory
    domain: str = ""  # that taught its name
    scope: str = ""  # of the call that named it: see `Settings.scope`
    fingerprint: str | None = None  # for a correction
    is_copy: bool = False


def shows_same_image(correction: Memory, fingerprint: str | None) -> bool:
    """Without both fingerprints, only the same file can be told from a look-alike."""
    if correction.fingerprint is None or fingerprint is None:
        return correction.similarity >= _SAME_FILE
    return correction.similarity >= _FARTHEST_COPY and are_copies(correction.fingerprint, fingerprint)


def shares_to_keep(pool: Pool, name: Name) -> dict[str, float]:
    """A memory goes when its name's domain does, so it may hold no other domain's names."""
    allowed = [each.domain in (None, name.domain) for each in pool.names]
    return {text: round(share, 4) for text, share in pool.likeliest(_RIVALS, allowed).items()}


def decide(
    pool: Pool, memories: Sequence[Memory], corrections: Sequence[Memory], granularity: Granularity
) -> tuple[Decision, Name | None]:
    """The answer, and the name to remember the image by, if any. Both sequences are nearest first."""
    unaided = choose(pool, "auto")
    favoured, member = (pool, None) if unaided is None else _recall(pool, unaided, memories)
    names = {pool.names[each].text for each in (unaided, member) if each is not None}
    if decision := corrected(pool, names, corrections, granularity):
        return decision, None
    name = None if member is None else pool.names[member]
    if granularity != "auto":
        member, unaided = choose(favoured, granularity), choose(pool, granularity)
    return Decision(pool, member, None if member == unaided else "remembered"), name


def corrected(
    pool: Pool, names: Collection[str], corrections: Sequence[Memory], granularity: Granularity
) -> Decision | None:
    """The correction of this very image, or else of a near twin that was clearly taken for the same thing.

    Where the encoder has no clear name for two images, it cannot tell them apart either.
    """
    for each in sorted(corrections, key=lambda each: not each.is_copy):
        mistaken = pool.positions.get(each.instead_of or "") if each.instead_of in names else None
        is_twin = mistaken is not None and each.similarity >= SAME_IMAGE
        score = 1.0 if each.is_copy else confidence(pool, mistaken or 0) * each.similarity if is_twin else 0
        if score >= CONFIDENT:
            if each.name not in pool.positions:
                pool = pool.plus(Name(each.name))
            chain = pool.chain(pool.positions[each.name])
            member = {"coarse": chain[-1], "basic": chain[-2:][0]}.get(granularity, chain[0])
            return Decision(pool, member if np.isfinite(pool.logits[member]) else chain[0], "corrected", score)
    return None


def _recall(pool: Pool, unaided: int, memories: Sequence[Memory]) -> tuple[Pool, int]:
    """The pool with similar images' names favoured, and the member that then wins.

    A taught name is favoured only while a caption still teaches it, so a removed caption's name cannot come back.
    """
    taught = {(name.domain, name.text) for name in pool.names}
    memories = [each for each in memories if each.similarity > _ALIKE[0] and _knew(each, pool.names[unaided])]
    memories = [each for each in memories if not each.domain or (each.domain, each.name) in taught]
    if not memories:
        return pool, unaided
    votes = sum(_votes(pool, memory, may_be_original=memory is memories[0]) for memory in memories)
    favoured = pool.with_logits(pool.logits + np.log1p(votes))
    chosen = choose(favoured, "auto")
    assert chosen is not None
    used = (pool.positions[memory.name] for memory in memories if memory.name in pool.positions)
    return favoured, next((member for member in used if _may_stand_for(pool, member, chosen)), chosen)


def _knew(memory: Memory, name: Name) -> bool:
    """A caption outranks an image that was named without it: earlier, at the same moment, or from other domains."""
    return name.domain is None or (memory.time >= name.taught_at and name.text in (memory.name, *memory.shares))


def _votes(pool: Pool, memory: Memory, *, may_be_original: bool) -> Floats:
    """Looking alike is not enough: an image has a say only as far as it had the same names in mind."""
    theirs = np.zeros_like(pool.shares)
    for name, share in memory.shares.items():
        if name in pool.positions:
            theirs[pool.positions[name]] = share
    agreement = float(np.sqrt(theirs * pool.shares).sum())
    say = agreement * float(np.interp(memory.similarity, _ALIKE, (0, 1)))
    votes = _RIVALS_WEIGHT * say * theirs
    if memory.name in pool.positions:
        is_copy = may_be_original * np.interp(memory.similarity, _COPIES, (0, 1)) * min(1, agreement / _COPY_AGREEMENT)
        votes[pool.positions[memory.name]] += _NAME_WEIGHT * say * agreement + np.expm1(_COPY_PULL * is_copy)
    return votes


def _may_stand_for(pool: Pool, member: int, chosen: int) -> bool:
    """Whether two captions' words for one thing can be merged. Labels never are: users mean them to differ."""
    name, other = pool.names[member], pool.names[chosen]
    if other.domain is None or other.is_label or not np.isfinite(pool.logits[member]):
        return False
    is_one_concept = name.concept is not None and name.concept == other.concept
    return is_one_concept or bool(pool.vectors[member] @ pool.vectors[chosen] >= _SYNONYMS)
