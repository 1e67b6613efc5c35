"""From the vectors of a label's descriptions to one vector for the label."""

from typing import Literal, TypeAlias

import numpy as np

from vocabfree.arrays import Floats, unit

Integration: TypeAlias = Literal["reconstruction", "mean", "eigenvector", "tokens"]

_LABELS_WORTH_ALL_RIVALS = 40
_STEPS, _DAMPING, _SETTLED = 500, 0.2, 1e-6


def weighted_mean(vectors: Floats, weights: Floats) -> Floats:
    return unit(weights @ vectors)


def principal_eigenvector(vectors: Floats, weights: Floats) -> Floats:
    """Of the descriptions' second moments, pointing their way."""
    axis = np.linalg.svd(vectors * np.sqrt(weights)[:, None], full_matrices=False).Vh[0]
    return unit(np.copysign(1, axis @ (weights @ vectors)) * axis)


def labels_share(count: int) -> float:
    """The labels' weight beside the everyday names'. A few labels say little of what else an image may show."""
    return count / (count + _LABELS_WORTH_ALL_RIVALS)


def centroid(labels: Floats, rivals: Floats) -> Floats:
    share = labels_share(len(labels))
    return np.asarray(share * labels.mean(axis=0) + (1 - share) * rivals.mean(axis=0), np.float32)


def pair_push(labels: Floats, rivals: Floats, gamma: float) -> Floats:
    """The vector `push` for which `unit(mean - push)` minimises RCNn's distance and pair losses.

    Between unit vectors the pair loss is, up to a constant, the squared length of their sum. So at the optimum each
    class is its descriptions' mean less `gamma` times the centroid of all. Everyday names count as classes too: one
    label alone would be pushed from itself, and two would become opposites.
    """
    push = np.zeros(labels.shape[1], np.float32)
    for _ in range(_STEPS):
        error = gamma * centroid(unit(labels - push), unit(rivals - push)) - push
        push += _DAMPING / max(1, gamma) * error
        if np.abs(error).max() < _SETTLED:
            break
    return push
