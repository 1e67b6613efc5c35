"""A segmenter's settings."""

from collections.abc import Sequence
from typing import Literal, Protocol, runtime_checkable

from PIL import Image
from pydantic import InstanceOf

from vocabfree.arrays import Floats
from vocabfree.settings import Settings

type MethodName = Literal["default", "densecased", "sam", "candidates"]


@runtime_checkable
class OpenVocabularySegmenter(Protocol):
    """What `method="candidates"` hands its names to. It is called in worker threads, perhaps in several at once."""

    def logits(self, picture: Image.Image, names: Sequence[str]) -> Floats:
        """(names, rows, columns), over the whole RGB picture at any resolution. The highest wins a pixel."""


class SegmenterSettings(Settings):
    method: MethodName = "default"
    labels: tuple[str, ...] | None = None
    other: bool = True
    segmenter: str | InstanceOf[OpenVocabularySegmenter] | None = None  # a string names a CLIPSeg model
