"""When two names are the same, and how close they are when they are not."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from vocabfree.arrays import Floats
from vocabfree.errors import ModelError, missing_extra
from vocabfree.runtime.hub import configure_hub

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

type NameSimilarity = Callable[[Sequence[str], Sequence[str]], Floats]
"""Given m and n names, the m by n matrix of their similarities, which is 1 for the same name and never more."""


def plain(name: str) -> str:
    """The spelling in which names are compared: lower case, with single spaces for underscores and white space."""
    return " ".join(unicodedata.normalize("NFC", name).lower().replace("_", " ").split())


def exact_similarity(names: Sequence[str], others: Sequence[str]) -> Floats:
    """1 for the same name and 0 otherwise. It needs no model."""
    return np.array([[name == other for other in others] for name in names], dtype=np.float32)


class SentenceSimilarity:
    """The cosine between names' Sentence-BERT vectors. The model loads on first use, and embeds each name once."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self._model = model
        self._vectors: dict[str, Floats] = {}

    def load(self) -> None:
        """Load the model now, so that a missing package shows before a long run rather than after it."""
        _sentence_model(self._model)

    def __call__(self, names: Sequence[str], others: Sequence[str]) -> Floats:
        if new := sorted({*names, *others}.difference(self._vectors)):
            vectors = _sentence_model(self._model).encode(new, normalize_embeddings=True, show_progress_bar=False)
            self._vectors.update(zip(new, vectors, strict=True))
        left, right = (np.stack([self._vectors[name] for name in side]) for side in (names, others))
        return np.asarray(np.clip(left @ right.T, -1, 1), dtype=np.float32)


@cache
def _sentence_model(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise missing_extra("Semantic similarity needs sentence-transformers", "eval") from error
    configure_hub()
    try:
        try:
            return SentenceTransformer(name, device="cpu", local_files_only=True)
        except (OSError, ValueError, TypeError):  # not cached, or only in part
            return SentenceTransformer(name, device="cpu")
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot load the similarity model '{name}'. Check its name; the first use needs the network. {error}"
        ) from error
