"""Weighted sums of the likelihoods of text vectors."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from vocabfree.arrays import Floats, Indices
from vocabfree.encoder.base import Encoder
from vocabfree.naming.pool import SCALE

Mixture = Mapping[int, float]  # weights by row

_PATCH_SCALE = 40  # from a cosine to a log likelihood; patches are noisier than the pooled vectors that encoders learn
_MOST_LOG = 70  # within single precision


class Mixtures:
    """`rows` gives the vectors of the rows that are used."""

    def __init__(self, encoder: Encoder, rows: Callable[[Indices], Floats], mixtures: Sequence[Mixture]) -> None:
        from scipy.sparse import csr_array

        terms = [(place, *term) for place, mixture in enumerate(mixtures) for term in mixture.items()]
        places, members, weights = zip(*terms, strict=True)
        used, columns = np.unique(members, return_inverse=True)
        self._products = encoder.products_with(rows(used))
        self._weights = csr_array((weights, (places, columns)), dtype=np.float32)
        self.totals: Floats = self._weights.sum(axis=1)

    def at(self, points: Floats, pooled: int = 1) -> Floats:
        """(mixtures, points). The first `pooled` points are pooled vectors, and the rest are patches."""
        return np.asarray(self._weights @ likelihoods(self._products(points).T, pooled))


def likelihoods(cosines: Floats, pooled: int = 1) -> Floats:
    """From (rows, points)."""
    logs = np.multiply(cosines, _PATCH_SCALE, order="C")
    logs[:, :pooled] = np.minimum(SCALE * cosines[:, :pooled], _MOST_LOG)
    return np.asarray(np.exp(logs, out=logs), np.float32)
