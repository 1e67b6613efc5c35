"""Giving boxes the labels of example photos and of labelled captions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, Indices
from vocabfree.labels import label_key
from vocabfree.scoring.decision import SUREST_GUESS, Decisions
from vocabfree.scoring.objects import Names, overlaps
from vocabfree.scoring.taught import Match
from vocabfree.taxonomy.concepts import load_taxonomy

_CROP_ODDS = 3  # a match's odds are those of whole photos, and a crop of the same thing lies further from them
_LEAST_CHANCE = 0.4
_CONTRADICTED = -3.0  # the crop evidence under which a box holds something else than its crop shows, as a crate does
_HOLDERS = ("person", "body part")
_NESTED, _TOUCHING = 0.7, 0.3  # the share of the smaller box that lies in the other
_FINDER_WEIGHT, _HOLDER_PENALTY = 0.5, 1.5  # beside the log odds of the label, in choosing among nested boxes


class Claim(NamedTuple):
    box: int
    label: str
    chance: float


def taught_claims(
    cropped: Indices, decisions: Decisions, matches: Sequence[Sequence[Match]], labels: Sequence[str]
) -> list[Claim]:
    """The likeliest taught label of each crop that has one. If `labels` are given, only those, in their spelling."""
    found, given, claims = decisions.candidates, {label_key(label): label for label in labels}, []
    for crop, (box, column, own) in enumerate(zip(cropped, decisions.columns, matches, strict=True)):
        chances = [(_CROP_ODDS * each.chance / (1 + (_CROP_ODDS - 1) * each.chance), each.label) for each in own[:1]]
        if (origin := found.origins[crop, column]) and origin.is_label:
            chances.append((decisions.scores[crop], found.names[crop, column]))
        chance, label = max(chances, default=(0, ""))
        if chance >= _LEAST_CHANCE and (label_key(label) in given or not given):
            claims.append(Claim(box, given.get(label_key(label), label), min(chance, SUREST_GUESS)))
    return claims


def take_taught_labels(names: Names, boxes: Floats, claims: list[Claim]) -> None:
    """A thing's label fits the box of its crate, of its lid and of the hand that holds it too.

    Of such nested boxes the best is taken for the thing, however little the finder saw in it. The others keep the
    finder's odds, and get the label only if their own name fits their crop.
    """

    def merit(claim: Claim) -> float:
        own = _FINDER_WEIGHT * names.finder[claim.box] - _HOLDER_PENALTY * (names.crop[claim.box] < _CONTRADICTED)
        return float(np.log(claim.chance / (1 - claim.chance)) + own)

    taxonomy, things = load_taxonomy(), list[int]()
    shares = overlaps(boxes, boxes, as_share=True) if claims else np.empty((0, 0))
    for box, label, chance in sorted(claims, key=merit, reverse=True):
        is_contradicted = names.crop[box] < _CONTRADICTED
        shared = np.maximum(shares[box, things], shares[things, box]).max(initial=0)
        if is_contradicted and (shared > _TOUCHING or names.lineages[box][-1] in _HOLDERS):
            continue
        broader = next(map(taxonomy.broader, taxonomy.find(label)), ())
        names.lineages[box], names.is_answer[box], names.certainty[box] = (label, *broader), True, chance
        if shared <= _NESTED:
            names.finder[box], names.crop[box] = max(names.finder[box], 0), 0
            things.append(box)
    spellings = {label_key(label): label for _, label, _ in claims}  # or "Banana" and "banana" would be counted apart
    for box, (label, *rest) in enumerate(names.lineages if claims else ()):
        names.lineages[box] = spellings.get(label_key(label), label), *rest
