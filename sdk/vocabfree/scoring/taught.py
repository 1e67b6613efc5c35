"""Weighing what the examples say of each image against the name that the bank and the captions gave it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.models.profile import Profile
from vocabfree.results import Evidence
from vocabfree.scoring.candidates import Candidates, Column, evidence_array
from vocabfree.scoring.decision import CONFIDENT, SUREST_GUESS, Decisions
from vocabfree.scoring.examples import Comparison, Exemplar, known_inputs, known_log_odds, label_chances, label_shares
from vocabfree.scoring.memory import is_copy
from vocabfree.settings import Granularity
from vocabfree.taxonomy.concepts import load_taxonomy

_LABELS, _EVIDENCE = 5, 3
_PREFERENCE = 2  # a taught label is the answer that its user wants, even where a general name is a little surer


class Match(NamedTuple):
    """A label that examples give an image."""

    label: str
    chance: float
    is_correction: bool  # no other example stands behind it
    evidence: tuple[Evidence, ...]


def matches(
    images: Floats,
    nearest: Sequence[Sequence[Exemplar]],
    found: Comparison,
    fingerprints: Sequence[str | None],
    decisions: Decisions,
    profile: Profile,
) -> list[list[Match]]:
    """For each image, best first."""
    shares = label_shares(found, profile)
    log_odds, every = known_log_odds(known_inputs(found, shares), profile), []
    for image, (near, best) in enumerate(zip(nearest, shares.argmax(axis=1), strict=True)):
        own = [each for each in near if each.label == near[best].label]
        if own and all(each.domain is None for each in own):
            log_odds[image] += _correction_prior(images[image], own, decisions, image, profile, len(own) == len(near))
    for image, near, chances, fingerprint in zip(
        images, nearest, label_chances(shares, log_odds), fingerprints, strict=True
    ):
        by_label = {
            near[place].label: min(chances[place], SUREST_GUESS)
            for place in np.argsort(-chances)[:_LABELS]
            if chances[place]
        }
        # An example's look-alike may be another product in the same wrapper, so only its own file counts as a copy.
        copies = [
            each
            for each in near
            if (cosine := image @ each.vector) > profile.unlike
            and is_copy(cosine, each.fingerprint, fingerprint if each.domain is None else None)
        ]
        if copies:
            newest = max(
                copies, key=lambda each: (each.domain is None, round(float(image @ each.vector), 3), each.time)
            )
            by_label = {newest.label: 1.0 if newest.domain is None else SUREST_GUESS}
        own_matches = (_match(image, label, chance, near) for label, chance in by_label.items())
        every.append([match for match in own_matches if match.chance >= CONFIDENT or not match.is_correction])
    return every


def _correction_prior(
    vector: Floats, corrections: Sequence[Exemplar], decisions: Decisions, image: int, profile: Profile, is_alone: bool
) -> float:
    """A correction says what its image is not, so it reaches those that are taken for the same, and no more clearly.

    With no other label to show how near different things lie, only a clear name shows that the encoder can tell.
    """
    found, column = decisions.candidates, decisions.columns[image]
    is_same_mistake = any(found.is_of_a_kind(image, column, each.instead_of) for each in corrections)
    lead = profile.scale * float(found.vectors[image, column] @ (vector - corrections[0].vector))
    doubt = np.log(max(decisions.scores[image], 1e-3)) if is_alone and column >= 0 else 0
    return float(profile.correction_prior * (1 if is_same_mistake else 2) - max(lead, 0) + doubt)


def _match(image: Floats, label: str, chance: float, near: Sequence[Exemplar]) -> Match:
    own = [each for each in near if each.label == label]
    evidence = (
        Evidence(text=label, similarity=float(image @ each.vector), domain=each.domain, example=each.name or each.id)
        for each in own[:_EVIDENCE]
    )
    return Match(label, float(chance), chance == 1 or all(each.domain is None for each in own), tuple(evidence))


def with_matches(decisions: Decisions, found: Sequence[Sequence[Match]], granularity: Granularity) -> Decisions:
    """The examples' labels take their chances, and the other names share the rest. The likelier answer wins."""
    old, columns, scores = decisions.candidates, decisions.columns.copy(), decisions.scores.copy()
    recalls = list(decisions.recalls)
    rest = np.array([max(1 - sum(match.chance for match in own), 1e-9) for own in found])
    with np.errstate(divide="ignore"):
        logits = np.log(old.shares * rest[:, None])
    nothing = np.zeros(old.vectors.shape[2], np.float32)
    added = [
        [Column(match.label, nothing, np.log(match.chance), None, _meaning(old, image, match.label)) for match in own]
        for image, own in enumerate(found)
    ]
    wider, evidence = old.with_logits(logits).extended(added), list(old.evidence)
    for image, own in enumerate(found):
        scores[image] *= rest[image] * (columns[image] >= 0)
        if own and _PREFERENCE * own[0].chance >= scores[image]:
            agreed = scores[image] if old.names[image, columns[image]] == own[0].label else 0
            columns[image] = _at_level(wider, image, old.names.shape[1], granularity)
            scores[image] = max(own[0].chance, min(own[0].chance + agreed, SUREST_GUESS))
            recalls[image] = "corrected" if own[0].is_correction else None
            evidence[image] = own[0].evidence + evidence[image]
    return Decisions(replace(wider, evidence=evidence_array(evidence)), columns, scores, recalls)


def _meaning(candidates: Candidates, image: int, label: str) -> int | None:
    """The column of the concept that a label names, if that is a candidate."""
    columns = np.flatnonzero(np.isin(candidates.concepts[image], load_taxonomy().find(label)))
    return int(columns[candidates.logits[image, columns].argmax()]) if len(columns) else None


def _at_level(candidates: Candidates, image: int, column: int, granularity: Granularity) -> int:
    lineage = [each for each in candidates.lineage(image, column) if np.isfinite(candidates.logits[image, each])]
    return {"coarse": lineage[-1], "basic": lineage[-2:][0]}.get(granularity, column)
