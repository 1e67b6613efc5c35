"""The parts that every task's results are made of. Each is frozen and serialises to JSON."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

type Recall = Literal["remembered", "corrected", "pinned"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, arbitrary_types_allowed=True)


class Candidate(Frozen):
    label: str
    score: float
    """For the label, the result's score. For a rival, the probability that it is the better name."""


class Evidence(Frozen):
    """A text or an example photo that lies near the image."""

    text: str
    similarity: float
    """The cosine between the two. Its range depends on the encoder."""
    domain: str | None = None
    """The caption's or the example's domain, or None for a name from the bank and for a correction."""
    example: str | None = None
    """For an example photo its name, and for a correction its id. `text` is then its label."""


class Naming(Frozen):
    """The name of one vector, which may be of an image or of a part of one."""

    label: str
    score: float
    """The estimated probability that the label is right."""
    confident: bool
    candidates: tuple[Candidate, ...] = ()
    """The label, then its rivals, best first."""
    broader: tuple[str, ...] = ()
    """The label's broader names, nearest first: hound, dog and animal for a beagle."""
    evidence: tuple[Evidence, ...] = ()
    memory: Recall | None = None
    """How the label memory decided the label, or None if it did not."""
    concept: str | None = None
    """The label's id in the taxonomy, such as "animal/beagle", or None for a name that is only taught."""
    scientific_name: str | None = None
    """For a species that the reference lists have."""
    medium: str | None = None
    """photo, painting, drawing, cartoon, statue, toy, document or screenshot. None with `bank=False`."""
