"""What is shown of a result, in one shape for every task. The page and notebooks both draw it."""

from typing import NamedTuple, TypeAlias

from vocabfree.results import Classification, Failure
from vocabfree.segmentation.drawing import colour
from vocabfree.segmentation.results import Segmentation
from vocabfree.tagging.results import Tagging

Outcome: TypeAlias = Classification | Segmentation | Tagging | Failure

_NEAR_MISSES = 5
_LONGEST_EVIDENCE = 400


class Line(NamedTuple):
    text: str
    score: float | None = None
    note: str = ""
    colour: str = ""


class Entry(NamedTuple):
    names: list[Line]  # the groups that the image belongs to
    sections: dict[str, list[Line]]
    unsure: bool = False
    error: str = ""


def entry_of(item: Outcome) -> Entry:
    match item:
        case Failure():
            return Entry([], {}, error=str(item.error))
        case Classification():
            return _classification(item)
        case Tagging():
            return _tagging(item)
        case Segmentation():
            return _segmentation(item)


def title_of(item: Outcome) -> str:
    return item.source or f"image {item.index}"


def _classification(result: Classification) -> Entry:
    sections = {
        "Candidates": [Line(each.label, round(each.score, 3)) for each in result.candidates],
        "Broader": [Line(", ".join(result.broader))] if result.broader else [],
        "Evidence": [
            Line(_shortened(each.text), note=f"{each.domain or 'bank'}, cosine {each.similarity:.3f}")
            for each in result.evidence
        ],
    }
    return Entry([Line(result.label, round(result.score, 3), result.memory or "")], sections, not result.confident)


def _tagging(result: Tagging) -> Entry:
    tags = [Line(tag.label, round(tag.score, 3), ", ".join(tag.broader)) for tag in result.tags]
    chosen = {tag.label for tag in result.tags}
    others = sorted((pair for pair in result.scores.items() if pair[0] not in chosen), key=lambda pair: -pair[1])
    misses = [Line(label, round(score, 3)) for label, score in others[:_NEAR_MISSES]]
    return Entry([Line(tag.text, tag.score) for tag in tags], {"Tags": tags, "Not chosen": misses})


def _segmentation(result: Segmentation) -> Entry:
    regions = [
        Line(
            region.label,
            round(region.score, 3),
            f"{region.area / result.mask.size:.1%} of the image",
            f"#{bytes(colour(region.index)).hex()}",
        )
        for region in result.regions
    ]
    return Entry([region._replace(note="") for region in regions], {"Regions": regions})


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_EVIDENCE else f"{text[:_LONGEST_EVIDENCE]}…"
