"""Which of its candidates names each image, and how far to trust that."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Floats, Indices, sigmoid, softmax
from vocabfree.models.profile import Profile
from vocabfree.results import Candidate, Naming, Recall
from vocabfree.scoring.candidates import Candidates
from vocabfree.settings import Granularity
from vocabfree.taxonomy.concepts import load_taxonomy

NO_NAME = "unknown"
CONFIDENT = 0.5

_FINE_ODDS = 0.135  # of a narrower name against its parent, from which "fine" gives it
_RIVALS = 5
SUREST_GUESS = 0.99


class Decisions(NamedTuple):
    candidates: Candidates
    columns: Indices  # (images,): the answer, or -1 where every name is ruled out
    scores: NDArray[np.float64]  # (images,)
    recalls: list[Recall | None]


def choose(candidates: Candidates, profile: Profile, granularity: Granularity = "auto") -> Indices:
    """(images,): the column to answer with, or -1 where there is none."""
    allowed = np.isfinite(candidates.logits)
    columns = expected_credit(candidates, profile).argmax(axis=1)
    if granularity == "fine":
        columns = np.array([_narrowest(candidates, *pair) for pair in enumerate(columns)])
    elif granularity != "auto":
        at_level = allowed & (candidates.depths <= (granularity == "basic"))
        # A realm counts as a basic name only for its own share.
        masses = np.where((candidates.depths == 0) & (granularity == "basic"), candidates.shares, candidates.masses)
        columns = np.where(at_level.any(axis=1), np.where(at_level, masses, -1).argmax(axis=1), columns)
    return np.where(allowed.any(axis=1), columns, -1)


def expected_credit(candidates: Candidates, profile: Profile, boosts: Floats | int = 0) -> Floats:
    """(images, columns): the sum over true names t of P(t) * credit(answer, t).

    P = softmax((logits + boosts) / temperature). An answer earns parent_credit ** steps if it is t or lies so many
    steps above it, and likeness_weight * exp((cosine(answer, t) - 1) / likeness_width). So synonyms pool evidence.
    """
    chances, cosines = softmax((candidates.logits + boosts) / profile.temperature), candidates.cosines_to_best
    best = np.take_along_axis(chances, candidates.ranking[:, : cosines.shape[2]], axis=1)
    likeness = np.vecdot(np.exp((cosines - 1) / profile.likeness_width), best[:, None])
    credit = candidates.summed_upwards(chances, profile.parent_credit) + profile.likeness_weight * likeness
    return np.where(np.isfinite(candidates.logits), credit, -1)


def _narrowest(candidates: Candidates, image: int, column: int) -> int:
    while candidates.origins[image, column] is None:
        is_child = (candidates.lineages[image, :, 1:2] == column).any(axis=1)
        masses = np.where(is_child, candidates.masses[image], 0)
        child = int(masses.argmax())
        if masses[child] <= _FINE_ODDS * candidates.shares[image, column] or np.isinf(candidates.logits[image, child]):
            break
        column = child
    return column


def confidence_inputs(candidates: Candidates, columns: Indices) -> tuple[Floats, Floats]:
    """(images,) twice: the log odds of the answer's mass, and the clarity: the best logit's lead over a blank's."""
    masses = candidates.masses[np.arange(len(columns)), columns].clip(1e-4, 1 - 1e-4)
    clarities = candidates.logits.max(axis=1).clip(-1e4) - candidates.blank_logits.clip(-1e3)
    return np.log(masses / (1 - masses)), clarities


def confidence(mass_odds: Floats, clarities: Floats, profile: Profile) -> NDArray[np.float64]:
    """P(the image is clear enough to name) * P(this is then the name), each a logistic function of its input."""
    is_clear = sigmoid(profile.clarity_slope * (clarities - profile.half_clear))
    return np.minimum(is_clear * sigmoid(profile.mass_slope * mass_odds + profile.mass_bias), SUREST_GUESS)


def decided(candidates: Candidates, columns: Indices, profile: Profile) -> Decisions:
    scores = confidence(*confidence_inputs(candidates, columns), profile)
    return Decisions(candidates, columns, scores, [None] * len(columns))


def mentioned(decisions: Decisions) -> set[str]:
    """The names that their descriptions may hold."""
    candidates, each = decisions.candidates, np.arange(len(decisions.columns))
    columns = np.hstack([candidates.ranking[:, : _RIVALS + 1], candidates.lineages[each, decisions.columns]])
    return set(candidates.names[each[:, None], columns][columns >= 0])


def describe(decisions: Decisions, image: int, pins: Mapping[str, str]) -> Naming:
    """`pins` gives the names that users prefer, by the names that they replace."""
    candidates, column, score = decisions.candidates, int(decisions.columns[image]), float(decisions.scores[image])
    if column < 0:
        return Naming(label=NO_NAME, score=0, confident=False, evidence=candidates.evidence[image])
    names, concept = candidates.names[image], candidates.concepts[image, column]
    label, *broader = dict.fromkeys(pins.get(name, name) for name in names[candidates.lineage(image, column)])
    shares = {label: float(candidates.shares[image, column])}
    for rival in candidates.ranking[image, : _RIVALS + 1].tolist():
        if rival != column and candidates.logits[image, rival] > -np.inf:
            name = pins.get(names[rival], names[rival])
            shares[name] = shares.get(name, 0) + float(candidates.shares[image, rival])
    ranked = sorted(shares, key=lambda name: (name != label, -shares[name]))[:_RIVALS]
    return Naming(
        label=label,
        score=score,
        confident=score >= CONFIDENT,
        candidates=tuple(Candidate(label=name, score=min(shares[name], 1)) for name in ranked),
        broader=tuple(broader),
        evidence=candidates.evidence[image],
        memory="pinned" if label != names[column] else decisions.recalls[image],
        concept=load_taxonomy().id_of(concept) if concept >= 0 else None,
    )
