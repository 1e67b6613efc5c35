"""What the tagger returns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocabfree.results import Frozen, Result

PRESENT = 0.5  # the score from which a tag is chosen


class Tag(Frozen):
    label: str
    score: float
    """The estimated probability that the image shows it."""
    broader: tuple[str, ...] = ()
    """Its broader names in the bank, nearest first: hound, dog and animal for a beagle."""
    synonyms: tuple[str, ...] = ()
    """The other given labels that mean the same, and were merged into this tag."""


class Tagging(Result):
    tags: tuple[Tag, ...]
    """The tags that are present, best first. There may be none."""
    scores: dict[str, float]
    """Every given label's score, in the order given. With no labels given, those of the best names, best first."""


class Tags(NamedTuple):
    """The fields of a `Tagging` that do not say which image it is."""

    tags: tuple[Tag, ...]
    scores: dict[str, float]


def probabilities(logits: ArrayLike) -> NDArray[np.float64]:
    """In double precision, where very likely tags do not tie."""
    return np.exp(-np.logaddexp(0, -np.asarray(logits, np.float64)))
