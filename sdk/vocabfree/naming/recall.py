"""What earlier images say about a new one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vocabfree.naming.choose import Decision, choose
from vocabfree.naming.pool import Name, Pool
from vocabfree.settings import Granularity

# Cosines between images.
SAME_IMAGE = 0.95
_CORRECTION_REACH = 0.80
# An earlier image that is this similar adds this much to the logit of its name.
_SIMILARITIES, _PULLS = (0.72, 0.90, 0.97), (0.0, 2.5, 7.0)

_SYNONYMS = 0.97  # a cosine between names


class Memory(NamedTuple):
    """An earlier image near a new one."""

    id: str
    similarity: float
    name: str
    time: float
    instead_of: str | None = None  # for a correction, the name that was wrong


def decide(
    pool: Pool, memories: Sequence[Memory], corrections: Sequence[Memory], granularity: Granularity
) -> tuple[Decision, Name | None]:
    """The answer, and the name to remember the image by, if any. Both sequences are nearest first."""
    unaided = choose(pool, "auto")
    favoured, member = (pool, None) if unaided is None else _recall(pool, unaided, [*corrections, *memories])
    wrong_names = {pool.names[each].text for each in (unaided, member) if each is not None}
    for each in corrections:
        if each.similarity >= SAME_IMAGE or (each.similarity >= _CORRECTION_REACH and each.instead_of in wrong_names):
            return _corrected(pool, each.name, granularity), None
    name = None if member is None else pool.names[member]
    if granularity != "auto":
        member, unaided = choose(favoured, granularity), choose(pool, granularity)
    return Decision(pool, member, None if member == unaided else "remembered"), name


def _corrected(pool: Pool, label: str, granularity: Granularity) -> Decision:
    matches = [member for member, name in enumerate(pool.names) if name.text == label]
    if not matches:
        pool, matches = pool.plus(Name(label)), [len(pool.names)]
    chain = pool.chain(max(matches, key=lambda member: pool.logits[member]))
    return Decision(pool, {"coarse": chain[-1], "basic": chain[-2:][0]}.get(granularity, chain[0]), "corrected")


def _recall(pool: Pool, unaided: int, memories: Sequence[Memory]) -> tuple[Pool, int]:
    """The pool with similar images' names favoured, and the member that then wins.

    Only names in the pool can be favoured, so a removed caption's name cannot come back. Memories that are older than
    the caption which wins unaided do not count.
    """
    position = {name.text: member for member, name in reversed(list(enumerate(pool.names)))}
    used = [
        (position[memory.name], memory.similarity)
        for memory in memories
        if memory.name in position and memory.time >= pool.names[unaided].taught_at
    ]
    if not used:
        return pool, unaided
    members, similarities = map(np.array, zip(*used, strict=True))
    weights = np.bincount(members, np.expm1(np.interp(similarities, _SIMILARITIES, _PULLS)), len(pool.names))
    favoured = pool.with_logits(pool.logits + np.log1p(weights).astype(np.float32))
    chosen = choose(favoured, "auto")
    assert chosen is not None
    return favoured, next((member for member, _ in used if _may_stand_for(pool, member, chosen)), chosen)


def _may_stand_for(pool: Pool, member: int, chosen: int) -> bool:
    """Whether two captions' words for one thing can be merged. Labels never are: users mean them to differ."""
    name, other = pool.names[member], pool.names[chosen]
    if other.domain is None or other.is_label or not np.isfinite(pool.logits[member]):
        return False
    is_one_concept = name.concept is not None and name.concept == other.concept
    return is_one_concept or bool(pool.vectors[member] @ pool.vectors[chosen] >= _SYNONYMS)
