"""The array types that every layer shares."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float32]
type Flags = NDArray[np.bool_]
type Indices = NDArray[np.intp]
type Objects = NDArray[np.object_]
type Pixels = NDArray[np.uint8]
type Dense = Any  # Floats, or a torch tensor on a CUDA device: patch vectors, and what is computed from them


class VectorSpace(NamedTuple):
    """The encoder whose vectors a store holds. Only `identity` is compared; `model` is for messages."""

    identity: str
    dimensions: int
    model: str


def library_of(array: Dense) -> Any:
    """NumPy or torch, which spell most functions alike."""
    return sys.modules["torch"] if hasattr(array, "is_cuda") else np


def beside(array: Dense, other: Dense) -> Dense:
    """The array on the other's device."""
    return array if (xp := library_of(other)) is library_of(array) else xp.tensor(array, device=other.device)


def on_host(array: Dense) -> Floats:
    return np.asarray(array if library_of(array) is np else array.cpu())


def unit(vectors: Dense) -> Floats:
    """Scale along the last axis to length 1. A zero vector stays zero, and a tensor stays on its device."""
    xp = library_of(vectors)
    lengths = xp.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Floats = xp.asarray(vectors / lengths.clip(1e-12), dtype=xp.float32)
    return scaled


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
