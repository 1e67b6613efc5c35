"""What an `ImageIndex` returns."""

from typing import Annotated, Literal

import numpy as np
from pydantic import PlainSerializer

from vocabfree.errors import encodable
from vocabfree.pipeline.cards import Card, Line
from vocabfree.pipeline.classification import Classification
from vocabfree.pipeline.results import Failure, Result
from vocabfree.results import Frozen
from vocabfree.scoring.decision import CONFIDENT

type _Source = Annotated[str, PlainSerializer(encodable, when_used="json")]


class Embedding(Result):
    vector: Annotated[np.ndarray, PlainSerializer(np.ndarray.tolist, return_type=list[float])]
    """(dimensions,): read-only float32, of length 1."""
    fingerprint: str
    """A perceptual hash in hexadecimal, which a resized or recompressed copy nearly shares."""


class SearchHit(Result):
    score: float
    """The estimated probability that the image fits the query."""
    similarity: float
    """The cosine between the two. Its range depends on the encoder, and on whether the query is a text."""

    def card(self) -> Card:
        cells = {"score": f"{self.score:.4f}", "similarity": f"{self.similarity:.4f}"}
        return Card([Line("found", round(self.score, 3))], {}, cells, f"{self.score:.2f}", self.score < CONFIDENT)


class ChangedLabel(Classification):
    previous: str | None
    """The label that the image was last listed with, or None if it never was."""


class Duplicates(Frozen):
    sources: tuple[_Source, ...]
    kind: Literal["identical", "copies", "similar"]
    """The same bytes; one picture resized or recompressed; or crops and other shots that look nearly the same."""


class IndexReport(Frozen):
    """What `add` did with the images that it was given."""

    added: int
    updated: int
    """Those that the index had with other content."""
    moved: int
    unchanged: int
    failures: tuple[Failure, ...]


class Pruned(Frozen):
    removed: tuple[_Source, ...]
    unreachable: tuple[_Source, ...]
    """Folders with missing files that were kept, since their disk may only be unmounted."""
