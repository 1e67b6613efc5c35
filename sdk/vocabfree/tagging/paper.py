"""RCNn's scoring: plain cosines, under multi-snippet semantic aggregation."""

from collections.abc import Sequence

import numpy as np

from vocabfree.arrays import Floats, softmax
from vocabfree.encoder.base import Encoder, ImageVectors
from vocabfree.tagging.class_vectors import centroid
from vocabfree.tagging.snippets import Scores, best_of_each_grid, blend, by_grid, stitch

_TEMPERATURE = 0.05
_SCALE = 20
_SLOPE, _EVEN_ODDS = 2.0, 2.5  # the paper only ranks: these turn its score into log odds


class PaperScorer:
    def __init__(self, encoder: Encoder, labels: Floats, rivals: Floats) -> None:
        self._products = encoder.products_with(labels)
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
        return np.asarray(_SLOPE * (_SCALE * cosines / self._spread - _EVEN_ODDS), np.float32)

    def _maps(self, vectors: ImageVectors) -> Floats:
        assert vectors.patches is not None
        maps = [self._products(patches.reshape(-1, patches.shape[-1])) for patches in vectors.patches]
        return np.reshape(maps, (*vectors.patches.shape[:-1], -1))


def _max_pool(stitched: Floats, window: int) -> Floats:
    rows, columns, labels = stitched.shape
    return np.asarray(stitched.reshape(rows // window, window, columns // window, window, labels).max(axis=(1, 3)))
