"""What the tagger returns."""

from vocabfree.results import Frozen, Result


class Tag(Frozen):
    label: str
    score: float
    """The estimated probability that the image shows it."""
    broader: tuple[str, ...] = ()
    """Its broader names in the bank, nearest first: hound, dog and animal for a beagle."""


class Tagging(Result):
    tags: tuple[Tag, ...]
    """The tags that are present, best first. There may be none."""
    scores: dict[str, float]
    """Every given label's score, in the order given. With no labels given, those of the best names, best first."""
