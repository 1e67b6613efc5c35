"""Names that stand for several vectors, such as "dog" for its breeds or "wall" for brick and plaster."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from vocabfree.arrays import Dense, Floats, Indices, beside, library_of

Mixture = Mapping[int, float]  # weights by row

_MOST_LOG = 70  # within single precision
_LABELS_WORTH_ALL_RIVALS = 40


class Mixtures:
    """`products_with` is given the rows that are used, and returns the function from points to their cosines."""

    def __init__(self, mixtures: Sequence[Mixture], products_with: Callable[[Indices], Callable[[Dense], Dense]]):
        from scipy.sparse import csr_array

        terms = [(place, *term) for place, mixture in enumerate(mixtures) for term in mixture.items()]
        places, rows, weights = zip(*terms, strict=True)
        used, columns = np.unique(rows, return_inverse=True)
        self._cosines = products_with(used)
        self._weights = csr_array((weights, (places, columns)), dtype=np.float32)
        self.totals: Floats = self._weights.sum(axis=1)

    def at(self, points: Dense, scales: Dense | float) -> Dense:
        """(mixtures, points): the sum over rows of weight * exp(scale * cosine(row, point))."""
        rows = likelihoods(self._cosines(points).T, scales)
        if library_of(rows) is np:
            return self._weights @ rows
        terms = self._weights.tocoo()
        places, columns, weights = (beside(each, rows) for each in (terms.row, terms.col, terms.data[:, None]))
        return rows.new_zeros((len(self.totals), len(points))).index_add(0, places, weights * rows[columns])


def likelihoods(cosines: Dense, scales: Dense | float) -> Dense:
    """exp(scale * cosine) of (rows, points), with one scale for all the points or one for each."""
    xp, logs = library_of(cosines), cosines * scales
    return xp.exp(xp.clip(logs, -_MOST_LOG, _MOST_LOG, out=logs), out=logs)


def labels_share(count: int) -> float:
    """The labels' weight beside the everyday names'. A few labels say little of what else an image may show."""
    return count / (count + _LABELS_WORTH_ALL_RIVALS)
