"""Which of a pool's names to give, and how far to trust it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vocabfree.arrays import Floats, softmax
from vocabfree.naming.pool import Pool
from vocabfree.results import Candidate, Evidence, Recall
from vocabfree.runtime.products import inner_products
from vocabfree.settings import Granularity

NO_NAME = "unknown"
CONFIDENT = 0.5

_TEMPERATURE = 1.1
_LIKENESS_WEIGHT = 4.0
_LIKENESS_WIDTH = 0.08  # the gap in cosine over which two names' likeness falls by a factor of e
_PARENT_CREDIT = 0.3
_FINE_MARGIN = 2.0
_CANDIDATES = 5
_SUREST_GUESS = 0.99
# Fitted to how often labels are right: benchmarks/naming_quality.py checks them.
_ODDS = 1.8
_HALF_CLEAR = 4.3


class Naming(NamedTuple):
    """The fields of a `Classification` that do not say which image it is."""

    label: str
    score: float = 0.0
    confident: bool = False
    candidates: tuple[Candidate, ...] = ()
    broader: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    memory: Recall | None = None


class Decision(NamedTuple):
    pool: Pool
    member: int | None
    memory: Recall | None = None
    score: float | None = None  # for a correction


def choose(pool: Pool, granularity: Granularity) -> int | None:
    """The member to answer with, or None if there is none."""
    allowed = np.isfinite(pool.logits)
    if not allowed.any():
        return None
    if granularity in ("coarse", "basic"):
        depth = pool.steps.max(axis=0)
        at_level = allowed & (depth == 0 if granularity == "coarse" else depth <= 1)
        # A realm counts as a basic name only for its own share.
        mass = np.where((depth == 0) & (granularity == "basic"), pool.shares, pool.masses)
        if at_level.any():
            return int(np.where(at_level, mass, -1).argmax())
    member = int(np.where(allowed, _expected_credit(pool), -1).argmax())
    while granularity == "fine" and pool.names[member].domain is None:
        children = np.where(pool.steps[member] == 1, pool.masses, 0)
        if children.max() <= pool.shares[member] * np.exp(-_FINE_MARGIN) or not allowed[children.argmax()]:
            break
        member = int(children.argmax())
    return member


def _expected_credit(pool: Pool) -> Floats:
    """For each member as the answer: the credit that it would earn under each truth, weighted by its probability."""
    likeness = np.exp((inner_products(pool.vectors, pool.vectors) - 1) / _LIKENESS_WIDTH)
    credit = np.where(pool.steps >= 0, _PARENT_CREDIT ** pool.steps.astype(np.float32), 0) + _LIKENESS_WEIGHT * likeness
    return np.asarray(credit @ softmax(pool.logits / _TEMPERATURE), np.float32)


def describe(decision: Decision, pins: Mapping[str, str]) -> Naming:
    """`pins` gives the names that users prefer, by the names that they replace."""
    pool, member, memory, score = decision
    if member is None:
        return Naming(NO_NAME, evidence=pool.evidence)

    def said(each: int) -> str:
        return pins.get(pool.names[each].text, pool.names[each].text)

    chain, label = pool.chain(member), said(member)
    shares: dict[str, float] = {}
    for each in _rivals(pool, member):
        shares[said(each)] = shares.get(said(each), 0) + float(pool.shares[each])
    ranked = sorted(shares, key=lambda name: (name != label, -shares[name]))[:_CANDIDATES]
    score = score or min(confidence(pool, member), _SUREST_GUESS)
    return Naming(
        label,
        score,
        score >= CONFIDENT,
        tuple(Candidate(label=name, score=min(shares[name], 1)) for name in ranked),
        tuple(name for name in dict.fromkeys(map(said, chain)) if name != label),
        pool.evidence,
        "pinned" if label != pool.names[member].text else memory,
    )


def mentioned(decision: Decision) -> set[str]:
    """The names that its description may hold."""
    pool, member, *_ = decision
    return (
        set() if member is None else {pool.names[each].text for each in (*_rivals(pool, member), *pool.chain(member))}
    )


def _rivals(pool: Pool, member: int) -> list[int]:
    best = np.argsort(-pool.logits, kind="stable")[: _CANDIDATES + 1].tolist()
    return list(dict.fromkeys([member, *(each for each in best if np.isfinite(pool.logits[each]))]))


def confidence(pool: Pool, member: int) -> float:
    """The chance that the image is clear enough to name, times the chance that this is then the name."""
    mass = min(float(pool.masses[member]), 1)
    return _ODDS * mass / (_ODDS * mass + 1 - mass) / (1 + math.exp(min(_HALF_CLEAR - pool.clarity, 50)))
