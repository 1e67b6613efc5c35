"""Names that stand for several vectors, such as "dog" for its breeds or "wall" for brick and plaster."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from vocabfree.arrays import Floats, Indices

Mixture = Mapping[int, float]  # weights by row

_MOST_LOG = 70  # within single precision
_LABELS_WORTH_ALL_RIVALS = 40


class Mixtures:
    """`products_with` is given the rows that are used, and returns the function from points to their cosines."""

    def __init__(self, mixtures: Sequence[Mixture], products_with: Callable[[Indices], Callable[[Floats], Floats]]):
        from scipy.sparse import csr_array

        terms = [(place, *term) for place, mixture in enumerate(mixtures) for term in mixture.items()]
        places, rows, weights = zip(*terms, strict=True)
        used, columns = np.unique(rows, return_inverse=True)
        self._cosines = products_with(used)
        self._weights = csr_array((weights, (places, columns)), dtype=np.float32)
        self.totals: Floats = self._weights.sum(axis=1)

    def at(self, points: Floats, scales: Floats | float) -> Floats:
        """(mixtures, points): the sum over rows of weight * exp(scale * cosine(row, point))."""
        return np.asarray(self._weights @ likelihoods(self._cosines(points).T, scales))


def likelihoods(cosines: Floats, scales: Floats | float) -> Floats:
    """exp(scale * cosine) of (rows, points), with one scale for all the points or one for each."""
    logs = np.multiply(cosines, scales, order="C", dtype=np.float32)
    return np.asarray(np.exp(logs.clip(-_MOST_LOG, _MOST_LOG, out=logs), out=logs))


def labels_share(count: int) -> float:
    """The labels' weight beside the everyday names'. A few labels say little of what else an image may show."""
    return count / (count + _LABELS_WORTH_ALL_RIVALS)
