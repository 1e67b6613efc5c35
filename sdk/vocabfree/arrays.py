"""The array types that every layer shares."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float32]
Flags: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]
Objects: TypeAlias = NDArray[np.object_]
Pixels: TypeAlias = NDArray[np.uint8]


class VectorSpace(NamedTuple):
    """The encoder whose vectors a store holds. Only `identity` is compared; `model` is for messages."""

    identity: str
    dimensions: int
    model: str


def unit(vectors: Floats) -> Floats:
    """Scale along the last axis to length 1. A zero vector stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)


def top_indices(scores: Floats, k: int) -> Indices:
    """The positions of the `k` highest scores along the last axis, best first."""
    if k >= scores.shape[-1]:
        return np.argsort(-scores, axis=-1, kind="stable")
    best = np.argpartition(scores, -k, axis=-1)[..., -k:]
    order = np.argsort(-np.take_along_axis(scores, best, axis=-1), axis=-1, kind="stable")
    return np.take_along_axis(best, order, axis=-1)


def softmax(scores: Floats) -> Floats:
    """Along the last axis. Where every score is -inf, it gives zeros."""
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True, initial=-1e30))
    return np.asarray(powers / np.maximum(powers.sum(axis=-1, keepdims=True), 1), dtype=np.float32)


def sigmoid(logits: ArrayLike) -> NDArray[np.float64]:
    """In double precision, where very likely things do not tie."""
    return np.exp(-np.logaddexp(0, -np.asarray(logits, np.float64)))
