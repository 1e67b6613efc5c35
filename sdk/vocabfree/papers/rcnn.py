"""RCNn: class vectors under its distance and pair losses, and plain cosines under multi-snippet aggregation."""

from collections.abc import Sequence

import numpy as np

from vocabfree.arrays import Floats, on_host, softmax, unit
from vocabfree.models.base import Encoder, ImageVectors
from vocabfree.models.checkpoint import require_torch
from vocabfree.models.profile import Profile
from vocabfree.pipeline.snippets import Scores, best_of_each_grid, blend, by_grid, stitch
from vocabfree.scoring.mixtures import labels_share
from vocabfree.taxonomy.bank import load_bank
from vocabfree.taxonomy.concepts import load_taxonomy

_TEMPERATURE = 0.05
_SCALE = 20
_STEPS, _DAMPING, _SETTLED = 500, 0.2, 1e-6


class RcnnScorer:
    def __init__(self, encoder: Encoder, profile: Profile, labels: Floats, push: Floats) -> None:
        self._profile, self._products, rivals = (
            profile,
            encoder.products_with(labels),
            unit(_background(encoder) - push),
        )
        # Cosines grow as the pair loss spreads the classes out, and the threshold has to follow.
        self._spread = float(np.linalg.norm(labels - centroid(labels, rivals), axis=1).mean())

    def score(self, vectors: ImageVectors, grids: Sequence[int]) -> Scores:
        overall = best_of_each_grid(self._products(vectors.pooled), grids)
        maps = [
            _max_pool(stitch(part), grid) for grid, part in zip(grids, by_grid(self._maps(vectors), grids), strict=True)
        ]
        places = np.mean(maps, axis=0).reshape(-1, len(overall.logits)).T
        local = (softmax(places / _TEMPERATURE) * places).sum(axis=1)
        return overall._replace(logits=self._log_odds((overall.logits + local) / 2))

    def heat(self, vectors: ImageVectors, grids: Sequence[int], label: int) -> Floats:
        return self._log_odds(blend(self._maps(vectors)[..., label], grids))

    def _log_odds(self, cosines: Floats) -> Floats:
        """The paper only ranks, and so has no such step."""
        scores = _SCALE * cosines / self._spread
        return np.asarray(self._profile.rcnn_slope * (scores - self._profile.rcnn_even_score), np.float32)

    def _maps(self, vectors: ImageVectors) -> Floats:
        assert vectors.patches is not None
        maps = [on_host(self._products(patches.reshape(-1, patches.shape[-1]))) for patches in vectors.patches]
        return np.reshape(maps, (*vectors.patches.shape[:-1], -1))


def _max_pool(stitched: Floats, window: int) -> Floats:
    rows, columns, labels = stitched.shape
    return np.asarray(stitched.reshape(rows // window, window, columns // window, window, labels).max(axis=(1, 3)))


def principal_eigenvector(vectors: Floats, weights: Floats) -> Floats:
    """Of the descriptions' second moments, pointing their way."""
    axis = np.linalg.svd(vectors * np.sqrt(weights)[:, None], full_matrices=False).Vh[0]
    return unit(np.copysign(1, axis @ (weights @ vectors)) * axis)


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


def reconstruct(
    encoder: Encoder, labels: Sequence[str], means: Floats, gamma: float, tokens: bool
) -> tuple[Floats, Floats]:
    """The class vectors for the means of the labels' descriptions, and the `pair_push`."""
    rivals = _background(encoder)
    push = pair_push(means, rivals, gamma)
    if not tokens:
        return unit(means - push), push
    require_torch("Learning name tokens")
    from vocabfree.papers.rcnn_tokens import learn_names  # which imports torch

    return learn_names(
        encoder.checkpoint, labels, means, lambda learned: gamma * centroid(learned, unit(rivals - push))
    ), push


def _background(encoder: Encoder) -> Floats:
    return load_bank(encoder).of(load_taxonomy().background)
