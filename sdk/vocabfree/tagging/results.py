"""What the tagger returns."""

from vocabfree.pipeline.cards import Card, Line
from vocabfree.pipeline.results import Result
from vocabfree.results import Frozen

PRESENT = 0.5  # the score from which a tag is chosen
_NEAR_MISSES = 5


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

    def card(self) -> Card:
        tags = [Line(tag.label, round(tag.score, 3), ", ".join(tag.broader)) for tag in self.tags]
        chosen = [tag.label for tag in self.tags]
        others = sorted((pair for pair in self.scores.items() if pair[0] not in chosen), key=lambda pair: -pair[1])
        misses = [Line(label, round(score, 3)) for label, score in others[:_NEAR_MISSES]]
        cells = {"tags": "; ".join(chosen), "scores": "; ".join(f"{tag.label} ({tag.score:.2f})" for tag in self.tags)}
        return Card([Line(tag.text, tag.score) for tag in tags], {"Tags": tags, "Not chosen": misses}, cells)
