"""Naming a whole set of images with one vocabulary."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, Indices
from vocabfree.pipeline.classification import Classification
from vocabfree.pipeline.engine import EncodedImage
from vocabfree.pipeline.namer import Namer
from vocabfree.results import Evidence
from vocabfree.runtime.workers import in_thread
from vocabfree.scoring.candidates import evidence_array
from vocabfree.scoring.decision import Decisions, decided
from vocabfree.scoring.memory import Memory, memory_of, replacing_twin

_NAMES_AN_IMAGE = 16
_AT_ONCE, _WRITTEN_AT_ONCE = 32, 128  # few enough that the event loop is never held for long


class Member(NamedTuple):
    """What is kept of each image until all have been seen."""

    source: str | None
    position: int
    vector: Floats
    fingerprint: str
    shares: dict[str, float]
    evidence: tuple[Evidence, ...]
    clarity: float
    medium: str | None = None


async def members_of(namer: Namer, images: list[EncodedImage[str]]) -> list[Member]:
    vectors = np.concatenate([each.vectors.pooled for each in images])
    found = await namer.candidates(vectors)
    clarities = found.logits.max(axis=1).clip(-1e4) - found.blank_logits.clip(-1e3)
    return [
        Member(
            each.source,
            each.index,
            vectors[row],
            each.kept,
            found.likeliest(row, _NAMES_AN_IMAGE),
            found.evidence[row],
            clarities[row],
            found.media[row],
        )
        for row, each in enumerate(images)
    ]


async def name_collection(namer: Namer, members: list[Member], remember: bool = True) -> list[Classification]:
    """A result for each, in order. A group is named from its prototype, the mean of its vectors."""
    if not members:
        return []
    groups, prototypes = await in_thread("naming", _group, members, namer)
    results: list[Classification] = []
    # Written last, so that one group's name does not sway the next. Memory holds only so many.
    to_remember: deque[tuple[Floats, Memory]] = deque(maxlen=namer.settings.memory_size)
    for start in range(0, len(groups), _AT_ONCE):
        some, batch = groups[start : start + _AT_ONCE], prototypes[start : start + _AT_ONCE]
        # Without examples, which are for the images that they reach and not for whole groups.
        named, _ = await namer.recall(batch, await namer.candidates(batch))
        rows, images = np.repeat(np.arange(len(some)), list(map(len, some))), np.concatenate(some)
        for first in range(0, len(rows), _AT_ONCE):
            part = slice(first, first + _AT_ONCE)
            own = [members[each] for each in images[part]]
            decisions = _for_members(named, rows[part], batch[rows[part]], own, namer)
            results += await _results(namer, own, decisions, to_remember)
    while remember and to_remember:
        await namer.remember([to_remember.popleft() for _ in range(min(_WRITTEN_AT_ONCE, len(to_remember)))])
    return sorted(results, key=lambda result: result.index)


def _group(members: list[Member], namer: Namer) -> tuple[list[Indices], Floats]:
    from vocabfree.scoring.grouping import group, prototypes  # scipy is slow to import

    images = np.stack([each.vector for each in members])
    groups = group(images, [each.shares for each in members], namer.profile)
    return groups, prototypes(images, groups)


def _for_members(
    groups: Decisions, rows: Indices, prototypes: Floats, members: list[Member], namer: Namer
) -> Decisions:
    """Each has its group's name, with the score and the rivals of a vector half way from the prototype to its own."""
    found, shifts = groups.candidates.take(rows), (np.stack([each.vector for each in members]) - prototypes) / 2
    logits = found.logits + namer.profile.scale * np.vecdot(found.vectors, shifts[:, None])
    blank_logits = logits.max(axis=1) - np.array([each.clarity for each in members])
    evidence = evidence_array([each.evidence for each in members])
    found = replace(
        found,
        logits=logits,
        blank_logits=blank_logits,
        evidence=evidence,
        media=np.array([each.medium for each in members], object),
    )
    return decided(found, groups.columns[rows], namer.profile)._replace(recalls=[groups.recalls[row] for row in rows])


async def _results(
    namer: Namer, members: list[Member], decisions: Decisions, to_remember: deque[tuple[Floats, Memory]]
) -> list[Classification]:
    images = np.stack([each.vector for each in members])
    final = await namer.with_examples(images, decisions, [each.fingerprint for each in members])
    for row, (member, near) in enumerate(zip(members, await namer.remembered(images), strict=True)):
        if final.columns[row] == decisions.columns[row] >= 0 and namer.settings.granularity == "auto":
            memory = memory_of(decisions.candidates, row, decisions.columns[row], member.fingerprint)
            to_remember.append((member.vector, replacing_twin(memory, near)))
    return [
        Classification(source=each.source, index=each.position, **dict(naming))
        for each, naming in zip(members, await namer.describe(final), strict=True)
    ]
