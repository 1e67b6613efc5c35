"""Naming a whole set of images with one vocabulary."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, Indices
from vocabfree.naming.choose import Decision
from vocabfree.naming.pool import Name
from vocabfree.naming.recall import corrected, decide
from vocabfree.results import Classification, Evidence
from vocabfree.runtime.workers import in_thread
from vocabfree.stores.protocol import Record
from vocabfree.tasks.engine import Seen
from vocabfree.tasks.memory_partitions import new_memory
from vocabfree.tasks.namer import Namer

_NAMES_AN_IMAGE = 16
_AT_ONCE, _WRITTEN_AT_ONCE = 16, 128  # few enough that the event loop is never held for long


class Glimpse(NamedTuple):
    """What is kept of each image until all have been seen."""

    source: str | None
    position: int
    vector: Floats
    shares: dict[str, float]
    evidence: tuple[Evidence, ...]
    clarity: float
    fingerprint: str


async def glimpse(namer: Namer, seen: list[Seen[str]]) -> list[Glimpse]:
    images = np.concatenate([each.vectors.pooled for each in seen])
    return [
        Glimpse(each.source, each.index, image, pool.likeliest(_NAMES_AN_IMAGE), pool.evidence, pool.clarity, each.kept)
        for each, image, pool in zip(seen, images, await namer.pools(images), strict=True)
    ]


async def name_collection(namer: Namer, glimpses: list[Glimpse]) -> list[Classification]:
    """A result for each, in order."""
    results: list[Classification] = []
    if not glimpses:
        return results
    groups, prototypes = await in_thread("naming", _group, glimpses)
    # Written last, so that one group's name does not sway the next. Memory holds only so many.
    to_remember: deque[Record] = deque(maxlen=namer.settings.memory_size)
    for start in range(0, len(groups), _AT_ONCE):
        batch = prototypes[start : start + _AT_ONCE]
        decided = await _decide_groups(namer, batch)
        members = [
            _Member(glimpses[each], prototype, *decision)
            for group, prototype, decision in zip(groups[start : start + _AT_ONCE], batch, decided, strict=True)
            for each in group
        ]
        for first in range(0, len(members), _AT_ONCE):
            results += await _results(namer, members[first : first + _AT_ONCE], to_remember)
    while to_remember:
        await namer.remember([to_remember.popleft() for _ in range(min(_WRITTEN_AT_ONCE, len(to_remember)))])
    return sorted(results, key=lambda result: result.index)


class _Member(NamedTuple):
    """An image, with what was decided for its group."""

    image: Glimpse
    prototype: Floats
    decision: Decision
    name: Name | None


def _group(glimpses: list[Glimpse]) -> tuple[list[Indices], Floats]:
    from vocabfree.naming.grouping import group, prototypes  # scipy is slow to import

    images = np.stack([each.vector for each in glimpses])
    groups = group(images, [each.shares for each in glimpses])
    return groups, prototypes(images, groups)


async def _decide_groups(namer: Namer, prototypes: Floats) -> list[tuple[Decision, Name | None]]:
    """Without corrections, which are for the images that they reach and not for whole groups."""
    pairs = zip(await namer.pools(prototypes), await namer.near("memories", prototypes), strict=True)
    return await in_thread("naming", list, (decide(*pair, [], namer.settings.granularity) for pair in pairs))


async def _results(namer: Namer, members: list[_Member], to_remember: deque[Record]) -> list[Classification]:
    images = np.stack([each.image.vector for each in members])
    memories, corrections = (
        await namer.near("memories", images),
        await namer.near("corrections", images, [each.image.fingerprint for each in members]),
    )
    decisions = []
    for (image, prototype, decision, name), near, near_corrections in zip(members, memories, corrections, strict=True):
        # The score and the rivals are those of the image half way to its prototype.
        pool = decision.pool.seen_from((image.vector - prototype) / 2)
        pool = replace(pool, evidence=image.evidence, clarity=image.clarity)
        names = [*list(image.shares)[:1], *([name.text] if name else [])]
        correction = corrected(pool, names, near_corrections, namer.settings.granularity)
        decisions.append(correction or decision._replace(pool=pool))
        if name and not correction:
            to_remember += new_memory(image.vector, pool, name, near, namer.settings.scope)
    return [
        Classification(source=each.image.source, index=each.image.position, **naming._asdict())
        for each, naming in zip(members, await namer.describe(decisions), strict=True)
    ]
