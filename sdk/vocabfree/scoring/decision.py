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
from vocabfree.taxonomy.concepts import load_taxonomy, name_key

NO_NAME = "unknown"
CONFIDENT = 0.5

_FINE_ODDS = 0.135  # of a narrower name against its parent, from which "fine" gives it
_GROUP_WEIGHT = 0.15
_LAST_RESORT = 0.01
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
    elif granularity == "auto":
        columns = refined(candidates, columns)
    else:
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
    is_realm = (candidates.depths == 0) & (candidates.concepts >= 0)  # "texture" or "object" is a last resort
    credit = np.where(is_realm, credit * _LAST_RESORT, credit)
    return np.asarray(np.where(np.isfinite(candidates.logits), credit, -1))


def refined(candidates: Candidates, columns: Indices) -> Indices:
    """The names of highest credit, with a subject in place of a texture, and a species in place of its group."""
    return _as_species(candidates, _as_subject(candidates, columns))


def _as_subject(candidates: Candidates, columns: Indices) -> Indices:
    """Every thing has a texture. So one gives way to a basic name that, with its kinds, has more mass."""
    taxonomy, each = load_taxonomy(), np.arange(len(columns))
    is_known = (candidates.concepts >= 0) & np.isfinite(candidates.logits)
    masses = np.where(is_known & taxonomy.is_subject[candidates.concepts], candidates.masses, 0)
    is_texture = (is_known & taxonomy.is_texture[candidates.concepts] & ~candidates.origins.astype(bool))[each, columns]
    wins = masses.max(axis=1) > candidates.masses[each, columns]
    return np.where(is_texture & wins, masses.argmax(axis=1), columns)


def _as_species(candidates: Candidates, columns: Indices) -> Indices:
    """Every avocet is of some species, so a group gives way to one that has most of what its species have.

    The group's own share stands for the species that are not listed, and counts `_GROUP_WEIGHT` against them.
    """
    each = np.arange(len(columns))
    is_species = (candidates.lineages[..., 1:] == columns[:, None, None]).any(
        axis=2
    ) & candidates.scientific_names.astype(bool)
    shares = candidates.shares * is_species
    best, own = shares.argmax(axis=1), candidates.shares[each, columns]
    rest = candidates.masses[each, columns] - shares[each, best] - (1 - _GROUP_WEIGHT) * own
    return np.where(
        (shares[each, best] > rest.clip(0)) & ~candidates.origins[each, columns].astype(bool), best, columns
    )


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
    columns = np.hstack([candidates.ranking[:, : 2 * _RIVALS], candidates.lineages[each, decisions.columns]])
    return set(candidates.names[each[:, None], columns][columns >= 0])


def describe(decisions: Decisions, image: int, pins: Mapping[str, str]) -> Naming:
    """`pins` gives the names that users prefer, by the names that they replace."""
    candidates, column, score = decisions.candidates, int(decisions.columns[image]), float(decisions.scores[image])
    if column < 0:
        return Naming(label=NO_NAME, score=0, confident=False, evidence=candidates.evidence[image])
    names, lineage = candidates.names[image], candidates.lineage(image, column)
    label, *broader = dict.fromkeys(pins.get(name, name) for name in names[lineage])
    shares: dict[str, float] = {}
    for rival in candidates.ranking[image, : 2 * _RIVALS].tolist():
        name, share = pins.get(names[rival], names[rival]), float(candidates.shares[image, rival])
        if share > 0 and name != label and name not in broader:
            shares[name] = shares.get(name, 0) + share
    rivals = _rivals(shares, score, float(candidates.masses[image, column]))
    concept, taxonomy = int(candidates.concepts[image, column]), load_taxonomy()
    return Naming(
        label=label,
        score=score,
        confident=score >= CONFIDENT,
        candidates=(Candidate(label=label, score=score), *rivals),
        broader=tuple(broader),
        evidence=candidates.evidence[image],
        memory="pinned" if label != names[column] else decisions.recalls[image],
        concept=taxonomy.id_of(concept)
        if concept >= 0
        else f"{names[lineage[-1]]}/{name_key(names[column])}"
        if broader
        else None,
        scientific_name=candidates.scientific_names[image, column],
        medium=candidates.media[image],
    )


def _rivals(shares: Mapping[str, float], score: float, mass: float) -> list[Candidate]:
    """On the label's scale: each keeps its odds against the label, but has no more than it, or than it leaves."""
    best = sorted(shares, key=shares.__getitem__, reverse=True)[: _RIVALS - 1]
    factor = min(score / max(mass, 1e-9), (1 - score) / max(sum(shares.values()), 1e-9))
    return [Candidate(label=name, score=min(shares[name] * factor, score)) for name in best]
