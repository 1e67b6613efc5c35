"""What the task objects return. Every result is frozen and serialises to JSON."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, PlainSerializer

from vocabfree.errors import ImageError, encodable

Recall: TypeAlias = Literal["remembered", "corrected", "pinned"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, arbitrary_types_allowed=True)


class Item(Frozen):
    source: Annotated[str, PlainSerializer(encodable, when_used="json")] | None = None
    """The image's path as it was given, or None if it has none."""
    index: int = 0
    """The image's position in its stream or collection."""

    def _repr_html_(self) -> str | None:
        from vocabfree.reporting.notebook import notebook_html  # which imports this module

        return notebook_html(self)


class Failure(Item):
    """An image of a stream or a collection that could not be read."""

    error: Annotated[ImageError, PlainSerializer(lambda error: encodable(str(error)), return_type=str)]


class Result(Item):
    error: None = None
    """Always None, so that `if item.error` tells a `Failure` from a result."""


class Candidate(Frozen):
    label: str
    score: float
    """This name's share of the evidence. A name and its narrower names do not overlap."""


class Evidence(Frozen):
    """A text that lies near the image."""

    text: str
    similarity: float
    """The cosine between the two. Its range depends on the encoder."""
    domain: str | None = None
    """The caption's domain, or None for a name from the bank."""


class Classification(Result):
    label: str
    score: float
    """The estimated probability that the label names the image."""
    confident: bool
    candidates: tuple[Candidate, ...] = ()
    """The label, then its rivals, best first."""
    broader: tuple[str, ...] = ()
    """The label's broader names, nearest first: hound, dog and animal for a beagle."""
    evidence: tuple[Evidence, ...] = ()
    memory: Recall | None = None
    """How the label memory decided the label, or None if it did not."""
